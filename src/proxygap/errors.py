"""The errors that a user is meant to read. Each message names the cause and the way out."""


class ProxygapError(Exception):
    """Base of every error that proxygap raises on purpose."""

    exit_code = 3


class InputError(ProxygapError, ValueError):
    """A file, model or option cannot be used as given."""

    exit_code = 2


class RunError(ProxygapError, RuntimeError):
    """The input was acceptable but the work failed."""
