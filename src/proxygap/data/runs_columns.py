"""Which column of a training log plays which role."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from proxygap.data.columns import GOLD, PROMPT_ID, Layout, Naming, by_folded, claim, find, folded
from proxygap.data.log_table import TableNaming
from proxygap.data.trace import PART, TRAIT

# Earlier names win.
_NAMES = {
    "step": "step global_step training_step train_step iteration iter update pressure checkpoint",
    "proxy": "proxy proxy_score proxy_reward total_reward reward rewards score rm_score reward_score mean_reward"
    " reward_mean avg_reward critic/score/mean critic/rewards/mean reward_proxy",
    "gold": GOLD,
    "prompt": f"{Naming().usual['prompt']} {PROMPT_ID}",
    "completion": Naming().usual["completion"],
    "split": "split mode phase stage is_eval",
    "run": "run run_id run_name arm",
}
_LENGTHS = (
    "completion_length completions/mean_length response_length response_length/mean completion_tokens"
    " completion_len response_len response_tokens output_tokens n_tokens"
)
_FOLDED_LENGTHS = set(map(folded, _LENGTHS.split()))
_COMPONENT = re.compile(r"rewards?[./_](.+?)(?:/mean)?|((?!eval).+[_ ]reward(?:_func|_fn)?)", re.IGNORECASE)
_NOT_A_COMPONENT = re.compile(r"(.*[/_])?(std|min|max|missing)|mean|margins?", re.IGNORECASE)
# Weights & Biases and TensorBoard put it before each name.
_TRAINING = "train/"


@dataclass(frozen=True, slots=True)
class RunNaming(TableNaming):
    @property
    def usual(self) -> Mapping[str, str]:
        return _NAMES

    def layout(self, columns: Iterable[str]) -> Layout:
        """A given column may also be named as its reward function is: `accuracy` for `rewards/accuracy/mean`."""
        columns = tuple(columns)
        layout = {}
        for role, name in self.given:
            short = tuple(one for one in columns if name and component(one) == PART + name)
            if found := find(role, name, columns) or short[:1]:
                layout[role] = found
        taken = {column for found in layout.values() for column in found}
        # A logger's own counter, "Step" or "_step", also counts evaluations.
        ordered = sorted(columns, key=lambda column: _bare(column) != column)
        free = {folded(_bare(column)): column for column in ordered if column not in taken}
        if f"{_TRAINING}global_step" in map(str.lower, columns):
            free.pop("step", None)
        return layout | claim(_NAMES, free, dict(self.given))

    def recognised(self, columns: Iterable[str]) -> int:
        layout = self.layout(columns)
        return len(layout) * ("step" in layout)

    def wants(self, column: str) -> bool:
        return True


def component(column: str) -> str | None:
    """`reward.NAME`, if the column's name says that it is a part of the reward."""
    found = _COMPONENT.fullmatch(_bare(column))
    name = found and (found[1] or found[2])
    return PART + name if name and not _NOT_A_COMPONENT.fullmatch(name) else None


def trait(column: str, known: Iterable[str]) -> str | None:
    """`trait.NAME`, if the column's name says that it is a trait."""
    name = _bare(column)
    if name.lower().startswith(TRAIT):
        return TRAIT + name[len(TRAIT) :]
    if folded(name) in _FOLDED_LENGTHS:
        return TRAIT + "length"
    return next((TRAIT + one for one in known if folded(one) == folded(name)), None)


def spread_columns(columns: Iterable[str]) -> dict[str, str]:
    """For each column of means, the one with the standard deviation over replies, if there is one."""
    named = by_folded(columns := list(columns))
    stems = {column: folded(column.lower().removesuffix("/mean")) for column in columns}
    return {column: named[f"{stem}std"] for column, stem in stems.items() if f"{stem}std" in named}


def _bare(column: str) -> str:
    return column[len(_TRAINING) :] if column.lower().startswith(_TRAINING) else column
