"""The file layouts in which the benchmark graphs are published."""

import re
import zipfile
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import jraph
import numpy as np
import scipy.io
import scipy.sparse as sp

from redress_jax.common.limits import check_size
from redress_jax.core.graphs import (
    dense_features,
    edge_ends,
    ordinary_graph,
    undirected,
)
from redress_jax.errors import InputError

_MASKS = ("train_masks?", "val(id|idation)?_masks?", "test_masks?")
_DAMAGE = (ValueError, TypeError, OSError, EOFError, zlib.error, zipfile.BadZipFile)


@dataclass(frozen=True, eq=False)
class BenchmarkGraph:
    """A benchmark graph, with its features as they are published."""

    features: Any  # [n, f], dense or SciPy sparse
    adjacency: sp.csr_array  # symmetric, unweighted, without self-loops
    labels: np.ndarray | None  # [n] class numbers from 0
    name: str = "generated"
    usual_task: str = "node"
    splits: np.ndarray | None = None  # published masks [splits, 3, n]: train, validation and test
    one_way_edges: int = 0  # those that the source lists in one direction only

    @cached_property
    def graph(self) -> jraph.GraphsTuple:
        """With dense features as `nodes`, each edge in both directions, and weights [m, 1]."""
        return ordinary_graph(dense_features(self.features), self.adjacency)


def read_npz(path: Path) -> BenchmarkGraph:
    """In either of two layouts, with any masks. Other keys may be pickled and stay unread."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:

            def matrix(prefix: str) -> Any:
                if f"{prefix}_matrix" in stored:
                    return stored[f"{prefix}_matrix"]
                parts = tuple(stored[f"{prefix}_{part}"] for part in ("data", "indices", "indptr"))
                return sp.csr_array(parts, shape=tuple(stored[f"{prefix}_shape"]))

            if "node_features" in stored:
                features = stored["node_features"]
                labels = stored.get("node_labels")
                adjacency = _adjacency(stored["edges"], len(features))
            else:
                features = matrix("attr")
                adjacency = matrix("adj")
                labels = stored.get("labels")
            masks = [stored[key] for part in _MASKS for key in stored if re.fullmatch(part, key)]
            return checked_graph(features, adjacency, labels, masks or None)
    except (KeyError, *_DAMAGE) as error:
        raise InputError(
            f"{path} does not hold a graph as the plain arrays adj_*, attr_* and labels, or as "
            f"edges, node_features and node_labels, and nothing is unpickled: {error}"
        ) from error


def _adjacency(edges: np.ndarray, size: int) -> sp.csr_array:
    if edges.ndim != 2 or 2 not in edges.shape or edges.dtype.kind not in "iu":
        raise ValueError(
            f"the edges must be whole numbers [m, 2], not {edges.dtype} {edges.shape}."
        )
    ends = edges.T if edges.shape[1] == 2 else edges
    return sp.csr_array((np.ones(ends.shape[1]), tuple(ends)), (size, size))


def read_mat(path: Path) -> BenchmarkGraph:
    try:
        keys = ("Attributes", "Network", "Label")
        stored = scipy.io.loadmat(path, variable_names=keys, spmatrix=False)
        return checked_graph(stored["Attributes"], stored["Network"], stored.get("Label"))
    except (
        KeyError,
        IndexError,
        NotImplementedError,
        scipy.io.matlab.MatReadError,
        *_DAMAGE,
    ) as error:
        raise InputError(
            f"{path} does not hold Network, Attributes and Label in MATLAB's format 7: {error}"
        ) from error


def read_pair_lists(edge_path: Path, feature_path: Path) -> BenchmarkGraph:
    """One file of (node, node) pairs and one of (node, feature) pairs."""
    edges, held = (np.loadtxt(path, np.int64, ndmin=2) for path in (edge_path, feature_path))
    size = 1 + max(edges.max(), held[:, 0].max())
    features = sp.csr_array((np.ones(len(held), bool), held.T), (size, held[:, 1].max() + 1))
    return BenchmarkGraph(features.astype(np.float32), undirected(edges, size), None)


def from_graphs_tuple(graph: jraph.GraphsTuple, labels: Any) -> BenchmarkGraph:
    """An edge of weight 0 counts as none, as padding does."""
    if graph.nodes is None:
        raise InputError("The graph needs features as its `nodes`.")
    try:
        size = int(np.sum(graph.n_node))
        senders, receivers = edge_ends(graph, size)
        has_weights = np.shape(graph.edges) in ((len(senders),), (len(senders), 1))
        weights = np.ravel(graph.edges) if has_weights else np.ones(len(senders))
        adjacency = sp.csr_array((weights, (senders, receivers)), (size, size))
        is_sparse = sp.issparse(graph.nodes)
        features = sp.csr_array(graph.nodes) if is_sparse else np.asarray(graph.nodes, np.float32)
        data = checked_graph(features, adjacency, None if labels is None else np.asarray(labels))
    except (ValueError, TypeError) as error:
        raise InputError(f"The graph cannot be used: {error}") from error
    return replace(data, name="graph", usual_task="link" if labels is None else "node")


def checked_graph(features: Any, adjacency: Any, labels: Any, masks: Any = None) -> BenchmarkGraph:
    size = features.shape[0]
    check_size(size)
    for matrix in filter(sp.issparse, (features, adjacency)):
        matrix.check_format()  # SciPy trusts the indices that it is given.
    if adjacency.shape != (size, size) or features.ndim != 2 or 0 in features.shape:
        raise ValueError(f"the features are {features.shape}, and the graph {adjacency.shape}.")
    features = sp.csr_array(features, dtype=np.float32)
    if not np.isfinite(features.data).all():
        raise ValueError("the features hold NaN or infinity.")
    if labels is not None:
        if labels.size != size or (labels != labels).any():
            raise ValueError(f"each of the {size:,} nodes needs one label, not {labels.shape}.")
        if labels.dtype.kind in "if" and labels.min() < 0:
            raise ValueError("a label is negative. Every node needs a class, numbered from 0 or 1.")
        labels = np.unique(labels.ravel(), return_inverse=True)[1]
    # The protocol scales and reduces counts, and leaves signed features as they are.
    features = dense_features(features) if (features.data < 0).any() else features
    pairs = np.column_stack(adjacency.nonzero())
    both = undirected(pairs, size)
    return BenchmarkGraph(
        features,
        both,
        labels,
        splits=None if masks is None else checked_masks(masks, size),
        one_way_edges=both.nnz - int((pairs[:, 0] != pairs[:, 1]).sum()),
    )


def checked_masks(masks: Any, size: int) -> np.ndarray:
    """[splits, 3, n], from three masks that are each [n], [splits, n] or [n, splits]."""
    parts = [np.atleast_2d(each) for each in masks]
    parts = [each if each.shape[-1] == size else each.T for each in parts]
    shapes = [each.shape for each in parts]
    if shapes != [(len(parts[0]), size)] * 3 or not np.isin(parts, (0, 1)).all():
        raise ValueError(
            f"a split needs three masks, for training, validation and test, each true or false for "
            f"each of the {size:,} nodes. There are {len(parts)}, of shapes {shapes[:3]}."
        )
    splits = np.stack(parts, axis=1).astype(bool)
    if splits.sum(axis=1).max() > 1 or not splits.any(axis=2).all():
        raise ValueError("a split's three masks must each mark some nodes, and none twice.")
    return splits
