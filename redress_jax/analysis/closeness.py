"""How close people's peers really are, column by column."""

from typing import NamedTuple

import numpy as np

from redress_jax.analysis.order import inverted
from redress_jax.analysis.peers import Peers
from redress_jax.analysis.traits import Traits

MEASURED_PEOPLE = 5000
SECONDS_PER_DAY = 86_400


class Closeness(NamedTuple):
    """Numbers differ by so much in their own units, and dates in days.

    Where there are only categories or two values, `peers` and `random` are shares that differ.
    """

    column: str
    kind: str
    peers: float  # the median difference between a person and a peer
    random: float  # the same between random people
    far: float | None  # what 9 in 10 peers are within


def measure_closeness(peers: Peers, traits: Traits) -> list[Closeness]:
    people = peers.first(peers.rows[peers.has_peer], MEASURED_PEOPLE)
    lists = peers.drawn.people[np.searchsorted(peers.rows, people), : peers.k]
    owner, place = np.nonzero(lists >= 0)
    own, near, size = people[owner], lists[owner, place], len(peers.order)
    steps = np.random.default_rng([peers.seed, 2]).integers(1, size, len(own))
    anybody, found = peers.order[(inverted(peers.order)[own] + steps) % size], []
    for trait, values in zip(traits.columns, traits.values.T, strict=True):
        gaps = [np.abs(values[own].astype(float) - values[others]) for others in (near, anybody)]
        to_peer, to_anybody = (each[~np.isnan(each)] for each in gaps)
        if not (len(to_peer) and len(to_anybody)):
            continue
        if trait.kind == "category" or len(np.unique(values[np.r_[own, anybody]])) <= 2:
            shares = (float((each > 0).mean()) for each in (to_peer, to_anybody))
            found.append(Closeness(trait.name, "category", next(shares), next(shares), None))
            continue
        unit = trait.unit / (SECONDS_PER_DAY if trait.kind == "date" else 1)
        sizes = np.median(to_peer), np.median(to_anybody), np.quantile(to_peer, 0.9)
        found.append(Closeness(trait.name, trait.kind, *(float(f"{unit * s:.4g}") for s in sizes)))
    return found
