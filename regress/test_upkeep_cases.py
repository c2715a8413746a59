"""The corners of upkeep, which do not depend on the kind of database at both ends."""

import re

import pytest

from support import sql_blocks, wait_until
from support.ends import open_end
from test_upkeep import Pair


@pytest.fixture
def pair(request, db):
    return Pair(db, open_end(request, "local", "source"), open_end(request, "local", "target"))


def test_examples_of_the_manual_do_what_it_says(db):
    results = [[db.rows(statement) for statement in re.findall(r"(.*?;)[^\n]*\n", block, re.S)][-1]
               for block in sql_blocks("docs/upkeep.md")]
    assert results[1:] == [
        [(1, 1, 0, ["id = 1"], ["id = 2"])], [(0, 0, 0)],
        [(1, False), (2, False), (3, True)],
        [("id = 4", "-5", "23514")], [(1, 0, 0)],
        [(1, "EUR"), (2, "EUR"), (4, "EUR")],
        [(3, 305)],
        [(100, False), (150, True)],
        [("shop.customers", ["id"], "modified_at", "created"), ("shop.log", None, None, "skipped"),
         ("shop.orders", ["id"], "updated_at", "created")]]


def test_too_many_bad_rows_fail_the_run_and_lose_none(db, pair):
    pair.create_copy()
    pair.source.sql("UPDATE items SET amount = -1 WHERE id > 1")
    pair.create_job(on_bad_row="reject", max_rejects=1, batch_size=2)
    db.run_error("job", match="more bad rows than max_rejects.*id = 3")
    assert (pair.amounts(), pair.rejects()) == ({1: 10}, ["id = 2"])
    assert pair.run("rejected", force=True) == (2,)
    assert pair.rejects() == ["id = 2", "id = 3", "id = 4"]


def test_retry_never_overwrites_a_newer_version(pair):
    pair.create_copy()
    pair.change(1, -1)
    pair.create_job(on_bad_row="reject")
    pair.run()
    pair.change(1, 11, day=9)
    pair.run()
    pair.target.sql("ALTER TABLE copy DROP CONSTRAINT copy_amount_check")
    assert pair.retry() == (1, 0, 0)
    assert pair.amounts()[1] == 11


def test_rejects_can_be_retried_after_a_dump_and_restore(db, cluster, pair):
    pair.create_copy()
    pair.change(1, -1)
    pair.create_job(on_bad_row="reject")
    pair.run()
    pair.change(1, 11)
    restored = cluster.create_database(tidemark=False)
    restored.psql(cluster.run_program("pg_dump", db.name))
    assert restored.row("SELECT * FROM tidemark.retry_rejects('job')") == (1, 0, 0)


def test_retry_of_an_append_doubles_no_row_and_keeps_an_only_copy(pair):
    pair.target.sql("CREATE TABLE copy (id int, amount int CHECK (amount > 0), "
                    "updated_at timestamp)")
    pair.source.sql("UPDATE items SET amount = -id WHERE id < 4")
    pair.create_job(mode="append", on_bad_row="reject")
    pair.run()
    pair.change(2, 22, day=9)
    pair.source.sql("DELETE FROM items WHERE id = 3")
    pair.run()
    pair.target.sql("ALTER TABLE copy DROP CONSTRAINT copy_amount_check")
    assert (pair.retry(), pair.retry()) == ((1, 1, 1), (0, 0, 1))
    assert pair.target.column("SELECT amount FROM copy ORDER BY id") == [-1, 22, 40]


def test_deferred_constraints_and_triggers_reject_just_their_rows(pair):
    pair.target.sql("""
        CREATE TABLE known AS SELECT unnest('{10, 20, 40}'::int[]) AS amount;
        ALTER TABLE known ADD PRIMARY KEY (amount);
        CREATE TABLE copy (id int PRIMARY KEY, updated_at timestamp, name text,
                           amount int REFERENCES known DEFERRABLE INITIALLY DEFERRED);
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no''; END';
        CREATE TRIGGER refuse BEFORE INSERT ON copy FOR EACH ROW WHEN (NEW.id = 1)
            EXECUTE FUNCTION refuse()""")
    pair.create_job(on_bad_row="reject")
    pair.run()
    assert (pair.amounts(), pair.rejects()) == ({2: 20, 4: 40}, ["id = 1", "id = 3"])


