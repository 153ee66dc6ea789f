"""What the feature columns say about an audit's peers.

`peer_differences` shows how alike peers really are in each column, beside random people.
`weight_range` shows how far the audit's figure depends on the columns' weights, by choosing a
sample's peers again under other weights.
"""

from typing import NamedTuple

import numpy as np

from redress_jax.auditing.consistency import Consistency
from redress_jax.metrics.features import Feature, ScaledFeatures
from redress_jax.metrics.predictions import Predictions
from redress_jax.peers.search import Peers
from redress_jax.peers.ties import inverse_permutation

MEASURED_PEOPLE = 5000  # enough for a median difference
SECONDS_PER_DAY = 86_400

WEIGHT_FACTOR = 4.0  # A plausible weight is up to so many times larger or smaller.
RANDOM_WEIGHTS = 20  # So many sets of weights are tried in which all columns change at once.
# These bound the time. Other weights are tried on a sample, which is smaller in a large table.
MIN_REWEIGHED = 50
MAX_REWEIGHED = 500
MAX_COMPARED_NUMBERS = 2 * 10**9  # the sample x everybody x columns
SHORTLIST = 300  # A person's new peers are sought among so many of their nearest people.
BLOCK_PAIRS = 2**24  # It bounds the memory: so many similarities are held at once.


class PeerDifference(NamedTuple):
    """In the column's own unit, or days. For categories and two values, the shares that differ."""

    column: str
    kind: str
    peers: float  # the median difference between a person and a peer
    random: float  # the same between random people
    far: float | None  # what 9 in 10 peers are within


def peer_differences(peers: Peers, features: ScaledFeatures) -> list[PeerDifference]:
    """One for each column in which some pairs of people have known values."""
    people, their_peers = _sample_pairs(peers)
    strangers = _random_others(peers, people)
    found = []
    for column, values in zip(features.columns, features.values.T, strict=True):
        to_peer = _known_differences(values[people], values[their_peers])
        to_stranger = _known_differences(values[people], values[strangers])
        if not len(to_peer) or not len(to_stranger):
            continue
        seen_values = np.union1d(values[people], values[strangers])
        if column.kind == "category" or len(seen_values) <= 2:
            found.append(_shares_that_differ(column, to_peer, to_stranger))
        else:
            found.append(_typical_differences(column, to_peer, to_stranger))
    return found


def _sample_pairs(peers: Peers) -> tuple[np.ndarray, np.ndarray]:
    """The two sides of every pair of a sampled person and one of their peers."""
    people = peers.first(peers.rows[peers.has_peer], MEASURED_PEOPLE)
    places = np.searchsorted(peers.rows, people)
    lists = peers.drawn.people[places, : peers.k]
    owner, slot = np.nonzero(lists >= 0)
    return people[owner], lists[owner, slot]


def _random_others(peers: Peers, people: np.ndarray) -> np.ndarray:
    """Somebody else for each person, found by a random shift along the audit's random order."""
    size = len(peers.order)
    shifts = np.random.default_rng([peers.seed, 2]).integers(1, size, len(people))
    positions = inverse_permutation(peers.order)[people]
    return peers.order[(positions + shifts) % size]


def _known_differences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    differences = np.abs(first.astype(float) - second)
    return differences[~np.isnan(differences)]


def _shares_that_differ(
    column: Feature, to_peer: np.ndarray, to_stranger: np.ndarray
) -> PeerDifference:
    among_peers = float((to_peer > 0).mean())
    among_strangers = float((to_stranger > 0).mean())
    return PeerDifference(column.name, "category", among_peers, among_strangers, far=None)


def _typical_differences(
    column: Feature, to_peer: np.ndarray, to_stranger: np.ndarray
) -> PeerDifference:
    unit = column.unit / SECONDS_PER_DAY if column.kind == "date" else column.unit

    def in_own_unit(difference: float) -> float:
        return float(f"{unit * difference:.4g}")

    return PeerDifference(
        column.name,
        column.kind,
        peers=in_own_unit(np.median(to_peer)),
        random=in_own_unit(np.median(to_stranger)),
        far=in_own_unit(np.quantile(to_peer, 0.9)),
    )


