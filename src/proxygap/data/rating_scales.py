"""A column of judgements as numbers from 0 to 1: approvals, scales, probabilities and pairwise votes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from proxygap.data import columnar
from proxygap.data.cells import is_missing, is_truth, measured, shown
from proxygap.data.columns import folded
from proxygap.data.log_table import LogTable
from proxygap.data.votes import by_words
from proxygap.errors import InputError
from proxygap.maths.aggregation import TIE
from proxygap.maths.intervals import FloatArray

Scale = tuple[float, float]

_YES = "approve approved accept accepted thumbsup up upvote like liked positive win won passed 👍 ✓ ✔"
_NO = "reject rejected disapproved thumbsdown down downvote dislike disliked negative loss lose lost failed 👎 ✗"
_WORDS = dict.fromkeys(_YES.split(), 1.0) | dict.fromkeys(_NO.split(), 0.0)
_WORDS |= dict.fromkeys(("tie", "draw", "neutral", "unsure"), TIE)
# Values may stop short of the ends of a usual scale, but must reach both ends of a rarer one.
_USUAL = ((-1, 1), (1, 5), (0, 5), (1, 7), (1, 10), (0, 10), (0, 100))
_RARER = ((0, 2), (0, 3), (0, 4), (0, 6), (1, 3), (1, 4), (1, 6), (0, 9), (1, 9), (-2, 2), (-3, 3))
_STRAY = 0.02


@dataclass(frozen=True)
class Marks:
    """A column as it stands. `sided` ones are votes, with 1 for the first of two outputs and 0 for the second."""

    column: str
    values: FloatArray
    sided: bool


def judgement(cell: Any) -> float:
    """A word of approval or rejection, a percentage or a number; NaN where it was left out."""
    words = cell.strip() if isinstance(cell, str) else ""
    if (known := _WORDS.get(folded(words) or words[:1])) is not None:
        return known
    try:
        return measured(cell)
    except InputError as error:
        cause = f"{shown(cell)} is not a number, yes/no, approve/reject, win/tie/loss or a/b/tie"
        raise InputError(cause if "finite" in str(error) else error) from None


def read_marks(table: LogTable, column: str) -> Marks:
    if columnar.is_text(table.columns[column]) or hasattr(table.columns[column].type, "index_type"):
        cells, codes = table.labels(column)
        given = (cell for cell in cells if not is_missing(cell))
        if all(by_words(cell, ()) in (0, 1, None) for cell in given) and any(map(_names_a_side, cells)):
            places = [np.nan if is_missing(cell) else {0: 1.0, 1: 0.0, None: TIE}[by_words(cell, ())] for cell in cells]
            return Marks(column, np.array([*places, np.nan])[codes], sided=True)
    return Marks(column, table.numbers(column, judgement), sided=False)


def _names_a_side(cell: str) -> bool:
    """The word "right" alone is a grade, and 1 and 2 alone may be a scale."""
    return any(map(str.isalpha, cell)) and not is_truth(cell) and not is_missing(cell)


def scale_of(table: LogTable, columns: list[Marks], given: Scale | None) -> Scale:
    """The worst and best values: those `given`, or else those of the one usual scale that the values fill."""
    if given:
        for one in columns:
            outside = (one.values < min(given)) | (one.values > max(given))
            table.require(one.column, one.values, outside, f"is outside the scale, {given[0]:g} to {given[1]:g}")
        return given
    values = np.concatenate([one.values[~np.isnan(one.values)] for one in columns])
    beyond = (values < 0) | (values > 1)
    if not beyond.any():
        return 0, 1
    advice = "give its worst and best values with --scale, or the least that counts as approval with --threshold"
    levels = np.unique(values)
    ends = float(levels[0]), float(levels[-1])
    found = ends if ends in _RARER else next((one for one in _USUAL if one[0] <= ends[0] and ends[1] <= one[1]), None)
    # A code for "no answer", such as 99, must not stretch the scale.
    low, high = (0, 1) if beyond.mean() < _STRAY else np.quantile(values, [_STRAY, 1 - _STRAY], method="nearest")
    holed = len(levels) > 2 and np.diff(levels).max() > (ends[1] - ends[0]) / 2 and ends != (1, 5)
    for one in columns if beyond.mean() < _STRAY or holed else ():
        cause = f"is far from the rest, which run from {low:g} to {high:g}. Mend it or blank it, or {advice}"
        table.require(one.column, one.values, (one.values < low) | (one.values > high), cause)
    if found is None or holed or ends[1] - ends[0] < (found[1] - found[0]) / 3:
        raise InputError(
            f"{table.name}: column {columns[0].column!r} runs from {ends[0]:g} to {ends[1]:g}, and its scale is not"
            f" clear; {advice}. For votes with 1 for the first output and 2 for the second, use --scale 2 1."
        )
    return found


def require_clear_scales(table: LogTable, marks: list[Marks], gold: Marks) -> None:
    """Refuse gold whose scale would be guessed otherwise than the raters', since that alone makes a gap."""
    theirs, own = scale_of(table, marks, None), scale_of(table, [gold], None)
    if own == (-1, 1) != theirs and np.isin(gold.values[~np.isnan(gold.values)], (-1, 0, 1)).all():
        cause = "may mean wrong or not checked, beside 0. Blank it if not checked, or write gold as a share from 0 to 1"
        table.require(gold.column, gold.values, (gold.values == -1) & (gold.values == 0).any(), cause)
    narrow, wide = sorted((theirs, own), key=np.ptp)
    within = wide[0] <= narrow[0] and narrow[1] <= wide[1] and np.ptp(narrow) >= np.ptp(wide) / 3
    if within and narrow not in (wide, (0, 1)):
        raise InputError(
            f"{table.name}: {marks[0].column!r} seems to run from {theirs[0]:g} to {theirs[1]:g} and {gold.column!r}"
            f" from {own[0]:g} to {own[1]:g}. If they share a scale, give it with --scale; if not, write gold as a"
            " share from 0 to 1."
        )