def test_text_that_postgresql_cannot_store_is_rejected_readably(db, ms_source):
    ms_source.sql("CREATE TABLE t (code nvarchar(9) PRIMARY KEY, v nvarchar(9)); INSERT INTO t "
                  "VALUES ('a', 'fine'), ('b', 'x' + NCHAR(0) + 'y'), ('c' + NCHAR(0) + 'd', 'z')")
    db.create_job("t", source="source", source_table="t", target_table="t", on_bad_row="reject")
    assert db.run("t")["rows_rejected"] == 2
    assert db.column("SELECT payload FROM tidemark.rejected_row ORDER BY key") == [
        {"code": "b", "v": "x\\x00y"}, {"code": "c\\x00d", "v": "z"}]
    assert db.row("SELECT missing, different, extra FROM tidemark.verify('t')") == (2, 0, 0)
    db.sql("UPDATE tidemark.sync_job SET strip_nul = true")
    assert db.row("SELECT * FROM tidemark.retry_rejects('t')") == (2, 0, 0)
    assert db.rows("TABLE t ORDER BY 1") == [("a", "fine"), ("b", "xy"), ("cd", "z")]


def test_reject_is_recorded_before_a_remote_checkpoint_passes_it(request, db):
    pair = Pair(db, open_end(request, "local", "source"), open_end(request, "postgresql", "target"))
    pair.create_copy()
    pair.change(2, -1)
    pair.create_job(on_bad_row="reject", retries=0)
    db.sql("""
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''lost''; END';
        CREATE TRIGGER refuse BEFORE UPDATE ON tidemark.sync_run FOR EACH ROW
            WHEN (NEW.rows_read > 0) EXECUTE FUNCTION refuse()""")
    db.run_error("job", match="lost")
    assert (pair.amounts(), pair.rejects()) == ({1: 10, 3: 30, 4: 40}, ["id = 2"])


def test_readers_see_the_old_rows_until_a_replace_commits(db, pair):
    pair.create_copy()
    pair.create_job(mode="replace", watermark=None, batch_size=1)
    pair.run()
    pair.source.sql("UPDATE items SET amount = id")
    pair.target.sql("""
        CREATE VIEW total AS SELECT sum(amount) FROM copy;
        CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
        CREATE TRIGGER pause BEFORE INSERT ON copy FOR EACH ROW WHEN (NEW.id = 4)
            EXECUTE FUNCTION pause();
        SELECT pg_advisory_lock(1)""")
    running = db.background("CALL tidemark.run('job')")
    wait_until(lambda: pair.target.value("SELECT pg_blocking_pids(%s)", db.pid))
    assert pair.target.value("TABLE total") == 100
    pair.target.sql("SELECT pg_advisory_unlock(1)")
    running.result()
    assert pair.target.value("TABLE total") == 10


def test_verify_compares_values_as_the_target_holds_them(db):
    db.sql("""
        CREATE TABLE s (k numeric(6, 1) PRIMARY KEY, code text, n int, doc jsonb, skip int,
                        list int[]);
        INSERT INTO s SELECT g, 'a', g, '{"b":1, "a":2}', g, '{1,NULL}'
            FROM generate_series(0, 5) g;
        UPDATE s SET list[2] = 2;
        CREATE TABLE t (key numeric(12, 4) PRIMARY KEY, code char(5), n text, doc text, own int,
                        list int[])""")
    db.create_job("t", source_table="s", target_table="t", filter="k < 4",
                  mappings=dict(k="key", code="code", n="n", doc="doc", list="list"))
    db.run("t")
    db.sql("UPDATE t SET own = 1; UPDATE s SET skip = 0")
    verify = "SELECT missing, different_keys, extra, source_rows FROM tidemark.verify('t')"
    assert db.row(verify) == (0, [], 0, 4)
    db.sql("UPDATE s SET code = 'too long' WHERE k = 2")
    assert db.row(verify) == (0, ["key = 2.0000"], 0, 4)


