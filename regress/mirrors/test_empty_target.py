"""copy_schema and cut_over: from an empty database to one that an application can use."""

import threading

import pytest

from support.mirrors import routed

POSTGRESQL = """
    CREATE SCHEMA sales; CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE SEQUENCE tickets;
    CREATE TABLE users (id serial PRIMARY KEY, email varchar(40) NOT NULL UNIQUE,
        mood mood DEFAULT 'glad', is_new boolean DEFAULT true, score numeric(5, 1) DEFAULT -1.5,
        note varchar(9) DEFAULT 'it''s', joined timestamptz DEFAULT now(),
        token uuid DEFAULT gen_random_uuid(), odd int DEFAULT 1 + 1 CHECK (odd > 0));
    CREATE UNIQUE INDEX folded ON users (lower(email));
    CREATE TABLE sales.orders (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, day date,
        user_id int NOT NULL REFERENCES users ON DELETE CASCADE);
    CREATE INDEX latest ON sales.orders (user_id, day DESC);
    CREATE VIEW emails AS SELECT email FROM users;
    CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
    CREATE TRIGGER touch BEFORE UPDATE ON users FOR EACH ROW EXECUTE FUNCTION touch()"""
TSQL = ["CREATE SCHEMA Sales", """
    CREATE TABLE Users (Id int IDENTITY PRIMARY KEY, Email varchar(40) NOT NULL UNIQUE,
        Mood varchar(9) DEFAULT N'glad', Is_New bit DEFAULT 1, Score decimal(5, 1) DEFAULT -1.5,
        Note varchar(9) DEFAULT 'it''s', Joined datetime2(6) DEFAULT SYSUTCDATETIME(),
        Token uniqueidentifier DEFAULT NEWID(), Odd int DEFAULT 1 + 1 CHECK (Odd > 0));
    CREATE TABLE Sales.Orders (Id bigint IDENTITY PRIMARY KEY, Day date,
        User_Id int NOT NULL REFERENCES Users (Id) ON DELETE CASCADE);
    CREATE INDEX latest ON Sales.Orders (User_Id, Day DESC)""",
        "CREATE VIEW emails AS SELECT Email FROM Users"]
ROWS = """
    INSERT INTO users (email) VALUES ('a'), ('b'), ('c'); DELETE FROM users WHERE email = 'c';
    INSERT INTO sales.orders (user_id) VALUES (1), (2)"""


def fill(ends):
    for batch in TSQL if ends.source.kind == "sqlserver" else [POSTGRESQL]:
        ends.source.sql(batch)
    ends.source.sql(ROWS)
    if ends.source.kind == "postgresql":
        ends.source.sql(f"GRANT SELECT ON ALL SEQUENCES IN SCHEMA public, sales "
                        f"TO {ends.source.role}")
    for end in ends.source, ends.target:
        if end.kind == "sqlserver":
            right = "CREATE SCHEMA, ALTER, REFERENCES" if end is ends.target else "VIEW DEFINITION"
            end.sql(f"GRANT {right} TO {end.login}")
    if ends.target.kind == "sqlserver":
        allow_reseeding(ends.target)


def allow_reseeding(target):
    """In a schema that the login does not own, ALTER is not enough for DBCC CHECKIDENT."""
    target.sql(f"ALTER ROLE db_ddladmin ADD MEMBER {target.login}")


@routed("postgresql-local", "local-postgresql", "sqlserver-local", "postgresql-sqlserver",
        "sqlserver-sqlserver")
