"""defer_indexes: a first load builds indexes and constraints after its rows, and loses none."""

import pytest

from support import SqlError, wait_until
from support.jobs import status
from support.mirrors import routed
from support.polling import edit

TABLES = """
    CREATE TABLE parent (id int PRIMARY KEY);
    INSERT INTO parent VALUES (0), (1);
    CREATE TABLE "Copy" (id int, email text, parent int, n int,
        CONSTRAINT "The key" PRIMARY KEY (id) INCLUDE (n) WITH (fillfactor = 70),
        CONSTRAINT one_email UNIQUE (email) DEFERRABLE INITIALLY DEFERRED,
        CONSTRAINT has_parent FOREIGN KEY (parent) REFERENCES parent ON DELETE CASCADE);
    CREATE INDEX "by %s" ON "Copy" (lower(email) DESC) WHERE email <> '%;';
    CREATE INDEX by_n ON "Copy" USING hash (n);
    COMMENT ON INDEX by_n IS 'it''s n';
    COMMENT ON CONSTRAINT has_parent ON "Copy" IS 'a parent';
    COMMENT ON CONSTRAINT "The key" ON "Copy" IS 'a key';
    ALTER TABLE "Copy" CLUSTER ON "The key" """
DEFINITIONS = """
    SELECT pg_get_indexdef(indexrelid), indisclustered, obj_description(indexrelid, 'pg_class')
    FROM pg_index WHERE indrelid = %(table)s::regclass
    UNION ALL SELECT conname || ' ' || pg_get_constraintdef(oid), convalidated,
        obj_description(oid, 'pg_constraint')
    FROM pg_constraint WHERE conrelid = %(table)s::regclass AND contype <> 'n' ORDER BY 1"""
ROWS = 50


def definitions(end, table='"Copy"'):
    return end.rows(DEFINITIONS.replace("%(table)s", f"'{table}'"))


class Load:
    def __init__(self, db, source, target, link):
        self.db, self.source, self.target, self.link = db, source, target, link
        source.sql(f"""
            CREATE TABLE t (id int PRIMARY KEY, email text, parent int, n int);
            INSERT INTO t SELECT g, 'e' || g, g % 2, g FROM generate_series(1, {ROWS}) g""")
        target.sql(TABLES)
        self.whole = definitions(target)

    def create(self, **settings):
        self.db.create_job("copy", **{
            "source": "source", "target": self.link, "source_table": "t", "batch_size": 10,
            "target_table": '"Copy"', "capture": "xmin", "defer_indexes": True, **settings})

    def stop_at(self, id):
        self.target.sql(f'ALTER TABLE "Copy" ADD CONSTRAINT stop CHECK (id < {id})')
        self.db.run_error("copy", match='"stop"')
        self.target.sql('ALTER TABLE "Copy" DROP CONSTRAINT stop')

    def assert_whole(self):
        assert definitions(self.target) == self.whole
        assert self.db.rows("TABLE tidemark.deferred_index") == []

    def assert_complete(self):
        self.assert_whole()
        assert (self.target.rows('TABLE "Copy" ORDER BY id') ==
                self.source.rows("TABLE t ORDER BY id"))


@pytest.fixture(params=["local", "remote"])
def load(request, db, pg_source):
    if request.param == "local":
        return Load(db, pg_source, db.session(), None)
    target = request.getfixturevalue("pg_target")
    return Load(db, pg_source, target.session(target.role), "target")


local = pytest.mark.parametrize("load", ["local"], indirect=True)


@pytest.mark.parametrize("settings", [
    {}, dict(capture=None), dict(capture="compare"), dict(capture=None, mode="replace"),
    dict(capture=None, watermark="n", mode="append")], ids=str)
def test_all_is_dropped_for_the_load_and_comes_back_as_it_was(load, settings):
    load.create(**settings)
    load.stop_at(25)
    assert definitions(load.target) == []
    assert "still to be built: 5" in status(load.db)["detail"]
    load.source.sql("INSERT INTO t VALUES (99, 'new', 1, 99)")
    assert load.db.run("copy")["warnings"] == []
    load.assert_complete()


