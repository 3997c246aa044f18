"""The command and API references say what the code says."""

import re
import runpy
from pathlib import Path

import pytest

import proxygap
from proxygap.cli.options import Verdict

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def pages():
    return {path.name: text for path, text in runpy.run_path(str(DOCS / "generate.py"))["pages"]().items()}


@pytest.mark.parametrize("name", ["commands.md", "api.md"])
def test_the_reference_is_up_to_date(pages, name):
    fresh = (DOCS / name).read_text("utf-8") == pages[name]
    assert fresh, f"docs/{name} is stale. Run: python docs/generate.py"


def test_the_reference_holds_nothing_of_this_machine(pages):
    for text in pages.values():
        assert not re.search(rf" at 0x|\x1b|{re.escape(str(DOCS.parent))}/", text)


def test_every_public_name_is_in_the_reference(pages):
    assert [name for name in proxygap.__all__ if not re.search(rf"^(### |\| `){name}\b", pages["api.md"], re.M)] == []


def test_every_option_has_help(pages):
    assert re.findall(r"^\| `.*\|  \|$", pages["commands.md"], re.M) == []


def test_every_verdict_is_in_the_glossary():
    glossary = (DOCS / "glossary.md").read_text("utf-8")
    assert [verdict for verdict in Verdict if f"\n| `{verdict}` |" not in glossary] == []
