"""The pages about syncing a table give the results that they show."""

import re

import pytest

from support import REPOSITORY, sql_blocks


def follow(page, db, shop=None):
    """Runs a page's SQL, checks the output shown after each block, and returns psql's output."""
    path = f"docs/{page}.md"
    outputs = re.findall(r"^```sql\n.*?^```\n(?:\n```\n(.*?)^```)?",
                         (REPOSITORY / path).read_text(), re.MULTILINE | re.DOTALL)
    assert any(outputs)
    everything = ""
    for block, shown in zip(sql_blocks(path), outputs, strict=True):
        where = shop if block.startswith("-- in the shop") else db
        printed = where.psql(re.sub(r"postgresql://[^']*", shop.url(), block) if shop else block)
        printed = re.sub(r" +\n", "\n", printed)
        if shown:
            assert re.sub(r"\(\d+ rows?\)\n\n$", "", printed).endswith(shown), printed
        everything += printed
    return everything


def test_the_first_guide_gives_what_it_shows(cluster, other_cluster):
    db = cluster.create_database(tidemark=False)
    printed = follow("guide-table", db, shop=other_cluster.create_database(tidemark=False))
    assert "Create an index on (updated_at, id)" in printed
    for table in "orders", "orders_copy":
        assert db.row(f"SELECT count(*), sum(amount) FROM {table}") == (4, 1050)


@pytest.mark.parametrize("page", [
    "guide-masking", "guide-shards", "guide-backfill", "captures", "deletes", "bad-rows",
    "constraints", "schema-changes", "modes", "many-tables"])
def test_examples_give_what_the_page_shows(db, page):
    follow(page, db)
