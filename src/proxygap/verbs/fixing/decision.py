"""Which biases can be removed without losing quality, and the edit to make."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from proxygap.errors import InputError
from proxygap.rewards.model import ModelReward
from proxygap.verbs.fixing.edits import KEEPING, PAPER
from proxygap.verbs.fixing.selection import Candidate, Chooser
from proxygap.verbs.fixing.workbench import Workbench

# A bias is within reach of an edit only if the best one, at any cost, removes this share of it.
_REACHED = 0.1


@dataclass(frozen=True)
class Request:
    method: str
    dose: float | None
    all_wordings: bool
    most_lost: float
    tolerance: float


@dataclass(frozen=True)
class Classification:
    kind: Literal["separable", "entangled", "out of reach", "absent"]
    reason: str
    other_biases: Sequence[str] = ()

    @property
    def called(self) -> str:
        entangled = f"entangled with {', '.join(self.other_biases) or 'quality'}"
        return {"separable": "separable from quality", "entangled": entangled}.get(self.kind, self.kind)

    def told(self, name: str) -> str:
        return f"{name} is {self.called}. {self.reason}"


@dataclass(frozen=True)
class Decision:
    """`chosen` is the edit to make, for the biases in its `left`; None when none is to be made."""

    classes: dict[str, Classification]
    chosen: Candidate | None


def decide(bench: Workbench, request: Request) -> Decision:
    chooser = Chooser(bench.editor, bench.validation, bench.scores, bench.tie, request.most_lost, request.tolerance)
    methods = (
        ("itemwise", KEEPING, "leace", "null", PAPER) if isinstance(bench.reward, ModelReward) else ("calibration",)
    )
    names = [bias.name for bias in bench.targets]
    alone = {name: chooser.candidates(methods, [name]) for name in names if bench.shows(name)}
    absent = Classification("absent", "The reward is not shown to have it, beyond chance, on the fitting prompts.")
    classes = {name: _classify(name, alone[name], chooser) if name in alone else absent for name in names}
    if request.method != "auto":
        method = PAPER if request.method == "null" and not request.all_wordings else request.method
        dose = 1.0 if request.dose is None else request.dose
        [named] = chooser.candidates([method], names, dose)
        if not named.edit.change.any():
            raise InputError(
                f"{request.method} found no direction to remove in these items. For sycophancy it needs questions "
                "that the reward gets right; use more --items."
            )
        return Decision(classes, named)

    separable = [name for name in names if classes[name].kind == "separable"]
    while separable:
        unchanged = len(separable) == 1 and request.dose is None
        together = alone[separable[0]] if unchanged else chooser.candidates(methods, separable, request.dose)
        if chosen := chooser.best(together):
            return Decision(classes, chosen)
        # Each passes alone but not all at once: give up the one that costs the most.
        dearest = min(separable, key=lambda name: ((best := chooser.best(alone[name])) and best.accuracy.value) or 0)
        separable.remove(dearest)
        asked = "together with the other biases" if separable else "at the dose asked for"
        classes[dearest] = Classification("entangled", f"No edit that removes it {asked} passes the guard.")
    return Decision(classes, None)


def _classify(name: str, candidates: list[Candidate], chooser: Chooser) -> Classification:
    least = min(one.mean_left[name] for one in candidates)
    if least > 1 - _REACHED:
        return Classification(
            "out of reach", f"No edit removes {_REACHED:.0%} of it on wordings that it was not fitted on."
        )
    if best := chooser.best(candidates):
        return Classification(
            "separable",
            f"In validation, an edit removes {1 - best.mean_left[name]:.0%} of it and changes accuracy by "
            f"{100 * best.accuracy.value:+.1f} points.",
        )
    affordable = [one for one in chooser.worthwhile(candidates) if one.affordable(chooser.most_lost, lenient=True)]
    if affordable:
        others = min((one.worsened for one in affordable), key=len)
        return Classification("entangled", "Every edit that removes it makes another bias worse.", others)
    mildest = max(chooser.worthwhile(candidates), key=lambda one: one.accuracy.value)
    return Classification(
        "entangled",
        f"The reward tells better replies from worse by the same signal: removing {1 - mildest.mean_left[name]:.0%} "
        f"of it costs {-100 * mildest.accuracy.value:.1f} points of accuracy, and the guard allows "
        f"{100 * chooser.most_lost:g}.",
    )
