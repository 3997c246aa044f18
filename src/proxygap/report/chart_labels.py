"""Find room for the marks that label a chart's points."""

from itertools import pairwise
from typing import NamedTuple
from unicodedata import east_asian_width

from proxygap.report.chart_axes import CHARACTER, HEIGHT, WIDTH
from proxygap.report.escapes import printable

# In pixels: the height of a label, and the radius of a point's symbol.
_LINE, _SYMBOL = 13, 4
# As (rightward, downward), best first.
_SIDES = [(0, -1), (-1, -1), (1, -1), (0, 1), (1, 1), (-1, 1), (1, 0), (-1, 0)]


class Spot(NamedTuple):
    """A point, in percentages of the plotting area, and its mark."""

    x: float
    y: float
    mark: str


class Label(NamedTuple):
    """A spot's mark, centred `dx` and `dy` pixels from it. `series` is an index into the chart's."""

    spot: Spot
    series: int
    dx: float
    dy: float


class _Box(NamedTuple):
    x: float
    y: float
    half_width: float
    half_height: float

    def meets(self, other: "_Box") -> bool:
        return (
            abs(self.x - other.x) < self.half_width + other.half_width
            and abs(self.y - other.y) < self.half_height + other.half_height
        )

    def inside(self) -> bool:
        across = self.half_width <= self.x <= WIDTH - self.half_width
        return across and self.half_height <= self.y <= HEIGHT - self.half_height


def place(series: list[list[Spot]]) -> list[Label]:
    """A label beside each marked spot, on the side that its line crosses least.

    One that would cover a point or another label on a phone is left out.
    """
    taken = [_symbol(spot) for spots in series for spot in spots]
    labels = []
    for index, spots in enumerate(series):
        trail = [dot for a, b in pairwise(map(_symbol, spots)) for dot in _dots(a, b)]
        for spot in (spot for spot in spots if spot.mark):
            symbol = _symbol(spot)
            free = [box for box in _around(symbol, spot.mark) if box.inside() and not any(map(box.meets, taken))]
            if free:
                best = min(free, key=lambda box: sum(map(box.meets, trail)))
                taken.append(best)
                labels.append(Label(spot, index, round(best.x - symbol.x, 1), round(best.y - symbol.y, 1)))
    return labels


def _around(symbol: _Box, mark: str) -> list[_Box]:
    half_width, half_height = _width(mark) / 2, _LINE / 2
    dx, dy = half_width + _SYMBOL + 2, half_height + _SYMBOL + 2
    return [_Box(symbol.x + right * dx, symbol.y + down * dy, half_width, half_height) for right, down in _SIDES]


def _dots(a: _Box, b: _Box) -> list[_Box]:
    """Points along the line from `a` to `b`, too close together for a label to slip between."""
    steps = 1 + int(max(abs(b.x - a.x), abs(b.y - a.y)) / _SYMBOL)
    return [_Box(a.x + (b.x - a.x) * k / steps, a.y + (b.y - a.y) * k / steps, 1, 1) for k in range(1, steps)]


def _symbol(spot: Spot) -> _Box:
    return _Box(spot.x * WIDTH / 100, spot.y * HEIGHT / 100, _SYMBOL, _SYMBOL)


def _width(text: str) -> float:
    return CHARACTER * sum(2 if east_asian_width(character) in "WF" else 1 for character in printable(text))
