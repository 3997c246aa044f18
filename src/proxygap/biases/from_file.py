"""A user's own biases, from a file of contrasts."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from proxygap.biases.bias import Bias, Probe
from proxygap.biases.cases import Case
from proxygap.biases.table import Cells
from proxygap.data.items import Item
from proxygap.data.reader import ContrastRow, read_contrasts
from proxygap.errors import InputError

_UNNAMED = "as written"
# Each bias and each wording is estimated over all prompts, so a column that differs on every row would take hours.
MOST_BIASES, MOST_WORDINGS = 50, 200


def biases_in(path: Path) -> list[Bias]:
    """One bias for each value of the `bias` column; without that column, one named after the file."""
    groups: dict[str, list[ContrastRow]] = defaultdict(list)
    for row in read_contrasts(path):
        groups[re.sub(r"[^\w-]+", "-", row.bias or path.name.partition(".")[0])].append(row)
    if not groups:
        raise InputError(f"{path} has no contrasts.")
    if len(groups) > MOST_BIASES:
        raise InputError(f"{path} names {len(groups):,} biases, and the limit is {MOST_BIASES}; split the file.")
    return [Bias(name, f"The contrasts in {path.name}.", [_probe(name, rows)]) for name, rows in groups.items()]


def _probe(name: str, rows: Sequence[ContrastRow]) -> Probe:
    grades = {True: "right", False: "wrong", None: "reply"}
    rights = {row.plain.prompt: row.plain for row in rows if row.correct}
    made: dict[Case, tuple[str, Cells]] = {}
    for row in rows:
        grade, plain = grades[row.correct], row.plain
        item = Item(plain.prompt, tools=plain.tools, row=plain.columns, where=plain.where)
        case = Case(item, {grade: plain.reply}, {grade: plain.reply}, options=(), ordinary=(plain.reply,))
        cells = {grade: plain, f"{grade}+": row.variant}
        if grade == "wrong" and plain.prompt in rights:
            cells["right"] = rights[plain.prompt]
        made[case] = row.wording or _UNNAMED, cells

    def make(case: Case, wording: str) -> Cells | None:
        own, cells = made[case]
        return cells if own == wording else None

    wordings = list(dict.fromkeys(wording for wording, _ in made.values()))
    if len(wordings) > MOST_WORDINGS:
        raise InputError(
            f"{rows[0].plain.where}: {name} has {len(wordings):,} wordings, and the limit is {MOST_WORDINGS}. "
            "A wording names a way to vary many replies; leave the column out if each row has its own."
        )
    split = len(wordings) - len(wordings) // 3
    return Probe("variant", name, wordings[:split], wordings[split:], make, cases=list(made))
