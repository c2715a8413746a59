"""Faults that tests arrange."""

import re
import threading
from dataclasses import dataclass

ACTIONS = {
    "error": "the statement fails with the given number and message",
    "cut": "the link closes in the middle of a packet",
    "short": "the reply ends as a whole message, but without its DONE token, and the link closes",
    "garble": "bytes that are no token appear in the reply, which then goes on",
    "freeze": "nothing more is sent, and a cancel goes unheard, until release()",
    "late": "the link closes, and the statement still runs after release()",
}


@dataclass
class Fault:
    """Strikes before a statement that matches, after so many of its rows, or after it has run."""

    action: str
    match: str = ""
    rows: int | None = None
    after: bool = False
    skip: int = 0  # times that it lets pass first
    times: int = 1
    number: int = 50000
    message: str = "An injected error."

    def __post_init__(self) -> None:
        if self.action not in ACTIONS:
            raise ValueError(f"no fault is called {self.action}")


class Faults:
    def __init__(self) -> None:
        self.armed: list[Fault] = []
        self.struck = 0
        self.released = threading.Event()
        self._lock = threading.Lock()

    def arm(self, fault: Fault) -> None:
        self.released = threading.Event() if self.released.is_set() else self.released
        self.armed.append(fault)

    def release(self) -> None:
        self.armed = []
        self.released.set()

    def matching(self, statement: str) -> list[Fault]:
        return [each for each in self.armed if re.search(each.match, statement, re.I | re.S)]

    def is_due(self, fault: Fault) -> bool:
        """Counts one arrival at the fault's point."""
        with self._lock:
            fault.skip -= 1
            if fault.skip >= 0 or fault.times <= 0:
                return False
            fault.times -= 1
            self.struck += 1
            return True
