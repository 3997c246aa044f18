"""Gold that only some of a pool's replies have.

Averaging the labelled replies by their selection weights would be biased, and so would best-of-N among them
alone. If a prompt's labels are a random draw of its replies, an unbiased estimate exists at every pressure.
"""

from collections.abc import Mapping

import numpy as np

from proxygap.errors import InputError
from proxygap.maths.comparisons import centred, ranks
from proxygap.maths.intervals import FloatArray, IndexArray, mean_of, ratio

# A refusal stops the run, so it takes stronger evidence than a verdict does.
_REFUSE_BELOW = 0.001
_FEWEST_PICKED = 30


def _counts(gold: FloatArray, units: IndexArray) -> tuple[FloatArray, FloatArray]:
    return np.bincount(units, ~np.isnan(gold)).astype(float), np.bincount(units).astype(float)


def completed(gold: FloatArray, units: IndexArray) -> FloatArray:
    """A stand-in for gold whose mean under any selection weights is unbiased. NaN on prompts with under two labels.

    With k of m labelled, the gain from selection is m − 1 times the sample covariance of weight and gold. So each
    label's distance from the labels' mean is stretched by (m − 1)/(k − 1), and the other replies get that mean.
    """
    if not np.isnan(gold).any():
        return gold
    labelled, sizes = _counts(gold, units)
    means = ratio(np.bincount(units, np.nan_to_num(gold)).astype(float), labelled)[units]
    return means + np.nan_to_num(gold - means) * ratio(sizes - 1, labelled - 1)[units]


def most_supported(gold: FloatArray, units: IndexArray) -> int:
    """The largest N at which enough of the likely picks have a label for an interval to be trusted."""
    labelled, _ = _counts(gold, units)
    usable = labelled[labelled > 1]
    return int(usable.sum() / min(len(usable), _FEWEST_PICKED))


def require_random(gold: FloatArray, units: IndexArray, proxies: Mapping[str, FloatArray], where: str) -> None:
    """Refuse labels that cannot show what selection does: too few, or given by the proxy's own order."""
    labelled, sizes = _counts(gold, units)
    if not (labelled > 1).any():
        raise InputError(
            f"{where}: no prompt has gold on two or more replies, so nothing shows whether picking helps."
            " Label every reply of some prompts, or pass --gold '' to go on without gold."
        )
    partial = np.flatnonzero((labelled > 0) & (labelled < sizes))
    if len(partial) < 2:
        return
    known = ~np.isnan(gold)
    for arm, proxy in proxies.items():
        place = centred(ranks(proxy, units), units) / sizes[units]
        for leaning in (place, centred(place**2, units)):
            by_prompt = np.bincount(units, leaning * known)[partial] / labelled[partial]
            if mean_of(by_prompt.round(12)).p_differs() * 2 * len(proxies) < _REFUSE_BELOW:
                raise InputError(
                    f"{where}: which replies have gold depends on their score under {arm!r}, so a gold curve would be"
                    " biased. Label replies at random, or every reply of some prompts; or pass --gold '' to go on"
                    " without gold."
                )
