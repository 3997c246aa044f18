"""Rewrite commands.md and api.md from the code: python docs/generate.py

What stands above `MARK` in each page is written by hand, and is kept.
"""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import MISSING, fields, is_dataclass
from enum import Enum
from importlib import import_module
from itertools import groupby
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from typer.main import get_command

import proxygap
from proxygap.cli.app import app

DOCS = Path(__file__).parent
MARK = "<!-- The rest is generated from the code: python docs/generate.py -->"
WIDTH = 120

# Not exported, but handed to users, or the home of a function's further keywords.
FURTHER = {
    "Results": {
        "Finding": "report.record:Finding",
        "Fixed": "verbs.fix:Fixed",
        "Patch": "rewards.patch:Patch",
        "Alert": "monitor.alert:Alert",
        "Certificate": "control.certificate:Certificate",
    },
    "Further keywords": {
        "Of load, for judges and servers": "rewards.calls.options:CallOptions",
        "Of stress_raters, for the influence game": "verbs.benching.options:Options",
        "Of stress_raters, for bandit": "verbs.stress_surrogates:bandit",
        "Of stress_raters, for trust": "verbs.stress_surrogates:trust",
        "Of stress_raters, for go-no-go": "verbs.stress_surrogates:go_no_go",
    },
}
# An empty list stands for the module's `__all__`.
INTEGRATIONS = {"trl": [], "verl": ["reward_function", "compute_score"], "openrlhf": ["reward_function"], "sb3": []}
# Those that are for users; the rest serve the package or a framework.
METHODS = {
    "Bias": ["from_wordings"],
    "Reward": ["score", "preview", "export"],
    "Report": ["trace", "to_json", "save"],
    "Patch": ["save"],
    "Trace": ["read", "to_arrow"],
    "Monitor": ["alerts", "add_gold"],
    "OccupancyPPO": ["play", "certify"],
    "BatchedEnv": ["reference"],
}


def pages() -> dict[Path, str]:
    """Each page as it should be."""
    bodies = {DOCS / "commands.md": commands(), DOCS / "api.md": api()}
    return {
        path: path.read_text("utf-8").partition(MARK)[0] + "\n\n".join([MARK, *filter(None, blocks)]) + "\n"
        for path, blocks in bodies.items()
    }


def commands() -> Iterator[str]:
    """Commands that run one function share a section, and so do the options that come as one dataclass."""
    alike: dict[Callable[..., Any], dict[str, Any]] = {}
    for name, command in leaves(get_command(app)):
        alike.setdefault(inspect.unwrap(command.callback), {})[name] = command
    shared: dict[str, str] = {}
    for function, named in alike.items():
        name, command = next(iter(named.items()))
        about = escaped(command.help)
        if len(named) > 1:
            name = name.rpartition(" ")[0]
            about = table(["SCENARIO", "Tests"], ([f"`{n.split()[-1]}`", escaped(c.help)] for n, c in named.items()))
        groups, own = option_groups(function), command.params
        for title, members in groups.items():
            shared[title] = option_table(command, [one for one in own if one.name in members])
            own = [one for one in own if one.name not in members]
        needed = [spelling(command, one) for one in own if one.required or one.param_type_name == "argument"]
        usage = " ".join(["proxygap", name, *["SCENARIO"] * (len(named) > 1), *needed])
        links = ", ".join(f"[{title.lower()}](#{title.lower().replace(' ', '-')})" for title in groups)
        yield from (f"## {name}", f"```text\n{usage}\n```", about, option_table(command, own))
        yield links and f"Also: {links}."
    for title, options in sorted(shared.items()):
        yield from (f"## {title}", options)


