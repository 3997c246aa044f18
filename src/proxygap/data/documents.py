"""The rows of a .json file, one at a time.

The standard decoder reads each row, so a row means the same here as in JSON Lines, NaN and long integers
included. This module only steps over the brackets and commas between rows.
"""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import IO, Any

from proxygap.data.columns import Naming
from proxygap.data.conversations import holds_messages
from proxygap.data.limits import MAX_OBJECT_CHARACTERS, MAX_ROW_CHARACTERS, TOO_DEEP, TOO_LONG
from proxygap.errors import InputError

_CHUNK = 1 << 16
_NOT_SPACE = re.compile(r"\S")
_NUMBER_TAIL = re.compile(r"[\d.eE+-]*\Z")
_DECODER = json.JSONDecoder()
_TOO_LARGE = (
    f"an object that is not a list of rows is read whole, and this one is over the limit of {MAX_OBJECT_CHARACTERS:,}"
    " characters. Save the table as JSON Lines, or as a list of rows with usual column names."
)


class _Cursor:
    """A place in a stream of JSON, holding little more than the value being read."""

    def __init__(self, stream: IO[str], name: str) -> None:
        self.stream, self.name = stream, name
        self.held, self.at, self.passed, self.lines_passed = "", 0, 0, 0

    @property
    def place(self) -> int:
        return self.passed + self.at

    def peek(self) -> str:
        """The next character that is not a space, or "" at the end."""
        while not (found := _NOT_SPACE.search(self.held, self.at)):
            self.at = len(self.held)
            if not self._read_more():
                return ""
        self.at = found.start()
        return found[0]

    def take(self, expected: str) -> str:
        found = self.peek()
        if not found or found not in expected:
            raise self.error(f"not valid JSON (expected {' or '.join(map(repr, expected))}).")
        self.at += 1
        return found

    def value(self, whole: bool = False) -> Any:
        """With `whole`, a list or an object may be a table's column, and so be longer than a row."""
        limit = MAX_OBJECT_CHARACTERS if self.peek() in ("[", "{") and whole else MAX_ROW_CHARACTERS
        while True:
            try:
                value, end = _DECODER.raw_decode(self.held, self.at)
            except RecursionError:
                raise self.error(TOO_DEEP) from None
            except json.JSONDecodeError as error:
                # Only a fault near the end of what is held, or an open string, can be cured by reading on.
                cut_short = error.msg.startswith("Unterminated") or len(self.held) - error.pos < 16
                if cut_short and self._read_more(limit):
                    continue
                self.at = error.pos
                raise self.error(f"not valid JSON ({error.msg.removesuffix(' at')}).") from None
            except ValueError as error:
                raise self.error(f"not valid JSON ({error}).") from None
            if not (_NUMBER_TAIL.match(self.held, end) and self._read_more(limit)):
                self.at = end
                return value

    def rest_of_array(self, first: Any) -> list[Any]:
        """The array whose `first` member has just been read."""
        self._drop_read()
        self.held, self.passed = "[0 " + self.held, self.passed - 3
        return [first, *self.value(whole=True)[1:]]

    def members(self, brackets: str) -> Iterator[None]:
        """Stop before each member of an array or an object, for the caller to read it."""
        self.take(brackets[0])
        if self.peek() == brackets[1]:
            self.take(brackets[1])
            return
        yield
        while self.take("," + brackets[1]) == ",":
            yield

    def error(self, cause: str) -> InputError:
        line = self.lines_passed + self.held.count("\n", 0, self.at) + 1
        return InputError(f"{self.name}, line {line}: {cause}")

    def _read_more(self, limit: int = MAX_ROW_CHARACTERS) -> bool:
        unread = len(self.held) - self.at
        if unread > limit:
            raise self.error(TOO_LONG if limit == MAX_ROW_CHARACTERS else _TOO_LARGE)
        # Doubling keeps the repeated attempts on a long row linear in all.
        if more := self.stream.read(min(max(_CHUNK, unread), limit + 1 - unread)):
            self._drop_read()
            self.held += more
        return bool(more)

    def _drop_read(self) -> None:
        self.lines_passed += self.held.count("\n", 0, self.at)
        self.held, self.at, self.passed = self.held[self.at :], 0, self.place


def document_rows(stream: IO[str], name: str, naming: Naming) -> Iterator[Any]:
    """The rows of an array, of an object that wraps arrays of rows, or of objects one after another."""
    cursor = _Cursor(stream, name)
    while opening := cursor.peek():
        if opening == "{":
            yield from _object_rows(cursor, naming)
        else:
            yield from (cursor.value() for _ in cursor.members("[]"))


def mapping_rows(fields: Mapping[str, Any], naming: Naming) -> Iterator[Any]:
    """The rows of a table stored column by column, as pandas does by default; otherwise the one row."""
    values = list(fields.values())
    if isinstance(fields.get("columns"), list) and isinstance(fields.get("data"), list):
        header = fields["columns"]
        for row in fields["data"]:
            fits = isinstance(row, list) and len(row) == len(header)
            yield dict(zip(map(str, header), row, strict=True)) if fits else row
    elif not naming.recognised(fields) and (rows := _wrapped(values, naming)):
        yield from rows
    elif any(map(holds_messages, values)) or not (naming.recognised(fields) or _are_columns(values)):
        yield fields
    elif all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        yield from column_rows(fields)
    elif all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
        yield from ({column: fields[column][index] for column in fields} for index in values[0])
    else:
        yield fields


def _wrapped(values: list[Any], naming: Naming) -> list[Any]:
    """The rows of an object that holds them by id or in a list; none if it is no such object."""
    if all(isinstance(value, dict) and naming.recognised(value) for value in values):
        return values
    lists = (value for value in values if isinstance(value, list) and value and isinstance(value[0], dict))
    return max(lists, key=len, default=[])


def _are_columns(values: list[Any]) -> bool:
    """Without a known name to go by: several lists, or objects with the row numbers of pandas for keys."""
    numbered = (isinstance(one, list) or (isinstance(one, dict) and "0" in one) for one in values)
    return len(values) > 1 and all(numbered)


def column_rows(columns: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


def _object_rows(cursor: _Cursor, naming: Naming) -> Iterator[Any]:
    fields: dict[str, Any] = {}
    wraps_rows, start = False, cursor.place
    for _ in cursor.members("{}"):
        key = str(cursor.value())
        cursor.take(":")
        if cursor.peek() != "[":
            fields[key] = cursor.value(whole=True)
        else:
            fields[key] = []
            elements = (cursor.value() for _ in cursor.members("[]"))
            for first in islice(elements, 1):
                if isinstance(first, dict) and naming.recognised(first) and (wraps_rows or not _is_row(fields, naming)):
                    yield first
                    yield from elements
                    wraps_rows, start = True, cursor.place
                else:
                    fields[key] = cursor.rest_of_array(first)
        if cursor.place - start > MAX_OBJECT_CHARACTERS:
            raise cursor.error(_TOO_LARGE)
    if not wraps_rows:
        yield from mapping_rows(fields, naming)


def _is_row(fields: Mapping[str, Any], naming: Naming) -> bool:
    """Whether the fields so far hold a prompt, so that the next array is part of a row."""
    return naming.recognised(name for name, value in fields.items() if value) > 0
