"""Queues: claiming rows from each kind of source."""

import pytest

from support import wait_until
from support.queues import open_queue, upto
from torture.queue import torture

POLL = "SELECT * FROM order_queue WHERE status = 'NEW' ORDER BY id"
CLAIM = "UPDATE order_queue SET status = 'PROCESSED' WHERE status = 'NEW'"
CUSTOM = dict(poll_query=POLL, claim_sql=CLAIM, key=["id"])


def on(*kinds):
    return pytest.mark.parametrize("q", kinds, indirect=True)


@pytest.fixture(params=["local", "postgresql", "sqlserver"])
def q(request, db):
    return open_queue(request, db)


@pytest.mark.parametrize("form", [{}, CUSTOM], ids=["table", "custom"])
def test_each_row_is_claimed_and_handled_once_and_again_if_it_is_reset(q, form):
    q.add(25)
    q.source.sql("UPDATE order_queue SET status = 'HELD' WHERE id = 7")
    q.create(batch_size=10, **form)
    run = q.run()
    assert (run["status"], run["rows_read"], run["rows_updated"]) == ("succeeded", 24, 24)
    assert (q.handled(), q.pending(), q.states()) == (upto(25, 7), [], {"done": 24})
    assert q.source.column("SELECT id FROM order_queue WHERE status <> 'PROCESSED'") == [7]
    assert (q.item(3)["payload"], q.item(3)["attempts"]) == (
        {"id": 3, "status": "NEW", "note": None}, 1)

    assert q.run()["run_id"] is None
    assert q.db.value("SELECT count(*) FROM tidemark.sync_run") == 1

    q.source.sql("UPDATE order_queue SET status = 'NEW' WHERE id = 3")
    q.run()
    assert q.handled() == sorted(upto(25, 7) + [3])


def test_four_pollers_handle_each_row_once(q):
    q.add(1000)
    for name in "abcd":
        q.create(name, batch_size=50, concurrency=2)
    for run in [q.db.session().background("CALL tidemark.run(%s)", name) for name in "abcd"]:
        run.result()
    assert (q.handled(), q.pending()) == (upto(1000), [])


def test_rows_are_first_tried_in_order_with_any_key_and_status(q):
    q.source.sql("""CREATE TABLE tasks (region varchar(5), id int, priority int, taken int,
                                        PRIMARY KEY (region, id))""")
    q.source.sql("INSERT INTO tasks VALUES ('a''b', 1, 1, NULL), ('', 2, 9, NULL), "
                 "('x', 3, 5, NULL), ('x', 4, 9, NULL), ('x', 5, 9, 0)")
    q.create(source_table="tasks", status_column="taken", pending_value=None, claimed_value="1",
             order_by=["priority DESC"], concurrency=1, batch_size=3)
    q.run()
    assert q.db.column("SELECT id FROM handled ORDER BY n") == [2, 4, 3, 1]
    assert q.source.column("SELECT taken FROM tasks ORDER BY id") == [1, 1, 1, 1, 0]


def test_a_row_that_the_application_has_locked_holds_up_no_other(q):
    q.add(5)
    q.create()
    with q.source.session() as application:
        application.sql("BEGIN TRANSACTION; UPDATE order_queue SET note = 'late' WHERE id = 2")
        q.run()
        assert q.handled() == upto(5, 2)
        application.sql("COMMIT")
    q.run()
    assert q.item(2)["payload"]["note"] == "late"


@on("local", "postgresql")
def test_a_row_that_turns_new_between_poll_and_claim_is_not_marked_unread(q):
    q.add(3)
    q.source.sql("""
        CREATE FUNCTION gate() RETURNS boolean LANGUAGE sql
            AS 'SELECT pg_advisory_xact_lock_shared(1); SELECT true'""")
    q.create(**{**CUSTOM, "poll_query": POLL.replace("WHERE", "WHERE gate() AND")})
    q.source.sql("SELECT pg_advisory_lock(1)")
    run = q.db.session().background("CALL tidemark.run('q')")
    wait_until(lambda: q.source.value("SELECT count(*) FROM pg_locks WHERE NOT granted"))
    q.add(1, first=4)
    q.source.sql("SELECT pg_advisory_unlock(1)")
    run.result()
    assert (q.handled(), q.pending()) == (upto(4), [])


