"""Edits to a linear head w, given differences between feature vectors. Each returns the change, w′ − w."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from proxygap.maths.intervals import FloatArray

# Directions weaker than this share of the strongest are rounding: four slot vectors have rank three.
_RANK_TOLERANCE = 1e-4
_MOST_STEPS = 30


def _unit_rows(rows: FloatArray) -> FloatArray:
    norms = np.linalg.norm(rows, axis=1, keepdims=True)
    return (rows / np.where(norms > 0, norms, 1))[norms[:, 0] > 0]


def _span(rows: FloatArray) -> FloatArray:
    """Orthonormal rows that span `rows`."""
    _, sizes, basis = np.linalg.svd(_unit_rows(rows), full_matrices=False)
    return basis[sizes > _RANK_TOLERANCE * sizes.max(initial=0)]


def cleaned(direction: FloatArray, correctness: FloatArray) -> FloatArray:
    """p − (p·c)c, with c the unit right-minus-wrong direction."""
    return direction - sum((direction @ unit) * unit for unit in _unit_rows(correctness[None]))


def null(weight: FloatArray, directions: FloatArray) -> FloatArray:
    """Nulling (Fein et al., arXiv 2603.03291) at dose 1: −QᵀQw, with Q's orthonormal rows spanning `directions`.

    That is the head's view of projecting the directions out of the features.
    """
    basis = _span(directions)
    return -(basis @ weight) @ basis


@dataclass(frozen=True)
class Geometry:
    """Coordinates in which a second moment S is the identity, so that distance is the change in scores.

    A difference c has coordinates c·`to_rows`, and a head w has coordinates `to_head`·w.
    """

    to_rows: FloatArray
    to_head: FloatArray

    @classmethod
    def of(cls, rows: FloatArray, shrinkage: float) -> "Geometry":
        """S = (1 − shrinkage)·mean(r rᵀ) + shrinkage·its diagonal, over `rows` of shape (n, width)."""
        spread = np.sqrt(np.mean(rows**2, axis=0))
        spread = np.maximum(spread, 1e-3 * spread.mean() + 1e-30)
        scaled = rows / spread
        sizes, axes = np.linalg.eigh(scaled.T @ scaled / len(rows))
        roots = np.sqrt((1 - shrinkage) * np.maximum(sizes, 0) + shrinkage)
        return cls(axes / roots / spread[:, None], (axes * roots).T * spread)


def leace(weight: FloatArray, directions: FloatArray, geometry: Geometry) -> FloatArray:
    """LEACE on the head: −S⁻¹A(AᵀS⁻¹A)⁻¹Aᵀw, the least change under S that zeroes the columns A = `directions`ᵀ."""
    return geometry.to_rows @ null(geometry.to_head @ weight, directions @ geometry.to_rows)


@dataclass(frozen=True)
class Limits:
    """Differences a, one a row, whose gaps w′·a should not exceed `most` × `unit`(w′). `costs` price each excess."""

    rows: FloatArray
    most: FloatArray
    costs: FloatArray
    unit: Callable[[FloatArray], float]


def itemwise(
    weight: FloatArray,
    rows: FloatArray,
    geometry: Geometry,
    strengths: Sequence[float],
    kept: FloatArray,
    limits: Limits | None = None,
) -> FloatArray:
    """For each strength λ, the change to w′ = argmin (w′ − w)ᵀS(w′ − w) + λ·Σ (w′·c)², over the `rows` c.

    Unlike nulling, it pushes every contrast towards zero, not just their mean. Returns shape (strengths, width).

    Args:
        kept: A difference k, such as right minus wrong, whose gap must not change: w′·k = w·k.
        limits: Adds Σ cost·max(0, w′·a − most·unit)², with the unit taken at the solution without them.
    """
    held = _unit_rows(kept[None] @ geometry.to_rows)

    def free(differences: FloatArray) -> FloatArray:
        whitened = differences @ geometry.to_rows
        return whitened - whitened @ held.T @ held

    gaps, z = rows @ weight, free(rows)
    # The same solution either way; decompose whichever Gram matrix is smaller.
    wide = len(z) < z.shape[1]
    sizes, axes = np.linalg.eigh(z @ z.T if wide else z.T @ z)
    sizes, strength = np.maximum(sizes, 0), np.array(strengths)[:, None]
    damping = strength / (1 + strength * sizes)
    removed = (damping * (gaps @ axes)) @ axes.T @ z if wide else (damping * (gaps @ z @ axes)) @ axes.T
    changes = -removed @ geometry.to_rows.T
    if limits is None:
        return changes

    # With P as below, (I + λ·zᵀz)⁻¹ = I − Pᵀ·damping·P, so each λ costs only products of the limits' own size.
    a, p = free(limits.rows), axes.T @ z if wide else (axes * np.sqrt(sizes)).T
    gram, along = a @ a.T, a @ p.T
    for change, damped in zip(changes, damping, strict=True):
        excess = limits.rows @ (weight + change) - limits.most * limits.unit(weight + change)
        push = _pushes(gram, along * np.sqrt(damped), excess, limits.costs)
        change -= geometry.to_rows @ (push @ a - (push @ along * damped) @ p)
    return changes


def _pushes(gram: FloatArray, less: FloatArray, excess: FloatArray, costs: FloatArray) -> FloatArray:
    """The α = costs·max(0, excess − Mα), for M = gram − less·lessᵀ, by Newton's method on the limits in force."""
    pressed = excess > 0
    for _ in range(_MOST_STEPS):
        push = np.zeros(len(excess))
        system = gram[np.ix_(pressed, pressed)] - less[pressed] @ less[pressed].T + np.diag(1 / costs[pressed])
        push[pressed] = np.linalg.solve(system, excess[pressed])
        pressed, earlier = excess - gram @ push + less @ (push @ less) > 0, pressed
        if np.array_equal(pressed, earlier):
            break
    return push
