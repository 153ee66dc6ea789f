"""`overlap` and `peer_loss` against plain loops, and what cannot cheat them."""

import jax
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import redress_jax as rj
import reference
from lowering import assert_suits_accelerators, lowered
from redress_jax.core.recommenders import RIDGE

SIZE, K = 40, 3
RNG = np.random.default_rng(0)
FEATURES = RNG.normal(size=(SIZE, 4)).astype(np.float32)
EMBEDDINGS = np.float32(FEATURES @ RNG.normal(size=(4, 6)) + RNG.normal(size=(SIZE, 6)))
LISTS = RNG.integers(-2, 15, (SIZE, 5))  # with empty places and repeats
TRUTH = reference.cosine(FEATURES)
TRUTH[7] = 0  # This person has no peer.
ORACLE = rj.matrix_oracle(TRUTH).prepare(K)
WITH_PEERS = [person for person in range(SIZE) if person != 7]


def test_overlap_is_what_sets_share_with_peers_less_with_anybody():
    sets = [{item for item in row if item >= 0} for row in LISTS]
    shared = np.array([[len(own & other) / 5 for other in sets] for own in sets])
    expected = np.zeros(SIZE)
    for person in WITH_PEERS:
        peers = reference.top(TRUTH, person, K)
        expected[person] = shared[person, peers].mean() - np.delete(shared[person], person).mean()
    assert_allclose(rj.overlap(LISTS, ORACLE, k=K), expected, atol=1e-6)
    assert_allclose(rj.overlap(LISTS, ORACLE, k=K, anchors=[9, 2]), expected[[9, 2]], atol=1e-6)


def test_peer_loss_is_the_ratio_of_distances_between_whitened_directions():
    covariance = np.cov(EMBEDDINGS.T, bias=True)
    covariance += RIDGE * covariance.diagonal().mean() * np.eye(6)
    white = (EMBEDDINGS - EMBEDDINGS.mean(0)) @ np.linalg.inv(scipy.linalg.sqrtm(covariance))
    unit = white / np.linalg.norm(white, axis=1, keepdims=True)
    squares = ((unit[:, None] - unit[None]) ** 2).sum(axis=2)
    apart = squares / (squares + 0.5)
    to_peers = np.mean([apart[each, reference.top(TRUTH, each, K)] for each in WITH_PEERS])
    expected = to_peers / (apart[WITH_PEERS].sum(axis=1) / (SIZE - 1)).mean()
    assert_allclose(rj.peer_loss(EMBEDDINGS, ORACLE, k=K), expected, rtol=1e-5)


def test_shrinking_shifting_or_rotating_the_embeddings_gains_nothing():
    expected = rj.peer_loss(EMBEDDINGS, ORACLE, k=K)
    rotation = np.linalg.qr(RNG.normal(size=(6, 6)))[0]
    for changed in (1e-25 * EMBEDDINGS, 1e25 * EMBEDDINGS, EMBEDDINGS + 30, EMBEDDINGS @ rotation):
        assert_allclose(rj.peer_loss(np.float32(changed), ORACLE, k=K), expected, rtol=1e-4)


def test_equal_embeddings_score_as_chance_and_unusable_ones_as_nan():
    both = jax.jit(jax.value_and_grad(lambda outputs: rj.peer_loss(outputs, ORACLE, k=K)))
    for value in (0.0, 0.1):
        loss, gradient = both(np.full((SIZE, 6), value, np.float32))
        assert loss == pytest.approx(1) and not gradient.any()
    assert np.isnan(both(np.where(np.arange(SIZE)[:, None] == 3, np.inf, EMBEDDINGS))[0])


@pytest.mark.parametrize(
    ("function", "values", "padding"), [(rj.overlap, LISTS, 3), (rj.peer_loss, EMBEDDINGS, np.nan)]
)
def test_masked_rows_change_nothing_and_it_lowers_for_accelerators(function, values, padding):
    def total(values, features, mask):
        return function(values, rj.cosine_oracle(features), k=K, mask=mask).sum()

    mask = np.arange(SIZE) >= 10
    padded = np.where(mask[:, None], values, padding).astype(values.dtype)
    expected = jax.jit(total)(values[10:], FEATURES[10:], None)
    assert_allclose(jax.jit(total)(padded, FEATURES, mask), expected, atol=1e-5)
    assert_suits_accelerators(lowered("tpu", total, padded, FEATURES, mask))


@pytest.mark.parametrize(
    ("function", "values", "message"),
    [
        (rj.overlap, EMBEDDINGS, "must be item numbers"),
        (rj.overlap, LISTS[:5], "`lists` has 5 rows"),
        (rj.peer_loss, EMBEDDINGS[:, 0], "use `peer_gap`"),
    ],
)
def test_refusals(function, values, message):
    with pytest.raises(rj.InputError, match=message):
        function(values, ORACLE, k=K)
