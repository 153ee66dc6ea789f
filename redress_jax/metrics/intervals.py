"""Means, rates and their differences over independent people, with 95% confidence intervals.

The distributions come from `scipy.special`. `rate` and `ranks` are written out, and tested against
`scipy.stats`, because importing that would make the audit command about a tenth slower.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

CONFIDENCE = 0.95
_QUANTILE = (1 + CONFIDENCE) / 2


class Estimate(NamedTuple):
    """A value, and its interval unless it rests on a single person."""

    value: float
    interval: tuple[float, float] | None = None
    p_value: float = 1.0  # two-sided, against a true value of 0

    @property
    def sign(self) -> int:
        """1 or -1 if the whole interval is above or below 0, and otherwise 0."""
        if self.interval is None or self.interval[0] <= 0 <= self.interval[1]:
            return 0
        return 1 if self.interval[0] > 0 else -1

    def corrected_sign(self, tests: int) -> int:
        """`sign` after Bonferroni's correction for so many `tests`."""
        is_significant = self.p_value * tests < 1 - CONFIDENCE
        return self.sign if is_significant else 0

    def clipped(self, low: float, high: float) -> "Estimate":
        """With its interval kept within the values that the figure can take."""
        if self.interval is None:
            return self
        start, end = self.interval
        return self._replace(interval=(max(start, low), min(end, high)))

    def scaled(self, factor: float) -> "Estimate":
        """Times a factor, which may be negative."""
        value = float(factor * self.value)
        if self.interval is None:
            return self._replace(value=value)
        low, high = sorted(float(factor * end) for end in self.interval)
        return Estimate(value, (low, high), self.p_value)


def student(value: float, variance: float, freedom: float) -> Estimate:
    """Student's t interval round an estimate with this variance and degrees of freedom."""
    value = float(value)
    error = float(variance) ** 0.5
    if freedom < 1:
        return Estimate(value)
    margin = float(stdtrit(freedom, _QUANTILE)) * error
    if error:
        t_statistic = abs(value) / error
        p_value = 2 * float(stdtr(freedom, -t_statistic))
    else:
        p_value = 1.0 if value == 0 else 0.0
    return Estimate(value, (value - margin, value + margin), p_value)


def mean(values: np.ndarray) -> Estimate:
    """The mean of independent values."""
    return student(values.mean(), _variance_of_mean(values), len(values) - 1)


def difference(first: np.ndarray, second: np.ndarray) -> Estimate:
    """The difference between the means of two sets of people."""
    variance = _variance_of_mean(first) + _variance_of_mean(second)
    freedom = min(len(first), len(second)) - 1
    return student(first.mean() - second.mean(), variance, freedom)


def rate(flags: np.ndarray) -> Estimate:
    """Wilson's interval, which holds for small groups and for rates of 0 or 1."""
    value = float(flags.mean())
    z = float(ndtri(_QUANTILE))
    weight = z**2 / len(flags)  # with which the centre is drawn towards one half
    centre = (value + weight / 2) / (1 + weight)
    spread = weight * value * (1 - value) + weight**2 / 4
    margin = spread**0.5 / (1 + weight)
    estimate = Estimate(value, (centre - margin, centre + margin))
    return estimate.clipped(0.0, 1.0)


def rate_ratio(top: np.ndarray, bottom: np.ndarray, pairs: int = 1) -> Estimate:
    """Katz's interval. Half a person is added to each count, so that a rate of 0 has one too.

    It is widened by Bonferroni's rule, to hold whichever of so many `pairs` was picked.
    """
    quantile = 1 - (1 - CONFIDENCE) / (2 * pairs)
    top_hits = top.sum() + 0.5
    top_size = len(top) + 0.5
    bottom_hits = bottom.sum() + 0.5
    bottom_size = len(bottom) + 0.5
    # These are the variances of the two rates' logarithms.
    top_variance = 1 / top_hits - 1 / top_size
    bottom_variance = 1 / bottom_hits - 1 / bottom_size
    log_error = (top_variance + bottom_variance) ** 0.5
    factor = float(np.exp(ndtri(quantile) * log_error))
    centre = float(top_hits / top_size * bottom_size / bottom_hits)
    value = float(top.mean() / bottom.mean())
    # The halves shift the centre, so the interval is stretched to hold the plain ratio.
    low = min(centre / factor, value)
    high = max(centre * factor, value)
    return Estimate(value, (low, high))


def ranks(values: np.ndarray) -> np.ndarray:
    """Ranks from 1, ties sharing their mean."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    mean_ranks = counts.cumsum() - (counts - 1) / 2
    return mean_ranks[position]


def _variance_of_mean(values: np.ndarray) -> float:
    if len(values) < 2:
        return 0.0
    return float(values.var(ddof=1)) / len(values)
