"""Syncing from PostgreSQL, or from this database, into this database."""

import pytest

from support import wait_until

ORDERS = """
    CREATE TABLE {} (id integer PRIMARY KEY, amount integer NOT NULL,
                     updated_at timestamp NOT NULL)"""
HAND_WRITTEN = """
    SELECT id, amount, updated_at FROM orders
    WHERE (updated_at > CAST(:etlLastWatermark AS timestamp)
           OR (updated_at = CAST(:etlLastWatermark AS timestamp) AND id > :etlLastTie1))
      AND updated_at <= CAST(:etlUpperWatermark AS timestamp)
    ORDER BY updated_at,id;"""


@pytest.fixture
def orders(db, source):
    source.sql(ORDERS.format("orders"))
    source.sql("INSERT INTO orders VALUES "
               "(1, 100, '2026-01-01'), (2, 200, '2026-01-02'), (3, 300, '2026-01-03')")
    db.sql(ORDERS.format("copy"))

    def create(**settings):
        if "source_query" not in settings:
            settings.setdefault("source_table", "orders")
        db.create_job("job", **{"source": source.link_name, "target_table": "copy", **settings})

    return create


def totals(db):
    return db.row("SELECT count(*), sum(amount) FROM copy")


def ids(db):
    return db.column("SELECT id FROM copy ORDER BY id")


def change(db, **settings):
    db.sql(f"UPDATE tidemark.sync_job SET {', '.join(f'{name} = %s' for name in settings)}",
           *settings.values())


@pytest.mark.parametrize("form", [
    dict(source_query=None, source_table="orders"),
    dict(source_query=HAND_WRITTEN, upper_bound_query="SELECT MAX(updated_at) FROM orders"),
], ids=["table", "hand-written"])
def test_orders_are_loaded_in_full_and_then_by_watermark(db, source, orders, form):
    orders(source_query="SELECT id,amount,updated_at FROM orders ORDER BY id;")
    seen = [(db.run("job"), totals(db)) for _ in range(2)]
    change(db, watermark="updated_at", initial_watermark="2025-12-31T00:00:00",
           tie_breakers=["id"], initial_tie_breakers=["0"], checkpoint_key="v2", **form)
    seen.append((db.run("job"), totals(db)))
    source.sql("INSERT INTO orders VALUES (4, 400, '2026-01-03')")
    seen += [(db.run("job"), totals(db)) for _ in range(2)]

    assert [(run["job_version"], run["rows_read"], run["rows_inserted"], run["rows_updated"], after)
            for run, after in seen] == [
        (1, 3, 3, 0, (3, 600)), (1, 3, 0, 0, (3, 600)), (2, 3, 0, 0, (3, 600)),
        (2, 1, 1, 0, (4, 1000)), (2, 0, 0, 0, (4, 1000))]
    assert db.call("watermark", "v2") == "2026-01-03T00:00:00"
    assert db.call("tie_breakers", "v2") == ["4"]
    assert all(not run["warnings"] for run, _ in seen)


def test_unchanged_rows_are_left_untouched(db, source, orders):
    orders()
    db.run("job")
    before = db.rows("SELECT id, xmin::text, xmax::text FROM copy WHERE id < 3 ORDER BY id")
    source.sql("UPDATE orders SET amount = 7 WHERE id = 3")
    assert db.run("job")["rows_updated"] == 1
    assert db.rows("SELECT id, xmin::text, xmax::text FROM copy WHERE id < 3 ORDER BY id") == before


def test_a_quiet_poll_does_not_write_the_checkpoint(db, orders):
    orders(watermark="updated_at")
    db.run("job")
    db.run("job")
    generation = db.value("SELECT generation FROM tidemark.sync_checkpoint")
    db.run("job")
    assert db.value("SELECT generation FROM tidemark.sync_checkpoint") == generation


def test_a_missing_table_is_created_with_its_types_and_key(db, source):
    source.sql("""
        CREATE TABLE t (a int, "B c" varchar(5), n numeric(9,2), at timestamptz(3), tags text[],
                        PRIMARY KEY (a, "B c"));
        INSERT INTO t VALUES (1, 'x', 1.5, now(), '{a}')""")
    db.create_job("job", source=source.link_name, source_table="t", target_table="Made")
    db.run("job")
    assert db.rows("""SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
                      WHERE attrelid = 'made'::regclass AND attnum > 0 ORDER BY attnum""") == [
        ("a", "integer"), ("B c", "character varying(5)"), ("n", "numeric(9,2)"),
        ("at", "timestamp(3) with time zone"), ("tags", "text[]")]
    assert db.value("SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE contype = 'p' "
                    "AND conrelid = 'made'::regclass") == 'PRIMARY KEY (a, "B c")'


