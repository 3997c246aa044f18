"""Arguments of the Python API that take one value or several."""

from collections.abc import Iterable
from typing import Any


def as_list(given: object) -> list[Any]:
    """Nothing for None, the members of a collection, and otherwise the one value. A string is one value."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(given)
    return [] if given is None else [given]
