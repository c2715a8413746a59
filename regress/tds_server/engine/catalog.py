"""Tables, views and sequences.

Each is a PostgreSQL relation under a made-up name, and its T-SQL description is that relation's
comment. So the catalog commits and rolls back with the transaction.
"""

from __future__ import annotations

import hashlib
import json
import secrets
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Iterator, NamedTuple

from ..errors import SqlError, unsupported
from ..sqltypes import SqlType, find_collation, quote
from ..tsql.nodes import ObjectName
from .instance import Database

if TYPE_CHECKING:
    from .session import Session

ROW_ID = "row_id"
FIRST_OID = 16384  # PostgreSQL's built-in objects have lower ones
OBJECT_PERMISSIONS = (
    "select",
    "insert",
    "update",
    "delete",
    "alter",
    "references",
    "view definition",
    "view change tracking",
)


@dataclass
class Default:
    id: int
    name: str
    definition: str


@dataclass
class Column:
    id: int
    name: str
    type: SqlType
    nullable: bool = True
    identity: bool = False
    computed: bool = False
    default: Default | None = None
    period: int = 0  # as generated_always_type
    hidden: bool = False
    masked: bool = False
    encrypted: bool = False

    @property
    def physical(self) -> str:
        return f"column{self.id}"


@dataclass
class Index:
    id: int
    name: str
    kind: str
    physical: str
    columns: list[tuple[int, bool]]  # a column's id, and whether it descends
    included: list[int]
    filter: str | None
    constraint_id: int = 0  # the object_id of a PRIMARY KEY or UNIQUE constraint

    @property
    def column_ids(self) -> list[int]:
        return [id for id, _ in self.columns]

    def can_be_referenced_as(self, ids: list[int]) -> bool:
        return self.kind != "index" and not self.filter and set(self.column_ids) == set(ids)


@dataclass
class ForeignKey:
    id: int
    name: str
    columns: list[int]
    referenced: str  # PostgreSQL's name for the parent table
    referenced_columns: list[int]
    on_delete: str  # no action, cascade, set null or set default
    on_update: str
    disabled: bool = False
    trusted: bool = True

    def action(self, verb: str) -> str:
        return self.on_delete if verb == "DELETE" else self.on_update


@dataclass
class Check:
    id: int
    name: str
    condition: str  # in PostgreSQL's SQL
    disabled: bool = False
    trusted: bool = True

    @property
    def physical(self) -> str:
        return f"check_{self.id}"


class Part(NamedTuple):
    """An object that belongs to a table: a constraint or a trigger."""

    id: int
    name: str
    type_code: str


@dataclass
class Trigger:
    id: int
    name: str
    verbs: list[str]
    body: str
    disabled: bool = False


@dataclass
class Tracking:
    id: int  # the side table's object_id
    physical: str  # PostgreSQL's name for the side table
    tracks_columns: bool


@dataclass
class Table:
    kind: str  # table, view or sequence
    database: str
    schema: str
    name: str
    physical: str
    id: int = 0
    columns: list[Column] = field(default_factory=list)
    indexes: list[Index] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    triggers: list[Trigger] = field(default_factory=list)
    definition: str = ""
    cached: bool = False
    memory_optimized: bool = False
    predicate: str = ""  # of a security policy, which is listed but filters nothing
    tracking: Tracking | None = None

    @property
    def is_temporary(self) -> bool:
        return self.name[0] in "#@"

    @property
    def type_code(self) -> str:
        return {"table": "U", "view": "V", "sequence": "SO"}[self.kind]

    @property
    def primary_key(self) -> list[Column]:
        keys = [each.column_ids for each in self.indexes if each.kind == "primary key"]
        return self.columns_numbered(keys[0]) if keys else []

    def column(self, name: str) -> Column:
        for column in self.columns:
            if column.name.lower() == name.lower():
                return column
        raise SqlError(207, f"Invalid column name '{name}'.")

    @property
    def identity(self) -> Column | None:
        return next((each for each in self.columns if each.identity), None)

    def columns_numbered(self, ids: list[int]) -> list[Column]:
        return [column for id in ids for column in self.columns if column.id == id]

    def foreign_key(self, name: str) -> ForeignKey | None:
        return next((each for each in self.foreign_keys if each.name.lower() == name.lower()), None)

    def triggers_on(self, verb: str) -> list[Trigger]:
        return [each for each in self.triggers if verb in each.verbs and not each.disabled]

    def names(self) -> dict[str, str]:
        parts: list[Column | Index | Check] = [*self.columns, *self.indexes, *self.checks]
        return {each.physical: each.name for each in parts}

    def parts(self) -> Iterator[Part]:
        for index in self.indexes:
            if index.constraint_id:
                code = "UQ" if index.kind == "unique" else "PK"
                yield Part(index.constraint_id, index.name, code)
        yield from (Part(each.id, each.name, "C") for each in self.checks)
        yield from (Part(each.id, each.name, "F") for each in self.foreign_keys)
        yield from (Part(each.id, each.name, "TR") for each in self.triggers)
        for column in self.columns:
            if column.default:
                yield Part(column.default.id, column.default.name, "D")

    def has_part(self, name: str) -> bool:
        return any(each.name.lower() == name.lower() for each in self.parts())


