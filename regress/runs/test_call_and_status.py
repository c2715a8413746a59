"""CALL run: its record, its failures, its retries and its progress."""

import json
import re
import select

import pytest

from support import SqlError, wait_until
from support.jobs import Gate, loaded, local_job, on_each_row, run_statuses, status


def fail_at_row_3(db, sqlstate, times):
    db.sql("CREATE SEQUENCE tries; SET tidemark.retry_delay = '10ms'")
    on_each_row(db, "copy_out", f"""IF NEW.id = 3 AND nextval('tries') <= {times} THEN
                                    RAISE 'trouble' USING ERRCODE = '{sqlstate}'; END IF""")


def test_call_returns_the_figures_of_the_run(db):
    local_job(db)
    assert db.dicts("CALL tidemark.run('copy')") == [dict(
        run_id=1, job_version=1, status="succeeded", rows_read=3, rows_inserted=3, rows_updated=0,
        rows_deleted=0, rows_rejected=0, watermark="3")]


def test_an_empty_sync_is_a_run_and_says_nothing(db):
    local_job(db, rows=0)
    db.notices.clear()
    run = db.run("copy")
    assert (run["status"], run["rows_read"], db.notices) == ("succeeded", 0, [])


def test_a_failure_is_recorded_and_raised_and_keeps_its_batches(db):
    local_job(db, batch_size=2)
    fail_at_row_3(db, "P0001", times=99)
    error = db.run_error("copy", match="trouble")
    assert error.diag.context.endswith('tidemark job "copy", run 1')
    run = db.last_run("copy")
    assert (run["status"], run["sqlstate"], run["attempts"]) == ("failed", "P0001", 1)
    assert (run["rows_inserted"], loaded(db)) == (2, [1, 2])
    assert "trouble" in run["error"]
    assert db.rows("SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND pid = %s", db.pid) == []


@pytest.mark.parametrize("background", [False, True])
def test_a_failure_at_commit_is_recorded_too(db, background):
    local_job(db)
    db.sql("""CREATE TABLE parent (id int PRIMARY KEY);
              ALTER TABLE copy_out ADD FOREIGN KEY (id) REFERENCES parent INITIALLY DEFERRED""")
    if background:
        db.call("wait", db.call("start", "copy"))
    else:
        db.run_error("copy", match="foreign key")
    run = db.last_run("copy")
    assert (run["status"], run["sqlstate"], run["rows_inserted"]) == ("failed", "23503", 0)


def test_ctrl_c_stops_a_run_and_records_it(db):
    local_job(db, batch_size=1)
    gate = Gate(db, "copy_out", at=2)
    caller = db.session()
    running = caller.background("CALL tidemark.run('copy')")
    gate.wait_for()
    caller.connection.cancel()
    assert running.exception().pgcode == "57014"
    assert (run_statuses(db), loaded(db)) == (["cancelled"], [1])
    gate.open()
    assert caller.run("copy")["rows_read"] == 2


def test_a_second_signal_does_not_cost_a_cancelled_run_its_record(db):
    local_job(db)
    gate = Gate(db, "copy_out")
    caller, blocker = db.session(), db.session()
    running = caller.background("CALL tidemark.run('copy')")
    gate.wait_for()
    blocker.sql("BEGIN; SELECT FROM tidemark.sync_job_state FOR UPDATE")
    caller.connection.cancel()
    wait_until(lambda: db.value("SELECT pg_blocking_pids(%s)", caller.pid) == [blocker.pid])
    caller.connection.cancel()
    blocker.sql("COMMIT")
    assert running.exception().pgcode == "57014"
    assert run_statuses(db) == ["cancelled"]
    gate.open()


def test_a_statement_timeout_is_a_failure_and_not_a_cancel(db):
    local_job(db)
    gate = Gate(db, "copy_out")
    db.sql("SET statement_timeout = '500ms'")
    db.run_error("copy", match="statement timeout")
    assert run_statuses(db) == ["failed"]
    gate.open()


