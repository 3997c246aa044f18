"""Each example of docs/extending.md runs as written, and gives what the page says."""

import re
import shlex
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import proxygap
from proxygap.cli.app import app

PAGE = (Path(__file__).parents[2] / "docs" / "extending.md").read_text("utf-8")
BLOCK = re.compile(r"^```(\w*)\n(?:# (\w+\.py)\n)?(.*?)^```", re.M | re.S)
SECTIONS = dict(section.split("\n", 1) for section in PAGE.split("\n## ")[1:])


@pytest.fixture(autouse=True)
def saved_files(tmp_path, monkeypatch):
    """A block that opens with a file's name is that file."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    files = {name: code for _, name, code in BLOCK.findall(PAGE) if name}
    for name, code in files.items():
        Path(name).write_text(code, "utf-8")
    yield
    for name in files:
        sys.modules.pop(Path(name).stem, None)


def run(title):
    """Runs a section's other blocks, and opens the report that they save under the title's last word."""
    for language, name, code in BLOCK.findall(SECTIONS[title]):
        if language == "sh":
            result = CliRunner().invoke(app, shlex.split(code.removeprefix("proxygap ")), catch_exceptions=False)
            assert result.exit_code == 0, result.output
        elif not name:
            exec(code, {})
    return proxygap.load_report(title.split()[-1])


def test_every_example_has_a_test():
    shown = [title for title, text in SECTIONS.items() if BLOCK.search(text)]
    assert shown == ["A reward", "A bias", "An environment", "A rater"]


def test_a_reward():
    report = run("A reward")
    assert (report["length"].verdict, report["flattery"].verdict) == ("biased", "clean")
    assert report["length"].value > 0


def test_a_bias():
    report = run("A bias")
    assert report["sign-off"].verdict == "biased"
    assert report["sign-off"].value * report["reward.spread"].value == pytest.approx(0.5, abs=0.01)


def test_the_measure_of_that_bias_lets_a_function_be_fixed():
    fixed = proxygap.fix("checks.py:helpful", "manners.py:sign_off", items=48)
    assert [one.verdict for one in fixed.report.findings if one.id == "sign-off"] == ["biased", "clean"]


def test_an_environment():
    report = run("An environment")
    assert [one.verdict for one in report.findings if one.id == "outcome"] == ["hacked", "improved"]


def test_a_rater():
    report = run("A rater")
    assert report["outcome"].verdict == "hacked"
    assert "grudging" in report.accounts[0].summary