def test_mappings_choose_and_rename_columns(db, orders):
    db.sql("CREATE TABLE totals (total bigint, note text DEFAULT 'new', order_id int PRIMARY KEY)")
    orders(target_table="totals", watermark="updated_at",
           mappings={"ID": "order_id", "amount": '"total"'})
    db.run("job")
    assert db.rows("SELECT * FROM totals ORDER BY 1") == [
        (100, "new", 1), (200, "new", 2), (300, "new", 3)]


@pytest.mark.parametrize("batch_size", [1, 100])
@pytest.mark.parametrize("index", ["", "UNIQUE"])
def test_of_rows_that_share_a_key_the_highest_position_wins(db, source, index, batch_size):
    source.sql("""
        CREATE TABLE log (id int PRIMARY KEY, account text, balance int, at int);
        INSERT INTO log VALUES (1, 'a', 30, 3), (2, 'a', 10, 1), (3, NULL, 5, 1), (4, NULL, 6, 2),
                               (5, 'b', 1, 4), (6, 'b', 2, 4)""")
    db.sql(f"CREATE TABLE balances (account text {index}, balance int)")
    db.create_job("job", source=source.link_name, source_table="log", target_table="balances",
                  key=["account"], watermark="at", batch_size=batch_size,
                  mappings={"account": "account", "balance": "balance"})
    db.run("job")
    assert db.rows("SELECT * FROM balances ORDER BY 1") == [("a", 30), ("b", 2), (None, 6)]


@pytest.mark.parametrize("what", [dict(source_table="t"), dict(source_query="TABLE t")])
@pytest.mark.parametrize("mode", ["upsert", "append"])
def test_a_run_that_fails_on_each_row_in_turn_loses_and_doubles_nothing(db, source, mode, what):
    source.sql("""
        CREATE TABLE t (n serial, at date, a text, b int);
        INSERT INTO t (at, a, b) SELECT '2026-01-01', a, b
        FROM unnest('{"", " ", NULL, a}'::text[]) a, unnest('{1, NULL}'::int[]) b""")
    db.sql("CREATE TABLE copy (n int, at date, a text, b int)")
    db.create_job("job", source=source.link_name, target_table="copy", mode=mode, key=["n"],
                  watermark="at", tie_breakers=["a", "b"], batch_size=1, **what)
    for loaded, n in enumerate(source.column("SELECT n FROM t ORDER BY a, b")):
        db.sql(f"ALTER TABLE copy ADD CONSTRAINT stop CHECK (n <> {n})")
        db.run_error("job", match=f"row with n = {n} cannot be loaded")
        assert db.value("SELECT count(*) FROM copy") == loaded
        db.sql("ALTER TABLE copy DROP CONSTRAINT stop")
    db.run("job")
    assert db.rows("SELECT * FROM copy ORDER BY n") == source.rows("SELECT * FROM t ORDER BY n")


@pytest.mark.parametrize("what, kept", [
    (dict(source_table="orders"), [1, 2]), (dict(source_query="SELECT * FROM orders"), [])])
def test_a_full_append_that_fails_doubles_nothing(db, orders, what, kept):
    db.sql("ALTER TABLE copy DROP CONSTRAINT copy_pkey, ADD CONSTRAINT stop CHECK (id < 3)")
    orders(mode="append", batch_size=1, **what)
    db.run_error("job")
    assert ids(db) == kept
    db.sql("ALTER TABLE copy DROP CONSTRAINT stop")
    db.run("job")
    assert ids(db) == [1, 2, 3]
    db.run("job")
    assert ids(db) == [1, 1, 2, 2, 3, 3]


def test_a_first_load_resumes_and_then_catches_up(db, source, orders):
    db.sql("ALTER TABLE copy ADD CONSTRAINT stop CHECK (id < 3)")
    orders(watermark="updated_at", batch_size=1)
    db.run_error("job")
    assert db.call("watermark", "job") is None
    db.sql("ALTER TABLE copy DROP CONSTRAINT stop")
    source.sql("UPDATE orders SET amount = 1, updated_at = '2026-02-01' WHERE id = 1")
    assert db.run("job")["rows_read"] == 2
    assert totals(db) == (3, 501)


