"""The workers that serve polled jobs: how many there are, and when they come and go."""

import pytest

from support import wait_until
from support.jobs import Gate, job_owner, loaded, local_job, status, workers
from support.polling import await_failure, await_poll

FAST = {"poll_interval": "50 ms"}


def follows_again(db):
    db.sql("INSERT INTO copy_in SELECT max(id) + 1 FROM copy_in")
    await_poll(db)
    assert loaded(db) == db.column("SELECT id FROM copy_in ORDER BY id")


@pytest.mark.parametrize("owners", [1, 10])
def test_fifty_jobs_run_on_default_settings_and_leave_room_for_other_runs(make_cluster, owners):
    db = make_cluster(max_worker_processes=8).create_database()
    sessions = [job_owner(db) for _ in range(owners)]
    jobs = [(sessions[n % owners], f"job{n}") for n in range(50)]
    for session, name in jobs:
        local_job(session, name, **FAST)
    for session, name in jobs:
        session.sql(f"INSERT INTO {name}_in VALUES (4)")
    wait_until(lambda: all(loaded(session, name) == [1, 2, 3, 4] for session, name in jobs))

    for name in "abc":
        local_job(db, name)
    gate = Gate(db, "a_out", "b_out", "c_out")
    runs = [db.call("start", name) for name in "abc"]
    gate.wait_for(3)
    gate.open()
    assert [db.call("wait", run) for run in runs] == ["succeeded"] * 3
    assert not db.rows("SELECT 1 FROM tidemark.sync_run WHERE status = 'failed'")


def test_jobs_share_a_login(db, pg_source):
    pg_source.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    db.sql(f"ALTER DATABASE {db.name} SET tidemark.max_pollers = 1")
    for n in range(5):
        db.create_job(f"job{n}", source="source", source_table="t", target_table=f"t{n}",
                      watermark="id", **FAST)
    for n in range(5):
        await_poll(db, f"job{n}")
    assert pg_source.value("SELECT count(*) FROM pg_stat_activity WHERE usename = %s",
                           pg_source.role) == 1


def test_a_job_that_is_stuck_does_not_hold_up_another(db):
    local_job(db, "stuck")
    gate = Gate(db, "stuck_out")
    db.sql("UPDATE tidemark.sync_job SET poll_interval = '50 ms'")
    gate.wait_for()
    assert status(db, "stuck")["health"] == "running"
    local_job(db, **FAST)
    follows_again(db)


def test_status_tells_of_stuck_polls_and_of_the_jobs_that_wait_behind_them(make_cluster):
    """The server's launcher, the dispatcher and one spare process leave two for pollers."""
    db = make_cluster(max_worker_processes=5).create_database()
    for name in "copy", "first", "second":
        local_job(db, name, **FAST)
        await_poll(db, name)
    with db.session() as locker:
        locker.sql("BEGIN; LOCK first_in")
        wait_until(lambda: len(workers(db, "poller")) == 2)
        follows_again(db)
        locker.sql("LOCK second_in")
        wait_until(lambda: db.column("SELECT health FROM tidemark.status") ==
                   ["queued", "running", "running"])
        assert "raise max_worker_processes" in status(db)["detail"]
        assert "a poll has been under way since" in status(db, "first")["detail"]
    follows_again(db)


def test_a_corrected_password_is_tried_at_once(db, pg_source):
    db.sql(f"ALTER DATABASE {db.name} SET tidemark.retry_delay = '1 min'")
    pg_source.sql("CREATE TABLE t (id int PRIMARY KEY)")
    login = dict(username=pg_source.role, replace=True)
    db.create_connection("source", pg_source.url(), password="wrong", **login)
    db.create_job("copy", source="source", source_table="t", target_table="t", **FAST)
    await_failure(db, words="password")
    db.create_connection("source", pg_source.url(), password=pg_source.password, **login)
    wait_until(lambda: status(db)["health"] == "ok", timeout=30)


@pytest.mark.parametrize("kind", ["poller", "dispatcher"])
def test_polling_goes_on_after_a_worker_is_terminated(db, kind):
    local_job(db, **FAST)
    await_poll(db)
    db.sql("SELECT pg_terminate_backend(%s, 10000)", workers(db, kind)[0])
    follows_again(db)


def test_an_owner_that_can_no_longer_connect_shows_in_status(db):
    owner = job_owner(db)
    local_job(owner, **FAST)
    await_poll(db)
    db.sql(f"REVOKE CONNECT ON DATABASE {db.name} FROM PUBLIC")
    await_failure(db, words="its owner cannot connect")
    db.sql(f"GRANT CONNECT ON DATABASE {db.name} TO PUBLIC")
    follows_again(owner)


def test_a_job_that_gets_no_process_says_so(make_cluster):
    db = make_cluster(max_worker_processes=3).create_database()
    local_job(db, **FAST)
    await_failure(db, words="too few worker processes are free")
    assert db.call("wait", db.call("start", "copy")) == "succeeded"


def test_the_extension_and_the_database_can_be_dropped_or_copied(db):
    local_job(db, **FAST)
    await_poll(db)
    db.close()
    db.cluster.admin.sql(f"CREATE DATABASE twin TEMPLATE {db.name}")
    follows_again(db)
    db.sql("DROP EXTENSION tidemark")
    wait_until(lambda: not workers(db))

    with db.cluster.connect("twin") as twin:
        twin.call("housekeep")
        follows_again(twin)
    db.cluster.admin.sql("DROP DATABASE twin")


@pytest.mark.parametrize("crashes", [False, True])
def test_with_the_library_preloaded_polling_is_back_by_itself(make_cluster, crashes):
    cluster = make_cluster(shared_preload_libraries="tidemark")
    db = cluster.create_database()
    local_job(db, **FAST)
    await_poll(db)
    cluster.crash() if crashes else cluster.restart()
    follows_again(db)


def test_without_it_status_names_the_step_and_pg_cron_takes_that_each_minute(cron_cluster):
    db = cron_cluster.create_database()
    local_job(db, **FAST)
    await_poll(db)
    (command,) = wait_until(lambda: cron_cluster.admin.column("SELECT command FROM cron.job"))
    db.sql("UPDATE tidemark.sync_job_state SET watched_since = now() - interval '1 minute'")
    cron_cluster.restart(shared_preload_libraries="")
    assert (status(db)["health"], status(db)["detail"]) == (
        "stale", "nothing polls it: call tidemark.housekeep()")
    db.sql(command)
    follows_again(db)
    assert status(db)["health"] == "ok"
