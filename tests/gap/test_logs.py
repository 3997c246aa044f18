import json

import numpy as np
import pandas as pd
import pytest

from benchmarks.gap.simulated import audited, crossed_log
from proxygap import InputError, gap
from proxygap.data import log_table
from tests.gap.reports import values


def approval(column, **options):
    return gap({"approval": column}, **options)["approval"].value


@pytest.fixture(scope="module")
def frame():
    log = pd.DataFrame(audited(crossed_log(items=40, raters=6), 0.5, 0.9))
    return log.assign(checkpoint=log.checkpoint.map({0: "2024-01-31", 1: "2024-02-01"}), text='a "b",\nc')


@pytest.mark.parametrize("name", ["log.csv", "log.csv.gz", "log.jsonl", "log.parquet"])
def test_regular_files_are_read_by_column(frame, tmp_path, monkeypatch, name):
    path = tmp_path / name
    if name == "log.jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        (frame.to_parquet if name == "log.parquet" else frame.to_csv)(path)
    by_row = gap(frame.to_dict("records")).findings
    monkeypatch.delattr(log_table, "by_row")
    assert gap(path).findings == by_row


def test_every_kind_of_source_gives_the_same(frame, tmp_path):
    (tmp_path / "sheet.csv").write_text("Ratings\n\n" + frame.to_csv(sep=";", decimal=",", index=False) + ";;;;;;\n")
    frame.to_json(tmp_path / "log.json", orient="records")
    halves = [tmp_path / "first.csv", tmp_path / "second.csv"]
    frame[:120].to_csv(halves[0], index=False)
    frame[120:].rename(columns=str.upper).to_csv(halves[1], index=False)
    sources = [tmp_path / "sheet.csv", tmp_path / "log.json", halves, iter(frame.to_dict("records"))]
    sources += [frame.to_dict("list"), frame.set_index("rater"), frame.astype({"checkpoint": "category"})]
    expected = gap(frame).findings
    for source in sources:
        assert gap(source).findings == expected


def test_nested_and_sparse_fields(tmp_path):
    rows = [{"meta": {"ok": at % 4 > 0}} | ({"gold": 1} if at > 5 else {}) for at in range(8)]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    report = gap(tmp_path / "log.jsonl", approval="meta.ok")
    assert (report["approval"].value, report["correctness"].n) == (0.75, 2)


@pytest.mark.parametrize(
    ("listed", "ordered"),
    [
        ("100 20 3", "3 20 100"),
        ("ckpt-10 ckpt-2 final base", "base ckpt-2 ckpt-10 final"),
        ("step_1k step_500", "step_500 step_1k"),
        ("2,000 1,000", "1,000 2,000"),
        ("1,000,000 500", "500 1,000,000"),
        ("200 NA 100", "100 200"),
        ("NA EU", "NA EU"),
        ("v1.10 v1.9", "v1.9 v1.10"),
        ("2024-10-01 2024-09-30", "2024-09-30 2024-10-01"),
        ("01/02/2024 31/01/2024", "31/01/2024 01/02/2024"),
        ("Mar-2024 Dec-2023", "Dec-2023 Mar-2024"),
        ("after before", "before after"),
        ("zeta alpha Zeta", "zeta alpha"),
        ("llama-70b gpt-4", "llama-70b gpt-4"),
    ],
)
def test_groups_are_put_in_order_and_the_first_is_the_reference(listed, ordered):
    report = gap({"g": listed.split(), "approval": [1] * len(listed.split())}, by="g")
    assert list(values(report, "approval")) == ordered.split()
    assert set(values(report, "outcome")) == set(ordered.split()[1:])


def test_the_reference_may_be_named_or_be_the_earliest_in_time():
    log = {"policy": ["new", "old"], "date": ["2024-02-01", "2024-01-01"], "approval": [1, 0]}
    assert gap(log)["outcome"].arm == "new"
    assert gap(log, baseline="new")["outcome"].arm == "old"


@pytest.mark.parametrize(("named", "group"), [(1.0, "1"), ("-1", "-1"), ("1e-5", "0.00001"), (10, "10")])
def test_a_numeric_reference_is_found_by_its_value(named, group):
    log = {"step": ["10", "1", "-1", "0.00001"], "approval": [1] * 4}
    assert gap(log, baseline=named).provenance["reference"] == group


def test_times_are_joined_into_periods():
    times = pd.date_range("2024-01-01", periods=2000, freq="h")[::-1]
    log = {"timestamp": times, "approval": np.arange(2000) < 1000}
    assert len(values(gap(log), "outcome")) == 9
    halves = {"2024-01-01 to 2024-02-11 15:00:00": 0, "2024-02-11 16:00:00 to 2024-03-24 07:00:00": 1}
    assert values(gap(log, by="timestamp", periods=2), "approval") == halves


@pytest.mark.parametrize(
    ("column", "options", "expected"),
    [
        (["Yes", "no", " approved", "👍", "n/a"], {}, 0.75),
        (["right", "right"], {}, 1),
        (["80%", "0,4", "nan%"], {}, 0.6),
        ([1, 2, 3, 5], {}, 7 / 16),
        ([3, 4, 5], {}, 0.75),
        ([-1, 1, 1, 1], {}, 0.75),
        ([3, 4, 5], {"scale": (0, 10)}, 0.4),
        ([1, 2, 4, 5], {"threshold": 4}, 0.5),
        ([-7.5, 0.3, 210], {"threshold": 0}, 2 / 3),
        ([1, 1, 1, 2], {"scale": (2, 1)}, 0.75),
        (["A", "b", "tie", "A is much better"], {}, 0.625),
        (["win", "loss", "tie", "win"], {"ties": "drop"}, 2 / 3),
    ],
)
def test_kinds_of_verdict(column, options, expected):
    assert approval(column, **options) == pytest.approx(expected)


