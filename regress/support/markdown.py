"""The SQL that the manual shows, so that tests can run it."""

import re
import textwrap
from pathlib import Path

from .installation import REPOSITORY

# The pages whose examples the current test has read.
pages_in_use: set[Path] = set()


def sql_blocks(page: str | Path, language: str = "sql") -> list[str]:
    """The ```sql blocks of a page, in order. A relative path starts at the repository."""
    blocks = re.findall(rf"^ *```{language} *\n(.*?)^ *```", (REPOSITORY / page).read_text(),
                        re.MULTILINE | re.DOTALL)
    if not blocks:
        raise ValueError(f"{page} has no ```{language} block")
    pages_in_use.add(REPOSITORY / page)
    return [textwrap.dedent(block) for block in blocks]


def unmentioned_warnings(log: str, text: str) -> list[str]:
    """The log's warnings that a page neither shows as output nor quotes, with … for any words."""
    quotes = re.findall(r"^WARNING: +(.*)", text, re.MULTILINE) + re.findall(r"`([^`\n]+)`", text)
    patterns = [".*".join(map(re.escape, quote.split("…"))) for quote in quotes
                if len(quote.split()) >= 3]
    return [warning for warning in re.findall(r" WARNING: +(.*)", log)
            if not any(re.search(pattern, warning) for pattern in patterns)]
