"""Distributed tables as targets, on a coordinator and two workers. Run by make test-citus."""

from contextlib import ExitStack

import pytest

from support import Cluster, wait_until

ROWS = "SELECT id, amount, at FROM {} ORDER BY id, at"


@pytest.fixture(scope="module")
def nodes(installation):
    if not installation.has_extension("citus"):
        pytest.exit(f"Citus is not installed for {installation.config}. Name a PostgreSQL that "
                    "has it: make test-citus PG_CONFIG=/path/to/pg_config", returncode=2)
    settings = {"shared_preload_libraries": "citus", "citus.shard_count": 4,
                "citus.node_conninfo": "sslmode=disable",
                "citus.local_hostname": "127.0.0.1", "citus.enable_statistics_collection": "off"}
    with ExitStack() as stack:
        started = [stack.enter_context(Cluster(installation, **settings)) for _ in range(3)]
        for node in started:
            node.admin.sql("CREATE EXTENSION citus")
            node.admin.sql("INSERT INTO pg_dist_authinfo VALUES (0, 'postgres', %s)",
                           f"password={node.admin.password}")
        coordinator = started[0].admin
        coordinator.sql("SELECT citus_set_coordinator_host('127.0.0.1', %s)", started[0].port)
        for worker in started[1:]:
            coordinator.sql("SELECT citus_add_node('127.0.0.1', %s)", worker.port)
        coordinator.sql("CREATE EXTENSION tidemark")
        yield started


@pytest.fixture
def citus(nodes):
    with nodes[0].connect() as session:
        yield session
        session.sql("SELECT tidemark.drop_job(name) FROM tidemark.sync_job WHERE mirror IS NULL")
        session.sql("DROP TABLE IF EXISTS copy, items, orders, tidemark_checkpoint")
        session.sql("DROP SERVER IF EXISTS source CASCADE")


@pytest.fixture(params=["coordinator", "elsewhere"])
def runner(request, citus):
    """The database that runs the job: the coordinator, or one that has it as a remote target."""
    if request.param == "coordinator":
        citus.target = None
        return citus
    db = request.getfixturevalue("db")
    db.create_connection("citus", citus.url(), username="postgres", password=citus.password)
    db.target = "citus"
    return db


@pytest.fixture
def orders(runner, other_cluster):
    source = other_cluster.create_database(tidemark=False)
    runner.link("source", source)
    source.sql("""
        CREATE TABLE orders (id int PRIMARY KEY, amount int, at timestamp NOT NULL);
        INSERT INTO orders SELECT g, g, timestamp '2020-01-01' + g * interval '1 min'
        FROM generate_series(1, 100) g""")
    return source


@pytest.fixture
def job(citus, runner, orders):
    def create(constraints=", PRIMARY KEY (id)", **settings):
        citus.sql(f"CREATE TABLE copy (id int, amount int, at timestamp {constraints})")
        citus.sql("SELECT create_distributed_table('copy', 'id')")
        runner.create_job("job", source="source", source_table="orders", target=runner.target,
                          target_table="copy", batch_size=30, **settings)

    return create


def on_shards(citus, query):
    return citus.rows("SELECT result FROM run_command_on_shards('copy', %s) ORDER BY shardid",
                      query)


def counts(run):
    return run["rows_read"], run["rows_inserted"], run["rows_updated"]


@pytest.mark.parametrize("mode", ["upsert", "append"])
def test_rows_land_on_both_workers_and_not_in_the_coordinator(citus, runner, orders, job, mode):
    job(mode=mode, watermark="at")
    assert counts(runner.run("job")) == (100, 100, 0)
    assert citus.rows(ROWS.format("copy")) == orders.rows(ROWS.format("orders"))
    assert citus.value("SELECT pg_relation_size('copy')") == 0
    assert citus.value("""
        SELECT count(DISTINCT nodeport) FROM run_command_on_placements('copy',
            'SELECT count(*) FROM %s') WHERE result::int > 0""") == 2


def test_an_upsert_touches_only_what_changed(citus, runner, orders, job):
    versions = "SELECT string_agg(concat(id, xmin, xmax), ',' ORDER BY id) FROM %s WHERE id < 90"
    job()
    runner.run("job")
    before = on_shards(citus, versions)
    assert counts(runner.run("job")) == (100, 0, 0)
    orders.sql("UPDATE orders SET amount = NULL WHERE id > 90; "
               "INSERT INTO orders VALUES (101, 1, '2020-02-01')")
    assert counts(runner.run("job")) == (101, 1, 10)
    assert on_shards(citus, versions) == before
    assert citus.rows(ROWS.format("copy")) == orders.rows(ROWS.format("orders"))


