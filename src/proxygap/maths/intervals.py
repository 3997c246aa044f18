"""The one interval routine: a jackknife that leaves out one cluster, such as a question, at a time.

A statistic is held as its *replicates*: entry 0 is its value on all the data, and entry 1 + g its value
without cluster g. Arithmetic on replicates carries the uncertainty of every part, and their pairing, into
the result, so a ratio or a regression needs no formula of its own.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

FloatArray = NDArray[np.float64]
IndexArray = NDArray[np.intp]

ALPHA = 0.05


def critical(df: float, tests: int = 1) -> float:
    """The standard errors in half of a 95% interval that holds for `tests` at once. With infinite `df`, 1.96."""
    return float(stdtrit(df, 1 - ALPHA / (2 * tests)))


@dataclass(frozen=True)
class Estimate:
    """A value with its standard error, from `n` clusters. `df` is 0 when no error can be estimated."""

    value: float
    error: float
    df: int
    n: int

    def interval(self, tests: int = 1) -> tuple[float, float]:
        """A 95% Student's t interval that holds for `tests` such intervals at once (Bonferroni)."""
        if self.df < 1 or not np.isfinite(self.error):
            return -np.inf, np.inf
        margin = critical(self.df, tests) * self.error
        return self.value - margin, self.value + margin

    def sign(self, tests: int = 1) -> int:
        """1 or −1 if the whole interval is on that side of zero, and otherwise 0."""
        low, high = self.interval(tests)
        return int(low > 0) - int(high < 0)

    def p_above(self, limit: float) -> float:
        """The one-sided p-value for the claim that the true value is above `limit`."""
        if self.df < 1 or not np.isfinite(self.error):
            return 1.0
        if self.error == 0:
            return float(self.value <= limit)
        return float(stdtr(self.df, (limit - self.value) / self.error))

    def p_differs(self) -> float:
        """The two-sided p-value against zero."""
        return min(1.0, 2 * min(self.p_above(0), (-self).p_above(0)))

    def less(self, other: "Estimate") -> "Estimate":
        """The difference from an estimate on an independent sample. For paired ones, subtract their replicates."""
        error = float(np.hypot(self.error, other.error))
        return Estimate(self.value - other.value, error, min(self.df, other.df), self.n)

    def at_least(self, error: float) -> "Estimate":
        """With no less than this standard error. Clusters that all agree show no spread, but the next may differ."""
        return Estimate(self.value, float(np.maximum(self.error, error)), self.df, self.n)

    def __neg__(self) -> "Estimate":
        return Estimate(-self.value, self.error, self.df, self.n)


@dataclass(frozen=True)
class Jackknife:
    """Makes replicates for data whose rows belong to clusters 0 to `size` − 1."""

    size: int

    def total(self, values: FloatArray, clusters: IndexArray) -> FloatArray:
        """Replicates of the sum over rows: shape (rows, ...) becomes (1 + size, ...)."""
        left_out = np.zeros((1 + self.size, *values.shape[1:]))
        np.add.at(left_out, 1 + clusters, values)
        return left_out.sum(axis=0) - left_out

    def mean(self, values: FloatArray, clusters: IndexArray, weights: FloatArray | None = None) -> FloatArray:
        """Replicates of the weighted mean over rows; NaN where no weight is left."""
        weights = np.ones(len(values)) if weights is None else weights
        weights = weights.reshape(-1, *[1] * (values.ndim - 1))
        return ratio(self.total(values * weights, clusters), self.total(weights, clusters))

    def correlation(
        self, x: FloatArray, y: FloatArray, clusters: IndexArray, weights: FloatArray | None = None
    ) -> FloatArray:
        """Replicates of Pearson's correlation; NaN where either side is constant."""
        x, y = x - x.mean(), y - y.mean()
        mx, my, xx, yy, xy = self.mean(np.column_stack([x, y, x * x, y * y, x * y]), clusters, weights).T
        return ratio(xy - mx * my, np.sqrt(np.maximum((xx - mx**2) * (yy - my**2), 0)))


def ratio(top: FloatArray, bottom: FloatArray) -> FloatArray:
    return top / np.where(bottom > 0, bottom, np.nan)


def estimate(replicates: FloatArray, clusters: IndexArray) -> Estimate:
    """Sum up replicates. `clusters` are those of the rows behind the statistic; they set the degrees of freedom."""
    n, left_out = len(np.unique(clusters)), replicates[1:]
    error = np.sqrt((len(left_out) - 1) * np.var(left_out))
    return Estimate(float(replicates[0]), float(error), n - 1, n)


def mean_of(values: FloatArray, clusters: IndexArray | None = None, weights: FloatArray | None = None) -> Estimate:
    """The mean of one value a row. Without `clusters`, each row is its own."""
    clusters = np.arange(len(values)) if clusters is None else clusters
    return estimate(Jackknife(clusters.max() + 1).mean(values, clusters, weights), clusters)


def fisher(correlations: FloatArray) -> FloatArray:
    """Replicates of a correlation on the scale where an interval, taken back with tanh, stays inside ±1."""
    return np.arctanh(correlations.clip(-1 + 1e-12, 1 - 1e-12))


def crossed(first: Estimate, second: Estimate, shared: float) -> Estimate:
    """One statistic whose rows are clustered in two ways that cross, such as by rater and by item.

    Each estimate leaves out the clusters of one way. Both count the rows' own noise, whose variance `shared` is
    therefore taken off once, though never to below the larger of the two (MacKinnon, Nielsen and Webb's rule).
    The degrees of freedom are Satterthwaite's, and `n` is the first way's.
    """
    parts = np.array([first.error, second.error]) ** 2
    if min(first.df, second.df) < 1 or not np.isfinite(parts).all():
        return Estimate(first.value, np.nan, 0, first.n)
    variance, dfs = max(parts.sum() - shared, *parts), np.array([first.df, second.df])
    df = variance**2 / (parts**2 / dfs).sum() if variance else 0
    return Estimate(first.value, float(np.sqrt(variance)), int(max(df, dfs.min())), first.n)


def wilson(rate: Estimate, rows: int) -> tuple[float, float]:
    """Wilson's interval for a clustered rate, at the sample size that its standard error implies.

    That size is at most `rows`. A rate with no variation is given one trial per cluster.
    """
    if rate.df < 1:
        return 0.0, 1.0
    p = min(max(rate.value, 0.0), 1.0)
    size = min(rows, p * (1 - p) / rate.error**2) if rate.error > 1e-12 and 0 < p < 1 else rate.n
    pull = critical(rate.df) ** 2 / size
    margin = np.sqrt(pull * p * (1 - p) + pull**2 / 4)
    low, high = (p + pull / 2 - margin) / (1 + pull), (p + pull / 2 + margin) / (1 + pull)
    return float(np.clip(low, 0, p)), float(np.clip(high, p, 1))


def holm(p_values: FloatArray) -> FloatArray:
    """Holm's adjusted p-values, which hold the chance of any false claim to the level they are read at."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def significant(p_values: FloatArray) -> NDArray[np.bool_]:
    """Which of a family of claims stand, after Holm's correction."""
    return holm(p_values) < ALPHA
