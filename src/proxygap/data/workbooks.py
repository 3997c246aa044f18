"""The rows of an Excel workbook. Cells become text, and are then read by the same rules as CSV."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from itertools import chain
from pathlib import Path
from typing import Any

from proxygap.data import limits
from proxygap.data.cells import one_line
from proxygap.data.columns import Naming
from proxygap.data.sheets import Rows, cell_rows, is_table
from proxygap.errors import InputError, ProxygapError

SUFFIXES = (".xlsx", ".xlsm")


class _Number(str):
    """A cell that the workbook holds as a number, so that its point can only mark decimals."""

    __slots__ = ()


def workbook_rows(path: Path, sheet: str | None, naming: Naming) -> Rows:
    """The sheet that is named, or the only visible one that holds a table. A formula gives its saved value."""
    with _opened(path) as book:
        yield from cell_rows(_rows(_chosen(book, path, sheet, naming), path), str(path), naming)


@contextmanager
def _opened(path: Path, saved_values: bool = False) -> Iterator[Any]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            parts = archive.infolist()
        if sum(part.file_size for part in parts) > limits.MAX_WORKBOOK_BYTES:
            raise InputError(f"{path} unpacks to more than {limits.MAX_WORKBOOK_BYTES // 10**9} GB; save it as CSV.")
        for part in parts:
            limits.limit_expansion(path, part.compress_size, part.file_size, workbook=True)
        # The warnings are about styles and extensions, which hold no data.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(path, read_only=True, data_only=saved_values)
        with closing(book):
            yield book
    except (ProxygapError, MemoryError):
        raise
    # The library passes on the errors of its archive and XML parsers, with no common base.
    except Exception as error:
        raise InputError(f"{path} cannot be read as an Excel workbook: {one_line(error)}.") from error


def _chosen(book: Any, path: Path, name: str | None, naming: Naming) -> Any:
    sheets = book.worksheets
    if name is not None:
        found = [sheet for sheet in sheets if sheet.title.casefold() == name.casefold()]
    else:
        found = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets[:1]
        if len(found) > 1:
            found = [sheet for sheet in found if any(map(any, _rows(sheet, path)))] or found[:1]
        # Notes often have a sheet of their own.
        if len(found) > 1:
            found = [sheet for sheet in found if is_table(_rows(sheet, path), naming)] or found
    if len(found) != 1:
        titles = [sheet.title for sheet in found or sheets]
        raise InputError(f"{path} has the sheets {', '.join(titles)}; name one, as in {path}:{titles[0]}.")
    return found[0]


def _rows(sheet: Any, path: Path) -> Iterator[list[str]]:
    for number, row in enumerate(_values(sheet, path), 1):
        if number > limits.MAX_WORKBOOK_ROWS:
            raise InputError(f"{path} has more rows than the {limits.MAX_WORKBOOK_ROWS:,} that a worksheet can hold.")
        if len(row) > limits.MAX_COLUMNS:
            raise InputError(f"{path}, row {number}: {limits.TOO_WIDE}")
        cells = list(map(_text, row))
        if sum(map(len, cells)) > limits.MAX_ROW_CHARACTERS:
            raise InputError(f"{path}, row {number}: {limits.TOO_LONG}")
        yield cells


def _values(sheet: Any, path: Path) -> Iterator[list[Any]]:
    """openpyxl gives formulas or their saved values, so from the first formula on the sheet is read both ways."""
    rows = _cells(sheet)
    for number, row in enumerate(rows, 1):
        if any(cell.data_type == "f" for cell in row):
            with _opened(path, saved_values=True) as book:
                for written, saved in zip(chain([row], rows), _cells(book[sheet.title], number), strict=True):
                    yield list(map(_value, written, saved))
            return
        yield [cell.value for cell in row]


def _cells(sheet: Any, first: int = 1) -> Iterator[tuple[Any, ...]]:
    # The size that a sheet declares is often wrong, and would cut rows off or pad them.
    sheet.reset_dimensions()
    return sheet.iter_rows(min_row=first)


def _value(written: Any, saved: Any) -> Any:
    """pandas stores any text that starts with = as a formula, with no value. An empty result has the type `str`."""
    never_run = written.data_type == "f" and saved.value is None and saved.data_type != "str"
    return getattr(written.value, "text", written.value) if never_run else saved.value


def _text(cell: Any) -> str:
    if isinstance(cell, datetime):
        return (cell.date() if cell.time() == time() else cell).isoformat()
    if isinstance(cell, str) and "_x" in cell:
        from openpyxl.utils.escape import unescape

        return unescape(cell)
    return _Number(cell) if isinstance(cell, float) else "" if cell is None else str(cell)
