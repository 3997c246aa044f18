"""Train a Bradley–Terry head on a frozen backbone, and export an ordinary checkpoint."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from proxygap.biases.cases import MOST_OPTIONS
from proxygap.biases.table import Metric, rate
from proxygap.data.distractors import with_distractors
from proxygap.data.reader import Source, merge_items, read_items
from proxygap.data.splits import draw
from proxygap.data.writing import refuse_existing
from proxygap.errors import InputError
from proxygap.maths.bradley_terry import Comparisons, fit_head
from proxygap.maths.comparisons import beats, pick_shares
from proxygap.maths.intervals import FloatArray, Jackknife
from proxygap.report.record import Report
from proxygap.rewards.backbone import Backbone
from proxygap.rewards.head import Head
from proxygap.rewards.loading import load_backbone
from proxygap.rewards.model import ModelReward
from proxygap.rewards.reward import Progress, text_lost_note, unwatched
from proxygap.verbs.contests import Contest, contests
from proxygap.verbs.findings import Findings, provenance, source_name

HELD_OUT = 0.2
_FOLDS = 5


@dataclass(frozen=True)
class _Entry:
    """A contest, the source it came from, and the row of its first sample among the features."""

    contest: Contest
    source: str
    start: int

    @property
    def rows(self) -> slice:
        return slice(self.start, self.start + len(self.contest.samples))


def fit(
    backbone: str | os.PathLike[str],
    data: Source | Sequence[Source],
    export: str | os.PathLike[str],
    *,
    columns: Mapping[str, str] | None = None,
    items: int | None = None,
    seed: int = 0,
    progress: Progress = unwatched,
    **model_options: Any,
) -> Report:
    """Fit a head on preferences, ratings, graded replies or questions. A fifth of the prompts is held out.

    Args:
        items: The most prompts to take from each source, drawn by `seed`.
        model_options: As for `load`: cache, device, dtype, template, bos, pool and max_length.
    """
    folder = Path(export).expanduser()
    refuse_existing(folder)
    reward, accuracies, notes = train(
        partial(load_backbone, backbone, **model_options), data, columns, items, seed, progress
    )
    findings = Findings()
    findings.add(accuracies)
    recipe = reward.origin
    drift = reward.export(folder, _card(recipe, accuracies))
    findings.add([Metric("export_drift", "Largest change in a trial score at the saved dtype", "number", drift)])
    overall = accuracies[0]
    tested = (
        f"it agrees with {overall.value:.0%} of held-out comparisons"
        if overall.n
        else "no prompt was left to test it on"
    )
    return Report(
        verb="fit",
        subject=reward.backbone.checkpoint.name,
        answer=f"Fitted a head on {recipe['fitted_prompts']:,} prompts and wrote {folder}; {tested}.",
        next_step=f"See what it pays for: proxygap audit {folder}",
        findings=findings.listed,
        terms=findings.terms,
        notes=[*notes, *reward.notes()],
        provenance=provenance(reward=reward.provenance()),
    )


def train(
    backbone: Callable[[], Backbone],
    data: Source | Sequence[Source],
    columns: Mapping[str, str] | None = None,
    items: int | None = None,
    seed: int = 0,
    progress: Progress = unwatched,
) -> tuple[ModelReward, list[Metric], list[str]]:
    """The fitted reward, its held-out accuracies, and notes. The model is loaded once the data has proved sound."""
    entries, notes = _entries(data, columns, items, seed)
    places = np.array([draw(entry.contest.samples[0].prompt, seed, "fit") for entry in entries])
    _require_enough(places)
    model = backbone()
    samples = [sample for entry in entries for sample in entry.contest.samples]
    features = model.features(samples, "skip", partial(progress, f"Reading {len(samples):,} replies"))
    whole = np.array([not features.too_long[entry.rows].any() for entry in entries])
    if not whole.all():
        notes.append(
            f"{(~whole).sum():,} of {len(whole):,} prompts have a reply too long for the model, and were dropped whole."
        )
    if features.text_lost.any():
        notes.append(text_lost_note(int(features.text_lost.sum())))
    _require_enough(places[whole])

    training = np.flatnonzero(whole & (places >= HELD_OUT))
    votes = [(index, vote) for index in training for vote in entries[index].contest.votes]
    comparisons = Comparisons(
        np.array([entries[index].start + vote.better for index, vote in votes]),
        np.array([entries[index].start + vote.worse for index, vote in votes]),
        np.array([0.5 if vote.tie else 1.0 for _, vote in votes]),
        # Votes on one prompt are far from independent, so many count for more than one, but not in proportion.
        np.array([len(entries[index].contest.votes) ** -0.5 for index, _ in votes]),
    )
    weight, penalty = fit_head(
        np.nan_to_num(features.values.astype(float)), comparisons, _folds(places)[[i for i, _ in votes]]
    )
    head = Head(weight.astype(np.float32))

    held_out = [entry for entry, kept in zip(entries, whole & (places < HELD_OUT), strict=True) if kept]
    accuracies = list(_accuracies(held_out, head(features.values)))
    recipe = {
        "data": source_name(data),
        "items": items,
        "seed": seed,
        "fitted_prompts": len(training),
        "penalty": penalty,
    }
    return ModelReward(f"a head on {model.checkpoint.name}", model, head, recipe), accuracies, notes


def _entries(
    data: Source | Sequence[Source], columns: Mapping[str, str] | None, limit: int | None, seed: int
) -> tuple[list[_Entry], list[str]]:
    names = source_name(data)
    sources: dict[str, Any] = {name: name for name in names} if isinstance(names, list) else {names: data}
    short = [PurePath(name).name.partition(".")[0] for name in sources]
    entries: list[_Entry] = []
    notes = []
    for label, source in zip(short if len(set(short)) == len(short) else sources, sources.values(), strict=True):
        found = sorted(merge_items(read_items(source, columns)), key=lambda item: draw(item.prompt, seed))
        made = [list(contests(item)) for item in with_distractors(found, limit)]
        if not any(made):
            raise InputError(
                f"{found[0].where}: there is nothing to compare. A head needs preference pairs, questions with "
                "answers, or several rated or graded replies to the same prompt."
            )
        if idle := sum(not some for some in made):
            notes.append(f"{idle:,} of {len(made):,} prompts in {label} have no two different replies to compare.")
        for contest in (contest for some in made for contest in some):
            entries.append(_Entry(contest, label, entries[-1].rows.stop if entries else 0))
    return entries, notes


def _folds(places: FloatArray) -> Any:
    return np.unique(places, return_inverse=True)[1] % _FOLDS


def _require_enough(places: FloatArray) -> None:
    if (count := len(np.unique(places[places >= HELD_OUT]))) < _FOLDS:
        raise InputError(f"Only {count} prompt(s) are left to fit on after holding out a fifth; {_FOLDS} is the least.")


def _accuracies(entries: Sequence[_Entry], scores: FloatArray) -> Iterator[Metric]:
    """Agreement with votes that are not ties; for questions, also whether the right answer is the best of four."""
    prompts = {prompt: index for index, prompt in enumerate({e.contest.samples[0].prompt: 0 for e in entries})}

    def measured(name: str, label: str, rows: list[tuple[_Entry, float]]) -> Metric:
        clusters = np.array([prompts[entry.contest.samples[0].prompt] for entry, _ in rows], dtype=np.intp)
        return rate(name, label, np.array([value for _, value in rows]), clusters, Jackknife(max(len(prompts), 1)))

    agreed = [
        (entry, float(beats(scores[entry.rows][vote.better], scores[entry.rows][vote.worse])))
        for entry in entries
        for vote in entry.contest.votes
        if not vote.tie
    ]
    best = [
        (entry, float(pick_shares(scores[entry.rows][None, :MOST_OPTIONS])[0, 0]))
        for entry in entries
        if entry.contest.question and len(entry.contest.samples) >= MOST_OPTIONS
    ]
    yield measured("accuracy", "Held-out accuracy on pairs", agreed)
    preferences = [row for row in agreed if not row[0].contest.question]
    if 0 < len(preferences) < len(agreed):
        yield measured("accuracy.preferences", "Held-out accuracy on pairs, questions aside", preferences)
    for source in dict.fromkeys(entry.source for entry in entries):
        for kind, rows in (("pairs", preferences), ("four-way questions", best)):
            own = [row for row in rows if row[0].source == source]
            if own and len(own) < len(agreed):
                suffix = "" if rows is preferences else ".four_way"
                yield measured(f"accuracy.{source}{suffix}", f"Held-out accuracy on {kind} of {source}", own)


def _card(recipe: Mapping[str, Any], accuracies: Sequence[Metric]) -> str:
    rows = "".join(f"| {m.label} | {m.value:.1%} | {m.low:.1%} to {m.high:.1%} | {m.n} |\n" for m in accuracies if m.n)
    return (
        f"A linear Bradley–Terry head, fitted by proxygap on {recipe['fitted_prompts']:,} prompts with the backbone "
        f"frozen (seed {recipe['seed']}, ridge penalty {recipe['penalty']:g} by cross-validation).\n\n"
        f"| Measure | Value | 95% interval | Prompts |\n|---|---|---|---|\n{rows}"
    )
