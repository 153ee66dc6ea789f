"""The layer's parts, each against an independent reference."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn import ensemble, metrics

import redress_jax as rj
from redress_jax.api.layer import likeness_of
from redress_jax.fit.utility import auc, r2
from redress_jax.inputs.people import read_people
from redress_jax.inputs.similarity import OracleChoice, build_similarity
from redress_jax.models.layer import Link
from redress_jax.tasks.table_models import Examples, fit_boosting


@pytest.mark.parametrize("seed", range(5))
def test_a_pull_minimises_the_move_plus_the_gaps_to_peers(seed):
    rng = np.random.default_rng(seed)
    link = Link(np.linspace(-9, 9, 7), np.cumsum(rng.uniform(1, 5, 7)))
    scores, peers, strength = (
        rng.normal(size=8),
        rng.normal(size=(8, 5)).round(1),
        rng.uniform(0, 2),
    )
    peers[rng.random(peers.shape) < 0.3] = np.inf
    for score, theirs, found in zip(scores, peers, link.pull(scores, peers, strength), strict=True):
        own, others = np.interp(score, *link), np.interp(theirs[np.isfinite(theirs)], *link)

        def cost(level, own=own, others=others):
            return (level - own) ** 2 / 2 + strength * np.abs(level - others).sum() / 5

        best = minimize_scalar(cost, bounds=link.levels[[0, -1]], options={"xatol": 1e-9}).x
        assert np.interp(found, *link) == pytest.approx(best, abs=1e-5)


def test_a_score_beyond_the_knots_moves_no_further_than_one_at_their_end():
    link = Link(np.array([0.0, 1.0]), np.array([0.0, 2.0]))
    assert_allclose(link.pull(np.array([1.0, 50.0]), np.zeros((2, 3)), 0.5), [0.75, 49.75])


@pytest.mark.parametrize("oracle", ["cosine", "distance"])
def test_a_stored_oracle_finds_the_peers_of_the_audit_s(oracle):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.lognormal(size=(70, 4)), columns=list("abcd"))
    table = table.assign(job=rng.choice(list("xyz"), 70)).mask(rng.random((70, 5)) < 0.05)
    people = read_people(table).with_features(allow_missing=True)
    choice = OracleChoice(oracle, "a=2,b,c,job=0.5", min_similarity=0.85)
    similarity = build_similarity(people, choice)
    likeness, rows = likeness_of(people, similarity)
    found = likeness.nearest(rows[:30], rows[30:], 6)
    truth = np.asarray(similarity.oracle.similarity(np.arange(30), np.arange(30, 70)))
    theirs = np.where(found < 0, 0, np.take_along_axis(truth, found, axis=1))
    assert_allclose(theirs, -np.sort(-truth)[:, :6], atol=1e-5)
    assert 0 < (found < 0).mean() < 1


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
    summary = rj.audit(features[:, 0], features, label=amounts, task="regression").summary
    assert summary["utility"]["r2"] == pytest.approx(metrics.r2_score(amounts, features[:, 0]))
    assert summary.get("disagreement") is None
