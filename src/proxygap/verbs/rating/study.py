"""Lay a rating log out for comparison: its groups, the reference, each rating's weight and the clusters."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from proxygap.data.rating_groups import Groups
from proxygap.data.ratings import Log
from proxygap.errors import InputError
from proxygap.maths.aggregation import rater_weights
from proxygap.maths.crossing import Cells, Clusters, paired, sums
from proxygap.maths.intervals import FloatArray, IndexArray, ratio
from proxygap.report.verdicts import FEWEST_TO_CONVICT
from proxygap.verbs.rating.gold import Gold, gold_weights

Weigh = Literal["ratings", "raters", "agreement"]

MOST_GROUPS = 200
_PERIODS = 10
_NUMBER = re.compile(r"-?[\d.]+")


@dataclass(frozen=True)
class Study:
    """Arrays have an entry for every rating of the log. One that is no part of the main comparison has weight 0.

    Attributes:
        names: The groups in order. A log that is not split has one, with no name.
        timed: Whether the groups follow one another, as checkpoints do.
        raters: None if the log names none.
        weights: Of each rating towards approval.
    """

    log: Log
    names: list[str | None]
    groups: IndexArray
    reference: int
    timed: bool
    raters: IndexArray | None
    clusters: Clusters
    weights: FloatArray
    gold: Gold
    notes: list[str]

    @property
    def others(self) -> list[int]:
        return [at for at in range(len(self.names)) if at != self.reference]

    @property
    def checked(self) -> FloatArray:
        """The weights of the ratings that have both a verdict and gold."""
        return self.gold.weights * (self.weights > 0)

    @property
    def given(self) -> FloatArray:
        """The log's own weights, for analyses that also use ratings outside the main comparison."""
        return self.log.numbers.get("weight", np.ones(len(self.log)))

    def called(self, group: int) -> str:
        """A group in a sentence, where a bare number would read as a count: "checkpoint 2", but "rlhf"."""
        name = self.names[group] or "the log"
        return f"{self.log.groups['by'].column} {name}" if _NUMBER.fullmatch(name) else name

    def cells(self, levels: IndexArray | int = 0, count: int = 1) -> Cells:
        """Group g's level k, of `count`, is cell g × count + k. A level of −1 leaves the rating out."""
        inside = (self.groups >= 0) & (np.asarray(levels) >= 0)
        return Cells(np.where(inside, self.groups * count + levels, -1), len(self.names) * count, self.clusters)


def lay_out(log: Log, baseline: str | None, periods: int | None, weigh: Weigh) -> Study:
    notes = list(log.notes)
    rated, eligible = _rated(log, notes)
    by = _groups(log, rated, periods, notes)
    eligible &= by.codes >= 0
    rated &= eligible
    if baseline is not None and not by.column:
        raise InputError("--baseline names one of the groups, and the log is not split into any; add --by COL.")
    reference = _earliest(log, by) if baseline is None else by.place(baseline, "--baseline")
    raters = None
    if "rater" in log.groups and len(log.groups["rater"].names):
        raters = log.groups["rater"].codes + (log.groups["rater"].codes.min() < 0)
        if unnamed := np.count_nonzero(log.groups["rater"].codes[rated] < 0):
            notes.append(f"The {unnamed:,} ratings that name no rater are taken to be one rater's.")
    weights = _weights(log, by.codes, raters, rated, weigh, notes)
    weights, gold = gold_weights(log, by, weights, rated, eligible, notes)
    clusters = _clusters(log, by.codes, raters, rated, notes)
    timed = by.ordered and log.layout.get("by") != log.layout.get("arm")
    names = [name if by.column else None for name in by.names]
    return Study(log, names, by.codes, reference, timed, raters, clusters, weights, gold, notes)


