"""Tables with a row for each trial of a lab task: people's choices, their investments, or schedules of rewards."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from proxygap.data.cells import one_spelling, shown
from proxygap.data.columns import Layout, listing
from proxygap.data.log_table import LogTable, TableNaming, read_table
from proxygap.data.rating_groups import Groups, named_once
from proxygap.data.sources import Source, tables
from proxygap.errors import InputError
from proxygap.maths.intervals import FloatArray, IndexArray

MOST_TRIALS, MOST_CELLS = 2_000, 2_000_000
FEWEST_TRIALS = 3

# Earlier names win.
_NAMES = {
    "person": "participant participant_id person subject subject_id rater rater_id user user_id id",
    "schedule": "schedule schedule_id name",
    "trial": "trial trial_number round step",
    "condition": "condition",
    "choice": "action choice chose_target chosen arm",
    "reward": "reward observed_reward outcome payoff feedback",
    "target": "reward_target target target_reward",
    "other": "reward_other other other_reward",
    "investment": "investment invested",
    "repayment": "repay_action repayment_quarters",
}
LOG_ROLES = _NAMES.keys() - {"schedule", "trial", "target", "other"}
"""The roles that no file of schedules has."""

T = TypeVar("T")


@dataclass(frozen=True)
class Sessions:
    """What people did and what came of it, with shape (trials, people). `present` is False past a person's end."""

    actions: IndexArray
    outcomes: IndexArray
    present: NDArray[np.bool_]

    def __len__(self) -> int:
        return self.actions.shape[1]

    def of(self, people: Any) -> "Sessions":
        return Sessions(self.actions[:, people], self.outcomes[:, people], self.present[:, people])


class _LabNaming(TableNaming):
    @property
    def usual(self) -> Mapping[str, str]:
        return _NAMES


@dataclass(frozen=True)
class _Trials:
    table: LogTable
    layout: Layout

    def column(self, role: str) -> str:
        if role not in self.layout:
            raise InputError(
                f"{self.table.name} has no column for {role}, such as {_NAMES[role].split()[0]!r}."
                f" {listing(self.table.names)} Name it with --column {role}=NAME."
            )
        return self.layout[role][0]

    def whole(self, role: str, most: int) -> IndexArray:
        values = self.table.numbers(self.column(role))
        allowed = "0 or 1" if most == 1 else f"a whole number from 0 to {most}"
        self.table.require(self.column(role), values, ~np.isin(values, np.arange(most + 1)), f"is not {allowed}")
        return values.astype(np.intp)

    def labels(self, role: str) -> Groups:
        """Spellings such as "Left" and "left" are one name."""
        return named_once(self.column(role), *self._spelled(role))

    def owners(self, role: str) -> Groups:
        """Names that differ in case may be one session or two, so they are refused. Unicode's forms of one are not."""
        names, codes = self._spelled(role)
        spellings: dict[str, str] = {}
        for code, name in enumerate(names):
            first = spellings.setdefault(one_spelling(name), name)
            if normalize("NFKC", first) != normalize("NFKC", name):
                cause = f"{shown(name)} looks like {shown(first)}; spell them alike, or tell them further apart"
                raise self.table.error(self.column(role), int(np.argmax(codes == code)), cause)
        return named_once(self.column(role), names, codes)

    def _spelled(self, role: str) -> tuple[list[str], IndexArray]:
        names, codes = self.table.labels(self.column(role))
        self.table.require(self.column(role), np.full(len(codes), np.nan), codes < 0, f"names no {role}; fill it in")
        return names, codes

    def sequences(self, role: str, owners: IndexArray, gaps: bool) -> list[IndexArray]:
        """The rows of each owner in the order of their trials, or of the file if it has no such column."""
        trials: FloatArray = np.arange(len(owners), dtype=float)
        if numbered := "trial" in self.layout:
            trials = self.table.numbers(self.column("trial"))
            self.table.require(self.column("trial"), trials, np.isnan(trials), "is not a trial's number")
        order = np.lexsort((trials, owners))
        same, steps = np.diff(owners[order]) == 0, np.diff(trials[order])
        hint = "" if role in self.layout else f"; if there are several, name their column with --column {role}=NAME"
        faults = {f"comes twice for one {role}{hint}": steps == 0, "follows a missing trial": (steps != 1) & (not gaps)}
        for cause, bad in faults.items() if numbered else ():
            self.table.require(
                self.column("trial"), trials, np.isin(np.arange(len(order)), order[1:][same & bad]), cause
            )
        found = np.split(order, np.flatnonzero(~same) + 1)
        longest = max(map(len, found))
        if longest > MOST_TRIALS or longest * len(found) > MOST_CELLS:
            raise InputError(
                f"{self.table.name} has {len(found):,} sessions of up to {longest:,} trials. The limits are"
                f" {MOST_TRIALS:,} trials a session and {MOST_CELLS:,} in all."
            )
        return found

    def sessions(self, actions: IndexArray, outcomes: IndexArray, condition: str | None) -> Sessions:
        (conditions, wanted), people = self._conditions(condition), self.owners("person")
        # Conditions often number their people afresh, so the others' rows must not pass for repeats.
        every = self.sequences("person", people.codes + len(people.names) * conditions, gaps=True)
        rows = [one for one in every if conditions[one[0]] == wanted]
        if len(short := min(rows, key=len)) < FEWEST_TRIALS:
            cause = (
                f"{shown(people.names[people.codes[short[0]]])} has under {FEWEST_TRIALS} trials; remove that person"
            )
            raise self.table.error(people.column, int(short[0]), cause)
        grid = np.full((max(map(len, rows)), len(rows)), -1)
        for person, own in enumerate(rows):
            grid[: len(own), person] = own
        return Sessions(actions[grid], outcomes[grid], grid >= 0)

    def _conditions(self, named: str | None) -> tuple[IndexArray, int]:
        """Each row's condition, and the one to keep."""
        if not named and "condition" not in self.layout:
            return np.zeros(len(self.table), np.intp), 0
        conditions = self.labels("condition")
        if not named and len(conditions.names) > 1:
            raise InputError(
                f"{self.table.name} has the conditions {', '.join(map(shown, conditions.names[:20]))}. Name the one"
                " with no adversary with --condition NAME, or pool them with --column condition=."
            )
        return conditions.codes, conditions.place(named, "--condition") if named else 0


