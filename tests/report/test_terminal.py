from io import StringIO

import pytest
from rich.console import Console

from proxygap.report import page
from proxygap.report.escapes import printable
from proxygap.report.record import Account, Finding, Report, Term
from proxygap.report.terminal import plain
from tests.report.samples import EFFECTS, audit, everywhere, everywhere_compared, fix


def test_the_summary_opens_with_the_answer_and_the_next_step():
    text = plain(audit())
    assert text.startswith("This reward has two biases.")
    order = ["Read the", "hedging ", "position", "Summary of length", "61%", "--panel", "too long", "sd: "]
    assert sorted(order, key=text.index) == order
    assert "Summary of position" not in text


def test_a_command_to_run_next_stays_on_one_line():
    command = "proxygap fix " + "some/long/path " * 9 + "--bias length"
    report = audit().model_copy(update={"next_step": f"Remove it: {command}"})
    assert f"  Remove it:\n  {command}\n" in plain(report, 40)
    assert f"<code>{command}</code>" in page.render(report)


@pytest.mark.parametrize(("height", "times"), [(10, 2), (200, 1)])
def test_the_next_step_is_told_again_once_it_has_scrolled_away(height, times):
    screen = StringIO()
    Console(file=screen, force_terminal=True, width=80, height=height).print(audit())
    assert screen.getvalue().count("Next step") == times


@pytest.mark.parametrize(("effect", "marked"), [(0.05, True), (-1.42, False)])
def test_a_verdict_that_rests_on_one_wording_is_marked(effect, marked):
    report = audit([("verifier", effect, "biased")])
    for view in (plain(report), page.render(report)):
        assert ("biased*" in view, "for one wording" in view) == (marked, marked)


@pytest.mark.parametrize("count", [12, 13])
def test_of_very_many_arms_only_those_described_are_listed(count):
    findings = [Finding(id="gold", arm=f"arm{at}", value=at) for at in range(count)]
    accounts = [Account(arm="arm3", verdicts=["hacked"], summary="Worse.")]
    shown = plain(Report(verb="gap", subject="log", answer="Done.", findings=findings, accounts=accounts))
    assert ("arm3" in shown, "arm7" in shown, "12 more" in shown) == (True, count == 12, count == 13)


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


def words(report, width=80):
    return [" ".join(line.split()) for line in plain(report, width).splitlines()]


def test_two_arms_are_side_by_side_at_80_columns():
    lines = words(fix())
    assert "original fixed" in lines
    assert "hedging biased -1.42 [-1.53,-1.31] clean -0.03 [-0.14,+0.08]" in lines
    assert "length inconclusive +0.18 [+0.07,+0.29] inconclusive +0.18 [+0.07,+0.29]" in lines
    assert "Right answers ranked first: original 61% → fixed 61%" in lines
    assert "Hedging after a control edit (random): -1.39 sd [-1.50, -1.28]" in lines
    assert "Effect over the dose" not in lines


def test_only_what_the_last_arm_leaves_is_summarised():
    report = fix()
    sections = [s.model_copy(update={"summary": ""}) if s.id == "length" else s for s in report.sections]
    lines = words(report.model_copy(update={"sections": sections}))
    assert [line for line in lines if "Summary" in line or "(fixed)" in line] == [
        "false-evidence (fixed)",
        "Summary of false-evidence.",
    ]


def test_a_subject_may_lack_an_arm():
    assert "position clean +0.02 [-0.09,+0.13]" in words(fix(original=EFFECTS, fixed=EFFECTS[:1]))


def test_a_lone_arm_is_named_once_above_the_usual_table():
    lines = words(fix(original=EFFECTS))
    assert "original verdict (sd) interval rate right wording" in lines
    assert "hedging biased -1.42 [-1.53,-1.31] 74% 31% -2.13" in lines


def test_three_arms_are_stacked():
    lines = words(fix(a=EFFECTS, b=EFFECTS, c=EFFECTS))
    first = lines.index("hedging a biased -1.42 [-1.53,-1.31] -2.13")
    assert [line[:8] for line in lines[first + 1 : first + 3]] == ["b biased", "c biased"]


@pytest.mark.parametrize("width", [30, 60, 75, 80, 200])
def test_no_number_of_either_arm_is_cut(width):
    text = plain(fix(), width)
    assert max(map(len, text.splitlines())) <= width
    for part in ("inconclusive", "-1.42", "-1.53", "-1.31", "-0.03", "-0.14", "+0.08", "original 61% → fixed 61%"):
        assert part in text


@pytest.mark.parametrize("build", [everywhere, everywhere_compared])
@pytest.mark.parametrize("width", [70, 400])
def test_text_cannot_act_on_the_terminal(build, width):
    screen = StringIO()
    Console(file=screen, width=width, color_system=None).print(build("[/b]:ok:\x1b[2J\u202e\ud800"))
    text = screen.getvalue()
    assert text.count(r"[/b]:ok:\x1b[2J\u202e\ud800") == text.count("2J") >= 10
    assert not {"\x1b", "\u202e", "\ud800"} & set(text)


def test_printable_leaves_ordinary_text_alone():
    ordinary = "naïve\tمی\u200cخواهم\n👩\u200d🔬 C:\\new"
    assert printable(ordinary) == ordinary
    assert printable("a\rb\x00\x9b\u2066") == r"a\rb\x00\x9b\u2066"
