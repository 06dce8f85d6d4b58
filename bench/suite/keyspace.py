"""Mixed keys for `rtunnel copy`, and the commands that copy them."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from harness import ROUNDS, ROWS, Command, Server, Timing, encode, expect, median, timed
from jobs import as_json, row


def mixed(count: int) -> Iterator[Command]:
    """Half are strings, and the rest small collections. Every fourth key expires."""
    for n in range(count):
        key, cells = f"key:{n}", {name: str(value) for name, value in row(n).items()}
        fields, values = list(chain.from_iterable(cells.items())), list(cells.values())
        scored = chain.from_iterable(enumerate(values))
        collections: list[Command] = [
            ["HSET", key, *fields],
            ["RPUSH", key, *values],
            ["SADD", key, *values],
            ["ZADD", key, *scored],  # type: ignore[list-item]
            ["XADD", key, "1-1", *fields],
        ]
        yield collections[n % 10 // 2] if n % 2 else ["SET", key, as_json(row(n))]
        if n % 4 == n // 4 % 4:
            yield ["EXPIRE", key, 86400 + n]


def replay(server: Server) -> Iterator[Command]:
    for scan, keys in server.pages():
        reads: list[Command] = [[name, key] for key in keys for name in ("DUMP", "PTTL")]
        pipeline = server.input.pipeline(transaction=False)
        for command in reads:
            pipeline.execute_command(*command)
        replies = pipeline.execute()
        yield scan
        yield from reads
        yield ["SELECT", 1]
        for key, dump, left in zip(keys, replies[::2], replies[1::2], strict=True):
            yield ["RESTORE", key, max(left, 0), dump]
        yield ["SELECT", 0]


def check(server: Server) -> None:
    counts = server.input.info("keyspace")
    for figure in ("keys", "expires"):
        expect(f"the number of {figure}", counts["db1"][figure], counts["db0"][figure])


def measure(server: Server, rtunnel: Path) -> None:
    server.fill(mixed(ROWS))
    commands, ends = (
        encode(replay(server), server.folder / "replay"),
        [server.url(0), server.url(1)],
    )
    timed([rtunnel, "plugins", "RedisKeys"])
    rounds: list[list[Timing]] = []
    for _ in range(ROUNDS):
        replayed = server.measure(partial(server.pipe, commands))
        check(server)
        copied = server.measure(partial(timed, [rtunnel, "copy", *ends]))
        verified = timed([rtunnel, "verify", *ends])
        changes = server.changes()
        again = timed([rtunnel, "copy", *ends, "--on-existing", "replace"])
        writes = server.changes() - changes
        rounds.append([replayed, copied, verified, again])
    replayed, copied, verified, again = map(median, zip(*rounds, strict=True))
    for title, t, base, remark in [
        ("copy", copied, replayed, f"the replay's {replayed.seconds:.1f} s"),
        ("verify", verified, copied, "the copy"),
        ("a second copy", again, copied, f"the first, with {writes} writes"),
    ]:
        ratio = t.seconds / base.seconds
        print(f"{title}: {t.seconds:.1f} s, {ratio:.2f} times {remark}, peak {t.megabytes:.0f} MB")
