"""make torture T='--transactions 1000000 --kills 1000'"""

import argparse
import os
import signal
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Callable

import model.servers
from model.case import Case
from model.draw import draw
from model.mirror import mirror_failure
from model.outbox import queue_failure
from model.report import failure_of
from support import Cluster, Database, Installation
from support.mssql import WRITER, TdsServer
from support.queues import Queue

from . import captures, mirror, polling, queue, sync
from .writers import Crowd, Source

KINDS = ("local", "postgresql", "sqlserver")


class Servers:
    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack
        self.installation = stack.enter_context(Installation.temporary())
        self.home, self.away = self.cluster(), self.cluster()

    def cluster(self, **settings: Any) -> Cluster:
        return self.stack.enter_context(
            Cluster(self.installation, shared_buffers="512MB", **settings))

    def mssql(self) -> TdsServer:
        server = TdsServer(self.cluster())
        self.stack.callback(server.stop)
        return server

    def link(self, db: Database, name: str, kind: str, claims: bool = False) -> Any:
        writes = name == "target" or claims
        if kind == "local":
            return db if name == "target" else db.session()
        if kind == "sqlserver":
            return self.mssql().create_database().link(db, name, WRITER if writes else ["SELECT"])
        remote: Any = self.away.create_database(tidemark=False)
        remote.role = db.link(name, remote, ["ALL" if writes else "SELECT"])
        remote.sql(f"GRANT CREATE ON SCHEMA public TO {remote.role if writes else 'postgres'}")
        return remote

    def source(self, db: Database, kind: str) -> Source:
        return Source(self.link(db, "source", kind), None if kind == "local" else "source")


def limits(options: argparse.Namespace) -> Callable[[int, int], bool]:
    """Returns enough(transactions, kills), which also reports progress."""
    started = reported = time.monotonic()

    def enough(transactions: int, kills: int) -> bool:
        nonlocal reported
        if time.monotonic() > reported + 30:
            reported = time.monotonic()
            print(f"  {transactions:,} transactions, {kills:,} kills", flush=True)
        return bool(transactions >= options.transactions and kills >= options.kills
                    and time.monotonic() >= started + options.seconds)

    return enough


def torture_sync(servers: Servers, options: argparse.Namespace) -> bool:
    db = servers.home.create_database()
    source = servers.source(db, options.source)
    started, enough = time.monotonic(), limits(options)
    outcome = sync.torture(db, source, servers.link(db, "target", options.target),
                           Crowd(source, options.seed, slow_share=0.003, pause=0.002), enough,
                           batch_size=200, crashes=options.source != "local")
    print(f"{outcome.transactions:,} source transactions, {outcome.kills:,} kills, "
          f"{outcome.rows:,} rows, {time.monotonic() - started:.0f} s\n"
          f"rows lost by a watermark alone:          {outcome.lost_by_watermark:,}\n"
          f"rows lost by watermark and tie-breaker:  {outcome.lost_by_tie_breaker:,}\n"
          f"rows lost by tidemark's five jobs:       {outcome.lost:,}\n"
          f"rows doubled by tidemark's five jobs:    {outcome.doubled:,}", flush=True)
    return outcome.lost == outcome.doubled == 0 < outcome.lost_by_tie_breaker


def torture_captures(servers: Servers, options: argparse.Namespace) -> bool:
    db, local = servers.home.create_database(), options.source == "local"
    source = captures.Unstamped(servers.link(db, "source", options.source),
                                None if local else "source", rows=2000)
    target, started = servers.link(db, "target", options.target), time.monotonic()
    outcome = captures.torture(db, source, target, options.seed, limits(options), batch_size=200,
                               crashes=not local)
    print(f"{outcome.transactions:,} source transactions, {outcome.kills:,} kills, "
          f"{outcome.checks:,} checks of each copy, {outcome.rows:,} rows, "
          f"{time.monotonic() - started:.0f} s")
    for job, wrong in outcome.wrong.items():
        print(f"{f'rows wrong by {job}:':41}{wrong:,}", flush=True)
    return not any(outcome.wrong.values())


def torture_mirror(servers: Servers, options: argparse.Namespace) -> bool:
    """Also tortures separate jobs, briefly, to show that the audits can fail."""
    local, outcomes = options.source == "local", []
    for label, create, enough in [
            ("a mirror", mirror.create_mirror, limits(options)),
            ("separate jobs", mirror.create_separate_jobs, lambda _, kills: kills >= 50)]:
        db, started = servers.home.create_database(), time.monotonic()
        source = mirror.Books(servers.link(db, "source", options.source),
                              None if local else "source")
        outcome = mirror.torture(db, source, servers.link(db, "target", options.target),
                                 options.seed, enough, create, crashes=not local, pause=0.005)
        print(f"{label}: {outcome.transactions:,} source transactions, {outcome.kills:,} kills, "
              f"{time.monotonic() - started:.0f} s\n"
              f"audits that found the books wrong:       {outcome.wrong_audits:,} "
              f"of {outcome.audits:,}\n"
              f"rows wrong once the writers had stopped: {outcome.wrong_rows:,}", flush=True)
        outcomes.append(outcome)
    return outcomes[0].wrong_audits == outcomes[0].wrong_rows == 0 < outcomes[1].wrong_audits


