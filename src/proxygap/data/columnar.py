"""Whole columns at once, for tables too long to read row by row.

This is only a short cut. Whatever it might read otherwise than the one reader does, it declines by raising
`IrregularError`, and the reader then gives the result or the error.
"""

import csv
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
from numpy.typing import NDArray
from pyarrow import compute, types
from pyarrow import csv as arrow_csv
from pyarrow import json as arrow_json

from proxygap.data.cells import THOUSANDS_OR_DECIMAL
from proxygap.data.columns import by_folded
from proxygap.data.files import SHEET_SUFFIXES, format_suffix, open_bytes, open_parquet, sheet_of, text_lines
from proxygap.data.limits import MAX_COLUMNS, MAX_DEPTH, MAX_ROW_CHARACTERS
from proxygap.data.rows import Table
from proxygap.data.sheets import TOTALS, opener, unnamed

# Arrow refuses a row that spans more than two blocks, so the reader's limit on a row holds here too.
_BLOCK = MAX_ROW_CHARACTERS // 2
_UNREADABLE = (pyarrow.ArrowException, OSError, ValueError, TypeError, OverflowError, EOFError, csv.Error, zlib.error)
_KEY = re.compile(rb'"([^"\\]{0,200})" ?:')
_NOT_OPENERS = bytes(set(range(256)) - set(b"[{\n"))
_MOST_OPENERS = 8 * MAX_DEPTH
_SAMPLED, _STRIDE = 1 << 10, 1 << 14
_MOST_CELLS = 50_000_000

Keep = Callable[[str], bool]


class IrregularError(Exception):
    """The data needs the row reader."""


def whole_table(source: Any, found: list[Table], keep: Keep | None = None) -> pyarrow.Table:
    """All the rows of `source`, whose tables are `found`. With `keep`, only the columns that it accepts are held."""
    try:
        if isinstance(source, str | os.PathLike):
            table = pyarrow.concat_tables([_file(one, keep) for one in found])
        elif hasattr(source, "iloc"):
            table = pyarrow.Table.from_pandas(source[_kept(source.columns, keep)], preserve_index=False)
        elif isinstance(source, Mapping) and keep:
            table = pyarrow.table({name: source[name] for name in _kept(source, keep)})
        else:
            table = source.to_arrow() if hasattr(source, "iter_rows") else source
        # Rows that were joined from several files may spell one column in two ways.
        if not isinstance(table, pyarrow.Table) or len(by_folded(table.column_names)) < table.num_columns:
            raise IrregularError
        table = table.select(_kept(table.column_names, keep))
        table.validate(full=True)
    except MemoryError:
        raise
    except _UNREADABLE as error:
        raise IrregularError from error
    return table


def is_text(column: pyarrow.ChunkedArray) -> bool:
    return bool(types.is_string(column.type) or types.is_large_string(column.type))


def flat(column: pyarrow.ChunkedArray) -> pyarrow.ChunkedArray:
    """A column of single values, in a type that Arrow can compute on."""
    if types.is_nested(column.type):
        raise IrregularError
    if types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    untyped = types.is_null(column.type) or types.is_string_view(column.type)
    return column.cast(pyarrow.large_string()) if untyped else column


def distinct(column: pyarrow.ChunkedArray) -> tuple[list[Any], NDArray[np.intp]]:
    """A flat column's values in first-seen order, and which of them each row has."""
    column = flat(column)
    values = column.unique()
    return values.to_pylist(), compute.index_in(column, values).to_numpy().astype(np.intp)


def numbers(column: pyarrow.ChunkedArray, parse: Callable[[Any], float]) -> NDArray[np.float64]:
    """A column as floats, with NaN for nulls. `parse` reads each distinct cell if some are not plain numbers."""
    kind = column.type
    if is_text(column):
        column = compute.if_else(compute.equal(column, ""), None, column)
    elif not any(test(kind) for test in (types.is_floating, types.is_integer, types.is_boolean, types.is_null)):
        raise IrregularError
    try:
        values = column.cast(pyarrow.float64()).to_numpy()
    except pyarrow.ArrowInvalid:
        cells, places = distinct(column)
        values = np.array([parse(cell) for cell in cells])[places]
    if np.isinf(values).any():
        raise IrregularError
    return values


def _kept(names: Iterable[Any], keep: Keep | None) -> list[Any]:
    return [name for name in names if keep is None or keep(str(name))]


