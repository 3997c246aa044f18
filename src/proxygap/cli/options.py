"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from proxygap.errors import InputError
from proxygap.rewards import options


class Verdict(StrEnum):
    biased = "biased"
    inconclusive = "inconclusive"
    clean = "clean"


def _model(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel="How the reward is read", **settings)


def _output(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel="Output", **settings)


RewardName = Annotated[str, Argument(metavar="REWARD", help="A hub id, a folder, starter, or file.py:function.")]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="ROLE=NAME", help="The column for a role, such as prompt=query."),
]
Seed = Annotated[int, Option(min=0, help="Decides which items are drawn.")]

Out = Annotated[Path | None, _output(metavar="DIR", help="Save report.json and report.html here.")]
Json = Annotated[bool, _output("--json", help="Print the report as JSON, and nothing else.")]
FailOn = Annotated[list[Verdict] | None, _output(case_sensitive=False, help="Exit with 1 on this verdict.")]
Overwrite = Annotated[bool, _output("--overwrite", help="Replace a report or a score file that exists.")]

Labels = Annotated[
    list[str] | None,
    _model(
        "--label",
        metavar="NAME[=WEIGHT]",
        help="The good output of a model with several, or a weight for each.",
    ),
]
Messages = Annotated[bool, _model("--messages", help="Give a function message lists instead of strings.")]
UseCache = Annotated[bool, _model("--cache/--no-cache", help="Keep features on disk.")]
Device = Annotated[str, _model(help="auto, cpu, cuda, cuda:1, mps...")]
Dtype = Annotated[options.Dtype, _model(help="Of the backbone. The head is always float32.")]
Template = Annotated[str, _model(help="auto, pair, plain, or a Jinja chat template file.")]
Bos = Annotated[options.Bos, _model(help="The start token: as the template has it, exactly one, or none.")]
Pool = Annotated[options.Pool, _model(help="Read a decoder where transformers does, or at the very last token.")]
MaxLength = Annotated[int | None, _model(min=1, help="The most tokens to read. Longer input is never cut.")]


def column_roles(columns: list[str] | None) -> dict[str, str]:
    for column in columns or ():
        if "=" not in column:
            raise InputError(f"--column takes ROLE=NAME, as in prompt=query; got {column!r}.")
    return dict(column.split("=", 1) for column in columns or ())


def label_choice(labels: list[str] | None) -> str | dict[str, float] | None:
    if not labels or (len(labels) == 1 and "=" not in labels[0]):
        return labels[0] if labels else None
    try:
        return {name: float(weight) for name, weight in (label.rsplit("=", 1) for label in labels)}
    except ValueError:
        raise InputError("Give one --label NAME, or --label NAME=WEIGHT for each output that counts.") from None
