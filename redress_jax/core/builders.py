"""Oracles from users' features, graphs, matrices and functions, with the checks on each."""

import operator
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import scipy.sparse as sp
from jax import Array, lax

from redress_jax.core.arrays import as_float, block_rows, is_traced, replicated
from redress_jax.core.graphs import edge_ends, graph_size, nodes_of
from redress_jax.core.layout import is_accelerator, is_faster_dense
from redress_jax.core.oracles import Oracle
from redress_jax.core.similarity import unit_rows
from redress_jax.core.sources import (
    OVERSHOOT,
    ROUNDING,
    DenseCosine,
    DenseMatrix,
    FactoredCosine,
    Floored,
    Jaccard,
    RowFunction,
    SparseCosine,
    SparseMatrix,
)
from redress_jax.core.sparse import SparseRows
from redress_jax.errors import InputError

ALIGNMENT = 64  # bytes, which XLA asks of a CPU's arrays
MOST_THREADS = 4  # that scale rows. More would only wait for the memory.


def cosine_oracle(features: Any) -> Oracle:
    """The oracle (cos + 1) / 2 on `features`. A zero vector has cosine 0 with everything.

    `features` is [n, f]: dense, SciPy sparse or BCOO, or a graph with such nodes.

    >>> cosine_oracle([[1, 0], [0, 0], [5, 0]]).similarity([0], [1, 2]).tolist()
    [[0.5, 1.0]]
    """
    features = _matrix("features", nodes_of("features", features))
    if features.ndim != 2 or 0 in features.shape:
        raise InputError(f"`features` must be a matrix [n, f], but has shape {features.shape}.")
    if is_traced(features):
        return Oracle(DenseCosine(unit_rows(lax.stop_gradient(as_float(features)))))
    if sp.issparse(features):
        features = sp.csr_array(features, dtype=np.float64, copy=True)
        features.sum_duplicates()
        if not is_faster_dense(features):
            lengths = np.sqrt(features.power(2).sum(axis=1))
            return Oracle(SparseCosine(SparseRows.from_scipy(_inverse(lengths) @ features)))
    return Oracle(DenseCosine(_unit_features([features])[0]))


def factored_cosine_oracle(factors: Sequence[Any]) -> Oracle:
    """The cosine oracle on the product of SciPy sparse `factors`. A CPU searches through them."""
    factors = [sp.csr_array(factor) for factor in factors]
    unit, lengths = _unit_features(factors)
    if is_accelerator():
        return Oracle(DenseCosine(unit))
    factors[0] = _inverse(lengths) @ factors[0]
    return Oracle(FactoredCosine(unit, tuple(map(SparseRows.from_scipy, factors))))


def jaccard_oracle(graph: jraph.GraphsTuple | sp.sparray) -> Oracle:
    """The oracle "shared neighbours over all neighbours of either" on a graph.

    `graph` may also be a SciPy adjacency matrix.
    Edges count as undirected and unweighted. Repeats and self-loops are ignored.

    >>> path = jraph.GraphsTuple(
    ...     nodes=None, edges=None, globals=None, n_node=np.array([4]), n_edge=np.array([3]),
    ...     senders=np.array([0, 1, 2]), receivers=np.array([1, 2, 3]))
    >>> jaccard_oracle(path).similarity([0], [1, 2]).tolist()
    [[0.0, 0.5]]
    """
    graph = _matrix("graph", graph) if is_jax_sparse(graph) and not is_traced(graph) else graph
    if sp.issparse(graph) and graph.shape == (graph.shape[0],) * 2:
        return adjacency_oracle(graph)
    if not hasattr(graph, "senders"):
        raise InputError(
            "`graph` must be a jraph.GraphsTuple or a square SciPy sparse matrix, not this "
            f"{type(graph).__name__}."
        )
    size = graph_size(graph)
    senders, receivers = edge_ends(graph, size)
    if not is_traced(senders, receivers):
        pattern = sp.coo_array((np.ones(len(senders), bool), (senders, receivers)), (size, size))
        return adjacency_oracle(pattern)
    rows = jnp.concatenate([senders, receivers])
    cols = jnp.concatenate([receivers, senders])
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
        in_range = ((matrix >= -OVERSHOOT) & (matrix <= 1 + OVERSHOOT)).all()
        return Oracle(DenseMatrix(jnp.where(in_range, jnp.clip(matrix, 0, 1), jnp.nan)))
    if not sp.issparse(similarity):
        return Oracle(DenseMatrix(as_float(_in_unit_range(similarity))))
    entries = sp.csr_array(similarity, dtype=np.float64, copy=True)
    entries.sum_duplicates()
    entries.data = _in_unit_range(entries.data)
    return Oracle(SparseMatrix(SparseRows.from_scipy(entries)))


