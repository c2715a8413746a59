"""A run passes over the members that have not changed, and misses nothing by that."""

import re

import pytest

from support.mirrors import routed
from support.polling import await_poll

POSTGRESQL = ["postgresql-local", "local-local", "local-postgresql"]


@pytest.fixture
def shop(ends):
    """The shop, a table that nothing refers to, and one with no key."""
    ends.shop("ON DELETE CASCADE")
    ends.create("CREATE TABLE notes (id int PRIMARY KEY, note text); CREATE TABLE tags (tag text)",
                "INSERT INTO notes VALUES (1, 'a'), (2, 'b'); INSERT INTO tags VALUES ('a')")
    ends.tables += ["notes", "tags"]
    if ends.source.link_name:
        ends.source.sql(f"ALTER ROLE {ends.source.role} SET log_statement = 'all'")
    return ends


def opened(ends, statements=""):
    """Follows a change, and returns the tables that the run has described on the source."""
    offset = ends.source.cluster.log_size()
    if statements:
        ends.change(statements)
    ends.run()
    assert ends.differences() == {}
    return sorted(re.findall(r"\$1 = '(\w+)', \$2 = 'public'", ends.source.cluster.log(offset)))


def test_only_changed_tables_and_those_that_refer_to_them_are_opened(shop):
    shop.load()
    assert opened(shop) == []
    assert opened(shop, "UPDATE notes SET note = 'c' WHERE id = 1") == ["notes"]
    assert opened(shop, "UPDATE tags SET tag = 'b'") == ["tags"]
    assert opened(shop, "DELETE FROM lines WHERE id = 100") == ["lines"]
    assert opened(shop, "DELETE FROM users WHERE id = 3") == ["lines", "orders", "users"]
    assert opened(shop) == []


def test_all_are_opened_after_an_hour_or_by_force(shop):
    shop.load()
    shop.db.sql("UPDATE tidemark.sync_job_state SET fingerprint_at = now() - interval '61 min'")
    assert len(opened(shop)) == 5
    assert opened(shop) == []
    offset = shop.source.cluster.log_size()
    shop.run(force=True)
    assert "'notes'" in shop.source.cluster.log(offset)


@routed(*POSTGRESQL)
@pytest.mark.parametrize("change", [
    "DELETE FROM notes WHERE id = 1; INSERT INTO notes VALUES (3, 'a')",
    "DELETE FROM notes WHERE id = 1; INSERT INTO notes VALUES (3, 'a'), (4, 'b')",
    "UPDATE notes SET id = 9 WHERE id = 1", "TRUNCATE notes",
    "ALTER TABLE notes ADD n int DEFAULT 7"])
def test_no_change_is_passed_over(shop, change):
    shop.load()
    if shop.target.link_name:
        shop.target.sql(f"ALTER TABLE notes OWNER TO {shop.target.role}")
    shop.run()
    shop.change(change)
    shop.run()
    assert shop.differences() == {}


@routed(*POSTGRESQL)
@pytest.mark.parametrize("damage", [
    "DELETE FROM notes WHERE id = 1", "INSERT INTO notes VALUES (7, 'x')", "TRUNCATE notes",
    "UPDATE notes SET id = 7 WHERE id = 1"])
def test_rows_that_the_target_gains_or_loses_are_still_mended(shop, damage):
    shop.load()
    shop.target.sql(damage)
    shop.run()
    assert shop.differences() == {}


def test_a_row_committed_late_arrives(shop):
    shop.load()
    late = shop.source.session()
    late.sql("BEGIN; UPDATE notes SET note = 'late' WHERE id = 1")
    opened(shop, "UPDATE notes SET note = 'c' WHERE id = 2")
    assert opened(shop) == []
    late.sql("COMMIT")
    assert opened(shop) == ["notes"]


def test_a_row_that_the_target_swallows_does_not_hide_a_delete(shop):
    shop.target.sql("""
        CREATE FUNCTION swallow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER swallow BEFORE INSERT ON notes FOR EACH ROW WHEN (NEW.id = 3)
            EXECUTE FUNCTION swallow()""")
    shop.load()
    shop.change("DELETE FROM notes WHERE id = 1; INSERT INTO notes VALUES (3, 'a')")
    shop.run()
    assert shop.target.column("SELECT id FROM notes") == [2]


def test_a_new_label_of_an_enum_arrives(ends):
    ends.source.sql("""CREATE TYPE mood AS ENUM ('sad');
                       CREATE TABLE t (id int PRIMARY KEY, m mood);
                       INSERT INTO t VALUES (1, 'sad')""")
    ends.load()
    ends.source.sql("ALTER TYPE mood RENAME VALUE 'sad' TO 'glad'")
    ends.run()
    assert ends.differences("t") == {}


def test_a_revoked_grant_an_edit_and_a_reset_are_noticed(shop):
    shop.load()
    shop.edit(shop.member("notes"), "filter = 'id > 1'")
    shop.run()
    assert shop.target.column("SELECT id FROM notes") == [2]
    shop.db.call("reset_checkpoint", shop.member("users"))
    assert shop.run()["rows_read"] == 3
    shop.source.sql(f"REVOKE SELECT ON users FROM {shop.source.role}")
    shop.db.run_error("m", match="permission denied")


def test_a_member_that_warns_or_goes_by_the_clock_does_not_rest(shop):
    shop.source.sql("ALTER TABLE lines ADD extra int")
    shop.load(on_new_column="warn")
    shop.edit(shop.member("notes"), "filter = 'now() IS NOT NULL', capture = 'compare'")
    shop.tables.remove("lines")
    shop.run()
    assert opened(shop) == ["lines", "notes"]
    assert "extra" in shop.db.last_run("m")["warnings"][0]


def test_the_rows_of_resting_members_count_towards_max_delete_share(shop):
    shop.load()
    assert opened(shop, "DELETE FROM notes") == ["notes"]


def test_polls_scan_no_table_until_the_source_commits_something(db, make_cluster):
    source = make_cluster(tidemark=False, autovacuum="off").create_database(tidemark=False)
    role = db.link("source", source)
    source.sql(f"CREATE TABLE t (id int PRIMARY KEY); ALTER ROLE {role} SET log_statement = 'all'")
    late = source.session()
    late.sql("BEGIN; INSERT INTO t VALUES (1)")
    source.sql("INSERT INTO t VALUES (2)")
    db.call_rows("create_mirror", "m", source="source", poll_interval="10 ms")
    await_poll(db, "m", polls=3)
    offset = source.cluster.log_size()
    await_poll(db, "m", polls=3)
    assert "count(*)" not in source.cluster.log(offset)
    late.sql("COMMIT")
    await_poll(db, "m")
    assert db.column("SELECT id FROM t ORDER BY id") == [1, 2]
    assert "count(*)" in source.cluster.log(offset)