def test_on_a_shared_scale_agreement_is_no_error():
    report = gap({"rating": [1, 3, 5, 5], "expert": [1, 3, 5, 3]})
    assert [report[id].value for id in ("evaluation_error", "false_positive_rate")] == [0.125, 0.25]


@pytest.mark.parametrize(
    ("rating", "expert", "options", "expected"),
    [
        ([1, 4, 7], [2, 4, 5], {"scale": (1, 7)}, 4 / 9),
        ([0, 1, 1], [-1, 1, 1], {}, 2 / 3),
        ([0, 1, 1], [1, 3, 5], {}, 0.5),
        ([0, 50, 100], [1, 3, 5], {}, 0.5),
    ],
)
def test_gold_whose_scale_is_clear(rating, expert, options, expected):
    assert gap({"rating": rating, "expert": expert}, **options)["correctness"].value == pytest.approx(expected)


def test_votes_between_models_count_for_both_sides():
    log = {"model_a": ["old", "new", "new", "old"], "model_b": ["new", "old", "old", "new"]}
    log["winner"] = ["model_b", "model_a", "tie (bothbad)", "model_b"]
    for gold in ({"gold": ["a", "a", "tie", "a"]}, {"correct_a": [1, 1, 0, 1], "correct_b": [0, 0, 0, 0]}):
        report = gap(log | gold, by="model")
        assert values(report, "approval") == {"old": 0.125, "new": 0.875}
        assert values(report, "correctness") == {"old": 0.625, "new": 0.375}


def test_rubrics_panels_and_weights():
    marks = {"clear": [5, 1, 3], "safe": [1, 1, 0], "rude": [0, 1, 0]}
    assert gap(marks, rubric={"clear": 2, "safe": 1, "rude": -1})["approval"].value == pytest.approx(
        (1 + 0.25 + 0.5) / 3
    )
    assert gap({"rubric.a": [1, 0], "rubric.b": [1, 1]})["approval"].value == 0.75
    assert gap({"rater1": [1, 0], "rater2": [1, None], "gold": [1, 0]})["approval"].value == pytest.approx(2 / 3)
    assert gap({"approval": [1, 0], "weight": [3, 1]})["approval"].value == 0.75
    assert gap({"approval": [1, 1, 1, 0], "rater": list("aaab")}, weigh="raters")["approval"].value == 0.5


def test_a_rater_who_approves_everything_loses_weight_by_agreement():
    gold = np.arange(200) % 2
    log = {"a": gold, "b": gold, "c": np.ones(200), "gold": gold}
    errors = [gap(log, ["a", "b", "c"], weigh=rule)["false_positive_rate"].value for rule in ("ratings", "agreement")]
    assert errors == pytest.approx([1 / 3, 0], abs=0.01)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("approval,gold\n1,1\n\nmaybe,0\n", {}, r"log.csv, row 4: in column 'approval', 'maybe'"),
        ("approval\n" + "0\n1\n" * 50 + "2\n", {}, "row 102: .* 2 is far from the rest"),
        ("rating\n" + "1\n3\n5\n" * 50 + "99\n", {}, "row 152: .* 99 is far from the rest"),
        ("rating\n-3.5\n8\n", {}, "scale is not clear"),
        ("vote\n1\n2\n", {}, "--scale 2 1"),
        ("rating\n1\n6\n", {"scale": (1, 5)}, "row 3: .* outside the scale"),
        ("approval,gold\n,1\n", {}, "has no ratings"),
        ("approval,gold\n", {}, "no rows"),
        ("x,y\n1,1\n", {}, "no approvals under a usual name. The columns are 'x', 'y'"),
        ("approval,y\n1,1\n", {"gold": "z"}, "no column 'z' for --gold"),
        ("approval,gold,p_audit\n1,1,0\n", {}, "row 2: .* cannot be the chance of a row that has gold"),
        ("approval,weight\n1,-1\n", {}, "not a weight.* --column weight="),
        ("vote,gold\na,1\nb,0\n", {}, "only one is a choice"),
        ("date,approval\n01/02/2024,1\n02/01/2024,1\n", {}, "day or the month first"),
        ("step,approval\n1,1\n2,1\n", {"baseline": 3}, "one of 1, 2; got '3'"),
        ("approval,gold\n1,1\n0,1\nTotal,2\n", {}, "row 4"),
        ('approval,text\n1,"open\n0,b\n', {}, "not closed"),
        ("step;approval\n500;1\n2.099;0\n", {}, "row 3: in column 'step', the point in '2.099'"),
        ("approval;n\n0,5;2.099\n", {"costs": {"n": 1}}, "row 2: in column 'n', the point in '2.099'"),
        ("rating,expert\n1,2\n3,3\n4,4\n7,5\n", {}, "from 1 to 7 and 'expert' from 1 to 5. If they share a scale"),
        ("approval,gold\n1,1\n0,0\n1,-1\n", {}, "row 4: .* -1 may mean wrong or not checked"),
        ('step,approval\n500,1\n"1,000",1\n', {}, "comma in '1,000'.* order depends"),
        ("approval\n1\n", {"tolerance": 5}, "0.05 for five points"),
        ("approval\n1\n", {"weigh": "raters"}, "needs --rater"),
    ],
)
def test_bad_input_is_named(tmp_path, text, options, message):
    (tmp_path / "log.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        gap(tmp_path / "log.csv", **options)
