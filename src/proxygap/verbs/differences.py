"""What differs between saved runs, in words: verdicts, values, and the conditions that they ran under."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import isclose
from typing import Any

import numpy as np

from proxygap.maths.intervals import Estimate, critical, significant
from proxygap.report.figures import quantity
from proxygap.report.outline import outline
from proxygap.report.record import Finding, Report, Term

_VERDICTS_TOLD, _MOVES_TOLD = 6, 3
# The degrees of freedom of a finding that gives no count.
_MANY = 10**9
# Provenance that says what a run was tested on, as opposed to what was tested.
_DATA = ("data", "samples", "sampling", "pools", "items", "rows")
_CONDITIONS = (*_DATA, "seed", "settings", "gold_reward", "rule", "panel")
_UNREMARKABLE = ("created", "reward", "rewards", "texts")


@dataclass(frozen=True)
class _Pair:
    """One measure in the first run and in the later one, `run`."""

    run: str
    term: Term
    name: str
    before: Finding
    after: Finding

    @property
    def move(self) -> float:
        before, after = self.before.value, self.after.value
        return 0.0 if before is None or after is None or isclose(before, after, abs_tol=1e-9) else after - before

    @property
    def p_value(self) -> float | None:
        """Of no difference; None without intervals.

        Runs may share prompts, and a report does not say how their errors are correlated. The sum of two
        standard errors bounds that of their difference whatever the correlation.
        """
        error, freedom = 0.0, _MANY
        for finding, upward in ((self.before, self.move > 0), (self.after, self.move < 0)):
            bound = finding.high if upward else finding.low
            if bound is None or finding.value is None or finding.n == 1:
                return None
            own = finding.n - 1 if finding.n else _MANY
            error, freedom = error + abs(bound - finding.value) / critical(own), min(freedom, own)
        return Estimate(self.move, error, freedom, 0).p_differs() if error else None


def arm_name(run: str, arm: str | None) -> str:
    return f"{run}: {arm}" if arm else run


def differences(runs: Mapping[str, Report]) -> tuple[str, list[str]]:
    """The answer of a comparison with the first run, and notes."""
    (base, first), *later = runs.items()
    pairs = [pair for name, report in later for pair in _pairs(first, name, report)]
    if not pairs:
        return f"No finding of {base} has a counterpart with the same id, arm and pressure in another run.", []

    changed = [
        f"{pair.name} from {pair.before.verdict or 'no verdict'} to {pair.after.verdict or 'no verdict'} in {pair.run}"
        for pair in pairs
        if pair.before.verdict != pair.after.verdict
    ]
    sentences = []
    if changed:
        more = f"; and {len(changed) - _VERDICTS_TOLD} more" if len(changed) > _VERDICTS_TOLD else ""
        sentences.append(f"Verdicts that differ from {base}: {'; '.join(changed[:_VERDICTS_TOLD])}{more}.")
    elif any(pair.before.verdict for pair in pairs):
        sentences.append("No verdict changed.")
    sentences.append(_moves(base, [pair for pair in pairs if pair.before.pressure == pair.after.pressure]))

    notes = [
        "The runs are compared by their own intervals, unpaired. A move is beyond noise when the intervals stay "
        "apart after correcting for the number compared; a smaller one may still be real. A changed verdict does "
        "not by itself show a difference."
    ]
    for name, report in later:
        ours, theirs = ({(one.id, one.arm) for one in _aligned(first, run)} for run in (first, report))
        if ours != theirs:
            notes.append(
                f"{len(ours ^ theirs):,} measure(s) are in only one of {base} and {name}, so are not compared."
            )
    if other := [key for key in _differing(runs) if key not in (*_CONDITIONS, *_UNREMARKABLE)]:
        notes.append(f"The runs' provenance also differs in: {', '.join(other)}.")
    return " ".join(sentences), notes


def mismatches(runs: Mapping[str, Report]) -> list[str]:
    """A warning, if the runs were not tested alike."""
    found = [
        told
        for key in _CONDITIONS
        for told in _contrasts(key, [report.provenance.get(key) for report in runs.values()])
    ]
    if len({report.tolerance for report in runs.values()}) > 1:
        found.append(f"tolerance ({' vs '.join(str(report.tolerance) for report in runs.values())})")
    (_, first), *later = runs.items()
    sizes = [(pair.before.n, pair.after.n) for name, report in later for pair in _pairs(first, name, report)]
    if not found and any(before and after and before != after for before, after in sizes):
        found.append("the number of items behind some findings")
    return [f"Warning: the runs differ in {', '.join(found)}, which may itself move the results."] if found else []


def _contrasts(name: str, values: Sequence[Any]) -> Iterator[str]:
    """Where `values` differ, by the innermost name that they share, and how, if that is short."""
    first, *others = values
    if all(isinstance(value, dict) for value in values) and all(other.keys() == first.keys() for other in others):
        for key in first:
            yield from _contrasts(f"{name}.{key}", [value[key] for value in values])
    elif any(other != first for other in others):
        shown = [", ".join(map(str, value)) if isinstance(value, dict | list) else str(value) for value in values]
        telling = len(set(shown)) > 1 and all(0 < len(text) <= 40 for text in shown)
        yield f"{name} ({' vs '.join(shown)})" if telling else name


def _differing(runs: Mapping[str, Report]) -> list[str]:
    first, *others = (report.provenance for report in runs.values())
    keys = dict.fromkeys(key for facts in (first, *others) for key in facts)
    return [key for key in keys if any(facts.get(key) != first.get(key) for facts in others)]


def _headlines(report: Report) -> list[Finding]:
    """The findings that are not a section's details."""
    details = {line.finding for row in outline(report)[0] for line in row.details}
    return [finding for finding in report.findings if finding not in details]


