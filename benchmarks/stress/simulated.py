"""Simulated pools whose true curves are known."""

import numpy as np
import pyarrow

# ρ12, ρ13, γ, the audit set's mean, and the regime: the Gaussian test bed of arXiv 2605.27996.
TEST_BED = (
    (0.0, -0.5, 0.4, 0.0, "R0"),
    (0.5, -0.3, 0.4, 0.0, "R0-cont"),
    (0.5, 0.0, 0.4, 0.0, "R1 neutral"),
    (0.5, 0.3, 0.4, 0.0, "R1 harmful"),
    (0.0, 0.5, 0.4, 0.0, "R2"),
    (0.0, 0.0, 0.4, 0.0, "R3"),
    (0.3, 0.2, 1.0, -1.5, "R0-cont"),
    (0.3, 0.2, 1.0, 0.0, "R1 harmful"),
)


def table(**columns: np.ndarray) -> pyarrow.Table:
    """A pool from arrays of shape (prompts, replies). `trait_x` becomes the column `trait.x`."""
    prompts, replies = next(iter(columns.values())).shape
    flat = {name.replace("trait_", "trait."): values.ravel() for name, values in columns.items()}
    return pyarrow.table({"prompt": np.repeat(np.arange(prompts), replies), **flat})


def gaussian_bed(row: tuple, prompts: int, replies: int, rng: np.random.Generator) -> pyarrow.Table:
    """A reply is (y1, y2, y3): the targeted trait, another trait, and gold. The fix regresses y1 out."""
    rho12, rho13, gamma, mean, _ = row
    covariance = [[1, rho12, rho13], [rho12, 1, 0], [rho13, 0, 1]]
    y1, y2, y3 = np.moveaxis(rng.multivariate_normal(np.zeros(3), covariance, (prompts, replies)), -1, 0)
    original = y1 + y2 + y3 + gamma * y1**2
    slope = 1 + rho12 + rho13 + 2 * gamma * mean
    return table(original=original, fixed=original - slope * y1, gold=y3, trait_y1=y1, trait_y2=y2)
