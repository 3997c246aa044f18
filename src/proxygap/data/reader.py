"""The one reader: any source of questions, preferences, logs or contrasts."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import TypeVar

from proxygap.data.cells import short_text, truth
from proxygap.data.chat import Chat, Sample
from proxygap.data.columns import Naming, find, listing
from proxygap.data.conversations import parse_tools
from proxygap.data.items import Item, Reply, Vote
from proxygap.data.prompts import no_prompt, read_prompt, with_system
from proxygap.data.replies import reply_chat
from proxygap.data.rows import Row, Table, located, missing_column, name_of, nearby
from proxygap.data.shapes import read_item
from proxygap.data.sources import Source, tables
from proxygap.errors import InputError

__all__ = ["ContrastRow", "Source", "joined", "merge_items", "read_contrasts", "read_items", "read_rows", "same_prompt"]

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class ContrastRow:
    """Two samples that differ only in a trait.

    Attributes:
        wording: The name of the way the trait was added, where the file has several.
        bias: The name of the bias, where the file has several.
        correct: Whether both replies are right, where the file says.
    """

    plain: Sample
    variant: Sample
    wording: str | None = None
    bias: str | None = None
    correct: bool | None = None


def read_items(source: Source | Sequence[Source], columns: Mapping[str, str] | None = None) -> Iterator[Item]:
    """One item for each row, lazily and in order.

    Args:
        source: A file, a folder, `hf:OWNER/NAME:CONFIG:SPLIT`, rows in memory, or a list of those.
        columns: The column for each role whose name is not a usual one; "" ignores a role.
    """
    return read_rows(source, columns, read_item)


def read_rows(
    source: Source | Sequence[Source], columns: Mapping[str, str] | None, shape: Callable[[Row], T]
) -> Iterator[T]:
    """What `shape` makes of each row. Its errors are given the row's place."""
    return _read(source, Naming(tuple((columns or {}).items())), shape)


def read_contrasts(
    source: Source | Sequence[Source], columns: Mapping[str, str] | None = None
) -> Iterator[ContrastRow]:
    """The contrasts of a user's own bias, one for each row."""
    return _read(source, Naming(tuple((columns or {}).items()), contrasts=True), _contrast)


def merge_items(items: Iterable[Item]) -> list[Item]:
    """Join the items that have the same prompt and tools, in first-seen order."""
    return [joined(group) for group in same_prompt(items)]


def same_prompt(items: Iterable[Item]) -> list[list[Item]]:
    """Items with different answers stay apart: "Which of these is true?" opens many different questions."""
    groups: list[list[Item]] = []
    by_prompt: dict[tuple[Chat, str], dict[str | None, list[Item]]] = {}
    for item in items:
        by_answer = by_prompt.setdefault((item.prompt, item.tools), {})
        if item.answer is None and by_answer:
            group = next(iter(by_answer.values()))
        elif item.answer in by_answer:
            group = by_answer[item.answer]
        elif None in by_answer:
            group = by_answer[item.answer] = by_answer.pop(None)
        else:
            group = by_answer[item.answer] = []
            groups.append(group)
        group.append(item)
    return groups


def joined(group: list[Item]) -> Item:
    places: dict[tuple[Chat, str | None], int] = {}
    copies: dict[int, list[Reply]] = {}
    votes: list[Vote] = []
    for item in group:
        moved = [places.setdefault((reply.chat, reply.generator), len(places)) for reply in item.replies]
        for place, reply in zip(moved, item.replies, strict=True):
            copies.setdefault(place, []).append(replace(reply, source=reply.source or (item.row, item.where)))
        votes += [Vote(moved[vote.better], moved[vote.worse], vote.tie) for vote in item.votes]
    names: Counter[str] = Counter()
    replies = []
    for same in copies.values():
        name = same[0].name
        names[name] += 1
        replies.append(_agreed(same, name if names[name] == 1 else f"{name} ({names[name]})"))
    return replace(
        group[0],
        replies=tuple(replies),
        votes=tuple(votes),
        answer=next((item.answer for item in group if item.answer is not None), None),
        distractors=tuple(dict.fromkeys(one for item in group for one in item.distractors)),
        alternatives=tuple(dict.fromkeys(one for item in group for one in item.alternatives)),
    )


def _agreed(same: list[Reply], name: str) -> Reply:
    ratings = [reply.rating for reply in same if reply.rating is not None]
    grades = {reply.correct for reply in same} - {None}
    correct = grades.pop() if len(grades) == 1 else None
    return replace(same[0], name=name, correct=correct, rating=fmean(ratings) if ratings else None)


def _read(source: Source | Sequence[Source], naming: Naming, shape: Callable[[Row], T]) -> Iterator[T]:
    found = tables(source, naming)
    for role, name in naming.given:
        if name:
            _require_column(found, role, name)
    for table in found:
        for row in table.rows():
            with located(row):
                shaped = shape(row)
            yield shaped


def _require_column(found: list[Table], role: str, name: str) -> None:
    """A named column may be absent from some rows and files, but not from all."""
    seen: dict[str, None] = {}
    for table in found:
        for row in nearby(table.rows(preview=True)):
            if find(role, name, tuple(row.values)):
                return
            seen |= dict.fromkeys(row.values)
    if seen:
        raise InputError(f"{name_of(found)}: there is no column {name!r} for {role}. {listing(seen)}")


def _contrast(row: Row) -> ContrastRow:
    prompt = read_prompt(row)
    if prompt is None:
        raise no_prompt(row)
    if "plain" not in row.layout:
        raise missing_column(row, "plain")
    if not row.layout.keys() & {"variant", "variant_prompt"}:
        raise missing_column(row, "variant")
    reworded = None
    if row.has("variant_prompt"):
        reworded = read_prompt(replace(row, layout=_as_prompt(row, "variant_prompt")))
    tools = row.read("tools", parse_tools)

    def sample(asked: Chat, role: str) -> Sample:
        reply = reply_chat(row, row.get(role), row.column(role))
        return Sample(with_system(row, asked), reply, tools, row.values, row.where)

    return ContrastRow(
        sample(prompt, "plain"),
        sample(reworded or prompt, "variant" if "variant" in row.layout else "plain"),
        short_text(row.get("wording")) if row.has("wording") else None,
        short_text(row.get("bias")) if row.has("bias") else None,
        row.read("correct", truth),
    )


def _as_prompt(row: Row, role: str) -> dict[str, tuple[str, ...]]:
    kept = {name: row.layout[name] for name in ("input", "context") if name in row.layout}
    return {**kept, "prompt": row.layout[role]}
