"""Reordering shortlists so that peers are offered alike candidates, but not fewer of them.

A candidate's value to a person has three parts:

    value = -log(10 + place on the shortlist) + strength * peers' votes + the candidate's offset

The votes are the share of the person's peers who have that candidate among their ten best. Votes
alone would soon offer everybody the same few. So whenever the offers grow narrower, the offsets
move each candidate back towards the number of top tens that the ranker gave it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from redress_jax.metrics.recommendations import PARTNERS, Breadth, count_offers
from redress_jax.recommend.shortlists import Shortlists

# Each step goes on from the one before. At the last, one peer's vote outweighs 40 places.
STRENGTHS = tuple(float(0.5 * 2 ** (step / 3)) for step in range(16))
# These bound the time of a step: its votes, and after each the updates of the offsets.
VOTES_PER_STEP = 2
MAX_BALANCINGS = 15
# How far an offset moves when its candidate has e times too many offers. Longer moves overshoot.
OFFSET_RATE = 0.15
RATE_POWER = 0.7  # Stronger votes need longer moves, so the rate grows with this power of them.


class Step(NamedTuple):
    strength: float
    order: np.ndarray  # [people, places]: the places of the shortlists, best first
    is_broad: bool  # whether the offers narrowed by no more than was allowed


def reorderings(lists: Shortlists, peers: np.ndarray, max_narrowing: float) -> Iterator[Step]:
    """A step for each of the `STRENGTHS`. `peers` is [people, k], with -1 for nobody."""
    candidates = lists.candidates
    places = np.arange(candidates.shape[1], dtype=np.float32)
    place_values = np.where(candidates >= 0, -np.log(PARTNERS + places), -np.inf)
    voters = _voters(peers)
    wanted_offers = lists.offers
    ranker_breadth = Breadth.of(wanted_offers)

    def narrowing(offers: np.ndarray) -> float:
        return Breadth.of(offers).narrowing_from(ranker_breadth)

    offered = lists.ten_best
    offsets = np.zeros(lists.candidate_count, np.float32)
    votes = np.zeros(candidates.shape, np.float32)
    for strength in STRENGTHS:
        rate = OFFSET_RATE * max(strength, 1) ** RATE_POWER
        for _ in range(VOTES_PER_STEP):
            new_votes = _votes(lists, offered, voters)
            # Half of the earlier votes stay, or two peers would swap their lists for ever.
            votes = (votes + new_votes) / 2
            voted_values = place_values + strength * votes
            for _ in range(MAX_BALANCINGS):
                values = voted_values + offsets[candidates]
                offered = _ten_best(candidates, values)
                offers = count_offers(offered, lists.candidate_count)
                # Stopping at half of the limit leaves a margin for offers that remain unbalanced.
                if narrowing(offers) <= max_narrowing / 2:
                    break
                shortfalls = (wanted_offers + 1) / (offers + 1)
                offsets += rate * np.log(shortfalls)

        order = np.argsort(-values, axis=1, kind="stable")
        offered = np.take_along_axis(candidates, order[:, :PARTNERS], axis=1)
        offers = count_offers(offered, lists.candidate_count)
        yield Step(strength, order, is_broad=narrowing(offers) <= max_narrowing)


def _voters(peers: np.ndarray) -> sp.csr_array:
    """Each person's weights on their peers, and on those whose peer they are."""
    size, k = peers.shape
    is_peer = peers >= 0
    people, _ = np.nonzero(is_peer)
    their_peers = peers[is_peer]
    weights = np.full(len(people), 1 / (2 * k), np.float32)
    one_way = sp.csr_array((weights, (people, their_peers)), shape=(size, size))
    return one_way + one_way.T


def _votes(lists: Shortlists, offered: np.ndarray, voters: sp.csr_array) -> np.ndarray:
    """For each place on each shortlist, the weight of the voters who are offered its candidate."""
    is_offer = offered >= 0
    people, _ = np.nonzero(is_offer)
    candidates = offered[is_offer]
    ones = np.ones(len(people), np.float32)
    offers = sp.csr_array((ones, (people, candidates)), shape=lists.places.shape)
    by_candidate = (voters @ offers).tocoo()

    # A vote for somebody who is not on a person's shortlist is lost.
    pairs = np.column_stack([by_candidate.row, by_candidate.col])
    places = lists.places_of(pairs)
    is_listed = places > 0
    rows = by_candidate.row[is_listed]
    columns = places[is_listed] - 1
    votes = np.zeros(lists.candidates.shape, np.float32)
    votes[rows, columns] = by_candidate.data[is_listed]
    return votes


def _ten_best(candidates: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each person's candidates with the highest `values`, in no order."""
    if candidates.shape[1] <= PARTNERS:
        return candidates
    places = np.argpartition(values, -PARTNERS, axis=1)[:, -PARTNERS:]
    return np.take_along_axis(candidates, places, axis=1)
