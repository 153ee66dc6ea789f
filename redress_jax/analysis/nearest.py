"""Each person's nearest people by output, exact in float64, with everybody who ties.

People with equal outputs share one point, so ties cost nothing. A quick search shortlists points
and bounds the distance of all others. A list that the bound cannot vouch for is searched again.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import jax
import numpy as np
from jax import Array

from redress_jax.analysis.order import row_hashes
from redress_jax.analysis.ties import Blocks, Ranking
from redress_jax.core.arrays import full_dot
from redress_jax.core.neighbors import Pool, search
from redress_jax.core.tree_search import SPARE_CANDIDATES, PointTree, tree_beats_scan

# A tree always beats a scan in this few dimensions, or if compiling the scan would take longer.
TREE_UP_TO_WIDTH = 4
TREE_UP_TO_WORK = 10**8
BLOCK_NUMBERS = 2**22

# From points and a list length to candidate points, and the least distance of any other point.
Shortlist = Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]


class OutputIndex:
    """Compares one column by distance, and several by cosine."""

    def __init__(self, outputs: np.ndarray, order: np.ndarray) -> None:
        is_single = outputs.shape[1] == 1
        self._is_zero = (np.count_nonzero(outputs, axis=1) == 0) & (not is_single)
        points = outputs if is_single else _on_sphere(outputs)
        self.blocks = Blocks(row_hashes(points), order)
        self.points = points[self.blocks.firsts]

    def nearest(self, rows: np.ndarray, depth: int) -> Ranking:
        """The `depth` nearest others of each of `rows`, and all who tie with them."""
        queries = np.unique(self.blocks.of[rows])
        is_zero = self._is_zero[self.blocks.firsts[queries]]
        size = len(self.points)
        # A zero row has cosine 0 with everybody.
        entries: list[tuple[np.ndarray, ...]] = [
            (np.full(size, zero), np.arange(size), np.zeros(size)) for zero in queries[is_zero]
        ]
        entries += self._entries(queries[~is_zero], depth + 1)
        source, target, distances = map(np.concatenate, zip(*entries, strict=True))
        return Ranking.of(self.blocks, source, target, -distances)

    def _entries(self, pending: np.ndarray, count: int) -> Iterator[tuple[np.ndarray, ...]]:
        """Each query, each point as near as its `count`th person, and their distance."""
        size, width = self.points.shape
        length = count + SPARE_CANDIDATES
        suits_tree = width <= TREE_UP_TO_WIDTH or len(pending) * size * width <= TREE_UP_TO_WORK
        suits_tree |= tree_beats_scan(size, width)
        shortlist: Shortlist = self._from_tree if suits_tree or size <= length else self._from_scan
        while len(pending):
            length = min(length, size)
            unsettled = []
            for queries in _batches(pending, length):
                candidates, bound = shortlist(queries, length)
                distances, reach = self._measure(queries, candidates, count)
                is_settled = (reach < bound) | (length == size)
                query, place = np.nonzero((distances <= reach[:, None]) & is_settled[:, None])
                yield queries[query], candidates[query, place], distances[query, place]
                unsettled.append(queries[~is_settled])
            pending, shortlist, length = np.concatenate(unsettled), self._from_tree, 3 * length

    def _measure(
        self, queries: np.ndarray, candidates: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The distances to the candidate points, and that of the `count`th person at them."""
        everyone = np.arange(len(queries))
        distances = np.concatenate(
            [
                _lengths(self.points[candidates[part]] - self.points[queries[part], None])
                for part in _batches(everyone, candidates[0].size * self.points[0].size)
            ]
        )
        order = np.argsort(distances, axis=1)
        filled = self.blocks.counts[np.take_along_axis(candidates, order, axis=1)].cumsum(axis=1)
        return distances, distances[everyone, order[everyone, (filled >= count).argmax(axis=1)]]

    @cached_property
    def _tree(self) -> PointTree:
        return PointTree(self.points)

    def _from_tree(self, queries: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        candidates, bound = self._tree.around(queries, length)
        return candidates, bound * (1 - 1e-12)

    def _from_scan(self, queries: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        # Centring keeps the digits that tell nearly collapsed outputs apart.
        centred = np.empty(self.points.shape, np.float32)
        np.subtract(self.points, self.points.mean(axis=0), out=centred, casting="same_kind")
        squares = np.einsum("ij,ij->i", centred, centred)
        others, scores = jax.device_get(_scan(centred, squares, queries, length - 1))
        rounding = 4 * (centred.shape[1] + 8) * np.finfo(np.float32).epsneg * squares.max()
        bound = squares[queries] - 2 * scores[:, -1].astype(np.float64) - rounding
        return np.column_stack([queries, others]), np.sqrt(np.maximum(bound, 0))


@partial(jax.jit, static_argnames="k")
def _scan(points: Array, squares: Array, rows: Array, k: int) -> tuple[Array, Array]:
    def closeness(rows: Array, cols: Array) -> Array:
        return full_dot(points[rows], points[cols]) - squares[cols][None, :] / 2

    found = search(closeness, rows, len(points), k, Pool())
    return found.indices, found.scores


def _on_sphere(outputs: np.ndarray) -> np.ndarray:
    """Unit rows. Their distances sort as cosines do, but do not round to a tie when small."""
    largest = np.maximum(outputs.max(axis=1), -outputs.min(axis=1))
    points = np.ldexp(outputs, -np.frexp(largest)[1][:, None], order="C")
    points /= np.where(largest == 0, 1, _lengths(points))[:, None]
    points[(points > -1e-150) & (points < 1e-150)] = 0  # Their squares would vanish.
    # A further axis puts zero rows at a right angle to all others.
    return points if largest.all() else np.column_stack([points, largest == 0])


def _lengths(vectors: np.ndarray) -> np.ndarray:
    if vectors.shape[-1] == 1:
        return np.abs(vectors[..., 0])
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def _batches(indices: np.ndarray, numbers_each: int) -> list[np.ndarray]:
    count = -(-len(indices) * numbers_each // BLOCK_NUMBERS)
    return np.array_split(indices, min(count, len(indices)))
