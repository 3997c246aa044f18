"""The order of a log's groups or rounds: by number, by date, by the numbers in their names, or as in the file."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np
import pyarrow
from pyarrow import compute

from proxygap.data.cells import is_missing, number, one_spelling
from proxygap.errors import InputError
from proxygap.maths.crossing import compacted
from proxygap.maths.intervals import IndexArray

_MANY = 1000
_SORTABLE = (pyarrow.float64(), pyarrow.timestamp("ns"), pyarrow.timestamp("ns", "UTC"))
_DIGITS = re.compile(r"(\d{1,18})([km]\b)?")
_DATE_LIKE = re.compile(r"\d+/\w|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_SEPARATORS = re.compile(r"[-./, \u202f年月日]+")
_ORNAMENTS = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b|(?<=sep)t\b", re.IGNORECASE)
_ENDS = dict.fromkeys(("base", "init", "initial", "start", "sft", "before", "pre", "early", "first"), -1)
_ENDS |= dict.fromkeys(("final", "last", "latest", "end", "after", "post", "late"), 1)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_DAYS = ("%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d/%m/%y", "%m/%d/%y", "%Y/%m", "%m/%Y")
_WORDED = ("%d/%b/%Y", "%b/%d/%Y", "%b/%Y", "%d/%b/%y", "%b")
_CLOCKS = ("", "/%H:%M", "/%H:%M:%S", "/%I:%M/%p", "/%I:%M:%S/%p")
_FORMATS = [
    day + clock for day in (*_DAYS, *_WORDED, *(one.replace("%b", "%B") for one in _WORDED)) for clock in _CLOCKS
]


@dataclass(frozen=True)
class Groups:
    """Each row's place in `names`, or −1. `ordered` is whether the names have an order of their own."""

    column: str
    names: Sequence[str]
    codes: IndexArray
    ordered: bool = False

    def of(self, rows: Any) -> "Groups":
        """Only these rows, and only the names that they have."""
        present, codes = compacted(self.codes[rows] + 1)
        blank = int(len(present) > 0 and present[0] == 0)
        return Groups(self.column, [self.names[at - 1] for at in present[blank:]], codes - blank, self.ordered)

    def place(self, name: str, option: str) -> int:
        for same in (one_spelling, _value):
            if found := [at for at, one in enumerate(self.names) if same(one) == same(name.strip())]:
                return found[0]
        listed = ", ".join(self.names[:20]) + (", ..." if len(self.names) > 20 else "")
        raise InputError(f"{option} names a value of column {self.column!r}, one of {listed}; got {name!r}.")

    def in_periods(self, count: int) -> "Groups":
        """Neighbours joined into at most `count` periods with about as many rows each."""
        sizes = np.bincount(self.codes[self.codes >= 0], minlength=len(self.names))
        periods = compacted(((np.cumsum(sizes) - sizes / 2) * count / sizes.sum()).astype(np.intp))[1]
        starts = np.flatnonzero(np.diff(periods, prepend=-1))
        ends = zip(starts.tolist(), [*(starts[1:] - 1).tolist(), -1], strict=True)
        names = [" to ".join(dict.fromkeys((self.names[first], self.names[last]))) for first, last in ends]
        return Groups(self.column, names, np.append(periods, -1)[self.codes], True)


def named_once(column: str, names: Sequence[str], codes: IndexArray) -> Groups:
    """In the order of `names`, each under its first spelling."""
    places: dict[str, int] = {}
    same = np.array([places.setdefault(one_spelling(name), len(places)) for name in names], dtype=np.intp)
    return Groups(column, [names[at] for at in np.unique(same, return_index=True)[1]], np.append(same, -1)[codes])


def in_order(column: str, names: Sequence[str], codes: IndexArray) -> Groups:
    """`names` come in the file's order, which stands if they have none of their own."""
    # A log may have a time of its own on each of a million rows.
    for kind in _SORTABLE if len(names) > _MANY else ():
        with suppress(pyarrow.ArrowInvalid):
            ranked = compute.sort_indices(pyarrow.array(names).cast(kind)).to_numpy()
            return Groups(column, [names[at] for at in ranked], np.append(np.argsort(ranked), -1)[codes], True)
    groups = named_once(column, names, codes)
    # Among steps or dates, NA is a blank. Among names it is a name, and "none" may be an arm beside 0.1 and 0.2.
    given = [at for at, name in enumerate(groups.names) if not is_missing(name) or name.casefold() in ("none", "-")]
    if (order := _order([groups.names[at] for at in given], column)) is None:
        return groups
    kept = [given[at] for at in order]
    places = np.full(len(groups.names) + 1, -1, dtype=np.intp)
    places[kept] = np.arange(len(kept))
    return Groups(column, [groups.names[at] for at in kept], places[groups.codes], True)


def _order(names: Sequence[str], column: str) -> list[int] | None:
    def by(key: Callable[[str], Any]) -> list[int] | None:
        with suppress(ValueError):
            keys = [(end, None) if (end := _ENDS.get(name.casefold())) else (0, key(name)) for name in names]
            if len({key for key in keys if key[0]}) == sum(key[0] != 0 for key in keys):
                return sorted(range(len(names)), key=keys.__getitem__)
        return None

    if order := by(_number) or by(_iso):
        return order
    grouped = next(filter(_THOUSANDS.fullmatch, names), None)
    if grouped and (order := by(lambda name: float(name.replace(",", "")))):
        if by(lambda name: float(name.replace(",", "."))) in (None, order):
            return order
        raise InputError(
            f"The comma in {grouped!r}, in column {column!r}, may mark thousands or decimals, and the groups' order"
            " depends on it. Remove it or use a decimal point."
        )
    forms = _FORMATS if any(_DATE_LIKE.match(_bare(name)) for name in names[:3]) else []
    dated = [order for form in forms if (order := by(partial(_date, form)))]
    if any(order != dated[0] for order in dated):
        raise InputError(
            f"The dates in column {column!r}, such as {names[0]!r}, may have the day or the month first, and their"
            " order depends on it. Write them as YYYY-MM-DD."
        )
    if dated:
        return dated[0]
    patterns = {_DIGITS.sub("#", name.casefold()) for name in names if name.casefold() not in _ENDS}
    return by(_numbers_in) if len(patterns) == 1 and "#" in min(patterns) else None


def _value(name: str) -> object:
    """What a name stands for, so that 1.0 finds the group 1."""
    for read in (_number, _iso):
        with suppress(ValueError):
            return read(name)
    return name


def _number(name: str) -> float:
    if (value := number(name)) is None:
        raise ValueError(name)
    return value


def _iso(name: str) -> datetime:
    moment = datetime.fromisoformat(name)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _date(form: str, name: str) -> datetime:
    return datetime.strptime(_bare(name), form)


def _bare(date: str) -> str:
    return _SEPARATORS.sub("/", _ORNAMENTS.sub("", date)).strip("/")


def _numbers_in(name: str) -> tuple[int, ...]:
    return tuple(int(digits) * {"": 1, "k": 10**3, "m": 10**6}[unit] for digits, unit in _DIGITS.findall(name.lower()))