def _load(id: int, comment: str) -> Table:
    def column(saved: dict[str, Any]) -> Column:
        saved["type"]["collation"] = find_collation(saved["type"]["collation"]["name"])
        saved["type"] = SqlType(**saved["type"])
        saved["default"] = saved["default"] and Default(**saved["default"])
        return Column(**saved)

    saved = json.loads(comment)
    return Table(
        **saved
        | {
            "id": id,
            "columns": [column(each) for each in saved["columns"]],
            "indexes": [Index(**each) for each in saved["indexes"]],
            "checks": [Check(**each) for each in saved["checks"]],
            "foreign_keys": [ForeignKey(**each) for each in saved["foreign_keys"]],
            "triggers": [Trigger(**each) for each in saved["triggers"]],
            "tracking": saved["tracking"] and Tracking(**saved["tracking"]),
        }
    )


class Catalog:
    def __init__(self, session: Session) -> None:
        self.session = session

    def describe_new(self, kind: str, name: ObjectName) -> Table:
        """Says where an object of this name is, or would be."""
        if len(name) > 3:
            raise unsupported("linked servers")
        database_name, schema, own = ("", "", *name)[-3:]
        if own[0] in "#@":
            database, space, schema = self.session.instance.database("tempdb"), "pg_temp", "dbo"
        else:
            database = self.session.instance.database(database_name or self.session.database.name)
            space, schema = f"db{database.id}", schema or "dbo"
        digest = hashlib.md5(ascii((schema.lower(), own.lower())).encode()).hexdigest()[:16]
        return Table(
            kind, database.name, database.find_schema(schema) or schema, own, f"{space}.t{digest}"
        )

    def _read(self, condition: str) -> list[Table]:
        rows = self.session.backend.rows(
            "SELECT objoid::int, description FROM pg_description "
            f"WHERE classoid = 'pg_class'::regclass AND {condition} ORDER BY 1"
        )
        return [_load(*row) for row in rows]

    def find(self, name: ObjectName) -> Table | None:
        if len(name) == 3 and name[0] and name[0].lower() not in self.session.instance.databases:
            return None
        found = self._read(f"objoid = to_regclass('{self.describe_new('table', name).physical}')")
        return found[0] if found else None

    def require(self, name: ObjectName) -> Table:
        if table := self.find(name):
            return table
        if name[0].startswith("@"):
            raise SqlError(1087, f'Must declare the table variable "{name[0]}".', 15)
        raise SqlError(208, f"Invalid object name '{'.'.join(name)}'.")

    def referenced_by(self, key: ForeignKey) -> Table:
        return self._read(f"objoid = '{key.referenced}'::regclass")[0]

    def references_to(self, table: Table) -> list[tuple[Table, ForeignKey]]:
        """The foreign keys that refer to the table, each with the table that has it."""
        if table.is_temporary:
            return []
        mention = quote(f'"referenced": "{table.physical}"')
        return [
            (child, key)
            for child in self._read(f"objoid >= {FIRST_OID} AND strpos(description, {mention}) > 0")
            for key in child.foreign_keys
            if key.referenced == table.physical
        ]

    def refuse_taken_name(self, name: str, table: Table) -> None:
        """The tables of a schema, their constraints and their triggers share one set of names."""
        mention = quote(f'"name": {json.dumps(name)}'.lower())
        others = [] if table.is_temporary else [
            each
            for each in self._read(
                f"objoid >= {FIRST_OID} AND strpos(lower(description), {mention}) > 0"
            )
            if (each.database, each.schema) == (table.database, table.schema)
        ]
        if table.has_part(name) or any(
            each.name.lower() == name.lower() or each.has_part(name) for each in others
        ):
            raise SqlError(2714, f"There is already an object named '{name}' in the database.")

    def name_constraint(self, given: str | None, prefix: str, table: Table) -> str:
        if not given:
            return f"{prefix}__{table.name[:8]}__{secrets.token_hex(4).upper()}"
        self.refuse_taken_name(given, table)
        return given

    def new_object_id(self) -> int:
        """For an object that is no PostgreSQL relation."""
        return int(self.session.backend.evaluate("nextval('tds.object_id')"))

    def owns(self, table: Table) -> bool:
        """An object belongs to the owner of its schema."""
        owners = self.session.instance.database(table.database).schema_owners
        return table.is_temporary or owners.get(table.schema) is self.session.login

    def permits(self, permission: str, table: Table) -> bool:
        database = self.session.instance.database(table.database)
        return self.owns(table) or self.session.login.may(permission, database, table.physical)

    def shows_definitions(self, table: Table) -> bool:
        """Those of its defaults and triggers."""
        return self.permits("view definition", table) or self.permits("alter", table)

    def _is_visible(self, table: Table) -> bool:
        """The catalog shows a login only what it has some right to."""
        return any(self.permits(each, table) for each in OBJECT_PERMISSIONS)

    def find_visible(self, name: ObjectName) -> Table | None:
        table = self.find(name)
        return table if table and self._is_visible(table) else None

    def tables(self, database: Database) -> list[Table]:
        space = (
            "pg_my_temp_schema()"
            if database.name == "tempdb"
            else f"to_regnamespace('db{database.id}')"
        )
        return self._read(
            "objoid = ANY (ARRAY(SELECT objid FROM pg_depend "
            f"WHERE refclassid = 'pg_namespace'::regclass AND refobjid = {space}))"
        )

    def visible(self, database: Database) -> list[Table]:
        return [table for table in self.tables(database) if self._is_visible(table)]

    def save(self, table: Table) -> None:
        comment = quote(json.dumps(asdict(table), default=lambda _: None))
        kind = "SEQUENCE" if table.kind == "sequence" else "TABLE"
        self.session.backend.execute(f"COMMENT ON {kind} {table.physical} IS {comment}")
