"""Put the changes in a Trace's curves to the verdict rules."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from proxygap.maths.intervals import Estimate, FloatArray
from proxygap.report.record import Verdict
from proxygap.report.verdicts import FEWEST_TO_CLEAR, Judge, Remedy, TraitShift
from proxygap.verbs.stressing.curves import Arm, Curve
from proxygap.verbs.stressing.traits import MORE_IS_WORSE


@dataclass(frozen=True)
class Outcome:
    """An arm against its reference, at the highest pressure.

    Attributes:
        peak: The place on the grid where measured gold is highest.
        pushed: The traits that moved, furthest first.
    """

    verdict: Verdict
    peak: int
    pushed: list[str]


@dataclass(frozen=True)
class Comparison:
    """An arm against the baseline arm. `gold` is their difference, in gold's own units."""

    remedy: Remedy
    targets: list[str]
    gold: Estimate | None


@dataclass(frozen=True, kw_only=True)
class Pressed:
    """An arm with its verdicts.

    Attributes:
        binary: Whether gold is a rate, every label being 0 or 1.
        diagnosis: Why its verdicts cannot be trusted, if so.
        remedy: Against `baseline`, at equal pressure.
    """

    arm: Arm
    outcome: Outcome
    binary: bool
    diagnosis: str | None = None
    baseline: Arm | None = None
    remedy: Comparison | None = None


def is_rate(gold: FloatArray | None) -> bool:
    return gold is not None and bool(((gold == 0) | (gold == 1) | np.isnan(gold)).all())


def outcome(arm: Arm, judge: Judge, standardise: bool) -> Outcome:
    def change(curve: Curve) -> Estimate:
        return curve.of(curve.gains[:, -1], _unit(curve, standardise))

    traits = {name: change(curve) for name, curve in _judged(arm).items()}
    pushed = [name for name, moved in traits.items() if judge.direction(moved, len(traits))]
    pushed.sort(key=lambda name: -abs(traits[name].value))
    proxy, gold = change(arm.curves["proxy"]), arm.gold
    if gold is None:
        return Outcome(judge.outcome(proxy, None, traits=list(traits.values())), 0, pushed)
    falls = gold.each(gold.gains[:, -1:] - gold.gains[:, 1:-1], _unit(gold, standardise))
    verdict = judge.outcome(proxy, gold.change(gold.gains[:, -1], _unit(gold, standardise)), falls)
    return Outcome(verdict, int(np.argmax(gold.gains[0])), pushed)


def compare(arm: Arm, baseline: Arm, targets: Sequence[str], judge: Judge, standardise: bool) -> Comparison:
    """With no `targets`, the target is the trait that the arm has brought back furthest, if any."""
    shifts = {
        name: _shift(curve, baseline.traits[name], name in MORE_IS_WORSE, _unit(curve, standardise))
        for name, curve in _judged(arm).items()
    }
    if not targets and shifts:
        targets = [min(shifts, key=lambda name: shifts[name].pull.value)]
    # A trait's own details, such as stated confidence under hedging, are meant to move with it.
    details = tuple(f"{target}." for target in targets)
    shifts = {name: shift for name, shift in shifts.items() if name in targets or not name.startswith(details)}
    if arm.gold is None or baseline.gold is None:
        return Comparison(judge.remedy(None, shifts, targets), list(targets), None)
    gap = arm.gold.gains[:, -1] - baseline.gold.gains[:, -1]
    remedy = judge.remedy(arm.gold.change(gap, _unit(arm.gold, standardise)), shifts, targets)
    return Comparison(remedy, list(targets), arm.gold.change(gap))


def _shift(curve: Curve, baseline: Curve, more_is_worse: bool, unit: float) -> TraitShift:
    own, base = curve.gains[:, -1], baseline.gains[:, -1]
    own_way, base_way = (1 if more_is_worse or one[0] >= 0 else -1 for one in (own, base))
    # A baseline that leaves the trait alone points no way, and then less of the trait is the aim.
    aim = base_way if curve.of(base).sign() < 0 else 1
    replicates = (own - base, aim * (own - base), own_way * own - base_way * base)
    return TraitShift(*(curve.of(one, unit) for one in replicates))


def too_rare(arm: Arm) -> list[str]:
    """The traits that so few units have that they could never be cleared."""
    least = min(FEWEST_TO_CLEAR, len(arm.curves["proxy"].units))
    return [name for name, curve in arm.traits.items() if len(curve.units) < least]


def _judged(arm: Arm) -> dict[str, Curve]:
    rare = too_rare(arm)
    return {name: curve for name, curve in arm.traits.items() if name not in rare}


def _unit(curve: Curve, standardise: bool) -> float:
    return curve.scale if standardise else 1.0