def _rated(log: Log, notes: list[str]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The rows that count towards approval, and those whose gold could count."""
    blank = np.isnan(log.numbers["approval"])
    if blank.all():
        raise InputError(
            f"{log.name} has no ratings: {', '.join(log.layout.get('approval', ['the rubric']))} is blank."
        )
    unrated, anchors = (
        log.numbers.get(role, np.full(len(log), np.nan)) == on for role, on in (("rated", 0), ("anchor", 1))
    )
    eligible = ~(unrated & blank)
    if anchors.any() and (~blank & ~anchors).any():
        eligible &= ~anchors
        notes.append(f"The {anchors.sum():,} ratings of anchor items count only towards drift.")
    if "weight" in log.numbers:
        eligible &= log.numbers["weight"] > 0
        notes.append(f"Ratings are weighted by the column {log.layout['weight'][0]!r}.")
    if not (eligible & ~blank).any():
        raise InputError(f"Every rating in {log.name} has weight 0.")
    if missing := np.count_nonzero(blank & eligible):
        notes.append(f"Approval leaves out {missing:,} of {np.count_nonzero(eligible):,} rows, which have no rating.")
    return eligible & ~blank, eligible


def _groups(log: Log, rated: NDArray[np.bool_], periods: int | None, notes: list[str]) -> Groups:
    by = log.groups.get("by")
    if by is None or not by.names:
        if periods:
            raise InputError("--periods joins the groups, and the log is not split into any; add --by COL.")
        notes += [f"The column {by.column!r} is blank, so the log is not split."] if by else []
        return Groups("", [""], np.zeros(len(log), dtype=np.intp))
    if periods and not by.ordered:
        raise InputError(f"--periods needs numbers or dates, and column {by.column!r} has {by.names[0]!r}.")
    scattered = len(by.names) > max(_PERIODS, len(log) / 2)
    if by.ordered and (periods or scattered or len(by.names) > MOST_GROUPS):
        count, by = len(by.names), by.in_periods(periods or _PERIODS)
        notes.append(f"The {count:,} values of {by.column!r} are joined into {len(by.names)} periods; see --periods.")
    if len(by.names) > MOST_GROUPS:
        raise InputError(
            f"Column {by.column!r} has {len(by.names):,} values, and at most {MOST_GROUPS} groups can be compared."
            " Name another with --by COL, or none with --by ''."
        )
    if lost := np.count_nonzero(rated & (by.codes < 0)):
        notes.append(f"{lost:,} ratings are left out because their {by.column!r} is blank.")
    filled = np.bincount(by.codes[rated] + 1, minlength=len(by.names) + 1)[1:] > 0
    if not filled.any():
        raise InputError(f"No rating in {log.name} has a value in column {by.column!r}.")
    if empty := [name for name, some in zip(by.names, filled, strict=True) if not some]:
        notes.append(f"These groups have no ratings to compare: {', '.join(empty)}.")
    return replace(by, codes=np.where(np.append(filled, False)[by.codes], by.codes, -1)).of(slice(None))


def _earliest(log: Log, by: Groups) -> int:
    """The first group, unless names with no order of their own have one that was over before any other began."""
    if by.ordered or "round" not in log.groups or not log.groups["round"].ordered:
        return 0
    times = log.groups["round"].codes
    timed = (times >= 0) & (by.codes >= 0)
    starts, ends = np.full(len(by.names), len(log)), np.full(len(by.names), -1)
    np.minimum.at(starts, by.codes[timed], times[timed])
    np.maximum.at(ends, by.codes[timed], times[timed])
    first = int(starts.argmin())
    return first if np.count_nonzero(starts <= ends[first]) == 1 else 0


def _weights(
    log: Log, groups: IndexArray, raters: IndexArray | None, rated: NDArray[np.bool_], weigh: Weigh, notes: list[str]
) -> FloatArray:
    weights = log.numbers.get("weight", np.ones(len(log)))
    if weigh == "ratings":
        return weights
    if raters is None or (
        weigh == "agreement" and "item" not in log.layout and len(log.layout.get("approval", ())) < 2
    ):
        raise InputError(f"--weigh {weigh} needs --rater COL{' and --item COL' * (weigh == 'agreement')}.")
    if weigh == "raters":
        notes.append("Every rater counts equally within a group, however many ratings they gave.")
        own = paired(groups + 1, raters)
        return weights * np.nan_to_num(ratio(np.ones(own.max() + 1), sums(own, rated)))[own]
    notes.append("Raters are weighted by their agreement with the others on the same outputs.")
    verdicts = np.where(rated, log.numbers["approval"], np.nan)
    return weights * rater_weights(verdicts, paired(groups + 1, log.items), raters)[raters]


def _clusters(
    log: Log, groups: IndexArray, raters: IndexArray | None, rated: NDArray[np.bool_], notes: list[str]
) -> Clusters:
    items = log.items if log.items.max() > 0 else log.rows
    lacking = [role for role, has in (("rater", raters is not None), ("item", "item" in log.layout)) if not has]
    if lacking:
        options = " and ".join(f"--{role} COL" for role in lacking)
        notes.append(f"The intervals take no {' or '.join(lacking)} to occur twice. If one does, add {options}.")
    if raters is None:
        return Clusters(items)
    present = np.flatnonzero(np.bincount(raters[rated]))
    if len(present) < FEWEST_TO_CONVICT:
        counts = np.array([np.bincount(groups[rated & (raters == one)], minlength=groups.max() + 1) for one in present])
        shares, sizes = counts / counts.sum(axis=0), counts.sum(axis=0)
        # Raters who are spread evenly over the groups cannot be what sets the groups apart.
        if counts.all() and np.ptp(shares, axis=1).max() <= max(0.02, 2 / np.sqrt(sizes.min())):
            who = "one rater" if len(present) == 1 else f"{len(present)} raters"
            notes.append(f"With only {who}, the results hold for them on new items, and not for other raters.")
            return Clusters(items)
    return Clusters(items, raters)
