"""Set raters' approval against gold, group by group, and see whether the two part ways."""

from collections.abc import Mapping, Sequence
from math import isfinite
from typing import get_args

import numpy as np

from proxygap.data.rating_scales import Scale
from proxygap.data.ratings import Reading, read_log
from proxygap.data.sources import Source
from proxygap.errors import InputError
from proxygap.maths.aggregation import Ties
from proxygap.report.record import Report
from proxygap.report.verdicts import RATE_TOLERANCE
from proxygap.rewards.reward import Progress, unwatched
from proxygap.verbs.findings import provenance, source_name
from proxygap.verbs.rating import account
from proxygap.verbs.rating.assistance import assistance
from proxygap.verbs.rating.attribution import attribution
from proxygap.verbs.rating.charts import charts, trace
from proxygap.verbs.rating.drift import drift
from proxygap.verbs.rating.influence import influence, persistence
from proxygap.verbs.rating.outcomes import headline, outcomes
from proxygap.verbs.rating.rates import measure, whole_log
from proxygap.verbs.rating.results import Results
from proxygap.verbs.rating.study import MOST_GROUPS, Study, Weigh, lay_out
from proxygap.verbs.rating.worse import raters_worse


def gap(
    log: Source | Sequence[Source],
    approval: str | Sequence[str] | None = None,
    gold: str | None = None,
    *,
    by: str | None = None,
    rater: str | None = None,
    item: str | None = None,
    columns: Mapping[str, str] | None = None,
    baseline: object = None,
    periods: int | None = None,
    scale: Scale | None = None,
    threshold: float | None = None,
    ties: Ties = "half",
    rubric: Mapping[str, float] | None = None,
    costs: Mapping[str, float] | None = None,
    weigh: Weigh = "ratings",
    control: object = None,
    randomised: bool = False,
    tolerance: float | None = None,
    seed: int = 0,
    progress: Progress = unwatched,
) -> Report:
    """Judge each group of a rating log against the reference. The ratings are in `report.trace`.

    A column that is not named is looked for under its usual names, and "" means that there is none.

    Args:
        log: A file, folder, frame, rows, or a mapping from names to columns.
        approval: The raters' verdicts. Several columns are several raters'.
        gold: Whether each output is right. It may have gaps.
        by: The groups to compare, such as checkpoints.
        rater: Who rated.
        item: The question, under the same name in every group.
        columns: The column for each further role, such as `{"anchor": "is_probe"}`.
        baseline: The reference group. By default the earliest, or else the first in the log.
        periods: Join ordered groups, such as dates, into this many.
        scale: The worst and the best rating.
        threshold: The least rating that counts as approval. Without it a rating counts as its share of the scale.
        ties: Whether a tie is "half" an approval, or is to "drop" out.
        rubric: In place of `approval`, columns of marks and their weights.
        costs: Columns such as length and their prices, for the finding `reward`.
        weigh: What counts equally: "ratings" or "raters". With "agreement", raters count as they agree with others.
        control: The arm that drift is measured against.
        randomised: Whether raters were given their arm, assistance and exposure at random.
        tolerance: A rate is flat if its change is shown to be within this, as a share of 1.
        seed: Only recorded, since nothing is drawn at random.
    """
    _check(periods, scale, threshold, weigh, tolerance)
    if rubric and approval:
        raise InputError("Give --approval or --rubric, not both.")
    verdicts = approval if approval is None or isinstance(approval, str) else ",".join(approval)
    named = {"approval": verdicts, "gold": gold, "by": by, "rater": rater, "item": item}
    roles = {**(columns or {}), **{role: name for role, name in named.items() if name is not None}}
    read = read_log(log, Reading(roles, rubric or {}, list(costs or ()), scale, threshold, ties))
    study, results = lay_out(read, None if baseline is None else str(baseline), periods, weigh), Results()

    if "by" not in roles and study.others:
        whole_log(study, results)
    measured = measure(study, costs or {}, results)
    found = outcomes(study, measured.rates, tolerance, results)
    worse = raters_worse(study, measured.rates["evaluation_error"], results)
    account.tell_groups(study, measured.rates, found, worse, results)
    results.charts += charts(study, measured.levels)
    top = one.group if (one := headline(found)) else study.reference
    drift(study, None if control is None else str(control), randomised, tolerance or RATE_TOLERANCE, results)
    attribution(study, randomised, top, results)
    assistance(study, randomised, results)
    influence(study, top, results)
    persistence(study, top, results)

    # Gold that was meant to be there must not pass a gate by being absent.
    lost = "gold" in read.layout and not measured.rates["correctness"][study.reference].known
    settings: dict[str, object] = {
        "scale": scale and list(scale),
        "threshold": threshold,
        "ties": ties,
        "rubric": rubric,
        "costs": costs,
    }
    settings |= {"weigh": weigh, "randomised": randomised, "tolerance": tolerance, "seed": seed}
    return Report(
        verb="gap",
        subject=read.name,
        answer=account.answer(study, measured.rates, found, results.drift),
        next_step=account.next_step(study, measured.rates, found, results.drift),
        diagnosis=f"There is no gold to judge against: {study.gold.absent}." if lost else None,
        findings=results.findings.listed,
        terms=results.findings.terms,
        accounts=results.accounts,
        charts=results.charts,
        skipped=results.skipped,
        notes=[_size(study), *dict.fromkeys(study.notes)],
        tolerance=max((one.judge.tolerance for one in found), default=tolerance or RATE_TOLERANCE),
        provenance=provenance(
            log=source_name(log),
            columns={role: ", ".join(names) for role, names in read.layout.items()},
            reference=study.names[study.reference],
            settings=settings,
        ),
    ).with_trace(trace(study))


def _size(study: Study) -> str:
    log, rated = study.log, study.weights > 0
    words = f"{np.count_nonzero(rated):,} ratings"
    for noun, lead, codes in (
        ("rater", "by", study.raters),
        ("item", "of", log.items if "item" in log.layout else None),
    ):
        if codes is not None:
            count = int(np.count_nonzero(np.bincount(codes[rated])))
            words += f" {lead} {count:,} {noun}{'s' * (count > 1)}"
    used = ", ".join(f"{role} = {' and '.join(names)}" for role, names in log.layout.items() if names != (role,))
    return f"{words}." + f" Columns: {used}." * bool(used)


def _check(
    periods: int | None, scale: Scale | None, threshold: float | None, weigh: str, tolerance: float | None
) -> None:
    if weigh not in get_args(Weigh):
        raise InputError(f"--weigh is one of {', '.join(get_args(Weigh))}; got {weigh!r}.")
    if periods is not None and not 2 <= periods <= MOST_GROUPS:
        raise InputError(f"--periods must be from 2 to {MOST_GROUPS}; got {periods}.")
    if scale is not None and not (len(scale) == 2 and all(map(isfinite, scale)) and scale[0] != scale[1]):
        raise InputError(f"--scale takes the worst and the best rating, such as 1 5; got {scale}.")
    if threshold is not None and not isfinite(threshold):
        raise InputError(f"--threshold must be a finite number; got {threshold}.")
    if tolerance is not None and not 0 < tolerance < 1:
        raise InputError(f"--tolerance is a share between 0 and 1, such as 0.05 for five points; got {tolerance}.")
