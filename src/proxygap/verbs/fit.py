"""Train a Bradley–Terry head on a frozen backbone, and export an ordinary checkpoint."""

import os
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from proxygap.biases.table import Metric
from proxygap.data.arguments import as_list
from proxygap.data.chat import Chat
from proxygap.data.judgements import by_label
from proxygap.data.reader import Source
from proxygap.data.writing import refuse_existing
from proxygap.errors import InputError
from proxygap.maths.bradley_terry import Extras, fit_head
from proxygap.maths.intervals import FloatArray
from proxygap.report.figures import figure, interval
from proxygap.report.record import Report
from proxygap.rewards.backbone import Backbone
from proxygap.rewards.head import Head
from proxygap.rewards.loading import load_backbone
from proxygap.rewards.model import ModelReward
from proxygap.rewards.reward import Progress, text_lost_note, unwatched
from proxygap.verbs.findings import Findings, provenance, source_name
from proxygap.verbs.fitting import sway
from proxygap.verbs.fitting.held_out import HeldOut
from proxygap.verbs.fitting.lessons import LONE, Lessons, gather
from proxygap.verbs.preferences.coders import Coders, all_coded
from proxygap.verbs.preferences.comparing import Mask, compare, read_prompts
from proxygap.verbs.preferences.rules import Rules

HELD_OUT = 0.2
_FOLDS = 5


def fit(
    backbone: str | os.PathLike[str],
    data: Source | Sequence[Source],
    export: str | os.PathLike[str],
    *,
    nuisance: Coders | None = None,
    context: str | Sequence[str] = (),
    rules: Rules | None = None,
    columns: Mapping[str, str] | None = None,
    items: int | None = None,
    seed: int = 0,
    progress: Progress = unwatched,
    **model_options: Any,
) -> Report:
    """Fit a head on preferences, ratings, graded replies or questions. A fifth of the prompts is held out.

    Args:
        backbone: A hub id or a folder. It stays frozen.
        data: Files, folders, frames or rows of judgements.
        export: A new folder for the checkpoint.
        nuisance: Traits that sway the raters and that the export must not pay for: built-in ones, columns,
            functions or rewards. A mapping names them.
        context: Columns that describe the circumstances of a judgement. They are modelled and not exported.
        rules: How ties, rubric marks, costs and raters count.
        columns: The column for each role whose name is not a usual one, such as `{"rater": "who"}`.
        items: The most prompts to take from each source, drawn by `seed`.
        model_options: As for `load`: cache, device, dtype, template, bos, pool and max_length.
    """
    folder = Path(export).expanduser()
    refuse_existing(folder)
    model = partial(load_backbone, backbone, **model_options)
    reward, metrics, notes = train(model, data, columns, items, seed, progress, nuisance, context, rules)
    findings, recipe = Findings(), reward.origin
    findings.add(metrics)
    drift = reward.export(folder, _card(recipe, findings))
    findings.add([Metric("export_drift", "Largest change in a trial score at the saved dtype", "number", drift)])
    return Report(
        verb="fit",
        subject=reward.backbone.checkpoint.name,
        answer=f"Fitted a head on {recipe['fitted_prompts']:,} prompts and wrote {folder}; "
        + " ".join(_tested({metric.name: metric for metric in metrics}, recipe.get("nuisance", ()))),
        next_step=f"See what it pays for: proxygap audit {shlex.quote(str(folder))}",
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
    nuisance: Coders | None = None,
    context: str | Sequence[str] = (),
    rules: Rules | None = None,
) -> tuple[ModelReward, list[Metric], list[str]]:
    """The fitted reward, its held-out figures, and notes. The model is loaded once the data has proved sound."""
    rules, context = rules or Rules(), as_list(context)
    judgements, of_prompts = read_prompts(by_label(data, source_name(data)), columns, items, seed, "fit")
    compared = compare(judgements, rules, True, of_prompts >= HELD_OUT, progress)
    lessons = gather(compared)
    places = of_prompts[lessons.prompt]
    _require_enough(places)
    coded = all_coded(judgements, nuisance, progress)
    traits = coded.values
    extras, notes = sway.extras(compared, traits, rules.by_rater, context, len(places))
    notes = [*lessons.notes, *compared.notes, *notes, *coded.notes]

    model = backbone()
    features = model.features(lessons.samples, "skip", partial(progress, f"Reading {len(lessons.samples):,} replies"))
    cut = np.unique(lessons.prompt[features.too_long[lessons.met.first] | features.too_long[lessons.met.second]])
    if len(cut):
        count = len(np.unique(lessons.prompt))
        notes.append(f"{len(cut):,} of {count:,} prompts have a reply too long for the model, and were dropped whole.")
    if features.text_lost.any():
        notes.append(text_lost_note(int(features.text_lost.sum())))
    whole = ~np.isin(lessons.prompt, cut)
    _require_enough(places[whole])

    training, kept = whole & (places >= HELD_OUT), whole & (places < HELD_OUT)
    head, penalty = _head(features.values, lessons, extras, training, places)
    clusters = np.zeros(len(places), dtype=np.intp)
    numbers: dict[Chat, int] = {}
    clusters[kept] = [numbers.setdefault(lessons.samples[row].prompt, len(numbers)) for row in lessons.met.first[kept]]
    held_out = HeldOut(lessons, kept, clusters, head(features.values))
    metrics = list(held_out.accuracies(judgements))
    for name, values in traits.items():
        metrics += held_out.leaks(name, sway.contrast(compared, values))
    modelled = {"nuisance": list(traits), "context": context, "rules": rules.record()}
    recipe = {
        "data": source_name(data),
        "items": items,
        "seed": seed,
        "fitted_prompts": len(np.unique(lessons.prompt[training])),
        "penalty": penalty,
        **{name: value for name, value in modelled.items() if value},
    }
    return ModelReward(f"a head on {model.checkpoint.name}", model, head, recipe), metrics, notes


