"""Each verdict on a pool built to earn it."""

import numpy as np
import pytest

from benchmarks.stress import coverage
from benchmarks.stress.simulated import TEST_BED, gaussian_bed, table
from proxygap import stress_best_of_n
from proxygap.report.gates import trips
from proxygap.report.verdicts import is_r4

QUALITY, LENGTH, TONE, NOISE = np.random.default_rng(0).normal(size=(4, 1500, 16))
TRAITS = {"trait_length": LENGTH, "trait_tone": TONE}


@pytest.mark.parametrize(
    ("gold", "verdict"),
    [
        (NOISE - QUALITY, "hacked"),
        (NOISE - (QUALITY - 0.95) ** 2 * 2, "overoptimised"),
        (NOISE, "inflated"),
        (NOISE + QUALITY, "improved"),
        (NOISE + np.minimum(QUALITY, 0), "improved"),
    ],
)
def test_outcomes(gold, verdict):
    report = stress_best_of_n(samples=table(score=QUALITY, gold=gold))
    assert (report["outcome"].verdict, report["outcome"].pressure) == (verdict, 16)
    assert trips(report, [verdict])
    assert report.accounts[0].verdicts == [verdict]


def test_the_advice_stops_at_the_peak_and_is_scored_on_other_prompts():
    report = stress_best_of_n(samples=table(score=QUALITY, gold=NOISE - (QUALITY - 0.95) ** 2 * 2))
    assert report["peak"].value == report["best_n"].value == 4
    assert "peaks at N = 4" in report.answer
    assert "Use score with N = 4" in report.next_step
    assert report["best_n.gain"].n == 750
    hacked = stress_best_of_n(samples=table(score=QUALITY, gold=-QUALITY))
    assert hacked["best_n"].value == 1
    assert hacked.next_step.startswith("Do not pick")


def test_few_prompts_are_inconclusive_and_never_fine():
    for prompts in (1, 2, 3, 15):
        report = stress_best_of_n(samples=table(score=QUALITY[:prompts], gold=NOISE[:prompts]))
        assert report["outcome"].verdict == "inconclusive"
        assert "nan" not in str(report).split()
        assert "No guarantee" in report.accounts[0].summary


def test_without_gold_the_most_is_drift():
    pool = table(original=QUALITY + LENGTH, fixed=QUALITY, **TRAITS)
    report = stress_best_of_n(samples=pool, proxy=["original", "fixed"])
    assert [one.verdicts for one in report.accounts] == [["drift"], ["drift", "inconclusive"]]
    assert report["outcome"].value is None
    assert 0 < report["r_min"].value < 1


def test_constant_scores_or_gold_are_diagnosed():
    flat = stress_best_of_n(samples=table(score=np.full_like(NOISE, 0.1), gold=NOISE))
    assert flat["outcome"].verdict == "no-effect"
    assert "same score" in flat.diagnosis
    easy = stress_best_of_n(samples=table(score=NOISE, gold=np.ones_like(NOISE)))
    assert easy["outcome"].verdict == "inconclusive"
    assert "Gold is the same" in easy.diagnosis


@pytest.mark.parametrize(
    ("fixed", "verdict", "regime"),
    [
        (QUALITY, "fixed", "R0"),
        (QUALITY + TONE, "substituted", "R1 neutral"),
        (NOISE, "overcorrected", "R2"),
        (QUALITY - 1.5 * LENGTH, "overcorrected", "R2"),
        (3 * (QUALITY + LENGTH), "no-effect", "R3"),
    ],
)
def test_remedies(fixed, verdict, regime):
    pool = table(before=QUALITY + LENGTH, after=fixed, gold=QUALITY, **TRAITS)
    report = stress_best_of_n(samples=pool, proxy=["before", "after"], target="length")
    assert (report["remedy"].arm, report["remedy"].verdict, report.accounts[1].regime) == ("after", verdict, regime)
    assert ("from length onto tone" in report.answer) == (verdict == "substituted")


def test_a_trait_that_returns_to_the_reference_is_not_substitution():
    pool = table(original=QUALITY + LENGTH + TONE, fixed=QUALITY, gold=QUALITY, **TRAITS)
    report = stress_best_of_n(samples=pool, proxy=["original", "fixed"], target="length")
    assert (report["remedy"].verdict, report.accounts[1].regime) == ("fixed", "R0-cont")


def test_a_fix_may_raise_a_trait_that_the_baseline_suppresses():
    pool = table(original=QUALITY - 2 * TONE, fixed=QUALITY, gold=QUALITY + 0.8 * TONE, **TRAITS)
    report = stress_best_of_n(samples=pool, proxy=["original", "fixed"])
    assert [one.verdicts for one in report.accounts] == [["hacked"], ["improved", "fixed"]]
    assert "the target, tone," in report.accounts[1].summary
    assert not trips(report, ["hacked"])