def test_an_application_can_go_on_where_it_left_off(ends):
    fill(ends)
    ends.mirror()
    assert "error" not in ends.findings()
    assert ends.run()["warnings"] == []
    ends.source.sql("INSERT INTO sales.orders (user_id) VALUES (2)")
    findings = ends.findings("cut_over('m')")
    assert "(views): " in findings and ".emails" in findings and "(checks): " in findings
    assert [line.lower().split(".")[-3] for line in findings.splitlines()
            if "(defaults): " in line] == ["odd"]
    assert "foreign keys" not in findings and "latest" not in findings

    copy = ends.target
    copy.sql("INSERT INTO users (email) VALUES ('d'); "
             "INSERT INTO sales.orders (user_id) VALUES (4)")
    assert copy.row("SELECT id, mood, is_new, CAST(score * 2 AS int), note FROM users "
                    "WHERE email = 'd' AND joined IS NOT NULL AND token IS NOT NULL") == (
        4, "glad", True, -3, "it's")
    for wrong in ("users (email) VALUES ('a')", "users (email) VALUES (NULL)",
                  "sales.orders (user_id) VALUES (77)"):
        copy.error(f"INSERT INTO {wrong}")
    copy.sql("DELETE FROM users WHERE id = 2")
    assert copy.rows("SELECT id, user_id FROM sales.orders ORDER BY id") == [(1, 1), (4, 4)]

    assert ends.db.row("SELECT health, detail LIKE 'cut over at %' FROM tidemark.status "
                       "WHERE job_name = 'm'") == ("disabled", True)
    ends.db.run_error("m", match="was cut over")
    ends.db.error("SELECT tidemark.verify(%s, true)", ends.member("users"), match="was cut over")
    ends.run(force=True)
    assert ends.db.row("SELECT missing, different, extra FROM tidemark.verify('m', true)")[2] == 0
    ends.run()


@routed("postgresql-sqlserver", "sqlserver-sqlserver")
def test_sql_servers_counters_go_on_from_the_sources(ends):
    counter = "int IDENTITY" if ends.source.kind == "sqlserver" else "serial"
    ends.source.sql(f"""
        CREATE TABLE emptied (id {counter} PRIMARY KEY, a int);
        CREATE TABLE unused (id {counter} PRIMARY KEY, a int);
        INSERT INTO emptied (a) VALUES (0), (0); DELETE FROM emptied;
        CREATE SEQUENCE behind START WITH 40; CREATE SEQUENCE ahead START WITH 40""")
    if ends.source.kind == "sqlserver":
        ends.source.sql(f"SELECT NEXT VALUE FOR behind, NEXT VALUE FOR ahead; "
                        f"GRANT VIEW DEFINITION TO {ends.source.login}")
    else:
        ends.source.sql(f"SELECT nextval('behind'), nextval('ahead'); "
                        f"GRANT SELECT ON ALL SEQUENCES IN SCHEMA public TO {ends.source.role}")
    copy = ends.target
    copy.sql("CREATE SEQUENCE behind START WITH 1; CREATE SEQUENCE ahead START WITH 90")
    ends.load()
    ends.db.error("SELECT tidemark.cut_over('m')", match="emptied cannot be advanced.*CHECKIDENT")
    assert_still_running(ends)

    allow_reseeding(copy)
    ends.findings("cut_over('m')")
    assert [copy.value(f"INSERT INTO {table} (a) OUTPUT inserted.id VALUES (0)")
            for table in ("emptied", "unused")] == [3, 1]
    assert copy.row("SELECT NEXT VALUE FOR behind, NEXT VALUE FOR ahead") == (41, 90)


@routed("postgresql-sqlserver", "sqlserver-sqlserver")
def test_a_default_that_sql_server_could_not_read_is_left_out(ends):
    if ends.source.kind == "sqlserver":
        odd = "datetime DEFAULT 0"
        ends.source.sql(f"GRANT VIEW DEFINITION TO {ends.source.login}")
    else:
        odd = "date DEFAULT 'infinity'"
    ends.source.sql(f"CREATE TABLE t (id int PRIMARY KEY, odd {odd}, d date DEFAULT '2026-01-02')")
    ends.load()
    ends.target.sql("INSERT INTO t (id) VALUES (1)")
    assert ends.target.row("SELECT odd, CAST(d AS char(10)) FROM t") == (None, "2026-01-02")
    assert ".t.odd. " in ends.findings()


@routed("postgresql-local")
def test_a_default_that_reads_the_clock_is_not_copied_as_a_fixed_time(ends):
    """Before version 10, PostgreSQL stored CURRENT_DATE like `day`, and upgrades keep that."""
    ends.source.sql("""
        CREATE TABLE t (id int PRIMARY KEY, word text DEFAULT 'now',
            stamp timestamptz DEFAULT ('now'::text)::timestamptz,
            day date DEFAULT ('now'::text)::date, due date DEFAULT ('tomorrow'::text)::date)""")
    ends.load()
    ends.target.sql("INSERT INTO t (id) VALUES (1)")
    ends.target.sql("INSERT INTO t (id) VALUES (2)")
    assert ends.target.row("SELECT count(DISTINCT stamp), count(day), count(due), min(word) "
                           "FROM t") == (2, 2, 0, "now")
    assert "(defaults): public.t.due. " in ends.findings()


