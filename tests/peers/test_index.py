"""Repair and the layer on more people than they search exactly, with those numbers lowered."""

import numpy as np
import pytest
from scipy.special import expit

import redress_jax as rj
from redress_jax.api.learners import card_sample
from redress_jax.benchmark.generated import generate
from redress_jax.peers import index

SIZE = 4096
DATA = generate(SIZE, SIZE, features=9, classes=2, hard=True)
SCORES = expit(np.random.default_rng(0).normal(2 * DATA.labels - 1, 1))


@pytest.fixture(autouse=True)
def few_are_many(monkeypatch):
    monkeypatch.setattr(index, "EXACT_UP_TO", SIZE - 1)


def true_recall(oracle, lists):
    truth = np.array(oracle.similarity(np.arange(SIZE), np.arange(SIZE)))
    np.fill_diagonal(truth, -1)
    return (np.take_along_axis(truth, lists, axis=1) >= np.sort(truth)[:, [-10]] - 1e-6).mean()


@pytest.mark.parametrize(
    "build", [rj.cosine_oracle, lambda features: rj.distance_oracle(features.round())]
)
@pytest.mark.optimised
def test_the_index_finds_the_peers_and_states_its_true_recall(build, monkeypatch):
    oracle = build(DATA.features)
    for efforts, low, high in ((index.EFFORTS, 0.95, 1), (((1, 1),), 0.1, 0.85)):
        monkeypatch.setattr(index, "EFFORTS", efforts)
        prepared, stated = index.prepare_everybody(oracle, 10)
        recall = true_recall(oracle, np.asarray(prepared.ideal.indices))
        assert low <= recall <= high and stated == pytest.approx(recall, abs=0.025)


def test_a_repair_shows_the_recall_and_warns_of_a_poor_one(monkeypatch):
    monkeypatch.setattr(index, "EFFORTS", ((1, 1),))
    result = rj.repair(SCORES, DATA.features)
    summary = result.report.summary
    assert f"{summary['index_recall']:.1%} of the true ones" in str(result)
    assert "The index missed many peers" in str(result)
    assert summary["peer_gap_ratio"] < summary["before"]["peer_gap_ratio"]


def test_an_oracle_without_features_has_no_index():
    with pytest.raises(rj.InputError, match="needs an oracle on dense features"):
        rj.repair(SCORES, oracle=rj.jaccard_oracle(DATA.adjacency))


def test_a_layer_is_fitted_on_a_sample_and_serves_everybody(monkeypatch):
    monkeypatch.setattr(card_sample, "MAX_FITTED", 1600)
    scores = expit(
        DATA.features[:, 0] + 4 * DATA.labels + 0.5 * np.random.default_rng(0).normal(size=SIZE)
    )
    keywords = {"label": DATA.labels, "model_columns": range(DATA.features.shape[1])}
    result = rj.repair(scores, DATA.features, max_utility_drop=2, **keywords)
    assert result.change > 0
    found = rj.predict(result, DATA.features, outputs=scores).score
    np.testing.assert_allclose(found, result.outputs)
