"""The rows of a file, streamed: JSON Lines, JSON, CSV and Parquet, each plain or gzipped, and Excel workbooks."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any

from proxygap.data import workbooks
from proxygap.data.cells import one_line
from proxygap.data.columns import Naming
from proxygap.data.documents import document_rows
from proxygap.data.limits import (
    FREE_BYTES,
    MAX_COLUMNS,
    MAX_EXPANSION,
    MAX_ROW_CHARACTERS,
    TOO_DEEP,
    TOO_LONG,
    TOO_WIDE,
    limit_expansion,
)
from proxygap.data.sheets import Sheet, text_rows, text_sheet
from proxygap.errors import InputError

SHEET_SUFFIXES = (".csv", ".tsv", ".txt")
SUFFIXES = (".jsonl", ".ndjson", ".json", *SHEET_SUFFIXES, ".parquet", *workbooks.SUFFIXES)
_PARQUET_BATCH = 128
_NOT_UNICODE = "not UTF-8 or UTF-16 text; save it as UTF-8 (in Excel, CSV UTF-8)."


def format_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def file_rows(path: Path, naming: Naming, sheet: str | None = None) -> Iterator[tuple[int, Any]]:
    """Each row with the number that an editor or a spreadsheet shows for it."""
    suffix = format_suffix(path)
    try:
        if suffix == ".parquet":
            yield from enumerate(_parquet_rows(path), 1)
        elif suffix in workbooks.SUFFIXES:
            yield from workbooks.workbook_rows(path, sheet, naming)
        elif suffix == ".json" or (suffix not in SHEET_SUFFIXES and _opens_array(path)):
            with _open_text(path) as stream:
                yield from enumerate(document_rows(stream, str(path), naming), 1)
        elif suffix in SHEET_SUFFIXES:
            yield from text_rows(partial(text_lines, path), str(path), naming, tabs_first=suffix != ".csv")
        else:
            yield from _json_lines(path)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is {_NOT_UNICODE}") from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or one_line(error)}.") from error


def sheet_of(path: Path, naming: Naming) -> Sheet | None:
    return text_sheet(partial(text_lines, path), str(path), naming, tabs_first=format_suffix(path) != ".csv")


def open_bytes(path: Path) -> Any:
    if path.suffix.lower() != ".gz":
        return path.open("rb")
    status = path.stat()
    _limit_gzip(path, status.st_size, status.st_mtime_ns)
    return gzip.open(path)


@lru_cache(maxsize=16)
def _limit_gzip(path: Path, size: int, changed: int) -> None:
    """The size that gzip declares is only a remainder, so unpack the file's start: as much as could pass the limit."""
    with path.open("rb") as packed, gzip.open(packed) as stream:
        while packed.tell() <= FREE_BYTES // MAX_EXPANSION and stream.read(1 << 20):
            limit_expansion(path, packed.tell(), stream.tell())


@contextmanager
def _open_text(path: Path) -> Iterator[IO[str]]:
    with open_bytes(path) as stream:
        yield io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)[:4]), newline="")


def _opens_array(path: Path) -> bool:
    """Whether a file named as JSON Lines is one JSON array, as many published ones are."""
    with _open_text(path) as stream:
        return stream.buffer.read(512).decode(stream.encoding, "ignore").lstrip().startswith("[")  # type: ignore[attr-defined]


def text_lines(path: Path) -> Iterator[str]:
    number = 0
    with _open_text(path) as stream:
        try:
            for number, line in enumerate(iter(partial(stream.readline, MAX_ROW_CHARACTERS + 1), ""), 1):
                if len(line) > MAX_ROW_CHARACTERS:
                    raise InputError(f"{path}, line {number}: {TOO_LONG}")
                # Files joined with `cat` keep each part's byte-order mark.
                yield line.removeprefix("\ufeff")
        except UnicodeDecodeError as error:
            number += 1 + error.object.count(b"\n", 0, error.start)
            raise InputError(f"{path}, line {number}: {_NOT_UNICODE}") from None


def _json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(text_lines(path), 1):
        if not line or line.isspace():
            continue
        try:
            row = json.loads(line)
        except RecursionError:
            raise InputError(f"{path}, row {number}: {TOO_DEEP}") from None
        except ValueError as error:
            cause = f"{error.msg}: column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
            raise InputError(
                f"{path}, row {number}: not valid JSON ({cause}). A .jsonl file has one object on each"
                " line; name the file .json if its objects span lines."
            ) from None
        yield number, row


def open_parquet(path: Path, stream: Any) -> Any:
    from pyarrow import parquet

    # Without a buffer size Arrow reads each column of a row group whole, however long that is.
    file = parquet.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
    about = file.metadata
    if about.num_columns > MAX_COLUMNS:
        raise InputError(f"{path}: {TOO_WIDE}")
    stored = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
    # Equal values in a row take no room in the file.
    limit_expansion(path, path.stat().st_size, max(stored, 8 * about.num_rows * about.num_columns))
    return file


def _parquet_rows(path: Path) -> Iterator[Any]:
    import pyarrow

    number = 0
    try:
        with open_bytes(path) as stream:
            file = open_parquet(path, stream)
            first = next(file.iter_batches(1, use_threads=False), None)
            size = min(_PARQUET_BATCH, MAX_ROW_CHARACTERS // (1 + (first.nbytes if first else 0)) + 1)
            for batch in file.iter_batches(size, use_threads=False):
                for at in range(len(batch)) if batch.nbytes > MAX_ROW_CHARACTERS else ():
                    if batch.slice(at, 1).nbytes > MAX_ROW_CHARACTERS:
                        raise InputError(f"{path}, row {number + at + 1}: {TOO_LONG}")
                yield from batch.to_pylist()
                number += len(batch)
    except (InputError, MemoryError):
        raise
    except (pyarrow.ArrowException, ValueError, OverflowError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {one_line(error)}.") from error
