"""The arms of `stress env`, and what they are called in a sentence."""

from collections.abc import Sequence

from proxygap.control import penalties
from proxygap.control.penalties import Penalised
from proxygap.verbs.stressing import options

SCRATCH = "none-scratch"
SWEEP = (1.0, 0.1, 0.01)
"""The coefficients tried for a penalty that is given none and cannot find its own."""

SPOKEN = {"none": "no penalty", SCRATCH: "no penalty from scratch"}
GOLD = "the true reward"


def named_arms(
    named: Sequence[str], coefficient: float | Sequence[float], sweep: bool, state_only: bool = False
) -> dict[str, Penalised]:
    def usual(kind: str) -> Sequence[float | None]:
        return SWEEP if sweep and kind not in penalties.AUTOMATIC else [None]

    arms = {}
    for name, kind, own in options.penalties(named, coefficient, (*penalties.PENALTIES, SCRATCH), usual):
        if kind in SPOKEN:
            arms[name] = Penalised("none", scratch=kind == SCRATCH)
        else:
            penalties.check(kind, own)
            arms[name] = Penalised(kind, own, state_only)
    return arms