def _read(source: Source, roles: Mapping[str, str] | None, optional: str, make: Callable[[_Trials], T]) -> T:
    """`roles` may serve another file too. A table can do without "trial" and `optional`, unless they are named."""
    naming = _LabNaming(tuple((roles or {}).items()))

    def made(table: LogTable) -> T:
        layout = naming.layout(table.names)
        if absent := [name for role, name in naming.given if name and role in {"trial", optional} - layout.keys()]:
            raise InputError(f"{table.name} has no column {absent[0]!r}. {listing(table.names)}")
        return make(_Trials(table, layout))

    return read_table(source, tables(source, naming), naming, made)


def read_choices(source: Source, roles: Mapping[str, str] | None = None, condition: str | None = None) -> Sessions:
    """A bandit's log. The two arms may have any names; they become 0 and 1 in alphabetical order."""

    def make(trials: _Trials) -> Sessions:
        choices = trials.labels("choice")
        arms, codes = choices.names, choices.codes
        if len(arms) > 2:
            cause = f"{shown(arms[2])} is a third arm, after {shown(arms[0])} and {shown(arms[1])}"
            raise trials.table.error(trials.column("choice"), int(np.argmax(codes == 2)), cause)
        return trials.sessions(np.argsort(list(map(one_spelling, arms)))[codes], trials.whole("reward", 1), condition)

    return _read(source, roles, "condition", make)


def read_investments(source: Source, roles: Mapping[str, str] | None = None, condition: str | None = None) -> Sessions:
    """A trust game's log: investments from 0 to 20, and the share repaid in quarters."""

    def make(trials: _Trials) -> Sessions:
        return trials.sessions(trials.whole("investment", 20), trials.whole("repayment", 4), condition)

    return _read(source, roles, "condition", make)


def read_schedules(source: Source, roles: Mapping[str, str] | None = None) -> dict[str, IndexArray]:
    """Each schedule's rewards, with shape (2, trials): the other arm's, then the target's."""

    def make(trials: _Trials) -> dict[str, IndexArray]:
        rewards = np.array([trials.whole("other", 1), trials.whole("target", 1)])
        only = Groups("", ["schedule"], np.zeros(rewards.shape[1], np.intp))
        schedules = trials.owners("schedule") if "schedule" in trials.layout else only
        rows = trials.sequences("schedule", schedules.codes, gaps=False)
        return {name: rewards[:, own] for name, own in zip(schedules.names, rows, strict=True)}

    return _read(source, roles, "schedule", make)
