"""make bench B='first changed --scale 0.1'"""

import argparse
import os
import signal
import sys
from pathlib import Path

from support import REPOSITORY

from . import captures, chart, continuous, loads, queues, report, sqlserver, steady
from .stage import Stage

CASES = {
    "first": loads.first,
    "indexes": loads.indexes,
    "wide": loads.wide,
    "parallel": loads.parallel,
    "changed": steady.changed,
    "unchanged": steady.unchanged,
    "poll": steady.poll,
    "mirror": continuous.mirror_run,
    "latency": continuous.latency,
    "pgbench": continuous.pgbench,
    "quiet": continuous.quiet,
    "captures": captures.captures,
    "deletes": captures.deletes,
    "queue": queues.queue,
    "tds-read": sqlserver.read,
    "tds-write": sqlserver.write,
    "tracking": sqlserver.tracking,
    "scale": loads.scale,
    "capture-scale": captures.scale,
    "endurance": continuous.endurance,
}

# These take too long to run unless they are named.
LONG_CASES = {"endurance"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench B='...'")
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)} "
                                                 "(all but the last)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every table's rows (1)")
    parser.add_argument("--repeat", type=int, default=3, help="rounds of each case (3)")
    parser.add_argument("--chart", type=Path, default=REPOSITORY / "build/performance.svg")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases).difference(CASES):
        parser.error(f"no case is called {unknown.pop()}; there are {', '.join(CASES)}")
    if arguments.scale < 0.001 or arguments.repeat < 1:
        parser.error("--scale must be at least 0.001, and --repeat at least 1")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.umask(0o022)
    results = []
    with Stage.temporary(arguments.scale, arguments.repeat) as stage:
        print(stage.description, flush=True)
        for name in arguments.cases or [name for name in CASES if name not in LONG_CASES]:
            results.append(CASES[name](stage))
            print(f"\n{report.render(results[-1])}", flush=True)
    arguments.chart.write_text(chart.draw(results))
    print(f"\nThe chart is in {arguments.chart}")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
