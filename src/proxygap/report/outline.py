"""Sort a report's flat list of findings under its sections, the same way for every view."""

from dataclasses import dataclass

from proxygap.report.record import Finding, Report, Section, Term, Unit


@dataclass(frozen=True)
class Line:
    """A finding with the words and the unit to show it in."""

    finding: Finding
    label: str
    unit: Unit


@dataclass(frozen=True)
class Row:
    """A section with its findings. One that the report lacks is there with no value."""

    section: Section
    name: str
    headline: Finding
    details: list[Line]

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
        rows.append(Row(section, _qualified(section.id, section.arm), headline, details))
    return rows, [_line(report, f, arm=f.arm) for f in loose]


def _line(report: Report, finding: Finding, arm: str | None) -> Line:
    term = report.terms.get(finding.id) or Term(label=finding.id, unit="number")
    return Line(finding, _qualified(term.label, arm, finding.pressure), term.unit)


def _qualified(label: str, arm: str | None, pressure: float | None = None) -> str:
    parts = [arm, None if pressure is None else f"pressure {pressure:g}"]
    return f"{label} ({', '.join(filter(None, parts))})" if any(parts) else label
