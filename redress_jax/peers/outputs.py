"""Each person's nearest people by output, exact in float64, with everybody who ties.

People with equal outputs share one point, so ties cost nothing. A k-d tree, or in many dimensions
the search of `core`, proposes candidates, and their distances are then measured exactly.
"""

from functools import cached_property, partial
from itertools import chain, repeat

import jax
import numpy as np
import scipy.sparse as sp
from jax import Array

from redress_jax.core.arrays import Scorer, full_dot
from redress_jax.core.builders import cosine_oracle
from redress_jax.core.search.choice import search, tree_beats_scan
from redress_jax.core.search.lists import Eligibility, Neighbors, random_tie_order
from redress_jax.core.search.tree import PointTree, batches, complete_shortlists
from redress_jax.peers.search import Peers, rank_peers
from redress_jax.peers.ties import Blocks, Ranking, row_hashes

# A tree beats a scan in so few dimensions, and for so little work that compiling would dominate.
TREE_UP_TO_WIDTH = 4
TREE_UP_TO_WORK = 10**8
TREE_ROUNDING = 1e-12  # The tree's distances may differ from ours by this share.
LEAST_COORDINATE = 1e-150  # The square of a smaller one would vanish.


class OutputIndex:
    """A search of outputs [n, d]. It compares one column by distance, and several by cosine."""

    def __init__(self, outputs: np.ndarray, order: np.ndarray) -> None:
        is_single = outputs.shape[1] == 1
        self._is_zero = np.zeros(len(outputs), bool) if is_single else (outputs == 0).all(axis=1)
        points = outputs if is_single else _on_sphere(outputs)
        self.blocks = Blocks(row_hashes(points), order)
        self.points = points[self.blocks.firsts]

    def nearest(self, rows: np.ndarray, depth: int) -> Ranking:
        """The `depth` nearest others of each of `rows`, and all who tie with them."""
        size, width = self.points.shape
        queries = np.unique(self.blocks.of[rows])
        is_zero = self._is_zero[self.blocks.firsts[queries]]
        # A zero row has cosine 0 with everybody, so everybody ties on its list.
        entries: list[tuple[np.ndarray, ...]] = [
            (np.full(size, zero), np.arange(size), np.zeros(size)) for zero in queries[is_zero]
        ]
        work = len(queries) * size * width
        is_small = width <= TREE_UP_TO_WIDTH or work <= TREE_UP_TO_WORK
        prefers_tree = is_small or tree_beats_scan(size, width)
        first = self._from_tree if prefers_tree else self._from_scan
        for found in complete_shortlists(
            proposers=chain([first], repeat(self._from_tree)),
            score=self._closeness,
            reach=lambda closeness: -closeness * (1 + TREE_ROUNDING),
            counts=self.blocks.counts,
            queries=queries[~is_zero],
            needed=depth + 1,
        ):
            entries.append(found.entries(found.scores >= found.levels[:, None]))
        source, target, closeness = map(np.concatenate, zip(*entries, strict=True))
        return Ranking.of(self.blocks, source, target, closeness)

    def _closeness(self, queries: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """Minus the distance from each query to each of its candidates."""
        numbers_each = candidates.shape[1] * self.points.shape[1]
        distances = []
        for part in batches(np.arange(len(queries)), numbers_each):
            differences = self.points[candidates[part]] - self.points[queries[part], None]
            distances.append(_lengths(differences))
        return -np.concatenate(distances)

    @cached_property
    def _tree(self) -> PointTree:
        return PointTree(self.points)

    def _from_tree(self, queries: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        return self._tree.propose(queries, length)

    def _from_scan(self, queries: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        """Candidates from a search in float32. Its rounding is taken off the bound."""
        if length == 1:  # Everybody has the same output.
            return self._from_tree(queries, length)
        # Centring keeps the digits that tell nearly collapsed outputs apart.
        centred = np.empty(self.points.shape, np.float32)
        np.subtract(self.points, self.points.mean(axis=0), out=centred, casting="same_kind")
        squares = np.einsum("ij,ij->i", centred, centred)
        others, scores, _ = jax.device_get(_scan(centred, squares, queries, length - 1))
        rounding = 4 * (centred.shape[1] + 8) * np.finfo(np.float32).epsneg * squares.max()
        last_scores = scores[:, -1].astype(np.float64)
        squared_bound = squares[queries] - 2 * last_scores - rounding
        candidates = np.column_stack([queries, others])
        return candidates, np.sqrt(np.maximum(squared_bound, 0))


@partial(jax.jit, static_argnames="k")
def _scan(points: Array, squares: Array, rows: Array, k: int) -> Neighbors:
    def closeness_to(cols: Array) -> Scorer:
        others = points[cols]
        halves = squares[cols][None, :] / 2
        return lambda rows: full_dot(points[rows], others) - halves

    return search(closeness_to, rows, k, Eligibility(), random_tie_order(len(points)))


def nearest_lists(offered: np.ndarray, peers: Peers) -> Ranking:
    """The people who share most candidates with each audited one. `offered` has sorted rows."""
    people, places = np.nonzero(offered >= 0)
    shape = len(offered), offered.max(initial=0) + 1
    candidates = offered[people, places]
    marks = sp.csr_array((np.ones(len(people)), (people, candidates)), shape)
    blocks = Blocks(row_hashes(offered.astype(np.float64)), peers.order)
    return rank_peers(cosine_oracle(marks), blocks, peers.rows, peers.depth)


def _on_sphere(outputs: np.ndarray) -> np.ndarray:
    """Unit rows. Their distances sort as cosines do, but do not round to a tie when small."""
    largest = np.maximum(outputs.max(axis=1), -outputs.min(axis=1))
    _, exponents = np.frexp(largest)
    points = np.ldexp(outputs, -exponents[:, None], order="C")  # This scaling rounds nothing.
    points /= np.where(largest == 0, 1, _lengths(points))[:, None]
    points[(points > -LEAST_COORDINATE) & (points < LEAST_COORDINATE)] = 0
    # A further axis puts zero rows at a right angle to all others.
    return points if largest.all() else np.column_stack([points, largest == 0])


def _lengths(vectors: np.ndarray) -> np.ndarray:
    if vectors.shape[-1] == 1:
        return np.abs(vectors[..., 0])
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
