"""The scale of a plot. The page draws in percentages of it, so text keeps its size on a phone."""

import math
from dataclasses import dataclass

LARGEST = 1e300
"""No axis shows more than this, which keeps the arithmetic finite for any float."""


@dataclass(frozen=True)
class Axis:
    """A scale from `low` to `high`, with the values to label."""

    low: float
    high: float
    ticks: list[float]
    log: bool = False

    def at(self, value: float) -> str:
        """How far along `value` lies, as an SVG length."""
        return f"{self.share(value):.2%}"

    def between(self, low: float, high: float) -> str:
        """The distance from `low` to `high`, as an SVG length."""
        return f"{abs(self.share(high) - self.share(low)):.2%}"

    def beyond(self, value: float | None) -> int:
        """-1 for a value off the left of the scale, 1 for one off the right, else 0."""
        return 0 if value is None else (value > self.high) - (value < self.low)

    def share(self, value: float) -> float:
        """How far along `value` lies, from 0 to 1. One off the scale stops at the edge."""
        scale = math.log10 if self.log else float
        low, here, high = map(scale, (self.low, min(max(value, self.low), self.high), self.high))
        return (here - low) / (high - low)


def round_ticks(low: float, high: float, most_steps: int, finest: float = 0.0) -> list[float]:
    """The multiples between `low` and `high` of a step that is 1, 2 or 5 times a power of ten."""
    rough = max((high - low) / most_steps, finest)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(multiple * power for multiple in (1, 2, 5, 10, 20) if multiple * power >= rough)
    return [k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1)]
