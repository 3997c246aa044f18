"""The disk cache: bytes under hashed keys, in one SQLite file that processes can share.

Prompts and scored replies are stored only as hashes; replies sampled from a policy, and critiques, are stored as text.
Each write is its own transaction, so a killed run keeps what it finished. SQLite does not notice changed bytes
inside a value, so each has a checksum, and one that fails it counts as absent.
"""

import hashlib
import json
import os
import shutil
import sqlite3
import threading
import time
import warnings
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

import platformdirs

from proxygap.data.writing import remove, staged
from proxygap.errors import InputError, ProxygapError, RunError

_FILE = "features-1.sqlite3"
# For the states of training runs, which may be too large for SQLite.
_LARGE = "grpo"
_WAIT_SECONDS = 60
_KEYS_PER_QUERY = 500
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
# Threads that share a connection trip over each other's transactions, with an error that would pass for damage.
_TURNS = threading.RLock()
# Large pages hold several feature vectors each, with little waste. `entries` has what was stored without checksums.
_SET_UP = """
PRAGMA page_size = 32768; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS checked (key BLOB PRIMARY KEY, checksum INTEGER NOT NULL, value BLOB NOT NULL);
"""


def key_of(*parts: object) -> bytes:
    """A key that changes with any of `parts`, which must be JSON-serialisable."""
    return hashlib.sha256(json.dumps(parts).encode()).digest()[:20]


def cache_folder() -> Path:
    return Path(os.environ.get("PROXYGAP_CACHE") or platformdirs.user_cache_dir("proxygap")).expanduser()


