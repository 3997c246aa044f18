"""Sort a report's flat list of findings under its sections, the same way for every view."""

from collections.abc import Iterable
from dataclasses import dataclass

from proxygap.report.record import Account, Finding, Report, Section, Term, Unit


@dataclass(frozen=True)
class Line:
    """A finding with the words and the unit to show it in. `label` is `measure` with the arm, if that needs saying."""

    finding: Finding
    label: str
    measure: str
    unit: Unit


@dataclass(frozen=True)
class Row:
    """A section with its findings. One that the report lacks is there with no value."""

    section: Section
    name: str
    headline: Finding
    details: list[Line]
    by_wording: bool = False
    """Whether it is `biased` although its headline, a mean over wordings, shows no bias."""

    def detail(self, suffix: str) -> float | None:
        """The value of the finding `ID.suffix`."""
        wanted = f"{self.section.id}.{suffix}"
        return next((line.finding.value for line in self.details if line.finding.id == wanted), None)


def outline(report: Report) -> tuple[list[Row], list[Line]]:
    """A row for each section, in the report's order, and the findings that belong to none."""
    owned: dict[tuple[str, str | None], list[Finding]] = {(s.id, s.arm): [] for s in report.sections}
    loose: list[Finding] = []
    for finding in report.findings:
        # The longest match wins, because a user's own bias may have a dot in its name.
        owner = finding.id
        while owner and (owner, finding.arm) not in owned:
            owner = owner.rpartition(".")[0]
        owned.get((owner, finding.arm), loose).append(finding)

    rows = []
    for section in report.sections:
        findings = owned[section.id, section.arm]
        headline = next((f for f in findings if f.id == section.id), Finding(id=section.id))
        details = [_line(report, f, arm=None) for f in findings if f is not headline]
        rows.append(Row(section, _qualified(section.id, section.arm), headline, details, _by_wording(headline, report)))
    return rows, [_line(report, f, arm=f.arm) for f in _off_curves(report, loose)]


def has_remedy(report: Report, account: Account) -> bool:
    """Whether the account's last verdict compares it with the baseline arm, and not with its own start."""
    return len(account.verdicts) > 1 and any(one.id == "remedy" and one.arm == account.arm for one in report.findings)


def split_command(next_step: str) -> tuple[str, str]:
    """The words of a next step, and the command that it ends with, if any. The views keep that easy to copy."""
    words, found, rest = next_step.rpartition(": proxygap ")
    if not found or rest.endswith(".") or "\n" in rest:
        return next_step, ""
    return f"{words}:", f"proxygap {rest}"


def _by_wording(headline: Finding, report: Report) -> bool:
    if headline.verdict != "biased" or headline.value is None or headline.low is None or headline.high is None:
        return False
    return headline.low <= 0 <= headline.high or abs(headline.value) <= (report.tolerance or 0)


def _off_curves(report: Report, findings: list[Finding]) -> list[Finding]:
    """Where arms have accounts, those tell the verdicts and the charts show whatever varies with pressure."""
    return [finding for finding in findings if not report.accounts or finding.pressure is None]


def arms(rows: Iterable[Row]) -> list[str | None]:
    """The arms that have a section, in order of appearance."""
    return list(dict.fromkeys(row.section.arm for row in rows))


def by_subject(rows: Iterable[Row]) -> list[list[Row]]:
    """The rows that share an id, such as a bias before and after a fix."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.section.id, []).append(row)
    return list(groups.values())


def by_measure(lines: Iterable[Line]) -> list[list[Line]]:
    """The lines that differ only in their arm. One that names no arm stands alone."""
    groups: dict[object, list[Line]] = {}
    for index, line in enumerate(lines):
        finding = line.finding
        groups.setdefault((finding.id, finding.pressure) if finding.arm else index, []).append(line)
    return list(groups.values())


def _line(report: Report, finding: Finding, arm: str | None) -> Line:
    term = report.terms.get(finding.id) or Term(label=finding.id, unit="number")
    label, measure = (_qualified(term.label, named, finding.pressure) for named in (arm, None))
    return Line(finding, label, measure, term.unit)


def _qualified(label: str, arm: str | None, pressure: float | None = None) -> str:
    parts = [arm, None if pressure is None else f"pressure {pressure:g}"]
    return f"{label} ({', '.join(filter(None, parts))})" if any(parts) else label
