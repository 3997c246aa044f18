"""Writes that either finish or leave nothing, and never replace a user's file unasked.

A draft is made in `.NAME.partial`, under a lock that the system frees when its process dies. So one run at a time
writes a path, and the next to come clears away what a killed one left.
"""

import errno
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from zlib import crc32

from proxygap.errors import InputError, ProxygapError, RunError

_INSIDE = ".proxygap.partial"
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# safetensors and tokenizers give the system's error only as text.
_FROM_RUST = re.compile(r"\(os error (\d+)\)")


def refuse_existing(path: Path, overwrite: bool | None = None) -> None:
    """Raise if `path` cannot be written, or if that would destroy something. Call it before long work, too.

    Args:
        overwrite: Whether a file may be replaced. None is for a folder, which must be new or empty.
    """
    try:
        _refuse_taken(path, overwrite)
        nearest = next(one for one in (path, *path.parents) if one.is_dir() or _in_the_way(one, path))
        if not nearest.is_dir():
            raise InputError(f"Cannot save {path}: {nearest} is not a folder; name another.")
        # Permissions do not tell of a full disk or a quota.
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as trial:
            trial.write(b".")
    except OSError as error:
        if error.errno in _FULL:
            raise RunError(f"Could not save {path}: {error.strerror}.") from error
        raise InputError(f"Cannot save {path}: {error.strerror}; name another place.") from error


@contextmanager
def staged(path: Path, overwrite: bool | None = None) -> Iterator[Path]:
    """Yield a path to write a file or a new folder at; it becomes `path` only if the block ends well."""
    _refuse_taken(path, overwrite)
    target = path.resolve()
    with _drafting(path, _beside(target)) as draft:
        yield draft
        with _as_failure(path):
            _flush(draft)
            _refuse_taken(path, overwrite)
            if target.is_file():
                with suppress(OSError):
                    shutil.copymode(target, draft)
            draft.replace(target)


@contextmanager
def staged_folder(folder: Path, last: str, overwrite: bool | None = None, stale: Sequence[str] = ()) -> Iterator[Path]:
    """Yield a folder to write files in. They arrive in `folder` together, and only if the block ends well.

    A new folder arrives in one step. One that exists may be a mount or the working directory, so it is kept and filled.

    Args:
        last: The file without which the rest cannot pass for whole. The old one goes first, and the new comes last.
        overwrite: Whether files of the same names may be replaced. With None the folder must be new or empty.
        stale: Files of an earlier run, which go even if this one has none to put in their place.
    """
    target = folder.resolve()
    beside = _beside(target)
    with _drafting(folder, target / _INSIDE if target.is_dir() and not beside.exists() else beside) as draft:
        draft.mkdir()
        yield draft
        with _as_failure(folder):
            _flush(draft)
            for path in [folder] if overwrite is None else [folder / file.name for file in draft.iterdir()]:
                _refuse_taken(path, overwrite)
            if not target.exists():
                draft.rename(target)
                return
            for name in (last, *stale) if overwrite else ():
                (target / name).unlink(missing_ok=True)
            try:
                _move_files(draft, target, last)
            except KeyboardInterrupt:
                _move_files(draft, target, last)
                raise


def remove(path: Path) -> None:
    """Delete a file, and any draft of it that a killed run left."""
    with _drafting(path, _beside(path)), _as_failure(path):
        path.unlink(missing_ok=True)


def _in_the_way(part: Path, path: Path) -> bool:
    return part != path and (part.is_symlink() or part.exists())


def _refuse_taken(path: Path, overwrite: bool | None) -> None:
    if path.is_dir():
        if overwrite is not None:
            raise InputError(f"Cannot save {path}: it is a folder; name another.")
        if not all(entry.match(".*.partial") for entry in path.iterdir()):
            raise InputError(f"{path} is a folder that is not empty; name a new one.")
    elif path.exists():
        if not path.is_file():
            raise InputError(f"Cannot save {path}: it is a device or a pipe; name an ordinary file.")
        if not overwrite:
            way_out = "" if overwrite is None else ", or pass --overwrite"
            raise InputError(f"{path} already exists; name another path{way_out}.")


def _beside(target: Path) -> Path:
    """A long name is cut to fit the system's limit. The runs of a sweep may differ only in what is cut."""
    name = target.name if len(target.name) <= 60 else f"{target.name[:50]}-{crc32(os.fsencode(target.name)):08x}"
    return target.parent / f".{name}.partial"


@contextmanager
def _drafting(path: Path, scratch: Path) -> Iterator[Path]:
    lock, draft = scratch / "lock", scratch / "draft"
    with _as_failure(path):
        if scratch.is_symlink():
            raise InputError(f"Cannot save {path}: the link {scratch} is in the way; remove it.")
        scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
        held = _lock(lock, path)
    try:
        _discard(draft)
        yield draft
    except Exception as error:
        # The block does other work too, so only what must come from the disk is laid to the write.
        if not isinstance(error, ProxygapError) and (code := _errno_of(error)) in _FULL:
            raise RunError(f"Could not save {path}: {os.strerror(code)}.") from error
        raise
    finally:
        with suppress(OSError):
            _discard(draft)
            lock.unlink(missing_ok=True)
            scratch.rmdir()
        if held is not None:
            os.close(held)


def _lock(lock: Path, path: Path) -> int | None:
    """The descriptor that holds the lock. Where the system has no such locks, the write goes ahead without."""
    if sys.platform == "win32":
        return None
    import fcntl

    held = os.open(lock, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # Its last holder may have removed it just before letting go.
        busy = not os.path.samestat(os.fstat(held), lock.stat())
    except OSError as error:
        busy = isinstance(error, BlockingIOError | FileNotFoundError)
    if busy:
        os.close(held)
        raise InputError(f"Another run is writing {path}; wait for it, or name another path.")
    return held


@contextmanager
def _as_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(f"Could not save {path}: {error.strerror or error}.") from error


def _errno_of(error: Exception) -> int:
    if isinstance(error, OSError) and error.errno:
        return error.errno
    return int(found[1]) if (found := _FROM_RUST.search(str(error))) else 0


def _flush(draft: Path) -> None:
    """Else a power cut could keep a file's new name and lose its contents."""
    for file in draft.rglob("*") if draft.is_dir() else [draft]:
        if file.is_file():
            with file.open("rb+") as stream:
                os.fsync(stream.fileno())


def _move_files(draft: Path, target: Path, last: str) -> None:
    for file in sorted(draft.iterdir(), key=lambda file: file.name == last):
        file.replace(target / file.name)


def _discard(draft: Path) -> None:
    if draft.is_dir():
        shutil.rmtree(draft)
    else:
        draft.unlink(missing_ok=True)
