"""The functions on dates and times."""

from ..errors import SqlError, unsupported
from ..sqltypes import BIGINT, DAY, INT, SECOND, make_type
from ..tsql import nodes as n
from .registry import Invocation, function
from .values import Value, convert, from_units, local_units, typed, zone_of

DATETIME, DATETIME2, DATETIMEOFFSET = map(make_type, ("datetime", "datetime2", "datetimeoffset"))
LAST_UNIT = 3_652_059 * DAY - 1

UNITS = {
    "week": 7 * DAY,
    "day": DAY,
    "hour": 3600 * SECOND,
    "minute": 60 * SECOND,
    "second": SECOND,
    "millisecond": 10_000,
    "microsecond": 10,
}
MONTHS = {"year": 12, "quarter": 3, "month": 1}
ABBREVIATIONS = {
    "yy": "year",
    "yyyy": "year",
    "mm": "month",
    "dd": "day",
    "d": "day",
    "hh": "hour",
    "mi": "minute",
    "ss": "second",
    "s": "second",
    "ms": "millisecond",
    "mcs": "microsecond",
    "ns": "nanosecond",
    "tz": "tzoffset",
}


def _part(call: Invocation, *others: str) -> str:
    node = call.node.arguments[0]
    word = node.parts[0].lower() if isinstance(node, n.ColumnName) else ""
    part = ABBREVIATIONS.get(word, word)
    if part not in (*UNITS, *MONTHS, "nanosecond", *others):
        raise SqlError(155, f"'{word}' is not a recognized {call.name} option.", 15)
    return part


def _temporal(value: Value, otherwise: str) -> Value:
    if value.type.family == "temporal":
        return value
    return convert(value, make_type(otherwise) if value.type.family == "string" else DATETIME)


@function("getdate current_timestamp getutcdate sysdatetime sysutcdatetime sysdatetimeoffset", 0)
def _now(call: Invocation) -> Value:
    now = (
        typed("trunc(tds.now())", DATETIME2)
        if "utc" in call.name
        else Value("tds.now()", DATETIMEOFFSET)
    )
    if call.name == "sysdatetimeoffset":
        return now
    return convert(now, DATETIME2 if call.name.startswith("sys") else DATETIME)


@function("dateadd", 3)
def _dateadd(call: Invocation) -> Value:
    part, count, start = _part(call), call.as_type(1, INT), _temporal(call[2], "datetime")
    too_fine = {"date": DAY, "datetime": 10_000, "smalldatetime": 10_000}.get(start.type.name, 0)
    if part not in MONTHS and UNITS.get(part, 0) < too_fine:
        raise SqlError(
            9810,
            (
                f"The datepart {part} is not supported by date function dateadd for data type"
                f" {start.type.name}."
            ),
        )
    if part in MONTHS:
        units = f"tds.add_months({local_units(start)}, {count} * {MONTHS[part]})"
    else:
        units = f"{local_units(start)} + round({count}::numeric * {UNITS.get(part, 0.01)})"
    units = f"tds.within({units}, 0, {LAST_UNIT}, 517, '{start.type.name}')::bigint"
    return typed(from_units(units, zone_of(start), start.type), start.type)


@function("datediff datediff_big", 3)
def _datediff(call: Invocation) -> Value:
    part = _part(call)

    def boundaries(place: int) -> str:
        value = _temporal(call[place], "datetimeoffset")
        units = (
            f"{value.key}::bigint" if value.type.name == "datetimeoffset" else local_units(value)
        )
        if part in MONTHS:
            return f"tds.months({units}) / {MONTHS[part]}"
        if part == "week":  # Weeks start on Sunday, and day 0 is a Monday.
            return f"({units} + {DAY}) / {UNITS[part]}"
        return f"{units} / {UNITS[part]}" if part in UNITS else f"{units}::numeric * 100"

    result = INT if call.name == "datediff" else BIGINT
    limit = 2 ** (result.size * 8 - 1)
    return typed(
        f"tds.within({boundaries(2)} - {boundaries(1)}, {-limit}, {limit - 1}, 535, '{result}')",
        result,
    )


def _field(part: str, value: Value) -> Value:
    value = _temporal(value, "datetimeoffset")
    if part == "tzoffset":
        return typed(zone_of(value), INT)
    if part == "week":
        raise unsupported("DATEPART(week)")
    if part.endswith("second") and part != "second":
        return typed(
            f"{local_units(value)} % {SECOND} * 100 / {int(UNITS.get(part, 0.01) * 100)}", INT
        )
    return typed(f"extract({part} FROM tds.stamp({local_units(value)}))", INT)


@function("datepart", 2)
def _datepart(call: Invocation) -> Value:
    return _field(_part(call, "tzoffset"), call[1])


@function("year month day", 1)
def _year(call: Invocation) -> Value:
    return _field(call.name, call[0])


@function("switchoffset todatetimeoffset", 2)
def _with_offset(call: Invocation) -> Value:
    value, zone = _temporal(call[0], "datetimeoffset"), call[1]
    result = make_type("datetimeoffset", value.type.scale)
    minutes = (
        f"tds.parse_zone({zone.text})" if zone.type.family == "string" else call.as_type(1, INT)
    )
    units = local_units(value)
    if call.name == "switchoffset":
        units = f"({units} + ({minutes} - {zone_of(value)}) * {60 * SECOND}::bigint)"
    return typed(from_units(units, minutes, result), result)
