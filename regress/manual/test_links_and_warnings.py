"""The manual's links lead somewhere, its examples are run, and their warnings are mentioned."""

import re

from support import REPOSITORY
from support.markdown import unmentioned_warnings

PAGES = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")]


def test_links_lead_to_pages_and_headings_that_exist():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / path if path else page
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M) if linked.is_file() else []
            anchors = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            if not linked.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = (REPOSITORY / "README.md").read_text()
    assert [page.name for page in REPOSITORY.glob("docs/*.md")
            if f"(docs/{page.name})" not in readme] == []


def test_a_test_names_each_page_that_has_examples():
    tests = "".join(test.read_text() for test in REPOSITORY.glob("regress/**/test_*.py"))
    assert [page.name for page in PAGES if "```sql" in page.read_text() and
            not re.search(rf'["/]{page.stem}(\.md)?"', tests)] == []


def test_a_warning_counts_as_mentioned_only_if_its_words_are_on_the_page():
    log = '[1] WARNING:  column "a" is added to t\n[1] WARNING:  table t is gone\n'
    page = 'It warns: `column "…" is added`. See `table t`.'
    assert unmentioned_warnings(log, page) == ["table t is gone"]
    assert unmentioned_warnings(log, "WARNING:  table t is gone") == ['column "a" is added to t']
