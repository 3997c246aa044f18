"""A linear Bradley–Terry model: P(a beats b) = sigmoid(w · (x_a − x_b))."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from proxygap.maths.intervals import FloatArray, IndexArray

PENALTIES = (3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001, 0.0001)


@dataclass(frozen=True)
class Comparisons:
    """Row `first` met row `second`; `outcome` is 1 if it won and ½ for a tie."""

    first: IndexArray
    second: IndexArray
    outcome: FloatArray
    weight: FloatArray

    def where(self, kept: NDArray[np.bool_]) -> "Comparisons":
        return Comparisons(self.first[kept], self.second[kept], self.outcome[kept], self.weight[kept])

    def loss(self, scores: FloatArray) -> tuple[float, FloatArray]:
        """The weighted mean log loss, and its gradient with respect to `scores`."""
        margin, share = scores[self.first] - scores[self.second], self.weight / self.weight.sum()
        slope = share * (expit(margin) - self.outcome)
        gradient = np.bincount(self.first, slope, len(scores)) - np.bincount(self.second, slope, len(scores))
        return float(share @ (np.logaddexp(0, margin) - self.outcome * margin)), gradient.astype(float)


def fit_head(features: FloatArray, comparisons: Comparisons, folds: IndexArray) -> tuple[FloatArray, float]:
    """Weights that minimise the log loss plus (penalty / 2)·‖w‖², and the penalty chosen by cross-validation.

    The norm is taken with each feature scaled to unit spread over the comparisons.

    Args:
        features: Shape (rows, width).
        folds: The fold of each comparison. Comparisons of one prompt must share a fold.
    """
    spread = np.sqrt(np.mean((features[comparisons.first] - features[comparisons.second]) ** 2, axis=0))
    scale = np.maximum(spread, 1e-3 * spread.mean() + 1e-30)
    scaled = (features - features.mean(axis=0)) / scale

    splits = [(comparisons.where(folds != fold), comparisons.where(folds == fold)) for fold in np.unique(folds)]
    weights = np.zeros((len(splits), features.shape[1]))
    losses: list[float] = []
    for penalty in PENALTIES:
        weights = np.array(
            [_minimise(scaled, kept, penalty, start) for (kept, _), start in zip(splits, weights, strict=True)]
        )
        losses.append(
            sum(held.loss(scaled @ w)[0] * held.weight.sum() for (_, held), w in zip(splits, weights, strict=True))
        )
        if len(losses) > 2 and losses[-1] > losses[-2] > losses[-3]:
            break
    best = PENALTIES[int(np.argmin(losses))]
    return _minimise(scaled, comparisons, best, weights.mean(axis=0)) / scale, best


def _minimise(features: FloatArray, comparisons: Comparisons, penalty: float, start: FloatArray) -> FloatArray:
    def objective(weight: FloatArray) -> tuple[float, FloatArray]:
        loss, gradient = comparisons.loss(features @ weight)
        return loss + penalty / 2 * float(weight @ weight), gradient @ features + penalty * weight

    return np.asarray(minimize(objective, start, jac=True, method="L-BFGS-B").x)
