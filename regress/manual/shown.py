"""Compares what psql printed with the result tables that a page shows."""

import re

from support import REPOSITORY


def assert_shown(page: str, printed: str, tables: int) -> None:
    """The page shows this many tables, and psql printed each with no further row."""
    shown = re.findall(r"^```\n( .*\n-[-+]*\n(?: .*\n)*)```", (REPOSITORY / page).read_text(), re.M)
    printed = re.sub(r" +\n", "\n", printed)
    assert len(shown) == tables
    assert [table for table in shown if table + "(" not in printed] == [], printed
