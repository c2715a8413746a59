"""The examples of the pages on operating, monitoring and drivers do what the pages say."""

import re

import psycopg2
import pytest

from manual.shown import assert_shown
from support import REPOSITORY, sql_blocks
from support.jobs import Gate, on_each_row, settle
from support.webhook import Webhook

MONITORING = "docs/guide-monitoring.md"
DRIVERS = "docs/guide-drivers.md"


def test_the_page_on_operating_works(cron_cluster):
    db = cron_cluster.create_database(tidemark=False)
    assert "succeeded" in db.psql("".join(sql_blocks("docs/operating.md")))
    assert db.value("SELECT sum(amount) FROM orders_copy") == 300


def test_the_guide_to_monitoring_gives_what_it_shows(db):
    with Webhook() as web:
        printed = db.psql(re.sub(r"https://[^']*", web.url, "".join(sql_blocks(MONITORING))))
        db.sql("INSERT INTO orders VALUES (3, 300)")
        db.run("orders")
        db.run("snapshot")
        settle(db)
    assert_shown(MONITORING, printed, tables=2)
    slack, teams = (post.body for post in web.posts)
    assert slack["text"].startswith('tidemark job "orders" synced 1 row')
    assert teams["attachments"][0]["content"]["type"] == "AdaptiveCard"
    db.sql("SET ROLE prometheus")
    assert db.column("SELECT job_name FROM tidemark.metrics") == ["orders", "snapshot"]


def test_the_guide_to_monitoring_names_every_rule():
    page = (REPOSITORY / MONITORING).read_text()
    names = re.findall(r"- alert: (\w+)", (REPOSITORY / "prometheus/alerts.yaml").read_text())
    assert names and [name for name in names if f"`{name}`" not in page] == []


def test_the_psycopg2_examples_run_a_job_and_report_its_failure(db, capsys):
    db.psql(*sql_blocks(DRIVERS))
    call, start_and_wait, catch = (block for block in sql_blocks(DRIVERS, "python")
                                   if "airflow" not in block)
    names = {}
    exec(call.replace('"dbname=warehouse"', repr(db.connection.dsn)), names)
    try:
        assert f"```\n{capsys.readouterr().out}```" in (REPOSITORY / DRIVERS).read_text()
        db.sql("INSERT INTO orders VALUES (3, 300)")
        exec(start_and_wait, names)
        assert db.value("SELECT count(*) FROM orders_copy") == 3

        gate = Gate(db, "orders_copy")
        db.sql("INSERT INTO orders VALUES (4, 400)")
        db.call("start", "orders")
        gate.wait_for()
        exec(catch, names)
        assert capsys.readouterr().out == "already running\n"
        gate.open()
        settle(db)

        on_each_row(db, "orders_copy", "RAISE 'refused'")
        db.sql("INSERT INTO orders VALUES (5, 500)")
        with pytest.raises(RuntimeError, match="failed: .*refused"):
            exec(start_and_wait, names)
        with pytest.raises(psycopg2.Error, match="refused"):
            exec(catch, names)
    finally:
        names["connection"].close()


def test_without_autocommit_a_run_is_lost_with_its_transaction(db):
    db.psql(*sql_blocks(DRIVERS))
    with db.session() as client:
        client.connection.autocommit = False
        assert client.run("orders")["status"] == "succeeded"
    assert db.row("SELECT to_regclass('orders_copy'), count(*) FROM tidemark.sync_run") == (None, 0)
    db.error("SELECT tidemark.wait(tidemark.start('orders'))",
             match="before this transaction commits")
