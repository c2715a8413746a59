"""parallelism: several workers write a first load into this database."""

import pytest

from support import wait_until
from support.jobs import Gate, job_owner, on_each_row, workers
from support.mirrors import routed
from support.polling import edit

ROWS = 6000
TABLE = "CREATE TABLE {} (id int {}, email text, n int NOT NULL)"
JOBS = {"full": {}, "xmin": dict(capture="xmin"), "watermark": dict(watermark="n"),
        "append": dict(watermark="n", mode="append"), "full append": dict(mode="append")}


@pytest.fixture
def create(db, source):
    source.sql(TABLE.format("t", "PRIMARY KEY") +
               f"; INSERT INTO t SELECT g, 'e' || g, g FROM generate_series(1, {ROWS}) g")

    def create(key="PRIMARY KEY", **settings):
        db.sql(TABLE.format("copy", key))
        db.create_job("copy", **{"source": source.link_name, "source_table": "t", "parallelism": 3,
                                 "target_table": "copy", "batch_size": 500, **settings})
    return create


remote = pytest.mark.parametrize("source", ["postgresql"], indirect=True)


def assert_same(db, source):
    assert db.rows("TABLE copy ORDER BY id") == source.rows("TABLE t ORDER BY id")


def hold_second_batches(db):
    """Each of the three ranges commits one batch, and then waits."""
    gate = Gate(db)
    on_each_row(db, "copy",
                "IF NEW.id % 2000 = 501 THEN PERFORM pg_advisory_xact_lock_shared(7); END IF")
    return gate


@pytest.mark.parametrize("job", JOBS)
def test_three_writers_load_every_row_once(db, source, create, job):
    create(**JOBS[job], defer_indexes=job != "watermark")
    gate = hold_second_batches(db)
    running = db.session().background("CALL tidemark.run('copy')")
    assert sorted(gate.wait_for(3)) == sorted(workers(db, "writer"))
    assert db.value("SELECT count(*) FROM copy") == db.last_run("copy")["rows_read"] == 1500
    gate.open()
    running.result()
    run = db.last_run("copy")
    assert (run["rows_inserted"], run["warnings"], run["attempts"]) == (ROWS, [], 1)
    assert_same(db, source)


@remote
@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("blow", ["writer", "leader", "cancel"])
def test_a_blow_loses_and_doubles_no_row(db, source, create, job, blow):
    create("" if "append" in job else "PRIMARY KEY", **JOBS[job])
    gate, leader = hold_second_batches(db), db.session()
    pid, running = leader.pid, leader.background("CALL tidemark.run('copy')")
    victim = gate.wait_for(3)[0] if blow == "writer" else gate.wait_for(3) and pid
    db.sql(f"SELECT pg_{'cancel' if blow == 'cancel' else 'terminate'}_backend(%s)", victim)
    wait_until(lambda: len(workers(db, "writer")) == (2 if blow == "writer" else 0))
    gate.open()
    assert (running.exception() is None) == (blow == "writer")
    if blow == "writer":
        assert "writers left 1 of 3 ranges" in db.last_run("copy")["warnings"][0]
    else:
        db.run("copy")
    assert db.value("SELECT sum(rows_inserted) FROM tidemark.sync_run") == ROWS
    assert_same(db, source)


@remote
def test_changes_made_during_the_load_arrive_in_the_same_run(db, source, create):
    create("PRIMARY KEY", capture="xmin", on_delete="delete", defer_indexes=True)
    db.sql("CREATE UNIQUE INDEX ON copy (email)")
    gate = hold_second_batches(db)
    running = db.session().background("CALL tidemark.run('copy')")
    gate.wait_for(3)
    source.sql("DELETE FROM t WHERE id = 1; UPDATE t SET email = 'e1' WHERE id = 5999")
    gate.open()
    running.result()
    assert_same(db, source)


@remote
def test_a_bad_row_is_named_or_rejected_as_by_one_writer(db, source, create):
    create("PRIMARY KEY CHECK (id <> 3333)", watermark="n")
    db.run_error("copy", match="the row with id = 3333 cannot be loaded")
    db.sql("UPDATE tidemark.sync_job SET on_bad_row = 'reject'")
    assert db.run("copy")["rows_rejected"] == 1
    assert db.value("SELECT count(*) FROM copy") == ROWS - 1


@remote
def test_writers_see_the_settings_of_the_calling_session(db, create):
    create()
    db.sql("""ALTER TABLE copy ADD loaded_by text DEFAULT current_setting('app.who', true),
                  ADD pid int DEFAULT pg_backend_pid(); SET app.who = 'ann'""")
    db.run("copy")
    assert db.rows("SELECT DISTINCT loaded_by, pid = pg_backend_pid() FROM copy") == [
        ("ann", False)]


def test_writers_have_only_the_owners_rights(db):
    owner = job_owner(db)
    owner.sql(TABLE.format("t", "PRIMARY KEY") + "; " + TABLE.format("copy", "PRIMARY KEY") + f""";
        INSERT INTO t SELECT g, NULL, g FROM generate_series(1, {ROWS}) g;
        ALTER TABLE copy ADD who text DEFAULT current_user, ADD pid int DEFAULT pg_backend_pid()""")
    owner.create_job("copy", source_table="t", target_table="copy", parallelism=2)
    owner.run("copy")
    assert owner.rows("SELECT DISTINCT who, pid = pg_backend_pid() FROM copy") == [
        (owner.user, False)]


