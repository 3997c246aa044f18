"""Whole columns at once, for tables too long to read row by row.

This is only a short cut. Whatever it might read otherwise than the one reader does, it declines by raising
`IrregularError`, and the reader then gives the result or the error.
"""

import csv
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
from numpy.typing import NDArray
from pyarrow import compute, parquet, types
from pyarrow import csv as arrow_csv
from pyarrow import json as arrow_json

from proxygap.data.cells import MAX_ROW_CHARACTERS
from proxygap.data.files import SHEET_SUFFIXES, format_suffix, text_lines
from proxygap.data.rows import Table
from proxygap.data.sheets import TOTALS

# Arrow refuses a row that spans more than two blocks, so the reader's limit on a row holds here too.
_BLOCK = MAX_ROW_CHARACTERS // 2


class IrregularError(Exception):
    """The data needs the row reader."""


def whole_table(source: Any, found: list[Table]) -> pyarrow.Table:
    """All the rows of `source`, whose tables are `found`."""
    try:
        if isinstance(source, str | os.PathLike):
            table = pyarrow.concat_tables([_file(one) for one in found])
        elif hasattr(source, "iloc"):
            table = pyarrow.Table.from_pandas(source, preserve_index=False)
        else:
            table = source.to_arrow() if hasattr(source, "iter_rows") else source
        if not isinstance(table, pyarrow.Table) or len(set(table.column_names)) < table.num_columns:
            raise IrregularError
        table.validate(full=True)
    except (pyarrow.ArrowException, OSError, ValueError, EOFError, csv.Error) as error:
        raise IrregularError from error
    return table


def is_text(column: pyarrow.ChunkedArray) -> bool:
    return bool(types.is_string(column.type) or types.is_large_string(column.type))


def distinct(column: pyarrow.ChunkedArray) -> tuple[list[Any], NDArray[np.intp]]:
    """A flat column's values in first-seen order, and which of them each row has."""
    if types.is_nested(column.type):
        raise IrregularError
    if types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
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


def _file(table: Table) -> pyarrow.Table:
    path = Path(table.name)
    suffix = format_suffix(path)
    if not path.is_file() or suffix == ".json":
        raise IrregularError
    if suffix == ".parquet":
        whole = parquet.ParquetFile(path).read()
    elif suffix in SHEET_SUFFIXES:
        whole = _sheet(path, table)
    else:
        whole = arrow_json.read_json(path, arrow_json.ReadOptions(block_size=_BLOCK))
        # Arrow also takes objects that share a line or span several.
        if whole.num_rows != sum(not line.isspace() for line in text_lines(path)):
            raise IrregularError
    if not whole.num_rows:
        raise IrregularError
    return whole


def _sheet(path: Path, table: Table) -> pyarrow.Table:
    """A sheet whose first line is the header that the reader finds."""
    first = next(table.rows(preview=True), None)
    names, header = list(first.values) if first else [], next(text_lines(path), "")
    mark = next((mark for mark in ",\t;|" if next(csv.reader([header], delimiter=mark), None) == names), None)
    if mark is None:
        raise IrregularError
    whole = arrow_csv.read_csv(
        path,
        arrow_csv.ReadOptions(block_size=_BLOCK),
        arrow_csv.ParseOptions(delimiter=mark, newlines_in_values=True),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pyarrow.string())),
    )
    # Arrow forgives a quote that is never closed, which swallows rows.
    rows = sum(map(bool, csv.reader(text_lines(path), delimiter=mark, strict=True)))
    openers = compute.utf8_lower(compute.utf8_trim_whitespace(whole.column(0)))
    if rows != whole.num_rows + 1 or compute.any(compute.is_in(openers, pyarrow.array(TOTALS))).as_py():
        raise IrregularError
    return whole