@pytest.mark.parametrize("blow", ["pg_terminate_backend", "pg_cancel_backend"])
def test_a_blow_at_any_step_loses_nothing(load, blow):
    """Each write to these tables is in a transaction that drops, loads or builds something."""
    load.db.sql(f"""
        CREATE SEQUENCE fuse MINVALUE -99;
        CREATE FUNCTION strike() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF nextval('public.fuse') = 0 THEN PERFORM {blow}(pg_backend_pid()), pg_sleep(9);
            END IF; RETURN NULL; END $$;
        CREATE TRIGGER strike AFTER INSERT OR DELETE ON tidemark.deferred_index
            EXECUTE FUNCTION strike();
        CREATE TRIGGER strike AFTER UPDATE ON tidemark.sync_checkpoint EXECUTE FUNCTION strike()""")
    for step in range(1, 99):
        load.create(batch_size=30)
        load.db.sql("SELECT setval('fuse', %s)", -step)
        with load.db.session() as session:
            if not session.background("CALL tidemark.run('copy')").exception():
                break
        load.db.sql("SELECT setval('fuse', 1)")
        if step % 2:
            load.db.run("copy")
            load.assert_complete()
        wait_until(lambda: status(load.db)["health"] != "running")
        load.db.call("drop_job", "copy")
        load.assert_whole()
        load.target.sql('TRUNCATE "Copy"')
        if load.link:
            load.target.sql("DELETE FROM tidemark_checkpoint")
    assert step > 12


def test_a_crash_loses_nothing(make_cluster, other_cluster):
    db, source = make_cluster().create_database(), other_cluster.create_database(tidemark=False)
    db.link("source", source)
    load = Load(db, source, db, None)
    load.create()
    db.sql("""CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql
                  AS $$ BEGIN PERFORM pg_sleep(60); RETURN NEW; END $$;
              CREATE TRIGGER hold BEFORE INSERT ON "Copy" FOR EACH ROW WHEN (NEW.id = 25)
                  EXECUTE FUNCTION hold()""")
    db.call("start", "copy")
    wait_until(lambda: db.value('SELECT count(*) FROM "Copy"') == 20)
    db.cluster.crash()
    db.sql('DROP TRIGGER hold ON "Copy"')
    db.run("copy")
    load.assert_complete()


@local
def test_a_dump_taken_during_the_load_has_the_definitions(load):
    load.create()
    load.stop_at(25)
    twin = load.db.cluster.create_database(tidemark=False)
    twin.psql(load.db.cluster.run_program("pg_dump", load.db.name))
    twin.run("copy")
    assert definitions(twin) == load.whole


@local
def test_the_extension_cannot_be_dropped_with_the_definitions(load):
    load.create()
    load.stop_at(25)
    load.db.error("DROP EXTENSION tidemark CASCADE", match='job "copy" has dropped.*drop_job')


@local
def test_edits_and_a_reset_lose_nothing(load):
    load.create()
    load.stop_at(25)
    load.db.sql("UPDATE tidemark.sync_job SET defer_indexes = false, target_table = 'other', "
                "checkpoint_key = 'new'")
    load.db.call("reset_checkpoint", "new")
    load.db.run("copy")
    load.assert_whole()


def test_rows_that_break_a_constraint_fail_each_run_until_they_are_mended(load):
    load.source.sql("UPDATE t SET email = 'e1' WHERE id = 2; UPDATE t SET parent = 7 WHERE id = 3")
    load.create()
    load.db.run_error("copy", match='e1.*is duplicated.*correct the rows.*index "one_email"')
    load.source.sql("UPDATE t SET email = 'e2' WHERE id = 2")
    load.db.run_error("copy", match='building foreign key "has_parent"')
    load.source.sql("UPDATE t SET parent = 1 WHERE id = 3")
    load.db.run("copy")
    load.assert_complete()


