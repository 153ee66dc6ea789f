"""NDCG and ERR: how high the oracle rates the k people whose outputs are nearest to a person's.

Both are means over every order of the people whose outputs tie. In ERR, a reader goes down the
list, stops at each place with probability gain / `TOP_GAIN`, and scores 1 / the place.

For the intervals, each value comes with the effect of every person on its lists, and with its
slopes in the oracle's scales. `influence` and `scales` explain those.
"""

import math

import numpy as np

from redress_jax.core.gains import MAX_RELEVANCE, dcg, discounts, gains
from redress_jax.metrics.influence import PerPerson
from redress_jax.metrics.scales import ScaleProbe
from redress_jax.peers.search import Peers, listed_similarities
from redress_jax.peers.ties import Ranking, inverse_permutation

TOP_GAIN = 2.0**MAX_RELEVANCE
# It bounds the places on all lists together. Beyond it, a long tie is represented by an even
# sample of its people.
MAX_PLACES = 1_000_000
# The shuffled level is a mean over about this many random lists, or so many for each person.
SHUFFLED_LISTS = 15_000
MAX_SHUFFLES = 200


def ranking_quality(
    peers: Peers, nearest: Ranking, probe: ScaleProbe | None = None
) -> dict[str, PerPerson]:
    """Each audited person's "ndcg" and "err". `nearest` ranks people by their outputs."""
    k = peers.k
    drawn = nearest.cut(k + 1).lists(peers.rows, k + 1)  # with the runner-up
    similarities = listed_similarities(peers.oracle, peers.rows, drawn.people)
    listed_gains = gains(similarities)
    top_gains = listed_gains[:, :k]
    ideal_gains = gains(peers.similarities)

    reached_dcg = dcg(similarities[:, :k])
    err = _err(_passing(top_gains))
    continues_tie = drawn.tie_starts != np.arange(k + 1)
    has_tie = continues_tie.any(axis=1)
    if has_tie.any():
        tied_rows = peers.rows[has_tie]
        expected_dcg, expected_err = _over_tie_orders(peers, nearest.cut(k), tied_rows)
        reached_dcg[has_tie] = expected_dcg
        err[has_tie] = expected_err
    ideal_dcg = _ideal_dcg(peers)
    ndcg = np.minimum(reached_dcg / ideal_dcg, 1)
    err = np.where(peers.has_peer, err, np.nan)

    # Somebody may be among the nearest outputs, among the peers who set the ideal, or both.
    nearest_people = drawn.people[:, :k]
    ideal_people = peers.drawn.people[:, :k]
    both_lists = np.hstack([nearest_people, ideal_people])

    def on_ndcg(on_reached: np.ndarray, on_ideal: np.ndarray) -> np.ndarray:
        """From changes in the two DCGs to changes in their ratio, by the quotient rule."""
        through_ideal = -ndcg[:, None] * on_ideal
        return np.hstack([on_reached, through_ideal]) / ideal_dcg[:, None]

    ndcg_effects = on_ndcg(_dcg_effects(listed_gains), _dcg_effects(ideal_gains))
    err_effects = _err_effects(listed_gains)
    ndcg_sensitivity = None
    err_sensitivity = None
    if probe is not None:
        listed_slopes = _gain_slopes(top_gains)
        ideal_slopes = _gain_slopes(ideal_gains[:, :k])
        ndcg_slopes = on_ndcg(
            on_reached=listed_slopes * discounts(k),
            on_ideal=ideal_slopes * discounts(k),
        )
        err_slopes = listed_slopes * _err_slopes(top_gains)
        ndcg_sensitivity = probe.of_similarities(both_lists, ndcg_slopes)
        err_sensitivity = probe.of_similarities(nearest_people, err_slopes)
    return {
        "ndcg": PerPerson(ndcg, both_lists, ndcg_effects, ndcg_sensitivity),
        "err": PerPerson(err, nearest_people, err_effects, err_sensitivity),
    }


def shuffled_quality(peers: Peers) -> dict[str, np.ndarray]:
    """The same values when outputs are dealt out at random, which makes every list random."""
    random = np.random.default_rng([peers.seed, 1])
    shuffles = math.ceil(SHUFFLED_LISTS / len(peers.rows))
    shuffles = min(shuffles, MAX_SHUFFLES)
    lists = np.concatenate([_random_lists(peers, random) for _ in range(shuffles)])
    owners = np.tile(peers.rows, shuffles)
    similarities = listed_similarities(peers.oracle, owners, lists)

    dcg_of_lists = dcg(similarities)
    err_of_lists = _err(_passing(gains(similarities)))
    mean_dcg = dcg_of_lists.reshape(shuffles, -1).mean(axis=0)
    mean_err = err_of_lists.reshape(shuffles, -1).mean(axis=0)
    return {
        "ndcg": np.minimum(mean_dcg / _ideal_dcg(peers), 1),
        "err": np.where(peers.has_peer, mean_err, np.nan),
    }


