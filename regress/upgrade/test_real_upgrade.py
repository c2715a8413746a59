"""Work that the real 0.1.0 left half done is finished after the upgrade, with each row once.

Most jobs here append to a table without a key, where a row that is loaded twice would show.
"""

import pytest

from support import REPOSITORY, wait_until
from support.jobs import Gate, loaded, local_job, settle, workers
from support.queues import Queue, upto
from support.remote import add_orders, create_copy, create_job, fail_next_local_commit, ids
from support.webhook import Reply, Webhook
from upgrade import scene

pytestmark = pytest.mark.xdist_group("0.1.0")


@pytest.fixture
def cluster(old_cluster):
    return old_cluster


def create_append(db, **settings):
    """The job "job", from orders to the table copy of this database."""
    db.sql("CREATE TABLE copy (id int, amount int, at timestamp)")
    create_job(db, target=None, **settings)


def test_the_stored_script_is_the_one_that_the_release_builds(db, versions):
    name = "tidemark--0.1.0.sql"
    built = versions.installation.sharedir / "extension" / name
    assert db.value("SELECT extversion FROM pg_extension WHERE extname = 'tidemark'") == "0.1.0"
    assert built.read_bytes() == (REPOSITORY / "extension/versions" / name).read_bytes()


def test_a_database_in_mid_use_carries_on(cluster, other_cluster, versions):
    db, remote = scene.create_databases(cluster, other_cluster)
    scene.play(db, remote)
    versions.upgrade(db)
    assert db.row("SELECT runs_total, rows_inserted_total, behind_seconds > 0 "
                  "FROM tidemark.metrics WHERE job_name = 'orders'") == (1, 2, True)
    scene.carry_on(db, remote, new_remote=False)


@pytest.mark.parametrize("watermark, parallelism", [("at", 1), ("at", 4), (None, 4)])
def test_a_first_load_resumes_where_it_stopped(db, pg_source, versions, watermark, parallelism):
    add_orders(pg_source, 1, 4000)
    create_append(db, source="source", watermark=watermark, parallelism=parallelism, batch_size=300)
    db.sql("CREATE SEQUENCE seen;"
           "ALTER TABLE copy ADD CONSTRAINT stop CHECK (nextval('seen') < 1700)")
    db.run_error("job", "stop")
    db.sql("ALTER TABLE copy DROP CONSTRAINT stop")
    kept = ids(db)
    assert 0 < len(kept) < 1700
    assert (kept == upto(len(kept))) == (parallelism == 1)

    versions.upgrade(db)
    assert db.run("job")["rows_read"] == 4000 - len(kept)
    assert ids(db) == upto(4000)


@pytest.mark.parametrize("prepared", [False, True], ids=["open", "prepared"])
def test_a_row_that_commits_after_the_upgrade_still_arrives(db, source, versions, prepared):
    source.sql("CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1)")
    create_append(db, source=source.link_name, watermark="id")
    db.run("job")
    slow = source.session()
    slow.sql("BEGIN; INSERT INTO orders VALUES (2)")
    if prepared:
        slow.sql("PREPARE TRANSACTION 'slow'")
    source.sql("INSERT INTO orders VALUES (3)")
    db.run("job")
    assert ids(db) == [1, 3]

    versions.upgrade(db)
    source.sql("INSERT INTO orders VALUES (4)")
    db.run("job")
    assert ids(db) == [1, 3, 4]
    slow.sql("COMMIT PREPARED 'slow'" if prepared else "COMMIT")
    db.run("job")
    assert ids(db) == upto(4)


@pytest.mark.parametrize("first_load", [True, False], ids=["first load", "later run"])
def test_a_remote_target_that_is_a_batch_ahead_does_not_get_it_again(db, target, versions,
                                                                     first_load):
    done = 0 if first_load else 2
    add_orders(db, 1, done)
    create_copy(target)
    create_job(db)
    if not first_load:
        db.run("job")
    add_orders(db, done + 1, 7)
    fail_next_local_commit(db)
    db.run_error("job", "power cut")
    assert ids(target) == upto(done + 2)
    assert (target.value("SELECT generation FROM tidemark_checkpoint")
            > db.value("SELECT generation FROM tidemark.sync_checkpoint"))

    versions.upgrade(db)
    db.run("job")
    assert ids(target) == upto(7)


def test_a_checkpoint_that_was_set_wins_over_the_remote_targets(db, target, versions):
    add_orders(db, 1, 2)
    create_copy(target)
    create_job(db, watermark="id")
    db.run("job")
    add_orders(db, 3, 6)
    db.call("set_checkpoint", "job", "4")

    versions.upgrade(db)
    assert [db.run("job")["rows_read"] for _ in range(2)] == [2, 0]
    assert ids(target) == [1, 2, 5, 6]


