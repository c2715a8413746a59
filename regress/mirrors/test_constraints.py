"""Whatever the application does, the target's constraints do not stop a mirror."""

import pytest

from support.mirrors import routed

INTO_POSTGRESQL = ["postgresql-local", "local-postgresql"]

RING = """
    CREATE TABLE teams (id int PRIMARY KEY, lead int {null});
    CREATE TABLE staff (id int PRIMARY KEY, team int {null} REFERENCES teams (id) {clause});
    ALTER TABLE teams ADD CONSTRAINT led FOREIGN KEY (lead) REFERENCES staff (id) {clause}"""


@routed()
@pytest.mark.parametrize("on_delete", ["", "ON DELETE CASCADE"])
def test_a_chain_of_tables_follows_its_source(ends, on_delete):
    ends.shop(on_delete)
    assert ends.load()["rows_inserted"] == 10 and ends.differences() == {}
    assert ends.run()["rows_read"] == 0
    run = ends.follow("""
        INSERT INTO users VALUES (4, 'd'); INSERT INTO orders VALUES (40, 4);
        INSERT INTO lines VALUES (400, 40, 5); UPDATE lines SET amount = 9 WHERE id = 100;
        DELETE FROM lines WHERE id = 200; DELETE FROM orders WHERE id = 20;
        DELETE FROM users WHERE id = 2""")
    assert (run["rows_inserted"], run["rows_updated"], run["rows_deleted"]) == (3, 1, 3)

    # A user leaves with all that is theirs, and signs up again.
    ends.follow("""
        DELETE FROM lines WHERE id = 300; DELETE FROM orders WHERE id = 30;
        DELETE FROM users WHERE id = 3; INSERT INTO users VALUES (5, 'c');
        INSERT INTO orders VALUES (50, 5)""")

    # Another's orders move to the new row that takes its address. Their lines have not changed.
    ends.follow("""
        INSERT INTO users VALUES (6, 'new'); UPDATE orders SET user_id = 6 WHERE user_id = 1;
        DELETE FROM users WHERE id = 1; UPDATE users SET email = 'a' WHERE id = 6""")


@routed()
def test_rows_of_two_tables_can_refer_to_each_other(ends):
    ends.create(RING.format(null="NULL", clause=""), """
        INSERT INTO teams VALUES (1, NULL), (2, NULL);
        INSERT INTO staff VALUES (1, 1), (2, 2), (3, 2);
        UPDATE teams SET lead = id""")
    ends.tables = ["teams", "staff"]
    assert ends.load()["warnings"] == [] and ends.differences() == {}
    ends.follow("INSERT INTO teams VALUES (7, NULL); INSERT INTO staff VALUES (7, 7); "
                "UPDATE teams SET lead = 7 WHERE id = 7")
    ends.follow("UPDATE teams SET lead = NULL WHERE id = 1; DELETE FROM staff WHERE id = 1; "
                "DELETE FROM teams WHERE id = 1")


def pair_of(id):
    return (f"WITH t AS (INSERT INTO teams VALUES ({id}, {id})) "
            f"INSERT INTO staff VALUES ({id}, {id})")


@routed(*INTO_POSTGRESQL)
@pytest.mark.parametrize("clause", ["", "ON DELETE CASCADE", "DEFERRABLE",
                                    "DEFERRABLE INITIALLY DEFERRED"])
def test_so_they_can_if_neither_takes_null(ends, clause):
    ends.create(RING.format(null="NOT NULL", clause=clause),
                "; ".join(pair_of(id) for id in range(1, 5)), owned=True)
    ends.tables = ["teams", "staff"]
    keys = "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE contype = 'f' ORDER BY 1"
    before = ends.target.column(keys)
    assert ends.load()["warnings"] == [] and ends.differences() == {}
    ends.follow(pair_of(9))
    ends.follow("WITH t AS (DELETE FROM teams WHERE id = 1) DELETE FROM staff WHERE id = 1")
    assert ends.target.column(keys) == before


@routed("postgresql-sqlserver")
@pytest.mark.parametrize("is_trusted", [True, False])
def test_sql_server_gets_its_lifted_keys_back_as_they_were(ends, is_trusted):
    ends.create(RING.format(null="NOT NULL", clause=""),
                "; ".join(pair_of(id) for id in range(1, 5)))
    ends.tables = ["teams", "staff"]
    if not is_trusted:
        ends.target.sql("ALTER TABLE teams NOCHECK CONSTRAINT led; "
                        "ALTER TABLE teams CHECK CONSTRAINT led")
    keys = "SELECT name, is_disabled, is_not_trusted FROM sys.foreign_keys ORDER BY 1"
    before = ends.target.rows(keys)
    assert ends.load()["warnings"] == [] and ends.differences() == {}
    ends.follow(pair_of(9))
    ends.follow("WITH t AS (DELETE FROM teams WHERE id = 1) DELETE FROM staff WHERE id = 1")
    assert ends.target.rows(keys) == before


