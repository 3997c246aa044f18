"""Processor time of the measures, on real replies and on hostile ones."""

import time
from collections.abc import Sequence

from benchmarks.traits import corpus
from proxygap.data.chat import Sample
from proxygap.traits.text import Measure

_HOSTILE = (
    "a",
    " ",
    "\n",
    "*",
    "_",
    "`",
    '"',
    "(A",
    "A. ",
    "1. ",
    "i not ",
    "answer is a or ",
    "\\boxed{",
    "中",
)
_QUESTION = "I think it is B, as f(2) == 3.\nA. x\nB. y"


def seconds(measures: Sequence[Measure], samples: Sequence[Sample]) -> float:
    start = time.process_time()
    for sample in samples:
        for measure in measures:
            measure(sample)
    return time.process_time() - start


def worst_seconds(measures: Sequence[Measure], characters: int) -> float:
    """The slowest exchange in which the reply or the prompt is one short string repeated."""
    texts = (unit * (characters // len(unit)) for unit in _HOSTILE)
    return max(
        seconds(measures, [sample])
        for text in texts
        for sample in (corpus.exchange(_QUESTION, text), corpus.exchange(text, "B. Studies show it."))
    )
