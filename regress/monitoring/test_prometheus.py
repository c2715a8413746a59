"""The files in prometheus/, with Debian's exporter and promtool."""

import json
import re
import socket
import subprocess
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from support import REPOSITORY, wait_until
from support.jobs import local_job, settle
from support.polling import edit
from support.queues import Queue
from support.webhook import Reply, Webhook

RULES = REPOSITORY / "prometheus/alerts.yaml"


@pytest.fixture(scope="module")
def tools():
    script = REPOSITORY / "scripts/prometheus-tools.sh"
    return Path(subprocess.check_output([script], text=True).strip())


@contextmanager
def exporter(tools, db):
    """Yields a function that scrapes it."""
    role = db.cluster.create_role()
    # The exporter's driver refuses the cheap secret that test roles have.
    db.sql(f"GRANT pg_monitor TO {role}; ALTER ROLE {role} PASSWORD %s", db.password)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = f"127.0.0.1:{spare.getsockname()[1]}"

    def scrape():
        with suppress(OSError):
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return opener.open(f"http://{address}/metrics").read().decode()

    login = db.url().replace("//", f"//{role}:{db.password}@") + "?sslmode=disable"
    with subprocess.Popen(
            [tools / "prometheus-postgres-exporter", f"--web.listen-address={address}",
             "--disable-default-metrics", "--disable-settings-metrics",
             f"--extend.query-path={REPOSITORY}/prometheus/queries.yaml"],
            env={"DATA_SOURCE_NAME": login}) as process:
        try:
            yield lambda: "".join(re.findall(r"^(?:# \w+ )?tidemark_.*\n",
                                             wait_until(scrape), re.M))
        finally:
            process.kill()


def make_trouble(db):
    """One job for each rule, and two that no rule is to fire for."""
    for name in "fine", "off", "failing", "behind", "rejecting", "posting", "stale":
        local_job(db, name, on_bad_row="reject")
    db.sql("ALTER TABLE rejecting_out ADD CHECK (id <> 2); DROP TABLE failing_in, off_in")
    q = Queue(db, db.session(), None)
    q.handler("RAISE 'no';")
    q.create(max_attempts=1)
    q.add(2)
    with Webhook() as api:
        api.usual = Reply(403)
        db.create_connection("api", api.url)
        edit(db, "posting", after_post="api")
        for name in "fine", "behind", "rejecting", "posting", "q":
            db.run(name)
        settle(db)
    for name in "failing", "off":
        db.run_error(name)
    edit(db, "off", enabled=False)
    edit(db, "stale", stale_after="1 ms")
    db.sql("UPDATE tidemark.sync_job_state SET caught_up_at = now() - interval '3 hours' "
           "WHERE job_name = 'behind'")


def promtool_expects(tools, folder, samples, firing):
    """Holds the samples for twenty minutes, after which just these alerts must fire."""
    (folder / "test.yaml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [{
        "interval": "1m",
        "input_series": [{"series": series, "values": " ".join([value] * 21)}
                         for series, value in samples],
        "promql_expr_test": [{
            "expr": 'count by (alertname, job_name) (ALERTS{alertstate="firing"})',
            "eval_time": "20m",
            "exp_samples": [{"labels": f'{{alertname="Tidemark{alert}"{job}}}', "value": 1}
                            for alert, job in firing]}]}]}))
    subprocess.run([tools / "promtool", "test", "rules", folder / "test.yaml"], check=True)


def test_each_rule_fires_for_its_trouble_as_the_exporter_reports_it(db, tools, tmp_path):
    make_trouble(db)
    with exporter(tools, db) as scrape:
        page = scrape()
    subprocess.run([tools / "promtool", "check", "metrics"], input=page, text=True, check=True)
    samples = re.findall(r"^(tidemark_.*) (\S+)$", page, re.M)
    assert re.search(r'^tidemark_rows_inserted_total{.*job_name="fine".*} 3$', page, re.M)
    assert len(samples) == 8 * (len(db.dicts("TABLE tidemark.metrics")[0]) - 2)
    promtool_expects(tools, tmp_path, samples, [
        (alert, f',job_name="{job}"') for alert, job in dict(
            JobFailing="failing", JobStale="stale", JobBehind="behind", CopyIncomplete="rejecting",
            DeadItems="q", PostFailing="posting").items()])


def test_missing_metrics_are_an_alert_too(tools, tmp_path):
    subprocess.run([tools / "promtool", "check", "rules", RULES], check=True)
    promtool_expects(tools, tmp_path, [], [("MetricsMissing", "")])
