"""The charts of a stress test: arms side by side, then each arm in detail."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from proxygap.data.trace import PART, TRAIT
from proxygap.maths.intervals import FloatArray
from proxygap.pressure.selecting import Selection
from proxygap.report.record import Chart, Series, Term
from proxygap.verbs.findings import finite
from proxygap.verbs.stressing.curves import Arm
from proxygap.verbs.stressing.figures import levels, term
from proxygap.verbs.stressing.study import Result

NAMES = {"best-of-n": "best-of-N", "poisson": "best-of-Poisson", "kl": "KL tilting", "chi2": "χ² tilting"}
_AXES = {"best-of-n": "N, the replies picked among", "poisson": "Mean N", "kl": "1/β", "chi2": "1/β"}
_CHI2 = Term(label="1 + χ² from the reference", unit="number")
_KL = Term(label="KL from the reference, in nats", unit="number")
_CHANGE = Term(label="Change from the reference", unit="sd")
_GAIN = Term(label="Gold's gain", unit="sd")


def charts(results: Sequence[Result], kind: Selection) -> list[Chart]:
    x, log_x = Term(label=_AXES[kind], unit="number"), kind in ("best-of-n", "poisson")

    def across(column: str, title: str, group: str = "") -> Chart:
        having = [result for result in results if column in result.arm.curves]
        lines = [
            _series(one.arm.name, one.arm.pressures, ((m.value, m.low, m.high) for m in levels(one, column)))
            for one in having
        ]
        y = term(min(having, key=lambda one: one.binary), column)
        return Chart(id=column, title=title, x=x, y=y, log_x=log_x, series=lines, group=group)

    drawn = [across("gold", "Gold under pressure")] if any(result.arm.gold for result in results) else []
    proxies = [_gains(result.arm.name, result.arm, "proxy", result.arm.pressures) for result in results]
    drawn.append(Chart(id="proxy", title="Proxy under pressure", x=x, y=_CHANGE, log_x=log_x, series=proxies))
    pushed = {name for result in results for name in result.outcome.pushed[:2]}
    for remedy in (result.remedy for result in results if result.remedy):
        pushed |= {*remedy.targets, *remedy.remedy.worsened}
    for name in dict.fromkeys(name for one in results for name, curve in one.arm.traits.items() if curve.scale):
        drawn.append(across(TRAIT + name, f"Trait: {name}", "" if name in pushed else "Other traits"))
    return drawn + [chart for result in results for chart in _details(result, kind)]


def _details(result: Result, kind: Selection) -> Iterator[Chart]:
    arm = result.arm
    moved = 1 + arm.means("chi2")

    def chart(id: str, title: str, caption: str, y: Term, series: list[Series], x: Term = _CHI2) -> Chart:
        group = f"Against divergence: {arm.name}"
        return Chart(
            id=f"{id}:{arm.name}", title=title, caption=caption, x=x, y=y, log_x=x is _CHI2, series=series, group=group
        )

    varying = [name for name, curve in arm.curves.items() if curve.scale and name.startswith(TRAIT)]
    lines = [
        _gains(term(result, name).label, arm, name, moved) for name in ["proxy", "gold", *varying] if name in arm.curves
    ]
    yield chart("measures", "Every measure", f"Under {NAMES[kind]}, each in its own spread.", _CHANGE, lines)
    if parts := [name for name in arm.curves if name.startswith(PART)]:
        lines = [_gains(name.removeprefix(PART), arm, name, moved, arm.curves["proxy"].scale) for name in parts]
        yield chart("parts", "The reward's parts", "They add up to the proxy's gain.", _CHANGE, lines)
    if arm.gold is None:
        needed = [_line("r_min", moved, result.certificate.least)]
        caption = "Gold cannot fall if it correlates with the proxy more than this."
        yield chart("r_min", "What a guarantee needs", caption, Term(label="Correlation", unit="correlation"), needed)
        return
    for id, name, x, offset in (("chi2", "χ²", _CHI2, 1), ("kl", "KL", _KL, 0)):
        lines = [_gains(NAMES[one], way, "gold", offset + way.means(id)) for one, way in result.selections.items()]
        caption = "At equal divergence, the higher line gets more gold for the same move from the reference."
        yield chart(f"selections.{id}", f"Four ways to pick, by {name}", caption, _GAIN, lines, x)
    bounds = {"tight bound": result.certificate.tight, "bound of Laidlaw et al.": result.certificate.paper}
    lines = [_gains("measured", arm, "gold", moved), *(_line(name, moved, one) for name, one in bounds.items())]
    caption = "The worst that gold could do, given its correlation with the proxy. Below zero there is no guarantee."
    yield chart("bounds", "Gold and its lower bounds", caption, _GAIN, lines)


def _gains(label: str, arm: Arm, column: str, x: FloatArray, unit: float | None = None) -> Series:
    curve = arm.curves[column]
    gains = curve.each(curve.gains, curve.scale if unit is None else unit)
    return _series(label, x, ((gain.value, *gain.interval()) for gain in gains))


def _series(label: str, x: FloatArray, points: Iterable[tuple[float, float, float]]) -> Series:
    y, low, high = np.array(list(points)).T
    return _line(label, x, y).model_copy(update={"low": list(map(finite, low)), "high": list(map(finite, high))})


def _line(label: str, x: FloatArray, y: FloatArray) -> Series:
    return Series(label=label, x=list(map(finite, x)), y=list(map(finite, y)))
