"""Graphs as `jraph.GraphsTuple`, and message passing over them.

`nodes` holds the features. `edges` holds one weight per edge, or None, or, in a graph that
`packed_graph` built, the same weights packed for fast products.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import scipy.sparse as sp
from jax import Array

from redress_jax.core.builders import DENSE_ABOVE, checked_edges
from redress_jax.errors import InputError
from redress_jax.models.operator import SparseOperator

MAX_DENSE_FEATURES = 1_000_000_000


class PackedEdges(NamedTuple):
    adjacency: SparseOperator
    degrees: Array


def undirected(edges: Any, size: int, weights: Any = None) -> sp.csr_array:
    """The symmetric adjacency matrix of `edges` [m, 2], without self-loops.

    A pair that is listed again, in either direction, is one edge with the largest of its weights.
    """
    edges = checked_edges(np.asarray(edges).reshape(-1, 2), size).astype(np.int64)
    weights = np.ones(len(edges), np.float32) if weights is None else np.float32(weights)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(f"Edge weights must be finite and at least 0, but reach {weights.min()}.")
    keep = (edges[:, 0] != edges[:, 1]) & (weights > 0)
    keys, pair = np.unique(pair_keys(edges[keep], size), return_inverse=True)
    merged = np.zeros(len(keys), np.float32)
    np.maximum.at(merged, pair, weights[keep])
    low, high = (end.astype(np.int32) for end in np.divmod(keys, size))
    upper = sp.csr_array((merged, (low, high)), shape=(size, size))
    return upper + upper.T


def pair_keys(pairs: np.ndarray, size: int) -> np.ndarray:
    """One number per unordered pair."""
    left, right = pairs.astype(np.int64).T
    return np.minimum(left, right) * size + np.maximum(left, right)


def pack_features(features: Any) -> Array | SparseOperator:
    """Features on the device, left sparse where that is faster."""
    if not sp.issparse(features):
        return jax.device_put(np.asarray(features, np.float32))
    if features.nnz > DENSE_ABOVE * np.prod(features.shape):
        return pack_features(features.toarray())
    return SparseOperator.from_scipy(features)


def packed_graph(features: Any, adjacency: sp.csr_array, *, capacity: int = 0) -> jraph.GraphsTuple:
    """A graph with packed edges, in which `adjacency[i, j]` weighs the message from j to i.

    Graphs of one size with at most `capacity` directed edges (by default, as many as this one has)
    share their shapes, and so one compilation.
    """
    operator = SparseOperator.from_scipy(adjacency, capacity=max(capacity, adjacency.nnz))
    return jraph.GraphsTuple(
        nodes=pack_features(features),
        edges=PackedEdges(operator, jax.device_put(np.float32(adjacency.sum(axis=1)))),
        senders=None,
        receivers=None,
        globals=None,
        n_node=jax.device_put(np.array([adjacency.shape[0]], np.int32)),
        n_edge=jax.device_put(np.array([adjacency.nnz], np.int32)),
    )


def ordinary_graph(nodes: Any, adjacency: sp.csr_array) -> jraph.GraphsTuple:
    """A graph that any Jraph layer takes: each edge in both directions, with weights [m, 1]."""
    entries = adjacency.tocoo()
    graph = jraph.GraphsTuple(
        nodes=nodes,
        edges=entries.data.astype(np.float32)[:, None],
        senders=np.int32(entries.col),
        receivers=np.int32(entries.row),
        globals=None,
        n_node=np.array([adjacency.shape[0]], np.int32),
        n_edge=np.array([adjacency.nnz], np.int32),
    )
    return jax.device_put(graph)


def dense_features(features: Any) -> np.ndarray:
    if not sp.issparse(features):
        return np.asarray(features, np.float32)
    if np.prod(features.shape) > MAX_DENSE_FEATURES:
        raise InputError(
            f"An ordinary graph has dense features, and {features.shape[0]:,} x "
            f"{features.shape[1]:,} is over the limit of {MAX_DENSE_FEATURES:,} numbers. Reduce "
            "them first, for instance by a truncated SVD."
        )
    return features.astype(np.float32).toarray()


def aggregate(graph: jraph.GraphsTuple, values: Array) -> Array:
    """Each node's weighted sum of its senders' `values` [n, d]."""
    if isinstance(graph.edges, PackedEdges):
        return graph.edges.adjacency @ values
    messages = values[graph.senders]
    if graph.edges is not None:
        messages *= jnp.reshape(graph.edges, (-1, 1))
    return jraph.segment_sum(messages, graph.receivers, len(values))


def degrees(graph: jraph.GraphsTuple) -> Array:
    """Each node's total incoming weight, [n, 1]."""
    if isinstance(graph.edges, PackedEdges):
        return graph.edges.degrees[:, None]
    return aggregate(graph, jnp.ones((graph.nodes.shape[0], 1)))


def propagate(graph: jraph.GraphsTuple, values: Array, *, symmetric: bool) -> Array:
    """One hop over A + I: scaled by D^-1/2 on both sides, or else with rows that sum to 1."""
    total = degrees(graph) + 1
    if not symmetric:
        return (aggregate(graph, values) + values) / total
    scaled = values * jax.lax.rsqrt(total)
    return (aggregate(graph, scaled) + scaled) * jax.lax.rsqrt(total)


def rows_summing_to_one(matrix: Any) -> sp.csr_array:
    """A SciPy matrix with each nonzero row divided by its sum."""
    sums = matrix.sum(axis=1)
    return sp.csr_array(sp.diags_array(1 / np.where(sums == 0, 1, sums)) @ matrix, dtype=np.float32)
