"""The arguments that the stress tests share: arms, penalties, targets and limits."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from math import isfinite
from typing import Any, NamedTuple

from proxygap.data.arguments import as_list
from proxygap.data.trace import TRAIT
from proxygap.errors import InputError
from proxygap.rewards.calls.address import scrubbed
from proxygap.rewards.loading import Deferred


class Asked(NamedTuple):
    """A penalty. Its `name` ends in `=COEFFICIENT` if it was written so, or is one of a sweep."""

    name: str
    kind: str
    coefficient: float | None


def by_name(arms: Any) -> dict[str, Any]:
    """Arms under their names. Those that come with none are called as the user called them."""
    if isinstance(arms, Mapping):
        return dict(arms)
    listed = arms if isinstance(arms, list | tuple) and not isinstance(arms, Deferred) else [arms] * (arms is not None)
    named = {}
    for arm in listed:
        own = getattr(arm, "name", None) or getattr(arm, "__name__", type(arm).__name__)
        if (name := scrubbed(os.fspath(arm) if isinstance(arm, str | os.PathLike) else own)) in named:
            raise InputError(f"Two arms are called {name!r}; pass a mapping from names to rewards.")
        named[name] = arm
    return named


def penalties(
    written: str | Sequence[str],
    coefficient: float | Sequence[float],
    kinds: Collection[str],
    usual: Callable[[str], Sequence[float | None]],
) -> list[Asked]:
    """From `--penalty NAME[=COEFFICIENT]`. One that states none gets each `coefficient`, or else its `usual` ones."""
    asked, swept, used = [], as_list(coefficient), False
    for text in as_list(written):
        kind, stated, number = (part.strip() for part in str(text).lower().partition("="))
        if kind not in kinds:
            raise InputError(f"--penalty is one of {', '.join(kinds)}; got {text!r}.")
        if kind.startswith("none"):
            if stated:
                raise InputError(f"--penalty {kind} takes no coefficient.")
            asked.append(Asked(kind, kind, None))
            continue
        try:
            own: Sequence[float | None] = [float(number)] if stated else [*map(float, swept)] or usual(kind)
        except ValueError:
            raise InputError(f"--penalty takes NAME or NAME=COEFFICIENT, as in chi2=0.1; got {text!r}.") from None
        used |= not stated
        for one in own:
            require_positive(f"The coefficient of {kind}", one)
            asked.append(Asked(f"{kind}={one:.12g}" if stated or len(own) > 1 else kind, kind, one))
    if swept and not used:
        raise InputError("--coefficient has no penalty to apply to. Add one, as in --penalty chi2.")
    return asked


def trait_names(target: str | Sequence[str]) -> list[str]:
    return [name.removeprefix(TRAIT) for name in as_list(target)]


def require_arm(baseline: str, arms: Collection[str]) -> None:
    if baseline not in arms:
        names = ("; " if any("," in arm for arm in arms) else ", ").join(arms)
        raise InputError(f"--baseline names an arm, one of {names}; got {baseline!r}.")


def require_positive(option: str, value: float | None) -> None:
    if value is not None and not (isfinite(value) and value > 0):
        raise InputError(f"{option} must be above 0; got {value}.")
