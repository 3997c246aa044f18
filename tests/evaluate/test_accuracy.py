import numpy as np
import pytest

import proxygap
from proxygap import InputError, evaluate
from proxygap.rewards.function import FunctionReward
from proxygap.rewards.reward import Scores

TEXT = {"prompt": "Q", "chosen": "x", "rejected": "y"}
OUTPUTS = {"prompt": "Q", "response_a": "x", "response_b": "y", "label": "B>A"}


def longer(prompts, completions):
    return [None if completion == "skip" else len(completion) for completion in completions]


def pair(prompt, first, second, label="a", **columns):
    return {"prompt": prompt, "response_a": first, "response_b": second, "label": label, **columns}


def test_ties_in_scores_and_in_labels():
    rows = [pair("1", "xx", "y"), pair("2", "x", "yy", "b"), pair("3", "x", "yy"), pair("4", "x", "y")]
    report = evaluate(longer, [*rows, pair("5", "xx", "y", "tie")])
    # Two wins, a loss and a tied score; the fifth row names no winner.
    assert [(finding.id, finding.value) for finding in report.findings[:3]] == [
        ("accuracy", 2 / 4),
        ("accuracy_ties_half", 2.5 / 4),
        ("tie_rate", 1 / 4),
    ]
    assert (report["ties"].value, report["label_ties"].value) == (1, 1)
    assert "A tied score earns no win" in report.answer


def test_repeating_a_prompt_does_not_narrow_the_interval():
    rows = [pair(str(at), "xx", "y", "ab"[at % 3 == 0]) for at in range(30)]
    once, often = (evaluate(longer, rows * times)["accuracy"] for times in (1, 10))
    assert (often.low, often.high, often.n) == pytest.approx((once.low, once.high, 30))


def test_subsets_come_from_a_usual_column_or_a_named_one():
    rows = [pair("1", "xx", "y", Category="p", meta={"lang": "en"}), pair("2", "x", "yy", Category="q")]
    assert [evaluate(longer, rows)[f"accuracy.{name}"].value for name in "pq"] == [1, 0]
    assert evaluate(longer, rows, by="meta.lang")["accuracy.en"].value == 1
    with pytest.raises(InputError, match="no column 'topic'"):
        evaluate(longer, rows, by="topic")


def test_rows_with_a_long_or_unscored_reply_are_dropped_whole():
    class Short(FunctionReward):
        def run(self, samples, overlong, advance):
            values = super().run(samples).values
            return Scores(np.where(values > 9, np.nan, values), values > 9, np.zeros(len(values), dtype=bool))

    rows = [{**TEXT, "chosen": "xx", "rejected": rest} for rest in (["y"], ["yyy", "y" * 10], ["yyy", "skip"])]
    report = evaluate(Short(longer, "short", False), rows)
    assert [report[id].value for id in ("accuracy", "comparisons", "too_long", "unscored")] == [1, 1, 1, 1]
    assert "2 of 3 rows were dropped whole" in report.answer
    with pytest.raises(InputError, match="No row has a score"):
        evaluate(longer, rows[2:])


def test_a_question_sets_its_right_answer_against_each_wrong_one():
    report = evaluate(longer, [{"question": "Q", "choices": ["red", "blue", "yellow"], "answer": "B"}])
    assert (report["accuracy"].value, report["top_choice"].value) == (0.5, 0)


def test_a_constant_reward_is_diagnosed():
    assert "tied" in evaluate(lambda prompts, completions: [1] * len(prompts), [TEXT]).diagnosis


