"""The SQL that the manual shows, so that tests can run it."""

import re
import textwrap
from pathlib import Path

from .installation import REPOSITORY


def sql_blocks(page: str | Path, language: str = "sql") -> list[str]:
    """The ```sql blocks of a page, in order. A relative path starts at the repository."""
    blocks = re.findall(rf"^ *```{language} *\n(.*?)^ *```", (REPOSITORY / page).read_text(),
                        re.MULTILINE | re.DOTALL)
    if not blocks:
        raise ValueError(f"{page} has no ```{language} block")
    return [textwrap.dedent(block) for block in blocks]
