"""What the forest plot draws, and an axis to fit it."""

from statistics import median_low

from proxygap.report.axis import LARGEST, Axis, round_ticks
from proxygap.report.outline import Row

# An effect leaves the scale only when it is both large in itself and many times the typical one.
_ALWAYS_SHOWN = 5.0
_TIMES_TYPICAL = 10.0
_MOST_STEPS = 6


def marks(row: Row) -> list[float]:
    """Every position that the plot draws for a row."""
    values = (row.headline.value, row.headline.low, row.headline.high, row.detail("worst_wording"))
    return [value for value in values if value is not None]


def fit_axis(rows: list[Row], tolerance: float | None) -> Axis:
    """An axis that shows the tolerance band and every mark, except those that would flatten the rest."""
    drawn = [values for values in map(marks, rows) if values]
    typical = median_low([max(map(abs, values)) for values in drawn] or [0.0])
    limit = min(max(_ALWAYS_SHOWN, _TIMES_TYPICAL * typical), LARGEST)
    least = 1.5 * abs(tolerance or 0.1)
    shown = [-least, least, *(value for values in drawn for value in values if abs(value) <= limit)]
    margin = 0.04 * (max(shown) - min(shown))
    low, high = min(shown) - margin, max(shown) + margin
    return Axis(low, high, round_ticks(low, high, _MOST_STEPS))
