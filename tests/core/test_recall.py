import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from numpy.testing import assert_allclose
from scipy.special import logsumexp

import redress_jax as rj
import reference
from redress_jax.core.arrays import softplus

KEY = jax.random.key(0)
RNG = np.random.default_rng(0)


def brute_force(predicted, truth, k, alpha, **pool):
    losses = np.zeros(len(truth))
    for node in range(len(truth)):
        others = reference.top(truth, node, len(truth), **pool)
        for rank, peer in enumerate(others[:k]):
            weight = (2 ** (10 * truth[node, peer]) - 1) / np.log2(rank + 2)
            margin = logsumexp(alpha * predicted[node, others]) - alpha * predicted[node, peer]
            losses[node] += (
                weight * np.logaddexp(0, margin) / reference.dcg(truth[node, others[:k]])
            )
    return losses


@pytest.mark.parametrize("similarity", ["cosine", "euclidean"])
def test_small_graphs_are_exact(similarity):
    outputs, truth = RNG.normal(size=(30, 4)), RNG.random((30, 30))
    pool = {"mask": RNG.random(30) < 0.8, "segments": np.r_[0, 1, 1, np.full(27, 2)]}
    expected = brute_force(getattr(reference, similarity)(outputs), truth, 4, 40, **pool)
    options = {"k": 4, "reduction": "none", "output_similarity": similarity, **pool}
    assert_allclose(rj.recall_loss(outputs, truth, KEY, **options), expected, rtol=1e-4, atol=1e-5)
    gradient = jax.grad(lambda y: rj.recall_loss(y, truth, KEY, **options).sum())(outputs)
    assert np.isfinite(gradient).all()


def test_sampled_rivals_estimate_the_sum_and_ignore_padding():
    outputs, features = RNG.normal(size=(2, 700, 4))
    exact = brute_force(reference.cosine(outputs), reference.cosine(features), 2, 5).mean()
    found = rj.recall_loss(outputs, rj.cosine_oracle(features), KEY, k=2, alpha=5)
    assert_allclose(found, exact, rtol=3e-3)
    padded = np.vstack([np.full((50, 4), np.nan), outputs])
    oracle = rj.cosine_oracle(np.vstack([features[:50], features]))
    masked = rj.recall_loss(padded, oracle, KEY, k=2, alpha=5, mask=np.arange(750) >= 50)
    assert_allclose(masked, found, rtol=1e-5)


def test_gradient_and_extremes():
    outputs, truth = RNG.normal(size=(12, 3)), RNG.random((12, 12))
    with jax.enable_x64():
        check_grads(lambda y: rj.recall_loss(y, truth, KEY), (jnp.asarray(outputs),), 1, eps=1e-6)
    assert np.isfinite(rj.recall_loss(outputs, truth, KEY, alpha=1e4))
    outputs[0, 0] = np.nan
    assert np.isnan(rj.recall_loss(outputs, truth, KEY))


def test_softplus_has_full_precision():
    x = np.float32(np.linspace(-80, 80, 4001))
    assert_allclose(softplus(jnp.asarray(x)), np.logaddexp(0, np.float64(x)), rtol=1e-6)
