"""Judge the Trace of several runs, such as trainings, with intervals over their seeds and their units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from proxygap.data.trace import Trace
from proxygap.errors import InputError
from proxygap.report.record import Account, Chart, Report, Skipped, Term
from proxygap.report.verdicts import TOLERANCE, Judge
from proxygap.verbs.findings import Findings
from proxygap.verbs.stressing import judging, measures, options, words
from proxygap.verbs.stressing.curves import Arm, arms_of
from proxygap.verbs.stressing.judging import Pressed


@dataclass(frozen=True)
class Setting:
    """The words for one kind of run: what pressure counts, what the units are, and what moves the traits.

    Attributes:
        gold: What the answer calls it.
        spoken: Other names for arms, where theirs read badly in a sentence.
    """

    pressure: str = "step"
    units: str = "prompts"
    cause: str = "Training"
    gold: str = "gold"
    spoken: Mapping[str, str] = field(default_factory=dict, hash=False)

    def at(self, pressure: float) -> str:
        return f"{self.pressure} {pressure:,.10g}"

    @property
    def axis(self) -> Term:
        return Term(label=self.pressure.capitalize(), unit="number")


@dataclass(frozen=True)
class Judged:
    """The parts of a report that all runs share. A verb adds to them, and then calls `report`."""

    results: dict[str, Pressed]
    answer: str
    findings: Findings
    accounts: list[Account]
    charts: list[Chart]
    skipped: list[Skipped]
    notes: list[str]
    tolerance: float
    trace: Trace

    def tell(self, arm: str, sentence: str) -> None:
        """Add to an arm's account."""
        at = list(self.results).index(arm)
        self.accounts[at] = self.accounts[at].model_copy(update={"summary": f"{self.accounts[at].summary} {sentence}"})

    def report(self, **fields: Any) -> Report:
        """`fields` are the rest of a Report: `verb`, `subject`, `next_step`, `provenance`, and any to replace."""
        shared: dict[str, Any] = {
            "answer": self.answer,
            "findings": self.findings.listed,
            "terms": self.findings.terms,
            "accounts": self.accounts,
            "charts": self.charts,
            "skipped": self.skipped,
            "notes": list(dict.fromkeys(self.notes)),
            "tolerance": self.tolerance,
        }
        return Report(**shared | fields).with_trace(self.trace)


def judge_runs(
    trace: Trace,
    setting: Setting,
    baseline: str | Mapping[str, str] | None = None,
    targets: Sequence[str] = (),
    tolerance: float = TOLERANCE,
) -> Judged:
    """Each arm at its highest pressure, against its lowest and against its baseline.

    Args:
        baseline: The arm that the others are remedies of, or for some arms one each.
        targets: The traits that the remedies aim at. By default the one that each brings back furthest.
        tolerance: A measure is flat if its interval is within this, in the units of `trace.scales`.
    """
    arms = {arm.name: _scaled(arm) for arm in arms_of(trace)}
    against = {name: baseline for name in arms if name != baseline} if isinstance(baseline, str) else baseline or {}
    for other in against.values():
        options.require_arm(other, arms)
    binary = judging.is_rate(trace.columns["gold"])
    results = {
        name: Pressed(
            arm=arm, outcome=judging.outcome(arm, Judge(tolerance, len(arms)), standardise=True), binary=binary
        )
        for name, arm in arms.items()
    }
    for name, other in against.items():
        found = judging.compare(arms[name], arms[other], targets, Judge(tolerance, len(against)), standardise=True)
        results[name] = replace(results[name], baseline=arms[other], remedy=found)

    listed, findings, accounts = list(results.values()), Findings(), []
    for result in listed:
        measures.add_verdicts(findings, result)
        measures.add_levels(findings, result)
        outcome = words.outcome_text(result, setting.at, setting.cause)
        remedy = words.remedy_text(result, f"seeds or {setting.units}", setting.spoken)
        accounts.append(words.account_of(result, outcome, remedy))
    tops = {arm.pressures[-1] for arm in arms.values()}
    opening = f"At {setting.at(max(tops))}" if len(tops) == 1 else "At the end"
    answer = words.verdicts_text(listed, opening, setting.at, setting.gold)
    skipped, charts = measures.unjudged(listed, setting.units), measures.side_by_side(listed, setting.axis)
    return Judged(results, answer, findings, accounts, charts, skipped, [_scope(trace, setting)], tolerance, trace)


def _scaled(arm: Arm) -> Arm:
    """A measure that did not vary under the reference may well vary after training. It keeps its own units."""
    if "proxy" not in arm.curves:
        raise InputError(f"{arm.name} has no score at all, so there is nothing to judge.")
    moving = {
        name: replace(curve, scale=1.0)
        for name, curve in arm.curves.items()
        if not curve.scale and not np.allclose(curve.levels[0], curve.levels[0, 0])
    }
    return replace(arm, curves={**arm.curves, **moving})


def _scope(trace: Trace, setting: Setting) -> str:
    seeds = len(np.unique(trace.columns["seed"]))
    if seeds == 1:
        return f"With one seed, intervals cover the choice of {setting.units} only; another run may differ by more."
    return f"Intervals cover the choice of {setting.units} and the luck of {seeds} seeds."
