"""People who come as a ready matrix of features or as a GraphsTuple, and not as a table."""

import os
from contextlib import suppress
from typing import Any

import numpy as np
import scipy.sparse as sp

from redress_jax.errors import InputError
from redress_jax.files.tables.arrays import as_array, from_records, from_tensor
from redress_jax.files.tables.frames import is_frame
from redress_jax.files.tables.reading import TableLike
from redress_jax.files.tables.table import Table


def is_table(nodes: TableLike) -> bool:
    """Whether `nodes` has named columns to encode, and so is not ready features."""
    return isinstance(nodes, str | os.PathLike | Table) or is_frame(nodes)


def as_matrix(nodes: Any) -> Any:
    matrix = sp.csr_array(nodes) if sp.issparse(nodes) else as_array("`nodes`", nodes)
    if isinstance(nodes, list | tuple):
        with suppress(ValueError):  # Rows of different lengths are refused below.
            matrix = np.array(matrix.tolist())
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(
            "`nodes` must be a path, a data frame or a matrix of numbers [people, features], but "
            f"has shape {matrix.shape} and type {matrix.dtype}."
        )
    return matrix


def check_features(features: Any) -> None:
    values = features.data if sp.issparse(features) else features
    largest = np.finfo(np.float32).max
    if 0 in features.shape:
        raise InputError(f"`nodes` is empty: it has shape {features.shape}.")
    if values.size and not (-largest <= values.min() and values.max() <= largest):
        raise InputError("`nodes` holds NaN, infinity or numbers too large for float32.")


def unpack_graph(nodes: Any, edges: Any) -> tuple[Any, Any]:
    """Both as the readers take them. A GraphsTuple stands for its features and its edges."""
    if _is_graph(nodes):
        if edges is None:
            edges = nodes
        nodes = nodes.nodes
    if _is_graph(edges):
        edges = _adjacency(edges)
    return from_records(from_tensor(nodes)), from_tensor(edges)


def _is_graph(value: Any) -> bool:
    # By its fields, because importing Jraph would import JAX.
    return isinstance(value, tuple) and hasattr(value, "senders")


def _adjacency(graph: Any) -> sp.coo_array:
    size = int(np.sum(graph.n_node))
    senders = _ends(graph.senders)
    receivers = _ends(graph.receivers)
    has_weights = np.shape(graph.edges) in ((len(senders),), (len(senders), 1))
    weights = np.ravel(graph.edges) if has_weights else np.ones(len(senders))
    try:
        return sp.coo_array((weights, (senders, receivers)), (size, size))
    except ValueError as error:
        raise InputError(f"The graph's edges do not fit its {size:,} nodes: {error}.") from error


def _ends(indices: Any) -> np.ndarray:
    return np.zeros(0, int) if indices is None else np.asarray(indices)
