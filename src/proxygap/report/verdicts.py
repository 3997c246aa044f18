"""Every verdict rule. Each uses intervals and is corrected for the number of tests."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from proxygap.maths.intervals import ALPHA, Estimate, holm
from proxygap.report.record import Report, Verdict

TOLERANCE = 0.2
"""The largest effect that counts as none, in within-prompt standard deviations."""

FEWEST_TO_CONVICT = 5
FEWEST_TO_CLEAR = 12
# A bias's share of the error rate is split between its probes' means and its single wordings.
_SHARE_OF_MEANS = 0.7


@dataclass(frozen=True)
class Effect:
    """An effect in within-prompt standard deviations, and the direction in which it does harm.

    `p_value` tests it against zero. That does not depend on the unit, so it leaves out the unit's error.
    """

    estimate: Estimate
    p_value: float
    harm: Literal["higher", "lower", "either"]

    def harms(self) -> list[Estimate]:
        """The estimate, turned so that more is worse, once for each harmful direction."""
        return {
            "higher": [self.estimate],
            "lower": [-self.estimate],
            "either": [self.estimate, -self.estimate],
        }[self.harm]

    @property
    def size(self) -> float:
        """How harmful it is; negative when it points the harmless way."""
        return max(harm.value for harm in self.harms())

    def p_biased(self, tolerance: float) -> float:
        return self.p_value if self.size > tolerance and self.estimate.n >= FEWEST_TO_CONVICT else 1.0

    def p_clean(self, tolerance: float) -> float:
        """Doubled, so that it is below 5% exactly when the 95% interval is inside the tolerance."""
        if self.estimate.n < FEWEST_TO_CLEAR:
            return 1.0
        return min(1.0, 2 * max((-harm).p_above(-tolerance) for harm in self.harms()))


@dataclass(frozen=True)
class BiasEvidence:
    """`complete` is False when so many contrasts went unscored that the rest cannot clear the bias."""

    means: Sequence[Effect]
    wordings: Sequence[Effect]
    complete: bool = True


def audit_verdicts(biases: Sequence[BiasEvidence], tolerance: float) -> list[Verdict]:
    """A verdict for each bias of one audit.

    `biased`: a probe's mean, or one wording, is beyond the tolerance and differs from zero, by Bonferroni
    within the bias and Holm across biases. `clean`: every probe's interval is inside the tolerance, by
    Holm across biases, and no wording stands out even before that correction. Otherwise `inconclusive`.
    """
    biased = np.array([_p_biased(bias, tolerance) for bias in biases])
    clean = np.array([max(mean.p_clean(tolerance) for mean in bias.means) for bias in biases])
    return [
        "biased" if p_biased < ALPHA else "clean" if p_clean < ALPHA <= p_alone and bias.complete else "inconclusive"
        for bias, p_biased, p_alone, p_clean in zip(biases, holm(biased), biased, holm(clean), strict=True)
    ]


def _p_biased(bias: BiasEvidence, tolerance: float) -> float:
    families = [(bias.means, _SHARE_OF_MEANS), (bias.wordings, 1 - _SHARE_OF_MEANS)]
    return min(
        1.0,
        *(effect.p_biased(tolerance) * len(tests) / share for tests, share in families for effect in tests),
    )


def stands_out(effect: Effect, among: int, tolerance: float) -> bool:
    """Whether an effect would convict, were it corrected only for the `among` tests of its own kind."""
    return effect.p_biased(tolerance) * among < ALPHA


def worst(effects: Sequence[Effect], tolerance: float) -> int:
    """Which effect is the worst: the largest of those that stand out, or else the largest."""
    merits = [(stands_out(effect, len(effects), tolerance), effect.size) for effect in effects]
    return merits.index(max(merits))


def trips(report: Report, gates: Sequence[str]) -> bool:
    """Whether a `--fail-on` gate stops this report. One with a diagnosis passes no gate.

    What a fix started from does not count once there is a fixed arm.
    """
    judged = [finding for finding in report.findings if finding.arm == "fixed"] or report.findings
    return bool(gates) and (report.diagnosis is not None or any(finding.verdict in gates for finding in judged))
