"""Standard output and standard error, which may be closed, full, or unable to spell a character."""

import os
import sys
from contextlib import suppress
from io import TextIOWrapper
from typing import TextIO

from rich.console import Console, RenderableType

from proxygap.errors import RunError
from proxygap.report.escapes import printable


def escape_unspellable() -> None:
    """A character that the terminal's encoding lacks is printed as its escape."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def say(text: str) -> None:
    """A remark for the user. The work goes on if nobody can hear it."""
    try:
        print(printable(text), file=sys.stderr)
    except OSError:
        _discard(sys.stderr)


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
        console.print(result)
    return "\n".join(line.rstrip() for line in drawing.get().splitlines())


def _discard(stream: TextIO) -> None:
    """Else Python tries the unwritten text again at exit, and changes the exit code."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
