"""SQL Server's types and collations, and how PostgreSQL stores them.

date, time, smalldatetime, datetime2   bigint: units of 100 ns since 0001-01-01, or since midnight
datetime                               bigint: ticks of 1/300 s since 0001-01-01
datetimeoffset                         numeric: UTC units + (minutes of offset + 1000) / 10000
uniqueidentifier                       bytea, in the order in which SQL Server compares the bytes
strings                                bpchar, which keeps trailing spaces but ignores them;
                                       U+0000 and lone surrogates have stand-ins in plane 16
sql_variant                            bpchar: VARIANT_PROPERTIES, a colon, and the value as text
"""

import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from .errors import SqlError

MAX = -1
SECOND = 10_000_000
DAY = 86_400 * SECOND
DAYS_TO_1900 = 693_595
DAYS_TO_1970 = 719_162

# For each stored byte of a uniqueidentifier, its place on the wire.
GUID_ORDER = (10, 11, 12, 13, 14, 15, 8, 9, 6, 7, 4, 5, 0, 1, 2, 3)

# What is stored of a sql_variant's base type, with a space after each.
VARIANT_PROPERTIES = ("basetype", "precision", "scale", "maxlength", "collation")

_STAND_INS = {0: 0x10F7FF} | {0xD800 + i: 0x10F800 + i for i in range(0x800)}
_ORIGINALS = {stand_in: original for original, stand_in in _STAND_INS.items()}


def to_stored(text: str) -> str:
    return text.translate(_STAND_INS)


def from_stored(text: str) -> str:
    return text if text.isascii() else text.translate(_ORIGINALS)


@dataclass(frozen=True)
class Collation:
    name: str
    wire: bytes
    codec: str  # Python's name for the code page
    encoding: str  # PostgreSQL's name for it
    order: str  # the PostgreSQL collation that compares alike


_LANGUAGES = {
    "sql_latin1_general_cp1": (0x409, "cp1252", "WIN1252"),
    "latin1_general": (0x409, "cp1252", "WIN1252"),
    "cyrillic_general": (0x419, "cp1251", "WIN1251"),
    "japanese": (0x411, "cp932", "SJIS"),
}
_COMPARISONS = {
    "ci_as": (0x0D, "tds.ci_as", 52),
    "ci_ai": (0x0F, "tds.ci_ai", 54),
    "cs_as": (0x0C, "tds.cs_as", 51),
    "bin": (0x10, '"C"', 0),
    "bin2": (0x20, '"C"', 0),
}


def find_collation(name: str) -> Collation:
    match = re.fullmatch(
        f"({'|'.join(_LANGUAGES)})(_100)?_({'|'.join(_COMPARISONS)})(_sc)?(_utf8)?", name.lower()
    )
    if not match:
        raise SqlError(448, f"Invalid collation '{name}'.")
    locale, codec, encoding = _LANGUAGES[match[1]]
    flags, order, sort_id = _COMPARISONS[match[3]]
    if match[5]:
        flags, codec, encoding = flags | 0x40, "utf-8", "UTF8"
    info = locale | flags << 20 | (2 << 28 if match[2] else 0)
    wire = info.to_bytes(4, "little") + bytes([sort_id if match[1].startswith("sql") else 0])
    return Collation(name, wire, codec, encoding, order)


SERVER_COLLATION = find_collation("SQL_Latin1_General_CP1_CI_AS")


class TypeFacts(NamedTuple):
    family: str
    storage: str
    type_id: int
    size: int
    precision: int = 0
    scale: int = 0


# In order of precedence, highest first.
TYPES = {
    "geography": TypeFacts("clr", "bpchar", 130, MAX),
    "geometry": TypeFacts("clr", "bpchar", 129, MAX),
    "hierarchyid": TypeFacts("clr", "bpchar", 128, 892),
    "sql_variant": TypeFacts("variant", "bpchar", 98, 8016),
    "xml": TypeFacts("xml", "bpchar", 241, MAX),
    "datetimeoffset": TypeFacts("temporal", "numeric", 43, 10, 34, 7),
    "datetime2": TypeFacts("temporal", "bigint", 42, 8, 27, 7),
    "datetime": TypeFacts("temporal", "bigint", 61, 8, 23, 3),
    "smalldatetime": TypeFacts("temporal", "bigint", 58, 4, 16),
    "date": TypeFacts("temporal", "bigint", 40, 3, 10),
    "time": TypeFacts("temporal", "bigint", 41, 5, 16, 7),
    "float": TypeFacts("float", "float8", 62, 8, 53),
    "real": TypeFacts("float", "float4", 59, 4, 24),
    "numeric": TypeFacts("decimal", "numeric", 108, 17, 38, 38),
    "decimal": TypeFacts("decimal", "numeric", 106, 17, 38, 38),
    "money": TypeFacts("money", "numeric", 60, 8, 19, 4),
    "smallmoney": TypeFacts("money", "numeric", 122, 4, 10, 4),
    "bigint": TypeFacts("integer", "bigint", 127, 8, 19),
    "int": TypeFacts("integer", "integer", 56, 4, 10),
    "smallint": TypeFacts("integer", "smallint", 52, 2, 5),
    "tinyint": TypeFacts("integer", "smallint", 48, 1, 3),
    "bit": TypeFacts("integer", "smallint", 104, 1, 1),
    "ntext": TypeFacts("string", "bpchar", 99, 16),
    "text": TypeFacts("string", "bpchar", 35, 16),
    "image": TypeFacts("binary", "bytea", 34, 16),
    "timestamp": TypeFacts("binary", "bytea", 189, 8),
    "uniqueidentifier": TypeFacts("guid", "bytea", 36, 16),
    "nvarchar": TypeFacts("string", "bpchar", 231, 8000),
    "nchar": TypeFacts("string", "bpchar", 239, 8000),
    "varchar": TypeFacts("string", "bpchar", 167, 8000),
    "char": TypeFacts("string", "bpchar", 175, 8000),
    "varbinary": TypeFacts("binary", "bytea", 165, 8000),
    "binary": TypeFacts("binary", "bytea", 173, 8000),
}
PRECEDENCE = {name: -place for place, name in enumerate(TYPES)}
SIZED = {"nvarchar", "nchar", "varchar", "char", "varbinary", "binary"}
SCALED = {"time", "datetime2", "datetimeoffset"}
LEGACY_LARGE = {"text", "ntext", "image"}
NUMBERS = {"integer", "decimal", "money", "float"}


