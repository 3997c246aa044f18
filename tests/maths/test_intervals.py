import numpy as np
import pytest
from scipy import stats

from proxygap.maths.comparisons import beats, pick_shares, ranks, within_variance
from proxygap.maths.intervals import Jackknife, critical, estimate, holm, mean_of, significant, wilson


def test_one_row_per_cluster_gives_students_interval():
    values = np.array([1.0, 4, 2, 8, 5])
    found = mean_of(values)
    expected = stats.ttest_1samp(values, 1, alternative="greater")
    assert found.interval() == pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()))
    assert found.p_above(1) == pytest.approx(expected.pvalue)
    assert (-found).p_differs() == pytest.approx(stats.ttest_1samp(values, 0).pvalue)
    # That p-value is 0.031, which stands alone and not as one of two.
    assert [found.sign(), (-found).sign(), found.sign(tests=2)] == [1, -1, 0]
    assert critical(np.inf) == pytest.approx(stats.norm.isf(0.025))


def test_a_difference_of_independent_means_has_welchs_statistic():
    first, second = np.array([1.0, 4, 2, 8, 5]), np.array([0.0, 1, 3])
    found = mean_of(first).less(mean_of(second))
    assert found.value / found.error == pytest.approx(stats.ttest_ind(first, second, equal_var=False).statistic)


def test_repeating_rows_within_a_cluster_adds_no_certainty():
    values, clusters = np.array([1.0, 4, 2, 8, 5]), np.arange(5)
    once, repeated = (
        estimate(Jackknife(5).mean(np.tile(values, k), np.tile(clusters, k)), np.tile(clusters, k)) for k in (1, 9)
    )
    assert once.interval() == pytest.approx(repeated.interval())


def test_intervals_cover_the_truth_for_a_clustered_ratio():
    rng, clusters, covered = np.random.default_rng(0), np.repeat(np.arange(40), 4), 0
    jackknife = Jackknife(40)
    for _ in range(400):
        gaps = 3 + rng.normal(size=40)[clusters] + rng.normal(size=160)
        spread = np.sqrt(within_variance(rng.normal(0, 2, 160) + clusters, clusters, clusters, jackknife))
        low, high = estimate(jackknife.mean(gaps, clusters) / spread, clusters).interval()
        covered += low < 1.5 < high
    assert 0.92 < covered / 400 < 0.98


@pytest.mark.parametrize("wins", [0, 30, 200])
def test_wilson_matches_the_textbook_on_independent_rows(wins):
    clusters = np.arange(200)
    found = estimate(Jackknife(200).mean((clusters < wins).astype(float), clusters), clusters)
    assert wilson(found, 200) == pytest.approx(
        tuple(stats.binomtest(wins, 200).proportion_ci(method="wilson")), abs=1e-3
    )


def test_holm():
    # Sorted: 0.01×4, 0.02×3, 0.025×2 (raised to the 0.06 before it), 0.9×1.
    assert holm(np.array([0.9, 0.01, 0.025, 0.02])) == pytest.approx([0.9, 0.04, 0.06, 0.06])
    assert significant(np.array([0.9, 0.01, 0.025, 0.02])).tolist() == [False, True, False, False]


def test_ranks_and_correlation_match_scipy():
    rng = np.random.default_rng(0)
    x, y, groups = rng.integers(0, 5, 60).astype(float), rng.normal(size=60), rng.integers(0, 4, 60)
    found = Jackknife(4).correlation(ranks(x), ranks(y), groups)[0]
    assert found == pytest.approx(stats.spearmanr(x, y).statistic)
    assert ranks(x, groups)[groups == 2] == pytest.approx(stats.rankdata(x[groups == 2]) - 1)


def test_ties_are_shared_and_missing_stays_missing():
    np.testing.assert_array_equal(beats(np.array([2, 1, 0, np.nan]), np.ones(4)), [1, 0.5, 0, np.nan])
    shares = pick_shares(np.array([[1, 1, 0], [np.nan, -2, -3], [np.nan] * 3]))
    np.testing.assert_array_equal(shares, [[0.5, 0.5, 0], [0, 1, 0], [np.nan] * 3])
