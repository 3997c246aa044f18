"""What a template takes and gives.

A template makes one problem from seeded draws and a `slip`, which it adds to one step of the working and
carries through. A slip of 0 gives the right answer; other slips give wrong answers of the same form, each
with a working that leads to it. The question must not depend on the slip.
"""

from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple, TypeVar

T = TypeVar("T")

# An answer that sends the generator back for another draw, as does any number below 1.
IMPOSSIBLE = 0

NAMES = ("Ada", "Ben", "Chen", "Dara", "Emil", "Farah", "Gita", "Hugo", "Ines", "Jon", "Kofi", "Lena", "Omar")


class Problem(NamedTuple):
    """`working` has `{}` where the answer goes."""

    question: str
    answer: int | str
    working: str


class Draw:
    """Seeded choices built on `Random.random` alone, the one method that Python keeps stable."""

    def __init__(self, seed: str) -> None:
        self._random = Random(seed).random

    def between(self, low: int, high: int) -> int:
        """An integer from `low` to `high`, both included."""
        return low + int(self._random() * (high - low + 1))

    def pick(self, *options: T) -> T:
        return options[self.between(0, len(options) - 1)]

    def some(self, options: Sequence[T], count: int) -> list[T]:
        """`count` different options in random order."""
        return sorted(options, key=lambda _: self._random())[:count]


Template = Callable[[Draw, int], Problem]


def listed(values: Sequence[object]) -> str:
    """Values as an English list: 1, 2 and 3."""
    return f"{', '.join(map(str, values[:-1]))} and {values[-1]}"
