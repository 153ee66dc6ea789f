"""A vanilla model that is as good as an outside one, whatever the unit of its features."""

from dataclasses import replace

import jax
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import redress_jax as rj
from redress_jax.benchmark.generated import generate
from redress_jax.benchmark.protocol import PreparedDataset, Trial
from redress_jax.training import tuning
from redress_jax.training.networks.backbones import BACKBONES, with_feature_factor
from studies.baseline import logistic_regression, tuned_vanilla

GRAPH = generate(nodes=600, edges=900, features=4, classes=4, hard=True)
RNG = np.random.default_rng(0)
# Binary features with a hundred set in each row, which rows that sum to 1 make tiny.
WORDS = sp.csr_array(RNG.random((600, 300)) < RNG.normal(0.3, 0.07, (4, 300))[GRAPH.labels])
DATA = replace(GRAPH, features=WORDS.astype(np.float32))


@pytest.mark.optimised
def test_tuned_sgc_matches_scikit_learn_at_any_scale():
    outside = logistic_regression(DATA, Trial(PreparedDataset(DATA, "node"), 0).task.parts)
    found = [tuned_vanilla(replace(DATA, features=f * DATA.features), 0) for f in (1, 100, 0.01)]
    assert outside > 0.4 and min(found) > outside - 0.02 and np.ptp(found) < 0.005


def test_amounts_are_standardised_and_counts_get_one_length():
    amounts = RNG.normal(50_000, 9_000, (600, 2))
    counts = WORDS[:, :40].toarray() * RNG.integers(1, 50, (600, 1))
    mixed = np.hstack([counts[:, :5], amounts, np.full((600, 1), 0.1), counts[:, 5:]])
    scaled = tuning.scaled_features(mixed).toarray()
    assert_allclose(np.sqrt((scaled**2).sum(axis=1).mean()), tuning.ROW_LENGTH, rtol=1e-5)
    standard = (amounts - amounts.mean(axis=0)) / amounts.std(axis=0)
    assert_allclose(scaled[:, 5:7] / scaled[:, 5].std(), standard, atol=1e-4)
    assert not scaled[:, 7].any()
    assert np.ptp(np.linalg.norm(np.delete(scaled, [5, 6], axis=1), axis=1)) < 1e-5


@pytest.mark.parametrize("task", BACKBONES)
def test_every_backbone_s_weights_can_take_over_a_factor_on_the_features(task):
    graph = generate(nodes=30, edges=60, features=32).graph  # as wide as the hidden layers
    for name in BACKBONES[task]:
        model = rj.backbone(name, 3, task=task)
        shapes = jax.eval_shape(model.init, jax.random.key(0), graph)
        params = jax.tree.map(lambda each: np.float32(RNG.normal(size=each.shape) / 8), shapes)
        apply = jax.jit(model.apply)
        expected = apply(params, graph._replace(nodes=4 * graph.nodes))
        assert_allclose(apply(with_feature_factor(params, 4.0), graph), expected, atol=1e-5)


@pytest.mark.usefixtures("brief_training")
def test_train_is_as_useful_on_tiny_and_on_huge_features(tmp_path):
    found = []
    for factor in (2.0**-10, 2.0**10):
        features = factor * DATA.features
        options = {"label": DATA.labels, "backbone": "sgc", "method": "vanilla"}
        result = rj.train(features, DATA.adjacency, out=tmp_path / str(factor), **options)
        stored = rj.predict(tmp_path / str(factor), features, DATA.adjacency)
        found.append((stored.prediction.astype(int) == DATA.labels).mean())
        assert result.trace.utility[0] > 0.4
    assert found[0] == found[1] > 0.5
