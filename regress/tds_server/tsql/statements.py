"""Parses a batch into statements."""

from functools import lru_cache
from typing import Callable

from ..errors import SqlError, unsupported
from . import definitions, nodes as n
from .lexer import Tokens
from .queries import (
    column_names,
    common_tables,
    data_type,
    expression,
    hints,
    item,
    query,
    scalar,
    sources,
    table_name,
    top,
    values,
)

MAX_INSERT_ROWS = 1000


# Clients send the same batches again and again. Nothing may change a node, since they are shared.
@lru_cache(maxsize=2000)
def parse_batch(source: str, quoted_identifier: bool = True) -> list[n.Statement]:
    t = Tokens(source, quoted_identifier)
    statements = _statements(t)
    if t.peek().kind != "end":
        raise t.error()
    return statements


@lru_cache(maxsize=2000)
def parse_declarations(source: str) -> list[n.Declaration]:
    """The parameter list of sp_executesql."""
    t = Tokens(source)
    declarations = t.commas(_declaration) if t.tokens else []
    if t.peek().kind != "end":
        raise t.error()
    return declarations


def parse_name(source: str) -> n.ObjectName | None:
    """An object's name as OBJECT_ID reads it, where no word is reserved."""
    try:
        tokens = Tokens(source).tokens
    except SqlError:
        return None
    parts = [""]
    for token in tokens:
        if token.key == ".":
            parts.append("")
        elif token.kind in ("word", "quoted") and not parts[-1]:
            parts[-1] = token.text
        else:
            return None
    return tuple(parts) if parts[-1] else None


def _statements(t: Tokens) -> list[n.Statement]:
    statements: list[n.Statement] = []
    while t.peek().kind != "end" and not t.at("end"):
        if t.accept(";"):
            continue
        if t.at("with") and statements and t.peek(-1).key != ";":
            raise SqlError(
                319,
                (
                    "Incorrect syntax near the keyword 'with'. If this statement is a common table "
                    "expression, the previous statement must be terminated with a semicolon."
                ),
                15,
            )
        statements.append(_statement(t))
    return statements


def _statement(t: Tokens) -> n.Statement:
    start = t.position
    ctes = common_tables(t)
    word = t.peek().key
    statement: n.Statement
    if word in ("select", "("):
        statement = n.Read(query(t))
    elif word in ("insert", "update", "delete") or word in _PARSERS and not ctes:
        t.next()
        statement = _PARSERS[word](t)
    elif word in (
        "merge",
        "backup",
        "restore",
        "goto",
        "kill",
        "deny",
        "open",
        "fetch",
        "break",
    ):
        raise unsupported(word.upper())
    else:
        raise t.error()
    if t.accept("option"):
        t.list_of(lambda t: t.integer() if t.expect("recompile", "maxdop") == "maxdop" else 0)
    statement.ctes, statement.text = ctes, t.text_since(start)
    return statement


def _output(t: Tokens) -> n.Output | None:
    if not t.accept("output"):
        return None
    items = t.commas(item)
    return (
        n.Output(items, table_name(t), column_names(t))
        if t.accept("into")
        else n.Output(items, None, [])
    )


def _insert_bulk(t: Tokens) -> n.Statement:
    def column(t: Tokens) -> str:
        name = t.identifier()
        data_type(t)
        if t.accept("collate"):
            t.take("word")
        return name

    statement = n.InsertBulk(t.name(), t.list_of(column))
    if t.accept("with"):
        statement.options = t.list_of(
            lambda t: t.expect("tablock", "keep_nulls", "check_constraints", "fire_triggers")
        )
    return statement


def _insert(t: Tokens) -> n.Statement:
    if t.accept("bulk"):
        return _insert_bulk(t)
    t.accept("into")
    target, columns, output = (
        n.TableName(table_name(t), None, hints(t)),
        column_names(t),
        _output(t),
    )
    if t.accept("default values"):
        return n.Insert(target, columns, output, n.Query(n.Values([[]])))
    rows = values(t) if t.at("values") else query(t)
    if isinstance(rows.body, n.Values) and len(rows.body.rows) > MAX_INSERT_ROWS:
        raise SqlError(
            10738,
            (
                "The number of row value expressions in the INSERT statement exceeds the maximum "
                f"allowed number of {MAX_INSERT_ROWS} row values."
            ),
            15,
        )
    return n.Insert(target, columns, output, rows)


def _assigned(t: Tokens, target: n.Expression) -> n.Expression:
    operator = t.expect("=", "+=", "-=")
    return scalar(t) if operator == "=" else n.Operation(operator[0], [target, scalar(t)])


def _assignment(t: Tokens) -> tuple[str, n.Expression]:
    name = t.name()
    return name[-1], _assigned(t, n.ColumnName(name))


def _change(t: Tokens, is_update: bool) -> n.Statement:
    count = top(t)
    if not is_update:
        t.accept("from")
    target = n.TableName(table_name(t), None, hints(t))
    assignments = t.commas(_assignment) if is_update and t.expect("set") else []
    return n.Change(
        target,
        count,
        assignments,
        _output(t),
        sources(t) if t.accept("from") else None,
        expression(t) if t.accept("where") else None,
    )


def _truncate(t: Tokens) -> n.Statement:
    t.expect("table")
    return n.Administer("truncate", "", list(t.name()))