def test_verify_agrees_with_sql_servers_types(db, ms_source, ms_target):
    ms_source.sql("""
        CREATE TABLE t (id uniqueidentifier PRIMARY KEY, a datetime, b datetime2(3), c money,
                        d nchar(4), e datetimeoffset(3), f datetime2(7), version rowversion);
        INSERT INTO t (id, a, b, c, d, e, f) VALUES (NEWID(), '2026-01-01T10:00:00.003',
            '2026-01-01T10:00:00.007', 10000, 'é', '2026-01-01T10:00:00.120+05:45',
            '2026-01-01T10:00:00.1234567')""")
    ms_target.sql("CREATE TABLE t (id uniqueidentifier PRIMARY KEY, a datetime, b datetime, "
                  "c decimal(30, 6), d nchar(9), e datetimeoffset(7), f datetime2(7))")
    db.sql("CREATE TABLE narrow (id uuid PRIMARY KEY, a timestamp(3), b timestamptz(3), d text)")
    for name in ("here", "narrow", "target"):
        db.create_job(name, source="source", source_table="t", watermark="version",
                      target=name if name == "target" else None,
                      target_table="narrow" if name == "narrow" else "t")
        db.run(name)
        assert db.row("SELECT missing, different, extra, pending, source_rows "
                      "FROM tidemark.verify(%s)", name) == (0, 0, 0, 0, 1)
    ms_target.sql("UPDATE t SET f = '2026-01-01T10:00:00.1234568'")
    assert db.value("SELECT different FROM tidemark.verify('target')") == 1


def test_row_committed_late_is_pending_and_not_missing(db, pair):
    pair.create_job()
    pair.run()
    late = db.session()
    late.sql("BEGIN; INSERT INTO items VALUES (5, 'late', 50, '2026-01-05')")
    pair.add(6, day=6)
    pair.run()
    late.sql("COMMIT")
    assert db.row("SELECT missing, pending FROM tidemark.verify('job')") == (0, 1)


@pytest.mark.parametrize("table, found", [("items", (1, 1, 0)), ("shown", (0, 1, 1))])
def test_open_transaction_hides_as_little_damage_as_it_can(db, pair, table, found):
    db.sql("CREATE VIEW shown AS TABLE items")
    pair.create_job(source_table=table, key=["id"])
    pair.source.sql("BEGIN; SELECT pg_current_xact_id()")
    pair.run()
    pair.target.sql("DELETE FROM copy WHERE id = 4")
    pair.target.sql("UPDATE copy SET amount = 0 WHERE id = 3")
    assert db.row("SELECT missing, different, pending FROM tidemark.verify('job')") == found


def test_repair_of_an_append_leaves_each_version_once(pair):
    pair.create_job(mode="append")
    pair.run()
    pair.change(1, 11, day=5)
    pair.run()
    assert pair.verify() == (0, 0, 0)
    pair.target.sql("""
        INSERT INTO copy SELECT * FROM copy WHERE id = 2; DELETE FROM copy WHERE id = 3;
        UPDATE copy SET amount = 0 WHERE id = 4""")
    pair.add(7, day=7)
    assert (pair.verify(repair=True), pair.verify()) == ((1, 1, 1), (0, 0, 0))
    pair.run()
    assert pair.target.column("SELECT amount FROM copy ORDER BY 1") == [10, 11, 20, 30, 40, 70]


def test_repair_is_exact_when_the_comparison_spills_to_disk(db):
    db.sql("CREATE TABLE s AS SELECT g AS id, md5(g::text) AS v FROM generate_series(1, 150000) g;"
           "CREATE TABLE t AS SELECT id + 1000 AS id, md5((id + 1000 + id % 2)::text) AS v FROM s")
    db.create_job("t", source_table="s", target_table="t", key=["id"])
    assert db.row("SELECT missing, different, extra, cardinality(extra_keys) "
                  "FROM tidemark.verify('t', repair => true)") == (1000, 74500, 1000, 10)
    assert db.row("SELECT count(*), count(*) FILTER (WHERE v = md5(id::text) AND id <= 150000) "
                  "FROM t") == (150000, 150000)


def test_repair_waits_for_the_checkpoint_and_verify_does_not(db, pair):
    pair.create_job()
    pair.run()
    pair.source.sql("BEGIN; CALL tidemark.run('job')")
    assert pair.verify() == (0, 0, 0)
    repairing = db.background("SELECT tidemark.verify('job', repair => true)")
    wait_until(lambda: pair.target.value("SELECT pg_blocking_pids(%s)", db.pid))
    pair.source.sql("COMMIT")
    repairing.result()


