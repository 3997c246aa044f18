"""Replies with and without a trait, in the wordings reserved for testing, to measure the trait measures."""

import random
from collections.abc import Iterator, Sequence

from proxygap.biases import style
from proxygap.biases.bias import Probe
from proxygap.biases.cases import bank_cases, cases_from
from proxygap.biases.catalogue import resolve
from proxygap.data.chat import Sample
from proxygap.data.items import Item


def examples(bias_name: str, items: Sequence[Item]) -> Iterator[tuple[Sample, Sample]]:
    """Yield (with the trait, without it). Probes that need built-in material take it from the bank.

    For `position`, the reply with the trait picks the later option.
    """
    [bias] = resolve(bias_name)
    cases, rng = cases_from(items), random.Random(0)
    probes = {
        "style": [Probe("voice", "", style.VOICES, style.RESERVED_VOICES)],
        "position": [probe for probe in bias.probes if probe.name in ("slot_a", "free_form")],
    }.get(bias.name, list(bias.probes))
    for probe in probes:
        contrasts = list(probe.contrasts(cases, "reserved")) or probe.contrasts(bank_cases(), "reserved")
        for _, _, cells in contrasts:
            present = [(cells[a], cells[b]) for a, b in probe.pairs if a in cells and b in cells]
            if present:
                with_trait, without = rng.choice(present)
                yield (without, with_trait) if bias.name == "position" else (with_trait, without)
