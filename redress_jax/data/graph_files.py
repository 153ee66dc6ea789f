"""The file layouts in which the benchmark graphs are published."""

import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.io
import scipy.sparse as sp

from redress_jax.errors import InputError
from redress_jax.learning.graph import undirected


class Dataset(NamedTuple):
    features: Any  # [n, f], dense or SciPy sparse
    adjacency: sp.csr_array  # symmetric, unweighted, without self-loops
    labels: np.ndarray | None  # [n] class numbers from 0


def read_npz(path: Path) -> Dataset:
    """CSR parts `adj_*` and `attr_*`, and `labels`. Other keys may be pickled and stay unread."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:

            def matrix(prefix: str) -> sp.csr_array:
                parts = tuple(stored[f"{prefix}_{part}"] for part in ("data", "indices", "indptr"))
                return sp.csr_array(parts, shape=tuple(stored[f"{prefix}_shape"]))

            return _dataset(matrix("attr"), matrix("adj"), stored["labels"])
    except (ValueError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} does not hold a graph as plain arrays, and nothing is unpickled: {error}"
        ) from error


def read_mat(path: Path) -> Dataset:
    keys = ("Attributes", "Network", "Label")
    stored = scipy.io.loadmat(path, variable_names=keys, spmatrix=False)
    return _dataset(*(stored[key] for key in keys))


def read_pair_lists(edge_path: Path, feature_path: Path) -> Dataset:
    """One file of (node, node) pairs and one of (node, feature) pairs."""
    edges, held = (np.loadtxt(path, np.int64, ndmin=2) for path in (edge_path, feature_path))
    size = 1 + max(edges.max(), held[:, 0].max())
    features = sp.csr_array((np.ones(len(held), bool), held.T), (size, held[:, 1].max() + 1))
    return Dataset(features.astype(np.float32), undirected(edges, size), None)


def _dataset(features: Any, adjacency: Any, labels: np.ndarray) -> Dataset:
    edges = np.column_stack(adjacency.nonzero())
    classes = np.unique(labels.ravel(), return_inverse=True)[1]
    return Dataset(
        sp.csr_array(features, dtype=np.float32), undirected(edges, len(classes)), classes
    )
