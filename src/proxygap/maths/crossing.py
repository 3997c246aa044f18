"""The jackknife for many means at once, when the rows are clustered in two ways that cross, such as items and raters.

`intervals.Jackknife` holds a replicate for every cluster. Here a mean holds one only for the clusters that its own
rows are in, so the work grows with the rows and not with means × clusters. Differences are paired wherever their
terms share a cluster.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxygap.maths.intervals import Estimate, FloatArray, IndexArray, crossed, ratio

# Up to this many possible keys a row, counting them is quicker than sorting them.
_COUNTABLE = 8


def compacted(keys: IndexArray) -> tuple[IndexArray, IndexArray]:
    """The distinct values of non-negative `keys` in order, and which of them each row has."""
    if not len(keys) or keys.max() > _COUNTABLE * len(keys):
        return np.unique(keys, return_inverse=True)
    present = np.zeros(keys.max() + 1, dtype=bool)
    present[keys] = True
    return np.flatnonzero(present), (np.cumsum(present, dtype=np.int32)[keys] - 1).astype(np.intp)


def sums(keys: IndexArray, values: NDArray[Any], size: int = 0) -> FloatArray:
    """The total of `values` for each key, and for at least `size` of them."""
    return np.asarray(np.bincount(keys, values, size), dtype=float)


def paired(first: IndexArray, second: IndexArray) -> IndexArray:
    """A number from 0 for each combination that occurs."""
    return compacted(first * (second.max(initial=0) + 1) + second)[1]


class Clusters:
    """Each row's cluster in every way: one way, or two that cross and then their combinations."""

    def __init__(self, first: IndexArray, second: IndexArray | None = None) -> None:
        self.ways = [first] if second is None else [first, second, paired(first, second)]
        self.scratch = np.zeros(max(way.max(initial=0) for way in self.ways) + 1)


@dataclass(frozen=True)
class _Shifts:
    """How far a mean moves when each of its clusters in one way is left out. The squares add up to its variance."""

    clusters: IndexArray
    shifts: FloatArray
    df: int
    n: int


@dataclass(frozen=True)
class Statistic:
    """A weighted sum of means. Sums, differences and smooth functions carry its uncertainty along.

    Attributes:
        grain: The least standard error to claim. One more row could move a rate this far, however alike the rest are.
        rows: How many equally weighted rows the smallest of its means is worth.
    """

    value: float
    terms: tuple[tuple[float, tuple[_Shifts, ...]], ...]
    clusters: Clusters
    grain: float
    rows: float

    def through(self, value: float, slope: float) -> "Statistic":
        """A function of this statistic, given its `value` and `slope` here."""
        terms = tuple((slope * weight, ways) for weight, ways in self.terms)
        return replace(self, value=value, terms=terms, grain=abs(slope) * self.grain)

    def __mul__(self, factor: float) -> "Statistic":
        return self.through(factor * self.value, factor)

    def __add__(self, other: "Statistic") -> "Statistic":
        grain, rows = float(np.hypot(self.grain, other.grain)), min(self.rows, other.rows)
        return Statistic(self.value + other.value, self.terms + other.terms, self.clusters, grain, rows)

    def __sub__(self, other: "Statistic") -> "Statistic":
        return self + other * -1

    def __truediv__(self, other: "Statistic") -> "Statistic":
        """Only for a denominator that is well away from zero."""
        return self * (1 / other.value) + other.through(0, -self.value / other.value**2)

    @property
    def known(self) -> bool:
        return bool(np.isfinite(self.value))

    def by_way(self, way: int) -> Estimate:
        """The estimate that leaves out the clusters of one way only."""
        parts = [(weight, ways[way]) for weight, ways in self.terms]
        if len(parts) == 1:
            variance = parts[0][0] ** 2 * float(parts[0][1].shifts @ parts[0][1].shifts)
        else:
            total = self.clusters.scratch
            for weight, part in parts:
                np.add.at(total, part.clusters, weight * part.shifts)
            variance = sum(weight * float(part.shifts @ total[part.clusters]) for weight, part in parts)
            for _, part in parts:
                total[part.clusters] = 0
        df, n = min(part.df for _, part in parts), min(part.n for _, part in parts)
        return Estimate(self.value, float(np.sqrt(max(variance, 0))), df, n)

    def estimate(self) -> Estimate:
        """`n` counts the clusters of the first way."""
        if not self.known:
            return Estimate(np.nan, np.nan, 0, 0)
        found = self.by_way(0)
        if len(self.clusters.ways) > 1:
            found = crossed(found, self.by_way(1), self.by_way(2).error ** 2)
        return found.at_least(self.grain)


