"""Each person's nearest people by output, exact in float64, ties going to the lower index.

People with equal outputs share one point, so ties cost nothing. A quick search shortlists points
and bounds the distance of all others. A list that the bound cannot vouch for is searched again.
"""

from collections.abc import Callable
from functools import cached_property, partial

import jax
import numpy as np
from jax import Array
from scipy.spatial import KDTree

from redress_jax.core.arrays import full_dot
from redress_jax.core.neighbors import Pool, search

SPARE_CANDIDATES = 4
# A tree beats a scan in few dimensions, and when a scan would take less time than compiling it.
TREE_UP_TO_WIDTH = 4
TREE_UP_TO_WORK = 10**8
BLOCK_NUMBERS = 2**22

# From points and a list length to candidate points, and the least distance of any other point.
Shortlist = Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]


class OutputIndex:
    """Compares one column by distance, and several by cosine."""

    def __init__(self, outputs: np.ndarray) -> None:
        is_single = outputs.shape[1] == 1
        self._is_zero = (np.count_nonzero(outputs, axis=1) == 0) & (not is_single)
        # Adding 0 turns -0.0 into 0.0, so that equal rows have equal bytes.
        points = np.add(outputs, 0.0, order="C") if is_single else _on_sphere(outputs)
        keys = points.view(f"V{points.strides[0]}").ravel()
        self._members = np.argsort(keys, kind="stable")
        keys = keys[self._members]
        self._starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
        del keys
        self._counts = np.diff(self._starts, append=len(points))
        self._point_of = np.empty(len(points), np.intp)
        self._point_of[self._members] = np.repeat(np.arange(len(self._starts)), self._counts)
        self.points = points[self._members[self._starts]]

    def twins(self, rows: np.ndarray) -> np.ndarray:
        """How many others have the same outputs as each of `rows`."""
        return self._counts[self._point_of[rows]] - 1

    def nearest(self, rows: np.ndarray, k: int) -> np.ndarray:
        """The [len(rows), k] nearest others, nearest first."""
        queries, query_of = np.unique(self._point_of[rows], return_inverse=True)
        lists = self._nearest_people(queries, k + 1)[query_of]
        lists[self._is_zero[rows]] = np.arange(k + 1)  # Cosine 0 with everybody.
        self_last = np.argsort(lists == rows[:, None], axis=1, kind="stable")
        return np.take_along_axis(lists, self_last[:, :k], axis=1)

    def _nearest_people(self, queries: np.ndarray, count: int) -> np.ndarray:
        size, width = self.points.shape
        length = count + SPARE_CANDIDATES
        suits_tree = width <= TREE_UP_TO_WIDTH or len(queries) * size * width <= TREE_UP_TO_WORK
        shortlist: Shortlist = self._from_tree if suits_tree or size <= length else self._from_scan
        lists = np.empty((len(queries), count), np.intp)
        pending = np.arange(len(queries))
        while len(pending):
            length = min(length, size)
            unsettled = []
            for block in _blocks(pending, length):
                candidates, bound = shortlist(queries[block], length)
                lists[block], reach = self._rank(queries[block], candidates, count)
                unsettled.append(block[(reach >= bound) & (length < size)])
            pending, shortlist, length = np.concatenate(unsettled), self._from_tree, 3 * length
        return lists

    def _rank(
        self, queries: np.ndarray, candidates: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The first `count` people at the candidate points, and the distance of the last."""
        distances = np.concatenate(
            [
                _lengths(self.points[candidates[part]] - self.points[queries[part], None])
                for part in _blocks(
                    np.arange(len(queries)), candidates[0].size * self.points[0].size
                )
            ]
        )
        order = np.argsort(distances, axis=1)
        filled = self._counts[np.take_along_axis(candidates, order, axis=1)].cumsum(axis=1)
        everyone = np.arange(len(queries))
        reach = distances[everyone, order[everyone, (filled >= count).argmax(axis=1)]]

        query, place = np.nonzero(distances <= reach[:, None])
        point = candidates[query, place]
        taken = np.minimum(self._counts[point], count)
        first_slot = np.repeat(self._starts[point] - (taken.cumsum() - taken), taken)
        people = self._members[first_slot + np.arange(taken.sum())]
        distance, query = np.repeat(distances[query, place], taken), np.repeat(query, taken)
        people = people[np.lexsort((people, distance, query))]
        return people[np.searchsorted(query, everyone)[:, None] + np.arange(count)], reach

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.points, balanced_tree=False)

    def _from_tree(self, queries: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        norm = 1 if self.points.shape[1] == 1 else 2  # Squares of tiny scores would vanish.
        found = self._tree.query(self.points[queries], np.arange(length) + 1, p=norm, workers=-1)
        return found[1], found[0][:, -1] * (1 - 1e-12)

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


def _blocks(indices: np.ndarray, numbers_each: int) -> list[np.ndarray]:
    count = -(-len(indices) * numbers_each // BLOCK_NUMBERS)
    return np.array_split(indices, min(count, len(indices)))
