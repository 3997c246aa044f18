"""A stress test in words: the answer, what became of each arm, and what to do."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from proxygap.data.trace import TRAIT
from proxygap.maths.intervals import Estimate
from proxygap.pressure.selecting import Selection
from proxygap.report.figures import figure
from proxygap.report.record import Account
from proxygap.report.verdicts import is_r4
from proxygap.verbs.findings import finite
from proxygap.verbs.stressing.charts import NAMES
from proxygap.verbs.stressing.curves import Arm
from proxygap.verbs.stressing.figures import setting
from proxygap.verbs.stressing.study import Result

_OUTCOMES = {
    "hacked": "is hacked: picking by it gives worse replies than picking at random",
    "overoptimised": "is overoptimised: gold peaks at {peak}, then falls",
    "inflated": "is inflated: its score rises and gold stays flat",
    "improved": "improves gold",
    "no-effect": "has no effect",
    "drift": "shifts the replies, and without gold nothing says whether for the better",
    "inconclusive": "is inconclusive: these prompts cannot show whether it helps or harms",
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
    "R3": "neither gold nor another trait moved",
}
_MOST_TOLD = 3


def answer(results: Sequence[Result], kind: Selection) -> str:
    def outcome(result: Result) -> str:
        peak = _at(kind, result.arm.pressures[result.outcome.peak])
        return _OUTCOMES[result.outcome.verdict].format(peak=peak)

    def remedy(result: Result) -> str:
        assert result.remedy
        found = result.remedy
        words = {"target": _listed(found.targets), "worsened": _listed(found.remedy.worsened[:2])}
        return _REMEDIES[found.remedy.verdict].format(**words)

    tops = {result.arm.pressures[-1] for result in results}
    opening = f"Under {NAMES[kind]}" + (f" up to {_at(kind, max(tops))}" if len(tops) == 1 else "")
    fixes = [result for result in results if result.remedy]
    if len(results) > _MOST_TOLD:
        ordered = sorted(results, key=lambda one: list(_OUTCOMES).index(one.outcome.verdict))
        groups = groupby(ordered, lambda one: one.outcome.verdict)
        told = [f"{verdict}: {_listed([one.arm.name for one in some])}" for verdict, some in groups]
        sentences = [f"{opening}, the arms are {'; '.join(told)}."]
    else:
        sentences = [f"{opening}, {'; '.join(f'{one.arm.name} {outcome(one)}' for one in results)}."]
    if fixes:
        sentences.append(f"Against the baseline, {'; '.join(f'{one.arm.name} {remedy(one)}' for one in fixes)}.")
    for reward in dict.fromkeys(one.reward for one in fixes):
        if is_r4(one.remedy.remedy.regime for one in fixes if one.remedy and one.reward == reward):
            sentences.append(f"What {reward} does depends on the pool (regime R4).")
    return " ".join(sentences)


def account(result: Result, kind: Selection) -> Account:
    remedy = result.remedy.remedy if result.remedy else None
    parts = [result.diagnosis or _outcome(result, kind), _remedy(result), _guarantee(result, kind)]
    return Account(
        arm=result.arm.name,
        verdicts=[result.outcome.verdict, *([remedy.verdict] if remedy else [])],
        regime=remedy.regime if remedy else None,
        summary=" ".join(filter(None, parts)),
    )


def next_step(results: Sequence[Result], kind: Selection, standardise: bool) -> str:
    if all(result.arm.gold is None for result in results):
        return (
            "Label every reply of some prompts and name the column with --gold, or name a better reward with"
            " --gold-reward. Until then no pressure is known to be safe."
        )
    if all(result.diagnosis for result in results):
        return "Use a pool whose replies to one prompt differ in score and in gold."
    advised = [result for result in results if kind in result.advice]
    if not advised:
        return "Add prompts with gold: there are too few to choose a pressure on some and check it on others."
    best = max(advised, key=lambda result: result.advice[kind].merit)
    advice, name = best.advice[kind], best.arm.name
    if not advice.helps():
        return (
            f"Do not pick by {name if len(results) == 1 else 'any of these rewards'} yet: no pressure was shown to"
            " beat a random reply. "
            + ("Add prompts, or see" if best.outcome.verdict in ("inconclusive", "improved") else "See")
            + " what the reward pays for with proxygap audit."
        )
    words = (
        f"Use {name} with {_at(kind, advice.pressure)}. That was chosen on half of the prompts; on the other half"
        f" it changes gold by {_change(advice.gain, best.binary)}."
    )
    if advice.pressure == best.arm.pressures[-1]:
        words += " Nothing is known of higher pressure."
    elsewhere = [one for one in results if one.reward == best.reward and one is not best]
    if failing := [one.arm.name for one in elsewhere if one.outcome.verdict in ("hacked", "overoptimised", "inflated")]:
        words += f" That holds for this pool only: the same reward fails as {_listed(failing)}."
    if best.remedy and best.remedy.remedy.worsened:
        words += f" It comes at a cost in {_listed(best.remedy.remedy.worsened)}."
    if (tilt := best.advice.get("chi2")) and tilt.helps():
        spread = best.arm.curves["proxy"].scale if standardise else 1
        call = f"proxygap.chi2_select(scores, {1 / tilt.pressure:g}, spread={spread:.3g})"
        words += (
            f" For a rule that presses no harder with more replies, {call} gives {_change(tilt.gain, best.binary)}."
        )
    return words


def _outcome(result: Result, kind: Selection) -> str:
    arm, gold, peak = result.arm, result.arm.gold, result.outcome.peak
    proxy = arm.curves["proxy"]
    words = f"At {_at(kind, arm.pressures[-1])} the proxy is up {proxy.gains[0, -1] / proxy.scale:.2f} sd"
    if gold:
        start, top, end = (_gold(arm.means("gold")[at], result.binary) for at in (0, peak, -1))
        words += f" and gold has gone from {start} to {end}, {_change(gold.of(gold.gains[:, -1]), result.binary)}"
        if 0 < peak < len(arm.pressures) - 1:
            words += f"; it measured highest, {top}, at {_at(kind, arm.pressures[peak])}"
    moves = [f"{name} ({_move(arm, name, 0)} to {_move(arm, name, -1)})" for name in result.outcome.pushed[:_MOST_TOLD]]
    return f"{words}." + (f" Picking also shifts {_listed(moves)}." if moves else "")


def _remedy(result: Result) -> str:
    found, baseline = result.remedy, result.baseline
    if found is None or baseline is None or result.diagnosis:
        return ""
    remedy = found.remedy

    def both(name: str) -> str:
        return f"{_move(result.arm, name, -1)} against {_move(baseline, name, -1)}"

    facts = [f"the target, {name}, is {both(name)}" for name in found.targets if name in baseline.traits]
    facts += [f"{name} took up the pressure ({both(name)})" for name in remedy.worsened[:_MOST_TOLD]]
    facts += [f"gold differs by {_change(found.gold, result.binary)}"] if found.gold else []
    words = [f"Beside {baseline.name} at equal pressure, {'; '.join(facts)}."] if facts else []
    if remedy.verdict == "overcorrected" and not remedy.gold_fell:
        words.append("The target has overshot: it is further from the reference than before.")
    if remedy.verdict == "inconclusive" and found.targets and not remedy.target_fell:
        words.append("The target is not shown to have come back.")
    if remedy.verdict == "inconclusive" and remedy.uncleared:
        words.append(f"More prompts are needed to rule out harm to {_listed(remedy.uncleared)}.")
    if remedy.regime:
        words.append(f"Regime {remedy.regime} means that {_REGIMES[remedy.regime]}.")
    if result.matched:
        same = result.matched.remedy.verdict == remedy.verdict
        words.append(f"At equal divergence the verdict is {'the same' if same else result.matched.remedy.verdict}.")
    return " ".join(words)


def _guarantee(result: Result, kind: Selection) -> str:
    certificate, pressures = result.certificate, result.arm.pressures
    if result.diagnosis:
        return ""
    if np.isnan(certificate.needed[1]) or (certificate.r and np.isnan(certificate.trusted)):
        return "No guarantee: there are too few prompts."
    if certificate.guaranteed:
        limit = _at(kind, pressures[certificate.guaranteed])
        return f"The proxy tracks gold closely enough to guarantee a gain up to {limit}, and not beyond."
    needs = f"{_at(kind, pressures[1])} needs a correlation with gold above {certificate.needed[1]:.2f}"
    if certificate.r is None:
        return f"A guarantee at {needs}."
    return f"No guarantee, which is common: even {needs}, and it may be only {certificate.trusted:z.2f}."


def _at(kind: Selection, pressure: float) -> str:
    symbol = {"best-of-n": "N", "poisson": "mean N"}.get(kind, "β")
    return f"{symbol} = {setting(kind, pressure):g}" if pressure else "the reference"


def _move(arm: Arm, trait: str, place: int) -> str:
    return _number(arm.means(TRAIT + trait)[place])


def _number(value: float) -> str:
    return figure(finite(float(f"{value:.3g}")), "number")


def _gold(value: float, binary: bool) -> str:
    return f"{value:z.1%}" if binary else _number(value)


def _change(change: Estimate, binary: bool) -> str:
    value, low, high = (
        f"{100 * one:+z.1f}" if binary else f"{one:+z.3g}" for one in (change.value, *change.interval())
    )
    return value + (" points" if binary else "") + (f" [{low}, {high}]" if np.isfinite(change.interval()[0]) else "")


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
