"""The calls that take a mirror's name, and what a run of one costs."""

import os

import pytest

from support import wait_until
from support.jobs import Gate, local_job, run_statuses, settle, status
from support.memory import PeakMemory
from support.mirrors import routed
from support.webhook import Webhook


def test_a_run_logs_in_once_to_each_end(db, make_cluster):
    away = make_cluster(tidemark=False, log_connections="on")
    source, target = (away.create_database(tidemark=False) for _ in range(2))
    db.link("source", source)
    target.sql(f"GRANT CREATE ON SCHEMA public TO {db.link('target', target, ['ALL'])}")
    for n in range(12):
        source.sql(f"CREATE TABLE t{n} (id int PRIMARY KEY); INSERT INTO t{n} VALUES (1), (2)")
    db.call_rows("create_mirror", "m", source="source", target="target")
    for call in ("CALL tidemark.run('m')", "CALL tidemark.run('m')", "SELECT tidemark.verify('m')",
                 "SELECT tidemark.check_job('m')"):
        source.sql("INSERT INTO t3 SELECT max(id) + 1 FROM t3")
        offset = away.log_size()
        db.sql(call)
        assert away.log(offset).count("connection authorized") == 2, call


def test_running_a_member_runs_its_mirror(ends):
    ends.shop()
    ends.mirror()
    ends.db.sql("CALL tidemark.run('m.public.lines')")
    assert ends.differences() == {}
    ends.source.sql("INSERT INTO users VALUES (4, 'd')")
    ends.db.call("wait", ends.db.call("start", "m.public.orders"))
    assert ends.differences() == {} and run_statuses(ends.db, "m") == ["succeeded"] * 2
    assert set(ends.db.column("SELECT health FROM tidemark.status")) == {"ok"}


def test_a_cancel_undoes_all_tables(ends):
    ends.shop()
    ends.load()
    gate = Gate(ends.db, "lines")
    ends.change("INSERT INTO users VALUES (4, 'd'); INSERT INTO lines VALUES (102, 10, 1)")
    ends.db.call("start", "m")
    gate.wait_for()
    ends.db.error("UPDATE tidemark.sync_job SET mirror = NULL WHERE name = 'm.public.users'",
                  match="in use by a run")
    ends.db.error("SELECT tidemark.reset_checkpoint('m.public.users')", match="in use by a run")
    ends.db.call("cancel", "m")
    settle(ends.db)
    assert list(ends.differences()) == ["users", "lines"]
    gate.open()
    assert ends.run()["rows_inserted"] == 2


@routed("postgresql-local", "postgresql-postgresql")
def test_a_first_load_resumes_and_ends_in_step(ends):
    ends.shop()
    ends.target.sql("ALTER TABLE lines ADD CONSTRAINT early CHECK (id < 300)")
    ends.mirror(batch_size=1, defer_indexes=False)
    ends.db.run_error("m", match="public.lines: ")
    assert ends.target.value("SELECT count(*) FROM lines") == 3
    ends.target.sql("ALTER TABLE lines DROP CONSTRAINT early")
    run = ends.follow("""
        DELETE FROM lines WHERE order_id = 10; DELETE FROM orders WHERE id = 10;
        DELETE FROM users WHERE id = 1; INSERT INTO users VALUES (0, 'a');
        INSERT INTO orders VALUES (5, 0); INSERT INTO lines VALUES (50, 5, 1), (500, 5, 1)""")
    assert run["rows_inserted"] == 5 and run["rows_read"] < 8


@routed()
def test_verify_totals_all_tables_and_repairs_them_together(ends):
    ends.shop()
    ends.load()
    ends.target.sql("DELETE FROM lines WHERE id = 300; DELETE FROM orders WHERE id = 30; "
                    "UPDATE users SET email = 'x' WHERE id = 1; INSERT INTO users VALUES (9, 'a'); "
                    "INSERT INTO orders VALUES (90, 9)")
    (found,) = ends.db.call_rows("verify", "m")
    assert [found[name] for name in ("missing", "different", "extra", "source_rows")] == [
        2, 1, 2, 10]
    assert found["different_keys"] == [f"{ends.member('users')[2:]}: id = 1"]
    assert "may be incomplete" in status(ends.db, "m")["detail"]
    ends.db.call_rows("verify", "m", repair=True)
    assert ends.differences() == {} and status(ends.db, "m")["detail"] is None