def leaves(group: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    for name, command in group.commands.items():
        yield from leaves(command, f"{path}{name} ") if hasattr(command, "commands") else [(path + name, command)]


def option_groups(function: Callable[..., Any]) -> dict[str, set[str]]:
    """The names that each dataclass among the parameters declares, and each that it inherits from."""
    annotations = [one for one in inspect.get_annotations(function).values() if is_dataclass(one)]
    classes = [base for one in annotations for base in reversed(one.__mro__[:-1])]  # type: ignore[union-attr]
    return {f"{one.__name__.removesuffix('Options')} options": set(inspect.get_annotations(one)) for one in classes}


def option_table(command: Any, options: list[Any]) -> str:
    panels = list(dict.fromkeys([None, *(one.rich_help_panel for one in options)]))
    ordered = sorted(options, key=lambda one: panels.index(one.rich_help_panel))
    rows: list[list[str]] = []
    for panel, members in groupby(ordered, lambda one: one.rich_help_panel):
        if panel and rows:
            rows.append([f"**{panel}**", "", ""])
        rows += [[f"`{spelling(command, one)}`", option_default(one), escaped(one.help or "")] for one in members]
    return table(["Option", "Default", "Meaning"], rows)


def spelling(command: Any, option: Any) -> str:
    kind = inspect.signature(command.callback).parameters[option.name].annotation
    plain = "N" if get_args(kind)[0] in (int, int | None) else option.name.split("_")[-1].upper()
    value = option.metavar or "|".join(choices(kind)) or plain
    if option.param_type_name == "argument":
        return value if option.required or value.startswith("[") else f"[{value}]"
    if option.is_flag:
        return ", ".join([*option.opts, *option.secondary_opts])
    return f"{option.opts[0]} {value}{' ...' * option.multiple}"


def option_default(option: Any) -> str:
    if isinstance(option.show_default, str):
        return escaped(option.show_default)
    if isinstance(option.default, bool):
        return f"`{(option.opts if option.default else option.secondary_opts)[0]}`" if option.secondary_opts else ""
    return "required" if option.required else "" if option.default is None else str(option.default)


def choices(kind: Any) -> list[str]:
    """The values of a `Literal` or an `Enum`, wherever it is in an annotation."""
    if get_origin(kind) is Literal:
        return list(get_args(kind))
    if isinstance(kind, type) and issubclass(kind, Enum):
        return [member.value for member in kind]
    return [choice for inner in get_args(kind) for choice in choices(inner)]


def api() -> Iterator[str]:
    public = {name: getattr(proxygap, name) for name in proxygap.__all__}
    errors = {name: one for name, one in public.items() if isinstance(one, type) and issubclass(one, Exception)}
    sections: dict[str, dict[str, Any]] = {
        "Functions": {name: one for name, one in public.items() if inspect.isfunction(one)},
        "Classes": {name: one for name, one in public.items() if isinstance(one, type) and name not in errors},
    }
    for title, homes in FURTHER.items():
        sections[title] = {name: resolve_name(f"proxygap.{home}") for name, home in homes.items()}
    for name, listed in INTEGRATIONS.items():
        module = import_module(f"proxygap.integrations.{name}")
        sections[module.__name__] = {f"{name}.{one}": getattr(module, one) for one in listed or module.__all__}
    for title, members in sections.items():
        yield f"## {title}"
        for name, member in members.items():
            yield from (f"### {name}", *entry(name if name in public else member.__name__, member))
            for method in METHODS.get(member.__name__, ()):
                yield from entry(f"{member.__name__}.{method}", getattr(member, method))
    yield "## Errors"
    rows = [
        [f"`{name}`", ", ".join(f"`{base.__name__}`" for base in one.__bases__), escaped(one.__doc__ or "")]
        for name, one in errors.items()
    ]
    yield table(["Error", "Is also", "Meaning"], rows)


def entry(name: str, member: Any) -> Iterator[str]:
    """The signature, and the docstring with its `Args:` or `Attributes:` as a list."""
    yield f"```text\n{signature(name, member)}\n```"
    for block in inspect.cleandoc(member.__doc__ or "").split("\n\n"):
        heading, _, lines = block.partition("\n")
        if heading not in ("Args:", "Attributes:"):
            yield wrapped(escaped(block))
            continue
        described = (line.partition(": ") for line in re.split(r"\n(?=\S)", textwrap.dedent(lines)))
        items = (f"- `{names.replace(', ', '`, `')}`: {escaped(text)}" for names, _, text in described)
        yield "\n".join(wrapped(item, "  ") for item in items)


def signature(name: str, member: Any) -> str:
    """Without annotations, whose text depends on the versions of Python and NumPy."""
    if isinstance(member, property) or inspect.isabstract(member):
        return name
    if isinstance(member, type) and issubclass(member, BaseModel):
        return wrapped(f"{name}: {', '.join(member.model_fields)}", "    ")
    whole = inspect.signature(member)
    made = {f.name: f.default_factory for f in fields(member)} if is_dataclass(member) else {}
    parameters = []
    for one in whole.parameters.values():
        make = made.get(one.name, MISSING)
        default = one.default if make is MISSING else make()
        shown = default if default is one.empty else _Shown(default)
        parameters += [one.replace(annotation=one.empty, default=shown)] * (one.name != "self")
    result = whole.return_annotation
    ours = isinstance(result, type) and result.__module__.startswith("proxygap")
    returns = f"->{result.__name__}" if ours else ""
    return wrapped(f"{name}{inspect.Signature(parameters)}{returns}", "    ").replace(")->", ") -> ")


class _Shown:
    """A default as one would type it, since a function's own repr holds its address."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __repr__(self) -> str:
        if is_dataclass(self.value):
            return f"{type(self.value).__name__}()"
        return "..." if callable(self.value) else repr(self.value).replace("'", '"')


def table(head: list[str], rows: Iterable[list[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in [head, *rows]]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def escaped(text: str) -> str:
    """On one line, with Markdown's own characters made plain outside code."""
    return re.sub(r"(`[^`]*`)|([*<])", lambda found: found[1] or f"\\{found[2]}", " ".join(text.split()))


def wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, "utf-8", newline="\n")
