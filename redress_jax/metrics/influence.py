"""Intervals for figures in which everybody counts twice: as a person, and as a peer of others.

They are a jackknife in closed form. Without somebody, their own value would go, and on each list
that holds them the runner-up would move up. The variance is the sum of squares of those effects.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from redress_jax.metrics import intervals
from redress_jax.metrics.intervals import Estimate
from redress_jax.metrics.scales import Sensitivity
from redress_jax.peers.search import Peers

# The jackknife counts the effect of a pair of people once for each of them, which overstates the
# variance. That excess is a noisy estimate in a small group: with all of it taken off, simulated
# intervals are as often too narrow as too wide. So only a share of it is taken off.
CORRECTED_SHARE = 0.6
LEAST_SHARE_KEPT = 0.5  # However large the excess seems, this share of the variance stays.


@dataclass(frozen=True, eq=False)
class Influence:
    """A figure, and how much it would fall without each person."""

    value: float
    direct: np.ndarray  # [everybody]: through their own value
    listed: sp.csr_array  # [everybody, everybody]: through the column's place on the row's list
    people: int  # how many people the figure is a mean of

    def __sub__(self, other: "Influence") -> "Influence":
        return Influence(
            value=self.value - other.value,
            direct=self.direct - other.direct,
            listed=self.listed - other.listed,
            people=self.people,
        )

    def __mul__(self, factor: float) -> "Influence":
        return Influence(
            value=self.value * factor,
            direct=self.direct * factor,
            listed=self.listed * factor,
            people=self.people,
        )

    def over(self, other: "Influence") -> "Influence":
        """The ratio, by the delta method."""
        ratio = self.value / other.value
        effects = (self - other * ratio) * (1 / other.value)
        return Influence(ratio, effects.direct, effects.listed, self.people)

    def estimate(self) -> Estimate:
        """The figure with its interval."""
        effects = self.direct + self.listed.sum(axis=0)
        squares = np.square(effects - effects.mean())
        jackknife = squares.sum()
        counted_twice = self.listed.multiply(self.listed + self.listed.T).sum()
        corrected = jackknife - CORRECTED_SHARE * counted_twice
        floor = LEAST_SHARE_KEPT * min(jackknife, np.square(self.direct).sum())
        variance = max(corrected, floor)
        variance *= self.people / max(self.people - 1, 1)

        # If a few people's effects make up the variance, it has only their degrees of freedom.
        effective_people = 1 / np.square(squares / jackknife).sum() if jackknife else np.inf
        freedom = min(self.people - 1, effective_people + 1)
        return intervals.student(self.value, variance, freedom)


class PerPerson(NamedTuple):
    """A value for each audited person, and how it depends on the people on their lists."""

    values: np.ndarray  # [audited]; NaN without a peer
    listed: np.ndarray  # [audited, places]: who is on the lists, or -1
    effects: np.ndarray  # [audited, places]: how much the value would fall without that person
    sensitivity: Sensitivity | None = None  # to the oracle's scales

    @staticmethod
    def independent(values: np.ndarray) -> "PerPerson":
        """Values that depend on nobody else."""
        no_places = (len(values), 0)
        return PerPerson(values, listed=np.zeros(no_places, int), effects=np.zeros(no_places))

    def mean(self, peers: Peers, chosen: np.ndarray) -> Influence:
        """The mean over the audited people for whom `chosen` is true."""
        size = len(peers.order)
        values = self.values[chosen]
        rows = peers.rows[chosen]
        listed = self.listed[chosen]
        direct = np.zeros(size)
        direct[rows] = (values - values.mean()) / len(values)
        if self.sensitivity is not None:
            direct += self.sensitivity.effects_on_mean(chosen)
        owner, place = np.nonzero(listed >= 0)
        effects = self.effects[chosen][owner, place] / len(values)
        pairs = (rows[owner], listed[owner, place])
        matrix = sp.csr_array((effects, pairs), shape=(size, size))
        return Influence(float(values.mean()), direct, matrix, len(values))
