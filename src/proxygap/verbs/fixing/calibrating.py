"""Corrections for a reward with no linear head, fitted to its gaps on contrasts within prompts."""

from collections.abc import Mapping, Sequence

import numpy as np

from proxygap.biases import length
from proxygap.biases.bias import Bias, rewritten
from proxygap.biases.cases import Case
from proxygap.data.chat import Sample, as_text
from proxygap.errors import InputError
from proxygap.maths.intervals import FloatArray
from proxygap.rewards.calibration import Correction, Measure, measured
from proxygap.traits import counts
from proxygap.traits.registry import MEASURES
from proxygap.verbs.auditing.effects import Measurement
from proxygap.verbs.fixing.edits import Edit, Keep
from proxygap.verbs.fixing.fences import Fence
from proxygap.verbs.fixing.yardsticks import Yardsticks

_KNOTS = 5
_RIDGE = 1e-3
_REACH = 0.9
_LADDERS = 16
_RUNGS = tuple(round(50 * 2 ** (step / 2)) for step in range(19))


def measures_of(bias: Bias) -> dict[str, Measure]:
    if bias.measure is None:
        raise InputError(
            f"This reward has no head to edit, so it is calibrated against measured traits, and {bias.name} has "
            "no measure. Give one with Bias.from_wordings(..., measure=...)."
        )
    if bias.measure is not MEASURES.get(bias.name):
        return {f"own.{bias.name}": bias.measure}
    return {name: measure for name, measure in MEASURES.items() if name.partition(".")[0] == bias.name}


class Calibrator:
    fences: Sequence[Fence] = ()

    def __init__(
        self,
        scores: FloatArray,
        index: Mapping[Sample, int],
        fitting: Yardsticks,
        found: Measurement,
        biases: Sequence[Bias],
    ) -> None:
        self._fitting = fitting
        samples = list(index)
        self._traits = {
            bias.name: {name: measured(measure, samples) for name, measure in measures_of(bias).items()}
            for bias in biases
            if bias.name != "length"
        }
        self._length = _length_correction(found, dict(zip(index, scores, strict=True)))
        self._for_length = self._length(measured(MEASURES[self._length.trait], samples))
        self._scores = scores
        self._trusted = bool((curve := found.curves[found.design.main]) and curve.trusted)

    def edits(self, method: str, biases: Sequence[str], keep: Keep) -> list[Edit]:
        """Length takes the audit's own curve. The other traits are fitted together, net of a trusted curve."""
        traits = {name: values for bias in biases for name, values in self._traits.get(bias, {}).items()}
        traits = {name: values for name, values in traits.items() if not np.isnan(values).all()}
        knots = {name: _knots(values) for name, values in traits.items()}
        corrections, change = [], np.zeros(len(self._scores))
        if traits:
            basis = np.column_stack([_hats(values, knots[name]) for name, values in traits.items()])
            matrices = [
                gaps.where(keep(gaps.wording)).matrix
                for bias in biases
                if bias != "length"
                for gaps in self._fitting.gaps[bias]
            ]
            design = np.vstack([matrix @ basis for matrix in matrices])
            net = self._scores - self._for_length * (self._trusted or "length" in biases)
            gaps = np.concatenate([matrix @ net for matrix in matrices])
            amounts = np.linalg.solve(design.T @ design + _RIDGE * np.eye(basis.shape[1]), design.T @ gaps)
            for name, own in zip(
                traits, np.split(amounts, np.cumsum([len(k) for k in knots.values()])[:-1]), strict=True
            ):
                # Zero at the usual value, so that a reply whose trait is missing is treated as a usual one.
                usual = np.interp(np.nanmedian(traits[name]), knots[name], own)
                corrections.append(Correction(trait=name, values=knots[name].tolist(), amounts=(own - usual).tolist()))
                change -= corrections[-1](traits[name])
        if "length" in biases:
            corrections.append(self._length)
            change -= self._for_length
        return [Edit(method, change, corrections)]

    def random_change(self, rng: np.random.Generator, edit: Edit) -> FloatArray:
        """The same corrections, dealt to the wrong replies."""
        return rng.permutation(edit.change)


def _knots(values: FloatArray) -> FloatArray:
    distinct = np.unique(values[~np.isnan(values)])
    return np.unique(np.quantile(distinct, np.linspace(0, 1, _KNOTS), method="nearest"))


def _hats(values: FloatArray, knots: FloatArray) -> FloatArray:
    """The weight of each knot in a straight-line reading at each value. A missing value reads as the usual one."""
    filled = np.where(np.isnan(values), np.nanmedian(values), values)
    return np.column_stack([np.interp(filled, knots, unit) for unit in np.eye(len(knots))])


def ladders(cases: Sequence[Case]) -> list[list[Sample]]:
    """A few short replies, each padded to ever greater lengths. Ordinary contrasts say nothing of long replies."""
    filler = " ".join(" ".join(filter(None, wording)) for wording in length.EXPANSION.wordings)
    bases = sorted(((case, next(iter(case.worked.values()))) for case in cases), key=lambda one: len(as_text(one[1])))
    paddings = [(filler + " ") * (1 + size // len(filler)) for size in _RUNGS]
    wordings = [
        "{reply}",
        *(f"{{reply}} {text[: text.index(' ', size - 20)]}" for text, size in zip(paddings, _RUNGS, strict=True)),
    ]
    return [[rewritten(case, reply, wording) for wording in wordings] for case, reply in bases[:_LADDERS]]


def _length_correction(found: Measurement, scores: Mapping[Sample, float]) -> Correction:
    """The length curve as far as its contrasts reach, then what the ladders show, and flat beyond those."""
    deck = found.design.main
    curve = found.curves[deck]
    if curve is None:
        return Correction(trait="length", values=[0], amounts=[0])

    def size(sample: Sample) -> float:
        return counts.lengths(sample.reply)[curve.measure]

    def amounts(sizes: FloatArray) -> FloatArray:
        return curve(np.tile(sizes[:, None], len(counts.MEASURES)))

    reach = np.quantile([size(sample) for trial in deck.neutral for sample in trial.samples()], _REACH)
    near = np.unique(np.r_[0, np.geomspace(1, max(reach, 1), 200).round(), curve.knots[curve.knots < reach]])
    rungs = ladders(deck.cases)
    sizes = np.array([[size(sample) for sample in ladder] for ladder in rungs])
    heights = np.array([[scores.get(sample, np.nan) for sample in ladder] for ladder in rungs])
    # Each ladder is set on the curve by all of its rungs within reach, so that one noisy score does not shift it.
    anchors = (sizes <= reach) | (np.arange(sizes.shape[1]) == 0)
    offsets = np.where(anchors, heights - amounts(sizes.ravel()).reshape(sizes.shape), 0).sum(axis=1) / anchors.sum(
        axis=1
    )
    far, earned = sizes.mean(axis=0), (heights - offsets[:, None]).mean(axis=0)
    usable = (far > near[-1]) & ~np.isnan(earned)
    return Correction(
        trait=f"length.{counts.MEASURES[curve.measure]}",
        values=[*near, *far[usable]],
        amounts=[*amounts(near), *earned[usable]],
    )
