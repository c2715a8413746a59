"""Tries a case, and says how it failed."""

from textwrap import indent
from typing import Any

from support import SqlError
from support.mssql import MsError

from .case import Case
from .execute import execute
from .model import Fault
from .servers import Servers
from .shrink import shrink


def failure_of(servers: Servers, case: Case, shrinks: bool = True) -> str | None:
    """None if the case passes. Else the fault, a script that repeats it, and that script's SQL."""
    fault, log = execute(servers, case)
    if not fault:
        return None
    kind = fault.kind

    def still_fails(smaller: Case) -> bool:
        nonlocal fault, log
        found, its_log = execute(servers, smaller)
        if not found or found.kind != kind:
            return False
        fault, log = found, its_log
        return True

    if shrinks:
        case = shrink(case, still_fails)
    return "\n\n".join([str(fault).strip(), indent(case.script(), "    "),
                        indent("\n".join(log), "    ")])


def failure_of_play(play: Any) -> str | None:
    """Plays a Play of mirror.py or outbox.py. None if it passes. Else the fault, and its log."""
    try:
        play.play()
        return None
    except (Fault, SqlError, MsError) as fault:
        return f"{str(fault).strip()}\n\n" + indent("\n".join(play.log), "    ")
    finally:
        play.clean_up()
