"""The coordinates that `peer` builds an embedding from."""

from typing import Any

import jax
import numpy as np
import scipy.sparse as sp

from redress_jax.core.graphs import dense_features
from redress_jax.errors import InputError
from redress_jax.models.peer import Coordinates

# Under Jaccard the graph must carry the oracle. Beside features, fewer coordinates will do.
RANK, RANK_BESIDE_FEATURES = 256, 128
MAX_ORACLE_COLUMNS = 512
HALF_LIFE = 0.125  # as a share of the edges
PARTNERS_POWER = 0.3  # Activity counts for more if it is spread over many partners.


def make_coordinates(
    adjacency: sp.csr_array, oracle_features: Any, activity: np.ndarray | None, order: np.ndarray
) -> Coordinates:
    """`oracle_features` is None under Jaccard. `activity` takes the place of the degrees.

    The approximate SVD depends on the order of its rows, so it takes them in the given `order`.
    """
    size, degrees = adjacency.shape[0], np.diff(adjacency.indptr)
    features = np.zeros((size, 0)) if oracle_features is None else oracle_features
    if features.shape[1] > MAX_ORACLE_COLUMNS:
        raise InputError(
            f"For links, `backbone='peer'` takes an oracle on up to {MAX_ORACLE_COLUMNS} features, "
            f"not {features.shape[1]:,}. Reduce them first, for instance by PCA."
        )
    features = dense_features(features)
    lengths = np.linalg.norm(features.astype(np.float64), axis=1, keepdims=True)
    popularity = np.log1p(degrees if activity is None else activity * degrees**PARTNERS_POWER)
    popularity -= popularity[degrees > 0].mean() if degrees.any() else 0
    spectral = _spectral(adjacency[order][:, order], is_oracle=oracle_features is None)
    spectral = spectral[np.argsort(order)]
    parts = popularity[:, None], features / np.where(lengths, lengths, 1), spectral
    return Coordinates(*jax.device_put([part.astype(np.float32) for part in parts]))


def recent_activity(pairs: np.ndarray, times: np.ndarray, size: int) -> np.ndarray:
    """Each person's number of edges, in which an edge counts less the more came after it."""
    newer = len(times) - np.searchsorted(np.sort(times), times, side="right")
    weights = 0.5 ** (newer / (HALF_LIFE * max(len(times), 1)))
    return np.bincount(pairs.ravel(), np.repeat(weights, 2), size)


def _spectral(adjacency: sp.csr_array, *, is_oracle: bool) -> np.ndarray:
    """Rows whose cosines are near those of the rows of the 0/1 adjacency matrix.

    Unless they stand for Jaccard, a shared neighbour counts less the more edges it has.
    """
    from sklearn.utils.extmath import randomized_svd

    degrees, rank = np.diff(adjacency.indptr), RANK if is_oracle else RANK_BESIDE_FEATURES
    # People without an edge are left out, so that they change nothing for the others.
    linked, found = np.flatnonzero(degrees), np.zeros((len(degrees), rank))
    if len(linked):
        pattern = (adjacency[linked][:, linked] != 0).astype(np.float32)
        weights = sp.diags_array(degrees[linked].astype(np.float32) ** -0.5)
        scaled = weights @ pattern if is_oracle else weights @ pattern @ weights
        left, values, _ = randomized_svd(scaled, min(rank, len(linked)), n_iter=4, random_state=0)
        found[linked, : len(values)] = left * values
    return found
