"""The columns that say who is alike, in a form that serves any oracle and any report."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from redress_jax.core.distance import distance_unit, mixed_oracle
from redress_jax.core.oracles import Oracle

LARGEST = 1e15  # units from the median. Sums of squares stay finite in float32.


class Trait(NamedTuple):
    name: str
    kind: str  # "number", "date" or "category"
    unit: float = 1.0  # the difference at which two values are wholly unlike


@dataclass(frozen=True, eq=False)
class Traits:
    columns: tuple[Trait, ...]
    values: np.ndarray  # [people, columns]: units from the median, or codes; NaN if missing

    @staticmethod
    def of(columns: Iterable[tuple[str, str, np.ndarray]], shape: tuple[int, int]) -> "Traits":
        """From each column's name, kind and plain values."""
        found, values = [], np.empty(shape, np.float32, order="F")
        for place, (name, kind, plain) in enumerate(columns):
            plain = np.asarray(plain, np.float64)
            middle, unit = (0.0, 1.0) if kind == "category" else distance_unit(plain)
            values[:, place] = np.clip((plain - middle) / unit, -LARGEST, LARGEST)
            found.append(Trait(name, kind, unit))
        return Traits(tuple(found), values)

    @staticmethod
    def of_matrix(matrix: np.ndarray, categorical: Iterable[int] = ()) -> "Traits":
        coded = set(categorical)
        columns = (
            (f"feature {place}", "category", _codes(column))
            if place in coded
            else (f"feature {place}", "number", column)
            for place, column in enumerate(matrix.T)
        )
        return Traits.of(columns, (len(matrix), matrix.shape[1]))

    def oracle(self, weights: Mapping[str, float] | None = None) -> Oracle:
        """Their distance."""
        return mixed_oracle(self.values, self.weights(weights))

    def weights(self, named: Mapping[str, float] | None = None) -> np.ndarray:
        """Each column's, which is 1 unless it is `named`."""
        return np.array([(named or {}).get(column.name, 1.0) for column in self.columns])


def _codes(column: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(column), np.nan, np.unique(column, return_inverse=True)[1])