def test_rejected_rows_are_found_again(db, pg_source, versions):
    add_orders(pg_source, 1, 5)
    create_append(db, source="source", on_bad_row="reject")
    db.sql("ALTER TABLE copy ADD CONSTRAINT odd CHECK (id % 2 = 1)")
    assert db.run("job")["rows_rejected"] == 2

    versions.upgrade(db)
    db.sql("ALTER TABLE copy DROP CONSTRAINT odd")
    assert db.row("SELECT loaded, gone, remaining FROM tidemark.retry_rejects('job')") == (2, 0, 0)
    db.run("job")
    assert ids(db) == upto(5)


@pytest.mark.parametrize("commits", [True, False], ids=["claimed", "not claimed"])
def test_queue_items_in_doubt_are_handled_once(db, other_cluster, proxy, versions, commits):
    source = other_cluster.create_database(tidemark=False)
    link = proxy(other_cluster.port)
    db.create_connection("source", source.url(link.port) + "?sslmode=disable",
                         username=other_cluster.create_role(), password=source.password)
    q = Queue(db, source, "source")
    source.sql("""
        GRANT ALL ON order_queue TO PUBLIC;
        CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER gate AFTER UPDATE ON order_queue INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION gate();
        SELECT pg_advisory_lock(1)""")
    q.add(5)
    q.create(retries=0)

    # Cut the link while the claim's COMMIT waits at the gate, then let it commit or not.
    run = db.session().background("CALL tidemark.run('q')")
    (pid,) = wait_until(lambda: source.column("SELECT pid FROM pg_locks WHERE NOT granted"))
    link.cut_now()
    assert run.exception() and q.states() == {"in doubt": 5}
    if not commits:
        source.sql("SELECT pg_terminate_backend(%s, 30000)", pid)
    source.sql("SELECT pg_advisory_unlock(1)")
    wait_until(lambda: q.pending() == ([] if commits else upto(5)), "the claim to end")

    versions.upgrade(db)
    q.run()
    assert (q.handled(), q.pending(), q.states()) == (upto(5), [], {"done": 5})


def test_schedules_and_the_users_own_views_and_grants_stay(db, versions):
    has_cron = versions.installation.has_extension("pg_cron")
    entry = "SELECT jobid, schedule, command FROM cron.job WHERE active AND jobname LIKE '%:copy'"
    local_job(db, schedule="0 0 30 2 *" if has_cron else None)
    reader = db.session(db.cluster.create_role(options="IN ROLE pg_monitor"))
    db.sql(f"""CREATE VIEW dashboard AS SELECT * FROM tidemark.status;
               GRANT SELECT ON dashboard TO {reader.user};
               REVOKE EXECUTE ON FUNCTION tidemark.create_job FROM PUBLIC""")
    entries = wait_until(lambda: db.cluster.admin.rows(entry)) if has_cron else []

    versions.upgrade(db)
    # The schedule never comes due, so run its command as pg_cron would.
    db.sql(entries[0][2] if has_cron else "SELECT tidemark.start('copy')")
    settle(db)
    assert loaded(db) == upto(3)
    assert not has_cron or db.cluster.admin.rows(entry) == entries
    assert reader.row("SELECT job_name, health, watermark FROM dashboard") == ("copy", "ok", "3")
    reader.error("SELECT tidemark.create_job('mine')", match="permission denied for function")


def test_a_background_run_that_is_under_way_ends_well_and_so_does_the_next(db, versions):
    add_orders(db, 1, 7)
    create_append(db)
    gate = Gate(db, "copy", at=5)
    first = db.call("start", "job")
    gate.wait_for()
    second = db.call("start", "job")

    versions.install_new(db)
    # The update may have to wait for the run's locks.
    updater = db.session()
    update = updater.background("ALTER EXTENSION tidemark UPDATE")
    wait_until(lambda: update.done() or db.value("SELECT pg_blocking_pids(%s)", updater.pid))
    gate.open()
    update.result()
    settle(db)
    assert [db.call("wait", run) for run in (first, second)] == ["succeeded", "succeeded"]
    assert ids(db) == upto(7)


def test_a_new_dispatcher_takes_over_from_the_old_one(db, versions):
    """An alert that cannot be delivered yet keeps a dispatcher running."""
    with Webhook() as slack:
        slack.usual = Reply(503)
        db.create_connection("slack", slack.url)
        local_job(db, notify="slack")
        db.run("copy")
        wait_until(lambda: db.value("SELECT error FROM tidemark.alert"), "the alert to fail")
        (old,) = workers(db, "dispatcher")

        versions.upgrade(db)
        assert old not in wait_until(lambda: workers(db, "dispatcher"), "a new dispatcher")
        slack.usual = Reply(200)
        settle(db)
        assert len(slack.texts()) == 1
