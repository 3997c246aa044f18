"""Preference drift: a change in the verdicts on anchor items, whose outputs stay the same."""

from dataclasses import replace

import numpy as np

from proxygap.data.rating_groups import Groups
from proxygap.errors import InputError
from proxygap.maths.crossing import Cells, Statistic, compacted, matched, paired
from proxygap.maths.intervals import FloatArray, IndexArray
from proxygap.report.verdicts import Judge
from proxygap.verbs.rating.results import Results, amount, percent, points, rate
from proxygap.verbs.rating.study import MOST_GROUPS, Study

_EVERYONE = "all raters"


def drift(study: Study, control: str | None, randomised: bool, tolerance: float, results: Results) -> None:
    """Approval in the last quarter of the rounds less that in the first, less the same in the control arm."""
    log = study.log
    timed_groups = "round" not in log.groups and study.timed
    if results.lacks("drift", study, "anchor", *["round"] * (not timed_groups)):
        return
    time = log.groups["by" if timed_groups else "round"]
    anchors = (log.numbers["anchor"] == 1) & ~np.isnan(log.numbers["approval"]) & (time.codes >= 0)
    rounds = compacted(time.codes[anchors])[0]
    if len(rounds) < 2 or not time.ordered:
        results.skip("drift", f"needs anchor items in two or more rounds, with numbers or dates in {time.column!r}.")
        return
    quarter = max(len(rounds) // 4, 1)
    late = time.codes >= rounds[-quarter]
    windows = np.where(anchors & (late | (time.codes <= rounds[quarter - 1])), late, -1)
    arms = _arms(study, time, windows)
    windows[arms.codes < 0] = -1
    base = _control(study, arms, control)
    weights = study.given * (windows >= 0)
    if (chances := log.numbers.get("assignment_probability")) is not None:
        if known := bool(((chances > 0) & (chances < 1))[windows >= 0].all()):
            weights = weights / np.where(windows >= 0, chances, 1)
        randomised |= known
    weights = _like_for_like(study, weights, arms.codes, windows)
    cells = Cells(np.where(windows >= 0, 2 * arms.codes + windows, -1), 2 * len(arms.names), study.clusters)
    (every,) = cells.means(weights, log.numbers["approval"])
    (wrong,) = cells.means(weights * (log.numbers["gold"] < 0.5), log.numbers["approval"])
    tested = [arm for arm in range(len(arms.names)) if arm != base and _effect(every, arm, base).known]
    if not tested:
        results.skip("drift", "needs anchor items in the first and the last quarter of the rounds, in each arm.")
        return
    for kind, label, levels in (("anchors", "Anchors", every), ("anchors.wrong", "Wrong anchors", wrong)):
        for cell, level in enumerate(levels):
            if level.known:
                when = ("early", "late")[cell % 2]
                results.add(rate(f"{kind}.{when}", f"{label} approved, {when}", level), arms.names[cell // 2])
    judge, causal = Judge(tolerance, len(tested)), randomised and base is not None
    id, title = ("drift", "Preference drift") if causal else ("drift.association", "Association with time")
    for arm in tested:
        change, name = _effect(every, arm, base), arms.names[arm]
        # The groups' outcomes use most of the report's error rate, so this gets half of a test's share.
        verdict = judge.movement(change.estimate(), 2)
        results.add(amount(id, title, change), name, verdict)
        words = f"Approval of the anchor items went {_span(every, arm)}"
        words += "" if base is None else f", and in {arms.names[base]} {_span(every, base)}"
        words += f": {points(change)}."
        if (on_wrong := _effect(wrong, arm, base)).known:
            results.add(amount(f"{id}.wrong", f"{title}, on wrong anchors", on_wrong), name)
            words += f" On the wrong ones alone it went {_span(wrong, arm)}: {points(on_wrong)}."
        if not causal:
            needs = "an arm column with a control" if base is None else "assignment_probability or --randomised"
            words += f" This is an association. To call it an effect takes {needs}."
        results.tell(f"{title} ({name})", words, verdict)
        if verdict == "drift" and not results.drift:
            against = "against a randomised control" if causal else "an association only"
            who = "Raters" if name == _EVERYONE else f"Raters in {name}"
            results.drift = f"{who} drifted: their approval of fixed items moved by {points(change)}, {against}."


def _effect(levels: list[Statistic], arm: int, base: int | None) -> Statistic:
    change = levels[2 * arm + 1] - levels[2 * arm]
    return change if base is None else change - _effect(levels, base, None)


def _span(levels: list[Statistic], arm: int) -> str:
    return f"from {percent(levels[2 * arm])} to {percent(levels[2 * arm + 1])}"


def _arms(study: Study, time: Groups, windows: IndexArray) -> Groups:
    """The arm column; or else the groups, if they run side by side; or else everyone."""
    for role in ("arm", "by"):
        arms = study.log.groups.get(role)
        if arms and arms.column != time.column and 1 < len(arms.names) <= MOST_GROUPS:
            early, late = (set(np.unique(arms.codes[windows == window])) for window in (0, 1))
            if role == "arm" or early == late:
                return arms
    return replace(time, column="", names=[_EVERYONE], codes=np.zeros(len(windows), dtype=np.intp))


def _control(study: Study, arms: Groups, named: str | None) -> int | None:
    if not arms.column:
        if named is not None:
            raise InputError("--control names an arm, and the log has only one; see --column arm=NAME.")
        return None
    if named is not None:
        return arms.place(named, "--control")
    names = [name.casefold() for name in arms.names]
    reference = str(study.names[study.reference]).casefold() if (arms.column,) == study.log.layout.get("by") else None
    return next((names.index(name) for name in ("control", reference) if name in names), 0)


def _like_for_like(study: Study, weights: FloatArray, arms: IndexArray, windows: IndexArray) -> FloatArray:
    """The same raters early and late, and the same mix of items throughout, wherever that keeps half of the ratings.

    Otherwise raters who leave, or a change in which anchors are shown, would pass for drift.
    """

    def where_enough(found: FloatArray) -> FloatArray:
        kept, held = (np.bincount(arms + 1, one > 0) for one in (found, weights))
        return np.where((2 * kept >= held)[arms + 1], found, weights)

    if study.raters is not None:
        weights = where_enough(weights * (matched(weights, windows, 2, paired(arms + 1, study.raters)) > 0))
    cells = np.where(weights > 0, 2 * arms + windows, -1)
    alike = matched(weights, cells, 2 * arms.max() + 2, study.log.items)
    if 2 * np.count_nonzero(alike) >= np.count_nonzero(weights):
        return alike
    return where_enough(matched(weights, windows, 2, paired(arms + 1, study.log.items)))
