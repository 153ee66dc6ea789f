import numpy as np
import pytest
from scipy import stats

from redress_jax.metrics import intervals
from redress_jax.metrics.intervals import Estimate
from redress_jax.metrics.utility import auc

VALUES = np.random.default_rng(1).normal(size=7)


def test_a_mean_matches_scipy():
    expected = stats.ttest_1samp(VALUES, 0)
    found = intervals.mean(VALUES)
    assert found.interval == pytest.approx(tuple(expected.confidence_interval()))
    assert found.p_value == pytest.approx(expected.pvalue)
    assert intervals.mean(VALUES[:1]).interval is None


@pytest.mark.parametrize("hits", [0, 3, 20])
def test_a_rate_matches_scipy(hits):
    wilson = stats.binomtest(hits, 20).proportion_ci(method="wilson")
    assert intervals.rate(np.arange(20) < hits).interval == pytest.approx(tuple(wilson))


def test_ranks_match_scipy():
    tied = VALUES.round()
    assert intervals.ranks(tied).tolist() == stats.rankdata(tied).tolist()


def test_a_sign_must_stand_out_among_all_tests():
    estimate = Estimate(2.0, (1.0, 3.0), p_value=0.01)
    assert (estimate.corrected_sign(4), estimate.corrected_sign(6)) == (1, 0)
    assert estimate.scaled(-2) == Estimate(-4, (-6, -2), 0.01)
    assert estimate.scaled(-2).sign == -1
    assert Estimate(2.0).sign == 0


def test_the_interval_of_auc_covers_19_times_in_20():
    rng = np.random.default_rng(2)
    true_auc = stats.norm.cdf(0.5**0.5)
    is_covered = []
    for _ in range(1000):
        truth = rng.random(200) < 0.3
        scores = truth + rng.normal(size=200)
        low, high = auc(scores, truth).estimate().interval
        is_covered.append(low < true_auc < high)
    assert np.mean(is_covered) == pytest.approx(0.95, abs=0.02)


def test_the_interval_of_a_ratio_of_rates_covers_19_times_in_20():
    rng = np.random.default_rng(2)
    is_covered = []
    for _ in range(1000):
        top = rng.random(80) < 0.2
        bottom = rng.random(200) < 0.5
        low, high = intervals.rate_ratio(top, bottom).interval
        is_covered.append(low < 0.2 / 0.5 < high)
    assert np.mean(is_covered) == pytest.approx(0.95, abs=0.02)


def test_a_ratio_s_interval_widens_with_the_pairs_that_it_was_picked_from():
    top = np.arange(400) < 100
    bottom = np.arange(400) < 200

    def log_width(pairs):
        low, high = intervals.rate_ratio(top, bottom, pairs).interval
        return np.log(high / low)

    expected = stats.norm.isf(0.025 / 10) / stats.norm.isf(0.025)
    assert log_width(pairs=10) / log_width(pairs=1) == pytest.approx(expected)
