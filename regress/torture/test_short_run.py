"""The short form of `make torture`."""

import pytest

from torture import captures, mirror, polling
from torture.sync import torture
from torture.writers import Crowd, Source


@pytest.mark.parametrize("source_kind, target_kind", [
    ("db", "db"), ("pg_source", "db"), ("ms_source", "db"), ("pg_source", "pg_target"),
    ("pg_source", "ms_target")])
def test_no_row_is_lost_or_doubled_by_writers_and_kills(request, db, source_kind, target_kind):
    local = source_kind == "db"
    source = Source(db.session() if local else request.getfixturevalue(source_kind),
                    None if local else "source")
    crowd = Crowd(source, seed=7, slowest=0.6, slow_share=0.3, pause=0.02)
    outcome = torture(db, source, request.getfixturevalue(target_kind), crowd,
                      lambda transactions, kills: transactions >= 400 and kills >= 20)
    assert (outcome.lost, outcome.doubled) == (0, 0)
    assert outcome.lost_by_watermark > 0 and outcome.lost_by_tie_breaker > 0


@pytest.mark.parametrize("source_kind, target_kind", [
    ("pg_source", "db"), ("pg_source", "pg_target"), ("db", "ms_target"), ("ms_source", "db"),
    ("ms_source", "pg_target")])
def test_each_capture_keeps_an_exact_copy_under_writers_and_kills(request, db, source_kind,
                                                                  target_kind):
    local = source_kind == "db"
    source = captures.Unstamped(db.session() if local else request.getfixturevalue(source_kind),
                                None if local else "source", rows=64)
    outcome = captures.torture(db, source, request.getfixturevalue(target_kind), 7,
                               lambda transactions, kills: transactions >= 40 and kills >= 5,
                               batch_size=50, slowest=0.5, slow_share=0.6, pause=0.2)
    assert outcome.wrong == dict.fromkeys(captures.jobs(source), 0)


def test_the_check_of_the_captures_counts_each_kind_of_wrong_row(db):
    source = captures.Unstamped(db.session(), None, rows=16)
    captures.create_jobs(db, source, db, None)
    db.run("xmin")
    assert captures.wrong_rows(source, db, "xmin") == 0
    db.sql("""DELETE FROM copy_xmin WHERE code = 'k1';
              UPDATE copy_xmin SET v = -1 WHERE code = 'k2';
              INSERT INTO copy_xmin VALUES (-1, 'extra', 0)""")
    assert captures.wrong_rows(source, db, "xmin") == 3


def torture_books(request, db, source_kind, target_kind, create):
    local = source_kind == "db"
    source = mirror.Books(db.session() if local else request.getfixturevalue(source_kind),
                          None if local else "source")
    return mirror.torture(db, source, request.getfixturevalue(target_kind), 7,
                          lambda transactions, kills: transactions >= 200 and kills >= 6, create,
                          slow_share=0.2, pause=0.05)


@pytest.mark.parametrize("source_kind, target_kind", [
    ("db", "db"), ("pg_source", "db"), ("pg_source", "pg_target"), ("ms_source", "db"),
    ("db", "ms_target")])
def test_a_mirror_never_shows_books_that_do_not_balance(request, db, source_kind, target_kind):
    outcome = torture_books(request, db, source_kind, target_kind, mirror.create_mirror)
    assert (outcome.wrong_audits, outcome.wrong_rows) == (0, 0)


def test_separate_jobs_do(request, db):
    outcome = torture_books(request, db, "pg_source", "db", mirror.create_separate_jobs)
    assert outcome.wrong_audits > 0 and outcome.wrong_rows == 0


def test_polled_jobs_come_back_by_themselves_and_lose_nothing(make_cluster):
    outcome = polling.torture(make_cluster(**polling.SETTINGS), make_cluster(tidemark=False), 7,
                              lambda transactions, kills: kills >= 20)
    assert (outcome.books.wrong_audits, outcome.books.wrong_rows) == (0, 0)
    assert outcome.queue.rows > 0 == outcome.queue.lost == outcome.queue.doubled
