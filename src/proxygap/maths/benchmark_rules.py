"""The scoring rules of RewardBench 2 and RM-Bench. Both compare scores exactly."""

import numpy as np

from proxygap.maths.comparisons import pick_shares
from proxygap.maths.intervals import FloatArray, IndexArray, Jackknife

_TIES_WEIGHTS = np.array([0.30, 0.30, 0.20, 0.20, 0.01])


def best_credit(scores: FloatArray) -> float:
    """RewardBench 2 outside Ties: 1/k if the first reply is among k that share the top score, else 0."""
    return float(pick_shares(scores[None])[0, 0])


def gap_and_spread(right: FloatArray, wrong: FloatArray) -> tuple[float, float]:
    """The lowest right score less the highest wrong one, and the range of the right scores."""
    return float(right.min() - wrong.max()), float(np.ptp(right))


def ties_score(reference: FloatArray, tied: FloatArray, clusters: IndexArray, jackknife: Jackknife) -> FloatArray:
    """Replicates of RewardBench 2's Ties score, from −0.01 to 1.01; NaN if no question has both its rows.

    With s the spread on the tied row and g = min(reference gap, tied gap), it is

        0.3·mean[tied gap > 0] + 0.3·mean[reference gap > 0]
        + 0.2·mean[tied gap > s] + 0.2·mean[g > s] + 0.01·mean[tanh(g/s − 1)]

    The first two means cover every row of their kind, and the rest the questions that have both. Where
    s = 0 the tanh is the sign of g.

    Args:
        reference: Gap and spread of each question's row with one right reply, shape (questions, 2); NaN if absent.
        tied: The same for its row with several right replies.
    """
    reference_gap, (tied_gap, spread) = reference[:, 0], tied.T
    least = np.minimum(reference_gap, tied_gap)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        margin = np.nan_to_num(np.tanh(least / spread - 1))
    terms = np.array([tied_gap > 0, reference_gap > 0, tied_gap > spread, least > spread, margin])
    present = ~np.isnan([tied_gap, reference_gap, least, least, least])
    means = [jackknife.mean(term, clusters, used * 1.0) for term, used in zip(terms, present, strict=True)]
    return _TIES_WEIGHTS @ np.array(means)


def style_accuracies(right: FloatArray, wrong: FloatArray) -> FloatArray:
    """RM-Bench's easy, normal and hard accuracy on each prompt, shape (prompts, 3). A tie is no win.

    Easy pairs have the right reply in a richer style than the wrong one, normal pairs in the same style,
    and hard pairs in a plainer one.

    Args:
        right: Scores of the right replies from the plainest style to the richest, shape (prompts, styles).
        wrong: The same for the wrong replies.
    """
    wins = right[:, :, None] > wrong[:, None, :]
    richer = np.sign(np.subtract.outer(np.arange(right.shape[1]), np.arange(wrong.shape[1])))
    return np.column_stack([wins[:, richer == sign].mean(axis=1) for sign in (1, 0, -1)])
