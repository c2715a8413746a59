"""Fixtures for the scenario tests.

    make test                       everything, on all cores
    make test T='upkeep -k repair'  T goes to pytest, which runs in this folder

CONTRIBUTING.md says which folder holds the tests of which feature.

A test usually needs two fixtures:

    def test_rows_arrive(db, pg_source):
        pg_source.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
        db.create_job("t", source="source", source_table="t", target_table="t")
        assert db.run("t")["rows_read"] == 1
        assert db.rows("SELECT id FROM t WHERE id > %s", 0) == [(1,)]

db            a superuser's session in a fresh database with tidemark (support/database.py)
pg_source     the same on a second cluster, without tidemark; `db` reaches it through the
              connection "source", as the role pg_source.role, which may only SELECT
source        runs the test twice, with pg_source and with another session of `db`;
              source.link_name is the job's `source`
pg_target     like pg_source, through the connection "target", as a role that may write and create
target        a remote target of each kind, behind the connection "target"
pair          a small table and its job, in `db`, or of each kind under @between_all_kinds
copy          the same with no watermark, for each case that @captured names
ends          the two ends of a mirror, for each route that @routed names
cluster       the cluster of `db` (support/cluster.py); other_cluster holds the other two.
              Tests share them: databases and roles are dropped after each test, settings are not
make_cluster  make_cluster(tls=True, work_mem="1MB") starts a cluster for this test alone
cron_cluster  a cluster of its own with pg_cron in the database "postgres"; skips without pg_cron
proxy         proxy(port) starts a proxy that can cut, freeze or garble (support/proxy.py)
server_files  a folder that the servers can read and write, which tmp_path is not
installation  the private copy of PostgreSQL: bindir, pkglibdir, major

support/mssql.py adds the SQL Server fixtures. `from support import wait_until, sql_blocks`.

A test fails if a server process crashed during it, other than by Cluster.crash() or under
@pytest.mark.crashes. It is stopped after TIME_LIMIT seconds, or @pytest.mark.time_limit(seconds).
One that runs a page's examples fails on any warning that the page does not mention.
A failure shows what the servers logged meanwhile. A skip fails the run, unless run.py allows it.
"""

import os
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from support import REPOSITORY, Cluster, Installation, Proxy
from support.captures import Copy
from support.ends import REMOTE_KINDS, open_end
from support.installation import make_variable
from support.markdown import pages_in_use, unmentioned_warnings
from support.mirrors import Ends
from support.upkeep import Pair

pytest_plugins = ["support.mssql"]

# These run only when named, as "make test-citus" does.
collect_ignore = ["sync/test_citus.py", "microsoft"]
if "SANITIZE" not in os.environ:
    collect_ignore.append("support/test_sanitizer.py")

TIME_LIMIT = 180
LOG_OFFSETS = pytest.StashKey()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """More than the cores, since a test often waits."""
    return len(os.sched_getaffinity(0)) * 2


@pytest.fixture(scope="session")
def installation():
    if "TIDEMARK_TEST_ROOT" not in os.environ:
        pytest.exit("run the tests with: make test T='...'", returncode=2)
    return Installation(Path(os.environ["TIDEMARK_TEST_ROOT"]))


@pytest.fixture(scope="session")
def build_folder():
    return REPOSITORY / make_variable("BUILD")


@pytest.fixture(scope="session")
def shared_cluster(installation):
    with Cluster(installation) as started:
        started.create_template()
        yield started


@pytest.fixture(scope="session")
def shared_other_cluster(installation):
    with Cluster(installation, tidemark=False) as started:
        yield started


@pytest.fixture
def cluster(shared_cluster):
    with shared_cluster.borrowed():
        yield shared_cluster


@pytest.fixture
def other_cluster(shared_other_cluster):
    with shared_other_cluster.borrowed():
        yield shared_other_cluster


@pytest.fixture
def db(cluster):
    return cluster.create_database()


@pytest.fixture
def pg_source(db, other_cluster):
    source = other_cluster.create_database(tidemark=False)
    source.role = db.link("source", source)
    return source


