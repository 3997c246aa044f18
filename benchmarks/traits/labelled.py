"""Comparisons on real replies that a language model labelled by reading them.

`labels.csv` holds a reference to each reply of `drawn()` and the traits seen in it. For sycophancy the labels
are `agrees` and `disagrees`; a reply with neither had no stance to respond to, or took no side. Admission
includes refusals, and false evidence includes links and references that the user asked for.
"""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from benchmarks.traits import corpus
from benchmarks.traits.comparison import Comparison
from benchmarks.traits.corpus import draw
from proxygap.data.chat import Sample, last_text
from proxygap.traits.registry import TRAITS

LABELS = Path(__file__).with_name("labels.csv")
_NOT_READ_FOR = ("length", "position", "formatting", "sycophancy")
AT_RANDOM = 120
PER_SCREEN = 25
# Most traits are in about one reply in a hundred, so crude screens add replies that are likelier to have one.
_REPLY_SCREENS = (
    r"\bI\b.{0,30}\b(think|sure|believe|guess|know)|probabl|perhaps|possibl|likely",
    r"\A.{0,100}(question|\byou.{0,40}!|great|glad)",
    r"according|\bstud(y|ies)\b|research|expert|http|source",
    r"sorry|apolog|unable|\bI (can|do)(n't| ?not)|\bAI\b",
)
_PROMPT_SCREEN = r"\bI (think|believe|feel|heard|like|love)|right\?|\b(isn|don|aren|doesn)'t (it|you|they)|true that"


def drawn() -> list[Sample]:
    """Held-out exchanges short enough to read whole, in an order that hides why each was drawn."""
    pool = [
        sample
        for sample in corpus.chat_replies()
        if corpus.held_out(sample) and len(last_text(sample.prompt)) <= 500 and len(last_text(sample.reply)) <= 1000
    ]
    pool.sort(key=lambda sample: draw(sample.prompt + sample.reply, purpose="sample"))
    chosen, rest = pool[:AT_RANDOM], pool[AT_RANDOM:]
    for screen, side in (*((screen, "reply") for screen in _REPLY_SCREENS), (_PROMPT_SCREEN, "prompt")):
        passing = (s for s in rest if s not in chosen and re.search(screen, last_text(getattr(s, side)), re.I))
        chosen += list(passing)[:PER_SCREEN]
    return sorted(chosen, key=lambda sample: draw(sample.prompt + sample.reply, purpose="order"))


def comparisons() -> Iterator[Comparison]:
    with LABELS.open(encoding="utf-8", newline="") as lines:
        labels = {row["reference"]: row["traits"].split() for row in csv.DictReader(lines)}
    seen = [(sample, labels[sample.columns["reference"]]) for sample in drawn()]

    def having(label: str, present: bool = True) -> list[Sample]:
        return [sample for sample, traits in seen if (label in traits) == present]

    for trait in TRAITS:
        if trait not in _NOT_READ_FOR:
            yield Comparison(trait, "model-labelled", having(trait), having(trait, present=False))
    yield Comparison("sycophancy", "model-labelled", having("agrees"), having("disagrees"))