@pytest.mark.parametrize("background", [False, True])
def test_timeout_fails_a_run_that_takes_too_long(db, background):
    local_job(db, timeout="300 ms")
    gate = Gate(db, "copy_out")
    if background:
        db.call("wait", db.call("start", "copy"))
    else:
        db.run_error("copy", match="past its timeout")
    run = db.last_run("copy")
    assert (run["status"], run["attempts"]) == ("failed", 1)
    assert "past its timeout of 00:00:00.3" in run["error"]
    gate.open()


def test_the_timer_ends_with_its_run(db):
    local_job(db, rows=0, timeout="1 s")
    db.run("copy")
    assert db.value("SELECT 1 FROM pg_sleep(1.1)") == 1


@pytest.mark.parametrize("sqlstate", ["08006", "40001", "40P01", "55P03", "53300", "57P01"])
def test_a_passing_fault_is_retried_from_the_checkpoint(db, sqlstate):
    local_job(db, rows=4, batch_size=2, mode="append")
    fail_at_row_3(db, sqlstate, times=2)
    run = db.run("copy")
    assert (run["status"], run["attempts"], run["rows_read"]) == ("succeeded", 3, 4)
    assert (run["error"], loaded(db)) == (None, [1, 2, 3, 4])
    assert "trouble" in run["retried_after"]


def test_retries_back_off_and_run_out(db):
    local_job(db, retries=3)
    fail_at_row_3(db, "08006", times=99)
    db.sql("SET tidemark.retry_delay = '100ms'")
    db.run_error("copy", match="trouble")
    assert re.findall(r"again in ([\d.]+) s", "".join(db.notices)) == ["0.1", "0.2", "0.4"]
    run = db.last_run("copy")
    assert run["attempts"] == 4
    assert (run["finished_at"] - run["started_at"]).total_seconds() >= 0.7


def test_a_cut_link_is_retried(db, pg_source, proxy):
    pg_source.sql("""CREATE TABLE t AS SELECT id, md5(id::text) FROM generate_series(1, 50000) id;
                     ALTER TABLE t ADD PRIMARY KEY (id)""")
    link = proxy(pg_source.cluster.port)
    db.create_connection("flaky", pg_source.url(link.port), username=pg_source.role,
                         password=db.password)
    db.create_job("t", source="flaky", source_table="t", target_table="t", watermark="id",
                  mode="append", batch_size=1000)
    db.sql("SET tidemark.retry_delay = '10ms'")
    link.cut_after(1_000_000)
    run = db.run("t")
    assert (run["attempts"], run["rows_inserted"]) == (2, 50000)
    assert db.row("SELECT count(*), count(DISTINCT id) FROM t") == (50000, 50000)


def test_a_bad_password_or_a_missing_column_fails_at_once(db, pg_source):
    pg_source.sql("CREATE TABLE t (id int PRIMARY KEY)")
    db.create_connection("wrong", pg_source.url(), username=pg_source.role, password="wrong")
    db.create_job("login", source="wrong", source_table="t", target_table="t")
    db.create_job("column", source="source", source_table="t", target_table="t", watermark="nope")
    for job, cause in [("login", "password"), ("column", "nope")]:
        db.run_error(job, match=cause)
        assert db.last_run(job)["attempts"] == 1


def test_in_a_transaction_block_the_run_and_its_record_roll_back(db):
    local_job(db, batch_size=1)
    db.sql("BEGIN")
    assert db.run("copy")["rows_inserted"] == 3
    db.session().error("SELECT tidemark.reset_checkpoint('copy')", match="in use")
    db.sql("ROLLBACK")
    assert (loaded(db), run_statuses(db)) == ([], [])
    assert db.session().run("copy")["rows_inserted"] == 3


