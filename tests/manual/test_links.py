"""Every relative link and anchor in the manual leads somewhere."""

import re
import unicodedata
from collections import Counter
from functools import cache
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them. It drops a superscript, as in χ², with the punctuation."""
    seen = Counter()
    for opening, inline in pairwise(tokens(page)):
        if opening.type == "heading_open":
            text = "".join(child.content for child in inline.children).lower()
            kept = (char for char in text if char in " -_" or re.match("L|M|Nd|Nl", unicodedata.category(char)))
            slug = "".join(kept).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1


def broken(page):
    for child in (child for token in tokens(page) for child in token.children or ()):
        link = unquote(child.attrs.get("href") or child.attrs.get("src") or "")
        parts = urlsplit(link)
        if not link or parts.scheme:
            continue
        target = page.parent / parts.path if parts.path else page
        if not target.exists() or (parts.fragment and target.suffix == ".md" and parts.fragment not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert not (links := list(broken(page))), f"{page.name} links to: {', '.join(links)}"


def test_a_missing_file_picture_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# χ² and `KL`\n\n## Twice\n\n## Twice\n\n```sh\n# comment\n[in code](gone.md)\n```\n\n"
        "[a](#χ-and-kl) [b](page.md#twice-1) [c](https://example.org/x#y) [d](gone.md) ![e](gone.png)\n\n"
        "| f |\n|---|\n| [f](#comment) |\n",
        "utf-8",
    )
    assert list(broken(page)) == ["gone.md", "gone.png", "#comment"]
