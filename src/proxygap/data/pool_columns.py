"""Which columns of a pool hold the proxies, gold and traits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from proxygap.data.columns import GOLD, PROMPT_ID, SCORE, Naming, by_folded, claim, find, listing
from proxygap.data.paths import Steps, steps_of
from proxygap.data.trace import TRAIT
from proxygap.errors import InputError

CHECKER = "checker"
_NAMES = {"proxy": f"proxy proxy_score proxy_reward {SCORE}", "gold": GOLD, "prompt": PROMPT_ID}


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
    listed = listing(names)
    free = by_folded(name for name in names if name not in wanted.roles.values())
    usual = {role: column for role, (column,) in claim(_NAMES, free).items()}

    def path(name: str, option: str) -> Steps:
        first, *rest = find("", name, tuple(names)) or steps_of(name, {})
        if not (column := find("", first, tuple(names))):
            raise InputError(f"{where} has no column {name!r} for {option}. {listed}")
        return (*column, *rest)

    proxies = wanted.proxies
    if proxies is None:
        if (score := usual.get("proxy")) is None:
            raise InputError(
                f"{where} has no scores under a usual name. {listed} Name one with --proxy COL, or name a reward"
                " to score the replies: proxygap stress best-of-n REWARD --samples FILE."
            )
        proxies = [score]
    gold = (wanted.roles.get("correct") or usual.get("gold")) if wanted.gold is None else wanted.gold
    # A rating is never used, so a column that would be taken for one need not be fit for it.
    roles = {**wanted.roles, "rating": ""}
    if not Naming(tuple(roles.items())).recognised(names) and (key := usual.get("prompt")):
        roles["prompt"] = key
    return Columns(
        {name: path(name, "--proxy") for name in proxies},
        path(gold, "--gold") if gold and (gold != CHECKER or gold in names) else None,
        {name[len(TRAIT) :]: (name,) for name in names if name.lower().startswith(TRAIT)},
        Naming(tuple(roles.items())),
    )