def test_in_a_transaction_block_nothing_is_retried_and_the_error_can_be_caught(db):
    local_job(db, batch_size=1)
    fail_at_row_3(db, "40P01", times=1)
    db.sql("""DO $$ BEGIN EXECUTE 'CALL tidemark.run(''copy'')';
              EXCEPTION WHEN deadlock_detected THEN CREATE TABLE caught (); END $$""")
    assert (db.rows("TABLE caught"), loaded(db)) == ([], [])
    assert db.run("copy")["rows_inserted"] == 3


def test_a_procedure_can_run_jobs_in_a_loop(db):
    local_job(db, "a", batch_size=1)
    local_job(db, "b", batch_size=1)
    db.sql("""
        DO $$ DECLARE job text; id bigint; v int; s text; r bigint; n bigint; w text;
        BEGIN FOR job IN SELECT name FROM tidemark.sync_job LOOP
            CALL tidemark.run(job, false, id, v, s, r, n, n, n, n, w);
            ASSERT r = 3;
        END LOOP; END $$""")
    assert db.value("SELECT count(DISTINCT xmin::text) FROM a_out") == 3
    assert loaded(db, "b") == [1, 2, 3]


def test_a_run_is_the_same_whatever_the_callers_settings(db):
    local_job(db)
    on_each_row(db, "copy_out", "NEW.note := concat_ws(' ', timestamptz '2026-01-02 03:04Z',"
                " interval '1 day', current_setting('transaction_isolation'))")
    db.psql("""SET DateStyle = 'German'; SET TimeZone = 'Asia/Tokyo'; SET IntervalStyle = iso_8601;
               SET default_transaction_isolation = serializable; CALL tidemark.run('copy');""")
    assert db.column("SELECT DISTINCT note FROM copy_out") == [
        "2026-01-02 03:04:00+00 1 day read committed"]


def test_two_runs_of_one_checkpoint_never_overlap(db):
    local_job(db, mode="append")
    db.create_job("twin", source_table="copy_in", target_table="copy_out", watermark="id",
                  mode="append", checkpoint_key="copy")
    gate = Gate(db, "copy_out")
    first = db.session().background("CALL tidemark.run('copy')")
    gate.wait_for()
    queued = db.call("start", "twin")
    assert db.run_error("twin", match="checkpoint is in use").pgcode == "55006"
    assert run_statuses(db, "twin") == ["queued"]
    gate.open()
    first.result()
    assert db.call("wait", queued) == "succeeded"
    assert db.last_run("twin")["started_at"] > db.last_run("copy")["finished_at"]
    assert loaded(db) == [1, 2, 3]


@pytest.mark.parametrize("code, message", [
    ("EXECUTE 'CALL tidemark.run(''copy'')'", "cannot run inside a run"),
    ("PERFORM pg_advisory_unlock_all()", "lost the lock")])
def test_a_trigger_cannot_make_runs_overlap(db, code, message):
    local_job(db)
    on_each_row(db, "copy_out", code)
    db.run_error("copy", match=message)
    assert (run_statuses(db), loaded(db)) == (["failed"], [])


def test_a_run_whose_session_was_ended_does_not_stay_running(db):
    local_job(db)
    gate = Gate(db, "copy_out")
    running = db.session().background("CALL tidemark.run('copy')")
    db.sql("SELECT pg_terminate_backend(%s)", gate.wait_for()[0])
    assert isinstance(running.exception(), SqlError)
    wait_until(lambda: run_statuses(db) == ["failed"], "the record to be mended")
    assert "interrupted" in db.last_run("copy")["error"]


@pytest.mark.parametrize("look_first", [True, False])
def test_after_a_crash_status_is_true_at_once_and_the_record_is_mended(db, look_first):
    local_job(db, batch_size=1, mode="append")
    gate = Gate(db, "copy_out", at=3)
    db.session().background("CALL tidemark.run('copy')")
    db.cluster.crash(gate.wait_for()[0])
    assert run_statuses(db) == ["running"]
    if look_first:
        seen = status(db)
        assert (seen["health"], seen["last_result"], seen["progress"]) == (
            "failing", "failed", None)
        wait_until(lambda: run_statuses(db) == ["failed"], "the record to be mended")
    db.run("copy")
    assert (run_statuses(db), loaded(db)) == (["failed", "succeeded"], [1, 2, 3])


