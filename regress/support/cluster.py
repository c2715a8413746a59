"""One throwaway PostgreSQL server."""

import hashlib
import hmac
import itertools
import os
import random
import re
import shutil
import signal
import socket
import struct
import subprocess
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar, Iterator

import psycopg2

from .database import PASSWORD, SUPERUSER, Database, quote_name
from .installation import Installation, as_server, clean_environment
from .tls import Authority
from .waiting import wait_until

DEFAULT_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "fsync": "off",
    "wal_init_zero": "off",
    "shared_buffers": "32MB",
    "max_prepared_transactions": 20,
    "max_worker_processes": 24,
    "timezone": "UTC",
    "log_timezone": "UTC",
    "log_line_prefix": "%m [%p] %q%u@%d ",
    "log_checkpoints": "off",
}

TEMPLATE = "template_tidemark"

CRASH = re.compile(r"^.*(?:\(PID \d+\) was terminated by signal|PANIC:|TRAP:"
                   r"|terminating any other active server processes).*$", re.MULTILINE)

# A server is signalled when the thread that started it ends, so one lasting thread starts them.
_starter = ThreadPoolExecutor(max_workers=1)

# What initdb made, by its installation's bindir. A copy is much quicker than another initdb.
_blank_data: dict[Path, Path] = {}


def scram_secret(password: str) -> str:
    """The password as the server stores it, but with one round of hashing, for quick logins."""
    salt = b"salt"
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 1)
    client, server = (hmac.digest(salted, key, "sha256") for key in (b"Client Key", b"Server Key"))
    parts = [b64encode(part).decode() for part in (salt, hashlib.sha256(client).digest(), server)]
    return "SCRAM-SHA-256$1:{}${}:{}".format(*parts)


