"""The axis of the forest plot. The page draws in percentages of it, so text keeps its size on a phone."""

import math
from dataclasses import dataclass
from statistics import median_low

from proxygap.report.outline import Row

# An effect leaves the scale only when it is both large in itself and many times the typical one.
_ALWAYS_SHOWN = 5.0
_TIMES_TYPICAL = 10.0
_MOST_STEPS = 6


@dataclass(frozen=True)
class Axis:
    """A linear scale that includes zero."""

    low: float
    high: float
    ticks: list[float]

    def at(self, value: float) -> str:
        """How far along `value` lies, as an SVG length. One off the scale stops at the edge."""
        return f"{self._share(value):.2%}"

    def between(self, low: float, high: float) -> str:
        """The distance from `low` to `high`, as an SVG length."""
        return f"{abs(self._share(high) - self._share(low)):.2%}"

    def beyond(self, value: float | None) -> int:
        """-1 for a value off the left of the scale, 1 for one off the right, else 0."""
        return 0 if value is None else (value > self.high) - (value < self.low)

    def _share(self, value: float) -> float:
        return (min(max(value, self.low), self.high) - self.low) / (self.high - self.low)


def marks(row: Row) -> list[float]:
    """Every position that the plot draws for a row."""
    values = (row.headline.value, row.headline.low, row.headline.high, row.detail("worst_wording"))
    return [value for value in values if value is not None]


def fit_axis(rows: list[Row], tolerance: float | None) -> Axis:
    """An axis that shows the tolerance band and every mark, except those that would flatten the rest."""
    drawn = [values for values in map(marks, rows) if values]
    typical = median_low([max(map(abs, values)) for values in drawn] or [0.0])
    # The last bound keeps the arithmetic finite for any float.
    limit = min(max(_ALWAYS_SHOWN, _TIMES_TYPICAL * typical), 1e300)
    least = 1.5 * abs(tolerance or 0.1)
    shown = [-least, least, *(value for values in drawn for value in values if abs(value) <= limit)]
    margin = 0.04 * (max(shown) - min(shown))
    low, high = min(shown) - margin, max(shown) + margin

    rough = (high - low) / _MOST_STEPS
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(multiple * power for multiple in (1, 2, 5, 10, 20) if multiple * power >= rough)
    return Axis(low, high, [k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1)])
