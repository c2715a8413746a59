"""What a job with a poll_interval does, and what it records."""

from datetime import timedelta

import pytest

from support import wait_until
from support.jobs import Gate, loaded, local_job, on_each_row, run_statuses, settle, status, workers
from support.mirrors import routed
from support.polling import await_failure, await_poll, edit
from support.queues import Queue, upto
from support.webhook import Webhook

FAST = {"poll_interval": "20 ms"}
LOGINS = "SELECT pid FROM pg_stat_activity WHERE usename = %s"


@pytest.fixture(autouse=True)
def quick_retries(db):
    db.sql(f"ALTER DATABASE {db.name} SET tidemark.retry_delay = '20ms'")


@pytest.fixture
def remote(db, pg_source):
    pg_source.sql("CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t VALUES (1)")
    db.create_job("copy", source="source", source_table="t", target_table="copy_out",
                  capture="auto", on_new_column="add", **FAST)
    await_poll(db)
    return pg_source


def test_it_starts_when_the_setting_commits_and_follows_its_source(db):
    db.sql("BEGIN")
    local_job(db, **FAST)
    assert not workers(db, "poller")
    db.sql("COMMIT")
    await_poll(db)
    db.sql("INSERT INTO copy_in VALUES (4)")
    await_poll(db)
    assert loaded(db) == [1, 2, 3, 4]
    assert db.last_run("copy")["started_by"] == "poll"


@pytest.mark.parametrize("settings, message", [
    (dict(poll_interval="9 ms"), "10 ms or more"), (dict(poll_interval="0"), "10 ms or more"),
    (dict(poll_interval="-1 s"), "poll_interval of job"),
    (dict(poll_interval="1 s", schedule="* * * * *"), "both schedule and poll_interval")])
def test_a_bad_interval_is_refused(db, settings, message):
    with pytest.raises(Exception, match=message):
        local_job(db, **settings)


def test_a_member_is_polled_only_through_its_mirror(ends):
    ends.shop()
    ends.mirror()
    ends.db.error("UPDATE tidemark.sync_job SET poll_interval = '1 s' WHERE mirror = 'm'",
                  match='give it to mirror "m"')


@pytest.mark.parametrize("kind", ["watermark", "xmin", "compare", "mirror", "queue"])
def test_quiet_polls_write_nothing_and_yet_behind_stays_true(make_cluster, other_cluster, kind):
    db = make_cluster(autovacuum="off").create_database()
    source = other_cluster.create_database(tidemark=False)
    db.link("source", source, ["ALL"])
    source.sql("CREATE TABLE t (id int PRIMARY KEY, status text); INSERT INTO t VALUES (1, 'NEW')")
    if kind == "mirror":
        db.call_rows("create_mirror", "copy", source="source", **FAST)
    elif kind == "queue":
        db.sql("CREATE FUNCTION handle(jsonb) RETURNS void LANGUAGE sql AS ''")
        db.call("create_queue", "copy", source="source", source_table="t", handler="handle", **FAST)
    else:
        db.create_job("copy", source="source", source_table="t", target_table="t", capture=kind,
                      watermark="id" if kind == "watermark" else None, on_delete="delete", **FAST)
    await_poll(db, polls=4)
    xid, runs = "SELECT pg_snapshot_xmax(pg_current_snapshot())", "TABLE tidemark.sync_run"
    before = db.value(xid), db.rows(runs)
    await_poll(db, polls=10)
    last = db.value("SELECT clock_timestamp()")
    await_poll(db)
    assert (db.value(xid), db.rows(runs)) == before
    assert db.value("SELECT behind <= clock_timestamp() - %s AND health = 'ok' "
                    "FROM tidemark.status WHERE job_name = 'copy'", last)


def test_a_busy_job_adds_one_run_and_one_alert_a_minute(db):
    with Webhook() as hook:
        db.create_connection("hook", hook.url)
        local_job(db, notify="hook", **FAST)
        for id in range(4, 10):
            await_poll(db)
            db.sql("INSERT INTO copy_in VALUES (%s)", id)
        await_poll(db)
        settle(db)
        assert db.rows("SELECT status, rows_inserted FROM tidemark.sync_run") == [("succeeded", 9)]
        assert len(hook.texts()) == 1

        db.sql("UPDATE tidemark.sync_run SET started_at = started_at - interval '1 minute'")
        db.sql("INSERT INTO copy_in VALUES (10)")
        assert "synced 1 row " in hook.wait_for(2)[1]
        assert db.column("SELECT rows_inserted FROM tidemark.sync_run ORDER BY id") == [9, 1]


