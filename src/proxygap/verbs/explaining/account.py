"""What the votes reward, in words."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import expit

from proxygap.report.figures import figure
from proxygap.report.record import Finding
from proxygap.verbs.explaining.figures import Figures, together
from proxygap.verbs.explaining.traits import ORDER
from proxygap.verbs.explaining.weighing import FEWEST_RATERS, Weighing
from proxygap.verbs.stressing.words import listed

_MOST_TOLD = 4


def answer(weighing: Weighing, accuracy: Finding) -> str:
    clear = {one.trait.name: one for one in weighing.effects if one.clear}
    found = {one.trait.holder: one.value for one in clear.values()}
    for tangle in weighing.tangles:
        if tangle.clear and not clear.keys() & tangle.signs.keys():
            found[f"the reply with {together(tangle)}"] = tangle.joint.value
    ranked = sorted(found, key=lambda who: -abs(found[who]))[:_MOST_TOLD]
    chances = {who: "only " * bool(found[who] < 0) + figure(expit(found[who]), "rate") for who in ranked}
    parts = [f"{who} wins {chance}" + " of the time" * (who == ranked[0]) for who, chance in chances.items()]
    opening = (
        f"Other traits being equal, {listed(parts)}" if parts else "No measured trait is shown to sway these votes"
    )
    beside = "where guessing gives" if (accuracy.low or 0) > 0.5 else "which is not shown to beat guessing's"
    return f"{opening}. The traits predict {figure(accuracy.value, 'rate')} of held-out votes, {beside} 50%."


def next_step(weighing: Weighing, reading: str, unused: Sequence[str]) -> str:
    """`reading` is the part of a command that names the files, their columns and the rules."""
    biased = [one.trait.name for one in weighing.effects if one.verdict == "biased"]
    if options := " ".join(f"--nuisance {name}" for name in biased if name != ORDER):
        command = f"proxygap fit BACKBONE {reading} {options} --export DIR"
        return f"If that is not what you want to pay for, fit a reward without it: {command}"
    if biased:
        return "Shuffle the order in which raters see the replies. The file may also just list a better model first."
    if unused:
        return f"Weigh your own columns too: proxygap explain {reading} {' '.join(f'--trait {n}' for n in unused)}"
    return f"Fit a reward on these votes, and audit it: proxygap fit BACKBONE {reading} --export DIR"


def notes(figures: Figures, unused: Sequence[str]) -> Iterator[str]:
    weighing, pairs = figures.weighing, figures.compared.pairs
    for tangle in weighing.tangles:
        how = "completely" if tangle.inflation > 1e4 else f"(variance inflation {tangle.inflation:.0f})"
        yield (
            f"{listed(tangle.names)} are collinear {how}: these pairs cannot well tell them apart. Read their "
            "joint effect, or leave one out with --without."
        )
    tangled = {name for tangle in weighing.tangles for name in tangle.names}
    for effect in weighing.effects:
        raw = figures.raw(effect.trait)
        riding = raw.low > max(expit(effect.high), 0.5) or raw.high < min(expit(effect.low), 0.5)
        if riding and effect.trait.name not in tangled:
            yield (
                f"Taken alone, {effect.trait.name} wins {raw.value:.0%} of its pairs. It is {expit(effect.value):.0%} "
                "once the traits that come with it are equal."
            )
    raters = len(np.unique(pairs.rater[pairs.rater >= 0]))
    if raters >= FEWEST_RATERS:
        who = f"The intervals allow for the choice of prompts and of the {raters:,} raters."
    else:
        few = f"only {raters} named rater{'s' * (raters > 1)}" if raters else "no named raters"
        who = f"With {few}, the intervals say nothing of other raters."
    yield f"There are {len(pairs.first):,} comparisons on {figures.prompts.max() + 1:,} prompts. {who}"
    yield (
        "These are associations: a trait also gets the credit for any merit that comes with it and is not measured."
        + (f" --trait adds a column, such as {listed(unused)}." if unused else "")
    )
