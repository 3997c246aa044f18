"""The findings of a stress test."""

import numpy as np

from proxygap.biases.table import Metric
from proxygap.data.trace import PART, TRAIT
from proxygap.maths.intervals import Estimate, wilson
from proxygap.pressure.selecting import Selection
from proxygap.report.record import Term
from proxygap.verbs.findings import Findings
from proxygap.verbs.stressing.study import Result

_LABELS = {"proxy": "Proxy", "gold": "Gold", "chi2": "χ² from the reference", "kl": "KL from the reference, in nats"}
_SETTINGS = {
    "best-of-n": ("best_n", "Advised N"),
    "poisson": ("best_mean_n", "Advised mean N"),
    "kl": ("best_kl_coefficient", "Advised KL coefficient"),
    "chi2": ("best_coefficient", "Advised χ² coefficient"),
}


def term(result: Result, column: str) -> Term:
    label = _LABELS.get(column) or column.removeprefix(TRAIT).replace(PART, "Reward part ", 1)
    return Term(label=label, unit="rate" if column == "gold" and result.binary else "number")


def levels(result: Result, column: str) -> list[Metric]:
    """A measure at each pressure."""
    curve, about = result.arm.curves[column], term(result, column)
    return [
        Metric(column, about.label, "rate", found.value, *wilson(found, np.iinfo(int).max), found.n)
        if about.unit == "rate" and 0 <= round(found.value, 9) <= 1
        else Metric.of(column, about.label, about.unit, found)
        for found in curve.each(curve.levels)
    ]


def setting(kind: Selection, pressure: float) -> float:
    """A pressure as a user would set it: N, or the coefficient β. A tilt that is not applied has none."""
    return pressure if kind in ("best-of-n", "poisson") else 1 / pressure if pressure else np.nan


def add_findings(findings: Findings, result: Result) -> None:
    arm, certificate, gold = result.arm, result.certificate, result.arm.gold
    top = float(arm.pressures[-1])

    def change(name: str, label: str, found: Estimate | None) -> list[Metric]:
        return [Metric.of(name, label, "number", found) if found else Metric(name, label, "number", np.nan)]

    def add(*metrics: Metric, pressure: float | None = None) -> None:
        findings.add(metrics, arm=arm.name, pressure=pressure)

    gain = change("outcome", "Gold less the reference's", gold.of(gold.gains[:, -1]) if gold else None)
    findings.add(gain, verdict=result.outcome.verdict, arm=arm.name, pressure=top)
    if result.remedy:
        gap = change("remedy", "Gold less the baseline's, at equal pressure", result.remedy.gold)
        findings.add(gap, verdict=result.remedy.remedy.verdict, arm=arm.name, pressure=top)
    if result.matched and gold:
        add(*change("remedy.equal_divergence", "Gold less the baseline's, at equal divergence", result.matched.gold))
    if gold:
        r, label = certificate.r, "Correlation of proxy and gold"
        value, n = (r.value, r.n) if r else (np.nan, 0)
        add(Metric("correlation", label, "correlation", value, certificate.low, certificate.high, n))
        add(Metric("peak", "Pressure at which measured gold peaks", "number", arm.pressures[result.outcome.peak]))
    for kind, advice in result.advice.items():
        name, label = _SETTINGS[kind]
        if advice.pressure:
            add(Metric(name, label, "number", setting(kind, advice.pressure)))
        if advice.merit > 0:
            add(*change(f"{name}.gain", f"{label}: gold's gain on held-out prompts", advice.gain))
    add(Metric("spread", "Proxy's standard deviation within prompts", "number", arm.curves["proxy"].scale))

    for column in arm.curves:
        for pressure, metric in zip(arm.pressures, levels(result, column), strict=True):
            add(metric, pressure=float(pressure))
    for at, pressure in enumerate(arm.pressures.tolist()[1:], 1):
        add(
            Metric("r_min", "Correlation that a guarantee needs", "correlation", certificate.least[at]),
            pressure=pressure,
        )
        if gold:
            add(Metric("bound", "Least gain in gold, tight bound", "sd", certificate.tight[at]), pressure=pressure)
            add(Metric("bound.paper", "The same by Laidlaw et al.", "sd", certificate.paper[at]), pressure=pressure)
