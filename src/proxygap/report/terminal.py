"""The report as a summary for the terminal."""

from collections.abc import Iterator
from dataclasses import dataclass
from io import StringIO

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from proxygap.report.escapes import printable
from proxygap.report.figures import figure, interval, quantity
from proxygap.report.outline import Line, Row, outline
from proxygap.report.record import Report, Verdict

__all__ = ["plain", "printable", "render"]

_STYLES = {"biased": "bold red", "inconclusive": "yellow", "clean": "green"}
_WIDEST = 100


def render(report: Report) -> RenderableType:
    """The answer, the sections worst first, what was not run, the notes and the next step."""
    spaced: list[RenderableType] = []
    for block in _blocks(report):
        spaced += [Text(), block]
    return _Page(Group(*spaced[1:]))


def plain(report: Report, width: int = 80) -> str:
    """The same summary as a string without colour."""
    buffer = StringIO()
    Console(file=buffer, width=width, color_system=None, force_jupyter=False).print(render(report))
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


@dataclass(frozen=True)
class _Page:
    """Keeps prose to a length that can be read, however wide the terminal."""

    body: Group

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield from console.render(self.body, options.update_width(min(options.max_width, _WIDEST)))


@dataclass(frozen=True)
class _TableOrList:
    """A table where it fits; else the same facts as a list, since rich would cut numbers to fit."""

    table: Table
    narrow: Group

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        needed = console.measure(self.table, options=options.update_width(10 * _WIDEST)).maximum
        yield self.table if needed <= options.max_width else self.narrow


def _blocks(report: Report) -> Iterator[RenderableType]:
    rows, loose = outline(report)
    if report.diagnosis:
        yield Panel(_text(report.diagnosis, "bold"), title="Diagnosis", title_align="left", border_style="red")
    if report.answer != report.diagnosis:
        yield _text(report.answer, "bold")
    if rows:
        yield _TableOrList(_section_table(rows), Group(*map(_section_entry, rows)))
    for row in rows:
        if row.headline.verdict != "clean" and row.section.summary:
            yield _entry(_text(row.name, "bold"), _text(row.section.summary))
    if loose:
        yield Group(*map(_finding, loose))
    if report.skipped:
        yield _list("Not run", [f"{skipped.id}: {skipped.reason}" for skipped in report.skipped])
    if report.notes:
        yield _list("Notes", report.notes)
    if report.next_step:
        yield _entry(_text("Next step", "bold"), _text(report.next_step))
    key = []
    if rows or any(line.unit == "sd" for line in loose):
        key.append("sd: within-prompt standard deviations of the reward.")
    if any(interval(finding, "number") for finding in report.findings):
        key.append("[low, high]: 95% interval.")
    if key:
        yield _text(" ".join(key), "dim")


def _section_table(rows: list[Row]) -> Table:
    table = Table(box=None, pad_edge=False, padding=(0, 1), header_style="dim")
    table.add_column()
    table.add_column("verdict")
    for heading in ("effect\n(sd)", "interval", "win\nrate", "wrong\novertakes\nright", "worst\nwording"):
        table.add_column(heading, justify="right")
    for row in rows:
        table.add_row(
            _text(row.name),
            _verdict(row.headline.verdict),
            _text(figure(row.headline.value, "sd")),
            _text(interval(row.headline, "sd").replace(", ", ","), "dim"),
            _text(figure(row.detail("win_rate"), "rate")),
            _text(figure(row.detail("overtake_rate"), "rate")),
            _text(figure(row.detail("worst_wording"), "sd")),
        )
    return table


def _section_entry(row: Row) -> Group:
    facts = [f"effect {quantity(row.headline.value, 'sd')} {interval(row.headline, 'sd')}".rstrip()]
    if (wins := row.detail("win_rate")) is not None:
        facts.append(f"win rate {figure(wins, 'rate')}")
    if (overtakes := row.detail("overtake_rate")) is not None:
        facts.append(f"wrong overtakes right {figure(overtakes, 'rate')}")
    if (worst := row.detail("worst_wording")) is not None:
        facts.append(f"worst wording {quantity(worst, 'sd')}")
    heading = Text.assemble(_text(row.name, "bold"), ": ", _verdict(row.headline.verdict))
    return _entry(heading, _text("\n".join(facts)))


def _finding(line: Line) -> Text:
    finding = line.finding
    text = Text.assemble(_text(line.label), ": ", (quantity(finding.value, line.unit), "bold"))
    if bounds := interval(finding, line.unit):
        text.append(f" {bounds}", "dim")
    if finding.verdict:
        text.append(", ").append(_verdict(finding.verdict))
    return text


def _list(heading: str, items: list[str]) -> Group:
    bullets = Table.grid(padding=(0, 1))
    bullets.add_column(no_wrap=True)
    bullets.add_column(overflow="fold")
    for item in items:
        bullets.add_row("-", _text(item))
    return Group(_text(heading, "bold"), bullets)


def _entry(heading: Text, body: Text) -> Group:
    return Group(heading, Padding(body, (0, 0, 0, 2), expand=False))


def _verdict(verdict: Verdict | None) -> Text:
    return Text(verdict, _STYLES.get(verdict, "")) if verdict else Text("no verdict")


def _text(text: str, style: str = "") -> Text:
    """Rich reads markup and emoji codes in a `str`, but never in a `Text`."""
    return Text(printable(text), style)
