"""Shortlists from SciPy's k-d tree, which speed up a search outside jit in few dimensions.

The tree only proposes candidates. They are scored as a full search would score them, and a
shortlist is accepted only if nobody who is left off it could reach or tie with its last place.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from redress_jax.core.search.lists import TieOrder
from redress_jax.core.similarity import SLACK, cosine_rounding

# From query points and a length to their candidates, and the least distance of any other point.
Proposer = Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]

BATCH_NUMBERS = 2**20  # in one array, which bounds the memory of a search


class PointTree:
    def __init__(self, points: np.ndarray) -> None:
        from scipy.spatial import KDTree  # Few searches need it, and it is slow to import.

        self._tree = KDTree(points, leafsize=32, balanced_tree=False)
        self._ranks = np.argsort(self._tree.indices)

    def propose(self, queries: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        """The `length` points nearest to each of the points `queries`, and the last distance."""
        # Queries in the tree's own order find their leaves in the cache, and run much faster.
        order = np.argsort(self._ranks[queries])
        norm = 1 if self._tree.m == 1 else 2  # Squares of tiny scores would vanish.
        points = self._tree.data[queries[order]]
        ranks = np.arange(length) + 1
        distances, nearest = self._tree.query(points, ranks, p=norm, workers=-1)
        back = np.argsort(order)
        return nearest[back], distances[back, -1]


class Shortlists(NamedTuple):
    """For some distinct points, their candidates, closest first. A point is its own candidate."""

    queries: np.ndarray  # [b]
    candidates: np.ndarray  # [b, length]
    scores: np.ndarray  # [b, length]
    levels: np.ndarray  # [b]: the score of the last person who is needed


def batches(rows: np.ndarray, numbers_each: int) -> list[np.ndarray]:
    count = math.ceil(len(rows) * numbers_each / BATCH_NUMBERS)
    return np.array_split(rows, min(count, len(rows))) if len(rows) else []


def complete_shortlists(
    proposers: Iterable[Proposer],
    score: Callable[[np.ndarray, np.ndarray], np.ndarray],
    reach: Callable[[np.ndarray], np.ndarray],
    counts: np.ndarray,
    queries: np.ndarray,
    needed: int,
) -> Iterator[Shortlists]:
    """Shortlists that hold the `needed` closest people, and everybody who ties with the last.

    Args:
      proposers: one for each round. A query whose shortlist may be incomplete gets a longer one
        in the next round, and none if there is no further round.
      score: from queries [b] and their candidates [b, length] to how close those are.
      reach: from a score to a distance beyond which no point can have it.
      counts: how many people are at each of the distinct points.
      queries: the points that want a shortlist.
      needed: the number of people, which includes those at the query's own point.
    """
    length = needed + 4  # A few spare candidates show that no tie goes on beyond the list.
    for propose in proposers:
        if not len(queries):
            return
        length = min(length, len(counts))
        incomplete = []
        for batch in batches(queries, length):
            candidates, bound = propose(batch, length)
            scores = score(batch, candidates)
            order = np.argsort(-scores, axis=1, kind="stable")
            candidates, scores = (np.take_along_axis(a, order, 1) for a in (candidates, scores))
            last = (counts[candidates].cumsum(axis=1) >= needed).argmax(axis=1)
            found = Shortlists(batch, candidates, scores, scores[np.arange(len(batch)), last])
            is_complete = (reach(found.levels) < bound) | (length == len(counts))
            yield Shortlists(*(part[is_complete] for part in found))
            incomplete.append(batch[~is_complete])
        queries = np.concatenate(incomplete)
        length = 3 * length


def cosine_shortlists(
    unit: np.ndarray, counts: np.ndarray, queries: np.ndarray, needed: int, tolerance: float = 0.0
) -> Iterator[Shortlists]:
    """`complete_shortlists` under the cosine oracle on the distinct rows `unit`.

    Similarities within `tolerance` tie. A query with a long tie gets no shortlist.
    """

    def similarities(rows: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        cosines = np.zeros(candidates.shape, unit.dtype)
        for column in unit.T:  # One rounding per column, as in the oracle's matrix product.
            cosines[:] = cosines + column[rows, None].astype(np.float64) * column[candidates]
        return np.clip((cosines + 1) / 2, 0, 1)

    def reach(levels: np.ndarray) -> np.ndarray:
        squared = 4 * (1 - levels.astype(np.float64) + tolerance)
        return np.sqrt(squared * SLACK + cosine_rounding(unit.shape[1]))

    rounds = [PointTree(unit).propose] * 2
    return complete_shortlists(rounds, similarities, reach, counts, queries, needed)


def tree_peers(unit: np.ndarray, k: int, ties: TieOrder) -> tuple[np.ndarray, np.ndarray]:
    """The indices and similarities that `search` would give under the cosine oracle on `unit`.

    The indices are -1 for the rows that the tree cannot settle.
    """
    size = len(unit)
    # People with equal rows are one point in the tree. They are kept in the order of their seats.
    members = np.lexsort((ties.positions, *unit.T))
    is_first = np.r_[True, (unit[members[1:]] != unit[members[:-1]]).any(axis=1)]
    begins = np.flatnonzero(is_first)
    point_of = np.cumsum(is_first) - 1
    counts = np.diff(begins, append=size)
    keys = point_of * size + ties.positions[members]

    def draw(rows: np.ndarray, points: np.ndarray, scores: np.ndarray, depth: int) -> None:
        """Fills the lists of `rows` from the `depth` people whom they reach first at each point."""
        starts = ties.starts[rows, None]
        turns = np.arange(depth)
        present = counts[points][..., None]
        passed = np.searchsorted(keys, points * size + starts) - begins[points] if depth > 1 else 0
        people = members[begins[points][..., None] + (np.atleast_3d(passed) + turns) % present]
        is_other = (turns < present) & (people != rows[:, None, None])
        scores = np.where(is_other, scores[..., None], -1).reshape(len(rows), -1)
        people = people.reshape(len(rows), -1)
        best = np.lexsort(((ties.positions[people] - starts) % size, -scores))[:, :k]
        indices[rows], similarities[rows] = (
            np.take_along_axis(part, best, axis=1) for part in (people, scores)
        )

    indices = np.full((size, k), -1, np.int32)
    similarities = np.zeros((size, k), unit.dtype)
    for found in cosine_shortlists(unit[members[begins]], counts, np.arange(len(begins)), k + 1):
        is_needed = found.scores >= found.levels[:, None]
        lengths = is_needed.sum(axis=1)
        depths = np.where(is_needed, counts[found.candidates], 0).max(axis=1).clip(max=k + 1)
        # Lists of one shape are drawn together, so that a few large ties do not slow the rest.
        shapes = np.full(len(begins), -1)
        shapes[found.queries] = lengths * (k + 2) + depths
        for shape in np.unique(shapes[found.queries]):
            length, depth = divmod(shape, k + 2)
            for some in batches(np.flatnonzero(shapes[point_of] == shape), length * depth):
                at = np.searchsorted(found.queries, point_of[some])
                draw(members[some], found.candidates[at, :length], found.scores[at, :length], depth)
    return indices, similarities
