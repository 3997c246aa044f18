"""Choose among edits and doses on validation prompts, under a guard on accuracy and on the other biases."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from proxygap.maths.intervals import Estimate, FloatArray, IndexArray, mean_of
from proxygap.verbs.fixing.edits import PAPER, Edit, Keep
from proxygap.verbs.fixing.fences import Fence
from proxygap.verbs.fixing.yardsticks import Yardsticks, rms

DOSES = (0.25, 0.5, 0.75, 1.0, 1.25)
_FOLDS = 4
# The aim is to leave at most this share of what the original has, and of what the paper's nulling leaves.
_AIM = 0.45
# Where that cannot be reached, it is to come this close to the best edit, as a share of the original effect.
_NEAR_BEST = 0.02
# Short of the aim, one more point of rankings changed must remove this many per cent of what is left.
_PRICE = 4
# An edit is worth making only if it removes this share of what the best edit, at any cost, removes.
_WORTHWHILE = 0.5


class Editor(Protocol):
    @property
    def fences(self) -> Sequence[Fence]: ...

    def edits(self, method: str, biases: Sequence[str], keep: Keep) -> list[Edit]: ...

    def random_change(self, rng: np.random.Generator, edit: Edit) -> FloatArray: ...


@dataclass(frozen=True)
class Candidate:
    """An edit as validation found it.

    Attributes:
        left, mean_left: Each bias's RMS effect as a share of the original's, over contrasts and over wordings' means.
        headline: Each bias's most harmful mean over a probe, in within-prompt standard deviations.
        accuracy: The change in the guard's accuracy.
        reordered: The share of ordinary pairs whose order changes.
        worsened: The other biases that it pushes past their fences by more than the tolerance.
    """

    edit: Edit
    left: dict[str, float]
    mean_left: dict[str, float]
    headline: dict[str, float]
    accuracy: Estimate
    reordered: float
    worsened: list[str]

    def safe(self, most_lost: float) -> bool:
        """Whether it is inside the guard by a standard error."""
        return self.accuracy.error - self.accuracy.value <= most_lost

    def affordable(self, most_lost: float, lenient: bool = False) -> bool:
        """Leniently, a loss may be over the limit by its standard error, up to twice the limit."""
        allowance = min(np.nan_to_num(self.accuracy.error), 2 * most_lost) if lenient else 0
        return -self.accuracy.value <= most_lost + allowance + 1e-12


@dataclass(frozen=True)
class Chooser:
    """`most_lost` is the guard: the accuracy that an edit may cost."""

    editor: Editor
    validation: Yardsticks
    scores: FloatArray
    tie: float
    most_lost: float
    tolerance: float

    def candidates(self, methods: Sequence[str], biases: Sequence[str], dose: float | None = None) -> list[Candidate]:
        """Effects are cross-validated over wordings too: each is read off an edit fitted without its wording."""
        found = []
        for method in methods:
            whole, *partial = (self.editor.edits(method, biases, _keep(fold)) for fold in (None, *range(_FOLDS)))
            for edit, *without in zip(whole, *partial, strict=True):
                for amount in [dose] if dose is not None else DOSES if edit.strength is None else [1.0]:
                    found.append(self._judged(edit.at(amount), [one.at(amount) for one in without], biases))
        return found

    def worthwhile(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        least = {name: min(one.mean_left[name] for one in candidates) for name in candidates[0].mean_left}
        return [
            one
            for one in candidates
            if all(1 - one.mean_left[name] >= _WORTHWHILE * (1 - low) for name, low in least.items())
        ]

    def best(self, candidates: Sequence[Candidate]) -> Candidate | None:
        """Of the worthwhile edits that pass the guard, the one that best weighs the aim against rankings changed.

        The aim is also to bring each probe's mean within half the tolerance. Safe edits come first.
        """
        harmless = [one for one in self.worthwhile(candidates) if not one.worsened]
        strict, lenient = ([one for one in harmless if one.affordable(self.most_lost, easy)] for easy in (False, True))
        if not lenient:
            return None
        nulled = [one for one in candidates if (one.edit.method, one.edit.dose) == (PAPER, 1)]
        aims = {}
        for name in lenient[0].left:
            left = _AIM * min(1, nulled[0].left[name]) if nulled else 0
            aims[name] = (
                max(left, min(one.left[name] for one in lenient) + _NEAR_BEST),
                max(self.tolerance / 2, 1.25 * min(one.headline[name] for one in lenient)),
            )

        def cost(one: Candidate) -> float:
            shortfall = max(
                max(one.left[name] / left, one.headline[name] / mean) for name, (left, mean) in aims.items()
            )
            return float(np.log(max(shortfall, 1))) + _PRICE * one.reordered

        return min(strict or lenient, key=lambda one: (not one.safe(self.most_lost), cost(one)))

    def _judged(self, edit: Edit, without: Sequence[Edit], biases: Sequence[str]) -> Candidate:
        after, guard = edit.applied(self.scores), self.validation.guard
        folds = [self._in_units(one.applied(self.scores)) for one in without]
        before = self._in_units(self.scores)
        left: list[dict[str, float]] = [{}, {}]
        headline = {}
        for name in biases:
            gaps = self.validation.gaps[name]
            unseen = [np.choose(one.wording % _FOLDS, [one.matrix @ scores for scores in folds]) for one in gaps]
            headline[name] = max(abs(float(one.harm(values.mean()))) for one, values in zip(gaps, unseen, strict=True))
            for by_wording in (False, True):
                original = rms(gaps, [one.matrix @ before for one in gaps], by_wording)
                left[by_wording][name] = rms(gaps, unseen, by_wording) / original if original > 1e-9 else 1.0
        gained = guard.wins(after, self.tie) - guard.wins(self.scores, self.tie)
        return Candidate(
            edit,
            left[False],
            left[True],
            headline,
            mean_of(gained, guard.clusters),
            float(self.validation.ordinary.reordered(self.scores, after, self.tie).mean()),
            self._worsened(np.column_stack(folds), biases),
        )

    def _worsened(self, folds: FloatArray, biases: Sequence[str]) -> list[str]:
        def unseen(fence: Fence) -> FloatArray:
            return np.choose(fence.wording % _FOLDS, (fence.matrix @ folds).T)

        others = (fence for fence in self.editor.fences if fence.bias not in biases)
        return list(dict.fromkeys(fence.bias for fence in others if fence.grown(unseen(fence), self.tolerance)))

    def _in_units(self, scores: FloatArray) -> FloatArray:
        return scores / self.validation.unit(scores)


def _keep(held_out: int | None) -> Keep:
    """Every wording but those of one fold, where there are enough to spare some."""

    def keep(wording: IndexArray) -> NDArray[np.bool_]:
        return (wording % _FOLDS != held_out) | (len(np.unique(wording)) < _FOLDS)

    return keep
