"""A stress test in words: the answer, what became of each arm, and what to do."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from proxygap.pressure.selecting import Selection
from proxygap.report.record import Account
from proxygap.report.verdicts import HACKING, is_r4
from proxygap.verbs.stressing.advice import FEWEST_ADVISED
from proxygap.verbs.stressing.charts import NAMES
from proxygap.verbs.stressing.figures import setting
from proxygap.verbs.stressing.study import Result
from proxygap.verbs.stressing.words import (
    OUTCOMES,
    account_of,
    change_text,
    listed,
    outcome_text,
    remedy_text,
    verdicts_text,
)

_OUTCOMES = OUTCOMES | {
    "hacked": "is hacked: picking by it gives worse replies than picking at random",
    "drift": "shifts the replies, and nothing here says whether for the better",
    "inconclusive": "is inconclusive: these prompts cannot show whether it helps or harms",
}


def answer(results: Sequence[Result], kind: Selection, gold: str) -> str:
    tops = {result.arm.pressures[-1] for result in results}
    opening = f"Under {NAMES[kind]}" + (f" up to {_at(kind, max(tops))}" if len(tops) == 1 else "")
    sentences = [verdicts_text(results, opening, partial(_at, kind), gold, _OUTCOMES)]
    for reward in dict.fromkeys(one.reward for one in results if one.remedy):
        if is_r4(one.remedy.remedy.regime for one in results if one.remedy and one.reward == reward):
            sentences.append(f"What {reward} does depends on the pool (regime R4).")
    return " ".join(sentences)


def account(result: Result, kind: Selection) -> Account:
    outcome = result.diagnosis or outcome_text(result, partial(_at, kind), "Picking")
    return account_of(result, outcome, remedy_text(result), _matched(result), _guarantee(result, kind))


def next_step(results: Sequence[Result], kind: Selection, standardise: bool, gold: str, more: str) -> str:
    """`gold` is its name in plain words, and `more` says how to get more prompts."""
    if all(result.arm.gold is None for result in results):
        return (
            "Label every reply of some prompts and name the column with --gold, or name a better reward with"
            " --gold-reward. Until then no pressure is known to be safe."
        )
    if all(result.diagnosis for result in results):
        return "Use a pool whose replies to one prompt differ in score and in gold."
    advised = [result for result in results if kind in result.advice]
    if not advised:
        return f"{more}: choosing a pressure on some and checking it on others takes {FEWEST_ADVISED} with gold."
    best = max(advised, key=lambda result: result.advice[kind].merit)
    advice, name = best.advice[kind], best.arm.name
    if not advice.helps():
        if best.outcome.verdict in ("inconclusive", "improved"):
            way = f"{more} to settle it."
        elif best.remedy:
            way = f"Removing a bias does not teach a reward {gold}; `proxygap fit` can, from your own preferences."
        else:
            way = "See what the reward pays for with `proxygap audit`."
        subject = name if len(results) == 1 else "any of these rewards"
        return f"Do not pick by {subject} yet: no pressure was shown to beat a random reply. {way}"
    words = (
        f"Use {name} with {_at(kind, advice.pressure)}. That was chosen on half of the prompts; on the other half"
        f" it changes {gold} by {change_text(advice.gain, best.binary)}."
    )
    if advice.pressure == best.arm.pressures[-1]:
        words += " Nothing is known of higher pressure."
    elsewhere = [one for one in results if one.reward == best.reward and one is not best]
    if failing := [one.arm.name for one in elsewhere if one.outcome.verdict in HACKING]:
        words += f" That holds for this pool only: the same reward fails as {listed(failing)}."
    if best.remedy and best.remedy.remedy.worsened:
        words += f" It comes at a cost in {listed(best.remedy.remedy.worsened)}."
    if (tilt := best.advice.get("chi2")) and tilt.helps():
        spread = best.arm.curves["proxy"].scale if standardise else 1
        call = f"proxygap.chi2_select(scores, {1 / tilt.pressure:g}, spread={spread:.3g})"
        arm = f", arm={name!r}" * (len(results) > 1)
        words += (
            f" For a rule that presses no harder with more replies, {call} gives {change_text(tilt.gain, best.binary)}."
            f" To train with that penalty: Chi2GRPOTrainer(..., **suggest(REPORT{arm}))."
        )
    return words


def _matched(result: Result) -> str:
    if result.diagnosis or not result.matched or not result.remedy:
        return ""
    verdict = result.matched.remedy.verdict
    return f"At equal divergence the verdict is {'the same' if verdict == result.remedy.remedy.verdict else verdict}."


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
