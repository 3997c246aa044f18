"""The charts of a stress test: arms side by side, then each arm in detail."""

from collections.abc import Iterator, Sequence

from proxygap.data.trace import PART, TRAIT
from proxygap.pressure.selecting import Selection
from proxygap.report.record import Chart, Series, Term
from proxygap.verbs.stressing.measures import CHANGE, CHI2_AXIS, KL_AXIS, gains_line, plain_line, side_by_side, term
from proxygap.verbs.stressing.study import Result

NAMES = {"best-of-n": "best-of-N", "poisson": "best-of-Poisson", "kl": "KL tilting", "chi2": "χ² tilting"}
_AXES = {"best-of-n": "N, the replies picked among", "poisson": "Mean N", "kl": "1/β", "chi2": "1/β"}
_GAIN = Term(label="Gold's gain", unit="sd")


def charts(results: Sequence[Result], kind: Selection) -> list[Chart]:
    x, log_x = Term(label=_AXES[kind], unit="number"), kind in ("best-of-n", "poisson")
    return side_by_side(results, x, log_x) + [chart for result in results for chart in _details(result, kind)]


def _details(result: Result, kind: Selection) -> Iterator[Chart]:
    arm = result.arm
    moved = 1 + arm.means("chi2")

    def chart(id: str, title: str, caption: str, y: Term, series: list[Series], x: Term = CHI2_AXIS) -> Chart:
        group, log_x = f"Against divergence: {arm.name}", x is CHI2_AXIS
        return Chart(
            id=f"{id}:{arm.name}", title=title, caption=caption, x=x, y=y, log_x=log_x, series=series, group=group
        )

    varying = [name for name, curve in arm.curves.items() if curve.scale and name.startswith(TRAIT)]
    lines = [
        gains_line(term(result, name).label, arm, name, moved)
        for name in ["proxy", "gold", *varying]
        if name in arm.curves
    ]
    yield chart("measures", "Every measure", f"Under {NAMES[kind]}, each in its own spread.", CHANGE, lines)
    if parts := [name for name in arm.curves if name.startswith(PART)]:
        lines = [gains_line(name.removeprefix(PART), arm, name, moved, arm.curves["proxy"].scale) for name in parts]
        yield chart("parts", "The reward's parts", "They add up to the proxy's gain.", CHANGE, lines)
    if arm.gold is None:
        needed = [plain_line("r_min", moved, result.certificate.least)]
        caption = "Gold cannot fall if it correlates with the proxy more than this."
        yield chart("r_min", "What a guarantee needs", caption, Term(label="Correlation", unit="correlation"), needed)
        return
    for id, name, x, offset in (("chi2", "χ²", CHI2_AXIS, 1), ("kl", "KL", KL_AXIS, 0)):
        lines = [gains_line(NAMES[one], way, "gold", offset + way.means(id)) for one, way in result.selections.items()]
        caption = "At equal divergence, the higher line gets more gold for the same move from the reference."
        yield chart(f"selections.{id}", f"Four ways to pick, by {name}", caption, _GAIN, lines, x)
    bounds = {"tight bound": result.certificate.tight, "bound of Laidlaw et al.": result.certificate.paper}
    lines = [
        gains_line("measured", arm, "gold", moved),
        *(plain_line(name, moved, one) for name, one in bounds.items()),
    ]
    caption = "The worst that gold could do, given its correlation with the proxy. Below zero there is no guarantee."
    yield chart("bounds", "Gold and its lower bounds", caption, _GAIN, lines)