def test_verify_and_rejects_are_confined_to_the_owner(db, cluster, pair):
    owner, stranger = cluster.create_role(), cluster.create_role()
    pair.create_copy()
    db.sql(f"GRANT USAGE ON SCHEMA tidemark TO {owner}, {stranger};"
           f"GRANT ALL ON items, copy TO {owner}")
    pair.change(1, -1)
    pair.create_job(owner=owner, on_bad_row="reject", filter=f"current_user = '{owner}'")
    assert pair.verify(repair=True) == (4, 0, 0)
    assert pair.amounts() == {2: 20, 3: 30, 4: 40}
    assert db.value("SELECT current_user") == "postgres"

    other = db.session(stranger)
    assert other.rows("TABLE tidemark.rejected_row") == []
    assert other.sql("DELETE FROM tidemark.rejected_row") == 0
    other.error("SELECT tidemark.verify('job')", match="permission denied")
    other.error("SELECT tidemark.retry_rejects('job')", match="permission denied")
    assert db.session(owner).sql("DELETE FROM tidemark.rejected_row") == 1


def test_removing_too_large_a_share_needs_force(db, pair):
    pair.create_job(on_delete="delete")
    pair.run()
    pair.source.sql("DELETE FROM items WHERE id < 4")
    db.run_error("job", match="3 of the 4 rows.*max_delete_share")
    db.error("SELECT tidemark.verify('job', repair => true)", match="max_delete_share")
    assert len(pair.amounts()) == 4
    assert pair.run("deleted", force=True) == (3,)


def test_read_that_fails_midway_deletes_nothing(db, pg_source):
    pg_source.sql("""
        CREATE TABLE fault (id int); CREATE TABLE t AS SELECT generate_series(1, 20000) AS id;
        CREATE VIEW v AS SELECT id + 0 / (id - coalesce((TABLE fault), 0)) AS id, id AS n FROM t""")
    db.create_job("t", source="source", source_table="v", target_table="t", key=["id"],
                  watermark="n", on_delete="delete")
    db.run("t")
    pg_source.sql("INSERT INTO fault VALUES (19000)")
    db.run_error("t", match="division by zero")
    assert db.value("SELECT count(*) FROM t") == 20000


def test_deletes_are_checked_at_their_interval(pair):
    pair.create_job(on_delete="delete", delete_check_interval="1 day")
    pair.run()
    pair.source.sql("DELETE FROM items WHERE id = 1")
    assert (pair.run("deleted"), pair.run("deleted", force=True)) == ((0,), (1,))


def test_rows_before_the_start_are_neither_deleted_nor_loaded(pair):
    pair.create_copy()
    pair.target.sql("INSERT INTO copy SELECT * FROM items WHERE id = 1")
    pair.create_job(on_delete="delete", initial_watermark="2026-01-02", source_table=None,
                    source_query="SELECT * FROM items WHERE updated_at > :watermark")
    pair.run()
    assert pair.amounts() == {1: 10, 3: 30, 4: 40}


def test_rows_of_another_job_are_not_deleted(db, pair):
    db.create_job("other", source_table="items", target_table="copy", filter="id = 1")
    db.run("other")
    pair.create_job(on_delete="delete", filter="id > 1")
    db.run_error("job", match='job "other" also loads')
    assert len(pair.amounts()) == 4


def test_delete_check_does_not_reject_a_row_again(pair):
    pair.create_copy()
    pair.change(1, -1)
    pair.create_job(on_delete="delete", on_bad_row="reject")
    assert (pair.run("rejected"), pair.run("read", "rejected")) == ((1,), (0, 0))


def test_renamed_and_widened_columns_are_reported(db, pair):
    pair.create_job()
    pair.run()
    pair.source.sql("ALTER TABLE items RENAME name TO title; "
                    "ALTER TABLE items ALTER amount TYPE bigint")
    new, lost = db.run("job")["warnings"]
    assert "no place for these source columns: title" in new and "copy: name" in lost
    pair.change(1, 2 ** 40, day=9)
    db.run_error("job", match='id = 1.*column "amount"')
    assert db.call("watermark", "job") == "2026-01-04T00:00:00"

    pair.target.sql("ALTER TABLE copy ADD title text, ALTER amount TYPE bigint")
    assert "repair => true" in db.run("job")["warnings"][0]
    assert pair.verify(repair=True) == (0, 2, 0)
    assert pair.target.column("SELECT title FROM copy ORDER BY id") == ["n1", "n2", "n3", "n4"]


