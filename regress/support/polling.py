"""Waiting for the polls of a job that has a poll_interval."""

from typing import Any

from .database import Database
from .waiting import wait_until


def await_poll(db: Database, name: str = "copy", polls: int = 1) -> None:
    """Waits until so many polls, one after another, have begun after now and have succeeded."""
    for _ in range(polls):
        now = db.value("SELECT clock_timestamp()")
        wait_until(lambda: db.value("SELECT polled_at > %s FROM tidemark.poll_status(%s)",
                                    now, name),
                   f"a poll of {name}", interval=0.005)


def edit(db: Database, name: str = "copy", **settings: Any) -> None:
    assignments = ", ".join(f"{setting} = %s" for setting in settings)
    db.sql(f"UPDATE tidemark.sync_job SET {assignments} WHERE name = %s", *settings.values(), name)


def await_failure(db: Database, name: str = "copy", words: str = "") -> None:
    wait_until(lambda: db.rows("SELECT 1 FROM tidemark.status WHERE job_name = %s AND "
                               "health = 'failing' AND strpos(detail, %s) > 0", name, words),
               f"{name} to fail with {words}")
