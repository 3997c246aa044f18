from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import poisson

import proxygap
from proxygap.maths import bounds, selection

POOLS = [[0.0, 1], [0.0, 1, 2, 3, 4, 5, 6], [0.0, 0, 1, 2, 2, 2, 5], [0.0, 1, 3, 3], [2.0, 2, 2]]


def enumerated(scores, n):
    wins, subsets = np.zeros(len(scores)), list(combinations(range(len(scores)), n))
    for subset in subsets:
        best = [at for at in subset if scores[at] == max(scores[one] for one in subset)]
        wins[best] += 1 / len(best)
    return wins / len(subsets)


@pytest.mark.parametrize("scores", POOLS)
def test_best_of_n_matches_enumeration(scores):
    draws = range(1, len(scores) + 1)
    found = selection.shared_among_ties(selection.best_of_n_by_rank(len(scores), draws), np.array([scores]))[0]
    assert found == pytest.approx(np.array([enumerated(scores, n) for n in draws]), abs=1e-12)


@pytest.mark.parametrize("scores", POOLS)
def test_best_of_poisson_matches_enumeration(scores):
    size = len(scores)
    found = selection.shared_among_ties(selection.best_of_poisson_by_rank(size, [1, 3], size), np.array([scores]))[0]
    expected = sum(poisson.pmf(extra, 2) * enumerated(scores, min(1 + extra, size)) for extra in range(30))
    assert found == pytest.approx(np.array([enumerated(scores, 1), expected]), abs=1e-12)


def test_ties_are_not_shared_between_prompts():
    found = selection.shared_among_ties(selection.best_of_n_by_rank(2, [2]), np.array([[0.0, 1], [1, 1], [1, 2]]))
    assert found[:, 0].tolist() == [[0, 1], [0.5, 0.5], [0, 1]]


def test_a_large_pool_has_the_divergences_of_continuous_scores():
    (weights,) = selection.best_of_n_by_rank(100_000, [16])
    assert selection.kl_divergence(weights) == pytest.approx(np.log(16) - 15 / 16, rel=1e-3)
    assert selection.chi2_divergence(weights) == pytest.approx(15**2 / 31, rel=1e-3)


@pytest.mark.parametrize("beta", [0.3, 1, 5])
@pytest.mark.parametrize(
    ("tilt", "penalty"),
    [(selection.kl_weights, lambda w: w @ np.log(6 * w)), (selection.chi2_weights, lambda w: (6 * w @ w - 1) / 2)],
)
def test_a_tilt_maximises_its_objective(tilt, penalty, beta):
    scores = np.array([0.3, -1.0, 0.3, 0.9, 0.0, -0.4])
    solved = minimize(
        lambda w: beta * penalty(w) - w @ scores,
        np.full(6, 1 / 6),
        bounds=[(1e-9, 1)] * 6,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    )
    assert tilt(scores, 1 / beta) == pytest.approx(solved.x, abs=1e-4)
    assert tilt(scores + 1e6, 0.0) == pytest.approx(np.full(6, 1 / 6))


def test_chi2_select_draws_by_its_weights_and_never_picks_a_missing_score():
    rng = np.random.default_rng(0)
    picks = [proxygap.chi2_select([np.nan, -20, 0, 2], 1, spread=2, seed=rng) for _ in range(2000)]
    assert np.bincount(picks) / 2000 == pytest.approx([0, 0, 1 / 3, 2 / 3], abs=0.04)
    for scores, coefficient in (([], 1), ([np.nan], 1), ([1, np.inf], 1), ([1, 2], 0)):
        with pytest.raises(proxygap.InputError):
            proxygap.chi2_select(scores, coefficient)


def test_both_bounds_hold_and_the_tight_one_is_attained():
    rng = np.random.default_rng(0)
    for _ in range(2000):
        reference, policy = rng.dirichlet(np.ones(6)), rng.dirichlet(np.full(6, 0.4))
        values = rng.standard_t(3, (2, 6))
        values -= (values @ reference)[:, None]
        proxy, gold = values / np.sqrt(values**2 @ reference)[:, None]
        gold *= np.sign(reference @ (proxy * gold))
        r, gain, chi2 = reference @ (proxy * gold), policy @ proxy, policy @ (policy / reference) - 1
        tight, paper = bounds.tight_bound(r, gain, chi2), bounds.paper_bound(r, gain, chi2)
        assert policy @ gold + 1e-9 >= tight >= paper - 1e-9
        assert (tight > 0) == (paper > 0) == (r > bounds.least_correlation(gain, chi2))
        worst = r * proxy - np.sqrt((1 - r**2) / (chi2 - gain**2)) * (policy / reference - 1 - gain * proxy)
        assert policy @ worst == pytest.approx(tight, abs=1e-6)


def test_ranks_left_out_of_a_large_poisson_draw_had_no_weight():
    size, mean = 600, 300.0
    draws = np.arange(1.0, size + 1)
    whole = poisson.pmf(draws - 1, mean - 1) @ selection.best_of_n_by_rank(size, draws)
    [found] = selection.best_of_poisson_by_rank(size, [mean], size)
    assert not found[: size // 2].any()
    assert found == pytest.approx(whole, abs=1e-12)
