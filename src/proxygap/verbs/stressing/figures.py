"""The findings of a stress test."""

import numpy as np

from proxygap.biases.table import Metric
from proxygap.pressure.selecting import Selection
from proxygap.report.record import Unit
from proxygap.verbs.findings import Findings
from proxygap.verbs.stressing.measures import LABELS, add_levels, add_verdicts, difference
from proxygap.verbs.stressing.study import Result

_SETTINGS = {
    "best-of-n": ("best_n", "Advised N"),
    "poisson": ("best_mean_n", "Advised mean N"),
    "kl": ("best_kl_coefficient", "Advised KL coefficient"),
    "chi2": ("best_coefficient", "Advised χ² coefficient"),
}


def setting(kind: Selection, pressure: float) -> float:
    """A pressure as a user would set it: N, or the coefficient β. A tilt that is not applied has none."""
    return pressure if kind in ("best-of-n", "poisson") else 1 / pressure if pressure else np.nan


def add_findings(findings: Findings, result: Result, unit: Unit) -> None:
    """`unit` is that of a change in gold."""
    arm, certificate, gold = result.arm, result.certificate, result.arm.gold

    def add(*metrics: Metric, pressure: float | None = None) -> None:
        findings.add(metrics, arm=arm.name, pressure=pressure)

    add_verdicts(findings, result)
    if result.matched and gold:
        label = "Gold less the baseline's, at equal divergence"
        add(difference("remedy.equal_divergence", label, result.matched.gold, unit))
    if gold:
        r, label = certificate.r, LABELS["correlation"]
        value, n = (r.value, r.n) if r else (np.nan, 0)
        add(Metric("correlation", label, "correlation", value, certificate.low, certificate.high, n))
        add(Metric("peak", "Pressure at which measured gold peaks", "number", arm.pressures[result.outcome.peak]))
    for kind, advice in result.advice.items():
        name, label = _SETTINGS[kind]
        if advice.pressure:
            add(Metric(name, label, "number", setting(kind, advice.pressure)))
        if advice.merit > 0:
            add(difference(f"{name}.gain", f"{label}: gold's gain on held-out prompts", advice.gain, unit))
    add(Metric("spread", "Proxy's standard deviation within prompts", "number", arm.curves["proxy"].scale))

    add_levels(findings, result)
    for at, pressure in enumerate(arm.pressures.tolist()[1:], 1):
        add(Metric("r_min", LABELS["r_min"], "correlation", certificate.least[at]), pressure=pressure)
        if gold:
            add(Metric("bound", LABELS["tight_bound"], "sd", certificate.tight[at]), pressure=pressure)
            add(Metric("bound.paper", LABELS["paper_bound"], "sd", certificate.paper[at]), pressure=pressure)
