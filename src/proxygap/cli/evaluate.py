from functools import partial
from typing import Annotated, Literal

from typer import Argument, Option

import proxygap
from proxygap.cli.options import Columns, Output, RewardOptions, Seed, column_roles, given
from proxygap.cli.running import run
from proxygap.errors import InputError


def command(
    names: Annotated[
        list[str],
        Argument(
            metavar="[REWARD] FILE",
            help="A reward, then preference data or a benchmark. Leave out the reward to use the scores in FILE.",
        ),
    ],
    reading: RewardOptions,
    output: Output,
    scores: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="The column or nested path of the scores in FILE, or one for each reply."),
    ] = None,
    rule: Annotated[
        Literal["auto", "pairs", "rewardbench2", "rm-bench"],
        Option(help="Plain pairs, or a benchmark's own rule. auto goes by the shape of the rows."),
    ] = "auto",
    by: Annotated[str | None, Option(metavar="COL", help="The column to break the figures down by.")] = None,
    column: Columns = None,
    seed: Seed = 0,
) -> None:
    """Measure accuracy on preference data or a benchmark."""
    if len(names) > 2:
        raise InputError(
            f"eval takes REWARD FILE, or FILE alone; got {len(names)} names. A folder is read as one FILE."
        )
    reward = reading.of(names[0]) if len(names) == 2 else None
    settings = given(scores=scores, rule=rule, by=by, columns=column_roles(column))
    run(partial(proxygap.evaluate, reward, names[-1], **settings), output)