@on("sqlserver")
def test_claim_sql_marks_only_the_rows_that_poll_query_read(q):
    q.add(6)
    q.create(poll_query="WITH w AS (SELECT * FROM order_queue WHERE status = 'NEW' AND id < 5) "
                        "SELECT TOP 3 id FROM w ORDER BY w.id DESC;",
             claim_sql="UPDATE o SET status = 'X' FROM dbo.order_queue o -- all of them\n"
                       "WHERE status = 'NEW' OR status = 'RETRY';", concurrency=1)
    q.run()
    assert (q.db.column("SELECT id FROM handled ORDER BY n"), q.pending()) == ([4, 3, 2, 1], [5, 6])


def test_claim_sql_may_delete_and_is_undone_unless_it_takes_just_its_rows(q):
    q.add(4)
    q.create(**{**CUSTOM, "claim_sql": "UPDATE order_queue SET note = 'seen'"})
    q.db.run_error("q", "still wait after their claim")
    q.db.sql("UPDATE tidemark.sync_job SET claim_sql = %s", CLAIM + " AND id > 1")
    q.db.run_error("q", "read 4 rows but marked 3")
    assert (q.states(), q.pending()) == ({}, upto(4))
    assert q.source.value("SELECT count(note) FROM order_queue") == 0

    q.db.sql("UPDATE tidemark.sync_job SET claim_sql = 'DELETE FROM order_queue'")
    q.run()
    assert (q.handled(), q.source.value("SELECT count(*) FROM order_queue")) == (upto(4), 0)


@on("sqlserver")
def test_sql_server_values_arrive_exactly_and_a_row_that_cannot_is_dead(q):
    q.source.sql("""
        CREATE TABLE t (id uniqueidentifier PRIMARY KEY, status char(9), Amount decimal(38, 10),
                        ratio float, flag bit, at datetime2(7), blob varbinary(9),
                        name nvarchar(20));
        INSERT INTO t VALUES ('AAAAAAAA-0000-0000-0000-000000000001', 'NEW',
            1234567890123456789012345678.0123456789, -0.5, 1, '2026-01-31T12:00:00.1234567', 0x0A1B,
            N'"é\\');
        INSERT INTO t (id, status, name)
            VALUES ('AAAAAAAA-0000-0000-0000-000000000002', 'NEW', N'a' + NCHAR(0) + N'b')""")
    q.db.sql("CREATE FUNCTION keep(jsonb) RETURNS void LANGUAGE sql AS ''")
    q.create(source_table="t", handler="keep")
    assert q.run()["rows_rejected"] == 1
    assert q.db.value(r"""SELECT payload = '{"id": "aaaaaaaa-0000-0000-0000-000000000001",
        "status": "NEW      ", "Amount": 1234567890123456789012345678.0123456789, "ratio": -0.5,
        "flag": true, "at": "2026-01-31T12:00:00.1234567", "blob": "\\x0a1b", "name": "\"é\\"}'
        FROM tidemark.queue_item WHERE state = 'done'""")
    name, error = q.db.row(
        "SELECT payload->>'name', error FROM tidemark.queue_item WHERE state = 'dead'")
    assert name == "a?b" and error.startswith('column "name" cannot be stored exactly')


@on("postgresql")
def test_large_rows_are_claimed_a_few_at_a_time_and_unreadable_json_is_dead(q):
    q.source.sql("ALTER TABLE order_queue ADD body json")
    q.add(12)
    q.source.sql("UPDATE order_queue SET body = to_json(repeat('x', 1000000))")
    q.source.sql(r"""UPDATE order_queue SET body = '"\u0000"' WHERE id = 5""")
    q.create()
    q.run()
    assert (q.handled(), q.item(5)["state"], q.pending()) == (upto(12, 5), "dead", [])
    assert q.db.value("SELECT count(DISTINCT claim_id) FROM tidemark.queue_item") >= 3


@on("sqlserver")
@pytest.mark.tds_server
@pytest.mark.parametrize("fault", [dict(match=r"SELECT TOP \(\d+\) t\.", rows=3),
                                   dict(match="^UPDATE", after=True)], ids=["read", "mark"])
def test_rows_of_a_claim_that_fails_are_not_handled(q, fault):
    q.add(3)
    q.create()
    q.source.fault("error", **fault)
    q.db.run_error("q", "An injected error")
    assert (q.states(), q.pending()) == ({}, upto(3))
    q.run()
    assert q.handled() == upto(3)


