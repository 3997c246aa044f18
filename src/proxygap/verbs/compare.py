"""Saved runs side by side, as one report in which each run is an arm."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from proxygap.data.arguments import as_list
from proxygap.errors import InputError
from proxygap.report import store
from proxygap.report.record import Chart, Report, Term
from proxygap.verbs.differences import arm_name, differences, mismatches
from proxygap.verbs.findings import provenance

# A chart can tell this many lines apart.
_MOST_SERIES = 8

Saved = str | os.PathLike[str]


def load_runs(paths: Sequence[Saved]) -> dict[str, Report]:
    """Each report under its folder's name, with as many parent folders as tell the runs apart."""
    reports = [store.load(Path(path)) for path in paths]
    places = [Path(path).expanduser().resolve() for path in paths]
    parts = [(place.parent if place.name == store.JSON_NAME else place).parts for place in places]
    if len(set(parts)) < len(parts):
        raise InputError("The same run is named twice; name each once.")

    def name(own: tuple[str, ...]) -> str:
        depth = 1
        while sum(other[-depth:] == own[-depth:] for other in parts) > 1:
            depth += 1
        return Path(*own[-depth:]).as_posix()

    return {name(own): report for own, report in zip(parts, reports, strict=True)}


def compare(runs: Sequence[Saved] | Mapping[str, Report | Saved]) -> Report:
    """Several runs of one command as one report. Each is set against the first, and a lone run is returned as it is.

    Args:
        runs: Folders that hold saved reports, or a mapping from each run's name to its `Report` or its folder.
    """
    if isinstance(runs, Mapping):
        return _compared(
            {name: run if isinstance(run, Report) else store.load(Path(run)) for name, run in runs.items()}
        )
    if isinstance(runs, Report) or any(isinstance(run, Report) for run in as_list(runs)):
        raise InputError('Give each report a name, as in compare({"before": one, "after": other}).')
    return _compared(load_runs(as_list(runs)))


def _compared(runs: Mapping[str, Report]) -> Report:
    if not runs:
        raise InputError("Name at least one run.")
    first, *others = runs.values()
    if not others:
        return first
    if any(other.verb != first.verb for other in others):
        made = "; ".join(f"{name} is from `{report.verb}`" for name, report in runs.items())
        raise InputError(f"Only runs of the same command can be compared: {made}.")

    runs = _with_units_apart(runs)
    warnings = mismatches(runs)
    answer, notes = differences(runs)
    diagnoses = [f"{name}: {report.diagnosis}" for name, report in runs.items() if report.diagnosis]
    return Report(
        verb=first.verb,
        subject=" vs ".join(runs),
        answer=" ".join([answer, *warnings]),
        next_step=others[-1].next_step and f"After {list(runs)[-1]}: {others[-1].next_step}",
        diagnosis=" ".join(diagnoses) or None,
        **_by_arm(runs),
        terms=_terms(runs),
        charts=list(_charts(runs)),
        skipped=[
            skipped.model_copy(update={"reason": f"{where}{skipped.reason}"})
            for skipped in dict.fromkeys(one for report in runs.values() for one in report.skipped)
            for where in [_where([name for name, report in runs.items() if skipped in report.skipped], len(runs))]
        ],
        notes=[
            *(f"{name} ({report.subject}): {report.answer}" for name, report in runs.items()),
            *notes,
            *_attributed({name: report.notes for name, report in runs.items()}),
        ],
        tolerance=first.tolerance if all(other.tolerance == first.tolerance for other in others) else None,
        provenance=provenance(runs={name: report.provenance for name, report in runs.items()}),
    )


def _by_arm(runs: Mapping[str, Report]) -> dict[str, Any]:
    """Every list of the record whose entries belong to an arm, such as findings and sections, joined over the runs."""
    joined: dict[str, Any] = {}
    for name, report in runs.items():
        for field, entries in report:
            if isinstance(entries, list) and entries and hasattr(entries[0], "arm"):
                renamed = (entry.model_copy(update={"arm": arm_name(name, entry.arm)}) for entry in entries)
                joined.setdefault(field, []).extend(renamed)
    return joined


def _where(names: Sequence[str], among: int) -> str:
    return "" if len(names) == among else f"{', '.join(names)}: "


def _attributed(texts: Mapping[str, Sequence[str]]) -> list[str]:
    """Each text once, after the names of the runs that have it, unless all do."""
    distinct = dict.fromkeys(text for some in texts.values() for text in some if text)
    return [_where([name for name in texts if text in texts[name]], len(texts)) + text for text in distinct]


def _with_units_apart(runs: Mapping[str, Report]) -> dict[str, Report]:
    """An id that changes its unit is another measure, so it gets another id."""
    units: dict[str, str] = {}
    apart = {}
    for name, report in runs.items():
        ids = {
            id: f"{id} ({term.unit})"
            for id, term in report.terms.items()
            if units.setdefault(id, term.unit) != term.unit
        }
        findings = [finding.model_copy(update={"id": ids.get(finding.id, finding.id)}) for finding in report.findings]
        terms = {ids.get(id, id): term for id, term in report.terms.items()}
        apart[name] = report.model_copy(update={"findings": findings, "terms": terms})
    return apart


def _terms(runs: Mapping[str, Report]) -> dict[str, Term]:
    merged = {id: term for report in runs.values() for id, term in report.terms.items()}
    for id, term in merged.items():
        labels = {name: [report.terms[id].label] for name, report in runs.items() if id in report.terms}
        merged[id] = term.model_copy(update={"label": "; ".join(_attributed(labels))})
    return merged


def _charts(runs: Mapping[str, Report]) -> Iterator[Chart]:
    """Charts with the same id and axes become one, if it can show all their lines; the rest stay whole."""
    alike: dict[object, dict[str, Chart]] = {}
    for name, report in runs.items():
        for chart in report.charts:
            alike.setdefault((chart.id, chart.x, chart.y, chart.log_x), {})[name] = chart
    for charts in alike.values():
        first = next(iter(charts.values()))
        series = [
            one.model_copy(update={"label": arm_name(name, one.label)})
            for name, chart in charts.items()
            for one in chart.series
        ]
        if len(charts) == 1 or len(series) > _MOST_SERIES:
            for name, chart in charts.items():
                yield chart.model_copy(update={"id": arm_name(name, chart.id), "title": arm_name(name, chart.title)})
            continue
        merged = {
            "title": "; ".join(_attributed({name: [chart.title] for name, chart in charts.items()})),
            "caption": " ".join(_attributed({name: [chart.caption] for name, chart in charts.items()})),
            "chosen": first.chosen if all(chart.chosen == first.chosen for chart in charts.values()) else None,
        }
        yield first.model_copy(update={**merged, "id": arm_name(", ".join(charts), first.id), "series": series})
