"""What a release stored and offered still works: in this version, and after pg_upgrade."""

import os
from pathlib import Path

import pytest

from support import Cluster, Installation
from support.installation import PG_CONFIG
from upgrade import interface, scene, scene_0_2_0

RELEASES = sorted(listing.parent for listing in Path(scene.__file__).parent.glob("*/interface.txt"))
# pg_upgrade takes the same steps between two clusters of one version.
UPGRADE_TO = os.environ.get("TIDEMARK_TEST_UPGRADE_TO") or PG_CONFIG

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def stored_rows(db):
    tables = db.column("SELECT format('tidemark.%I', tablename) FROM pg_tables "
                       "WHERE schemaname = 'tidemark' AND tablename <> 'housekeeping'")
    tables += ["(SELECT srvname, unnest(srvoptions), srvacl FROM pg_foreign_server)",
               "(SELECT srvname, unnest(umoptions) FROM pg_user_mappings)"]
    return {table: sorted(db.column(f"SELECT t::text FROM {table} t")) for table in tables}


def drop_unknown_column_options(old, new):
    """PostgreSQL 15.20 gives every column the option pg_attver, with or without tidemark.

    The server keeps a version of the column there (see ATTRIBUTE_VERSION_ATTOPTION in its
    pg_attribute.h). The pg_dump of 18.6 does not know it, so pg_upgrade to that fails on any table.
    """
    marked = "attoptions::text LIKE '{pg_attver=%'"
    if not new.value(f"SELECT count(*) FROM pg_attribute WHERE {marked}"):
        old.sql(f"UPDATE pg_attribute SET attoptions = NULL WHERE {marked}")


def test_the_first_release_is_stored():
    assert "0.1.0" in [folder.name for folder in RELEASES]


@each_release
def test_the_interface_of_a_release_is_still_offered(db, release):
    offered = interface.listing(db)
    promised = (release / "interface.txt").read_text().splitlines()
    assert [line for line in promised if line not in offered] == []


@each_release
def test_the_database_of_a_release_is_restored_and_carries_on(cluster, other_cluster, release):
    db, remote = scene.create_databases(cluster, other_cluster, tidemark=False)
    db.psql((release / "home.sql").read_text())
    remote.psql((release / "remote.sql").read_text())
    scene.carry_on(db, remote, new_remote=True)
    if release.name != "0.1.0":
        scene_0_2_0.carry_on(db, remote, new_remote=True)


@pytest.mark.time_limit(600)
def test_jobs_carry_on_after_pg_upgrade(make_cluster, other_cluster):
    old = make_cluster()
    db, remote = scene.create_databases(old, other_cluster)
    scene.play(db, remote)
    scene_0_2_0.play(db, remote)
    before = stored_rows(db)

    with Installation.temporary(config=UPGRADE_TO) as newer, Cluster(newer) as new:
        checksums = new.admin.value("SHOW data_checksums")
        drop_unknown_column_options(db, new.admin)
        old.stop()
        new.stop()
        if checksums == "on" and old.installation.major < 18:
            old.run_program("pg_checksums", "--enable", "--no-sync", old.data)
        try:
            new.run_program("pg_upgrade", "--no-sync", "-b", old.installation.bindir,
                            "-B", newer.bindir, "-d", old.data, "-D", new.data,
                            **new.sanitizer_environment)
        finally:
            for log in new.data.rglob("pg_upgrade_dump_*.log"):
                print(log.read_text()[-2000:])
        db = new.start().connect(db.name)
        assert stored_rows(db) == before
        scene.carry_on(db, remote, new_remote=False)
        scene_0_2_0.carry_on(db, remote, new_remote=False)
        assert not new.new_crashes()


def test_a_parallel_restore_keeps_every_row_and_drop_job_leaves_none(cluster, other_cluster,
                                                                     server_files):
    db, remote = scene.create_databases(cluster, other_cluster)
    scene.play(db, remote)
    scene_0_2_0.play(db, remote)
    restored = cluster.create_database(tidemark=False)
    cluster.run_program("pg_dump", "-Fc", "-f", server_files / "dump", db.name)
    cluster.run_program("pg_restore", "-j8", "-d", restored.name, server_files / "dump")
    assert stored_rows(restored) == stored_rows(db)

    # The restore loads tables in any order, so a foreign key would fail it only now and then.
    assert db.column("SELECT conname FROM pg_constraint WHERE contype = 'f' AND "
                     "connamespace = 'tidemark'::regnamespace") == []
    for name in db.column("SELECT name FROM tidemark.sync_job WHERE mirror IS NULL"):
        db.call("drop_job", name)
    assert [table for table, rows in stored_rows(db).items()
            if rows and table.startswith("tidemark.")] == []


def test_every_function_table_and_view_has_a_comment(db):
    members = db.rows("""
        SELECT pg_describe_object(classid, objid, 0), description FROM pg_depend
        LEFT JOIN pg_description d ON (classoid, objoid, d.objsubid) = (classid, objid, 0)
        WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'tidemark')
            AND classid IN ('pg_proc'::regclass, 'pg_class'::regclass)""")
    assert len(members) > 30
    assert [name for name, comment in members
            if not comment and not name.startswith("sequence")] == []
