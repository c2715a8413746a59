"""Two clusters on loopback, and what the cases do with them."""

import os
import subprocess
from contextlib import contextmanager
from typing import Any, Iterator

from support import Cluster, Database, Installation

from .race import Contender, Step, expect
from .tables import Layout

# PostgreSQL's defaults, but that no vacuum or checkpoint starts during a measurement.
SETTINGS: dict[str, Any] = {"fsync": "on", "jit": "on", "shared_buffers": "1GB",
                            "autovacuum": "off", "max_wal_size": "16GB", "checkpoint_timeout": "1h",
                            "maintenance_work_mem": "256MB",
                            # Or a subscription may wait five seconds for its worker.
                            "wal_retrieve_retry_interval": "10ms"}


def digest(database: Database, table: str) -> tuple[Any, ...]:
    """Changes with any value of any row."""
    return database.row(f"SELECT count(*), sum(hash_record_extended(t, 0)) FROM {table} t")


class Stage:
    def __init__(self, source: Cluster, target: Cluster, scale: float, rounds: int) -> None:
        self.installation = target.installation
        self.scale = scale
        self.rounds = rounds
        self.source = source.create_database(tidemark=False)
        self.target = target.create_database()
        self.spare = target.create_database(tidemark=False)
        self.role = self.target.link("source", self.source)
        self._digests: dict[str, tuple[Any, ...]] = {}
        self.target.sql("""
            CREATE EXTENSION postgres_fdw;
            CREATE SERVER peer FOREIGN DATA WRAPPER postgres_fdw
                OPTIONS (host '127.0.0.1', port %s, dbname %s, fetch_size '10000');
            CREATE USER MAPPING FOR postgres SERVER peer OPTIONS (user %s, password %s);
            CREATE SCHEMA peer""", str(source.port), self.source.name, self.role,
                        self.source.password)

    @classmethod
    @contextmanager
    def temporary(cls, scale: float, rounds: int) -> Iterator["Stage"]:
        with (Installation.temporary() as installation,
              Cluster(installation, wal_level="logical", **SETTINGS) as source,
              Cluster(installation, **SETTINGS) as target):
            yield cls(source, target, scale, rounds)

    @property
    def description(self) -> str:
        return (f"PostgreSQL {self.target.value('SHOW server_version')}, {os.cpu_count()} cores, "
                f"scale {self.scale:g}")

    def scaled(self, rows: int) -> int:
        return int(rows * self.scale)

    def source_table(self, name: str, layout: Layout, rows: int) -> None:
        """Makes it on first use, with peer.<name> as its foreign table in the target."""
        if name in self._digests:
            return
        self.source.sql(f"""
            CREATE TABLE {name} ({layout.definitions});
            INSERT INTO {name} {layout.rows(rows)};
            {layout.indexing(name)}""")
        self.index_watermark(name, layout)
        self.target.sql(f"CREATE FOREIGN TABLE peer.{name} ({layout.definitions}) SERVER peer "
                        "OPTIONS (schema_name 'public')")
        self.source_changed(name)

    def index_watermark(self, name: str, layout: Layout) -> None:
        if not layout.indexes:
            self.source.sql(f"CREATE INDEX ON {name} (updated_at, id)")

    def source_changed(self, name: str) -> None:
        self.source.sql(f"VACUUM ANALYZE {name}")
        self.source.sql("CHECKPOINT")
        self._digests[name] = digest(self.source, name)

    def empty_target(self, name: str, layout: Layout | None) -> None:
        """Without a layout, the table is left missing."""
        self.target.sql(f"DROP TABLE IF EXISTS {name}")
        if layout:
            self.target.sql(f"CREATE TABLE {name} ({layout.definitions}); {layout.indexing(name)}")
        self.settle()

    def settle(self) -> None:
        self.target.sql("CHECKPOINT")

    def check_copy(self, copy: str, original: str) -> None:
        expect(digest(self.target, copy), self._digests[original], f"the digest of {copy}")

    def new_job(self, name: str, /, **settings: Any) -> None:
        if self.target.rows("SELECT 1 FROM tidemark.sync_job WHERE name = %s", name):
            self.target.call("drop_job", name)
        self.target.create_job(name, **{"source": "source", "watermark": "updated_at", **settings})

    def psql(self, database: Database, command: str, **options: Any) -> "subprocess.Popen[bytes]":
        """Reaches the source as tidemark does, by TCP and a password, and the target by socket."""
        login = ([database.url(), "-U", self.role] if database is self.source else [database.name])
        return subprocess.Popen(
            [str(self.installation.bindir / "psql"), "-Xq", "-c", command, "-d", *login],
            env={**database.cluster.environment, "PGPASSWORD": database.password}, **options)

    def pipe(self, original: str, copy: str) -> None:
        with (self.psql(self.source, f"COPY {original} TO STDOUT (FORMAT binary)",
                        stdout=subprocess.PIPE) as reader,
              self.psql(self.target, f"COPY {copy} FROM STDIN (FORMAT binary)",
                        stdin=reader.stdout) as writer):
            expect((writer.wait(), reader.wait()), (0, 0), "the pipe's exit status")

    def peer_load(self, name: str, table: str, layout: Layout | None, work: Step) -> Contender:
        """`work` loads the empty table "copy"."""
        return Contender(name, self._digests[table][0], work,
                         check=lambda: self.check_copy("copy", table),
                         prepare=lambda: self.empty_target("copy", layout))

    def first_load(self, name: str, table: str, layout: Layout | None, **job: Any) -> Contender:
        def prepare() -> None:
            self.new_job("load", source_table=table, target_table="copy", **job)
            self.empty_target("copy", layout)

        return Contender(name, self._digests[table][0], lambda: self.target.run("load"),
                         check=lambda: self.check_copy("copy", table), prepare=prepare)
