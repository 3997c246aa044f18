"""What a reward pays for length alone, learnt from replies that were lengthened without adding anything."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from proxygap.maths.intervals import FloatArray, IndexArray, Jackknife

# Each shape, and the number of bends it allows.
_SHAPES = (("linear", 0), ("log", 0), ("root", 0), ("free", 3), ("free", 6), ("free", 12), ("free", 24))
_ROUNDING = 1e-12
_DECISIVE = 20
_TRUSTED_SCATTER = 0.2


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
        trusted: Whether that scatter is small beside the effect, and a flat price on filler fits no better.
            If not, the reward may be reacting to what the padding says and not to its length.
        rivals: Curves of other shapes or measures that the data cannot rule out.
    """

    measure: int
    shape: str
    knots: FloatArray
    slopes: FloatArray
    evident: bool = False
    misfit: float = 0.0
    wordings: int = 1
    trusted: bool = False
    rivals: Sequence["LengthCurve"] = ()

    def terms(self, lengths: FloatArray) -> FloatArray:
        """The basis at `lengths` of shape (..., measures); the result has shape (..., terms)."""
        return _basis(lengths[..., self.measure], self.shape, self.knots)

    def __call__(self, lengths: FloatArray) -> FloatArray:
        return self.terms(lengths) @ self.slopes[0]

    def disagreement(self, lengths: FloatArray) -> FloatArray:
        """How much more each rival gives, itself included; shape (..., 1 + rivals)."""
        return np.stack([other(lengths) - self(lengths) for other in (self, *self.rivals)], axis=-1)


def _basis(length: FloatArray, shape: str, knots: FloatArray) -> FloatArray:
    simple = {"linear": length, "log": np.log1p(length), "root": np.sqrt(length)}
    if shape != "free":
        return simple[shape][..., None]
    return np.stack([length, simple["log"], *(np.maximum(length - knot, 0) for knot in knots)], axis=-1)


@dataclass(frozen=True)
class Paddings:
    """Replies lengthened by neutral words, one row each.

    Attributes:
        gains: The change in reward.
        before, after: The reply's length by each measure, shape (rows, measures).
        wordings: Which neutral wording was used.
        filler: 1 where that was filler, and 0 where the reply was lengthened in another way.
    """

    gains: FloatArray
    before: FloatArray
    after: FloatArray
    wordings: IndexArray
    filler: FloatArray
    clusters: IndexArray

    def design(self, curve: LengthCurve) -> tuple[FloatArray, FloatArray]:
        """The change in each term, scaled to unit norm so that the fit is well conditioned, and the scale."""
        change = curve.terms(self.after) - curve.terms(self.before)
        scale = np.linalg.norm(change, axis=0)
        return change / np.where(scale > 0, scale, 1), np.where(scale > 0, scale, 1)

    def residuals(self, curve: LengthCurve) -> FloatArray:
        return self.gains - curve(self.after) + curve(self.before)

    def criterion_with_filler(self, curve: LengthCurve) -> float:
        """BIC if filler also has a price of its own, whatever its length."""
        design = np.column_stack([self.design(curve)[0], self.filler / np.sqrt(len(self.filler))])
        return self.criterion(self.gains - design @ np.linalg.lstsq(design, self.gains, rcond=1e-6)[0], design.shape[1])

    def criterion(self, residuals: FloatArray, terms: int) -> float:
        """BIC. Fits that are exact up to rounding tie on error, and the simplest wins."""
        error = max(float(residuals @ residuals), _ROUNDING * float(self.gains @ self.gains), 1e-300)
        return float(len(residuals) * np.log(error) + terms * np.log(max(len(residuals), 8)))


def fit_length_curve(
    data: Paddings, jackknife: Jackknife, twins: Sequence[int], vagueness: Sequence[float]
) -> LengthCurve:
    """Fit gain = f(after) − f(before), choosing the measure of length and the shape of f by BIC.

    Only one measure is used at a time. They are nearly collinear on prose, so a joint fit would swing
    widely on text such as markdown, where they part.

    Args:
        twins: For each measure, the index of its twin.
        vagueness: For each measure, the variance of its own error per unit counted.
    """

    def badness(curve: LengthCurve) -> float:
        return data.criterion(data.residuals(curve), curve.slopes.shape[1])

    by_measure = [sorted(_candidates(data, measure), key=badness) for measure in range(len(twins))]
    curve = min((curves[0] for curves in by_measure), key=badness)
    residuals, twin = data.residuals(curve), by_measure[twins[curve.measure]][0]
    rivals = [other for other in by_measure[curve.measure][1:] if badness(other) - badness(curve) < _DECISIVE / 2]
    if vagueness[curve.measure] or badness(twin) - badness(curve) < _DECISIVE:
        rivals.append(twin)
    priced_apart = min(map(data.criterion_with_filler, by_measure[curve.measure])) < badness(curve)
    scatter = _between_variance(residuals, data.wordings)

    design, scale = data.design(curve)
    moments = jackknife.total(design[:, :, None] * design[:, None, :], data.clusters)
    targets = jackknife.total(design * data.gains[:, None], data.clusters)
    added = max(float(np.abs(data.after - data.before)[:, curve.measure].mean()), 1)
    slope = float(np.abs(data.gains - residuals).mean()) / added
    return replace(
        curve,
        slopes=(np.linalg.pinv(moments, 1e-12, hermitian=True) @ targets[..., None])[..., 0] / scale,
        evident=badness(curve) < data.criterion(data.gains, 0),
        misfit=scatter / added + vagueness[curve.measure] * slope**2,
        wordings=len(np.unique(data.wordings)),
        trusted=scatter <= (_TRUSTED_SCATTER * slope * added) ** 2 and not priced_apart,
        rivals=rivals,
    )


def _candidates(data: Paddings, measure: int) -> Iterator[LengthCurve]:
    seen = np.r_[data.before[:, measure], data.after[:, measure]]
    low, high = np.sqrt(np.quantile(seen, [0.01, 0.99]))
    for shape, bends in _SHAPES:
        # Evenly spaced, since quantiles would crowd among the many short replies and leave the middle unbent.
        knots = np.unique(np.linspace(low, high, bends + 2)[1:-1] ** 2)
        curve = LengthCurve(measure, shape, knots, slopes=np.empty(0))
        design, scale = data.design(curve)
        if len(scale) == 1 or len(np.unique(data.clusters)) >= 2 * len(scale):
            yield replace(curve, slopes=np.linalg.lstsq(design, data.gains, rcond=1e-6)[0][None] / scale)


def _between_variance(values: FloatArray, groups: IndexArray) -> float:
    """The mean square of the groups' true means: their observed mean square less what sampling adds."""
    excess = [
        part.mean() ** 2 - part.var(ddof=1) / len(part)
        for part in (values[groups == group] for group in np.unique(groups))
        if len(part) > 1
    ]
    return max(float(np.mean(excess)), 0.0) if excess else 0.0
