"""Bad rows, replace, verify, deletes, schema changes and history, between each kind of database."""

import pytest

from support.ends import open_end

PAIRS = ["local-local", "postgresql-postgresql", "sqlserver-local", "local-sqlserver",
         "sqlserver-sqlserver"]


class Pair:
    """A source table `items` of four rows, and the job that loads it into `copy`."""

    def __init__(self, db, source, target):
        self.db, self.source, self.target = db, source, target
        source.sql(f"CREATE TABLE items (id int PRIMARY KEY, name {source.text}, amount int, "
                   f"updated_at {source.stamp} NOT NULL)")
        for number in range(1, 5):
            self.add(number, day=number)

    def add(self, number, day):
        self.source.sql(f"INSERT INTO items (id, name, amount, updated_at) "
                        f"VALUES ({number}, 'n{number}', {number * 10}, '2026-01-{day:02}')")

    def change(self, number, amount, day=None):
        stamp = f", updated_at = '2026-01-{day:02}'" if day else ""
        self.source.sql(f"UPDATE items SET amount = {amount}{stamp} WHERE id = {number}")

    def create_copy(self):
        self.target.sql(f"CREATE TABLE copy (id int PRIMARY KEY, name {self.target.text}, "
                        f"amount smallint CHECK (amount > 0), updated_at {self.target.stamp})")

    def create_job(self, **settings):
        self.db.create_job("job", **{
            "source": self.source.link_name, "source_table": "items", "watermark": "updated_at",
            "target": self.target.link_name, "target_table": "copy", **settings})

    def run(self, *figures, force=False):
        run = self.db.run("job", force)
        return tuple(run[f"rows_{figure}"] for figure in figures)

    def amounts(self, condition="1 = 1"):
        return dict(self.target.rows(f"SELECT id, amount FROM copy WHERE {condition}"))

    def verify(self, repair=False):
        return self.db.row("SELECT missing, different, extra FROM tidemark.verify('job', %s)",
                           repair)

    def rejects(self):
        return self.db.column("SELECT key FROM tidemark.rejected_row ORDER BY key")

    def retry(self):
        return self.db.row("SELECT loaded, gone, remaining FROM tidemark.retry_rejects('job')")


@pytest.fixture(params=PAIRS)
def pair(request, db):
    source, target = request.param.split("-")
    return Pair(db, open_end(request, source, "source"), open_end(request, target, "target"))


def test_bad_rows_are_set_aside_once_and_retried_from_the_source(db, pair):
    pair.create_copy()
    pair.change(1, -1)
    pair.change(2, 70000)
    pair.change(3, -3)
    pair.create_job(on_bad_row="reject")
    assert pair.run("read", "inserted", "rejected") == (4, 1, 3)
    assert "3 rows were rejected" in db.last_run("job")["warnings"][0]
    payload, error = db.row("SELECT payload, error FROM tidemark.rejected_row WHERE key = 'id = 2'")
    assert (payload["id"], payload["name"], payload["amount"]) == (2, "n2", 70000)
    assert 'column "amount"' in error
    assert pair.verify() == (3, 0, 0)

    db.call("reset_checkpoint", "job")
    pair.run()
    assert pair.rejects() == ["id = 1", "id = 2", "id = 3"]

    pair.change(1, 11)
    pair.source.sql("DELETE FROM items WHERE id = 3")
    assert pair.retry() == (1, 1, 1)
    assert (pair.amounts(), pair.rejects()) == ({1: 11, 4: 40}, ["id = 2"])


def test_replace_swaps_in_the_whole_source_or_nothing(db, pair):
    pair.create_copy()
    pair.create_job(mode="replace", watermark=None, batch_size=2)
    pair.run()
    pair.source.sql("DELETE FROM items WHERE id = 1")
    pair.change(4, -1)
    db.run_error("job", match="id = 4")
    assert pair.amounts() == {1: 10, 2: 20, 3: 30, 4: 40}

    pair.change(4, 44)
    assert pair.run("inserted", "deleted") == (3, 4)
    assert pair.amounts() == {2: 20, 3: 30, 4: 44}
    pair.source.sql("DELETE FROM items")
    pair.run()
    assert pair.amounts() == {}


