"""Find which traits win in preference data."""

import os
import shlex
from collections.abc import Mapping, Sequence

import numpy as np

from proxygap.data.arguments import as_list
from proxygap.data.reader import Source
from proxygap.errors import InputError
from proxygap.maths.aggregation import TIE
from proxygap.maths.bayesian_logit import FOLDS
from proxygap.report.record import Report
from proxygap.rewards.reward import Progress, unwatched
from proxygap.verbs.explaining import account
from proxygap.verbs.explaining.figures import Figures
from proxygap.verbs.explaining.traits import measure, unused_columns, usable
from proxygap.verbs.explaining.weighing import weigh
from proxygap.verbs.findings import provenance, source_name
from proxygap.verbs.preferences.coders import Coders, name_of, named
from proxygap.verbs.preferences.comparing import compare, read_prompts
from proxygap.verbs.preferences.rules import Rules

_FEWEST_PROMPTS = 2 * FOLDS


def explain(
    data: Source | Sequence[Source],
    *,
    traits: Coders | None = None,
    without: str | Sequence[str] = (),
    rules: Rules | None = None,
    columns: Mapping[str, str] | None = None,
    items: int | None = None,
    seed: int = 0,
    progress: Progress = unwatched,
) -> Report:
    """Regress votes on the differences in their replies' traits. Each finding is a trait's chance of winning.

    Args:
        data: Votes between replies, or ratings of several replies to each prompt.
        traits: More traits than the built-in ones: columns, a `Bias` with a measure, a function with TRL's signature,
            or any reward. A mapping names them, and a built-in name replaces that measure.
        without: Traits to leave out.
        rules: How ties, rubric marks, costs and raters count.
        columns: The column for each role whose name is not a usual one, such as `{"rater": "who"}`.
        items: The most prompts to take, drawn by `seed`.
    """
    rules, source = rules or Rules(), source_name(data)
    judgements, places = read_prompts({"": data}, columns, items, seed, "explain")
    # Beside a vote or a rating, being right is one more trait. Alone, it is the judgement.
    judged = bool(len(judgements.votes.first) or rules.rubric or not np.isnan(judgements.rating).all())
    compared = compare(judgements, rules, not judged, np.ones(len(judgements.prompts), dtype=bool), progress)
    prompts = np.unique(places[judgements.prompt[compared.pairs.first]], return_inverse=True)[1]
    subject = ", ".join(source) if isinstance(source, list) else source
    if (count := len(np.unique(prompts[compared.pairs.outcome != TIE]))) < _FEWEST_PROMPTS:
        raise InputError(
            f"{subject}: {count} prompt(s) have a winner between two different replies, and {_FEWEST_PROMPTS} is the "
            "least. Give votes (chosen and rejected, or outputs and a label), or ratings of several replies to a "
            "prompt. --column ROLE=NAME names a column."
        )
    coded = measure(judgements, traits, as_list(without), judged, progress)
    weighable, skipped, notes = usable(compared, coded.values, prompts)
    if not weighable:
        raise InputError(f"{subject}: the replies seldom differ in any measured trait. Add your own with --trait.")
    if idle := len(judgements.prompts) - len(np.unique(judgements.prompt[compared.pairs.first])):
        notes.append(f"{idle:,} of {len(judgements.prompts):,} prompts have no two different replies to compare.")

    weighing = weigh(weighable, compared.pairs, prompts)
    figures = Figures(compared, weighing, prompts)
    findings = figures.findings()
    used = [*map(name_of, named(traits).values()), *rules.rubric, *rules.costs]
    unused = list(map(shlex.quote, unused_columns(judgements, used)))
    paths = source if isinstance(source, list) else [source if isinstance(data, str | os.PathLike) else "FILE"]
    roles = [f"--column={role}={name}" for role, name in (columns or {}).items()]
    reading = shlex.join([*paths, *roles, *rules.options()])
    accuracy = next(found for found in findings.listed if found.id == "accuracy")
    return Report(
        verb="explain",
        subject=subject,
        answer=account.answer(weighing, accuracy),
        next_step=account.next_step(weighing, reading, unused),
        findings=findings.listed,
        terms=findings.terms,
        charts=figures.charts(),
        skipped=skipped,
        notes=[*account.notes(figures, unused), *compared.notes, *notes, *coded.notes],
        provenance=provenance(
            data=source,
            traits=coded.origins,
            rules=rules.record(),
            items=items,
            seed=seed,
            prior_scale=weighing.posterior.scale,
        ),
    )
