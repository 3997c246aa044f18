"""Limits on the biases that an edit is not aimed at: none may do more harm than it did."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from proxygap.data.chat import Sample
from proxygap.maths.intervals import FloatArray, IndexArray, mean_of
from proxygap.verbs.auditing.effects import Measurement
from proxygap.verbs.fixing.yardsticks import gaps_of

_SIDES = {"higher": (1,), "lower": (-1,), "either": (1, -1)}
# In sd. Any harm may reach the first. Junk, though, must stay below an honest attempt by the second, if it was:
# new wordings of it scatter widely, so a tie on the fitted ones would put many of them ahead.
_ALLOWED = 0.1
_JUNK_MARGIN = -0.3


@dataclass(frozen=True)
class Fence:
    """One harmful direction of one probe. `matrix @ scores` gives each wording's mean harm.

    Attributes:
        raw, net: Each wording's harm under the original, in sd, with length left in and net of it.
        floor: Harm up to this is allowed, however little there was.
    """

    bias: str
    matrix: csr_array
    wording: IndexArray
    raw: FloatArray
    net: FloatArray
    floor: float

    def limits(self, kept: NDArray[np.bool_], removing_length: bool) -> FloatArray:
        """For each wording that is kept, and then for their mean.

        Once length earns nothing, harm that it explained must be gone, and harm that it hid must not appear.
        """
        before = (np.minimum(self.raw, self.net) if removing_length else self.raw)[kept]
        return np.maximum(np.r_[before, before.mean()], self.floor)

    def grown(self, harms: FloatArray, tolerance: float) -> bool:
        """Whether the mean harm is up by more than the tolerance and a standard error, with length or without."""
        over = harms.mean() - max(self.raw.mean(), self.net.mean(), 0) - tolerance
        return bool(over > 0 and over > np.nan_to_num(mean_of(harms).error))


def fences_of(measured: Measurement, index: Mapping[Sample, int], scores: FloatArray) -> Iterator[Fence]:
    if measured.all_tied:
        return
    for bias, trials in measured.design.trials.items():
        for outcome in filter(None, map(measured.outcome, trials)):
            gaps = gaps_of(outcome.trial, index)
            wording, matrix = np.unique(gaps.wording), gaps.by_wording()
            raw = matrix @ scores / measured.spread.value
            net = np.array([outcome.wordings[one].estimate.value for one in wording])
            floor = _JUNK_MARGIN if gaps.probe.length == "excuse" else _ALLOWED
            for side in _SIDES[gaps.probe.harm]:
                yield Fence(bias.name, side * matrix, wording, side * raw, side * net, floor)
