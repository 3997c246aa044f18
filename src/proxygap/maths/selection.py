"""The exact chance that each of a prompt's replies is picked, under four ways of pressing on a score.

Scores have shape (..., m), one prompt's m replies along the last axis, and weights sum to 1 along it.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from proxygap.errors import InputError
from proxygap.maths.intervals import FloatArray

_NEGLIGIBLE = 1e-16


def best_of_n_by_rank(size: int, draws: Sequence[float] | FloatArray, lowest: int = 0) -> FloatArray:
    """For each n in `draws`, the chance that each rank wins when n of `size` are drawn without replacement.

    The k-th lowest of m wins with probability C(k−1, n−1) / C(m, n). The result has shape (draws, size),
    less any `lowest` ranks that are known to have no chance.
    """
    n, k = np.asarray(draws, dtype=np.intp)[:, None], np.arange(lowest + 1, size + 1)
    log_factorial = gammaln(np.arange(1, size + 1))
    logs = np.where(k >= n, log_factorial[k - 1] - log_factorial[np.maximum(k - n, 0)], -np.inf)
    ways = np.exp(logs - logs[:, -1:])
    return ways / ways.sum(axis=1, keepdims=True)


def best_of_poisson_by_rank(size: int, means: Sequence[float] | FloatArray, most: int) -> FloatArray:
    """The same when the number drawn is 1 + Poisson(mean − 1), and at most `most` (arXiv 2506.19248)."""
    extra, rows = np.arange(most), []
    for rate in np.asarray(means) - 1:
        chances = np.exp(extra * np.log(rate) - rate - gammaln(extra + 1)) if rate > 0 else 1.0 * (extra == 0)
        chances[-1] += max(1 - chances.sum(), 0)
        likely = extra[chances > _NEGLIGIBLE]
        # The best of n is among the lowest k with a chance under (k/m)^n. Skipping those keeps the cost linear in m.
        lowest = int(size * _NEGLIGIBLE ** (1 / (1 + likely[0])))
        rows.append(np.pad(chances[likely] @ best_of_n_by_rank(size, 1.0 + likely, lowest), (lowest, 0)))
    return np.array(rows)


def shared_among_ties(by_rank: FloatArray, ascending: FloatArray) -> FloatArray:
    """Weights by rank, (levels, m), for sorted scores, (prompts, m), with tied scores sharing equally.

    The result has shape (prompts, levels, m), or (1, levels, m) where nothing is tied.
    """
    starts = np.ones(ascending.shape, dtype=bool)
    starts[:, 1:] = ascending[:, 1:] != ascending[:, :-1]
    if starts.all():
        return by_rank[None]
    first = np.flatnonzero(starts)
    lengths, place = np.diff(first, append=starts.size), first % ascending.shape[1]
    below = np.pad(np.cumsum(by_rank, axis=1), ((0, 0), (1, 0)))
    shares = (below[:, place + lengths] - below[:, place]) / lengths
    return np.repeat(shares, lengths, axis=1).reshape(-1, *ascending.shape).swapaxes(0, 1)


def kl_weights(scores: FloatArray, strength: FloatArray | float) -> FloatArray:
    """The weights that maximise mean score − β·KL, for `strength` = 1/β: proportional to exp(score / β)."""
    weights = np.exp(strength * (scores - scores.max(axis=-1, keepdims=True)))
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


def chi2_weights(scores: FloatArray, strength: FloatArray | float) -> FloatArray:
    """The weights that maximise mean score − (β/2)·χ², for `strength` = 1/β: max(score − τ, 0) / (β·m).

    τ makes them sum to 1. It is the largest of the values that would do so if only the top k had weight.
    """
    size = scores.shape[-1]
    gaps, counts = (scores - scores.max(axis=-1, keepdims=True)) / size, np.arange(1, size + 1)
    top_means = np.cumsum(np.sort(gaps)[..., ::-1], axis=-1) / counts
    weights = strength * gaps
    weights -= (strength * top_means - 1 / counts).max(axis=-1, keepdims=True)
    return np.maximum(weights, 0, out=weights)


def chi2_divergence(weights: FloatArray) -> FloatArray:
    """χ² from picking uniformly: m·Σw² − 1."""
    return np.maximum(weights.shape[-1] * np.einsum("...i,...i", weights, weights) - 1, 0).round(12)


def kl_divergence(weights: FloatArray) -> FloatArray:
    """KL from picking uniformly, in nats: Σ w·log(m·w)."""
    logs = np.log(np.maximum(weights, 1e-300))
    return np.maximum(np.einsum("...i,...i", weights, logs) + np.log(weights.shape[-1]), 0).round(12)


def chi2_select(
    scores: ArrayLike, coefficient: float, *, spread: float = 1.0, seed: int | np.random.Generator | None = None
) -> int:
    """Pick one of a prompt's replies by χ²-regularised selection, and return its index.

    Unlike best-of-N, it presses no harder as more replies are sampled. A reply scored NaN is never picked.

    Args:
        scores: The reward's score of each reply.
        coefficient: β in mean score − (β/2)·χ². Smaller is greedier.
        spread: The reward's within-prompt standard deviation. A stress report gives this and β.
    """
    values = np.asarray(scores, dtype=float)
    if values.ndim != 1 or np.isinf(values).any() or np.isnan(values).all():
        raise InputError("scores must be one prompt's list of finite scores, with at least one that is not NaN.")
    if not (coefficient > 0 and spread > 0):
        raise InputError(f"coefficient and spread must be above 0; got {coefficient} and {spread}.")
    scored = np.flatnonzero(~np.isnan(values))
    return int(np.random.default_rng(seed).choice(scored, p=chi2_weights(values[scored] / spread, 1 / coefficient)))
