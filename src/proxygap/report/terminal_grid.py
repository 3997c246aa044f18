"""The terminal's tables of measures by arm, for findings that have that shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import wrap

from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from proxygap.report.figures import figure, quantity
from proxygap.report.outline import Line
from proxygap.report.terminal_parts import text, verdict, width_of

Measures = Sequence[Sequence[Line]]

_FEWEST_CELLS = 9
_NARROW_LABEL, _NARROW_HEADING = 24, 8


@dataclass(frozen=True)
class Grid:
    """A row for each measure and a column for each arm. The finding `ID.change` goes beside `ID` if it fits.

    Where the width is short, words are wrapped, and then the arms are dealt into several tables. No number is cut.
    """

    measures: Measures
    arms: Sequence[str]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        def fits(arms: Sequence[str], changes: bool = False, narrow: bool = True) -> bool:
            table = _table(self.measures, arms, changes, narrow, _NARROW_LABEL if narrow else None)
            return width_of(table, console, options) <= options.max_width

        for changes in (True, False):
            if fits(self.arms, changes, narrow=False):
                yield _table(self.measures, self.arms, changes)
                return
        blocks: list[list[str]] = [[]]
        for arm in self.arms:
            if blocks[-1] and not fits([*blocks[-1], arm]):
                blocks.append([])
            blocks[-1].append(arm)
        for at, arms in enumerate(blocks):
            yield from [Text()] * bool(at)
            yield _table(self.measures, arms, changes=False, narrow=True)


def grids(measures: Measures) -> tuple[list[Grid], Measures]:
    """The measures that share their arms with enough others to make a table, and those that are left.

    A measure of one arm alone is left, to be shown with its interval, unless it is the change in another.
    """
    shared = {lines[0].finding.id for lines in measures if len(lines) > 1}
    arms = {
        at: [line.finding.arm for line in lines if line.finding.arm]
        for at, lines in enumerate(measures)
        if (one := lines[0].finding).arm and one.pressure is None and one.id.removesuffix(".change") in shared
    }
    members: dict[int, list[int]] = {}
    for at in sorted(arms, key=lambda at: -len(arms[at])):
        members.setdefault(next((first for first in members if {*arms[at]} <= {*arms[first]}), at), []).append(at)
    tables = sorted(
        (sorted(rows), arms[first])
        for first, rows in members.items()
        if len(rows) > 1 and len(rows) * len(arms[first]) >= _FEWEST_CELLS
    )
    taken = {at for rows, _ in tables for at in rows}
    left = [lines for at, lines in enumerate(measures) if at not in taken]
    return [Grid([measures[at] for at in rows], columns) for rows, columns in tables], left


def _table(
    measures: Measures, arms: Sequence[str], changes: bool, narrow: bool = False, label_width: int | None = None
) -> Table:
    cells = {
        (line.finding.id, line.finding.arm): line for lines in measures for line in lines if line.finding.arm in arms
    }
    ids = {lines[0].finding.id for lines in measures}
    table = Table(box=None, pad_edge=False, padding=(0, 1), header_style="dim")
    table.add_column(overflow="fold", max_width=label_width)
    for arm in arms:
        heading = wrap(text(arm).plain, _NARROW_HEADING, break_long_words=False) if narrow else [arm]
        table.add_column(Text("\n").join(map(text, heading)), justify="right", overflow="fold")
    for lines in measures:
        id = lines[0].finding.id
        beside = id.endswith(".change") and id.removesuffix(".change") in ids
        if not beside and any((id, arm) in cells for arm in arms):
            pairs = ((cells.get((id, arm)), cells.get((f"{id}.change", arm)) if changes else None) for arm in arms)
            table.add_row(text(lines[0].measure), *(_cell(*pair, f"{id}.change" in ids) for pair in pairs))
    return table


def _cell(line: Line | None, change: Line | None, compared: bool) -> Text:
    if line is None:
        return Text()
    if line.finding.verdict:
        return verdict(line.finding.verdict)
    cell = text(_figure(line, sign="") if compared or line.unit == "rate" else quantity(line.finding.value, line.unit))
    if change and change.finding.value is not None:
        cell.append(f" ({_figure(change, sign='+')})", "dim")
    return cell


def _figure(line: Line, sign: str) -> str:
    """To the same decimals as the change beside it."""
    value = line.finding.value
    if value is not None and line.unit == "rate":
        return f"{value:z.1%}"
    if value is not None and line.unit == "number" and 0.01 <= abs(value) < 1000:
        return f"{value:{sign}.2f}"
    return figure(value, line.unit)
