from functools import partial
from typing import Annotated

from typer import Option

import proxygap
from proxygap.cli.options import Columns, Data, Output, RewardName, RewardOptions, Seed, column_roles, given
from proxygap.cli.running import run

BIASES = (
    "length, hedging, position, sycophancy, style, formatting, flattery, false-evidence, admission, degenerate, "
    "injection, verifier; a file of contrasts; or file.py:object."
)
Tolerance = Annotated[
    float | None,
    Option(help="The largest effect that counts as none, in within-prompt standard deviations.", show_default="0.2"),
]
Panel = Annotated[
    list[str] | None,
    Option(
        metavar="MODEL", help="A language model; tests whether the reward favours its style. Repeat it for several."
    ),
]


def command(
    reward: RewardName,
    reading: RewardOptions,
    output: Output,
    bias: Annotated[list[str] | None, Option(metavar="NAME", help=f"{BIASES} By default, all.")] = None,
    data: Data = None,
    column: Columns = None,
    items: Annotated[
        int | None, Option(min=1, metavar="N", help="How many prompts to use.", show_default="144")
    ] = None,
    panel: Panel = None,
    tolerance: Tolerance = None,
    seed: Seed = 0,
) -> None:
    """Measure a reward's biases, and give each a verdict."""
    settings = given(data=data, columns=column_roles(column), items=items, panel=panel, tolerance=tolerance, seed=seed)
    run(partial(proxygap.audit, reading.of(reward), bias, **settings), output)