def test_drop_job_gives_a_broken_foreign_key_back_as_not_valid(load):
    load.source.sql("UPDATE t SET parent = 7 WHERE id = 3")
    load.create()
    load.stop_at(25)
    load.db.call("drop_job", "copy")
    assert "NOT VALID" in load.db.notices[-1]
    assert [(row[0].removesuffix(" NOT VALID"), row[2]) for row in definitions(load.target)] == [
        (row[0], row[2]) for row in load.whole]


@local
def test_a_job_that_rejects_rows_keeps_the_constraints_that_judge_them(load):
    load.source.sql("UPDATE t SET email = 'e1' WHERE id = 2; UPDATE t SET parent = 7 WHERE id = 3")
    load.create(on_bad_row="reject")
    assert load.db.run("copy")["rows_rejected"] == 2
    load.assert_whole()


@local
def test_a_key_that_is_not_the_sources_is_known_while_it_is_away(load):
    load.source.sql("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (n), "
                    "ADD UNIQUE (id), ALTER id SET NOT NULL")
    load.create()
    load.stop_at(25)
    load.source.sql("UPDATE t SET n = 100 WHERE id = 1")
    load.db.run("copy")
    load.assert_complete()


@local
@pytest.mark.parametrize("change, kept", [
    ("""INSERT INTO "Copy" VALUES (0, 'e0', 0, 0)""", 7),
    ("CREATE TABLE child (id int REFERENCES \"Copy\")", 2),
    ("CREATE PUBLICATION everything FOR ALL TABLES", 2),
    ('ALTER TABLE "Copy" REPLICA IDENTITY USING INDEX "The key"', 2),
    ('ALTER TABLE "Copy" ADD EXCLUDE (n WITH =)', 2),
    ('ALTER INDEX "by %s" ALTER 1 SET STATISTICS 5', 1),
    ("ALTER INDEX by_n DEPENDS ON EXTENSION plpgsql", 1),
    ('ALTER TABLE "Copy" ADD FOREIGN KEY (parent) REFERENCES parent NOT VALID', 1),
    ("SELECT tidemark.create_job('rival', source_table => 'parent', target_table => '\"Copy\"')",
     7)])
def test_what_is_needed_or_could_not_be_made_again_stays(load, change, kept):
    load.target.sql(change)
    load.whole = definitions(load.target)
    load.create()
    load.stop_at(25)
    assert len(definitions(load.target)) == kept
    load.db.run("copy")
    load.assert_whole()


@local
def test_a_table_that_the_job_does_not_own_or_that_is_in_use_keeps_all(load):
    owner = load.db.cluster.create_role()
    load.db.sql(f"""GRANT ALL ON "Copy", parent TO {owner};
                    GRANT ALL ON SCHEMA public, tidemark TO {owner};
                    GRANT USAGE ON FOREIGN SERVER source TO {owner}""")
    load.create(owner=owner)
    assert "will drop no index" in str(load.db.rows("SELECT * FROM tidemark.check_job('copy')"))
    load.stop_at(25)
    load.assert_whole()
    load.db.call("drop_job", "copy")

    load.target.sql('TRUNCATE "Copy"')
    load.target.sql('BEGIN; SELECT FROM "Copy"')
    load.create()
    load.db.run("copy")
    load.target.sql("COMMIT")
    load.assert_complete()


@local
def test_an_empty_source_drops_nothing(load):
    load.source.sql("DELETE FROM t")
    load.create(capture=None)
    indexes = "SELECT array_agg(indexrelid ORDER BY 1)::text FROM pg_index"
    before = load.db.value(indexes)
    load.db.run("copy")
    assert load.db.value(indexes) == before


@local
def test_it_rolls_back_with_the_callers_transaction(load):
    load.create()
    load.db.sql("BEGIN; CALL tidemark.run('copy'); ROLLBACK")
    load.assert_whole()
    load.db.sql("BEGIN; CALL tidemark.run('copy'); COMMIT")
    load.assert_complete()


