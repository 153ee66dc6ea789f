import numpy as np
import pytest
from scipy import stats

from redress_jax.metrics import intervals
from redress_jax.metrics.intervals import Estimate
from redress_jax.metrics.utility import auc

VALUES = np.random.default_rng(1).normal(size=7)


def test_a_mean_matches_scipy():
    expected, found = stats.ttest_1samp(VALUES, 0), intervals.mean(VALUES)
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
    assert estimate.scaled(-2).sign == -1 and Estimate(2.0).sign == 0


def test_the_intervals_of_auc_and_of_a_ratio_of_rates_cover_19_times_in_20():
    draws, covered = np.random.default_rng(2), []
    for _ in range(1000):
        truth = draws.random(200) < 0.3
        low, high = auc(truth + draws.normal(size=200), truth).estimate().interval
        least, most = intervals.rate_ratio(draws.random(80) < 0.2, draws.random(200) < 0.5).interval
        covered.append([low < stats.norm.cdf(0.5**0.5) < high, least < 0.4 < most])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.02)
