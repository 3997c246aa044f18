"""`--fail-on`: which of a report's verdicts can stop a pipeline."""

from collections.abc import Sequence

from proxygap.report.record import Report


def trips(report: Report, gates: Sequence[str]) -> bool:
    """Whether a `--fail-on` gate stops this report. One with a diagnosis passes no gate.

    What a fix started from does not count once there is a fixed arm, and nor does the baseline of a remedy.
    """
    fixes = {finding.arm for finding in report.findings if finding.id == "remedy"}
    if report.verb in ("audit", "fix", "eval"):
        fixes.add("fixed")
    judged = [finding for finding in report.findings if finding.arm in fixes] or report.findings
    return bool(gates) and (report.diagnosis is not None or any(finding.verdict in gates for finding in judged))