@routed("postgresql-local", "postgresql-sqlserver")
def test_a_default_of_midnight_is_not_copied_as_the_current_time(ends):
    ends.source.sql("CREATE TABLE t (id int PRIMARY KEY, day date DEFAULT CURRENT_DATE, "
                    "a timestamp DEFAULT CURRENT_DATE, b timestamp DEFAULT now()::date)")
    ends.load()
    ends.target.sql("INSERT INTO t (id) VALUES (1)")
    assert ends.target.row("SELECT a, b FROM t WHERE day IS NOT NULL") == (None, None)
    assert "(defaults): public.t.a, public.t.b. " in ends.findings()


@routed("postgresql-sqlserver")
def test_keys_of_one_name_all_reach_sql_server(ends):
    ends.source.sql("""
        CREATE TABLE p (id int PRIMARY KEY);
        CREATE TABLE a (id int PRIMARY KEY CONSTRAINT fk REFERENCES p);
        CREATE TABLE b (id int PRIMARY KEY CONSTRAINT one REFERENCES a CONSTRAINT fk REFERENCES p);
        INSERT INTO p VALUES (1); INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)""")
    ends.target.sql(f"GRANT REFERENCES TO {ends.target.login}")
    assert ends.load()["warnings"] == [] and ends.differences("p", "a", "b") == {}
    assert ends.target.value("SELECT count(*) FROM sys.foreign_keys") == 3


def test_postgresql_keeps_its_own_kinds_of_index_and_lists_the_rest(ends):
    fill(ends)
    ends.load()
    indexes = ("SELECT indexdef FROM pg_indexes WHERE schemaname IN ('public', 'sales') "
               "ORDER BY indexname")
    assert ends.target.column(indexes) == ends.source.column(indexes)
    assert [line.split(". Create")[0] for line in ends.findings().splitlines()
            if "not carried over" in line] == ["info: not carried over " + each for each in [
                "(checks): public.users.users_odd_check", "(routines): public.touch",
                "(triggers): public.users.touch", "(types): public.mood", "(views): public.emails",
                "(defaults): public.users.odd", "(sequences): public.tickets"]]


def test_without_copy_schema_a_table_has_only_its_key(ends):
    fill(ends)
    ends.load(copy_schema=False)
    assert ends.target.column("SELECT contype FROM pg_constraint WHERE conrelid IN "
                              "('users'::regclass, 'sales.orders'::regclass) AND contype <> 'n'"
                              ) == ["p", "p"]
    assert "(foreign keys): sales.orders.orders_user_id_fkey" in ends.findings()


@pytest.mark.parametrize("settings", [
    dict(mode="history"), dict(on_delete="flag"), dict(computed_columns={"email": "'***'"})])
def test_a_constraint_that_the_copy_would_break_is_left_out(ends, settings):
    fill(ends)
    ends.load(**settings)
    ends.source.sql("DELETE FROM users WHERE id = 1; INSERT INTO users (email) VALUES ('a')")
    assert ends.run()["rows_inserted"] == 1


@routed("postgresql-local", "postgresql-postgresql")
def test_what_is_owed_is_built_after_a_run_that_failed(ends):
    fill(ends)
    ends.mirror(batch_size=1)
    ends.edit("m.sales.orders", "after_sql = 'SELECT 1 / 0'")
    ends.db.run_error("m", match="sales.orders: .*division by zero")
    assert ends.target.value("SELECT count(*) FROM users") == 2
    ends.edit("m.sales.orders", "after_sql = NULL")
    ends.run()
    ends.run()
    assert ends.target.column("SELECT indexname FROM pg_indexes WHERE tablename = 'orders' "
                              "ORDER BY 1") == ["latest", "orders_pkey"]
    assert "foreign keys" not in ends.findings()


def assert_still_running(ends):
    assert ends.db.value("SELECT enabled FROM tidemark.sync_job WHERE name = 'm'")
    ends.run()