def custom_oracle(function: Callable[[Any, Any], Any], data: Any) -> Oracle:
    """The oracle `function(row, other_row)`, computed in blocks and never as an n x n matrix.

    Args:
      function: written with `jax.numpy`, it gives a similarity in [0, 1] from `row`'s point of
        view. A value outside is refused if a sample or `prepare` finds it, and is otherwise NaN.
      data: an array with a row per node, a dict or tuple of such arrays, or a graph with such
        nodes. `function` gets one row of each, in the same structure.

    >>> oracle = custom_oracle(lambda a, b: 1 / (1 + jnp.abs(a - b).sum()), [[0, 0], [1, 2]])
    >>> oracle.similarity([0], [0, 1]).tolist()
    [[1.0, 0.25]]
    """
    data = nodes_of("data", data)
    try:
        data = jax.tree.map(
            _as_array, data, is_leaf=lambda part: not isinstance(part, dict | tuple)
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"`data` must be dense arrays of numbers: {error}") from error
    shapes = [leaf.shape for leaf in jax.tree.leaves(data)]
    if len({shape[:1] for shape in shapes}) != 1 or shapes[0][:1] in ((), (0,)):
        raise InputError(f"`data` must have one row per node, but has the shapes {shapes}.")
    oracle = Oracle(RowFunction(data, function))
    if not is_traced(data):
        _check_sample(oracle, shapes[0][0])
    return oracle


def with_floor(oracle: Oracle, floor: float) -> Oracle:
    """The unprepared oracle whose similarities below `floor` are 0."""
    # A similarity that equals the floor must count, even if it was rounded down.
    source = Floored(oracle.source, jnp.float32(floor - ROUNDING))
    return replace(oracle, source=source, ideal=None)


def is_jax_sparse(values: Any) -> bool:
    return hasattr(values, "nse")  # This avoids the slow import of `jax.experimental.sparse`.


def _check_sample(oracle: Oracle, size: int, count: int = 256) -> None:
    """Tries a user's function on `count` rows, so that its faults show before training starts."""
    sample = np.linspace(0, size - 1, min(count, size)).astype(np.int32)
    try:
        values = oracle.similarity(sample, sample)
    except jax.errors.JAXTypeError as error:
        raise InputError(
            "`function` must be written with jax.numpy, and with jnp.where in place of `if`: "
            + str(error).splitlines()[0]
        ) from error
    # A node never ranks itself, so its similarity to itself may be anything.
    is_other = ~np.eye(len(sample), dtype=bool)
    if is_traced(values):
        return
    bad = np.argwhere(np.isnan(values) & is_other)
    if len(bad):
        row, other = sample[bad[0]]
        raise InputError(f"`function` must lie in [0, 1], but does not for rows {row} and {other}.")


def _as_array(part: Any) -> Array:
    if not (hasattr(part, "__array__") or isinstance(part, list | Array)):
        raise TypeError(f"it holds a {type(part).__name__}.")
    array = replicated(jnp.asarray(part))
    if not isinstance(part, Array) and array.dtype.kind in "iu" and not np.array_equal(array, part):
        raise ValueError("whole numbers overflow 32 bits. Number the distinct values from 0.")
    return array


def _matrix(name: str, values: Any) -> Any:
    """`values` as a NumPy, SciPy or traced array."""
    if is_jax_sparse(values) and values.ndim == 2:
        return values.todense() if is_traced(values) else _from_jax_sparse(values)
    if sp.issparse(values):
        return values
    # NumPy would try to convert an unknown type entry by entry, which can take for ever.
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
    places = np.asarray(matrix.indices)
    values = np.asarray(matrix.data, np.float64)
    is_entry = (places < matrix.shape).all(axis=1)  # Unused slots point outside.
    return sp.csr_array((values[is_entry], places[is_entry].T), matrix.shape)


def _in_unit_range(values: np.ndarray) -> np.ndarray:
    if values.size and not (values.min() >= -OVERSHOOT and values.max() <= 1 + OVERSHOOT):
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
    size = factors[0].shape[0]
    width = factors[-1].shape[1]
    is_double = jax.config.read("jax_enable_x64") and factors[-1].dtype == np.float64
    unit = _aligned_empty(size, width, np.float64 if is_double else np.float32)
    lengths = np.empty(size)
    step = block_rows(width)

    def fill(start: int) -> None:
        rows = slice(start, start + step)
        block = reduce(operator.matmul, factors[1:], factors[0][rows])
        lengths[rows] = _row_lengths(block)
        _refuse_nonfinite(lengths[rows], start)
        divisors = np.where(lengths[rows] == 0, 1, lengths[rows])
        if sp.issparse(block):  # Its zeros need no division.
            values = block.data / np.repeat(divisors, np.diff(block.indptr))
            entries = values.astype(unit.dtype), block.indices, block.indptr
            sp.csr_array(entries, block.shape).toarray(out=unit[rows])
        else:
            np.divide(block, divisors[:, None], out=unit[rows])

    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as threads:
        list(threads.map(fill, range(0, size, step)))
    return jax.device_put(unit, may_alias=True), lengths


def _row_lengths(block: Any) -> np.ndarray:
    if not sp.issparse(block):
        return np.sqrt(np.einsum("ij,ij->i", block, block, dtype=np.float64))
    squares = np.square(block.data, dtype=np.float64)
    return np.sqrt(sp.csr_array((squares, block.indices, block.indptr), block.shape).sum(axis=1))


def _aligned_empty(rows: int, columns: int, dtype: Any) -> np.ndarray:
    """An array that JAX can take over on a CPU without a copy, which would double its memory."""
    size = rows * columns * np.dtype(dtype).itemsize
    memory = np.empty(size + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    return memory[start : start + size].view(dtype).reshape(rows, columns)
