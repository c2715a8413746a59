"""Queues: what becomes of each item, with each kind of handler."""

import json
import socket
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from support import wait_until
from support.jobs import job_owner, settle, status, workers
from support.queues import Queue, upto
from support.webhook import SECRET_PATH, Reply, Webhook

HANG = "PERFORM pg_sleep(600);"
FAULTS = {
    "raises": ("RAISE 'no such customer';", "no such customer"),
    "hangs": (HANG, "ran past its item_timeout"),
    "ends its session": (f"PERFORM pg_terminate_backend(pg_backend_pid()); {HANG}",
                         "process ended"),
    "fails at commit": ("INSERT INTO deferred VALUES (1), (1);", "duplicate key"),
}


class Endpoint(Webhook):
    """Answers each row by `answer(id)`."""

    def __init__(self):
        self.answer = lambda id: Reply()
        super().__init__()

    def reply_to(self, body):
        return self.answer(body["id"])

    def ids(self, status=200):
        return sorted(post.body["id"] for post in self.posts if post.status == status)


@pytest.fixture
def q(db):
    return Queue(db, db.session(), None)


@pytest.fixture
def endpoint(db):
    with Endpoint() as started:
        db.create_connection("api", started.url, headers={"X-Token": "marker-token"})
        yield started


@pytest.fixture
def slack(db):
    with Webhook() as started:
        db.create_connection("slack", started.url)
        yield started


