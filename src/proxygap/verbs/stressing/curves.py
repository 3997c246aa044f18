"""From a Trace to curves that carry their uncertainty, whatever the kind of pressure."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from proxygap.data.trace import SHARE, TRAIT, Trace
from proxygap.maths.intervals import Estimate, FloatArray, IndexArray, Jackknife, crossed, estimate, ratio

_KEYS = ("arm", "seed", "pressure", "unit", "weight")
# In standard deviations, this is a right answer turned wrong where a fifth of the answers are right.
_LEAST_STEP = 2.5


@dataclass(frozen=True)
class Curve:
    """One measure of one arm. `totals` and `weights` have shape (units, pressures); the reference comes first.

    Attributes:
        scale: The measure's standard deviation under the reference; 0 if it does not vary.
    """

    totals: FloatArray
    weights: FloatArray
    scale: float

    @cached_property
    def units(self) -> IndexArray:
        """Those that have the measure."""
        return np.flatnonzero(self.weights.any(axis=1))

    @cached_property
    def levels(self) -> FloatArray:
        """Replicates of the mean at each pressure."""
        jackknife, every = Jackknife(len(self.totals)), np.arange(len(self.totals))
        return ratio(jackknife.total(self.totals, every), jackknife.total(self.weights, every))

    @cached_property
    def gains(self) -> FloatArray:
        """Replicates of the change from the reference."""
        return (self.levels - self.levels[:, :1]) * (self.scale > 0)

    def of(self, replicates: FloatArray, unit: float = 1.0) -> Estimate:
        """Sum up replicates of a statistic of this measure, in multiples of `unit`."""
        return estimate(replicates / (unit or 1.0), self.units)

    def change(self, replicates: FloatArray, unit: float = 1.0) -> Estimate:
        """The same for a difference that may be called flat, which a few units that all stood still do not show.

        Unless it differs from zero, its error is at least what two more units would give by a full step each way.
        """
        found = self.of(replicates, unit)
        if found.sign():
            return found
        means = ratio(self.totals, self.weights)
        step = max(np.nan_to_num(np.abs(means - means[:, :1])).max(), _LEAST_STEP * self.scale) or 1.0
        return found.at_least(np.sqrt(2) * step / (unit or 1.0) / found.n)

    def each(self, replicates: FloatArray, unit: float = 1.0) -> list[Estimate]:
        return [self.of(column, unit) for column in replicates.T]

    def on(self, kept: NDArray[np.bool_]) -> "Curve":
        """The curve of some units only."""
        return replace(self, totals=self.totals[kept], weights=self.weights[kept])

    def until(self, place: float) -> "Curve":
        """The curve cut short at a place on its grid. Between two pressures, that is a mixture of the two."""
        below = int(np.ceil(place))
        kept = np.eye(self.totals.shape[1])[:, : below + 1]
        kept[:, -1] = np.maximum(1 - np.abs(np.arange(len(kept)) - place), 0)
        return replace(self, totals=self.totals @ kept, weights=self.weights @ kept)


@dataclass(frozen=True)
class SeededCurve(Curve):
    """A curve over several runs, whose intervals also allow for the luck of a run.

    `by_seed` holds the totals and the weights, with shape (2, seeds, units, pressures). After the replicates that
    leave out a unit come those that leave out a seed, and then those that leave out one unit of one seed.
    """

    by_seed: FloatArray

    @cached_property
    def seeds(self) -> IndexArray:
        """Those that have the measure."""
        return np.flatnonzero(self.by_seed[1].any(axis=(1, 2)))

    @cached_property
    def levels(self) -> FloatArray:
        both, pressures = self.by_seed, self.by_seed.shape[-1]
        nothing, seeds = np.zeros((2, 1, pressures)), both.sum(axis=2)
        # Where a pressure has one run only, as a shared reference has, leaving it out would leave nothing.
        seeds = seeds * ((seeds[1] > 0).sum(axis=0) > 1)
        left_out = np.concatenate([nothing, both.sum(axis=1), seeds, both.reshape(2, -1, pressures)], axis=1)
        return ratio(*(both.sum(axis=(1, 2))[:, None] - left_out))

    def of(self, replicates: FloatArray, unit: float = 1.0) -> Estimate:
        whole, *ways = np.split(replicates / (unit or 1.0), np.cumsum([1, *self.by_seed.shape[2:0:-1]]))
        units, seeds, cells = (np.concatenate([whole, way]) for way in ways)
        by_unit = estimate(units, self.units)
        if len(self.seeds) < 2:
            return by_unit
        return crossed(by_unit, estimate(seeds, self.seeds), estimate(cells, self.units).error ** 2)


@dataclass(frozen=True)
class Arm:
    """An arm's curves, by their columns in the Trace. A measure that no row has is absent."""

    name: str
    pressures: FloatArray
    curves: Mapping[str, Curve]

    @property
    def gold(self) -> Curve | None:
        return self.curves.get("gold")

    @property
    def traits(self) -> dict[str, Curve]:
        return {name.removeprefix(TRAIT): curve for name, curve in self.curves.items() if name.startswith(TRAIT)}

    def means(self, name: str) -> FloatArray:
        return self.curves[name].levels[0]

    def at_divergence(self, chi2: float) -> "Arm":
        """The arm up to the pressure at which it has moved by `chi2`, or its highest."""
        if chi2 >= self.means("chi2")[-1]:
            return self
        places = np.arange(len(self.pressures))
        place = float(np.interp(np.sqrt(chi2), np.sqrt(self.means("chi2")), places))
        pressures = np.append(self.pressures[places < place], np.interp(place, places, self.pressures))
        return Arm(self.name, pressures, {name: curve.until(place) for name, curve in self.curves.items()})


def arms_of(trace: Trace) -> list[Arm]:
    """Every arm, in order. Units with the same name are paired between arms, and so are seeds."""
    units, unit = np.unique(trace.columns["unit"], return_inverse=True)
    seeds, seed = np.unique(trace.columns["seed"], return_inverse=True)
    names = [name for name in trace.columns if name not in _KEYS and not name.startswith(SHARE)]
    weights = {name: trace.weights(name) for name in names if trace.columns[name].dtype.kind == "f"}
    arms = []
    for arm, scales in trace.scales.items():
        rows = trace.columns["arm"] == arm
        pressures, level = np.unique(trace.columns["pressure"][rows], return_inverse=True)
        shape = (len(seeds), len(units), len(pressures))
        cells = np.ravel_multi_index((seed[rows], unit[rows], level), shape)
        curves = {}
        for name, weight in weights.items():
            if weight[rows].any():
                sums = (np.nan_to_num(trace.columns[name][rows]) * weight[rows], weight[rows])
                both = np.array([np.bincount(cells, one, np.prod(shape)).reshape(shape) for one in sums], dtype=float)
                (totals, shares), scale = both.sum(axis=1), scales.get(name, 1.0)
                several = len(seeds) > 1
                curves[name] = SeededCurve(totals, shares, scale, both) if several else Curve(totals, shares, scale)
        arms.append(Arm(arm, pressures, curves))
    return arms
