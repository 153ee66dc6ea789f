"""What a scorecard promises besides its budget, on the validation people.

Each threshold keeps its share of people, log loss stays near the model's, no gap between groups
widens, and no segment's calibration error grows. `are_kept` is the last word on all four. The last
two are also `Limit`s on linear figures of the results, which the solver can aim at.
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
MAX_SHARE_CHANGE, FEW_PEOPLE = 0.01, 2  # So few may always come or go.
MAX_CALIBRATION_GROWTH = 0.05
# The solver aims this far inside a bound, because it sees the figure only to first order.
GROUP_MARGIN, SEGMENT_MARGIN = 0.008, 0.005
MAX_NEW_LIMITS = 16  # at a time: the most exceeded. Segments overlap, so these mend the others.


class Limit(NamedTuple):
    """`weights @ figures[:, column]` should be at most `most`. See `Promises.figures`."""

    weights: np.ndarray  # [validation people]
    column: int
    most: float

    def excess(self, figures: np.ndarray) -> float:
        return float(self.weights @ figures[:, self.column] - self.most)


@dataclass(frozen=True, eq=False)
class Promises:
    sample: Sample
    max_utility_drop: float  # in points
    max_group_widening: float  # in points
    segments: Segments | None = None  # of the validation people; None holds no calibration

    def are_kept(self, scores: np.ndarray) -> bool:
        """On the results that the sample's people would really get."""
        sample = self.sample
        if sample.given.is_probability and sample.measure != "log-loss":
            allowed = self._given_log_loss * (1 + LOG_LOSS_PER_POINT * self.max_utility_drop)
            if -sample.utility(scores, "log-loss").value > allowed:
                return False
        gaps = sample.validation_gaps
        decisions = sample.decisions(scores[sample.validation])
        # Identical people move as one, which can make a share impossible to keep.
        moved = np.abs(decisions.sum(axis=0) - gaps.before.sum(axis=0)).max()
        if moved > max(MAX_SHARE_CHANGE * len(decisions), FEW_PEOPLE):
            return False
        if self.calibration_growth(scores) > MAX_CALIBRATION_GROWTH:
            return False
        return gaps.widen_at_most(self.max_group_widening, decisions)

    def calibration_growth(self, scores: np.ndarray) -> float:
        """The most by which any segment's calibration error has grown."""
        if self.segments is None:
            return 0.0
        forecasts = self.sample.forecasts(scores[self.sample.validation])
        errors = self.segments.means(forecasts - self.sample.outcomes)
        return float(np.max(np.abs(errors) - self._given_errors, initial=0))

    def figures(self, scores: np.ndarray) -> np.ndarray:
        """From the validation people's scores: a column for each decision, then each forecast."""
        return np.hstack([self.sample.decisions(scores), self.sample.forecasts(scores)])

    def exceeded(self, figures: np.ndarray) -> dict[Hashable, Limit]:
        """The limits that these `figures` exceed most, each under a key of its own."""
        decisions = self.sample.validation_gaps.before.shape[1]
        limits = self._group_limits(figures[:, :decisions])
        limits |= self._segment_limits(figures[:, decisions:], decisions)
        worst = sorted(limits, key=lambda key: -limits[key].excess(figures))
        return {key: limits[key] for key in worst[:MAX_NEW_LIMITS]}

    def _group_limits(self, decisions: np.ndarray) -> dict[Hashable, Limit]:
        """On the gap between the groups that now have the highest and the lowest rate."""
        gaps = self.sample.validation_gaps
        members, owners = gaps.members
        # Who counts in the rate of decisions, of true positives, and of false positives.
        cases = np.stack([np.ones(decisions.shape), gaps.deserved == 1, gaps.deserved == 0])
        sizes = members @ cases
        old_rates = members @ (cases * gaps.before) / np.maximum(sizes, 1)
        new_rates = members @ (cases * decisions) / np.maximum(sizes, 1)
        found: dict[Hashable, Limit] = {}
        for rate, owner, column in np.ndindex(len(cases), len(gaps.groups), decisions.shape[1]):
            groups = np.flatnonzero((owners == owner) & (sizes[rate, :, column] >= MIN_GROUP_SIZE))
            if len(groups) < 2:
                continue
            old = old_rates[rate, groups, column]
            new = new_rates[rate, groups, column]
            most = max(np.ptp(old) + self.max_group_widening / 100 - GROUP_MARGIN, 0)
            if np.ptp(new) > most:
                high = groups[new.argmax()]
                low = groups[new.argmin()]
                shares = members[[high, low]] / sizes[rate, [high, low], column, None]
                weights = (shares[0] - shares[1]) * cases[rate, :, column]
                found["groups", rate, column, high, low] = Limit(weights, column, most)
        return found

    def _segment_limits(self, forecasts: np.ndarray, first_column: int) -> dict[Hashable, Limit]:
        if self.segments is None:
            return {}
        outcomes = self.segments.means(self.sample.outcomes)
        errors = self.segments.means(forecasts) - outcomes
        allowed = self._given_errors + MAX_CALIBRATION_GROWTH - SEGMENT_MARGIN
        found: dict[Hashable, Limit] = {}
        for segment, output in np.argwhere(np.abs(errors) > allowed):
            sign = np.sign(errors[segment, output])
            weights = sign * self.segments.shares[[segment]].toarray()[0]
            most = allowed[segment, output] + sign * outcomes[segment, output]
            found["segment", segment, output, sign] = Limit(weights, first_column + output, most)
        return found

    @cached_property
    def _given_log_loss(self) -> float:
        return -self.sample.utility(self.sample.scores, "log-loss").value

    @cached_property
    def _given_errors(self) -> np.ndarray:
        assert self.segments is not None
        forecasts = self.sample.forecasts(self.sample.scores[self.sample.validation])
        return np.abs(self.segments.means(forecasts - self.sample.outcomes))
