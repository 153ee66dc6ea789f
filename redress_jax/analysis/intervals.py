"""Means, ratios and paired changes over people, with 95% confidence intervals."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

LEVEL = 0.95


class Estimate(NamedTuple):
    """A value, and its interval unless it rests on a single person."""

    value: float
    interval: tuple[float, float] | None = None

    @property
    def sign(self) -> int:
        """1 or -1 if the whole interval is above or below 0, and otherwise 0."""
        return 0 if self.interval is None else (self.interval[0] > 0) - (self.interval[1] < 0)

    def within(self, low: float, high: float) -> "Estimate":
        if self.interval is None:
            return self
        return Estimate(self.value, (max(self.interval[0], low), min(self.interval[1], high)))


def mean(values: np.ndarray, level: float = LEVEL) -> Estimate:
    """Student's t interval."""
    count, value = len(values), float(values.mean())
    if count < 2:
        return Estimate(value)
    margin = float(stdtrit(count - 1, (1 + level) / 2) * values.std(ddof=1) / np.sqrt(count))
    return Estimate(value, (value - margin, value + margin))


def ratio_terms(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """One term per person, whose mean is sum(top) / sum(bottom) and whose spread is that ratio's.

    This is the delta method. It lets a ratio be averaged and paired like any other measure.
    """
    ratio = top.sum() / bottom.sum()
    return ratio + (top - ratio * bottom) / bottom.mean()


def rate(flags: np.ndarray) -> Estimate:
    """Wilson's interval, which holds for small groups and for rates of 0 or 1."""
    count, value = len(flags), float(flags.mean())
    pull = float(ndtri((1 + LEVEL) / 2)) ** 2 / count
    centre = (value + pull / 2) / (1 + pull)
    margin = (pull * value * (1 - value) + pull**2 / 4) ** 0.5 / (1 + pull)
    return Estimate(value, (centre - margin, centre + margin)).within(0, 1)
