"""Nearest points from SciPy's k-d tree, outside jit, where they have few columns.

For peers, the tree only shortlists. Similarities are then worked out in the oracle's precision,
and a row that somebody off its shortlist might tie with is left to the full search.
"""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np

from redress_jax.core.similarity import SLACK, cosine_rounding

SPARE_CANDIDATES = 4
# A tree beats a scan from this many points, times 2 to the power of their columns.
TREE_FROM = 256
BATCH = 2**16  # rows


class PointTree:
    def __init__(self, points: np.ndarray) -> None:
        from scipy.spatial import KDTree

        self._tree = KDTree(points, leafsize=32, balanced_tree=False)
        self._ranks = np.argsort(self._tree.indices)

    def around(self, places: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        """The `length` points nearest to those at `places`, and the distance of the last."""
        # Queries in the tree's own order find their leaves in the cache, and run much faster.
        order = np.argsort(self._ranks[places])
        norm = 1 if self._tree.m == 1 else 2  # Squares of tiny scores would vanish.
        points, ranks = self._tree.data[places[order]], np.arange(length) + 1
        distances, nearest = self._tree.query(points, ranks, p=norm, workers=-1)
        back = np.argsort(order)
        return nearest[back], distances[back, -1]


class Shortlists(NamedTuple):
    """Of one length for each of `rows`, in ascending order of index."""

    rows: np.ndarray
    candidates: np.ndarray
    similarities: np.ndarray


def tree_beats_scan(size: int, width: int) -> bool:
    return jax.default_backend() == "cpu" and size >= TREE_FROM << max(width, 5)


def vouched_shortlists(
    unit: np.ndarray, rows: np.ndarray, count: int, tolerance: float = 0.0
) -> Iterator[Shortlists]:
    """For as many of `rows` as it can, the `count` most similar of `unit` and all who tie.

    A row is its own candidate, like any other. Similarities within `tolerance` tie.
    """
    tree = PointTree(unit)
    for length in sorted({count + SPARE_CANDIDATES, 3 * (count - 1)}):
        if not len(rows) or not count < length <= len(unit):
            continue
        left = []
        for batch in np.split(rows, range(BATCH, len(rows), BATCH)):
            candidates, bound = tree.around(batch, length)
            candidates.sort(axis=1)
            found = Shortlists(batch, candidates, _similarities(unit, batch, candidates))
            level = np.sort(found.similarities, axis=1)[:, -count].astype(np.float64)
            reach = 4 * (1 - level + tolerance) * SLACK + cosine_rounding(unit.shape[1])
            yield Shortlists(*(part[bound**2 > reach] for part in found))
            left.append(batch[bound**2 <= reach])
        rows = np.concatenate(left)


def tree_peers(unit: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The indices and similarities of everybody's k peers. Rows that are left have index -1."""
    everyone, order = np.arange(len(unit)), np.lexsort(unit.T)
    is_new = np.r_[True, (unit[order[1:]] != unit[order[:-1]]).any(axis=1)]
    firsts = np.maximum.accumulate(everyone * is_new)
    # Ties go to the lower index, so nobody lists more than the first k + 1 of equal rows.
    kept = np.sort(order[everyone - firsts <= k])
    nearest = np.full((len(unit), k + 1), -1, np.int32)
    scores = np.zeros(nearest.shape, unit.dtype)
    asked = np.searchsorted(kept, order[is_new])
    for rows, candidates, found in vouched_shortlists(unit[kept], asked, k + 1):
        best = np.argsort(-found, axis=1, kind="stable")[:, : k + 1]
        nearest[kept[rows]] = kept[np.take_along_axis(candidates, best, axis=1)]
        scores[kept[rows]] = np.take_along_axis(found, best, axis=1)
    nearest[order], scores[order] = nearest[order[firsts]], scores[order[firsts]]
    others = np.argsort(nearest == everyone[:, None], axis=1, kind="stable")[:, :k]
    return np.take_along_axis(nearest, others, axis=1), np.take_along_axis(scores, others, axis=1)


def _similarities(unit: np.ndarray, rows: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    cosines = np.zeros(candidates.shape, unit.dtype)
    for column in unit.T:  # One rounding per column, as in a matrix product.
        cosines[:] = cosines + column[rows, None].astype(np.float64) * column[candidates]
    return np.clip((cosines + 1) / 2, 0, 1)
