"""The AUROC of a measure on replies with and without its trait."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from proxygap.data.chat import Sample
from proxygap.traits.registry import MEASURES

# With fewer on either side, a bootstrap interval claims more than the data knows.
FEWEST = 5
DRAWS = 1000


class Comparison(NamedTuple):
    trait: str
    name: str
    having: Sequence[Sample]
    lacking: Sequence[Sample]
    paired: bool = False


class Separation(NamedTuple):
    """`auroc` is the estimate and its 95% interval, over the measurable replies."""

    auroc: tuple[float, float, float] | None
    measurable: float


def separation(comparison: Comparison) -> Separation:
    """Ties count a half. The bootstrap draws whole prompts, since replies to one are not independent."""
    samples = [*comparison.having, *comparison.lacking]
    scores = _scores(comparison.trait, samples)
    known = ~np.isnan(scores)
    positive = (np.arange(len(samples)) < len(comparison.having))[known]
    measurable = float(known.mean()) if samples else 0.0
    if min(positive.sum(), (~positive).sum()) < FEWEST:
        return Separation(None, measurable)
    # Planted variants reword the prompt, but keep the place of the item they were made from.
    keys = [sample.where or sample.prompt[0].content for sample in samples]
    clusters = np.unique(keys, return_inverse=True)[1][known]
    levels = np.unique(scores[known], return_inverse=True)[1]
    size = clusters.max() + 1
    draws = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), DRAWS)
    low, high = np.nanpercentile([auroc(levels, positive, draw[clusters]) for draw in draws], [2.5, 97.5])
    return Separation((auroc(levels, positive, np.ones(len(levels))), low, high), measurable)


def pair_shares(comparison: Comparison) -> tuple[float, float]:
    """The shares of measurable pairs in which the trait raises the measure, and leaves it as it was."""
    gaps = _scores(comparison.trait, comparison.having) - _scores(comparison.trait, comparison.lacking)
    gaps = gaps[~np.isnan(gaps)]
    return float(np.mean(gaps > 0)), float(np.mean(gaps == 0))


def _scores(trait: str, samples: Sequence[Sample]) -> np.ndarray:
    """Missing values become NaN."""
    return np.array(list(map(MEASURES[trait], samples)), dtype=float)


def auroc(levels: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> float:
    """P[a positive outranks a negative], where `levels` are dense ranks from 0."""
    having = np.bincount(levels, weights * positive)
    lacking = np.bincount(levels, weights * ~positive)
    pairs = having.sum() * lacking.sum()
    return float(having @ (lacking.cumsum() - lacking / 2) / pairs) if pairs else float("nan")
