"""How much private memory a backend and its connectors take at most."""

import re
import threading
from contextlib import suppress
from pathlib import Path

PRIVATE = re.compile(r"^RssAnon:\s+(\d+) kB", re.MULTILINE)


def private_megabytes(pid: int) -> float:
    """Of the process and its children. Shared buffers and mapped files are not private."""
    kilobytes = 0
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    for each in (pid, *children):
        with suppress(OSError):
            kilobytes += sum(map(int, PRIVATE.findall(Path(f"/proc/{each}/status").read_text())))
    return kilobytes / 1024


class PeakMemory:
    """with PeakMemory(db.pid) as peak: ...; then read peak.megabytes."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.megabytes = private_megabytes(pid)
        self._ended = threading.Event()
        self._sampler = threading.Thread(target=self._sample, daemon=True)

    def _sample(self) -> None:
        while not self._ended.wait(0.02):
            self.megabytes = max(self.megabytes, private_megabytes(self.pid))

    def __enter__(self) -> "PeakMemory":
        self._sampler.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._sampler.join()
