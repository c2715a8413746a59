"""The README works as written."""

import re

from support import sql_blocks


def test_the_readme_gets_to_a_synced_table(cluster, mssql):
    erp = mssql.create_database()
    erp.sql("CREATE TABLE dbo.orders (id int PRIMARY KEY, updated_at datetime2)")
    erp.sql("INSERT INTO dbo.orders VALUES (1, '2026-01-01'), (2, '2026-01-02')")
    script = re.sub(r"jdbc:[^']*", erp.url(), "\n".join(sql_blocks("README.md")))
    db = cluster.create_database(tidemark=False)
    db.psql(script.replace("'etl'", f"'{erp.create_user()}'").replace("secret", erp.password))
    assert db.column("SELECT id FROM orders ORDER BY id") == [1, 2]
    assert db.row("SELECT health, watermark FROM tidemark.status") == ("ok", "2026-01-02T00:00:00")