@routed("postgresql-local", "postgresql-postgresql")
def test_a_copy_that_differs_is_not_cut_over(ends):
    ends.shop()
    ends.load()
    ends.target.sql("UPDATE lines SET amount = 0 WHERE id = 200")
    ends.db.error("SELECT tidemark.cut_over('m')", match=r"1 different.*public.lines: id = 200")
    assert_still_running(ends)
    assert "warning: the copy of mirror" in ends.findings("cut_over('m', force => true)")


@routed("postgresql-local", "local-local")
def test_nor_is_one_whose_source_is_being_written(ends):
    ends.shop()
    ends.load()
    ends.source.sql("BEGIN; UPDATE lines SET amount = 0")
    ends.db.error("SELECT tidemark.cut_over('m')", match="open transaction has written to lines")
    ends.source.sql("COMMIT")

    done = threading.Event()

    def write():
        while not done.wait(0.05):
            ends.source.sql("UPDATE lines SET amount = amount + 1 WHERE id = 100")

    writer = threading.Thread(target=write)
    writer.start()
    try:
        ends.db.error("SELECT tidemark.cut_over('m')", match="still being written")
    finally:
        done.set()
        writer.join()
    assert_still_running(ends)
    assert "is disabled" in ends.findings("cut_over('m')") and ends.differences() == {}


@routed("postgresql-local", "postgresql-sqlserver")
def test_an_identity_keeps_its_step_and_one_that_descends_is_listed(ends):
    fill(ends)
    for table, step in ("odd", 2), ("down", -1):
        ends.source.sql(f"CREATE TABLE {table} (id int GENERATED ALWAYS AS IDENTITY "
                        f"(INCREMENT BY {step}) PRIMARY KEY, n int); "
                        f"INSERT INTO {table} (n) VALUES (1), (2)")
    ends.load()
    assert "(defaults): public.users.odd, public.down.id" in ends.findings("cut_over('m')")
    ends.target.sql("INSERT INTO odd (n) VALUES (3)")
    assert ends.target.column("SELECT id FROM odd ORDER BY id") == [1, 3, 5]


def test_nor_one_from_which_row_security_may_hide_rows(ends):
    ends.shop()
    ends.source.sql("ALTER TABLE lines ENABLE ROW LEVEL SECURITY")
    ends.load()
    ends.db.error("SELECT tidemark.cut_over('m')", match="public.lines.*BYPASSRLS")
    assert "BYPASSRLS" in ends.findings("cut_over('m', force => true)")


def test_cut_over_lists_the_columns_that_have_drifted(ends):
    ends.shop(on_target=False)
    ends.load()
    ends.source.sql("ALTER TABLE users ALTER email TYPE varchar(80), "
                    "ADD age int NOT NULL DEFAULT 0")
    ends.target.sql("ALTER TABLE lines ADD due date NOT NULL DEFAULT now(); "
                    "ALTER TABLE lines ALTER due DROP DEFAULT")
    findings = ends.findings("cut_over('m')")
    for expected in ('error: public.lines: column "due"', '"email" goes from character varying(80)',
                     "(NOT NULL): public.users.age"):
        assert expected in findings


def test_a_definition_that_is_applied_again_does_not_undo_a_cut_over(ends):
    ends.shop()
    ends.load()
    ends.findings("cut_over('m')")
    ends.mirror(replace=True)
    assert not ends.db.value("SELECT enabled FROM tidemark.sync_job WHERE name = 'm'")


def test_unique_constraints_stay_constraints_and_what_would_differ_is_listed(ends):
    ends.source.sql("""
        CREATE SEQUENCE ids;
        CREATE TABLE a (id int PRIMARY KEY DEFAULT nextval('ids'), name text COLLATE "POSIX" UNIQUE,
                        rank int CONSTRAINT ranked UNIQUE DEFERRABLE INITIALLY DEFERRED);
        CREATE TABLE b (id int PRIMARY KEY DEFAULT nextval('ids')) PARTITION BY HASH (id)""")
    assert ends.load()["warnings"] == []
    uniques = ("SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint "
               "WHERE conrelid = 'a'::regclass AND contype = 'u' ORDER BY 1")
    assert ends.target.rows(uniques) == ends.source.rows(uniques)
    for expected in ("(collations): public.a.name.", "(defaults): public.a.id, public.b.id.",
                     "(partitioning): public.b."):
        assert expected in ends.findings()