def _random_lists(peers: Peers, random: np.random.Generator) -> np.ndarray:
    """[audited, k]: with everybody in a random circle, k distinct steps reach k distinct others."""
    size = len(peers.order)
    circle = peers.order[random.permutation(size)]
    steps = random.choice(size - 1, peers.k, replace=False) + 1
    own_positions = inverse_permutation(circle)[peers.rows]
    positions = (own_positions[:, None] + steps) % size
    return circle[positions]


def _ideal_dcg(peers: Peers) -> np.ndarray:
    ideal = dcg(peers.similarities[:, : peers.k])
    return np.where(peers.has_peer, ideal, np.nan)


def _passing(listed_gains: np.ndarray) -> np.ndarray:
    """From the gains along lists to the probability of passing the first 0, 1, 2, ... places."""
    return np.cumulative_prod(_going_on(listed_gains), axis=1, include_initial=True)


def _going_on(listed_gains: np.ndarray) -> np.ndarray:
    """The probability that a reader who has come to a place does not stop there."""
    return 1 - listed_gains / TOP_GAIN


def _stopping(passing: np.ndarray) -> np.ndarray:
    """The probability of stopping at each place."""
    return -np.diff(passing, axis=1)


def _err(passing: np.ndarray) -> np.ndarray:
    ranks = np.arange(1, passing.shape[1])
    return (_stopping(passing) / ranks).sum(axis=1)


def _over_tie_orders(peers: Peers, top: Ranking, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The expected DCG and ERR of `rows`, updated as each tie's members come in one by one.

    The newest of m members is at any one of the tie's places with probability 1 / m, and among
    its first t places with probability t / m.
    """
    k = peers.k
    longest = top.lengths(peers.rows).max()
    affordable = max(2 * k, MAX_PLACES // len(rows))
    lists = top.lists(rows, min(longest, affordable))
    similarities = listed_similarities(peers.oracle, rows, lists.people)
    listed_gains = gains(similarities)
    tie_starts = np.where(lists.people < 0, k, lists.tie_starts)

    ranks = np.arange(1, k + 1)
    expected_gains = np.zeros((len(rows), k))
    passing = np.ones((len(rows), k + 1))
    for place in range(listed_gains.shape[1]):
        gain = listed_gains[:, [place]]
        tie_start = tie_starts[:, [place]]
        members = np.maximum(place - tie_start + 1, 1)  # m
        tied_places = np.clip(ranks - tie_start, 0, members)  # t, for each rank
        gain_changes = (gain - expected_gains) / members
        expected_gains += np.where(tied_places > 0, gain_changes, 0)

        chance_of_meeting = tied_places / members
        passing_with_newest = _going_on(gain) * passing[:, :-1]
        passing_without = passing[:, 1:]
        passing[:, 1:] += chance_of_meeting * (passing_with_newest - passing_without)
    expected_dcg = (expected_gains * discounts(k)).sum(axis=1)
    return expected_dcg, _err(passing)


def _sums_from_the_end(values: np.ndarray) -> np.ndarray:
    reversed_sums = np.cumsum(np.fliplr(values), axis=1)
    return np.fliplr(reversed_sums)


def _dcg_effects(listed_gains: np.ndarray) -> np.ndarray:
    """For lists of k and a runner-up: the fall in DCG if one leaves and the later ones move up."""
    k = listed_gains.shape[1] - 1
    drops_to_next = -np.diff(listed_gains, axis=1)
    return _sums_from_the_end(drops_to_next * discounts(k))


def _err_effects(listed_gains: np.ndarray) -> np.ndarray:
    """For lists of k and a runner-up: the fall in ERR if one leaves and the later ones move up."""
    stopping = _stopping(_passing(listed_gains))
    ranks = np.arange(1, listed_gains.shape[1])
    with_person = _sums_from_the_end(stopping[:, :-1] / ranks)
    # Without that person, a reader no longer has to pass them to reach the later ones.
    moved_up = _sums_from_the_end(stopping[:, 1:] / ranks)
    without_person = moved_up / _going_on(listed_gains[:, :-1])
    return with_person - without_person


def _gain_slopes(listed_gains: np.ndarray) -> np.ndarray:
    """How fast each gain, which is TOP_GAIN ** similarity - 1, grows with its similarity."""
    return math.log(TOP_GAIN) * (listed_gains + 1)


def _err_slopes(listed_gains: np.ndarray) -> np.ndarray:
    """How fast ERR grows with each gain: more readers stop there, and fewer at later places."""
    passing = _passing(listed_gains)
    ranks = np.arange(1, listed_gains.shape[1] + 1)
    terms = _stopping(passing) / ranks
    later_terms = _sums_from_the_end(terms) - terms
    gained_here = passing[:, :-1] / ranks
    lost_later = later_terms / _going_on(listed_gains)
    return (gained_here - lost_later) / TOP_GAIN
