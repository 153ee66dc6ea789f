"""A distance between rows of numbers and categories, after Gower (1971).

Gower divides each column by its range, so that one extreme value makes all the others look alike,
and skips missing values, so that somebody with an empty row is everybody's twin. Here the unit is
robust, and a missing value is as far from any other as two random people are.
"""

import math
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from redress_jax.core.arrays import FUSED_COLUMNS, map_rows, pad_rows, zeros_for_loop
from redress_jax.core.oracles import Oracle
from redress_jax.core.sources import ROUNDING, Source


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class MixedDistance(Source):
    """1 - the weighted mean over columns of min(|a - b|, 1)."""

    values: Array  # [n, d]: numbers in their `distance_unit` or category codes; NaN if missing
    weights: Array  # [d], summing to 1
    unknown: Array  # [d]: the distance where a value is missing

    @property
    def size(self) -> int:
        return self.values.shape[-2]

    @property
    def features(self) -> list[Array]:
        return [self.values]

    def block(self, rows: Array, cols: Array) -> Array:
        def add_columns(total: Array, columns: tuple[Array, ...]) -> tuple[Array, None]:
            for ours, theirs, weight, unknown in zip(*columns, strict=True):
                total += weight * _capped(ours[:, None] - theirs[None, :], unknown)
            return total, None

        width = self.values.shape[1]
        passes = math.ceil(width / FUSED_COLUMNS)

        def in_passes(part: Array) -> Array:
            """[passes, columns of a pass, ...]. The padding has the weight 0."""
            padded = pad_rows(part, width + -width % passes, "constant")
            return padded.reshape(passes, -1, *part.shape[1:])

        parts = self.values[rows].T, self.values[cols].T, self.weights, self.unknown
        columns = tuple(map(in_passes, parts))
        total = zeros_for_loop((len(rows), len(cols)), self.values.dtype, columns)
        total, _ = lax.scan(add_columns, total, columns)
        return _from_distance(total)

    def pairs(self, rows: Array, cols: Array) -> Array:
        def distances(rows: Array, cols: Array) -> Array:
            differences = self.values[rows][:, None, :] - self.values[cols]
            capped = _capped(differences, self.unknown[None, None, :])
            return (self.weights[None, None, :] * capped).sum(axis=2)

        row_size = 4 * cols.shape[1] * self.values.shape[1]
        return _from_distance(map_rows(distances, row_size, rows, cols))


def mixed_oracle(values: np.ndarray, weights: np.ndarray) -> Oracle:
    """The oracle on `values` as `MixedDistance` holds them, with a positive weight per column."""
    unknown = [mean_distance(column) for column in values.T]
    parts = (np.asarray(part, np.float32) for part in (values, weights / weights.sum(), unknown))
    return Oracle(MixedDistance(*map(jax.device_put, parts)))


def distance_unit(values: np.ndarray) -> tuple[float, float]:
    """A column's median, and the difference at which two values are wholly unlike.

    That is twice the interquartile range, which for evenly spread values is Gower's range. Where
    most people share one value, it is the median distance from that value of those who do not.
    """
    known = values[~np.isnan(values)]
    if not len(known):
        return 0.0, 1.0
    least, low, middle, high, most = np.quantile(known, [0, 0.25, 0.5, 0.75, 1])
    if least == most:
        return float(middle), 1.0
    unit = 2 * (high - low) or np.median(np.abs(known[known != middle] - middle))
    return float(middle), float(min(unit, most - least))


def mean_distance(column: np.ndarray, quantiles: int = 256) -> float:
    """The capped distance between two random known values, estimated from their quantiles."""
    known = np.sort(column[~np.isnan(column)])
    if not len(known):
        return 0.0
    if len(known) > quantiles:
        known = known[(2 * np.arange(quantiles) + 1) * len(known) // (2 * quantiles)]
    return float(np.minimum(np.abs(known[:, None] - known), 1).mean())


def _capped(differences: Array, unknown: Array) -> Array:
    return jnp.where(jnp.isnan(differences), unknown, jnp.minimum(jnp.abs(differences), 1))


def _from_distance(distance: Array) -> Array:
    # The weights' sum may round to just under 1, and people with nothing in common are no peers.
    return jnp.where(distance > 1 - ROUNDING, 0, 1 - distance)
