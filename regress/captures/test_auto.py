"""capture => 'auto', for one job and for create_jobs."""

import pytest

from support.captures import captured


@captured("auto-postgresql-local")
@pytest.mark.parametrize("settings, choice", [
    ({}, "xmin"), ({"source_table": "v", "key": ["id"]}, "compare"),
    ({"source_table": None, "source_query": "TABLE items", "key": ["id"]}, "compare"),
    ({"watermark": "id"}, "watermark, by the job's column \"id\""), ({"mode": "replace"}, "full")])
def test_postgresql_gets_the_best_that_its_source_allows(copy, settings, choice):
    copy.source.sql("CREATE VIEW v AS TABLE items")
    copy.load(**settings)
    assert f"info: capture: auto has chosen {choice}." in copy.findings()
    copy.source.sql("UPDATE items SET id = 9, amount = 11 WHERE id = 1")
    copy.run()
    assert copy.is_exact()


@captured("auto-postgresql-local")
@pytest.mark.parametrize("condition, choice", [
    ("id IN (SELECT id FROM wanted)", "compare"), ("updated_at < NOW ()", "compare"),
    ("updated_at < current_date", "compare"), ("name <> 'select now()'", "xmin")])
def test_a_filter_that_rows_can_enter_unchanged_calls_for_compare(copy, condition, choice):
    copy.source.sql("CREATE TABLE wanted AS SELECT 1 AS id")
    copy.load(filter=condition, on_delete="ignore")
    copy.source.sql("INSERT INTO wanted VALUES (2)")
    copy.run()
    assert f"auto has chosen {choice}" in copy.findings() and copy.is_exact(condition)
    copy.edit(capture="xmin")
    assert ("can miss a row that enters it" in copy.warnings()) == (choice == "compare")
    assert ("guarantee: complete" in copy.findings()) == (choice == "xmin")
    copy.edit(capture=None, watermark="updated_at", checkpoint_key="by watermark")
    assert ("enters it with no new watermark" in copy.findings()) == (choice == "compare")


@captured("auto-local-local")
def test_the_hint_for_a_table_with_no_key_leads_out(copy):
    copy.source.sql("ALTER TABLE items DROP CONSTRAINT items_pkey")
    copy.create_job()
    copy.db.run_error("job", match="needs a key.*use mode replace")
    copy.edit(mode="replace")
    assert copy.run("inserted") == (4,)


@captured("auto-sqlserver-local")
def test_the_choice_stays_until_a_reset_or_until_it_stops_working(copy):
    def follows_by(choice, amount):
        copy.change(1, amount)
        copy.run()
        return copy.is_exact() and f"auto has chosen {choice}" in copy.findings()

    copy.create_job()
    assert follows_by("compare", 11)
    assert "ALTER TABLE [dbo].[items] ENABLE CHANGE_TRACKING" in copy.findings()
    copy.source.track("items")
    assert follows_by("compare", 12)
    assert "capture change_tracking would cost the source less" in copy.findings()
    copy.db.call("reset_checkpoint", "job")
    assert follows_by("change_tracking", 13)

    copy.source.sql("ALTER TABLE items DISABLE CHANGE_TRACKING")
    copy.source.sql("ALTER TABLE items ADD stamp rowversion")
    assert follows_by('watermark, by rowversion column "stamp"', 14)
    assert "was change_tracking, and is now watermark" in copy.db.last_run("job")["warnings"][0]
    copy.edit(capture=None, watermark="updated_at")
    assert "starts again" in copy.warnings()


@pytest.mark.tds_server
@captured("auto-sqlserver-local")
def test_a_rowversion_that_auto_has_chosen_recovers_from_a_restore(copy):
    copy.source.sql("ALTER TABLE items ADD stamp rowversion")
    copy.load()
    before = copy.source.value("SELECT CAST(@@DBTS AS bigint)")
    for amount in range(5):
        copy.change(1, amount)
    copy.run()
    copy.source.restore(before)
    copy.change(1, 10)
    copy.change(2, 22)
    assert "gone back in time" in copy.warnings() and copy.is_exact()
    copy.change(3, 33)
    assert copy.warnings() == "" and copy.is_exact()


@captured("auto-local-local")
@pytest.mark.parametrize("arguments, watermark, capture", [
    ("capture => 'auto'", None, "xmin"), ("capture => 'Compare '", None, "compare"),
    ("capture => 'auto', watermarks => '{updated_at}'", "updated_at", "watermark"),
    ("capture => NULL", "updated_at", "watermark")])
def test_create_jobs_takes_a_time_column_for_auto_only_if_it_is_listed(copy, arguments, watermark,
                                                                       capture):
    assert copy.db.row("SELECT watermark, action FROM tidemark.create_jobs(target_schema => 'c', "
                       f"{arguments})") == (watermark, "created")
    assert copy.db.run("items")["rows_inserted"] == 4
    assert copy.db.value("SELECT state->>'capture' FROM tidemark.sync_checkpoint") == capture
