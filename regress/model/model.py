"""What any job owes its target, by the manual. Nothing here knows of SQL, or of the C code.

After each call to tidemark, the model is shown the target and the outstanding rejects. It judges
the change from what it saw last: first that no harm was done, however the call ended, then that
an error had a cause, and then that a call that succeeded did all its duty.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from .case import FILTERS, TOO_MANY, Line, RetryRejects, Row, Run, Setup
from .source import Changes, Rows, Source

# Rejects for a foreign key or a unique index, which each run tries again by itself.
CONFLICTS = ("23503", "23505")


class Fault(Exception):
    """The product did what the model forbids. `kind` is the same for all cases of one fault."""

    def __init__(self, kind: str, detail: object = "") -> None:
        super().__init__(f"{kind}: {detail}")
        self.kind = kind


def require(condition: object, kind: str, detail: object = "") -> None:
    if not condition:
        raise Fault(kind, detail)


class Held(NamedTuple):
    """A row of the target. It has `ended` if it is flagged, or is a past version."""

    id: int
    row: Row
    began: Any = None
    ended: Any = None


class Reject(NamedTuple):
    id: int
    row: Row  # without its stamp
    sqlstate: str


@dataclass
class Seen:
    """The target's rows, and the outstanding rejects."""

    rows: list[Held] = field(default_factory=list)
    rejects: set[Reject] = field(default_factory=set)

    @property
    def ids(self) -> set[int]:
        return {each.id for each in self.rows} | {each.id for each in self.rejects}


class Outcome(NamedTuple):
    """How a call ended. `struck` means by the blow that the case dealt it."""

    sqlstate: str | None = None
    message: str = ""
    struck: bool = False


class Duty(NamedTuple):
    """The ids that a call must load, and whether it must or may remove the rows that are gone."""

    loads: set[int]
    removes: bool
    may_remove: bool