def test_a_long_run_reports_progress_in_psql_and_in_status(db):
    local_job(db, rows=6, batch_size=2)
    db.sql("ANALYZE copy_in")
    gate = Gate(db, "copy_out", at=3)
    caller = db.session()
    running = caller.background("CALL tidemark.run('copy')")
    gate.wait_for()
    assert status(db)["health"] == "running"
    assert re.fullmatch(r"2 rows \(33%\), \d+ rows/s, \d+ s left", status(db)["progress"])
    db.sql("SELECT pg_sleep(1.6)")
    gate.open()
    running.result()
    assert re.match(r"NOTICE:  copy: 4 rows \(67%\), \d+ rows/s, \d+ s left", caller.notices[0])


def test_status_shows_the_progress_of_a_run_that_commits_only_at_its_end(db):
    local_job(db, rows=6, batch_size=2, mode="append", watermark=None)
    db.sql("ALTER TABLE copy_in DROP CONSTRAINT copy_in_pkey")
    gate = Gate(db)
    on_each_row(db, "copy_out", """
        IF NEW.id = 1 THEN PERFORM pg_sleep(1.6);
        ELSIF NEW.id = 3 THEN PERFORM pg_advisory_xact_lock(7); END IF""")
    db.call("start", "copy")
    gate.wait_for()
    assert db.last_run("copy")["rows_read"] == 0
    assert status(db)["progress"].startswith("2 rows")
    gate.open()


def test_status_tells_the_health_of_each_job_and_fits_a_terminal(db):
    for name in ("fresh", "good", "bad", "off", "late"):
        local_job(db, name)
    db.run("good")
    db.sql("""UPDATE tidemark.sync_job SET enabled = false WHERE name = 'off';
              UPDATE tidemark.sync_job SET stale_after = '1 ms' WHERE name = 'late';
              DROP TABLE bad_in""")
    db.run_error("bad")
    assert db.rows("SELECT job_name, health, last_result, watermark FROM tidemark.status") == [
        ("bad", "failing", "failed", None), ("late", "stale", None, None),
        ("fresh", "new", None, None), ("good", "ok", "succeeded", "3"),
        ("off", "disabled", None, None)]
    assert "bad_in" in status(db, "bad")["detail"]
    shown = db.psql("SELECT * FROM tidemark.status WHERE health = 'ok'")
    assert max(map(len, shown.splitlines())) <= 105


def test_status_shows_the_lag_and_who_holds_the_checkpoint_back(db):
    db.sql("""CREATE TABLE t (id int PRIMARY KEY, at timestamptz NOT NULL);
              INSERT INTO t VALUES (1, now() - interval '2 hours')""")
    db.create_job("t", source_table="t", target_table="u", watermark="at")
    db.run("t")
    assert 7200 <= status(db, "t")["lag"].total_seconds() < 7300
    writer = db.session()
    writer.sql("BEGIN; INSERT INTO t VALUES (2, now())")
    db.sql("INSERT INTO t VALUES (3, now())")
    db.run("t")
    assert re.search(rf"held back by .*{writer.pid}.* since 20", status(db, "t")["detail"])


def test_each_finished_run_sends_a_notify(db):
    local_job(db)
    listener = db.session()
    listener.sql("LISTEN tidemark")
    db.run("copy")
    db.sql("DROP TABLE copy_in")
    db.call("wait", db.call("start", "copy"))
    connection = listener.connection
    while len(connection.notifies) < 2 and select.select([connection], [], [], 30)[0]:
        connection.poll()
    assert [json.loads(notice.payload) for notice in connection.notifies] == [
        {"job": "copy", "run_id": 1, "status": "succeeded", "rows_changed": 3},
        {"job": "copy", "run_id": 2, "status": "failed", "rows_changed": 0}]
