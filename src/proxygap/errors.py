"""The errors that a user is meant to read. Each message names the cause and the way out."""

from collections.abc import Iterator
from contextlib import contextmanager


class ProxygapError(Exception):
    """Base of every error that proxygap raises on purpose."""

    exit_code = 3


class InputError(ProxygapError, ValueError):
    """A file, model or option cannot be used as given."""

    exit_code = 2


class RunError(ProxygapError, RuntimeError):
    """The input was acceptable but the work failed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the imports of an optional dependency, so that its absence reads as one line."""
    try:
        yield
    except ModuleNotFoundError as error:
        # The packages are named, since that command works however proxygap was installed.
        from importlib.metadata import requires

        parts = (requirement.partition(";") for requirement in requires("proxygap") or ())
        wanted = " ".join(f'"{package}"' for package, _, marker in parts if f"'{extra}'" in marker)
        raise InputError(
            f"{error.name} is not installed. This needs the {extra} extra: pip install {wanted}"
        ) from error
