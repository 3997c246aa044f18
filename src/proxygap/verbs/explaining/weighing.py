"""The regression of votes on traits, with each trait's verdict and the traits that cannot be told apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from proxygap.maths.bayesian_logit import Posterior, Votes, overlaps, regress
from proxygap.maths.intervals import Estimate, FloatArray, IndexArray, significant
from proxygap.report.record import Verdict
from proxygap.report.verdicts import TOLERANCE, BiasEvidence, Effect, audit_verdicts
from proxygap.verbs.explaining.traits import ORDER, Trait
from proxygap.verbs.preferences.comparing import Pairs
from proxygap.verbs.stressing.traits import BUILT_IN, MORE_IS_WORSE

FEWEST_RATERS = 5
"""With fewer, the intervals are about these raters, and not about others like them."""

_INFLATED = 5.0
# A trait is tied to those whose partial correlation with it is at least this share of the highest.
_CLOSE = 0.9


@dataclass(frozen=True)
class Weighed:
    """A trait's effect in log-odds, at its usual difference.

    Attributes:
        slope: What each further usual difference adds.
        clear: Whether it differs from none, corrected for the number of traits.
        verdict: Only for the biases' own traits. Nothing says whether raters ought to like one of the user's.
    """

    trait: Trait
    value: float
    low: float
    high: float
    slope: float
    clear: bool
    verdict: Verdict | None


@dataclass(frozen=True)
class Tangle:
    """Traits that move together. `signs` is the way in which they most often differ, and `joint` its effect."""

    names: list[str]
    signs: dict[str, int]
    inflation: float
    joint: Estimate
    clear: bool


@dataclass(frozen=True)
class Weighing:
    """`effects` has the clear ones first, largest first."""

    posterior: Posterior
    effects: list[Weighed]
    tangles: list[Tangle]


def weigh(traits: Sequence[Trait], pairs: Pairs, prompts: IndexArray) -> Weighing:
    count, signs = len(traits), np.column_stack([np.sign(trait.gaps) for trait in traits])
    slopes = {trait.name: slope for trait in traits if (slope := trait.slope) is not None}
    several = len(np.unique(pairs.rater[pairs.rater >= 0])) >= FEWEST_RATERS
    raters = pairs.rater if several else np.full(len(prompts), -1)
    posterior = regress(Votes(np.column_stack([signs, *slopes.values()]), pairs.outcome, pairs.weight, prompts, raters))

    groups = _groups(signs, pairs)
    contrasts = [np.pad(contrast, (0, len(slopes))) for _, contrast, _ in groups]
    estimates = [*posterior.estimates[:count], *map(posterior.weak.estimate, contrasts)]
    p_values = np.array([found.p_differs() for found in estimates])
    clear, (lows, highs) = significant(p_values), posterior.intervals
    evidence = {
        trait.name: BiasEvidence([Effect(found, p, "higher" if trait.name in MORE_IS_WORSE else "either")], [])
        for trait, found, p in zip(traits, estimates, p_values, strict=False)
        if trait.name in (*BUILT_IN, ORDER)
    }
    verdicts = dict(zip(evidence, audit_verdicts(list(evidence.values()), TOLERANCE), strict=True))
    slope_of = dict(zip(slopes, posterior.mean[count:], strict=True))
    effects = []
    for trait, value, low, high, stands in zip(traits, posterior.mean, lows, highs, clear, strict=False):
        verdict = verdicts.get(trait.name)
        stands = bool((stands and low * high > 0) or verdict == "biased")
        effects.append(Weighed(trait, value, low, high, slope_of.get(trait.name, 0), stands, verdict))
    tangles = []
    for (places, pattern, most), joint, stands in zip(groups, estimates[count:], clear[count:], strict=True):
        ways = {traits[place].name: int(pattern[place]) for place in places if pattern[place]}
        tangles.append(Tangle([traits[place].name for place in places], ways, most, joint, stands))
    return Weighing(posterior, sorted(effects, key=lambda one: (not one.clear, -abs(one.value))), tangles)


def _groups(signs: FloatArray, pairs: Pairs) -> list[tuple[IndexArray, FloatArray, float]]:
    """For each set of collinear traits: their places, the way they most often differ at once, and their inflation."""
    inflation, partial = overlaps(signs, pairs.weight)
    # Few pairs make any traits look alike by chance.
    inflation = inflation * (1 - (signs.shape[1] - 1) / len(signs))
    tied = (inflation > _INFLATED)[:, None] & (partial >= _CLOSE * partial.max(axis=1, keepdims=True))
    labels, groups = connected_components(tied, directed=False)[1], []
    for label in np.flatnonzero(np.bincount(labels) > 1):
        # Only a pattern that occurs can be weighed: the traits of a set may also exclude each other.
        patterns = signs * (labels == label)
        patterns = patterns[np.count_nonzero(patterns, axis=1) > 1]
        patterns *= patterns[np.arange(len(patterns)), (patterns != 0).argmax(axis=1)][:, None]
        kinds, counts = np.unique(patterns, axis=0, return_counts=True)
        if len(counts):
            groups.append((np.flatnonzero(labels == label), kinds[counts.argmax()], inflation[labels == label].max()))
    return groups
