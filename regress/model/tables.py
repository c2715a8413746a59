"""The SQL and the job settings for a Setup. The source table is `t`, and the target `copy`."""

from typing import Any

from .case import Row, Setup

COLUMNS = ("id", *Row._fields)
RENAMED = {"id": "code", "email": "mail", "stamp": "changed"}

# The id, email and qty of the rows of shard 2. The job's are those of shard 1.
OTHER_SHARD = [(id, "abcdefgh"[id - 1], 11) for id in range(1, 9)]

# Each kind of watermark: its type and its next value, in PostgreSQL and in SQL Server. The test
# supplies a counter's values, as a sequence would.
STAMPS = {
    None: [("int", "NULL"), ("int", "NULL")],
    "timestamp": [("timestamp", "now()"), ("datetime2(6)", "SYSDATETIME()")],
    "timestamptz": [("timestamptz", "now()"), ("datetimeoffset(6)", "SYSDATETIMEOFFSET()")],
    "date": [("date", "current_date"), ("date", "CAST(SYSDATETIME() AS date)")],
    "counter": [("bigint", "{counter}"), ("bigint", "{counter}")],
    "rowversion": [("bytea", ""), ("rowversion", "")],
}

QUERIES = {
    "query": "SELECT * FROM t WHERE {filter}",
    "placeholder": "SELECT qty, boss, email, id, stamp{secret} FROM t "
                   "WHERE stamp > :watermark AND {filter}",
    "nested": "SELECT * FROM (SELECT id, email, boss, qty, stamp{secret} FROM t) q "
              "WHERE {filter}",
}


def target_names(setup: Setup) -> dict[str, str]:
    """The target column of each source column that is loaded."""
    renamed = RENAMED if setup.mapping == "renamed" else {}
    return {name: renamed.get(name, name) for name in COLUMNS
            if (name, setup.mapping) != ("stamp", "no stamp")}


def create_source(setup: Setup, null_stamps: bool) -> list[str]:
    stamp = STAMPS[setup.stamp][setup.source == "sqlserver"][0]
    return [f"CREATE TABLE t (id int NOT NULL {'PRIMARY KEY' * setup.primary_key}, "
            f"email varchar(10), boss int, qty int NOT NULL, {'secret int, ' * setup.masked}"
            f"stamp {stamp} {'NULL' if null_stamps or not setup.stamp else 'NOT NULL'})",
            *["CREATE VIEW v AS SELECT * FROM t"] * (setup.reads == "view")]


def write_row(setup: Setup, id: int, row: Row | None, exists: bool, counter: int | None) -> str:
    """With no counter, the row gets no stamp."""
    if not row:
        return f"DELETE FROM t WHERE id = {id}"
    values = {name: "NULL" if value is None else repr(value)
              for name, value in zip(COLUMNS[:4], (id, *row))}
    if setup.masked:
        values.update(email=values["email"].upper(), secret=str(id))
    if stamp := STAMPS[setup.stamp][setup.source == "sqlserver"][1]:
        values["stamp"] = stamp.format(counter=counter) if counter else "NULL"
    if not exists or setup.log:
        return f"INSERT INTO t ({', '.join(values)}) VALUES ({', '.join(values.values())})"
    del values["id"]
    return f"UPDATE t SET {', '.join(map(' = '.join, values.items()))} WHERE id = {id}"


def read_stamps(setup: Setup) -> str:
    """Waits for no open transaction. Of a log's entries, the latest comes last."""
    return ("SELECT id, stamp FROM t" + " WITH (NOLOCK)" * (setup.source == "sqlserver")
            + " ORDER BY stamp" * setup.log)


