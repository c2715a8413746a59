"""Small jobs within one database, whose runs a test can hold up or make fail."""

from typing import Any

from .database import Database
from .waiting import wait_until


def local_job(db: Database, name: str = "copy", rows: int = 3, **settings: Any) -> None:
    """A job from the table <name>_in, with ids 1 to `rows`, to the empty table <name>_out."""
    db.sql(f"""
        CREATE TABLE {name}_in (id integer PRIMARY KEY, note text);
        CREATE TABLE {name}_out (id integer PRIMARY KEY, note text);
        INSERT INTO {name}_in SELECT generate_series(1, {rows})""")
    db.create_job(name, **{"source_table": f"{name}_in", "target_table": f"{name}_out",
                           "watermark": "id", **settings})


def job_owner(db: Database, name: str | None = None) -> Database:
    """A session of a new ordinary role, which may have jobs, and has a schema of its own."""
    role = db.cluster.create_role(name)
    db.sql(f"GRANT USAGE ON SCHEMA tidemark TO {role}; CREATE SCHEMA AUTHORIZATION {role}")
    return db.session(role)


def on_each_row(db: Database, table: str, code: str) -> None:
    """Runs PL/pgSQL before each row that is inserted, in place of earlier code."""
    db.sql(f"""
        CREATE OR REPLACE FUNCTION {table}_hook() RETURNS trigger LANGUAGE plpgsql
            AS $hook$ BEGIN {code}; RETURN NEW; END $hook$;
        CREATE OR REPLACE TRIGGER hook BEFORE INSERT ON {table}
            FOR EACH ROW EXECUTE FUNCTION {table}_hook()""")


def loaded(db: Database, name: str = "copy") -> list[int]:
    return db.column(f"SELECT id FROM {name}_out ORDER BY id")


def status(db: Database, name: str = "copy") -> dict[str, Any]:
    (row,) = db.dicts("SELECT * FROM tidemark.status WHERE job_name = %s", name)
    return row


def run_statuses(db: Database, name: str = "copy") -> list[str]:
    return db.column("SELECT status FROM tidemark.sync_run WHERE job_name = %s ORDER BY id", name)


def workers(db: Database, kind: str = "%") -> list[int]:
    """The pids of this database's workers of a kind: worker, dispatcher or courier."""
    return db.cluster.admin.column(
        "SELECT pid FROM pg_stat_activity WHERE datname = %s AND backend_type LIKE %s",
        db.name, f"tidemark {kind}")


def settle(db: Database) -> None:
    """Waits until no run is queued or running, and no alert is pending."""
    wait_until(lambda: not db.rows("""
        SELECT 1 FROM tidemark.sync_run WHERE finished_at IS NULL
        UNION ALL SELECT 1 FROM tidemark.alert WHERE state = 'pending'"""), "the background work")


class Gate:
    """Holds up the runs that insert an id of `at` or more into the tables, until it is opened."""

    def __init__(self, db: Database, *tables: str, at: int = 1) -> None:
        self._keeper = db.session()
        self._keeper.sql("SELECT pg_advisory_lock(7)")
        for table in tables:
            on_each_row(db, table,
                        f"IF NEW.id >= {at} THEN PERFORM pg_advisory_xact_lock_shared(7); END IF")

    def waiting(self) -> list[int]:
        return self._keeper.column(
            "SELECT pid FROM pg_locks WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid))"
            " AND NOT granted")

    def wait_for(self, count: int = 1) -> list[int]:
        wait_until(lambda: len(self.waiting()) >= count, f"{count} runs at the gate")
        return self.waiting()

    def open(self) -> None:
        self._keeper.sql("SELECT pg_advisory_unlock_all()")
