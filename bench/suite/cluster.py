"""The job on strings, into a cluster of three masters."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from redis.crc import key_slot

import jobs
from harness import ROWS, Command, Server, Timing, encode, expect, race, run, started

SLOTS, MASTERS = 16384, 3


def owner(slot: int) -> int:
    return slot * MASTERS // SLOTS


def form(nodes: list[Server]) -> None:
    for number, node in enumerate(nodes):
        node.input.cluster("addslots", *(slot for slot in range(SLOTS) if owner(slot) == number))
        bus = nodes[0].input.config_get("cluster-port")["cluster-port"]
        node.input.cluster("meet", "127.0.0.1", nodes[0].port, bus)
    while any(node.input.cluster("info")["cluster_state"] != "ok" for node in nodes):
        time.sleep(0.1)


def replays(source: Server, nodes: list[Server]) -> list[Path]:
    """For the source and then each master. Keys of different slots cannot share an MSET."""
    reads: list[Command] = []
    writes: list[list[Command]] = [[] for _ in nodes]
    for scan, keys in source.pages():
        reads += [scan, *jobs.reads("strings", keys)]
        for key in keys:
            writes[owner(key_slot(key))].append(["SET", key, jobs.as_json(jobs.row(int(key[5:])))])
    pairs = zip([source, *nodes], [reads, *writes], strict=True)
    return [encode(commands, server.folder / "replay") for server, commands in pairs]


def pipe_all(servers: list[Server], files: list[Path]) -> Timing:
    with ThreadPoolExecutor(len(servers)) as pool:
        timings = list(pool.map(Server.pipe, servers, files))
    return Timing(max(t.seconds for t in timings), sum(t.cpu_seconds for t in timings), 0)


def check(nodes: list[Server]) -> None:
    expect("the number of keys", sum(node.input.dbsize() for node in nodes), ROWS)
    for n in range(0, ROWS, 1000):
        key = f"user:{n}".encode()
        found = nodes[owner(key_slot(key))].input.get(key)
        expect("a string", found, jobs.as_json(jobs.row(n)).encode())
    for node in nodes:
        node.input.flushall()


def measure(source: Server, rtunnel: Path) -> None:
    source.fill(jobs.input_of("strings", ROWS))
    with ExitStack() as stack:
        nodes = [stack.enter_context(started(in_cluster=True)) for _ in range(MASTERS)]
        form(nodes)
        target = f'mode = cluster, nodes = ["127.0.0.1:{nodes[0].port}"]'
        job = jobs.job_file("strings", source.port, source.folder, target)
        contenders = {
            "replay": partial(pipe_all, [source, *nodes], replays(source, nodes)),
            "job": partial(run, rtunnel, job),
        }
        replay, t = race(source, contenders, partial(check, nodes)).values()
    print(
        f"into a cluster: {t.seconds:.2f} s, {t.seconds / replay.seconds:.2f} times the replay's"
        f" {replay.seconds:.2f} s; {t.cpu_seconds:.2f} s of CPU against {replay.cpu_seconds:.2f}"
    )
