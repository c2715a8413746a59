"""A database in mid use, with a checkpoint in each state, and what must happen next in it."""

from support import Cluster, Database
from support.jobs import loaded, local_job, settle
from support.webhook import Webhook

OWNER, LOGIN = "etl", "partner"


def create_databases(home: Cluster, away: Cluster,
                     tidemark: bool = True) -> tuple[Database, Database]:
    home.create_role(OWNER)
    away.create_role(LOGIN)
    db = home.create_database("home", tidemark=tidemark)
    db.sql("ALTER DATABASE home SET tidemark.keep_history = -1")
    return db, away.create_database("remote", tidemark=False)


def _finished_job(db: Database, remote: Database) -> None:
    remote.sql("CREATE TABLE orders (id int PRIMARY KEY, amount int, updated_at timestamp);"
               "INSERT INTO orders VALUES (1, 100, '2020-01-01'), (2, 200, '2020-01-02')")
    db.create_job("orders", source="remote", source_table="orders", target_table="orders",
                  watermark="updated_at", notify="slack")
    db.sql("UPDATE tidemark.sync_job SET batch_size = 10, mode = 'append'")
    db.run("orders")


def _load_cut_short(db: Database) -> None:
    local_job(db, "halfway", rows=7, mode="append", batch_size=2)
    db.sql("ALTER TABLE halfway_out ADD CONSTRAINT stop CHECK (id < 5)")
    db.run_error("halfway", "stop")
    db.sql("ALTER TABLE halfway_out DROP CONSTRAINT stop")


def _row_below_the_checkpoint(db: Database) -> None:
    """Row 2 commits after the run that passed it, so that only a stored floor can find it."""
    db.sql("CREATE TABLE late (id int PRIMARY KEY); INSERT INTO late VALUES (1)")
    jobs = {"late_here": None, "late_there": "remote"}
    for name, target in jobs.items():
        db.create_job(name, source_table="late", target=target, target_table=f"{name}_out",
                      watermark="id", mode="append")
        db.run(name)
    with db.session() as slow:
        slow.sql("BEGIN; INSERT INTO late VALUES (2)")
        db.sql("INSERT INTO late VALUES (3)")
        for name in jobs:
            db.run(name)
        slow.sql("COMMIT")


def _rejects_versions_and_an_edit(db: Database) -> None:
    local_job(db, "picky", on_bad_row="reject")
    db.sql("ALTER TABLE picky_out ADD CONSTRAINT odd CHECK (id <> 2)")
    db.run("picky")
    local_job(db, "kept", mode="history", target_table="kept_history", watermark=None)
    db.run("kept")
    local_job(db, "moved")
    db.call("set_checkpoint", "moved", "2", ["2"])


def _queue(db: Database) -> None:
    """Leaves item 1 done, item 2 dead and item 3 due."""
    db.sql("""
        CREATE TABLE inbox (id int PRIMARY KEY, status text DEFAULT 'NEW');
        CREATE TABLE inbox_out (id int CONSTRAINT first CHECK (id = 1));
        CREATE FUNCTION handle(item jsonb) RETURNS void LANGUAGE sql
            AS $$ INSERT INTO inbox_out VALUES ((item ->> 'id')::int) $$;
        INSERT INTO inbox VALUES (1), (2)""")
    db.call("create_queue", "inbox", source_table="inbox", handler="handle", max_attempts=1)
    db.run("inbox")
    db.sql("INSERT INTO inbox VALUES (3); UPDATE tidemark.sync_job "
           "SET max_attempts = 2, retry_delay = '1 hour' WHERE name = 'inbox'")
    db.run("inbox")
    db.sql("ALTER TABLE inbox_out DROP CONSTRAINT first")
    db.session("postgres").sql("UPDATE tidemark.queue_item SET due_at = '2020-01-01'")


def play(admin: Database, remote: Database) -> None:
    remote.sql(f"GRANT CREATE ON SCHEMA public TO {LOGIN}")
    with Webhook() as slack, admin.session(OWNER) as db:
        admin.create_connection("remote", remote.url(), username=LOGIN, password=remote.password)
        admin.create_connection("erp", "jdbc:sqlserver://erp.invalid;databaseName=sales",
                                username=LOGIN, password=remote.password)
        admin.create_connection("slack", slack.url)
        admin.sql(f"GRANT USAGE ON SCHEMA tidemark TO {OWNER};"
                  f"GRANT CREATE ON SCHEMA public TO {OWNER};"
                  f"GRANT USAGE ON FOREIGN SERVER remote, slack TO {OWNER}")
        _finished_job(db, remote.session(LOGIN))
        _load_cut_short(db)
        _row_below_the_checkpoint(db)
        _rejects_versions_and_an_edit(db)
        _queue(db)
        settle(admin)


def _orders_carry_on(admin: Database, remote: Database, new_remote: bool) -> None:
    db = admin.session(OWNER)
    last_run = db.value("SELECT max(id) FROM tidemark.sync_run")
    with Webhook() as slack:
        admin.create_connection("slack", slack.url, replace=True)
        admin.sql(f"ALTER SERVER remote OPTIONS (SET port '{remote.cluster.port}')")
        remote.sql("INSERT INTO orders VALUES (3, 300, '2020-01-02')")
        if new_remote:
            db.run_error("orders", "has become another database")
        run = db.run("orders", force=new_remote)
        settle(admin)
        assert "synced 1 row" in slack.texts()[-1]
    assert run["id"] > last_run and (run["job_version"], run["rows_read"]) == (2, 1)
    assert db.column("SELECT amount FROM orders ORDER BY id") == [100, 200, 300]


def carry_on(admin: Database, remote: Database, new_remote: bool) -> None:
    """`new_remote` says that the other server was restored too."""
    db = admin.session(OWNER)
    assert db.rows("SELECT job_name, status FROM tidemark.sync_run ORDER BY id LIMIT 2") == [
        ("orders", "succeeded"), ("halfway", "failed")]
    _orders_carry_on(admin, remote, new_remote)

    assert db.run("halfway")["rows_read"] == 3
    assert loaded(db, "halfway") == [1, 2, 3, 4, 5, 6, 7]
    for name, target in (("late_here", db), ("late_there", remote)):
        assert loaded(target, name) == [1, 3]
        assert db.call("wait", db.call("start", name)) == "succeeded"
        assert loaded(target, name) == [1, 2, 3]

    db.sql("ALTER TABLE picky_out DROP CONSTRAINT odd; UPDATE kept_in SET note = 'b' WHERE id = 1")
    assert db.value("SELECT loaded FROM tidemark.retry_rejects('picky')") == 1
    assert loaded(db, "picky") == [1, 2, 3]
    db.run("kept")
    assert db.row("SELECT count(*), count(valid_to) FROM kept_history") == (4, 1)
    db.run("moved")
    assert loaded(db, "moved") == [3]

    db.run("inbox")
    assert loaded(db, "inbox") == [1, 3]
    assert db.call("retry_items", "inbox") == 1
    db.run("inbox")
    assert loaded(db, "inbox") == [1, 2, 3]
