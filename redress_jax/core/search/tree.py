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
SPARE_CANDIDATES = 4  # They show that no tie goes on beyond the list.
GROWTH = 3  # of a shortlist's length from one round to the next


class PointTree:
    def __init__(self, points: np.ndarray) -> None:
        from scipy.spatial import KDTree  # Few searches need it, and it is slow to import.

        self._tree = KDTree(points, leafsize=32, balanced_tree=False)
        self._ranks = np.argsort(self._tree.indices)

    def propose(self, queries: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        """The `length` points nearest to each of the points `queries`, and the last distance."""
        # Queries in the tree's own order find their leaves in the cache, and run much faster.
        order = np.argsort(self._ranks[queries])
        points = self._tree.data[queries[order]]
        norm = 1 if self._tree.m == 1 else 2  # Squares of tiny scores would vanish.
        ranks = np.arange(1, length + 1)
        distances, nearest = self._tree.query(points, ranks, p=norm, workers=-1)
        as_asked = np.argsort(order)
        return nearest[as_asked], distances[as_asked, -1]


class Shortlists(NamedTuple):
    """For some distinct points, their candidates, closest first. A point is its own candidate."""

    queries: np.ndarray  # [b]
    candidates: np.ndarray  # [b, length]
    scores: np.ndarray  # [b, length]
    levels: np.ndarray  # [b]: the score of the last person who is needed

    def entries(self, is_kept: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The query, candidate and score of each cell that `is_kept` [b, length] marks."""
        rows, places = np.nonzero(is_kept)
        return self.queries[rows], self.candidates[rows, places], self.scores[rows, places]


def batches(rows: np.ndarray, numbers_each: int) -> list[np.ndarray]:
    """`rows` in parts that hold about `BATCH_NUMBERS` each."""
    if not len(rows):
        return []
    count = math.ceil(len(rows) * numbers_each / BATCH_NUMBERS)
    return np.array_split(rows, min(count, len(rows)))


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
    length = needed + SPARE_CANDIDATES
    for propose in proposers:
        if not len(queries):
            return
        length = min(length, len(counts))
        incomplete = []
        for batch in batches(queries, length):
            candidates, bound = propose(batch, length)
            found = _ranked(batch, candidates, score(batch, candidates), counts, needed)
            has_everybody = length == len(counts)
            is_complete = (reach(found.levels) < bound) | has_everybody
            yield Shortlists(*(part[is_complete] for part in found))
            incomplete.append(batch[~is_complete])
        queries = np.concatenate(incomplete)
        length *= GROWTH


def _ranked(
    queries: np.ndarray, candidates: np.ndarray, scores: np.ndarray, counts: np.ndarray, needed: int
) -> Shortlists:
    order = np.argsort(-scores, axis=1, kind="stable")
    candidates = np.take_along_axis(candidates, order, axis=1)
    scores = np.take_along_axis(scores, order, axis=1)
    people_so_far = counts[candidates].cumsum(axis=1)
    last_needed = (people_so_far >= needed).argmax(axis=1)
    levels = scores[np.arange(len(queries)), last_needed]
    return Shortlists(queries, candidates, scores, levels)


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


class _Twins:
    """People with equal rows, who are one point in the tree. They stand in the order of ties."""

    def __init__(self, unit: np.ndarray, ties: TieOrder) -> None:
        self.ties = ties
        self.members = np.lexsort((ties.positions, *unit.T))
        rows = unit[self.members]
        is_first = np.r_[True, (rows[1:] != rows[:-1]).any(axis=1)]
        self.points = rows[is_first]
        self.begins = np.flatnonzero(is_first)  # each point's first place in `members`
        self.counts = np.diff(self.begins, append=len(unit))
        self.point_of = np.cumsum(is_first) - 1  # for each place in `members`
        self._sort_keys = self.point_of * len(unit) + ties.positions[self.members]

    def best(
        self, rows: np.ndarray, points: np.ndarray, scores: np.ndarray, depth: int, k: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The lists of `rows`, from the `depth` people whom they reach first at each point."""
        size = len(self.members)
        starts = self.ties.starts[rows, None]
        begins = self.begins[points]
        counts = self.counts[points][..., None]
        before_start = np.zeros_like(points)
        if depth > 1:
            before_start = np.searchsorted(self._sort_keys, points * size + starts) - begins
        steps = np.arange(depth)
        within_point = (before_start[..., None] + steps) % counts
        people = self.members[begins[..., None] + within_point]

        is_other = (steps < counts) & (people != rows[:, None, None])
        scores = np.where(is_other, scores[..., None], -1).reshape(len(rows), -1)
        people = people.reshape(len(rows), -1)
        turns = (self.ties.positions[people] - starts) % size
        best = np.lexsort((turns, -scores))[:, :k]
        return np.take_along_axis(people, best, axis=1), np.take_along_axis(scores, best, axis=1)


def tree_peers(unit: np.ndarray, k: int, ties: TieOrder) -> tuple[np.ndarray, np.ndarray]:
    """The indices and similarities that `search` would give under the cosine oracle on `unit`.

    The indices are -1 for the rows that the tree cannot settle.
    """
    twins = _Twins(unit, ties)
    all_points = np.arange(len(twins.points))
    indices = np.full((len(unit), k), -1, np.int32)
    similarities = np.zeros((len(unit), k), unit.dtype)
    for found in cosine_shortlists(twins.points, twins.counts, all_points, k + 1):
        is_needed = found.scores >= found.levels[:, None]
        lengths = is_needed.sum(axis=1)
        most_twins = np.where(is_needed, twins.counts[found.candidates], 0).max(axis=1)
        depths = np.minimum(most_twins, k + 1)
        # Lists of one shape are drawn together, so that a few large ties do not slow the rest.
        shape_codes = np.full(len(all_points), -1)
        shape_codes[found.queries] = lengths * (k + 2) + depths
        for code in np.unique(shape_codes[found.queries]):
            length, depth = divmod(code, k + 2)
            places = np.flatnonzero(shape_codes[twins.point_of] == code)
            for batch in batches(places, length * depth):
                rows = twins.members[batch]
                shortlist = np.searchsorted(found.queries, twins.point_of[batch])
                points = found.candidates[shortlist, :length]
                scores = found.scores[shortlist, :length]
                indices[rows], similarities[rows] = twins.best(rows, points, scores, depth, k)
    return indices, similarities
