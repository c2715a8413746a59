"""Runs pytest against a private installation, and ends on the line "N passed, N failed"."""

import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from support.installation import REPOSITORY, Installation, clean_environment, has_icu
from upgrade.history import has_history

# How the reason for a skip may begin, and the variable that must be set for it, if any.
ALLOWED_SKIPS = {
    "pg_cron is not installed": None,
    "AddressSanitizer": "SANITIZE",
    "needs the TDS test server": "TIDEMARK_TEST_MSSQL",
    "needs Babelfish": "TIDEMARK_TEST_MSSQL",
}


# Tests create and drop thousands of databases, which is much quicker in memory.
MEMORY_FOLDER = "/dev/shm"
MEMORY_NEEDED = 8 << 30


def use_memory_for_files() -> None:
    """Unless TMPDIR says otherwise, or programs cannot run there, or it is small."""
    space = os.statvfs(MEMORY_FOLDER)
    if space.f_bavail * space.f_frsize >= MEMORY_NEEDED and not space.f_flag & os.ST_NOEXEC:
        os.environ.setdefault("TMPDIR", MEMORY_FOLDER)


def run_pytest(installation: Installation, arguments: list[str], results: Path) -> int:
    # On a real SQL Server, one test's open transaction would hold back another's checkpoint.
    processes = "0" if os.environ.get("TIDEMARK_TEST_MSSQL") else "auto"
    command = ["setpriv", "--pdeathsig=KILL", sys.executable, "-m", "pytest", "-q",
               f"--junitxml={results}", f"--basetemp={installation.root / 'tmp'}",
               *(arguments or [f"--numprocesses={processes}"]), "--dist=loadgroup"]
    environment = {**clean_environment(), "TIDEMARK_TEST_ROOT": str(installation.root),
                   "TMPDIR": str(installation.root)}
    with subprocess.Popen(command, cwd=REPOSITORY / "regress", env=environment) as pytest:
        try:
            return pytest.wait()
        finally:
            pytest.kill()


def may_skip(reason: str) -> bool:
    return any(reason.startswith(start) and (variable is None or variable in os.environ)
               for start, variable in ALLOWED_SKIPS.items())


def outcome(case: ElementTree.Element) -> str:
    if {child.tag for child in case} & {"failure", "error"}:
        return "failed"
    skip = case.find("skipped")
    if skip is None:
        return "passed"
    if may_skip(skip.get("message", "")):
        return "skipped"
    print(f"FAILED {case.get('classname')} {case.get('name')} - "
          f"it may not be skipped: {skip.get('message')}")
    return "failed"


def count_outcomes(results: Path) -> Counter[str]:
    cases = ElementTree.parse(results).iter("testcase") if results.exists() else ()
    return Counter(map(outcome, cases))


def main(arguments: list[str]) -> int:
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    os.umask(0o022)
    use_memory_for_files()
    with Installation.temporary() as installation:
        results = installation.root / "results.xml"
        status = run_pytest(installation, arguments, results)
        counts = count_outcomes(results)
        for late_report in installation.take_sanitizer_reports():
            print(late_report)
            counts["failed"] += 1
    if not has_icu():
        print("This PostgreSQL has no ICU: caseless collations and the TDS test server "
              "are on the machine's own.")
    if not has_history():
        print("Release 0.1.0 is not in this copy's git history: the tests that build it and "
              "upgrade from it are left out.")
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
    return status or int(counts["failed"] > 0)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
    except subprocess.CalledProcessError as error:
        sys.exit(f"could not build and install: {error}")
