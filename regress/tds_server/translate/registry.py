"""The table of built-in functions. To add one, decorate its translation with @function."""

from dataclasses import dataclass
from typing import Any, Callable

from ..errors import SqlError
from ..sqltypes import NVARCHAR_MAX, SqlType, from_stored
from ..tsql import nodes as n
from . import expressions
from .scope import Scope
from .values import Value, convert


@dataclass
class Invocation:
    node: n.Call
    scope: Scope

    @property
    def name(self) -> str:
        return self.node.name

    def __len__(self) -> int:
        return len(self.node.arguments)

    def __getitem__(self, place: int) -> Value:
        return expressions.value(self.node.arguments[place], self.scope)

    def values(self) -> list[Value]:
        return [self[place] for place in range(len(self))]

    def as_type(self, place: int, sqltype: SqlType) -> str:
        return convert(self[place], sqltype).sql

    def known(self, place: int) -> Any:
        """The text of an argument that names no column, worked out now."""
        value = expressions.value(self.node.arguments[place], Scope(self.scope.translation))
        stored = self.scope.session.backend.evaluate(convert(value, NVARCHAR_MAX).sql)
        return None if stored is None else from_stored(stored)


Translator = Callable[[Invocation], Value]
FUNCTIONS: dict[str, Translator] = {}


def function(names: str, least: int, most: int | None = None) -> Callable[[Translator], Translator]:
    def register(translator: Translator) -> Translator:
        def checked(call: Invocation) -> Value:
            if not least <= len(call) <= (most or least):
                raise SqlError(174, f"The {call.name} function requires {least} argument(s).", 15)
            return translator(call)

        FUNCTIONS.update(dict.fromkeys(names.split(), checked))
        return translator

    return register
