"""Rows that already hold a reward's scores, with or without the text that was scored."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain
from math import nan
from typing import Any

from proxygap.data.cells import is_missing, number, shown
from proxygap.data.columns import LABEL_ROLES, folded, tag
from proxygap.data.items import Item
from proxygap.data.paths import ABSENT, Steps, spelled, value_at, without
from proxygap.data.reader import Source, read_rows
from proxygap.data.replies import graded_solutions
from proxygap.data.rows import Row, located, nearby
from proxygap.data.score_columns import SIDES, locate, side_of
from proxygap.data.shapes import read_item
from proxygap.errors import InputError


@dataclass(frozen=True, slots=True)
class Scored:
    """An item, the score of each of its replies (NaN where there is none), and the paths they were read from."""

    item: Item
    scores: tuple[float, ...]
    origin: str


def read_scored(
    source: Source | Sequence[Source], columns: Mapping[str, str] | None = None, paths: Sequence[str] = ()
) -> Iterator[Scored]:
    """One entry for each row, in order.

    Args:
        paths: A column or nested path that holds all of a row's scores, or one for each reply or side.
            Without any, the usual places are searched.
    """
    return chain.from_iterable(read_rows(source, columns, partial(_scored_rows, named=paths)))


def _scored_rows(row: Row, named: Sequence[str]) -> list[Scored]:
    rows = list(_unstacked(row))
    known = row.table.conventions
    if locate not in known:
        known[locate] = locate(nearby(chain(rows, row.table.rows(preview=True))), named)
    scored = []
    for one in rows:
        with located(one):
            scored.append(_scored(one, known[locate]))
    return scored


def _unstacked(row: Row) -> Iterator[Row]:
    """RewardBench saves a whole run as one object: a list for each column, beside facts about the model."""
    ids, subsets = row.values.get("id"), row.values.get("subset")
    if not (isinstance(ids, list) and isinstance(subsets, list) and len(ids) == len(subsets) > 0):
        yield row
        return
    columns = {name: cells for name, cells in row.values.items() if isinstance(cells, list) and len(cells) == len(ids)}
    for at in range(len(ids)):
        values = {name: cells[at] for name, cells in columns.items()}
        yield replace(_with_values(row, values), where=f"{row.table.name}, row {at + 1}")


def _with_values(row: Row, values: dict[str, Any]) -> Row:
    return replace(row, values=values, layout=row.table.naming.layout(values))


def _scored(row: Row, paths: Sequence[Steps]) -> Scored:
    origin = ", ".join(map(spelled, paths))
    held = [None if (value := value_at(row.values, steps)) is ABSENT else value for steps in paths]
    # Left in the row, the scores would be read as ratings, and then be judged against themselves.
    rest = reduce(without, paths, row.values)
    if "score" not in rest and not isinstance(rest.get("previous_score", {}), dict):
        rest = {**rest, "score": rest["previous_score"]}
    bare = _with_values(row, rest)
    item = read_item(_with_values(row, {**_stand_ins(bare, paths, held), **rest}))
    try:
        scores = aligned(item, held)
    except InputError as error:
        raise InputError(f"in {origin}, {error}. Mend it, or say where the scores are with --scores PATH.") from None
    return Scored(item, scores, origin)


def _stand_ins(row: Row, paths: Sequence[Steps], held: Sequence[Any]) -> dict[str, Any]:
    """Text for a row that has none, in the shape of its scores, so that it is read like any other."""
    prompt = {} if row.layout.keys() & {"prompt", "messages", "chosen"} else {"prompt": row.where}
    if row.layout.keys() & {"chosen", "rejected", "outputs", "completion", "messages"} or graded_solutions(row):
        return prompt
    sizes = [len(value if isinstance(value, dict) else _flat(value)) for value in held]
    texts = [f"{row.where}, reply {at}" for at in range(max(sum(sizes), 2))]
    sides = [side_of(steps[-1]) for steps in paths]
    labelled = row.layout.keys() & set(LABEL_ROLES)
    if isinstance(held[0], dict):
        return {**prompt, **dict(zip(held[0], texts, strict=False))}
    if right := number(row.values.get("num_correct")):
        return {**prompt, "chosen": texts[: int(right)], "rejected": texts[int(right) :]}
    if tuple(sides) == SIDES or (len(paths) == 2 and not labelled and not any(sides)):
        return {**prompt, "chosen": texts[: sizes[0]], "rejected": texts[sizes[0] :]}
    if len(paths) > 1 or (labelled and (sizes[0] > 1 or is_missing(held[0]))):
        tags = sides if all(sides) and len(sides) == len(texts) else range(1, len(texts) + 1)
        return {**prompt, **{f"output_{one}": text for one, text in zip(tags, texts, strict=True)}}
    return {**prompt, "completion": texts[: sizes[0]]}


def aligned(item: Item, held: Sequence[Any]) -> tuple[float, ...]:
    count = len(item.replies)
    if len(held) == 1 and isinstance(held[0], dict):
        by_name = {folded(name): value for name, value in held[0].items()}
        keys = [folded(reply.name) if folded(reply.name) in by_name else tag(reply.name) for reply in item.replies]
        if by_name.keys() >= set(keys):
            held = [by_name[key] for key in keys]
        elif by_name.keys() == set(SIDES):
            held = [by_name[side] for side in SIDES]
        else:
            raise InputError(f"the scores are named {shown(list(held[0]))}, not {[r.name for r in item.replies]}")
    values = _flat(list(held))
    if len(values) == count:
        return tuple(nan if (score := number(value)) is None else score for value in values)
    if any(map(is_missing, held)):
        return (nan,) * count
    raise InputError(f"there are {len(values)} score(s) for {count} replies")


def _flat(value: Any) -> list[Any]:
    return [leaf for one in value for leaf in _flat(one)] if isinstance(value, list) and value else [value]
