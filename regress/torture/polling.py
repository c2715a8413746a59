"""A polled mirror and queue, while their workers, their source and their server are killed.

Nothing here runs a job or wakes a worker. Both must come back by themselves each time.
"""

import random
import time
from dataclasses import dataclass
from typing import Any, Callable

from support import Cluster, Database, wait_until
from support.jobs import workers
from support.polling import await_poll, edit
from support.queues import Queue

from . import mirror, queue
from .killer import Killer
from .writers import Crowd

SETTINGS: dict[str, Any] = {"shared_preload_libraries": "tidemark", "tidemark.retry_delay": "10ms"}


@dataclass
class Outcome:
    books: mirror.Outcome
    queue: queue.Outcome


class PollKiller(Killer):
    def end_worker(self, _: int) -> None:
        if pids := workers(self.db):
            self.end_backend(self.random.choice(pids))

    def strike(self) -> None:
        """Strikes a poller in the middle of a poll, if it finds one."""
        for _ in range(100):
            if pids := self.db.column(
                    "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND "
                    "backend_type = 'tidemark poller' AND state = 'active'"):
                (self.end_worker if self.random.random() < 0.1 else self.choose())(pids[0])
                self.kills += 1
                return
            time.sleep(0.005)


def torture(home: Cluster, away: Cluster, seed: int, enough: Callable[[int, int], bool]) -> Outcome:
    """`home` must have SETTINGS. Both servers are crashed, so no one else may be using them."""
    db: Database = home.create_database()
    source: Any = away.create_database(tidemark=False)
    source.role = db.link("source", source, ["ALL"])
    books = mirror.Books(source, "source")
    db.sql("CREATE SCHEMA copy; CREATE SEQUENCE calls")
    mirror.create_mirror(db, books, db, batch_size=5)
    tasks = Queue(db, source, "source")
    tasks.handler(queue.HANDLER)
    tasks.create(poll_interval="20 ms", batch_size=10)
    edit(db, "books", poll_interval="20 ms", exclude=["order_queue"], parallelism=2)

    killer, chance = PollKiller(db.session(), [source], seed, crashes=True), random.Random(seed)
    outcome = mirror.Outcome(0, 0, 0, 0, 0)
    while not outcome.audits or not enough(outcome.transactions, killer.kills):
        with Crowd(books, chance.getrandbits(32), 0.3, 0.05, 0.02, writer=mirror.Clerk) as crowd:
            if not outcome.audits:
                killer.strike()
                await_poll(db, "books")
            with mirror.Auditor(db, "copy.") as auditor:
                for _ in range(chance.randint(2, 8)):
                    tasks.add(chance.randint(1, 30), first=1 + (source.value(
                        "SELECT max(id) FROM order_queue") or 0))
                    time.sleep(chance.uniform(0, 0.2))
                    killer.strike()
        for server in home, away:
            if not outcome.audits or chance.random() < 0.15:
                server.crash()
                killer.kills += 1
        await_poll(db, "books")
        outcome.transactions += crowd.transactions
        outcome.audits += auditor.audits
        outcome.wrong_audits += auditor.wrong
        outcome.wrong_rows += mirror.wrong_rows(books, db)
    outcome.kills = killer.kills
    wait_until(lambda: not tasks.pending() and set(tasks.states()) <= {"done", "dead"}, "the queue")
    return Outcome(outcome, queue.audit(tasks, killer.kills, 0))
