"""Each way to install tidemark gives one that works, with nothing taken from this checkout."""

import json
import os
import re
import shutil
import subprocess
import zipfile

import pytest

from support import REPOSITORY, Cluster, Installation
from support.installation import make, make_variable, packaged_pg_config, pg_config
from upgrade import history, scene

VERSION = make_variable("TIDEMARK_VERSION")
ORDERS = """CREATE TABLE orders (id integer PRIMARY KEY, amount integer NOT NULL,
                                 updated_at timestamp NOT NULL)"""


@pytest.fixture
def bare():
    """A PostgreSQL installation without tidemark."""
    with Installation.temporary(tidemark=False) as installation:
        assert not installation.has_extension("tidemark")
        yield installation


@pytest.fixture
def checkout(tmp_path_factory):
    """This repository, or one made from these files if they came from the source archive."""
    if (REPOSITORY / ".git").exists():
        return REPOSITORY
    copy = tmp_path_factory.mktemp("checkout")
    shutil.copytree(REPOSITORY, copy, ignore=shutil.ignore_patterns("build"), dirs_exist_ok=True)
    git = ["git", "-C", copy, "-c", "user.name=tests", "-c", "user.email=tests@localhost"]
    for command in ["init"], ["add", "."], ["commit", "--message=All files"]:
        output_of(*git, *command)
    return copy


def output_of(*command):
    return subprocess.check_output(command, text=True)


def create_orders_job(cluster):
    source, db = cluster.create_database(tidemark=False), cluster.create_database()
    db.link("shop", source)
    source.sql(ORDERS)
    source.sql("""INSERT INTO orders VALUES
                  (1, 100, '2026-01-01'), (2, 200, '2026-01-02'), (3, 300, '2026-01-03')""")
    db.sql(ORDERS)
    db.create_job("orders", source="shop", target_table="orders", key=["id"],
                  source_query="SELECT id,amount,updated_at FROM orders ORDER BY id;")
    return source, db


def assert_orders_sync(installation):
    with Cluster(installation) as cluster:
        source, db = create_orders_job(cluster)

        def run():
            read = db.run("orders")["rows_read"]
            return read, *db.row("SELECT count(*), sum(amount) FROM orders")

        assert [run(), run()] == [(3, 3, 600), (3, 3, 600)]
        db.sql("""UPDATE tidemark.sync_job
                     SET watermark = 'updated_at', initial_watermark = '2025-12-31T00:00:00',
                         tie_breakers = '{id}', initial_tie_breakers = '{0}', checkpoint_key = 'new'
               """)
        assert run() == (3, 3, 600)
        source.sql("INSERT INTO orders VALUES (4, 400, '2026-01-03')")
        assert [run(), run()] == [(1, 4, 1000), (0, 4, 1000)]


def test_install_stages_its_files_and_uninstall_removes_them(tmp_path):
    def staged():
        return {f"/{path.relative_to(tmp_path)}" for path in tmp_path.rglob("*") if path.is_file()}

    make("install", f"DESTDIR={tmp_path}")
    libraries, scripts = pg_config("--pkglibdir"), pg_config("--sharedir") + "/extension"
    earlier = {f"{scripts}/{path.name}" for path in REPOSITORY.glob("extension/versions/*.sql")}
    assert f"{scripts}/tidemark--0.1.0.sql" in earlier
    assert staged() == {f"{libraries}/tidemark.so", f"{libraries}/tidemark-connector", *earlier,
                        f"{scripts}/tidemark.control", f"{scripts}/tidemark--{VERSION}.sql"}
    make("uninstall", f"DESTDIR={tmp_path}")
    assert staged() == set()


def test_drivers_are_linked_into_the_connector_and_not_the_server(installation):
    library, connector = (output_of("readelf", "--dynamic", installation.pkglibdir / name)
                          for name in ("tidemark.so", "tidemark-connector"))
    for driver in ("[libpq", "[libsybdb", "[libcurl"):
        assert driver in connector and driver not in library


def build_package(sources, installation, *options):
    """The options are for compiling, after which "make deb" finds nothing left to compile."""
    make(f"PG_CONFIG={installation.config}", *options, folder=sources)
    make("deb", f"PG_CONFIG={installation.config}", folder=sources)
    (package,) = sources.glob(f"build/postgresql-{installation.major}-tidemark_*.deb")
    return package


