"""The core on what users' own JAX programs hand it. Meshes are tested in test_devices.py."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse as sp
from jax.experimental import sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import redress_jax as rj
import reference

RNG, KEY, EVERYONE = np.random.default_rng(0), jax.random.key(0), np.arange(30)
FEATURES = RNG.normal(size=(30, 5)).astype(np.float32)
OUTPUTS = RNG.normal(size=(30, 3)).astype(np.float32)
ORACLE = rj.cosine_oracle(FEATURES)


def on_batch(oracle, nodes, mask=None, segments=None):
    outputs, oracle = jnp.asarray(OUTPUTS)[nodes], oracle.prepare(3, nodes)
    options = {"k": 3, "mask": mask, "segments": segments}
    return rj.ndcg(outputs, oracle, **options).sum(), rj.fairness_loss(outputs, oracle, **options)


@pytest.mark.parametrize("last", [0, 30, -1])
def test_repeats_and_strays_in_traced_nodes_give_nan_unless_masked(last):
    nodes, batch = np.append(np.arange(9), last), jax.jit(on_batch)
    assert np.isnan(batch(ORACLE, nodes, np.ones(10, bool))).all()
    found = batch(ORACLE, nodes, np.arange(10) < 9)
    assert_allclose(found, on_batch(ORACLE, np.arange(9)), rtol=1e-5)


def test_repeats_outside_jit_are_refused_unless_masked_or_in_other_segments():
    twice, alone = np.tile(np.arange(9), 2), on_batch(ORACLE, np.arange(9))
    with pytest.raises(rj.InputError, match="hide them with `mask`"):
        on_batch(ORACLE, twice)
    assert_allclose(on_batch(ORACLE, twice, np.arange(18) >= 9), alone, rtol=1e-5)
    found = on_batch(ORACLE, twice, segments=np.arange(18) // 9)
    assert_allclose(found, (2 * alone[0], alone[1]), rtol=1e-5)


def test_peers_are_the_reference_top_k():
    truth = reference.cosine(FEATURES)
    expected = np.array([reference.top(truth, node, 4) for node in EVERYONE])
    for oracle in (ORACLE, ORACLE.prepare(7)):
        indices, similarities = oracle.peers(k=4)
        assert_array_equal(indices, expected)
        assert_allclose(similarities, np.take_along_axis(truth, expected, 1), atol=1e-6)


@pytest.mark.parametrize("kind", [sparse.BCOO, sparse.BCSR])
def test_jax_sparse_features_are_accepted(kind):
    features = FEATURES * (FEATURES > 0.5)
    found = rj.cosine_oracle(kind.fromdense(features, nse=100)).similarity(EVERYONE, EVERYONE)
    assert_allclose(found, reference.cosine(features), atol=1e-6)


@pytest.mark.parametrize("build", [rj.cosine_oracle, rj.matrix_oracle, rj.jaccard_oracle])
def test_an_unknown_type_is_refused_without_being_walked(build):
    class Endless:
        def __len__(self):
            return 10**9

        def __getitem__(self, index):
            raise AssertionError("It was walked.")

    with pytest.raises(rj.InputError, match="Endless"):
        build(Endless())


def test_a_custom_oracle_gives_what_its_matrix_does():
    data = {"place": FEATURES, "town": EVERYONE % 3}

    def alike(row, other):
        distance = jnp.linalg.norm(row["place"] - other["place"])
        return jnp.where(row["town"] >= other["town"], 1, 0.5) / (1 + distance)

    truth = reference.euclidean(FEATURES) * np.where(data["town"][:, None] >= data["town"], 1, 0.5)
    oracle = rj.custom_oracle(alike, data)
    assert_allclose(oracle.similarity(EVERYONE, EVERYONE), truth, atol=1e-6)
    found = jax.jit(rj.fairness_loss)(OUTPUTS, oracle.prepare())
    assert_allclose(found, rj.fairness_loss(OUTPUTS, truth), rtol=1e-4)


@pytest.mark.parametrize(
    ("function", "data", "message"),
    [
        (jnp.dot, FEATURES, r"in \[0, 1\], but does not for rows"),
        (jnp.minimum, FEATURES, "one number"),
        (lambda a, b: 1.0 if a[0] > b[0] else 0.0, FEATURES, "jnp.where"),
        (jnp.dot, (FEATURES, FEATURES[:5]), "one row per node"),
        (jnp.dot, sp.csr_array(FEATURES), "dense arrays"),
        (jnp.equal, np.array([2**40, 2**41]), "overflow"),
    ],
)
def test_custom_oracles_refuse(function, data, message):
    with pytest.raises(rj.InputError, match=message):
        rj.custom_oracle(function, data)


def test_a_bad_similarity_that_the_sample_missed_is_found_by_prepare():
    oracle = rj.custom_oracle(
        lambda a, b: jnp.where((a == 1) & (b == 2), 2.0, 0.5), np.arange(2000)
    )
    with pytest.raises(rj.InputError, match="outside"):
        oracle.prepare()


def test_for_logits_plus_loss_adds_the_chance_that_peers_differ():
    oracle, peers = ORACLE.prepare(), ORACLE.peers()[0]
    standard = (OUTPUTS - OUTPUTS.mean(1, keepdims=True)) / OUTPUTS.std(1, keepdims=True)
    chances = softmax(3 * standard, axis=1)
    differ = 1 - np.take_along_axis(chances @ chances.T, np.asarray(peers), 1).mean()
    added = rj.plus_loss(OUTPUTS, oracle, KEY, logits=True) - rj.plus_loss(OUTPUTS, oracle, KEY)
    assert_allclose(added, 8 * differ, rtol=1e-4)


def test_plus_loss_is_its_two_terms_and_for_one_score_the_gap():
    mask, oracle = EVERYONE % 4 > 0, ORACLE.prepare()
    expected = rj.recall_loss(OUTPUTS, oracle, KEY, alpha=80, mask=mask)
    expected += rj.fairness_loss(OUTPUTS, oracle, alpha=80, mask=mask)
    assert_allclose(rj.plus_loss(OUTPUTS, oracle, KEY, mask=mask), expected, rtol=1e-5)
    assert_allclose(rj.plus_loss(OUTPUTS[:, 0], oracle, KEY), rj.peer_gap(OUTPUTS[:, 0], oracle))
