"""The feature columns that say who is alike, on one scale, and how far peers differ in each."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from redress_jax.core.distance import distance_unit, mixed_oracle
from redress_jax.core.oracles import Oracle
from redress_jax.metrics.scales import Scales, distance_scales
from redress_jax.peers.search import Peers
from redress_jax.peers.ties import inverse_permutation

MAX_UNITS = 1e15  # from the median, so that sums of squares stay finite in float32
MEASURED_PEOPLE = 5000  # enough for a median difference
SECONDS_PER_DAY = 86_400


class Feature(NamedTuple):
    name: str
    kind: str  # "number", "date" or "category"
    unit: float = 1.0  # the difference at which two values are wholly unlike


@dataclass(frozen=True, eq=False)
class ScaledFeatures:
    columns: tuple[Feature, ...]
    values: np.ndarray  # [people, columns]: units from the median, or codes; NaN if missing

    @staticmethod
    def of(
        columns: Iterable[tuple[str, str, np.ndarray]], shape: tuple[int, int]
    ) -> "ScaledFeatures":
        """From each column's name, kind and plain values."""
        found, values = [], np.empty(shape, np.float32, order="F")
        for place, (name, kind, plain) in enumerate(columns):
            plain = np.asarray(plain, np.float64)
            middle, unit = (0.0, 1.0) if kind == "category" else distance_unit(plain)
            values[:, place] = np.clip((plain - middle) / unit, -MAX_UNITS, MAX_UNITS)
            found.append(Feature(name, kind, unit))
        return ScaledFeatures(tuple(found), values)

    @staticmethod
    def of_matrix(matrix: np.ndarray, categorical: Iterable[int] = ()) -> "ScaledFeatures":
        coded = set(categorical)
        columns = (
            (f"feature {place}", "category", _codes(column))
            if place in coded
            else (f"feature {place}", "number", column)
            for place, column in enumerate(matrix.T)
        )
        return ScaledFeatures.of(columns, (len(matrix), matrix.shape[1]))

    def weights(self, named: Mapping[str, float] | None = None) -> np.ndarray:
        """Each column's weight, which is 1 unless it is `named`."""
        return np.array([(named or {}).get(column.name, 1.0) for column in self.columns])

    def oracle(self, weights: Mapping[str, float] | None = None) -> Oracle:
        """The distance oracle on these columns."""
        return mixed_oracle(self.values, self.weights(weights))

    def scales(self, weights: Mapping[str, float] | None = None) -> Scales | None:
        """How that oracle's units depend on each person."""
        numeric = np.flatnonzero([column.kind != "category" for column in self.columns])
        return distance_scales(self.values, numeric, self.weights(weights))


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


def _codes(column: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(column), np.nan, np.unique(column, return_inverse=True)[1])
