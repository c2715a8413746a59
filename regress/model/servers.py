"""The databases that cases are played on. They are made once, and emptied after each case."""

from contextlib import contextmanager
from functools import cache
from typing import Any, Callable, Iterator

from support import Cluster, Database, wait_until
from support.mssql import WRITER, MsServer
from support.polling import edit

# Strikes a run when the sequence `fuse` reaches zero. A run writes to these tables in each
# transaction, so this is before a local target commits, and after a remote one has.
FUSE = """
    CREATE SEQUENCE fuse MINVALUE -1000 START 1;
    CREATE FUNCTION strike() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        IF nextval('public.fuse') = 0 THEN
            CASE current_setting('model.blow')
                WHEN 'terminate' THEN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(9);
                WHEN 'cancel' THEN PERFORM pg_cancel_backend(pg_backend_pid()), pg_sleep(9);
                WHEN 'transient' THEN RAISE deadlock_detected;
                WHEN 'wait' THEN PERFORM pg_advisory_xact_lock(7);
            END CASE;
        END IF;
        RETURN NULL;
    END $$;
    CREATE TRIGGER strike AFTER UPDATE ON tidemark.sync_checkpoint EXECUTE FUNCTION strike();
    CREATE TRIGGER strike AFTER INSERT ON tidemark.rejected_row EXECUTE FUNCTION strike();
    CREATE TRIGGER strike AFTER UPDATE OF rows_read ON tidemark.sync_run
        EXECUTE FUNCTION strike()"""

# A call that takes this long has stopped making progress.
PATIENCE = "60s"


class Servers:
    def __init__(self, home: Cluster, away: Cluster, mssql: MsServer) -> None:
        self.away, self.mssql = away, mssql
        self.db = home.create_database()
        self.db.sql(f"""{FUSE};
            ALTER DATABASE {self.db.name} SET tidemark.retry_delay = '1ms';
            ALTER DATABASE {self.db.name} SET statement_timeout = '{PATIENCE}'""")
        self.db.close()
        self.database = cache(self._database)
        self.session = cache(self._session)

    def _database(self, kind: str, end: str) -> Any:
        """The "source", "target" or "queue" of a kind, behind the connection <kind>_<end>."""
        if kind == "local":
            return self.db
        name, writes = f"{kind}_{end}", end != "source"
        if kind == "sqlserver":
            rights = WRITER if writes else ["SELECT"]
            return self.mssql.create_database().link(self.db, name, rights)
        remote: Database = self.away.create_database(tidemark=False)
        role = self.db.link(name, remote, ["ALL" if writes else "SELECT"])
        if writes:
            remote.sql(f"GRANT CREATE ON SCHEMA public TO {role}")
        return remote.session(role) if writes else remote

    def _session(self, kind: str, end: str, number: int = 0) -> Any:
        """The test's own sessions there, by number."""
        return self.database(kind, end).session()

    def poll_once(self, name: str) -> tuple[Any, ...]:
        """Has a poller run the job. Returns the SQLSTATE and the error, or nothing."""
        def look() -> list[tuple[Any, ...]]:
            return self.db.rows("""
                SELECT sqlstate, error FROM tidemark.sync_run
                WHERE job_name = %s AND status = 'failed' AND started_at > %s
                UNION ALL SELECT NULL, '' FROM tidemark.poll_status(%s) WHERE polled_at > %s""",
                                *[name, now] * 2)

        now = self.db.value("SELECT clock_timestamp()")
        edit(self.db, name, poll_interval="1 hour")
        (outcome,) = wait_until(look, f"a poll of {name}", interval=0.005)
        edit(self.db, name, poll_interval=None)
        return outcome

    def light_fuse(self, blow: str, at: int) -> None:
        self.db.sql("SET model.blow = %s; SELECT setval('fuse', %s)", blow, -at)

    def put_out_fuse(self) -> bool:
        """Returns whether the blow was dealt."""
        keeper = self.session("local", "keeper")
        return bool(keeper.value("SELECT last_value >= 0, setval('fuse', 1) FROM fuse"))

    @contextmanager
    def gate(self, at: int) -> Iterator[Callable[[], bool]]:
        """Holds up the next run at its `at`-th write. Yields a test of whether it is waiting."""
        keeper = self.session("local", "keeper")
        keeper.sql("SELECT pg_advisory_lock(7)")
        self.light_fuse("wait", at)
        try:
            yield lambda: keeper.value("SELECT last_value = 0 FROM fuse")
        finally:
            self.put_out_fuse()
            keeper.sql("SELECT pg_advisory_unlock(7)")
