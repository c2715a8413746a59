"""Ends a run at a random moment, in a random way."""

import os
import random
import signal
import time
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable

from support import Database, SqlError
from support.mssql import MsDatabase


def children(pid: int) -> list[int]:
    try:
        return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))
    except OSError:
        return []


class Killer:
    def __init__(self, db: Database, remotes: list[Any], seed: int, crashes: bool) -> None:
        self.db, self.remotes, self.crashes = db, remotes, crashes
        self.random = random.Random(seed)
        self.durations: dict[str, float] = {}
        self.kills = 0

    def end_backend(self, pid: int) -> None:
        self.db.sql("SELECT pg_terminate_backend(%s)", pid)

    def cancel(self, pid: int) -> None:
        self.db.sql("SELECT pg_cancel_backend(%s)", pid)

    def kill_connector(self, pid: int) -> None:
        with suppress(IndexError, ProcessLookupError):
            os.kill(self.random.choice(children(pid)), signal.SIGKILL)

    def end_remote_session(self, _: int) -> None:
        remote = self.random.choice(self.remotes)
        if isinstance(remote, MsDatabase):
            with suppress(AssertionError):
                remote.disconnect()
        else:
            remote.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                       "WHERE usename = %s", remote.role)

    def crash_server(self, pid: int) -> None:
        with suppress(ProcessLookupError):
            self.db.cluster.crash(pid)

    def choose(self) -> Callable[[int], None]:
        if self.crashes and self.random.random() < 0.02:
            return self.crash_server
        ways: list[Callable[[int], None]] = [self.end_backend, self.end_backend, self.cancel]
        ways += [self.kill_connector, self.end_remote_session] if self.remotes else []
        return self.random.choice(ways)

    def run(self, job: str) -> None:
        """Counts a kill only if it stopped the run. Any other failure is raised."""
        with self.db.session() as session:
            pid, started = session.pid, time.monotonic()
            running = session.background("CALL tidemark.run(%s)", job)
            wait([running], self.random.uniform(0, 1.2 * self.durations.get(job, 0.1)))
            struck = not running.done()
            if struck:
                self.choose()(pid)
            try:
                running.result()
                self.durations[job] = time.monotonic() - started
            except SqlError as error:
                if not struck or (error.pgcode or "08")[:2] not in ("08", "57", "40"):
                    raise
                self.kills += 1
                self.durations[job] = self.durations.get(job, 0.1) * 1.15
