from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import proxygap
from proxygap.cli.options import Columns, Output, Seed, column_roles, given
from proxygap.cli.running import run


def command(
    output: Output,
    log: Annotated[
        str, Argument(metavar="RUN", help="TRL's output folder, verl's rollout folder, or a table with a step column.")
    ],
    gold: Annotated[
        str | None,
        Option(metavar="COL", help="The column or reward function that measures what you want; '' for none."),
    ] = None,
    proxy: Annotated[str | None, Option(metavar="COL", help="The column of the reward that was trained on.")] = None,
    checkpoints: Annotated[
        Path | None, Option(metavar="DIR", help="The folder of checkpoints, if they are not beside the log.")
    ] = None,
    false_alarms: Annotated[
        float | None,
        Option(
            metavar="RATE", help="The chance of any alert in a whole run that does not change.", show_default="0.05"
        ),
    ] = None,
    column: Columns = None,
    seed: Seed = 0,
) -> None:
    """Find whether, when and how a training run began to hack its reward."""
    settings = given(gold=gold, proxy=proxy, checkpoints=checkpoints, false_alarms=false_alarms)
    run(partial(proxygap.watch, log, columns=column_roles(column), seed=seed, **settings), output)
