"""Values nested in a row, named by a path such as `judgments[0].judgment.scores` or `replies[*].score`."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from proxygap.data.cells import decoded
from proxygap.data.columns import find

Steps = tuple[str, ...]

ABSENT: Any = object()
"""What a path gives where it leads nowhere, as opposed to a null at its end."""


def steps_of(path: str, row: Mapping[str, Any]) -> Steps:
    """A column's own name wins, since it may hold dots."""
    return (path,) if path in row else tuple(re.findall(r"[^.\[\]]+", path)) or (path,)


def spelled(steps: Steps) -> str:
    return steps[0] + "".join(f"[{step}]" if step.isdecimal() or step == "*" else f".{step}" for step in steps[1:])


def value_at(value: Any, steps: Steps) -> Any:
    value = decoded(value)
    if not steps:
        return value
    found = [value_at(value[key], steps[1:]) for key in _keys(value, steps[0])]
    if all(one is ABSENT for one in found):
        return ABSENT
    return [None if one is ABSENT else one for one in found] if steps[0] == "*" else found[0]


def without(value: Any, steps: Steps) -> Any:
    """A copy of `value` that lacks the named field which the path ends in."""
    inner = decoded(value)
    if not steps or not (keys := set(_keys(inner, steps[0]))):
        return value
    if isinstance(inner, list):
        return [without(one, steps[1:]) if at in keys else one for at, one in enumerate(inner)]
    if len(steps) == 1:
        return {key: one for key, one in inner.items() if key not in keys}
    return {key: without(one, steps[1:]) if key in keys else one for key, one in inner.items()}


def fields(value: Any, above: Steps = ()) -> Iterator[tuple[Steps, Any]]:
    """Every named field at any depth, looking into the first element of each list."""
    if isinstance(value, list) and value:
        yield from fields(value[0], (*above, "0"))
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield (*above, key), inner
            yield from fields(inner, (*above, key))


def _keys(value: Any, step: str) -> list[Any]:
    if isinstance(value, Mapping):
        return list(value if step == "*" else find("", step, tuple(value)))
    places = range(len(value)) if isinstance(value, list) else ()
    return [at for at in places if step in ("*", str(at))]
