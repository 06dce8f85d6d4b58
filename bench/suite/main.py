"""main.py RTUNNEL PART: some figures of docs/performance.md. Each output is checked."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cdc
import cluster
import jobs
import keyspace
import shapes
from harness import (
    ROUNDS,
    ROWS,
    Server,
    Timing,
    encode,
    expect,
    free_port,
    median,
    race,
    run,
    started,
    timed,
)

HERE = Path(__file__).parent
RTUNNEL = Path(sys.argv[1]).absolute()
TARGET = RTUNNEL.parent.parent


def four_jobs(server: Server) -> None:
    for name in jobs.NAMES:
        server.fill(jobs.input_of(name, ROWS))
        replay = encode(jobs.replay(name, server), server.folder / "replay")
        contenders: dict[str, Callable[[], Timing]] = {
            "redis-cli --pipe": partial(server.pipe, replay),
            "rtunnel": partial(run, RTUNNEL, jobs.job_file(name, server.port, server.folder)),
            "redis-py": partial(timed, [sys.executable, "-B", HERE / "jobs.py", name, server.port]),
        }
        timings = race(server, contenders, partial(jobs.check, name, server, ROWS))
        floor = timings["redis-cli --pipe"].server_seconds
        print(f"{name}: Redis itself needs {floor:.2f} s")
        for contender, t in timings.items():
            print(
                f"  {contender}: {t.seconds:.2f} s, {t.seconds / floor:.2f} times that,"
                f" Redis busy {t.server_seconds / t.seconds:.0%}, peak {t.megabytes:.0f} MB"
            )


def latency(server: Server) -> None:
    server.fill(jobs.input_of("strings", ROWS))
    port = free_port()
    command = [sys.executable, str(HERE / "delay.py"), str(port), str(server.port), "0.002"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as proxy:
        try:
            expect("the proxy's word", proxy.stdout and proxy.stdout.readline(), "listening\n")
            contenders: dict[str, Callable[[], Timing]] = {
                name: partial(run, RTUNNEL, jobs.job_file("strings", to, server.folder))
                for name, to in [("near", server.port), ("far", port)]
            }
            timings = race(server, contenders, partial(jobs.check, "strings", server, ROWS))
        finally:
            proxy.kill()
    near, far = timings["near"].seconds, timings["far"].seconds
    print(f"strings with 2 ms for a round trip: {far:.2f} s, {far / near:.2f} times as long")


def scale(server: Server) -> None:
    for count in (ROWS, 10 * ROWS):
        server.fill(jobs.input_of("strings", count))
        t = server.measure(
            partial(run, RTUNNEL, jobs.job_file("strings", server.port, server.folder))
        )
        jobs.check("strings", server, count)
        print(
            f"{count} strings: {t.seconds:.1f} s, Redis busy {t.server_seconds / t.seconds:.0%},"
            f" peak {t.megabytes:.0f} MB"
        )


def start(server: Server) -> None:
    server.fill(jobs.input_of("strings", 1))
    job = jobs.job_file("strings", server.port, server.folder)
    archive = max((TARGET / "dist").iterdir(), key=lambda file: file.stat().st_mtime)
    timed(["tar", "--extract", "--strip-components=1", "--file", archive, "-C", server.folder])
    for title, binary in [("the archive", server.folder / "bin/rtunnel"), ("the binary", RTUNNEL)]:
        command = ["env", f"XDG_CACHE_HOME={server.folder / title}", binary, "run", job]
        first = server.measure(partial(timed, command))
        jobs.check("strings", server, 1)
        warm = median([timed(command) for _ in range(21)])
        print(
            f"one row from {title}: {first.seconds:.2f} s the first time, then {warm.seconds * 1000:.0f} ms"
        )


def cores(server: Server) -> None:
    job, count = server.folder / "fake.conf", 5 * ROWS
    job.write_text(
        f"""
        source {{ FakeSource {{
          plugin_output = a, row.num = {count}, schema {{ fields {{ {jobs.COLUMNS} }} }}
        }} }}
        transform {{
          Replace {{ plugin_input = a, plugin_output = b, replace_field = name
            pattern = a, replacement = b }}
          Sql {{ plugin_input = b, plugin_output = c
            query = "select id, upper(name) as name, concat(email, town) as place from dual" }}
          FieldMapper {{ plugin_input = c, plugin_output = d
            field_mapper {{ id = key, name = name, place = place }} }}
        }}
        sink {{ Assert {{ plugin_input = d
          rules {{ row_rules = [{{ rule_type = MIN_ROW, rule_value = {count} }}] }}
        }} }}"""
    )
    t = median([run(RTUNNEL, job) for _ in range(ROUNDS)])
    print(
        f"FakeSource through three transforms: {count / t.seconds:.0f} rows/s,"
        f" {t.cpu_seconds / t.seconds:.2f} cores busy"
    )


def loops(server: Server) -> None:
    module = TARGET / "guest/wasm32-unknown-unknown/release/bench_hot_loops.wasm"
    mapping, job = server.folder / "mapping.toml", server.folder / "loops.conf"
    mapping.write_text(f'version = 1\n[source]\nHotLoops = "{module}"\n')
    job.write_text("source { HotLoops {} }\nsink { Console {} }")

    def best(command: list[str | Path]) -> dict[str, float]:
        figures: dict[str, float] = {}
        for _ in range(ROUNDS):
            printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
            for line in printed.splitlines():
                name, _, figure = line.split(" : ")[-1].rpartition(", ")
                if figure[:1].isdigit():
                    figures[name] = min(float(figure), figures.get(name, float("inf")))
        return figures

    sandboxed = best([RTUNNEL, "run", job, "--plugin-mapping", mapping])
    for name, native in best([TARGET / "plugins/release/examples/native"]).items():
        ours = sandboxed[name]
        print(f"{name}: {ours:.0f} ns a row, {ours / native:.2f} times the native {native:.0f}")


PARTS: dict[str, Callable[[Server], None]] = {"jobs": four_jobs}
PARTS |= {part.__name__: part for part in (latency, scale, start, cores, loops)}
PARTS |= {
    name: partial(part, rtunnel=RTUNNEL)
    for name, part in [
        ("cluster", cluster.measure),
        ("wide", shapes.wide),
        ("tables", shapes.tables),
        ("large", shapes.large),
        ("partitions", shapes.partitions),
        ("copy", keyspace.measure),
        ("cdc", cdc.measure),
    ]
}

if __name__ == "__main__":
    if sys.argv[2] not in PARTS:
        raise SystemExit(f"there is no part {sys.argv[2]}; bench/run lists them")
    with started() as fresh:
        PARTS[sys.argv[2]](fresh)
