"""Runs pytest against a private installation, and ends on the line "N passed, N failed"."""

import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from support.installation import REPOSITORY, Installation, clean_environment


def run_pytest(installation: Installation, arguments: list[str], results: Path) -> int:
    command = ["setpriv", "--pdeathsig=KILL", sys.executable, "-m", "pytest", "-q",
               f"--junitxml={results}", f"--basetemp={installation.root / 'tmp'}",
               *(arguments or ["--numprocesses=auto"]), "--dist=loadgroup"]
    environment = {**clean_environment(), "TIDEMARK_TEST_ROOT": str(installation.root),
                   "TMPDIR": str(installation.root)}
    with subprocess.Popen(command, cwd=REPOSITORY / "regress", env=environment) as pytest:
        try:
            return pytest.wait()
        finally:
            pytest.kill()


def count_outcomes(results: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for case in ElementTree.parse(results).iter("testcase") if results.exists() else ():
        tags = {child.tag for child in case}
        counts["failed" if tags & {"failure", "error"} else
               "skipped" if "skipped" in tags else "passed"] += 1
    return counts


def main(arguments: list[str]) -> int:
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    os.umask(0o022)
    with Installation.temporary() as installation:
        results = installation.root / "results.xml"
        status = run_pytest(installation, arguments, results)
        counts = count_outcomes(results)
        for late_report in installation.take_sanitizer_reports():
            print(late_report)
            counts["failed"] += 1
            status = 1
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
    return status


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
    except subprocess.CalledProcessError as error:
        sys.exit(f"could not build and install: {error}")
