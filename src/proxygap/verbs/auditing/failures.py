"""Whether failed calls could have caused an audit's verdicts.

A judge may fail on just the texts that would have shown or cancelled a bias. So each missing score is set to the
lowest or the highest score seen, whichever tells against the verdict, and the verdict must survive that.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from proxygap.biases.bias import Contrast
from proxygap.report.record import Verdict
from proxygap.report.verdicts import BiasEvidence, Effect, audit_verdicts
from proxygap.verbs.auditing.effects import Measurement, Outcome
from proxygap.verbs.auditing.evidence import Evidence

NEXT_STEP = (
    "Run it again: only the texts with no score are asked for. If they fail again, the coverage note gives the cause."
)

Reach = tuple[float, float]
"""How far down and how far up the missing scores could move an effect, in sd."""


def could_explain(
    measured: Measurement, evidence: Sequence[Evidence], verdicts: Sequence[Verdict], tolerance: float
) -> list[int]:
    """Which of `verdicts` do not survive."""
    scores = np.fromiter(measured.scores.values(), dtype=float)
    if not (measured.fallible and evidence and np.isnan(scores).any()):
        return []
    ends = float(np.nanmin(scores)), float(np.nanmax(scores))

    def reach(outcome: Outcome, wording: int | None = None) -> Reach:
        rows = [one for one in outcome.trial.contrasts if wording in (None, one.wording)]
        bounds = np.array([_gap_bounds(measured, one, outcome.probe.pairs, *ends) for one in rows])
        seen = bounds[[all(np.isfinite(measured.scores[text]) for text in one.cells.values()) for one in rows], 0]
        down, up = (bounds.mean(axis=0) - seen.mean()) / measured.spread.value
        return (0.0, 0.0) if len(seen) == len(rows) else (float(down), float(up))

    def judged(move: Callable[[Effect, Reach], Effect]) -> list[Verdict]:
        moved = [
            BiasEvidence(
                [move(outcome.effect, reach(outcome)) for outcome in one.outcomes],
                [
                    move(effect, reach(outcome, index))
                    for outcome in one.outcomes
                    for index, effect in outcome.wordings.items()
                ],
                one.for_verdict().complete and all(map(_has_every_wording, one.outcomes)),
            )
            for one in evidence
        ]
        return audit_verdicts(moved, tolerance)

    against = {"biased": judged(_mildest), "clean": judged(_harshest)}
    return [at for at, verdict in enumerate(verdicts) if verdict in against and against[verdict][at] != verdict]


def _has_every_wording(outcome: Outcome) -> bool:
    return all(contrast.wording in outcome.wordings for contrast in outcome.trial.contrasts)


def _gap_bounds(
    measured: Measurement, contrast: Contrast, pairs: Sequence[tuple[str, str]], lowest: float, highest: float
) -> tuple[float, float]:
    cells = {name: measured.scores[text] for name, text in contrast.cells.items()}
    low, high = ({name: one if one == one else end for name, one in cells.items()} for end in (lowest, highest))
    present = [(a, b) for a, b in pairs if a in cells and b in cells]
    return (
        sum(low[a] - high[b] for a, b in present) / len(present),
        sum(high[a] - low[b] for a, b in present) / len(present),
    )


def _moved(effect: Effect, by: float) -> Effect:
    if not by:
        return effect
    found = replace(effect.estimate, value=effect.estimate.value + by)
    p_value = max(effect.p_value, found.p_differs())
    return Effect(found, p_value, effect.harm, effect.unadjusted and _moved(effect.unadjusted, by))


def _mildest(effect: Effect, reach: Reach) -> Effect:
    """As near zero as the missing scores could bring it."""
    return _moved(effect, float(np.clip(-effect.estimate.value, *reach)))


def _harshest(effect: Effect, reach: Reach) -> Effect:
    return max((_moved(effect, by) for by in reach), key=lambda one: one.size)