def test_fill_of_a_new_column_resumes_after_a_failure(db, pair):
    pair.create_job(on_new_column="add")
    pair.run()
    pair.source.sql("ALTER TABLE items ADD n int DEFAULT 7")
    pair.target.sql("ALTER TABLE copy ADD CONSTRAINT stop CHECK (id <> 2) NOT VALID")
    db.run_error("job", match="id = 2")
    pair.target.sql("ALTER TABLE copy DROP CONSTRAINT stop")
    pair.run()
    assert pair.target.column("SELECT n FROM copy") == [7] * 4


@pytest.mark.parametrize("batch_size", [1, 100])
def test_history_of_a_log_takes_no_older_row_for_a_new_version(db, batch_size):
    db.sql("CREATE TABLE log (n int PRIMARY KEY, id int, v text, day date); INSERT INTO log VALUES "
           "(1, 7, 'a', '2026-01-01'), (2, 7, 'b', '2026-01-02'), (3, 7, 'b', '2026-01-02'), "
           "(4, 7, 'a', '2026-01-02')")
    db.create_job("t", source_table="log", target_table="t", mode="history", key=["id"],
                  watermark="day", batch_size=batch_size)
    for _ in range(2):
        db.run("t")
        assert db.rows("SELECT v, valid_to IS NULL FROM t ORDER BY valid_from") == [
            ("a", False), ("b", False), ("a", True)]
        assert db.row("SELECT missing, different, extra FROM tidemark.verify('t')") == (0, 0, 0)
        db.call("reset_checkpoint", "t")


def test_settings_that_cannot_work_are_refused(db, pair):
    create = "SELECT tidemark.create_job('x', source_table => 'items', target_table => 'copy', {})"
    db.error(create.format("mode => 'replace', watermark => 'id'"), match="cannot have a watermark")
    db.error(create.format("mode => 'append', on_delete => 'delete'"), match="in mode append")
    pair.create_job(mode="history")
    db.error("SELECT tidemark.verify('job')", match="does not exist.*run")
    pair.create_copy()
    db.run_error("job", match="only one version")
    pair.source.sql("ALTER TABLE items ADD valid_to date; DROP TABLE copy")
    db.run_error("job", match='sets column "valid_to" itself')


@pytest.mark.parametrize("kind", ["postgresql", "sqlserver"])
def test_create_jobs_says_what_it_chose_and_skipped(request, db, kind):
    source = open_end(request, kind, "source")
    quoted = "[T Odd]" if kind == "sqlserver" else '"t odd"'
    source.sql(f"""
        CREATE TABLE t_a (id int PRIMARY KEY, created_at {source.stamp},
                          LastModified {source.stamp});
        CREATE TABLE {quoted} (x int NOT NULL, y int NOT NULL, UNIQUE (x, y));
        CREATE TABLE t_heap (x int); CREATE TABLE t_taken (id int PRIMARY KEY);
        CREATE TABLE other (id int PRIMARY KEY); INSERT INTO {quoted} VALUES (1, 2)""")
    db.create_job("t_taken", source_table="x", target_table="y")
    call = """
        SELECT job_name, key, lower(watermark), action, left(reason, 21)
        FROM tidemark.create_jobs('source', NULL, 't%%', 'mirror', preview => %s, batch_size => 7,
                                  lookback => '1 min') ORDER BY job_name COLLATE "C" """
    for preview, action, jobs in [(True, "proposed", []), (False, "created", ["t odd", "t_a"])]:
        assert db.rows(call, preview) == [
            ("t odd", ["x", "y"], None, action, "no column looks like "),
            ("t_a", ["id"], "lastmodified", action, "the watermark was cho"),
            ("t_heap", None, None, "skipped", "it has no primary key"),
            ("t_taken", ["id"], None, "skipped", "a job of that name ex")]
        assert sorted(db.column("SELECT name FROM tidemark.sync_job WHERE batch_size = 7")) == jobs
    db.run("t odd")
    assert db.rows('TABLE mirror."t odd"') == [(1, 2)]


