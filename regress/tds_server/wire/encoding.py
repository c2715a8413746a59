"""Values on their way to the client: each type's TYPE_INFO, and the bytes of a value."""

import codecs
import struct
from typing import Any, Callable, NamedTuple

from ..sqltypes import (
    DAY,
    DAYS_TO_1900,
    GUID_ORDER,
    LEGACY_LARGE,
    MAX,
    SECOND,
    SERVER_COLLATION,
    SqlType,
    from_stored,
    time_size,
)

Encoder = Callable[[Any], bytes]

# The type's code where it cannot be NULL, where it can, and the layout of a value.
FIXED = {
    "bit": (0x32, 0x68, "B"),
    "tinyint": (0x30, 0x26, "B"),
    "smallint": (0x34, 0x26, "h"),
    "int": (0x38, 0x26, "i"),
    "bigint": (0x7F, 0x26, "q"),
    "real": (0x3B, 0x6D, "f"),
    "float": (0x3E, 0x6D, "d"),
    "smallmoney": (0x7A, 0x6E, "i"),
    "money": (0x3C, 0x6E, "iI"),
    "smalldatetime": (0x3A, 0x6F, "HH"),
    "datetime": (0x3D, 0x6F, "iI"),
}
CODES = {
    "uniqueidentifier": 0x24,
    "decimal": 0x6A,
    "numeric": 0x6C,
    "date": 0x28,
    "time": 0x29,
    "datetime2": 0x2A,
    "datetimeoffset": 0x2B,
    "varbinary": 0xA5,
    "varchar": 0xA7,
    "binary": 0xAD,
    "char": 0xAF,
    "nvarchar": 0xE7,
    "nchar": 0xEF,
    "image": 0x22,
    "text": 0x23,
    "ntext": 0x63,
    "xml": 0xF1,
    "sql_variant": 0x62,
}
TICKS_PER_DAY = 86_400 * 300
PLP_CHUNK = 8000
_WIRE_ORDER = [GUID_ORDER.index(place) for place in range(16)]


def _undefined_bytes(error: UnicodeError) -> tuple[str | bytes, int]:
    """Windows maps the bytes that a code page leaves undefined to control characters."""
    if isinstance(error, UnicodeDecodeError):
        return chr(error.object[error.start]), error.start + 1
    assert isinstance(error, UnicodeEncodeError)
    code = ord(error.object[error.start])
    return bytes([code]) if code < 0xA0 else b"?", error.start + 1


codecs.register_error("windows", _undefined_bytes)


def utf16(text: str) -> bytes:
    return text.encode("utf-16-le", "surrogatepass")


