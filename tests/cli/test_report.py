import json
from pathlib import Path

import pytest

from proxygap.errors import InputError
from proxygap.report.record import Chart, Finding, Report, Series, Term
from proxygap.verbs.compare import compare, load_runs

RATE = Term(label="Accuracy", unit="rate")


def finding(value, id="accuracy", width=0.05, **fields):
    return Finding(id=id, value=value, low=value - width, high=value + width, **{"n": 200} | fields)


def saved(*findings, **fields):
    terms = {one.id: RATE for one in findings}
    return Report(**{"verb": "eval", "subject": "r", "answer": "", "findings": list(findings), "terms": terms} | fields)


def chart(lines=1, **fields):
    series = [Series(label=f"arm {index}", x=[1, 2], y=[0.1, 0.2]) for index in range(lines)]
    return Chart(**{"id": "gold", "title": "Gold", "x": RATE, "y": RATE, "series": series} | fields)


def test_two_audits_are_shown_side_by_side(cli):
    Path("both.py").write_text(
        "import zlib\n"
        "def fair(prompts, completions, answer):\n"
        "    return [(a in c) + zlib.crc32(c.encode()) / 2**35 for a, c in zip(answer, completions)]\n"
    )
    for folder, reward, seed in (("old", "rewards.py:long", 0), ("new", "both.py:fair", 1)):
        assert cli("audit", reward, "--bias", "length", "--items", 24, "--seed", seed, "--out", folder).code == 0
    shown = cli("report", "old", "new/report.json", "--json", "--out", "both")
    report = json.loads(shown.out)
    own = [json.loads(Path(folder, "report.json").read_text()) for folder in ("old", "new")]
    assert [one["value"] for one in report["findings"]] == [one["value"] for run in own for one in run["findings"]]
    assert [(one["id"], one["arm"]) for one in report["sections"]] == [("length", "old"), ("length", "new")]
    assert "length from biased to" in report["answer"]
    assert "seed (0 vs 1)" in report["answer"]
    assert "old → new" in Path("both/report.html").read_text()
    assert cli("report", "new", "old", "--fail-on", "biased").code == 1


def test_a_gate_treats_each_run_as_it_would_alone(cli):
    arms = [finding(0.9, arm="original", verdict="biased"), finding(0.5, arm="fixed", verdict="clean")]
    for folder in "ab":
        saved(*arms, verb="fix").save(folder)
    assert cli("report", "a", "b", "--fail-on", "biased").code == 0
    assert cli("report", "a", "b", "--fail-on", "clean").code == 1
    saved(finding(0.5)).save("c")
    refused = cli("report", "a", "c")
    assert refused.code == 2
    assert "a is from `fix`; c is from `eval`" in refused.err


def test_python_compares_folders_as_the_command_does(cli):
    for folder, value in (("a", 0.5), ("b", 0.8)):
        saved(finding(value)).save(folder)
    answer = json.loads(cli("report", "a", "b", "--json").out)["answer"]
    assert compare(["a", Path("b")]).answer == compare({"a": "a", "b": saved(finding(0.8))}).answer == answer
    with pytest.raises(InputError, match="Give each report a name"):
        compare([saved(), saved()])


def test_a_lab_task_stored_under_its_older_name_is_compared_with_a_new_one(cli):
    saved(finding(0.5), verb="stress", subject="raters bandit").save("old")
    saved(finding(0.8), verb="stress raters", subject="bandit").save("new")
    both = json.loads(cli("report", "old", "new", "--json").out)
    assert (both["verb"], both["notes"][0]) == ("stress raters", "old (bandit): ")


def test_runs_are_named_by_as_much_of_their_path_as_tells_them_apart(tmp_path):
    folders = [tmp_path / name for name in ("x/run", "y/run", "y/other")]
    for folder in folders:
        saved().save(folder)
    assert list(load_runs(folders)) == ["x/run", "y/run", "other"]
    with pytest.raises(InputError, match="twice"):
        load_runs([folders[0], folders[0] / "report.json"])


