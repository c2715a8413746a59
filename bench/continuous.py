"""Mirrors of many tables, and jobs with a poll_interval."""

import random
import re
import statistics
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator

from support import Database, wait_until
from support.jobs import workers
from support.memory import private_megabytes
from support.polling import await_poll, edit

from .peers import replicated
from .race import Contender, Figure, Result, expect, nothing, race, time_ratio
from .stage import Stage, digest
from .tables import ORDERS

TABLES, TABLE_ROWS = 100, 100
CHANGES_PER_ROUND = 40
QUIET_POLLS = 100_000


@contextmanager
def _mirror(stage: Stage, schema: str, **settings: Any) -> Iterator[None]:
    """A mirror of one schema, named after it, that has made its first load."""
    stage.target.call_rows("create_mirror", schema, source="source", source_schemas=[schema],
                           **settings)
    stage.target.run(schema)
    yield
    stage.target.call("drop_job", schema)
    stage.target.sql(f"DROP SCHEMA {schema} CASCADE")


def _small_tables(stage: Stage) -> None:
    if stage.source.value("SELECT to_regnamespace('small')"):
        return
    stage.source.sql("CREATE SCHEMA small; " + "; ".join(
        f"CREATE TABLE small.t{n} ({ORDERS.definitions}, PRIMARY KEY (id)); "
        f"INSERT INTO small.t{n} {ORDERS.rows(TABLE_ROWS)}" for n in range(TABLES)))


def _source_sessions(stage: Stage) -> list[int]:
    return stage.source.column("SELECT pid FROM pg_stat_activity WHERE usename = %s", stage.role)


def _cpu_seconds(pids: list[int]) -> float:
    """Of these processes and their children."""
    def family(pid: int) -> list[str]:
        return [str(pid), *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]

    return sum(int(Path(f"/proc/{each}/schedstat").read_text().split()[0]) / 1e9
               for pid in pids for each in family(pid))


@contextmanager
def _core_shares(stage: Stage, shares: list[float]) -> Iterator[None]:
    """Appends the percent of a core that polling takes meanwhile: on the source, and then here."""
    sides = _source_sessions(stage), workers(stage.target)
    before, started = list(map(_cpu_seconds, sides)), time.perf_counter()
    yield
    shares += [100 * (_cpu_seconds(side) - was) / (time.perf_counter() - started)
               for side, was in zip(sides, before)]


def mirror_run(stage: Stage) -> Result:
    def change() -> None:
        table = f"small.t{random.randrange(TABLES)}"
        stage.source.sql(f"UPDATE {table} SET paid = NOT paid WHERE id = 1")

    def logins() -> int:
        time.sleep(1.5)
        return int(stage.source.value("SELECT sessions FROM pg_stat_database "
                                      "WHERE datname = current_database()"))

    _small_tables(stage)
    with _mirror(stage, "small"):
        ours = Contender("tidemark", 0, lambda: stage.target.sql("CALL tidemark.run('small')"),
                         lambda: expect(stage.target.last_run("small")["rows_updated"], 1,
                                        "rows_updated"), change)
        select = Contender("psql -c 'select 1'", 0, lambda: stage.psql(
            stage.source, "select 1", stdout=subprocess.DEVNULL).wait(), nothing)
        race([ours, select], stage.rounds * 10)
        before = logins()
        ours.run()
        return Result(f"A mirror of {TABLES} small tables, one row changed", [ours, select], [
            time_ratio(ours, select, at_most=15),
            Figure("logins to the source", logins() - before, at_most=1)])


def _delays(stage: Stage, name: str, table: str, copy: Database, arrivals: str) -> Contender:
    """Inserts rows at random moments. Both servers have one clock, and stamp each row with it."""
    for id in range(CHANGES_PER_ROUND * stage.rounds):
        time.sleep(random.uniform(0.1, 0.2))
        stage.source.sql(f"INSERT INTO {table} VALUES (%s, 'NEW', clock_timestamp())", id)
        wait_until(lambda: copy.rows(f"SELECT 1 FROM {arrivals} WHERE id = %s", id), interval=0.05)
    return Contender(name, 0, nothing, nothing, seconds=[
        delay.total_seconds() for delay in copy.column(f"SELECT arrived - sent FROM {arrivals}")])


def latency(stage: Stage) -> Result:
    columns = "id int PRIMARY KEY, status text, sent timestamptz"
    stamped = f"{columns}, arrived timestamptz DEFAULT clock_timestamp()"
    _small_tables(stage)
    stage.source.sql(f"""
        CREATE TABLE events ({columns}); CREATE TABLE small.events ({columns});
        CREATE TABLE jobs ({columns}); CREATE TABLE published ({columns});
        GRANT UPDATE ON jobs TO {stage.role}""")
    stage.target.sql(f"""
        CREATE TABLE events ({stamped}); CREATE TABLE jobs_done ({stamped});
        CREATE SCHEMA small; CREATE TABLE small.events ({stamped});
        CREATE FUNCTION do_job(job jsonb) RETURNS void LANGUAGE sql AS $$
            INSERT INTO jobs_done SELECT id, status, sent
            FROM jsonb_populate_record(NULL::jobs_done, job) $$""")
    stage.spare.sql(f"CREATE TABLE published ({stamped})")

    stage.new_job("events", source_table="events", target_table="events", watermark="id",
                  poll_interval="100 ms")
    job = _delays(stage, "tidemark, a job", "events", stage.target, "events")
    stage.target.call("drop_job", "events")
    with _mirror(stage, "small", poll_interval="100 ms"):
        mirror = _delays(stage, f"tidemark, a mirror of {TABLES} tables", "small.events",
                         stage.target, "small.events")
    stage.source.sql("DROP TABLE small.events")
    stage.target.call("create_queue", "jobs", source="source", source_table="jobs",
                      handler="do_job", poll_interval="100 ms")
    queue = _delays(stage, "tidemark, a queue's handler", "jobs", stage.target, "jobs_done")
    stage.target.call("drop_job", "jobs")
    with replicated(stage, "published"):
        peer = _delays(stage, "logical replication", "published", stage.spare, "published")
    return Result("From the source's INSERT to the copy's, at poll_interval 100 ms",
                  [job, mirror, queue, peer],
                  [Figure(f"median ms of {each.name}", each.median * 1000, at_most=150)
                   for each in (job, mirror, queue)])