class Cache:
    """A fault in the cache is told once, and never ends a run.

    Attributes:
        enabled: Whether it was opened. It never changes, so keys that depend on it stay the same throughout a run.
        writable: Whether what is put in now will be kept.
    """

    def __init__(self, enabled: bool = True, temporary: bool = False) -> None:
        self._path = None if temporary else cache_folder() / _FILE
        self._connection: sqlite3.Connection | None = None
        self._opened: os.stat_result | None = None
        self._renewed = False
        self.writable = enabled
        if enabled:
            with self._guard():
                self._open()
        self.enabled = self._connection is not None

    def get(self, key: bytes) -> bytes | None:
        return self.get_many([key]).get(key)

    def get_many(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        return dict(self._whole(keys))

    def has_many(self, keys: Sequence[bytes]) -> set[bytes]:
        return {key for key, _ in self._whole(keys)}

    def put_many(self, entries: Iterable[tuple[bytes, bytes]]) -> None:
        if self._connection is not None and self.writable:
            rows = [(key, _checksum(key, value), value) for key, value in entries]
            with self._guard(), self._connection:
                self._connection.executemany("INSERT OR REPLACE INTO checked VALUES (?, ?, ?)", rows)

    def get_large(self, key: bytes) -> bytes | None:
        """What `put_large` stored, if it is whole."""
        if self.enabled:
            with suppress(OSError), _large_file(key).open("rb") as file:
                checksum, value = int.from_bytes(file.read(4)), file.read()
                return value if checksum == _checksum(key, value) else None
        return None

    def put_large(self, key: bytes, value: bytes) -> None:
        """Store a value of any size, in a file of its own."""
        if self.writable:
            try:
                # An InputError means that another run is storing the same thing.
                with suppress(InputError), staged(_large_file(key), True) as draft, draft.open("wb") as file:
                    file.writelines([_checksum(key, value).to_bytes(4), value])
            except (RunError, OSError) as error:
                _warn(f"{error} If this run is stopped, it will go back further.")

    def drop_large(self, key: bytes) -> None:
        if self.enabled and _large_file(key).parent.is_dir():
            with suppress(ProxygapError):
                remove(_large_file(key))

    def _whole(self, keys: Sequence[bytes]) -> Iterator[tuple[bytes, bytes]]:
        with self._guard():
            for start in range(0, len(keys), _KEYS_PER_QUERY) if self._connection else ():
                left = set(keys[start : start + _KEYS_PER_QUERY])
                for key, value, checksum in self._select("checked", "CAST(checksum AS INTEGER)", left):
                    left.discard(key)
                    if value is not None and checksum == _checksum(key, value):
                        yield key, value
                    else:
                        _warn(f"Some entries of {self._path} are damaged, and are worked out again.")
                yield from ((key, value) for key, value, _ in self._select("entries", "NULL", left))

    def _select(self, table: str, checksum: str, keys: set[bytes]) -> list[tuple[bytes, bytes, int]]:
        query = f"SELECT key, CAST(value AS BLOB), {checksum} FROM {table} WHERE key IN ({','.join('?' * len(keys))})"
        return self._connection.execute(query, list(keys)).fetchall() if self._connection and keys else []

    def _open(self) -> None:
        if self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._opened = self._path.stat() if self._path.exists() else None
        self._connection = _connect(self._path)
        # Closing folds the write-ahead log into the file.
        weakref.finalize(self, self._connection.close)
        self._opened = self._path.stat() if self._path else None

    @contextmanager
    def _guard(self) -> Iterator[None]:
        with _TURNS:
            try:
                yield
            # SQLite's message about a damaged schema quotes it, and so may not be text.
            except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
                if not (_is_damage(error) and self._renew()):
                    self._stop_writing(error)

    def _renew(self) -> bool:
        """Start a new file in place of a damaged one, unless another process has just done so."""
        if not self._path or not self.writable or self._renewed:
            return False
        self._renewed = True
        try:
            if self._opened and self._path.exists() and os.path.samestat(self._opened, self._path.stat()):
                _delete(self._path)
            self._open()
        except (sqlite3.Error, OSError):
            return False
        _warn(f"The cache {self._path} was damaged, so a new one has been started.")
        return True

    def _stop_writing(self, error: Exception) -> None:
        """What is there can still be read, from a full disk or a read-only one."""
        if not self.writable:
            return
        self.writable = False
        self._connection = self._connection or (_connect_to_read(self._path) if self._path else None)
        lost = "adding to the cache" if self._connection else "the cache"
        reason = getattr(error, "strerror", None) or error
        _warn(
            f"Going on without {lost}, as {self._path or 'a temporary file'} cannot be written ({reason}). "
            "PROXYGAP_CACHE moves it."
        )


def _checksum(key: bytes, value: bytes) -> int:
    """Of the key too, since a damaged index may lead to another key's value."""
    return crc32(value, crc32(key))


def _large_file(key: bytes) -> Path:
    return cache_folder() / _LARGE / f"{key.hex()}.state"


def _warn(message: str) -> None:
    # From one line, so that Python shows each message once.
    warnings.warn(message, stacklevel=1)


def _is_damage(error: Exception) -> bool:
    return isinstance(error, UnicodeDecodeError) or getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED


def _connect(path: Path | None) -> sqlite3.Connection:
    """With no path, SQLite makes a private file that goes when it is closed."""
    connection = sqlite3.connect(path or "", timeout=_WAIT_SECONDS, check_same_thread=False)
    deadline = time.monotonic() + _WAIT_SECONDS
    while True:
        try:
            connection.executescript(_SET_UP)
            return connection
        except sqlite3.Error as error:
            # SQLite does not wait for the lock when two processes turn on WAL at once.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                connection.close()
                raise
            time.sleep(0.05)


def _connect_to_read(path: Path) -> sqlite3.Connection | None:
    """Only the first way sees the write-ahead log, and only the second needs no file to be made."""
    for way in ("mode=ro", "mode=ro&immutable=1"):
        with suppress(sqlite3.Error, UnicodeDecodeError):
            connection = sqlite3.connect(f"{path.absolute().as_uri()}?{way}", uri=True, check_same_thread=False)
            connection.execute("SELECT 1 FROM checked LIMIT 1").fetchall()
            return connection
    return None


def _delete(path: Path) -> None:
    # The logs go first, or a new file could be given the old one's.
    for suffix in ("-wal", "-shm", "-journal", ""):
        path.with_name(path.name + suffix).unlink(missing_ok=True)


@dataclass(frozen=True)
class Usage:
    folder: Path
    size_bytes: int


def usage() -> Usage:
    folder = cache_folder()
    files = [*folder.glob(f"{_FILE}*"), *(file for state in _states() for file in (state, *state.rglob("*")))]
    return Usage(folder, sum(file.stat().st_size for file in files if file.is_file()))


def _states() -> list[Path]:
    """Ours are named by their keys. The folder may be a user's own, with other things in it."""
    key = "[0-9a-f]" * 40
    return [state for pattern in (f"{key}.*", f".{key}.*") for state in (cache_folder() / _LARGE).glob(pattern)]


def clear() -> None:
    """Empty the cache, safely even while another process uses it. Other files in its folder stay."""
    path = cache_folder() / _FILE
    try:
        for state in _states():
            shutil.rmtree(state) if state.is_dir() else state.unlink(missing_ok=True)
        if path.exists():
            _empty(path)
    except (sqlite3.Error, OSError) as error:
        raise RunError(f"Cannot clear {path.parent}: {getattr(error, 'strerror', None) or error}.") from error


def _empty(path: Path) -> None:
    try:
        with closing(_connect(path)) as connection:
            connection.executescript(
                "DELETE FROM entries; DELETE FROM checked; VACUUM; PRAGMA wal_checkpoint(TRUNCATE);"
            )
    except (sqlite3.Error, UnicodeDecodeError) as error:
        # Even deleting rows takes room, and a full disk is the usual reason to clear.
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise
        _delete(path)
