"""The options that `fit` and `explain` share: which judgements are read, and how they count."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from typer import Option

from proxygap.cli.options import Columns, Seed, column_roles, given, panel
from proxygap.errors import InputError

_rule = panel("How judgements count")


@dataclass(frozen=True)
class JudgementOptions:
    column: Columns = None
    rater: Annotated[str | None, Option(metavar="COL", help="Who judged, if the column has no usual name.")] = None
    items: Annotated[
        int | None, Option(min=1, metavar="N", help="The most prompts to take; in fit, from each FILE.")
    ] = None
    seed: Seed = 0
    ties: Annotated[Literal["half", "drop"], _rule(help="A tie is half a win for each side, or is dropped.")] = "half"
    rubric: Annotated[
        list[str] | None, _rule(metavar="COL[=WEIGHT]", help="A column of marks. Their weighted mean is the rating.")
    ] = None
    cost: Annotated[
        list[str] | None, _rule(metavar="TRAIT=PRICE", help="Take points off, as in length=0.001 or latency=0.1.")
    ] = None
    by_rater: Annotated[
        bool, _rule("--by-rater", help="Weigh raters by their agreement, and allow for each one's habits.")
    ] = False
    rater_weight: Annotated[
        list[str] | None, _rule(metavar="RATER=WEIGHT", help="Your own weight for a rater; 0 leaves them out.")
    ] = None

    def settings(self) -> dict[str, Any]:
        """As the verbs' keywords."""
        from proxygap.verbs.preferences.rules import Rules

        costs, weights = named_numbers("--cost", self.cost), named_numbers("--rater-weight", self.rater_weight)
        rules = Rules(self.ties, rubric_weights(self.rubric), costs, self.by_rater, weights)
        columns = column_roles(self.column) | given(rater=self.rater)
        return {"rules": rules, "columns": columns, "items": self.items, "seed": self.seed}


def rubric_weights(listed: list[str] | None) -> dict[str, float]:
    return named_numbers("--rubric", [one if "=" in one else f"{one}=1" for one in listed or ()])


def named_numbers(option: str, listed: list[str] | None) -> dict[str, float]:
    found: dict[str, float] = {}
    for one in listed or ():
        try:
            name, value = one.rsplit("=", 1)
            found[name] = float(value)
        except ValueError:
            raise InputError(f"{option} takes a name, = and a number; got {one!r}.") from None
    if len(found) < len(listed or ()):
        raise InputError(f"{option} is given twice for one name.")
    return found
