"""Ctrl-C, and a scheduler's or a closing terminal's signal, all end a run in the same orderly way."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from proxygap.cli.streams import say

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def stoppable() -> Iterator[None]:
    """A signal unwinds the block, so that drafts are removed; the exit code is 128 plus its number."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        # A second one ends the process at once, should the unwinding hang.
        signal.signal(number, signal.SIG_DFL)
        raise KeyboardInterrupt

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
