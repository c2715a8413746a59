"""Release 0.1.0 itself, built from the repository's history, and the upgrade from it."""

import subprocess
from pathlib import Path

from support import REPOSITORY, Database, Installation
from support.installation import give_to_server, make

COMMIT = "d978a0b8ec455b5576529b8c3f9ed9f4950eda18"

# Unoptimised, to build quickly. A released version cannot be fixed for a newer compiler's warnings.
BUILD_OPTIONS = ["COPT=-O0 -g0", "PLAIN_CFLAGS=-O0", "WERROR=", "SANITIZE="]


def has_history() -> bool:
    """False in a source archive or a shallow clone.

    If git fails for another reason, the answer is True, so that the tests fail and show why.
    """
    if not (REPOSITORY / ".git").exists():
        return False
    lookup = subprocess.run(["git", "rev-parse", "--verify", "--quiet", f"{COMMIT}^{{commit}}"],
                            cwd=REPOSITORY, capture_output=True)
    return lookup.returncode != 1


def unpack_release(folder: Path) -> None:
    archive = subprocess.check_output(["git", "archive", COMMIT], cwd=REPOSITORY)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)


class Versions:
    """Switches a private installation between the files of 0.1.0 and those of the working tree.

    As on a real server, a session keeps the library that it has already loaded.
    """

    def __init__(self, installation: Installation, old_sources: Path) -> None:
        self.installation = installation
        self._old_sources = old_sources
        self._destination = f"DESTDIR={installation.root}"
        unpack_release(old_sources)

        # A sanitized run's servers preload a library that only this version installs.
        make("install", self._destination)
        installation.sanitizer_reports.mkdir()
        give_to_server(installation.sanitizer_reports)

    def install_old(self) -> None:
        """Only the first call has to compile."""
        make("uninstall", self._destination)
        make("install", self._destination, *BUILD_OPTIONS, folder=self._old_sources)

    def install_new(self, *reconnect: Database) -> None:
        """The sessions in `reconnect` are closed, and load the new library when next used."""
        make("install", self._destination)
        for session in reconnect:
            session.close()

    def upgrade(self, db: Database) -> None:
        """Takes the steps of docs/upgrading.md."""
        self.install_new(db)
        db.sql("ALTER EXTENSION tidemark UPDATE")
