"""Plays a case on real servers, and has the model judge each call to tidemark."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import singledispatchmethod
from itertools import count
from typing import Any

from support import SqlError, wait_until
from support.mssql import MsError

from . import tables
from .case import (Begin, Case, Damage, Edit, End, LiftLimit, Line, ResetCheckpoint, RetryRejects,
                   Row, Run, Setup, Verify, Write, WrongMode)
from .keyed import Keyed
from .logged import Logged
from .model import Fault, Held, Model, Outcome, Reject, Seen, require
from .servers import Servers
from .unkeyed import Unkeyed

RUN = "CALL tidemark.run('job')"

# How each blow ends a run. A transient error only leads to another attempt.
BLOW_STATES = {"terminate": ("57P01", "08006"), "cancel": ("57014",), "transient": ("40P01",)}


def plain(value: Any) -> Any:
    return bytes(value) if isinstance(value, memoryview) else value


class Player:
    def __init__(self, servers: Servers, case: Case) -> None:
        self.servers, self.case, self.db = servers, case, servers.db
        kind = Logged if case.setup.log else Keyed if case.setup.keyed else Unkeyed
        self.model: Model = kind(case.setup)
        self.source = self.model.source
        self.target = servers.session(case.setup.target, "target")
        self.name = "all" if case.setup.mirrored else "job"
        self.counter = count(1)
        self.log: list[str] = []  # the SQL that has changed something, for a person to read

    def writer(self, session: int) -> Any:
        return self.servers.session(self.case.setup.source, "source", session)

    def send(self, session: Any, label: str, *statements: str) -> None:
        for statement in statements:
            self.log.append(f"{label}: {statement};")
            session.sql(statement)

    def tidemark(self, statement: str, *values: Any) -> list[tuple[Any, ...]]:
        bound = self.db.connection.cursor().mogrify(statement, values).decode()
        self.log.append(f"tidemark: {bound};")
        return self.db.rows(statement, *values)

    def settings(self, settings: dict[str, Any], sign: str) -> tuple[Any, ...]:
        """A list of `name <sign> value`, and then its values."""
        return (", ".join(f"{name} {sign} %s" for name in settings),
                *(json.dumps(each) if isinstance(each, dict) else each
                  for each in settings.values()))

    def set_up(self) -> None:
        setup = self.case.setup
        steps = [getattr(step, "meanwhile", step) for step in self.case.steps]
        null_stamps = any(isinstance(step, Write) and not step.stamped for step in steps)
        self.send(self.writer(0), "source", *tables.create_source(setup, null_stamps))
        tracks = (setup.capture == "change_tracking"
                  or Edit("capture", "change_tracking") in self.case.steps)
        if tracks and setup.source == "sqlserver" and setup.primary_key:
            self.log.append("source: ALTER TABLE t ENABLE CHANGE_TRACKING;")
            self.servers.database(setup.source, "source").track("t")
        if not setup.created:
            self.send(self.target, "target", *tables.create_target(setup))
        if not setup.created and setup.target != "sqlserver":
            # Lifting a foreign key gives up at any lock, and only a run would try again.
            self.target.sql("ALTER TABLE copy SET (autovacuum_enabled = false)")
        given = {name: value for name, value in tables.job_settings(setup).items() if value}
        if setup.mirrored:
            self.tidemark("SELECT tidemark.create_mirror('all', %s, %s, target_schema => 'unused', "
                          "include => '{none}', max_delete_share => 1)",
                          given.get("source"), given.get("target"))
        arguments, *values = self.settings(given, "=>")
        self.tidemark(f"SELECT tidemark.create_job('job', {arguments})", *values)

    def clean_up(self) -> None:
        for session in self.source.open:
            self.writer(session).sql("ROLLBACK")
        self.db.sql("DELETE FROM tidemark.sync_job WHERE mirror IS NULL")
        self.writer(0).sql("DROP VIEW IF EXISTS v; DROP TABLE IF EXISTS t")
        self.target.sql("DROP TABLE IF EXISTS copy; DROP TABLE IF EXISTS tidemark_checkpoint")
        self.db.notices.clear()

    def look(self) -> Seen:
        names = tables.target_names(self.case.setup)
        try:
            found = self.target.dicts("SELECT * FROM copy")
        except (SqlError, MsError):
            require(self.case.setup.created and not self.model.seen.rows, "the target is gone")
            found = []
        others = [(each["id"], each["email"], each["qty"]) for each in found
                  if each.get("shard") == 2 and not each.get("valid_to", each.get("deleted_at"))]
        require(sorted(others) == tables.OTHER_SHARD * self.case.setup.sharded,
                "another shard's rows were changed", others)
        require(not any("secret" in each for each in found), "an excluded column was copied")
        rows = [Held(each[names["id"]],
                     Row(*(plain(each.get(names.get(name))) for name in Row._fields)),
                     each.get("valid_from"), each.get("valid_to") or each.get("deleted_at"))
                for each in found if each.get("shard") != 2]
        rejects = self.db.rows("""
            SELECT id, sqlstate, email, boss, qty FROM tidemark.rejected_row r,
                jsonb_to_record(payload) AS (id int, email text, boss int, qty int)
            WHERE to_jsonb(r)->>'loaded_at' IS NULL""")
        return Seen(rows, {Reject(id, Row(*row), sqlstate) for id, sqlstate, *row in rejects})

    def call(self, statement: str) -> tuple[Outcome, list[tuple[Any, ...]]]:
        try:
            return Outcome(), self.tidemark(statement)
        except SqlError as error:
            self.log.append(f"-- {str(error).splitlines()[0]}")
            if self.db.connection.closed:
                self.db.close()
            return Outcome(error.pgcode or "08006", str(error)), []

    @singledispatchmethod
    def play(self, step: Line) -> None:
        """Each kind of step has its method. One that cannot happen now does nothing."""
        raise NotImplementedError(step)

    @play.register
    def write(self, step: Write) -> None:
        session = step.session if step.session in self.source.open else 0
        if not self.source.allows(replace(step, session=session)):
            return
        rows, writer = self.source.seen_by(session), self.writer(session)
        statements = [tables.write_row(self.case.setup, id, row, id in rows,
                                       next(self.counter) if step.stamped else None)
                      for id, row in step.rows.items()]
        if not session and len(statements) > 1:
            statements = ["BEGIN TRANSACTION", *statements, "COMMIT"]
        self.send(writer, f"source {session or ''}".strip(), "; ".join(statements))
        stamps = dict(writer.rows(tables.read_stamps(self.case.setup)))
        self.model.committed(self.source.write(session, {
            id: row and row._replace(stamp=plain(stamps.get(id)))
            for id, row in step.rows.items()}))

    @play.register
    def begin(self, step: Begin) -> None:
        if step.session not in self.source.open:
            self.send(self.writer(step.session), f"source {step.session}", "BEGIN TRANSACTION")
            self.source.open[step.session] = {}

    @play.register
    def end(self, step: End) -> None:
        if step.session in self.source.open:
            self.send(self.writer(step.session), f"source {step.session}",
                      "COMMIT" if step.commit else "ROLLBACK")
            self.model.committed(self.source.end(step.session, step.commit))

    @play.register
    def run(self, step: Run) -> None:
        races = step.meanwhile and self.model.setup.keyed and not self.model.setup.log
        if step.meanwhile and races:
            outcome = self.run_during(step.meanwhile, step.at)
        elif step.blow:
            self.log.append(f"-- the next run gets the blow {step.blow} at its write {step.at}")
            self.servers.light_fuse(step.blow, step.at)
            outcome, _ = self.call(RUN)
            outcome = outcome._replace(
                struck=self.servers.put_out_fuse() and outcome.sqlstate in BLOW_STATES[step.blow])
        elif self.case.setup.polled:
            self.log.append("-- the next run is a poll")
            outcome = Outcome(*self.servers.poll_once(self.name))
        else:
            outcome, _ = self.call(RUN)
        self.model.called(step, outcome, self.look())

    def run_during(self, write: Write, at: int) -> Outcome:
        """If the run has too few writes to be held up, the write comes after it."""
        self.log.append(f"-- the next run waits at its write {at} for the statement after it")
        earlier = self.model.wanted
        with ThreadPoolExecutor(1) as thread:
            with self.servers.gate(at) as is_waiting:
                running = thread.submit(self.call, RUN)
                wait_until(lambda: running.done() or is_waiting(), interval=0.003)
                self.write(write)
            self.model.raced_since(earlier, write.rows)
            return running.result()[0]

    @play.register
    def retry_rejects(self, step: RetryRejects) -> None:
        if self.has_target():
            outcome, _ = self.call(f"SELECT * FROM tidemark.retry_rejects('{self.name}')")
            self.model.called(step, outcome, self.look())

    @play.register
    def verify(self, step: Verify) -> None:
        if not self.has_target():
            return
        outcome, counts = self.call("SELECT missing, different, extra, pending FROM "
                                    f"tidemark.verify('{self.name}', repair => {step.repair})")
        if counts:
            self.model.judge_verify(*counts[0])
        if step.repair:
            self.model.called(step, outcome, self.look())
        else:
            self.model.judge_error(outcome, has_cause=False)

    def has_target(self) -> bool:
        """Whether the target is there, with the column that flags rows if the job needs it."""
        if self.case.setup.created and not self.model.seen.rows:
            return False
        return (self.model.setup.on_delete, self.model.setup.mode) != ("flag", "upsert") or bool(
            self.target.rows(tables.find_flag_column(self.case.setup)))

    @play.register
    def edit(self, step: Edit) -> None:
        if self.model.setup.allows_edit(step.setting, step.value):
            old = self.model.setup
            self.update_job(old, replace(old, **{step.setting: step.value}))
            self.model.edited(**{step.setting: step.value})

    def update_job(self, old: Setup, new: Setup) -> None:
        was, now = tables.job_settings(old), tables.job_settings(new)
        changes = {name: now.get(name) for name in was | now if now.get(name) != was.get(name)}
        if changes:
            assignments, *values = self.settings(changes, "=")
            self.tidemark(f"UPDATE tidemark.sync_job SET {assignments} WHERE name = 'job'",
                          *values)

    @play.register
    def wrong_mode(self, step: WrongMode) -> None:
        right = self.model.setup
        wrong = replace(right, mode=step.mode)
        if wrong.possible and self.model.would_harm(step.mode):
            self.update_job(right, wrong)
            self.model.refused(self.call(RUN)[0], self.look())
            self.update_job(wrong, right)

    @play.register
    def reset_checkpoint(self, step: ResetCheckpoint) -> None:
        if self.model.setup.keyed:
            self.tidemark("SELECT tidemark.reset_checkpoint('job')")
            self.model.checkpoint_reset()

    @play.register
    def lift_limit(self, step: LiftLimit) -> None:
        if self.model.setup.limit:
            self.send(self.target, "target", tables.lift_limit(self.model.setup))
            self.model.edited(limit=None)

    @play.register
    def damage(self, step: Damage) -> None:
        rows = self.model.seen.rows
        if (not isinstance(self.model, Keyed) or not rows
                or any(each.row.boss == step.id for each in rows)):
            return
        change = "DELETE FROM copy" if step.delete else "UPDATE copy SET qty = qty + 10"
        self.send(self.target, "target", f"{change} WHERE qty BETWEEN 3 AND 9 AND "
                  f"{tables.target_names(self.case.setup)['id']} = {step.id}")
        self.model.damaged(self.look())


def execute(servers: Servers, case: Case) -> tuple[Fault | None, list[str]]:
    """Returns the first fault, if any, and the SQL that led to it."""
    player = Player(servers, case)
    try:
        player.set_up()
        for step in case.steps:
            player.play(step)
        return None, player.log
    except Fault as fault:
        return fault, player.log
    except (SqlError, MsError) as error:
        return Fault("a statement of the test failed", error), player.log
    finally:
        player.clean_up()
