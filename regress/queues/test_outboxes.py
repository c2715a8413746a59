"""Queues as outboxes: ordered_within, and retrying chosen items."""

import random
from contextlib import suppress

import pytest

from support import SqlError, wait_until
from support.jobs import Gate, run_statuses, status, workers
from support.polling import await_poll, edit
from support.queues import open_queue, upto
from support.webhook import Reply, Webhook

FAIL_IF_LISTED = "IF id IN (SELECT failing_id FROM failing) THEN RAISE 'refused'; END IF;"

# A sequence outlives a rollback, so it shows any call that began before an earlier one was done.
ONE_AT_A_TIME = """
    PERFORM nextval('overlaps') FROM tidemark.queue_item i WHERE i.state <> 'done' AND
        i.payload->'note' = item->'note' AND i.key[1]::int < (item->>'id')::int;"""


@pytest.fixture
def q(request, db):
    queue = open_queue(request, db)
    db.sql('CREATE TABLE failing (failing_id int); CREATE SEQUENCE "overlaps"')
    queue.handler(FAIL_IF_LISTED)
    return queue


every_source = pytest.mark.parametrize("q", ["local", "postgresql", "sqlserver"], indirect=True)


def add(q, lanes, first=1):
    """A row for each letter, which is its note."""
    q.source.sql("INSERT INTO order_queue (id, status, note) VALUES " +
                 ", ".join(f"({id}, 'NEW', '{lane}')" for id, lane in enumerate(lanes, first)))


def by_lane(q):
    return dict(q.db.rows(
        "SELECT payload->>'note', array_agg(id ORDER BY n) FROM handled GROUP BY 1"))


def in_order(lanes):
    return {lane: [id for id, each in enumerate(lanes, 1) if each == lane] for lane in lanes}


def item_ids(q, *keys):
    return [q.item(key)["id"] for key in keys]


@every_source
def test_items_of_a_lane_are_handled_in_order_and_one_at_a_time(db, q):
    lanes = random.Random(1).choices("abcde", k=120)
    q.handler(ONE_AT_A_TIME + "PERFORM pg_sleep(random() / 500);")
    q.create(ordered_within=["NOTE"], batch_size=25)
    add(q, lanes)
    assert q.run()["rows_updated"] == 120
    assert by_lane(q) == in_order(lanes)
    assert not db.value('SELECT is_called FROM "overlaps"')


def test_lanes_are_handled_side_by_side(db, q):
    q.handler("PERFORM pg_advisory_xact_lock_shared(7) WHERE id = 1;")
    q.create(ordered_within=["note"])
    add(q, "aabbb")
    db.sql("SELECT pg_advisory_lock(7)")
    running = db.session().background("CALL tidemark.run('q')")
    wait_until(lambda: q.handled() == [3, 4, 5])
    db.sql("SELECT pg_advisory_unlock(7)")
    running.result()
    assert by_lane(q) == in_order("aabbb")


@every_source
@pytest.mark.parametrize("way_out", ["retry", "delete"])
def test_a_dead_item_holds_back_its_own_lane_until_it_is_dealt_with(db, q, way_out):
    db.sql("INSERT INTO failing VALUES (3)")
    q.create(ordered_within=["note"], max_attempts=2)
    add(q, "ababab")
    q.run()
    add(q, "ab", first=7)
    q.run()
    assert by_lane(q) == {"a": [1], "b": [2, 4, 6, 8]}
    assert "items: 2 held, 1 dead" in status(db, "q")["detail"]
    db.sql("DELETE FROM failing")
    db.sql("SELECT tidemark.retry_items('q')" if way_out == "retry" else
           "DELETE FROM tidemark.queue_item WHERE state = 'dead'")
    q.run()
    assert by_lane(q)["a"] == ([1, 3, 5, 7] if way_out == "retry" else [1, 5, 7])


def test_posts_keep_their_order_through_retries(db, q):
    with Webhook() as api:
        api.replies = [Reply(503), Reply(), Reply(500)]
        db.create_connection("api", api.url)
        q.create(ordered_within=["note"], handler_connection="api")
        add(q, "a" * 12)
        q.run()
    assert [post.body["id"] for post in api.posts] == [1, 1, 2, *range(2, 13)]


