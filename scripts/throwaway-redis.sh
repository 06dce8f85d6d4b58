# Sourced by the other scripts: starts a Redis on loopback that ends with the script.
# It sets `port` and `folder`, and `cli` talks to the server.
folder=$(mktemp -d)
server=
end_redis() {
    [ -z "$server" ] || kill "$server"
    wait
    rm -rf "$folder"
}
trap end_redis EXIT

# The socket in its own folder proves that the server on that port is this one.
cli() { redis-cli -s "$folder/socket" "$@"; }
for port in $(seq $((20000 + RANDOM % 9000)) 29020 | head -n 20); do
    redis-server --bind 127.0.0.1 --port "$port" --unixsocket "$folder/socket" --dir "$folder" --save "" >"$folder/log" &
    server=$!
    while kill -0 "$server" 2>/dev/null && ! cli ping &>/dev/null; do sleep 0.05; done
    cli ping &>/dev/null && break
    server=
done
[ -n "$server" ] || { cat "$folder/log" >&2; exit 1; }