@on("sqlserver")
@pytest.mark.tds_server
@pytest.mark.parametrize("fault", [dict(action="cut"), dict(action="cut", after=True),
                                   dict(action="late")], ids=["lost", "unanswered", "late"])
def test_rows_are_handled_once_if_the_link_drops_during_commit_on_sql_server(q, fault):
    q.add(5)
    q.create(retries=0)
    q.source.fault(match="^COMMIT", **fault)
    q.db.run_error("q", 'connection "source"')
    assert (q.states(), q.handled()) == ({"in doubt": 5}, [])

    def locks_asked():
        return sum("sp_getapplock" in statement for statement in q.source.statements())

    asked = locks_asked()
    run = q.db.session().background("CALL tidemark.run('q')")
    wait_until(lambda: locks_asked() > asked)
    q.source.release()
    run.result()
    assert (q.handled(), q.pending(), q.states()) == (upto(5), [], {"done": 5})


@on("sqlserver")
@pytest.mark.tds_server
def test_rows_in_doubt_that_another_queue_has_claimed_since_are_not_handled_again(q):
    q.add(5)
    q.create(retries=0)
    q.create("other")
    q.source.fault("cut", match="^COMMIT")
    q.db.run_error("q")
    q.run("other")
    q.run()
    assert (q.handled(), q.states()) == (upto(5), {"done": 5})


@pytest.fixture
def in_doubt(q):
    """The run has died, and its COMMIT waits on the source for advisory lock 1."""
    q.add(5)
    q.source.sql("""
        CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            LOOP BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL;
            EXCEPTION WHEN query_canceled THEN END; END LOOP;
            -- Without this outer block, the inner one trips an assertion in PostgreSQL itself.
            EXCEPTION WHEN division_by_zero THEN RAISE; END $$;
        CREATE CONSTRAINT TRIGGER gate AFTER UPDATE ON order_queue INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION gate();
        SELECT pg_advisory_lock(1)""")
    q.create(retries=0)
    doomed = q.db.session()
    run = doomed.background("CALL tidemark.run('q')")
    (pid,) = wait_until(lambda: q.source.column("SELECT pid FROM pg_locks WHERE NOT granted"))
    q.db.sql("SELECT pg_terminate_backend(%s, 30000)", doomed.pid)
    assert run.exception() and q.states() == {"in doubt": 5}
    return pid


@on("postgresql")
@pytest.mark.parametrize("commits", [True, False])
def test_a_commit_in_flight_on_postgresql_is_awaited(q, in_doubt, commits):
    run = q.db.session().background("CALL tidemark.run('q')")
    wait_until(lambda: q.source.value("SELECT count(*) FROM pg_stat_activity "
                                      "WHERE query LIKE 'SELECT CASE%pg_xact_status%'"))
    assert q.handled() == []
    if not commits:
        q.source.sql("SELECT pg_terminate_backend(%s, 30000)", in_doubt)
    q.source.sql("SELECT pg_advisory_unlock(1)")
    run.result()
    assert (q.handled(), q.pending(), q.states()) == (upto(5), [], {"done": 5})


@on("postgresql")
def test_a_transaction_number_that_is_used_again_after_a_crash_proves_nothing(q, in_doubt):
    q.source.cluster.crash()
    reused = q.source.value("SELECT pg_current_xact_id()::text")
    q.db.sql(r"UPDATE tidemark.queue_state "
             r"SET claim_transaction = regexp_replace(claim_transaction, '^\d+', %s)", reused)
    q.run()
    assert (q.handled(), q.pending()) == (upto(5), [])


@on("postgresql")
def test_items_are_still_handled_while_the_source_fails(q):
    q.add(2)
    q.handler("RAISE 'not yet';")
    q.create(max_attempts=1)
    q.run()
    q.handler()
    q.db.call("retry_items", "q")
    q.source.sql("DROP TABLE order_queue")
    q.db.run_error("q", "queue table order_queue does not exist")
    assert q.handled() == [1, 2]


