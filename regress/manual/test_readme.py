"""The README works as written."""

import re

from support import sql_blocks
from support.polling import await_poll


def test_the_readme_gets_to_a_synced_table_and_a_mirror(cluster, mssql):
    erp = mssql.create_database()
    erp.sql("CREATE TABLE dbo.orders (id int PRIMARY KEY, updated_at datetime2)")
    erp.sql("INSERT INTO dbo.orders VALUES (1, '2026-01-01'), (2, '2026-01-02')")
    script = re.sub(r"jdbc:[^']*", erp.url(), "\n".join(sql_blocks("README.md")))
    db = cluster.create_database(tidemark=False)
    db.psql(script.replace("'etl'", f"'{erp.create_user()}'").replace("secret", erp.password))
    assert db.column("SELECT id FROM orders ORDER BY id") == [1, 2]
    assert db.call("watermark", "orders") == "2026-01-02T00:00:00"
    erp.sql("DELETE FROM dbo.orders WHERE id = 1; INSERT INTO dbo.orders VALUES (3, '2026-01-03')")
    await_poll(db, "sales")
    assert db.column("SELECT id FROM sales.orders ORDER BY id") == [2, 3]