def test_each_poll_with_rows_starts_the_jobs_that_follow_it(db):
    local_job(db, **FAST)
    db.create_job("next", source_table="copy_out", target_table="next_out", capture="xmin",
                  after_job="copy")
    for id in (4, 5):
        db.sql("INSERT INTO copy_in VALUES (%s)", id)
        await_poll(db)
        settle(db)
        assert loaded(db, "next") == upto(id)
    runs = run_statuses(db, "next")
    await_poll(db, polls=3)
    assert run_statuses(db, "next") == runs


def test_a_warning_that_recurs_is_recorded_and_logged_once_and_then_goes(db):
    local_job(db, **FAST)
    await_poll(db)
    offset = db.cluster.log_size()
    db.sql("ALTER TABLE copy_in ADD extra int")
    await_poll(db, polls=5)
    assert db.cluster.log(offset).count("has no place for these") == 1
    assert run_statuses(db) == ["succeeded"] and "extra" in status(db)["detail"]
    db.sql("ALTER TABLE copy_in DROP extra")
    await_poll(db)
    db.sql("UPDATE tidemark.sync_run SET started_at = started_at - interval '1 minute'")
    await_poll(db)
    assert status(db)["detail"] is None


def test_it_keeps_its_login_and_holds_no_snapshot_between_polls(db, remote):
    (login,) = remote.column(LOGINS, remote.role)
    edit(db, poll_interval="1 hour")
    wait_until(lambda: db.rows("""
        SELECT 1 FROM pg_stat_activity WHERE backend_type = 'tidemark poller' AND state = 'idle' AND
            datname = current_database() AND backend_xmin IS NULL AND xact_start IS NULL"""))
    wait_until(lambda: remote.rows(LOGINS + " AND state = 'idle' AND backend_xmin IS NULL",
                                   remote.role) == [(login,)])


def test_it_follows_edits_and_new_columns(db, remote):
    edit(db, filter="id <> 3")
    remote.sql("ALTER TABLE t ADD n int DEFAULT 7; INSERT INTO t VALUES (2), (3)")
    await_poll(db)
    assert db.rows("SELECT id, n FROM copy_out ORDER BY id") == [(1, 7), (2, 7)]


def test_a_revoked_grant_stops_it_until_it_is_given_again(db, remote):
    remote.sql(f"REVOKE SELECT ON t FROM {remote.role}; INSERT INTO t VALUES (2)")
    await_failure(db, words="permission denied")
    remote.sql(f"GRANT SELECT ON t TO {remote.role}")
    await_poll(db)
    assert (loaded(db), status(db)["health"]) == ([1, 2], "ok")


def test_a_connection_that_is_replaced_or_taken_away_is_not_used_again(db, other_cluster):
    owner, source = db.cluster.create_role(), other_cluster.create_database(tidemark=False)
    role = db.link("source", source)
    source.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    db.sql(f"""GRANT USAGE ON FOREIGN SERVER source TO {owner};
               GRANT USAGE ON SCHEMA tidemark TO {owner};
               GRANT CREATE ON SCHEMA public TO {owner}""")
    db.create_job("copy", source="source", source_table="t", target_table="copy_out",
                  watermark="id", owner=owner, **FAST)
    await_poll(db)
    db.create_connection("source", source.url(), username=role, password="wrong", replace=True)
    await_failure(db, words="password authentication failed")
    db.create_connection("source", source.url(), username=role, password=db.password, replace=True)
    await_poll(db)
    db.sql(f"REVOKE USAGE ON FOREIGN SERVER source FROM {owner}")
    await_failure(db, words="permission denied")
    wait_until(lambda: not source.rows(LOGINS, role))


def test_a_passing_fault_sends_no_alert_but_a_lasting_one_does(db):
    with Webhook() as hook:
        db.create_connection("hook", hook.url)
        local_job(db, notify="hook", notify_on=["failure"], **FAST)
        await_poll(db)
        db.sql("CREATE SEQUENCE tries")
        on_each_row(db, "copy_out", "IF NEW.id = 5 OR nextval('tries') <= 3 "
                                    "THEN RAISE deadlock_detected; END IF")
        db.sql("INSERT INTO copy_in VALUES (4)")
        await_poll(db)
        assert (loaded(db), db.rows("TABLE tidemark.alert")) == (upto(4), [])
        db.sql("INSERT INTO copy_in VALUES (5)")
        assert "failed 4 times in a row" in hook.wait_for(1)[0]
        db.sql("DELETE FROM copy_in WHERE id = 5")
        assert "recovered" in hook.wait_for(2)[1]


def test_it_waits_longer_after_each_failure(db):
    local_job(db, **FAST)
    db.sql("DROP TABLE copy_in")
    failures = "SELECT started_at FROM tidemark.sync_run WHERE status = 'failed' ORDER BY id"
    wait_until(lambda: len(db.rows(failures)) >= 7)
    times = db.column(failures)
    for n in range(6):
        assert times[n + 1] - times[n] >= timedelta(milliseconds=20 * 2 ** n)


