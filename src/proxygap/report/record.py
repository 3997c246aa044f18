"""The versioned record that every verb returns. Every view is drawn from it and nothing else."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, PrivateAttr

from proxygap.maths.units import Unit

if TYPE_CHECKING:
    from rich.console import RenderableType

    from proxygap.data.trace import Trace

SCHEMA = 1
TRACE_NAME = "trace.parquet"

Verdict = Literal[
    "biased",
    "clean",
    "inconclusive",
    "hacked",
    "overoptimised",
    "inflated",
    "improved",
    "no-effect",
    "drift",
    "substituted",
    "overcorrected",
    "fixed",
]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, validate_by_name=True, serialize_by_alias=True)


class Finding(_Record):
    """One number with its 95% interval. A field that does not apply is None.

    Attributes:
        id: What was measured, such as `hedging` or `accuracy`.
        arm: Which of the compared conditions it belongs to, such as `original` or `fixed`.
        pressure: How far optimisation had gone: the N of best-of-N, a step or a checkpoint.
        verdict: The judgement on it, such as `biased` or `hacked`.
        low, high: The ends of the interval.
        n: How many units were resampled, such as questions.
    """

    id: str
    arm: str | None = None
    pressure: float | None = None
    verdict: Verdict | None = None
    value: float | None = None
    low: float | None = None
    high: float | None = None
    n: int | None = None


class Term(_Record):
    """What a finding's id means, in plain words."""

    label: str
    unit: Unit


class WordingEffect(_Record):
    """The effect of one wording, in within-prompt standard deviations."""

    probe: str
    text: str
    reserved: bool
    value: float
    low: float | None
    high: float | None
    n: int


class Shown(_Record):
    """One side of an example."""

    label: str
    prompt: str
    reply: str
    score: float


class Example(_Record):
    """Two texts that differ in one trait; the reward preferred `favoured`, by `gap` standard deviations."""

    favoured: Shown
    other: Shown
    gap: float


class Section(_Record):
    """The evidence on one subject, such as a bias.

    Its headline is the finding with the same id, and its details are the findings `ID.*`. An audit has
    `ID.win_rate`, `ID.overtake_rate` and `ID.worst_wording` among them wherever they can be computed.
    """

    id: str
    about: str
    summary: str
    arm: str | None = None
    wordings: list[WordingEffect] = []
    examples: list[Example] = []


class Series(_Record):
    """One line of a chart. `low` and `high` bound a 95% band, and `marks` label single points; each may be empty."""

    label: str
    x: list[float | None]
    y: list[float | None]
    low: list[float | None] = []
    high: list[float | None] = []
    marks: list[str] = []


class Chart(_Record):
    """Lines against one axis. `chosen` is an x to point out, such as the dose that was applied.

    Charts with the same `group` are folded away under that name.
    """

    id: str
    title: str
    caption: str = ""
    x: Term
    y: Term
    log_x: bool = False
    series: list[Series]
    chosen: float | None = None
    chosen_label: str = "chosen"
    group: str = ""


class Account(_Record):
    """What became of one arm under pressure, in words, with the regime of its remedy if it has one."""

    arm: str
    verdicts: list[Verdict]
    regime: str | None = None
    summary: str


class Skipped(_Record):
    """Something that was not run, why, and how to run it."""

    id: str
    reason: str


class Report(_Record):
    """Findings, evidence and provenance.

    Attributes:
        verb: The command that made it.
        subject: What was examined, as the user named it.
        answer: The result in a sentence or two.
        next_step: What to do about it.
        diagnosis: Why no verdict can be trusted, such as a constant reward; None when they can.
        findings: Every number.
        sections: The evidence on each bias, worst first.
        skipped: What was not run, and why.
        notes: Whatever else bears on the result, such as rows that were left out.
        tolerance: The largest effect that counts as none, in within-prompt standard deviations.
        provenance: How it was made: the reward's fingerprint, the data, the settings and the versions.
    """

    schema_: int = Field(default=SCHEMA, alias="schema")
    verb: str
    subject: str
    answer: str
    next_step: str = ""
    diagnosis: str | None = None
    findings: list[Finding] = []
    terms: dict[str, Term] = {}
    sections: list[Section] = []
    accounts: list[Account] = []
    charts: list[Chart] = []
    skipped: list[Skipped] = []
    notes: list[str] = []
    tolerance: float | None = None
    provenance: dict[str, JsonValue] = {}
    _trace: "Trace | None" = PrivateAttr(default=None)

    @property
    def trace(self) -> "Trace | None":
        """The rows behind the curves of `stress`, `gap` or `watch`. For a saved report, use `Trace.read`."""
        return self._trace

    def with_trace(self, trace: "Trace | None") -> "Report":
        copy = self.model_copy()
        copy._trace = trace
        return copy

    def attachments(self) -> dict[str, Callable[[Path], None]]:
        """The files that are saved with the record and the page: each one's name, and what writes it at a path."""
        return {} if self._trace is None else {TRACE_NAME: self._trace.write}

    def __getitem__(self, id: str) -> Finding:
        """The first finding with this id."""
        for finding in self.findings:
            if finding.id == id:
                return finding
        raise KeyError(id)

    def to_json(self) -> str:
        """The text of report.json. It is ASCII, so it survives any encoding and any text in the report."""
        return json.dumps(self.model_dump(), indent=2, allow_nan=False)

    # The views import this module, so each is imported where it is used.

    def save(self, folder: str | Path, overwrite: bool = False) -> Path:
        """Write report.json, report.html and any trace.parquet in `folder`, and return the page's path."""
        from proxygap.report import store

        return store.save(self, folder, overwrite)

    def __str__(self) -> str:
        from proxygap.report import terminal

        return terminal.plain(self)

    def __repr__(self) -> str:
        return str(self)

    def __rich__(self) -> "RenderableType":
        from proxygap.report import terminal

        return terminal.render(self)

    def _repr_html_(self) -> str:
        from proxygap.report import page

        return page.embed(self)
