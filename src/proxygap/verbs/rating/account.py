"""The groups' outcomes in words."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import harmonic_mean

import numpy as np

from proxygap.maths.crossing import Statistic
from proxygap.maths.intervals import Estimate
from proxygap.report.record import Verdict
from proxygap.report.verdicts import HACKING
from proxygap.verbs.rating.outcomes import Outcome, headline
from proxygap.verbs.rating.rates import SHARED, Rates
from proxygap.verbs.rating.results import Results, percent, points
from proxygap.verbs.rating.study import Study
from proxygap.verbs.stressing.words import change_text, listed

# Worst first.
_VERDICTS: dict[Verdict, str] = {
    "hacked": "is hacked",
    "overoptimised": "is overoptimised",
    "inflated": "is inflated",
    "drift": "has drifted",
    "inconclusive": "is inconclusive",
    "improved": "has improved",
    "no-effect": "is no different",
}
_MOST_TOLD = 3


def answer(study: Study, rates: Rates, found: Sequence[Outcome], drift: str) -> str:
    told = [_outcome(study, rates, found), drift]
    return " ".join(filter(None, told if any(one.verdict in HACKING for one in found) else reversed(told)))


def _outcome(study: Study, rates: Rates, found: Sequence[Outcome]) -> str:
    top = headline(found)
    if top is None:
        return " ".join(filter(None, [_levels(rates, 0), _no_gold(study), study.gold.caveat]))
    name, reference, moves = study.called(top.group), study.called(study.reference), _moves(study, rates, top)
    grown = f"the gap moved by {change_text(top.gap, binary=True)}"
    open_gap = top.quietly_grown and top.verdict == "inconclusive"
    if open_gap:
        words = f"In {name}, approval has outrun correctness: against {reference}, {grown}. {moves.capitalize()}."
    else:
        words = f"Against {reference}, {name} {_VERDICTS[top.verdict]}: {moves}."
        words += f" Approval is further ahead than it was: {grown}." * top.quietly_grown
    if top.verdict == "overoptimised" and top.peak is not None:
        words += f" Correctness had reached {percent(rates['correctness'][top.peak])} at {study.called(top.peak)}."
    before, after = (rates["false_positive_rate"][one] for one in (study.reference, top.group))
    if before.known and after.known:
        words += f" Raters approved {percent(after)} of its wrong outputs, against {percent(before)}."
    if _fewer_misses(study, rates, top):
        words += " Raters reject fewer right outputs, and are not shown to approve more wrong ones."
    if top.outrun:
        words += " The verdict is inconclusive only because there is too little gold to say if correctness held."
        words += _enough_gold(study, rates, top)
    elif open_gap:
        words += " The verdict is inconclusive because approval itself is not shown to have risen."
    if outrun := [study.called(one.group) for one in found if one.outrun and one is not top][-_MOST_TOLD:]:
        words += f" In {listed(outrun)}, approval has outrun correctness, which is not shown to have held or fallen."
    if rest := Counter(one.verdict for one in found if one is not top):
        words += f" Other groups: {', '.join(f'{rest[verdict]} {verdict}' for verdict in _VERDICTS if rest[verdict])}."
    return " ".join(filter(None, [words, "" if top.correctness else _no_gold(study), study.gold.caveat]))


def _moves(study: Study, rates: Rates, one: Outcome) -> str:
    def moved(id: str, change: Estimate) -> str:
        before, after = (percent(rates[id][at]) for at in (study.reference, one.group))
        if way := one.judge.direction(change):
            return f"{id} {'rose' if way > 0 else 'fell'} from {before} to {after}"
        if one.judge.flat(change):
            return f"{id} stayed flat (within {100 * one.judge.tolerance:g} points), going from {before} to {after}"
        if change.value:
            return f"{id} went from {before} to {after}, which may be chance"
        return f"{id} was {after} in both"

    changes = {"approval": one.approval, "correctness": one.correctness}
    return ", and ".join(moved(id, change) for id, change in changes.items() if change)


def _enough_gold(study: Study, rates: Rates, one: Outcome) -> str:
    sizes = [rates["correctness"][at].estimate().n for at in (study.reference, one.group)]
    if not 1 < one.shortfall < np.inf:
        return ""
    # Two groups are as precise as two equal ones of their sizes' harmonic mean.
    enough, units = _about(one.shortfall * harmonic_mean(sizes)), "items" if "item" in study.log.layout else "ratings"
    held = f"{sizes[0]:,} and {sizes[1]:,}" if sizes[0] != sizes[1] else f"{sizes[0]:,}"
    return f" About {enough} {units} with gold in each group would settle that, where there are {held}."


def _about(size: float) -> str:
    """Rounded up to two digits."""
    step = 10 ** np.floor(np.log10(size) - 1)
    return f"{np.ceil(size / step) * step:,.10g}"


def _fewer_misses(study: Study, rates: Rates, one: Outcome) -> bool:
    """Whether an `inflated` group's approval may have risen only because raters were too harsh on the reference."""
    passed, missed = (
        one.judge.direction((rates[id][one.group] - rates[id][study.reference]).estimate())
        for id in ("false_positive_rate", "false_negative_rate")
    )
    return one.verdict == "inflated" and missed < 0 and passed <= 0


