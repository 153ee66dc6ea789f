import jax
import jax.numpy as jnp
import jraph
import numpy as np
import pytest
import scipy.sparse as sp
from jax.experimental import sparse
from numpy.testing import assert_allclose, assert_array_equal

import redress_jax as rj
import reference
from redress_jax.core import oracles, sources
from redress_jax.core.builders import factored_cosine_oracle
from redress_jax.peers.search import Sampling, find_peers

SIZE = 230
RNG = np.random.default_rng(0)
FEATURES = sp.random_array((SIZE, 400), density=0.02, rng=RNG, format="lil")
FEATURES[3] = 0
FEATURES[5, :150] = -1
HUB = [(0, other) for other in range(100)]
EDGES = np.vstack([RNG.integers(0, SIZE - 5, (600, 2)), HUB, HUB])
MATRIX = sp.random_array((SIZE, SIZE), density=0.1, rng=RNG)


def graph_of(edges, size):
    return jraph.GraphsTuple(
        np.zeros((size, 1)),
        None,
        edges[:, 1],
        edges[:, 0],
        None,
        np.array([size]),
        np.array([len(edges)]),
    )


def build(kind):
    graph, dense = graph_of(EDGES, SIZE), FEATURES.toarray()
    return {
        "dense cosine": lambda: (rj.cosine_oracle(dense), reference.cosine(dense)),
        "sparse cosine": lambda: (rj.cosine_oracle(FEATURES), reference.cosine(dense)),
        "factored cosine": lambda: (
            factored_cosine_oracle([MATRIX, FEATURES]),
            reference.cosine(MATRIX @ dense),
        ),
        "jaccard": lambda: (rj.jaccard_oracle(graph), reference.jaccard(EDGES, SIZE)),
        "traced jaccard": lambda: (
            jax.jit(rj.jaccard_oracle)(graph),
            reference.jaccard(EDGES, SIZE),
        ),
        "sparse matrix": lambda: (rj.matrix_oracle(MATRIX), MATRIX.toarray()),
    }[kind]()


@pytest.mark.parametrize(
    "kind",
    [
        "dense cosine",
        "sparse cosine",
        "factored cosine",
        "jaccard",
        "traced jaccard",
        "sparse matrix",
    ],
)
def test_blocks_pairs_and_peers_match_the_definition(kind):
    oracle, truth = build(kind)
    everyone = np.arange(SIZE)
    assert_allclose(oracle.similarity(everyone, everyone), truth, atol=1e-6)
    narrow = jax.jit(lambda o, rows, cols: o.similarity(rows, cols))
    assert_allclose(narrow(oracle, everyone, np.array([5, 0])), truth[:, [5, 0]], atol=1e-6)
    outputs = np.random.default_rng(1).normal(size=(SIZE, 4))
    expected, _ = reference.evaluate(reference.cosine(outputs), truth, 3)
    assert_allclose(rj.ndcg(outputs, oracle, k=3), expected, atol=1e-5)


@pytest.mark.parametrize("stored_up_to", [0, 8192])
def test_prepare_on_nodes_of_nodes(monkeypatch, stored_up_to):
    monkeypatch.setattr(oracles, "MAX_STORED_NODES", stored_up_to)
    oracle, truth = build("jaccard")
    rng = np.random.default_rng(2)
    first, second = rng.permutation(SIZE)[:120], rng.permutation(120)[:60]
    nodes, outputs = first[second], rng.normal(size=(60, 4))
    prepared = oracle.prepare(nodes=first).prepare(k=5, nodes=second)
    for k in (3, 8):
        expected, _ = reference.evaluate(reference.cosine(outputs), truth[np.ix_(nodes, nodes)], k)
        assert_allclose(rj.ndcg(outputs, prepared, k=k), expected, atol=1e-5)


def test_walking_two_steps_gives_the_same_jaccard(monkeypatch):
    monkeypatch.setattr(sources, "WALK_FROM", 0)
    oracle, truth = build("jaccard")
    everyone = jnp.arange(SIZE)
    assert_allclose(oracle.source.block(everyone, everyone), truth, atol=1e-6)


def test_a_hub_of_100_000_neighbours():
    leaves = np.arange(2, 100_002)
    edges = np.vstack([np.c_[0 * leaves, leaves], np.c_[0 * leaves + 1, leaves][::2]])
    oracle = rj.jaccard_oracle(graph_of(edges, 100_002))
    assert_allclose(oracle.similarity([0, 2], [1, 3, 4]), [[0.5, 0, 0], [0, 0.5, 1]])
    outputs = np.random.default_rng(0).normal(size=(100_002, 3))
    outputs[1] = outputs[0]
    assert_allclose(rj.ndcg(outputs, oracle, k=1, anchors=[0, 1]), 1, rtol=1e-6)


def test_oracles_carry_no_gradient():
    outputs, features = RNG.normal(size=(2, 12, 3))
    gradient = jax.grad(lambda x: rj.fairness_loss(outputs, rj.cosine_oracle(x)))(features)
    assert not gradient.any()


