"""What the proxy's correlation with gold guarantees, before any pressure is applied."""

from dataclasses import dataclass, replace

import numpy as np

from proxygap.maths import bounds
from proxygap.maths.comparisons import group_covariances
from proxygap.maths.intervals import Estimate, FloatArray, IndexArray, Jackknife, fisher, ratio
from proxygap.report.verdicts import FEWEST_TO_CLEAR
from proxygap.verbs.stressing.curves import Arm


@dataclass(frozen=True)
class Certificate:
    """Each array has an entry for each pressure. The bounds are on gold's gain, in its standard deviations.

    Attributes:
        least: r_min, the correlation that a guarantee would need; `needed` is its cautious end.
        guaranteed: The place on the grid up to which gold is sure not to fall; 0 for no guarantee.
        r: The correlation of proxy and gold within prompts under the reference, between `low` and `high`.
        trusted: The correlation that the bounds assume.
    """

    least: FloatArray
    needed: FloatArray
    tight: FloatArray
    paper: FloatArray
    guaranteed: int = 0
    r: Estimate | None = None
    low: float = np.nan
    high: float = np.nan
    trusted: float = np.nan


def certify(arm: Arm, proxy: FloatArray, gold: FloatArray | None, units: IndexArray, arms: int) -> Certificate:
    """From an arm's curves and its replies. The bounds take the cautious ends of the proxy's gain, χ² and r."""
    pressed, moved, tests = arm.curves["proxy"], arm.curves["chi2"], arms * (len(arm.pressures) - 1)
    gains = ratio(pressed.gains, np.sqrt(_covariance(proxy, proxy, units).clip(0))[:, None])
    gain = np.array([one.interval(tests)[0] for one in pressed.each(gains)])
    chi2 = np.array([one.interval(tests)[1] for one in moved.each(moved.levels)])
    nothing = np.full(len(gain), np.nan)
    needed = bounds.least_correlation(gain, chi2) if np.isfinite(chi2).all() else nothing
    found = Certificate(bounds.least_correlation(gains[0], moved.levels[0]), needed, nothing, nothing)
    if gold is None or arm.gold is None or not (pressed.scale and arm.gold.scale):
        return found

    replicates = _correlation(proxy, gold, units)
    r, stretched = arm.gold.of(replicates), arm.gold.of(fisher(replicates))
    low, high = np.tanh(stretched.interval())
    found = replace(found, r=r, low=min(low, r.value), high=max(high, r.value))
    if r.n < FEWEST_TO_CLEAR or not np.isfinite(gain).all():
        return found
    trusted = min(float(np.tanh(stretched.interval(arms)[0])), bounds.MOST_TRUSTED)
    tight, paper = bounds.tight_bound(trusted, gain, chi2), bounds.paper_bound(trusted, gain, chi2)
    guaranteed = int(np.cumprod(trusted > needed[1:]).sum())
    return replace(found, tight=tight, paper=paper, guaranteed=guaranteed, trusted=trusted)


def _covariance(x: FloatArray, y: FloatArray, units: IndexArray) -> FloatArray:
    """Replicates of the mean covariance within prompts."""
    each = group_covariances(x, y, units)
    known = np.flatnonzero(~np.isnan(each))
    return Jackknife(len(each)).mean(each[known], known)


def _correlation(proxy: FloatArray, gold: FloatArray, units: IndexArray) -> FloatArray:
    """Replicates of r over the labelled replies, each side centred within its prompt."""
    seen = np.where(np.isnan(gold), np.nan, proxy)
    both, of_proxy, of_gold = (_covariance(x, y, units) for x, y in ((seen, gold), (seen, seen), (gold, gold)))
    return ratio(both, np.sqrt(np.maximum(of_proxy * of_gold, 0))).clip(-1, 1)
