"""The blocked search against a stable sort of the whole matrix."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import redress_jax as rj
from redress_jax.core import arrays, losses, neighbors
from redress_jax.core.neighbors import Pool, search


@pytest.mark.parametrize(
    ("size", "k", "tile", "masked"),
    [
        (7, 6, 20_480, True),
        (1003, 10, 20_480, False),
        (2201, 33, 20_480, False),
        (1003, 2, 200, False),
        (1003, 3, 300, True),
        (301, 10, 50, True),
    ],
)
def test_blocks_and_tiles_change_nothing(monkeypatch, size, k, tile, masked):
    monkeypatch.setattr(neighbors, "TILE", tile)
    monkeypatch.setattr(neighbors, "block_rows", lambda *_: 64)
    rng = np.random.default_rng(size)
    mask = rng.random(size) < 0.7 if masked else np.ones(size, bool)
    pool = Pool(jnp.asarray(mask) if masked else None)
    everyone = jnp.arange(size)
    find = jax.jit(lambda s: search(lambda r, c: s[r][:, c], everyone, size, k, pool))
    last_wins = rng.random((size, size)) + np.eye(size)[-1]
    signed_zeros = rng.choice([0.0, -0.0, -1.0], (size, size))
    for scores in (last_wins, rng.integers(0, 200, (size, size)), signed_zeros):
        scores = scores.astype(np.float32)
        found = find(scores)
        scores = np.where(np.outer(mask, mask) & ~np.eye(size, dtype=bool), scores, -np.inf)
        order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
        valid = np.take_along_axis(scores, order, axis=1) > -np.inf
        assert_array_equal(found.valid, valid)
        assert_array_equal(found.indices, np.where(valid, order, 0))
    assert find._cache_size() == 1


def test_blocked_pair_stage_has_the_same_value_and_gradient(monkeypatch):
    rng = np.random.default_rng(0)
    outputs, oracle = rng.normal(size=(53, 4)), rj.cosine_oracle(rng.normal(size=(53, 6)))
    compute = jax.value_and_grad(lambda y: rj.fairness_loss(y, oracle))
    value, gradient = compute(outputs)
    monkeypatch.setattr(arrays, "block_rows", lambda *_: 16)
    losses.ranking_loss.clear_cache()
    blocked_value, blocked_gradient = compute(outputs)
    assert_allclose(blocked_value, value, rtol=1e-6)
    assert_allclose(blocked_gradient, gradient, atol=1e-7)


def test_a_row_wider_than_the_budget_still_gets_a_block():
    assert arrays.block_rows(2**40) == 1
