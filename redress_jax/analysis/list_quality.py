"""NDCG and ERR of the people with the nearest outputs, averaged over every order of their ties."""

import numpy as np

from redress_jax.analysis.influence import Measure
from redress_jax.analysis.order import inverted
from redress_jax.analysis.peer_search import listed_similarities
from redress_jax.analysis.peers import Peers
from redress_jax.analysis.sensitivity import Response
from redress_jax.analysis.ties import Ranking
from redress_jax.core.gains import MAX_RELEVANCE

# Of all lists together. Beyond it, a long tie is represented by an even sample of its people.
MAX_PLACES = 1_000_000
# The shuffled level is a mean over about this many random lists.
SHUFFLED_LISTS = 15_000
MAX_SHUFFLES = 200
TOP_GAIN = 2.0**MAX_RELEVANCE


def list_quality(peers: Peers, nearest: Ranking) -> dict[str, Measure]:
    k, rows, ideal = peers.k, peers.rows, _ideal_dcg(peers)
    drawn = nearest.cut(k + 1).lists(rows, k + 1)
    gains = _gains(listed_similarities(peers.oracle, rows, drawn.people))
    dcg, err = _dcg(gains[:, :k]), _err(gains[:, :k])
    top = nearest.cut(k)
    lengths, has_tie = top.lengths(rows), (drawn.tie_starts != np.arange(k + 1)).any(axis=1)
    if has_tie.any():
        width = min(lengths.max(), max(2 * k, MAX_PLACES // has_tie.sum()))
        lists = top.lists(rows[has_tie], width)
        listed = _gains(listed_similarities(peers.oracle, rows[has_tie], lists.people))
        starts = np.where(lists.people < 0, k, lists.tie_starts)
        dcg[has_tie], err[has_tie] = _over_tie_orders(listed, starts, k)
    ndcg = np.minimum(dcg / ideal, 1)
    # Somebody may be among the nearest outputs, among the peers who set the ideal, or both.
    listed = np.hstack([drawn.people[:, :k], peers.drawn.people[:, :k]])
    best, weights = _gains(peers.similarities), (1 / ideal[:, None], -(ndcg / ideal)[:, None])
    effects = np.hstack([_dcg_effects(gains) * weights[0], _dcg_effects(best) * weights[1]])
    responses: tuple[Response | None, ...] = None, None
    if probe := peers.probe:
        # How fast a gain grows with its similarity.
        growth, best_growth = (np.log(TOP_GAIN) * (each[:, :k] + 1) for each in (gains, best))
        rates = np.hstack([growth * weights[0], best_growth * weights[1]]) * np.tile(
            _discounts(k), 2
        )
        err_rates = growth * _err_rates(gains[:, :k])
        responses = (
            probe.of_similarities(listed, rates),
            probe.of_similarities(listed[:, :k], err_rates),
        )
    err = np.where(peers.has_peer, err, np.nan)
    return {
        "ndcg": Measure(ndcg, listed, effects, responses[0]),
        "err": Measure(err, listed[:, :k], _err_effects(gains), responses[1]),
    }


def shuffled_quality(peers: Peers) -> dict[str, np.ndarray]:
    """Each person's figures when outputs are dealt out at random, which makes every list random."""
    size, random = len(peers.order), np.random.default_rng([peers.seed, 1])
    places, lists = inverted(peers.order)[peers.rows], []
    for _ in range(min(-(-SHUFFLED_LISTS // len(peers.rows)), MAX_SHUFFLES)):
        # Distinct steps round a shuffled circle reach distinct others.
        circle, steps = random.permutation(size), random.choice(size - 1, peers.k, False) + 1
        lists.append(peers.order[circle[(inverted(circle)[places, None] + steps) % size]])
    rows = np.tile(peers.rows, len(lists))
    gains = _gains(listed_similarities(peers.oracle, rows, np.concatenate(lists)))
    dcg, err = (value(gains).reshape(len(lists), -1).mean(axis=0) for value in (_dcg, _err))
    return {
        "ndcg": np.minimum(dcg / _ideal_dcg(peers), 1),
        "err": np.where(peers.has_peer, err, np.nan),
    }


def _gains(similarities: np.ndarray) -> np.ndarray:
    return np.expm1(np.log(TOP_GAIN) * similarities)


def _discounts(k: int) -> np.ndarray:
    return 1 / np.log2(np.arange(k) + 2)


def _dcg(gains: np.ndarray) -> np.ndarray:
    return (gains * _discounts(gains.shape[1])).sum(axis=1)


def _ideal_dcg(peers: Peers) -> np.ndarray:
    return np.where(peers.has_peer, _dcg(_gains(peers.similarities[:, : peers.k])), np.nan)


def _passed(gains: np.ndarray) -> np.ndarray:
    """The chance that ERR's reader goes past the first 0, 1, 2, ... places."""
    return np.cumulative_prod(1 - gains / TOP_GAIN, axis=1, include_initial=True)


def _err_of(passed: np.ndarray) -> np.ndarray:
    return (-np.diff(passed, axis=1) / np.arange(1, passed.shape[1])).sum(axis=1)


def _err(gains: np.ndarray) -> np.ndarray:
    return _err_of(_passed(gains))


def _over_tie_orders(gains: np.ndarray, tie_starts: np.ndarray, k: int) -> tuple[np.ndarray, ...]:
    """The expected DCG and ERR, as each tie's members come in one by one.

    The newest of m members is at any one of the tie's places with chance 1 / m, and among its
    first t places with chance t / m.
    """
    expected, passed = np.zeros((len(gains), k)), np.ones((len(gains), k + 1))
    for place, (gain, start) in enumerate(
        zip(gains.T[..., None], tie_starts.T[..., None], strict=True)
    ):
        members = np.maximum(place - start + 1, 1)
        places = np.clip(np.arange(1, k + 1) - start, 0, members)
        expected += (places > 0) * (gain - expected) / members
        passed[:, 1:] += places / members * ((1 - gain / TOP_GAIN) * passed[:, :-1] - passed[:, 1:])
    return _dcg(expected), _err_of(passed)


def _from_the_end(values: np.ndarray) -> np.ndarray:
    return np.cumsum(values[:, ::-1], axis=1)[:, ::-1]


def _dcg_effects(gains: np.ndarray) -> np.ndarray:
    """For lists of k and a runner-up: the fall in DCG if one leaves and the later ones move up."""
    return _from_the_end(-np.diff(gains, axis=1) * _discounts(gains.shape[1] - 1))


def _err_effects(gains: np.ndarray) -> np.ndarray:
    """The same for ERR."""
    stops, ranks = -np.diff(_passed(gains), axis=1), np.arange(1, gains.shape[1])
    moved_up = _from_the_end(stops[:, 1:] / ranks) / (1 - gains[:, :-1] / TOP_GAIN)
    return _from_the_end(stops[:, :-1] / ranks) - moved_up


def _err_rates(gains: np.ndarray) -> np.ndarray:
    """How fast ERR grows with each gain."""
    passed, ranks = _passed(gains), np.arange(1, gains.shape[1] + 1)
    terms = -np.diff(passed, axis=1) / ranks
    later = (_from_the_end(terms) - terms) / (1 - gains / TOP_GAIN)
    return (passed[:, :-1] / ranks - later) / TOP_GAIN