class Cells:
    """Rows sorted into cells 0 to `size` − 1, such as checkpoints. A row in cell −1 is in none."""

    def __init__(self, cells: IndexArray, size: int, clusters: Clusters) -> None:
        self.size, self.clusters = size, clusters
        self._rows = slice(None) if cells.min(initial=0) >= 0 else np.flatnonzero(cells >= 0)
        self._cells = cells[self._rows]
        self._ways = []
        for way in clusters.ways:
            width = way.max(initial=0) + 1
            keys, places = compacted(self._cells * width + way[self._rows])
            self._ways.append((keys % width, places, np.searchsorted(keys, np.arange(size + 1) * width)))

    def means(self, weights: FloatArray, *columns: FloatArray, step: float = 1.0) -> list[list[Statistic]]:
        """For each column, its weighted mean in each cell; NaN in a cell with no weight.

        A value may be missing only where its weight is 0. `step` is how far one row's value could be from the rest.
        """
        weights = weights[self._rows]
        totals = sums(self._cells, weights, self.size)
        rows = np.nan_to_num(ratio(totals**2, sums(self._cells, weights**2, self.size)))
        levers = [
            [_lever(held[start:end], total) for start, end, total in zip(ends, ends[1:], totals, strict=False)]
            for ids, places, ends in self._ways
            for held in [sums(places, weights, len(ids))]
        ]
        found = []
        for column in columns:
            weighted = np.where(weights > 0, column[self._rows], 0.0) * weights
            means = ratio(sums(self._cells, weighted, self.size), totals)
            weighted -= np.nan_to_num(means)[self._cells] * weights
            summed = [sums(places, weighted, len(ids)) for ids, places, _ in self._ways]
            statistics = []
            for cell, mean in enumerate(means.tolist()):
                ways = []
                for (ids, _, ends), residuals, lever in zip(self._ways, summed, levers, strict=True):
                    own, (scale, df, n) = slice(ends[cell], ends[cell + 1]), lever[cell]
                    ways.append(_Shifts(ids[own], residuals[own] * scale, df, n))
                grain = step / max(rows[cell], 1)
                statistics.append(Statistic(mean, ((1.0, tuple(ways)),), self.clusters, grain, rows[cell]))
            found.append(statistics)
        return found


def _lever(held: FloatArray, total: float) -> tuple[FloatArray | float, int, int]:
    """What turns a cluster's summed residual into its shift; the degrees of freedom; the number of clusters.

    A few clusters that hold most of the weight are worth fewer than their number (Kish's effective size).
    """
    n = int(np.count_nonzero(held))
    if n < 2:
        return 0.0, 0, n
    left = np.maximum(total - held, total * 1e-12)
    return np.sqrt((n - 1) / n) / left, max(round(total**2 / float(held @ held)) - 1, 1), n


def matched(weights: FloatArray, cells: IndexArray, size: int, keys: IndexArray) -> FloatArray:
    """Weights under which each of `size` cells has the same mix of keys, such as items. A key that one lacks gets 0.

    A key's weight is the harmonic mean of its weights in the cells, which makes their differences most precise.
    """
    used = np.flatnonzero((cells >= 0) & (weights > 0))
    pairs, places = compacted(keys[used] * size + cells[used])
    held, owners = sums(places, weights[used]), pairs // size
    shares = np.where(np.bincount(owners)[owners] == size, size / np.bincount(owners, 1 / held)[owners], 0) / held
    found = np.zeros(len(weights))
    found[used] = weights[used] * shares[places]
    return found
