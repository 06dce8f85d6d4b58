"""Inputs of unusual shapes: wide rows, many tables, large values and many partitions."""

import json
import shutil
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from harness import ROUNDS, ROWS, Server, Timing, expect, median, run, timed

Block = Mapping[str, object]
LARGE_BYTES, LARGE_VALUES = 50_000_000, 20


def redis_block(server: Server, **options: object) -> Block:
    return {"plugin_name": "Redis", "host": "127.0.0.1", "port": server.port, **options}


def job_file(server: Server, source: Block, sink: Block, env: Block | None = None) -> Path:
    path = server.folder / "job.json"
    path.write_text(json.dumps({"env": env or {}, "source": [source], "sink": [sink]}))
    return path


def compare(title: str, measure: Callable[[int], Timing], size: int) -> None:
    few, many = measure(size).seconds, measure(10 * size).seconds
    print(
        f"{title}: {few:.2f} s with {size}, {many:.2f} s with {10 * size}, {many / few:.2f} times"
    )


def read_wide(server: Server, rtunnel: Path, kind: str, columns: int) -> Timing:
    """Two million cells, whose names come in another order than the schema's."""
    names, rows = [f"c{n}" for n in range(columns)], 2 * ROWS // columns
    cells = {name: n for n, name in reversed(list(enumerate(names)))}
    if kind == "hash":
        words = [str(word) for cell in cells.items() for word in cell]
        server.fill(["HSET", row, *words] for row in range(rows))
    else:
        server.fill(["SET", row, json.dumps(cells)] for row in range(rows))
    schema = {"fields": dict.fromkeys(names, "int")}
    rules = {
        "row_rules": [{"rule_type": end, "rule_value": rows} for end in ("MIN_ROW", "MAX_ROW")],
        "field_rules": [{"field_name": "c7", "field_value": [{"equals_to": 7}]}],
    }
    source = redis_block(server, keys="*", data_type=kind, schema=schema)
    job = job_file(server, source, {"plugin_name": "Assert", "rules": rules})
    return median([run(rtunnel, job) for _ in range(ROUNDS)])


def wide(server: Server, rtunnel: Path) -> None:
    for kind, title in [("string", "JSON strings"), ("hash", "hashes")]:
        compare(f"columns of {title}", partial(read_wide, server, rtunnel, kind), 200)


def move_tables(server: Server, rtunnel: Path, keys: int, count: int) -> Timing:
    server.fill(["SET", f"t{n % count}:{n}", f'{{"id":{n}}}'] for n in range(keys))
    configs = [
        {
            "keys": f"t{n}:*",
            "data_type": "string",
            "schema": {"table": f"t{n}", "fields": {"id": "int"}},
        }
        for n in range(count)
    ]
    sink = redis_block(server, db_num=1, key="${table_name}:${id}", data_type="string")
    job = job_file(server, redis_block(server, tables_configs=configs), sink)
    timing = median([server.measure(partial(run, rtunnel, job)) for _ in range(ROUNDS)])
    timed([rtunnel, "verify", server.url(0), server.url(1)])
    return timing


def tables(server: Server, rtunnel: Path) -> None:
    for keys in (ROWS // 10, ROWS):
        compare(f"tables of {keys} keys in all", partial(move_tables, server, rtunnel, keys), 50)


def large(server: Server, rtunnel: Path) -> None:
    server.input.flushall()
    for n in range(LARGE_VALUES):
        server.input.set(f"large:{n}", bytes([ord("a") + n]) * LARGE_BYTES)
    server.input.mset({f"small:{n}": n for n in range(3000)})
    columns = {"fields": {"key": "string", "v": "string"}}
    source = redis_block(
        server,
        keys="*",
        data_type="string",
        read_key_enabled=True,
        single_field_name="v",
        schema=columns,
    )

    def job(*, is_exactly_once: bool) -> Timing:
        sink = redis_block(server, db_num=1, key="key", value_field="v", data_type="string")
        # Frequent checkpoints meet a large value at every point of its way.
        env = {"checkpoint.interval": 500} if is_exactly_once else None
        file = job_file(server, source, {**sink, "is_exactly_once": is_exactly_once}, env)
        return run(rtunnel, file, *(["--state-dir", server.folder / "state"] * is_exactly_once))

    ends = [server.url(0), server.url(1)]
    timed([rtunnel, "plugins", "RedisKeys"])
    for title, contender in [
        ("a job", partial(job, is_exactly_once=False)),
        ("the job, exactly once", partial(job, is_exactly_once=True)),
        ("copy", partial(timed, [rtunnel, "copy", *ends])),
    ]:
        t, verified = server.measure(contender), timed([rtunnel, "verify", *ends])
        print(f"50 MB values, {title}: {t.seconds:.1f} s, peak {t.megabytes:.0f} MB")
    print(f"50 MB values, verify: {verified.seconds:.1f} s, peak {verified.megabytes:.0f} MB")


def partitions(server: Server, rtunnel: Path) -> None:
    count, rows, output = 2000, server.folder / "rows.csv", server.folder / "out"
    rows.write_text("".join(f"{n},a\n" for n in range(count)))
    file = {"plugin_name": "LocalFile", "file_format_type": "csv"}
    source = {**file, "path": str(rows), "schema": {"fields": {"id": "int", "v": "string"}}}
    job = job_file(server, source, {**file, "path": str(output), "partition_by": ["id"]})
    t = run(rtunnel, job)
    expect("the number of files", len(list(output.glob("id=*/*.csv"))), count)
    shutil.rmtree(output)
    trace = server.folder / "trace"
    timed(["strace", "-f", "-o", trace, "-e", "trace=fsync,fdatasync,syncfs", rtunnel, "run", job])
    syncs = sum("sync" in line and "resumed" not in line for line in trace.read_text().splitlines())
    print(f"{count} partitions: {t.seconds:.2f} s, {syncs} syncs")
