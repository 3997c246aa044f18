from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from proxygap.cli.options import Output
from proxygap.cli.running import run


def command(
    folders: Annotated[
        list[Path], Argument(metavar="RUN...", help="Folders written with --out, or their report.json.")
    ],
    output: Output,
) -> None:
    """Show a saved report again, or compare several with the first."""
    from proxygap.report.verdicts import trips
    from proxygap.verbs.compare import compare, load_runs

    runs = load_runs(folders)
    run(lambda progress: compare(runs), replace(output, fail_on=None))
    # Each run is gated by its own rules, which know its arms by their own names.
    if any(trips(report, output.fail_on or ()) for report in runs.values()):
        raise Exit(1)