class Model(ABC):
    def __init__(self, setup: Setup) -> None:
        self.setup, self.source, self.seen = setup, Source(setup), Seen()
        self.owed: set[int] = set()  # changed since a run last read them
        self.parked: set[int] = set()  # rejected for their own values, and unchanged since
        self.interrupted = False  # the last run failed
        self.has_loaded = False  # some run has succeeded
        self.caught_up = False  # no row is pending
        self.runs_to_settle = 2  # see unsettled
        self.offered: Rows = {}  # the wanted rows, as they were when last read or written
        self.raced: Changes = {}  # for each row that changed during this call, what it was

    @property
    def wanted(self) -> Rows:
        """The source as the job sees it."""
        passes = FILTERS[self.setup.filter]
        return {id: row._replace(stamp=None) if self.setup.mapping == "no stamp" else row
                for id, row in self.source.rows.items() if passes(id, row)}

    @property
    def unsettled(self) -> bool:
        """Whether a watermark's latest rows are not yet settled by the next run.

        A transaction may end between a mirror's snapshot and its list of those that are open. So
        there a row is settled only by the run after the one that has read it. A first run also
        doubts the transactions that were about to begin, which takes one more.
        """
        doubts = self.setup.mirrored and self.setup.watermark not in (None, "rowversion")
        return bool(self.source.open) or (doubts and self.runs_to_settle > 0)

    def is_bad(self, row: Row) -> bool:
        return bool(self.setup.limit) and row.qty == TOO_MANY

    def rejected(self, seen: Seen) -> dict[int, str]:
        """The SQLSTATE of each id that is recorded as the source has it now."""
        wanted = self.wanted
        return {id: sqlstate for id, row, sqlstate in seen.rejects
                if id in wanted and wanted[id][:3] == row[:3]}

    def committed(self, changes: Changes) -> None:
        self.owed |= changes.keys()
        self.parked -= changes.keys()
        self.caught_up &= not changes
        self.runs_to_settle = max(self.runs_to_settle, 2 if self.setup.mirrored else 1)

    def raced_since(self, earlier: Rows, written: Container[int]) -> None:
        """The source has changed in the middle of a run, from `earlier`.

        A row that was written has a new stamp, even if the job does not copy that.
        """
        wanted = self.wanted
        self.raced = {id: earlier.get(id) for id in {*earlier, *wanted}
                      if earlier.get(id) != wanted.get(id) or id in written}

    def edited(self, **settings: Any) -> None:
        self.setup = replace(self.setup, **settings)

        # A row that a new filter lets in may lie beyond the checkpoint.
        self.caught_up &= not settings.keys() & {"capture", "filter"}
        if settings.keys() & {"capture", "filter"}:
            self.runs_to_settle = 2

    def checkpoint_reset(self) -> None:
        self.owed |= self.source.rows.keys()
        self.offered = {}
        self.caught_up, self.runs_to_settle = False, 2

    def damaged(self, seen: Seen) -> None:
        self.owed -= {held.id for held in set(self.seen.rows) - set(seen.rows)}
        self.seen = seen

    def duty(self, step: Line) -> Duty:
        setup, wanted = self.setup, self.wanted.keys()
        removes = setup.on_delete != "ignore" or setup.mode == "replace"
        if isinstance(step, RetryRejects):
            return Duty(self.rejected(self.seen).keys() - self.owed, False, removes)
        if not isinstance(step, Run):
            return Duty(set(wanted) if self.caught_up else set(), self.caught_up, True)
        if not setup.stamp and not setup.capture:
            return Duty(set(wanted), removes, removes)

        # A check for deletes loads the rows that the target lacks, but leaves rejects to a retry.
        lacking = (wanted - {held.id for held in self.seen.rows if not held.ended}
                   - {each.id for each in self.seen.rejects})
        conflicts = {id for id, state in self.rejected(self.seen).items() if state in CONFLICTS}

        # A row that the target lacks counts as pending until it is settled.
        settled = not self.unsettled and setup.watermark != "date"

        # Change Tracking gives the deletes itself, so no comparison of keys finds such a row.
        logged = setup.source == "sqlserver" and setup.capture in ("change_tracking", "auto")

        # compare goes by values, so a write that leaves them as they were is none.
        same = {id for id, row in self.offered.items() if self.wanted.get(id) == row}
        owed = self.owed - same if setup.capture in ("compare", "auto") else self.owed
        loads = owed | conflicts | (lacking if removes and settled and not logged else set())

        # Unlike a watermark, a capture goes back for the rows that a new filter lets in.
        loads |= wanted - self.offered.keys() if setup.capture else set()
        return Duty(wanted & loads - self.parked, removes, removes)

    def may_wait(self, step: Line) -> set[int]:
        """The ids that a call may leave to a later run."""
        return set(self.raced)

    def called(self, step: Line, outcome: Outcome, seen: Seen) -> None:
        """Judges a run, a retry of rejects or a repair."""
        self.judge(step, outcome, seen)
        wanted = self.wanted
        self.parked |= {id for id in self.rejected(seen) if self.is_bad(wanted[id])}
        self.parked &= {each.id for each in seen.rejects}
        right = {held.id for held in seen.rows
                 if not held.ended and wanted.get(held.id) == held.row}
        self.owed -= right
        self.offered |= {id: wanted[id] for id in right}
        if isinstance(step, Run):
            self.interrupted = outcome.sqlstate is not None
            self.has_loaded |= not self.interrupted
            if not self.interrupted:
                self.offered = dict(wanted)
            elif not self.setup.capture:
                self.offered |= wanted
            # Today's rows are not settled while the watermark is a date.
            self.caught_up = not (self.interrupted or self.unsettled or self.raced
                                  or self.setup.watermark == "date")
            self.owed &= wanted.keys() if self.interrupted else self.may_wait(step)
            self.runs_to_settle -= not (self.interrupted or self.raced)
        lost = self.seen.ids - seen.ids
        self.offered = {id: row for id, row in self.offered.items()
                        if id not in lost - wanted.keys() and id not in self.raced}
        self.seen, self.raced = seen, {}

    def would_harm(self, mode: str) -> bool:
        """Whether a run in this mode would overwrite rows that the target keeps apart."""
        ids = [held.id for held in self.seen.rows]
        if self.setup.mode == "append":
            return mode in ("upsert", "history") and len(ids) > len(set(ids))
        changes_kind = (mode == "history") != (self.setup.mode == "history")
        return bool(ids) and self.setup.keyed and changes_kind

    def refused(self, outcome: Outcome, seen: Seen) -> None:
        """Judges a run in a mode that would harm the target."""
        require(Counter(seen.rows) == Counter(self.seen.rows), "the wrong mode changed the target")
        require(outcome.sqlstate, "the wrong mode was not refused")

    def judge_error(self, outcome: Outcome, has_cause: bool) -> None:
        if outcome.sqlstate and not outcome.struck:
            require(has_cause and outcome.sqlstate[:2] in ("22", "23"),
                    f"unexpected error {outcome.sqlstate}", outcome.message)

    def judge_unloaded(self, id: int, can_load: bool, seen: Seen) -> None:
        """A call has succeeded without loading a row that it had to."""
        detail = f"{id}: {self.wanted[id]}"
        require(id in self.rejected(seen), "a row is missing or stale", detail)
        require(not can_load, "a good row is left rejected", detail)

    @abstractmethod
    def judge(self, step: Line, outcome: Outcome, seen: Seen) -> None:
        """Raises a Fault unless the call could take the target from self.seen to `seen`."""

    @abstractmethod
    def judge_verify(self, missing: int, different: int, extra: int, pending: int) -> None:
        """Raises a Fault unless these are the counts for self.seen."""
