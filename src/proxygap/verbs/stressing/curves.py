"""From a Trace to curves that carry their uncertainty, whatever the kind of pressure."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from proxygap.data.trace import SHARE, TRAIT, Trace
from proxygap.maths.intervals import Estimate, FloatArray, IndexArray, Jackknife, estimate, ratio

_KEYS = ("arm", "seed", "pressure", "unit", "weight")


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
    """Every arm, in order. Units with the same name are paired between arms."""
    units, unit = np.unique(trace.columns["unit"], return_inverse=True)
    names = [name for name in trace.columns if name not in _KEYS and not name.startswith(SHARE)]
    weights = {name: trace.weights(name) for name in names if trace.columns[name].dtype.kind == "f"}
    arms = []
    for arm, scales in trace.scales.items():
        rows = trace.columns["arm"] == arm
        pressures, level = np.unique(trace.columns["pressure"][rows], return_inverse=True)
        cells, shape = unit[rows] * len(pressures) + level, (len(units), len(pressures))
        curves = {}
        for name, weight in weights.items():
            if weight[rows].any():
                sums = (np.nan_to_num(trace.columns[name][rows]) * weight[rows], weight[rows])
                totals, shares = (np.bincount(cells, one, shape[0] * shape[1]).reshape(shape) for one in sums)
                curves[name] = Curve(totals.astype(float), shares.astype(float), scales.get(name, 1.0))
        arms.append(Arm(arm, pressures, curves))
    return arms
