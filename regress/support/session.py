"""What a session offers whichever server it is on."""

from abc import ABC, abstractmethod
from typing import Any


class Session(ABC):
    @abstractmethod
    def rows(self, query: str, *values: Any) -> list[tuple[Any, ...]]:
        """Values follow the query and fill its %s."""

    def column(self, query: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.rows(query, *values)]

    def row(self, query: str, *values: Any) -> tuple[Any, ...]:
        rows = self.rows(query, *values)
        assert len(rows) == 1, f"{len(rows)} rows instead of one from: {query}"
        return rows[0]

    def value(self, query: str, *values: Any) -> Any:
        return self.row(query, *values)[0]
