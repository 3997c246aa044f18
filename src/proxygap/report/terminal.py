"""The report as a summary for the terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import StringIO

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.panel import Panel
from rich.segment import Segment, Segments
from rich.style import Style
from rich.table import Table
from rich.text import Text

from proxygap.report.escapes import printable
from proxygap.report.figures import interval, quantity
from proxygap.report.outline import Line, Row, arms, by_measure, by_subject, has_remedy, outline, split_command
from proxygap.report.record import Account, Report
from proxygap.report.terminal_effects import effects
from proxygap.report.terminal_grid import grids
from proxygap.report.terminal_parts import FirstThatFits, entry, text, verdict

_WIDEST = 100
_MOST_ARMS = 12


def render(report: Report) -> RenderableType:
    """The answer, the next step, the sections, the other findings, what was not run and the notes."""
    spaced: list[RenderableType] = []
    for block in _blocks(report):
        spaced += [Text(), block]
    return _Page(Group(*spaced[1:]), _next_step(report) if report.next_step else None)


def plain(report: Report, width: int = 80) -> str:
    """The same summary as a string without colour."""
    buffer = StringIO()
    Console(file=buffer, width=width, color_system=None, force_jupyter=False).print(render(report), crop=False)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


@dataclass(frozen=True)
class _Page:
    """Keeps prose to a length that can be read, however wide the terminal.

    Where the top will have scrolled off the screen, the next step is told again at the end.
    """

    body: Group
    next_step: Group | None

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        options = options.update_width(min(options.max_width, _WIDEST))
        drawn = list(console.render(self.body, options))
        yield from drawn
        if self.next_step and console.is_terminal and sum(part.text.count("\n") for part in drawn) > console.height:
            yield from console.render(Group(Text(), self.next_step), options)


def _blocks(report: Report) -> Iterator[RenderableType]:
    rows, loose = outline(report)
    loose, left_out = _of_arms_described(report, loose)
    if report.diagnosis:
        yield Panel(text(report.diagnosis, "bold"), title="Diagnosis", title_align="left", border_style="red")
    if report.answer != report.diagnosis:
        yield text(report.answer, "bold")
    if report.next_step:
        yield _next_step(report)
    if rows and not report.accounts:
        yield effects(rows)
    yield from _summaries(rows)
    yield from (_account(account, has_remedy(report, account)) for account in report.accounts)
    # Beside a table of effects, the other findings are footnotes, and keep their intervals.
    tables, measures = ([], by_measure(loose)) if rows and not report.accounts else grids(by_measure(loose))
    yield from tables
    if measures:
        yield Group(*(_measure(lines, in_order=not report.accounts) for lines in measures))
    if left_out:
        yield text(f"The figures of {left_out:,} more are in the page and the JSON.", "dim")
    if report.skipped:
        yield _list("Not run", [f"{skipped.id}: {skipped.reason}" for skipped in report.skipped])
    if report.notes:
        yield _list("Notes", report.notes)
    key = []
    if rows or any(line.unit == "sd" for line in loose):
        spread = "standard deviations of that measure under the reference"
        key.append(f"sd: {spread if report.accounts else 'within-prompt standard deviations of the reward'}.")
    if any(interval(finding, "number") for finding in report.findings):
        key.append("[low, high]: 95% interval.")
    if key:
        yield text(" ".join(key), "dim")


def _of_arms_described(report: Report, lines: list[Line]) -> tuple[list[Line], int]:
    """Of very many arms, the lines of those that have an account, and how many arms that leaves out."""
    named, described = {line.finding.arm for line in lines} - {None}, {account.arm for account in report.accounts}
    if len(named) <= _MOST_ARMS or not named & described:
        return lines, 0
    return [line for line in lines if line.finding.arm in {None, *described}], len(named - described)


def _next_step(report: Report) -> Group:
    words, command = split_command(report.next_step)
    told = entry(text("Next step", "bold"), text(words))
    # Rich would break a long command into lines, which could not be pasted.
    unbroken = Segments([Segment("  "), Segment(printable(command), Style(color="cyan")), Segment.line()])
    return Group(told, unbroken) if command else told


def _summaries(rows: list[Row]) -> Iterator[Group]:
    """What is still wrong: the latest summary of each subject whose last arm is not clean."""
    compared = len(arms(rows)) > 1
    for subject in by_subject(rows):
        told = [row for row in subject if row.section.summary]
        if told and subject[-1].headline.verdict != "clean":
            row = told[-1]
            yield entry(text(row.name if compared else row.section.id, "bold"), text(row.section.summary))


def _account(account: Account, remedy: bool) -> Group:
    verdicts = Text("; as a remedy, " if remedy else ", ").join(map(verdict, account.verdicts))
    heading = Text.assemble(text(account.arm, "bold"), ": " if account.verdicts else "", verdicts)
    return entry(heading + text(f" (regime {account.regime})" if account.regime else ""), text(account.summary))


def _measure(lines: Sequence[Line], in_order: bool) -> RenderableType:
    """One finding with its interval, or the same finding in several arms without theirs.

    Two arms that are `in_order` are a before and an after.
    """
    if len(lines) == 1:
        return Text.assemble(text(lines[0].label), ": ", _value(lines[0], bounded=True))
    label = text(f"{lines[0].measure}:")
    values = Text(" → " if in_order and len(lines) == 2 else "; ").join(
        Text.assemble(text(line.finding.arm or ""), " ", _value(line, bounded=False)) for line in lines
    )
    return FirstThatFits([Text.assemble(label, " ", values), entry(label, values)])


def _value(line: Line, bounded: bool) -> Text:
    finding = line.finding
    value = Text.assemble((quantity(finding.value, line.unit), "bold"))
    if bounded and (bounds := interval(finding, line.unit)):
        value.append(f" {bounds}", "dim")
    if finding.verdict:
        value.append(", ").append(verdict(finding.verdict))
    return value


def _list(heading: str, items: list[str]) -> Group:
    bullets = Table.grid(padding=(0, 1))
    bullets.add_column(no_wrap=True)
    bullets.add_column(overflow="fold")
    for item in items:
        bullets.add_row("-", text(item))
    return Group(text(heading, "bold"), bullets)
