"""Five jobs follow one table while it is written to and they are killed."""

import time
from collections import Counter
from dataclasses import dataclass
from typing import Any, Callable

from support import Database

from .killer import Killer
from .recipes import Recipe
from .writers import Crowd, Source

QUERY = "SELECT id, tag, v, stamp FROM t WHERE stamp > :watermark"
JOBS: dict[str, dict[str, Any]] = {
    "upsert": dict(source_table="t", watermark="stamp"),
    "query": dict(source_query=QUERY, watermark="stamp", key=["id"]),
    "nested": dict(source_query=f"SELECT * FROM ({QUERY}) q", watermark="stamp", key=["id"]),
    "append": dict(source_table="t", watermark="stamp", mode="append"),
    "by_id": dict(source_table="t", watermark="id", mode="append"),
}


@dataclass
class Outcome:
    transactions: int
    kills: int
    rows: int
    lost: int
    doubled: int
    lost_by_watermark: int
    lost_by_tie_breaker: int


def create_jobs(db: Database, source: Source, target: Any, batch_size: int | None) -> None:
    for name, settings in JOBS.items():
        db.create_job(name, source=source.connection, target=None if target is db else "target",
                      target_table=f"copy_{name}", retries=0, batch_size=batch_size, **settings)

    # Without the key that tidemark would give it, so that a row could be there twice.
    target.sql("CREATE TABLE copy_by_id (id bigint, tag bigint)")
    target.sql("CREATE INDEX copy_by_id_id ON copy_by_id (id)")
    db.sql("""UPDATE tidemark.sync_job SET mappings = '{"id": "id", "tag": "tag"}'
              WHERE name = 'by_id'""")


def compare(source: Source, target: Any) -> tuple[int, int]:
    """Rows that are missing, stale or were never committed, and rows that are there twice."""
    lost = doubled = 0
    for name in JOBS:
        columns = "id, tag" if name == "by_id" else "id, tag, v, stamp"
        truth = set(source.database.rows(f"SELECT {columns} FROM t"))
        copies = Counter(target.rows(f"SELECT {columns} FROM copy_{name}"))
        others = copies.keys() - truth
        if name == "append":
            latest = {row[0]: row[2] for row in truth}
            others = {row for row in others if row[2] >= latest.get(row[0], 0)}
        lost += len(truth - copies.keys()) + len(others)
        doubled += sum(copies.values()) - len(copies)
    return lost, doubled


def torture(db: Database, source: Source, target: Any, crowd: Crowd,
            enough: Callable[[int, int], bool], batch_size: int | None = 20,
            crashes: bool = False) -> Outcome:
    """Goes on until enough(transactions, kills). `target` is `db`, or behind "target"."""
    create_jobs(db, source, target, batch_size)
    remotes = [source.database] if source.connection else []
    killer = Killer(db, remotes + ([] if target is db else [target]), crowd.seed, crashes)
    recipes = [Recipe(source, tie_breaker) for tie_breaker in (False, True)]
    with crowd:
        while not enough(crowd.transactions, killer.kills):
            for job in JOBS:
                killer.run(job)
            for recipe in recipes:
                recipe.poll()
            crowd.check()

    for job in JOBS:
        db.run(job)
    for recipe in recipes:
        recipe.poll()
    assert db.value("SELECT count(*) FROM tidemark.sync_run WHERE status = 'running'") == 0
    truth = dict(source.database.rows("SELECT id, v FROM t"))
    return Outcome(crowd.transactions, killer.kills, len(truth), *compare(source, target),
                   *(recipe.lost(truth) for recipe in recipes))


def extra_reading(db: Database, source: Source, crowd: Crowd, seconds: float) -> dict[str, float]:
    """Rows read for each row written, polling twice a second with nothing killed."""
    create_jobs(db, source, db, None)
    read = dict.fromkeys(JOBS, 0)

    def poll() -> None:
        for job in JOBS:
            read[job] += db.run(job)["rows_read"]

    with crowd:
        for _ in range(int(seconds * 2)):
            due = time.monotonic() + 0.5
            poll()
            time.sleep(max(0, due - time.monotonic()))
    poll()
    assert compare(source, db) == (0, 0)
    return {job: rows / crowd.versions for job, rows in read.items()}