def test_with_no_free_process_one_writer_does_it_all(make_cluster):
    db = make_cluster(max_worker_processes=2).create_database()
    db.sql(TABLE.format("t", "PRIMARY KEY") +
           f"; INSERT INTO t SELECT g, NULL, g FROM generate_series(1, {ROWS}) g")
    db.create_job("copy", source_table="t", target_table="copy", parallelism=2)
    (warning,) = db.run("copy")["warnings"]
    assert "0 of 2 parallel writers" in warning and "max_worker_processes" in warning
    assert_same(db, db)


@routed("postgresql-local", "local-local", "sqlserver-local")
def test_a_mirror_loads_several_tables_at_once_and_ends_in_one_state(ends):
    ends.shop()
    for table in ends.tables if ends.source.kind == "sqlserver" else ():
        ends.source.track(table)
    ends.mirror(parallelism=3)
    gate = Gate(ends.target, *ends.tables)
    running = ends.db.session().background("CALL tidemark.run('m')")
    assert sorted(gate.wait_for(3)) == sorted(workers(ends.db, "writer"))
    ends.change("DELETE FROM lines WHERE order_id = 30; DELETE FROM orders WHERE id = 30; "
                "DELETE FROM users WHERE id = 3; INSERT INTO users VALUES (0, 'c'); "
                "INSERT INTO orders VALUES (5, 0)")
    gate.open()
    running.result()
    assert (ends.differences(), ends.db.last_run("m")["warnings"]) == ({}, [])
    assert ends.db.rows("TABLE tidemark.deferred_index") == []


def test_a_table_whose_foreign_key_stays_is_loaded_after_its_parent(ends):
    ends.source.sql("""CREATE TABLE users (id int PRIMARY KEY);
                       CREATE TABLE orders (id int PRIMARY KEY, user_id int REFERENCES users);
                       INSERT INTO users SELECT generate_series(1, 3000);
                       INSERT INTO orders SELECT id, 3001 - id FROM users; ANALYZE""")
    ends.db.sql("""CREATE TABLE users (id int PRIMARY KEY, pid int DEFAULT pg_backend_pid());
                   CREATE TABLE orders (id int PRIMARY KEY, user_id int REFERENCES users,
                                        pid int DEFAULT pg_backend_pid())""")
    ends.mirror(parallelism=4, defer_indexes=False)
    assert ends.db.run("m")["warnings"] == []
    own = "SELECT count(*), count(*) FILTER (WHERE pid = pg_backend_pid()) FROM "
    assert [ends.db.row(own + table) for table in ("users", "orders")] == [(3000, 0), (3000, 3000)]


@pytest.mark.parametrize("defers", [False, True])
def test_a_table_that_refers_to_itself_has_writers_only_if_that_key_is_deferred(
        db, source, create, defers):
    create(capture="xmin")
    source.sql("UPDATE t SET n = greatest(id / 3, 1)")
    db.sql("""ALTER TABLE copy ADD FOREIGN KEY (n) REFERENCES copy,
                               ADD pid int DEFAULT pg_backend_pid()""")
    edit(db, defer_indexes=defers)
    told = ["to itself needs defer_indexes" in warning for warning in db.run("copy")["warnings"]]
    assert told == ([] if defers or source.link_name else [True])
    assert db.row("SELECT count(*), bool_or(pid <> pg_backend_pid()) FROM copy") == (ROWS, defers)


def test_a_mirrors_masks_apply_to_its_writers(ends):
    ends.shop(on_target=False)
    ends.mirror(parallelism=2, computed_columns={"email": "md5(email)"}, exclude_columns=["amount"])
    ends.db.sql("""CREATE TABLE users (id int PRIMARY KEY, email text CHECK (length(email) = 32),
                                       pid int DEFAULT pg_backend_pid())""")
    ends.run()
    assert ends.db.rows("SELECT count(*) FROM users WHERE pid <> pg_backend_pid()") == [(3,)]
    assert ends.db.rows("TABLE lines ORDER BY id LIMIT 1") == [(100, 10)]


@routed("local-postgresql")
def test_a_mirror_with_a_remote_target_refuses_parallelism(ends):
    with pytest.raises(Exception, match="since its target is remote"):
        ends.mirror(parallelism=2)


@remote
def test_a_key_that_could_move_between_ranges_is_loaded_in_one(db, source, create):
    source.sql("ALTER TABLE t ADD UNIQUE (n)")
    create("", capture="xmin")
    edit(db, key=["n"])
    db.sql("ALTER TABLE copy ADD pid int DEFAULT pg_backend_pid()")
    assert "parallelism has no effect" in db.run("copy")["warnings"][0]
    assert db.rows("SELECT count(*), bool_and(pid = pg_backend_pid()) FROM copy") == [(ROWS, True)]


def test_a_mirror_of_full_loads_reads_them_in_one_snapshot(ends):
    ends.shop()
    ends.mirror(parallelism=2, capture="full")
    gate = Gate(ends.target, *ends.tables)
    running = ends.db.session().background("CALL tidemark.run('m')")
    gate.wait_for()
    assert workers(ends.db, "writer") == []
    gate.open()
    running.result()
    assert ends.differences() == {}