def _pgbench(stage: Stage, *arguments: object) -> "subprocess.Popen[str]":
    return subprocess.Popen(
        [str(stage.installation.bindir / "pgbench"), *map(str, arguments), stage.source.name],
        env={**stage.source.cluster.environment, "PGOPTIONS": "-c search_path=bank"}, text=True,
        stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def _rate(bench: "subprocess.Popen[str]") -> float:
    return float(re.findall(r"tps = ([\d.]+)", bench.communicate()[0])[0])


def pgbench(stage: Stage) -> Result:
    seconds, branches = 20 * stage.rounds, max(stage.scaled(10), 1)
    load = ["--no-vacuum", "--client=2", "--time"]
    stage.source.sql("CREATE SCHEMA bank")
    _pgbench(stage, "--initialize", f"--scale={branches}").communicate()
    stage.source.sql("ALTER TABLE bank.pgbench_history ADD id bigserial PRIMARY KEY")
    alone = _rate(_pgbench(stage, *load, seconds // 3))
    lags: list[float] = []
    memory: list[float] = []
    shares: list[float] = []
    with _mirror(stage, "bank"):
        edit(stage.target, "bank", poll_interval="1 s")
        await_poll(stage.target, "bank")
        with _core_shares(stage, shares):
            bench = _pgbench(stage, *load, seconds)
            while bench.poll() is None:
                time.sleep(0.25)
                lags.append(stage.target.value(
                    "SELECT behind FROM tidemark.status WHERE job_name = 'bank'").total_seconds())
                memory.append(sum(map(private_megabytes, workers(stage.target, "poller"))))
        await_poll(stage.target, "bank")
        for table in ("accounts", "branches", "tellers", "history"):
            name = f"bank.pgbench_{table}"
            expect(digest(stage.target, name), digest(stage.source, name), f"the digest of {name}")
    half, rate = len(lags) // 2, _rate(bench)
    return Result(f"A mirror at poll_interval 1 s under pgbench, scale {branches}", [], [
        Figure("transactions a second", round(rate)),
        Figure("the same, against pgbench alone", rate / alone),
        Figure("median seconds behind", statistics.median(lags)),
        Figure("most seconds behind", max(lags)),
        Figure("median behind in the second half / the first",
               statistics.median(lags[half:]) / statistics.median(lags[:half]), at_most=1.25),
        Figure("private MB of poller and connector", max(memory)),
        Figure("the same in the second half / the first", max(memory[half:]) / max(memory[:half]),
               at_most=1.1),
        Figure("% of a core on the source", shares[0]), Figure("% of a core here", shares[1])])


def quiet(stage: Stage) -> Result:
    target, seconds = stage.target, 10 * stage.rounds
    shares: list[float] = []
    _small_tables(stage)
    with _mirror(stage, "small"):
        edit(target, "small", poll_interval="1 s")
        await_poll(target, "small", polls=3)
        wal = target.value("SELECT pg_current_wal_insert_lsn()")
        with _core_shares(stage, shares):
            time.sleep(seconds)
        wal = target.value("SELECT pg_current_wal_insert_lsn() - %s", wal)
        with _core_shares(stage, shares):
            for _ in range(seconds * 2):
                time.sleep(0.5)
                for server in stage.source, target:
                    server.sql("SELECT pg_current_xact_id()")
    return Result(f"A quiet mirror of {TABLES} tables, polled each second", [], [
        Figure("% of a core on the source", shares[0], at_most=2),
        Figure("% of a core here", shares[1], at_most=2),
        Figure("% of a core on the source, while other transactions commit", shares[2]),
        Figure("% of a core here, while other transactions commit", shares[3]),
        Figure("bytes of WAL for each poll", float(wal) / seconds)])


def endurance(stage: Stage) -> Result:
    """Polls are counted by their times, so a slow machine counts too few, and never too many."""
    target, polls = stage.target, stage.scaled(QUIET_POLLS)
    _small_tables(stage)
    with _mirror(stage, "small"):
        edit(target, "small", poll_interval="10 ms")
        await_poll(target, "small", polls=100)
        (poller,) = workers(target, "poller")
        before, last, seen = private_megabytes(poller), None, 0
        while seen < polls:
            time.sleep(0.01)
            latest = target.value("SELECT polled_at FROM tidemark.poll_status('small')")
            seen, last = seen + (latest != last), latest
        after = private_megabytes(poller)
    return Result(f"{polls:,} polls of a quiet mirror of {TABLES} tables", [], [
        Figure("private MB of poller and connector, before", before),
        Figure("the same afterwards / before", after / before, at_most=1.02)])
