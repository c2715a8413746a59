"""The guide's job, from SQL Server to SQL Server, as the page shows it."""

import re

import pytest

from support import REPOSITORY, sql_blocks
from support.webhook import Webhook

PAGE = "docs/guide-sql-server.md"
SHOWN_PASSWORD = r"\w+-Secret-1"

# Each watermark has 300 rows, so every batch ends inside a group.
FILL = """
    INSERT INTO dbo.orders (id, customer, amount, updated_at)
    SELECT n, N'customer ' + CAST(n AS nvarchar(10)), n * 0.25,
           DATEADD(second, n / 300, CAST('2026-01-01T00:00:00.1234567' AS datetime2))
    FROM (SELECT a.n * 50 + b.n + 1 AS n FROM (VALUES {0}) AS a (n), (VALUES {0}) AS b (n)) AS ns
""".format(", ".join(f"({n})" for n in range(50)))
ROWS = "SELECT id, customer, amount, CONVERT(varchar(30), updated_at, 126) FROM {} ORDER BY id"


@pytest.fixture
def slack():
    with Webhook() as receiver:
        yield receiver


def set_up_as_shown(db, mssql, slack):
    tables = sql_blocks(PAGE, "tsql")
    script = re.sub(r"https://[^']*", slack.url, sql_blocks(PAGE)[0])
    servers = []
    for name, login, definition in zip(("sales", "reports"), ("etl_reader", "etl_writer"), tables):
        server = mssql.create_database(snapshot=False)
        if mssql.is_babelfish:  # where the fixtures' logins are administrators
            server.login = server.create_user()
            definition = re.sub("(GRANT|ALTER DATABASE|CREATE LOGIN|CREATE USER).*", "", definition)
        else:
            server.login = f"{server.name}_etl"
            mssql.drop_later(server.login)
        definition = re.sub(rf"\b{name}\b", server.name, definition.replace(login, server.login))
        server.sql(re.sub(SHOWN_PASSWORD, db.password, definition))
        script = re.sub(f"jdbc:sqlserver://{name}[^']*", server.url(), script)
        script = script.replace(login, server.login)
        servers.append(server)
    db.psql(re.sub(SHOWN_PASSWORD, db.password, script))
    servers[0].sql(FILL)
    return servers


def test_failure_in_the_third_batch_skips_and_doubles_no_row(cron_cluster, mssql, slack):
    db = cron_cluster.create_database()
    sales, reports = set_up_as_shown(db, mssql, slack)
    reports.sql("ALTER TABLE dbo.orders_reporting ADD CONSTRAINT unlucky CHECK (id <> 2300)")
    db.run_error("reporting", "id = 2300")
    assert reports.column("SELECT id FROM dbo.orders_reporting ORDER BY id") == list(range(1, 2001))

    reports.sql("ALTER TABLE dbo.orders_reporting DROP CONSTRAINT unlucky")
    checked = db.psql(sql_blocks(PAGE)[1])
    assert "the last run failed" in checked
    assert "warning" not in db.psql("SELECT * FROM tidemark.check_job('reporting')") \
        or mssql.is_babelfish
    assert db.run("reporting")["rows_read"] == 0
    assert reports.rows(ROWS.format("orders_reporting")) == sales.rows(ROWS.format("orders"))

    shown = re.search(r"```text\n(.*?)\.\.\.\n(.*?)\n```", (REPOSITORY / PAGE).read_text())
    failure, success = slack.wait_for(2)
    assert failure.startswith(shown[1]) and "unlucky" in failure
    assert success == (shown[2][:-2] + "7" if mssql.is_babelfish else shown[2])  # it has six digits

    db.psql(sql_blocks(PAGE)[2])
    assert db.call("watermark", "reporting") == "2026-01-01T00:00:00"


@pytest.mark.tds_server
def test_link_lost_in_the_third_batch_is_retried_within_the_run(cron_cluster, mssql, slack):
    db = cron_cluster.create_database()
    sales, reports = set_up_as_shown(db, mssql, slack)
    reports.fault("cut", "BULK DATA", skip=2, after=True)
    assert db.run("reporting")["attempts"] == 2
    assert reports.rows(ROWS.format("orders_reporting")) == sales.rows(ROWS.format("orders"))
    assert slack.wait_for(1) == [
        'tidemark job "reporting" synced 2500 rows (2500 inserted, run 1), '
        "watermark 2026-01-01T00:00:08.1234567"]

    # The statements of a batch do not grow in number with its rows.
    assert len(reports.statements()) < 80
    assert sum("insert bulk" in statement for statement in reports.statements()) == 4
