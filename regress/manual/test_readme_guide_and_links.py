"""The README and the guides work as written, and the manual's links lead somewhere."""

import re

from support import REPOSITORY, sql_blocks


def test_the_readme_gets_to_a_synced_table(cluster, mssql):
    erp = mssql.create_database()
    erp.sql("CREATE TABLE dbo.orders (id int PRIMARY KEY, updated_at datetime2)")
    erp.sql("INSERT INTO dbo.orders VALUES (1, '2026-01-01'), (2, '2026-01-02')")
    script = re.sub(r"jdbc:[^']*", erp.url(), "\n".join(sql_blocks("README.md")))
    db = cluster.create_database(tidemark=False)
    db.psql(script.replace("'etl'", f"'{erp.create_user()}'").replace("secret", erp.password))
    assert db.column("SELECT id FROM orders ORDER BY id") == [1, 2]
    assert db.row("SELECT health, watermark FROM tidemark.status") == ("ok", "2026-01-02T00:00:00")


def follow_guide(page, cluster, other_cluster):
    """Runs a guide's SQL, and returns the job's database and all that psql printed."""
    shop = other_cluster.create_database(tidemark=False)
    db = cluster.create_database(tidemark=False)
    printed = ""
    for block in sql_blocks(page):
        where = shop if block.startswith("-- in the shop") else db
        printed += where.psql(re.sub(r"postgresql://[^']*", shop.url(), block))
    return db, printed


def test_the_guide_to_mirrors_gives_what_it_shows(cluster, other_cluster):
    _, printed = follow_guide("docs/guide-mirror.md", cluster, other_cluster)
    page = (REPOSITORY / "docs/guide-mirror.md").read_text()
    shown = re.findall(r"\n\n```\n(.*?)```", page, re.S)
    assert len(shown) == 5 and "complete and consistent" in printed
    assert printed.count("WARNING") == 2
    for table in shown:
        assert table in re.sub(r" +\n", "\n", printed)
