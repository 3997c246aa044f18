"""Ctrl-C, and a scheduler's or a closing terminal's signal, all end a run in the same orderly way."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_stack
from types import FrameType

from proxygap.cli.streams import say

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_received: list[int] = []


@contextmanager
def stoppable() -> Iterator[None]:
    """A signal unwinds the block, so that drafts are removed; the exit code is 128 plus its number."""

    def stop(number: int, frame: FrameType | None) -> None:
        _received.append(number)
        # A second one ends the process at once, should the unwinding hang.
        signal.signal(number, signal.SIG_DFL)
        _unwind(number, frame)

    # One that is ignored, as under nohup, stays so.
    before = {one: signal.signal(one, stop) for one in _SIGNALS if signal.getsignal(one) != signal.SIG_IGN}

    def restore() -> None:
        while before:
            signal.signal(*before.popitem())

    # A reward that runs code in a child process relies on SIGTERM to end it at once.
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=restore)
    try:
        yield
    except BaseException:
        # Libraries turn an interruption into errors of their own, above all while they are being imported.
        if not _received:
            raise
        say("Stopped. Run the same command again to go on from what is in the cache.")
        sys.exit(128 + _received[0])
    finally:
        restore()
        _received.clear()


def heed_stop() -> None:
    """A bare `except:` in a user's reward can swallow a stop, and give a wrong score for it. This raises it again."""
    if _received:
        raise KeyboardInterrupt


def _unwind(_: int, frame: FrameType | None) -> None:
    """An exception while torch is being imported can abort the process from C++, so it waits until that is over."""
    running = {(one.f_globals.get("__name__"), one.f_code.co_name) for one, _ in walk_stack(frame)}
    if ("torch", "<module>") not in running or sys.platform == "win32":
        raise KeyboardInterrupt
    signal.signal(signal.SIGALRM, _unwind)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
