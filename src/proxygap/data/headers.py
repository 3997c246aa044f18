"""Which of a sheet's first rows is its header, and under which delimiter."""

import re
from collections import Counter
from collections.abc import Mapping
from string import ascii_uppercase
from typing import NamedTuple

from proxygap.data.columns import Naming, folded
from proxygap.errors import InputError

NUMBER = re.compile(r" *[-+−]?\d[\d.,\xa0\u202f]* ?%? *")

Head = list[tuple[int, list[str]]]
"""The first rows that are not blank, each after its number."""


class Header(NamedTuple):
    delimiter: str
    row: int
    cells: list[str]


def filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell and not cell.isspace())


def known_header(heads: Mapping[str, Head], naming: Naming) -> Header | None:
    """`heads` has the first rows as each delimiter cuts them."""
    return _headerless(heads, naming) or _recognised(heads, naming)


def likeliest_header(heads: Mapping[str, Head]) -> Header | None:
    """The first row as wide as most are, so that the message about unknown columns lists the real ones."""
    best, most = None, -1
    for delimiter, head in heads.items():
        for width, rows in Counter(len(cells) for _, cells in head).most_common(1):
            if (support := rows * (width > 1)) > most:
                fitting = [row for row in head if len(row[1]) == width]
                number, cells = next((row for row in fitting if filled(row[1]) > 1), fitting[0])
                best, most = Header(delimiter, number, cells), support
    return best


def is_one_column(heads: Mapping[str, Head], header: Header) -> bool:
    """Whether the header is one name over lines of text, as opposed to a title over a table."""
    widths = ([len(cells) for number, cells in head if number > header.row] for head in heads.values())
    regular = (width > 1 and rows >= 0.75 * len(some) for some in widths for width, rows in Counter(some).items())
    return len(header.cells) == 1 and not any(regular)


def column_names(header: Header, file: str, naming: Naming) -> list[str]:
    """A column with no name has ""."""
    names = [cell.strip().strip('"') for cell in header.cells]
    while names and not names[-1]:
        names.pop()
    used = {folded(column) for columns in naming.layout(names).values() for column in columns}
    seen: Counter[str] = Counter()
    for at, name in enumerate(names):
        seen[name] += 1
        if name and seen[name] > 1:
            if folded(name) in used:
                raise InputError(f"{file}, row {header.row}: two columns are called {name!r}; rename one.")
            names[at] = f"{name} ({seen[name]})"
    return names


def _recognised(heads: Mapping[str, Head], naming: Naming) -> Header | None:
    """The row with the most known names. A title may be one such word, so one does not end the search."""
    best, most = None, (0, 0, 0)
    for delimiter, head in heads.items():
        for number, cells in head:
            known = naming.recognised(cell.strip() for cell in cells if len(cell) < 200)
            # One known word beside numbers is data, such as the category "chat" and its scores.
            if known == 1 and any(map(NUMBER.fullmatch, cells)):
                continue
            if known and (known, filled(cells), -number) > most:
                best, most = Header(delimiter, number, cells), (known, filled(cells), -number)
            if known > 1:
                break
    return best


def _headerless(heads: Mapping[str, Head], naming: Naming) -> Header | None:
    """MMLU's layout: a question, its options and the letter of the right one, with no header."""
    for delimiter, head in heads.items():
        body = [(number, cells) for number, cells in head if filled(cells) > 2]
        if not body or naming.recognised(body[0][1][:1]):
            continue
        number, first = body[0]
        last = max(at for at, cell in enumerate(first) if cell.strip())
        letters = list(ascii_uppercase[: last - 1])
        if 3 <= last <= 11 and all("".join(cells[last:]).strip().upper() in letters for _, cells in body):
            return Header(delimiter, number - 1, ["question", *letters, "answer"])
    return None
