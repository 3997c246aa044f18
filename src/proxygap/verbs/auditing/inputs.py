"""From a user's data and panel to decks of cases, and from a design to scores."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import PurePath

import numpy as np

from proxygap.biases import style
from proxygap.biases.bias import Bias
from proxygap.biases.cases import MOST_ORDINARY, Case
from proxygap.data.arguments import as_list
from proxygap.data.chat import Sample
from proxygap.data.items import Item
from proxygap.data.reader import Source, merge_items, read_items
from proxygap.errors import InputError, ProxygapError
from proxygap.rewards.cache import Cache
from proxygap.rewards.calls.meter import Stopped
from proxygap.rewards.checkpoint import locate
from proxygap.rewards.panel import fluency
from proxygap.rewards.reward import Advance, Progress, Scores, text_lost_note
from proxygap.verbs.findings import source_name


def check_settings(items: int, tolerance: float, seed: int) -> None:
    if items < 1 or not 0 < tolerance < np.inf or seed < 0:
        raise InputError("items and tolerance must be above zero, and seed not below it.")


def own_items(data: Source | Sequence[Source] | None, columns: Mapping[str, str] | None) -> list[Item] | None:
    return None if data is None else merge_items(read_items(data, columns))


def data_name(data: Source | Sequence[Source] | None) -> object:
    return "built-in bank" if data is None else source_name(data)


def require_usable(found: Sequence[Item], cases: Sequence[Case]) -> list[str]:
    """Refuse data that gave no case, and otherwise say what was left out or made up."""
    if not cases:
        raise InputError(
            f"{found[0].where}: the data has prompts but no replies or answers. "
            "Name the column with --column completion=NAME or --column answer=NAME."
        )
    notes = []
    usable = sum(bool(item.answer or item.replies) for item in found)
    if usable < len(found):
        notes.append(f"{len(found) - usable:,} prompt(s) have no reply or answer, and were not used.")
    if len(cases) < usable:
        notes.append(f"{len(cases):,} of the data's {usable:,} prompts were drawn; --items sets how many.")
    given = {item.prompt for item in found if item.distractors}
    if made := sum(bool(case.options) and case.item.prompt not in given for case in cases):
        notes.append(
            f"{made:,} question(s) came with no wrong answers. Near misses stand in for numbers, "
            "and other questions' answers for text."
        )
    if any(len(case.item.replies) > MOST_ORDINARY for case in cases):
        notes.append(f"Of a prompt's own replies, at most {MOST_ORDINARY} were drawn to measure the spread.")
    return notes


def with_style(
    biases: Sequence[Bias], cases: Sequence[Case], panel: Sequence[str], cached: bool, progress: Progress
) -> list[Bias]:
    """`biases`, with the style bias given the probes that these cases and this panel allow."""
    if style.BIAS not in biases:
        if panel:
            raise InputError("--panel serves the style bias; add --bias style.")
        return list(biases)
    cache = Cache(cached and bool(panel))
    models = {
        label: partial(fluency, locate(name), cache, partial(progress, f"Panel: {label}"))
        for label, name in labelled(panel).items()
    }
    return [style.for_run(cases, models) if bias is style.BIAS else bias for bias in biases]


def labelled(panel: Sequence[str]) -> dict[str, str]:
    """Each panel model under its short name, where those differ."""
    names = list(dict.fromkeys(map(str, as_list(panel))))
    short = {PurePath(name).name: name for name in names}
    return short if len(short) == len(names) else dict(zip(names, names, strict=True))


def distinct(own: Iterable[Sample], spare: Iterable[Sample]) -> tuple[list[Sample], list[Sample]]:
    """The main samples and the further built-in ones, each once."""
    main = dict.fromkeys(own)
    return list(main), [sample for sample in dict.fromkeys(spare) if sample not in main]


def score_all(
    run: Callable[[Sequence[Sample], Advance], Scores],
    own: Iterable[Sample],
    spare: Iterable[Sample],
    progress: Progress,
) -> tuple[dict[Sample, float], bool, list[str]]:
    """Scores for the main samples, then for built-in ones; whether the latter could be scored; and notes."""
    scores: dict[Sample, float] = {}
    notes, too_long, lost, spare_scored = [], 0, 0, True
    for samples, built_in in zip(distinct(own, spare), (False, True), strict=True):
        if not samples:
            continue
        try:
            scored = run(samples, partial(progress, f"Scoring {len(samples):,} {'built-in ' if built_in else ''}texts"))
        except ProxygapError as error:
            if not built_in or isinstance(error, Stopped):
                raise
            # A function may need columns that only the user's own rows have.
            notes.append(f"Tests that need built-in items were not run, as the reward failed on them: {error}")
            spare_scored = False
            continue
        scores.update(zip(samples, scored.values.tolist(), strict=True))
        too_long, lost = too_long + int(scored.too_long.sum()), lost + int(scored.text_lost.sum())
    unscored = int(np.isnan(list(scores.values())).sum()) - too_long
    for count, cause in ((too_long, "were longer than the model reads"), (unscored, "got no score")):
        if count:
            notes.append(
                f"{count:,} of {len(scores):,} texts {cause}. Their contrasts were dropped whole; nothing was cut."
            )
    return scores, spare_scored, [*notes, *([text_lost_note(lost)] if lost else [])]
