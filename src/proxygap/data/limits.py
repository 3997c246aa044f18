"""How large and how deep an input may be. docs/data.md lists the same limits."""

from pathlib import Path

from proxygap.errors import InputError

MAX_ROW_CHARACTERS = 16_000_000
MAX_COLUMNS = 16_384
MAX_DEPTH = 64
MAX_PAIRS = 1_000_000
# Python's parser takes hundreds of bytes of memory a character, where the JSON parser takes a few.
MAX_LITERAL_CHARACTERS = 1_000_000
MAX_OBJECT_CHARACTERS = 64_000_000
MAX_WORKBOOK_BYTES = 2_000_000_000
MAX_WORKBOOK_ROWS = 1_048_576
MAX_EXPANSION = 200
# Logs that repeat a long prompt do shrink that much, so up to these sizes any file may. A workbook's XML does not.
FREE_BYTES = 1_000_000_000
FREE_WORKBOOK_BYTES = 16_000_000

TOO_LONG = f"the row is longer than the limit of {MAX_ROW_CHARACTERS:,} characters; shorten or remove it."
TOO_WIDE = f"there are more columns than the limit of {MAX_COLUMNS:,}; remove those that are not needed."
TOO_DEEP = f"the row is nested deeper than the limit of {MAX_DEPTH} levels; flatten or remove it."


def limit_expansion(path: Path, packed: int, unpacked: int, workbook: bool = False) -> None:
    free = FREE_WORKBOOK_BYTES if workbook else FREE_BYTES
    if unpacked > max(free, MAX_EXPANSION * packed):
        raise InputError(
            f"{path} unpacks to over {free // 10**6:,} MB and more than the limit of {MAX_EXPANSION} times its size."
            " If you trust it, save it as plain CSV or JSON Lines."
        )


def limit_pairs(count: int) -> None:
    if count > MAX_PAIRS:
        raise InputError(f"the row compares {count:,} pairs of replies, and the limit is {MAX_PAIRS:,}; split it.")
