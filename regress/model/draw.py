"""Draws a case from a seed. Ids and values are few, so that rows keep meeting."""

from dataclasses import replace
from random import Random
from typing import Any, Callable

from .case import (TOO_MANY, Begin, Case, Damage, Edit, End, LiftLimit, Line, ResetCheckpoint,
                   RetryRejects, Row, Run, Setup, Verify, Write, WrongMode)
from .source import Changes, Rows, Source

IDS = range(1, 13)
EMAILS = "abcdefghijklmn"

# The values of each field of a Setup, and their weights. SQL Server is rare because it is slow.
CHOICES: dict[str, dict[Any, float]] = {
    "mode": {"upsert": 9, "history": 4, "append": 3, "replace": 3},
    "source": {"local": 6, "postgresql": 3, "sqlserver": 1},
    "target": {"local": 6, "postgresql": 3, "sqlserver": 1},
    "stamp": {None: 3, "timestamp": 4, "timestamptz": 2, "counter": 3, "date": 1, "rowversion": 8},
    "reads": {"table": 5, "view": 2, "query": 2, "placeholder": 1, "nested": 1},
    "primary_key": {True: 2, False: 1},
    "log": {False: 1, True: 1},
    "capture": {None: 10, "xmin": 6, "compare": 4, "change_tracking": 30, "auto": 1},
    "mapping": {None: 4, "renamed": 1, "no stamp": 1},
    "filter": {None: 4, "qty > 2": 1, "id > 3": 1},
    "on_delete": {"ignore": 2, "delete": 3, "flag": 2},
    "on_bad_row": {"fail": 1, "reject": 1},
    "batch_size": {None: 3, 1: 2, 2: 2, 3: 1},
    "parallelism": {1: 5, 3: 1},
    "created": {False: 6, True: 1},
    "limit": {None: 3, "check": 3, "type": 1},
    "reference": {None: 6, "ON DELETE NO ACTION": 2, "ON DELETE CASCADE": 2,
                  "ON DELETE SET NULL": 0.5, "ON DELETE RESTRICT": 0.5,
                  "DEFERRABLE INITIALLY DEFERRED": 0.5},
    "unique": {None: 3, "all": 3, "some": 1},
    "unique_if_current": {False: 1, True: 2},
    "strict": {False: 2, True: 1},
    "lax": {False: 9, True: 1},
    "masked": {False: 2, True: 1},
    "sharded": {False: 2, True: 1},
    "mirrored": {False: 1, True: 1},
    "defer_indexes": {False: 1, True: 2},
    "polled": {False: 1, True: 1},
}

# These are drawn only from their seeds on, so that the published seeds before keep their cases.
FIRST_SEEDS = {"masked": 5001, "sharded": 5001, "mirrored": 5001, "defer_indexes": 10001,
               "polled": 10001}

EDITABLE: dict[str, float] = {
    "filter": 5, "on_delete": 2, "on_bad_row": 1, "batch_size": 1, "parallelism": 0.5, "mode": 1,
    "capture": 3}
BLOWS: dict[str, float] = {"terminate": 2, "cancel": 1, "transient": 1}


def pick(random: Random, weights: dict[Any, float]) -> Any:
    return random.choices(list(weights), list(weights.values()))[0]


def draw_setup(random: Random, seed: int) -> Setup:
    """Draws field by field, each among the values that are possible with those before it."""
    setup = Setup()
    for name, weights in CHOICES.items():
        if seed < FIRST_SEEDS.get(name, 0):
            continue
        choices = {value: replace(setup, **{name: value}) for value in weights}
        if name == "unique" and setup.mode == "history":
            choices = {value: replace(each, unique_if_current=bool(value))
                       for value, each in choices.items()}
        setup = pick(random, {each: weights[value] for value, each in choices.items()
                              if each.possible})
    return setup


def some_id(random: Random, rows: Rows) -> int:
    """Half of all changes go to the oldest row, so that one row lives through many things."""
    return random.choice(list(rows)[:random.choice([1, len(rows)])] or IDS)