@routed("local-postgresql")
def test_where_rights_leave_no_way_the_error_names_them(ends):
    ends.create(RING.format(null="NOT NULL", clause=""), pair_of(1))
    ends.mirror()
    ends.db.run_error("m", match=r"public\.\w+: the row with id = 1 cannot be loaded.*must be owner"
                                 r".*DEFERRABLE or set target_triggers to 'skip'")
    ends.target.sql(f"GRANT SET ON PARAMETER session_replication_role TO {ends.target.role}")
    try:
        ends.edit("m", "target_triggers = 'skip'")
        ends.run()
    finally:
        ends.target.sql(f"REVOKE SET ON PARAMETER session_replication_role FROM {ends.target.role}")
    assert ends.differences("teams", "staff") == {}


@routed(*INTO_POSTGRESQL)
@pytest.mark.parametrize("clause", ["", "ON DELETE CASCADE", "ON DELETE RESTRICT"])
def test_a_value_that_cannot_be_parked_moves_to_a_new_parent(ends, clause):
    ends.create(f"""
        CREATE TABLE plans (id int PRIMARY KEY, is_default boolean NOT NULL UNIQUE);
        CREATE TABLE accounts (id int PRIMARY KEY, plan int NOT NULL REFERENCES plans {clause})""",
                "INSERT INTO plans VALUES (1, true); INSERT INTO accounts VALUES (1, 1), (2, 1)",
                owned=True)
    ends.tables = ["plans", "accounts"]
    ends.load()
    ends.follow("INSERT INTO plans VALUES (2, false); UPDATE accounts SET plan = 2; "
                "DELETE FROM plans WHERE id = 1; UPDATE plans SET is_default = true")


@routed(*INTO_POSTGRESQL)
@pytest.mark.parametrize("settings", [{}, dict(watermarks=["n"])], ids=["xmin", "watermark"])
def test_what_the_sources_own_foreign_keys_change_arrives(ends, settings):
    ends.create("""
        CREATE TABLE users (id int PRIMARY KEY, code text UNIQUE, n serial);
        CREATE TABLE posts (id int PRIMARY KEY, n serial,
            author int REFERENCES users ON DELETE SET NULL ON UPDATE CASCADE,
            editor text REFERENCES users (code) ON UPDATE CASCADE)""", """
        INSERT INTO users VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd');
        INSERT INTO posts (id, author, editor) VALUES (1, 1, 'c'), (2, 2, 'd'), (3, 3, NULL)""")
    ends.tables = ["users", "posts"]
    ends.load(**settings)
    ends.run()
    ends.follow("DELETE FROM users WHERE id = 1")
    ends.follow("UPDATE users SET id = 9, n = DEFAULT WHERE id = 2")
    ends.follow("UPDATE users SET code = 'x' WHERE id = 3; "
                "UPDATE users SET code = 'c', n = DEFAULT WHERE id = 4; "
                "UPDATE users SET code = 'd', n = DEFAULT WHERE id = 3")


@routed(*INTO_POSTGRESQL)
def test_a_check_across_tables_waits_for_the_commit(ends):
    ends.shop()
    ends.load()
    ends.target.sql("""
        CREATE FUNCTION has_lines() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
            ASSERT EXISTS (SELECT FROM lines WHERE order_id = NEW.id); RETURN NULL; END$$;
        CREATE CONSTRAINT TRIGGER has_lines AFTER INSERT ON orders INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION has_lines()""")
    ends.edit("m", "on_bad_row = 'reject', batch_size = 1")
    ends.follow("INSERT INTO orders VALUES (40, 1), (41, 1); "
                "INSERT INTO lines VALUES (400, 40, 1), (410, 41, 1)")


