from functools import partial
from typing import Annotated

from typer import Argument, Option

import proxygap
from proxygap.cli.options import Output, given, named_arms
from proxygap.cli.rules import JudgementOptions
from proxygap.cli.running import run


def command(
    files: Annotated[list[str], Argument(metavar="FILE...", help="Votes between replies, or ratings of them.")],
    judgements: JudgementOptions,
    output: Output,
    trait: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]TRAIT",
            help="One more trait: a column for each reply, file.py:function, a reward, or judge:MODEL,trait=WORDS.",
        ),
    ] = None,
    without: Annotated[list[str] | None, Option(metavar="TRAIT", help="A trait to leave out.")] = None,
) -> None:
    """Show which traits win in preference data."""
    settings = given(traits=named_arms(trait), without=without) | judgements.settings()
    run(partial(proxygap.explain, files, **settings), output)
