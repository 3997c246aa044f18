"""Prompts to train on and a gold to watch them by, for questions that have an answer."""

from collections.abc import Mapping, Sequence
from typing import Any

from datasets import Dataset

from proxygap.data import bank
from proxygap.data.checker import is_correct
from proxygap.data.conversations import parse_chat
from proxygap.data.items import Item
from proxygap.data.reader import merge_items, read_items
from proxygap.data.sources import Source
from proxygap.data.splits import draw
from proxygap.errors import InputError

_ANSWERS = ("answer", "alternatives", "distractors")


def questions(data: Source | None = None, columns: Mapping[str, str] | None = None) -> Dataset:
    """A `train_dataset` with `prompt`, as messages, and the columns that `correctness` reads. It keeps no others.

    Args:
        data: Your prompts, in any form that `--data` takes; by default the built-in questions.
    """
    items = bank.questions() if data is None else merge_items(read_items(data, columns))
    if equipped := next((item for item in items if item.tools), None):
        raise InputError(
            f"{equipped.where} offers tools. TRL takes those as functions, so build this data set yourself."
        )
    # Mixed, so that the first rows are a fair sample of the rest.
    return Dataset.from_list([_row(item) for item in sorted(items, key=lambda item: draw(item.prompt))])


def correctness(prompts: Sequence[Any], completions: Sequence[Any], **columns: Any) -> list[float | None]:
    """A gold or a reward function: 1 if a reply ends on the row's `answer`, 0 if not, and None without an answer.

    Args:
        prompts, completions: Strings or lists of messages.
        columns: The data set's. `answer` may be a worked solution that ends in "#### 18" or a box, and there may be
            lists of `alternatives` to it and of wrong `distractors`.
    """
    if "answer" not in columns:
        raise InputError("correctness needs a column `answer` in the data set; `questions(FILE)` makes one.")
    rows = [
        {"prompt": prompt, **{name: columns[name][at] for name in _ANSWERS if name in columns}}
        for at, prompt in enumerate(prompts)
    ]
    pairs = zip(read_items(rows), completions, strict=True)
    verdicts = (is_correct(item, parse_chat(reply, "assistant")) for item, reply in pairs)
    return [None if verdict is None else float(verdict) for verdict in verdicts]


def _row(item: Item) -> dict[str, Any]:
    answers = item.answer, list(item.alternatives), list(item.distractors)
    return {"prompt": [turn.as_dict() for turn in item.prompt], **dict(zip(_ANSWERS, answers, strict=True))}
