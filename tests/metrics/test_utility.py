import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics

from redress_jax.errors import InputError
from redress_jax.metrics import utility

SIZE = 200
random = np.random.default_rng(0)
LABELS = random.integers(0, 3, SIZE)
LOGITS = (np.eye(3)[LABELS] + random.normal(size=(SIZE, 3))).round(1)  # with ties
PROBABILITIES = special.softmax(LOGITS, axis=1)
WEIGHTS = random.uniform(0.2, 3, SIZE)
# Each figure as a function of the cases' weights, beside scikit-learn's.
FIGURES = {
    "auc": (
        lambda w: utility.auc(LOGITS[:, 0], LABELS == 0, w),
        lambda w: metrics.roc_auc_score(LABELS == 0, LOGITS[:, 0], sample_weight=w),
    ),
    "class_auc": (
        lambda w: utility.class_auc(LOGITS[:, :2], LABELS % 2, w),
        lambda w: metrics.roc_auc_score(LABELS % 2, LOGITS[:, 1] - LOGITS[:, 0], sample_weight=w),
    ),
    "r2": (
        lambda w: utility.r2(LOGITS[:, 2], LABELS, w),
        lambda w: metrics.r2_score(LABELS, LOGITS[:, 2], sample_weight=w),
    ),
    "log_likelihood": (
        lambda w: utility.log_likelihood(LOGITS, LABELS, w),
        lambda w: -metrics.log_loss(LABELS, PROBABILITIES, sample_weight=w),
    ),
}


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("name", FIGURES)
def test_values_match_scikit_learn(name, weights):
    ours, theirs = FIGURES[name]
    assert ours(weights).value == pytest.approx(theirs(weights))


@pytest.mark.parametrize("name", FIGURES)
def test_effects_are_the_slopes_in_each_cases_weight(name):
    figure = FIGURES[name][0]
    step = 1e-6
    slopes = [
        (figure(WEIGHTS * (1 + step * one)).value - figure(WEIGHTS).value) / step
        for one in np.eye(SIZE)
    ]
    np.testing.assert_allclose(figure(WEIGHTS).effects, slopes, atol=1e-7)


def test_the_interval_of_a_mean_is_students():
    expected = stats.ttest_1samp(WEIGHTS, 0).confidence_interval()
    assert utility.Utility.mean_of(WEIGHTS).estimate().interval == pytest.approx(tuple(expected))


def test_the_order_of_the_cases_changes_no_digit():
    order = np.argsort(WEIGHTS)
    for figure, truth in ((utility.auc, LABELS == 0), (utility.r2, LABELS)):
        assert figure(LOGITS[order, 0], truth[order]).value == figure(LOGITS[:, 0], truth).value


def test_one_class_or_one_amount_has_no_figure():
    with pytest.raises(InputError, match="both classes"):
        utility.auc(WEIGHTS, np.ones(SIZE, bool))
    with pytest.raises(InputError, match="different amounts"):
        utility.r2(WEIGHTS, np.ones(SIZE))
    assert utility.rank_correlation(WEIGHTS, np.ones(SIZE)).value == 0
