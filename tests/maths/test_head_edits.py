import numpy as np
import pytest

from proxygap.maths.head_edits import Geometry, Limits, cleaned, itemwise, leace, null

RNG = np.random.default_rng(0)
FEATURES = RNG.normal(size=(200, 6)) @ RNG.normal(size=(6, 6))
WEIGHT = RNG.normal(size=6)
MOMENT = FEATURES.T @ FEATURES / 200
SHRUNK = 0.9 * MOMENT + 0.1 * np.diag(np.diag(MOMENT))


@pytest.mark.parametrize("dose", [0.5, 1])
def test_nulling_the_head_equals_nulling_the_activations(dose):
    first, second = FEATURES[:2]
    p = first / np.linalg.norm(first)
    q = second - (second @ p) * p
    basis = np.array([p, q / np.linalg.norm(q)])
    as_in_the_paper = (FEATURES - dose * FEATURES @ basis.T @ basis) @ WEIGHT
    np.testing.assert_allclose(FEATURES @ (WEIGHT + dose * null(WEIGHT, FEATURES[:2])), as_in_the_paper, atol=1e-12)


def test_four_slot_directions_remove_three_dimensions_despite_rounding():
    slots = FEATURES[:4] - (FEATURES[:4].sum(axis=0) - FEATURES[:4]) / 3
    np.testing.assert_allclose(null(WEIGHT, slots.astype(np.float32).astype(float)), null(WEIGHT, slots[:3]), atol=1e-5)


def test_cleaning_keeps_the_correctness_gap():
    bias, correctness = FEATURES[:2]
    assert null(WEIGHT, cleaned(bias, correctness)[None]) @ correctness == pytest.approx(0)
    assert abs(null(WEIGHT, bias[None]) @ correctness) > 0.1


def test_leace_matches_its_formula():
    a = FEATURES[:2].T
    solved = np.linalg.solve(SHRUNK, a)
    expected = -solved @ np.linalg.solve(a.T @ solved, a.T @ WEIGHT)
    np.testing.assert_allclose(leace(WEIGHT, a.T, Geometry.of(FEATURES, 0.1)), expected)


@pytest.mark.parametrize("count", [3, 40])
def test_the_itemwise_edit_matches_its_formula(count):
    rows = np.random.default_rng(1).normal(size=(count, 6))
    kept, geometry = FEATURES[0], Geometry.of(FEATURES, 0.1)
    free, held = (itemwise(WEIGHT, rows, geometry, [0.1, 5], one) for one in (0 * kept, kept))
    for strength, unconstrained, constrained in zip([0.1, 5], free, held, strict=True):
        system = SHRUNK + strength * rows.T @ rows
        np.testing.assert_allclose(WEIGHT + unconstrained, np.linalg.solve(system, SHRUNK @ WEIGHT))
        # The same problem with a Lagrange multiplier for w′·k = w·k.
        bordered = np.block([[system, kept[:, None]], [kept, 0]])
        np.testing.assert_allclose(
            WEIGHT + constrained, np.linalg.solve(bordered, [*SHRUNK @ WEIGHT, kept @ WEIGHT])[:6]
        )


def test_no_direction_means_no_change():
    assert not null(WEIGHT, np.zeros((1, 6))).any()


@pytest.mark.parametrize("count", [3, 40])
def test_limits_on_the_itemwise_edit_give_the_minimum_of_their_penalty(count):
    rng = np.random.default_rng(2)
    rows, fenced, most = rng.normal(size=(count, 6)), rng.normal(size=(12, 6)), rng.uniform(-0.1, 0.3, 12)
    limits, geometry = Limits(fenced, most, np.full(12, 30.0), lambda weight: 2.0), Geometry.of(FEATURES, 0.1)
    [free], [change] = (itemwise(WEIGHT, rows, geometry, [0.1], 0 * WEIGHT, one) for one in (None, limits))
    excess = np.maximum(fenced @ (WEIGHT + change) - 2 * most, 0)
    assert 0 < np.count_nonzero(excess) < 12
    assert np.abs(change - free).max() > 0.01
    # The objective is convex, so a zero gradient is its minimum.
    gradient = SHRUNK @ change + 0.1 * rows.T @ rows @ (WEIGHT + change) + 30 * excess @ fenced
    np.testing.assert_allclose(gradient, 0, atol=1e-9)
    [held] = itemwise(WEIGHT, rows, geometry, [0.1], FEATURES[0], limits)
    assert held @ FEATURES[0] == pytest.approx(0, abs=1e-9)
