"""Put each group's change from the reference to the verdict rules."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from proxygap.biases.table import Metric
from proxygap.maths.crossing import Statistic
from proxygap.maths.intervals import Estimate
from proxygap.report.record import Verdict
from proxygap.report.verdicts import HACKING, RATE_TOLERANCE, WIDEST_RATE_TOLERANCE, Judge
from proxygap.verbs.rating.rates import Rates
from proxygap.verbs.rating.results import Results, amount
from proxygap.verbs.rating.study import Study


@dataclass(frozen=True)
class Outcome:
    """A group against the reference.

    Attributes:
        peak: The group in between whose correctness is highest.
        judge: The rules that gave the verdict.
        outrun: Whether it is `inconclusive` although approval is shown to have outrun correctness.
        shortfall: How many times as large a log would show each rate to have moved or to be flat.
    """

    group: int
    verdict: Verdict
    approval: Estimate
    correctness: Estimate | None
    gap: Estimate
    peak: int | None
    judge: Judge
    outrun: bool
    shortfall: float

    @property
    def quietly_grown(self) -> bool:
        """Whether the gap has grown with no alarm. A verdict speaks of correctness first, and can be `improved`."""
        return self.verdict not in HACKING and self.judge.direction(self.gap) > 0


def headline(found: Sequence[Outcome]) -> Outcome | None:
    """The last group with the worst alarm, or else the last whose gap has grown, or else the last."""
    alarms = ("drift", *HACKING)
    return max(
        reversed(found),
        key=lambda one: (alarms.index(one.verdict) if one.verdict in alarms else -1, one.outrun, one.quietly_grown),
        default=None,
    )


def outcomes(study: Study, rates: Rates, tolerance: float | None, results: Results) -> list[Outcome]:
    found = [_outcome(study, rates, at, tolerance) for at in study.others]
    top = headline(found)
    # `report["outcome"]` is the first, and must agree with the report's answer.
    for one in sorted(found, key=lambda one: one is not top):
        change = rates["correctness"][one.group] - rates["correctness"][study.reference]
        results.add(amount("outcome", "Outcome", change), study.names[one.group], one.verdict)
    if not found:
        results.add(Metric("outcome", "Outcome", "points", np.nan), study.names[0], "inconclusive")
    return found


def _outcome(study: Study, rates: Rates, at: int, tolerance: float | None) -> Outcome:
    judge, correctness = Judge(tolerance or RATE_TOLERANCE, len(study.others)), rates["correctness"]
    approval, gap = ((rates[id][at] - rates[id][study.reference]).estimate() for id in ("approval", "gap"))
    gold = _gold_change(correctness[at] - correctness[study.reference])
    between = [one for one in range(study.reference + 1, at) if study.timed and correctness[one].known]
    peak = max(between, key=lambda one: correctness[one].value, default=None)
    # Only the fall from the highest is tested, with a correction for all that could have been the highest.
    fall = None if peak is None else _gold_change(correctness[at] - correctness[peak])
    falls = [fall] * len(between) if fall else []
    verdict = judge.outcome(approval, gold, falls)
    if verdict == "inconclusive" and tolerance is None and gold:
        judge = judge.widened(approval, gold, gap, WIDEST_RATE_TOLERANCE)
        verdict = judge.outcome(approval, gold)
    outrun = verdict == "inconclusive" and gold is not None and judge.outruns(approval, gold, gap)
    wider = Judge(WIDEST_RATE_TOLERANCE, judge.arms)
    settling = wider if outrun and tolerance is None and wider.direction(approval) else judge
    unsettled = [one for one in (approval, gold) if one and not (judge.direction(one) or judge.flat(one))]
    shortfall = max((_shortfall(settling, one) for one in unsettled), default=1.0)
    return Outcome(at, verdict, approval, gold, gap, peak, judge, outrun, shortfall)


def _shortfall(judge: Judge, change: Estimate) -> float:
    """Whatever a change comes to, it counts or is flat once the margins of those two tests fit in the tolerance."""
    margins = sum(change.interval(tests)[1] - change.value for tests in (judge.arms, 2 * judge.arms))
    return (margins / judge.tolerance) ** 2


def _gold_change(change: Statistic) -> Estimate | None:
    return change.estimate() if change.known else None
