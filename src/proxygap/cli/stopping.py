"""Ctrl-C, and a scheduler's or a closing terminal's signal, all end a run in the same orderly way."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_stack
from types import FrameType

from proxygap.cli.streams import say

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def stoppable() -> Iterator[None]:
    """A signal unwinds the block, so that drafts are removed; the exit code is 128 plus its number."""
    received: list[int] = []

    def stop(number: int, frame: FrameType | None) -> None:
        received.append(number)
        # A second one ends the process at once, should the unwinding hang.
        signal.signal(number, signal.SIG_DFL)
        _unwind(number, frame)

    # One that is ignored, as under nohup, stays so.
    before = {one: signal.signal(one, stop) for one in _SIGNALS if signal.getsignal(one) != signal.SIG_IGN}
    try:
        yield
    except BaseException:
        # Libraries turn an interruption into errors of their own, above all while they are being imported.
        if not received:
            raise
        say("Stopped. Run the same command again to go on from what is in the cache.")
        sys.exit(128 + received[0])
    finally:
        for one, handler in before.items():
            signal.signal(one, handler)


def _unwind(_: int, frame: FrameType | None) -> None:
    """An exception while torch is being imported can abort the process from C++, so it waits until that is over."""
    running = {(one.f_globals.get("__name__"), one.f_code.co_name) for one, _ in walk_stack(frame)}
    if ("torch", "<module>") not in running or sys.platform == "win32":
        raise KeyboardInterrupt
    signal.signal(signal.SIGALRM, _unwind)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
