"""Logical replication and pgcopydb. Both copy a table under its own name, to a spare database."""

import subprocess
from contextlib import contextmanager
from typing import Iterator

from support import Database, wait_until

from .race import Contender, expect
from .stage import Stage, digest
from .tables import Layout


def _login(database: Database) -> str:
    return database.url().replace("//", f"//{database.user}:{database.password}@")


def _subscribe(stage: Stage, table: str) -> None:
    stage.source.sql(f"CREATE PUBLICATION peer FOR TABLE {table}")
    stage.spare.sql("CREATE SUBSCRIPTION peer CONNECTION %s PUBLICATION peer", _login(stage.source))
    is_ready = "SELECT srsubstate IN ('s', 'r') FROM pg_subscription_rel"
    wait_until(lambda: stage.spare.value(is_ready), "the subscription's first copy", timeout=600)


def _unsubscribe(stage: Stage) -> None:
    stage.spare.sql("DROP SUBSCRIPTION peer")
    stage.source.sql("DROP PUBLICATION peer")


@contextmanager
def replicated(stage: Stage, table: str) -> Iterator[None]:
    """The spare database must have the table, empty."""
    _subscribe(stage, table)
    yield
    _unsubscribe(stage)


def _check_and_drop(stage: Stage, table: str) -> None:
    expect(digest(stage.spare, table), digest(stage.source, table), f"the digest of {table}")
    stage.spare.sql(f"DROP TABLE {table}")


def logical_replication(stage: Stage, table: str, layout: Layout, rows: int) -> Contender:
    def prepare() -> None:
        stage.spare.sql(f"CREATE TABLE {table} ({layout.definitions}); {layout.indexing(table)}")
        stage.settle()

    def check() -> None:
        _unsubscribe(stage)
        _check_and_drop(stage, table)

    return Contender("logical replication", rows, lambda: _subscribe(stage, table), check, prepare)


def pgcopydb(stage: Stage, table: str, layout: Layout, rows: int) -> Contender:
    """It builds the source's indexes, so the source loses the one that the layout lacks."""
    folder = stage.installation.new_folder("pgcopydb")
    (folder / "filter").write_text(f"[include-only-table]\npublic.{table}\n")

    def prepare() -> None:
        if not layout.indexes:
            stage.source.sql(f"DROP INDEX {table}_updated_at_id_idx")
        stage.settle()

    def work() -> None:
        subprocess.run(
            ["pgcopydb", "clone", "--dir", folder / "work", "--restart", "--no-owner", "--no-acl",
             "--skip-extensions", "--skip-large-objects", "--filters", folder / "filter"],
            env={**stage.target.cluster.environment, "HOME": str(folder),
                 "PATH": f"{stage.installation.bindir}:/usr/bin:/bin",
                 "PGCOPYDB_SOURCE_PGURI": _login(stage.source),
                 "PGCOPYDB_TARGET_PGURI": _login(stage.spare)}, check=True, capture_output=True)

    def check() -> None:
        expect(stage.spare.value("SELECT count(*) FROM pg_indexes WHERE tablename = %s", table),
               1 + len(layout.indexes), "the number of indexes")
        _check_and_drop(stage, table)
        stage.index_watermark(table, layout)
        stage.source.sql("CHECKPOINT")

    return Contender("pgcopydb", rows, work, check, prepare)
