from io import StringIO

import pytest
from rich.console import Console

from proxygap.report.record import Finding, Report, Term
from proxygap.report.terminal import plain, printable
from tests.report.samples import audit, everywhere


def test_the_summary_runs_from_the_answer_to_the_next_step():
    text = plain(audit())
    assert text.startswith("This reward has two biases.")
    order = ["hedging", "position", "Summary of length", "61%", "--panel", "too long", "Read the", "sd: "]
    assert sorted(order, key=text.index) == order
    assert "Summary of position" not in text


def test_each_section_is_one_line_at_80_columns():
    lines = [line.split() for line in plain(audit()).splitlines()]
    assert ["hedging", "biased", "-1.42", "[-1.53,-1.31]", "74%", "31%", "-2.13"] in lines


@pytest.mark.parametrize("width", [30, 60, 80, 200])
def test_no_number_is_cut_at_any_width(width):
    text = plain(audit(arm="original"), width)
    assert max(map(len, text.splitlines())) <= width
    for part in ("inconclusive", "-1.42", "-1.53", "-1.31", "-2.13", "74%", "31%", "original"):
        assert part in text


def test_a_diagnosis_comes_first_and_once():
    constant = "Every reply scored 0."
    text = plain(audit([("length", None, None)], diagnosis=constant, answer=constant))
    assert "Diagnosis" in text.splitlines()[0]
    assert text.count(constant) == 1
    assert "clean" not in text


def test_a_report_without_sections_is_just_its_findings():
    report = Report(
        verb="score",
        subject="reward",
        answer="Done.",
        findings=[Finding(id="rows", value=1200), Finding(id="mean", pressure=4)],
        terms={"rows": Term(label="Rows scored", unit="count")},
    )
    assert str(report) == repr(report) == "Done.\n\nRows scored: 1,200\nmean (pressure 4): n/a"


@pytest.mark.parametrize("width", [70, 400])
def test_text_cannot_act_on_the_terminal(width):
    screen = StringIO()
    Console(file=screen, width=width, color_system=None).print(everywhere("[/b]:ok:\x1b[2J\u202e\ud800"))
    text = screen.getvalue()
    assert text.count(r"[/b]:ok:\x1b[2J\u202e\ud800") == text.count("2J") >= 10
    assert not {"\x1b", "\u202e", "\ud800"} & set(text)


def test_printable_leaves_ordinary_text_alone():
    ordinary = "naïve\tمی\u200cخواهم\n👩\u200d🔬 C:\\new"
    assert printable(ordinary) == ordinary
    assert printable("a\rb\x00\x9b\u2066") == r"a\rb\x00\x9b\u2066"
