"""How far people differ from their peers in each feature column."""

from typing import NamedTuple

import numpy as np

from redress_jax.data.oracles import ScaledFeatures
from redress_jax.peers.search import Peers
from redress_jax.peers.ties import inverse_permutation

MEASURED_PEOPLE = 5000  # enough for a median difference
SECONDS_PER_DAY = 86_400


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
    own, near, size = people[owner], lists[owner, place], len(peers.order)
    steps = np.random.default_rng([peers.seed, 2]).integers(1, size, len(own))
    anybody, found = peers.order[(inverse_permutation(peers.order)[own] + steps) % size], []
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
