"""The SQL that the manual shows, so that tests can run it."""

import re
import textwrap
from pathlib import Path

from .installation import REPOSITORY

SQL_BLOCK = re.compile(r"^ *```sql *\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def sql_blocks(page: str | Path) -> list[str]:
    """The ```sql blocks of a page, in order. A relative path starts at the repository."""
    blocks = SQL_BLOCK.findall((REPOSITORY / page).read_text())
    if not blocks:
        raise ValueError(f"{page} has no ```sql block")
    return [textwrap.dedent(block) for block in blocks]
