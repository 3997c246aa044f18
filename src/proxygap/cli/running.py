"""Run a verb in a terminal: a progress bar while it works, then its report and the exit code."""

import logging
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from time import monotonic
from typing import Any

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeRemainingColumn

from proxygap.cli.options import Output
from proxygap.cli.stopping import heed_stop
from proxygap.cli.streams import say, show
from proxygap.errors import RunError
from proxygap.report.escapes import printable

Watcher = Callable[[str, float], None]
_LOG_EVERY_SECONDS = 20


def run(verb: Callable[..., Any], output: Output, page: Path | None = None) -> None:
    """`verb` takes `progress` and returns a report. `page` is where that is saved already, if it is."""
    from proxygap.report import store
    from proxygap.report.gates import trips

    if output.out:
        store.check_free(output.out, output.overwrite)
    with working() as watcher:
        report = verb(progress=watcher)
    # A failure to save does not stop the showing, nor the reverse.
    try:
        with store.rescuing(report):
            page = report.save(output.out, output.overwrite) if output.out else page
    except RunError:
        with suppress(RunError):
            show(report.to_json() if output.as_json else report)
        raise
    show(report.to_json() if output.as_json else report)
    if page:
        say(f"\nThe report is in {page}")
    elif report.sections and not output.as_json:
        say("\nAdd --out DIR for a page with charts and the worst examples.")
    elif report.accounts and not output.as_json:
        say("\nAdd --out DIR for a page with every curve.")
    if trips(report, output.fail_on or ()):
        raise typer.Exit(1)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def working() -> Iterator[Watcher]:
    """Standard output is kept for the report: whatever a user's code prints goes to standard error."""
    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
    )
    bar = Progress(*columns, TextColumn("left"), console=console, transient=True, speed_estimate_period=120)
    tasks: dict[str, TaskID] = {}
    logged = monotonic()

    def watch(stage: str, share: float) -> None:
        nonlocal logged
        heed_stop()
        if not tasks and console.is_terminal:
            # Not before there is progress, so that it does not fight with a download's own bar.
            bar.start()
        if stage not in tasks:
            tasks[stage] = bar.add_task(printable(stage), total=1, completed=share)  # type: ignore[arg-type]
        bar.update(tasks[stage], completed=share)
        due = not console.is_terminal and monotonic() - logged > _LOG_EVERY_SECONDS
        if due and (left := bar.tasks[tasks[stage]].time_remaining):
            say(f"{stage}: {share:.0%}, {int(left) // 60}:{int(left) % 60:02} left")
            logged = monotonic()

    with redirect_stdout(sys.stderr), warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
        notices, handler = logging.getLogger("proxygap.notices"), _Notices()
        notices.addHandler(handler)
        try:
            yield watch
            heed_stop()
        finally:
            notices.removeHandler(handler)
            if bar.live.is_started:
                bar.stop()
