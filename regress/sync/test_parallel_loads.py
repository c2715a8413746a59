"""parallelism: a first or full load in key ranges, each over a connection of its own."""

import pytest

from support import wait_until
from support.mssql import REAL_SERVER

ROWS = 4000
# A load with a before_sql has no parallel writers, so the run's own process reads every stream.
ONE_WRITER = dict(before_sql="SELECT 1")
EVERYTHING = "SELECT * FROM {} ORDER BY 1, 2"
READERS = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'tidemark reader'"


@pytest.fixture
def items(db, pg_source):
    """The key has two columns, and its ranges end inside a group of the first."""
    pg_source.sql(f"""
        CREATE TABLE items (shelf text, id int, at timestamp NOT NULL, PRIMARY KEY (shelf, id));
        INSERT INTO items SELECT 's' || g % 3, g, timestamp '2026-01-01' + g % 97 * interval '1 h'
        FROM generate_series(1, {ROWS}) g""")
    db.sql("CREATE TABLE copy (shelf text, id int, at timestamp)")
    return lambda **settings: db.create_job("job", **{
        "source": "source", "source_table": "items", "target_table": "copy", "parallelism": 4,
        "batch_size": 300, **settings})


def assert_same(db, pg_source):
    assert db.rows(EVERYTHING.format("copy")) == pg_source.rows(EVERYTHING.format("items"))


def before_each_row(db, statement):
    db.sql(f"""
        CREATE FUNCTION hook() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN {statement}; RETURN NEW; END $$;
        CREATE TRIGGER hook BEFORE INSERT ON copy FOR EACH ROW EXECUTE FUNCTION hook()""")


def fail_at_row(db, number):
    db.sql("CREATE SEQUENCE rows_seen")
    before_each_row(db, f"IF nextval('rows_seen') = {number} THEN RAISE 'stopped'; END IF")


@pytest.mark.parametrize("watermark", [None, "at"])
@pytest.mark.parametrize("mode", ["upsert", "append"])
def test_every_row_arrives_once_over_four_connections(db, pg_source, items, mode, watermark):
    items(mode=mode, watermark=watermark)
    before_each_row(db, "PERFORM pg_advisory_xact_lock_shared(1)")
    gate = db.session()
    gate.sql("SELECT pg_advisory_lock(1)")
    running = db.session().background("CALL tidemark.run('job')")
    wait_until(lambda: pg_source.value(READERS + " AND datname = current_database()") == 4)
    gate.close()
    running.result()
    assert db.last_run("job")["rows_read"] == ROWS
    assert_same(db, pg_source)


@pytest.mark.parametrize("watermark", [None, "at"])
@pytest.mark.parametrize("stop, kept, streams_later", [(1700, 1500, 4), (3750, 3700, 1)])
def test_each_range_resumes_where_it_stopped(db, pg_source, items, watermark, stop, kept,
                                             streams_later):
    items(mode="append", watermark=watermark, before_sql="TRUNCATE copy")
    fail_at_row(db, stop)
    db.run_error("job", match="stopped")
    assert db.value("SELECT count(*) FROM copy") == kept
    assert db.value("SELECT count(DISTINCT shelf) FROM copy") == 3
    db.sql("UPDATE tidemark.sync_job SET parallelism = %s", streams_later)
    assert db.run("job")["rows_read"] == ROWS - kept
    assert_same(db, pg_source)
    assert db.run("job")["rows_read"] == (0 if watermark else ROWS)


def test_a_load_begun_in_one_stream_can_end_in_several(db, pg_source, items):
    items(mode="append", watermark="at", parallelism=1)
    fail_at_row(db, 700)
    db.run_error("job", match="stopped")
    db.sql("UPDATE tidemark.sync_job SET parallelism = 3")
    assert db.run("job")["rows_read"] == ROWS - 600
    assert_same(db, pg_source)


