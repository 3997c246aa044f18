"""Lay out a line chart. Positions are percentages of the plotting area, from its top left corner."""

from dataclasses import dataclass
from itertools import groupby, pairwise, zip_longest
from typing import NamedTuple

from proxygap.report.axis import Axis
from proxygap.report.chart_axes import across, upward
from proxygap.report.chart_labels import Label, Spot, place
from proxygap.report.record import Chart, Series


class Point(NamedTuple):
    """One entry of a series. What a shorter list lacks is None."""

    x: float | None
    y: float | None
    low: float | None
    high: float | None
    mark: str | None


@dataclass(frozen=True)
class Curve:
    """A series as drawn: its spots, and SVG path data.

    Attributes:
        whiskers: The intervals that a band cannot show, for want of a neighbour to one side.
    """

    spots: list[Spot]
    line: str
    band: str
    whiskers: str


@dataclass(frozen=True)
class Plot:
    """A chart as drawn. `omits` says whether a log scale had no place for some point."""

    x: Axis
    y: Axis
    curves: list[Curve]
    labels: list[Label]
    chosen: float | None
    omits: bool


class _Span(NamedTuple):
    x: float
    bottom: float
    top: float


def points(series: Series) -> list[Point]:
    """The series in its own order, which need not be that of x."""
    return [Point(*entry) for entry in zip_longest(series.x, series.y, series.low, series.high, series.marks)]


def lay_out(chart: Chart) -> Plot | None:
    """Where everything goes, or None when there is no point to draw."""

    def placeable(x: float | None) -> bool:
        return x is not None and (x > 0 or not chart.log_x)

    given = [points(series) for series in chart.series]
    kept = [[p if placeable(p.x) and p.y is not None else None for p in series] for series in given]
    drawn = [p for series in kept for p in series if p]
    if not drawn:
        return None
    chosen = chart.chosen if placeable(chart.chosen) else None
    x = across([v for v in (chosen, *(p.x for p in drawn)) if v is not None], chart.x.unit, chart.log_x)
    y = upward([v for p in drawn for v in (p.y, p.low, p.high) if v is not None], chart.y.unit)
    curves = [_curve(series, x, y) for series in kept]
    omits = any(p.x is not None and p.y is not None and not placeable(p.x) for series in given for p in series)
    return Plot(x, y, curves, place([curve.spots for curve in curves]), chosen, omits)


def _curve(series: list[Point | None], x: Axis, y: Axis) -> Curve:
    def down(value: float) -> float:
        return round(100 * (1 - y.share(value)), 2)

    spots: list[Spot | None] = []
    spans: list[_Span | None] = []
    for p in series:
        spot = span = None
        if p and p.x is not None and p.y is not None:
            spot = Spot(round(100 * x.share(p.x), 2), down(p.y), p.mark or "")
            if p.low is not None and p.high is not None:
                span = _Span(spot.x, down(p.low), down(p.high))
        spots.append(spot)
        spans.append(span)

    runs = [list(filter(None, run)) for present, run in groupby(spots, bool) if present]
    # Each piece runs left to right, so that where a line doubles back the overlap is filled, not cancelled.
    pieces = [sorted((a, b)) for a, b in pairwise(spans) if a and b and a.x != b.x]
    banded = {span for piece in pieces for span in piece}
    return Curve(
        spots=[spot for run in runs for spot in run],
        line="".join("M" + "L".join(f"{spot.x} {spot.y}" for spot in run) for run in runs),
        band="".join(f"M{a.x} {a.top}L{b.x} {b.top}V{b.bottom}L{a.x} {a.bottom}Z" for a, b in pieces),
        whiskers="".join(f"M{span.x} {span.top}V{span.bottom}" for span in spans if span and span not in banded),
    )
