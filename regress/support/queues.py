"""A queue table on any kind of source, and a handler that records its calls."""

from typing import Any

from .database import Database

TABLE = "CREATE TABLE order_queue (id int PRIMARY KEY, status varchar(20), note varchar(50))"
MAY_CLAIM = ("SELECT", "UPDATE", "DELETE")
DIGITS = "(VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9))"


class Queue:
    """The queue "q" in `db`, on the table order_queue of `source`, which may be SQL Server."""

    def __init__(self, db: Database, source: Any, link: str | None) -> None:
        self.db, self.source, self.link = db, source, link
        source.sql(TABLE)
        db.sql("CREATE TABLE handled (n serial, id int, payload jsonb)")
        self.handler()

    def handler(self, body: str = "") -> None:
        """The PL/pgSQL in `body` runs after the row is recorded, and may use `id`."""
        self.db.sql(f"""
            CREATE OR REPLACE FUNCTION handle(item jsonb) RETURNS void LANGUAGE plpgsql AS $$
            DECLARE id int := item->>'id';
            BEGIN INSERT INTO handled (id, payload) VALUES (id, item); {body} END $$""")

    def add(self, count: int, first: int = 1) -> None:
        places = range(len(str(count - 1)))
        number = " + ".join(f"d{place}.n * {10 ** place}" for place in places)
        digits = " CROSS JOIN ".join(f"{DIGITS} AS d{place} (n)" for place in places)
        self.source.sql(f"INSERT INTO order_queue (id, status) SELECT {first} + {number}, 'NEW' "
                        f"FROM {digits} WHERE {number} < {count}")

    def create(self, name: str = "q", **settings: Any) -> None:
        if "poll_query" not in settings:
            settings.setdefault("source_table", "order_queue")
        if not {"handler_connection", "export_directory"} & settings.keys():
            settings.setdefault("handler", "handle")
        self.db.call("create_queue", name, **{"source": self.link, "retry_delay": "0", **settings})

    def run(self, name: str = "q") -> dict[str, Any]:
        """The figures that CALL returns."""
        return self.db.dicts("CALL tidemark.run(%s)", name)[0]

    def handled(self) -> list[int]:
        return self.db.column("SELECT id FROM handled ORDER BY id")

    def pending(self) -> list[int]:
        return list(self.source.column(
            "SELECT id FROM order_queue WHERE status = 'NEW' ORDER BY id"))

    def states(self) -> dict[str, int]:
        rows = self.db.rows("SELECT state, count(*) FROM tidemark.queue_item GROUP BY 1")
        return {state: count for state, count in rows}

    def item(self, key: int) -> dict[str, Any]:
        (item,) = self.db.dicts("SELECT * FROM tidemark.queue_item WHERE key[1] = %s", str(key))
        return item


def open_queue(request: Any, db: Database) -> Queue:
    """For a fixture whose parameter is the kind of source, by default "local"."""
    kind = getattr(request, "param", "local")
    if kind == "local":
        return Queue(db, db.session(), None)
    if kind == "sqlserver":
        source = request.getfixturevalue("mssql").create_database().link(db, "source", MAY_CLAIM)
    else:
        source = request.getfixturevalue("other_cluster").create_database(tidemark=False)
        source.role = db.link("source", source, MAY_CLAIM)
    return Queue(db, source, "source")


def upto(last: int, *without: int) -> list[int]:
    return [number for number in range(1, last + 1) if number not in without]
