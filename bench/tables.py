"""The tables that are loaded."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    """Each column's definition, and its value in row number g. The key is id."""

    columns: dict[str, str]
    indexes: tuple[str, ...] = ()  # the columns of those that a copy has beside its key

    @property
    def names(self) -> list[str]:
        return [column.split()[0] for column in self.columns]

    @property
    def definitions(self) -> str:
        return ", ".join(self.columns)

    def rows(self, count: int) -> str:
        return f"SELECT {', '.join(self.columns.values())} FROM generate_series(1, {count}) g"

    def indexing(self, table: str) -> str:
        return "; ".join([f"ALTER TABLE {table} ADD PRIMARY KEY (id)",
                          *(f"CREATE INDEX ON {table} ({columns})" for columns in self.indexes)])

    def upsert(self, table: str, rows: str) -> str:
        changes = ", ".join(f"{name} = excluded.{name}" for name in self.names if name != "id")
        return f"INSERT INTO {table} {rows} ON CONFLICT (id) DO UPDATE SET {changes}"


STAMP = "timestamp '2020-01-01' + (g / 4) * interval '1 second'"

ORDERS = Layout({
    "id bigint": "g",
    "customer_id integer": "hashint4(g) & 1048575",
    "status varchar(12)": "(ARRAY['NEW', 'PAID', 'SHIPPED', 'CANCELLED'])[1 + g % 4]",
    "amount numeric(12,2)": "(hashint4(g) & 1048575) / 100.0",
    "note varchar(100)": "CASE WHEN g % 10 > 0 THEN 'order note ' || md5(g::text) END",
    "ref uuid": "md5(g::text)::uuid",
    "paid boolean": "g % 3 = 0",
    "updated_at timestamp": STAMP,
})

INDEXED_ORDERS = Layout(ORDERS.columns, ("updated_at, id", "customer_id", "ref"))

# About 1.7 kB a row, some of it outside ASCII: just too little to be compressed.
ARTICLES = Layout({
    "id bigint": "g",
    **{f"text{n} text": f"repeat(md5((g + {n})::text) || ' é ', {1 + n % 3})" for n in range(24)},
    "updated_at timestamp": STAMP,
})
