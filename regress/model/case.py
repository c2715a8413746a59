"""A case is a Setup and a list of steps. As a script, it has one of them on each line."""

from dataclasses import dataclass, fields, replace
from typing import Any, Callable, NamedTuple

# A qty that the target refuses while it has a `limit`.
TOO_MANY = 99999

# Each filter in SQL, and in Python. The partial unique index has the first as its condition.
FILTERS: dict[str | None, Callable[[int, "Row"], bool]] = {
    "qty > 2": lambda id, row: row.qty > 2,
    "id > 3": lambda id, row: id > 3,
    None: lambda id, row: True,
}


class Row(NamedTuple):
    """A row without its id. The source gives it its stamp."""

    email: str | None = None
    boss: int | None = None
    qty: int = 5
    stamp: Any = None

    def __repr__(self) -> str:
        return f"Row{tuple(self) if self.stamp is not None else self[:3]}"


@dataclass(frozen=True, repr=False)
class Line:
    """Prints as the call that makes it, without the defaults."""

    def __repr__(self) -> str:
        given = [f"{each.name}={getattr(self, each.name)!r}" for each in fields(self)
                 if getattr(self, each.name) != each.default]
        return f"{type(self).__name__}({', '.join(given)})"


@dataclass(frozen=True, repr=False)
class Setup(Line):
    """The two tables and the job. Each default is the plainest choice, which shrinking tries."""

    source: str = "local"
    target: str = "local"
    reads: str = "table"  # or a view, or one of the queries in tables.py
    stamp: str | None = None  # the kind of watermark
    primary_key: bool = True  # whether the source table has one
    log: bool = False  # each change adds a row to the source, and none is deleted
    mapping: str | None = None  # "renamed", or "no stamp" to leave the watermark out
    masked: bool = False  # a column is excluded, email is computed, and writes are timed
    sharded: bool = False  # the target also holds the rows of another shard
    mirrored: bool = False  # the job is the one member of a mirror
    polled: bool = False  # a run that is left alone is a poll

    # Settings of the job, under their own names.
    mode: str = "upsert"
    capture: str | None = None  # with one, the stamp is a column like any other
    filter: str | None = None
    on_delete: str = "ignore"
    on_bad_row: str = "fail"
    batch_size: int | None = None
    parallelism: int = 1
    defer_indexes: bool = False

    # The target table, unless the first run creates it.
    created: bool = False
    unique: str | None = None  # an index on email, of "all" rows or "some"
    unique_if_current: bool = False  # it leaves out flagged rows and past versions
    reference: str | None = None  # boss references id, with this clause
    limit: str | None = None  # TOO_MANY breaks a "check", or does not fit the "type"
    strict: bool = False  # email takes no NULL and no spare value
    lax: bool = False  # the source does not keep to `unique` and `reference`

    @property
    def keyed(self) -> bool:
        """Whether the target has one current row for each id."""
        return self.mode in ("upsert", "history") or (self.mode == "replace" and self.primary_key)

    @property
    def watermark(self) -> str | None:
        return None if self.capture else self.stamp

    @property
    def possible(self) -> bool:
        """Whether the servers can have such tables, and the manual allows such a job."""
        ends_rows = self.mode == "history" or self.on_delete == "flag"
        known_key = self.primary_key and self.reads == "table"
        return not any([
            self.stamp == "rowversion" and self.source != "sqlserver",
            self.stamp and self.mode == "replace",
            self.log and (self.stamp != "counter" or self.primary_key or not self.keyed
                          or self.filter or self.unique or self.reference
                          or self.mapping == "no stamp"),
            not self.stamp and (self.reads == "placeholder" or self.mapping == "no stamp"),
            self.capture and (self.mode not in ("upsert", "history") or self.log
                              or self.reads == "placeholder"
                              or (self.stamp and self.mode == "history")),
            self.capture == "xmin" and (self.source == "sqlserver" or self.reads != "table"),
            self.capture == "change_tracking" and not (self.source == "sqlserver" and known_key),
            self.mode == "append" and self.on_delete != "ignore",
            self.mode == "replace" and self.on_delete == "flag",
            self.mapping == "no stamp" and self.mode != "upsert"
            and not (self.mode == "history" and known_key),
            # The newest group would wait for tomorrow.
            self.mode == "append" and self.stamp == "date" and not self.primary_key,
            self.created and (self.unique or self.reference or self.limit),
            (self.unique or self.reference) and not self.keyed,
            self.unique_if_current and not (self.unique and ends_rows),
            self.mode == "history" and self.reference,
            self.mode == "history" and self.unique and not self.unique_if_current,
            # SQL Server has no other clause for a table that references itself.
            self.target == "sqlserver" and self.reference not in (None, "ON DELETE NO ACTION"),
            # There PostgreSQL needs a deferrable constraint, as the manual says.
            self.strict and (not self.unique or self.mode == "history"
                             or self.reference not in (None, "ON DELETE NO ACTION")),
            # Rows that break a deferred constraint are loaded before the run fails.
            self.defer_indexes and self.on_bad_row == "fail" and (
                self.lax or self.filter or self.on_delete != "delete")
            and (self.unique or self.reference),
            self.lax and not (self.unique or self.reference),
            (self.masked or self.sharded) and self.mapping,
            self.sharded and (self.created or self.reference == "ON DELETE SET NULL"),
        ])

    def allows_edit(self, setting: str, value: Any) -> bool:
        """Whether the job can go on with this setting, on the target that it has."""
        edited = replace(self, **{setting: value})
        return edited.possible and (setting != "mode" or (
            {self.mode, value} == {"upsert", "replace"} and self.primary_key))

    def unique_value(self, row: Row) -> str | None:
        """What the row puts into the unique index, if anything."""
        indexed = self.unique == "all" or (self.unique == "some" and row.qty > 2)
        return row.email if indexed else None