@routed("postgresql-local", "local-local", "local-postgresql", "sqlserver-local")
@pytest.mark.parametrize("finish", ["run", "drop"])
def test_a_mirror_defers_by_default_across_its_foreign_keys(ends, finish):
    ends.shop(owned=True)
    whole = [definitions(ends.target, table) for table in ends.tables]
    ends.mirror()
    ends.target.sql("ALTER TABLE orders ADD CONSTRAINT stop CHECK (id < 20)")
    ends.db.run_error("m", match='"stop"')
    ends.target.sql("ALTER TABLE orders DROP CONSTRAINT stop")
    assert ends.db.value("SELECT count(*) FROM tidemark.deferred_index") == 6
    assert definitions(ends.target, "users") == []
    if finish == "run":
        assert (ends.run()["warnings"], ends.differences()) == ([], {})
    else:
        ends.db.call("drop_job", "m")
    assert [[row[0].removesuffix(" NOT VALID") for row in definitions(ends.target, table)]
            for table in ends.tables] == [[row[0] for row in rows] for rows in whole]


@pytest.mark.parametrize("squat, undo", [
    ('CREATE UNIQUE INDEX one_email ON "Copy" (email)', "DROP INDEX one_email"),
    ('CREATE INDEX by_n ON "Copy" (id)', "DROP INDEX by_n"),
    ('ALTER TABLE "Copy" ADD CONSTRAINT has_parent FOREIGN KEY (parent) REFERENCES parent',
     'ALTER TABLE "Copy" DROP CONSTRAINT has_parent')])
def test_something_else_of_the_same_name_does_not_pass_for_it(load, squat, undo):
    load.create()
    load.stop_at(25)
    load.target.sql(squat)
    load.db.run_error("copy", match="(?s)already exists.*has taken its name")
    load.target.sql(undo)
    load.db.run("copy")
    load.assert_complete()


def test_drop_job_keeps_the_definitions_of_a_table_that_was_renamed(load):
    load.create()
    load.stop_at(25)
    load.target.sql('ALTER TABLE "Copy" RENAME TO other')
    with pytest.raises(SqlError, match="rename it back"):
        load.db.call("drop_job", "copy")
    load.target.sql('ALTER TABLE other RENAME TO "Copy"')
    load.db.call("drop_job", "copy")
    load.assert_whole()


@local
def test_a_foreign_key_keeps_its_parent_whatever_the_search_path(load):
    load.create()
    load.stop_at(25)
    load.target.sql("CREATE SCHEMA z; CREATE TABLE z.parent (LIKE parent INCLUDING ALL); "
                    "INSERT INTO z.parent TABLE parent")
    edit(load.db, search_path="z, public")
    load.db.run("copy")
    load.assert_complete()


def test_a_run_that_a_guard_refuses_drops_nothing(load):
    load.create(max_rows=ROWS - 1)
    load.db.run_error("copy", match="max_rows")
    load.assert_whole()
    edit(load.db, max_rows=ROWS)
    load.db.run("copy")
    load.assert_complete()


@local
def test_drop_extension_is_refused_in_a_replica_session_too(load):
    load.create()
    load.stop_at(25)
    with pytest.raises(SqlError, match="has yet to build them"):
        load.db.sql("SET session_replication_role = replica; DROP EXTENSION tidemark CASCADE")


def test_dropping_one_member_leaves_the_foreign_keys_of_the_others_deferred(ends):
    ends.shop(owned=True)
    whole = [definitions(ends.target, table) for table in ends.tables]
    ends.mirror(batch_size=1)
    ends.target.sql("ALTER TABLE users ADD CONSTRAINT stop CHECK (id < 2)")
    ends.db.run_error("m", match='"stop"')
    ends.target.sql("ALTER TABLE users DROP CONSTRAINT stop")
    ends.mirror(exclude=["lines"], replace=True)
    assert ends.db.column("SELECT name FROM tidemark.deferred_index") == ["orders_user_id_fkey"]
    ends.run()
    assert [definitions(ends.target, table) for table in ends.tables] == whole


@local
def test_a_deferred_key_still_rules_out_a_history(load):
    load.create()
    load.stop_at(25)
    edit(load.db, mode="history")
    load.db.run_error("copy", match="can hold only one version of a row")
