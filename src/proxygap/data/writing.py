"""Writes that either finish or leave nothing, and never replace a user's file unasked."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from proxygap.errors import InputError


def refuse_existing(path: Path, overwrite: bool = False) -> None:
    """Raise if writing `path` would destroy something. Call it before long work, too."""
    if path.is_dir():
        if any(path.iterdir()):
            raise InputError(f"{path} is a folder that is not empty; name a new one.")
    elif path.exists() and not overwrite:
        raise InputError(f"{path} already exists; name another path, or pass --overwrite.")


@contextmanager
def staged(path: Path, overwrite: bool = False) -> Iterator[Path]:
    """Yield a path to write a file or a folder at; it becomes `path` only if the block ends well."""
    refuse_existing(path, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", suffix=".partial", dir=path.parent) as scratch:
        draft = Path(scratch) / path.name
        yield draft
        refuse_existing(path, overwrite)
        draft.replace(path)