@every_source
def test_a_locked_row_is_not_overtaken(db, q):
    q.create(ordered_within=["note"])
    add(q, "aa")
    with q.source.session() as writer:
        writer.sql("BEGIN TRANSACTION; UPDATE order_queue SET note = 'a' WHERE id = 1")
        running = db.session().background("CALL tidemark.run('q')")
        with suppress(TimeoutError):
            running.result(timeout=1)
        assert q.handled() == []
        writer.sql("COMMIT")
    running.result()
    assert by_lane(q) == {"a": [1, 2]}


def test_a_row_that_commits_behind_the_last_claim_is_not_overtaken(db, q):
    """Each claim commits a low id and then a high one, as one writer of a lane would."""
    db.sql("""
        CREATE FUNCTION add_two() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO order_queue VALUES (0, 'NEW', 'b'), (9, 'NEW', 'b') ON CONFLICT DO NOTHING;
            RETURN NULL; END $$;
        CREATE TRIGGER add_two AFTER UPDATE ON order_queue EXECUTE FUNCTION add_two()""")
    q.create(ordered_within=["note"], batch_size=2)
    add(q, "aa")
    q.run()
    assert by_lane(q)["b"] == [0, 9]


@pytest.mark.parametrize("q", ["sqlserver"], indirect=True)
def test_values_that_sql_server_takes_for_equal_share_a_lane(db, q):
    db.sql("INSERT INTO failing VALUES (1)")
    q.create(ordered_within=["note"], max_attempts=1)
    add(q, ["ab", "AB ", "c"])
    q.run()
    assert q.handled() == [3]


def test_items_that_are_open_follow_a_change_of_the_setting(db, q):
    db.sql("INSERT INTO failing VALUES (1), (2), (3)")
    q.create(max_attempts=1)
    add(q, "aab")
    q.run()
    edit(db, "q", ordered_within=["note"])
    db.sql("DELETE FROM failing")
    db.call("retry_items", "q", item_ids(q, 2, 3))
    q.run()
    assert (q.handled(), q.item(2)["state"]) == ([3], "held")
    edit(db, "q", ordered_within=None)
    q.run()
    assert q.handled() == [2, 3]


@pytest.mark.parametrize("q", ["postgresql"], indirect=True)
@pytest.mark.parametrize("seed", [1, 2])
def test_order_survives_failures_and_kills_while_it_is_polled(db, q, seed):
    chance = random.Random(seed)
    lanes = chance.choices("abcdef", k=300)
    db.sql(f"ALTER DATABASE {db.name} SET tidemark.retry_delay = '10ms'")
    q.handler(ONE_AT_A_TIME + "IF random() < 0.1 THEN RAISE 'not now'; END IF;")
    q.create(ordered_within=["note"], poll_interval="10 ms", batch_size=7, max_attempts=1000)
    for first in range(0, 300, 30):
        add(q, lanes[first:first + 30], first + 1)
        wait_until(lambda: len(q.handled()) > first, interval=0.005)
        if victims := workers(db, chance.choice(["poller", "queue worker"])):
            db.sql("SELECT pg_terminate_backend(%s)", chance.choice(victims))
    wait_until(lambda: q.states() == {"done": 300})
    assert by_lane(q) == in_order(lanes)
    assert not db.value('SELECT is_called FROM "overlaps"')


def test_ordered_within_is_refused_where_it_cannot_work(db, q):
    q.create(ordered_within=["customer"])
    db.run_error("q", match='column "customer", named in ordered_within, does not exist')
    with pytest.raises(SqlError, match="in order already"):
        q.create("files", ordered_within=["note"], export_directory="/tmp")
    db.create_job("copy", source_table="t", target_table="u")
    with pytest.raises(SqlError, match="for a queue"):
        edit(db, ordered_within=["note"])


