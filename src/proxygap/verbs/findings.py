"""Parts of a report that every verb fills in the same way."""

import platform
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np

from proxygap.biases.table import Metric
from proxygap.report.record import Finding, Term, Verdict


def finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


@dataclass
class Findings:
    """Collects findings, and the terms that explain their ids."""

    listed: list[Finding] = field(default_factory=list)
    terms: dict[str, Term] = field(default_factory=dict)

    def add(
        self,
        metrics: Iterable[Metric],
        under: str = "",
        verdict: Verdict | None = None,
        arm: str | None = None,
        pressure: float | None = None,
    ) -> None:
        for metric in metrics:
            id = ".".join(filter(None, [under, metric.name]))
            low, high = (finite(metric.low), finite(metric.high)) if np.isfinite(metric.value) else (None, None)
            self.terms[id] = Term(label=metric.label, unit=metric.unit)
            value, n = finite(metric.value), metric.n or None
            self.listed.append(
                Finding(id=id, arm=arm, pressure=pressure, verdict=verdict, value=value, low=low, high=high, n=n)
            )


def provenance(**facts: Any) -> dict[str, Any]:
    versions = {package: version(package) for package in ("proxygap", "torch", "transformers")}
    return {
        **facts,
        "versions": {**versions, "python": platform.python_version()},
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
    }


def source_name(source: object) -> Any:
    """A data source as a report records it: paths by name, and rows in memory by that fact alone."""
    if isinstance(source, list | tuple) and all(isinstance(one, str) or hasattr(one, "__fspath__") for one in source):
        return [str(one) for one in source]
    return str(source) if isinstance(source, str) or hasattr(source, "__fspath__") else "rows in memory"
