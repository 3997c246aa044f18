from pathlib import Path
from typing import Annotated

from typer import Argument

import proxygap
from proxygap.cli.options import Output
from proxygap.cli.running import run


def command(
    folder: Annotated[Path, Argument(metavar="RUN", help="A folder written with --out, or its report.json.")],
    output: Output,
) -> None:
    """Show a saved report again."""
    run(lambda progress: proxygap.load_report(folder), output)
