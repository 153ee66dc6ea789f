"""Link scores that need no training, each as embeddings whose inner products give them."""

from collections.abc import Callable
from itertools import product

import numpy as np
import scipy.sparse as sp

from redress_jax.models.peer import Coordinates

POWERS, COMMON_PARTS = (0.05, 0.25, 0.5), (0.0, 0.7, 2.0)
# Beside features: how many of the graph's coordinates are used, and their lengths, longest first.
GRAPH_RANK, GRAPH_LENGTHS = 32, (1.0, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4)


def degree_product(adjacency: sp.csr_array) -> np.ndarray:
    return np.diff(adjacency.indptr).astype(np.float64)[:, None]


def allocation(adjacency: sp.csr_array) -> sp.csr_array:
    """Resource allocation: each shared neighbour counts 1 over its degree."""
    weights = np.maximum(np.diff(adjacency.indptr), 1) ** -0.5
    return sp.csr_array((adjacency != 0) @ sp.diags_array(weights))


def untrained(
    coordinates: Coordinates, utility: Callable[[np.ndarray], float], max_utility_drop: float
) -> np.ndarray:
    """`(degree + 1)^p [c, direction]`, with the p and c of the best validation `utility`.

    The direction is that of the graph's coordinates. Under a cosine oracle it is that of the
    features, beside as little of the graph's as keeps utility within the budget of the best.
    """
    popularity, features, spectral = map(np.asarray, coordinates)
    spectral = spectral[:, :GRAPH_RANK] if features.size else spectral
    unit = spectral / np.maximum(np.linalg.norm(spectral, axis=1, keepdims=True), 1e-30)

    def embedding(power: float, common: float, length: float) -> np.ndarray:
        parts = np.full_like(popularity, common), features, length * unit
        return np.exp(power * popularity) * np.hstack(parts)

    lengths = GRAPH_LENGTHS if features.size else GRAPH_LENGTHS[:1]
    settings = product(POWERS, COMMON_PARTS, lengths)
    tried = {each: utility(embedding(*each)) for each in settings}
    floor = max(tried.values()) - max_utility_drop / 100
    allowed = [each for each in tried if tried[each] >= floor]
    return embedding(*min(allowed, key=lambda each: (each[2], -tried[each])))