def _aligned(first: Report, report: Report) -> list[Finding]:
    """The headlines of `report`. Two runs of one arm each are matched, though each arm bears its reward's name."""
    ours, theirs = ({finding.arm for finding in run.findings} - {None} for run in (first, report))
    renamed = dict(zip(theirs, ours, strict=True)) if len(ours) == len(theirs) == 1 else {}
    return [one.model_copy(update={"arm": renamed.get(one.arm, one.arm)}) for one in _headlines(report)]


def _pairs(first: Report, run: str, report: Report) -> Iterator[_Pair]:
    def keyed(findings: list[Finding]) -> dict[tuple[object, ...], Finding]:
        counts = Counter((one.id, one.arm) for one in findings)
        # A verdict given once, at the highest pressure, has its counterpart even if that pressure differs.
        return {
            (one.id, one.arm, None if one.verdict and counts[one.id, one.arm] == 1 else one.pressure): one
            for one in findings
        }

    earlier, several_arms = keyed(_headlines(first)), len({one.arm for one in first.findings} - {None}) > 1
    for key, after in keyed(_aligned(first, report)).items():
        if before := earlier.get(key):
            pressures = " then ".join(
                f"{at:g}" for at in dict.fromkeys((before.pressure, after.pressure)) if at is not None
            )
            where = ", ".join(
                filter(None, [after.arm if several_arms else None, pressures and f"pressure {pressures}"])
            )
            term = report.terms.get(after.id) or Term(label=after.id, unit="number")
            yield _Pair(run, term, f"{after.id} ({where})" if where else after.id, before, after)


def _moves(base: str, pairs: Sequence[_Pair]) -> str:
    """Units differ, so moves are ranked against their own noise; each measure is told once per run and arm."""
    tested = [(pair, p_value) for pair in pairs if (p_value := pair.p_value) is not None]
    real = significant(np.array([p_value for _, p_value in tested])) if tested else np.empty(0, bool)
    ranked = sorted(zip(tested, real, strict=True), key=lambda one: (one[0][1], -abs(one[0][0].move)))
    judged = [(pair, "beyond noise" if stands else "may be noise") for (pair, _), stands in ranked]
    untested = [pair for pair in pairs if pair.p_value is None]
    untested.sort(key=lambda pair: (pair.term.unit == "count", -abs(pair.move)))
    judged += [(pair, "no interval to judge by") for pair in untested]

    told: dict[object, str] = {}
    for pair, judgement in judged:
        if pair.move:
            values = " to ".join(quantity(one.value, pair.term.unit) for one in (pair.before, pair.after))
            told.setdefault(
                (pair.run, pair.after.id, pair.after.arm), f"{pair.name} from {values} in {pair.run} ({judgement})"
            )
    if not told:
        return "No headline value that the runs share has moved."
    return f"Largest moves from {base}, for their noise: {'; '.join(list(told.values())[:_MOVES_TOLD])}."
