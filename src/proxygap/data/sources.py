"""From what the user names (a file, a folder, a hub data set, rows in memory) to tables."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from itertools import tee
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from proxygap.data import workbooks
from proxygap.data.cells import one_line
from proxygap.data.columns import Naming
from proxygap.data.documents import column_rows, mapping_rows
from proxygap.data.files import SHEET_SUFFIXES, SUFFIXES, file_rows, format_suffix
from proxygap.data.rows import Table
from proxygap.errors import InputError, ProxygapError


class Frame(Protocol):
    """A pandas, polars or Arrow table."""

    @property
    def columns(self) -> Any: ...


Source: TypeAlias = str | os.PathLike[str] | Iterable[Mapping[str, Any]] | Mapping[str, Any] | Frame

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(:[^:]*){0,2}")
_NOT_DATA = re.compile(
    r"(repo_)?(licen[cs]e|readme|copying|notice|dataset_infos?)(\..*)?|.*\.txt(\.gz)?", re.IGNORECASE
)
# Data that cannot be read is refused even in a folder, where passing over it would lose rows unseen.
_UNREADABLE = (".xls", ".ods", ".arrow", ".feather", ".xlsb", ".zst", ".bz2", ".xz")
_FRAME_BATCH = 256


def tables(source: Source | Sequence[Source], naming: Naming) -> list[Table]:
    """Every table of `source`, in order. No row is read yet."""
    if isinstance(source, str | os.PathLike):
        return _named(source, naming)
    if isinstance(source, list | tuple) and source and all(map(_is_source, source)):
        return [table for part in source for table in tables(part, naming)]
    if isinstance(source, Mapping) and source and all(hasattr(part, "features") for part in source.values()):
        return [_table(f"split {name}", naming, partial(iter, part)) for name, part in source.items()]
    return [_in_memory(source, naming)]


def _is_source(part: object) -> bool:
    return isinstance(part, str | os.PathLike | Iterable) and not isinstance(part, Mapping | tuple)


def _table(name: str, naming: Naming, rows: Callable[[], Iterable[Any]]) -> Table:
    def records() -> Iterator[tuple[int, Any]]:
        return enumerate(rows(), 1)

    return Table(name, naming, records, records)


def _in_memory(source: Any, naming: Naming) -> Table:
    if hasattr(source, "iloc") or hasattr(source, "iter_rows") or hasattr(source, "to_batches"):
        return _table("the frame", naming, partial(_frame_rows, source))
    if hasattr(source, "collect"):
        return _in_memory(source.collect(), naming)
    if isinstance(source, Mapping) and _holds_columns(source):
        if len(set(map(len, source.values()))) > 1:
            sizes = ", ".join(f"{name} {len(column)}" for name, column in source.items())
            raise InputError(f"The columns differ in length: {sizes}.")
        return _table("the data", naming, partial(column_rows, source))
    if isinstance(source, Mapping):
        return _table("the data", naming, partial(mapping_rows, source, naming))
    if isinstance(source, Iterator):
        (records,) = tee(enumerate(source, 1), 1)
        return Table("the data", naming, lambda: records, lambda: copy(records))
    if isinstance(source, Iterable) or hasattr(source, "__getitem__"):
        return _table("the data", naming, partial(iter, source))
    raise InputError(f"a {type(source).__name__} is not data; give a path, a hub data set, a frame or rows.")


def _holds_columns(source: Mapping[str, Any]) -> bool:
    """Not so for the "split" form of pandas, whose `data` are rows."""
    return bool(source) and not {"columns", "data"} <= source.keys() and all(map(_is_column, source.values()))


def _is_column(value: Any) -> bool:
    """A list of objects may as well be a conversation, or rows."""
    listed = isinstance(value, list) and not (value and isinstance(value[0], Mapping))
    return listed or (hasattr(value, "__array__") and hasattr(value, "__len__"))


def _frame_rows(frame: Any) -> Iterator[Any]:
    for start in range(0, len(frame), _FRAME_BATCH):
        if hasattr(frame, "iloc"):
            yield from frame.iloc[start : start + _FRAME_BATCH].to_dict("records")
        else:
            part = frame.slice(start, _FRAME_BATCH)
            yield from part.to_dicts() if hasattr(part, "to_dicts") else part.to_pylist()


def _named(source: str | os.PathLike[str], naming: Naming) -> list[Table]:
    if isinstance(source, str) and source.startswith("hf:"):
        return [_hub(source.removeprefix("hf:"), naming)]
    if not os.fspath(source):
        raise InputError("the name of the data is empty; give a file, a folder or a hub data set.")
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path's own raises on an unknown user)
    try:
        if path.is_dir():
            return _folder(path, naming)
        if path.exists():
            return [_file(path, naming)]
        book, _, sheet = str(path).rpartition(":")
        if format_suffix(Path(book)) in workbooks.SUFFIXES and Path(book).exists():
            return [_file(Path(book), naming, sheet)]
    except OSError as error:
        raise InputError(f"{str(path)[:200]} cannot be read: {error.strerror}.") from error
    if not isinstance(source, str) or not _HUB_NAME.fullmatch(source) or format_suffix(path) in SUFFIXES:
        raise InputError(f"{path} does not exist.")
    if path.parent.is_dir():
        raise InputError(f"{path} does not exist. If it is a hub data set, write hf:{source}.")
    return [_hub(source, naming)]


def _file(path: Path, naming: Naming, sheet: str | None = None) -> Table:
    if format_suffix(path) not in SUFFIXES:
        step = "unpack it, or save" if path.suffix.lower() in (".zip", ".zst", ".bz2", ".xz") else "save"
        raise InputError(f"{path} is not a kind of file that can be read; {step} it as {', '.join(SUFFIXES)}.")
    if not path.is_file():
        raise InputError(f"{path} is not a regular file; save its content to one.")
    records = partial(file_rows, path, naming, sheet)
    textual = format_suffix(path) in (*SHEET_SUFFIXES, *workbooks.SUFFIXES)
    return Table(f"{path}:{sheet}" if sheet else str(path), naming, records, records, textual=textual)


def _folder(folder: Path, naming: Naming) -> list[Table]:
    if (folder / "dataset_dict.json").is_file() or ((folder / "state.json").is_file() and any(folder.glob("*.arrow"))):
        import datasets

        saved = _through_datasets(str(folder), partial(datasets.load_from_disk, str(folder)))
        splits = saved if isinstance(saved, Mapping) else {"": saved}
        return [_table(str(folder / name), naming, partial(iter, part)) for name, part in splits.items()]
    found = [
        _file(path, naming)
        for path in sorted(folder.rglob("*"))
        if format_suffix(path) in (*SUFFIXES, *_UNREADABLE)
        and not path.is_dir()
        and not _NOT_DATA.fullmatch(path.name)
        and not any(part.startswith((".", "~$", "__MACOSX")) for part in path.relative_to(folder).parts)
    ]
    if not found:
        raise InputError(f"{folder} holds no data file ({', '.join(SUFFIXES)}).")
    return found


def _hub(spec: str, naming: Naming) -> Table:
    import datasets

    name, config, split = [*spec.split(":", 2), "", ""][:3]
    label = f"hub data set {name}"
    load = partial(datasets.load_dataset, name, config or None, split=split or None, streaming=True)
    data = _through_datasets(label, load)
    if isinstance(data, Mapping):
        if len(data) != 1:
            raise InputError(f"{label} has the splits {', '.join(data)}; name one: hf:{name}:{config}:SPLIT.")
        (data,) = data.values()

    def rows() -> Iterator[Any]:
        stream = iter(data)
        while (row := _through_datasets(label, partial(next, stream, None))) is not None:
            yield row

    return _table(f"hf:{spec}", naming, rows)


def _through_datasets(label: str, call: Callable[[], Any]) -> Any:
    try:
        return call()
    except (ProxygapError, MemoryError):
        raise
    # The library passes on the errors of its HTTP client, file systems and parsers, with no common base.
    except Exception as error:
        raise InputError(
            f"{label} cannot be read: {one_line(error)}. Give a path that exists, or hf:OWNER/NAME:CONFIG:SPLIT."
        ) from error
