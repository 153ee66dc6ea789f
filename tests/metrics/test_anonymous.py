import numpy as np
from numpy.testing import assert_allclose

from redress_jax.metrics.anonymous import anonymous_quantiles, window_starts

SHARES = np.linspace(0, 1, 21)


def test_a_quantile_is_near_the_true_one_but_is_nobody_s_value():
    values = np.random.default_rng(0).random(1000)
    quantiles = anonymous_quantiles(values, SHARES)
    assert_allclose(quantiles, np.quantile(values, SHARES), atol=0.02)
    assert not np.isin(quantiles, values).any()


def test_a_value_is_given_only_if_ten_people_share_it():
    for sharing, is_given in ((9, False), (10, True)):
        values = np.r_[np.zeros(sharing), 1 + np.arange(100)]
        lowest = anonymous_quantiles(values, SHARES)[0]
        assert (lowest == 0) == is_given


def test_no_person_is_in_two_means():
    for people in range(20, 250):
        assert np.diff(window_starts(people, SHARES)).min() >= 10
