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
    similarity: Similarity, people: np.ndarray, size: int, k: int, floor: float = 0, lot: int = 0
) -> np.ndarray:
    """[size, k]: the peers of `people`, closest first. Empty places and others' rows hold -1.

    A peer has a similarity above 0, and of at least `floor`. Of those who tie, each person takes
    the first from a starting row of their own, which is drawn with the seed `lot`.
    """
    # Unlike `default_rng`, `RandomState` gives the same numbers in every version of NumPy.
    starts = np.random.RandomState(lot).randint(size, size=size)
    peers = np.full((size, k), -1, np.int32)
    for block in row_blocks(people, size):
        similarities = sp.csr_array(similarity(block))
        # One more is kept, since people are most similar to themselves.
        nearest = largest_entries(similarities, k + 1, starts[block]).tocoo()
        is_other = nearest.col != block[nearest.row]
        is_similar = (nearest.data > 0) & (nearest.data >= floor)
        is_peer = is_other & is_similar
        rows = nearest.row[is_peer]
        others = nearest.col[is_peer]
        closeness = nearest.data[is_peer]

        after_start = (others - starts[block[rows]]) % size
        order = np.lexsort((after_start, -closeness, rows))
        rows = rows[order]
        others = others[order]
        places = np.arange(len(rows)) - np.searchsorted(rows, rows)
        fits = places < k
        peers[block[rows[fits]], places[fits]] = others[fits]
    return peers