def test_a_large_unprepared_oracle_warns():
    oracle = rj.cosine_oracle(np.ones((5000, 3)))
    with pytest.warns(UserWarning, match="prepare"):
        jax.eval_shape(rj.fairness_loss, jnp.ones((5000, 3)), oracle)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rj.cosine_oracle([[1, 0], [np.nan, 1]]), "row 1"),
        (lambda: rj.cosine_oracle([1, 2, 3]), r"shape \(3,\)"),
        (lambda: rj.cosine_oracle([["a"]]), "numbers"),
        (lambda: rj.jaccard_oracle(graph_of(np.array([[0, 1], [0, 3]]), 3)), r"Edge 1 is \(0, 3\)"),
        (lambda: rj.jaccard_oracle(graph_of(np.array([[0, -1]]), 3)), r"\(0, -1\)"),
        (lambda: rj.matrix_oracle(np.eye(3)).prepare(nodes=[0, 3]), r"\[0, 2\]"),
        (lambda: rj.cosine_oracle(graph_of(EDGES, SIZE)._replace(nodes=None)), "are None"),
        (lambda: rj.matrix_oracle(np.eye(3)).prepare(nodes=[True, True, False]), "flatnonzero"),
    ],
)
def test_refusals_name_the_cause(call, message):
    with pytest.raises(rj.InputError, match=message):
        call()


FEW, FEW_NODES = RNG.normal(size=(30, 5)).astype(np.float32), np.arange(30)


def test_peers_are_the_reference_top_k():
    truth = reference.cosine(FEW)
    expected = np.array([reference.top(truth, node, 4) for node in FEW_NODES])
    for oracle in (rj.cosine_oracle(FEW), rj.cosine_oracle(FEW).prepare(7)):
        indices, similarities = oracle.peers(k=4)
        assert_array_equal(indices, expected)
        assert_allclose(similarities, np.take_along_axis(truth, expected, 1), atol=1e-6)


@pytest.mark.parametrize("kind", [sparse.BCOO, sparse.BCSR])
def test_jax_sparse_features_are_accepted(kind):
    features = FEW * (FEW > 0.5)
    found = rj.cosine_oracle(kind.fromdense(features, nse=100)).similarity(FEW_NODES, FEW_NODES)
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
    data = {"place": FEW, "town": FEW_NODES % 3}

    def alike(row, other):
        distance = jnp.linalg.norm(row["place"] - other["place"])
        return jnp.where(row["town"] >= other["town"], 1, 0.5) / (1 + distance)

    truth = reference.euclidean(FEW) * np.where(data["town"][:, None] >= data["town"], 1, 0.5)
    oracle = rj.custom_oracle(alike, data)
    assert_allclose(oracle.similarity(FEW_NODES, FEW_NODES), truth, atol=1e-6)
    found = jax.jit(rj.fairness_loss)(FEW[:, :3], oracle.prepare())
    assert_allclose(found, rj.fairness_loss(FEW[:, :3], truth), rtol=1e-4)


@pytest.mark.parametrize(
    ("function", "data", "message"),
    [
        (jnp.dot, FEW, r"in \[0, 1\], but does not for rows"),
        (jnp.minimum, FEW, "one number"),
        (lambda a, b: 1.0 if a[0] > b[0] else 0.0, FEW, "jnp.where"),
        (jnp.dot, (FEW, FEW[:5]), "one row per node"),
        (jnp.dot, sp.csr_array(FEW), "dense arrays"),
        (jnp.equal, np.array([2**40, 2**41]), "overflow"),
    ],
)
def test_custom_oracles_refuse(function, data, message):
    with pytest.raises(rj.InputError, match=message):
        rj.custom_oracle(function, data)


def test_a_bad_similarity_that_the_sample_missed_is_found_by_prepare():
    oracle = rj.custom_oracle(
        lambda a, b: jnp.where((a == 1) & (b == 1234), 2.0, 0.5), np.arange(2000)
    )
    with pytest.raises(rj.InputError, match="outside"):
        oracle.prepare()
    with pytest.raises(rj.InputError, match="outside"):
        find_peers(oracle, Sampling())


def test_a_graph_stands_for_its_nodes():
    graph, truth = graph_of(EDGES % 30, 30)._replace(nodes=FEW), reference.cosine(FEW)
    for oracle in (rj.cosine_oracle(graph), jax.jit(rj.cosine_oracle)(graph)):
        assert_allclose(oracle.similarity(FEW_NODES, FEW_NODES), truth, atol=1e-6)
    custom = rj.custom_oracle(lambda a, b: 1 / (1 + jnp.linalg.norm(a - b)), graph)
    assert_allclose(custom.similarity(FEW_NODES, FEW_NODES), reference.euclidean(FEW), atol=1e-6)
    assert_array_equal(rj.ndcg(graph, custom), rj.ndcg(FEW, custom))
    gradient = jax.grad(rj.fairness_loss, allow_int=True)(graph, custom)
    assert_array_equal(gradient.nodes, jax.grad(rj.fairness_loss)(FEW, custom))
