"""Standard output and standard error, which may be closed, full, or unable to spell a character."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from io import StringIO, TextIOWrapper
from typing import Any, TextIO, cast

from rich.console import Console, RenderableType

from proxygap.errors import RunError
from proxygap.report.escapes import printable


class _Unfailing:
    """A stream for remarks: ours, a library's or a user's own. The work goes on if nobody can hear them."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError:
            _discard(self._stream)
        return len(text)


@contextmanager
def forgiving_streams() -> Iterator[None]:
    """Nothing fails for a closed standard error, and a character that the encoding lacks is printed as its escape."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with redirect_stderr(cast(TextIO, _Unfailing(sys.stderr or StringIO()))):
        yield


def say(text: str) -> None:
    print(printable(text), file=sys.stderr)


def show(result: RenderableType) -> None:
    """Print a result; a string goes out as it is. A reader that leaves early, as `head` does, is no failure."""
    try:
        print(result if isinstance(result, str) else _drawn(result), flush=True)
    except OSError as error:
        _discard(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            raise RunError(f"Could not write to standard output: {error.strerror}.") from error


def _drawn(result: RenderableType) -> str:
    """Left to print for itself, rich would meet a closed pipe with exit code 1, which means a tripped gate."""
    console = Console()
    with console.capture() as drawing:
        console.print(result, crop=False)
    return "\n".join(line.rstrip() for line in drawing.get().splitlines())


def _discard(stream: TextIO) -> None:
    """Else Python tries the unwritten text again at exit, and changes the exit code."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