def _dbcc(t: Tokens) -> n.Statement:
    """A name of several parts must be delimited as a whole."""
    if not t.accept("checkident ("):
        raise unsupported(f"DBCC {t.peek().text}")
    statement = n.CheckIdentity(t.take("string", "nstring", "quoted", "word"))
    if t.accept(","):
        statement.reseeds = t.expect("reseed", "noreseed") == "reseed"
        if statement.reseeds and t.accept(","):
            statement.value = _argument(t)[1]
    t.expect(")")
    statement.is_quiet = bool(t.accept("with no_infomsgs"))
    return statement


def _declaration(t: Tokens) -> n.Declaration:
    name = t.take("variable").lower()
    t.accept("as")
    return n.Declaration(name, data_type(t), scalar(t) if t.accept("=") else None)


def _declare(t: Tokens) -> n.Statement:
    if t.peek(1).key == "table":
        name = t.take("variable")
        t.next()
        return n.CreateTable((name,), t.parenthesized(definitions.elements))
    return n.Declare(t.commas(_declaration))


def _set(t: Tokens) -> n.Statement:
    if t.peek().kind == "variable":
        name = t.next().text.lower()
        return n.Assign(name, _assigned(t, n.Variable(name)))
    if t.accept("transaction isolation level"):
        return n.SetOption(
            ["isolation"],
            t.expect(
                "read uncommitted", "read committed", "repeatable read", "snapshot", "serializable"
            ),
        )
    if t.accept("identity_insert"):
        table = t.name()
        return n.SetOption(["identity_insert " + t.expect("on", "off")], table)
    options = t.commas(lambda t: t.take("word").lower())
    if switch := t.accept("on", "off"):
        return n.SetOption(options, switch == "on")
    return n.SetOption(
        options, t.next().text.lower() if t.peek().kind in ("word", "string") else t.integer()
    )


def _if(t: Tokens) -> n.Statement:
    condition, then = expression(t), _statement(t)
    return n.If(condition, then, _statement(t) if t.accept("else", "; else") else None)


def _transaction(t: Tokens, action: str) -> n.Statement:
    if t.accept("transaction", "tran"):
        return n.Transaction(action, t.identifier() if t.at_identifier() else None)
    if action == "save":
        raise t.error()
    t.accept("work")
    return n.Transaction(action, None)


def _begin(t: Tokens) -> n.Statement:
    if t.at("transaction") or t.at("tran"):
        return _transaction(t, "begin")
    if t.at("try"):
        raise unsupported("TRY and CATCH")
    block = n.Block(_statements(t))
    t.expect("end")
    return block


def _argument(t: Tokens) -> tuple[str, n.Expression]:
    name = ""
    if t.peek().kind == "variable" and t.peek(1).key == "=":
        name = t.next().text.lower()
        t.next()
    start = t.position
    value = scalar(t)
    if not isinstance(value, (n.Literal, n.Variable)) and t.tokens[start].key != "-":
        t.position = start + 1
        raise t.error()
    return name, value


def _execute(t: Tokens) -> n.Statement:
    if t.at("("):
        return n.Execute(("",), [("", t.parenthesized(scalar))])
    status = t.next().text.lower() if t.peek().kind == "variable" else None
    if status:
        t.expect("=")
    procedure = t.name()
    has_arguments = t.peek().kind in ("variable", "string", "nstring", "number", "binary") or t.at(
        "null"
    )
    return n.Execute(procedure, t.commas(_argument) if has_arguments else [], status)


def _throw(t: Tokens) -> n.Statement:
    number = t.integer()
    t.expect(",")
    message, _state = t.commas(scalar)
    return n.Raise(number, 16, message)


def _raiserror(t: Tokens) -> n.Statement:
    t.expect("(")
    message = scalar(t)
    t.expect(",")
    severity, _state = t.commas(Tokens.integer)
    t.expect(")")
    return n.Raise(50000, severity, message)


def _waitfor(t: Tokens) -> n.Statement:
    t.expect("delay")
    return n.WaitFor(scalar(t))


_PARSERS: dict[str, Callable[[Tokens], n.Statement]] = {
    "alter": definitions.alter,
    "begin": _begin,
    "commit": lambda t: _transaction(t, "commit"),
    "create": definitions.create,
    "dbcc": _dbcc,
    "declare": _declare,
    "delete": lambda t: _change(t, False),
    "disable": lambda t: definitions.switch_trigger(t, False),
    "drop": definitions.drop,
    "enable": lambda t: definitions.switch_trigger(t, True),
    "exec": _execute,
    "execute": _execute,
    "grant": lambda t: definitions.grant(t, True),
    "if": _if,
    "insert": _insert,
    "print": lambda t: n.Raise(0, 0, scalar(t)),
    "raiserror": _raiserror,
    "return": lambda t: n.Return(),
    "revoke": lambda t: definitions.grant(t, False),
    "rollback": lambda t: _transaction(t, "rollback"),
    "save": lambda t: _transaction(t, "save"),
    "set": _set,
    "throw": _throw,
    "truncate": _truncate,
    "update": lambda t: _change(t, True),
    "use": lambda t: n.Administer("use", t.identifier()),
    "waitfor": _waitfor,
    "while": lambda t: n.While(expression(t), _statement(t)),
}
