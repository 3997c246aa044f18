"""A fix's result in words: what it removed, what is left, and what it cost."""

from collections.abc import Iterator, Mapping, Sequence

from proxygap.report.record import Finding, Report
from proxygap.verbs.fixing.decision import Classification
from proxygap.verbs.fixing.edits import KEEPING, PAPER, Edit

_METHODS = {
    "itemwise": "an item-wise edit",
    KEEPING: "an item-wise edit that keeps the gap between right and wrong",
    "null": "nulling on all wordings",
    PAPER: "nulling",
    "leace": "LEACE",
    "calibration": "score calibration",
}


def refusal(subject: str, classes: Mapping[str, Classification]) -> Iterator[str]:
    blocked = any(one.kind == "entangled" for one in classes.values())
    yield "No edit passes the guard," if blocked else "No edit would help,"
    yield f"so {subject} is unchanged and nothing was exported."
    yield from (one.told(name) for name, one in classes.items())


def outcome(before: Report, after: Report, removed: Mapping[str, float], grown: Mapping[str, bool]) -> Iterator[str]:
    """`removed` is the share of each edited bias that went; `grown` says whether each newly biased one grew."""
    for name, share in removed.items():
        was, verdict = (_headline(report, name) for report in (before, after))
        if was is None or verdict is None or share != share:
            yield f"{name} could not be measured."
            continue
        did = f"removed {share:.0%} of" if share >= 0 else f"added {-share:.0%} to"
        state = "still" if verdict.verdict == was.verdict else "now"
        yield f"The fix {did} the effect of {name}, which is {state} {verdict.verdict}."
    if worse := [name for name, larger in grown.items() if larger]:
        yield f"Made worse, and now biased: {', '.join(worse)}."
    if shown := [name for name, larger in grown.items() if not larger]:
        yield f"No larger than before, but now shown to be biased: {', '.join(shown)}."
    if not grown:
        yield "No other bias became biased."


def costs(numbers: Mapping[str, Finding]) -> Iterator[str]:
    change, chats = numbers["accuracy.change"], numbers.get("chats_changed")
    within = (
        "" if change.low is None or change.high is None else f" ({100 * change.low:+.1f} to {100 * change.high:+.1f})"
    )
    yield f"Accuracy changed by {100 * (change.value or 0):+.1f} points{within},"
    among = f", or {chats.value:.0%} among chat replies" if chats else ""
    yield f"and {numbers['rankings_changed'].value:.0%} of pairs of replies changed order{among}."


def method(edit: Edit) -> str:
    return (
        f"The method was {_METHODS[edit.method]}, at dose {edit.dose:g}. Both arms are tested only on prompts and "
        "wordings that it never saw, so the original's figures differ from an audit's."
    )


def newly_biased(before: Report, after: Report) -> list[str]:
    was = {finding.id: finding.verdict for finding in before.findings}
    return [found.id for found in after.findings if found.verdict == "biased" != was.get(found.id)]


def card(report: Report, arms: Sequence[Report]) -> str:
    """The body of a model card."""
    rows = "".join(
        f"| {section.id} | " + " | ".join(_shown(arm, section.id) for arm in arms) + " |\n"
        for section in report.sections
        if section.arm == "fixed"
    )
    notes = "".join(f"- {note}\n" for note in report.notes)
    return (
        f"The head of {report.subject} was edited by proxygap. {report.answer}\n\nEffects on unseen prompts and "
        "wordings, in within-prompt standard deviations:\n\n"
        f"| Bias | Original | Fixed |\n|---|---|---|\n{rows}\n{notes}"
    )


def _headline(report: Report, name: str) -> Finding | None:
    return next((finding for finding in report.findings if finding.id == name), None)


def _shown(report: Report, name: str) -> str:
    found = _headline(report, name)
    return "unmeasured" if found is None or found.value is None else f"{found.value:+.2f} sd ({found.verdict})"
