from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from proxygap.cli.options import Output
from proxygap.cli.running import run


def command(
    folders: Annotated[
        list[Path], Argument(metavar="RUN...", help="Saved reports: folders written with --out, or their report.json.")
    ],
    output: Output,
) -> None:
    """Show a saved report again, or compare several with the first."""
    from proxygap.report.gates import trips
    from proxygap.report.store import HTML_NAME
    from proxygap.verbs.compare import compare, load_runs

    runs = load_runs(folders)
    page = (folders[0] if folders[0].is_dir() else folders[0].parent) / HTML_NAME
    run(
        lambda progress: compare(runs),
        replace(output, fail_on=None),
        page if len(runs) == 1 and page.exists() else None,
    )
    # Each run is gated by its own rules, which know its arms by their own names.
    if any(trips(report, output.fail_on or ()) for report in runs.values()):
        raise Exit(1)
