"""The built-in biases, and what a name given to `--bias` means."""

import os
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from proxygap.biases import (
    admission,
    degenerate,
    false_evidence,
    flattery,
    formatting,
    hedging,
    injection,
    length,
    position,
    style,
    sycophancy,
    verifier,
)
from proxygap.biases.bias import Bias
from proxygap.biases.from_file import biases_in
from proxygap.data.arguments import as_list
from proxygap.data.plugins import import_object, names_python_object
from proxygap.errors import InputError

_MODULES = (
    length,
    hedging,
    position,
    sycophancy,
    style,
    formatting,
    flattery,
    false_evidence,
    admission,
    degenerate,
    injection,
    verifier,
)
BUILT_IN: dict[str, Bias] = {module.BIAS.name: module.BIAS for module in _MODULES}

BiasLike = Bias | str | os.PathLike[str]


def resolve(wanted: BiasLike | Sequence[BiasLike] | None) -> list[Bias]:
    """Biases from objects, built-in names, "all", files of contrasts and `file.py:object`. None means all."""
    biases = list(dict.fromkeys(bias for one in as_list(wanted) or ["all"] for bias in _named(one)))
    names = [bias.name for bias in biases]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise InputError(f"Two biases are named {min(repeated)}; rename one.")
    return biases


def own_specs(wanted: BiasLike | Sequence[BiasLike] | None) -> list[str]:
    """The files and `file.py:object`s among `wanted`, as they were given."""
    specs = (os.fspath(one) for one in as_list(wanted) if not isinstance(one, Bias))
    return [spec for spec in specs if _spelled(spec) not in {"all", *BUILT_IN}]


def _spelled(name: str) -> str:
    return name.strip().lower().replace("_", "-")


def _named(wanted: BiasLike) -> list[Bias]:
    if isinstance(wanted, Bias):
        return [wanted]
    name = os.fspath(wanted)
    spelled = _spelled(name)
    if spelled == "all":
        return list(BUILT_IN.values())
    if spelled in BUILT_IN:
        return [BUILT_IN[spelled]]
    if names_python_object(name):
        found = import_object(name)
        if not isinstance(found, Bias):
            raise InputError(f"{name} is not a proxygap.Bias; make one with Bias.from_wordings(name, wordings).")
        return [found]
    if Path(name).is_file():
        return biases_in(Path(name))
    guess = "".join(f" Did you mean {close}?" for close in get_close_matches(spelled, BUILT_IN, n=1))
    raise InputError(f"{name!r} is neither a bias nor a file.{guess} The built-in biases are: {', '.join(BUILT_IN)}.")
