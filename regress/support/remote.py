"""The job "job", which appends the table orders to the table copy of a remote target."""

from typing import Any

from .cluster import Cluster
from .database import Database


def add_orders(db: Database, first: int, last: int) -> None:
    db.sql("""CREATE TABLE IF NOT EXISTS orders (id int PRIMARY KEY, amount int, at timestamp);
              INSERT INTO orders SELECT n, n * 10, timestamp '2026-01-01' + n * interval '1 min'
              FROM generate_series(%s, %s) AS n""", first, last)


def create_job(db: Database, **settings: Any) -> None:
    db.create_job("job", **{"source_table": "orders", "target": "target", "target_table": "copy",
                            "watermark": "at", "mode": "append", "batch_size": 2, "retries": 0,
                            **settings})


def change(db: Database, **settings: Any) -> None:
    db.sql(f"UPDATE tidemark.sync_job SET {', '.join(f'{name} = %s' for name in settings)}",
           *settings.values())


def ids(target: Any, table: str = "copy") -> list[int]:
    return list(target.column(f"SELECT id FROM {table} ORDER BY id"))


def counts(run: dict[str, Any]) -> tuple[int, int, int]:
    return run["rows_read"], run["rows_inserted"], run["rows_updated"]


def create_copy(target: Any, more: str = "") -> None:
    target.sql(f"CREATE TABLE copy (id int, amount int, at {target.stamp} {more})")


def through_proxy(db: Database, server: Cluster, proxy: Any) -> tuple[Database, Any]:
    """A target on this server that has the table copy, and the proxy that leads to it."""
    target = server.create_database(tidemark=False)
    link = proxy(server.port)
    db.create_connection("target", target.url(link.port) + "?sslmode=disable",
                         username=server.create_role(), password=target.password)
    target.sql("""GRANT ALL ON SCHEMA public TO PUBLIC;
                  CREATE TABLE copy (id int, amount int, at timestamp);
                  GRANT ALL ON copy TO PUBLIC""")
    return target, link


def fail_next_local_commit(db: Database) -> None:
    """Stands for a crash between the target's commit and ours, where a run stores its counts."""
    db.sql("""
        CREATE SEQUENCE IF NOT EXISTS commits; ALTER SEQUENCE commits RESTART;
        CREATE OR REPLACE FUNCTION fail_once() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            IF nextval('public.commits') = 1 THEN RAISE 'power cut'; END IF;
            RETURN NULL;
        END $$;
        DROP TRIGGER IF EXISTS fail_once ON tidemark.sync_run;
        CREATE TRIGGER fail_once AFTER UPDATE ON tidemark.sync_run FOR EACH ROW
            WHEN (NEW.rows_read > OLD.rows_read) EXECUTE FUNCTION fail_once()""")
