"""What link scores offer people: their best-scored partners.

Embeddings may be dense or SciPy sparse. A pair's score is their inner product.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from redress_jax.metrics.utility import Utility

HITS_AT, PARTNERS = 50, 10
# Each figure ranks everybody for as many people as keeps to this many scores, and for this many
# at least. On the benchmark graphs, that is everybody.
MOST_SCORES, LEAST_PEOPLE = 60_000_000, 500
BLOCK_SCORES = 2**22


def link_scores(embeddings: Any, pairs: np.ndarray) -> np.ndarray:
    """The logit of each pair."""
    left, right = embeddings[pairs[:, 0]], embeddings[pairs[:, 1]]
    if sp.issparse(embeddings):
        return (left * right).sum(axis=1, dtype=np.float64)
    return np.einsum("ij,ij->i", left, right, dtype=np.float64)


def hits(embeddings: Any, edges: np.ndarray, known: sp.csr_array | None) -> Utility:
    """The share of `edges` whose other end is among a node's 50 best candidates, both ways round.

    Those that `known` links it with are no candidates. A tie for the last places is shared.
    """
    pairs = np.vstack([edges, edges[:, ::-1]])
    people = _sample(np.unique(pairs[:, 0]), embeddings.shape[0], 1)
    pairs = pairs[np.isin(pairs[:, 0], people)]
    found = np.zeros(len(pairs))
    for rows, scores in _candidate_scores(embeddings, people, known):
        places = min(HITS_AT, scores.shape[1])
        last = np.partition(scores, -places, axis=1)[:, -places, None]
        tie_share = (places - (scores > last).sum(axis=1)) / (scores == last).sum(axis=1)
        here = np.flatnonzero((pairs[:, 0] >= rows[0]) & (pairs[:, 0] <= rows[-1]))
        row = np.searchsorted(rows, pairs[here, 0])
        score = scores[row, pairs[here, 1]]
        found[here] = (score > last[row, 0]) + (score == last[row, 0]) * tie_share[row]
    return Utility(float(found.mean()), (found - found.mean()) / len(found))


def partner_overlap(
    embeddings: Any, peers: np.ndarray, is_peer: np.ndarray, known: sp.csr_array | None
) -> tuple[float, float]:
    """The share of their ten best candidates that peers have in common; and random pairs."""
    size, rng = embeddings.shape[0], np.random.default_rng(0)
    if not len(people := _sample(np.flatnonzero(is_peer.any(axis=1)), size, peers.shape[1] + 1)):
        return 0.0, 0.0
    involved = np.union1d(people, peers[people])
    best = np.zeros((size, min(PARTNERS, size)), np.intp)
    for rows, scores in _candidate_scores(embeddings, involved, known):
        best[rows] = np.argpartition(scores, -best.shape[1], axis=1)[:, -best.shape[1] :]

    def overlap(others: np.ndarray) -> np.ndarray:
        shared = best[people][:, None, :, None] == best[others][:, :, None, :]
        return shared.any(axis=3).mean(axis=2)

    anybody = rng.choice(involved, peers[people].shape)
    of_peers, by_chance = overlap(peers[people])[is_peer[people]], overlap(anybody)
    return float(of_peers.mean()), float(by_chance[anybody != people[:, None]].mean())


def _sample(people: np.ndarray, size: int, rows_each: int) -> np.ndarray:
    rows = max(MOST_SCORES // size, LEAST_PEOPLE)
    if rows >= size or rows // rows_each >= len(people):
        return people
    return np.sort(np.random.default_rng(0).choice(people, rows // rows_each, replace=False))


def _candidate_scores(
    embeddings: Any, people: np.ndarray, known: sp.csr_array | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Blocks of `people` with their scores for everybody; minus infinity for no candidate."""
    step = max(1, BLOCK_SCORES // embeddings.shape[0])
    for start in range(0, len(people), step):
        rows = people[start : start + step]
        scores = embeddings[rows] @ embeddings.T
        scores = scores.toarray() if sp.issparse(scores) else scores
        scores[np.arange(len(rows)), rows] = -np.inf
        if known is not None:
            scores[known[rows].nonzero()] = -np.inf
        yield rows, scores
