"""How far people differ from their peers in each feature column, and what its weight decides."""

from typing import NamedTuple

import numpy as np

from redress_jax.auditing.consistency import Consistency
from redress_jax.metrics.features import ScaledFeatures
from redress_jax.peers.search import Peers
from redress_jax.peers.ties import inverse_permutation

MEASURED_PEOPLE = 5000  # enough for a median difference
SECONDS_PER_DAY = 86_400
# A plausible weight is up to so many times larger or smaller. Each column's is changed alone, and
# then all at once, in so many random ways.
WEIGHT_FACTOR = 4.0
RANDOM_WEIGHTS = 20
# That is tried for so many people, whose new peers are sought among so many of their nearest.
REWEIGHED = 500
SHORTLIST = 300
MOST_NUMBERS = 2 * 10**9


class PeerDifference(NamedTuple):
    """In the column's own unit, or days. For categories and two values, the shares that differ."""

    column: str
    kind: str
    peers: float  # the median difference between a person and a peer
    random: float  # the same between random people
    far: float | None  # what 9 in 10 peers are within


def peer_differences(peers: Peers, features: ScaledFeatures) -> list[PeerDifference]:
    people = peers.first(peers.rows[peers.has_peer], MEASURED_PEOPLE)
    lists = peers.drawn.people[np.searchsorted(peers.rows, people), : peers.k]
    owner, place = np.nonzero(lists >= 0)
    own = people[owner]
    near = lists[owner, place]
    size = len(peers.order)
    steps = np.random.default_rng([peers.seed, 2]).integers(1, size, len(own))
    anybody = peers.order[(inverse_permutation(peers.order)[own] + steps) % size]
    found = []
    for (name, kind, unit), values in zip(features.columns, features.values.T, strict=True):
        gaps = [np.abs(values[own].astype(float) - values[others]) for others in (near, anybody)]
        to_peer, to_anybody = (each[~np.isnan(each)] for each in gaps)
        if not (len(to_peer) and len(to_anybody)):
            continue
        if kind == "category" or len(np.unique(values[np.r_[own, anybody]])) <= 2:
            shares = float((to_peer > 0).mean()), float((to_anybody > 0).mean())
            found.append(PeerDifference(name, "category", *shares, None))
            continue
        unit = unit / SECONDS_PER_DAY if kind == "date" else unit
        sizes = np.median(to_peer), np.median(to_anybody), np.quantile(to_peer, 0.9)
        found.append(PeerDifference(name, kind, *(float(f"{unit * s:.4g}") for s in sizes)))
    return found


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
    peers = consistency.peers
    predictions = consistency.predictions
    width = len(weights)
    name = "disagreement" if predictions.score is None else "peer_gap_ratio"
    if width < 2 or name not in consistency.figures:
        return None
    size = len(peers.order)
    rng = np.random.default_rng(peers.seed)
    count = np.clip(MOST_NUMBERS // (size * width), REWEIGHED // 10, REWEIGHED)
    people = peers.first(peers.rows[peers.has_peer], count)
    near = np.vstack(
        [_shortlists(peers, some) for some in np.array_split(people, 1 + count * size // 2**24)]
    )
    score = predictions.score
    if score is not None:
        gaps = np.abs(score[near] - score[people, None])
    else:
        assert predictions.decisions is not None
        gaps = predictions.decisions[near] != predictions.decisions[people, None]
    alone = 1 + np.kron([[1 / WEIGHT_FACTOR - 1], [WEIGHT_FACTOR - 1]], np.eye(width))
    together = WEIGHT_FACTOR ** rng.uniform(-1, 1, (RANDOM_WEIGHTS, width))
    tried = (weights * np.vstack([np.ones(width), alone, together])).astype(np.float32)
    totals = np.zeros(len(tried))
    for own, others, theirs in zip(people, near, gaps, strict=True):
        distances = tried @ features.distances(np.full(len(others), own), others).T
        totals += theirs[np.argpartition(distances, peers.k - 1)[:, : peers.k]].sum(axis=1)
    if not totals[0]:
        return None
    # The sample shows by what factor the figure moves, and the audit where it starts.
    figures = consistency.figures[name].value * totals / totals[0]
    lighter, heavier = figures[1 : 2 * width + 1].reshape(2, width)
    most = int(np.abs(lighter - heavier).argmax())
    column = features.columns[most].name
    ends = (lighter[most], heavier[most])
    return WeightRange(name, float(figures.min()), float(figures.max()), column, *map(float, ends))


def _shortlists(peers: Peers, people: np.ndarray) -> np.ndarray:
    """Everybody is taken in the audit's random order, so the rows' order settles no tie."""
    similarities = np.array(peers.oracle.similarity(people, peers.order))
    similarities[np.arange(len(people)), inverse_permutation(peers.order)[people]] = -1
    count = min(max(SHORTLIST, 3 * peers.k), len(peers.order) - 1)
    return peers.order[np.sort(np.argpartition(-similarities, count - 1)[:, :count])]