@pytest.mark.parametrize("settings, attempts", [(ONE_WRITER, 2), ({}, 1)], ids=["stream", "writer"])
def test_a_stream_that_is_cut_is_not_taken_for_one_that_ended(db, pg_source, items, proxy, settings,
                                                              attempts):
    link = proxy(pg_source.cluster.port)
    db.create_connection("flaky", pg_source.url(link.port), username=pg_source.role,
                         password=pg_source.password)
    items(source="flaky", mode="append", watermark="at", **settings)
    link.cut_after(100_000)
    assert db.run("job")["attempts"] == attempts
    assert_same(db, pg_source)


def test_a_row_committed_late_still_arrives(db, pg_source, items):
    items(watermark="at")
    writer = pg_source.session()
    writer.sql("BEGIN; INSERT INTO items VALUES ('s1', 0, now())")
    pg_source.sql("INSERT INTO items VALUES ('s2', 0, now())")
    db.run("job")
    writer.sql("COMMIT")
    db.run("job")
    assert_same(db, pg_source)


def test_a_source_with_few_connections_is_read_with_those(db, pg_source, items):
    pg_source.sql(f"ALTER ROLE {pg_source.role} CONNECTION LIMIT 2")
    items(mode="append", watermark="at", **ONE_WRITER)
    assert "only 2 of its streams" in db.run("job")["warnings"][0]
    assert_same(db, pg_source)


def test_writers_that_the_source_turns_away_lose_no_row(db, pg_source, items):
    pg_source.sql(f"ALTER ROLE {pg_source.role} CONNECTION LIMIT 2")
    items(mode="append", watermark="at")
    db.run("job")
    assert_same(db, pg_source)


def test_a_load_rolls_back_with_the_callers_transaction(db, pg_source, items):
    items(mode="append", watermark="at")
    db.sql("BEGIN; CALL tidemark.run('job')")
    assert_same(db, pg_source)
    db.sql("ROLLBACK")
    assert db.run("job")["rows_read"] == ROWS
    assert_same(db, pg_source)


@pytest.mark.parametrize("settings", [
    dict(source_table=None, source_query="SELECT * FROM items", mode="append"),
    dict(key=["id"]), dict(mode="replace")], ids=["query", "other key", "replace"])
def test_a_load_that_cannot_be_split_says_so(db, pg_source, items, settings):
    items(**settings)
    assert "parallelism has no effect" in db.run("job")["warnings"][0]
    assert_same(db, pg_source)


def test_a_key_that_changed_stops_a_load_from_resuming(db, pg_source, items):
    items(mode="append")
    before_each_row(db, "IF NEW.id = 3500 THEN RAISE 'stopped'; END IF")
    db.run_error("job", match="stopped")
    pg_source.sql("ALTER TABLE items DROP CONSTRAINT items_pkey, ADD PRIMARY KEY (id)")
    db.run_error("job", match="key of public.items has changed.*reset_checkpoint")


def test_sql_server_is_read_in_ranges_of_its_own_key_order(db, ms_source):
    ms_source.sql("CREATE TABLE items (id uniqueidentifier PRIMARY KEY, n int NOT NULL)")
    for first in range(0, 3000, 1000):
        ms_source.sql("INSERT INTO items VALUES " +
                      ", ".join(f"(NEWID(), {n})" for n in range(first, first + 1000)))
    db.create_job("job", source="source", source_table="items", target_table="copy",
                  mode="append", watermark="n", parallelism=3, **ONE_WRITER)
    db.run("job")
    assert db.column("SELECT n FROM copy ORDER BY n") == list(range(3000))
    if not REAL_SERVER:
        assert sum("LEVEL SNAPSHOT" in sql for sql in ms_source.statements()) == 3


def test_a_remote_target_holds_the_ranges_in_its_checkpoint(db, pg_source, pg_target, items):
    pg_target.sql("CREATE TABLE copy (shelf text, id int, at timestamp)")
    items(target="target", mode="append", watermark="at")
    fail_at_row(pg_target, 1700)
    pg_target.sql(f"GRANT ALL ON rows_seen TO {pg_target.role}")
    db.run_error("job", match="stopped")
    db.sql("DELETE FROM tidemark.sync_checkpoint")
    assert db.run("job")["rows_read"] == ROWS - 1500
    assert_same(pg_target, pg_source)
