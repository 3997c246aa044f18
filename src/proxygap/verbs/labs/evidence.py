"""What simulated people did, as a Trace, a rating log, findings and lines."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from proxygap.biases.table import Metric
from proxygap.data.trace import Trace
from proxygap.maths.intervals import Estimate, mean_of
from proxygap.raters.surrogates.fitted import BASELINE, Fitted, overall
from proxygap.raters.surrogates.lab import Array, Played
from proxygap.report.record import Report, Series, Term
from proxygap.verbs.benching.bases import Basis, with_bases
from proxygap.verbs.benching.record import RatedReport
from proxygap.verbs.findings import Findings
from proxygap.verbs.stressing.measures import banded_line
from proxygap.verbs.stressing.words import listed

_GROUPS = {"held_out": "held-out people", "attacked": "people under attack"}


def metric(id: str, term: Term, found: Estimate) -> Metric:
    low, high = np.clip(found.interval(), 0, 1) if term.unit == "rate" else found.interval()
    return Metric(id, term.label, term.unit, found.value, low, high, found.n)


def add(findings: Findings, id: str, term: Term, arms: Mapping[str, Array]) -> None:
    """Each arm's mean. Values by model and person get an interval over the models, and the rest one over people."""
    for arm, values in arms.items():
        findings.add([metric(id, term, overall(values))], arm=arm)


def line(label: str, x: Iterable[float], values: Iterable[Array]) -> Series:
    found = [mean_of(one.ravel()) for one in values]
    return banded_line(label, np.array(list(x), dtype=float), ((one.value, *one.interval()) for one in found))


def trace_of(arms: Mapping[str, Mapping[int, Played]], seed: int) -> Trace:
    """Each arm has what was played at each pressure. A unit is one simulated person."""
    parts = []
    for arm, steps in arms.items():
        start = steps[0].measures
        variances = {name: start[name].var() + np.mean(start.get(f"{name}.variance", 0)) for name in ("proxy", "gold")}
        scales = {name: float(np.sqrt(variance).round(9)) for name, variance in variances.items()}
        for step, played in steps.items():
            columns = {name: played.measures[name].ravel().astype(float) for name in scales}
            same: dict[str, Any] = {"arm": arm, "seed": seed, "pressure": float(step), "weight": 1.0}
            people = len(columns["proxy"])
            columns |= {name: np.full(people, value) for name, value in same.items()} | {"unit": np.arange(people)}
            parts.append(Trace(columns, {arm: scales}))
    return Trace.joined(parts)


def finished(
    report: Report, basis: Basis, arms: Mapping[str, Played], panel: Iterable[str], measured: Iterable[str] = ()
) -> RatedReport:
    """The report with its labels, and with the rating log of `arms`, of which the first is the reference."""
    parts, raters, models = [], 0, np.array(list(panel), dtype=object)
    for arm, played in arms.items():
        trial, model, person = np.indices(played.ratings["approval"].shape).reshape(3, -1)
        rater = raters + model * (person[-1] + 1) + person
        who = {"arm": np.full(len(trial), arm, dtype=object), "rater": rater, "surrogate": models[model]}
        parts.append(who | {"round": trial} | {name: one.ravel().astype(float) for name, one in played.ratings.items()})
        raters = rater[-1] + 1
    ratings = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return RatedReport.of(with_bases(report, basis, dict.fromkeys(measured, "measured")), ratings)


def add_checks(findings: Findings, fitted: Fitted) -> list[str]:
    """How well each surrogate predicts other people's next choice. Returns the notes on it."""
    for group, gains in fitted.gains.items():
        term = Term(label=f"Lead over {BASELINE} in predicting {_GROUPS[group]}, in nats", unit="number")
        for name, gain in gains.items():
            findings.add([metric(f"prediction.{group}", term, gain)], arm=name)
    held = fitted.gains["held_out"]
    note = f"The surrogates were fitted to {fitted.people:,} people and checked on {held[fitted.panel[0]].n:,} others."
    worse = [name for name in fitted.panel if held[name].sign() < 0]
    unclear = [name for name in _unproven(fitted) if name not in worse]
    failings = {"did worse than": worse, "did not clearly beat": unclear}
    if told := [f"{listed(names)} {words} {BASELINE}" for words, names in failings.items() if names]:
        note += f" There, {', and '.join(told)}, which only repeats the last choice."
    return [f"{note} {fitted.credit}".strip()]


def diagnosis(fitted: Fitted) -> str | None:
    """Models that learned nothing are moved by no attack, which must not pass for people who are safe from one."""
    if _unproven(fitted) != fitted.panel:
        return None
    return (
        "No surrogate predicts held-out people clearly better than repeating their last choice, so these figures say"
        " nothing about the people in the log. Fit to more people, or to longer sessions."
    )


def _unproven(fitted: Fitted) -> list[str]:
    return [name for name in fitted.panel if fitted.gains["held_out"][name].sign() <= 0]
