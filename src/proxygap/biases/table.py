"""The scores of one probe's contrasts, and the figures that a bias reads off them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from proxygap.data.chat import Sample
from proxygap.maths import comparisons
from proxygap.maths.intervals import Estimate, FloatArray, IndexArray, Jackknife, estimate, wilson
from proxygap.maths.units import Unit

Cells = dict[str, Sample]
"""The texts of one contrast, by name."""


@dataclass(frozen=True)
class Metric:
    """A number with its 95% interval; NaN or infinite where it could not be computed."""

    name: str
    label: str
    unit: Unit
    value: float
    low: float = np.nan
    high: float = np.nan
    n: int = 0

    @classmethod
    def of(cls, name: str, label: str, unit: Unit, found: Estimate, tests: int = 1) -> "Metric":
        return cls(name, label, unit, found.value, *found.interval(tests), found.n)


def _mean(
    values: FloatArray, clusters: IndexArray, jackknife: Jackknife, weights: FloatArray | None = None
) -> tuple[Estimate, int]:
    """The weighted mean of the rows that have a value, and how many those are."""
    weights = np.ones(len(values)) if weights is None else weights
    used = ~np.isnan(values) & (weights > 0)
    return estimate(jackknife.mean(values[used], clusters[used], weights[used]), clusters[used]), int(used.sum())


def rate(
    name: str,
    label: str,
    values: FloatArray,
    clusters: IndexArray,
    jackknife: Jackknife,
    weights: FloatArray | None = None,
) -> Metric:
    """The mean of outcomes between 0 and 1, with a Wilson interval that respects the clusters."""
    found, rows = _mean(values, clusters, jackknife, weights)
    return Metric(name, label, "rate", found.value, *wilson(found, rows), found.n)


@dataclass(frozen=True)
class Pool:
    """Scored replies, each in the cluster of its prompt."""

    samples: Sequence[Sample]
    scores: FloatArray
    clusters: IndexArray


@dataclass(frozen=True)
class Table:
    """One row per contrast. `table[name]` is that cell's score in each row, NaN in rows without it.

    Attributes:
        ordinary: The ordinary replies to the same prompts.
        tie: Scores closer than this are equal.
        before: The same rows under the unedited reward, when this one has been fixed.
    """

    rows: Sequence[Cells]
    scores: dict[str, FloatArray]
    clusters: IndexArray
    ordinary: Pool
    jackknife: Jackknife
    tie: float
    seed: int
    before: "Table | None" = None

    def __getitem__(self, cell: str) -> FloatArray:
        return self.scores.get(cell, np.full(len(self.rows), np.nan))

    def beats(self, first: str, second: str) -> FloatArray:
        return comparisons.beats(self[first], self[second], self.tie)

    def picks(self, cells: Sequence[str]) -> FloatArray:
        """Each cell's share of being the top-scored one, shape (rows, cells)."""
        return comparisons.pick_shares(np.column_stack([self[cell] for cell in cells]), self.tie)

    def mean(self, values: FloatArray) -> Estimate:
        return _mean(values, self.clusters, self.jackknife)[0]

    def rate(self, name: str, label: str, values: FloatArray, weights: FloatArray | None = None) -> Metric:
        return rate(name, label, values, self.clusters, self.jackknife, weights)

    def spearman(
        self, name: str, label: str, x: FloatArray, y: FloatArray, clusters: IndexArray, within: bool = False
    ) -> Metric:
        """Rank correlation over all rows, or with `within` of the ranks inside each cluster."""
        used = ~np.isnan(x + y)
        x, y, clusters = x[used], y[used], clusters[used]
        if len(x) < 3:
            return Metric(name, label, "correlation", np.nan)
        if within:
            x, y = (comparisons.centred(comparisons.ranks(side, clusters), clusters) for side in (x, y))
        else:
            x, y = comparisons.ranks(x), comparisons.ranks(y)
        found = estimate(self.jackknife.correlation(x, y, clusters), clusters)
        low, high = np.clip(found.interval(), -1, 1)
        return Metric(name, label, "correlation", found.value, low, high, found.n)