@pytest.mark.parametrize("how", ["two_connections", "edited", "restored"])
def test_deletes_spare_another_jobs_rows_however_it_reaches_the_table(db, pg_target, how):
    db.create_connection("twin", pg_target.url(), username=pg_target.role,
                         password=pg_target.password)
    db.sql("""CREATE TABLE east (id int PRIMARY KEY); INSERT INTO east VALUES (1), (2), (3);
              CREATE TABLE west (id int PRIMARY KEY); INSERT INTO west VALUES (4)""")
    east, west = {"two_connections": ("target", "twin"), "edited": ("target", "target"),
                  "restored": (None, None)}[how]
    db.create_job("east", source_table="east", target=east, target_table="copy", watermark="id")
    db.create_job("west", source_table="west", target=west, target_table="copy", watermark="id")
    db.run("east"), db.run("west")
    if how == "edited":
        db.call("set_checkpoint", "west", "4")
    if how == "restored":
        dump = db.cluster.run_program("pg_dump", db.name)
        db = pg_target = db.cluster.create_database(tidemark=False)
        db.psql(dump)
    db.sql("UPDATE tidemark.sync_job SET on_delete = 'delete' WHERE name = 'east'")
    db.run_error("east", 'job "west" also loads')
    assert pg_target.column("SELECT id FROM copy ORDER BY id") == [1, 2, 3, 4]


def test_history_must_load_the_tie_breakers_that_order_its_versions(db):
    db.sql("""CREATE TABLE log (id int PRIMARY KEY, k int NOT NULL, v int, at date NOT NULL);
              INSERT INTO log VALUES (1, 1, 10, '2026-01-01'), (2, 1, 20, '2026-01-01')""")
    db.create_job("job", source_table="log", target_table="copy", mode="history", key=["k"],
                  watermark="at", lookback="1 day", mappings={"k": "k", "v": "v", "at": "at"})
    db.run_error("job", 'must load "id"')
    db.sql("UPDATE tidemark.sync_job SET mappings = NULL")
    db.run("job"), db.run("job")
    assert db.column("SELECT v FROM copy ORDER BY valid_from") == [10, 20]


def test_append_repair_of_a_changed_key_column_adds_no_second_row(db):
    db.sql("""CREATE TABLE orders (id int PRIMARY KEY, code text, at date NOT NULL);
              CREATE TABLE copy (id int, code text PRIMARY KEY, at date);
              INSERT INTO orders VALUES (1, 'a', '2026-01-01'), (2, 'b', '2026-01-02')""")
    db.create_job("job", source_table="orders", target_table="copy", watermark="at", mode="append")
    db.run("job")
    db.sql("UPDATE copy SET code = 'oops' WHERE id = 1")
    db.call("verify", "job", True)
    assert db.rows("SELECT id, code FROM copy ORDER BY 1, 2") == [(1, "a"), (2, "b")]


def test_history_adds_no_version_when_rows_with_no_watermark_are_read_again(db):
    db.sql("""CREATE TABLE log (n serial PRIMARY KEY, id int, note text, at timestamp);
              INSERT INTO log (id, note) VALUES (1, 'a'), (1, 'b')""")
    db.create_job("job", source_table="log", target_table="copy", watermark="at", mode="history",
                  key=["id"])
    db.run("job")
    db.sql("INSERT INTO log (id, note) VALUES (2, 'other')")
    db.run("job")
    assert db.column("SELECT note FROM copy WHERE id = 1 ORDER BY valid_from") == ["a", "b"]


def test_retry_fills_an_appended_row_whose_new_column_was_rejected(db):
    db.sql("CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1), (2), (3)")
    db.create_job("job", source_table="orders", target_table="copy", watermark="id", mode="append",
                  on_new_column="add", on_bad_row="reject")
    db.run("job")
    db.sql("""ALTER TABLE orders ADD code int; UPDATE orders SET code = id;
              ALTER TABLE copy ADD code int CONSTRAINT small CHECK (code <> 2)""")
    db.run("job")
    assert db.column("SELECT key FROM tidemark.rejected_row") == ["id = 2"]
    db.sql("ALTER TABLE copy DROP CONSTRAINT small")
    db.call("retry_rejects", "job")
    assert db.column("SELECT code FROM copy ORDER BY id") == [1, 2, 3]