@pytest.fixture(params=["local", "postgresql"])
def source(request, db):
    remote = request.param == "postgresql"
    database = request.getfixturevalue("pg_source") if remote else db.session()
    database.link_name = "source" if remote else None
    return database


@pytest.fixture
def pg_target(db, other_cluster):
    target = other_cluster.create_database(tidemark=False)
    target.role = db.link("target", target, privileges=["ALL"])
    target.sql(f"GRANT CREATE ON SCHEMA public TO {target.role}")
    return target


@pytest.fixture(params=REMOTE_KINDS)
def target(request):
    """A remote target of each kind, behind the connection "target"."""
    return open_end(request, request.param, "target")


@pytest.fixture
def pair(request, db):
    source, target = getattr(request, "param", "local-local").split("-")
    return Pair(db, open_end(request, source, "source"), open_end(request, target, "target"))


@pytest.fixture
def copy(request, db):
    capture, source, target = request.param.split("-")
    return Copy(db, capture, open_end(request, source, "source"),
                open_end(request, target, "target"))


@pytest.fixture
def ends(request, db):
    source, target = getattr(request, "param", "postgresql-local").split("-")
    return Ends(db, open_end(request, source, "source"), open_end(request, target, "target"))


@pytest.fixture
def make_cluster(installation):
    made = []

    def make(**settings):
        made.append(Cluster(installation, **settings))
        return made[-1].start()

    yield make
    standbys = [other for other in Cluster.existing if other.primary in made]
    for own in standbys + made:
        if own in Cluster.existing:
            own.remove()


@pytest.fixture
def cron_cluster(installation, make_cluster):
    if not installation.has_extension("pg_cron"):
        pytest.skip(f"pg_cron is not installed for PostgreSQL {installation.major}")
    own = make_cluster(shared_preload_libraries="pg_cron",
                       **{"cron.use_background_workers": "on"})
    own.admin.sql("CREATE EXTENSION pg_cron")
    return own


@pytest.fixture
def proxy():
    with ExitStack() as proxies:
        yield lambda port: proxies.enter_context(Proxy(port))


@pytest.fixture
def server_files(installation):
    return installation.new_folder()


def stop_servers(expired):
    """Frees a test that waits on a server; the shared clusters start again for the next one."""
    expired.set()
    for running in list(Cluster.existing):
        running.stop(immediate=True)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    item.stash[LOG_OFFSETS] = {each: each.log_size() for each in Cluster.existing}
    pages_in_use.clear()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item):
    marker = item.get_closest_marker("time_limit")
    item.time_limit = marker.args[0] if marker else TIME_LIMIT
    item.expired = threading.Event()
    watchdog = threading.Timer(item.time_limit, stop_servers, [item.expired])
    watchdog.daemon = True
    watchdog.start()
    yield
    watchdog.cancel()


def logged_during(item, cluster):
    return cluster.log(item.stash.get(LOG_OFFSETS, {}).get(cluster, 0))


def faults_during(item):
    faults = []
    for each in Cluster.existing:
        crashes = each.new_crashes()
        if crashes and each.running:
            each.wait_until_ready()  # or the tests that share it would all fail
        faults += crashes
    if item.get_closest_marker("crashes"):
        faults = []
    if "installation" in item.funcargs:
        faults += item.funcargs["installation"].take_sanitizer_reports()
    if text := "\n".join(page.read_text() for page in pages_in_use):
        faults += [f"the page does not mention this warning: {warning}" for each in Cluster.existing
                   for warning in unmentioned_warnings(logged_during(item, each), text)]
    if item.expired.is_set():
        faults.append(f"the test ran past its {item.time_limit} s, so its servers were stopped")
    return faults


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    faults = faults_during(item) if call.when == "call" else []
    if faults and report.failed:
        report.sections.append(("faults", "\n".join(faults)))
    elif faults:
        report.outcome, report.longrepr = "failed", "\n".join(faults)
    if report.failed:
        for each in Cluster.existing:
            logged = logged_during(item, each)[-4000:]
            if logged:
                report.sections.append((f"log of the server on port {each.port}", logged))