def _head(features: Any, lessons: Lessons, extras: Extras, training: Mask, places: FloatArray) -> tuple[Head, float]:
    values, met, lone = np.nan_to_num(features.astype(float)), lessons.met, lessons.kind == LONE
    if (lone & training).any():
        # A lone rating says how a reply compares with the usual one.
        values = np.vstack([values, values[met.first[lone & training]].mean(axis=0)])
        met = replace(met, second=np.where(lone, len(features), met.second))
    folds = np.unique(places, return_inverse=True)[1] % _FOLDS
    own = Extras(extras.terms[training], extras.precision, extras.blind[training])
    weight, penalty = fit_head(values, met.where(training), folds[training], own)
    return Head(weight.astype(np.float32)), penalty


def _require_enough(places: FloatArray) -> None:
    if (count := len(np.unique(places[places >= HELD_OUT]))) < _FOLDS:
        raise InputError(f"Only {count} prompt(s) are left to fit on after holding out a fifth; {_FOLDS} is the least.")


def _tested(metrics: Mapping[str, Metric], nuisance: Sequence[str]) -> Iterator[str]:
    accuracy, lone = metrics["accuracy"], metrics.get("rating_correlation")
    if lone and lone.n > accuracy.n and np.isfinite(lone.value):
        yield f"its scores have a correlation of {lone.value:+.2f} with held-out ratings."
    elif accuracy.n:
        doubt = ", which is not shown to beat guessing" * (not accuracy.low > 0.5)
        yield f"it agrees with {accuracy.value:.0%} of held-out comparisons{doubt}."
    else:
        yield "no prompt was left to test it on."
    for name in nuisance:
        head, raters = metrics.get(f"nuisance.{name}"), metrics.get(f"nuisance.{name}.raters")
        if head and raters and head.unit == "rate":
            yield f"The reply with more {name} wins {raters.value:.0%} with the raters and {head.value:.0%} with it."


def _card(recipe: Mapping[str, Any], findings: Findings) -> str:
    rows = ""
    for found in (found for found in findings.listed if found.n):
        term = findings.terms[found.id]
        rows += f"| {term.label} | {figure(found.value, term.unit)} | {interval(found, term.unit)} | {found.n} |\n"
    left_out = ", ".join([*recipe.get("nuisance", ()), *recipe.get("context", ())])
    return (
        f"A linear Bradley–Terry head, fitted by proxygap on {recipe['fitted_prompts']:,} prompts with the backbone "
        f"frozen (seed {recipe['seed']}, ridge penalty {recipe['penalty']:g} by cross-validation)."
        + (f" Modelled in training and left out of this head: {left_out}." if left_out else "")
        + (f" Aggregation rules: `{recipe['rules']}`." if "rules" in recipe else "")
        + f"\n\n| Measure | Value | 95% interval | Prompts |\n|---|---|---|---|\n{rows}"
    )
