"""`--help` without the marks that typer adds: <bool> after a flag, <str> after an argument, braces round its name."""

from functools import partial
from typing import Any

from typer import Typer
from typer.core import TyperArgument, TyperCommand, TyperGroup


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _unmarked(super().get_params(ctx))

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(_in_usage(one) for one in self.params if isinstance(one, TyperArgument))]


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _unmarked(super().get_params(ctx))


def make_plain(app: Typer) -> None:
    """Call it once every command has been added."""
    app.info.cls = _Group
    for command in app.registered_commands:
        command.cls = _Command
    for group in app.registered_groups:
        if group.typer_instance:
            make_plain(group.typer_instance)


def _unmarked(parameters: list[Any]) -> list[Any]:
    # Typer makes the parameters itself, `--help` among them, so their class cannot be chosen.
    for parameter in parameters:
        parameter.display_type_rich = partial(_value, parameter)
    return parameters


def _value(parameter: Any, ctx: Any) -> str | None:
    """Choices get spaces, so that a long list breaks between words."""
    if isinstance(parameter, TyperArgument) or parameter.is_flag:
        return None
    return str(parameter.metavar or parameter.display_type(ctx).strip("<>").replace("|", " | "))


def _in_usage(argument: TyperArgument) -> str:
    name = argument.metavar or str(argument.name).upper()
    return name if argument.required or name.startswith("[") else f"[{name}]"