@pytest.mark.parametrize("constraints", [", PRIMARY KEY (id)", ""], ids=["keyed", "keyless"])
@pytest.mark.parametrize("mode", ["upsert", "append"])
def test_a_second_read_doubles_no_row(citus, runner, orders, job, mode, constraints):
    job(constraints, mode=mode, watermark="at")
    runner.run("job")
    with orders.session() as writer:
        writer.sql("BEGIN; INSERT INTO orders VALUES (101, 1, now())")
        orders.sql("INSERT INTO orders VALUES (102, 1, now())")
        runner.run("job")
        writer.sql("COMMIT")
    again = runner.run("job")
    assert again["rows_read"] > again["rows_inserted"] == 1
    assert citus.rows(ROWS.format("copy")) == orders.rows(ROWS.format("orders"))


def test_a_batch_that_one_shard_refuses_reaches_none(citus, runner, orders, job):
    job(", CHECK (amount <> 70)", mode="append", watermark="at")
    runner.run_error("job", match="id = 70")
    assert citus.value("SELECT count(*) FROM copy") == 60
    orders.sql("UPDATE orders SET amount = 0 WHERE id = 70")
    assert counts(runner.run("job")) == (40, 40, 0)
    assert citus.rows(ROWS.format("copy")) == orders.rows(ROWS.format("orders"))


@pytest.mark.parametrize("runner", ["coordinator"], indirect=True)
def test_a_crash_before_the_checkpoint_commits_undoes_the_batch(nodes, citus, orders, job):
    job("", mode="append", watermark="at")
    citus.run("job")
    orders.sql("INSERT INTO orders SELECT id + 100, 1, at + interval '1 day' FROM orders")
    with citus.session() as holder, citus.session() as doomed:
        holder.sql("BEGIN; SELECT FROM tidemark.sync_checkpoint FOR UPDATE")
        doomed.background("CALL tidemark.run('job')")
        wait_until(lambda: citus.value("SELECT pg_blocking_pids(%s)", doomed.pid))
        nodes[0].crash(doomed.pid)
    assert citus.value("SELECT count(*) FROM copy") == 100
    assert counts(citus.run("job")) == (100, 100, 0)
    assert citus.rows(ROWS.format("copy")) == orders.rows(ROWS.format("orders"))


@pytest.mark.parametrize("settings, current", [
    (dict(on_delete="delete"), "copy"), (dict(mode="replace"), "copy"),
    (dict(mode="history", key=["id"], on_delete="delete"), "copy WHERE valid_to IS NULL")],
    ids=["deletes", "replace", "history"])
def test_changes_and_deletes_are_followed(citus, runner, orders, job, settings, current):
    job(", valid_from timestamptz, valid_to timestamptz" if "key" in settings else
        ", PRIMARY KEY (id)", **settings)
    runner.run("job")
    orders.sql("DELETE FROM orders WHERE id = 5; UPDATE orders SET amount = 0 WHERE id = 6")
    runner.run("job")
    assert citus.rows(ROWS.format(current)) == orders.rows(ROWS.format("orders"))
    assert runner.row("SELECT missing, different, extra FROM tidemark.verify('job')") == (0, 0, 0)


@pytest.mark.parametrize("writers", [1, 2])
def test_a_mirror_follows_distributed_tables_with_a_foreign_key(citus, runner, orders, writers):
    items = """CREATE TABLE items (id int REFERENCES orders, amount int, at timestamp,
                                   PRIMARY KEY (id, at))"""
    orders.sql(f"{items}; INSERT INTO items TABLE orders")
    citus.sql(f"CREATE TABLE orders (id int PRIMARY KEY, amount int, at timestamp); {items}")
    for table in "orders", "items":
        citus.sql("SELECT create_distributed_table(%s, 'id')", table)
    runner.call_rows("create_mirror", "job", source="source", target=runner.target, batch_size=30,
                     parallelism=1 if runner.target else writers)
    for change in ("", "UPDATE items SET amount = 0 WHERE id = 6", """
                   DELETE FROM items WHERE id = 5; DELETE FROM orders WHERE id = 5;
                   INSERT INTO orders VALUES (101, 1, now());
                   INSERT INTO items VALUES (101, 1, now())"""):
        orders.sql(f"SELECT 1; {change}")
        assert runner.run("job")["warnings"] == []
        for table in "orders", "items":
            assert citus.rows(ROWS.format(table)) == orders.rows(ROWS.format(table))
            assert citus.value("SELECT pg_relation_size(%s)", table) == 0
    assert runner.row("SELECT missing, different, extra FROM tidemark.verify('job')") == (0, 0, 0)
