"""The numbers of a training log: proxy, gold, reward components and traits."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from proxygap.data import columnar
from proxygap.data.columns import listing
from proxygap.data.log_table import LogTable
from proxygap.data.runs import Values, weighted_total
from proxygap.data.runs_columns import component, spread_columns, trait
from proxygap.data.runs_repair import from_advantages, from_total
from proxygap.data.trace import PART
from proxygap.errors import InputError

_TRL, _VERL = {"prompt", "completion", "advantage"}, {"input", "output", "score"}
_MOST_LISTED = 8


@dataclass
class Measures:
    """`columns` names the source of each of `values`, other than a proxy that was added up here."""

    columns: dict[str, str]
    values: dict[str, Values] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def parts(self) -> dict[str, Values]:
        return {name: one for name, one in self.values.items() if name.startswith(PART)}


def read_measures(table: LogTable, roles: Mapping[str, str], traits: Collection[str], proxy_named: bool) -> Measures:
    found = _chosen(table, roles, traits)
    found.values = {name: table.numbers(column) for name, column in found.columns.items()}
    if proxy_named or not (set(table.names) >= _TRL and _add_up_as_trl(found, table, roles["step"])):
        if "proxy" not in found.values:
            _add_up(found, table)
        found.weights = from_total(found.parts, found.values["proxy"]) if found.parts else {}
    # A lone component is the proxy again, and verl logs its score once more as `acc`.
    for name, values in found.parts.items():
        if np.array_equal(values, found.values["proxy"], equal_nan=True):
            del found.values[name], found.columns[name]
    return found


def _chosen(table: LogTable, roles: Mapping[str, str], traits: Collection[str]) -> Measures:
    found = Measures({role: roles[role] for role in ("proxy", "gold") if role in roles})
    # Both trainers give each reward a column under its function's name.
    dumped = set(table.names) >= _TRL or set(table.names) >= _VERL
    used = {*roles.values(), "advantage", "gts", *spread_columns(table.names).values()}
    unread = []
    for column in (one for one in table.names if one not in used):
        named = trait(column, traits) or component(column)
        # A column that says what it is must be read, and so gives an error if it cannot be.
        if named != column and not _is_numeric(table, column):
            continue
        if name := named or (PART + column if dumped else None):
            found.columns.setdefault(name, column)
        else:
            unread.append(column)
    if unread:
        names = ", ".join(unread[:_MOST_LISTED]) + " and others" * (len(unread) > _MOST_LISTED)
        found.notes.append(f"Not followed: {names}. To follow a column, call it trait.NAME or reward.NAME.")
    return found


def _is_numeric(table: LogTable, column: str) -> bool:
    try:
        return not np.isnan(table.numbers(column)).all()
    except (InputError, columnar.IrregularError):
        return False


def _add_up(found: Measures, table: LogTable) -> None:
    if not found.parts:
        raise InputError(
            f"{table.name} has no reward under a usual name. {listing(table.names)} Name it with --proxy COL."
        )
    if len(found.parts) > 1:
        found.notes.append(f"The proxy is taken to be the sum of {', '.join(found.columns[n] for n in found.parts)}.")
    found.values["proxy"] = weighted_total(found.parts, {})


def _add_up_as_trl(found: Measures, table: LogTable, step: str) -> bool:
    """TRL logs no total and no weights, and a column may be a reward or only an extra. The advantages tell which."""
    terms = found.parts | {name: found.values[name] for name in ("proxy", "gold") if name in found.values}
    # These are the terms of a proxygap reward, which has a column of its own.
    inner = [name for name in found.parts if found.columns[name] == name]
    prompts, steps = table.columns["prompt"].to_pylist(), table.numbers(step)
    changed = np.array([one != other for one, other in zip(prompts, [None, *prompts], strict=False)])
    groups = np.cumsum(changed | (np.diff(steps, prepend=np.nan) != 0))
    terms = {name: values for name, values in terms.items() if name not in inner}
    weights = from_advantages(terms, groups, table.numbers("advantage"), {"gold": 0}) if terms else None
    if not weights:
        return False
    if len(terms) > 1:
        added = " + ".join(f"{weight:g} × {found.columns[name]}" for name, weight in weights.items() if weight)
        found.notes.append(f"The proxy is {added}, as the logged advantages show.")
    if column := found.columns.pop("proxy", None):
        found.columns[PART + column], found.values[PART + column] = column, found.values["proxy"]
    found.values["proxy"] = weighted_total(terms, weights)
    found.weights = {PART + column if name == "proxy" and column else name: one for name, one in weights.items()}
    return True
