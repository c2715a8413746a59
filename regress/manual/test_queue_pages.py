"""The guide to queues, and the page that continues it, give the results that they show."""

import json

from manual.shown import assert_shown
from support import sql_blocks, wait_until
from support.webhook import Webhook

GUIDE = "docs/guide-queue.md"
TOPIC = "docs/queues.md"


def replaced(script, replacements):
    for shown, real in replacements.items():
        assert shown in script
        script = script.replace(shown, real)
    return script


def set_up(db, mssql):
    """Creates the guide's table and queue, and returns the source."""
    source = mssql.create_database()
    login = source.create_user(())
    source.sql(sql_blocks(GUIDE, "tsql")[0].replace("TO etl", f"TO {login}"))
    db.psql(replaced(sql_blocks(GUIDE)[0], {
        "sales.example.com:1433;databaseName=sales":
            f"{mssql.host}:{mssql.port};databaseName={source.name}",
        "'etl'": f"'{login}'", "'secret'": f"'{db.password}'"}))
    return source


def test_the_guide_gives_what_it_shows(db, mssql):
    source = set_up(db, mssql)
    _, run, retry, keep_running = sql_blocks(GUIDE)
    assert_shown(GUIDE, db.psql(run), tables=1)
    assert db.rows("SELECT id, amount FROM shipments ORDER BY id") == [(1, 9.5), (3, 3)]
    assert source.column("SELECT DISTINCT status FROM dbo.order_queue") == ["PROCESSED"]
    assert "violates check constraint" in db.psql(retry)
    assert db.column("SELECT id FROM shipments ORDER BY id") == [1, 2, 3]

    with Webhook() as slack:
        db.psql(replaced(keep_running, {
            "https://hooks.slack.com/services/T000/B000/XXXX": slack.url}))
        source.sql("INSERT INTO dbo.order_queue VALUES (4, 'NEW', 1), (1000, 'NEW', 2)")
        wait_until(lambda: any("handled 2 rows" in text for text in slack.texts()))


def test_each_queue_of_the_topic_page_handles_its_rows(db, mssql, server_files):
    source = set_up(db, mssql)
    source.sql("INSERT INTO dbo.order_queue VALUES (4, 'TO_SEND', 1), (5, 'TO_FILE', 1), "
               "(6, 'REVIEW', 2000), (7, 'REVIEW', 1)")
    with Webhook() as api:
        printed = db.psql(replaced("".join(sql_blocks(TOPIC)), {
            "https://api.example.com/orders": api.url, "/var/lib/exports": str(server_files)}))
        for name in "to_api", "to_files", "large_orders":
            db.run(name, force=True)  # whatever active_hours says
    assert_shown(TOPIC, printed, tables=1)
    events = db.column("SELECT event FROM published WHERE order_id = 7 ORDER BY ctid")
    assert events == ["created", "paid"]
    assert [post.body["id"] for post in api.posts] == [4]
    files = server_files.glob("to_files-*.jsonl")
    assert [json.loads(file.read_text())["id"] for file in files] == [5]
    assert db.column("SELECT id FROM shipments") == [6]
