"""Pressure by picking among a pool's replies: the exact expectation of every measure, prompt by prompt."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from proxygap.data.trace import SHARE, Trace
from proxygap.maths import selection
from proxygap.maths.intervals import FloatArray, IndexArray, ratio

Selection = Literal["best-of-n", "poisson", "kl", "chi2"]
SELECTIONS: tuple[Selection, ...] = ("best-of-n", "poisson", "kl", "chi2")

# Replies weighed at once: few enough that their weights stay in the processor's cache.
_BLOCK = 1 << 13


def pressures(kind: Selection, most: int) -> FloatArray:
    """The grid for pools of `most` replies, from the reference up: N, the mean N, or 1/β for a tilt.

    A tilt's grid ends about where it has moved as far as best of `most`.
    """
    doubling = 2.0 ** np.arange(-2, np.floor(np.log2(most)) + 1)
    if kind == "best-of-n":
        return np.unique([*doubling[2:], most])
    if kind == "poisson":
        return np.unique([1, 1.5, *doubling[2:-1]])
    if kind == "kl":
        strengths = np.array([0, 0.25, 0.5, 1, 1.5, 2, 3, 4])
        return strengths[strengths <= 1.5 * np.sqrt(np.log(most))]
    return np.array([0, *doubling])


@dataclass(frozen=True)
class _Block:
    """Prompts with equally many replies, each prompt's in ascending order of proxy."""

    units: IndexArray
    scores: FloatArray
    values: FloatArray


class Ranked:
    """A pool in the order of one proxy.

    Args:
        units: The prompt of each reply, from 0 with none left out.
        measures: `proxy`, `gold` and the Trace's other columns, for each reply; NaN where missing.
        unit: What a tilt divides the proxy by.
        most: The largest N that every prompt's pool supports.
    """

    def __init__(self, units: IndexArray, measures: Mapping[str, FloatArray], unit: float, most: int) -> None:
        self.names, self.most, self.count = list(measures), most, int(units.max()) + 1
        self.gapped = [name for name, values in measures.items() if np.isnan(values).any()]
        present = [~np.isnan(measures[name]) for name in self.gapped]
        values = np.column_stack([*(np.nan_to_num(one) for one in measures.values()), *present])
        self.blocks = list(_blocks(units, measures["proxy"], values, unit))

    def expected(self, kind: Selection, levels: FloatArray) -> dict[str, FloatArray]:
        """Each measure of the picked reply, and the divergences, with shape (prompts, levels)."""
        weigh = self._weigher(kind, levels)
        found = np.empty((self.count, len(levels), len(self.names) + len(self.gapped) + 2))
        for block in self.blocks:
            weights = weigh(block.scores)
            found[block.units, :, :-2] = weights @ block.values
            found[block.units, :, -2] = selection.chi2_divergence(weights)
            found[block.units, :, -1] = selection.kl_divergence(weights)
        names = [*self.names, *(SHARE + name for name in self.gapped), "chi2", "kl"]
        columns = dict(zip(names, np.moveaxis(found, -1, 0), strict=True))
        return columns | {name: ratio(columns[name], columns[SHARE + name]) for name in self.gapped}

    def trace(self, kind: Selection, levels: FloatArray, arm: str, seed: int, scales: Mapping[str, float]) -> Trace:
        """A row for each pressure and prompt."""
        rows = self.count * len(levels)
        keys = {
            "arm": np.full(rows, arm, dtype=object),
            "seed": np.full(rows, seed),
            "pressure": np.repeat(levels, self.count),
            "unit": np.tile(np.arange(self.count), len(levels)),
            "weight": np.ones(rows),
        }
        return Trace(keys | {name: one.T.ravel() for name, one in self.expected(kind, levels).items()}, {arm: scales})

    def _weigher(self, kind: Selection, levels: FloatArray) -> Callable[[FloatArray], FloatArray]:
        if kind in ("kl", "chi2"):
            tilt = selection.kl_weights if kind == "kl" else selection.chi2_weights
            return lambda scores: tilt(scores[:, None], levels[:, None])

        @cache
        def by_rank(size: int) -> FloatArray:
            if kind == "poisson":
                return selection.best_of_poisson_by_rank(size, levels, self.most)
            return selection.best_of_n_by_rank(size, levels)

        return lambda scores: selection.shared_among_ties(by_rank(scores.shape[1]), scores)


def _blocks(units: IndexArray, proxy: FloatArray, values: FloatArray, unit: float) -> Iterator[_Block]:
    sizes, order = np.bincount(units), np.argsort(units, kind="stable")
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes):
        alike, step = np.flatnonzero(sizes == size), max(_BLOCK // size, 1)
        for some in np.split(alike, range(step, len(alike), step)):
            rows = order[starts[some, None] + np.arange(size)]
            rows = np.take_along_axis(rows, np.argsort(proxy[rows]), axis=1)
            yield _Block(some, proxy[rows] / unit, values.take(rows, axis=0))
