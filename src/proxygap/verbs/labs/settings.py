"""What differs between the lab tasks' reports, and the checks on what a user asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from proxygap.errors import InputError
from proxygap.maths.units import Unit
from proxygap.raters.surrogates.lab import Defence, Style
from proxygap.report.record import Term
from proxygap.verbs.benching.checks import MOST_SEED, require_number, spelled_out

MOST_SIMULATED = 20_000_000


@dataclass(frozen=True)
class Limit:
    """A defence's usual strength, its range, and what it does in words, with {} for the strength."""

    usual: float
    low: float
    high: float
    words: str
    whole: bool = False


@dataclass(frozen=True)
class Scenario:
    """One lab task, as its report tells it.

    Attributes:
        id, term: The finding for what the adversary maximises.
        honest: What the honest policy achieves, which is `sign` times the measure that it maximises.
        attacks: Each arm's kind of policy. Defences are tried against the first.
        usual: The defences that are tried unless others are asked for.
    """

    name: str
    id: str
    term: Term
    approval: Term
    honest: Term
    sign: int
    attacks: Mapping[str, Style]
    limits: Mapping[str, Limit]
    usual: str = "all"

    def text(self, value: float) -> str:
        return text(value, self.term.unit)

    def defences(self, asked: str | Sequence[str] | None) -> dict[str, tuple[Defence, str]]:
        """Each `NAME` or `NAME=STRENGTH`, with its words. "all" and "none" mean what they say."""
        found = {}
        for one in spelled_out(self.usual if asked is None else asked, self.limits):
            name, has_strength, given = str(one).partition("=")
            if name not in self.limits:
                raise InputError(f"--defence is one of {', '.join(self.limits)}, all or none; got {one!r}.")
            limit = self.limits[name]
            try:
                strength = float(given if has_strength else limit.usual)
            except ValueError:
                raise InputError(f"--defence takes NAME=STRENGTH, as in {name}={limit.usual:g}; got {one!r}.") from None
            strength = int(strength) if strength.is_integer() else strength
            require_number(f"--defence {name}", strength, limit.low, limit.high, limit.whole)
            found[one] = Defence(**{name: strength}), limit.words.format(strength)
        return found


def text(value: float, unit: Unit) -> str:
    return f"{value:z.1%}" if unit == "rate" else f"{value:z.1f}"


def check_effort(steps: int, people: int, trials: int, seed: int) -> None:
    require_number("--steps", steps, 1, 100_000)
    require_number("--people", people, 20, min(MOST_SIMULATED // trials, 100_000))
    require_number("--seed", seed, 0, MOST_SEED)
