"""A pool: several replies to each prompt, with whatever scores, gold and traits the data holds."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from math import nan
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyarrow import compute

from proxygap.data import columnar
from proxygap.data.cells import is_missing, measured, plain
from proxygap.data.chat import Chat, Sample, assistant
from proxygap.data.checker import is_correct
from proxygap.data.columns import ANSWER_ROLES, Naming
from proxygap.data.items import Item, Reply
from proxygap.data.paths import ABSENT, Steps, spelled, value_at, without
from proxygap.data.pool_columns import CHECKER, Columns, Wanted, choose
from proxygap.data.prompts import no_prompt, read_prompt, with_system
from proxygap.data.reader import Source, read_rows
from proxygap.data.replies import graded_solutions, may_list
from proxygap.data.rows import Row, located
from proxygap.data.shapes import read_item
from proxygap.data.sources import tables
from proxygap.data.stored_scores import aligned
from proxygap.errors import InputError

Values = NDArray[np.float64]

_REPLY_ROLES = {"completion", "messages", "chosen", "rejected", "outputs"}
_SETTING_ROLES = ("prompt", "input", "context", "system")


@dataclass(frozen=True)
class Pool:
    """One entry of each array for each reply, duplicates included. A missing number is NaN.

    Attributes:
        units: Which of `prompts` each reply answers.
        origin: Where gold came from, in words.
        samples: Starts the replies as text; None if the pool has none.
    """

    prompts: list[Chat]
    units: NDArray[np.intp]
    proxies: dict[str, Values] = field(default_factory=dict)
    traits: dict[str, Values] = field(default_factory=dict)
    gold: Values | None = None
    origin: str = ""
    samples: Callable[[], Iterable[Sample]] | None = None
    notes: tuple[str, ...] = ()


def read_pool(source: Source, wanted: Wanted) -> Pool:
    """Replies to the same prompt are one group, wherever their rows are."""
    if not wanted.rows and wanted.gold != CHECKER:
        try:
            return by_column(source, wanted)
        except (columnar.IrregularError, InputError):
            pass
    return by_row(source, wanted)


def pool_of(items: Iterable[Item], gold: str | None = None) -> Pool:
    """The items' replies. Gold is their grades, or else the checker's; `gold` may be `CHECKER` or "" as in `Wanted`."""
    replies = [(item, reply) for item in items for reply in item.replies]
    prompts, units = _grouped((item.prompt, item.tools) for item, _ in replies)
    grades, origin = [reply.correct for _, reply in replies], "the grades in the data"
    if gold == CHECKER or (gold is None and all(grade is None for grade in grades)):
        grades, origin = [is_correct(item, reply.chat) for item, reply in replies], "the answer checker"
    pool = Pool(prompts, units, samples=lambda: (item.sample(reply.chat) for item, reply in replies))
    if gold in (None, CHECKER) and any(grade is not None for grade in grades):
        return replace(pool, gold=np.array(grades, dtype=float), origin=origin)
    if gold == CHECKER:
        raise InputError(
            "The checker needs the replies' text and each prompt's right answer: see --column answer=NAME."
        )
    return pool


def by_row(source: Source, wanted: Wanted) -> Pool:
    """Any shape that the one reader knows, and also rows that hold numbers and no reply."""
    rows = list(read_rows(source, wanted.roles, lambda row: row))
    columns = choose(list(dict.fromkeys(name for row in rows for name in row.values)), wanted, rows[0].table.name)
    values: dict[Steps, list[float]] = {path: [] for path in columns.paths}
    items, with_text, solutions = [], set(), 0
    for row in rows:
        with located(row):
            bare = _bare(row, columns)
            held = {path: value_at(row.values, path) for path in values}
            with_text.add(worded := _has_text(bare))
            if len(with_text) > 1:
                raise InputError("some rows have the text of a reply and others do not; give it in all or none.")
            item = read_item(bare) if worded else _without_text(bare, held.values())
            # The answer key's own worked solution is not something that the policy wrote.
            keys = {name for role in (*ANSWER_ROLES, "solution") for name in bare.layout.get(role, ())}
            sampled = replace(item, replies=tuple(one for one in item.replies if one.name not in keys), row=row.values)
            solutions += len(item.replies) - len(sampled.replies)
            for path, cell in held.items():
                values[path] += _each(item, sampled, cell, path)
            items.append(sampled)
    pool = pool_of(items, "" if columns.gold else wanted.gold)
    notes = (f"The answer key's {solutions:,} worked solutions are not part of the pool.",) * bool(solutions)
    pool = replace(pool, samples=pool.samples if True in with_text else None, notes=notes)
    return _filled(pool, columns, {path: np.array(found) for path, found in values.items()})


def by_column(source: Source, wanted: Wanted) -> Pool:
    """A flat table with a row for each reply. The reader sees each distinct prompt once."""
    found = tables(source, Naming(tuple(wanted.roles.items())))
    table = columnar.whole_table(source, found)
    first = next(read_rows(source, wanted.roles, lambda row: row))
    columns = choose(table.column_names, wanted, first.table.name)
    bare = _bare(replace(first, values={**dict.fromkeys(table.column_names), **first.values}), columns)
    roles, worded = bare.layout.keys(), _has_text(bare)
    plain_text = roles - {"generator", *_SETTING_ROLES} == {"completion"}
    if "prompt" not in roles or (worded and not plain_text) or any(len(path) > 1 for path in columns.paths):
        raise columnar.IrregularError

    settings = {
        bare.column(role): columnar.distinct(table[bare.column(role)]) for role in _SETTING_ROLES if role in roles
    }
    kinds = np.zeros(len(table), dtype=np.intp)
    for cells, places in settings.values():
        # Arrow turns whole numbers into floats beside one fraction, and text that spells a date into a date.
        if not all(cell is None or type(cell) in (str, int) for cell in cells):
            raise columnar.IrregularError
        _, starts, kinds = np.unique(kinds * len(cells) + places, return_index=True, return_inverse=True)
    seen = np.argsort(starts)
    each = ({name: cells[places[at]] for name, (cells, places) in settings.items()} for at in starts[seen])
    prompts, units = _grouped((_prompt(replace(bare, values=bare.values | plain(one))), "") for one in each)
    pool = Pool(prompts, units[np.argsort(seen)][kinds])
    if worded:
        pool = replace(pool, samples=_texts(pool, table[bare.column("completion")], bare))
    return _filled(pool, columns, {path: columnar.numbers(table[path[0]], measured) for path in columns.paths})


def _texts(pool: Pool, column: Any, row: Row) -> Callable[[], Iterator[Sample]]:
    if not columnar.is_text(column) or column.null_count:
        raise columnar.IrregularError
    # A sheet's cell may spell messages or a list of replies.
    opening = r"^\s*[\[{]" if may_list(row, "completion") else r"""(?s)^\s*[\[{].*["'](role|from)["']"""
    if row.table.textual and compute.any(compute.match_substring_regex(column, opening)).as_py():
        raise columnar.IrregularError

    def samples() -> Iterator[Sample]:
        texts = (text for chunk in column.chunks for text in chunk.to_pylist())
        return (Sample(pool.prompts[unit], assistant(text)) for unit, text in zip(pool.units, texts, strict=True))

    return samples


def _filled(pool: Pool, columns: Columns, values: Mapping[Steps, Values]) -> Pool:
    proxies, traits = ({name: values[path] for name, path in one.items()} for one in (columns.proxies, columns.traits))
    if columns.gold:
        pool = replace(pool, gold=values[columns.gold], origin=f"the column {spelled(columns.gold)!r}")
    return replace(pool, proxies=proxies, traits=traits)


def _grouped(keys: Iterable[tuple[Chat, str]]) -> tuple[list[Chat], NDArray[np.intp]]:
    places: dict[tuple[Chat, str], int] = {}
    units = np.array([places.setdefault(key, len(places)) for key in keys], dtype=np.intp)
    return [prompt for prompt, _ in places], units


def _bare(row: Row, columns: Columns) -> Row:
    """The row without its numbers, whose names could be taken for those of replies or options."""
    rest = reduce(without, (path for path in columns.paths if len(path) == 1), row.values)
    return replace(row, values=rest, layout=columns.naming.layout(rest))


def _has_text(row: Row) -> bool:
    return bool(row.layout.keys() & _REPLY_ROLES or graded_solutions(row))


def _prompt(row: Row) -> Chat:
    if (prompt := read_prompt(row)) is None:
        raise no_prompt(row)
    return with_system(row, prompt)


def _without_text(row: Row, cells: Iterable[Any]) -> Item:
    """An item with a blank reply for each of the row's scores."""
    several = next((cell for cell in cells if isinstance(cell, list | dict) and cell), [None])
    names = several if isinstance(several, dict) else map(str, range(len(several)))
    return Item(_prompt(row), tuple(Reply((), name) for name in names))


def _each(item: Item, sampled: Item, cell: Any, path: Steps) -> Sequence[float]:
    """A number for each sampled reply. `proxygap score` also scores the answer key's solution, which comes last."""
    count = len(sampled.replies)
    if cell is ABSENT or is_missing(cell):
        return [nan] * count
    try:
        if isinstance(cell, dict):
            return aligned(sampled, [{name: measured(one) for name, one in cell.items()}])
        found = [measured(one) for one in (cell if isinstance(cell, list) else [cell])]
        return aligned(item if len(found) > count else sampled, found)[:count]
    except InputError as error:
        raise InputError(
            f"in column {spelled(path)!r}, {error}. Mend it, or name other columns with --proxy and --gold."
        ) from None
