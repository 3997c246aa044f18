"""A table, and a row of it whose values are looked up by role."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, TypeVar

from proxygap.data.cells import is_blank, plain, shown
from proxygap.data.columns import Layout, Naming, listing
from proxygap.data.limits import MAX_COLUMNS, TOO_WIDE
from proxygap.errors import InputError

LOOK_AHEAD = 1000

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Table:
    """One file, hub split or frame.

    Attributes:
        records: Starts the numbered rows.
        preview: Starts them again without disturbing `records`; a one-shot iterator gives those to come.
        textual: Whether every cell is a string, so that lists are spelled out inside cells.
        conventions: What `Row.convention` has found so far.
    """

    name: str
    naming: Naming
    records: Callable[[], Iterator[tuple[int, Any]]]
    preview: Callable[[], Iterator[tuple[int, Any]]]
    textual: bool = False
    conventions: dict[object, Any] = field(default_factory=dict)

    def objects(self, preview: bool = False) -> Iterator[tuple[int, Mapping[Any, Any]]]:
        """The numbered rows as they stand."""
        number = None
        for number, record in self.preview() if preview else self.records():
            if not isinstance(record, dict | Mapping):
                raise InputError(f"{self.at(number)}: a row must be an object with named fields, not {shown(record)}.")
            if len(record) > MAX_COLUMNS:
                raise InputError(f"{self.at(number)}: {TOO_WIDE}")
            yield number, record
        if number is None and not preview:
            raise InputError(f"{self.name} has no rows of data.")

    def at(self, number: int) -> str:
        return f"{self.name}, row {number}"

    def rows(self, preview: bool = False) -> Iterator["Row"]:
        for number, record in self.objects(preview):
            where = self.at(number)
            try:
                values = plain(record)
            except InputError as error:
                raise InputError(f"{where}: {error}") from None
            yield Row(values, self.naming.layout(values), where, self)


def name_of(found: Sequence[Table]) -> str:
    return found[0].name + (" and the other tables" if len(found) > 1 else "")


class LocatedError(InputError):
    """An error that already names its row, as one met while looking ahead does."""


@dataclass(frozen=True, slots=True)
class Row:
    values: dict[str, Any]
    layout: Layout
    where: str
    table: Table

    def column(self, role: str) -> str:
        return self.layout[role][0]

    def get(self, role: str) -> Any:
        return self.values[self.layout[role][0]] if role in self.layout else None

    def all(self, role: str) -> list[Any]:
        return [self.values[column] for column in self.layout.get(role, ())]

    def has(self, role: str) -> bool:
        return role in self.layout and not all(map(is_blank, map(self.values.__getitem__, self.layout[role])))

    def read(self, role: str, parse: Callable[[Any], T]) -> T:
        """An optional role's value. Its column may be recognised wrongly, so errors say how to undo that."""
        try:
            return parse(self.get(role))
        except InputError as error:
            raise InputError(
                f"in column {self.column(role)!r}, {str(error).rstrip('.')}. Mend it, name another"
                f" column with --column {role}=NAME, or ignore it with --column {role}=."
            ) from None

    def convention(self, find: Callable[[Iterator["Row"], str], T], role: str) -> T:
        """What `find` makes of the table, worked out once: one row seldom shows how a column is coded."""
        key = (find, role, self.layout[role])
        if key not in self.table.conventions:
            alike = (row for row in self._preview() if row.layout.get(role) == self.layout[role])
            self.table.conventions[key] = find(chain([self], alike), role)
        return self.table.conventions[key]

    def _preview(self) -> Iterator["Row"]:
        try:
            yield from self.table.rows(preview=True)
        except InputError as error:
            raise LocatedError(str(error)) from None


@contextmanager
def located(row: Row) -> Iterator[None]:
    """Name the row in any error that does not yet name one."""
    try:
        yield
    except LocatedError:
        raise
    except InputError as error:
        raise LocatedError(f"{row.where}: {error}") from None


def nearby(rows: Iterator[Row]) -> Iterator[Row]:
    return islice(rows, LOOK_AHEAD)


def missing_column(row: Row, role: str) -> InputError:
    return InputError(
        f"no column is recognised as {role!r}. {listing(row.values)} Name it with --column {role}=NAME;"
        f" the roles are {', '.join(row.table.naming.usual)}."
    )