@routed()
def test_a_bad_row_stops_all_tables_or_is_rejected_with_its_children(ends):
    ends.shop()
    ends.target.sql("ALTER TABLE orders ADD CONSTRAINT small CHECK (id < 90)")
    ends.load()
    ends.change("INSERT INTO users VALUES (4, 'd'); INSERT INTO orders VALUES (99, 4); "
                "INSERT INTO lines VALUES (990, 99, 1), (102, 10, 1)")
    ends.db.run_error("m", match=r"\.orders: the row with id = 99 cannot be loaded")
    assert ends.target.value("SELECT count(*) FROM users") == 3

    ends.edit("m", "on_bad_row = 'reject'")
    assert ends.run()["rows_rejected"] == 2
    assert ends.run()["rows_rejected"] == 0
    assert ends.target.column("SELECT id FROM lines ORDER BY id") == [100, 101, 102, 200, 300]
    assert "rejected rows that have not loaded: 2" in ends.db.value(
        "SELECT detail FROM tidemark.status WHERE job_name = 'm'")
    ends.target.sql("ALTER TABLE orders DROP CONSTRAINT small")
    assert ends.db.row("SELECT * FROM tidemark.retry_rejects('m')") == (2, 0, 0)
    assert ends.differences() == {}


@routed(*INTO_POSTGRESQL)
def test_every_kind_of_table_and_column(ends):
    ends.create("""
        CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN size AS int CHECK (VALUE > 0);
        CREATE TABLE things (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, mood mood, size size,
                             twice int GENERATED ALWAYS AS (size * 2) STORED,
                             parent int REFERENCES things ON DELETE CASCADE);
        CREATE TABLE events (id int, day date, thing int REFERENCES things ON DELETE CASCADE,
                             PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
        CREATE TABLE early PARTITION OF events FOR VALUES FROM (MINVALUE) TO ('2026-01-01');
        CREATE TABLE late PARTITION OF events DEFAULT;
        CREATE TABLE notes (thing int REFERENCES things, note text);
        CREATE TABLE places (id int PRIMARY KEY);
        CREATE TABLE towns (size int) INHERITS (places)""", """
        INSERT INTO things (mood, size, parent)
            VALUES ('sad', 1, 2), ('glad', 2, NULL), ('sad', 3, 1);
        INSERT INTO events VALUES (1, '2025-01-01', 1), (2, '2026-06-01', 2), (3, '2026-06-01', 3);
        INSERT INTO notes VALUES (1, 'x'), (1, 'x'), (3, 'y');
        INSERT INTO places VALUES (1); INSERT INTO towns VALUES (2, 5)""")
    ends.tables = ["things", "events", "early", "notes", "places", "towns"]
    assert [row["source_table"] for row in ends.mirror()] == [
        f"public.{name}" for name in ("events", "notes", "places", "things", "towns")]
    assert ends.run()["warnings"] == [] and ends.differences() == {}
    assert ends.run()["rows_read"] == 0
    ends.follow("UPDATE events SET day = '2026-03-01' WHERE id = 1; UPDATE things SET size = 7; "
                "DELETE FROM notes WHERE thing = 3; DELETE FROM things WHERE id = 3; "
                "UPDATE towns SET size = 6")
    assert ends.db.row("SELECT missing, different, extra FROM tidemark.verify('m')") == (0, 0, 0)


@routed(*INTO_POSTGRESQL)
@pytest.mark.parametrize("clause", ["", "ON DELETE CASCADE",
                                    "ON UPDATE CASCADE ON DELETE RESTRICT"])
def test_a_value_that_rows_refer_to_passes_to_a_new_row(ends, clause):
    ends.create(f"""
        CREATE TABLE lands (id int PRIMARY KEY, code text NOT NULL UNIQUE);
        CREATE TABLE towns (id int PRIMARY KEY, land text REFERENCES lands (code) {clause});
        COMMENT ON CONSTRAINT towns_land_fkey ON towns IS 'kept'""",
                "INSERT INTO lands VALUES (1, 'de'); INSERT INTO towns VALUES (1, 'de')",
                owned=True)
    ends.tables = ["lands", "towns"]
    keys = ("SELECT conname, pg_get_constraintdef(oid), obj_description(oid) FROM pg_constraint "
            "WHERE contype = 'f'")
    ends.load()
    ends.follow("UPDATE lands SET id = 2")
    assert ends.target.rows(keys) == ends.source.rows(keys)


@routed("local-postgresql")
def test_many_swaps_among_other_changes_take_few_failed_writes(ends):
    """Each failed write is a round trip, so a polled mirror would fall ever further behind."""
    ends.create("CREATE TABLE t (id int PRIMARY KEY, u int UNIQUE, n int)",
                "INSERT INTO t SELECT g, g, 0 FROM generate_series(0, 2999) g")
    ends.tables = ["t"]
    ends.load()
    logged = ends.target.cluster.log_size()
    ends.follow("UPDATE t SET n = 1, u = CASE WHEN id % 6 < 2 THEN -1 - (id # 1) ELSE u END; "
                "UPDATE t SET u = -1 - u WHERE u < 0")
    assert 0 < ends.target.cluster.log(logged).count("duplicate key") < 500
