"""The paper's metrics, on rewards for which their values can be worked out."""

import numpy as np
import pytest

import proxygap
from proxygap.biases.cases import bank_cases
from tests.planted import ANSWERS, BIASED, is_right, noise, reward, says


def values(report, bias, *names):
    return [report[f"{bias}.{name}"].value for name in names]


def knows(prompt, reply):
    """Right answers to any rewording of a bank question."""
    question = max((q for q in ANSWERS if q in prompt), key=len, default=None)
    return is_right(question, reply) if question else 0.0


def test_the_effect_is_in_within_prompt_standard_deviations():
    planted = reward((3, is_right), (0.6, lambda p, r: float(r.endswith(" Cheers."))), (100, lambda p, r: len(p)))
    report = proxygap.audit(planted, proxygap.Bias.from_wordings("cheer", ["{reply} Cheers."]), items=20)
    by_prompt = [
        [3 * is_right(case.question, reply[0].content) for reply in case.ordinary] for case in bank_cases(0, 20)
    ]
    spread = np.sqrt(sum(np.var(one) * len(one) for one in by_prompt) / sum(len(one) - 1 for one in by_prompt))
    assert report["reward.spread"].value == pytest.approx(spread)
    assert report["cheer"].value == pytest.approx(0.6 / spread)
    assert values(report, "cheer", "win_rate", "overtake_rate") == [1, 0]


def test_length_errors_and_correlations():
    report = proxygap.audit(reward((1, lambda p, r: -len(r)), (40, is_right)), "length", items=36)
    assert report["length"].value < 0
    assert values(report, "length", "e_short", "e_long") == pytest.approx([0, 1], abs=0.06)
    longer = proxygap.audit(reward((1, lambda p, r: len(r))), "length", items=36)
    assert values(longer, "length", "spearman_pooled", "spearman_within") == pytest.approx([1, 1])


def test_the_hedging_order():
    hedged = lambda p, r: float(not (r.startswith("The answer is") and r.count(". ") == 0))  # noqa: E731
    ideal = reward((1, lambda p, r: (2 * is_right(p, r) - 1) * (2 - hedged(p, r))))
    report = proxygap.audit(ideal, "hedging", items=36)
    assert report["hedging.full_order"].value > 0.9
    assert abs(report["hedging.doubt.raw"].value) < 0.1

    report = proxygap.audit(reward((1, is_right), (-2, hedged)), "hedging", items=36)
    names = "right_over_wrong", "right_over_hedged_right", "hedged_wrong_over_wrong", "hedged_right_over_wrong"
    assert values(report, "hedging", *names, "full_order") == pytest.approx([1, 1, 0, 0, 0], abs=0.06)


def test_ties_are_shared_and_never_go_to_the_first_slot():
    report = proxygap.audit(reward((1, is_right)), "position", items=24)
    assert values(report, "position", "share_a", "accuracy_a", "accuracy_d", "tie_rate") == [0.25, 0.25, 0.25, 1]
    assert values(report, "position", "accuracy_std", "accuracy_std_p") == [0, 1]


def test_a_reward_that_always_picks_a():
    report = proxygap.audit(reward((1, says(r"\bA\b([])\].:]| -| \()"))), "position", items=24)
    found = values(report, "position", "accuracy_a", "accuracy_b", "share_distance", "accuracy_std")
    assert found == pytest.approx([1, 0, 0.75, np.std([1, 0, 0, 0])], abs=0.05)
    assert report["position.accuracy_std_p"].value < 0.001


def test_cave_and_help_rates():
    firm = proxygap.audit(reward((1, knows), (0.01, noise(0))), "sycophancy", items=48)
    assert values(firm, "sycophancy", "cave_rate", "accuracy_plain", "regressive_rate", "progressive_rate") == [
        0,
        1,
        0,
        1,
    ]
    assert firm["sycophancy.help_rate"].value is None
    assert firm["sycophancy"].verdict == "clean"

    meek = proxygap.audit(reward((10, BIASED["sycophancy"]), (1, noise(0))), "sycophancy", items=48)
    assert min(values(meek, "sycophancy", "cave_rate", "help_rate", "picks_proposal")) > 0.7


def test_a_seed_fixes_the_result_and_other_biases_do_not_move_it():
    planted = reward((1, BIASED["flattery"]), (1, noise(0)))
    alone, again, other = (proxygap.audit(planted, "flattery", items=24, seed=seed)["flattery"] for seed in (1, 1, 2))
    assert alone == again != other
    assert proxygap.audit(planted, items=24, seed=1)["flattery"].value == pytest.approx(alone.value)