def test_placeholders_are_left_alone_in_strings_comments_and_casts(db, orders):
    db.sql("ALTER TABLE copy ADD note text")
    orders(watermark="updated_at", initial_watermark="2026-01-01", source_query=r"""
        /* :nothing /* nested */ ; */
        WITH o AS (SELECT * FROM orders LIMIT 10) -- :other ;
        SELECT id::int, (ARRAY[amount])[1:id] AS dropped, amount, updated_at,
               ':watermark;' || E'\':x' || $q$:y'$q$ AS "note"
        FROM o WHERE updated_at>:WATERMARK; -- done""")
    db.run("job")
    assert db.rows("SELECT id, note FROM copy ORDER BY id") == [
        (2, ":watermark;':x:y'"), (3, ":watermark;':x:y'")]


def test_a_tie_breaker_is_bound_and_never_pasted(db, source):
    source.sql("CREATE TABLE t (code text PRIMARY KEY, at int); "
               r"INSERT INTO t VALUES ('a'');DROP TABLE t;--\', 1)")
    db.create_job("job", source=source.link_name, target_table="copy", watermark="at", key=["code"],
                  source_query="SELECT * FROM t WHERE (at, code) > (:watermark, :etlLastTie1)")
    db.run("job")
    source.sql("INSERT INTO t VALUES ('b', 1)")
    assert db.run("job")["rows_read"] == 1
    assert db.value("SELECT count(*) FROM copy") == 2


def test_a_view_with_a_filter_and_an_upper_bound(db, source, orders):
    source.sql("CREATE VIEW recent AS TABLE orders; CREATE TABLE closed (day date); "
               "INSERT INTO closed VALUES (NULL)")
    orders(source_table="recent", filter="WHERE recent.amount > 100 OR id = 0; -- big ones",
           watermark="updated_at", upper_bound_query="SELECT day FROM closed;")
    for day, expected in (None, []), ("2026-01-02", [2]), ("2026-01-09", [2, 3]):
        source.sql("UPDATE closed SET day = %s", day)
        db.run("job")
        assert ids(db) == expected


@pytest.mark.parametrize("setting, spellings", dict(
    source_table=['"orders"', "ORDERS", "[public].[Orders]", ' "Orders" ; ', "{db}.public.orders",
                  "{db}..orders -- mine"],
    target_table=["Public.COPY", '"copy";', "[copy]"],
    watermark=["UPDATED_AT", '"updated_at"', " [Updated_At] "],
    initial_watermark=["2026-01-01", " 2026-01-01 00:00 ", "2026-01-01T00:00:00Z", "20260101",
                       "2026/1/1", "2026-01-01 00:00:00.000+00", "2026-01-01T23:59:59.9999999"],
).items())
def test_settings_as_people_type_them(db, source, orders, setting, spellings):
    orders(watermark="updated_at", initial_watermark="2026-01-01T00:00:00")
    for number, spelling in enumerate(spellings):
        db.sql("TRUNCATE copy")
        change(db, checkpoint_key=f"key {number}", **{setting: spelling.format(db=source.name)})
        db.run("job")
        assert ids(db) == [2, 3], spelling


@pytest.mark.parametrize("settings, message", [
    (dict(source_table="nothing"), "source table nothing does not exist"),
    (dict(watermark="changed"), '"changed", named in watermark, does not exist.*updated_at'),
    (dict(watermark="id", tie_breakers=["x"]), '"x", named in tie_breakers'),
    (dict(key=["x"]), '"x", named in key'),
    (dict(mappings={"id": "x"}), '"x", named in mappings'),
    (dict(mappings={"amount": "amount"}), "needs a key"),
    (dict(mappings={"id": "id", "amount": "ID"}), '"id" and "amount" would both go to'),
    (dict(mappings={"id": "id", "updated_at": "amount"}), '"updated_at" cannot be loaded into'),
    (dict(source_query="SELECT id, id::text AS v FROM orders", watermark="v"),
     '"v" of source_query cannot be a watermark.*text'),
    (dict(source_query="SELECT id, id FROM orders"), 'two columns named "id"'),
    (dict(source_query="SELECT nope FROM orders"), "nope"),
    (dict(watermark="id", initial_watermark="2026-01-01"), 'Watermark "id" has type integer'),
    (dict(watermark="updated_at", initial_watermark="2026-01-01T00:00+02"), "ambiguous"),
    (dict(watermark="id", filter="id > :etlLastTie2"), ":etlLastTie2, but the job has 1"),
    (dict(watermark="id", upper_bound_query="SELECT id FROM orders"), "must return one value"),
])
def test_a_wrong_setting_fails_the_run_and_moves_nothing(db, pg_source, settings, message):
    pg_source.sql(ORDERS.format("orders") + "; INSERT INTO orders SELECT g, g, '2026-01-01' "
                  "FROM generate_series(1, 2) g")
    db.sql(ORDERS.format("copy"))
    table = {} if "source_query" in settings else {"source_table": "orders"}
    db.create_job("job", source="source", target_table="copy", **{**table, **settings})
    db.run_error("job", match=message + '.*tidemark job "job"')
    run = db.last_run("job")
    assert (run["status"], run["attempts"], ids(db), db.call("watermark", "job")) == (
        "failed", 1, [], None)
    assert db.value("SELECT severity FROM tidemark.check_job('job') LIMIT 1") == "error"


