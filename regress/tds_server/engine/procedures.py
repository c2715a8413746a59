"""The system procedures. Each takes its arguments by name or place, as typed values."""

import time
import zlib
from typing import Any, Callable

from ..errors import SqlError, unsupported
from ..sqltypes import NVARCHAR_MAX, from_stored
from ..translate import expressions, queries
from ..translate.scope import Field
from ..translate.values import Value, convert
from ..tsql import nodes as n
from ..tsql.statements import parse_batch, parse_declarations, parse_name
from .definitions import altering
from .executor import finish, frame, run, run_batch, send_rows
from .session import Frame, Session
from .system_views import collation_name, constant_rows

Arguments = list[tuple[str, Value]]
MAX_PARAMETERS = 2100

DESCRIPTION = """
    is_hidden bit, column_ordinal int, name sysname, is_nullable bit, system_type_id int,
    system_type_name nvarchar(256), max_length smallint, precision tinyint, scale tinyint,
    collation_name sysname, user_type_id int, user_type_database sysname, user_type_schema sysname,
    user_type_name sysname, assembly_qualified_type_name nvarchar(4000), xml_collection_id int,
    xml_collection_database sysname, xml_collection_schema sysname, xml_collection_name sysname,
    is_xml_document bit, is_case_sensitive bit, is_fixed_length_clr_type bit, source_server sysname,
    source_database sysname, source_schema sysname, source_table sysname, source_column sysname,
    is_identity_column bit, is_part_of_unique_key bit, is_updateable bit, is_computed_column bit,
    is_sparse_column_set bit, ordinal_in_order_by_list smallint, order_by_is_descending smallint,
    order_by_list_length smallint, tds_type_id int, tds_length int, tds_collation_id int,
    tds_collation_sort_id tinyint"""


def _argument(arguments: Arguments, place: int, name: str, session: Session) -> str:
    """As text; empty if it is missing."""
    for index, (given, value) in enumerate(arguments):
        if given == name if given else index == place:
            return from_stored(session.backend.evaluate(convert(value, NVARCHAR_MAX).sql) or "")
    return ""


def _run_nested(source: str, own: Frame, session: Session) -> None:
    """Options go back to what they were, and a transaction may not straddle the call."""
    names = ("options", "text_size", "isolation", "lock_timeout", "identity_insert", "database")
    saved, trancount = {name: getattr(session, name) for name in names}, session.trancount
    try:
        run_batch(source, session, own)
    finally:
        vars(session).update(saved)
    if session.trancount != trancount:
        raise SqlError(
            266,
            (
                "Transaction count after EXECUTE indicates a mismatching number of BEGIN and"
                f" COMMIT statements. Previous count = {trancount}, current count ="
                f" {session.trancount}."
            ),
        )


def _execute_string(arguments: Arguments, session: Session) -> None:
    _run_nested(_argument(arguments, 0, "", session), Frame(), session)


def _executesql(arguments: Arguments, session: Session) -> None:
    if not all(value.type.is_unicode or value.is_null for _, value in arguments[:2]):
        raise SqlError(
            214, "Procedure expects parameter '@statement' of type 'ntext/nchar/nvarchar'."
        )
    unnamed = [("", value) for _, value in arguments[:2]]
    declared, own = parse_declarations(_argument(unnamed, 1, "", session)), Frame()
    if len(arguments[2:]) > len(declared):
        raise SqlError(8144, "Procedure or function has too many arguments specified.")
    given = {name or each.name: value for (name, value), each in zip(arguments[2:], declared)}
    for each in declared:
        if each.name not in given:
            raise SqlError(
                8178,
                (
                    f"The parameterized query expects the parameter '{each.name}', which was not"
                    " supplied."
                ),
            )
    values = [
        convert(given[each.name], each.type.collated(session.database.collation))
        for each in declared
    ]
    (stored,) = session.backend.rows("SELECT " + ", ".join(value.sql for value in values))
    own.variables = {
        each.name: (value.type, content) for each, value, content in zip(declared, values, stored)
    }
    _run_nested(_argument(unnamed, 0, "", session), own, session)


