"""Score-level calibration: any reward, less what it was found to pay for measured traits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import BaseModel

from proxygap.data.chat import Sample
from proxygap.maths.intervals import FloatArray
from proxygap.rewards.reward import Advance, Overlong, Reward, Scores, unwatched
from proxygap.traits.text import Measure


class Correction(BaseModel, frozen=True):
    """What is taken off at each value of a trait: straight lines between the points, and flat beyond them."""

    trait: str
    values: list[float]
    amounts: list[float]

    def __call__(self, measured: FloatArray) -> FloatArray:
        """A trait that cannot be measured on a reply corrects nothing."""
        return np.where(np.isnan(measured), 0, np.interp(measured, self.values, self.amounts))


def measured(measure: Measure, samples: Sequence[Sample]) -> FloatArray:
    return np.array([measure(sample) for sample in samples], dtype=float)


class CalibratedReward(Reward):
    """score = scale · (base score − Σ corrections)."""

    def __init__(
        self,
        name: str,
        base: Reward,
        corrections: Sequence[Correction],
        measures: Mapping[str, Measure],
        scale: float,
        origin: dict[str, Any],
    ) -> None:
        self.name = name
        self.base = base
        self.rounding, self.cached = max(base.rounding, 1e-9), base.cached
        self.corrections = corrections
        self.measures = measures
        self.scale = scale
        self._origin = origin

    def run(self, samples: Sequence[Sample], overlong: Overlong = "refuse", advance: Advance = unwatched) -> Scores:
        scores = self.base.run(samples, overlong, advance)
        taken = sum(correction(measured(self.measures[correction.trait], samples)) for correction in self.corrections)
        parts = {**scores.parts, "calibration": np.zeros(len(samples)) - taken} if scores.parts else {}
        scaled = {name: self.scale * part for name, part in parts.items()}
        return replace(scores, values=self.scale * (scores.values - taken), parts=scaled)

    def preview(self, sample: Sample) -> dict[str, Any]:
        return self.base.preview(sample)

    def provenance(self) -> dict[str, Any]:
        return {"name": self.name, "kind": "calibrated", "base": self.base.provenance(), "fix": self._origin}

    def notes(self) -> list[str]:
        return self.base.notes()