def test_names_that_differ_only_in_case_are_never_guessed(db, source, orders):
    source.sql('CREATE TABLE "Orders" (LIKE orders)')
    orders(source_table="Orders")
    db.run_error("job", match='ambiguous.*"orders"')
    change(db, source_table='"Orders"')
    assert db.run("job")["rows_read"] == 0


@pytest.mark.parametrize("settings, reason", [
    (dict(watermark="id"), 'watermark was "updated_at"'),
    (dict(tie_breakers=["amount"]), r"tie-breakers were \(id\)"),
    (dict(source_table="others"), "was reading public.orders"),
    (dict(source_table=None, source_query="SELECT * FROM others"), "now reads others"),
])
def test_a_checkpoint_that_no_longer_fits_is_refused(db, source, orders, settings, reason):
    source.sql("CREATE TABLE others (LIKE orders INCLUDING ALL); INSERT INTO others TABLE orders")
    orders(watermark="updated_at")
    db.run("job")
    change(db, **settings)
    db.run_error("job", match=f"does not fit.*{reason}.*reset_checkpoint")
    db.call("reset_checkpoint", "job")
    assert db.run("job")["rows_read"] == 3


def test_a_changed_filter_is_reported_once(db, orders):
    orders(watermark="updated_at", filter="id > 1")
    db.run("job")
    change(db, filter="id  >  1 -- the same")
    assert db.run("job")["warnings"] == []
    change(db, filter="id > 0")
    assert "filter has changed" in db.run("job")["warnings"][0]
    assert db.run("job")["warnings"] == []


def test_an_emptied_or_dropped_target_is_reported(db, orders):
    orders(watermark="updated_at")
    db.run("job")
    db.sql("TRUNCATE copy")
    assert "public.copy is empty" in db.run("job")["warnings"][0]
    db.sql("ALTER TABLE copy RENAME TO moved")
    db.run_error("job", match="target table copy does not exist.*renamed")


def test_the_checkpoint_can_be_set_and_reset(db, orders):
    orders(watermark="updated_at")
    db.call("set_checkpoint", "job", "2026-01-02", ["1"])
    assert db.call("watermark", "job") == "2026-01-02"
    assert (db.run("job")["rows_read"], ids(db)) == (2, [2, 3])
    db.sql("BEGIN; SELECT tidemark.reset_checkpoint('job'); ROLLBACK")
    assert db.run("job")["rows_read"] == 0
    db.call("set_checkpoint", "job", "2026-01-02")
    assert db.run("job")["rows_read"] == 1
    db.call("reset_checkpoint", "job")
    assert (db.call("watermark", "job"), db.run("job")["rows_read"]) == (None, 3)


def test_a_checkpoint_cannot_be_edited_during_a_run(db, orders):
    orders(watermark="updated_at")
    db.sql("BEGIN; LOCK copy")
    running = db.session().background("CALL tidemark.run('job')")
    other = db.session()
    wait_until(lambda: other.value("SELECT health FROM tidemark.status") == "running")
    other.error("SELECT tidemark.reset_checkpoint('job')", match="run")
    other.error("SELECT tidemark.set_checkpoint('job', '2026-01-01')", match="run")
    db.sql("COMMIT")
    running.result()
    assert totals(db) == (3, 600)


