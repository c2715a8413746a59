"""Runs after the first: some rows changed, none changed, and nothing to read."""

import subprocess
from typing import Callable

from support import Database

from .loads import ROWS
from .race import Contender, Figure, Result, expect, nothing, race, speed_ratio, time_ratio
from .stage import Stage
from .tables import ORDERS

POLLS_PER_ROUND = 50


def _load(stage: Stage, job: str, table: str, watermark: str | None = "updated_at") -> None:
    """The job's target has the job's name."""
    stage.new_job(job, source_table=table, target_table=job, watermark=watermark)
    stage.empty_target(job, ORDERS)
    stage.target.run(job)
    stage.target.sql(f"VACUUM ANALYZE {job}")


def _set_up_mimeo(stage: Stage) -> None:
    source = stage.source
    stage.target.sql("""
        CREATE SCHEMA mimeo; CREATE EXTENSION dblink; CREATE EXTENSION mimeo SCHEMA mimeo;
        INSERT INTO mimeo.dblink_mapping_mimeo (data_source, username, pwd) VALUES (%s, %s, %s);
        SELECT mimeo.updater_maker('public.busy', 'time', 'updated_at', 1, p_index => false,
                                   p_dest_table => 'public.by_mimeo', p_pulldata => false,
                                   p_jobmon => false);
        UPDATE mimeo.refresh_config_updater_time SET last_value = '2020-12-31'""",
                     f"host=127.0.0.1 port={source.cluster.port} dbname={source.name}", stage.role,
                     source.password)


def changed(stage: Stage) -> Result:
    target, rows = stage.target, stage.scaled(ROWS)
    stage.source_table("busy", ORDERS, rows)
    _load(stage, "by_tidemark", "busy")
    for copy in ("by_staging", "by_fdw", "by_mimeo"):
        target.sql(f"CREATE TABLE {copy} (LIKE by_tidemark INCLUDING ALL); "
                   f"INSERT INTO {copy} TABLE by_tidemark")
    _set_up_mimeo(stage)
    days: list[str] = []

    def new_rows() -> str:
        return f"SELECT * FROM peer.busy WHERE updated_at >= '{days[-1]}'"

    def change_a_tenth() -> None:
        days.append(target.value("SELECT (date '2021-01-01' + %s)::text", len(days)))
        stage.source.sql(f"""
            UPDATE busy SET amount = amount + 1, updated_at = timestamp '{days[-1]}' +
                id * interval '1 ms' WHERE id % 10 = {len(days) % 10}""")
        stage.source_changed("busy")
        target.sql(f"DROP TABLE IF EXISTS staging; CREATE TABLE staging AS {new_rows()}")

    def contender(name: str, copy: str, statement: Callable[[], str]) -> Contender:
        def prepare() -> None:
            target.sql(f"VACUUM ANALYZE {copy}")
            stage.settle()

        return Contender(name, rows // 10, lambda: target.sql(statement()),
                         check=lambda: stage.check_copy(copy, "busy"), prepare=prepare)

    ours, staging, fdw, mimeo = contenders = [
        contender("tidemark", "by_tidemark", lambda: "CALL tidemark.run('by_tidemark')"),
        contender("ON CONFLICT from a local table", "by_staging",
                  lambda: ORDERS.upsert("by_staging", "SELECT * FROM staging")),
        contender("postgres_fdw, ON CONFLICT", "by_fdw",
                  lambda: ORDERS.upsert("by_fdw", new_rows())),
        contender("mimeo", "by_mimeo", lambda: "SELECT mimeo.refresh_updater('public.by_mimeo')")]
    race(contenders, stage.rounds, before_round=change_a_tenth)
    return Result(f"A tenth of {rows:,} rows changed", contenders, [
        time_ratio(ours, staging, at_most=1.2), speed_ratio(ours, fdw, at_least=1),
        speed_ratio(ours, mimeo, at_least=1)])


def unchanged(stage: Stage) -> Result:
    target, rows = stage.target, stage.scaled(ROWS)
    stage.source_table("orders", ORDERS, rows)
    _load(stage, "again", "orders", watermark=None)
    stage.settle()
    loaded_before = target.value("SELECT pg_current_xact_id()::xid")
    ours = Contender("tidemark", rows, lambda: target.run("again"),
                     check=lambda: stage.check_copy("again", "orders"))
    first = stage.first_load("first load", "orders", ORDERS, watermark=None)
    race([ours, first], stage.rounds)
    wal_start = target.value("SELECT pg_current_wal_insert_lsn()")
    ours.work()
    wal = target.value("SELECT pg_current_wal_insert_lsn() - %s", wal_start)
    touched = target.value(
        "SELECT count(*) FROM again WHERE age(xmin) < age(%s::xid) OR xmax <> 0", loaded_before)
    return Result("Reading unchanged rows again", [ours, first], [
        time_ratio(ours, first, at_most=1),
        Figure("rows written or locked", touched, at_most=0),
        Figure("bytes of WAL for each row", float(wal) / rows, at_most=1)])


def poll(stage: Stage) -> Result:
    def polling(name: str, job: str, call: Callable[[str], object]) -> Contender:
        return Contender(name, 0, lambda: call(f"CALL tidemark.run('{job}')"),
                         lambda: expect(stage.target.last_run(job)["rows_read"], 0, "rows_read"))

    def psql(database: Database, command: str) -> None:
        expect(stage.psql(database, command, stdout=subprocess.DEVNULL).wait(), 0, "psql's status")

    rows = stage.scaled(ROWS)
    stage.source_table("orders", ORDERS, rows)
    stage.source_table("few_orders", ORDERS, 1000)
    _load(stage, "polled", "orders")
    _load(stage, "few_polled", "few_orders")
    stage.settle()
    large, small, cold, select = contenders = [
        polling(f"tidemark, {rows:,} rows", "polled", stage.target.sql),
        polling("tidemark, 1,000 rows", "few_polled", stage.target.sql),
        polling("tidemark, from a new psql", "polled", lambda call: psql(stage.target, call)),
        Contender("psql -c 'select 1'", 0, lambda: psql(stage.source, "select 1"), nothing)]
    race(contenders, stage.rounds * POLLS_PER_ROUND)
    return Result("An empty poll", contenders, [
        time_ratio(large, select, at_most=2), time_ratio(large, small), time_ratio(cold, select)])
