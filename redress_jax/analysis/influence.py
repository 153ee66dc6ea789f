"""Intervals for figures in which everybody counts twice: as a person, and on others' lists.

They are a jackknife in closed form. Without somebody, their own value would go, and on each list
that holds them the runner-up would move up. The variance is the sum of squares of those effects.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from redress_jax.analysis import intervals
from redress_jax.analysis.intervals import Estimate
from redress_jax.analysis.sensitivity import Response

# The correction for pairs is itself an estimate, and in a small group a noisy one. With all of it,
# simulated intervals are as often too narrow as too wide.
CORRECTED_SHARE = 0.6
LEAST_SHARE_KEPT = 0.5


@dataclass(frozen=True, eq=False)
class Influence:
    """A figure, and how much it would fall without each person."""

    value: float
    direct: np.ndarray  # [everybody]
    listed: sp.csr_array  # [everybody, everybody]: through the column's place on the row's list
    people: int  # whose mean it is

    def __sub__(self, other: "Influence") -> "Influence":
        parts = self.value - other.value, self.direct - other.direct, self.listed - other.listed
        return Influence(*parts, self.people)

    def __mul__(self, factor: float) -> "Influence":
        parts = self.value * factor, self.direct * factor, self.listed * factor
        return Influence(*parts, self.people)

    def over(self, other: "Influence") -> "Influence":
        """The ratio, by the delta method."""
        ratio = self.value / other.value
        effects = (self - other * ratio) * (1 / other.value)
        return Influence(ratio, effects.direct, effects.listed, self.people)

    def estimate(self) -> Estimate:
        effects = self.direct + self.listed.sum(axis=0)
        squares = np.square(effects - effects.mean())
        total = squares.sum()
        # What belongs to a pair of people was counted for both of them.
        twice = self.listed.multiply(self.listed + self.listed.T).sum()
        least = LEAST_SHARE_KEPT * min(total, np.square(self.direct).sum())
        variance = (
            max(total - CORRECTED_SHARE * twice, least) * self.people / max(self.people - 1, 1)
        )
        # A variance that rests on a few people's effects is as unsure as that of a few people.
        resting_on = 1 / np.square(squares / total).sum() if total else np.inf
        return intervals.student(self.value, variance, min(self.people - 1, resting_on + 1))


class Measure(NamedTuple):
    """A value for each audited person, which depends on the people on their lists."""

    values: np.ndarray  # [rows]; NaN without a peer
    listed: np.ndarray  # [rows, places]: who is on the lists, or -1
    effects: np.ndarray  # [rows, places]: how much the value would fall without that person
    response: Response | None = None  # to the oracle's scales

    def mean(self, rows: np.ndarray, chosen: np.ndarray, size: int) -> Influence:
        """Over the `chosen` of the audited `rows`, among `size` people."""
        values, listed, owners = self.values[chosen], self.listed[chosen], rows[chosen]
        direct = np.zeros(size)
        direct[owners] = (values - values.mean()) / len(values)
        if self.response is not None:
            direct += self.response.through_scales(chosen)
        owner, place = np.nonzero(listed >= 0)
        effects = self.effects[chosen][owner, place] / len(values)
        matrix = sp.csr_array((effects, (owners[owner], listed[owner, place])), (size, size))
        return Influence(float(values.mean()), direct, matrix, len(values))

    @staticmethod
    def plain(values: np.ndarray) -> "Measure":
        """One that depends on nobody else."""
        return Measure(values, np.zeros((len(values), 0), int), np.zeros((len(values), 0)))
