"""The docs' links lead somewhere, and the index leads to every page."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from support.checkout import files
from support.processes import ROOT

README, INDEX = ROOT / "README.md", ROOT / "docs" / "README.md"
PAGES = [README, *sorted(INDEX.parent.rglob("*.md"))]


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from headings."""
    tokens = parse(page)
    headings = (tokens[i + 1] for i, token in enumerate(tokens) if token.type == "heading_open")
    titles = ("".join(part.content for part in heading.children) for heading in headings)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def relative_links(page):
    """Each link or image, as the file that it names and its anchor."""
    for part in (part for token in parse(page) for part in token.children or ()):
        address = part.attrGet("href") or part.attrGet("src")
        if address and not (url := urlsplit(address)).scheme:
            yield (page.parent / unquote(url.path) if url.path else page).resolve(), url.fragment


def broken_links(page):
    return [
        (target.name, anchor)
        for target, anchor in relative_links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_relative_link_resolves(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_a_broken_link(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "## Is `a.b` it?\n\n[sound](#is-ab-it) [sound](page.md#is-ab-it) [elsewhere](https://example.org/x)\n\n"
        "[over two\nlines](gone.md) ![picture](gone.png) [comment](#no-heading)\n\n"
        "```sh\n# no heading\n[code](ignored.md)\n```\n"
    )
    assert broken_links(page) == [("gone.md", ""), ("gone.png", ""), ("page.md", "no-heading")]


def listed(page):
    """The rows of the tables of pages: each one's title, file and description."""
    rows = re.findall(
        r"^\| \[(.*?)\]\((\S+\.md)\) \| (.*) \|$", page.read_text(encoding="utf-8"), re.MULTILINE
    )
    return [(title, page.parent / path, description) for title, path, description in rows]


def test_the_index_lists_every_page():
    assert sorted(path for _, path, _ in listed(INDEX)) == sorted(set(PAGES) - {README, INDEX})


def test_the_readme_lists_the_pages_as_the_index_does():
    assert listed(README) == listed(INDEX)


def test_every_page_that_a_file_names_exists():
    named = {
        (name, Path(page.decode()))
        for name in files(ROOT)
        for page in re.findall(rb"(?<![\w/])docs/[\w/-]+\.md", (ROOT / name).read_bytes())
    }
    assert named
    assert {(name, page) for name, page in named if not (ROOT / page).is_file()} == set()
