"""Oracles from users' features, graphs and matrices, with the checks on each."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array, lax

from redress_jax.core.arrays import as_float, is_traced, replicated
from redress_jax.core.oracles import Oracle
from redress_jax.core.similarity import unit_rows
from redress_jax.core.sources import (
    DenseCosine,
    DenseMatrix,
    FactoredCosine,
    Jaccard,
    SparseCosine,
    SparseMatrix,
)
from redress_jax.core.sparse import SparseRows
from redress_jax.errors import InputError

if TYPE_CHECKING:
    import jraph

# Above this share of nonzeros, a dense product is faster than a sparse one.
DENSE_ABOVE = 0.05
# Computed similarities may overshoot [0, 1] by rounding.
ROUNDING = 1e-5


def cosine_oracle(features: Any) -> Oracle:
    """The oracle (cos + 1) / 2 on `features`: dense, SciPy sparse or BCOO, [n, f].

    A zero vector has cosine 0 with everything.

    >>> cosine_oracle([[1, 0], [0, 0], [5, 0]]).similarity([0], [1, 2]).tolist()
    [[0.5, 1.0]]
    """
    features = _matrix("features", features)
    if features.ndim != 2 or 0 in features.shape:
        raise InputError(f"`features` must be a matrix [n, f], but has shape {features.shape}.")
    if is_traced(features):
        return Oracle(DenseCosine(unit_rows(lax.stop_gradient(as_float(features)))))
    if sp.issparse(features):
        features = sp.csr_array(features, dtype=np.float64, copy=True)
        features.sum_duplicates()
        if features.nnz <= DENSE_ABOVE * np.prod(features.shape):
            lengths = np.sqrt(features.power(2).sum(axis=1))
            return Oracle(SparseCosine(SparseRows.from_scipy(_inverse(lengths) @ features)))
    return Oracle(DenseCosine(_unit_features([features])[0]))


def factored_cosine_oracle(factors: Sequence[Any]) -> Oracle:
    """The cosine oracle on the product of SciPy sparse `factors`, searched through them."""
    factors = [sp.csr_array(factor) for factor in factors]
    unit, lengths = _unit_features(factors)
    factors[0] = _inverse(lengths) @ factors[0]
    return Oracle(FactoredCosine(unit, tuple(map(SparseRows.from_scipy, factors))))


def jaccard_oracle(graph: "jraph.GraphsTuple | sp.sparray") -> Oracle:
    """The oracle "shared neighbours over all neighbours of either" on a graph.

    `graph` may also be a SciPy adjacency matrix.
    Edges count as undirected and unweighted. Repeats and self-loops are ignored.

    >>> import jraph
    >>> path = jraph.GraphsTuple(
    ...     nodes=None, edges=None, globals=None, n_node=np.array([4]), n_edge=np.array([3]),
    ...     senders=np.array([0, 1, 2]), receivers=np.array([1, 2, 3]))
    >>> jaccard_oracle(path).similarity([0], [1, 2]).tolist()
    [[0.0, 0.5]]
    """
    graph = _matrix("graph", graph) if hasattr(graph, "nse") and not is_traced(graph) else graph
    if sp.issparse(graph) and graph.shape == (graph.shape[0],) * 2:
        return adjacency_oracle(graph)
    if not hasattr(graph, "senders"):
        raise InputError(
            "`graph` must be a jraph.GraphsTuple or a square SciPy sparse matrix, not this "
            f"{type(graph).__name__}."
        )
    size = graph_size(graph)
    ends = [np.zeros(0, int) if end is None else end for end in (graph.senders, graph.receivers)]
    if not is_traced(ends):
        senders, receivers = checked_edges(np.stack(ends, axis=1), size).T
        pattern = sp.coo_array((np.ones(len(senders), bool), (senders, receivers)), (size, size))
        return adjacency_oracle(pattern)
    ends = replicated(ends)
    rows, cols = jnp.concatenate(ends), jnp.concatenate(ends[::-1])
    neighbours = SparseRows.from_pattern(rows, cols, rows != cols, size)
    in_range = ((rows >= 0) & (rows < size)).all()
    return Oracle(Jaccard(neighbours, jnp.where(in_range, neighbours.row_sums(), jnp.nan)))


def adjacency_oracle(adjacency: Any, *, capacity: int = 0) -> Oracle:
    """The Jaccard oracle on the nonzeros of a SciPy sparse adjacency matrix.

    Graphs of one size with at most `capacity` directed edges get arrays of one shape.
    """
    linked = sp.csr_array(adjacency) != 0
    upper = sp.triu(linked + linked.T, k=1, format="csr")
    pattern = upper + upper.T
    degrees = jnp.asarray(np.diff(pattern.indptr).astype(np.float32))
    return Oracle(Jaccard(SparseRows.from_scipy(pattern, capacity=capacity), degrees))


def matrix_oracle(similarity: Any) -> Oracle:
    """The oracle that a matrix gives: dense or SciPy sparse, [n, n], with values in [0, 1].

    Row i is node i's view, and an absent sparse entry is 0. Under a trace, where values cannot be
    refused, one outside [0, 1] makes every result NaN.

    >>> matrix_oracle([[1, 0.25], [0.5, 1]]).similarity([0], [1]).tolist()
    [[0.25]]
    """
    similarity = _matrix("similarity", similarity)
    if similarity.ndim != 2 or similarity.shape[0] != similarity.shape[1]:
        raise InputError(f"A similarity matrix must be [n, n], but has shape {similarity.shape}.")
    if is_traced(similarity):
        matrix = lax.stop_gradient(as_float(similarity))
        in_range = ((matrix >= -ROUNDING) & (matrix <= 1 + ROUNDING)).all()
        return Oracle(DenseMatrix(jnp.where(in_range, jnp.clip(matrix, 0, 1), jnp.nan)))
    if not sp.issparse(similarity):
        return Oracle(DenseMatrix(as_float(_in_unit_range(similarity))))
    entries = sp.csr_array(similarity, dtype=np.float64, copy=True)
    entries.sum_duplicates()
    entries.data = _in_unit_range(entries.data)
    return Oracle(SparseMatrix(SparseRows.from_scipy(entries)))


def graph_size(graph: "jraph.GraphsTuple") -> int:
    """The number of nodes, which must be known when a function is traced."""
    if leaves := jax.tree.leaves(graph.nodes):
        return leaves[0].shape[0]
    if is_traced(graph.n_node):
        raise InputError("Under a trace the graph needs `nodes`, whose length gives its size.")
    return int(np.sum(graph.n_node))


def checked_edges(edges: np.ndarray, size: int) -> np.ndarray:
    """`edges` [m, 2], once it is certain that they name nodes that exist."""
    outside = np.flatnonzero(((edges < 0) | (edges >= size)).any(axis=1))
    if len(outside):
        raise InputError(
            f"Edge {outside[0]} is {tuple(edges[outside[0]].tolist())}, but the nodes are "
            f"numbered 0 to {size - 1}."
        )
    return edges


def _matrix(name: str, values: Any) -> Any:
    """A NumPy, SciPy or traced array. NumPy would walk through an unknown type entry by entry."""
    if hasattr(values, "nse") and values.ndim == 2:  # One of JAX's sparse matrices.
        return values.todense() if is_traced(values) else _from_jax_sparse(values)
    if sp.issparse(values):
        return values
    if not (hasattr(values, "__array__") or isinstance(values, list | tuple | Array)):
        raise InputError(
            f"`{name}` must be an array, a SciPy sparse matrix or a BCOO matrix, not this "
            f"{type(values).__name__}."
        )
    if is_traced(values):
        return jnp.asarray(values)
    try:
        array = np.asarray(values)
        return array if array.dtype in (np.float32, np.float64) else array.astype(np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must be an array of numbers: {error}") from error


def _from_jax_sparse(matrix: Any) -> Any:
    from jax.experimental import sparse

    matrix = matrix.to_bcoo() if isinstance(matrix, sparse.BCSR) else matrix
    if not isinstance(matrix, sparse.BCOO):
        return np.asarray(matrix.todense())
    matrix = matrix.update_layout(n_batch=0, n_dense=0)
    places, values = np.asarray(matrix.indices), np.asarray(matrix.data, np.float64)
    is_entry = (places < matrix.shape).all(axis=1)  # Unused slots point outside.
    return sp.csr_array((values[is_entry], places[is_entry].T), matrix.shape)


def _in_unit_range(values: np.ndarray) -> np.ndarray:
    if values.size and not (values.min() >= -ROUNDING and values.max() <= 1 + ROUNDING):
        raise InputError(
            f"Similarities must lie in [0, 1], but span [{values.min():g}, {values.max():g}]. "
            "Rescale them; for a cosine, use (cos + 1) / 2."
        )
    return np.clip(values, 0, 1)


def _inverse(lengths: np.ndarray) -> Any:
    _refuse_nonfinite(lengths)
    return sp.diags_array(1 / np.where(lengths == 0, 1, lengths))


def _refuse_nonfinite(row_sizes: np.ndarray, first_row: int = 0) -> None:
    if not np.isfinite(row_sizes).all():
        row = first_row + np.flatnonzero(~np.isfinite(row_sizes))[0]
        raise InputError(f"`features` must be finite, but row {row} holds NaN or infinity.")


def _unit_features(factors: Sequence[Any]) -> tuple[Array, np.ndarray]:
    """The product of `factors` with rows of length 1, and the lengths that they had.

    Blocks of rows are scaled in float64, so any scale is safe and memory stays near the result's.
    """
    size, width = factors[0].shape[0], factors[-1].shape[1]
    is_double = jax.config.read("jax_enable_x64") and factors[-1].dtype == np.float64
    unit, lengths = np.empty((size, width), np.float64 if is_double else np.float32), np.empty(size)
    step = max(1, 2**21 // width)
    for start in range(0, size, step):
        block = factors[0][start : start + step]
        for factor in factors[1:]:
            block = block @ factor
        block = (block.toarray() if sp.issparse(block) else block).astype(np.float64)
        found = lengths[start : start + step] = np.sqrt(np.einsum("ij,ij->i", block, block))
        _refuse_nonfinite(found, start)
        unit[start : start + step] = block / np.where(found == 0, 1, found)[:, None]
    return jax.device_put(unit), lengths