def install_package(package, installation):
    """The installation is a copy, so dpkg knows nothing of the packages that it depends on."""
    (installation.root / "var/lib/dpkg").mkdir(parents=True, exist_ok=True)
    subprocess.run(["dpkg", f"--root={installation.root}", "--log=/dev/null",
                    "--force-depends,not-root,bad-path", "--install", package], check=True)


@pytest.mark.time_limit(600)
def test_debian_package_names_its_dependencies_and_installs_over_the_last(checkout, tmp_path):
    """A package can depend only on a packaged PostgreSQL, whichever one the other tests use."""
    with Installation.temporary(tidemark=False, config=packaged_pg_config()) as bare:
        output_of("git", "clone", "--quiet", checkout.as_uri(), tmp_path / "clone")
        package = build_package(tmp_path / "clone", bare, *history.BUILD_OPTIONS)
        assert output_of("dpkg-deb", "--field", package, "Version") == f"{VERSION}-1\n"
        depends = output_of("dpkg-deb", "--field", package, "Depends")
        for needed in (f"postgresql-{bare.major},", "libpq5", "libsybdb5", "libcurl"):
            assert needed in depends
        if history.has_history():
            history.unpack_release(tmp_path)
            install_package(build_package(tmp_path, bare, *history.BUILD_OPTIONS), bare)
            assert_upgrade_carries_on(bare, package)
        else:
            install_package(package, bare)
        assert list(bare.root.glob("usr/share/doc/*/prometheus/alerts.yaml"))
        assert_orders_sync(bare)


def assert_upgrade_carries_on(installation, package):
    with Cluster(installation) as home, Cluster(installation) as away:
        db, remote = scene.create_databases(home, away)
        scene.play(db, remote)
        assert db.value("SELECT extversion FROM pg_extension WHERE extname = 'tidemark'") == "0.1.0"
        install_package(package, installation)
        db.close()
        db.sql("ALTER EXTENSION tidemark UPDATE")
        scene.carry_on(db, remote, new_remote=False)


@pytest.mark.time_limit(600)
def test_clone_builds_installs_and_works(checkout, bare, tmp_path):
    output_of("git", "clone", "--quiet", checkout.as_uri(), tmp_path / "clone")
    make(*history.BUILD_OPTIONS, folder=tmp_path / "clone")
    make("install", f"DESTDIR={bare.root}", folder=tmp_path / "clone")
    shutil.rmtree(tmp_path / "clone")
    assert_orders_sync(bare)


def test_source_archive_holds_every_file_and_describes_this_version(checkout, tmp_path):
    make("dist", f"OUT={tmp_path}", folder=checkout)
    with zipfile.ZipFile(tmp_path / f"tidemark-{VERSION}.zip") as archive:
        archive.extractall(tmp_path)
    top = tmp_path / f"tidemark-{VERSION}"
    committed = output_of("git", "-C", checkout, "ls-tree", "-r", "--name-only", "HEAD")
    assert [name for name in committed.splitlines() if not (top / name).exists()] == []
    meta = json.loads((top / "META.json").read_text())
    provided = meta["provides"]["tidemark"]
    assert meta["version"] == provided["version"] == VERSION
    assert (top / provided["file"]).exists()


def test_connector_of_another_version_is_refused(bare, tmp_path):
    make("install", f"DESTDIR={bare.root}")
    connector = tmp_path / "tidemark-connector"
    make(str(connector), f"BUILD={tmp_path}", "TIDEMARK_VERSION=0.0.9", "PLAIN_CFLAGS=-O0")
    shutil.copy(connector, bare.pkglibdir)
    with Cluster(bare) as cluster:
        _, db = create_orders_job(cluster)
        error = db.run_error("orders", match="connector")
        assert "0.0.9" in str(error) and VERSION in str(error)
        assert db.value("SELECT count(*) FROM orders") == 0


def test_demo_syncs_two_tables_and_a_mirror_and_cleans_up(installation):
    folder = installation.new_folder()
    shown = subprocess.run(["make", "-s", "demo"], cwd=REPOSITORY, check=True, text=True,
                           env={**os.environ, "TMPDIR": str(folder)}, stdout=subprocess.PIPE).stdout
    totals = re.findall(r"count +\| +sum *\n[-+]+\n +(\d+) \| +([\d.]+)", shown)
    million = ("1000000", "499995000.00")
    assert totals == [("3", "600"), ("4", "1000"), million, million]
    assert re.search(r"3 \| +3 \| bo@example.com.*new_ticket *\n-+\n +4\n", shown, re.S)
    assert list(folder.iterdir()) == []
