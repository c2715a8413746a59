"""Producers fill a queue table, while pollers are killed at every step of their claims."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Callable

from support import Database, SqlError
from support.queues import Queue

from .killer import Killer

QUEUES = ("a", "b", "c")
PRODUCERS = 2
POISON = 97

# A sequence outlives the rollback, so a row that fails by it succeeds later.
HANDLER = f"""
    IF id % {POISON} = 0 OR nextval('calls') % 101 = 0 THEN RAISE 'refused'; END IF;
    IF nextval('calls') % 1999 = 0 THEN PERFORM pg_terminate_backend(pg_backend_pid()); END IF;"""

# Widens the moments before and after the source's commit, and that of an item's outcome.
DAWDLE = """
    CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN PERFORM pg_sleep(0.006); RETURN NULL; END $$;
    CREATE TRIGGER dawdle AFTER INSERT ON tidemark.queue_item EXECUTE FUNCTION dawdle();
    CREATE TRIGGER dawdle_too AFTER UPDATE OF finished_at ON tidemark.queue_item
        EXECUTE FUNCTION dawdle()"""


@dataclass
class Outcome:
    rows: int
    kills: int
    in_doubt: int  # kills that left a claim in doubt
    dead: int
    lost: int
    doubled: int
    left_new: int


class QueueKiller(Killer):
    def choose(self) -> Callable[[int], None]:
        blow = self.end_worker if self.random.random() < 0.15 else super().choose()

        def between_commits(pid: int) -> None:
            """The run's own process sleeps only in the triggers around a claim's commits."""
            for _ in range(200):
                if self.db.rows("SELECT 1 FROM pg_stat_activity WHERE pid = %s "
                                "AND (wait_event = 'PgSleep' OR state = 'idle')", pid):
                    break
                time.sleep(0.001)
            blow(pid)

        return between_commits if self.random.random() < 0.5 else blow

    def end_worker(self, pid: int) -> None:
        self.db.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                    "WHERE backend_type = 'tidemark queue worker' LIMIT 1")


def produce(q: Queue, number: int, seed: int, turns: threading.Semaphore,
            stop: threading.Event) -> None:
    """Takes a turn for each transaction, since a run goes on for as long as rows keep coming."""
    chance, first = random.Random(seed * PRODUCERS + number), number * 100_000_000 + 1
    with q.source.session() as session:
        while not stop.wait(chance.uniform(0, 0.05)):
            if not turns.acquire(blocking=False):
                continue
            ids = range(first, first + chance.randint(1, 20))
            first = ids.stop
            session.sql("BEGIN TRANSACTION; INSERT INTO order_queue (id, status) VALUES "
                        + ", ".join(f"({each}, 'NEW')" for each in ids))
            time.sleep(chance.uniform(0, 0.02))
            session.sql("ROLLBACK" if chance.random() < 0.1 else "COMMIT")


def poll(killer: Killer, name: str) -> bool:
    """Whether the run was left with a claim in doubt."""
    try:
        killer.run(name)
    except SqlError as error:
        # A blow that was meant for another poller may have hit this one.
        if (error.pgcode or "08")[:2] not in ("08", "57"):
            raise
    return bool(killer.db.rows("SELECT 1 FROM tidemark.queue_item "
                               "WHERE job_name = %s AND state = 'in doubt' LIMIT 1", name))


def audit(q: Queue, kills: int, in_doubt: int) -> Outcome:
    claimed = set(q.source.column("SELECT id FROM order_queue WHERE status = 'PROCESSED'"))
    dead = q.db.column("SELECT key[1]::int FROM tidemark.queue_item WHERE state = 'dead'")
    settled = q.handled() + dead
    assert set(settled) <= claimed, "a row was handled without being claimed"
    return Outcome(len(claimed), kills, in_doubt, len(dead), len(claimed.difference(settled)),
                   len(settled) - len(set(settled)), len(q.pending()))


def torture(q: Queue, seed: int, enough: Callable[[int], bool], crashes: bool) -> Outcome:
    """With `crashes`, the server of the queues is killed too, so the source must be elsewhere."""
    q.db.sql(f"CREATE SEQUENCE calls; {DAWDLE}")
    q.handler(HANDLER)
    killers = []
    for number, name in enumerate(QUEUES):
        q.create(name, batch_size=10 + 40 * number, concurrency=1 + number, retries=0)
        remotes = [q.source.session()] if q.link else []
        for remote in remotes:
            remote.role = remote.login = getattr(q.source, "role", None) or q.source.login
        killers.append(QueueKiller(q.db.session(), remotes, seed * len(QUEUES) + number, False))

    chance, stop, in_doubt, crashed = random.Random(seed), threading.Event(), 0, 0
    with ThreadPoolExecutor(PRODUCERS + len(QUEUES)) as threads:
        turns = threading.Semaphore(0)
        producers = [threads.submit(produce, q, number, seed, turns, stop)
                     for number in range(PRODUCERS)]
        try:
            while not enough(crashed + sum(killer.kills for killer in killers)):
                turns.release(chance.randint(1, 8))
                polls = [threads.submit(poll, *pair) for pair in zip(killers, QUEUES)]
                if crashes and chance.random() < 0.03:
                    crash(q.db, chance)
                    crashed += 1
                    for each in polls:
                        with suppress(SqlError):
                            each.result()
                else:
                    in_doubt += sum(each.result() for each in polls)
        finally:
            stop.set()
        for producer in producers:
            producer.result()

    for name in QUEUES * 2:
        q.run(name)
    return audit(q, crashed + sum(killer.kills for killer in killers), in_doubt)


def crash(db: Database, chance: random.Random) -> None:
    time.sleep(chance.uniform(0, 0.15))
    db.cluster.crash()