class Application:
    """The changes that an application makes to the rows it sees. Some will prove invalid."""

    def __init__(self, random: Random, setup: Setup, rows: Rows) -> None:
        self.random, self.setup, self.rows = random, setup, rows
        self.one, self.other = some_id(random, rows), random.choice(list(rows) or IDS)
        self.row, self.other_row = rows.get(self.one, Row()), rows.get(self.other, Row())
        self.new_id = random.choice([id for id in IDS if id not in rows] or IDS)

    def email(self) -> str | None:
        taken = set() if self.setup.lax else {row.email for row in self.rows.values()}
        return self.random.choice([*[None] * (not self.setup.strict),
                                   *(each for each in EMAILS if each not in taken)])

    def boss(self) -> int | None:
        return self.random.choice([None, *(IDS if self.setup.lax else self.rows)])

    def qty(self) -> int:
        bad = self.setup.limit and self.random.random() < 0.25
        return TOO_MANY if bad else self.random.randint(1, 9)

    def hand_over(self, boss: int | None) -> Changes:
        return {id: row._replace(boss=boss) for id, row in self.rows.items()
                if row.boss == self.one and self.setup.reference}

    def insert(self) -> Changes:
        return {self.new_id: Row(self.email(), self.boss(), self.qty())}

    def update(self) -> Changes:
        column = self.random.choice(["email", "boss", "qty", "qty"])
        return {self.one: self.row._replace(**{column: getattr(self, column)()})}

    def touch(self) -> Changes:
        return {self.one: self.row}

    def delete(self) -> Changes:
        return {**self.hand_over(self.boss()), self.one: None}

    def delete_with_children(self) -> Changes:
        gone = {self.one}
        for _ in self.rows if self.setup.reference else ():
            gone |= {id for id, row in self.rows.items() if row.boss in gone}
        return dict.fromkeys(sorted(gone))

    def change_key(self) -> Changes:
        """To a job, this is also a row that is deleted and created again."""
        changes = self.hand_over(self.new_id)
        return {**changes, self.one: None, self.new_id: changes.get(self.one, self.row)}

    def move_email(self) -> Changes:
        return {self.one: self.row._replace(email=self.email()),
                self.other: self.other_row._replace(email=self.row.email)}

    def rotate_emails(self) -> Changes:
        ids = self.random.sample(list(self.rows), min(len(self.rows), self.random.randint(2, 4)))
        return {id: self.rows[id]._replace(email=self.rows[giver].email)
                for id, giver in zip(ids, ids[1:] + ids[:1])}

    def succeed(self) -> Changes:
        """A new row takes an old one's email, and becomes its boss."""
        return {self.new_id: Row(self.row.email, None, self.qty()),
                self.one: self.row._replace(email=self.email(), boss=self.new_id)}

    HABITS: dict[Callable[["Application"], Changes], float] = {
        insert: 4, update: 7, touch: 1, delete: 2, delete_with_children: 1, change_key: 2,
        move_email: 1, rotate_emails: 2, succeed: 1}


class History:
    """Each kind of event returns its steps, or none if it cannot happen now."""

    def __init__(self, random: Random, setup: Setup) -> None:
        self.random, self.source = random, Source(setup)
        self.setup = self.original = setup
        finds_rows = setup.mode != "append" or setup.primary_key
        self.has_nulls = (setup.stamp not in (None, "rowversion") and finds_rows
                          and setup.reads != "placeholder" and random.random() < 0.15)

    def write(self, habit: Callable[[Application], Changes] | None = None) -> list[Line]:
        session = self.random.choice([0, *self.source.open])
        application = Application(self.random, self.setup, self.source.seen_by(session))
        write = Write((habit or pick(self.random, Application.HABITS))(application), session,
                      stamped=not self.has_nulls or self.random.random() < 0.7)
        if not write.rows or not self.source.allows(write):
            return []
        self.source.write(session, write.rows)
        return [write]

    def begin_or_end(self) -> list[Line]:
        session = self.random.choice([1, 1, 2])
        if session not in self.source.open:
            self.source.open[session] = {}
            return [Begin(session)]
        end = End(session, commit=self.random.random() < 0.85)
        self.source.end(session, end.commit)
        return [end]

    def run(self) -> list[Line]:
        return [Run()]

    def struck_run(self) -> list[Line]:
        return [Run(pick(self.random, BLOWS), at=self.random.randint(1, 12))]

    def run_during_write(self) -> list[Line]:
        writes = self.write() if self.setup.keyed and not self.setup.log else []
        return [Run(meanwhile=each, at=self.random.randint(1, 8)) for each in writes
                if isinstance(each, Write)]

    def retry(self) -> list[Line]:
        return [RetryRejects()] if self.setup.on_bad_row == "reject" else []

    def verify(self) -> list[Line]:
        return [Verify(repair=self.random.random() < 0.7)]

    def edit(self) -> list[Line]:
        setting = pick(self.random, EDITABLE)
        now, original = getattr(self.setup, setting), getattr(self.original, setting)
        value = self.random.choice([each for each in CHOICES[setting] if each != now])
        if now != original and self.random.random() < 0.7:
            value = original
        if not self.setup.allows_edit(setting, value):
            return [WrongMode(value)] if setting == "mode" else []
        self.setup = replace(self.setup, **{setting: value})
        return [Edit(setting, value)]

    def reset(self) -> list[Line]:
        return [ResetCheckpoint()] if self.setup.keyed else []

    def lift_limit(self) -> list[Line]:
        return [LiftLimit()] if self.setup.limit else []

    def damage(self) -> list[Line]:
        return [Damage(some_id(self.random, self.source.rows), delete=self.random.random() < 0.5)]

    EVENTS: dict[Callable[["History"], list[Line]], float] = {
        write: 14, begin_or_end: 4, struck_run: 2, run_during_write: 1.5, edit: 4, retry: 1,
        verify: 1, lift_limit: 0.7, damage: 1, reset: 0.3}

    def steps(self) -> list[Line]:
        steps = []
        for _ in range(self.random.randint(2, 7)):
            steps += self.write(Application.insert)

        # Each history does without some kinds of event, so that the others meet more often.
        events = {event: weight for event, weight in self.EVENTS.items()
                  if event == History.write or self.random.random() < 0.6}
        run_share = self.random.choice([0.15, 0.3, 0.6])
        for _ in range(self.random.randint(6, 20)):
            steps += pick(self.random, events)(self)
            steps += self.run() if self.random.random() < run_share else []

        # At the end all is let through, and the job has to catch up.
        steps += [End(session) for session in self.source.open] + self.lift_limit()
        return steps + self.run() + self.retry() + [Verify()]


def draw(seed: int) -> Case:
    random = Random(seed)
    setup = draw_setup(random, seed)
    return Case(setup, History(random, setup).steps())
