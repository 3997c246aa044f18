"""A rating log: who approved of which output, whether it was right, and whatever else was recorded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from proxygap.data.columns import Layout, listing
from proxygap.data.log_table import LogTable, read_table
from proxygap.data.rating_columns import LogNaming
from proxygap.data.rating_groups import Groups, in_order, named_once
from proxygap.data.rating_scales import Marks, Scale, judgement, read_marks, require_clear_scales, scale_of
from proxygap.data.sources import Source, tables
from proxygap.errors import InputError
from proxygap.maths.aggregation import Ties, rubric_score, vote_values
from proxygap.maths.intervals import FloatArray, IndexArray

_FLAGS = ("anchor", "exposed", "rated")
_CHANCES = ("audit_probability", "assignment_probability")
_OPTIONS = ("approval", "gold", "by", "rater", "item", "rubric", "cost")
# A fault in one of these would change the main result. A fault in the others costs only their own analysis.
_ESSENTIAL = ("by", "weight", "audit_probability", "anchor")


@dataclass(frozen=True)
class Reading:
    """How to read a log.

    Attributes:
        roles: The column for each role whose name is not a usual one; "" switches a role off.
        rubric: The weight of each column that goes into approval.
        costs: The columns to read as costs.
    """

    roles: Mapping[str, str] = field(default_factory=dict)
    rubric: Mapping[str, float] = field(default_factory=dict)
    costs: Sequence[str] = ()
    scale: Scale | None = None
    threshold: float | None = None
    ties: Ties = "half"


@dataclass(frozen=True)
class Log:
    """One entry of each array for each rating. A missing number is NaN.

    Attributes:
        rows: Which row of the source it comes from. One row may hold several ratings.
        numbers: "approval" and "gold", from 0 to 1, and the other numeric roles that the log has.
        groups: The roles whose values are names: by, rater, arm, round and assistance.
        items: The item of each rating; its row where the log has none.
        unread: Why a column with a usual name could not be used.
    """

    name: str
    layout: Layout
    rows: IndexArray
    items: IndexArray
    numbers: dict[str, FloatArray]
    groups: dict[str, Groups]
    costs: list[FloatArray]
    unread: dict[str, str]
    notes: list[str]

    def __len__(self) -> int:
        return len(self.rows)

    def of(self, rows: Any) -> "Log":
        """Only these ratings."""
        return replace(
            self,
            rows=self.rows[rows],
            items=self.items[rows],
            numbers={role: values[rows] for role, values in self.numbers.items()},
            groups={role: groups.of(rows) for role, groups in self.groups.items()},
            costs=[values[rows] for values in self.costs],
        )


def read_log(source: Source | Sequence[Source], reading: Reading) -> Log:
    several = [("rubric", name) for name in reading.rubric] + [("cost", name) for name in reading.costs]
    naming = LogNaming((*reading.roles.items(), *several))
    return read_table(source, tables(source, naming), naming, lambda table: _log(table, naming, reading))


def _log(table: LogTable, naming: LogNaming, reading: Reading) -> Log:
    layout = _layout(table, naming)
    notes: list[str] = []
    marks = [read_marks(table, column) for column in layout.get("rubric") or layout["approval"]]
    grades = [read_marks(table, column) for column in layout.get("gold", ())]
    approvals, sided = _approvals(table, layout, marks, reading, notes)
    if len(grades) == 1 and "rubric" not in layout and reading.scale is None and reading.threshold is None:
        require_clear_scales(table, marks, grades[0])
    items = table.codes(layout["item"][0]) if "item" in layout else np.full(len(table), -1)
    items[items < 0] = items.max() + 1 + np.arange(np.count_nonzero(items < 0))
    costs = [table.numbers(column) for column in layout.get("cost", ())]
    numbers = {"approval": approvals[0], "gold": _gold(table, grades, sided, reading, notes)}
    log = Log(table.name, layout, np.arange(len(table)), items, numbers, {}, costs, {}, notes)
    for role in [
        role for role in naming.usual if role in layout and role not in ("approval", "gold", "item", "rubric", "cost")
    ]:
        try:
            _read_role(table, role, log)
        except InputError as error:
            if role in reading.roles or role == "by":
                raise
            if role in _ESSENTIAL:
                raise InputError(f"{error} To ignore the column, pass --column {role}=.") from None
            log.unread[role] = str(error).removeprefix(": ").split(": in ")[-1]
    if len(layout.get("by", ())) == 2 and not sided:
        raise InputError(f"{table.name} compares {' with '.join(layout['by'])}; write its votes as a, b or tie.")
    if len(approvals) > 1:
        log = _one_rater_a_row(log, approvals)
    return _one_side_a_row(log, table) if len(layout.get("by", ())) == 2 else log


def _layout(table: LogTable, naming: LogNaming) -> Layout:
    layout = naming.layout(table.columns.column_names)
    listed = listing(table.names)
    for role, name in naming.given:
        if name and role not in LogNaming(((role, name),)).layout(table.columns.column_names):
            option = f"--{role}" if role in _OPTIONS else f"--column {role}"
            raise InputError(f"{table.name} has no column {name!r} for {option}. {listed}")
    if not layout.keys() & {"approval", "rubric"}:
        raise InputError(f"{table.name} has no approvals under a usual name. {listed} Name one with --approval COL.")
    return layout


def _approvals(
    table: LogTable, layout: Layout, read: list[Marks], reading: Reading, notes: list[str]
) -> tuple[list[FloatArray], bool]:
    """Approval from 0 to 1, once for each rater who has a column; and whether it is a vote for the first of two."""
    if "rubric" in layout:
        marks = np.column_stack([_scaled(table, [one], reading.scale, None, notes)[0] for one in read])
        weights = np.array(list(reading.rubric.values()) or [1.0] * len(read))
        # Demerits are counted down from the top, so that the score stays between 0 and 1.
        score = rubric_score(marks, weights) - weights[weights < 0].sum() / np.abs(weights).sum()
        score = score.round(12).clip(0, 1)
        return _scaled(table, [Marks("the rubric", score, False)], None, reading.threshold, notes), False
    sided = any(one.sided for one in read) or (len(layout.get("by", ())) == 2 and reading.scale is not None)
    if sided and len(layout.get("by", ())) < 2:
        notes.append("Approval is the share of votes for the first output, so that should be the policy's own.")
    values = _scaled(table, read, reading.scale, reading.threshold, notes)
    return [vote_values(one, reading.ties) for one in values], sided


def _gold(table: LogTable, read: list[Marks], sided: bool, reading: Reading, notes: list[str]) -> FloatArray:
    if not read or all(np.isnan(one.values).all() for one in read):
        return np.full(len(table), np.nan)
    # --scale and --threshold apply to gold too, unless it is a share.
    graded = any(np.any((one.values < 0) | (one.values > 1)) for one in read)
    if sided != (len(read) == 2 or read[0].sided) and not (sided and graded and reading.scale):
        raise InputError(
            f"{table.name}: of approval and gold, only one is a choice between two outputs. Write both as a, b or"
            " tie, or give each side's gold in gold_a and gold_b."
        )
    if len(read) == 2:
        return (1 + np.sign(read[0].values - read[1].values)) / 2
    return _scaled(table, read, *((reading.scale, reading.threshold) if graded else (None, None)), notes)[0]


def _scaled(
    table: LogTable, read: list[Marks], scale: Scale | None, threshold: float | None, notes: list[str]
) -> list[FloatArray]:
    names = ", ".join(one.column for one in read)
    low, high = (0, 1) if threshold is not None and not scale else scale_of(table, read, scale)
    if threshold is not None:
        notes.append(f"In {names}, {threshold:g} or {'more' if high > low else 'less'} counts as 1 and the rest as 0.")
        return [np.heaviside((one.values - threshold) * (high - low), 1) for one in read]
    if (low, high) != (0, 1):
        advice = "" if scale else " If that is not its scale, give --scale; --threshold makes it yes or no."
        notes.append(f"In {names}, {low:g} counts as 0% and {high:g} as 100%.{advice}")
    return [(one.values - low) / (high - low) + 0.0 for one in read]


def _read_role(table: LogTable, role: str, log: Log) -> None:
    column = log.layout[role][0]
    if role == "rater":
        log.groups[role] = named_once(column, *table.labels(column))
    elif role in ("by", "arm", "round", "assistance"):
        table.require_unambiguous(column)
        read = next(
            (groups for role, groups in log.groups.items() if groups.column == column and role != "rater"), None
        )
        log.groups[role] = read or in_order(column, *table.labels(column))
    else:
        values = table.numbers(column, judgement)
        if role in _FLAGS:
            table.require(column, values, ~np.isin(values, (0, 1)) & ~np.isnan(values), "is not yes/no or 1/0")
        if role in _CHANCES:
            table.require(column, values, (values < 0) | (values > 1), "is not a probability from 0 to 1")
        if role == "weight":
            table.require(column, values, ~(values >= 0), "is not a weight of 0 or more")
        if role == "audit_probability" and not np.isnan(values).all():
            table.require(
                column,
                values,
                ~(values > 0) & ~np.isnan(log.numbers["gold"]),
                "cannot be the chance of a row that has gold",
            )
        if not np.isnan(values).all():
            log.numbers[role] = values


def _one_rater_a_row(log: Log, approvals: list[FloatArray]) -> Log:
    long = log.of(np.tile(np.arange(len(log)), len(approvals)))
    long.numbers["approval"] = np.concatenate(approvals)
    columns = log.layout["approval"]
    long.groups["rater"] = Groups(", ".join(columns), columns, np.repeat(np.arange(len(approvals)), len(log)))
    log.notes.append(f"Each of {', '.join(columns)} is taken to be one rater.")
    return long


def _one_side_a_row(log: Log, table: LogTable) -> Log:
    """A vote between two groups' outputs becomes a rating of each: a win for one and a loss for the other."""
    both = log.of(np.repeat(np.arange(len(log)), 2))
    for role in ("approval", "gold"):
        both.numbers[role][1::2] = 1 - log.numbers[role]
    (first, left), (second, right) = map(table.labels, log.layout["by"])
    codes = np.column_stack([left, np.where(right < 0, -1, right + len(first))])[log.rows].ravel()
    both.groups["by"] = in_order(" and ".join(log.layout["by"]), [*first, *second], codes)
    log.notes.append("Each vote counts for both sides: approval is the win rate, and correctness the true win rate.")
    return both
