"""The model of a mirror: tables that refer to one another at random, with a random history.

The model is short, since a mirror promises so much. A run that is left alone succeeds, and makes
the copy equal to the source. After the first load, a run that is struck does that or nothing.

Only the target has the constraints. So the source can go from any valid state to any other, as one
with deferred constraints could.
"""

from dataclasses import dataclass
from itertools import count
from random import Random
from typing import Any

from support import SqlError

from .draw import BLOWS, pick
from .execute import BLOW_STATES
from .model import require
from .report import failure_of_play
from .servers import Servers

# From this seed on, mirrors may also be polled, or have parallel writers.
FIRST_LATER_SEED = 1001

IDS = range(1, 9)
CODES = range(101, 109)
KINDS: dict[str, float] = {"local": 6, "postgresql": 4, "sqlserver": 0.5}
CLAUSES: dict[str, float] = {
    "": 5, "ON DELETE CASCADE": 3, "ON DELETE SET NULL": 1, "ON DELETE RESTRICT": 1,
    "ON UPDATE CASCADE": 1, "ON DELETE CASCADE ON UPDATE CASCADE": 1, "DEFERRABLE": 1,
    "DEFERRABLE INITIALLY DEFERRED": 1}

# A row is its code, its value, and then what each of its table's References holds.
Row = tuple[int | None, ...]
State = list[dict[int, Row]]


@dataclass
class Reference:
    parent: int
    column: str  # id or code
    null: str  # NULL or NOT NULL
    clause: str


@dataclass
class Table:
    name: str
    capture: str  # or "watermark"; or "keyless", if nothing refers to it
    code: str  # that column's constraints on the target
    references: list[Reference]


def draw_tables(random: Random, target: str) -> list[Table]:
    captures = {"auto": 4.0, "compare": 2, "watermark": 2, "keyless": 1}
    codes = {"NULL": 1.0, "NOT NULL": 2, "NOT NULL UNIQUE": 4}
    tables = [Table(f"t{n}", pick(random, captures) if n else "auto", pick(random, codes), [])
              for n in range(random.randint(2, 4))]
    for table in tables:
        for _ in range(pick(random, {0: 2, 1: 5, 2: 2})):
            parent = random.choice([n for n, each in enumerate(tables)
                                    if each.capture != "keyless"])
            by_code = "UNIQUE" in tables[parent].code and random.random() < 0.25
            clause = "" if target == "sqlserver" else pick(random, CLAUSES)
            takes_null = "SET NULL" in clause or random.random() < 0.5
            table.references.append(Reference(parent, "code" if by_code else "id",
                                              "NULL" if takes_null else "NOT NULL", clause))
    return tables


def vary(random: Random, tables: list[Table], old: State) -> State:
    """Changes a few rows, and then mends the references that have lost their rows."""
    state = [dict(rows) for rows in old]
    for _ in range(random.choice([1, 2, 4, 8])):
        n = random.randrange(len(tables))
        rows, one, other = state[n], random.choice(IDS), random.choice(IDS)
        free = [code for code in CODES if code not in {row[0] for row in rows.values()}]
        unset = (0,) * len(tables[n].references)
        if one not in rows:
            rows[one] = (random.choice(free), 0, *unset)
        elif other not in rows and random.random() < 0.5:
            rows[other] = rows.pop(one)
        elif other in rows and random.random() < 0.4:
            rows[one], rows[other] = ((rows[a][0], *rows[b][1:])
                                      for a, b in [(other, one), (one, other)])
        elif random.random() < 0.5 and len(rows) > 1:
            del rows[one]
        else:
            rows[one] = (rows[one][0], random.randrange(9),
                         *random.choice([unset, rows[one][2:]]))
    for table, rows in zip(tables, state):
        for place, reference in enumerate(table.references, start=2):
            parents = state[reference.parent]
            values: list[int | None] = [id if reference.column == "id" else row[0]
                                        for id, row in parents.items()]
            values += [None] * (reference.null == "NULL")
            for id, row in rows.items():
                if row[place] not in values:
                    rows[id] = (*row[:place], random.choice(values), *row[place + 1:])
    return state