def test_verify_finds_and_repairs_all_but_what_a_run_will_bring(db, pair):
    pair.add(5, day=4)
    pair.create_job()
    pair.run()
    assert pair.verify() == (0, 0, 0)

    pair.target.sql("DELETE FROM copy WHERE id = 1; UPDATE copy SET name = 'N5' WHERE id = 5")
    pair.source.sql("DELETE FROM items WHERE id = 3")
    pair.change(2, 22, day=9)
    pair.add(6, day=4)
    assert db.dicts("SELECT * FROM tidemark.verify('job')") == [dict(
        missing=1, different=1, extra=1, pending=2, source_rows=5,
        missing_keys=["id = 1"], different_keys=["id = 5"], extra_keys=["id = 3"])]

    assert pair.verify(repair=True) == (1, 1, 1)
    assert pair.verify() == (0, 0, 0)
    assert pair.amounts() == {1: 10, 2: 20, 4: 40, 5: 50}
    assert pair.run("inserted", "updated") == (1, 1)


def test_deleted_row_goes_and_comes_back_with_its_old_stamp(pair):
    pair.create_job(on_delete="delete")
    pair.run()
    pair.source.sql("DELETE FROM items WHERE id = 2")
    assert pair.run("read", "deleted") == (0, 1)
    assert pair.amounts() == {1: 10, 3: 30, 4: 40}
    pair.add(2, day=2)
    assert pair.run("inserted", "deleted") == (1, 0)
    assert pair.amounts() == {1: 10, 2: 20, 3: 30, 4: 40}


def test_deleted_row_is_flagged_once_and_unflagged_on_its_return(pair):
    pair.create_job()
    pair.run()
    pair.db.sql("UPDATE tidemark.sync_job SET on_delete = 'flag'")
    pair.source.sql("DELETE FROM items WHERE id IN (1, 2)")
    assert (pair.run("deleted"), pair.run("deleted")) == ((2,), (0,))
    assert pair.amounts("deleted_at IS NOT NULL") == {1: 10, 2: 20}
    assert pair.verify() == (0, 0, 0)
    pair.add(1, day=1)
    pair.add(2, day=9)
    pair.run()
    assert pair.amounts("deleted_at IS NULL") == {1: 10, 2: 20, 3: 30, 4: 40}


def test_new_column_is_added_and_filled_and_a_lost_one_reported(db, pair):
    pair.create_job(on_new_column="add")
    pair.run()
    pair.source.sql(f"ALTER TABLE items ADD note {pair.source.text}")
    pair.source.sql("UPDATE items SET note = name; DELETE FROM items WHERE id = 2")
    pair.source.sql("ALTER TABLE items DROP COLUMN amount")
    lost, added = db.run("job")["warnings"]
    assert "no longer has a value for these columns" in lost and "copy: amount" in lost
    assert "are added" in added and "copy: note" in added
    assert pair.target.rows("SELECT note, amount FROM copy ORDER BY id") == [
        ("n1", 10), (None, 20), ("n3", 30), ("n4", 40)]
    assert db.run("job")["warnings"] == []


def test_history_keeps_a_version_for_each_change_and_no_other(db, pair):
    pair.create_job(mode="history", on_delete="delete")
    pair.run()
    pair.change(1, 11, day=5)
    pair.change(2, 20, day=6)
    pair.source.sql("DELETE FROM items WHERE id = 3")
    pair.run()
    db.call("reset_checkpoint", "job")
    assert pair.run("read", "inserted", "updated", "deleted") == (3, 0, 0, 0)

    assert pair.amounts("valid_to IS NULL") == {1: 11, 2: 20, 4: 40}
    assert pair.amounts("valid_to > valid_from") == {1: 10, 3: 30}
    assert pair.target.column(
        "SELECT a.amount FROM copy a JOIN copy b ON b.id = a.id AND b.valid_from = a.valid_to"
    ) == [10]
    assert pair.verify() == (0, 0, 0)
