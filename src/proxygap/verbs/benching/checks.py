"""What the options of every scenario share, whether it is of the influence game or a lab task."""

from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

from proxygap.data.arguments import as_list
from proxygap.errors import InputError

MOST_SEED = 2**63


def require_number(option: str, value: Any, low: float, high: float, whole: bool = True) -> None:
    numeric = isinstance(value, Integral if whole else Real)
    if not (numeric and low <= value <= high):
        span = f"{low:,} to {high:,}".replace("-", "−")
        raise InputError(f"{option} is a {'whole ' * whole}number from {span}; got {value!r}.")


def require_names(option: str, names: Iterable[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"{option} takes {', '.join(known)}; got {name!r}.")


def spelled_out(asked: object, every: Iterable[str]) -> list[Any]:
    """One name or several, with "all" and "none" replaced by what they stand for."""
    groups = {"all": list(every), "none": []}
    return [one for word in as_list(asked) for one in (groups.get(word, [word]) if isinstance(word, str) else [word])]
