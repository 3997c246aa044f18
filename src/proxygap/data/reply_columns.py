"""The user's own columns: a number for each reply of a row, or the circumstances of the whole row."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from math import isnan, nan
from typing import Any

import numpy as np

from proxygap.data.cells import decoded, measured
from proxygap.data.columns import by_folded, find, folded, listing, tag
from proxygap.data.judgements import Judged
from proxygap.errors import InputError
from proxygap.maths.intervals import FloatArray

FORMS = "NAME_a and NAME_b, NAME_chosen and NAME_rejected, a list in NAME, or first less second in NAME_diff"
Marks = tuple[tuple[str, ...], ...]
"""For each reply of a row, the words that show a column to be about it."""


def reply_values(rows: Sequence[Judged], name: str) -> FloatArray | None:
    """The column `name` for each showing, NaN where it is blank; None if no row has it in any of the `FORMS`."""
    found = [_values(row, name) for row in rows]
    if not any(found):
        return None
    each = (values or [nan] * len(row.item.replies) for row, values in zip(rows, found, strict=True))
    return np.array([value for values in each for value in values], dtype=float)


def paired_names(row: Judged) -> list[str]:
    """The names for which this row has a number for each of several replies, as its columns spell them."""
    names, marks = [], _marks(row)
    # The outputs themselves are numbered too, and so are the columns of several raters.
    for column in (column for column in row.item.row if len(marks) > 1 and not tag(column)):
        for name in filter(None, (_without(column, mark) for mark in (*marks[0], "diff"))):
            with suppress(InputError):
                if any(not isnan(value) for value in _values(row, name) or ()):
                    names.append(name)
                    break
    return list(dict.fromkeys(names))


def row_values(rows: Sequence[Judged], name: str) -> list[Any]:
    """The cell of each showing's row."""
    columns = [find("context", name, tuple(row.item.row)) for row in rows]
    if not any(columns):
        raise InputError(f"{rows[0].item.where}: there is no column {name!r}. {columns_of(rows[0])}")
    cells = (row.item.row[found[0]] if found else None for row, found in zip(rows, columns, strict=True))
    return [cell for row, cell in zip(rows, cells, strict=True) for _ in row.item.replies]


def columns_of(row: Judged) -> str:
    return listing(row.item.row)


def _values(row: Judged, name: str) -> list[float] | None:
    cells, count = row.item.row, len(row.item.replies)
    own, difference, whole = _columns(tuple(cells), _marks(row), folded(name))
    try:
        if own:
            return [measured(cells[column]) for column in own]
        if difference and count == 2:
            return [measured(cells[difference]), 0.0]
        listed = decoded(cells[whole]) if whole else None
        if isinstance(listed, list) and len(listed) != count:
            raise InputError(f"there are {len(listed)} values for {count} replies")
        if isinstance(listed, list):
            return list(map(measured, listed))
        return [measured(listed)] if whole and count == 1 else None
    except InputError as error:
        raise InputError(f"{row.item.where}: in the column for {name!r}, {error}.") from None


def _marks(row: Judged) -> Marks:
    return _marks_of(tuple(reply.name for reply in row.item.replies), row.sorted)


@lru_cache(maxsize=64)
def _marks_of(names: tuple[str, ...], is_sorted: bool) -> Marks:
    sides = ("chosen", "rejected") if is_sorted else ("a", "b")
    tags = [tag(name) or (sides[place] if len(names) == 2 else "") for place, name in enumerate(names)]
    return tuple((folded(name), *([f"model{own}", own] if own else [])) for name, own in zip(names, tags, strict=True))


@lru_cache(maxsize=1024)
def _columns(columns: tuple[str, ...], marks: Marks, name: str) -> tuple[tuple[str, ...], str | None, str | None]:
    """A column for each reply if there are such, the column of differences, and the column of that very name."""
    known = by_folded(columns)
    own = [[known[one] for mark in some for one in (name + mark, mark + name) if one in known] for some in marks]
    return tuple(some[0] for some in own) if all(own) else (), known.get(f"{name}diff"), known.get(name)


def _without(column: str, mark: str) -> str:
    """`column` less a mark at either end, or ""."""
    # A mark is about as long as its folded form, so only cuts near an end need trying.
    for cut in (cut for cut in range(1, len(column)) if min(cut, len(column) - cut) <= len(mark) + 20):
        for rest, end in ((column[:cut], column[cut:]), (column[cut:], column[:cut])):
            if folded(end) == mark:
                return rest.strip(" _-.")
    return ""
