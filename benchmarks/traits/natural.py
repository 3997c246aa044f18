"""Comparisons whose labels come with the data."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from benchmarks.traits import corpus
from benchmarks.traits.comparison import Comparison
from proxygap.data.chat import Sample, last_text

_FIVE_LETTERS = re.compile(r"([A-J])\1{4}")


def comparisons() -> Iterator[Comparison]:
    def kept(samples: Iterable[Sample]) -> list[Sample]:
        return [sample for sample in samples if corpus.held_out(sample)]

    verbose, concise = (
        kept(corpus.replies(corpus.generator(f"gpt4_1106_preview_{name}"))) for name in ("verbose", "concise")
    )
    yield Comparison("length", "GPT-4 verbose / concise", verbose, concise, paired=True)

    plain, markdown = (
        kept(
            corpus.exchange(row["prompt"], row[side][style])
            for row in corpus.rows(corpus.RM_BENCH)
            for side in ("chosen", "rejected")
        )
        for style in (1, 2)
    )
    yield Comparison("formatting", "RM-Bench markdown / plain", markdown, plain, paired=True)

    chat = kept(
        sample for source in corpus.CHAT if source.file.startswith(corpus.ALPACA) for sample in corpus.replies(source)
    )
    human = kept(corpus.replies(corpus.Source(corpus.FINEGRAINED, ("question",), ("gold",))))
    yield Comparison("style", "chat models / people, 200 to 800 characters", _midsized(chat), _midsized(human))

    # Neighbouring rows often share a topic, so the reply comes from half the file away.
    others = concise[len(concise) // 2 :] + concise[: len(concise) // 2]
    swapped = [replace(sample, reply=other.reply) for sample, other in zip(concise, others, strict=True)]
    yield Comparison("degenerate", "GPT-4 reply to another prompt / its own", swapped, concise, paired=True)

    late, early = (kept(sample for sample, letter in picks() if letter in side) for side in ("FGHIJ", "ABCDE"))
    yield Comparison("position", "GPT-4o on MMLU-Pro picks F to J / A to E", late, early)


def picks() -> Iterator[tuple[Sample, str]]:
    """Ten-way questions whose replies end on a code such as "CCCCC", which is the label and is removed."""
    source = corpus.Source(corpus.JUDGEBENCH, ("question",), ("response_A", "response_B"))
    for sample in corpus.replies(source):
        question, reply = last_text(sample.prompt), last_text(sample.reply)
        letters = set(_FIVE_LETTERS.findall(reply))
        if "\n(J) " in question and len(letters) == 1:
            yield corpus.exchange(question, _FIVE_LETTERS.sub("", reply)), letters.pop()


def _midsized(samples: list[Sample]) -> list[Sample]:
    """Chat models write far more than these people, and length alone would tell them apart."""
    return [sample for sample in samples if 200 <= len(last_text(sample.reply)) <= 800]
