"""Each promise of a fit, just inside and just outside its bound, on constructed scores."""

import numpy as np
import pytest
from scipy.special import expit, logit

from redress_jax.metrics.categories import Categories
from redress_jax.metrics.predictions import Predictions
from redress_jax.scorecard.columns import Column
from redress_jax.scorecard.promises import Promises
from redress_jax.scorecard.sample import Sample
from redress_jax.scorecard.segments import Segments

# The scores are calibrated exactly: in each half, a fifth of the 500 at 0.2 have the label, and
# four fifths of the 500 at 0.8.
PEOPLE = np.arange(2000)
HALF = PEOPLE // 1000
IS_HIGH = PEOPLE % 1000 >= 500
SCORES = np.where(IS_HIGH, 0.8, 0.2)[:, None]
TRUTH = np.where(PEOPLE % 5 == 0, ~IS_HIGH, IS_HIGH).astype(int)
HALVES = Categories("half", HALF, ("first", "second"))
SEGMENTS = Segments.of([Column.of("half", HALVES)], HALF[:, None].astype(float))


def promises(budget=100, groups=(), segments=None):
    given = Predictions(SCORES, "score")
    sample = Sample(given, peers=None, validation=PEOPLE, truth=TRUTH, measure="auc", groups=groups)
    return Promises(sample, budget, max_group_widening=1, segments=segments)


def flipped(rows):
    """The scores, with the other decision for these people."""
    scores = SCORES.copy()
    scores[rows] = 1 - scores[rows]
    return scores


@pytest.mark.parametrize("sign", [1, -1])
def test_a_segment_s_calibration_error_may_grow_by_five_points(sign):
    held = promises(segments=SEGMENTS)
    one_point = sign * 0.01 * HALF[:, None]
    assert held.are_kept(SCORES + 4.9 * one_point)
    too_far = SCORES + 5.1 * one_point
    assert not held.are_kept(too_far)

    # The solver's limit is exceeded by those scores, and met by the given ones.
    (limit,) = held.exceeded(held.figures(too_far)).values()
    assert limit.excess(held.figures(too_far)) > 0
    assert limit.excess(held.figures(SCORES)) < 0


@pytest.mark.parametrize("first", [0, 500], ids=["more", "fewer"])
def test_a_decision_s_share_may_change_by_one_point(first):
    assert promises().are_kept(flipped(slice(first, first + 20)))
    assert not promises().are_kept(flipped(slice(first, first + 21)))


def test_a_gap_between_groups_may_widen_by_the_stated_points():
    held = promises(groups=[HALVES])
    # Raising people without the label moves the rate of decisions, and not that of true positives.
    without_label = np.flatnonzero(~IS_HIGH & (TRUTH == 0))
    assert held.are_kept(flipped(without_label[:10]))
    assert not held.are_kept(flipped(without_label[:11]))


def test_scores_that_keep_their_order_may_not_ruin_the_log_loss():
    held = promises(budget=1)
    assert held.are_kept(expit(1.5 * logit(SCORES)))  # The log loss grows by 6%.
    assert not held.are_kept(expit(1.8 * logit(SCORES)))  # And here by 15%.


def test_a_gap_in_true_positives_is_held_though_the_shares_stay():
    held = promises(groups=[HALVES])
    # In one group, people with the label lose their decision to as many without it.
    losers = np.flatnonzero(IS_HIGH & (TRUTH == 1))
    winners = np.flatnonzero(~IS_HIGH & (TRUTH == 0))
    assert held.are_kept(flipped(np.r_[losers[:5], winners[:5]]))
    assert not held.are_kept(flipped(np.r_[losers[:6], winners[:6]]))
