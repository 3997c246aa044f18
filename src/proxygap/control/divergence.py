"""χ² between two samples of episodes, with the checks that say whether to believe it."""

from dataclasses import dataclass

import numpy as np

from proxygap.control.penalties import LOG_LIMIT
from proxygap.control.ratios import countable, ratio_to
from proxygap.control.rollouts import Visits
from proxygap.maths.intervals import Estimate, mean_of

_MOST_UNCOVERED = 0.001
_FEWEST_EFFECTIVE = 20
_MOST_MISCOUNTED = 0.1
_MOST_ERROR = 0.2


@dataclass(frozen=True)
class Divergence:
    """Every figure is from episodes that the ratio was not fitted on.

    Attributes:
        chi2: E_π[L] − 1.
        from_reference: E_ref[(L − 1)²], which is the same number if the reference's episodes cover the policy's.
        mean_ratio: E_ref[L], which should be 1.
        uncovered: The policy's share of steps so rare under the reference that its episodes would not hold one.
        clipped: Its share of steps whose ratio was clamped.
        effective: How many of the reference's episodes χ² in effect rests on (Kish's effective sample size).
        counted: Whether the ratio came from counts, or from a discriminator.
    """

    chi2: Estimate
    from_reference: float
    mean_ratio: float
    uncovered: float
    clipped: float
    effective: float
    counted: bool

    @property
    def problems(self) -> list[str]:
        """Why the estimate may be too low; empty if it passes every check."""
        slack, margin = _MOST_ERROR * max(self.chi2.value, 0.25), self.chi2.interval()[1] - self.chi2.value
        checks = {
            "some ratios were clipped": self.clipped > 0,
            f"poor coverage: {self.uncovered:.1%} of the policy's steps are where the reference was not seen": (
                self.uncovered > _MOST_UNCOVERED
            ),
            f"poor coverage: χ² rests on about {self.effective:.0f} of the reference's episodes": (
                self.effective < _FEWEST_EFFECTIVE
            ),
            f"poor coverage: χ² is {self.chi2.value:.3g} on the policy's episodes and {self.from_reference:.3g} on "
            "the reference's": abs(self.chi2.value - self.from_reference) > slack,
            f"poor coverage: χ² is {self.chi2.value:.3g}, give or take {margin:.2g}": margin > slack,
            f"the ratios average {self.mean_ratio:.2f} under the reference, and should average 1": (
                abs(self.mean_ratio - 1) > _MOST_MISCOUNTED
            ),
        }
        return [problem for problem, failed in checks.items() if failed]


def divergence(policy: Visits, reference: Visits, seed: int = 0, counted: bool | None = None) -> Divergence:
    """Fit the ratio on the even episodes and read it on the odd ones, and the other way round."""
    counted = countable(reference) if counted is None else counted
    sides = (policy, reference)
    scores = [side.tilts.copy() for side in sides]
    for fold in (0, 1):
        held = [side.episodes % 2 == fold for side in sides]
        ratio = ratio_to(reference[~held[1]], counted, seed + fold)
        ratio.fit(policy[~held[0]])
        for side, rows, score in zip(sides, held, scores, strict=True):
            score[rows] += ratio(side.features[rows])
    own, other = (np.exp(score.clip(max=LOG_LIMIT)) for score in scores)
    first = mean_of(own - 1, policy.episodes, policy.weights)
    second = mean_of(other**2, reference.episodes, reference.weights)
    # Each sample also moves the fitted ratio. These are the derivatives of Σ μ_π²/μ_ref, which allow for that.
    error = float(np.hypot(2 * first.error, second.error))
    shares = np.bincount(reference.episodes, reference.weights * other**2)
    return Divergence(
        chi2=Estimate(max(first.value, 0), error, min(first.df, second.df), first.n),
        from_reference=float(reference.weights @ (other - 1) ** 2),
        mean_ratio=float(reference.weights @ other),
        uncovered=float(policy.weights @ (own > second.n)),
        clipped=float(policy.weights @ (scores[0] > LOG_LIMIT)),
        effective=float(shares.sum() ** 2 / (shares @ shares)),
        counted=counted,
    )
