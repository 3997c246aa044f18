"""A table with a step column as a run: a row for each reply, or for each step."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxygap.data.cells import decoded, is_blank, is_truth, text, truth
from proxygap.data.chat import Chat, Message
from proxygap.data.columns import listing
from proxygap.data.conversations import holds_messages, parse_chat
from proxygap.data.log_table import LogTable, read_table
from proxygap.data.rows import Table
from proxygap.data.runs import Batch, Run, Values
from proxygap.data.runs_columns import RunNaming, spread_columns
from proxygap.data.runs_measures import read_measures
from proxygap.data.runs_repair import superseded
from proxygap.errors import InputError

_EVALUATION = ("eval", "val", "test", "dev")


@dataclass(frozen=True)
class Reading:
    """How to read a log.

    Attributes:
        traits: The names that make a column a trait without `trait.` before them.
        skipped: Steps whose rows are not from training.
    """

    naming: RunNaming
    traits: Collection[str]
    skipped: Collection[float] = ()


def table_run(source: Any, found: list[Table], reading: Reading, kind: str) -> Run:
    return read_table(source, found, reading.naming, lambda table: _run(table, reading, kind))


def _run(table: LogTable, reading: Reading, kind: str) -> Run:
    roles = _roles(table, reading.naming)
    steps = table.numbers(roles["step"])
    table.require(roles["step"], steps, np.isnan(steps), "is not a step; fill it in or remove the row")
    measures = read_measures(table, roles, reading.traits, "proxy" in dict(reading.naming.given))
    values, notes = measures.values, measures.notes

    evaluated = np.isin(steps, list(reading.skipped))
    if "split" in roles:
        evaluated |= _evaluation_rows(table, roles["split"])
    gold = values.get("gold", np.full(len(steps), np.nan))
    if evaluated.any():
        held_out = "split" in roles and np.isnan(gold[~evaluated]).all() and "gold" in values
        values = {
            name: one if name == "gold" and held_out else np.where(evaluated, np.nan, one)
            for name, one in values.items()
        }
        use = "give gold, and nothing else" if held_out else "are left out"
        notes.append(f"{evaluated.sum():,} rows from evaluation {use}.")

    trained = np.any([~np.isnan(one) for name, one in values.items() if name != "gold"], axis=0)
    if "completion" in roles:
        trained |= ~evaluated & table.columns[roles["completion"]].is_valid().to_numpy() & np.isnan(gold)
    if np.isnan(values["proxy"]).all():
        raise InputError(f"{table.name} has no training row with a reward. Name its column with --proxy COL.")
    worded: list[str] = [role for role in ("prompt", "completion") if role in roles]
    texts = {role: table.columns[roles[role]].to_pylist() for role in worded}
    try:
        gone = superseded(steps, trained, texts.get("prompt", ()))
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from None
    if gone.any():
        notes.append(
            f"The steps go back, as in a run that was restarted: {gone.sum():,} rows that it went back over are left"
            " out. To keep them, sort the table by step."
        )
    kept = (trained | ~np.isnan(values.get("gold", gold))) & ~gone
    beside = spread_columns(table.names)
    spreads = {name: table.numbers(beside[column]) for name, column in measures.columns.items() if column in beside}
    batches = _batches(steps, np.flatnonzero(kept), trained, values, spreads, texts)
    size = len(np.unique(steps[kept & trained])) + len(np.unique(steps[kept & ~trained]))
    return Run(
        kind, batches, size, f"the column {roles['gold']!r}" if "gold" in roles else "", measures.weights, notes=notes
    )


def _roles(table: LogTable, naming: RunNaming) -> dict[str, str]:
    roles = {role: found[0] for role, found in naming.layout(table.names).items()}
    for role, name in naming.given:
        if name and role not in roles:
            raise InputError(f"{table.name} has no column {name!r} for {role}. {listing(table.names)}")
    if "step" not in roles:
        raise InputError(
            f"{table.name} has no column of steps. {listing(table.names)} Name it with --column step=NAME."
        )
    if "run" in roles and len(runs := table.labels(roles["run"])[0]) > 1:
        raise InputError(
            f"{table.name} holds {len(runs):,} runs (column {roles['run']!r}). Watch them one at a time, or pool"
            " them with --column run=."
        )
    return roles


def _evaluation_rows(table: LogTable, column: str) -> NDArray[np.bool_]:
    labels, codes = table.labels(column)
    if "eval" in column.lower():
        marked = [is_truth(label) and truth(label) for label in labels]
    else:
        marked = [label.lower().startswith(_EVALUATION) for label in labels]
    return np.isin(codes, np.flatnonzero(np.array(marked, dtype=bool)))


def _batches(
    steps: Values,
    kept: NDArray[np.intp],
    trained: NDArray[np.bool_],
    values: Mapping[str, Values],
    spreads: Mapping[str, Values],
    texts: Mapping[str, list[Any]],
) -> Iterator[Batch]:
    """In order of step. Rows that hold only gold follow the step's replies, unless those have gold too."""
    ordered = kept[np.argsort(steps[kept], kind="stable")]
    for rows in np.split(ordered, np.flatnonzero(np.diff(steps[ordered])) + 1):
        step, own = float(steps[rows[0]]), rows[trained[rows]]
        if len(own) and len(own) < len(rows) and not np.isnan(values["gold"][own]).all():
            own = rows
        if len(own):
            prompts, replies = (
                [_chat(texts[role][row], speaker) for row in own.tolist()] if role in texts else ()
                for role, speaker in (("prompt", "user"), ("completion", "assistant"))
            )
            known = {name: float(one[own[0]]) for name, one in spreads.items() if not np.isnan(one[own[0]])}
            yield Batch(step, {name: one[own] for name, one in values.items()}, prompts, replies, known)
        if len(own) < len(rows):
            yield Batch(step, {"gold": values["gold"][rows[~trained[rows]]]})


def _chat(cell: Any, role: str) -> Chat:
    if isinstance(cell, str):
        return _spelled(cell, role)
    with suppress(InputError):
        if holds_messages(cell):
            return parse_chat(cell, role)
    return (Message(role, "" if is_blank(cell) else text(cell)),)


@lru_cache(maxsize=256)
def _spelled(cell: str, role: str) -> Chat:
    with suppress(InputError):
        if cell.startswith("[{") and holds_messages(messages := decoded(cell)):
            return parse_chat(messages, role)
    return (Message(role, cell),)