class Play:
    def __init__(self, servers: Servers, seed: int) -> None:
        self.servers, self.db, self.random = servers, servers.db, Random(seed)
        self.source_kind, self.target_kind = pick(self.random, KINDS), pick(self.random, KINDS)
        self.source = servers.session(self.source_kind, "source")
        self.target = servers.session(self.target_kind, "target")
        self.tables = draw_tables(self.random, self.target_kind)
        self.schema = "copy" if self.target_kind == "local" else (
            "dbo" if self.target_kind == "sqlserver" else "public")
        self.state: State = [{} for _ in self.tables]
        self.stamps = count(1)
        self.log: list[str] = []
        self.is_polled = seed >= FIRST_LATER_SEED and self.random.random() < 0.5
        self.writers = 2 if seed >= FIRST_LATER_SEED and self.target_kind == "local" else 1

    def send(self, session: Any, label: str, statement: str) -> None:
        self.log.append(f"{label}: {statement};")
        session.sql(statement)

    def create_tables(self) -> None:
        if self.target_kind == "local":
            self.send(self.target, "target", "CREATE SCHEMA copy")
        for table in self.tables:
            id = "id int NOT NULL" + " PRIMARY KEY" * (table.capture != "keyless")
            stamp = ", stamp int NOT NULL" * (table.capture == "watermark")
            columns = [f", r{n} int {each.null}" for n, each in enumerate(table.references)]
            self.send(self.source, "source", f"CREATE TABLE {table.name} "
                      f"({id}, code int, v int{''.join(columns)}{stamp})")
            self.send(self.target, "target", f"CREATE TABLE {self.schema}.{table.name} "
                      f"({id}, code int {table.code}, v int{''.join(columns)}{stamp})")
            if self.source_kind == "sqlserver" and table.capture == "auto":
                self.servers.database("sqlserver", "source").track(table.name)
        for table in self.tables:
            for n, each in enumerate(table.references):
                self.send(self.target, "target",
                          f"ALTER TABLE {self.schema}.{table.name} "
                          f"ADD CONSTRAINT {table.name}_r{n} FOREIGN KEY (r{n}) "
                          f"REFERENCES {self.schema}.t{each.parent} ({each.column}) {each.clause}")

    def create_mirror(self) -> None:
        source, target = ("NULL" if kind == "local" else f"'{kind}_{end}'" for kind, end in
                          [(self.source_kind, "source"), (self.target_kind, "target")])
        self.send(self.db, "tidemark", (
            f"SELECT tidemark.create_mirror('all', {source}, {target}, "
            f"target_schema => '{self.schema}', watermarks => '{{stamp}}', max_delete_share => 1, "
            f"parallelism => {self.writers}, batch_size => {self.random.choice(['NULL', 1, 2])}, "
            f"on_bad_row => '{self.random.choice(['fail', 'reject'])}')"))
        for table in self.tables:
            if table.capture == "compare":
                self.send(self.db, "tidemark", "UPDATE tidemark.sync_job SET capture = 'compare' "
                          f"WHERE name LIKE '%.{table.name}'")

    def write(self, new: State) -> None:
        statements = []
        for table, before, after in zip(self.tables, self.state, new):
            for id in sorted(before.keys() | after.keys()):
                if id in before and before[id] != after.get(id):
                    statements.append(f"DELETE FROM {table.name} WHERE id = {id}")
                if id in after and before.get(id) != after[id]:
                    row = (id, *after[id], *[next(self.stamps)] * (table.capture == "watermark"))
                    statements.append(f"INSERT INTO {table.name} VALUES {row}"
                                      .replace("None", "NULL"))
        self.send(self.source, "source", "; ".join(["BEGIN TRANSACTION", *statements, "COMMIT"]))
        self.state = new

    def look(self) -> State:
        copies = [self.target.rows(f"SELECT * FROM {self.schema}.{table.name}")
                  for table in self.tables]
        state = [{row[0]: tuple(row[1:3 + len(table.references)]) for row in rows}
                 for table, rows in zip(self.tables, copies)]
        require(list(map(len, state)) == list(map(len, copies)), "a row is there twice", copies)
        return state

    def constraints(self) -> list[tuple[Any, ...]]:
        return [] if self.target_kind == "sqlserver" else sorted(self.target.rows(
            "SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint "
            "WHERE connamespace = %s::regnamespace AND conname ~ '^t[0-9]'", self.schema))

    def run(self, blow: str | None) -> bool:
        """Returns whether it succeeded."""
        if blow:
            at = self.random.randint(1, 12)
            self.log.append(f"-- the next run gets the blow {blow} at its write {at}")
            self.servers.light_fuse(blow, at)
        try:
            if self.is_polled and not blow:
                self.log.append("-- a poll")
                sqlstate, message = self.servers.poll_once("all")
                require(not sqlstate, "a poll failed", message)
            else:
                self.send(self.db, "tidemark", "CALL tidemark.run('all')")
        except SqlError as error:
            if self.db.connection.closed:
                self.db.close()
            require(blow and (error.pgcode or "08006") in BLOW_STATES[blow], "a run failed", error)
            return False
        finally:
            self.servers.put_out_fuse()
        require(not self.db.rows("SELECT 1 FROM tidemark.rejected_row WHERE loaded_at IS NULL"),
                "a good row was rejected")
        require(self.constraints() == self.first_constraints, "a constraint is missing or new")
        return True

    def play(self) -> None:
        self.create_tables()
        self.first_constraints = self.constraints()
        self.create_mirror()
        first: State = [{id: (100 + id, 0, *(0,) * len(table.references)) for id in IDS[:4]}
                        for table in self.tables]
        self.write(vary(self.random, self.tables, first))
        shown = None
        for turns_left in reversed(range(self.random.randint(4, 9))):
            struck = turns_left and self.random.random() < 0.3
            succeeded, seen = self.run(pick(self.random, BLOWS) if struck else None), self.look()
            require(seen == self.state or (not succeeded and shown in (None, seen)),
                    "the copy shows a state that it should not", f"{seen} for {self.state}")
            shown = seen if succeeded or shown else None
            self.write(vary(self.random, self.tables, self.state))

    def clean_up(self) -> None:
        self.db.sql("DELETE FROM tidemark.sync_job WHERE mirror IS NULL")
        self.db.notices.clear()
        for table in self.tables:
            self.source.sql(f"DROP TABLE {table.name}")
            for n in range(len(table.references)):
                self.target.sql(f"ALTER TABLE {self.schema}.{table.name} "
                                f"DROP CONSTRAINT {table.name}_r{n}")
        for name in ["tidemark_checkpoint", *(table.name for table in self.tables)]:
            self.target.sql(f"DROP TABLE IF EXISTS {self.schema}.{name}")
        self.db.sql("DROP SCHEMA IF EXISTS copy")


def mirror_failure(servers: Servers, seed: int) -> str | None:
    """None if the seed passes. Else the fault, and the SQL that repeats it."""
    return failure_of_play(Play(servers, seed))
