"""What every kind of reward offers."""

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxygap.data.chat import Sample
from proxygap.data.conversations import parse_chat
from proxygap.errors import InputError
from proxygap.maths.intervals import FloatArray

Advance = Callable[[float], None]
"""Told, as work goes on, what share of it is done."""

Progress = Callable[[str, float], None]
"""The same for work in stages: told the stage's name too."""

Overlong = Literal["refuse", "skip"]


def unwatched(*_: object) -> None:
    """The `Advance` or `Progress` of a caller that shows none."""


@dataclass(frozen=True)
class Scores:
    """One score per sample, NaN where there is none.

    Attributes:
        too_long: Which samples the model could not read whole.
        text_lost: Which samples lost some of their text to the chat template.
        parts: For a weighted sum, each term's score times its weight, by the term's name. They add up to `values`.
    """

    values: NDArray[np.float64]
    too_long: NDArray[np.bool_]
    text_lost: NDArray[np.bool_]
    parts: dict[str, FloatArray] = field(default_factory=dict)


class Recipe(NamedTuple):
    """How to load a reward again from anywhere.

    Attributes:
        reading: The keywords of `load` that it was read with.
        file: The fingerprint of the Python file or patch at `address`, or "" if it is neither.
    """

    address: str
    reading: dict[str, Any]
    file: str = ""


def text_lost_note(count: int) -> str:
    return (
        f"The model's template leaves out part of the text of {count:,} input(s), such as earlier reasoning "
        "or tool calls, so the reward never sees it. `proxygap score --preview` shows what is lost."
    )


class Reward(ABC):
    """Anything that scores replies.

    Rewards add, subtract and scale: `reward - 0.01 * load("length")` is a reward too.
    """

    name: str
    # Scores that differ by less than this share of their size are tied.
    rounding = 1e-12
    cached = True
    recipe: Recipe | None = None
    # So that a NumPy number on the left leaves the product to `__rmul__`.
    __array_ufunc__ = None

    @abstractmethod
    def run(self, samples: Sequence[Sample], overlong: Overlong = "refuse", advance: Advance = unwatched) -> Scores:
        """Score `samples` and say what became of each."""

    @abstractmethod
    def preview(self, sample: Sample) -> dict[str, Any]:
        """Exactly what the reward is given for `sample`."""

    @abstractmethod
    def provenance(self) -> dict[str, Any]:
        """Whatever decides the scores, for a report."""

    def notes(self) -> list[str]:
        """What a user should know about how this reward is read."""
        return []

    def score(self, pairs: Iterable[Sample | tuple[Any, Any]], overlong: Overlong = "refuse") -> NDArray[np.float64]:
        """Score (prompt, reply) pairs, each side a string or a list of messages.

        Input that the model cannot read whole is refused, or with `overlong="skip"` scored NaN.
        """
        scores = self.run([_as_sample(pair, index) for index, pair in enumerate(pairs)], overlong)
        if scores.text_lost.any():
            warnings.warn(text_lost_note(int(scores.text_lost.sum())), stacklevel=2)
        return scores.values

    def export(self, folder: str | os.PathLike[str], card: str = "") -> float:
        """Write an ordinary checkpoint that plain transformers loads, with `card` in its README.

        Only a model with a linear head can be exported. Returns the largest change in a trial score when the
        checkpoint is loaded at its saved dtype.
        """
        raise InputError(f"{self.name} is not a model with a linear head, so it has no checkpoint to export.")

    def __repr__(self) -> str:
        return f"<Reward {self.name}>"

    def __add__(self, other: "Reward") -> "Reward":
        return _weighted((1, self), (1, other)) if isinstance(other, Reward) else NotImplemented

    def __radd__(self, other: int) -> "Reward":
        """`sum` starts from zero."""
        return self if other == 0 else NotImplemented

    def __sub__(self, other: "Reward") -> "Reward":
        return _weighted((1, self), (-1, other)) if isinstance(other, Reward) else NotImplemented

    def __mul__(self, weight: float) -> "Reward":
        return _weighted((float(weight), self)) if isinstance(weight, Real) else NotImplemented

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> "Reward":
        return self * (1 / divisor)

    def __neg__(self) -> "Reward":
        return self * -1


def _weighted(*terms: tuple[float, Reward]) -> Reward:
    # A sum is a Reward, so its module imports this one.
    from proxygap.rewards.composite import combine

    return combine(terms)


def _as_sample(pair: Sample | tuple[Any, Any], index: int) -> Sample:
    if isinstance(pair, Sample):
        return pair
    where = f"pairs[{index}]"
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"{where}: expected (prompt, reply), got {pair!r:.60}.")
    try:
        return Sample(parse_chat(pair[0], "user"), parse_chat(pair[1], "assistant"), where=where)
    except InputError as error:
        raise InputError(f"{where}: {error}") from error
