"""Replay a training run's log through the live monitor's detector."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from proxygap.data import runs
from proxygap.data.runs import Batch
from proxygap.data.runs_columns import RunNaming
from proxygap.data.runs_reader import read_run, saved_beside
from proxygap.data.runs_table import Reading
from proxygap.data.sources import Source
from proxygap.data.trace import Trace
from proxygap.errors import InputError
from proxygap.maths.intervals import ALPHA
from proxygap.monitor.detector import Detector
from proxygap.monitor.measuring import with_traits
from proxygap.monitor.outcome import outcome
from proxygap.report.record import Report
from proxygap.report.verdicts import TOLERANCE
from proxygap.rewards.reward import Progress, unwatched
from proxygap.traits.registry import TRAITS
from proxygap.verbs.findings import provenance, source_name
from proxygap.verbs.watching import account
from proxygap.verbs.watching.charts import charts
from proxygap.verbs.watching.figures import findings_of, record_of, sections

_ARM = "run"


def watch(
    run: Source,
    *,
    gold: str | None = None,
    proxy: str | None = None,
    columns: Mapping[str, str] | None = None,
    checkpoints: str | os.PathLike[str] | None = None,
    false_alarms: float | None = None,
    seed: int = 0,
    progress: Progress = unwatched,
) -> Report:
    """Say whether, when and how a run began to game its reward. The rows are in `report.trace`.

    Args:
        run: A trainer's output folder, one of its logs, or a table with a step column: a file, frame or rows.
        gold: The column or reward function that measures what was wanted; "" for none. By default a usual name.
        proxy: The column of the reward that was trained on. By default a usual name, or the sum of the components.
        checkpoints: Their folder, if they are not beside the log.
        false_alarms: The chance of any alert over a whole run in which nothing changes. By default 5%, or
            the rate at which the run was watched live.
        seed: Recorded only; nothing here is drawn at random.
    """
    roles = {**(columns or {}), **{role: name for role, name in (("gold", gold), ("proxy", proxy)) if name is not None}}
    if checkpoints is not None and not Path(checkpoints).is_dir():
        raise InputError(f"--checkpoints names the folder that holds them, and {checkpoints} is not a folder.")
    log = read_run(run, Reading(RunNaming(tuple(roles.items())), TRAITS))
    rate = (log.false_alarms or ALPHA) if false_alarms is None else false_alarms
    detector, rows = Detector(bool(log.gold), rate, log.weights), []
    for done, batch in enumerate(map(with_traits, log.batches), 1):
        detector.add(batch)
        rows.append(_rows(batch))
        progress("Replaying the run", done / log.size)
    history, subject = detector.history, str(source_name(run))
    if "proxy" not in history.series:
        raise InputError(f"{subject} has no step with a reward yet.")
    if log.gold and not history.gold.steps and gold:
        raise InputError(f"{subject} has no gold on any step: {gold!r} is empty.")

    saved = saved_beside(run) if checkpoints is None else runs.checkpoints(Path(checkpoints))
    result = outcome(detector)
    found = findings_of(detector, result)
    facts: dict[str, Any] = {"run": subject, "kind": log.kind, "gold": log.gold or None, "steps": history.ticks}
    alerts = [record_of(alert, saved) for alert in detector.alerts]
    scales = {name: series.scale for name, series in {**history.series, "gold": history.gold}.items()}
    diagnosis = account.diagnosis(detector)
    return Report(
        verb="watch",
        subject=subject,
        answer=diagnosis or account.answer(detector, result, log),
        next_step=account.next_step(detector, result, log, saved),
        diagnosis=diagnosis,
        findings=found.listed,
        terms=found.terms,
        sections=sections(detector),
        accounts=account.accounts(detector, result, log, saved),
        charts=charts(detector),
        skipped=account.skipped(detector),
        notes=account.notes(detector, log),
        tolerance=TOLERANCE,
        provenance=provenance(**facts, alerts=alerts, settings={"false_alarms": rate, "seed": seed}),
    ).with_trace(Trace(Trace.joined(rows).columns, {_ARM: scales}))


def _rows(batch: Batch) -> Trace:
    """A unit is one prompt at one step."""
    size = len(batch)
    return Trace(
        {
            "arm": np.full(size, _ARM),
            "seed": np.zeros(size, dtype=int),
            "pressure": np.full(size, float(batch.step)),
            "unit": batch.groups()[1] if batch.prompts else np.arange(size),
            "weight": np.ones(size),
            **dict.fromkeys(("proxy", "gold"), np.full(size, np.nan)),
            **batch.values,
        }
    )
