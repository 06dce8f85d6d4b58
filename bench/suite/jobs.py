"""Four jobs, each as a job file, as commands that were encoded beforehand, and as a script."""

import json
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import redis

from harness import Command, Server, expect

NAMES = ["strings", "list", "sql", "hashes"]
PAGE = 1000
TOWNS = ["Trondheim", "Valparaíso", "Kyoto", "Cape Town", "Łódź"]
COLUMNS = (
    "id = bigint, name = string, email = string, age = int, balance = double, verified = boolean,"
    " seen = bigint, town = string"
)
QUERY = "select id, upper(name) as name, age + 1 as next_age from dual where age >= 18"

Row = dict[str, Any]


def row(n: int) -> Row:
    return {
        "id": n,
        "name": f"user {n * 7919 % 1000003}",
        "email": f"u{n * 104729 % 9999991}@example.com",
        "age": n * 31 % 90,
        "balance": n * 37 % 1000000 / 100,
        "verified": n % 3 == 0,
        "seen": 1760000000000 + n * 613,
        "town": TOWNS[n % len(TOWNS)],
    }


def as_json(value: Any) -> str:  # noqa: ANN401
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def writes(name: str, rows: list[Row]) -> Iterator[Command]:
    """The fewest commands that give the job's output."""
    if name == "sql":
        adults = (r for r in rows if r["age"] >= 18)
        rows = [
            {"id": r["id"], "name": r["name"].upper(), "next_age": r["age"] + 1} for r in adults
        ]
    if name == "hashes":
        for r in rows:
            fields = ((k, v if isinstance(v, str) else as_json(v)) for k, v in r.items())
            yield ["HSET", f"user:{r['id']}", *chain.from_iterable(fields)]
    elif name == "list" and rows:
        yield ["LPUSH", "users", *map(as_json, rows)]
    elif rows:
        yield ["MSET", *chain.from_iterable((f"user:{r['id']}", as_json(r)) for r in rows)]


def reads(name: str, keys: list[bytes]) -> list[Command]:
    if name == "hashes":
        return [["HGETALL", key] for key in keys]
    return [["MGET", *keys]] if keys else []


def input_of(name: str, count: int) -> Iterator[Command]:
    for start in range(0, count, PAGE):
        rows = [row(n) for n in range(start, min(count, start + PAGE))]
        yield from writes("hashes" if name == "hashes" else "strings", rows)


def replay(name: str, server: Server) -> Iterator[Command]:
    """All the server's work, for a client that has none."""
    for scan, keys in server.pages():
        yield scan
        yield from reads(name, keys)
        yield ["SELECT", 1]
        yield from writes(name, [row(int(key[5:])) for key in keys])
        yield ["SELECT", 0]


def job_file(name: str, port: int, folder: Path, target: str = "") -> Path:
    server, data_type = f"host = 127.0.0.1, port = {port}", "hash" if name == "hashes" else "string"
    keyed = f'key = "user:${{id}}", support_custom_key = true, data_type = {data_type}'
    sink = "key = users, data_type = list" if name == "list" else keyed
    transform = f'Sql {{ query = "{QUERY}" }}' if name == "sql" else ""
    source = f'keys = "user:*", data_type = {data_type}, schema {{ fields {{ {COLUMNS} }} }}'
    target = target or f"{server}, db_num = 1"
    path = folder / f"{name}-{port}.conf"
    path.write_text(
        f"source {{ Redis {{ {server}, {source} }} }}\n"
        f"transform {{ {transform} }}\n"
        f"sink {{ Redis {{ {target}, {sink} }} }}\n"
    )
    return path


def check(name: str, server: Server, count: int) -> None:
    """The size of the output, and a thousand rows from all over it."""
    output, sample = server.output, range(0, count, max(1, count // 1000))
    if name == "list":
        values = output.lrange("users", 0, -1)
        expect("the list's size", (len(values), len(set(values))), (count, count))
        missing = {as_json(row(n)).encode() for n in sample}.difference(values)
        expect("what the list lacks", missing, set())
        return
    kept = sum(n * 31 % 90 >= 18 for n in range(count)) if name == "sql" else count
    expect("the number of keys", output.dbsize(), kept)
    for command in chain.from_iterable(writes(name, [row(n)]) for n in sample):
        key, *words = (str(word).encode() for word in command[1:])
        if name == "hashes":
            expect("a hash", output.hgetall(key), dict(zip(words[::2], words[1::2], strict=True)))
        else:
            expect("a string", [output.get(key)], words)


def script(name: str, port: int) -> None:
    """The job as one would write it with redis-py: a pipeline for each page of keys."""
    source: Any = redis.Redis("127.0.0.1", port, protocol=2)
    target: Any = redis.Redis("127.0.0.1", port, protocol=2, db=1)
    cursor = None
    while cursor != 0:
        cursor, keys = source.scan(cursor or 0, match="user:*", count=PAGE)
        reading, writing = source.pipeline(transaction=False), target.pipeline(transaction=False)
        for command in reads(name, keys):
            reading.execute_command(*command)
        if name == "hashes":
            rows = [{k.decode(): v.decode() for k, v in h.items()} for h in reading.execute()]
        else:
            rows = [json.loads(value) for page in reading.execute() for value in page]
        for command in writes(name, rows):
            writing.execute_command(*command)
        writing.execute()


if __name__ == "__main__":
    script(sys.argv[1], int(sys.argv[2]))