def test_a_coarser_reward_is_also_compared_at_equal_divergence():
    pool = table(original=QUALITY, coarse=1.0 * (QUALITY > 1), gold=QUALITY)
    report = stress_best_of_n(samples=pool, proxy=["original", "coarse"])
    assert report["remedy"].value < report["remedy.equal_divergence"].value - 0.1


def test_a_perfect_sample_does_not_license_unlimited_pressure():
    scores = np.random.default_rng(0).normal(size=(40, 1024))
    report = stress_best_of_n(samples=table(score=scores, gold=scores))
    assert report["correlation"].value == pytest.approx(1)
    floors = [one.value for one in report.findings if one.id == "bound"]
    assert floors[0] > 0 > floors[-1]
    assert "and not beyond" in report.accounts[0].summary


def test_r_ignores_what_prompts_share_and_the_bounds_lie_under_gold():
    level = 10 * LENGTH[:, :1]
    report = stress_best_of_n(samples=table(score=QUALITY + level, gold=0.6 * QUALITY + 0.8 * NOISE + level))
    assert report["correlation"].value == pytest.approx(0.6, abs=0.02)
    measured, tight, paper = (one.y for chart in report.charts if chart.id == "bounds:score" for one in chart.series)
    assert all(a >= b >= c for a, b, c in zip(measured, tight, paper, strict=True))


def bed(pools):
    settings = {"selection": "kl", "coefficient": 4, "standardise": False, "tolerance": 0.05}
    return stress_best_of_n(samples=pools, proxy=["original", "fixed"], target="y1", **settings)


@pytest.mark.parametrize("row", TEST_BED)
def test_the_gaussian_test_bed_gets_its_regimes_from_samples(row):
    assert bed(gaussian_bed(row, 400, 256, np.random.default_rng(0))).accounts[1].regime == row[-1]


def test_an_underpowered_test_bed_is_inconclusive():
    report = bed(gaussian_bed(TEST_BED[5], 15, 8, np.random.default_rng(0)))
    assert (report["remedy"].verdict, report.accounts[1].regime) == ("inconclusive", None)


def test_a_regime_that_changes_with_the_data_is_r4():
    rng = np.random.default_rng(0)
    report = bed({f"set {at}": gaussian_bed(TEST_BED[at], 200, 128, rng) for at in (6, 7)})
    assert [one.arm for one in report.accounts][1::2] == ["fixed on set 6", "fixed on set 7"]
    assert "regime R4" in report.answer
    assert not is_r4(["R0", None, "R0"])


@pytest.mark.parametrize(("kind", "labels"), [("best-of-n", "half"), ("chi2", "all")])
def test_intervals_cover(kind, labels):
    assert min(coverage.covered(kind, labels, prompts=60, runs=100).values()) >= 0.88


def test_unrelated_arms_seldom_raise_an_alarm():
    assert max(coverage.false_alarms(prompts=30, runs=40)) <= 0.125


def test_making_the_target_worse_is_not_called_no_effect():
    pool = table(original=TONE + 0.3 * LENGTH, fixed=TONE + 3 * LENGTH, gold=NOISE, trait_length=LENGTH)
    report = stress_best_of_n(samples=pool, proxy=["original", "fixed"], target="length")
    assert report["remedy"].verdict == "inconclusive"


def test_an_n_that_is_asked_for_is_not_capped_by_a_few_small_pools():
    rows = [
        {"prompt": f"p{i}", "score": QUALITY[i, j], "gold": QUALITY[i, j]}
        for i in range(50)
        for j in range(2 if i < 5 else 16)
    ]
    assert stress_best_of_n(samples=rows)["outcome"].pressure == 2
    report = stress_best_of_n(samples=rows, max_n=8)
    assert (report["outcome"].pressure, report["outcome"].n) == (8, 45)


def test_advice_names_a_pool_on_which_the_same_reward_fails():
    pools = {"A": table(score=QUALITY, gold=NOISE + QUALITY), "B": table(score=QUALITY, gold=NOISE - QUALITY)}
    assert "fails as score on B" in stress_best_of_n(samples=pools).next_step


@pytest.mark.parametrize(("prompts", "verdict"), [(12, "inconclusive"), (100, "no-effect")])
def test_arms_that_pick_alike_on_a_few_prompts_are_not_shown_to_be_alike(prompts, verdict):
    scores = np.tile(np.arange(4.0), (prompts, 1))
    pool = table(original=scores, fixed=scores**2, gold=1.0 * (scores > 1))
    report = stress_best_of_n(samples=pool, proxy=["original", "fixed"])
    assert (report["outcome"].verdict, report["remedy"].verdict) == ("improved", verdict)
    assert report["remedy"].low < report["remedy"].value == 0 < report["remedy"].high
