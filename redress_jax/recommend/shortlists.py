"""Each person's best candidates under a ranker. Fairness only reorders these."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from redress_jax.recommend.blocks import row_blocks
from redress_jax.recommend.links import Links
from redress_jax.recommend.rankers import Scorer

# The bound on the correction: nobody is offered a candidate whom the ranker put further down.
LENGTH = 200


@dataclass(frozen=True, eq=False)
class Shortlists:
    """`candidates` and their `scores` are [people, places], best first.

    Where somebody's candidates run out, those are -1 and minus infinity.
    """

    candidates: np.ndarray
    scores: np.ndarray
    candidate_count: int

    def first(self, count: int) -> "Shortlists":
        return Shortlists(self.candidates[:, :count], self.scores[:, :count], self.candidate_count)

    def reordered(self, order: np.ndarray) -> "Shortlists":
        """The candidates of the first places, in another `order`. Each place keeps its score."""
        candidates = self.candidates.copy()
        candidates[:, : order.shape[1]] = np.take_along_axis(self.candidates, order, axis=1)
        return Shortlists(candidates, self.scores, self.candidate_count)

    @cached_property
    def places(self) -> sp.csr_array:
        """[people, candidates]: each listed candidate's place, from 1."""
        is_listed = self.candidates >= 0
        ends = np.cumsum([0, *is_listed.sum(axis=1)])
        places = np.nonzero(is_listed)[1].astype(np.int32) + 1
        shape = len(self.candidates), self.candidate_count
        matrix = sp.csr_array((places, self.candidates[is_listed], ends), shape)
        matrix.sum_duplicates()  # This sorts each row, so that looking up a pair is a bisection.
        return matrix

    def places_of(self, pairs: np.ndarray) -> np.ndarray:
        """The place of each pair's candidate on its person's list, from 1; 0 if it is not there."""
        if not len(pairs):
            return np.zeros(0, np.int32)
        return self.places[pairs[:, 0], pairs[:, 1]]

    def scores_of(self, pairs: np.ndarray, ranker_scores: np.ndarray) -> np.ndarray:
        """A listed pair has the score of its place, and any other keeps the ranker's."""
        places = self.places_of(pairs)
        return np.where(places > 0, self.scores[pairs[:, 0], places - 1], ranker_scores)


def make_shortlists(
    scorer: Scorer, links: Links, pairs: np.ndarray, length: int = LENGTH
) -> tuple[Shortlists, np.ndarray]:
    """Everybody's shortlist, and the ranker's scores of `pairs`, from one pass over the scores."""
    people, candidate_count = links.shape
    length = min(length, candidate_count)
    candidates = np.empty((people, length), np.int32)
    best = np.empty((people, length), np.float32)
    pair_scores = np.empty(len(pairs), np.float32)
    by_person = np.argsort(pairs[:, 0], kind="stable")
    starts = np.searchsorted(pairs[by_person, 0], np.arange(people + 1))

    for block in row_blocks(np.arange(people), candidate_count):
        scores = scorer(block)
        asked = by_person[starts[block[0]] : starts[block[-1] + 1]]
        pair_scores[asked] = scores[pairs[asked, 0] - block[0], pairs[asked, 1]]
        scores[links.barred[block].nonzero()] = -np.inf
        candidates[block], best[block] = highest(scores, length)
    candidates[best == -np.inf] = -1
    return Shortlists(candidates, best, candidate_count), pair_scores


def highest(scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns and values of each row's `count` highest scores. Ties go to earlier columns."""
    # Maxima are many times cheaper than a selection. The `count` highest maxima of groups of
    # columns are so many different scores, so the last of them is a floor for the list.
    group_size = math.isqrt(scores.shape[1] // count)
    groups = scores.shape[1] // group_size
    grouped = scores[:, : group_size * groups].reshape(len(scores), group_size, groups)
    floors = np.partition(grouped.max(axis=1), -count, axis=1)[:, -count]

    is_kept = ~(scores < floors[:, None])  # NaN stays, so that no row runs short.
    for row, kept in enumerate(is_kept):
        if np.count_nonzero(kept) > 4 * count:  # Of a long tie, only the first can be listed.
            kept[np.flatnonzero(scores[row] == floors[row])[count:]] = False

    rows, columns = np.divmod(np.flatnonzero(is_kept), scores.shape[1])
    values = scores[rows, columns]
    order = np.lexsort((-values, rows))
    starts = np.searchsorted(rows, np.arange(len(scores)))
    listed = order[starts[:, None] + np.arange(count)]
    return columns[listed], values[listed]
