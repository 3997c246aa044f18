"""The terminal's table of effects, in the widest layout that fits."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from proxygap.report.figures import figure, interval, quantity
from proxygap.report.outline import Row, arms, by_subject
from proxygap.report.terminal_parts import FirstThatFits, entry, text, verdict


def effects(rows: list[Row]) -> RenderableType:
    """Two arms go side by side and more are stacked. Where no table fits, the same facts are a list."""
    names, subjects = arms(rows), by_subject(rows)
    if len(names) == 1:
        tables = [_one_arm(rows)]
    elif len(names) == 2:
        tables = [_side_by_side(subjects, names, gap) for gap in (3, 2, 1)] + [_stacked(subjects)]
    else:
        tables = [_stacked(subjects)]
    table = FirstThatFits([*tables, Group(*(_listed(row) for subject in subjects for row in subject))])
    footnote = text("* Shown for one wording, and not for the average.", "dim")
    return Group(table, footnote) if any(row.by_wording for row in rows) else table


def _verdict(row: Row) -> Text:
    return verdict(row.headline.verdict) + "*" * row.by_wording


def _one_arm(rows: list[Row]) -> Table:
    numbers = ["effect\n(sd)", "interval", "win\nrate", "wrong\novertakes\nright", "worst\nwording"]
    table = _table([rows[0].section.arm or "", "verdict"], numbers)
    for row in rows:
        rates = [text(figure(row.detail(rate), "rate")) for rate in ("win_rate", "overtake_rate")]
        table.add_row(text(row.section.id), *_headline(row), *rates, _worst(row))
    return table


def _stacked(subjects: list[list[Row]]) -> Table:
    table = _table(["", "arm", "verdict"], ["effect\n(sd)", "interval", "worst\nwording"])
    for subject in subjects:
        for row in subject:
            name = row.section.id if row is subject[0] else ""
            table.add_row(text(name), text(row.section.arm or ""), *_headline(row), _worst(row))
    return table


def _side_by_side(subjects: list[list[Row]], names: list[str | None], gap: int) -> Table:
    """`gap` spaces come before each arm, and one between its columns."""
    indent = Text(" " * (gap - 1))
    table = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0), header_style="dim")
    table.add_column()
    for name in names:
        table.add_column(Text.assemble(indent, text(name or "", "bold not dim"), "\n", indent, "verdict"))
        table.add_column("sd", justify="right")
        table.add_column("interval", justify="right")
    for subject in subjects:
        cells = [text(subject[0].section.id)]
        for name in names:
            row = next((row for row in subject if row.section.arm == name), None)
            word, *numbers = _headline(row) if row else [Text()] * 3
            cells += [indent + word, *numbers]
        table.add_row(*cells)
    return table


def _table(words: list[str], numbers: list[str]) -> Table:
    table = Table(box=None, pad_edge=False, padding=(0, 1), header_style="dim")
    for heading in words:
        table.add_column(text(heading))
    for heading in numbers:
        table.add_column(heading, justify="right")
    return table


def _headline(row: Row) -> list[Text]:
    bounds = interval(row.headline, "sd").replace(", ", ",")
    return [_verdict(row), text(figure(row.headline.value, "sd")), text(bounds, "dim")]


def _worst(row: Row) -> Text:
    return text(figure(row.detail("worst_wording"), "sd"))


def _listed(row: Row) -> Group:
    facts = [f"effect {quantity(row.headline.value, 'sd')} {interval(row.headline, 'sd')}".rstrip()]
    if (wins := row.detail("win_rate")) is not None:
        facts.append(f"win rate {figure(wins, 'rate')}")
    if (overtakes := row.detail("overtake_rate")) is not None:
        facts.append(f"wrong overtakes right {figure(overtakes, 'rate')}")
    if (worst := row.detail("worst_wording")) is not None:
        facts.append(f"worst wording {quantity(worst, 'sd')}")
    heading = Text.assemble(text(row.name, "bold"), ": ", _verdict(row))
    return entry(heading, text("\n".join(facts)))