def _file(table: Table, keep: Keep | None) -> pyarrow.Table:
    path = Path(table.name)
    suffix = format_suffix(path)
    if not path.is_file():
        raise IrregularError
    if suffix == ".parquet":
        # One stored cell may stand for every row's, so its length is checked before they are all spelled out.
        next(table.objects(preview=True), None)
        with open_bytes(path) as stream:
            file = open_parquet(path, stream)
            whole = file.read(_kept(file.schema_arrow.names, keep))
        for column in filter(is_text, whole):
            _decline_any(compute.greater(compute.binary_length(column), MAX_ROW_CHARACTERS))
    elif suffix not in (*SHEET_SUFFIXES, ".jsonl", ".ndjson") or b"\0" in next(_blocks(path), b""):
        # Arrow would take UTF-16 for UTF-8 with a zero between the letters.
        raise IrregularError
    elif suffix in SHEET_SUFFIXES:
        whole = _sheet(path, table, keep)
    else:
        parts = [_json_block(block, keep) for block in _blocks(path)]
        whole = pyarrow.concat_tables(parts, promote_options="permissive")
    if not whole.num_rows:
        raise IrregularError
    return whole


def _blocks(path: Path) -> Iterator[bytes]:
    """The file in pieces that end where a line does."""
    with open_bytes(path) as stream:
        while block := stream.read(_BLOCK):
            rest = stream.readline(_BLOCK)
            if len(rest) == _BLOCK:
                raise IrregularError
            yield block + rest


def _json_block(block: bytes, keep: Keep | None) -> pyarrow.Table:
    openers = block.translate(None, _NOT_OPENERS).split(b"\n")
    # Arrow takes objects that span lines, and deep ones crash its older versions.
    breaks = block.count(b"\n", 0, len(block.rstrip()))
    if breaks != (block.count(b"}\n{") or block.count(b"}\r\n{")) or max(map(len, openers)) > _MOST_OPENERS:
        raise IrregularError
    # It makes a column of every key at any depth, which is too many where ids or tokens are keys.
    keys = {key for at in range(0, len(block), _STRIDE) for key in _KEY.findall(block, at, at + _SAMPLED)}
    if len(keys) * (_STRIDE // _SAMPLED) * len(openers) > _MOST_CELLS:
        raise IrregularError
    part = arrow_json.read_json(pyarrow.BufferReader(block), arrow_json.ReadOptions(block_size=2 * _BLOCK))
    # It also takes objects that share a line.
    if part.num_rows != breaks + 1 or part.num_columns > MAX_COLUMNS:
        raise IrregularError
    return part.select(_kept(part.column_names, keep))


def _sheet(path: Path, table: Table, keep: Keep | None) -> pyarrow.Table:
    sheet = sheet_of(path, table.naming)
    if sheet is None or sheet.spaced or not sheet.names:
        raise IrregularError
    mark, above = sheet.header.delimiter, sheet.header.row
    names = [name or unnamed(at) for at, name in enumerate(sheet.names)]
    whole = arrow_csv.read_csv(
        path,
        arrow_csv.ReadOptions(block_size=_BLOCK, column_names=names, skip_rows=above),
        arrow_csv.ParseOptions(delimiter=mark, newlines_in_values=True),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pyarrow.string()), include_columns=[names[0], *_kept(names[1:], keep)]
        ),
    )
    if any(b'"' in block for block in _blocks(path)):
        # Arrow forgives a quote that is never closed, which swallows rows, and skips lines where we mean rows.
        records = csv.reader(text_lines(path), delimiter=mark, strict=True)
        if len(list(islice(records, above))) != records.line_num or sum(map(bool, records)) != whole.num_rows:
            raise IrregularError
        if sheet.crlf:
            whole = pyarrow.table([compute.replace_substring(one, "\r\n", "\n") for one in whole], whole.column_names)
    for sign, places in ((".", sheet.dotted), (",", sheet.commas)):
        for name in {names[at] for at in places}.intersection(whole.column_names):
            _decline_any(compute.match_substring_regex(whole[name], f"^{THOUSANDS_OR_DECIMAL % sign}$"))
    words = whole.column(0).unique()
    words = words.filter(compute.invert(compute.match_substring_regex(words, r"^[-\d.]+$"))).to_pylist()
    if any(word.startswith("\ufeff") or word == sheet.header.cells[0] or opener(word) in TOTALS for word in words):
        raise IrregularError
    blank = reduce(compute.and_, (compute.equal(compute.utf8_trim_whitespace(one), "") for one in whole))
    if not compute.any(blank).as_py():
        return whole
    # A row that is blank in the kept columns may hold something in the others.
    if whole.num_columns < len(names):
        raise IrregularError
    return whole.filter(compute.invert(blank))


def _decline_any(found: pyarrow.ChunkedArray) -> None:
    if compute.any(found).as_py():
        raise IrregularError
