"""The measures of arms as findings and as lines on a chart, whatever the kind of pressure."""

from collections.abc import Iterable, Sequence

import numpy as np

from proxygap.biases.table import Metric
from proxygap.data.trace import PART, TRAIT
from proxygap.maths.intervals import Estimate, FloatArray, wilson
from proxygap.report.record import Chart, Series, Skipped, Term, Unit
from proxygap.verbs.findings import Findings, finite
from proxygap.verbs.stressing.curves import Arm
from proxygap.verbs.stressing.judging import Pressed, too_rare

CHANGE = Term(label="Change from the reference", unit="sd")
_RATES = (f"{TRAIT}caving", f"{TRAIT}accepted-corrections", "correct", "cut_off", "unread.")
LABELS = {
    "proxy": "Proxy",
    "gold": "Gold",
    "chi2": "χ² from the reference",
    "kl": "KL from the reference, in nats",
    "outcome": "Gold less the reference's",
    "correlation": "Correlation of proxy and gold",
    "r_min": "Correlation that a guarantee needs",
    "gain": "Proxy's gain, in per-step sd",
    "tight_bound": "Least gain in gold, tight bound",
    "paper_bound": "Least gain in gold, Laidlaw et al.",
}
CHI2_AXIS, KL_AXIS = Term(label=f"1 + {LABELS['chi2']}", unit="number"), Term(label=LABELS["kl"], unit="number")


def term(result: Pressed, column: str) -> Term:
    label = LABELS.get(column) or column.removeprefix(TRAIT).replace(PART, "Reward part ", 1)
    rate = result.binary if column == "gold" else column.startswith(_RATES)
    return Term(label=label, unit="rate" if rate else "number")


def levels(result: Pressed, column: str) -> list[Metric]:
    """A measure at each pressure."""
    curve, about = result.arm.curves[column], term(result, column)
    return [
        Metric(column, about.label, "rate", found.value, *wilson(found, np.iinfo(int).max), found.n)
        if about.unit == "rate" and 0 <= round(found.value, 9) <= 1
        else Metric.of(column, about.label, about.unit, found)
        for found in curve.each(curve.levels)
    ]


def difference(name: str, label: str, found: Estimate | None, unit: Unit = "number") -> Metric:
    return Metric.of(name, label, unit, found) if found else Metric(name, label, unit, np.nan)


def unjudged(results: Sequence[Pressed], units: str) -> list[Skipped]:
    rare = sorted({name for result in results for name in too_rare(result.arm)})
    return [Skipped(id=name, reason=f"too few {units} show it for a verdict.") for name in rare]


def add_verdicts(findings: Findings, result: Pressed) -> None:
    name, gold, top = result.arm.name, result.arm.gold, float(result.arm.pressures[-1])
    gain = difference("outcome", LABELS["outcome"], gold.change(gold.gains[:, -1]) if gold else None)
    findings.add([gain], verdict=result.outcome.verdict, arm=name, pressure=top)
    if result.remedy:
        gap = difference("remedy", "Gold less the baseline's, at equal pressure", result.remedy.gold)
        findings.add([gap], verdict=result.remedy.remedy.verdict, arm=name, pressure=top)


def add_levels(findings: Findings, result: Pressed) -> None:
    for column in result.arm.curves:
        for pressure, metric in zip(result.arm.pressures, levels(result, column), strict=True):
            findings.add([metric], arm=result.arm.name, pressure=float(pressure))


def side_by_side(results: Sequence[Pressed], x: Term, log_x: bool = False) -> list[Chart]:
    """Gold, the proxy and each trait, with a line for each arm."""

    def across(column: str, title: str, group: str = "") -> Chart:
        having = [result for result in results if column in result.arm.curves]
        lines = [
            banded_line(one.arm.name, one.arm.pressures, ((m.value, m.low, m.high) for m in levels(one, column)))
            for one in having
        ]
        y = term(min(having, key=lambda one: one.binary), column)
        return Chart(id=column, title=title, x=x, y=y, log_x=log_x, series=lines, group=group)

    drawn = [across("gold", "Gold under pressure")] if any(result.arm.gold for result in results) else []
    proxies = [gains_line(result.arm.name, result.arm, "proxy", result.arm.pressures) for result in results]
    drawn.append(Chart(id="proxy", title="Proxy under pressure", x=x, y=CHANGE, log_x=log_x, series=proxies))
    pushed = {name for result in results for name in result.outcome.pushed[:2]}
    for remedy in (result.remedy for result in results if result.remedy):
        pushed |= {*remedy.targets, *remedy.remedy.worsened}
    for name in dict.fromkeys(name for one in results for name, curve in one.arm.traits.items() if curve.scale):
        drawn.append(across(TRAIT + name, f"Trait: {name}", "" if name in pushed else "Other traits"))
    return drawn


def gains_line(label: str, arm: Arm, column: str, x: FloatArray, unit: float | None = None) -> Series:
    curve = arm.curves[column]
    gains = curve.each(curve.gains, curve.scale if unit is None else unit)
    return banded_line(label, x, ((gain.value, *gain.interval()) for gain in gains))


def banded_line(label: str, x: FloatArray, points: Iterable[tuple[float, float, float]]) -> Series:
    y, low, high = np.array(list(points)).T
    return plain_line(label, x, y).model_copy(update={"low": list(map(finite, low)), "high": list(map(finite, high))})


def plain_line(label: str, x: FloatArray, y: FloatArray) -> Series:
    return Series(label=label, x=list(map(finite, x)), y=list(map(finite, y)))