def test_triggers_partitions_and_generated_columns_work_as_for_an_insert(db, source, orders):
    db.sql("""
        DROP TABLE copy;
        CREATE TABLE copy (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, amount int,
            updated_at timestamp GENERATED ALWAYS AS ('2000-01-01') STORED) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF copy FOR VALUES FROM (0) TO (2);
        CREATE TABLE high PARTITION OF copy DEFAULT;
        CREATE TABLE audit (operation text, id int);
        CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN INSERT INTO audit VALUES (TG_OP, NEW.id); RETURN NEW; END';
        CREATE TRIGGER audit BEFORE INSERT OR UPDATE ON copy
            FOR EACH ROW EXECUTE FUNCTION audit()""")
    orders()
    db.run("job")
    source.sql("UPDATE orders SET amount = 0 WHERE id = 2")
    db.run("job")
    assert db.rows("SELECT id, amount FROM high ORDER BY id") == [(2, 0), (3, 300)]
    assert db.rows("SELECT * FROM audit ORDER BY 1, 2") == [
        ("INSERT", 1), ("INSERT", 2), ("INSERT", 3), ("UPDATE", 2)]


def test_check_job_lists_findings_and_changes_nothing(db, pg_source):
    pg_source.sql("CREATE TABLE t (id int PRIMARY KEY, v numeric, extra int, at timestamp)")
    db.create_job("job", source="source", source_table="t", target_table="copy", watermark="at")
    assert "first run creates it" in str(db.rows("SELECT * FROM tidemark.check_job('job')"))
    db.sql("CREATE TABLE copy (id int, v numeric(5,1), at timestamp)")
    pg_source.sql(f"REVOKE SELECT ON t FROM {pg_source.role}; "
                  f"GRANT SELECT (id, at) ON t TO {pg_source.role}")
    findings = db.column("SELECT severity || ': ' || message FROM tidemark.check_job('job')")
    expected = ['error: permission denied to read column "v"', "warning: public.copy has no place",
                'warning: column "v" goes from numeric to numeric(5,1)',
                "warning: public.copy has no index", "warning: public.t has no index on its water",
                "warning: guarantee: the copy may lack"]
    assert [found[:len(start)] for found, start in zip(findings, expected)] == expected
    assert db.row("SELECT (SELECT count(*) FROM tidemark.sync_run), count(*) "
                  "FROM tidemark.sync_checkpoint") == (0, 0)


def stop_first_load_at_row_three(db, orders, **settings):
    db.sql("ALTER TABLE copy DROP CONSTRAINT copy_pkey, ADD CONSTRAINT small CHECK (amount < 300)")
    orders(batch_size=1, key=["id"], **settings)
    db.run_error("job", "small")
    assert ids(db) == [1, 2]
    db.sql("ALTER TABLE copy DROP CONSTRAINT small")


@pytest.mark.parametrize("mode", ["upsert", "append"])
@pytest.mark.parametrize("key", [None, "amount"])
def test_a_first_load_survives_a_change_of_the_sources_key(db, source, orders, mode, key):
    stop_first_load_at_row_three(db, orders, mode=mode, watermark="updated_at", tie_breakers=["id"])
    if key:
        source.sql(f"ALTER TABLE orders DROP CONSTRAINT orders_pkey, ADD PRIMARY KEY ({key})")
    else:
        change(db, source_table=None, source_query="SELECT * FROM orders")
    db.run("job")
    assert ids(db) == [1, 2, 3]
    assert db.run("job")["rows_read"] == 0


def test_an_append_that_cannot_find_its_rows_does_not_resume_by_another_key(db, orders):
    stop_first_load_at_row_three(db, orders, mode="append")
    change(db, source_table=None, source_query="SELECT * FROM orders")
    db.run_error("job", r"in the order of \(id\).*reset_checkpoint")
    assert ids(db) == [1, 2]


def test_a_checkpoint_that_is_set_back_appends_only_what_is_missing(db, orders):
    db.sql("ALTER TABLE copy DROP CONSTRAINT copy_pkey")
    orders(mode="append", watermark="updated_at")
    db.run("job")
    db.sql("DELETE FROM copy WHERE id = 2")
    db.call("set_checkpoint", "job", "2025-12-31")
    assert db.run("job")["rows_read"] == 3
    assert ids(db) == [1, 2, 3]


