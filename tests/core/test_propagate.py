"""Message passing on ordinary graphs, against dense matrices and Jraph's own convolution."""

from functools import partial

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import pytest
from jax.test_util import check_grads
from numpy.testing import assert_allclose

import redress_jax as rj
from redress_jax.core.graphs import packed_graph, undirected

RNG = np.random.default_rng(0)
propagate = jax.jit(rj.propagate, static_argnames="symmetric")


def random_graph(size, edges=20):
    """Directed and weighted, with repeats and self-loops. The last node has no edges."""
    senders, receivers = RNG.integers(0, size - 1, (2, edges))
    nodes, weights = np.float32(RNG.normal(size=(size, 3))), np.float32(RNG.random(edges))
    counts = np.array([size]), np.array([edges])
    return jraph.GraphsTuple(nodes, weights, receivers, senders, None, *counts)


def hop(graph, symmetric=True):
    matrix = np.eye(len(graph.nodes))
    weights = 1 if graph.edges is None else graph.edges.ravel()
    np.add.at(matrix, (graph.receivers, graph.senders), weights)
    degrees = matrix.sum(axis=1, keepdims=True)
    return matrix / np.sqrt(degrees * degrees.T) if symmetric else matrix / degrees


GRAPH = random_graph(8)


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("edges", [None, GRAPH.edges, GRAPH.edges[:, None]])
def test_one_hop_is_the_normalised_matrix(edges, symmetric):
    graph = GRAPH._replace(edges=edges)
    found = propagate(graph, graph.nodes, symmetric)
    assert_allclose(found, hop(graph, symmetric) @ graph.nodes, atol=1e-6)


def test_an_undirected_graph_gives_what_jraph_and_a_packed_graph_do():
    adjacency = undirected(np.c_[GRAPH.senders, GRAPH.receivers], 8)
    senders, receivers = adjacency.nonzero()
    graph = GRAPH._replace(edges=None, senders=senders, receivers=receivers)
    expected = jax.jit(jraph.GraphConvolution(lambda x: x, add_self_edges=True))(graph).nodes
    for each in (graph, packed_graph(graph.nodes, adjacency)):
        assert_allclose(propagate(each, graph.nodes), expected, atol=1e-6)


@pytest.mark.parametrize("shape", [(8,), (8, 2, 3)])
def test_values_of_any_shape_on_a_graph_without_features(shape):
    values = RNG.integers(0, 9, shape)
    found = propagate(GRAPH._replace(nodes=None), values)
    assert_allclose(found, np.tensordot(hop(GRAPH), values, 1), atol=1e-5)


def test_a_graph_without_edges_changes_nothing():
    graph = GRAPH._replace(edges=None, senders=None, receivers=None)
    assert_allclose(propagate(graph, graph.nodes), graph.nodes)


def test_a_padded_batch_and_a_stack_give_each_graphs_own_result():
    graphs = [GRAPH, random_graph(8)]
    expected = np.stack([hop(graph) @ graph.nodes for graph in graphs])
    padded = jraph.pad_with_graphs(jraph.batch_np(graphs), n_node=20, n_edge=64, n_graph=4)
    found = np.asarray(propagate(padded, padded.nodes))
    assert_allclose(found, np.vstack([*expected, np.zeros((4, 3))]), atol=1e-6)
    stack = jax.tree.map(lambda *parts: np.stack(parts), *graphs)
    assert_allclose(jax.vmap(propagate)(stack, stack.nodes), expected, atol=1e-6)


def test_gradients_by_values_and_weights():
    with jax.enable_x64():
        arguments = tuple(map(partial(jnp.asarray, dtype=jnp.float64), (GRAPH.edges, GRAPH.nodes)))
        check_grads(lambda edges, x: propagate(GRAPH._replace(edges=edges), x), arguments, 1)


@pytest.mark.parametrize(
    ("changes", "rows", "message"),
    [
        ({}, 7, r"one row per node.*\(7, 3\)"),
        ({"edges": np.ones((20, 2))}, 8, r"one weight for each of the 20 edges, not \(20, 2\)"),
        ({"edges": {"kind": np.ones(20)}}, 8, "not dict"),
        ({"senders": np.full(20, 8)}, 8, "numbered 0 to 7"),
    ],
)
def test_refusals(changes, rows, message):
    with pytest.raises(rj.InputError, match=message):
        rj.propagate(GRAPH._replace(**changes), GRAPH.nodes[:rows])
