"""Requests from the client: batches, procedure calls and bulk loads."""

import struct
from dataclasses import dataclass
from typing import Any, Callable

from ..errors import SqlError, unsupported
from ..sqltypes import (
    DAY,
    DAYS_TO_1900,
    GUID_ORDER,
    MAX,
    SECOND,
    SERVER_COLLATION,
    Collation,
    SqlType,
    find_collation,
    make_type,
    time_size,
    to_stored,
)
from .encoding import CODES, FIXED, TICKS_PER_DAY

NAMES = {code: name for name, code in CODES.items()}
FIXED_NAMES = {code: name for name, (code, _, _) in FIXED.items()}
NULLABLE_NAMES = {(code, make_type(name).size): name for name, (_, code, _) in FIXED.items()}
PROCEDURE_IDS = {10: "sp_executesql"}
PLP_NULL, PLP_UNKNOWN = 2**64 - 1, 2**64 - 2


def malformed(what: str) -> SqlError:
    return SqlError(
        4002, f"The incoming tabular data stream (TDS) protocol stream is incorrect: {what}."
    )


class Cursor:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.position = 0

    def __bool__(self) -> bool:
        return self.position < len(self.data)

    def take(self, count: int) -> bytes:
        self.position += count
        if self.position > len(self.data):
            raise malformed("the stream ended unexpectedly")
        return self.data[self.position - count:self.position]

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def text(self, length_size: int) -> str:
        return self.take(2 * self.number(length_size)).decode("utf-16-le", "surrogatepass")

    def counted(self, length_size: int, null: int) -> bytes | None:
        length = self.number(length_size)
        return None if length == null else self.take(length)

    def chunked(self) -> bytes | None:
        total, chunks = self.number(8), []
        if total == PLP_NULL:
            return None
        while chunk := self.counted(4, 0):
            chunks.append(chunk)
        if total not in (PLP_UNKNOWN, sum(map(len, chunks))):
            raise malformed("a value's chunks do not add up to its length")
        return b"".join(chunks)

    def skip_headers(self) -> None:
        self.take(self.number(4) - 4)


def _decimal_text(number: int, scale: int) -> str:
    digits = str(abs(number)).rjust(scale + 1, "0")
    return "-" * (number < 0) + digits[: len(digits) - scale] + "." + digits[len(digits) - scale:]


def _fixed_value(data: bytes, name: str) -> Any:
    first, *rest = struct.unpack("<" + FIXED[name][2], data)
    if name in ("money", "smallmoney"):
        return _decimal_text((first << 32) + rest[0] if rest else first, 4)
    if name == "smalldatetime":
        return (first + DAYS_TO_1900) * DAY + rest[0] * 60 * SECOND
    return (first + DAYS_TO_1900) * TICKS_PER_DAY + rest[0] if name == "datetime" else first


def _stored(data: bytes, sqltype: SqlType) -> Any:
    if sqltype.name in FIXED:
        return _fixed_value(data, sqltype.name)
    if sqltype.family == "decimal":
        return _decimal_text(
            int.from_bytes(data[1:], "little") * (1 if data[0] else -1), sqltype.scale
        )
    if sqltype.family == "temporal":
        size = 0 if sqltype.name == "date" else time_size(sqltype.scale)
        units = int.from_bytes(data[:size], "little") * 10 ** (7 - sqltype.scale)
        units += int.from_bytes(data[size:size + 3], "little") * DAY
        if sqltype.name == "datetimeoffset":
            return f"{units}.{int.from_bytes(data[-2:], 'little', signed=True) + 1000:04}"
        return units
    if sqltype.family == "guid":
        return bytes(data[place] for place in GUID_ORDER)
    if sqltype.is_unicode or sqltype.family == "xml":
        if len(data) % 2:
            raise malformed("an odd number of bytes of UTF-16")
        return to_stored(data.decode("utf-16-le", "surrogatepass"))
    return (
        to_stored(data.decode(sqltype.collation.codec, "windows"))
        if sqltype.family == "string"
        else data
    )


