"""The examples of these pages give the results that the pages show."""

import re

from support import sql_blocks, wait_until


def examples(page):
    """Each statement, with the rows that the comments after it show."""
    for block in sql_blocks(f"docs/{page}.md"):
        for statement, shown in re.findall(r"(.*?;)[^\n]*\n((?:-- [^\n]*\n)*)", block, re.S):
            yield statement, re.findall(r"^-- (.*)", shown, re.M)


def test_examples_of_first_loads_give_what_the_page_shows(db):
    for statement, shown in examples("first-loads"):
        rows = [" | ".join(map(str, row)) for row in db.rows(statement)]
        assert rows == shown or not shown


def test_examples_of_polling_come_true(db):
    for statement, shown in examples("continuous"):
        if shown:
            wait_until(lambda: db.value("SELECT to_regclass('orders_copy')") and [
                " | ".join(map(str, row)).replace("True", "t")
                for row in db.rows(statement)] == shown)
        else:
            db.sql(statement)
    assert db.value("SELECT health FROM tidemark.status") == "disabled"