def test_only_the_chosen_items_are_retried(db, q):
    db.sql("INSERT INTO failing SELECT generate_series(2, 5)")
    q.create(max_attempts=1)
    q.add(5)
    q.run()
    db.sql("DELETE FROM failing")
    assert db.value("SELECT tidemark.retry_items('q', '{}')") == 0
    printed = db.psql(f"SELECT tidemark.retry_items('q', ARRAY{item_ids(q, 1, 2, 4) + [999]})")
    assert f"no dead item with these ids: {q.item(1)['id']}, 999" in printed
    q.run()
    assert q.handled() == upto(4, 3)
    assert db.call("retry_items", "q") == 2


def test_a_polled_queue_reports_its_dead_items_once_a_minute(db, q):
    db.sql("INSERT INTO failing VALUES (1), (2), (3)")
    with Webhook() as slack:
        db.create_connection("slack", slack.url)
        q.create(max_attempts=1, notify="slack", notify_on=["failure"], poll_interval="10 ms")
        for id in 1, 2, 3:
            q.add(1, first=id)
            await_poll(db, "q", polls=2)
        assert db.column("SELECT event FROM tidemark.alert") == ["dead"]
        db.sql("UPDATE tidemark.alert SET created_at = now() - interval '1 minute'")
        assert "2 new dead rows" in slack.wait_for(2)[1]


def test_a_row_whose_columns_cannot_be_told_is_not_overtaken(db, q):
    q.source.sql("ALTER TABLE order_queue ADD body json")
    q.create(ordered_within=["note"])
    add(q, "aaa")
    q.source.sql(r"""UPDATE order_queue SET body = '"\u0000"' WHERE id = 2""")
    q.run()
    assert q.handled() == [1]
    db.sql("DELETE FROM tidemark.queue_item WHERE state = 'dead'")
    q.run()
    assert q.handled() == [1, 3]


@pytest.mark.parametrize("stop", ["SELECT tidemark.cancel('q')",
                                  "UPDATE tidemark.sync_job SET enabled = false"])
def test_stopping_a_queue_costs_its_running_items_no_attempt(db, q, stop):
    q.handler("PERFORM pg_advisory_xact_lock_shared(7);")
    gate = Gate(db)
    add(q, "abab")
    q.create(ordered_within=["note"], max_attempts=1, poll_interval="1 hour")
    gate.wait_for(2)
    db.sql(stop)
    wait_until(lambda: run_statuses(db, "q") == ["cancelled"] and not gate.waiting())
    gate.open()
    q.run()
    wait_until(lambda: q.states() == {"done": 4})


@pytest.mark.parametrize("type, first, second", [
    ("timestamptz", "2026-01-01Z", "2026-01-01Z"), ("numeric", "7", "7.00")])
def test_equal_values_share_a_lane_however_they_are_written(db, q, type, first, second):
    db.sql(f"ALTER TABLE order_queue ALTER note TYPE {type} USING NULL")
    db.sql("INSERT INTO failing VALUES (1)")
    q.create(ordered_within=["note"], max_attempts=1)
    add(q, [first])
    q.run()
    add(q, [second], first=2)
    db.psql("CALL tidemark.run('q')", "-d", f"dbname={db.name} options=-cTimeZone=Asia/Tokyo")
    assert q.states() == {"dead": 1, "held": 1}


def test_a_row_that_stays_locked_fails_the_run(db, q):
    q.create(ordered_within=["note"], retries=0)
    add(q, "a")
    with db.session() as locker:
        locker.sql("BEGIN; SELECT FROM order_queue FOR UPDATE")
        db.run_error("q", match="lock timeout.*ordered_within")


def test_an_order_by_uuid_is_warned_of_unless_it_is_asked_for(db, q):
    db.sql("CREATE TABLE events (u uuid PRIMARY KEY DEFAULT gen_random_uuid(), "
           "status text DEFAULT 'NEW')")
    q.create(source_table="events", ordered_within=["status"])
    for order_by, warnings in (None, 1), (["u"], 0):
        edit(db, "q", order_by=order_by)
        db.sql("INSERT INTO events DEFAULT VALUES")
        assert str(db.run("q")["warnings"]).count("may be random") == warnings
