"""Splits T-SQL into tokens, and steps through them."""

import re
from typing import Callable, Iterator, NamedTuple, TypeVar

from ..errors import SqlError

T = TypeVar("T")

RESERVED = frozenset(
    """
    add all alter and any as asc authorization backup begin between break browse bulk by cascade
    case check checkpoint close clustered coalesce collate column commit compute constraint
    contains containstable continue convert create cross current current_date current_time
    current_timestamp current_user cursor database dbcc deallocate declare default delete deny
    desc distinct distributed double drop else end errlvl escape except exec execute exists exit
    external fetch file fillfactor for foreign freetext freetexttable from full function goto
    grant group having holdlock identity identity_insert identitycol if in index inner insert
    intersect into is join key kill left like lineno merge national nocheck nonclustered not
    null nullif of off offsets on open opendatasource openquery openrowset openxml option or
    order outer over percent pivot plan primary print proc procedure public raiserror read
    readtext reconfigure references replication restore restrict return revert revoke right
    rollback rowcount rowguidcol rule save schema select session_user set setuser shutdown some
    statistics system_user table tablesample textsize then to top tran transaction trigger
    truncate try_convert tsequal union unique unpivot update updatetext use user values varying
    view waitfor when where while with writetext""".split()
)

_TOKEN = re.compile(
    r"""
    (?P<space>\s+|--[^\n]*)
  | (?P<comment>/\*)
  | (?P<nstring>N'[^']*(?:''[^']*)*')
  | (?P<string>'[^']*(?:''[^']*)*')
  | (?P<quoted>\[[^\]]*(?:\]\][^\]]*)*\]|"[^"]*(?:""[^"]*)*")
  | (?P<binary>0[xX][0-9a-fA-F]*)
  | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)
  | (?P<variable>@[\w@$\#]+)
  | (?P<word>[\w\#][\w@$\#]*)
  | (?P<symbol><>|!=|<=|>=|::|[-+]=|[-+*/%&|^~=<>(),.;])
""",
    re.VERBOSE,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")


class Token(NamedTuple):
    kind: str
    text: str
    key: str  # a word in lower case, or a symbol; empty for what can never be a keyword
    start: int
    end: int


def _comment_end(source: str, start: int) -> int:
    depth = 0
    for mark in _COMMENT_MARK.finditer(source, start):
        depth += 1 if mark[0] == "/*" else -1
        if depth == 0:
            return mark.end()
    raise SqlError(113, "Missing end comment mark '*/'.", 15)


def tokenize(source: str, quoted_identifier: bool) -> Iterator[Token]:
    position = 0
    while position < len(source):
        match = _TOKEN.match(source, position)
        if not match and source[position] in "'\"[":
            raise SqlError(
                105,
                f"Unclosed quotation mark after the character string '{source[position:][:40]}'.",
                15,
            )
        if not match:
            raise SqlError(102, f"Incorrect syntax near '{source[position]}'.", 15)
        kind, text, position = str(match.lastgroup), match[0], match.end()
        if kind == "comment":
            position = _comment_end(source, match.start())
        elif kind in ("string", "nstring", "quoted"):
            close = text[-1]
            text = text[2 if kind == "nstring" else 1:-1].replace(close * 2, close)
            if close == '"' and not quoted_identifier:
                kind = "string"
            if kind == "quoted" and not 0 < len(text) <= 128:
                raise SqlError(
                    103 if text else 1038,
                    f"The identifier '{text[:128]}' is empty or too long.",
                    15,
                )
            yield Token(kind, text, "", match.start(), position)
        elif kind != "space":
            yield Token(
                kind,
                text,
                text.lower() if kind in ("word", "symbol") else "",
                match.start(),
                position,
            )


class Tokens:
    def __init__(self, source: str, quoted_identifier: bool = True) -> None:
        self.source = source
        self.tokens = list(tokenize(source, quoted_identifier))
        self.position = 0

    def peek(self, ahead: int = 0) -> Token:
        if self.position + ahead < len(self.tokens):
            return self.tokens[self.position + ahead]
        return Token(
            "end",
            self.tokens[-1].text if self.tokens else "",
            "",
            len(self.source),
            len(self.source),
        )

    def next(self) -> Token:
        token = self.peek()
        if token.kind == "end":
            raise self.error()
        self.position += 1
        return token

    def at(self, phrase: str) -> bool:
        if " " not in phrase:
            return self.peek().key == phrase
        return all(self.peek(i).key == key for i, key in enumerate(phrase.split()))

    def accept(self, *phrases: str) -> str:
        """Steps over the first of the phrases that comes next, and returns it."""
        for phrase in phrases:
            if self.at(phrase):
                self.position += phrase.count(" ") + 1
                return phrase
        return ""

    def expect(self, *phrases: str) -> str:
        if phrase := self.accept(*phrases):
            return phrase
        raise self.error()

    def take(self, *kinds: str) -> str:
        if self.peek().kind not in kinds:
            raise self.error()
        return self.next().text

    def error(self) -> SqlError:
        token = self.peek()
        if token.key in RESERVED:
            return SqlError(156, f"Incorrect syntax near the keyword '{token.text}'.", 15)
        return SqlError(102, f"Incorrect syntax near '{token.text}'.", 15)

    def at_identifier(self) -> bool:
        token = self.peek()
        return token.kind == "quoted" or token.kind == "word" and token.key not in RESERVED

    def identifier(self) -> str:
        if not self.at_identifier():
            raise self.error()
        return self.next().text

    def name(self) -> tuple[str, ...]:
        """A dotted name. A part that is left out, as in tempdb..#t, is empty."""
        parts = [self.identifier()]
        while self.at(".") and not self.at(". *"):
            self.next()
            parts.append("" if self.at(".") else self.identifier())
        return tuple(parts)

    def integer(self) -> int:
        sign = -1 if self.accept("-") else 1
        if not self.peek().text.isdigit():
            raise self.error()
        return sign * int(self.take("number"))

    def commas(self, item: Callable[["Tokens"], T]) -> list[T]:
        items = [item(self)]
        while self.accept(","):
            items.append(item(self))
        return items

    def parenthesized(self, item: Callable[["Tokens"], T]) -> T:
        self.expect("(")
        result = item(self)
        self.expect(")")
        return result

    def list_of(self, item: Callable[["Tokens"], T]) -> list[T]:
        return self.parenthesized(lambda tokens: tokens.commas(item))

    def text_since(self, position: int) -> str:
        return self.source[self.tokens[position].start:self.tokens[self.position - 1].end]
