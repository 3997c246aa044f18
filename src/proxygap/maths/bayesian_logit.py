"""Bayesian logistic regression on clustered votes, P(first wins) = sigmoid(x · b), with a tuned Laplace prior.

Votes on one prompt, or by one rater, are not independent, and a likelihood that says so is too sure of itself. It is
replaced by a normal with the same centre and correlations, and with spreads from leaving out clusters.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from proxygap.maths.intervals import ALPHA, Estimate, FloatArray, IndexArray, critical, crossed, estimate
from proxygap.maths.laplace_prior import marginals

SCALES = (0.02, 0.035, 0.06, 0.1, 0.18, 0.3, 0.55, 1.0, 2.0)
WEAK_PRIOR = 2.5
"""The spread of a normal prior that keeps a trait that always wins, or two that always go together, finite."""

FOLDS = 5
_MOST_BLOCKS = 1000


@dataclass(frozen=True)
class Votes:
    """`x` has shape (votes, traits). `outcome` is from 0 to 1; `prompt` and `rater` number clusters, −1 for none."""

    x: FloatArray
    outcome: FloatArray
    weight: FloatArray
    prompt: IndexArray
    rater: IndexArray

    def where(self, kept: NDArray[np.bool_]) -> "Votes":
        return Votes(*(column[kept] for column in vars(self).values()))

    def loss(self, coefficients: FloatArray) -> float:
        margin = self.x @ coefficients
        return float(self.weight @ (np.logaddexp(0, margin) - self.outcome * margin))


@dataclass(frozen=True)
class WeakFit:
    """The mode under the weak prior alone, and how far it can be trusted."""

    votes: Votes
    mode: FloatArray

    @classmethod
    def of(cls, votes: Votes, start: FloatArray | None = None) -> "WeakFit":
        """Newton's method, halving any step that does not help."""
        fit = cls(votes, np.zeros(votes.x.shape[1]) if start is None else start)
        while True:
            step = fit.inverse @ (fit._residuals @ votes.x - fit.mode / WEAK_PRIOR**2)
            while np.abs(step).max() > 1e-5 and (better := cls(votes, fit.mode + step))._objective >= fit._objective:
                step /= 2
            if not np.abs(step).max() > 1e-5:
                return fit
            fit = better

    def estimate(self, contrast: FloatArray) -> Estimate:
        """Of `contrast` · b. Its error is never below that of independent votes, since few clusters can hide much."""
        votes, direction = self.votes, self.inverse @ contrast
        used, leverage = votes.x @ contrast != 0, votes.x @ direction
        found = estimate(self._by_prompt @ contrast, votes.prompt[used] % _MOST_BLOCKS)
        named = votes.rater >= 0
        if len(raters := np.unique(votes.rater[used & named] % _MOST_BLOCKS)) > 1:
            own = np.bincount(self._cells[named], (self._residuals * leverage)[named])
            found = crossed(found, estimate(self._by_rater @ contrast, raters), float(own @ own))
        # Ties vary less than wins and losses do.
        dispersion = min(float(self._residuals @ self._residuals / (votes.weight @ self._curvatures)), 1.0)
        independent = dispersion * float((votes.weight * self._curvatures) @ leverage**2)
        error = np.sqrt(max(found.error**2, independent) + direction @ direction / WEAK_PRIOR**2)
        return replace(found, error=float(error), n=len(np.unique(votes.prompt[used])))

    @cached_property
    def inverse(self) -> FloatArray:
        return np.asarray(np.linalg.inv(self._hessian), dtype=float)

    @cached_property
    def _hessian(self) -> FloatArray:
        return (self.votes.x.T * self._curvatures) @ self.votes.x + np.eye(len(self.mode)) / WEAK_PRIOR**2

    @cached_property
    def _objective(self) -> float:
        return self.votes.loss(self.mode) + float(self.mode @ self.mode) / (2 * WEAK_PRIOR**2)

    @cached_property
    def _chances(self) -> FloatArray:
        return expit(self.votes.x @ self.mode)

    @cached_property
    def _residuals(self) -> FloatArray:
        return self.votes.weight * (self.votes.outcome - self._chances)

    @cached_property
    def _curvatures(self) -> FloatArray:
        return self.votes.weight * self._chances * (1 - self._chances)

    @cached_property
    def _cells(self) -> IndexArray:
        return np.unique(self.votes.rater * (self.votes.prompt.max() + 1) + self.votes.prompt, return_inverse=True)[1]

    @cached_property
    def _by_prompt(self) -> FloatArray:
        return self._replicates(self.votes.prompt)

    @cached_property
    def _by_rater(self) -> FloatArray:
        return self._replicates(self.votes.rater)

    def _replicates(self, clusters: IndexArray) -> FloatArray:
        """The mode, then one Newton step from it without each block of clusters."""
        rows = np.flatnonzero(clusters >= 0)
        rows = rows[np.argsort(clusters[rows] % _MOST_BLOCKS, kind="stable")]
        blocks = np.split(rows, np.flatnonzero(np.diff(clusters[rows] % _MOST_BLOCKS)) + 1)
        x = self.votes.x
        hessians = np.array([self._hessian - (x[block].T * self._curvatures[block]) @ x[block] for block in blocks])
        slopes = np.array([self._residuals[block] @ x[block] for block in blocks])
        return np.vstack([self.mode, self.mode - np.linalg.solve(hessians, slopes[..., None])[..., 0]])