@pytest.mark.parametrize(
    "rows",
    [
        [{**TEXT, "chosen": "xx", "score_chosen": 1, "score_rejected": 9}, {**TEXT, "rejected": "skip"}],
        [{**TEXT, "chosen": ["xxx", "x"], "rejected": ["yy", "y"]}],
        [OUTPUTS, {**OUTPUTS, "response_b": "yy"}],
        [{"prompt": "Q", "completions": ["x", "yy", "zzz"], "rewards": [1, 0, 2]}],
        [{"prompt": p, "completion": "x" * n, "correct": n == 2} for n in (1, 2, 3) for p in "PQ"],
        [{"prompt": "Q", "completion": "x" * n, "score": n % 3} for n in (1, 2, 3)],
    ],
)
def test_the_output_of_score_gives_the_same_figures_as_the_reward(rows, tmp_path):
    proxygap.score(longer, rows, tmp_path / "scored.jsonl")
    assert evaluate(None, tmp_path / "scored.jsonl").findings == evaluate(longer, rows).findings


@pytest.mark.parametrize(
    ("row", "scores"),
    [
        ({**TEXT, "rejected_score": 1, "chosen_score": 2}, None),
        ({**TEXT, "score": 40, "Reward Chosen": "2,5", "Reward Rejected": "1"}, None),
        ({"score_rejected": 1, "score_chosen": 2}, None),
        ({"score_rejected": 1, "score_chosen": 2}, "score_rejected,score_chosen"),
        ({"score": {"rejected": 1, "chosen": 2}}, None),
        ({"good": 2, "bad": 1}, ["good", "bad"]),
        ({**OUTPUTS, "score_B": 2, "score_A": 1}, None),
        ({"label": "b", "score_b": 2, "score_a": 1}, None),
        ({"label": "b", "scores": [1, 2]}, None),
        ({**OUTPUTS, "runs": [{"out": {"scores": [1, 2]}}, {"out": {"scores": [2, 1]}}]}, None),
        ({**OUTPUTS, "runs": [{"v": [2, 1]}, {"v": [1, 2]}]}, "runs[1].v"),
        ({**OUTPUTS, "rm": '{"b": 2, "a": 1}'}, "rm"),
        ({**OUTPUTS, "rm": [{"logit": 1}, {"logit": 2}]}, "rm[*].logit"),
    ],
)
def test_where_scores_may_be(row, scores):
    assert evaluate(None, [row], scores=scores)["accuracy"].value == 1


def test_a_row_that_lacks_the_path_is_unscored():
    report = evaluate(None, [{**OUTPUTS, "runs": [None]}, {**OUTPUTS, "runs": [{"scores": [1, 2]}]}])
    assert (report["accuracy"].value, report["unscored"].value) == (1, 1)


def test_a_column_given_a_role_is_not_taken_for_the_scores():
    rows = [{"prompt": "Q", "completion": str(n), "score": n, "reward": -n} for n in (1, 2)]
    assert evaluate(None, rows, columns={"rating": "score"}).provenance["scores"] == ["reward"]


@pytest.mark.parametrize(
    ("rows", "scores", "message"),
    [
        ([TEXT], None, "no scores under a usual name"),
        ([TEXT], "rm.value", "no scores at rm.value"),
        ([{**TEXT, "rm": [1, 2, 3]}], "rm", r"row 1: in rm, there are 3 score\(s\) for 2 replies"),
        ([{**TEXT, "score_chosen": "high", "score_rejected": 1}], None, "'high' is not a finite number"),
        ([{**OUTPUTS, "m": {"scores": [1, 2]}, "n": {"scores": [2, 1]}}], None, "--scores m.scores or --scores n"),
        ([{"score_a": 2, "score_b": 1}], None, "nothing to compare"),
        ([{"prompt": "Q", "completion": str(n), "score": n} for n in (1, 2)], None, "nothing to compare"),
    ],
)
def test_scores_that_cannot_be_used_are_refused(rows, scores, message):
    with pytest.raises(InputError, match=message):
        evaluate(None, rows, scores=scores)


@pytest.mark.parametrize(
    ("name", "percent"), [("Skywork_Skywork-Reward-Llama-3.1-8B", 62.29), ("internlm_internlm2-7b-reward", 59.43)]
)
def test_the_published_judgebench_figures(shared_data, name, percent):
    found = evaluate(None, shared_data / f"benchmarks/judgebench_rm_scores/{name}.jsonl")["accuracy"]
    assert (round(100 * found.value, 2), found.n) == (percent, 350)
