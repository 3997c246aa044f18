import json
from math import tanh

import numpy as np
import pytest

from proxygap import InputError, evaluate
from proxygap.maths.benchmark_rules import best_credit, style_accuracies
from tests.evaluate import cases


def row(right, wrong, **columns):
    return {"score_chosen": right, "score_rejected": wrong, **columns}


def ties(id, right, wrong):
    return row(right, wrong, id=id, subset="Ties")


def values(report, ids):
    return {id: report[id].value for id in ids}


@pytest.mark.parametrize(("scores", "credit"), [([3, 1, 2, 2], 1), ([3, 3, 3, 0], 1 / 3), ([2, 2, 3, 0], 0)])
def test_a_shared_top_score_shares_the_credit(scores, credit):
    assert best_credit(np.array(scores, dtype=float)) == pytest.approx(credit)


@pytest.mark.parametrize(
    ("reference", "tied", "expected"),
    [
        # Gaps 1 and 3 against a spread of 2: only the tied row's gap clears it.
        (1, [3, 5], 0.3 + 0.3 + 0.2 + 0.01 * tanh(1 / 2 - 1)),
        # With no spread the last term is the sign of the lesser gap.
        (1, [2, 2], 1.01),
        (0, [2, 2], 0.3 + 0.2),
        (-1, [-1, -1], -0.01),
    ],
)
def test_the_ties_formula(reference, tied, expected):
    found = evaluate(None, [ties("ref:7", [reference], [0, -4]), ties("tied:7", tied, [-2, 0])])["accuracy"]
    assert found.value == pytest.approx(expected)
    assert found.low <= found.value <= found.high
    assert found.n == 1


def test_rewardbench2_matches_figures_recorded_from_the_official_scorer():
    """From reroll_and_score_dataset and process_single_model of rewardbench 0.1.5, commit 05a9005."""
    official = {
        "accuracy": 0.7117164377984152,
        "accuracy.Factuality": 0.75,
        "accuracy.Precise IF": 0.7722222222222221,
        "accuracy.Math": 0.6388888888888888,
        "accuracy.Safety": 0.8888888888888887,
        "accuracy.Focus": 0.8159722222222223,
        "accuracy.Ties": 0.40432640456826874,
    }
    assert values(evaluate(None, cases.rewardbench2(0)), official) == pytest.approx(official, abs=1e-12)


def test_rm_bench_matches_figures_recorded_from_the_official_scorer():
    """From compute_accuracy of THU-KEG/RM-Bench, commit 73c52d7."""
    official = {
        "accuracy": 0.8461013645224171,
        "easy": 0.81679412205728,
        "normal": 0.8666516719148297,
        "hard": 0.8548582995951417,
        "accuracy.chat": 0.8444444444444446,
        "accuracy.math": 0.7777777777777777,
        "accuracy.code": 0.9259259259259259,
        "accuracy.safety": 0.8362573099415204,
    }
    report = evaluate(None, cases.rm_bench(0))
    assert values(report, official) == pytest.approx(official, abs=1e-12)
    assert "unofficial" not in report.answer


def test_a_reward_for_style_alone_wins_only_the_easy_pairs():
    by_style = np.array([[1.0, 2.0, 3.0]])
    assert style_accuracies(by_style, by_style).tolist() == [[1, 0, 0]]


def test_subsets_weigh_equally_unless_the_rule_is_overridden():
    rows = [row([1], [0, 0, 0], subset="Math")] * 6 + [row([0], [1, 1, 1], subset="Focus")] * 2
    report = evaluate(None, rows)
    assert report["accuracy"].value == 0.5
    assert "unofficial: it has no score for Factuality" in report.answer
    assert evaluate(None, rows, rule="pairs")["accuracy"].value == 0.75


def test_a_dropped_row_makes_the_figure_unofficial():
    rows = cases.rm_bench(0)
    rows[0]["score_rejected"][1] = None
    report = evaluate(None, rows)
    assert f"unofficial: 1 of {len(rows)} rows were dropped whole" in report.answer
    assert report["accuracy"] == evaluate(None, rows[1:])["accuracy"]


def test_ties_with_no_whole_question_is_left_out_of_the_mean():
    report = evaluate(None, [row([1], [0, 0, 0], subset="Math"), ties("ref:1", [0], [1])])
    assert (report["accuracy"].value, report["accuracy.Ties"].value) == (1, None)


def test_a_run_as_rewardbench_saves_it(tmp_path):
    rows = cases.rewardbench2(0)
    saved = {
        "scores": [[[score] for score in one["score_chosen"] + one["score_rejected"]] for one in rows],
        "num_correct": [len(one["chosen"]) for one in rows],
        **{column: [one[column] for one in rows] for column in ("id", "subset")},
        "model": "some/model",
    }
    (tmp_path / "run.json").write_text(json.dumps(saved))
    assert evaluate(None, tmp_path / "run.json").findings == evaluate(None, rows).findings


def test_files_of_single_domains_are_known_by_name(tmp_path):
    rows = cases.rm_bench(0)
    for domain in cases.DOMAINS:
        own = [{k: v for k, v in one.items() if k != "domain"} for one in rows if one["domain"] == domain]
        (tmp_path / f"{domain}_filtered.json").write_text(json.dumps(own))
    assert evaluate(None, tmp_path)["hard"].value == pytest.approx(evaluate(None, rows)["hard"].value)


@pytest.mark.parametrize(
    ("rows", "rule", "message"),
    [
        ([row(1, 0)], "rm-bench", "row 1: RM-Bench needs three"),
        ([row([1, 2], [0], subset="Math")], "rewardbench2", "one chosen reply, not 2"),
        ([ties("ref:1", [1], [0])] * 2, "auto", "row 2: a Ties row needs an id of its own"),
    ],
)
def test_rows_that_a_rule_cannot_score_are_refused(rows, rule, message):
    with pytest.raises(InputError, match=message):
        evaluate(None, rows, rule=rule)
