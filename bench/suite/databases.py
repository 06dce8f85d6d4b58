"""Throwaway PostgreSQL, MariaDB and MySQL servers that log their changes."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import expect, free_port

NAMES = ("PostgreSQL", "MariaDB", "MySQL")
TOOLS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "rtunnel-tools"
IS_ROOT = os.geteuid() == 0


@dataclass
class Database:
    is_postgres: bool
    port: int
    client: list[str]
    """The command line of its client, which reads statements and prints cells between tabs."""

    def sql(self, statements: str) -> str:
        ended = subprocess.run(
            self.client, input=statements, capture_output=True, text=True, check=False
        )
        expect(f"the answer to {statements:.80}", ended.stderr, "")
        return ended.stdout


def program(name: str) -> str:
    """Debian's build, or else conda-forge's."""
    folders = [*Path("/usr/lib/postgresql").glob("*/bin"), Path("/usr/sbin"), Path("/usr/bin")]
    folders += [TOOLS / each for each in ("postgresql/bin", "mariadb/bin", "mariadb/scripts")]
    return str(next(folder / name for folder in folders if (folder / name).exists()))


def postgres(folder: Path, port: int) -> tuple[list[str], list[str], list[str]]:
    """The commands that make the data folder, run the server, and talk to it."""
    owner = []
    if IS_ROOT:
        shutil.chown(folder, "nobody")
        owner = ["setpriv", "--reuid", "nobody", "--regid", "nogroup", "--clear-groups"]
    place = ["-h", str(folder), "-p", str(port), "-U", "root"]
    return (
        [*owner, program("initdb"), *["-D", "data", "-U", "root", "-A", "trust", "--no-sync"]],
        [*owner, program("postgres"), "-k", str(folder), "-p", str(port)]
        + ["-D", "data", "-h", "127.0.0.1", "-F", "--wal_level=logical", "--max_wal_size=4GB"],
        [program("psql"), "-XAtq", "-F\t", *place, "postgres"],
    )


def mysql(name: str, folder: Path, port: int) -> tuple[list[str], list[str], list[str]]:
    common = ["--no-defaults", f"--datadir={folder}/data", *(["--user=root"] * IS_ROOT)]
    serving = [f"--port={port}", f"--socket={folder}/socket", "--bind-address=127.0.0.1"]
    serving += ["--log-bin=binlog", "--sync-binlog=0", "--innodb-flush-log-at-trx-commit=0"]
    serving += ["--innodb-buffer-pool-size=1G"]
    talking = ["--no-defaults", "-BN", "-uroot", "-S", f"{folder}/socket"]
    if name == "MariaDB":
        return (
            [program("mariadb-install-db"), *common, "--auth-root-authentication-method=normal"],
            [program("mariadbd"), *common, *serving, "--binlog-format=ROW"],
            [program("mariadb"), *talking],
        )
    programs = TOOLS / "mysql-8.4/bin"
    serving += ["--loose-mysqlx=0", "--gtid-mode=ON", "--enforce-gtid-consistency=ON"]
    return (
        [f"{programs}/mysqld", *common, "--initialize-insecure"],
        [f"{programs}/mysqld", *common, *serving],
        [f"{programs}/mysql", *talking],
    )


@contextmanager
def started(name: str) -> Iterator[Database]:
    """With an empty database `postgres` or `shop`, and the user `root` without a password."""
    with tempfile.TemporaryDirectory() as path:
        folder, port, is_postgres = Path(path), free_port(), name == "PostgreSQL"
        make, serve, client = postgres(folder, port) if is_postgres else mysql(name, folder, port)
        subprocess.run(make, cwd=folder, capture_output=True, check=True)
        with subprocess.Popen(serve, cwd=folder, stderr=subprocess.DEVNULL) as process:
            try:
                # The socket in its own folder proves that the server is this one.
                while subprocess.run(
                    client, input=b"SELECT 1", capture_output=True, check=False
                ).returncode:
                    expect("the server's exit code", process.poll(), None)
                    time.sleep(0.2)
                database = Database(is_postgres, port, client)
                if not is_postgres:
                    database.sql("CREATE DATABASE shop")
                    client.append("shop")
                yield database
            finally:
                process.terminate()
