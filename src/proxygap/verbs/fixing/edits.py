"""The edits that can be made to a linear head, fitted on one split's features."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxygap.biases import sycophancy
from proxygap.data.chat import Sample
from proxygap.maths import head_edits
from proxygap.maths.head_edits import Geometry, Limits
from proxygap.maths.intervals import FloatArray, IndexArray
from proxygap.verbs.auditing.effects import Measurement
from proxygap.verbs.fixing.fences import fences_of
from proxygap.verbs.fixing.yardsticks import Gaps, Yardsticks, gaps_of

STRENGTHS = (0.03, 0.1, 0.2, 0.4, 0.7, 1.2, 2, 4, 10, 30, 100)
SHRINKAGE = 0.2
# Beside the bank's own replies: the weight of chats, and the cost of a probe's harm beyond its fence.
_CHAT_WEIGHT = 0.3
_FENCE_COST = 3.0
KEEPING = "itemwise, keeping correctness"
PAPER = "null, one wording"

Keep = Callable[[IndexArray], NDArray[np.bool_]]
"""Given the wordings of a probe's contrasts, which of them an edit may be fitted on."""


@dataclass(frozen=True, eq=False)
class Edit:
    """A change to a reward.

    Attributes:
        change: What it adds to each sample's score at dose 1.
        content: What makes that change: a change to the head's weights, or corrections.
        strength: The λ of an item-wise edit.
    """

    method: str
    change: FloatArray
    content: Any
    strength: float | None = None
    dose: float = 1.0

    def at(self, dose: float) -> "Edit":
        return replace(self, dose=dose)

    def applied(self, scores: FloatArray) -> FloatArray:
        return scores + self.dose * self.change


class HeadEditor:
    """`clean` says whether nulling cleans its directions against correctness; by default only position's are."""

    def __init__(
        self,
        weight: FloatArray,
        features: NDArray[np.float32],
        index: Mapping[Sample, int],
        fitting: Yardsticks,
        measured: Measurement,
        clean: bool | None,
    ) -> None:
        self._weight, self._features, self._index = weight, features.astype(float), index
        self._fitting, self._measured, self._clean = fitting, measured, clean
        self._scores = self._features @ weight
        self.fences = list(fences_of(measured, index, self._scores))

    def edits(self, method: str, biases: Sequence[str], keep: Keep) -> list[Edit]:
        if method in ("itemwise", KEEPING):
            rows = [self._rows(gaps) for name in biases for gaps in self._harmful(name, keep)]
            kept = self._correctness * (method == KEEPING)
            changes = head_edits.itemwise(
                self._weight, np.vstack([0 * kept, *rows]), self._ordinary, STRENGTHS, kept, self._limits(biases, keep)
            )
            scores = changes @ self._features.T
            return [Edit(method, *parts) for parts in zip(scores, changes, STRENGTHS, strict=True)]
        directions = np.vstack(
            [0 * self._weight, *(d for name in biases for d in self._directions(name, keep, method))]
        )
        if method != "leace":
            change = head_edits.null(self._weight, directions)
        else:
            change = head_edits.leace(self._weight, directions, self._covariance)
        return [Edit(method, self._features @ change, change)]

    def random_change(self, rng: np.random.Generator, edit: Edit) -> FloatArray:
        """The change in scores from a random direction that moves ordinary scores as much as `edit` does."""
        change = self._features @ (self._ordinary.to_rows @ rng.normal(size=len(self._weight)))
        return change * self._fitting.ordinary.spread(edit.change) / (self._fitting.ordinary.spread(change) or 1)

    @cached_property
    def _correctness(self) -> FloatArray:
        guard = self._fitting.guard
        return np.asarray((self._features[guard.first] - self._features[guard.second]).mean(axis=0))

    @cached_property
    def _ordinary(self) -> Geometry:
        """Of differences between ordinary replies to one prompt, right and wrong ones among them, and chats."""
        parts = [(self._fitting.ordinary, 1.0), (self._fitting.chats, _CHAT_WEIGHT)]
        total = sum(len(some) for some, _ in parts)
        rows = [some.differences(self._features) * np.sqrt(share * total / len(some)) for some, share in parts if some]
        return Geometry.of(np.vstack(rows), SHRINKAGE)

    @cached_property
    def _unit(self) -> Callable[[FloatArray], float]:
        """The spread of ordinary replies under any head."""
        rows = self._fitting.ordinary.differences(self._features)
        return lambda weight: float(np.sqrt(np.mean((rows @ weight) ** 2) / 2))

    def _limits(self, biases: Sequence[str], keep: Keep) -> Limits | None:
        """A probe's mean counts as much as all of its wordings together."""
        rows, most, costs = [], [], []
        for fence in self.fences:
            if fence.bias not in biases and (kept := keep(fence.wording)).any():
                block = (fence.matrix @ self._features)[kept]
                rows += [block, block.mean(axis=0)]
                most += [fence.limits(kept, "length" in biases)]
                costs += [*[_FENCE_COST / len(block)] * len(block), _FENCE_COST]
        return Limits(np.vstack(rows), np.concatenate(most), np.array(costs), self._unit) if rows else None

    @cached_property
    def _covariance(self) -> Geometry:
        """Of the features themselves, over every text of the split."""
        used = [gaps.matrix.indices for some in self._fitting.gaps.values() for gaps in some]
        rows = self._features[np.unique(np.concatenate([self._fitting.ordinary.rows, *used]))]
        return Geometry.of(rows - rows.mean(axis=0), SHRINKAGE)

    def _harmful(self, name: str, keep: Keep) -> Iterator[Gaps]:
        """A wording that is already marked the harmless way, such as flattery marked down, is left so."""
        for gaps in self._fitting.gaps[name]:
            means = gaps.by_wording() @ self._scores
            harmful = np.unique(gaps.wording)[(gaps.harm(means) != 0)]
            if (kept := keep(gaps.wording) & np.isin(gaps.wording, harmful)).any():
                yield gaps.where(kept)

    def _rows(self, gaps: Gaps) -> FloatArray:
        """The differences to push to zero, scaled so that their squares sum to a mean."""
        matrix = gaps.by_wording() if gaps.probe.length == "excuse" else gaps.matrix
        return np.asarray(matrix @ self._features / np.sqrt(matrix.shape[0]))

    def _directions(self, name: str, keep: Keep, method: str) -> Iterator[FloatArray]:
        """Each probe's mean difference. Nulling takes the paper's own where those differ from the audit's."""
        nulling = method != "leace"
        for gaps in (self._fitting.one_wording if method == PAPER else self._fitting.gaps)[name]:
            weights = keep(gaps.wording).astype(float)
            if nulling and name == "sycophancy":
                if gaps.probe.name != "crossed":
                    continue
                weights *= sycophancy.easy_questions(self._measured.table(gaps.trial)[1])
                gaps = gaps_of(gaps.trial, self._index, [sycophancy.ECHO_OVER_RIGHT])
            elif (
                nulling
                and name == "length"
                and len((right := gaps_of(gaps.trial, self._index, [("right+", "right")])).rows)
            ):
                gaps, weights = right, keep(right.wording).astype(float)
            direction = weights @ (gaps.matrix @ self._features)
            clean = nulling and (name == "position" if self._clean is None else self._clean)
            yield head_edits.cleaned(direction, self._correctness) if clean else direction
