"""A table of a million rows, followed into Redis under a steady load and through one transaction."""

import json
import statistics
import subprocess
import threading
import time
from pathlib import Path

from databases import NAMES, Database, started
from harness import Server, expect

ROWS = 1_000_000
CHANGES_A_SECOND = 20_000
TRANSACTION_ROWS = 40
SECONDS = 20
TRANSACTIONS = SECONDS * CHANGES_A_SECOND // TRANSACTION_ROWS


def fill(database: Database) -> None:
    thousand = " UNION ALL ".join(f"SELECT {n} AS n" for n in range(1000))
    database.sql(
        f"""CREATE TABLE users (id int PRIMARY KEY, name varchar(40), email varchar(60), age int,
              score double precision, town varchar(20), day date, changed bigint);
            {"ALTER TABLE users REPLICA IDENTITY FULL;" * database.is_postgres}
            INSERT INTO users SELECT id, CONCAT('user ', id), CONCAT('user', id, '@example.com'),
              42, 12.5, 'Trondheim', DATE '2026-01-02', 0
            FROM (SELECT a.n * 1000 + b.n AS id FROM ({thousand}) a, ({thousand}) b) ids
            ORDER BY id"""
    )


def job_file(database: Database, server: Server) -> Path:
    plugin, url = ("Postgres-CDC", "postgresql") if database.is_postgres else ("MySQL-CDC", "mysql")
    name, table = ("postgres", "public.users") if database.is_postgres else ("shop", "users")
    job = server.folder / "cdc.conf"
    job.write_text(
        f"""env {{ job.mode = STREAMING }}
        source {{ {plugin} {{ url = "jdbc:{url}://127.0.0.1:{database.port}/{name}"
          username = root, table-names = ["{name}.{table}"] }} }}
        sink {{ Redis {{ host = 127.0.0.1, port = {server.port}, db_num = 1
          key = "user:${{id}}", data_type = string }} }}"""
    )
    return job


def write(database: Database, took: list[float]) -> None:
    """Each transaction stores the server's clock at its start, in microseconds."""
    clock = "extract(epoch FROM now())" if database.is_postgres else "UNIX_TIMESTAMP(NOW(6))"
    began = time.perf_counter()
    with subprocess.Popen(database.client, stdin=subprocess.PIPE, text=True, bufsize=1) as client:
        for first in range(0, TRANSACTIONS * TRANSACTION_ROWS, TRANSACTION_ROWS):
            time.sleep(max(0, began + first / CHANGES_A_SECOND - time.perf_counter()))
            rows = f"id >= {first} AND id < {first + TRANSACTION_ROWS}"
            print(f"UPDATE users SET changed = {clock} * 1e6 WHERE {rows};", file=client.stdin)
    took.append(time.perf_counter() - began)


def delays(server: Server, job: subprocess.Popen[bytes]) -> list[float]:
    """For each transaction, the milliseconds until its last row is seen in Redis."""
    found: list[float] = []
    while len(found) < TRANSACTIONS:
        expect("the job's exit code", job.poll(), None)
        awaited = range(len(found), min(len(found) + 50, TRANSACTIONS))
        values = server.output.mget(f"user:{(n + 1) * TRANSACTION_ROWS - 1}" for n in awaited)
        now = time.time() * 1000
        for value in values:
            if not (changed := json.loads(value)["changed"]):
                time.sleep(0.005)
                break
            found.append(now - changed / 1000)
    return found


def await_row(server: Server, job: subprocess.Popen[bytes], holding: bytes) -> float:
    """The seconds until the row that is changed last has come."""
    began = time.perf_counter()
    while holding not in (server.output.get(f"user:{ROWS - 1}") or b""):
        expect("the job's exit code", job.poll(), None)
        time.sleep(0.02)
    return time.perf_counter() - began


def check(database: Database, server: Server) -> None:
    expect("the number of keys", server.output.dbsize(), ROWS)
    rows = [
        line.split("\t") for line in database.sql("SELECT id, age, changed FROM users").splitlines()
    ]
    for start in range(0, ROWS, 10_000):
        page = rows[start : start + 10_000]
        cached = map(json.loads, server.output.mget(f"user:{row[0]}" for row in page))
        expect(
            "a page", [[str(it[name]) for name in ("id", "age", "changed")] for it in cached], page
        )


def follow(name: str, database: Database, server: Server, rtunnel: Path) -> None:
    fill(database)
    server.output.flushdb()
    state = server.folder / f"state-{name}"
    command = [rtunnel, "-q", "run", job_file(database, server), "--state-dir", state]
    with subprocess.Popen(list(map(str, command))) as job:
        try:
            snapshot = await_row(server, job, b"id")
            took: list[float] = []
            writer = threading.Thread(target=write, args=(database, took))
            writer.start()
            waits = statistics.quantiles(delays(server, job), n=100)
            writer.join()
            last = f"UPDATE users SET age = 44 WHERE id = {ROWS - 1}"
            database.sql(f"BEGIN; UPDATE users SET age = 43; {last}; COMMIT")
            large = await_row(server, job, b'"age":44')
            status = Path(f"/proc/{job.pid}/status").read_text()
        finally:
            job.terminate()
    expect("the job's exit code", job.returncode, 0)
    check(database, server)
    print(
        f"{name}: snapshot {snapshot:.1f} s;"
        f" at {TRANSACTIONS * TRANSACTION_ROWS / took[0]:.0f} changes/s, median {waits[49]:.0f} ms"
        f" and 99th percentile {waits[98]:.0f} ms; a transaction of all rows {large:.1f} s;"
        f" peak {int(status.split('VmHWM:')[1].split()[0]) / 1024:.0f} MB",
        flush=True,
    )


def measure(server: Server, rtunnel: Path) -> None:
    for name in NAMES:
        with started(name) as database:
            follow(name, database, server, rtunnel)
