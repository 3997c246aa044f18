"""CSV, TSV and worksheets as spreadsheets and people save them. Every cell stays text."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

from proxygap.data.cells import THOUSANDS_OR_DECIMAL, DecimalComma, Dotted, is_missing
from proxygap.data.columns import Naming
from proxygap.data.headers import (
    NUMBER,
    Head,
    Header,
    column_names,
    filled,
    is_one_column,
    known_header,
    likeliest_header,
)
from proxygap.data.limits import MAX_COLUMNS, MAX_ROW_CHARACTERS, TOO_LONG, TOO_WIDE
from proxygap.errors import InputError

TOTALS = ("total", "totals", "grand total", "subtotal", "gesamt", "summe", "итого", "合计", "合計")
_HEAD_ROWS = 30
_NO_DELIMITER = "\x1f"
_DOTTED = re.compile(THOUSANDS_OR_DECIMAL % ".")
_DECIMAL_POINT = re.compile(rf"(?!{_DOTTED.pattern}$) *[-+]?\d*\.\d+ *")
_DECIMAL_COMMA = re.compile(rf"(?!{THOUSANDS_OR_DECIMAL % ','}$) *[-+−]?\d[\d.\xa0\u202f]*,\d+ ?%? *")
_GROUPING_COMMA = re.compile(r",\d+[,.]")
_LINE_FEED = re.compile(r"(?<!\r)\n")

Lines = Callable[[], Iterator[str]]
Records = Iterator[tuple[int, list[str]]]
Rows = Iterator[tuple[int, dict[str, str | None]]]


@dataclass(frozen=True)
class Sheet:
    """How a sheet is written, going by its first rows.

    Attributes:
        dotted: The places of the columns in which a point may group thousands.
        commas: Those of the columns of numbers whose commas mark decimals.
        crlf: Whether every line break has been made CRLF, inside cells too, as git and editors do on Windows.
    """

    header: Header
    names: list[str]
    dotted: list[int]
    commas: list[int]
    crlf: bool = False

    @property
    def spaced(self) -> bool:
        """A space after the delimiter belongs to the text, unless the header shows it to be the writer's habit."""
        return len(self.names) > 1 and all(cell.startswith(" ") for cell in self.header.cells[1:])


def text_sheet(lines: Lines, name: str, naming: Naming, tabs_first: bool) -> Sheet | None:
    """None if there are no rows. `lines` opens the file anew, since finding the header takes a few tries."""
    # The limit is the whole process's, so never lower it.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    heads: dict[str, Head] = {}
    faults = []
    for mark in "\t,;|" if tabs_first else ",;\t|":
        heads[mark] = []
        try:
            heads[mark].extend(_head(_records(lines(), name, mark)))
        except _RowError as error:
            faults.append(error)
    header = known_header(heads, naming)
    if header is None and faults:
        raise faults[0]
    if not (header := header or likeliest_header(heads)):
        return None
    head = heads[header.delimiter]
    if is_one_column(heads, header):
        header = header._replace(delimiter=_NO_DELIMITER)
    crlf = next(lines()).endswith("\r\n") and not any(_LINE_FEED.search(cell) for _, cells in head for cell in cells)
    return replace(_sheet(header, head, name, naming), crlf=crlf)


def text_rows(lines: Lines, name: str, naming: Naming, tabs_first: bool) -> Rows:
    """The rows under the header."""
    if sheet := text_sheet(lines, name, naming, tabs_first):
        source = (line.replace("\r\n", "\n") for line in lines()) if sheet.crlf else lines()
        mark, above = sheet.header.delimiter, sheet.header.row
        for _ in islice(_records(source, name, mark, sheet.spaced), above):
            pass
        # Strict below the header only: an unclosed quote would swallow rows, but a title may hold anything.
        yield from _rows(sheet, _records(source, name, mark, sheet.spaced, strict=True, start=above + 1), name)


def cell_rows(rows: Iterable[list[str]], name: str, naming: Naming) -> Rows:
    """The same, for a sheet that is already cut into cells."""
    records = enumerate(rows, 1)
    heads = {"": list(_head(records))}
    if header := known_header(heads, naming) or likeliest_header(heads):
        below = (record for record in heads[""] if record[0] > header.row)
        yield from _rows(_sheet(header, heads[""], name, naming), chain(below, records), name)


def is_table(rows: Iterable[list[str]], naming: Naming) -> bool:
    """Whether a sheet has a known header or more than two columns, as opposed to lines of notes."""
    head = list(_head(enumerate(rows, 1)))
    return any(filled(cells) > 2 for _, cells in head) or known_header({"": head}, naming) is not None


