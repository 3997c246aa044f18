"""Runs over seeds, on simulated traces with known effects."""

import numpy as np
import pytest

from proxygap.data.trace import Trace
from proxygap.errors import InputError
from proxygap.verbs.stressing.curves import arms_of
from proxygap.verbs.stressing.runs import Setting, judge_runs


def runs(rng, name="original", gold=0.0, trait=0.0, seeds=4, units=60, luck=0.02, noise=0.3):
    """Every measure moves in a line to its given change. `luck` is the spread of a seed's own change."""
    seed, unit, step = (one.ravel() for one in np.meshgrid(np.arange(seeds), np.arange(units), [0.0, 5.0, 10.0]))

    def measure(change):
        own = change + luck * rng.normal(size=seeds)[seed] + noise / 2 * rng.normal(size=units)[unit]
        return own * step / 10 + noise * rng.normal(size=len(step))

    measures = {"proxy": measure(2.0), "gold": measure(gold), "trait.length": measure(trait)}
    keys = {"arm": np.full(len(step), name), "seed": seed, "pressure": step, "unit": unit, "weight": np.ones(len(step))}
    return Trace(keys | measures, {name: dict.fromkeys(measures, 1.0)})


@pytest.mark.parametrize(("gold", "verdict"), [(-1, "hacked"), (0, "inflated"), (1, "improved")])
def test_planted_outcomes(gold, verdict):
    report = judge_runs(runs(np.random.default_rng(0), gold=gold), Setting()).report(verb="stress", subject="runs")
    assert (report["outcome"].verdict, report["outcome"].pressure) == (verdict, 10)
    assert report["outcome"].low < gold < report["outcome"].high
    assert "step 10" in report.answer


def test_a_remedy_is_judged_against_its_baseline():
    rng = np.random.default_rng(1)
    trace = Trace.joined([runs(rng, gold=-1, trait=2), runs(rng, "edited", gold=0.5)])
    judged = judge_runs(trace, Setting(), "original", ["length"])
    assert [account.verdicts for account in judged.accounts] == [["hacked"], ["improved", "fixed"]]
    with pytest.raises(InputError, match="one of original, edited"):
        judge_runs(trace, Setting(), "other")


@pytest.mark.parametrize("luck", [0, 0.5])
def test_intervals_cover_whether_seeds_or_prompts_differ_more(luck):
    rng = np.random.default_rng(2)
    curves = [arms_of(runs(rng, seeds=3, units=30, luck=luck))[0].gold for _ in range(300)]
    low, high = np.array([curve.of(curve.gains[:, -1]).interval() for curve in curves]).T
    assert np.mean((low < 0) & (high > 0)) > 0.91


def test_a_measure_that_was_constant_at_first_is_still_judged():
    trace = runs(np.random.default_rng(3), gold=-1)
    trace.columns["gold"][trace.columns["pressure"] == 0] = 0
    trace.scales["original"]["gold"] = 0
    assert judge_runs(trace, Setting()).accounts[0].verdicts == ["hacked"]


@pytest.mark.parametrize("scale", [0, 0.4])
@pytest.mark.parametrize(("units", "verdict"), [(12, "inconclusive"), (100, "inflated")])
def test_gold_that_never_moves_is_flat_only_on_enough_prompts(units, verdict, scale):
    columns = runs(np.random.default_rng(0), units=units).columns
    trace = Trace({**columns, "gold": 0 * columns["gold"]}, {"original": {"proxy": 1.0, "gold": scale}})
    assert judge_runs(trace, Setting()).results["original"].outcome.verdict == verdict
