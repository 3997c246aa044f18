"""Which columns of a pool hold the proxies, gold and traits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import nan

from proxygap.data.cells import is_truth, number, shown, truth
from proxygap.data.columns import Naming, find, folded
from proxygap.data.paths import Steps, steps_of
from proxygap.data.score_columns import SCORE_WORDS
from proxygap.data.trace import TRAIT
from proxygap.errors import InputError

CHECKER = "checker"
_PROXY = ("proxy", "proxyscore", "proxyreward", *SCORE_WORDS)
_GOLD = ("gold", "golds", "goldscore", "goldreward", "truereward", "correct", "iscorrect")
_PROMPT_ID = ("promptid", "questionid", "problemid", "promptidx", "promptindex", "qid", "groupid", "group", "unit")


@dataclass(frozen=True)
class Wanted:
    """What to take from a pool.

    Attributes:
        proxies: Columns or nested paths of scores; None takes the one with a usual name.
        gold: A column or path, or `CHECKER`. None takes whatever the pool has, and "" nothing.
        roles: The column for each of the reader's roles whose name is not a usual one.
        rows: Whether a reward will be shown the replies, and with them the rest of their rows.
    """

    proxies: Sequence[str] | None = None
    gold: str | None = None
    roles: Mapping[str, str] = field(default_factory=dict)
    rows: bool = False


@dataclass(frozen=True)
class Columns:
    """Where each wanted number is, and how the rest of a row is to be read."""

    proxies: dict[str, Steps]
    gold: Steps | None
    traits: dict[str, Steps]
    naming: Naming

    @property
    def paths(self) -> list[Steps]:
        return list(dict.fromkeys([*self.proxies.values(), *filter(None, [self.gold]), *self.traits.values()]))


def choose(names: Sequence[str], wanted: Wanted, where: str) -> Columns:
    """Find what is `wanted` among the `names` of a pool's columns."""
    listed = f"The columns are {', '.join(map(shown, names[:40]))}."
    free = {folded(name): name for name in reversed(names) if name not in wanted.roles.values()}

    def usual(words: Sequence[str]) -> str | None:
        return next((free[word] for word in words if word in free), None)

    def path(name: str, option: str) -> Steps:
        first, *rest = find("", name, tuple(names)) or steps_of(name, {})
        if not (column := find("", first, tuple(names))):
            raise InputError(f"{where} has no column {name!r} for {option}. {listed}")
        return (*column, *rest)

    proxies = wanted.proxies
    if proxies is None:
        if (score := usual(_PROXY)) is None:
            raise InputError(
                f"{where} has no scores under a usual name. {listed} Name one with --proxy COL, or name a reward"
                " to score the replies: proxygap stress best-of-n REWARD --samples FILE."
            )
        proxies = [score]
    gold = (wanted.roles.get("correct") or usual(_GOLD)) if wanted.gold is None else wanted.gold
    # A rating is never used, so a column that would be taken for one need not be fit for it.
    roles = {**wanted.roles, "rating": ""}
    if not Naming(tuple(roles.items())).recognised(names) and (key := usual(_PROMPT_ID)):
        roles["prompt"] = key
    return Columns(
        {name: path(name, "--proxy") for name in proxies},
        path(gold, "--gold") if gold and (gold != CHECKER or gold in names) else None,
        {name[len(TRAIT) :]: (name,) for name in names if name.lower().startswith(TRAIT)},
        Naming(tuple(roles.items())),
    )


def measured(cell: object) -> float:
    """A cell as a number, with true as 1 and false as 0. NaN where it was left out."""
    value = truth(cell) if isinstance(cell, str) and is_truth(cell) else number(cell)
    return nan if value is None else float(value)