def time_size(scale: int) -> int:
    return 3 if scale <= 2 else 4 if scale <= 4 else 5


@dataclass(frozen=True)
class SqlType:
    name: str
    length: int = 0
    precision: int = 0
    scale: int = 0
    collation: Collation = SERVER_COLLATION  # means something for strings only

    @property
    def family(self) -> str:
        return TYPES[self.name].family

    @property
    def storage(self) -> str:
        return TYPES[self.name].storage

    @property
    def is_unicode(self) -> bool:
        return self.name in ("nvarchar", "nchar", "ntext")

    @property
    def is_comparable(self) -> bool:
        return self.name not in LEGACY_LARGE and self.name not in ("xml", "geography", "geometry")

    @property
    def system_type_id(self) -> int:
        return 240 if self.family == "clr" else TYPES[self.name].type_id

    @property
    def size(self) -> int:
        """sys.columns.max_length"""
        if self.name in SIZED:
            return self.length * 2 if self.is_unicode and self.length != MAX else self.length
        if self.name in SCALED:
            return TYPES[self.name].size - 5 + time_size(self.scale)
        if self.family == "decimal":
            return (
                5
                if self.precision <= 9
                else 9 if self.precision <= 19 else 13 if self.precision <= 28 else 17
            )
        return TYPES[self.name].size

    def collated(self, collation: Collation) -> "SqlType":
        return replace(self, collation=collation) if self.family == "string" else self

    def __str__(self) -> str:
        if self.name in SIZED:
            return f"{self.name}({'max' if self.length == MAX else self.length})"
        if self.name in SCALED:
            return f"{self.name}({self.scale})"
        return (
            f"{self.name}({self.precision},{self.scale})" if self.family == "decimal" else self.name
        )


def make_type(name: str, *arguments: int, default_length: int = 1) -> SqlType:
    """The type that T-SQL writes as name(arguments)."""
    name = {"rowversion": "timestamp", "integer": "int", "dec": "decimal"}.get(name, name)
    if name == "sysname":
        return SqlType("nvarchar", 128)
    if name not in TYPES:
        raise SqlError(243, f"Type {name} is not a defined system type.")
    facts = TYPES[name]
    if name in SIZED:
        length = arguments[0] if arguments else default_length
        limit = 4000 if name.startswith("n") else 8000
        if not (0 < length <= limit or length == MAX and "var" in name):
            raise SqlError(
                131,
                (
                    f"The size ({length}) given to the type '{name}' exceeds the maximum allowed "
                    f"({limit})."
                ),
                15,
            )
        return SqlType(name, length)
    if name in SCALED:
        scale = arguments[0] if arguments else 7
        if not 0 <= scale <= 7:
            raise SqlError(1002, f"Specified scale {scale} is invalid.", 15)
        return SqlType(name, 0, facts.precision - 8 + (scale + 1 if scale else 0), scale)
    if facts.family == "decimal":
        precision, scale = (*arguments, 0)[:2] if arguments else (18, 0)
        if not (0 < precision <= 38 and 0 <= scale <= precision):
            raise SqlError(2750, f"Specified precision {precision} or scale {scale} is invalid.")
        return SqlType(name, 0, precision, scale)
    if name == "float" and arguments:
        return make_type("real" if arguments[0] <= 24 else "float")
    if arguments:
        raise SqlError(291, f"CAST or CONVERT: invalid attributes specified for type '{name}'")
    return SqlType(
        name,
        MAX if name in LEGACY_LARGE else 8 if name == "timestamp" else 0,
        facts.precision,
        facts.scale,
    )


def sized_type(name: str, length: int) -> SqlType:
    """A varying type that is long enough for a value of this length."""
    return SqlType(
        name,
        MAX if length == MAX or length > (4000 if name == "nvarchar" else 8000) else max(length, 1),
    )


INT = make_type("int")
BIGINT = make_type("bigint")
FLOAT = make_type("float")
SYSNAME = make_type("sysname")
NVARCHAR_MAX = make_type("nvarchar", MAX)
VARBINARY_MAX = make_type("varbinary", MAX)


def quote(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def literal(stored: Any, sqltype: SqlType) -> str:
    """PostgreSQL's spelling of a value in its stored form."""
    if stored is None:
        text = "NULL"
    elif isinstance(stored, (bytes, memoryview)):
        text = f"'\\x{stored.hex()}'"
    else:
        text = quote(str(int(stored) if isinstance(stored, bool) else stored))
    if sqltype.family == "string":
        return f"({text}::bpchar COLLATE {sqltype.collation.order})"
    return f"{text}::{sqltype.storage}"
