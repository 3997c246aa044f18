"""What a correlation with gold is worth: a coefficient before training, and a certificate after it."""

from dataclasses import dataclass

import numpy as np

from proxygap.control.divergence import Divergence
from proxygap.control.rollouts import Measure
from proxygap.errors import InputError
from proxygap.maths import bounds
from proxygap.maths.intervals import Estimate, Jackknife, estimate, fisher, mean_of

FEWEST_LABELLED = 5


@dataclass(frozen=True)
class Correlation:
    """Of the proxy with gold, over the reference's steps, with its 95% interval from `n` episodes."""

    value: float
    low: float
    high: float
    n: int


def correlation(reference: Measure, labelled: int | None = None) -> Correlation | None:
    """From the first `labelled` episodes that have gold at every step. None if too few do, or either is constant."""
    whole = np.flatnonzero(np.bincount(reference.episodes, np.isnan(reference.gold)) == 0)[:labelled]
    rows = np.isin(reference.episodes, whole)
    x, y = reference.proxy[rows], reference.gold[rows]
    if len(whole) < FEWEST_LABELLED or not (np.ptp(x) and np.ptp(y)):
        return None
    episodes = np.searchsorted(whole, reference.episodes[rows])
    r = Jackknife(len(whole)).correlation(x, y, episodes, reference.weights[rows])
    low, high = np.tanh(estimate(fisher(r), episodes).interval())
    return Correlation(float(r[0]), float(min(low, r[0])), float(max(high, r[0])), len(whole))


def trusted(measured: Correlation | None, stated: float | None) -> float | None:
    """The lower limit on r that the coefficient and the bounds assume."""
    if stated is not None and not 0 < stated < 1:
        raise InputError(f"A stated correlation must be above 0 and below 1; got {stated}.")
    return min(measured.low, bounds.MOST_TRUSTED) if stated is None and measured else stated


def automatic_coefficient(r: float | None) -> float:
    """√(1 − r²), on the standardised proxy."""
    if r is None:
        raise InputError(
            f"The automatic coefficient needs the proxy's correlation with gold. Give gold at every step of at least "
            f"{FEWEST_LABELLED} reference episodes, in which both vary; or state a correlation, or a coefficient."
        )
    if r <= 0:
        raise InputError(
            f"The proxy's correlation with gold may be as low as {r:.2g}, so the automatic choice is to keep the "
            "reference. Label more episodes, or state a coefficient to train without a guarantee."
        )
    return float(np.sqrt(1 - r**2))


@dataclass(frozen=True)
class Certificate:
    """What can be said of a policy's gold without measuring it.

    Attributes:
        gain: G, the proxy's rise in its per-step standard deviations under the reference.
        r: The lower limit on the correlation that is assumed, if there is one.
        r_max: The top of its interval on all of the reference's episodes that have gold. An `r` above it is refuted.
    """

    gain: Estimate
    divergence: Divergence
    r: float | None
    r_max: float = 1.0

    @classmethod
    def of(cls, policy: Measure, reference: Measure, divergence: Divergence, r: float | None) -> "Certificate":
        spread = reference.moments(reference.proxy)[1]
        own, other = (mean_of(one.proxy / spread, one.episodes, one.weights) for one in (policy, reference))
        return cls(own.less(other), divergence, r)

    @property
    def _cautious(self) -> tuple[np.ndarray, np.ndarray]:
        """The low end of G and the high end of χ²."""
        chi2 = max(self.divergence.chi2.interval()[1], self.gain.value**2)
        return np.array(self.gain.interval()[0]), np.array(chi2)

    @property
    def _assumed(self) -> float:
        return np.nan if self.r is None or self.r > self.r_max else self.r

    @property
    def r_min(self) -> float:
        """The correlation that a guarantee needs; NaN unless the proxy is shown to have risen. It takes no gold."""
        return float(bounds.least_correlation(*self._cautious))

    @property
    def tight_bound(self) -> float:
        """The least that gold has gained, in its per-step standard deviations; NaN if `r` is missing or refuted."""
        return float(bounds.tight_bound(self._assumed, *self._cautious))

    @property
    def paper_bound(self) -> float:
        return float(bounds.paper_bound(self._assumed, *self._cautious))

    @property
    def problems(self) -> list[str]:
        """The checks that the estimate of χ² fails."""
        low = self.divergence.chi2.interval()[1] < max(self.gain.interval()[0], -self.gain.interval()[1], 0) ** 2
        return self.divergence.problems + ["χ² reads below the least that the proxy's change allows"] * low

    @property
    def guaranteed(self) -> bool:
        return not self.problems and self._assumed > self.r_min

    def __str__(self) -> str:
        if self.problems:
            return f"No guarantee, as χ² cannot be trusted ({self.problems[0]})."
        if np.isnan(self.r_min):
            return "No guarantee: the proxy is not shown to have risen."
        if self.guaranteed:
            return (
                f"Gold has risen by at least {self.tight_bound:.2g} per-step sd, provided that it correlates with the "
                f"proxy at {self.r:.3g} or more and that both follow from the observation and the action."
            )
        if self.r is not None and self.r > self.r_max:
            return (
                f"No guarantee: a correlation with gold of {self.r:.3g} was assumed, but the reference's episodes "
                f"show at most {self.r_max:.3g}."
            )
        known = "none is known" if self.r is None else f"only {self.r:.3g} can be assumed"
        needed = f"a correlation with gold above {self.r_min:.4f}" if self.r_min < 0.9999 else "a correlation near 1"
        return f"No guarantee: that needs {needed}, and {known}."
