"""The wanted columns of a log, read whole where the file allows and else row by row."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow
from pyarrow import compute, types

from proxygap.data import columnar
from proxygap.data.cells import DecimalComma, Dotted, is_null, measured, number, plain, short_text
from proxygap.data.columns import Layout, Naming, by_folded, claim, find, folded
from proxygap.data.limits import MAX_COLUMNS, TOO_WIDE
from proxygap.data.paths import ABSENT, steps_of, value_at
from proxygap.data.rows import Table, name_of
from proxygap.errors import InputError
from proxygap.maths.intervals import FloatArray, IndexArray

T = TypeVar("T")


class TableNaming(Naming):
    """A kind of log gives its roles and their names as `usual`. Each role then has one column."""

    def layout(self, columns: Iterable[str]) -> Layout:
        listed = tuple(columns)
        layout = {role: found for role, name in self.given if name and (found := find(role, name, listed))}
        free = by_folded(column for column in listed if (column,) not in layout.values())
        return layout | claim(self.usual, free, dict(self.given))

    def recognised(self, columns: Iterable[str]) -> int:
        return len(self.layout(columns))

    def wants(self, column: str) -> bool:
        """Whether a column could have a role, whatever stands beside it. The others are not held."""
        return folded(column) in self.known

    @cached_property
    def known(self) -> frozenset[str]:
        given = (part for _, name in self.given for part in (name, *name.split(",")))
        return frozenset(map(folded, (*given, *" ".join(self.usual.values()).split())))


@dataclass(frozen=True)
class LogTable:
    """Columns by name.

    Attributes:
        names: Every column that was seen, wanted or not.
        where: A row's place, as an error gives it.
        dotted: A column's first cell that would be ambiguous as a number, after its row.
        commas: The columns whose commas are known to mark decimals.
    """

    name: str
    columns: pyarrow.Table
    names: Sequence[str]
    where: Callable[[int], str]
    dotted: Mapping[str, tuple[int, Dotted]] = field(default_factory=dict)
    commas: Collection[str] = ()

    def __len__(self) -> int:
        return int(self.columns.num_rows)

    def error(self, column: str, row: int, cause: object) -> InputError:
        return InputError(f"{self.where(row)}: in column {column!r}, {str(cause).rstrip('.')}.")

    def require(self, column: str, values: FloatArray, bad: Any, cause: str) -> None:
        """Refuse the first row that is `bad`."""
        if bad.any():
            row = int(np.argmax(bad))
            raise self.error(column, row, f"{'a blank' if np.isnan(values[row]) else f'{values[row]:g}'} {cause}")

    def require_unambiguous(self, column: str) -> None:
        """For a column whose cells may be read as numbers."""
        if column in self.dotted:
            row, cell = self.dotted[column]
            try:
                number(cell)
            except InputError as error:
                raise self.error(column, row, error) from None

    def numbers(self, column: str, parse: Callable[[Any], float] = measured) -> FloatArray:
        """NaN where a cell is blank. `parse` reads the cells that are not plain numbers."""
        self.require_unambiguous(column)
        try:
            return columnar.numbers(self.columns[column], parse)
        except (InputError, columnar.IrregularError):
            cells, codes = self.labels(column)
        values = np.full(len(cells) + 1, np.nan)
        for code, cell in enumerate(cells):
            try:
                values[code] = parse(DecimalComma(cell) if column in self.commas else cell)
            except InputError as error:
                raise self.error(column, int(np.argmax(codes == code)), error) from None
        return values[codes]

    def codes(self, column: str) -> IndexArray:
        """A number for each distinct cell, in first-seen order, and −1 for a blank."""
        return self._encoded(column)[1]

    def labels(self, column: str) -> tuple[list[str], IndexArray]:
        """The distinct cells as text, and `codes`."""
        cells, codes = self._encoded(column)
        spelled = cells.cast(pyarrow.large_string())
        if types.is_timestamp(cells.type):
            # Arrow reads a date in JSON as its midnight.
            spelled = compute.replace_substring_regex(spelled, r"( 00:00:00)?(\.0+)?$", "", max_replacements=1)
        return spelled.to_pylist(), codes

    def _encoded(self, name: str) -> tuple[pyarrow.Array, IndexArray]:
        column = columnar.flat(self.columns[name])
        if columnar.is_text(column):
            column = compute.utf8_trim_whitespace(column)
            column = compute.if_else(compute.equal(column, ""), None, column)
        elif types.is_floating(column.type):
            column = compute.if_else(compute.is_nan(column), None, column)
        encoded = column.dictionary_encode().combine_chunks()
        return encoded.dictionary, encoded.indices.fill_null(-1).to_numpy().astype(np.intp)


def read_table(source: Any, found: list[Table], naming: TableNaming, make: Callable[[LogTable], T]) -> T:
    """What `make` makes of `source`, whose tables are `found`. It may be called twice."""
    try:
        # Whole columns cannot name a bad cell's row, so any error is met again row by row.
        with suppress(columnar.IrregularError, InputError):
            return make(by_column(source, found, naming))
        return make(by_row(found, naming))
    finally:
        # Arrow would keep the file's buffers, which NumPy cannot reuse.
        pyarrow.default_memory_pool().release_unused()


def by_column(source: Any, found: list[Table], naming: TableNaming) -> LogTable:
    names: dict[str, None] = {}

    def keep(name: str) -> bool:
        names[name] = None
        return naming.wants(name)

    if hasattr(source, "iloc") and any(source.index.names):
        source = source.reset_index(allow_duplicates=True)
    columns = columnar.whole_table(source, found, keep)
    if not columns.num_rows:
        raise columnar.IrregularError
    return LogTable(name_of(found), columns, list(names), lambda row: "")


def by_row(found: list[Table], naming: TableNaming) -> LogTable:
    """Every cell becomes text. A named column may be a path into the row, such as `meta.rater`."""
    paths = [name for _, name in naming.given if len(steps_of(name, {})) > 1]
    cells: dict[str, list[str | None]] = {}
    homes: dict[Any, str | None] = {}
    spellings: dict[str, str] = {}
    numbers: list[int] = []
    ends: list[int] = []
    dotted: dict[str, tuple[int, Dotted]] = {}
    commas: set[str] = set()
    for table in found:
        for place, record in table.objects():
            row = len(numbers)
            try:
                nested = {path: value_at(record, steps_of(path, record)) for path in paths}
                for name, value in ({**record, **nested} if nested else record).items():
                    if value is ABSENT:
                        continue
                    if name not in homes:
                        homes[name] = _home(str(name), record, spellings) if naming.wants(str(name)) else None
                    if home := homes[name]:
                        column = cells.setdefault(home, [])
                        column += [None] * (row - len(column))
                        column[row:] = [_text(value)]
                        if type(value) is Dotted:
                            dotted.setdefault(home, (row, value))
                        elif type(value) is DecimalComma:
                            commas.add(home)
            except InputError as error:
                raise InputError(f"{table.at(place)}: {error}") from None
            numbers.append(place)
        ends.append(len(numbers))
    arrays = {
        name: pyarrow.array(column + [None] * (len(numbers) - len(column)), pyarrow.large_string())
        for name, column in cells.items()
    }

    def where(row: int) -> str:
        return found[np.searchsorted(ends, row, side="right")].at(numbers[row])

    names = list(dict.fromkeys(home or str(name) for name, home in homes.items()))
    return LogTable(name_of(found), pyarrow.table(arrays), names, where, dotted, commas)


def _home(name: str, record: Mapping[Any, Any], spellings: dict[str, str]) -> str:
    """The column that a field goes into: files that were joined may spell one column in two ways."""
    if len(spellings) >= MAX_COLUMNS:
        raise InputError(TOO_WIDE)
    first = spellings.setdefault(folded(name), name)
    return name if first in record else first


def _text(value: object) -> str | None:
    value = plain(value)
    return value if isinstance(value, str) else None if is_null(value) else short_text(value)
