# Stores each warm reading as JSON under reading:ID. What is not JSON goes to the list `unreadable`.
#   REDIS_URL=redis://127.0.0.1:6379 rtunnel run examples/arkflow.yaml
streams:
  - input:
      type: memory
      messages:
        - '{"id": 1, "sensor": "boiler", "celsius": 71.5}'
        - '{"id": 2, "sensor": "cellar", "celsius": 9.0}'
        - 'sensor offline'
        - '{"id": 3, "sensor": "attic", "celsius": 24.0}'
    pipeline:
      processors:
        - type: json_to_arrow
        - type: sql
          query: SELECT id, upper(sensor) AS sensor, celsius FROM flow WHERE celsius > 20
    output:
      type: redis
      mode: &server
        type: single
        url: ${env:REDIS_URL:-redis://127.0.0.1:6379}
      redis_type:
        type: strings
        key: { type: expr, expr: "concat('reading:', id)" }
    error_output:
      type: redis
      mode: *server
      redis_type:
        type: list
        key: { type: value, value: unreadable }