# The later row is met in a group of items that share a transaction.
@pytest.mark.parametrize("bad, rows", [(4, 10), (90, 120)], ids=["alone", "grouped"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_row_is_dead_after_its_attempts_and_harms_no_other(q, fault, bad, rows):
    code, error = FAULTS[fault]
    q.db.sql("CREATE TABLE deferred (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
    q.add(rows)
    q.handler(f"IF id = {bad} THEN {code} END IF;")
    q.create(max_attempts=2, concurrency=1, item_timeout="1 s" if fault == "hangs" else None)
    run = q.run()
    assert (run["rows_updated"], run["rows_rejected"]) == (rows - 1, 1)
    assert q.db.column("SELECT id FROM handled ORDER BY n") == upto(rows, bad)
    item = q.item(bad)
    assert (item["state"], item["attempts"], item["payload"]["id"]) == ("dead", 2, bad)
    assert error in item["error"]
    assert q.db.value("SELECT max(attempts) FROM tidemark.queue_item WHERE state = 'done'") == 1

    q.handler()
    assert q.db.call("retry_items", "q") == 1
    q.run()
    assert (q.handled(), q.states()) == (upto(rows), {"done": rows})


def test_a_handler_that_catches_its_cancel_is_still_ended(q):
    q.add(1)
    q.handler(f"LOOP BEGIN {HANG} EXCEPTION WHEN query_canceled THEN END; END LOOP;")
    q.create(max_attempts=1, item_timeout="10 ms")
    q.run()
    assert "ran past its item_timeout" in q.item(1)["error"] and q.handled() == []


@pytest.mark.parametrize("slow, rows", [(1, 5), (400, 500)], ids=["alone", "grouped"])
def test_a_slow_row_holds_up_neither_its_batch_nor_later_rows(q, slow, rows):
    q.add(rows)
    q.handler(f"IF id = {slow} THEN PERFORM pg_advisory_xact_lock(1); END IF;")
    q.create()
    q.source.sql("SELECT pg_advisory_lock(1)")
    run = q.db.session().background("CALL tidemark.run('q')")
    wait_until(lambda: q.handled() == upto(rows, slow))
    q.add(1, first=rows + 1)
    wait_until(lambda: q.handled() == upto(rows + 1, slow))
    q.source.sql("SELECT pg_advisory_unlock(1)")
    run.result()
    assert (q.handled(), q.item(slow)["attempts"]) == (upto(rows + 1), 1)


def test_quick_items_share_commits_but_neither_settings_nor_temporary_rows(q):
    q.add(600)
    q.handler("""
        ASSERT coalesce(current_setting('app.row', true), '') = '';
        PERFORM set_config('app.row', id::text, false);
        IF id > 570 THEN CREATE TEMP TABLE scratch (n int) ON COMMIT DROP; END IF;""")
    q.create(max_attempts=1, concurrency=1)
    q.run()
    assert q.states() == {"done": 600}
    assert q.db.value("SELECT count(DISTINCT tried_at) FROM tidemark.queue_item") < 500


def test_the_pause_before_a_retry_doubles_and_a_distant_one_is_left_to_a_later_run(q):
    q.add(1)
    q.handler("RAISE 'no';")
    q.create(retry_delay="10 minutes")
    for attempts, minutes in (1, 10), (2, 20), (3, 40), (4, 60):
        q.run()
        q.run()
        assert q.db.row("SELECT attempts, round(extract(epoch FROM due_at - now()) / 60) "
                        "FROM tidemark.queue_item") == (attempts, minutes)
        q.db.sql("UPDATE tidemark.queue_item SET due_at = now()")
    assert "items: 1 waiting; last polled at" in status(q.db, "q")["detail"]


def test_a_cancelled_run_leaves_no_worker_and_the_next_one_finishes_its_items(q):
    q.add(20)
    q.handler("PERFORM pg_advisory_xact_lock_shared(1);")
    q.create(concurrency=3)
    q.source.sql("SELECT pg_advisory_lock(1)")
    run_id = q.db.call("start", "q")
    wait_until(lambda: q.states().get("running") == 3)
    assert len(workers(q.db, "queue worker")) == 3
    q.db.call("cancel", "q")
    assert q.db.call("wait", run_id) == "cancelled"
    wait_until(lambda: not workers(q.db, "queue worker"))
    q.source.sql("SELECT pg_advisory_unlock(1)")
    q.run()
    assert (q.handled(), q.item(1)["attempts"], q.item(20)["attempts"]) == (upto(20), 1, 1)


def test_a_long_background_run_gives_way_to_the_next_so_that_it_is_reported(q):
    q.add(50)
    q.handler("PERFORM pg_advisory_xact_lock_shared(1);")
    q.create(batch_size=4, concurrency=1)
    q.source.sql("SELECT pg_advisory_lock(1)")
    q.db.call("start", "q")
    wait_until(lambda: q.states().get("running"))
    q.db.sql("UPDATE tidemark.sync_run SET started_at = now() - interval '2 minutes'")
    q.db.call("start", "q")
    q.source.sql("SELECT pg_advisory_unlock(1)")
    settle(q.db)
    first, second = q.db.column("SELECT rows_updated FROM tidemark.sync_run ORDER BY id")
    assert first + second == 50 and min(first, second) > 0


def test_a_schedule_polls_the_queue(cron_cluster):
    db = cron_cluster.admin
    db.sql("CREATE EXTENSION tidemark")
    q = Queue(db, db, None)
    q.add(2)
    q.create(schedule="* * * * *")
    db.sql(db.value("SELECT command FROM cron.job WHERE jobname = 'tidemark:postgres:q'"))
    settle(db)
    assert q.handled() == [1, 2]


def test_effects_do_not_commit_for_an_item_that_another_process_has_finished(q):
    q.add(1)
    q.handler("PERFORM pg_advisory_xact_lock_shared(1);")
    q.create()
    q.source.sql("SELECT pg_advisory_lock(1)")
    run = q.db.session().background("CALL tidemark.run('q')")
    wait_until(lambda: q.states() == {"running": 1})
    q.db.sql("UPDATE tidemark.queue_item SET state = 'done', finished_at = now()")
    q.source.sql("SELECT pg_advisory_unlock(1)")
    run.result()
    assert (q.handled(), q.states()) == ([], {"done": 1})


def test_a_run_in_a_transaction_block_rolls_back_with_it(q, server_files):
    q.add(40)
    q.handler("IF id = 30 THEN RAISE 'no'; END IF;")
    q.create()
    q.db.sql("BEGIN; CALL tidemark.run('q')")
    assert q.states() == {"done": 39, "dead": 1}
    q.db.sql("ROLLBACK")
    assert (q.states(), q.handled(), q.pending()) == ({}, [], upto(40))

    q.create("files", export_directory=str(server_files))
    q.db.error("SELECT 1; CALL tidemark.run('files')", match="inside a transaction block")


def test_without_a_worker_process_the_run_handles_the_rows_itself(make_cluster):
    db = make_cluster(max_worker_processes=0, max_logical_replication_workers=0).create_database()
    q = Queue(db, db, None)
    q.add(3)
    q.handler(f"IF id = 2 THEN {HANG} END IF;")
    q.create(max_attempts=1, item_timeout="1 s")
    q.run()
    assert (q.handled(), q.item(2)["state"]) == ([1, 3], "dead")
    assert "Raise max_worker_processes" in db.last_run("q")["warnings"][0]


def test_polls_are_skipped_outside_active_hours(q):
    now = datetime.now(ZoneInfo("Asia/Kathmandu"))

    def hours(start, end, days=""):
        start, end = now + timedelta(hours=start), now + timedelta(hours=end)
        return f"{days or f'{start:%a}'} {start:%H:%M}-{end:%H:%M} Asia/Kathmandu"

    other_days = f"{now + timedelta(days=2):%a}-{now + timedelta(days=5):%A}"
    q.create()
    for number, (setting, active) in enumerate([
        (hours(-1, 1), True), (hours(-22, 1), True), (hours(-1, 22), True),
        ("Sat-Tue, Wed,thu-fri 00:00-24:00", True),
        (hours(1, 2), False), (hours(-23, -1), False), (hours(-1, 1, other_days), False),
    ]):
        q.add(1, first=number)
        q.db.sql("UPDATE tidemark.sync_job SET active_hours = %s", setting)
        assert (q.run()["run_id"] is not None, number in q.handled()) == (active, active), setting
    assert "outside active_hours" in status(q.db, "q")["detail"]
    q.db.run("q", force=True)
    assert q.pending() == []
    q.source.sql("DROP TABLE order_queue")
    q.db.error("CALL tidemark.run('q', force => true)", match="does not exist")
    q.run()
    assert status(q.db, "q")["health"] == "failing"


def test_slack_gets_the_count_a_dead_row_and_a_failed_poll_but_no_quiet_poll(q, slack):
    q.add(3)
    q.handler("IF id = 2 THEN RAISE 'no <customer>'; END IF;")
    q.create(notify="slack", max_attempts=1)
    q.run()
    q.run()
    q.db.sql("DROP TABLE order_queue")
    q.db.run_error("q")
    settle(q.db)
    dead, count, failure = slack.texts()
    assert dead.startswith('tidemark queue "q" has 1 new dead row (run 1). Key 2: no &lt;customer')
    assert count == 'tidemark job "q" handled 2 rows (1 dead, run 1)'
    assert "failed" in failure and "order_queue does not exist" in failure


def test_old_outcomes_are_pruned_but_dead_rows_are_kept(q):
    q.add(3)
    q.handler("IF id = 2 THEN RAISE 'no'; END IF;")
    q.create(max_attempts=1)
    q.run()
    q.db.sql("""
        UPDATE tidemark.queue_item SET finished_at = now() - interval '31 days' WHERE key <> '{3}';
        UPDATE tidemark.queue_state SET pruned_at = now() - interval '2 hours'""")
    q.run()
    assert q.db.column("SELECT key[1] FROM tidemark.queue_item ORDER BY 1") == ["2", "3"]
    q.db.call("drop_job", "q")
    assert q.states() == {} and "were not handled" in q.db.notices[-1]


def test_a_queue_runs_as_its_owner_and_keeps_its_items_from_others(db, server_files):
    owner, other = job_owner(db), job_owner(db)
    q = Queue(owner, owner, None)
    q.add(2)
    q.handler(f"ASSERT session_user = '{owner.user}' AND id = 1;")
    q.create(max_attempts=1)
    db.run("q")
    assert q.states() == {"done": 1, "dead": 1}
    assert other.rows("TABLE tidemark.queue_item") == other.rows("TABLE tidemark.queue_state") == []
    assert other.sql("DELETE FROM tidemark.queue_item") == 0
    other.error("SELECT tidemark.retry_items('q')", match="permission denied")
    owner.error("UPDATE tidemark.queue_item SET state = 'ready'", match="permission denied")
    assert owner.sql("DELETE FROM tidemark.queue_item WHERE state = 'dead'") == 1

    with pytest.raises(Exception, match="pg_write_server_files"):
        q.create("files", export_directory=str(server_files))
    db.sql("CREATE FUNCTION public.private(jsonb) RETURNS void LANGUAGE sql AS ''; "
           "REVOKE ALL ON FUNCTION public.private FROM PUBLIC")
    q.create("private", handler="public.private(jsonb)")
    owner.run_error("private", "permission denied for function")


def test_items_survive_a_dump_and_restore(q):
    q.add(2)
    q.handler("IF id = 2 THEN RAISE 'no'; END IF;")
    q.create(max_attempts=1)
    q.run()
    dump = q.db.cluster.run_program("pg_dump", q.db.name)
    q.source = q.db = q.db.cluster.create_database(tidemark=False)
    q.db.psql(dump)
    q.handler()
    q.add(1, first=3)
    q.db.call("retry_items", "q")
    q.run()
    assert (q.handled(), q.states()) == (upto(3), {"done": 3})


def test_each_row_is_posted_with_the_secret_headers_and_a_key_that_outlasts_retries(q, endpoint):
    replies = {2: [Reply(503), Reply(408), Reply(429, headers={"Retry-After": "1"})],
               3: [Reply(422, f"bad row at {SECRET_PATH}")], 4: [Reply(500)] * 9,
               5: [Reply(204, "")], 6: [Reply(302, headers={"Location": "/elsewhere"})]}
    endpoint.answer = lambda id: replies[id].pop(0) if replies.get(id) else Reply()
    q.add(7)
    q.create(handler_connection="api", max_attempts=4)
    q.run()
    assert q.db.rows("SELECT state, attempts FROM tidemark.queue_item ORDER BY id") == [
        ("done", 1), ("done", 4), ("dead", 1), ("dead", 4), ("done", 1), ("dead", 1), ("done", 1)]
    assert q.item(3)["error"] == "HTTP 422: bad row at ***"
    assert {post.headers["X-Token"] for post in endpoint.posts} == {"marker-token"}
    keys = {(post.body["id"], post.headers["Idempotency-Key"]) for post in endpoint.posts}
    assert len(keys) == len({key for _, key in keys}) == 7
    refused, accepted = [post for post in endpoint.posts if post.body["id"] == 2][-2:]
    assert accepted.time - refused.time >= 1
    assert accepted.body == {"id": 2, "status": "NEW", "note": None}


def test_a_post_that_hangs_is_ended_by_item_timeout(q, endpoint):
    endpoint.open.clear()
    q.add(1)
    q.create(handler_connection="api", max_attempts=2, item_timeout="200 ms")
    q.run()
    assert (q.item(1)["state"], q.item(1)["attempts"]) == ("dead", 2)
    assert q.item(1)["error"].startswith("no answer")


@pytest.mark.parametrize("rows, code, attempts", [(200, 500, 1), (200, 503, 3), (2, 503, 2)])
def test_an_outage_pauses_claiming_and_kills_no_row(q, endpoint, rows, code, attempts):
    endpoint.answer = lambda id: Reply(code)
    q.add(rows)
    q.create(handler_connection="api", max_attempts=attempts)
    q.db.run_error("q", f"is down, so claiming is paused.*HTTP {code}")
    pending = q.pending()
    for _ in range(4):
        q.db.run_error("q", "is down")
    assert q.pending() == pending and len(pending) >= rows - 16 and "dead" not in q.states()

    endpoint.answer = lambda id: Reply()
    q.run()
    assert (endpoint.ids(), q.states()) == (upto(rows), {"done": rows})


def test_no_attempt_is_counted_while_the_endpoint_takes_no_connection(q, endpoint):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        q.db.create_connection("closed", f"http://127.0.0.1:{closed.getsockname()[1]}/")
        q.add(50)
        q.create(handler_connection="closed", max_attempts=1, concurrency=1)
        for _ in range(3):
            q.db.run_error("q", "is down")
    assert (q.states(), q.item(1)["attempts"]) == ({"waiting": 1}, 0)
    q.db.sql("UPDATE tidemark.sync_job SET handler_connection = 'api'")
    q.run()
    assert endpoint.ids() == upto(50)


def test_rows_that_look_like_an_outage_do_not_stop_the_queue_for_good(q, endpoint):
    endpoint.answer = lambda id: Reply(500 if id <= 5 else 200)
    q.add(10)
    q.create(handler_connection="api", max_attempts=2, concurrency=1)
    q.db.run_error("q", "is down")
    q.db.sql("UPDATE tidemark.queue_item SET tried_at = tried_at - interval '2 minutes'")
    q.run()
    assert (endpoint.ids(), q.states()) == ([6, 7, 8, 9, 10], {"done": 5, "dead": 5})


def exported(folder):
    return [[json.loads(line) for line in file.read_text().splitlines()]
            for file in sorted(folder.glob("[!.]*"))]


def test_rows_are_exported_to_whole_files(q, server_files):
    q.add(150)
    q.db.sql(r"UPDATE order_queue SET note = E'two\nlines, é' WHERE id = 1")
    q.create("../q", export_directory=str(server_files), batch_size=100)
    assert q.run("../q")["rows_updated"] == 150
    first, second = exported(server_files)
    assert [row["id"] for row in first + second] == upto(150) and len(first) == 100
    assert first[0] == {"id": 1, "status": "NEW", "note": "two\nlines, é"}
    assert sorted(map(str, server_files.iterdir())) == q.db.column(
        "SELECT DISTINCT file FROM tidemark.queue_item ORDER BY 1")


@pytest.mark.parametrize("step", ["running", "done"])
def test_an_interrupted_export_puts_each_row_in_one_file(q, server_files, step):
    q.add(3)
    q.create(export_directory=str(server_files))
    q.db.sql(f"ALTER TABLE tidemark.queue_item ADD CONSTRAINT stop CHECK (state <> '{step}')")
    q.db.run_error("q", "stop")
    taken = exported(server_files)
    assert len(taken) == (step == "done")
    for file in server_files.glob("[!.]*"):
        file.unlink()

    q.db.sql("ALTER TABLE tidemark.queue_item DROP CONSTRAINT stop")
    q.run()
    assert [row["id"] for rows in taken + exported(server_files) for row in rows] == upto(3)
    assert q.states() == {"done": 3} and not list(server_files.glob(".*"))