def free_port() -> int:
    """Picks below the ephemeral range, so that no client takes the port during a restart."""
    while True:
        port = random.SystemRandom().randrange(15000, 32000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


class Cluster:
    """Trusts its Unix socket in `folder`, and asks for SCRAM passwords on 127.0.0.1:`port`.

    Settings are keyword arguments; pass one with a dot as **{"cron.host": ...}.
    With `tls`, the server has a certificate for localhost that `authority` signed.
    Without `tidemark`, it never loads the extension, and so is spared the sanitizer.
    """

    existing: ClassVar[list["Cluster"]] = []

    def __init__(self, installation: Installation, *, tls: bool = False, tidemark: bool = True,
                 primary: "Cluster | None" = None, **settings: Any) -> None:
        self.installation = installation
        self.primary = primary
        self.sanitizer_environment = installation.sanitizer_environment if tidemark else {}
        self.folder = installation.new_folder("cluster")
        self.data = self.folder / "data"
        self.log_file = self.folder / "server.log"
        self.log_file.touch()
        self.port = free_port()
        self.settings: dict[str, Any] = {**DEFAULT_SETTINGS, **settings}
        self.starts = 0
        self.sessions: list[Database] = []
        self._postmaster: subprocess.Popen[bytes] | None = None
        self._checked_log = 0
        self._has_template = False
        self._numbers = itertools.count(1)
        self._initialise()
        if tls:
            self.authority = Authority(self.folder)
            certificate, key = self.authority.issue()
            self.settings.update(ssl="on", ssl_cert_file=certificate, ssl_key_file=key)
        self.admin = self.connect()
        Cluster.existing.append(self)

    def _initialise(self) -> None:
        if primary := self.primary:
            self.run_program("pg_basebackup", "-h", primary.folder, "-p", primary.port, "-D",
                             self.data, "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
            return
        if self.installation.bindir not in _blank_data:
            _blank_data[self.installation.bindir] = self._run_initdb()
        subprocess.run(["cp", "-a", _blank_data[self.installation.bindir], self.data], check=True)

        # tidemark tells servers apart by the system identifier, with which the control file begins.
        # pg_resetwal mends that file's checksum, and writes the identifier to a new WAL.
        with open(self.data / "global/pg_control", "r+b") as control:
            control.write(struct.pack("Q", random.SystemRandom().getrandbits(62)))
        self.run_program("pg_resetwal", "--force", self.data)

    def _run_initdb(self) -> Path:
        data = self.installation.new_folder("blank")
        password_file = self.folder / "password"
        password_file.write_text(PASSWORD)
        password_file.chmod(0o644)
        self.run_program("initdb", "-D", data, "-U", SUPERUSER, "--pwfile", password_file,
                         "--auth-local=trust", "--auth-host=scram-sha-256", "--encoding=UTF8",
                         "--locale=C.UTF-8", "--no-sync")
        with open(data / "postgresql.conf", "a") as conf:
            conf.write("include 'test.conf'\n")
        return data

    def __enter__(self) -> "Cluster":
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.remove()

    @property
    def environment(self) -> dict[str, str]:
        """Leads libpq programs to this cluster."""
        return {**clean_environment(), "PGHOST": str(self.folder), "PGPORT": str(self.port),
                "PGUSER": SUPERUSER}

    def run_program(self, program: str, *arguments: object, **environment: str) -> str:
        """Runs one of PostgreSQL's programs, such as pg_dump, and returns what it printed."""
        done = subprocess.run(as_server(self.installation.bindir / program, *arguments),
                              env={**self.environment, **environment}, cwd=self.folder, text=True,
                              capture_output=True)
        if done.returncode != 0:
            raise RuntimeError(f"{program} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    @property
    def running(self) -> bool:
        return self._postmaster is not None and self._postmaster.poll() is None

    def start(self, environment: dict[str, str] | None = None, **settings: Any) -> "Cluster":
        """Starts the server unless it runs. `environment` adds variables to the server's own."""
        if self.running:
            return self
        self.settings.update(settings, port=self.port, unix_socket_directories=self.folder)
        (self.data / "test.conf").write_text("".join(
            "{} = '{}'\n".format(name, str(value).replace("'", "''"))
            for name, value in self.settings.items()))
        (self.data / "test.conf").chmod(0o644)
        with open(self.log_file, "ab") as log:
            self._postmaster = _starter.submit(lambda: subprocess.Popen(
                as_server(self.installation.bindir / "postgres", "-D", self.data),
                env={**clean_environment(), **self.sanitizer_environment, **(environment or {})},
                cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                start_new_session=True)).result()
        self.wait_until_ready()
        return self

    def wait_until_ready(self) -> None:
        def ready() -> bool:
            if not self.running:
                raise RuntimeError(f"the server stopped:\n{self.log()[-3000:]}")
            with suppress(psycopg2.OperationalError):
                psycopg2.connect(host=self.folder, port=self.port, user=SUPERUSER,
                                 dbname="postgres").close()
                return True
            return False

        wait_until(ready, "the server to accept connections")
        self.starts += 1

    def stop(self, immediate: bool = False) -> None:
        """With `immediate` there is no checkpoint, and the next start goes through recovery."""
        if self._postmaster and self.running:
            self._postmaster.send_signal(signal.SIGQUIT if immediate else signal.SIGINT)
            self._postmaster.wait(timeout=60)

    def restart(self, environment: dict[str, str] | None = None, **settings: Any) -> None:
        self.stop()
        self.start(environment, **settings)

    def crash(self, pid: int | None = None) -> None:
        """Kills one server process (the checkpointer), and waits until the server has recovered."""
        assert not self.new_crashes(), "the server had crashed already"
        victim = pid or self.admin.value(
            "SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'")
        offset = self.log_size()
        os.kill(victim, signal.SIGKILL)
        wait_until(lambda: "reinitializing" in self.log(offset), "the server to notice the crash")
        self.wait_until_ready()
        self.new_crashes()

    def remove(self) -> None:
        for session in list(self.sessions):
            session.close()
        self.stop(immediate=True)
        Cluster.existing.remove(self)
        shutil.rmtree(self.folder)

    def standby(self, **settings: Any) -> "Cluster":
        """A running hot standby that streams from this cluster."""
        return Cluster(self.installation, primary=self, **{**self.settings, **settings}).start()

    def wait_for_replay(self, primary: "Cluster") -> None:
        lsn = primary.admin.value("SELECT pg_current_wal_lsn()")
        wait_until(lambda: self.admin.value("SELECT pg_last_wal_replay_lsn() >= %s", lsn),
                   "the standby to catch up")

    def log_size(self) -> int:
        return self.log_file.stat().st_size

    def log(self, offset: int = 0) -> str:
        with open(self.log_file, "rb") as log:
            log.seek(offset)
            return log.read().decode(errors="replace")

    def new_crashes(self) -> list[str]:
        """The log's lines about crashes since the last call."""
        offset, self._checked_log = self._checked_log, self.log_size()
        return CRASH.findall(self.log(offset))

    def connect(self, database: str = "postgres", user: str = SUPERUSER) -> Database:
        return Database(self, database, user)

    def create_template(self) -> None:
        """From now on, databases with tidemark are copied from one, which is much quicker."""
        self.create_database(TEMPLATE).close()
        self.admin.sql(f"ALTER DATABASE {TEMPLATE} ALLOW_CONNECTIONS false")
        self._has_template = True

    def create_database(self, name: str | None = None, tidemark: bool = True,
                        options: str = "") -> Database:
        name = name or f"db{next(self._numbers)}"
        if tidemark and self._has_template and not options:
            tidemark, options = False, f"TEMPLATE {TEMPLATE}"
        self.admin.sql(f"CREATE DATABASE {quote_name(name)} {options} STRATEGY FILE_COPY")
        database = self.connect(name)
        if tidemark:
            database.sql("CREATE EXTENSION tidemark")
        return database

    def create_role(self, name: str | None = None, options: str = "") -> str:
        """A role that can log in, with the password PASSWORD."""
        name = name or f"role{next(self._numbers)}"
        self.admin.sql(f"CREATE ROLE {quote_name(name)} LOGIN PASSWORD %s {options}",
                       scram_secret(PASSWORD))
        return name

    @contextmanager
    def borrowed(self) -> Iterator["Cluster"]:
        """Afterwards, drops the sessions, databases and roles that were made meanwhile."""
        list_databases, list_roles = ("SELECT datname FROM pg_database",
                                      "SELECT rolname FROM pg_roles")
        self.start()
        databases, roles = self.admin.column(list_databases), self.admin.column(list_roles)
        sessions = list(self.sessions)
        yield self
        self.start()
        for name in set(self.admin.column(list_databases)).difference(databases):
            self._drop_database(name)
        for session in set(self.sessions).difference(sessions):
            session.close()
        for name in set(self.admin.column(list_roles)).difference(roles):
            self.admin.sql(f"DROP OWNED BY {quote_name(name)}; DROP ROLE {quote_name(name)}")

    def _drop_database(self, name: str) -> None:
        for gid in self.admin.column("SELECT gid FROM pg_prepared_xacts WHERE database = %s", name):
            with self.connect(name) as session:
                session.sql("ROLLBACK PREPARED %s", gid)
        # FORCE sleeps 100 ms at a time until the sessions are gone; idle ones can go first.
        for session in list(self.sessions):
            if session.name == name and not session.busy:
                session.close()
        self.admin.sql(f"DROP DATABASE {quote_name(name)} WITH (FORCE)")
