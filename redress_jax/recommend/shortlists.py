"""Each person's best candidates under a ranker. Fairness only reorders these."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from redress_jax.metrics.recommendations import PARTNERS, count_offers
from redress_jax.recommend.blocks import row_blocks
from redress_jax.recommend.links import Links
from redress_jax.recommend.rankers import Scorer

# The bound on the correction: nobody is offered a candidate whom the ranker put further down.
LENGTH = 200
# A row with more contenders than so many lists would hold has a long tie, too long to sort.
LONG_TIE = 4


@dataclass(frozen=True, eq=False)
class Shortlists:
    """`candidates` and their `scores` are [people, places], best first.

    Where somebody's candidates run out, those are -1 and minus infinity.
    """

    candidates: np.ndarray
    scores: np.ndarray
    candidate_count: int

    @property
    def ten_best(self) -> np.ndarray:
        """[people, 10]: the candidates that each person is offered."""
        return self.candidates[:, :PARTNERS]

    @property
    def offers(self) -> np.ndarray:
        """[candidates]: to how many people each is offered."""
        return count_offers(self.ten_best, self.candidate_count)

    def first(self, count: int) -> "Shortlists":
        """The same lists, cut after so many places."""
        candidates = self.candidates[:, :count]
        scores = self.scores[:, :count]
        return Shortlists(candidates, scores, self.candidate_count)

    def reordered(self, order: np.ndarray) -> "Shortlists":
        """The candidates of the first places, in another `order`. Each place keeps its score."""
        length = order.shape[1]
        candidates = self.candidates.copy()
        candidates[:, :length] = np.take_along_axis(self.candidates, order, axis=1)
        return Shortlists(candidates, self.scores, self.candidate_count)

    @cached_property
    def places(self) -> sp.csr_array:
        """[people, candidates]: each listed candidate's place, from 1."""
        is_listed = self.candidates >= 0
        lengths = is_listed.sum(axis=1)
        starts = np.cumulative_sum(lengths, include_initial=True)
        _, positions = np.nonzero(is_listed)
        places = positions.astype(np.int32) + 1
        shape = (len(self.candidates), self.candidate_count)
        matrix = sp.csr_array((places, self.candidates[is_listed], starts), shape)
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
        people = pairs[:, 0]
        place_scores = self.scores[people, places - 1]
        return np.where(places > 0, place_scores, ranker_scores)


def make_shortlists(
    scorer: Scorer, links: Links, pairs: np.ndarray, length: int = LENGTH
) -> tuple[Shortlists, np.ndarray]:
    """Everybody's shortlist, and the ranker's scores of `pairs`, from one pass over the scores."""
    people, candidate_count = links.shape
    length = min(length, candidate_count)
    candidates = np.empty((people, length), np.int32)
    best_scores = np.empty((people, length), np.float32)
    pair_scores = np.empty(len(pairs), np.float32)
    # Sorted by person, the pairs of a block of people are one slice.
    by_person = np.argsort(pairs[:, 0], kind="stable")
    sorted_people = pairs[by_person, 0]

    for block in row_blocks(np.arange(people), candidate_count):
        scores = scorer(block)
        first = block[0]
        start, stop = np.searchsorted(sorted_people, [first, first + len(block)])
        inside = by_person[start:stop]
        pair_people, pair_candidates = pairs[inside].T
        pair_scores[inside] = scores[pair_people - first, pair_candidates]

        barred = links.barred[block].nonzero()
        scores[barred] = -np.inf
        candidates[block], best_scores[block] = highest(scores, length)
    candidates[best_scores == -np.inf] = -1
    return Shortlists(candidates, best_scores, candidate_count), pair_scores


def highest(scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns and values of each row's `count` highest scores. Ties go to earlier columns."""
    people, width = scores.shape
    floors = _floors(scores, count)
    is_below = scores < floors[:, None]
    is_contender = ~is_below  # NaN stays, so that no row runs short.
    for row, floor in enumerate(floors):
        if np.count_nonzero(is_contender[row]) > LONG_TIE * count:
            # Of those who tie at the floor, only the first can be listed.
            tied = np.flatnonzero(scores[row] == floor)
            is_contender[row, tied[count:]] = False

    rows, columns = np.divmod(np.flatnonzero(is_contender), width)
    values = scores[rows, columns]
    order = np.lexsort((-values, rows))
    row_starts = np.searchsorted(rows, np.arange(people))
    first_places = row_starts[:, None] + np.arange(count)
    listed = order[first_places]
    return columns[listed], values[listed]


def _floors(scores: np.ndarray, count: int) -> np.ndarray:
    """For each row, a value that at least `count` of its scores reach, and not many more.

    Maxima are many times cheaper than a selection. The `count` highest maxima of groups of columns
    are so many different scores, so the last of them is such a floor.
    """
    people, width = scores.shape
    group_size = math.isqrt(width // count)
    groups = width // group_size
    in_whole_groups = scores[:, : group_size * groups]
    maxima = in_whole_groups.reshape(people, group_size, groups).max(axis=1)
    return np.partition(maxima, -count, axis=1)[:, -count]