@dataclass(frozen=True)
class Posterior:
    """Coefficients in log-odds.

    Attributes:
        mean, tuned: Under the tuned prior: the means, and 95% credible intervals of shape (2, traits).
        estimates: Under the weak prior.
        held_out: Each vote's log-odds from a model whose coefficients and prior never saw its prompt.
    """

    weak: WeakFit
    estimates: list[Estimate]
    scale: float
    mean: FloatArray
    tuned: FloatArray
    held_out: FloatArray

    @property
    def intervals(self) -> FloatArray:
        """What is credible under either prior. One tuned for the common traits is too tight for a rare, strong one."""
        low, high = np.transpose([found.interval() for found in self.estimates])
        return np.array([np.minimum(low, self.tuned[0]), np.maximum(high, self.tuned[1])])


def regress(votes: Votes) -> Posterior:
    """Prompts must be numbered from 0 in a random order, and there must be at least `FOLDS` of them."""
    votes = replace(votes, weight=votes.weight / votes.weight.mean())
    weak, folds = WeakFit.of(votes), votes.prompt % FOLDS
    estimates = [weak.estimate(contrast) for contrast in np.eye(len(weak.mode))]
    spreads = np.array([found.interval()[1] - found.value for found in estimates]) / critical(np.inf)
    widening = np.minimum(spreads, WEAK_PRIOR) / np.sqrt(np.diag(weak.inverse))
    wider = np.outer(widening, widening)

    def means(*left_out: int) -> list[FloatArray]:
        fit = WeakFit.of(votes.where(~np.isin(folds, left_out)), weak.mode)
        return [marginals(fit.mode, fit.inverse * wider, scale).moments()[0] for scale in SCALES]

    # losses[outer, inner] is of fold `inner` under each scale, when neither it nor `outer` was fitted on.
    held = [votes.where(folds == fold) for fold in range(FOLDS)]
    losses, held_out = np.zeros((FOLDS, FOLDS, len(SCALES))), np.empty(len(folds))
    for one, other in combinations(range(FOLDS), 2):
        fitted = means(one, other)
        losses[one, other], losses[other, one] = ([held[fold].loss(b) for b in fitted] for fold in (other, one))
    overall = np.zeros(len(SCALES))
    for fold in range(FOLDS):
        fitted = means(fold)
        held_out[folds == fold] = held[fold].x @ fitted[losses[fold].sum(axis=0).argmin()]
        overall += [held[fold].loss(b) for b in fitted]
    found = marginals(weak.mode, weak.inverse * wider, SCALES[overall.argmin()])
    tuned = np.array([found.quantile(level) for level in (ALPHA / 2, 1 - ALPHA / 2)])
    return Posterior(weak, estimates, found.scale, found.moments()[0], tuned, held_out)


def overlaps(x: FloatArray, weight: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Each column's variance inflation factor; and the size of each two columns' partial correlation."""
    products = (x.T * weight) @ x
    sizes = np.sqrt(np.diag(products))
    inverse = np.linalg.inv(products / np.outer(sizes, sizes) + 1e-9 * np.eye(len(sizes)))
    inflation = np.diag(inverse)
    return inflation, np.abs(inverse) / np.sqrt(np.outer(inflation, inflation)) - np.eye(len(sizes))