def short_text(text: str) -> bytes:
    """B_VARCHAR"""
    return bytes([len(utf16(text)) // 2]) + utf16(text)


def long_text(text: str) -> bytes:
    """US_VARCHAR"""
    return struct.pack("<H", len(utf16(text)) // 2) + utf16(text)


class WireType(NamedTuple):
    info: bytes
    encode: Encoder


def _scaled(text: str, scale: int) -> int:
    whole, _, fraction = text.partition(".")
    return int(whole + fraction.ljust(scale, "0")[:scale])


def _fixed(sqltype: SqlType, nullable: bool) -> WireType:
    code, nullable_code, layout = FIXED[sqltype.name]
    prefix = bytes([sqltype.size]) if nullable else b""
    pack = struct.Struct("<" + layout).pack
    encoders: dict[str, Encoder] = {
        "smallmoney": lambda text: prefix + pack(_scaled(text, 4)),
        "money": lambda text: prefix + pack(*divmod(_scaled(text, 4), 1 << 32)),
        "smalldatetime": lambda units: prefix + pack(
            units // DAY - DAYS_TO_1900, units % DAY // (60 * SECOND)
        ),
        "datetime": lambda ticks: prefix + pack(
            ticks // TICKS_PER_DAY - DAYS_TO_1900, ticks % TICKS_PER_DAY
        ),
    }
    info = bytes([nullable_code, sqltype.size] if nullable else [code])
    return WireType(info, encoders.get(sqltype.name, lambda number: prefix + pack(number)))


def _decimal(sqltype: SqlType) -> WireType:
    size, scale = sqltype.size, sqltype.scale
    signs = bytes([size, 1]), bytes([size, 0])

    def encode(text: str) -> bytes:
        number = _scaled(text, scale)
        return signs[number < 0] + abs(number).to_bytes(size - 1, "little")

    return WireType(bytes([CODES[sqltype.name], 17, sqltype.precision, scale]), encode)


def _temporal(sqltype: SqlType) -> WireType:
    prefix, step, size = bytes([sqltype.size]), 10 ** (7 - sqltype.scale), time_size(sqltype.scale)
    if sqltype.name == "date":
        return WireType(
            bytes([CODES["date"]]), lambda units: prefix + (units // DAY).to_bytes(3, "little")
        )

    def time(units: int) -> bytes:
        return prefix + (units // step).to_bytes(size, "little")

    def datetime2(units: int) -> bytes:
        days, units = divmod(units, DAY)
        return prefix + (units // step | days << 8 * size).to_bytes(size + 3, "little")

    def datetimeoffset(text: str) -> bytes:
        units, zone = divmod(_scaled(text, 4), 10_000)
        return datetime2(units) + struct.pack("<h", zone - 1000)

    encoders: dict[str, Encoder] = {
        "time": time,
        "datetime2": datetime2,
        "datetimeoffset": datetimeoffset,
    }
    return WireType(bytes([CODES[sqltype.name], sqltype.scale]), encoders[sqltype.name])


def _in_chunks(data: bytes) -> bytes:
    """PLP"""
    chunks = [data[at:at + PLP_CHUNK] for at in range(0, len(data), PLP_CHUNK)]
    return struct.pack("<Q", len(data)) + b"".join(
        struct.pack("<I", len(chunk)) + chunk for chunk in [*chunks, b""]
    )


def _varying(sqltype: SqlType, text_size: int) -> WireType:
    code, codec = (
        CODES["binary" if sqltype.name == "timestamp" else sqltype.name],
        sqltype.collation.codec,
    )
    collation = sqltype.collation.wire if sqltype.family == "string" else b""
    limit = text_size // 2 * 2 if sqltype.is_unicode else text_size
    pack_length = struct.Struct("<H").pack
    content: Encoder = bytes
    if sqltype.family == "string":
        codec, errors = ("utf-16-le", "surrogatepass") if sqltype.is_unicode else (codec, "windows")
        encode_text = codecs.getencoder(codec)

        def content(text: Any) -> bytes:  # noqa: F811
            return encode_text(from_stored(text), errors)[0]

    def short(value: Any) -> bytes:
        data = content(value)
        return pack_length(len(data)) + data

    def with_pointer(value: Any) -> bytes:
        data = content(value)[:limit]
        return b"\x10" + b"\xff" * 24 + struct.pack("<I", len(data)) + data

    if sqltype.name in LEGACY_LARGE:
        return WireType(
            struct.pack("<BI", code, limit) + collation + b"\x01" + long_text("table"), with_pointer
        )
    if sqltype.length == MAX:
        return WireType(
            struct.pack("<BH", code, 0xFFFF) + collation,
            lambda value: _in_chunks(content(value)[:limit]),
        )
    return WireType(struct.pack("<BH", code, sqltype.size) + collation, short)


def _variant(stored: str) -> bytes:
    """An int goes as one; any other base type goes as its text."""
    base, _, text = from_stored(stored).partition(":")
    if base.startswith("int "):
        data = struct.pack("<BBi", 0x38, 0, int(text))
    else:
        data = b"\xe7\x07" + SERVER_COLLATION.wire + struct.pack("<H", 8000) + utf16(text)
    return struct.pack("<I", len(data)) + data


def wire_type(sqltype: SqlType, nullable: bool, text_size: int) -> WireType:
    """The encoder never sees NULL, which travels in the bitmap of an NBCROW."""
    if sqltype.name in FIXED:
        return _fixed(sqltype, nullable)
    if sqltype.family == "decimal":
        return _decimal(sqltype)
    if sqltype.family == "temporal":
        return _temporal(sqltype)
    if sqltype.family == "guid":
        return WireType(
            b"\x24\x10", lambda stored: b"\x10" + bytes(map(bytes(stored).__getitem__, _WIRE_ORDER))
        )
    if sqltype.family == "xml":
        return WireType(b"\xf1\x00", lambda text: _in_chunks(utf16(from_stored(text))))
    if sqltype.family == "variant":
        return WireType(struct.pack("<BI", CODES["sql_variant"], 8009), _variant)
    if sqltype.family == "clr":
        # Not SQL Server's serialization, but just as useless to a client that wants the value.
        names = (
            short_text("master")
            + short_text("sys")
            + short_text(sqltype.name)
            + long_text("Microsoft.SqlServer.Types")
        )
        return WireType(
            struct.pack("<BH", 0xF0, sqltype.size & 0xFFFF) + names,
            lambda text: _in_chunks(text.encode()[::-1]),
        )
    return _varying(sqltype, text_size)
