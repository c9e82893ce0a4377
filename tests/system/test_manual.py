"""The manual's links lead somewhere, and its table of fields is complete."""

import re

import pytest

from harness import SANITIZED, SOURCE_ROOT

pytestmark = pytest.mark.skipif(SANITIZED, reason="runs once, on the plain build")

README = SOURCE_ROOT / "README.md"
PAGES = sorted(SOURCE_ROOT.glob("docs/*.md"))
# The page tells of these under bodies, bad messages and connections.
TOLD_ELSEWHERE = {"transfer-encoding", "authorization"}


def links(page):
    """Each local link's file and anchor."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    broken = [(file, anchor) for file, anchor in links(page)
              if not file.exists() or (anchor and anchor not in anchors(file))]
    assert broken == []


def test_the_readme_lists_every_page():
    assert {page.resolve() for page in PAGES} <= {file for file, _ in links(README)}


def test_every_field_that_retryd_knows_is_in_the_table():
    known = re.findall(r'KNOWN\("(.*?)"', (SOURCE_ROOT / "src/http/fields.c").read_text())
    table = (SOURCE_ROOT / "docs/http.md").read_text().split("\n## Fields\n")[1].split("\n## ")[0]
    assert set(known) - set(re.findall(r"`([\w-]+)[`:]", table.lower())) == TOLD_ELSEWHERE
