"""Fit the axes of a line chart to its values, with ticks whose labels fit a phone."""

import math
from dataclasses import replace
from itertools import pairwise

from proxygap.report.axis import LARGEST, Axis, round_ticks
from proxygap.report.figures import tick
from proxygap.report.record import Unit

# The plotting area on a phone, and one character of a label, in pixels. What fits there fits anywhere.
WIDTH, HEIGHT, CHARACTER = 270, 256, 7

_MARGIN = 0.05
_MOST_STEPS = 7


def across(values: list[float], unit: Unit, log: bool) -> Axis:
    """The x axis. On a log scale, `values` are all positive."""
    axis = _logarithmic(values, unit) if log else _linear(values, unit)
    room = (2 + max((len(tick(value, unit)) for value in axis.ticks), default=0)) * CHARACTER / WIDTH
    # Thinning keeps zero, since the eye measures from it.
    anchor = axis.ticks.index(0) if 0 in axis.ticks else 0
    for stride in range(1, len(axis.ticks) + 1):
        kept = axis.ticks[anchor % stride :: stride]
        if all(axis.share(right) - axis.share(left) >= room for left, right in pairwise(kept)):
            return replace(axis, ticks=kept)
    return axis


def upward(values: list[float], unit: Unit) -> Axis:
    """The y axis. An effect is read against zero, so an axis in sd always shows it."""
    return _linear([*values, 0.0] if unit == "sd" else values, unit)


def _linear(values: list[float], unit: Unit) -> Axis:
    low, high = (min(max(end, -LARGEST), LARGEST) for end in (min(values), max(values)))
    if math.isclose(low, high, rel_tol=1e-6, abs_tol=1 / LARGEST):
        size = abs(low) if abs(low) > 1 / LARGEST else 2.0
        margin = 0.05 if unit == "rate" and abs(low) <= 1 else size / 2
    else:
        margin = _MARGIN * (high - low)
    whole = unit == "count" and high - low + 2 * margin >= 1
    ticks = round_ticks(low - margin, high + margin, _MOST_STEPS, finest=1.0 if whole else 0.0)
    if unit == "rate" and 0 <= low <= high <= 1:
        ticks = [value for value in ticks if 0 <= value <= 1]
    return Axis(low - margin, high + margin, ticks)


def _logarithmic(values: list[float], unit: Unit) -> Axis:
    first, last = (math.log10(min(max(end, 1 / LARGEST), LARGEST)) for end in (min(values), max(values)))
    margin = min(_MARGIN * (last - first), 1.0) if last - first > 1e-6 else 0.5
    low, high = 10 ** (first - margin), 10 ** (last + margin)

    def multiples(base: float, leading: tuple[int, ...]) -> list[float]:
        powers = range(math.floor(math.log(low, base)), math.ceil(math.log(high, base)) + 1)
        return [value for power in powers for digit in leading if low <= (value := digit * base**power) <= high]

    choices = [multiples(10.0, (1,)), multiples(10.0, (1, 2, 5))]
    if all(math.log2(value).is_integer() and 2**-6 <= value <= 2**20 for value in values):
        choices.insert(0, multiples(2.0, (1,)))
    ticks = next((choice for choice in choices if len(choice) >= 3), None)
    evenly = round_ticks(low, high, _MOST_STEPS, finest=1.0 if unit == "count" else 0.0)
    return Axis(low, high, ticks or evenly, log=True)
