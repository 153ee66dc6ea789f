import jax
import jax.numpy as jnp
import jraph
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import redress_jax as rj
from redress_jax import InputError
from redress_jax.core.graphs import packed_graph, propagate, undirected
from redress_jax.training.networks.network import choose_network

RNG = np.random.default_rng(0)
SIZE = 30
ADJACENCY = undirected(RNG.integers(0, SIZE - 2, (200, 2)), SIZE, RNG.random(200))
VALUES = RNG.normal(size=(SIZE, 5)).astype(np.float32)


def plain_graph(adjacency, weighted=True):
    edges = adjacency.tocoo()
    return jraph.GraphsTuple(
        VALUES,
        edges.data if weighted else None,
        edges.row,
        edges.col,
        None,
        np.array([SIZE]),
        np.array([edges.nnz]),
    )


def dense_hop(adjacency, symmetric):
    looped = adjacency.toarray() + np.eye(SIZE)
    total = looped.sum(axis=1)
    return looped / np.sqrt(np.outer(total, total)) if symmetric else looped / total[:, None]


def value_and_pullback(graph, values, symmetric):
    found, pullback = jax.vjp(lambda x: propagate(graph, x, symmetric=symmetric), values)
    return found[:SIZE], pullback(values)[0][:SIZE]


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("adjacency", [ADJACENCY, sp.triu(ADJACENCY, format="csr")])
def test_plain_packed_and_padded_graphs_match_dense_algebra(adjacency, symmetric):
    hop, plain = dense_hop(adjacency, symmetric), plain_graph(adjacency)
    padded = jraph.pad_with_graphs(plain, n_node=40, n_edge=512)
    for graph in (plain, packed_graph(VALUES, adjacency, capacity=1000), padded):
        found = jax.jit(value_and_pullback, static_argnums=2)(graph, graph.nodes, symmetric)
        assert_allclose(found, [hop @ VALUES, hop.T @ VALUES], atol=1e-5)


def test_unweighted_propagation_matches_jraph():
    graph = plain_graph(ADJACENCY, weighted=False)
    with jax.numpy_rank_promotion("allow"):
        expected = jraph.GraphConvolution(lambda x: x, add_self_edges=True)(graph).nodes
    assert_allclose(propagate(graph, jnp.asarray(VALUES), symmetric=True), expected, atol=1e-5)


def test_backbones_follow_their_formulas_on_sparse_features():
    features = sp.random_array((SIZE, 200), density=0.03, rng=RNG, format="csr")
    graph, x = packed_graph(features, ADJACENCY), features.toarray()
    mean, sym = dense_hop(ADJACENCY, False), dense_hop(ADJACENCY, True)

    def relu(values):
        return np.maximum(values, 0)

    formulas = {
        ("node", "sgc"): lambda p: mean @ mean @ x @ p["weights"] + p["bias"],
        ("node", "gcn"): lambda p: (
            mean @ relu(mean @ x @ p["first"] + p["first_bias"]) @ p["second"] + p["second_bias"]
        ),
        ("link", "gcn"): lambda p: relu(sym @ relu(sym @ x @ p["first"]) @ p["second"]),
        ("link", "gae"): lambda p: sym @ relu(sym @ x @ p["first"]) @ p["mean"],
    }
    for (task, name), formula in formulas.items():
        model = rj.backbone(name, 3, task=task)
        found, variables = jax.jit(model.init_with_output)(jax.random.key(0), graph)
        assert_allclose(found, formula(jax.device_get(variables["params"])), atol=1e-5)


def test_attention_matches_a_dense_softmax_over_weighted_neighbours():
    network = choose_network("gat", "probabilities", 3)
    graph = network.graph(VALUES, ADJACENCY)
    params = jax.device_get(jax.jit(network.init)(jax.random.key(0), graph))

    def layer(name, values):
        attention, heads = params[f"{name}_attention"], []
        for head, own in enumerate(np.hsplit(values @ params[name], len(attention))):
            sending, receiving = (own @ attention[head]).T
            logits = receiving[:, None] + sending[None, :]
            weights = np.exp(np.maximum(logits, 0.2 * logits)) * (ADJACENCY + np.eye(SIZE))
            heads.append(weights / weights.sum(axis=1, keepdims=True) @ own)
        return np.hstack(heads)

    hidden = layer("first", VALUES)
    expected = layer("second", np.where(hidden > 0, hidden, np.expm1(hidden)))
    assert_allclose(jax.jit(network.apply)(params, graph)[0], expected, atol=1e-5)


def test_repeated_and_reversed_edges_are_one_and_isolated_nodes_stay():
    adjacency = undirected([(0, 1), (1, 0), (0, 1), (2, 2)], 3)
    assert_array_equal(adjacency.toarray(), [[0, 1, 0], [1, 0, 0], [0, 0, 0]])
    graph = packed_graph(np.eye(3), adjacency)
    assert_allclose(propagate(graph, graph.nodes, symmetric=False)[2], [0, 0, 1])


@pytest.mark.parametrize(
    ("edges", "weights", "message"),
    [
        ([(0, 1), (0, 3)], None, "Edge 1"),
        ([(0, -1)], None, "Edge 0"),
        ([(0, 1)], [-2], "at least 0"),
    ],
)
def test_bad_edges_are_refused(edges, weights, message):
    with pytest.raises(InputError, match=message):
        undirected(edges, 3, weights)
