"""A throwaway Redis, and timing."""

import os
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import redis

ROWS = 1_000_000
ROUNDS = int(os.environ.get("ROUNDS", "3"))

Word = bytes | str | int
Command = Sequence[Word]


@dataclass
class Timing:
    seconds: float
    cpu_seconds: float
    megabytes: float
    server_seconds: float = 0


def median(timings: Sequence[Timing]) -> Timing:
    return Timing(*map(statistics.median, zip(*(vars(t).values() for t in timings), strict=True)))


def timed(command: Sequence[object], commands: Path = Path("/dev/null")) -> Timing:
    """GNU time reports the peak, since a direct child would start from this process's own."""
    with tempfile.NamedTemporaryFile("r") as figures, commands.open("rb") as source:
        line = ["/usr/bin/time", "-f", "%U %S %M", "-o", figures.name, *map(str, command)]
        began = time.perf_counter()
        ended = subprocess.run(line, stdin=source, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - began
        if ended.returncode:
            raise SystemExit(f"{command} failed:\n{ended.stdout[-2000:]}{ended.stderr}")
        user, system, kilobytes = map(float, figures.read().split())
    return Timing(seconds, user + system, kilobytes / 1024)


def run(rtunnel: Path, job: Path, *arguments: object) -> Timing:
    """With its plugins compiled beforehand."""
    timed([rtunnel, "run", job, "--check", *arguments])
    return timed([rtunnel, "run", job, *arguments])


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise SystemExit(f"{what} is wrong: {found!r:.300} in place of {expected!r:.300}")


def encode(commands: Iterable[Command], path: Path) -> Path:
    with path.open("wb") as file:
        for command in commands:
            words = [word if isinstance(word, bytes) else str(word).encode() for word in command]
            file.write(b"*%d\r\n" % len(words))
            file.write(b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words))
    return path


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class Server:
    """Input goes into database 0, and output into database 1."""

    def __init__(self, port: int, folder: Path) -> None:
        self.port, self.folder = port, folder
        # The socket in its own folder proves that the server is this one.
        path = str(folder / "socket")
        self.input: Any = redis.Redis(unix_socket_path=path, protocol=2, socket_timeout=600)
        self.output: Any = redis.Redis(unix_socket_path=path, protocol=2, socket_timeout=600, db=1)

    def url(self, database: int) -> str:
        return f"redis://127.0.0.1:{self.port}/{database}"

    def cpu_seconds(self) -> float:
        info = self.input.info("cpu")
        return float(info["used_cpu_sys"] + info["used_cpu_user"])

    def changes(self) -> int:
        return int(self.input.info("persistence")["rdb_changes_since_last_save"])

    def pipe(self, commands: Path) -> Timing:
        return timed(["redis-cli", "-h", "127.0.0.1", "-p", self.port, "--pipe"], commands)

    def fill(self, commands: Iterable[Command]) -> None:
        self.input.flushall()
        self.pipe(encode(commands, self.folder / "input"))

    def measure(self, contender: Callable[[], Timing]) -> Timing:
        self.output.flushdb()
        before = self.cpu_seconds()
        timing = contender()
        timing.server_seconds = self.cpu_seconds() - before
        return timing

    def pages(self, count: int = 1000) -> Iterator[tuple[Command, list[bytes]]]:
        """Each SCAN of the input, with the keys that it gives."""
        cursor = 0
        while True:
            command: Command = ["SCAN", cursor, "COUNT", count]
            cursor, keys = self.input.scan(cursor, count=count)
            yield command, keys
            if cursor == 0:
                return


def race(
    server: Server, contenders: Mapping[str, Callable[[], Timing]], check: Callable[[], None]
) -> dict[str, Timing]:
    """The contenders take turns, so that a slow minute of the machine meets them all."""
    timings: dict[str, list[Timing]] = {name: [] for name in contenders}
    for turn in range(ROUNDS):
        for name, contender in contenders.items():
            if turn == 0 or name != "redis-py":
                timings[name].append(server.measure(contender))
                check()
    return {name: median(each) for name, each in timings.items()}


@contextmanager
def started(*, in_cluster: bool = False) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        options = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", name]
        if in_cluster:
            options += ["--cluster-enabled", "yes", "--cluster-port", str(free_port())]
        command = ["redis-server", *options, "--unixsocket", str(folder / "socket")]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            try:
                while not (folder / "socket").exists():
                    expect("the server's exit code", process.poll(), None)
                    time.sleep(0.05)
                yield Server(port, folder)
            finally:
                process.kill()
