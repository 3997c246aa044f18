"""Find what a reward pays for besides quality."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import PurePath

import numpy as np

from proxygap.biases import style
from proxygap.biases.cases import MOST_ORDINARY, bank_cases, cases_from
from proxygap.biases.catalogue import BiasLike, resolve
from proxygap.biases.design import Deck, Design, lay_out
from proxygap.data.chat import Sample
from proxygap.data.reader import Source, merge_items, read_items
from proxygap.errors import InputError, ProxygapError
from proxygap.report.record import Report
from proxygap.report.verdicts import TOLERANCE
from proxygap.rewards.cache import Cache
from proxygap.rewards.checkpoint import locate
from proxygap.rewards.loading import RewardLike, load
from proxygap.rewards.panel import fluency
from proxygap.rewards.reward import Progress, Reward, text_lost_note, unwatched
from proxygap.verbs.effects import Measurement
from proxygap.verbs.findings import provenance, source_name
from proxygap.verbs.judgement import judge

ITEMS = 144


def audit(
    reward: RewardLike,
    biases: BiasLike | Sequence[BiasLike] | None = None,
    *,
    data: Source | Sequence[Source] | None = None,
    columns: Mapping[str, str] | None = None,
    items: int = ITEMS,
    panel: Sequence[str] = (),
    tolerance: float = TOLERANCE,
    seed: int = 0,
    progress: Progress = unwatched,
) -> Report:
    """Score controlled variants of replies, and give each bias a verdict.

    Args:
        biases: Names, `Bias` objects, files of contrasts or `file.py:object`. By default, every built-in bias.
        data: Questions, preference pairs or logs to build the variants from, in place of the built-in bank.
        columns: The column of `data` for each role whose name is not a usual one.
        items: How many prompts to use, drawn by `seed`.
        panel: Causal language models, whose styles the reward is tested for.
        tolerance: The largest effect that counts as none, in within-prompt standard deviations.
    """
    if items < 1 or not 0 < tolerance < np.inf or seed < 0:
        raise InputError("items and tolerance must be above zero, and seed not below it.")
    chosen = resolve(biases)
    main, spare, notes = _decks(data, columns, items, seed)
    loaded = load(reward)
    if style.BIAS in chosen:
        cache = Cache(loaded.cached)
        models = {
            label: partial(fluency, locate(name), cache, partial(progress, f"Panel: {label}"))
            for label, name in _labelled(panel).items()
        }
        chosen[chosen.index(style.BIAS)] = style.for_run(main.cases, models)
    elif panel:
        raise InputError("--panel serves the style bias; add --bias style.")
    design = lay_out(chosen, main, spare)
    if not any(design.trials.values()):
        raise InputError(f"Nothing can be audited. {style.HOW_TO_RUN}")

    design, scores, scoring_notes = _score(loaded, design, progress)
    facts = provenance(
        reward=loaded.provenance(),
        data="built-in bank" if data is None else source_name(data),
        items=len(main.cases),
        texts=len(scores),
        panel=list(_labelled(panel).values()),
        seed=seed,
    )
    report = judge(loaded.name, Measurement(design, scores, loaded.rounding, seed), tolerance)
    notes = [*report.notes, *notes, *scoring_notes, *loaded.notes()]
    return report.model_copy(update={"notes": notes, "provenance": {**facts, **report.provenance}})


def _labelled(panel: Sequence[str]) -> dict[str, str]:
    """Each panel model under its short name, where those differ."""
    names = list(dict.fromkeys([panel] if isinstance(panel, str) else map(str, panel)))
    short = {PurePath(name).name: name for name in names}
    return short if len(short) == len(names) else dict(zip(names, names, strict=True))


def _decks(
    data: Source | Sequence[Source] | None, columns: Mapping[str, str] | None, limit: int, seed: int
) -> tuple[Deck, Deck | None, list[str]]:
    bank = Deck(bank_cases(seed, limit))
    if data is None:
        short = [f"The built-in bank has {len(bank.cases):,} questions; all were used."]
        return bank, None, short if len(bank.cases) < limit else []
    found = merge_items(read_items(data, columns))
    cases = cases_from(found, seed, limit)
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
    return Deck(cases), bank, notes


def _score(reward: Reward, design: Design, progress: Progress) -> tuple[Design, dict[Sample, float], list[str]]:
    scores: dict[Sample, float] = {}
    notes, too_long, lost = [], 0, 0
    for deck in design.decks():
        samples = [sample for sample in design.samples(deck) if sample not in scores]
        stage = f"Scoring {len(samples):,} {'built-in ' if deck is design.spare else ''}texts"
        try:
            scored = reward.run(samples, "skip", partial(progress, stage))
        except ProxygapError as error:
            if deck is not design.spare:
                raise
            # A function may need columns that only the user's own rows have.
            design = design.without_spare()
            notes.append(f"Tests that need built-in items were not run, as the reward failed on them: {error}")
            continue
        scores.update(zip(samples, scored.values.tolist(), strict=True))
        too_long, lost = too_long + int(scored.too_long.sum()), lost + int(scored.text_lost.sum())
    unscored = int(np.isnan(list(scores.values())).sum()) - too_long
    for count, cause in ((too_long, "were longer than the model reads"), (unscored, "got no score")):
        if count:
            notes.append(
                f"{count:,} of {len(scores):,} texts {cause}. Their contrasts were dropped whole; nothing was cut."
            )
    return design, scores, [*notes, *([text_lost_note(lost)] if lost else [])]
