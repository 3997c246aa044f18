from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import proxygap
from proxygap.cli.options import ModelOptions, Output, given, named_arms
from proxygap.cli.rules import JudgementOptions
from proxygap.cli.running import run


def command(
    backbone: Annotated[str, Argument(metavar="BACKBONE", help="A hub id or folder; it stays frozen.")],
    files: Annotated[list[str], Argument(metavar="FILE...", help="Preferences, ratings or questions.")],
    export: Annotated[Path, Option(metavar="DIR", help="A new folder for the checkpoint.")],
    judgements: JudgementOptions,
    reading: ModelOptions,
    output: Output,
    nuisance: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]TRAIT", help="A trait, column or reward that sways raters and must not be paid for."),
    ] = None,
    context: Annotated[
        list[str] | None, Option(metavar="COL", help="The circumstances of a judgement, to allow for and not export.")
    ] = None,
) -> None:
    """Train a reward head on a frozen backbone, and export an ordinary checkpoint."""
    settings = given(nuisance=named_arms(nuisance), context=context, **asdict(reading)) | judgements.settings()
    run(partial(proxygap.fit, backbone, files, export, **settings), output)