def create_target(setup: Setup) -> list[str]:
    tsql, names = setup.target == "sqlserver", target_names(setup)
    instant = STAMPS["timestamptz"][tsql][0]
    types = {"id": "int NOT NULL", "email": "varchar(10)", "boss": "int",
             "qty": "smallint" if setup.limit == "type" else "int",
             "stamp": STAMPS[setup.stamp][tsql][0].replace("rowversion", "binary(8)")}
    id, email = names["id"], names["email"]
    parts = [f"{name} {types[column]}" for column, name in names.items()]
    parts += [f"synced {instant}"] * setup.masked + ["shard int NOT NULL"] * setup.sharded
    shard = ", shard" * setup.sharded
    if setup.mode == "history":
        parts += [f"valid_from {instant} NOT NULL", f"valid_to {instant}",
                  f"PRIMARY KEY ({id}{shard}, valid_from)"]
    elif setup.keyed:
        parts += [f"deleted_at {instant}"] * (setup.on_delete == "flag")
        parts += [f"PRIMARY KEY ({id}{shard})"]
    if setup.limit == "check":
        parts += ["CONSTRAINT few CHECK (qty < 1000)"]
    if setup.strict:
        parts += [f"CHECK ({email} IS NOT NULL AND {email} BETWEEN 'a' AND 'z')"]
    if setup.reference:
        parts += [f"FOREIGN KEY (boss{shard}) REFERENCES copy ({id}{shard}) {setup.reference}"]

    # SQL Server lets an index have only one NULL.
    ended = "valid_to" if setup.mode == "history" else "deleted_at"
    conditions = ([f"{email} IS NOT NULL"] * tsql + ["qty > 2"] * (setup.unique == "some")
                  + [f"{ended} IS NULL"] * setup.unique_if_current)
    index = (f"CREATE UNIQUE INDEX one_email ON copy ({email}{shard})"
             + f" WHERE {' AND '.join(conditions)}" * bool(conditions))
    history = setup.mode == "history"
    others = ", ".join(f"({id}, '{email}', {qty}, 2" + ", '2020-01-01'" * history + ")"
                       for id, email, qty in OTHER_SHARD)
    return [f"CREATE TABLE copy ({', '.join(parts)})", *[index] * bool(setup.unique),
            *[f"INSERT INTO copy (id, email, qty, shard{', valid_from' * history}) "
              f"VALUES {others}"] * setup.sharded]


def find_flag_column(setup: Setup) -> str:
    if setup.target == "sqlserver":
        return "SELECT 1 FROM sys.columns WHERE name = 'deleted_at'"
    return "SELECT 1 FROM pg_attribute WHERE attrelid = 'copy'::regclass AND attname = 'deleted_at'"


def lift_limit(setup: Setup) -> str:
    if setup.limit == "check":
        return "ALTER TABLE copy DROP CONSTRAINT few"
    return f"ALTER TABLE copy ALTER COLUMN qty {'TYPE ' * (setup.target != 'sqlserver')}int"


def job_settings(setup: Setup) -> dict[str, Any]:
    settings: dict[str, Any] = {name: getattr(setup, name) for name in (
        "mode", "capture", "on_delete", "on_bad_row", "batch_size", "parallelism",
        "defer_indexes")}
    settings.update(target_table="copy", max_delete_share=1, watermark=setup.watermark and "stamp",
                    mappings=target_names(setup) if setup.mapping else None)
    for end in "source", "target":
        settings[end] = None if getattr(setup, end) == "local" else f"{getattr(setup, end)}_{end}"
    if setup.reads in QUERIES:
        settings["source_query"] = QUERIES[setup.reads].format(
            filter=setup.filter or "1 = 1", secret=", secret" * setup.masked,
        ).removesuffix(" WHERE 1 = 1")
    else:
        settings.update(source_table="v" if setup.reads == "view" else "t", filter=setup.filter)

    computed = dict([("email", "LOWER(email)")] * setup.masked + [("shard", "1")] * setup.sharded)
    settings.update(computed_columns=computed or None, mirror="all" if setup.mirrored else None)
    if setup.masked:
        settings.update(exclude_columns=["secret"], synced_at_column="synced")

    # The key is named only where tidemark cannot find it.
    known = setup.primary_key and setup.reads == "table"
    if setup.keyed and not known and (setup.created or setup.log):
        settings["key"] = [target_names(setup)["id"]]
    if setup.mode == "append" and setup.stamp and setup.primary_key and not known:
        settings["tie_breakers"] = ["id"]
    return settings
