"""main.py RTUNNEL [PART...]: the figures of docs/performance.md. Each output is checked."""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cdc
import jobs
import keyspace
from harness import Server, Timing, encode, expect, free_port, median, started, timed

ROWS = 1_000_000
ROUNDS = int(os.environ.get("ROUNDS", "5"))
HERE = Path(__file__).parent
RTUNNEL = Path(sys.argv[1]).absolute()
TARGET = RTUNNEL.parent.parent


def run(job: Path) -> Timing:
    """With its plugins compiled beforehand."""
    timed([RTUNNEL, "run", job, "--check"])
    return timed([RTUNNEL, "run", job])


def race(
    server: Server, contenders: dict[str, Callable[[], Timing]], check: Callable[[], None]
) -> dict[str, Timing]:
    """The contenders take turns, so that a slow minute of the machine meets them all."""
    timings: dict[str, list[Timing]] = {name: [] for name in contenders}
    for turn in range(ROUNDS):
        for name, contender in contenders.items():
            if turn == 0 or name != "redis-py":
                timings[name].append(server.measure(contender))
                check()
    return {name: median(each) for name, each in timings.items()}


def four_jobs(server: Server) -> None:
    for name in jobs.NAMES:
        server.fill(jobs.input_of(name, ROWS))
        replay = encode(jobs.replay(name, server), server.folder / "replay")
        contenders: dict[str, Callable[[], Timing]] = {
            "redis-cli --pipe": partial(server.pipe, replay),
            "rtunnel": partial(run, jobs.job_file(name, server.port, server.folder)),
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
                name: partial(run, jobs.job_file("strings", to, server.folder))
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
        t = server.measure(partial(run, jobs.job_file("strings", server.port, server.folder)))
        jobs.check("strings", server, count)
        print(
            f"{count} strings: {t.seconds:.1f} s, Redis busy {t.server_seconds / t.seconds:.0%},"
            f" peak {t.megabytes:.0f} MB"
        )


def start(server: Server) -> None:
    server.fill(jobs.input_of("strings", 1))
    job = jobs.job_file("strings", server.port, server.folder)
    command = ["env", f"XDG_CACHE_HOME={server.folder / 'cache'}", RTUNNEL, "run", job]
    first, warm = timed(command), median([timed(command) for _ in range(21)])
    jobs.check("strings", server, 1)
    print(f"one row: {first.seconds:.2f} s the first time, and then {warm.seconds * 1000:.0f} ms")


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
    t = median([run(job) for _ in range(ROUNDS)])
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


def copy(server: Server) -> None:
    server.fill(keyspace.mixed(ROWS))
    replay = encode(keyspace.replay(server), server.folder / "replay")
    ends = [f"redis://127.0.0.1:{server.port}/{database}" for database in (0, 1)]
    timed([RTUNNEL, "plugins", "RedisKeys"])
    contenders: dict[str, Callable[[], Timing]] = {
        "replay": partial(server.pipe, replay),
        "copy": partial(timed, [RTUNNEL, "copy", *ends]),
    }
    floor, t = race(server, contenders, partial(keyspace.check, server)).values()
    verified = timed([RTUNNEL, "verify", *ends])
    print(
        f"copy: {t.seconds:.1f} s, {t.seconds / floor.seconds:.2f} times the replay's"
        f" {floor.seconds:.1f} s, peak {t.megabytes:.0f} MB\n"
        f"verify: {verified.seconds:.1f} s, peak {verified.megabytes:.0f} MB"
    )


PARTS: dict[str, Callable[[Server], None]] = {"jobs": four_jobs}
PARTS |= {p.__name__: p for p in (latency, scale, start, cores, loops, copy)}
PARTS["cdc"] = partial(cdc.measure, rtunnel=RTUNNEL)

if __name__ == "__main__":
    for part in sys.argv[2:] or PARTS:
        with started() as fresh:
            PARTS[part](fresh)
        sys.stdout.flush()
