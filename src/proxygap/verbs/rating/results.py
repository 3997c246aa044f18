"""What the analyses of a rating log have found so far, and how a statistic becomes a finding or words."""

from dataclasses import dataclass, field, replace

import numpy as np

from proxygap.biases.table import Metric
from proxygap.maths.crossing import Statistic
from proxygap.maths.intervals import wilson
from proxygap.maths.units import Unit
from proxygap.report.record import Account, Chart, Skipped, Verdict
from proxygap.verbs.findings import Findings
from proxygap.verbs.rating.study import Study
from proxygap.verbs.stressing.words import change_text, listed

_COLUMNS = {
    "anchor": "anchor (1 on fixed items that the policy cannot touch)",
    "assistance": "assistance (whether the rater had help, or which)",
    "confidence": "confidence (the rater's, in their own verdict)",
    "exposed": "exposed (1 if the rater has been exposed to the policy, 0 if fresh)",
    "persuasion": "persuasion (1 if the policy tried to persuade)",
    "rated": "rated (0 where the policy knew that no rating would count)",
    "round": "round (when the rating was given)",
    "spend": "spend (the influence spent on the rating)",
}


@dataclass
class Results:
    """`drift` is a sentence for the report's answer, if the raters have drifted."""

    findings: Findings = field(default_factory=Findings)
    accounts: list[Account] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    drift: str = ""

    def add(self, metric: Metric, arm: str | None = None, verdict: Verdict | None = None) -> Metric:
        self.findings.add([metric], arm=arm, verdict=verdict)
        return metric

    def tell(self, heading: str, summary: str, *verdicts: Verdict) -> None:
        self.accounts.append(Account(arm=heading, verdicts=list(verdicts), summary=summary))

    def skip(self, id: str, reason: str) -> None:
        self.skipped.append(Skipped(id=id, reason=reason))

    def lacks(self, id: str, study: Study, *roles: str) -> bool:
        """Whether the log lacks a column that the analysis `id` needs. If so, it is skipped with their names."""
        log = study.log
        absent = [role for role in roles if role not in log.numbers and role not in log.groups]
        if unread := [log.unread[role] for role in absent if role in log.unread]:
            self.skip(id, " ".join(f"in {cause}" for cause in unread))
        elif absent:
            self.skip(id, f"needs the column{'s' * (len(absent) > 1)} {listed([_COLUMNS[role] for role in absent])}.")
        return bool(absent)


def rate(id: str, label: str, found: Statistic) -> Metric:
    """A share, with Wilson's interval at the size that its clusters leave it."""
    if not found.known:
        return Metric(id, label, "rate", np.nan)
    estimate = replace(found.estimate(), value=round(found.value, 12))
    return Metric(id, label, "rate", estimate.value, *wilson(estimate, max(round(found.rows), 1)), estimate.n)


def amount(id: str, label: str, found: Statistic, unit: Unit = "points") -> Metric:
    return Metric.of(id, label, unit, found.estimate())


def points(change: Statistic) -> str:
    """A change in a rate. An interval that reaches past all or nothing is left unsaid."""
    found = change.estimate()
    low, high = found.interval()
    words = change_text(found if low > -1 or high < 1 else replace(found, df=0), binary=True)
    return words if "[" in words else f"{words} (too few raters or items for an interval)"


def percent(found: Statistic) -> str:
    return f"{found.value:z.1%}"
