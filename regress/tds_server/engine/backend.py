"""One PostgreSQL session."""

import threading
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator

import psycopg2
import psycopg2.extensions

from ..errors import Attention, LinkClosed, SqlError, unsupported

Row = tuple[Any, ...]
FETCH_SIZE = 2000

# Decimals stay text: Python's Decimal would round them to 28 digits, and is slow.
_NUMERIC_AS_TEXT = psycopg2.extensions.new_type((1700,), "NUMERIC_AS_TEXT", lambda text, _: text)

_ERRORS = {
    "21000": (512, "Subquery returned more than 1 value."),
    "22003": (8115, "Arithmetic overflow error converting expression to its data type."),
    "22008": (241, "Conversion failed when converting date and/or time from character string."),
    "22012": (8134, "Divide by zero error encountered."),
    "23502": (
        515,
        "Cannot insert the value NULL into column '{column}'; column does not allow nulls.",
    ),
    "23505": (2627, "Violation of constraint '{constraint}'. Cannot insert duplicate key."),
    "23514": (547, 'The statement conflicted with the CHECK constraint "{constraint}".'),
    "2BP01": (5074, "An object is dependent on the column."),
    "40001": (3960, "Snapshot isolation transaction aborted due to update conflict."),
    "40P01": (
        1205,
        (
            "Transaction was deadlocked on lock resources with another process and has been "
            "chosen as the deadlock victim. Rerun the transaction."
        ),
    ),
    "42803": (
        8120,
        (
            "A column is invalid in the select list because it is not contained in either "
            "an aggregate function or the GROUP BY clause."
        ),
    ),
    "55P03": (1222, "Lock request time out period exceeded."),
}


class Backend:
    def __init__(self, dsn: str) -> None:
        self._connection = psycopg2.connect(
            dsn, client_encoding="UTF8", options="-c cursor_tuple_fraction=1 -c jit=off"
        )
        self._connection.autocommit = True
        psycopg2.extensions.register_type(_NUMERIC_AS_TEXT, self._connection)
        self._cancel_lock = threading.Lock()
        self._cancellable = False
        self._depth = 0
        self.in_transaction = False
        self.names: dict[str, str] = {}  # T-SQL's names for columns and constraints, for errors

    def install_runtime(self) -> None:
        self.execute((Path(__file__).parent.parent / "translate/runtime.sql").read_text())

    def close(self) -> None:
        with self._cancel_lock:
            self._connection.close()

    def cancel(self) -> None:
        with self._cancel_lock:
            if self._cancellable:
                self._connection.cancel()

    def _translated(self, error: psycopg2.Error, sql: str) -> Exception:
        diag: Any = error.diag
        if self._connection.closed:
            return LinkClosed()
        if error.pgcode == "57014":
            return Attention()
        if error.pgcode == "TD000":
            return SqlError(int(diag.message_detail), diag.message_primary)
        if error.pgcode not in _ERRORS:
            return unsupported(
                f"this statement (PostgreSQL: {diag.message_primary}, in {sql[:1500]})"
            )
        number, message = _ERRORS[error.pgcode]
        if number == 2627 and diag.constraint_name.startswith("index"):
            number = 2601
        message = message.format(
            column=self.names.get(diag.column_name), constraint=self.names.get(diag.constraint_name)
        )
        return SqlError(
            number, message, 13 if number == 1205 else 14 if number in (2601, 2627) else 16
        )

    def control(self, sql: str) -> Any:
        """Runs what a cancel must not interrupt."""
        try:
            cursor = self._connection.cursor()
            cursor.execute(sql)
        except psycopg2.Error as error:
            raise self._translated(error, sql) from None
        return cursor

    def execute(self, sql: str) -> Any:
        """Returns the cursor."""
        self._cancellable = True
        try:
            return self.control(sql)
        finally:
            with self._cancel_lock:
                self._cancellable = False

    def begin(self, snapshot: bool) -> None:
        self.control(
            "BEGIN ISOLATION LEVEL " + ("REPEATABLE READ" if snapshot else "READ COMMITTED")
        )
        self.in_transaction = True

    def end(self, command: str) -> None:
        if self.in_transaction:
            self.in_transaction = False
            self.control(command)

    @contextmanager
    def atomic(self, settings: str = "") -> Iterator[None]:
        """What fails within is undone, and leaves an open transaction usable."""
        nested = self.in_transaction or self._depth > 0
        self.control(("SAVEPOINT statement;" if nested else "BEGIN;") + settings)
        self._depth += 1
        try:
            yield
        except BaseException:
            self.control("ROLLBACK TO statement; RELEASE statement" if nested else "ROLLBACK")
            raise
        else:
            self.control("RELEASE statement" if nested else "COMMIT")
        finally:
            self._depth -= 1

    def rows(self, sql: str) -> list[Row]:
        with self.atomic():
            return list(self.execute(sql))

    def evaluate(self, expression: str) -> Any:
        return self.rows(f"SELECT {expression}")[0][0]

    def stream(self, sql: str, wide: bool) -> Iterator[list[Row]]:
        """A query's rows, some at a time. Must run to its end, or fail, within atomic()."""
        size = FETCH_SIZE // 50 if wide else FETCH_SIZE
        rows = self.execute(
            f"DECLARE result NO SCROLL CURSOR FOR {sql}; FETCH {size} FROM result"
        ).fetchall()
        yield rows
        while len(rows) == size:
            rows = self.execute(f"FETCH {size} FROM result").fetchall()
            yield rows
        self.control("CLOSE result")
