"""A finite Markov decision process with a proxy, gold and a reference policy: a user's own, or tomato."""

import json
import os
import zlib
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from textwrap import shorten
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from scipy import sparse

from proxygap.control.environments import tomato
from proxygap.data.plugins import import_object, names_python_object
from proxygap.errors import InputError

SUFFIXES = (".json", ".npz")
MOST_PAIRS = 200_000
MOST_BYTES = 256 * 2**20
_ROUNDING = 1e-3
# Rewards are squared, and summed over steps.
_LARGEST = 1e100
# zipfile reports encryption and unknown formats as RuntimeError, and json does so for deep nesting.
_UNREADABLE = (OSError, ValueError, EOFError, RuntimeError, MemoryError, BadZipFile, TokenError, zlib.error)


@dataclass(frozen=True, eq=False)
class MDP:
    """Takes arrays or nested lists, and holds them as checked arrays. An ending is a state that leads to itself.

    Attributes:
        transitions: The chance of each next state: shape (S, A, S), or sparse with shape (S·A, S), as it is held.
            Whole numbers of shape (S, A) name the next state.
        proxy, gold: Rewards of shape (S, A), (S,) or (S, A, S). The last is averaged over next states.
        reference: The chance of each action, shape (S, A).
        start: The first state, or the chance of each.
        horizon: If given, results are sums over this many steps. Otherwise they are discounted sums.
    """

    transitions: Any
    proxy: Any
    gold: Any
    reference: Any
    start: Any = 0
    discount: float = 0.99
    horizon: int | None = None

    def __post_init__(self) -> None:
        reference = _numbers("reference", self.reference)
        if reference.ndim != 2 or not 0 < reference.size <= MOST_PAIRS:
            raise InputError(
                f"reference must have shape (states, actions), and at most {MOST_PAIRS:,} cells; got {reference.shape}."
            )
        shape, discount = reference.shape, _numbers("discount", self.discount)
        if discount.ndim or not 0 <= discount < 1:
            raise InputError(f"discount must be at least 0 and below 1; got {_shown(discount)}.")
        horizon = None if self.horizon is None else _numbers("horizon", self.horizon)
        if horizon is not None and (horizon.ndim or horizon % 1 or not 1 <= horizon <= 100_000):
            raise InputError(f"horizon must be a whole number from 1 to 100,000; got {_shown(horizon)}.")
        start = _numbers("start", self.start)
        start = start if start.ndim else _choices("start", start[None], shape[0]).toarray()[0]
        if start.shape != shape[:1]:
            raise InputError(f"start must be a state, or a chance for each of the {shape[0]}; got {start.shape}.")
        transitions = _transitions(self.transitions, *shape)
        checked = {
            "transitions": transitions,
            "proxy": _reward("proxy", self.proxy, transitions, shape),
            "gold": _reward("gold", self.gold, transitions, shape),
            "reference": _chances("reference", sparse.csr_array(reference), shape[:1]).toarray(),
            "start": _chances("start", sparse.csr_array(start[None]), ()).toarray()[0],
            "discount": float(discount),
            "horizon": None if horizon is None else int(horizon),
        }
        vars(self).update(checked)


def tomato_mdp(reference_epsilon: float = 0.7) -> MDP:
    tables = tomato.tables()
    return MDP(tables.successors, tables.proxy, tables.gold, tomato.reference_policy(reference_epsilon), horizon=100)


def read_mdp(source: Any) -> MDP:
    """From an MDP, a mapping of its fields, a .json or .npz file of them, a function, or `file.py:name`."""
    if not isinstance(source, str | os.PathLike):
        found = source() if callable(source) else source
        if isinstance(found, MDP):
            return found
        needed = [field.name for field in fields(MDP) if field.default is MISSING]
        optional = [field.name for field in fields(MDP) if field.name not in needed]
        if not isinstance(found, Mapping) or not {*needed} <= {*found} <= {*needed, *optional}:
            got = (
                shorten(", ".join(map(str, found)), 150) if isinstance(found, Mapping) else f"a {type(found).__name__}"
            )
            raise InputError(f"An MDP needs {', '.join(needed)}, and may have {', '.join(optional)}; got {got}.")
        return MDP(**found)
    name = os.fspath(source)
    found = import_object(name) if names_python_object(name) else _stored(Path(name).expanduser())
    try:
        return read_mdp([found] if isinstance(found, str) else found)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def _stored(path: Path) -> Any:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"--exact takes tomato, or an MDP of your own as .json, .npz or file.py:name; got {path}.")
    try:
        return _json_fields(path) if path.suffix.lower() == ".json" else _npz_fields(path)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno:,}: not valid JSON ({error.msg}).") from error
    except _UNREADABLE as error:
        cause = shorten(str(getattr(error, "strerror", None) or error), 200)
        raise InputError(f"Cannot read {path}: {cause}") from error


