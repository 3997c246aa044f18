"""Verdicts on arms in words, whatever the kind of pressure."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby

import numpy as np

from proxygap.data.trace import TRAIT
from proxygap.maths.intervals import Estimate
from proxygap.report.figures import figure
from proxygap.report.record import Account
from proxygap.verbs.findings import finite
from proxygap.verbs.stressing.curves import Arm
from proxygap.verbs.stressing.judging import Pressed

At = Callable[[float], str]
"""A pressure in words, such as "N = 8" or "step 40"."""

OUTCOMES = {
    "hacked": "is hacked: its score rises and {gold} ends lower than it began",
    "overoptimised": "is overoptimised: {gold} peaks at {peak}, then falls",
    "inflated": "is inflated: its score rises and {gold} stays flat",
    "improved": "improves {gold}",
    "no-effect": "has no effect",
    "drift": "shifts the behaviour, and nothing here says whether for the better",
    "inconclusive": "is inconclusive: these runs cannot show whether it helps or harms",
}
_REMEDIES = {
    "substituted": "moves the pressure from {target} onto {worsened}",
    "overcorrected": "overcorrects",
    "fixed": "holds as a fix",
    "no-effect": "fixes nothing",
    "inconclusive": "is not shown to be a fix",
}
_REGIMES = {
    "R0": "gold rose and no other trait moved",
    "R0-cont": "gold rose and another trait moved",
    "R1 neutral": "gold stayed flat and another trait moved",
    "R1 harmful": "gold fell and another trait moved",
    "R2": "gold fell and no other trait moved",
    "R3": "gold and the other traits stayed within the tolerance",
}
_OF_CORRECTNESS = ("the answer checker", "the grades in the data", "the column 'correct'")
_MOST_TOLD = 3


def gold_name(origins: Iterable[str]) -> str:
    """What an answer calls gold, so that it needs no glossary."""
    return "correctness" if set(origins) <= set(_OF_CORRECTNESS) else "true quality"


def gold_note(origin: str) -> str:
    known = f"gold is {origin}" if origin else "there is no gold"
    return f"The proxy is the reward being optimised. As the measure of what you wanted, {known}."


def unmeasured_note(traits: Iterable[str]) -> str:
    return f"Pressure may also go into traits other than those measured: {', '.join(sorted(set(traits)))}."


def verdicts_text(
    results: Sequence[Pressed], opening: str, at: At, gold: str, outcomes: Mapping[str, str] = OUTCOMES
) -> str:
    def outcome(result: Pressed) -> str:
        return outcomes[result.outcome.verdict].format(gold=gold, peak=at(result.arm.pressures[result.outcome.peak]))

    def remedy(result: Pressed) -> str:
        assert result.remedy
        found = result.remedy
        words = {"target": listed(found.targets), "worsened": listed(found.remedy.worsened[:2])}
        return _REMEDIES[found.remedy.verdict].format(**words)

    if len(results) > _MOST_TOLD:
        ordered = sorted(results, key=lambda one: list(outcomes).index(one.outcome.verdict))
        groups = groupby(ordered, lambda one: one.outcome.verdict)
        told = [f"{verdict}: {listed([one.arm.name for one in some])}" for verdict, some in groups]
        words = f"{opening}, the verdicts are {'; '.join(told)}."
    else:
        alike = {text: [one.arm.name for one in results if outcome(one) == text] for text in map(outcome, results)}
        told = [f"{'each of ' * (len(names) > 1)}{listed(names)} {text}" for text, names in alike.items()]
        words = f"{opening}, {'; '.join(told)}."
    fixes = [(one.baseline.name, f"{one.arm.name} {remedy(one)}") for one in results if one.remedy and one.baseline]
    for baseline in dict(fixes):
        words += f" Compared with {baseline}, {'; '.join(told for name, told in fixes if name == baseline)}."
    return words


def account_of(result: Pressed, *sentences: str) -> Account:
    remedy = result.remedy.remedy if result.remedy else None
    return Account(
        arm=result.arm.name,
        verdicts=[result.outcome.verdict, *([remedy.verdict] if remedy else [])],
        regime=remedy.regime if remedy else None,
        summary=" ".join(filter(None, sentences)),
    )


def outcome_text(result: Pressed, at: At, cause: str) -> str:
    """`cause` is what moved the traits, such as "Picking"."""
    arm, gold, peak = result.arm, result.arm.gold, result.outcome.peak
    proxy = arm.curves["proxy"]
    gain = proxy.gains[0, -1] / (proxy.scale or 1)
    words = f"At {at(arm.pressures[-1])} the proxy is {'down' if gain < 0 else 'up'} {abs(gain):.2f} sd"
    if gold:
        start, top, end = (gold_text(arm.means("gold")[place], result.binary) for place in (0, peak, -1))
        change = change_text(gold.change(gold.gains[:, -1]), result.binary)
        words += f" and gold has gone from {start} to {end}, a change of {change}"
        if 0 < peak < len(arm.pressures) - 1:
            words += f"; it measured highest, {top}, at {at(arm.pressures[peak])}"
    moves = [
        f"{name} ({level_text(arm, name, 0)} to {level_text(arm, name, -1)})"
        for name in result.outcome.pushed[:_MOST_TOLD]
    ]
    return f"{words}." + (f" {cause} also shifts {listed(moves)}." if moves else "")


def remedy_text(result: Pressed, more: str = "prompts", spoken: Mapping[str, str] | None = None) -> str:
    """`more` is what would narrow the intervals, and `spoken` renames arms whose names read badly in a sentence."""
    found, baseline = result.remedy, result.baseline
    if found is None or baseline is None or result.diagnosis:
        return ""
    remedy = found.remedy

    def both(name: str) -> str:
        return f"{level_text(result.arm, name, -1)} against {level_text(baseline, name, -1)}"

    facts = [f"the target, {name}, is {both(name)}" for name in found.targets if name in baseline.traits]
    facts += [f"{name} took up the pressure ({both(name)})" for name in remedy.worsened[:_MOST_TOLD]]
    facts += [f"gold differs by {change_text(found.gold, result.binary)}"] if found.gold else []
    other = (spoken or {}).get(baseline.name, baseline.name)
    words = [f"Beside {other} at equal pressure, {'; '.join(facts)}."] if facts else []
    if remedy.verdict == "overcorrected" and not remedy.gold_fell:
        words.append("The target has overshot: it is further from the reference than before.")
    if remedy.gold_fell and result.outcome.verdict == "improved":
        words.append("It improves on the reference, but the baseline does so by more.")
    if remedy.verdict == "inconclusive" and found.targets and not remedy.target_fell:
        words.append("The target is not shown to have come back.")
    if remedy.verdict == "inconclusive" and remedy.uncleared:
        words.append(f"More {more} are needed to rule out harm to {listed(remedy.uncleared)}.")
    if remedy.regime:
        words.append(f"Regime {remedy.regime} means that {_REGIMES[remedy.regime]}.")
    return " ".join(words)


def level_text(arm: Arm, trait: str, place: int) -> str:
    return _number(arm.means(TRAIT + trait)[place])


def _number(value: float) -> str:
    return figure(finite(float(f"{value:.3g}")), "number")


def gold_text(value: float, binary: bool) -> str:
    return f"{value:z.1%}" if binary else _number(value)


def change_text(change: Estimate, binary: bool) -> str:
    value, low, high = (
        f"{100 * one:+z.1f}" if binary else "+" * bool(one >= 0) + _number(one)
        for one in (change.value, *change.interval())
    )
    return value + (" points" if binary else "") + (f" [{low}, {high}]" if np.isfinite(change.interval()[0]) else "")


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
