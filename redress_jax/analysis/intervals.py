"""Means, rates and their differences over independent people, with 95% confidence intervals."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

LEVEL = 0.95


class Estimate(NamedTuple):
    """A value, and its interval unless it rests on a single person."""

    value: float
    interval: tuple[float, float] | None = None
    chance: float = 1.0  # of a value this far from 0, on either side, if the truth were 0

    @property
    def sign(self) -> int:
        """1 or -1 if the whole interval is above or below 0, and otherwise 0."""
        return 0 if self.interval is None else (self.interval[0] > 0) - (self.interval[1] < 0)

    def sign_among(self, comparisons: int) -> int:
        """`sign` with Bonferroni's correction: among many, some would stand out by chance."""
        return self.sign if self.chance * comparisons < 1 - LEVEL else 0

    def within(self, low: float, high: float) -> "Estimate":
        if self.interval is None:
            return self
        return self._replace(interval=(max(self.interval[0], low), min(self.interval[1], high)))


def student(value: float, variance: float, freedom: float) -> Estimate:
    """Student's t interval round an estimate that has this variance."""
    value, error = float(value), float(variance) ** 0.5
    if freedom < 1:
        return Estimate(value)
    margin = float(stdtrit(freedom, (1 + LEVEL) / 2)) * error
    chance = 2 * float(stdtr(freedom, -abs(value) / error)) if error else float(value == 0)
    return Estimate(value, (value - margin, value + margin), chance)


def mean(values: np.ndarray) -> Estimate:
    return student(values.mean(), _variance_of_mean(values), len(values) - 1)


def difference(first: np.ndarray, second: np.ndarray) -> Estimate:
    """Between the means of two sets of people."""
    variance = _variance_of_mean(first) + _variance_of_mean(second)
    return student(first.mean() - second.mean(), variance, min(len(first), len(second)) - 1)


def rate(flags: np.ndarray) -> Estimate:
    """Wilson's interval, which holds for small groups and for rates of 0 or 1."""
    count, value = len(flags), float(flags.mean())
    pull = float(ndtri((1 + LEVEL) / 2)) ** 2 / count
    centre = (value + pull / 2) / (1 + pull)
    margin = (pull * value * (1 - value) + pull**2 / 4) ** 0.5 / (1 + pull)
    return Estimate(value, (centre - margin, centre + margin)).within(0, 1)


def rate_ratio(top: np.ndarray, bottom: np.ndarray) -> Estimate:
    """Of the rates in two sets of people: Katz's interval, with half a person added to each."""
    hits, sizes = np.array([[top.sum(), bottom.sum()], [len(top), len(bottom)]]) + 0.5
    margin = float(ndtri((1 + LEVEL) / 2) * (1 / hits - 1 / sizes).sum() ** 0.5)
    value, centre = float(top.mean() / bottom.mean()), hits[0] / sizes[0] * sizes[1] / hits[1]
    low, high = (float(centre * np.exp(side * margin)) for side in (-1, 1))
    return Estimate(value, (min(low, value), max(high, value)))


def _variance_of_mean(values: np.ndarray) -> float:
    return float(values.var(ddof=1)) / len(values) if len(values) > 1 else 0.0
