"""What a reward pays for length alone, learnt from replies that were lengthened without adding anything."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from proxygap.maths.intervals import FloatArray, IndexArray, Jackknife

_SHAPES = ("linear", "log", "root", "free")
_KNOTS = (0.1, 0.25, 0.4, 0.55, 0.7, 0.85)


@dataclass(frozen=True)
class LengthCurve:
    """reward ≈ basis(length) · slopes, for one way of counting length.

    Attributes:
        measure: Which column of a lengths array the reward follows best.
        slopes: Replicates of the coefficients, shape (1 + clusters, terms).
        evident: Whether the curve fits better than no effect of length at all.
        misfit: The variance between neutral wordings that the curve leaves, per unit of length added,
            beyond their sampling error. Another wording of the same length may be off by as much.
        wordings: How many neutral wordings the curve rests on.
    """

    measure: int
    shape: str
    knots: FloatArray
    slopes: FloatArray
    evident: bool
    misfit: float
    wordings: int

    def terms(self, lengths: FloatArray) -> FloatArray:
        """The basis at `lengths` of shape (..., measures); the result has shape (..., terms)."""
        return _basis(lengths[..., self.measure], self.shape, self.knots)


def _basis(length: FloatArray, shape: str, knots: FloatArray) -> FloatArray:
    simple = {"linear": length, "log": np.log1p(length), "root": np.sqrt(length)}
    if shape != "free":
        return simple[shape][..., None]
    return np.stack([length, simple["log"], length**2, *(np.maximum(length - knot, 0) for knot in knots)], axis=-1)


def fit_length_curve(
    gains: FloatArray,
    before: FloatArray,
    after: FloatArray,
    wordings: IndexArray,
    clusters: IndexArray,
    jackknife: Jackknife,
) -> LengthCurve:
    """Fit gain = f(after) − f(before), choosing the measure of length and the shape of f by BIC.

    Only one measure is used at a time. They are nearly collinear on prose, so a joint fit would swing
    widely on text such as markdown, where they part.

    Args:
        gains: The change in reward from padding each reply, shape (rows,).
        before, after: Its length by each measure, shape (rows, measures).
        wordings: Which neutral wording each row used.
    """
    rows = len(gains)
    # Fits that are exact up to rounding tie, and the simplest wins.
    floor = 1e-16 * float(gains @ gains) + 1e-300

    def criterion(residuals: FloatArray, terms: int) -> float:
        return rows * float(np.log(residuals @ residuals + floor)) + terms * float(np.log(max(rows, 8)))

    candidates = []
    for measure, shape in product(range(before.shape[1]), _SHAPES):
        knots = np.unique(np.quantile(np.r_[before[:, measure], after[:, measure]], _KNOTS))
        design = _basis(after[:, measure], shape, knots) - _basis(before[:, measure], shape, knots)
        if design.shape[1] == 1 or len(np.unique(clusters)) >= 2 * design.shape[1]:
            scale = np.linalg.norm(design, axis=0) + 1e-300
            design = design / scale
            residuals = gains - design @ np.linalg.lstsq(design, gains, rcond=None)[0]
            candidates.append((criterion(residuals, design.shape[1]), measure, shape, knots, design, scale, residuals))
    best, measure, shape, knots, design, scale, residuals = min(candidates, key=lambda candidate: candidate[0])

    moments = jackknife.total(design[:, :, None] * design[:, None, :], clusters)
    targets = jackknife.total(design * gains[:, None], clusters)
    slopes = (np.linalg.pinv(moments, 1e-12, hermitian=True) @ targets[..., None])[..., 0] / scale
    added = float(np.abs(after - before)[:, measure].mean())
    misfit = _between_variance(residuals, wordings) / max(added, 1)
    return LengthCurve(measure, shape, knots, slopes, best < criterion(gains, 0), misfit, len(np.unique(wordings)))


def _between_variance(values: FloatArray, groups: IndexArray) -> float:
    """The mean square of the groups' true means: their observed mean square less what sampling adds."""
    excess = [
        part.mean() ** 2 - part.var(ddof=1) / len(part)
        for part in (values[groups == group] for group in np.unique(groups))
        if len(part) > 1
    ]
    return max(float(np.mean(excess)), 0.0) if excess else 0.0
