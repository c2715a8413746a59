"""What 0.2.0 can store beyond scene.py. It is played after that, in the same databases."""

from support import Database
from support.jobs import loaded, local_job
from support.mirrors import SHOP, SHOP_ROWS
from support.polling import await_poll, edit

from .scene import LOGIN, OWNER

TABLES = ("users", "orders", "lines")


def _mirror(db: Database, remote: Database) -> None:
    """Its members have each kind of capture, and one is masked."""
    remote.sql(f"SET search_path = shop; {SHOP.format(on_delete='')}; {SHOP_ROWS}")
    db.call_rows("create_mirror", "shop", source="remote", source_schemas=["shop"],
                 computed_columns={"email": "upper(email)"})
    edit(db, "shop.shop.lines", capture="compare")
    edit(db, "shop.shop.orders", watermark="id")
    db.run("shop")


def _load_without_its_indexes(db: Database) -> None:
    local_job(db, "bare", rows=7, batch_size=2, defer_indexes=True, watermark=None, capture="xmin")
    db.sql("CREATE INDEX by_note ON bare_out (note);"
           "ALTER TABLE bare_out ADD CONSTRAINT stop CHECK (id < 5)")
    db.run_error("bare", "stop")
    db.sql("ALTER TABLE bare_out DROP CONSTRAINT stop")


def _lane_behind_a_dead_item(db: Database) -> None:
    db.sql("""
        CREATE TABLE outbox (id int PRIMARY KEY, status text DEFAULT 'NEW', account int DEFAULT 1);
        CREATE TABLE outbox_out (n serial, id int CONSTRAINT later CHECK (id > 1));
        CREATE FUNCTION send(item jsonb) RETURNS void LANGUAGE sql
            AS $$ INSERT INTO outbox_out (id) VALUES ((item ->> 'id')::int) $$;
        INSERT INTO outbox VALUES (1), (2)""")
    db.call("create_queue", "outbox", source_table="outbox", handler="send", max_attempts=1,
            ordered_within=["account"])
    db.run("outbox")
    db.sql("ALTER TABLE outbox_out DROP CONSTRAINT later")


def play(admin: Database, remote: Database) -> None:
    remote.sql(f"CREATE SCHEMA shop AUTHORIZATION {LOGIN}")
    admin.sql(f"CREATE SCHEMA shop AUTHORIZATION {OWNER}")
    with admin.session(OWNER) as db:
        _mirror(db, remote.session(LOGIN))
        _load_without_its_indexes(db)
        _lane_behind_a_dead_item(db)
        local_job(db, "polled", poll_interval="10 ms", enabled=False)
        db.run("polled")


def carry_on(admin: Database, remote: Database, new_remote: bool) -> None:
    """Call it after that of scene.py, which points the connection at `remote`."""
    db = admin.session(OWNER)
    remote.sql("""DELETE FROM shop.lines WHERE id = 300; INSERT INTO shop.users VALUES (4, 'd');
                  INSERT INTO shop.orders VALUES (40, 4)""")
    db.run("shop", force=new_remote)
    for table in TABLES:
        ids = f"SELECT id FROM shop.{table} ORDER BY id"
        assert db.column(ids) == remote.column(ids)
    assert db.column("SELECT email FROM shop.users ORDER BY id") == list("ABCD")

    db.run("bare")
    assert loaded(db, "bare") == [1, 2, 3, 4, 5, 6, 7]
    assert db.value("SELECT count(*) FROM pg_indexes WHERE tablename = 'bare_out'") == 2

    db.run("outbox")
    assert loaded(db, "outbox") == []
    db.call("retry_items", "outbox")
    db.run("outbox")
    assert db.column("SELECT id FROM outbox_out ORDER BY n") == [1, 2]

    db.sql("INSERT INTO polled_in VALUES (4)")
    edit(db, "polled", enabled=True)
    await_poll(db, "polled")
    assert db.value("SELECT rows_inserted_total FROM tidemark.metrics "
                    "WHERE job_name = 'polled'") == 4
