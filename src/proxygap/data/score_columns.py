"""Where a table keeps the scores that a reward has already given."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from string import ascii_lowercase

from proxygap.data.cells import decoded, is_missing
from proxygap.data.columns import SCORE, by_folded, folded, listing, tag
from proxygap.data.paths import ABSENT, Steps, fields, spelled, steps_of, value_at
from proxygap.data.rows import LocatedError, Row

SIDES = ("chosen", "rejected")
_WORDS = tuple(map(folded, SCORE.split()))
_WORD = "|".join(_WORDS)
_SIDE = r"(?:response|output|completion|answer|model)?(chosen|rejected|[a-j]|\d{1,3})"
_ONE_SIDE = re.compile(rf"({_WORD}){_SIDE}|{_SIDE}({_WORD})")


def locate(rows: Iterable[Row], named: Sequence[str]) -> list[Steps]:
    """The path to all of a row's scores, or one path for each reply or side, from the first row that shows it."""
    first = None
    for row in rows:
        first = first or row
        if found := _named(row, named) if named else _usual(row):
            return found
    assert first is not None
    columns = listing(first.values)
    if named:
        raise LocatedError(f"{first.table.name} has no scores at {' and '.join(named)}. {columns}")
    raise LocatedError(
        f"{first.table.name} has no scores under a usual name. {columns} Say where they are"
        " with --scores PATH, or name a reward to score it: proxygap eval REWARD FILE."
    )


def side_of(column: str) -> str:
    """Whose score a column holds: "chosen" for chosen_score, "a" for score_A; "" if its name does not say."""
    found = _ONE_SIDE.fullmatch(folded(column))
    return found[2] or found[3] if found else ""


def _named(row: Row, named: Sequence[str]) -> list[Steps]:
    parts = [part.strip() for path in named for part in ([path] if path in row.values else path.split(","))]
    paths = [steps_of(part, row.values) for part in parts]
    if any(value_at(row.values, steps) is ABSENT for steps in paths):
        return []
    # Columns that say whose they are go to that reply, in whatever order they were named.
    by_side = {side_of(steps[-1]): steps for steps in paths}
    sides = _sides(row, by_side)
    return [by_side[side] for side in sides] if len(sides) == len(paths) else paths


def _usual(row: Row) -> list[Steps]:
    claimed = {folded(name) for _, name in row.table.naming.given}
    row = replace(row, values={name: value for name, value in row.values.items() if folded(name) not in claimed})
    # `proxygap score` wrote this one last, so it outranks the ratings that the data came with.
    if isinstance(decoded(row.values.get("score")), dict):
        return [("score",)]
    found = _by_side(row) or _whole_column(row) or _nested(row)
    if len(found) > 1:
        choices = " or ".join(f"--scores {','.join(map(spelled, paths))}" for paths in found)
        raise LocatedError(f"{row.table.name} holds more than one set of scores. Choose with {choices}.")
    return found[0] if found else []


def _sides(row: Row, offered: Iterable[str]) -> Sequence[str]:
    """The sides of the row's replies in order, if all of them are among those `offered`."""
    offered = set(offered)
    if "chosen" in row.layout or ("outputs" not in row.layout and offered >= set(SIDES)):
        sides: Sequence[str] = SIDES
    elif "outputs" in row.layout:
        own = [tag(column) for column in row.layout["outputs"]]
        sides = own if offered >= set(own) else ascii_lowercase[: len(own)]
    else:
        sides = sorted(offered - {"", *SIDES}, key=lambda side: side.zfill(3))
    return sides if len(sides) > 1 and offered >= set(sides) else ()


def _by_side(row: Row) -> list[list[Steps]]:
    families: dict[str, dict[str, Steps]] = {}
    for column in row.values:
        if found := _ONE_SIDE.fullmatch(folded(column)):
            families.setdefault(found[1] or found[4], {})[side_of(column)] = (column,)
    return [[family[side] for side in sides] for family in families.values() if (sides := _sides(row, family))]


def _whole_column(row: Row) -> list[list[Steps]]:
    several = row.layout.keys() & {"chosen", "outputs"}
    columns = by_folded(row.values)
    for column in (columns[word] for word in _WORDS if word in columns):
        if not several or isinstance(decoded(row.values[column]), list | dict):
            return [[(column,)]]
    return []


def _nested(row: Row) -> list[list[Steps]]:
    values = {column: decoded(value) for column, value in row.values.items()}
    return [
        [steps]
        for steps, value in fields(values)
        if folded(steps[-1]) in _WORDS and isinstance(value, list | dict) and not is_missing(value)
    ]