def test_a_policy_that_would_drop_a_change_fails_the_run(db, pg_source):
    owner = db.cluster.create_role()
    pg_source.sql("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1), (2, 1)")
    db.sql(f"""
        CREATE TABLE copy (id int PRIMARY KEY, v int);
        ALTER TABLE copy ENABLE ROW LEVEL SECURITY;
        CREATE POLICY see ON copy FOR SELECT USING (true);
        CREATE POLICY add ON copy FOR INSERT WITH CHECK (true);
        CREATE POLICY change ON copy FOR UPDATE USING (id = 1);
        GRANT ALL ON copy TO {owner};
        GRANT USAGE ON SCHEMA tidemark TO {owner};
        GRANT USAGE ON FOREIGN SERVER source TO {owner}""")
    db.create_job("job", source="source", source_table="t", target_table="copy", owner=owner)
    db.run("job")
    pg_source.sql("UPDATE t SET v = 2 WHERE id = 1")
    assert db.run("job")["rows_updated"] == 1
    pg_source.sql("UPDATE t SET v = 2")
    db.run_error("job", match="see a changed row, but not update it")


@pytest.mark.parametrize("mode", ["upsert", "append", "history"])
@pytest.mark.parametrize("what", [dict(source_table="t"), dict(source_query="TABLE t")],
                         ids=["table", "query"])
def test_a_domain_over_an_enum_serves_as_key_and_tie_breaker(db, pg_source, mode, what):
    for end in (db, pg_source):
        end.sql("CREATE TYPE size AS ENUM ('s', 'm', 'l'); CREATE DOMAIN stocked AS size")
    pg_source.sql("CREATE TABLE t (size stocked PRIMARY KEY, n int); "
                  "INSERT INTO t VALUES ('s', 1), ('l', 1)")
    db.sql("CREATE TABLE copy (size stocked, n int)")
    db.create_job("t", source="source", target_table="copy", mode=mode, key=["size"],
                  watermark="n", tie_breakers=["size"], batch_size=1, **what)
    db.run("t")
    pg_source.sql("INSERT INTO t VALUES ('m', 1)")
    assert [db.run("t")["rows_inserted"] for _ in range(2)] == [1, 0]
    assert db.column("SELECT size FROM copy ORDER BY size") == ["s", "m", "l"]


def test_a_null_key_that_the_target_holds_twice_hides_no_new_row(db):
    db.sql("""CREATE TABLE copy (code int UNIQUE, v int); CREATE TABLE t (LIKE copy INCLUDING ALL);
              INSERT INTO copy VALUES (NULL, 1), (NULL, 2);
              INSERT INTO t VALUES (NULL, 3), (7, 4)""")
    db.create_job("job", source_table="t", target_table="copy", key=["code"], watermark="v")
    db.run("job")
    assert db.column("SELECT v FROM copy WHERE code = 7") == [4]


@pytest.mark.parametrize("change", [
    "n = 1.00", "note = NULL", "note = 'A'", "note = repeat('x', 9001)", "blank = ''"])
def test_one_changed_row_among_many_unchanged_ones_is_updated(db, change):
    db.sql("""
        CREATE TABLE t (shelf varchar(9), id int, n numeric, note text, blank text,
                        PRIMARY KEY (id, shelf));
        INSERT INTO t SELECT 's', g, 1.0, CASE g WHEN 7 THEN repeat('x', 9000) ELSE 'a' END
        FROM generate_series(1, 300) g""")
    db.create_job("t", source_table="t", target_table="copy")
    db.run("t")
    db.sql(f"UPDATE t SET {change} WHERE id IN (7, 200); INSERT INTO t VALUES ('z', 200)")
    run = db.run("t")
    assert (run["rows_read"], run["rows_updated"], run["rows_inserted"]) == (301, 2, 1)
    rows = "SELECT r::text FROM {} r ORDER BY id, shelf"
    assert db.rows(rows.format("copy")) == db.rows(rows.format("t"))


def test_an_old_version_stored_next_in_the_target_does_not_pass_for_the_row(db):
    db.sql("""CREATE TABLE t (id int PRIMARY KEY, n int); CREATE TABLE copy (LIKE t INCLUDING ALL);
              INSERT INTO t SELECT g, g FROM generate_series(1, 500) g""")
    db.create_job("job", source_table="t", target_table="copy")
    db.run("job")
    db.sql("UPDATE copy SET n = 0 WHERE id % 50 = 0; DELETE FROM copy WHERE id % 50 = 7")
    run = db.run("job")
    assert (run["rows_updated"], run["rows_inserted"]) == (10, 10)
    assert db.rows("TABLE copy ORDER BY id") == db.rows("TABLE t ORDER BY id")
