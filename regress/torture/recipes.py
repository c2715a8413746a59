"""The two ways in which other tools poll a watermark. They must lose rows, or nothing is proved."""

from datetime import datetime

from .writers import Source


class Recipe:
    def __init__(self, source: Source, tie_breaker: bool) -> None:
        self.session = source.database.session()
        if source.tsql:
            self.session.sql("SET TRANSACTION ISOLATION LEVEL SNAPSHOT")
        self.type, self.tie_breaker = source.stamp, tie_breaker
        self.stamp, self.id = datetime(2000, 1, 1), 0
        self.copy: dict[int, int] = {}

    def poll(self) -> None:
        stamp = f"CAST('{self.stamp.isoformat()}' AS {self.type})"
        beyond = f"stamp > {stamp}"
        if self.tie_breaker:
            beyond = f"stamp >= {stamp} AND ({beyond} OR id > {self.id})"
        for self.id, version, self.stamp in self.session.rows(
                f"SELECT id, v, stamp FROM t WHERE {beyond} ORDER BY stamp, id"):
            self.copy[self.id] = version

    def lost(self, truth: dict[int, int]) -> int:
        """Rows that are missing or stale."""
        return sum(self.copy.get(id) != version for id, version in truth.items())