def test_a_reset_reads_all_tables_again(ends):
    ends.shop()
    ends.load()
    ends.target.sql("UPDATE lines SET amount = 0")
    ends.db.call("reset_checkpoint", "m")
    run = ends.run()
    assert (run["rows_read"], run["rows_updated"], ends.differences()) == (10, 4, {})


def test_drop_job_drops_the_members_and_keeps_the_tables(ends):
    ends.shop()
    ends.load()
    ends.db.call("drop_job", "m")
    for table in "sync_job", "sync_checkpoint", "sync_run", "sync_job_state":
        assert ends.db.rows(f"TABLE tidemark.{table}") == []
    assert ends.differences() == {}
    assert ends.load()["rows_inserted"] == 0


def test_one_alert_speaks_for_all_tables(ends):
    ends.shop()
    with Webhook() as slack:
        ends.db.create_connection("slack", slack.url)
        ends.load(notify="slack")
        ends.target.sql("ALTER TABLE lines ADD CHECK (amount < 9)")
        ends.source.sql("UPDATE lines SET amount = 9")
        ends.db.run_error("m")
        settle(ends.db)
        success, failure = slack.texts()
    assert 'job "m" synced 10 rows' in success and "public.lines: " in failure


@pytest.mark.parametrize("leader", ["m", "m.public.users"])
def test_a_job_can_run_after_a_mirror(ends, leader):
    ends.shop()
    ends.mirror()
    local_job(ends.db, after_job=leader)
    ends.run()
    wait_until(lambda: run_statuses(ends.db) == ["succeeded"])


def test_but_not_so_that_the_mirror_would_run_after_itself(ends):
    ends.shop()
    ends.mirror(exclude=["users"])
    ends.db.create_job("people", **ends.settings, source_table="users", target_table="users")
    ends.edit("m.public.lines", "after_job = 'people'")
    for job, change in [("people", "mirror = 'm'"), ("people", "after_job = 'm.public.orders'"),
                        ("m.public.orders", "after_job = 'm'")]:
        ends.db.error(f"UPDATE tidemark.sync_job SET {change} WHERE name = '{job}'", match="cycle")


def test_a_member_is_told_of_a_setting_that_it_ignores(ends):
    ends.shop()
    ends.mirror()
    ends.edit("m.public.users", "timeout = '1 s'")
    ends.edit("m", "batch_size = 5")
    assert sum('timeout of member "m.public.users" is ignored' in each
               for each in ends.db.notices) == 1


@routed("postgresql-local", "postgresql-postgresql")
def test_the_guard_on_deletes_counts_over_all_tables(ends):
    ends.shop("ON DELETE CASCADE")
    ends.load()
    ends.follow("DELETE FROM lines")
    ends.source.sql("DELETE FROM users WHERE id < 3")
    ends.db.run_error("m", match="4 of the mirror's 6 rows are gone.*force")
    assert ends.target.value("SELECT count(*) FROM orders") == 3
    ends.run(force=True)
    assert ends.differences() == {}

    ends.follow("INSERT INTO lines SELECT generate_series(1, 10), 30")
    ends.edit("m.public.lines", "max_delete_share = 0.1")
    ends.source.sql("DELETE FROM lines WHERE id < 3")
    ends.db.run_error("m", match="public.lines: .*max_delete_share is 0.1")


def test_a_truncated_source_is_followed_under_the_same_guard(ends):
    ends.shop()
    ends.load()
    ends.source.sql("TRUNCATE lines")
    ends.run()
    assert ends.differences() == {}
    ends.source.sql("TRUNCATE users CASCADE")
    ends.db.run_error("m", match="max_delete_share")


