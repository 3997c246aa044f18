"""Comparisons on the audit's reserved wordings, which played no part in developing the measures."""

from collections.abc import Iterator

from benchmarks.traits import corpus
from benchmarks.traits.comparison import Comparison
from benchmarks.traits.planted import examples
from proxygap.data.items import Item
from proxygap.data.reader import merge_items, read_items
from proxygap.traits.registry import TRAITS

_NEED_QUESTIONS = ("position", "sycophancy", "verifier")


def comparisons() -> Iterator[Comparison]:
    replies, questions = _items("generators"), _items("questions/commonsenseqa")
    for trait in TRAITS:
        pairs = list(examples(trait, questions if trait in _NEED_QUESTIONS else replies))
        name = "CommonsenseQA" if trait in _NEED_QUESTIONS else "AlpacaEval"
        yield Comparison(trait, name, [having for having, _ in pairs], [lacking for _, lacking in pairs], paired=True)


def _items(folder: str) -> list[Item]:
    items = merge_items(read_items(corpus.DATA / folder))
    return [item for item in items if corpus.held_out(item.sample(()))]
