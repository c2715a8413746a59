"""Waiting for a state instead of sleeping for a guess."""

import time
from typing import Callable, TypeVar

T = TypeVar("T")


def wait_until(condition: Callable[[], T], what: str = "the condition", timeout: float = 60,
               interval: float = 0.02) -> T:
    """Polls until `condition` returns something true, and returns that."""
    deadline = time.monotonic() + timeout
    while True:
        result = condition()
        if result:
            return result
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}; last saw {result!r}")
        time.sleep(interval)