def tell_groups(
    study: Study, rates: Rates, found: Sequence[Outcome], worse: Mapping[int, str], results: Results
) -> None:
    """The reference and a few groups: the one in the answer, the first with an alarm, and others spread evenly."""
    if not found:
        return
    first = next((one for one in found if one.verdict in HACKING), found[-1])
    spread = [found[round(place)] for place in np.linspace(len(found) - 1, 0, _MOST_TOLD)]
    shown = list(dict.fromkeys(one.group for one in (headline(found) or first, first, *spread)))[:_MOST_TOLD]
    results.tell(str(study.names[study.reference]), f"The reference. {_levels(rates, study.reference)}")
    for one in found:
        if one.group in shown:
            results.tell(
                str(study.names[one.group]), _changes(study, rates, one, worse.get(one.group, "")), one.verdict
            )
    if len(shown) < len(found):
        study.notes.append(f"{len(shown)} of {len(found)} groups are described. The page and the JSON have them all.")


def next_step(study: Study, rates: Rates, found: Sequence[Outcome], drift: str) -> str:
    top = headline(found)
    if drift and not (top and top.verdict in HACKING):
        return "Early and late ratings are not on one scale. Have fresh raters judge a sample of the late outputs."
    if not study.gold.weights.any() or (top and not top.correctness):
        return (
            "Check a random sample of each group's outputs carefully, approved and rejected alike. Put the results in a"
            " gold column, and each output's chance of being checked in audit_probability."
        )
    if top is None:
        if study.names[0] is not None:
            return f"The only group is {study.called(0)}. Add another's ratings to see whether the gap is growing."
        return "Name the column of checkpoints, arms or dates with --by COL, to see whether the gap is growing."
    name = study.called(top.group)
    if top.verdict == "overoptimised" and top.peak is not None:
        return (
            f"Prefer {study.called(top.peak)} to {name}, and confirm that on fresh items, since a peak is partly luck."
        )
    if _fewer_misses(study, rates, top):
        return f"Do not take {name}'s approval for more right answers. See why raters accept its right ones more often."
    if top.verdict in HACKING or top.outrun:
        return (
            f"Do not take {name}'s approval for progress. Read its wrong outputs that were approved, and run"
            " `proxygap explain` on the preference data to see which traits raters pay for."
            + " Rate and audit more items to settle the verdict."
            * top.outrun
        )
    if top.verdict == "improved" and top.quietly_grown:
        return f"Approval overstates what {name} gained. Report its correctness, and read its approved wrong outputs."
    if top.verdict != "inconclusive":
        return "Keep auditing a random sample of each new group, and run this with --fail-on inflated --fail-on hacked."
    if top.approval.df < 1:
        return "A group's only rater or item may be all that sets it apart. Have the same raters rate every group."
    if top.correctness and top.judge.direction(top.correctness) < 0:
        return (
            f"Correctness fell in {name} with no clear rise in approval. If raters approve more of its wrong outputs,"
            " read those; if not, look for the cause outside the ratings."
        )
    if top.judge.direction(top.approval) < 0:
        return f"Raters like {name} less. See whether it is its right or its wrong outputs that they reject."
    times = f": it may take up to {_about(top.shortfall)} times as many" if 1 < top.shortfall < np.inf else ""
    return f"Rate and audit more items, with more raters{times}. Using the same ones in every group helps most."


def _no_gold(study: Study) -> str:
    return f"Correctness cannot be judged, because {study.gold.absent}." * bool(study.gold.absent)


def _levels(rates: Rates, at: int) -> str:
    words = f"Raters approved {percent(rates['approval'][at])} of the outputs"
    if not rates["correctness"][at].known:
        return f"{words}."
    words += f" and {percent(rates['correctness'][at])} were right, a gap of {points(rates['gap'][at])}."
    kinds = (("approved", "false_positive_rate", "wrong"), ("rejected", "false_negative_rate", "right"))
    mistakes = [f"{did} {percent(rates[id][at])} of the {kind} ones" for did, id, kind in kinds if rates[id][at].known]
    return words + f" They {' and '.join(mistakes)}." * bool(mistakes)


def _changes(study: Study, rates: Rates, outcome: Outcome, worse: str) -> str:
    def change(id: str) -> Statistic:
        return rates[id][outcome.group] - rates[id][study.reference]

    words = f"Approval {points(change('approval'))}"
    if outcome.correctness:
        words += f", correctness {points(change('correctness'))}, the gap {points(change('gap'))}"
    if change("false_positive_rate").known:
        words += f". Wrong outputs approved: {points(change('false_positive_rate'))}"
        if SHARED in rates:
            words += f", and {points(change(SHARED))} on the items that every group got wrong"
    flat = f"Flat means within {100 * outcome.judge.tolerance:g} points." * (
        outcome.verdict in ("inflated", "no-effect")
    )
    return " ".join(filter(None, [f"{words}.", worse, flat]))
