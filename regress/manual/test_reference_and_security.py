"""The SQL of the page on security works, and the reference leaves nothing out."""

import re

from support import REPOSITORY, sql_blocks
from support.jobs import status


def test_the_grants_on_the_page_on_security_are_enough(db, other_cluster, server_files):
    erp = other_cluster.create_database(tidemark=False)
    other_cluster.create_role("reader")
    erp.sql("""CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1);
               GRANT SELECT ON orders TO reader""")
    secret = server_files / "erp"
    secret.write_text(erp.password + "\n")
    secret.chmod(0o644)
    script = re.sub(r"postgresql://[^']*", erp.url(), "\n".join(sql_blocks("docs/security.md")))
    db.psql(script.replace("/run/secrets/erp", str(secret)))
    etl = db.session("etl")
    assert etl.call("wait", etl.call("start", "orders")) == "succeeded"
    assert (etl.rows("TABLE staging.orders"), status(etl, "orders")["health"]) == ([(1,)], "ok")


def test_the_reference_names_every_setting_and_every_column_of_runs_status_and_metrics(db):
    reference = (REPOSITORY / "docs/reference.md").read_text()
    names = db.column("""
        SELECT attname::text FROM pg_attribute WHERE attnum > 0 AND attrelid = ANY (
            '{tidemark.sync_job, tidemark.sync_run,
              tidemark.status, tidemark.metrics}'::regclass[])""")
    assert [name for name in names if f"`{name}`" not in reference] == []


def test_the_manual_names_every_public_function(db):
    pages = "".join((REPOSITORY / "docs" / page).read_text()
                    for page in ("reference.md", "connections.md"))
    names = db.column("""
        SELECT proname::text FROM pg_proc WHERE pronamespace = 'tidemark'::regnamespace
           AND obj_description(oid, 'pg_proc') NOT LIKE 'Internal%'""")
    assert [name for name in names if f"{name}(" not in pages] == []


def test_every_function_and_table_has_a_comment(db):
    comments = db.rows("""
        SELECT proname, obj_description(oid, 'pg_proc') FROM pg_proc
        WHERE pronamespace = 'tidemark'::regnamespace
        UNION ALL SELECT relname, obj_description(oid, 'pg_class') FROM pg_class
        WHERE relnamespace = 'tidemark'::regnamespace AND relkind IN ('r', 'v')""")
    assert {"run", "sync_job", "status"} <= dict(comments).keys()
    assert [name for name, comment in comments if not comment] == []
