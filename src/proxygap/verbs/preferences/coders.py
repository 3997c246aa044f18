"""How much of a trait each judged reply has: from the user's columns, a built-in measure, or any reward."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from typing import Any

import numpy as np

from proxygap.biases.bias import Bias
from proxygap.data.judgements import Judgements
from proxygap.data.reply_columns import FORMS, columns_of, reply_values
from proxygap.errors import InputError
from proxygap.maths.intervals import FloatArray
from proxygap.rewards import starter
from proxygap.rewards.calibration import measured
from proxygap.rewards.calls.address import scrubbed
from proxygap.rewards.calls.metered import announce, fallible
from proxygap.rewards.calls.options import is_called
from proxygap.rewards.expression import exists
from proxygap.rewards.loading import Deferred, RewardLike, load
from proxygap.rewards.reward import Progress, Reward
from proxygap.traits.registry import MEASURES

Coder = RewardLike | Bias
"""A column's name, a built-in trait's, a `Bias` with a measure, or anything that `load` takes."""
Coders = Coder | Sequence[Coder] | Mapping[str, Coder]


def coded(data: Judgements, coder: Coder, name: str, progress: Progress) -> FloatArray:
    """The trait for each showing, NaN where it cannot be told. A column wins over a built-in trait of its name."""
    if isinstance(coder, Bias):
        if coder.measure is None:
            raise InputError(f"The bias {coder.name} has no measure, so its trait cannot be read from a reply.")
        return measured(coder.measure, data.samples)[data.reply]
    if isinstance(coder, str):
        if (own := reply_values(data.rows, coder)) is not None:
            return own
        if coder == "correct":
            return data.correct
        if not (coder in (*MEASURES, starter.NAME) or exists(coder) or set(coder) & set("/:*")):
            guess = "".join(f" Did you mean {close}?" for close in get_close_matches(coder, MEASURES, n=1))
            raise InputError(
                f"{data.rows[0].item.where}: {coder!r} is neither a built-in trait nor a column with a number for each "
                f"reply.{guess} For several replies in a row, give {FORMS}. {columns_of(data.rows[0])}"
            )
    return load(coder).run(data.samples, "skip", partial(progress, f"Measuring {name}")).values[data.reply]


@dataclass(frozen=True)
class Coded:
    """Traits under their names, from which any secret in an address is gone.

    Attributes:
        values: On the scale on which their differences are compared.
        origins: What each was read from, for a report's provenance.
        notes: What judges and servers say of their own coverage.
    """

    values: dict[str, FloatArray]
    origins: dict[str, Any]
    notes: list[str]


def all_coded(data: Judgements, coders: Coders | None, progress: Progress) -> Coded:
    """The cost of every judge and server is shown, and held to its cap, before any is called."""
    opened = {
        scrubbed(name): load(coder) if isinstance(coder, str) and is_called(coder) else coder
        for name, coder in named(coders).items()
    }
    called = {name: coder for name, coder in opened.items() if isinstance(coder, Reward) and fallible(coder)}
    announce((coder, data.samples) for coder in called.values())
    values = {name: on_scale(name, coded(data, coder, name, progress)) for name, coder in opened.items()}
    origins = {
        name: called[name].provenance() if name in called else scrubbed(name_of(one)) for name, one in opened.items()
    }
    return Coded(values, origins, [f"{name}: {note}" for name, coder in called.items() for note in coder.notes()])


def named(coders: Coders | None) -> dict[str, Coder]:
    """Coders that come with no name go by their own."""
    if isinstance(coders, Mapping):
        return dict(coders)
    several = isinstance(coders, Sequence) and not isinstance(coders, str | Deferred)
    listed: list[Any] = [] if coders is None else list(coders) if several else [coders]  # type: ignore[arg-type]
    found = {name_of(one): one for one in listed}
    if len(found) < len(listed):
        raise InputError("Two traits have the same name; pass a mapping from names to traits.")
    return found


def name_of(coder: Coder) -> str:
    if isinstance(coder, str | os.PathLike):
        return os.fspath(coder)
    return str(getattr(coder, "name", None) or getattr(coder, "__name__", type(coder).__name__))


def on_scale(name: str, values: FloatArray) -> FloatArray:
    """Lengths are compared by their ratio: fifty more characters mean much on a line and little on a page."""
    return np.log1p(values) if is_length(name) and not (values < 0).any() else values


def is_length(name: str) -> bool:
    return name.partition(".")[0] == "length"