class WeightRange(NamedTuple):
    """The least and the most that a figure becomes under other plausible weights."""

    figure: str
    low: float
    high: float
    column: str  # whose weight alone moves it most
    lighter: float  # the figure if that column counts less
    heavier: float


def weight_range(
    consistency: Consistency, features: ScaledFeatures, weights: np.ndarray
) -> WeightRange | None:
    """For a distance oracle: the peer-gap ratio or, for classes, the disagreement."""
    width = len(weights)
    name = "disagreement" if consistency.predictions.score is None else "peer_gap_ratio"
    if width < 2 or name not in consistency.figures:
        return None
    factors = _weight_factors(width, consistency.peers.seed)
    tried_weights = (weights * factors).astype(np.float32)
    totals = _total_peer_gaps(consistency, features, tried_weights)
    if not totals[0]:
        return None

    # The sample shows by what factor the figure moves, and the audit where it starts.
    figures = consistency.figures[name].value * totals / totals[0]
    if_lighter = figures[1 : width + 1]
    if_heavier = figures[width + 1 : 2 * width + 1]
    decisive = int(np.abs(if_lighter - if_heavier).argmax())
    return WeightRange(
        figure=name,
        low=float(figures.min()),
        high=float(figures.max()),
        column=features.columns[decisive].name,
        lighter=float(if_lighter[decisive]),
        heavier=float(if_heavier[decisive]),
    )


def _weight_factors(width: int, seed: int) -> np.ndarray:
    """[trials, columns]: no change, each column lighter, each heavier, and then all at random."""
    is_changed = np.eye(width, dtype=bool)
    one_lighter = np.where(is_changed, 1 / WEIGHT_FACTOR, 1)
    one_heavier = np.where(is_changed, WEIGHT_FACTOR, 1)
    powers = np.random.default_rng(seed).uniform(-1, 1, (RANDOM_WEIGHTS, width))
    return np.vstack([np.ones(width), one_lighter, one_heavier, WEIGHT_FACTOR**powers])


def _total_peer_gaps(
    consistency: Consistency, features: ScaledFeatures, tried_weights: np.ndarray
) -> np.ndarray:
    """For each row of weights, the summed gaps between a sample and the peers that it chooses."""
    peers = consistency.peers
    size = len(peers.order)
    affordable = MAX_COMPARED_NUMBERS // (size * tried_weights.shape[1])
    count = np.clip(affordable, MIN_REWEIGHED, MAX_REWEIGHED)
    people = peers.first(peers.rows[peers.has_peer], count)
    blocks = np.array_split(people, 1 + count * size // BLOCK_PAIRS)
    shortlists = np.vstack([_shortlists(peers, block) for block in blocks])
    all_gaps = _output_gaps(consistency.predictions, people, shortlists)

    totals = np.zeros(len(tried_weights))
    for person, shortlist, gaps in zip(people, shortlists, all_gaps, strict=True):
        by_column = features.distances(np.full(len(shortlist), person), shortlist)
        distances = tried_weights @ by_column.T
        nearest = np.argpartition(distances, peers.k - 1)[:, : peers.k]
        totals += gaps[nearest].sum(axis=1)
    return totals


def _output_gaps(predictions: Predictions, people: np.ndarray, lists: np.ndarray) -> np.ndarray:
    """The gap in score to each listed person or, without a score, whether the decisions differ."""
    if predictions.score is not None:
        return np.abs(predictions.score[lists] - predictions.score[people, None])
    assert predictions.decisions is not None
    return predictions.decisions[lists] != predictions.decisions[people, None]


def _shortlists(peers: Peers, people: np.ndarray) -> np.ndarray:
    """Each person's nearest others, in the audit's random order, so that rows settle no tie."""
    similarities = np.array(peers.oracle.similarity(people, peers.order))
    own_positions = inverse_permutation(peers.order)[people]
    similarities[np.arange(len(people)), own_positions] = -1
    length = min(max(SHORTLIST, 3 * peers.k), len(peers.order) - 1)
    nearest = np.argpartition(-similarities, length - 1)[:, :length]
    return peers.order[np.sort(nearest)]
