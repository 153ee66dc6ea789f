"""The cases to review: people who were refused what most of their peers got.

Usually some column speaks for the favoured peer, and then the case has a ready answer. So the
cases in which none does come first.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from redress_jax.auditing.consistency import Consistency
from redress_jax.metrics.intervals import ranks
from redress_jax.metrics.predictions import Predictions

# A column's trend is read from so many people, and counts from so many standard errors.
TREND_PEOPLE = 5000
TREND_ERRORS = 3.0
MAX_TREND_FEATURES = 1000  # More are an embedding, whose columns mean nothing to a reviewer.
BLOCK_CELLS = 2**21  # Pairs are compared in blocks of so many numbers, to bound the memory.


class Contrasts(NamedTuple):
    """How pairs of people differ. Each field is [pairs, columns]."""

    sizes: np.ndarray  # numbers count in deviations, and two categories as 1
    favours: np.ndarray  # 1 for the second person, -1 for the first, and 0 without a trend


@dataclass(frozen=True, eq=False)
class ColumnComparer:
    """Compares people column by column. Better is the way in which good scores tend to go."""

    features: Any  # [people, features], dense or sparse
    starts: np.ndarray  # where each column's features begin
    predictions: Predictions
    order: np.ndarray  # everybody, at random

    def blocks(self, pairs: int) -> list[slice]:
        """Slices of so many pairs, each small enough for `between`."""
        step = max(1, BLOCK_CELLS // self.features.shape[1])
        return [slice(start, start + step) for start in range(0, pairs, step)]

    def between(self, first: np.ndarray, second: np.ndarray) -> Contrasts:
        """How each person of `second` differs from the one at the same place in `first`."""
        own = self._dense_rows(first)
        theirs = self._dense_rows(second)
        changes = np.nan_to_num(theirs - own)
        only_one_is_missing = np.isnan(own) != np.isnan(theirs)
        feature_sizes = np.where(only_one_is_missing, 1, np.abs(changes))
        # A column of categories has several features, which are put together again here.
        sizes = np.maximum.reduceat(feature_sizes, self.starts, axis=1)
        advantages = np.add.reduceat(changes * self._trends, self.starts, axis=1)
        return Contrasts(sizes, np.sign(advantages).astype(int))

    def is_better(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """For each pair, whether any column speaks for the second person."""
        found = np.zeros(len(first), bool)
        for block in self.blocks(len(first)):
            contrasts = self.between(first[block], second[block])
            found[block] = (contrasts.favours > 0).any(axis=1)
        return found

    @property
    def can_judge(self) -> bool:
        """Whether it is known what makes one person better than another."""
        is_table = self.features.shape[1] <= MAX_TREND_FEATURES
        return is_table and self.predictions.favourable is not None

    def _dense_rows(self, people: np.ndarray) -> np.ndarray:
        rows = self.features[people]
        return np.asarray(rows.toarray() if sp.issparse(rows) else rows, float)

    @cached_property
    def _trends(self) -> np.ndarray:
        """Each feature's rank correlation with a good score, where that is clear, and else 0."""
        score = self.predictions.score
        if score is None or not self.can_judge:
            return np.zeros(self.features.shape[1])
        people = self.order[:TREND_PEOPLE]
        features = np.nan_to_num(self._dense_rows(people))
        feature_ranks = np.array([_centred_ranks(feature) for feature in features.T])
        score_ranks = _centred_ranks(self.predictions.direction * score[people])
        lengths = np.linalg.norm(feature_ranks, axis=1) * np.linalg.norm(score_ranks)
        correlations = feature_ranks @ score_ranks / np.maximum(lengths, 1e-9)
        # Without a trend, a correlation has a standard error of 1 / sqrt(people).
        is_clear = np.abs(correlations) * len(people) ** 0.5 >= TREND_ERRORS
        return np.where(is_clear, correlations, 0)


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    return ranks(values) - (len(values) + 1) / 2


class Cases(NamedTuple):
    """The cases in the order of review."""

    places: np.ndarray  # among the audited people
    # [cases, k]: the slots of their peers with the other decision, in the order to show; then -1.
    slots: np.ndarray
    # How many have a favoured peer for whom no column speaks. None if that cannot be told.
    unexplained: int | None


def find_cases(consistency: Consistency, comparer: ColumnComparer | None) -> Cases:
    """The cases of `consistency`, with those that no column explains moved to the front."""
    peers = consistency.peers
    places = consistency.cases
    decisions = consistency.predictions.decisions
    if decisions is None or consistency.predictions.score is None:
        return Cases(places, np.zeros((0, peers.k), int), None)
    people = peers.rows[places]
    lists = peers.drawn.people[places, : peers.k]
    is_opposed = (lists >= 0) & (decisions[lists] != decisions[people, None])

    is_unexplained = np.zeros_like(is_opposed)
    unexplained = None
    if comparer is not None and comparer.can_judge:
        case, slot = np.nonzero(is_opposed)
        is_unexplained[case, slot] = ~comparer.is_better(people[case], lists[case, slot])
        unexplained = int(is_unexplained.any(axis=1).sum())

    # Stable sorts keep the closest peers, and the most outvoted people, first among their kind.
    priority = is_opposed.astype(int) + is_unexplained
    slots = np.argsort(-priority, axis=1, kind="stable")
    is_shown = np.take_along_axis(is_opposed, slots, axis=1)
    slots = np.where(is_shown, slots, -1)
    is_explained = ~is_unexplained.any(axis=1)
    order = np.argsort(is_explained, kind="stable")
    return Cases(places[order], slots[order], unexplained)
