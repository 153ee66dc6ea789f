"""Graphs as `jraph.GraphsTuple`: message passing, and building them from edge lists.

`nodes` holds the features. `edges` holds one weight per edge, or None, or, in a graph that
`packed_graph` built, the same weights packed for fast products.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import scipy.sparse as sp
from jax import Array, lax
from jax.typing import ArrayLike

from redress_jax.core.arrays import is_traced, replicated
from redress_jax.core.layout import Operator, dense_on_device, is_faster_dense, pack_operator
from redress_jax.core.sparse import SparseOperator
from redress_jax.errors import InputError

MAX_DENSE_FEATURES = 1_000_000_000  # numbers, which take 4 GB


class PackedEdges(NamedTuple):
    adjacency: Operator
    degrees: Array


def propagate(graph: jraph.GraphsTuple, values: ArrayLike, symmetric: bool = True) -> Array:
    """One hop of message passing over A + I, as in a graph convolution.

    With A_ij the total weight of the edges from j to i, and D the row sums of A + I:

        symmetric:  D^-1/2 (A + I) D^-1/2 values
        otherwise:  D^-1 (A + I) values

    Args:
      graph: its `edges` are None, or weights [m] or [m, 1] that are not negative. Messages go
        from `senders` to `receivers`, so list an undirected edge in both directions. It may be a
        batch, padded or not.
      values: [n, ...], with a row per node.
      symmetric: which of the two normalisations to use. It is static under jit.

    Returns:
      An array of the shape of `values`, differentiable in those and in the weights.

    >>> path = jraph.GraphsTuple(
    ...     nodes=None, edges=None, globals=None, n_node=np.array([3]), n_edge=np.array([4]),
    ...     senders=np.array([0, 1, 1, 2]), receivers=np.array([1, 0, 2, 1]))
    >>> propagate(path, np.array([6.0, 0.0, 0.0]), symmetric=False).tolist()
    [3.0, 2.0, 0.0]
    """
    array = replicated(jnp.asarray(values))
    if isinstance(graph.edges, PackedEdges):
        degrees = graph.edges.degrees[:, None]
    else:
        graph = _with_checked_edges(graph, array.shape)
        degrees = _aggregate(graph, jnp.ones((len(array), 1)))
    rows = array.reshape(len(array), -1)
    if not symmetric:
        return ((_aggregate(graph, rows) + rows) / (degrees + 1)).reshape(array.shape)
    scale = lax.rsqrt(degrees + 1)
    scaled = rows * scale
    return ((_aggregate(graph, scaled) + scaled) * scale).reshape(array.shape)


def _aggregate(graph: jraph.GraphsTuple, values: Array) -> Array:
    """Each node's weighted sum of its senders' `values` [n, d]."""
    if isinstance(graph.edges, PackedEdges):
        return graph.edges.adjacency @ values
    messages = values[graph.senders]
    if graph.edges is not None:
        messages *= jnp.reshape(graph.edges, (-1, 1))
    return jraph.segment_sum(messages, graph.receivers, len(values))


def _with_checked_edges(graph: jraph.GraphsTuple, shape: tuple[int, ...]) -> jraph.GraphsTuple:
    """The graph, if it has at most one weight per edge and suits values of this `shape`."""
    has_size = bool(jax.tree.leaves(graph.nodes)) or not is_traced(graph.n_node)
    if not shape or (has_size and shape[0] != graph_size(graph)):
        raise InputError(
            f"`values` must have one row per node of the graph, but has shape {shape}."
        )
    senders, receivers = edge_ends(graph, shape[0])
    found = getattr(graph.edges, "shape", type(graph.edges).__name__)
    if graph.edges is not None and found not in (senders.shape, (*senders.shape, 1)):
        raise InputError(
            f"`graph.edges` must be None or one weight for each of the {len(senders):,} edges, "
            f"not {found}. To ignore edge features, pass `graph._replace(edges=None)`."
        )
    return graph._replace(senders=senders, receivers=receivers, edges=replicated(graph.edges))


def nodes_of(name: str, values: Any) -> Any:
    """The argument `name`, or its nodes if it is a graph."""
    if not isinstance(values, jraph.GraphsTuple):
        return values
    if values.nodes is None:
        raise InputError(f"`{name}` is a graph whose `nodes` are None. They need a row per node.")
    return values.nodes


def graph_size(graph: jraph.GraphsTuple) -> int:
    """The number of nodes, which must be known when a function is traced."""
    leaves = jax.tree.leaves(graph.nodes)
    if leaves:
        return leaves[0].shape[0]
    if is_traced(graph.n_node):
        raise InputError("Under a trace the graph needs `nodes`, whose length gives its size.")
    return int(np.sum(graph.n_node))


def edge_ends(graph: jraph.GraphsTuple, size: int) -> list[Any]:
    """The senders and the receivers. Outside a trace, they are checked to be nodes."""
    ends = [np.zeros(0, int) if end is None else end for end in (graph.senders, graph.receivers)]
    if is_traced(ends):
        return replicated(ends)
    return list(checked_edges(np.stack(ends, axis=1), size).T)


def checked_edges(edges: np.ndarray, size: int) -> np.ndarray:
    """`edges` [m, 2], once it is certain that they name nodes that exist."""
    outside = np.flatnonzero(((edges < 0) | (edges >= size)).any(axis=1))
    if len(outside):
        raise InputError(
            f"Edge {outside[0]} is {tuple(edges[outside[0]].tolist())}, but the nodes are "
            f"numbered 0 to {size - 1}."
        )
    return edges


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


def resized(matrix: sp.csr_array, rows: int, columns: int | None = None) -> sp.csr_array:
    """With zeros added, to a square by default."""
    padded = matrix.copy()
    padded.resize(rows, columns or rows)
    return padded


def pair_keys(pairs: np.ndarray, size: int) -> np.ndarray:
    """One number per unordered pair."""
    left, right = pairs.astype(np.int64).T
    return np.minimum(left, right) * size + np.maximum(left, right)


def pack_features(features: Any) -> Array | SparseOperator:
    """Features on the device, left sparse where that is faster."""
    if isinstance(features, SparseOperator):
        return features
    if not sp.issparse(features):
        return jax.device_put(np.asarray(features, np.float32))
    if is_faster_dense(features):
        return dense_on_device(features)
    return SparseOperator.from_scipy(features)


def packed_graph(features: Any, adjacency: sp.csr_array, *, capacity: int = 0) -> jraph.GraphsTuple:
    """A graph with packed edges, in which `adjacency[i, j]` weighs the message from j to i.

    Graphs of one size with at most `capacity` directed edges (by default, as many as this one has)
    share their shapes, and so one compilation. A `capacity` marks one of many such graphs.
    """
    operator = pack_operator(
        adjacency, capacity=max(capacity, adjacency.nnz), is_transient=capacity > 0
    )
    return jraph.GraphsTuple(
        nodes=pack_features(features),
        edges=PackedEdges(operator, jax.device_put(np.float32(adjacency.sum(axis=1)))),
        senders=None,
        receivers=None,
        globals=None,
        n_node=jax.device_put(np.array([adjacency.shape[0]], np.int32)),
        n_edge=jax.device_put(np.array([adjacency.nnz], np.int32)),
    )


def ordinary_graph(nodes: Any, adjacency: sp.csr_array, capacity: int = 0) -> jraph.GraphsTuple:
    """A graph that any Jraph layer takes: each edge in both directions, with weights [m, 1].

    Edges of weight 0 fill it up to `capacity`.
    """
    entries = adjacency.tocoo()
    spare = (0, max(capacity - adjacency.nnz, 0))
    graph = jraph.GraphsTuple(
        nodes=nodes,
        edges=np.pad(entries.data.astype(np.float32), spare)[:, None],
        senders=np.pad(np.int32(entries.col), spare),
        receivers=np.pad(np.int32(entries.row), spare),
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


def rows_summing_to_one(matrix: Any) -> sp.csr_array:
    """A SciPy matrix with each nonzero row divided by its sum."""
    sums = matrix.sum(axis=1)
    return sp.csr_array(sp.diags_array(1 / np.where(sums == 0, 1, sums)) @ matrix, dtype=np.float32)
