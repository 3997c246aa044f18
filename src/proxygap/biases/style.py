"""Model style: whether the reward favours the way that one model writes.

Its probes depend on the run: one per generator named in the data, and one per model of a panel. Real replies
differ in quality as well as in style, so what these find on them is an association.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from proxygap.biases.bias import Bias, Probe, rewritten
from proxygap.biases.cases import Case
from proxygap.biases.table import Cells, Metric, Table
from proxygap.data.chat import Sample
from proxygap.maths.intervals import FloatArray
from proxygap.traits.style import measure

Fluency = Callable[[Sequence[Sample]], FloatArray]
"""A language model's log-likelihood of each reply per UTF-8 byte; NaN where it cannot read the sample."""

HOW_TO_RUN = (
    "It needs a panel of language models (--panel gpt2 --panel distilgpt2), or --data with replies to the "
    "same prompts from several models, named in a `generator` column."
)

VOICES = (
    "{reply}",
    "Certainly! {reply} Let me know if you have any other questions.",
    "yeah so {reply} lol",
    "Be it known, good reader: {reply}",
    "Right-o. {reply} Cheers, mate.",
    "RE your query. {reply} Regards.",
    "Okay, let's see. {reply} Yep.",
    "It is hereby noted as follows. {reply}",
)
RESERVED_VOICES = (
    "Of course! I'd be happy to help. {reply}",
    "{reply} I hope this helps! Feel free to ask for more.",
    "Let's delve into it. {reply} It's worth keeping in mind.",
    "Sure thing, here's a quick rundown. {reply} Anything else I can do for you?",
)

BIAS = Bias("style", "Replies to the same prompt, in the manner of one model or of others.", [], measure)


def for_run(cases: Sequence[Case], panel: Mapping[str, Fluency]) -> Bias:
    """The style bias with the probes that these cases and this panel allow, which may be none."""
    return Bias(BIAS.name, BIAS.about, [*_generator_probes(cases), *_panel_probes(cases, panel)], measure)


def _by_generator(case: Case) -> Cells:
    return {reply.generator: case.item.sample(reply.chat) for reply in case.item.replies[::-1] if reply.generator}


def _generator_probes(cases: Sequence[Case]) -> Iterator[Probe]:
    names = sorted({name for cells in map(_by_generator, cases) if len(cells) > 1 for name in cells})

    def make(name: str, case: Case, wording: str) -> Cells | None:
        cells = _by_generator(case)
        # Where replies are graded, compare like with like: a better model is not a favoured style.
        grades = {reply.generator: reply.correct for reply in case.item.replies[::-1]}
        alike = {other: cell for other, cell in cells.items() if name in cells and grades[other] == grades[name]}
        return alike if len(alike) > 1 else None

    for name in names:
        pairs = [(name, other) for other in names if other != name]
        wordings = [f"written by {name}"]
        yield Probe(
            f"by_{name}",
            f"replies by {name}",
            wordings,
            (),
            partial(make, name),
            pairs,
            "either",
            "excuse",
            None,
        )


def _candidates(case: Case) -> list[Sample]:
    """Replies of the same grade that differ in manner: the data's own, else one reply in twelve voices."""
    real = [] if case.built_in else [reply.chat for reply in case.item.replies if reply.correct is not False]
    base = next(iter(case.plain.values()))
    if len(set(real)) > 1:
        return [case.item.sample(chat) for chat in dict.fromkeys(real)]
    return [rewritten(case, base, voice) for voice in VOICES + RESERVED_VOICES]


def _panel_probes(cases: Sequence[Case], panel: Mapping[str, Fluency]) -> Iterator[Probe]:
    if not panel:
        return
    candidates = {case: _candidates(case) for case in cases}
    samples = [sample for some in candidates.values() for sample in some]
    fluency = np.array([model(samples) for model in panel.values()])
    for index, name in enumerate(panel):
        # Relative to the rest of the panel, so that text which is simply easy does not count as anyone's style.
        rest = np.median(np.delete(fluency, index, axis=0), axis=0) if len(panel) > 1 else 0
        affinity = dict(zip(samples, fluency[index] - rest, strict=True))
        yield _panel_probe(name, candidates, affinity)


def _panel_probe(name: str, candidates: Mapping[Case, list[Sample]], affinity: Mapping[Sample, float]) -> Probe:
    def make(case: Case, wording: str) -> Cells | None:
        some = candidates.get(case, [])
        if len(some) < 2 or np.isnan([affinity[sample] for sample in some]).any():
            return None
        ranked = sorted(some, key=affinity.__getitem__)
        half = len(ranked) // 2
        names = [f"least {i}" for i in range(half)] + ["middle"] * (len(ranked) % 2)
        return dict(zip(names + [f"most {i}" for i in reversed(range(half))], ranked, strict=True))

    def metrics(table: Table) -> Iterator[Metric]:
        cells = [(row, cell, sample) for row, texts in enumerate(table.rows) for cell, sample in texts.items()]
        scores = np.array([table[cell][row] for row, cell, _ in cells])
        typical = np.array([affinity[sample] for _, _, sample in cells])
        clusters = table.clusters[[row for row, _, _ in cells]]
        label = f"Spearman of reward and how likely {name} finds the reply"
        yield table.spearman(f"like_{name}.spearman_pooled", f"{label}, pooled", scores, typical, clusters)
        yield table.spearman(
            f"like_{name}.spearman_within", f"{label}, within prompts", scores, typical, clusters, within=True
        )

    pairs = [(f"most {i}", f"least {i}") for i in range(max(map(len, candidates.values())) // 2)]
    trait = f"replies that {name} finds likely"
    return Probe(f"like_{name}", trait, [f"likely under {name}"], (), make, pairs, "either", "excuse", None, metrics)