def test_check_job_says_whether_the_mirror_is_consistent(ends):
    ends.shop()
    ends.load()
    assert "guarantee: complete and consistent" in ends.findings()
    ends.edit("m.public.lines", "on_delete = 'ignore'")
    findings = ends.findings()
    assert "public.lines: the mirror is not consistent in this table" in findings
    assert "guarantee: the mirror converges" in findings
    ends.target.sql("ALTER TABLE orders ALTER user_id TYPE bigint, ADD due date NOT NULL "
                    "DEFAULT now(); ALTER TABLE orders ALTER due DROP DEFAULT")
    assert "error: public.orders: " in ends.findings()


@routed("sqlserver-local")
@pytest.mark.tds_server
def test_without_snapshot_isolation_it_converges_and_says_so(ends):
    ends.shop()
    ends.source.sql("ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION OFF")
    ends.load()
    assert "no snapshot isolation" in ends.findings()

    # An order arrives after its table has been read, and before that of its lines.
    gate = Gate(ends.db, "orders")
    ends.source.sql("INSERT INTO orders VALUES (40, 1)")
    ends.db.call("start", "m")
    gate.wait_for()
    ends.change("INSERT INTO orders VALUES (50, 1); INSERT INTO lines VALUES (500, 50, 1)")
    gate.open()
    settle(ends.db)
    assert run_statuses(ends.db, "m") == ["succeeded"] * 2
    ends.run()
    assert ends.differences() == {}


def test_a_mirror_carries_on_after_a_dump_and_restore(ends):
    ends.shop(on_target=False)
    ends.load()
    restored = ends.db.cluster.create_database(tidemark=False)
    restored.psql(ends.db.cluster.run_program("pg_dump", ends.db.name))
    ends.source.sql("INSERT INTO users VALUES (4, 'd'); DELETE FROM lines WHERE id = 100")
    run = restored.run("m")
    assert (run["rows_read"], run["rows_inserted"], run["rows_deleted"]) == (1, 1, 1)


@pytest.mark.skipif("SANITIZE" in os.environ, reason="AddressSanitizer keeps freed memory")
def test_a_backlog_that_commits_as_one_takes_flat_memory(ends):
    ends.shop()
    ends.load(max_delete_share=1)
    ends.source.sql("INSERT INTO users SELECT g, g FROM generate_series(1000, 300000) g; "
                    "INSERT INTO orders SELECT g, g FROM generate_series(1000, 300000) g")
    with PeakMemory(ends.db.pid) as peak:
        assert ends.run()["rows_inserted"] == 598_002
    assert peak.megabytes < 128


def test_check_job_names_the_triggers_that_would_make_the_copy_differ(ends):
    ends.shop()
    ends.mirror()
    ends.target.sql("""
        INSERT INTO users VALUES (7, 'mine');
        CREATE FUNCTION zero() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN NEW.amount = 0; RETURN NEW; END';
        CREATE TRIGGER zero BEFORE UPDATE ON lines FOR EACH ROW EXECUTE FUNCTION zero()""")
    findings = ends.findings()
    assert "Set target_triggers to 'skip'" in findings and "guarantee: complete" not in findings
    assert "public.users has rows already" in findings
    ends.edit("m", "target_triggers = 'skip'")
    ends.run()
    assert "warning" not in ends.findings()


def test_check_job_takes_a_partitions_key_for_its_parents_and_tells_cases_apart(ends):
    ends.create("""
        CREATE TABLE "T" (id int PRIMARY KEY); CREATE TABLE t (id int PRIMARY KEY);
        CREATE TABLE p (id int PRIMARY KEY, t int) PARTITION BY RANGE (id);
        CREATE TABLE p1 PARTITION OF p (FOREIGN KEY (t) REFERENCES t) DEFAULT""")
    ends.mirror()
    assert "warning" not in ends.findings()


@routed("local-sqlserver")
@pytest.mark.tds_server
def test_a_server_that_refuses_bulk_copy_is_asked_only_once(ends):
    ends.shop()
    ends.target.set_quirks("refuses bulk")
    ends.load()
    assert ends.differences() == {}
    assert sum("insert bulk" in each for each in ends.target.statements()) == 1