def torture_queue(servers: Servers, options: argparse.Namespace) -> bool:
    db, local = servers.home.create_database(), options.source == "local"
    source = servers.link(db, "source", options.source, claims=True)
    ends = time.monotonic() + options.seconds
    outcome = queue.torture(Queue(db, source, None if local else "source"), options.seed,
                            lambda kills: kills >= options.kills and time.monotonic() >= ends,
                            crashes=not local)
    print(f"{outcome.rows:,} queue rows, {outcome.kills:,} kills, {outcome.in_doubt:,} claims left "
          f"in doubt, {outcome.dead:,} dead\n"
          f"claimed, but neither handled nor dead:   {outcome.lost:,}\n"
          f"handled twice:                           {outcome.doubled:,}\n"
          f"left unclaimed:                          {outcome.left_new:,}", flush=True)
    return outcome.lost == outcome.doubled == outcome.left_new == 0


def torture_polling(servers: Servers, options: argparse.Namespace) -> bool:
    outcome = polling.torture(servers.cluster(**polling.SETTINGS), servers.cluster(), options.seed,
                              limits(options))
    books, tasks = outcome.books, outcome.queue
    print(f"polled: {books.transactions:,} source transactions, {tasks.rows:,} queue rows, "
          f"{books.kills:,} kills\n"
          f"audits that found the books wrong:       {books.wrong_audits:,} of {books.audits:,}\n"
          f"rows wrong once the writers had stopped: {books.wrong_rows:,}\n"
          f"queue rows lost, and handled twice:      {tasks.lost:,} and {tasks.doubled:,}",
          flush=True)
    return books.wrong_audits == books.wrong_rows == tasks.lost == tasks.doubled == 0


def measure_reading(servers: Servers, options: argparse.Namespace) -> bool:
    for label, slowest in ("slow writers", 1.0), ("no slow writers", 0.0):
        db = servers.home.create_database()
        source = servers.source(db, options.source)
        crowd = Crowd(source, options.seed, slowest, pause=0.01, updates=False)
        ratios = sync.extra_reading(db, source, crowd, 30)
        print(f"rows read for each row written, {label}: "
              + ", ".join(f"{job} {ratio:.2f}" for job, ratio in ratios.items()), flush=True)
    return True


def try_seeds(failure_at: Callable[[int], str | None], label: str,
              options: argparse.Namespace) -> bool:
    ends, tried, failed = time.monotonic() + options.seconds, 0, 0
    while (tried < options.seeds or time.monotonic() < ends) and failed < options.failures:
        if failure := failure_at(options.seed + tried):
            failed += 1
            print(f"seed {options.seed + tried}: {failure}\n", flush=True)
        tried += 1
        if tried % 250 == 0:
            print(f"  {tried:,} seeds", flush=True)
    print(f"{tried:,} seeds of {label} from {options.seed}, of which {failed} failed")
    return not failed


def try_model(servers: Servers, options: argparse.Namespace) -> bool:
    stage = model.servers.Servers(servers.home, servers.away, servers.mssql())
    if options.script:
        failure = failure_of(stage, Case.parse(options.script.read_text()), shrinks=False)
        print(failure or "the script passes")
        return not failure
    return try_seeds(lambda seed: failure_of(stage, draw(seed)), "the model test", options)


def try_mirror_model(servers: Servers, options: argparse.Namespace) -> bool:
    stage = model.servers.Servers(servers.home, servers.away, servers.mssql())
    return try_seeds(lambda seed: mirror_failure(stage, seed), "the model of mirrors", options)


def try_queue_model(servers: Servers, options: argparse.Namespace) -> bool:
    stage = model.servers.Servers(servers.home, servers.away, servers.mssql())
    return try_seeds(lambda seed: queue_failure(stage, seed), "the model of queues", options)


PARTS = {"sync": torture_sync, "captures": torture_captures, "mirror": torture_mirror,
         "queue": torture_queue, "polling": torture_polling, "reading": measure_reading,
         "model": try_model, "mirror-model": try_mirror_model, "queue-model": try_queue_model}


def main() -> int:
    parser = argparse.ArgumentParser(prog="make torture T=...")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=60, help="at least this long")
    parser.add_argument("--transactions", type=int, default=0, help="at least this many")
    parser.add_argument("--kills", type=int, default=0, help="at least this many")
    parser.add_argument("--seeds", type=int, default=0, help="at least this many, of the model")
    parser.add_argument("--failures", type=int, default=1, help="end the model test after so many")
    parser.add_argument("--script", type=Path, help="the full path of a script for the model test")
    parser.add_argument("--source", choices=KINDS, default="postgresql")
    parser.add_argument("--target", choices=KINDS, default="local")
    parser.add_argument("--only", choices=PARTS)
    options = parser.parse_args()
    options.only = "model" if options.script else options.only

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.umask(0o022)
    with ExitStack() as stack:
        servers = Servers(stack)
        passed = [part(servers, options) for name, part in PARTS.items()
                  if options.only in (None, name)]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
