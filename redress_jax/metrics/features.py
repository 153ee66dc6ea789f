"""People's columns in the units in which a distance compares them.

A number is measured from its column's median, in a unit at which two values are wholly unlike. A
category is a whole code. So in any column, the distance is the difference capped at 1.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from redress_jax.core.distance import distance_unit, mean_distance, mixed_oracle
from redress_jax.core.oracles import Oracle
from redress_jax.metrics.scales import Scales, distance_scales

MAX_UNITS = 1e15  # from the median, so that sums of squares stay finite in float32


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
        found = []
        values = np.empty(shape, np.float32, order="F")
        for place, (name, kind, plain) in enumerate(columns):
            plain = np.asarray(plain, np.float64)
            middle = 0.0
            unit = 1.0
            if kind != "category":
                middle, unit = distance_unit(plain)
            values[:, place] = np.clip((plain - middle) / unit, -MAX_UNITS, MAX_UNITS)
            found.append(Feature(name, kind, unit))
        return ScaledFeatures(tuple(found), values)

    @staticmethod
    def of_matrix(matrix: np.ndarray, categorical: Iterable[int] = ()) -> "ScaledFeatures":
        """From a matrix whose columns are numbers, except at the `categorical` positions."""
        coded = set(categorical)

        def describe(place: int) -> tuple[str, str, np.ndarray]:
            name = f"feature {place}"
            if place in coded:
                return name, "category", _codes(matrix[:, place])
            return name, "number", matrix[:, place]

        people, width = matrix.shape
        return ScaledFeatures.of(map(describe, range(width)), (people, width))

    def weights(self, named: Mapping[str, float] | None = None) -> np.ndarray:
        """Each column's weight, which is 1 unless it is `named`."""
        named = named or {}
        return np.array([named.get(column.name, 1.0) for column in self.columns])

    def distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """[pairs, columns]: what the distance oracle weighs, for these pairs of people."""
        gaps = np.minimum(np.abs(self.values[first] - self.values[second]), 1)
        return np.where(np.isnan(gaps), self._mean_distances, gaps)

    @cached_property
    def _mean_distances(self) -> np.ndarray:
        """Each column's stands in for the distance to a missing value."""
        return np.array([mean_distance(column) for column in self.values.T], np.float32)

    def oracle(self, weights: Mapping[str, float] | None = None) -> Oracle:
        """The distance oracle on these columns."""
        return mixed_oracle(self.values, self.weights(weights))

    def scales(self, weights: Mapping[str, float] | None = None) -> Scales | None:
        """How that oracle's units depend on each person."""
        numeric = np.flatnonzero([column.kind != "category" for column in self.columns])
        return distance_scales(self.values, numeric, self.weights(weights))


def _codes(column: np.ndarray) -> np.ndarray:
    _, codes = np.unique(column, return_inverse=True)
    return np.where(np.isnan(column), np.nan, codes)