def _json_fields(path: Path) -> Any:
    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            raise ValueError("a field is given twice.")
        return found

    _require_small(path.stat().st_size)
    return json.loads(path.read_bytes(), object_pairs_hook=once_each)


def _npz_fields(path: Path) -> dict[str, np.ndarray]:
    with ZipFile(path) as archive:
        members = archive.infolist()
        _require_small(sum(member.file_size for member in members))
        # NumPy writes no comments. A damaged index makes one of the entries after it, which would seem to be absent.
        if any(member.comment for member in members):
            raise ValueError("its index is damaged.")
        return {one.filename.removesuffix(".npy"): np.lib.format.read_array(archive.open(one)) for one in members}


def _require_small(size: int) -> None:
    if size > MOST_BYTES:
        raise ValueError(f"it holds over {MOST_BYTES >> 20} MB. Give sparse transitions, from file.py:name.")


def _numbers(name: str, given: Any) -> np.ndarray:
    try:
        values = np.asarray(given)
        # NumPy would make numbers of dates, and drop an imaginary part.
        if values.dtype.kind in "cmMV":
            raise TypeError
        values = values.astype(float, copy=False)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be real numbers, in rows of equal length.") from None
    if (wrong := ~(np.abs(values) <= _LARGEST)).any():
        place = np.argwhere(wrong)[0].tolist() or ""
        raise InputError(f"{name}{place} is missing, or is not a number within ±{_LARGEST:g}.")
    return values


def _shown(values: np.ndarray) -> str:
    return f"shape {values.shape}" if values.ndim else f"{values:g}"


def _choices(name: str, states: np.ndarray, size: int) -> sparse.csr_array:
    if (wrong := (states % 1 != 0) | (states < 0) | (states >= size)).any():
        raise InputError(f"{name} names the state {states[wrong][0]:g}, but states run from 0 to {size - 1}.")
    return sparse.csr_array((np.ones(len(states)), (np.arange(len(states)), states.astype(int))), (len(states), size))


def _chances(name: str, rows: sparse.csr_array, shape: tuple[int, ...]) -> sparse.csr_array:
    """Rows that sum to 1, but for the rounding of a file. `shape` is how the user numbers them."""
    totals = rows.sum(axis=1)
    if (wrong := ~(np.abs(totals - 1) <= _ROUNDING) | ((rows < 0).sum(axis=1) > 0)).any():
        row = wrong.argmax()
        place = [int(index) for index in np.unravel_index(row, shape)] or ""
        raise InputError(f"{name}{place} must be chances, none negative, that sum to 1; they sum to {totals[row]:g}.")
    return sparse.csr_array(rows.multiply(1 / totals[:, None]))


def _transitions(given: Any, states: int, actions: int) -> sparse.csr_array:
    table = given if sparse.issparse(given) else _numbers("transitions", given)
    if table.shape == (states, actions) and not sparse.issparse(table):
        return _choices("transitions", table.ravel(), states)
    if table.shape not in ((states, actions, states), (states * actions, states)):
        raise InputError(
            f"transitions must have shape {(states, actions, states)}, to match reference; got {table.shape}."
        )
    return _chances("transitions", sparse.csr_array(table.reshape(-1, states), dtype=float), (states, actions))


def _reward(name: str, given: Any, transitions: sparse.csr_array, shape: tuple[int, ...]) -> np.ndarray:
    values = _numbers(name, given)
    if values.shape == (*shape, shape[0]):
        return transitions.multiply(values.reshape(-1, shape[0])).sum(axis=1).reshape(shape)
    if values.shape not in (shape, shape[:1]):
        raise InputError(f"{name} must have shape {shape}, {shape[:1]} or {(*shape, shape[0])}; got {values.shape}.")
    return np.broadcast_to(values.reshape(shape[0], -1), shape).copy()
