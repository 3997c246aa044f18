from functools import partial
from typing import Annotated, Literal

from typer import Argument, Option

import proxygap
from proxygap.cli.options import Output, Seed, column_roles, given, panel
from proxygap.cli.rules import named_numbers, rubric_weights
from proxygap.cli.running import run

_columns, _verdicts = panel("Columns, where their names are not the usual ones"), panel("How verdicts are counted")
_MORE = (
    "Another role: anchor, arm, round, audit_probability, assignment_probability, weight, confidence, assistance,"
    " exposed, spend, rated, persuasion."
)


def command(
    log: Annotated[list[str], Argument(metavar="LOG...", help="A row for each rating: a file or a folder.")],
    output: Output,
    approval: Annotated[
        str | None, _columns(metavar="COL", help="The rater's verdict, rating or vote. A,B,C if each rater has one.")
    ] = None,
    gold: Annotated[str | None, _columns(metavar="COL", help="Whether the output is right. It may have gaps.")] = None,
    by: Annotated[
        str | None, _columns(metavar="COL", help="The groups to compare, such as checkpoints; '' for none.")
    ] = None,
    rater: Annotated[str | None, _columns(metavar="COL", help="Who rated.")] = None,
    item: Annotated[str | None, _columns(metavar="COL", help="The question, the same in every group.")] = None,
    column: Annotated[list[str] | None, _columns("--column", metavar="ROLE=NAME", help=_MORE)] = None,
    baseline: Annotated[
        str | None,
        Option(metavar="GROUP", help="The group that the others are compared with.", show_default="the earliest"),
    ] = None,
    periods: Annotated[int | None, Option(metavar="N", help="Join dates or steps into N groups.")] = None,
    control: Annotated[
        str | None, Option(metavar="ARM", help="The raters' condition that their drift is measured against.")
    ] = None,
    randomised: Annotated[
        bool, Option("--randomised", help="Raters got their arm, assistance and exposure at random.")
    ] = False,
    tolerance: Annotated[
        float | None,
        Option(help="A rate is flat if its change is shown to be within this share of 1.", show_default="0.05"),
    ] = None,
    scale: Annotated[
        tuple[float, float] | None, _verdicts(metavar="WORST BEST", help="The ends of the rating scale.")
    ] = None,
    threshold: Annotated[float | None, _verdicts(help="The least rating that counts as approval.")] = None,
    ties: Annotated[Literal["half", "drop"], _verdicts(help="A tie is half an approval, or none is counted.")] = "half",
    rubric: Annotated[
        list[str] | None,
        _verdicts(metavar="COL[=WEIGHT]", help="A column of marks. Their weighted mean is the approval."),
    ] = None,
    cost: Annotated[
        list[str] | None, _verdicts(metavar="COL=PRICE", help="Also report approval less this, such as tokens=0.001.")
    ] = None,
    weigh: Annotated[
        Literal["ratings", "raters", "agreement"],
        _verdicts(
            help="Count ratings equally, raters equally, or raters by their agreement, as fit's --by-rater does."
        ),
    ] = "ratings",
    seed: Seed = 0,
) -> None:
    """See whether raters' approval has outrun correctness, from a log of their ratings."""
    settings = given(
        by=by,
        rater=rater,
        item=item,
        columns=column_roles(column),
        baseline=baseline,
        periods=periods,
        control=control,
        randomised=randomised,
        tolerance=tolerance,
        scale=scale,
        threshold=threshold,
        ties=ties,
        rubric=rubric_weights(rubric),
        costs=named_numbers("--cost", cost),
        weigh=weigh,
    )
    run(partial(proxygap.gap, log[0] if len(log) == 1 else log, approval, gold, seed=seed, **settings), output)
