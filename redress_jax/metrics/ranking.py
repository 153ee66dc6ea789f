"""NDCG and ERR: how high the oracle rates the k people whose outputs are nearest to a person's.

Both are means over every order of the people whose outputs tie. In ERR, a reader goes down the
list, stops at each place with probability gain / `TOP_GAIN`, and scores 1 / the place.
"""

import math

import numpy as np

from redress_jax.core.gains import MAX_RELEVANCE, dcg, discounts, gains
from redress_jax.metrics.influence import PerPerson
from redress_jax.metrics.scales import ScaleProbe
from redress_jax.peers.search import Peers, listed_similarities
from redress_jax.peers.ties import Ranking, inverse_permutation

TOP_GAIN = 2.0**MAX_RELEVANCE
# Of all lists together. Beyond it, a long tie is represented by an even sample of its people.
MAX_PLACES = 1_000_000
# The shuffled level is a mean over about this many random lists, or so many for each person.
SHUFFLED_LISTS = 15_000
MAX_SHUFFLES = 200


def ranking_quality(
    peers: Peers, nearest: Ranking, probe: ScaleProbe | None = None
) -> dict[str, PerPerson]:
    """Each audited person's "ndcg" and "err". `nearest` ranks people by their outputs."""
    k = peers.k
    rows = peers.rows
    ideal = _ideal_dcg(peers)
    drawn = nearest.cut(k + 1).lists(rows, k + 1)  # with the runner-up
    similarities = listed_similarities(peers.oracle, rows, drawn.people)
    found = gains(similarities)
    best = gains(peers.similarities)
    reached = dcg(similarities[:, :k])
    err = _err(_passing(found[:, :k]))
    has_tie = (drawn.tie_starts != np.arange(k + 1)).any(axis=1)
    if has_tie.any():
        reached[has_tie], err[has_tie] = _over_tie_orders(peers, nearest.cut(k), rows[has_tie])
    ndcg = np.minimum(reached / ideal, 1)
    err = np.where(peers.has_peer, err, np.nan)

    def through_both_lists(on_dcg: np.ndarray, on_ideal: np.ndarray) -> np.ndarray:
        """Somebody may be among the nearest outputs, among the peers who set the ideal, or both."""
        return np.hstack([on_dcg, -ndcg[:, None] * on_ideal]) / ideal[:, None]

    listed = np.hstack([drawn.people[:, :k], peers.drawn.people[:, :k]])
    effects = through_both_lists(_dcg_effects(found), _dcg_effects(best))
    of_ndcg = of_err = None
    if probe is not None:
        growth, best_growth = (math.log(TOP_GAIN) * (each[:, :k] + 1) for each in (found, best))
        rates = through_both_lists(growth * discounts(k), best_growth * discounts(k))
        of_ndcg = probe.of_similarities(listed, rates)
        of_err = probe.of_similarities(listed[:, :k], growth * _err_slopes(found[:, :k]))
    return {
        "ndcg": PerPerson(ndcg, listed, effects, of_ndcg),
        "err": PerPerson(err, listed[:, :k], _err_effects(found), of_err),
    }


def shuffled_quality(peers: Peers) -> dict[str, np.ndarray]:
    """The same values when outputs are dealt out at random, which makes every list random."""
    size = len(peers.order)
    random = np.random.default_rng([peers.seed, 1])
    places = inverse_permutation(peers.order)[peers.rows]
    lists = []
    shuffles = min(math.ceil(SHUFFLED_LISTS / len(peers.rows)), MAX_SHUFFLES)
    for _ in range(shuffles):
        # With everybody in a random circle, k distinct steps reach k distinct other people.
        circle = random.permutation(size)
        steps = random.choice(size - 1, peers.k, False) + 1
        lists.append(
            peers.order[circle[(inverse_permutation(circle)[places, None] + steps) % size]]
        )
    rows = np.tile(peers.rows, shuffles)
    similarities = listed_similarities(peers.oracle, rows, np.concatenate(lists))
    reached = dcg(similarities).reshape(shuffles, -1).mean(axis=0)
    err = _err(_passing(gains(similarities))).reshape(shuffles, -1).mean(axis=0)
    return {
        "ndcg": np.minimum(reached / _ideal_dcg(peers), 1),
        "err": np.where(peers.has_peer, err, np.nan),
    }


def _ideal_dcg(peers: Peers) -> np.ndarray:
    return np.where(peers.has_peer, dcg(peers.similarities[:, : peers.k]), np.nan)


def _passing(found: np.ndarray) -> np.ndarray:
    """From the gains along lists to the probability of passing the first 0, 1, 2, ... places."""
    return np.cumulative_prod(1 - found / TOP_GAIN, axis=1, include_initial=True)


def _err(passing: np.ndarray) -> np.ndarray:
    return (-np.diff(passing, axis=1) / np.arange(1, passing.shape[1])).sum(axis=1)


def _over_tie_orders(peers: Peers, top: Ranking, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The expected DCG and ERR of `rows`, updated as each tie's members come in one by one.

    The newest of m members is at any one of the tie's places with probability 1 / m, and among
    its first t places with probability t / m.
    """
    k = peers.k
    lists = top.lists(rows, min(top.lengths(peers.rows).max(), max(2 * k, MAX_PLACES // len(rows))))
    found = gains(listed_similarities(peers.oracle, rows, lists.people))
    tie_starts = np.where(lists.people < 0, k, lists.tie_starts)
    expected = np.zeros((len(rows), k))
    passing = np.ones((len(rows), k + 1))
    for place in range(found.shape[1]):
        gain = found[:, [place]]
        start = tie_starts[:, [place]]
        members = np.maximum(place - start + 1, 1)
        places = np.clip(np.arange(1, k + 1) - start, 0, members)
        expected += np.where(places > 0, (gain - expected) / members, 0)
        with_newest = (1 - gain / TOP_GAIN) * passing[:, :-1]
        passing[:, 1:] += places / members * (with_newest - passing[:, 1:])
    return (expected * discounts(k)).sum(axis=1), _err(passing)


def _sums_from_the_end(values: np.ndarray) -> np.ndarray:
    return np.cumsum(values[:, ::-1], axis=1)[:, ::-1]


def _dcg_effects(found: np.ndarray) -> np.ndarray:
    """For lists of k and a runner-up: the fall in DCG if one leaves and the later ones move up."""
    return _sums_from_the_end(-np.diff(found, axis=1) * discounts(found.shape[1] - 1))


def _err_effects(found: np.ndarray) -> np.ndarray:
    """The same for ERR."""
    stops = -np.diff(_passing(found), axis=1)
    ranks = np.arange(1, found.shape[1])
    moved_up = _sums_from_the_end(stops[:, 1:] / ranks) / (1 - found[:, :-1] / TOP_GAIN)
    return _sums_from_the_end(stops[:, :-1] / ranks) - moved_up


def _err_slopes(found: np.ndarray) -> np.ndarray:
    """How fast ERR grows with each gain."""
    passing = _passing(found)
    ranks = np.arange(1, found.shape[1] + 1)
    terms = -np.diff(passing, axis=1) / ranks
    later = (_sums_from_the_end(terms) - terms) / (1 - found / TOP_GAIN)
    return (passing[:, :-1] / ranks - later) / TOP_GAIN