def _collation(wire: bytes) -> Collation:
    """Only the code page matters to a value that arrives."""
    if wire[3] & 0x04:
        return find_collation("Latin1_General_100_CI_AS_SC_UTF8")
    language = {0x419: "Cyrillic_General", 0x411: "Japanese"}.get(
        int.from_bytes(wire[:2], "little")
    )
    return find_collation(f"{language}_CI_AS") if language else SERVER_COLLATION


@dataclass
class Incoming:
    type: SqlType
    read_bytes: Callable[[], bytes | None]

    def read(self) -> Any:
        data = self.read_bytes()
        return None if data is None else _stored(data, self.type)


def _varying_type(name: str, cursor: Cursor, in_bulk: bool) -> Incoming:
    legacy = name in ("text", "ntext", "image")
    size = cursor.number(4 if legacy else 2)
    if legacy or size == 0xFFFF:
        sqltype = SqlType(name, MAX)
    else:
        sqltype = SqlType(name, max(size // 2 if name.startswith("n") else size, 1))
    if sqltype.family == "string":
        sqltype = sqltype.collated(_collation(cursor.take(5)))
    if legacy and in_bulk:
        cursor.text(2)
        return Incoming(
            sqltype, lambda: cursor.counted(1, 0) and cursor.take(8) and cursor.counted(4, -1)
        )
    if legacy:
        return Incoming(sqltype, lambda: cursor.counted(4, 0xFFFFFFFF))
    return Incoming(
        sqltype, cursor.chunked if size == 0xFFFF else lambda: cursor.counted(2, 0xFFFF)
    )


def _type_info(cursor: Cursor, in_bulk: bool) -> Incoming:
    code = cursor.number(1)
    name = NAMES.get(code)
    if code in FIXED_NAMES:
        fixed = make_type(FIXED_NAMES[code])
        return Incoming(fixed, lambda: cursor.take(fixed.size))
    if name == "date":
        sqltype = make_type(name)
    elif name in ("time", "datetime2", "datetimeoffset"):
        sqltype = make_type(name, cursor.number(1))
    elif name in ("decimal", "numeric"):
        sqltype = make_type(name, *cursor.take(3)[1:])
    elif name == "uniqueidentifier" and cursor.take(1):
        sqltype = make_type(name)
    elif name and SqlType(name).family in ("string", "binary"):
        return _varying_type(name, cursor, in_bulk)
    elif (key := (code, cursor.number(1))) in NULLABLE_NAMES:
        sqltype = make_type(NULLABLE_NAMES[key])
    else:
        raise unsupported(f"values of TDS type 0x{code:02X} from the client")
    return Incoming(sqltype, lambda: cursor.counted(1, 0))


def batch(message: bytes) -> str:
    cursor = Cursor(message)
    cursor.skip_headers()
    return message[cursor.position:].decode("utf-16-le", "surrogatepass")


def procedure_call(message: bytes) -> tuple[str, list[tuple[str, SqlType, Any]]]:
    cursor = Cursor(message)
    cursor.skip_headers()
    length, parameters = cursor.number(2), []
    if length == 0xFFFF:
        number = cursor.number(2)
        name = PROCEDURE_IDS.get(number, f"number {number}")
    else:
        name = cursor.take(2 * length).decode("utf-16-le")
    cursor.take(2)
    while cursor:
        parameter = cursor.text(1)
        if cursor.number(1) & 1:
            raise unsupported("output parameters")
        incoming = _type_info(cursor, in_bulk=False)
        parameters.append((parameter.lower(), incoming.type, incoming.read()))
    return name, parameters


def bulk_load(message: bytes) -> tuple[list[SqlType], list[list[Any]]]:
    cursor, columns, rows = Cursor(message), [], []
    if cursor.number(1) != 0x81:
        raise malformed("a bulk load must start with COLMETADATA")
    for _ in range(cursor.number(2)):
        cursor.take(6)
        columns.append(_type_info(cursor, in_bulk=True))
        cursor.text(1)
    # The specification ends the rows with DONE, which FreeTDS leaves out.
    while cursor and (token := cursor.number(1)) != 0xFD:
        if token != 0xD1:
            raise malformed(f"token 0x{token:02X} among the rows of a bulk load")
        rows.append([column.read() for column in columns])
    return [column.type for column in columns], rows