@dataclass(frozen=True, repr=False)
class Write(Line):
    """Gives each id its row, or deletes it for None. It commits unless `session` has begun."""

    rows: dict[int, Row | None]
    session: int = 0
    stamped: bool = True


@dataclass(frozen=True, repr=False)
class Begin(Line):
    session: int


@dataclass(frozen=True, repr=False)
class End(Line):
    session: int
    commit: bool = True


@dataclass(frozen=True, repr=False)
class Run(Line):
    """At its `at`-th write to tidemark's own tables, a run gets a `blow`, or waits for a write."""

    blow: str | None = None
    meanwhile: Write | None = None
    at: int = 1


@dataclass(frozen=True, repr=False)
class RetryRejects(Line):
    pass


@dataclass(frozen=True, repr=False)
class Verify(Line):
    repair: bool = False


@dataclass(frozen=True, repr=False)
class Edit(Line):
    """Changes a setting of the job."""

    setting: str
    value: Any


@dataclass(frozen=True, repr=False)
class WrongMode(Line):
    """Runs the job once in a mode that would harm the target, and so has to be refused."""

    mode: str


@dataclass(frozen=True, repr=False)
class ResetCheckpoint(Line):
    pass


@dataclass(frozen=True, repr=False)
class LiftLimit(Line):
    """Lets the target take TOO_MANY."""


@dataclass(frozen=True, repr=False)
class Damage(Line):
    """Deletes a row of the target behind the job's back, or changes its qty."""

    id: int
    delete: bool = False


class Case(NamedTuple):
    setup: Setup
    steps: list[Line]

    def script(self) -> str:
        return "\n".join(map(repr, [self.setup, *self.steps]))

    @classmethod
    def parse(cls, script: str) -> "Case":
        setup, *steps = (eval(each.strip(), globals()) for each in script.strip().splitlines())
        return cls(setup, steps)