def test_check_job_names_what_is_missing_and_claims_nothing(q):
    def findings():
        return [f"{severity}: {message}" for severity, message, _ in
                q.db.rows("SELECT * FROM tidemark.check_job('q')")]

    q.add(2)
    q.create()
    index, guarantee = findings()
    assert index.startswith("warning: no index") and "exactly once" in guarantee
    q.source.sql("CREATE INDEX waiting ON order_queue (status, id)")
    assert findings() == [guarantee]
    if q.link:
        q.source.sql(f"REVOKE UPDATE FROM {q.source.login}" if hasattr(q.source, "login")
                     else f"REVOKE UPDATE ON order_queue FROM {q.source.role}")
        assert "no permission to update" in findings()[0]
    q.db.sql("DROP FUNCTION handle")
    assert findings()[0] == "error: handler handle does not exist"
    assert (q.pending(), q.states()) == ([1, 2], {})


def test_no_row_is_lost_or_handled_twice_however_pollers_are_killed(q):
    outcome = torture(q, seed=1, enough=lambda kills: kills >= 15, crashes=False)
    assert outcome.rows > 0 and (outcome.lost, outcome.doubled, outcome.left_new) == (0, 0, 0)


@on("local")
def test_settings_that_cannot_work_are_refused(q):
    for settings, message in [
        (dict(handler=None), "exactly one handler"),
        (dict(handler="a b"), "name of a function"),
        (dict(handler="handle", export_directory="/tmp"), "exactly one handler"),
        (dict(export_directory="out"), "absolute path"),
        (dict(handler_connection="https://example.invalid/secret"), "not an address"),
        (dict(concurrency=0), "from 1 to 64"),
        (dict(max_attempts=0), "max_attempts"),
        (dict(item_timeout="0"), "item_timeout"),
        (dict(pending_value="PROCESSED"), "are the same"),
        (dict(source_table=None), "either source_table"),
        (dict(poll_query=POLL), "either source_table"),
        ({**CUSTOM, "poll_query": POLL + " + 1"}, "not a list of column names"),
        ({**CUSTOM, "claim_sql": "CALL claim()"}, "one plain UPDATE or DELETE"),
        ({**CUSTOM, "claim_sql": f"{CLAIM}; {CLAIM}"}, "one plain UPDATE or DELETE"),
        ({**CUSTOM, "claim_sql": f"{CLAIM} {CLAIM}"}, "one plain UPDATE or DELETE"),
        ({**CUSTOM, "claim_sql": f"{CLAIM} RETURNING *"}, "one plain UPDATE or DELETE"),
        (dict(active_hours="weekdays 9:00-17:00"), "neither days nor a time"),
        (dict(active_hours="9-17"), "no range of times"),
        (dict(active_hours="09:00-25:00"), "no range of times"),
        (dict(active_hours="09:00-17:00 +02"), "offset"),
        (dict(active_hours="09:00-17:00 Mars/Olympus"), "no time zone"),
    ]:
        with pytest.raises(Exception, match=message):
            q.create(**settings)
    q.db.error("SELECT tidemark.create_job('j', handler => 'handle')", match="does not exist")
    q.create()
    q.db.error("UPDATE tidemark.sync_job SET target_table = 't'", match="cannot have target_table")


@on("local")
def test_nothing_is_claimed_for_a_queue_that_does_not_fit_its_table(q):
    q.add(2)
    q.source.sql("CREATE TABLE keyless (status text)")
    for number, (settings, message) in enumerate([
        (dict(handler="missing"), "handler missing does not exist"),
        (dict(export_directory="/no/such/folder"), "cannot write to export_directory"),
        (dict(source_table="keyless"), "no primary key"),
        (dict(status_column="state"), "state"),
        (dict(claimed_value="X" * 21), "too long"),
        (dict(key=["note"]), "NULL in its key"),
        (dict(key=["status"], batch_size=1), "read 1 rows but marked 2"),
    ]):
        q.create(str(number), **settings)
        q.db.run_error(str(number), message)
    assert (q.pending(), q.states()) == ([1, 2], {})


@on("local")
def test_status_may_be_a_domain_over_an_enum(q):
    q.add(3)
    q.db.sql("CREATE TYPE step AS ENUM ('NEW', 'PROCESSED'); CREATE DOMAIN progress AS step; "
             "ALTER TABLE order_queue ALTER status TYPE progress USING status::step")
    q.create()
    q.run()
    assert q.handled() == [1, 2, 3]
