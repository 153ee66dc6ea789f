"""Each person's most similar others, by shared links or by features."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from redress_jax.recommend.blocks import largest_entries, row_blocks
from redress_jax.recommend.links import Links
from redress_jax.recommend.rankers import unit_rows

Similarity = Callable[[np.ndarray], Any]
"""From some people to their similarities with everybody, dense or sparse."""


def jaccard(links: Links) -> Similarity:
    """The share of two people's candidates that both are linked with."""
    holders = sp.csr_array(links.pattern.T)
    degrees = links.person_degrees

    def similarities(people: np.ndarray) -> sp.csr_array:
        shared = links.pattern[people] @ holders
        unions = np.repeat(degrees[people], np.diff(shared.indptr))
        unions += degrees[shared.indices]
        unions -= shared.data
        shared.data /= unions
        return shared

    return similarities


def cosine(features: Any) -> Similarity:
    unit = unit_rows(features)
    if sp.issparse(unit):
        return lambda people: (unit @ unit[people].toarray().T).T
    return lambda people: unit[people] @ unit.T


def find_peers(
    similarity: Similarity, size: int, k: int, floor: float = 0, people: np.ndarray | None = None
) -> np.ndarray:
    """[size, k]: the peers of `people`, or of everybody. Empty places hold -1.

    A peer has a similarity above 0, and of at least `floor`.
    """
    peers = np.full((size, k), -1, np.int32)
    for block in row_blocks(np.arange(size) if people is None else people, size):
        # One more is kept, since people are most similar to themselves.
        nearest = largest_entries(sp.csr_array(similarity(block)), k + 1).tocoo()
        owners = block[nearest.row]
        is_peer = (nearest.col != owners) & (nearest.data > 0) & (nearest.data >= floor)
        order = np.lexsort((nearest.col, -nearest.data, nearest.row))
        order = order[is_peer[order]]

        rows = nearest.row[order]
        places = np.arange(len(rows)) - np.searchsorted(rows, rows)
        fits = places < k
        peers[owners[order][fits], places[fits]] = nearest.col[order][fits]
    return peers