class _RowError(InputError):
    """A row that this delimiter cannot read, though another may."""


def _records(
    lines: Iterator[str], name: str, delimiter: str, spaced: bool = False, strict: bool = False, start: int = 1
) -> Records:
    number, size = start, 0

    def counted() -> Iterator[str]:
        nonlocal size
        for line in lines:
            if (size := size + len(line)) > MAX_ROW_CHARACTERS:
                raise _RowError(f"{name}, row {number}: {TOO_LONG} A quote that is never closed does this too.")
            yield line

    try:
        for cells in csv.reader(counted(), delimiter=delimiter, skipinitialspace=spaced, strict=strict):
            if len(cells) > MAX_COLUMNS:
                raise _RowError(f"{name}, row {number}: {TOO_WIDE}")
            yield number, cells
            number, size = number + 1, 0
    except csv.Error as error:
        raise _RowError(
            f'{name}, row {number}: a quoted cell is not closed properly ({error}); write a quote inside a cell as "".'
        ) from None


def _head(records: Records) -> Records:
    size = 0
    for number, cells in islice((record for record in records if any(map(str.strip, record[1]))), _HEAD_ROWS):
        yield number, cells
        if (size := size + sum(map(len, cells))) > MAX_ROW_CHARACTERS:
            return


def _sheet(header: Header, head: Head, name: str, naming: Naming) -> Sheet:
    names = column_names(header, name, naming)
    body = [cells for number, cells in head if number > header.row and cells != header.cells]
    columns = [[cells[at] for cells in body if at < len(cells)] for at in range(len(names))]
    # A cell such as 0.5 clears its column of both doubts.
    unclear = {at: cells for at, cells in enumerate(columns) if not any(map(_DECIMAL_POINT.fullmatch, cells))}
    any_comma = any(map(_DECIMAL_COMMA.fullmatch, chain(*columns)))
    dotted = [
        at for at, cells in unclear.items() if any_comma or (header.delimiter == ";" and any(map(str.isdecimal, cells)))
    ]
    numeric = {
        at: cells
        for at, cells in unclear.items()
        if all(is_missing(cell) or (NUMBER.fullmatch(cell) and not _GROUPING_COMMA.search(cell)) for cell in cells)
    }
    signs = filter(_DECIMAL_COMMA.fullmatch, chain(*numeric.values()))
    # Between commas, "2,3" is as likely a list.
    commas = any(header.delimiter != "," or cell.lstrip(" +-−").startswith("0,") for cell in signs)
    return Sheet(header, names, dotted, list(numeric) if commas else [])


def _rows(sheet: Sheet, records: Records, file: str) -> Rows:
    names, width = sheet.names, len(sheet.names)
    # Files that were joined repeat the header, and a table copied from a chat ends in a fence.
    skipped = (sheet.header.cells, ["```"])
    named = all(names)
    for number, cells in records:
        if not any(map(str.strip, cells)) or cells in skipped:
            continue
        if len(cells) > width and filled(cells[width:]):
            raise InputError(
                f"{file}, row {number}: {len(cells)} cells under a header of {width} ({', '.join(names[:40])});"
                " put quotes round text that holds the delimiter."
            )
        if opener(cells[0]) in TOTALS and _holds_sums(names, cells):
            raise InputError(f"{file}, row {number}: this looks like a row of totals, not data; remove it.")
        for at in sheet.dotted:
            # A workbook's own numbers are of another type, and leave no doubt.
            if at < len(cells) and type(cells[at]) is str and _DOTTED.fullmatch(cells[at]):
                cells[at] = Dotted(cells[at])
        for at in sheet.commas:
            if at < len(cells) and "," in cells[at]:
                cells[at] = DecimalComma(cells[at])
        row = zip(names, cells if len(cells) >= width else [*cells, *[None] * width], strict=False)
        if not named:
            yield number, {name or unnamed(at): cell for at, (name, cell) in enumerate(row) if name or cell}
        else:
            yield number, dict(row)


def unnamed(place: int) -> str:
    return f"column {place + 1}"


def opener(cell: str) -> str:
    return cell.strip().casefold().removesuffix(":")


def _holds_sums(names: list[str], cells: list[str]) -> bool:
    sums = [cell for cell in cells[1:] if cell]
    if not sums or any(map(str.isalpha, "".join(sums))):
        return False
    # A full row may be the prompt "Total" and its answer, unless the sheet has scores and no prompts.
    return len(sums) < len(names) - 1 or (len(sums) > 1 and not Naming().recognised(names))