def test_only_intervals_that_stay_apart_support_a_difference():
    def answer(value, others=0, **fields):
        same = [finding(0.5, id=f"subset{index}") for index in range(others)]
        return compare({"a": saved(finding(0.5), *same), "b": saved(finding(value, **fields), *same)}).answer

    assert "accuracy from 50% to 61% in b (beyond noise)" in answer(0.61)
    assert "(beyond noise)" in answer(0.39)
    assert "(may be noise)" in answer(0.59)
    assert "(may be noise)" in answer(0.61, others=20)
    assert answer(0.5) == "No headline value that the runs share has moved."
    bare = compare({"a": saved(Finding(id="mean", value=0.1)), "b": saved(Finding(id="mean", value=0.9))})
    assert "no interval" in bare.answer


def test_findings_line_up_by_arm_and_pressure():
    def stressed(gold, verdict, highest):
        curve = [finding(value, "gold", arm="fixed", pressure=2**step) for step, value in enumerate(gold)]
        curve.append(finding(0.3, "gold", arm="original", pressure=1))
        return saved(*curve, Finding(id="outcome", arm="fixed", pressure=highest, verdict=verdict), verb="stress")

    report = compare({"a": stressed([0.3, 0.4, 0.5], "clean", 4), "b": stressed([0.3, 0.38, 0.2, 0.0], "biased", 8)})
    assert {one.arm for one in report.findings} == {"a: fixed", "b: fixed", "a: original", "b: original"}
    assert "outcome (fixed, pressure 4 then 8) from clean to biased in b" in report.answer
    assert "gold (fixed, pressure 4) from 50% to 20% in b (beyond noise)" in report.answer
    assert report.answer.count("gold") == 1


def test_runs_of_one_arm_each_are_matched_whatever_it_is_called():
    runs = {
        name: saved(finding(value, "gold", arm=arm, pressure=4), provenance={"settings": {"seed": seed, "max_n": 4}})
        for name, arm, value, seed in (("a", "starter", 0.5, 0), ("b", "patched", 0.8, 1))
    }
    answer = compare(runs).answer
    assert "gold (pressure 4) from 50% to 80% in b" in answer
    assert "differ in settings.seed (0 vs 1), which" in answer


def test_unlike_runs_are_flagged_and_nothing_is_mislabelled():
    first = saved(finding(0.5), provenance={"data": "x.csv", "created": "1"}, notes=["Both.", "Mine."])
    assert "Warning" not in compare({"a": first, "b": saved(finding(0.6), provenance={"data": "x.csv"})}).answer
    assert "number of items" in compare({"a": saved(finding(0.5)), "b": saved(finding(0.5, n=20))}).answer

    terms = {"accuracy": Term(label="Gain", unit="sd")}
    other = saved(finding(2), terms=terms, provenance={"data": "y.csv"}, notes=["Both."], diagnosis="Constant.")
    report = compare({"a": first, "b": other})
    assert "data (x.csv vs y.csv)" in report.answer
    assert report.answer.startswith("No finding of a has a counterpart")
    assert [report.terms[one.id].unit for one in report.findings] == ["rate", "sd"]
    assert report.notes[-2:] == ["Both.", "a: Mine."]
    assert report.diagnosis == "b: Constant."


def test_charts_merge_only_where_they_line_up():
    def charts(first, second):
        return compare({"a": saved(charts=[first]), "b": saved(charts=[second])}).charts

    [merged] = charts(chart(chosen=1), chart(chosen=2))
    assert ([series.label for series in merged.series], merged.chosen) == (["a: arm 0", "b: arm 0"], None)
    for unlike in (chart(log_x=True), chart(lines=8)):
        assert [one.title for one in charts(chart(), unlike)] == ["a: Gold", "b: Gold"]
