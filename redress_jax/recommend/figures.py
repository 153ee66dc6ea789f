"""What lists give people: the held-out links that they find, and how alike and broad they are."""

from typing import NamedTuple

import numpy as np

from redress_jax.metrics.recommendations import (
    HITS_AT,
    PARTNERS,
    Breadth,
    overlaps,
    pair_utility,
)
from redress_jax.metrics.utility import Utility
from redress_jax.recommend.links import HeldOut
from redress_jax.recommend.shortlists import Shortlists


class Usefulness(NamedTuple):
    """All that the budget holds."""

    utility: Utility  # by the measure that was asked for
    hits: Utility  # the share of new held-out links that are among their person's 50 best
    top_hits: Utility  # and among the ten best, which fairness changes most


def usefulness(
    lists: Shortlists, held_out: HeldOut, ranker_scores: np.ndarray, measure: str
) -> Usefulness:
    """`ranker_scores` are those of `held_out.pairs`."""
    places = lists.places_of(held_out.linked[held_out.is_new])
    hits = hit_rate(places, HITS_AT)
    utility = hits
    if measure != "hits":
        scores = lists.scores_of(held_out.pairs, ranker_scores)
        utility = pair_utility(scores, len(held_out.linked), measure)
    return Usefulness(utility, hits, top_hits=hit_rate(places, PARTNERS))


def hit_rate(places: np.ndarray, count: int) -> Utility:
    """From links' places on their lists, which count from 1 and are 0 for an unlisted link."""
    if not len(places):
        return Utility(0.0, np.zeros(0))
    return Utility.mean_of((places > 0) & (places <= count))


def overlap_gain(lists: Shortlists, peers: np.ndarray) -> float:
    """The share of their ten best that peers have in common, less that of random pairs."""
    of_peers, by_chance = overlaps(lists.ten_best, peers)
    return of_peers - by_chance


def figures(
    lists: Shortlists, useful: Usefulness | None, peers: np.ndarray
) -> dict[str, float | None]:
    """By their names in summary.json. `useful` is None where there is nothing to test on."""
    breadth = Breadth.of(lists.offers)
    found: dict[str, float | None] = dict.fromkeys(Usefulness._fields)
    if useful is not None:
        found = {name: each.value for name, each in useful._asdict().items()}
    return found | {
        "overlap_gain": overlap_gain(lists, peers),
        "reach": breadth.reach,
        "effective_reach": breadth.effective_reach,
    }
