"""What a scorecard promises besides its budget, on the validation people.

Each threshold keeps its share of people, log loss stays near the model's, no gap between groups
widens, and no segment's calibration error grows. `are_kept` is the last word on all four. The last
two are also `Limit`s on linear figures of the results, which the solver can take into account.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from redress_jax.metrics.group_gaps import MIN_GROUP_SIZE
from redress_jax.scorecard.sample import Sample
from redress_jax.scorecard.segments import Segments

# AUC sees only the order, so each point of the budget may also cost this share of the log loss.
LOG_LOSS_PER_POINT = 0.1
# People who tie move as one, so a decision may gain or lose this share of all people, or so many.
MAX_SHARE_CHANGE = 0.01
FEW_PEOPLE = 2
MAX_CALIBRATION_GROWTH = 0.05  # The report and the manual promise 5 points.
# The solver's limits lie this far inside the promises, since it sees a figure only to first order.
GROUP_MARGIN = 0.008
SEGMENT_MARGIN = 0.005
# Only so many of the most exceeded limits are added at a time. Segments overlap, so mending those
# mends the others.
MAX_NEW_LIMITS = 16


class Limit(NamedTuple):
    """`weights @ figures[:, column]` should be at most `bound`. See `Promises.figures`."""

    weights: np.ndarray  # [validation people]
    column: int
    bound: float

    def excess(self, figures: np.ndarray) -> float:
        weighted_sum = self.weights @ figures[:, self.column]
        return float(weighted_sum - self.bound)


@dataclass(frozen=True, eq=False)
class Promises:
    sample: Sample
    max_utility_drop: float  # in points
    max_group_widening: float  # in points
    segments: Segments | None = None  # of the validation people; None holds no calibration

    def are_kept(self, scores: np.ndarray) -> bool:
        """On the results that the sample's people would really get."""
        decisions = self.sample.decisions(scores[self.sample.validation])
        return (
            self._keeps_log_loss(scores)
            and self._keeps_shares(decisions)
            and self._keeps_calibration(scores)
            and self.sample.validation_gaps.widen_at_most(self.max_group_widening, decisions)
        )

    def _keeps_log_loss(self, scores: np.ndarray) -> bool:
        is_the_budget = self.sample.measure == "log-loss"
        if is_the_budget or not self.sample.given.is_probability:
            return True
        allowed_growth = LOG_LOSS_PER_POINT * self.max_utility_drop
        allowed_loss = self._given_log_loss * (1 + allowed_growth)
        return self._log_loss(scores) <= allowed_loss

    def _keeps_shares(self, decisions: np.ndarray) -> bool:
        counts_before = self.sample.validation_gaps.before.sum(axis=0)
        changes = np.abs(decisions.sum(axis=0) - counts_before)
        allowed_change = max(MAX_SHARE_CHANGE * len(decisions), FEW_PEOPLE)
        return bool(changes.max() <= allowed_change)

    def _keeps_calibration(self, scores: np.ndarray) -> bool:
        if self.segments is None:
            return True
        growth = self._calibration_errors(scores) - self._given_errors
        return bool(np.all(growth <= MAX_CALIBRATION_GROWTH))

    def figures(self, scores: np.ndarray) -> np.ndarray:
        """From the validation people's scores: a column for each decision, then each forecast."""
        decisions = self.sample.decisions(scores)
        forecasts = self.sample.forecasts(scores)
        return np.hstack([decisions, forecasts])

    def exceeded(self, figures: np.ndarray) -> dict[Hashable, Limit]:
        """The limits that these `figures` exceed most, each under a key of its own."""
        decision_count = self.sample.validation_gaps.before.shape[1]
        decisions = figures[:, :decision_count]
        forecasts = figures[:, decision_count:]
        limits = self._group_limits(decisions)
        limits |= self._segment_limits(forecasts, first_column=decision_count)
        worst_first = sorted(limits, key=lambda key: -limits[key].excess(figures))
        return {key: limits[key] for key in worst_first[:MAX_NEW_LIMITS]}

    def _group_limits(self, decisions: np.ndarray) -> dict[Hashable, Limit]:
        """On the gap between the groups that now have the highest and the lowest rate."""
        gaps = self.sample.validation_gaps
        members, owners = gaps.members
        # [rates, people, decisions]: who counts in the rate of decisions, of true positives, and of
        # false positives. Sizes and rates are then [rates, groups, decisions].
        everybody = np.ones(decisions.shape)
        cases = np.stack([everybody, gaps.deserved == 1, gaps.deserved == 0])
        sizes = members @ cases
        divisors = np.maximum(sizes, 1)
        old_rates = members @ (cases * gaps.before) / divisors
        new_rates = members @ (cases * decisions) / divisors

        limits: dict[Hashable, Limit] = {}
        for rate, owner, column in np.ndindex(len(cases), len(gaps.groups), decisions.shape[1]):
            group_sizes = sizes[rate, :, column]
            is_held = (owners == owner) & (group_sizes >= MIN_GROUP_SIZE)
            groups = np.flatnonzero(is_held)
            if len(groups) < 2:
                continue
            old = old_rates[rate, groups, column]
            new = new_rates[rate, groups, column]
            promised_gap = np.ptp(old) + self.max_group_widening / 100
            bound = max(promised_gap - GROUP_MARGIN, 0)
            if np.ptp(new) <= bound:
                continue
            high = groups[new.argmax()]
            low = groups[new.argmin()]
            shares_of_high = members[high] / group_sizes[high]
            shares_of_low = members[low] / group_sizes[low]
            weights = (shares_of_high - shares_of_low) * cases[rate, :, column]
            key = ("groups", rate, column, high, low)
            limits[key] = Limit(weights, column, bound)
        return limits

    def _segment_limits(self, forecasts: np.ndarray, first_column: int) -> dict[Hashable, Limit]:
        """On each segment's mean forecast, from the side on which it now misses the outcomes."""
        if self.segments is None:
            return {}
        outcomes = self.segments.means(self.sample.outcomes)
        errors = self.segments.means(forecasts) - outcomes
        allowed = self._given_errors + MAX_CALIBRATION_GROWTH - SEGMENT_MARGIN
        limits: dict[Hashable, Limit] = {}
        for segment, output in np.argwhere(np.abs(errors) > allowed):
            sign = np.sign(errors[segment, output])
            shares = self.segments.shares[[segment]].toarray()[0]
            bound = allowed[segment, output] + sign * outcomes[segment, output]
            key = ("segment", segment, output, sign)
            limits[key] = Limit(sign * shares, first_column + output, bound)
        return limits

    def _log_loss(self, scores: np.ndarray) -> float:
        return -self.sample.utility(scores, "log-loss").value

    def _calibration_errors(self, scores: np.ndarray) -> np.ndarray:
        """[segments, outputs]: how far the mean forecast is from the mean outcome."""
        assert self.segments is not None
        forecasts = self.sample.forecasts(scores[self.sample.validation])
        errors = self.segments.means(forecasts - self.sample.outcomes)
        return np.abs(errors)

    @cached_property
    def _given_log_loss(self) -> float:
        return self._log_loss(self.sample.scores)

    @cached_property
    def _given_errors(self) -> np.ndarray:
        return self._calibration_errors(self.sample.scores)
