"""Votes and ratings as flat arrays, with nothing merged: who judged what, and in which row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from proxygap.data.cells import decoded, is_missing, one_spelling, short_text
from proxygap.data.chat import Sample
from proxygap.data.items import Item
from proxygap.data.reader import Source, read_rows, same_prompt
from proxygap.data.rows import Row
from proxygap.data.shapes import read_item
from proxygap.data.splits import draw
from proxygap.data.votes import votes_by_column
from proxygap.maths.aggregation import TIE
from proxygap.maths.intervals import FloatArray, IndexArray


class Judged(NamedTuple):
    """A row. A rater with no name is "".

    Attributes:
        voters: The rater of each of the item's votes.
        sorted: Whether the replies come as chosen and rejected, so that their order is the verdict itself.
    """

    item: Item
    rater: str
    voters: tuple[str, ...]
    sorted: bool


class Votes(NamedTuple):
    """`outcome` is 1 if showing `first` won, and ½ for a tie."""

    first: IndexArray
    second: IndexArray
    outcome: FloatArray
    rater: IndexArray


@dataclass(frozen=True)
class Judgements:
    """A *showing* is one reply in one row. `reply` to `correct` have an entry for each.

    Attributes:
        groups: The rows of each source, prompt by prompt, in a seeded order. Those past the limit are here too.
        prompts, source: The rows of each prompt within the limit, and the number of its source.
        samples: The distinct replies, prompt by prompt; `reply` says which one a showing is.
        listed_first: 1 for the first of a row's outputs and 0 for the last; NaN where there is no such order.
    """

    groups: dict[str, list[list[Judged]]]
    prompts: list[list[Judged]]
    source: IndexArray
    samples: list[Sample]
    raters: list[str]
    votes: Votes
    reply: IndexArray
    prompt: IndexArray
    rater: IndexArray
    listed_first: FloatArray
    rating: FloatArray
    correct: FloatArray

    @property
    def rows(self) -> list[Judged]:
        """In the order of their showings."""
        return [row for rows in self.prompts for row in rows]


def by_label(data: Source | Sequence[Source], names: str | list[str]) -> dict[str, Source | Sequence[Source]]:
    """Each path under its shortest name that is its own; rows in memory are one source."""
    if isinstance(names, str):
        return {PurePath(names).name.partition(".")[0]: data}
    paths = list(dict.fromkeys(names))
    short = [PurePath(path).name.partition(".")[0] for path in paths]
    return dict(zip(short if len(set(short)) == len(short) else paths, paths, strict=True))


def read_judgements(
    sources: Mapping[str, Source | Sequence[Source]], columns: Mapping[str, str] | None, limit: int | None, seed: int
) -> Judgements:
    """`limit` is the most prompts to take from each source, drawn by `seed`."""
    groups = {label: _grouped(source, columns, seed) for label, source in sources.items()}
    taken = [(number, rows) for number, some in enumerate(groups.values()) for rows in some[:limit]]
    samples: dict[tuple[int, Sample], int] = {}
    raters: dict[str, int] = {}
    showings: list[tuple[float | None, ...]] = []
    votes: list[tuple[float, ...]] = []
    for prompt, (_, rows) in enumerate(taken):
        for item, rater, voters, is_sorted in rows:
            start, last = len(showings), len(item.replies) - 1
            for vote, voter in zip(item.votes, voters, strict=True):
                who = raters.setdefault(voter, len(raters))
                votes.append((start + vote.better, start + vote.worse, TIE if vote.tie else 1, who))
            for place, reply in enumerate(item.replies):
                index = samples.setdefault((prompt, item.sample(reply.chat)), len(samples))
                first = 1 - place / last if item.votes and not is_sorted else None
                who = raters.setdefault(rater, len(raters))
                showings.append((index, prompt, who, first, reply.rating, reply.correct))
    shown, voted = np.array(showings, dtype=float).reshape(-1, 6).T, np.array(votes, dtype=float).reshape(-1, 4).T
    better, worse, voter_numbers = voted[[0, 1, 3]].astype(np.intp)
    return Judgements(
        groups,
        [rows for _, rows in taken],
        np.array([number for number, _ in taken], dtype=np.intp),
        [sample for _, sample in samples],
        list(raters),
        Votes(better, worse, voted[2], voter_numbers),
        *shown[:3].astype(np.intp),
        *shown[3:],
    )


def _grouped(source: Source | Sequence[Source], columns: Mapping[str, str] | None, seed: int) -> list[list[Judged]]:
    rows = {id(row.item): row for row in read_rows(source, columns, _judged)}
    groups = sorted(same_prompt(row.item for row in rows.values()), key=lambda items: draw(items[0].prompt, seed))
    return [[rows[id(item)] for item in items] for items in groups]


def _judged(row: Row) -> Judged:
    item, named = read_item(row), decoded(row.get("rater"))
    is_sorted = row.has("chosen") or row.has("rejected") or not row.layout.keys() & {"outputs", "completion"}
    if isinstance(named, list) and len(named) == len(item.votes):
        return Judged(item, "", tuple(map(rater_name, named)), is_sorted)
    rater, labelled = rater_name(named), item.votes and not is_sorted
    voters = [rater_name(column) or rater for column, _ in votes_by_column(row, item.replies)] if labelled else []
    return Judged(item, rater, tuple(voters or [rater] * len(item.votes)), is_sorted)


def rater_name(value: object) -> str:
    return "" if is_missing(value) else one_spelling(short_text(value))
