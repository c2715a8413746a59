"""The view metrics, and what status shows first."""

import pytest

from support import SqlError, wait_until
from support.jobs import job_owner, local_job, on_each_row, settle, status
from support.polling import await_poll, edit
from support.queues import Queue

TOTALS = ("runs_total, failed_runs_total, rows_read_total, rows_inserted_total, "
          "rows_updated_total, rows_deleted_total, rows_rejected_total")


def metrics(db, columns, name="copy"):
    return db.row(f"SELECT {columns} FROM tidemark.metrics WHERE job_name = %s", name)


def test_a_table_in_step_is_not_behind_however_old_its_rows(db):
    db.sql("""CREATE TABLE t (id int PRIMARY KEY, at timestamptz);
              INSERT INTO t VALUES (1, '2001-01-01')""")
    db.create_job("copy", source_table="t", target_table="u", watermark="at")
    assert metrics(db, "behind_seconds, succeeded_at, runs_total") == (None, None, 0)
    began = db.value("SELECT clock_timestamp()")
    db.run("copy")
    behind, = metrics(db, "behind_seconds")
    assert 0 < behind < (db.value("SELECT clock_timestamp()") - began).total_seconds() + 0.001
    assert status(db)["lag"].days > 9000


def test_totals_count_every_run_and_outlast_history(db):
    local_job(db, watermark=None, on_delete="delete", on_bad_row="reject")
    db.sql("ALTER TABLE copy_out ADD CHECK (id <> 5)")
    db.run("copy")
    db.sql("""UPDATE copy_in SET note = 'x' WHERE id = 1; DELETE FROM copy_in WHERE id = 2;
              INSERT INTO copy_in VALUES (4), (5)""")
    db.run("copy")
    edit(db, source_table="missing")
    db.run_error("copy")
    db.sql("DELETE FROM tidemark.sync_run")
    assert metrics(db, TOTALS) == (3, 1, 7, 4, 1, 1, 1)
    assert metrics(db, "failures, rejected_rows, enabled, stale") == (1, 1, 1, 0)


def test_polls_that_share_a_run_count_each_row_once(db):
    local_job(db, poll_interval="10 ms")
    for id in 4, 5, 6:
        await_poll(db, polls=2)
        db.sql("INSERT INTO copy_in VALUES (%s)", id)
    await_poll(db, polls=2)
    assert metrics(db, "runs_total, rows_inserted_total") == (1, 6)


def test_a_queue_counts_its_dead_and_waiting_items(db):
    q = Queue(db, db.session(), None)
    q.handler("IF id > 2 THEN RAISE 'no'; END IF;")
    q.create(max_attempts=1)
    q.add(3)
    q.run()
    edit(db, "q", max_attempts=2, retry_delay="1 hour")
    q.add(2, first=4)
    q.run()
    assert metrics(db, "dead_items, waiting_items, rows_updated_total", "q") == (1, 2, 2)


def test_a_mirror_counts_the_rejects_of_its_members(ends):
    ends.shop()
    ends.target.sql("ALTER TABLE lines ADD CHECK (id <> 100)")
    ends.mirror(on_bad_row="reject")
    ends.run()
    edit(ends.db, "m.public.users", enabled=False)
    assert ends.db.rows("""SELECT job_name, mirror, rejected_rows, behind_seconds > 0, runs_total
                           FROM tidemark.metrics""") == [
        ("m", None, 1, True, 1), ("m.public.lines", "m", 1, True, None),
        ("m.public.orders", "m", 0, True, None), ("m.public.users", "m", 0, None, None)]


def test_pg_monitor_reads_all_metrics_and_an_owner_only_its_own(db):
    local_job(db)
    owner, monitor = job_owner(db), db.session(db.cluster.create_role())
    local_job(owner, "own")
    db.sql(f"GRANT pg_monitor TO {monitor.user}")
    assert monitor.column("SELECT job_name FROM tidemark.metrics") == ["copy", "own"]
    assert owner.column("SELECT job_name FROM tidemark.metrics") == ["own"]
    with pytest.raises(SqlError, match="permission denied"):
        monitor.sql("TABLE tidemark.job_facts")


def test_a_run_that_dies_counts_as_a_failure(db):
    local_job(db)
    on_each_row(db, "copy_out", "PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(60)")
    with pytest.raises(SqlError):
        db.session().sql("CALL tidemark.run('copy')")
    wait_until(lambda: metrics(db, "failures") == (1,))
    db.call("housekeep")
    settle(db)
    assert metrics(db, "failures, failed_runs_total") == (1, 1)


def test_status_shows_first_what_is_wrong(db):
    for name in "abcd":
        local_job(db, name, on_bad_row="reject")
    db.sql("ALTER TABLE c_out ADD CHECK (id <> 2); DROP TABLE d_in")
    for name in "abc":
        db.run(name)
    db.run_error("d")
    assert db.column("SELECT job_name FROM tidemark.status") == ["d", "c", "a", "b"]


@pytest.mark.parametrize("view", ["status", "metrics"])
def test_a_thousand_jobs_are_read_without_compiling_the_query(db, view):
    """PostgreSQL takes a second to compile a plan whose cost is above jit_above_cost."""
    db.sql("""SELECT tidemark.create_job('j' || n, source_table => 't', target_table => 'u' || n)
              FROM generate_series(1, 1000) n;
              INSERT INTO tidemark.sync_run (job_name, job_version, status, started_by, finished_at)
              SELECT 'j' || n % 1000, 1, 'succeeded', 'run', now() FROM generate_series(1, 50000) n;
              ANALYZE""")
    cost = db.value(f"EXPLAIN (FORMAT JSON) TABLE tidemark.{view}")[0]["Plan"]["Total Cost"]
    assert cost < float(db.value("SHOW jit_above_cost"))