def test_it_pauses_as_long_as_its_source_took_to_answer(db, pg_source):
    pg_source.sql("CREATE VIEW slow AS SELECT 1 AS id, clock_timestamp() AS at FROM pg_sleep(0.3)")
    db.create_job("copy", source="source", source_table="slow", target_table="copy_out",
                  mode="append", **FAST)
    await_poll(db, polls=2)
    first, second = db.column("SELECT at FROM copy_out ORDER BY at LIMIT 2")
    assert second - first >= timedelta(seconds=0.6)


def test_a_polled_job_is_not_stale_while_it_is_quiet(db):
    with Webhook() as hook:
        db.create_connection("hook", hook.url)
        local_job(db, notify="hook", notify_on=["stale"], stale_after="3 s", **FAST)
        await_poll(db)
        first = db.value("SELECT succeeded_at FROM tidemark.sync_job_state")
        wait_until(lambda: db.value("SELECT succeeded_at > %s + interval '3 s' "
                                    "FROM tidemark.sync_job_state", first))
        assert not hook.posts


def test_what_one_polls_sql_leaves_behind_does_not_reach_the_next(db):
    local_job(db, before_sql="CREATE TEMP TABLE scratch (); SET my.mark = 'left'", **FAST)
    await_poll(db)
    edit(db, before_sql="CREATE TEMP TABLE scratch (); "
                        "SELECT 1 / (current_setting('my.mark') <> 'left')::int")
    db.sql("INSERT INTO copy_in VALUES (4)")
    await_poll(db)
    assert loaded(db) == upto(4) and "failed" not in run_statuses(db)


def test_calls_on_a_polled_job_get_their_turn(db):
    local_job(db, poll_interval="10 ms")
    await_poll(db)
    for _ in range(10):
        db.call("reset_checkpoint", "copy")
        db.sql("CALL tidemark.run('copy')")
        assert db.call_rows("verify", "copy", repair=True)[0]["missing"] == 0
    assert db.call("wait", db.call("start", "copy")) == "succeeded"


@pytest.mark.parametrize("stop", [
    "SELECT tidemark.cancel('copy')", "UPDATE tidemark.sync_job SET enabled = false",
    "UPDATE tidemark.sync_job SET poll_interval = NULL", "SELECT tidemark.drop_job('copy')"])
def test_a_poll_that_is_stuck_can_be_stopped(db, stop):
    local_job(db, **FAST)
    await_poll(db)
    gate = Gate(db, "copy_out")
    db.sql("INSERT INTO copy_in VALUES (4)")
    gate.wait_for()
    db.sql(stop)
    if "cancel" in stop:
        wait_until(lambda: "cancelled" in run_statuses(db))
        assert "will poll again" in db.notices[-1]
        gate.open()
        await_poll(db)
    else:
        wait_until(lambda: not workers(db))
    assert loaded(db) == upto(4 if "cancel" in stop else 3)


@routed()
def test_a_mirror_follows_its_source_until_it_is_cut_over(ends):
    ends.shop()
    ends.mirror(**FAST)
    await_poll(ends.db, "m")
    ends.change("DELETE FROM lines WHERE order_id = 30; DELETE FROM orders WHERE id = 30; "
                "INSERT INTO users VALUES (4, 'd')")
    await_poll(ends.db, "m")
    assert ends.differences() == {}
    assert status(ends.db, ends.member("users"))["behind"] is not None
    ends.findings("cut_over('m')")
    wait_until(lambda: not workers(ends.db, "poller"))


@pytest.mark.parametrize("kind", ["local", "postgresql", "sqlserver"])
def test_a_queue_handles_rows_as_they_come_and_retries_when_due(request, db, kind):
    source = db.session() if kind == "local" else request.getfixturevalue(
        "pg_target" if kind == "postgresql" else "ms_target")
    queue = Queue(db, source, None if kind == "local" else "target")
    db.sql("CREATE SEQUENCE tries")
    queue.handler("IF id = 2 AND nextval('tries') = 1 THEN RAISE 'not yet'; END IF;")
    queue.create(retry_delay="100 ms", **FAST)
    for first in (1, 4):
        queue.add(3, first)
        wait_until(lambda: queue.states() == {"done": first + 2})
    await_poll(db, "q")
    assert queue.handled() == upto(6)
    assert db.rows("SELECT rows_read, rows_updated FROM tidemark.sync_run") == [(6, 6)]


def test_a_null_or_negative_setting_is_refused_with_the_way_out(db):
    call = "SELECT tidemark.create_job('j', source_table => 't', target_table => 'u', {})"
    db.error(call.format("parallelism => NULL"), match='parallelism of job "j" cannot be NULL')
    db.error(call.format("poll_interval => '-1 s'"), match="Give 10 ms or more")
