import numpy as np
from scipy.special import expit

from proxygap.maths.bradley_terry import Comparisons, fit_head


def fitted(truth):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(8000, 3)) * [1, 100, 0.01] + 50
    first, second = np.arange(4000), np.arange(4000, 8000)
    outcome = (rng.random(4000) < expit((features[first] - features[second]) @ truth)).astype(float)
    return fit_head(features, Comparisons(first, second, outcome, np.ones(4000)), first % 5)


def test_known_weights_are_recovered_whatever_the_scale_of_the_features():
    weight, _ = fitted([1, -0.02, 50])
    np.testing.assert_allclose(weight, [1, -0.02, 50], rtol=0.15)


def test_coin_flips_get_a_strong_penalty():
    weight, penalty = fitted([0, 0, 0])
    assert penalty >= 0.1
    assert np.abs(weight * [1, 100, 0.01]).max() < 0.05
