"""The fault tests prove something only if the fixtures really break what they say they break."""

import os
import signal

import psycopg2
import pytest

from support import wait_until

LARGE_RESULT = "SELECT repeat('x', 100000)"


def fetch_over_tcp(cluster, port, query, **options):
    connection = psycopg2.connect(host="127.0.0.1", port=port, user="postgres",
                                  password=cluster.admin.password, **options)
    try:
        cursor = connection.cursor()
        cursor.execute(query)
        return cursor.fetchone()[0]
    finally:
        connection.close()


def test_tcp_needs_the_password(cluster):
    with pytest.raises(psycopg2.OperationalError, match="password authentication failed"):
        psycopg2.connect(cluster.admin.url(), user="postgres", password="wrong")


def test_crash_loses_open_work_and_keeps_committed_work(cluster):
    session = cluster.create_database(tidemark=False)
    session.sql("CREATE TABLE t AS SELECT 1 AS id")
    session.sql("BEGIN; INSERT INTO t VALUES (2)")
    cluster.crash()
    assert session.column("TABLE t") == [1]


def test_crash_that_nobody_asked_for_is_noticed(cluster):
    os.kill(cluster.connect().pid, signal.SIGKILL)
    assert "signal 9" in wait_until(cluster.new_crashes)[0]
    cluster.stop(immediate=True)
    cluster.new_crashes()


def test_standby_follows_and_tls_verifies(make_cluster):
    primary = make_cluster(tls=True)
    standby = primary.standby()
    primary.admin.sql("CREATE TABLE t AS SELECT 7 AS id")
    standby.wait_for_replay(primary)
    assert fetch_over_tcp(standby, standby.port, "SELECT id FROM t WHERE pg_is_in_recovery()",
                          sslmode="verify-full", sslrootcert=primary.authority.certificate) == 7


def test_proxy_cuts_once(cluster, proxy):
    link = proxy(cluster.port)
    link.cut_after(5000)
    with pytest.raises(psycopg2.OperationalError, match="closed the connection"):
        fetch_over_tcp(cluster, link.port, LARGE_RESULT)
    assert fetch_over_tcp(cluster, link.port, LARGE_RESULT) == "x" * 100000


def test_proxy_garbles(cluster, proxy):
    link = proxy(cluster.port)
    link.garble_after(5000)
    with pytest.raises(UnicodeDecodeError):
        fetch_over_tcp(cluster, link.port, "SELECT repeat('x', 1000000)")


def test_proxy_freezes(cluster, proxy):
    link = proxy(cluster.port)
    link.freeze_after(0)
    with pytest.raises(psycopg2.OperationalError, match="timeout expired"):
        fetch_over_tcp(cluster, link.port, "SELECT 1", connect_timeout=2)
