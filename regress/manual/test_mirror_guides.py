"""The guides to mirroring and migrating give the results that they show."""

import re

from manual.shown import assert_shown
from support import sql_blocks, wait_until


def follow(blocks, shop, db):
    """Runs each block in the database that it is meant for, and returns all that psql printed."""
    return "".join((shop if block.startswith("-- in the shop") else db).psql(
        re.sub(r"postgresql://[^']*", shop.url(), block)) for block in blocks)


def test_the_guide_to_mirrors_gives_what_it_shows(cluster, other_cluster):
    page = "docs/guide-mirror.md"
    shop = other_cluster.create_database(tidemark=False)
    db = cluster.create_database(tidemark=False)
    printed = follow(sql_blocks(page), shop, db)
    assert_shown(page, printed, tables=3)
    assert "complete and consistent" in printed and "public.buyers" in printed
    assert printed.count("WARNING") == 2

    shop.sql("INSERT INTO orders (customer) VALUES (1)")
    wait_until(lambda: db.value("SELECT count(*) FROM orders") == 4)
    db.call("drop_job", "shop")
    assert (db.rows("TABLE tidemark.status"), db.value("SELECT count(*) FROM orders")) == ([], 4)


def test_the_guide_to_migrating_gives_what_it_shows(cluster, other_cluster):
    page = "docs/guide-migrate.md"
    shop = other_cluster.create_database(tidemark=False)
    db = cluster.create_database(tidemark=False)
    source, *steps, drop = sql_blocks(page)
    shop.psql(source)
    *dump, _ = sql_blocks(page, "sh")[0].split("|")[0].split()
    db.psql(other_cluster.run_program(*dump, shop.name))
    assert_shown(page, follow(steps, shop, db), tables=2)

    old_orders = "SELECT * FROM orders WHERE id < 4 ORDER BY id"
    assert db.rows(old_orders) == shop.rows(old_orders)
    db.run_error("shop", "cut over")
    db.psql(drop)
    assert db.value("TABLE revenue") == 70
