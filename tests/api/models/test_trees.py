"""Stored trees and utilities, each against an independent reference."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn import ensemble, metrics

import redress_jax as rj
from redress_jax.api.models.boosting import Examples, Trees, fit_boosting
from redress_jax.metrics.utility import auc, r2


@pytest.mark.parametrize("seen", [(), (0, 1), (0, 1, 2), (0, 2), (1, 2, 3)])
def test_stored_trees_predict_as_scikit_learn_does(seen):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(500, 3)).round(1).astype(np.float32)
    targets = features[:, 0] * features[:, 1] + 0.3 * rng.normal(size=500)
    if seen:
        targets = np.array(seen)[pd.qcut(targets, len(seen), labels=False)]
    classes, train = max(seen, default=-1) + 1, np.arange(400)
    trees = fit_boosting(Examples(features, targets, classes, train, np.arange(400, 500)), 0)
    kind = (
        ensemble.HistGradientBoostingClassifier if seen else ensemble.HistGradientBoostingRegressor
    )
    model = kind(max_iter=len(trees.value), l2_regularization=1).fit(
        features[train], targets[train]
    )
    if seen:
        found, wanted = (
            softmax(trees.sums(features), axis=1)[:, seen],
            model.predict_proba(features),
        )
    else:
        found, wanted = trees.sums(features)[:, 0], model.predict(features)
    assert len(trees.value) > 5
    assert_allclose(found, wanted, atol=1e-9)


def test_trees_that_differ_from_scikit_learn_s_are_not_stored(monkeypatch):
    features = np.random.default_rng(0).normal(size=(200, 2))
    model = ensemble.HistGradientBoostingRegressor(max_iter=3).fit(features, features[:, 0])
    Trees.of(model, 3, features)
    monkeypatch.setattr(Trees, "sums", lambda trees, rows: np.zeros((len(rows), 1)))
    with pytest.raises(RuntimeError, match="do not predict as it does"):
        Trees.of(model, 3, features)


def test_weighted_utilities_are_scikit_learn_s():
    rng = np.random.default_rng(0)
    scores, weights = rng.normal(size=200).round(1), rng.lognormal(size=200)
    amounts = scores + rng.normal(size=200)
    wanted = metrics.roc_auc_score(amounts > 0, scores, sample_weight=weights)
    assert auc(scores, amounts > 0, weights).value == pytest.approx(wanted)
    wanted = metrics.r2_score(amounts, scores, sample_weight=weights)
    assert r2(scores, amounts, weights).value == pytest.approx(wanted)


def test_the_error_of_a_change_in_r2_is_its_spread_over_samples():
    rng, changes, errors = np.random.default_rng(0), [], []
    for _ in range(400):
        signal, noise = rng.normal(size=(2, 500))
        first, second = (r2(share * signal, signal + noise) for share in (1, 0.6))
        changes.append(first.value - second.value)
        errors.append(first.error_against(second))
    assert np.mean(errors) == pytest.approx(np.std(changes), rel=0.1)


def test_an_audit_of_amounts_between_0_and_1_invents_no_decision():
    rng = np.random.default_rng(0)
    features = rng.random((200, 4))
    amounts = features[:, 0] + 0.1 * rng.normal(size=200)
    scores = features @ [0.7, 0.1, 0.1, 0.1]
    summary = rj.audit(scores, features, label=amounts, task="regression").summary
    assert summary["utility"]["r2"] == pytest.approx(metrics.r2_score(amounts, scores))
    assert summary.get("disagreement") is None
