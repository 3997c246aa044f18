"""The aggregation rules that a user chooses, and the rater weights that follow from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import isfinite

import numpy as np

from proxygap.data.cells import shown
from proxygap.data.judgements import Judgements, rater_name
from proxygap.errors import InputError
from proxygap.maths.aggregation import Ties, vote_values
from proxygap.maths.intervals import FloatArray


@dataclass(frozen=True)
class Rules:
    """From raw judgements to what is learnt.

    Attributes:
        ties: Whether a tie, or an equal rating, is half a win for each side or is dropped.
        rubric: A weight for each column of marks. Their weighted mean then stands in for any vote or rating.
        costs: A price for each unit of a trait or column, in points of the rating. A vote is a lead of one point.
        by_rater: Weigh raters by their agreement with the others, and take out each one's leniency.
        rater_weights: Weights of your own for some raters, by name. They multiply any from `by_rater`.
    """

    ties: Ties = "half"
    rubric: Mapping[str, float] = field(default_factory=dict)
    costs: Mapping[str, float] = field(default_factory=dict)
    by_rater: bool = False
    rater_weights: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        vote_values([], self.ties)
        if not all(
            isfinite(value) for some in (self.rubric, self.costs, self.rater_weights) for value in some.values()
        ):
            raise InputError("Rubric weights, prices and rater weights must be finite numbers.")
        if self.rubric and not any(self.rubric.values()):
            raise InputError("The rubric's weights must not all be zero.")
        if min(self.rater_weights.values(), default=0) < 0:
            raise InputError("A rater's weight must not be negative; 0 leaves the rater out.")

    def given_weights(self, data: Judgements) -> FloatArray:
        """One for each rater."""
        names = list(filter(None, data.raters))
        if (self.by_rater or self.rater_weights) and not names:
            raise InputError(f"{data.rows[0].item.where}: no column says who judged. Name it with --column rater=NAME.")
        given = {rater_name(name): weight for name, weight in self.rater_weights.items()}
        if unknown := given.keys() - names:
            known = ", ".join(map(shown, sorted(names)[:20]))
            raise InputError(f"There is no rater {shown(min(unknown))}. The raters include {known}.")
        return np.array([given.get(name, 1.0) for name in data.raters], dtype=float)

    def options(self) -> list[str]:
        """The same rules on a command line."""
        numbers = {"rubric": self.rubric, "cost": self.costs, "rater-weight": self.rater_weights}
        words = [f"--{option}={name}={value:.15g}" for option, some in numbers.items() for name, value in some.items()]
        return words + ["--ties=drop"] * (self.ties == "drop") + ["--by-rater"] * self.by_rater

    def record(self) -> dict[str, object]:
        """The rules that differ from the defaults, for a report."""
        changed = {name: value for name, value in vars(self).items() if value and value != "half"}
        return {name: dict(value) if isinstance(value, Mapping) else value for name, value in changed.items()}