def _description(number: int, field: Field, browse: bool) -> tuple[Any, ...]:
    kind, (table, column) = field.value.type, field.origin or (None, None)
    source = (
        (table.database, table.schema, table.name, column.name)
        if browse and table and column
        else (None,) * 4
    )
    is_clr = kind.family == "clr"
    return (
        0,
        number,
        field.name or None,
        field.value.nullable,
        kind.system_type_id,
        str(kind),
        kind.size,
        kind.precision,
        kind.scale,
        collation_name(kind),
        None,
        None,
        "sys" if is_clr else None,
        kind.name if is_clr else None,
        *(None,) * 5,
        0,
        0,
        0,
        None,
        *source,
        bool(column and column.identity),
        None,
        bool(column and not (column.identity or column.computed or kind.name == "timestamp")),
        not column or column.computed,
        0,
        *(None,) * 7,
    )


def _describe_first_result_set(arguments: Arguments, session: Session) -> None:
    statements = parse_batch(_argument(arguments, 0, "@tsql", session))
    declared = parse_declarations(_argument(arguments, 1, "@params", session))
    browse = _argument(arguments, 2, "@browse_information_mode", session) not in ("", "0")
    if not statements or not isinstance(statements[0], n.Read):
        raise unsupported("describing a batch that does not start with a query")
    with frame(session, Frame({each.name: (each.type, None) for each in declared})):
        scope = session.new_scope(statements[0].ctes)
        fields = queries.query(statements[0].query, scope).fields
    for access in scope.translation.accesses:
        session.check_permission(access)
    rows = constant_rows(
        DESCRIPTION, (_description(i, each, browse) for i, each in enumerate(fields, 1))
    )
    finish(
        session,
        send_rows(session, n.Statement(), rows.fields, [session.backend.rows(rows.sql)]),
        True,
    )


def _rename(arguments: Arguments, session: Session) -> None:
    name = parse_name(_argument(arguments, 0, "@objname", session))
    if not name or _argument(arguments, 2, "@objtype", session).lower() != "column":
        raise unsupported("sp_rename on anything but a column")
    with altering(session.catalog.require(name[:-1]), session) as table:
        table.column(name[-1]).name = _argument(arguments, 1, "@newname", session)


def _getapplock(arguments: Arguments, session: Session) -> int:
    mode = _argument(arguments, 1, "@lockmode", session).lower()
    owner = _argument(arguments, 2, "@lockowner", session).lower() or "transaction"
    if (mode, owner) != ("exclusive", "transaction") or not session.transaction:
        raise unsupported("an application lock that is not a transaction's exclusive one")
    name = f"{session.database.name}/{_argument(arguments, 0, '@resource', session)}"
    timeout = int(_argument(arguments, 3, "@locktimeout", session) or session.lock_timeout)
    started, waited = time.monotonic(), False
    session.join_transaction()
    while not session.backend.evaluate(f"pg_try_advisory_xact_lock({zlib.crc32(name.encode())})"):
        if 0 <= timeout <= (time.monotonic() - started) * 1000:
            return -1
        waited = True
        session.link.interrupted.wait(0.005)
        session.check_cancel()
    return int(waited)


PROCEDURES: dict[str, Callable[[Arguments, Session], int | None]] = {
    "": _execute_string,
    "sp_describe_first_result_set": _describe_first_result_set,
    "sp_executesql": _executesql,
    "sp_getapplock": _getapplock,
    "sp_rename": _rename,
}


def call(name: str, arguments: Arguments, session: Session) -> int:
    with session.reply.procedure():
        if name.lower() not in PROCEDURES:
            raise SqlError(2812, f"Could not find stored procedure '{name}'.")
        if len(arguments) > MAX_PARAMETERS:
            raise SqlError(
                8003,
                (
                    "The incoming request has too many parameters. The server supports a maximum"
                    f" of {MAX_PARAMETERS}."
                ),
            )
        return PROCEDURES[name.lower()](arguments, session) or 0


@run.register
def _execute(statement: n.Execute, session: Session) -> None:
    scope = session.new_scope()
    arguments = [(name, expressions.value(node, scope)) for name, node in statement.arguments]
    status = call(statement.procedure[-1], arguments, session)
    if statement.status:
        sqltype, _ = session.variable(statement.status)
        session.frames[-1].variables[statement.status] = sqltype, status
