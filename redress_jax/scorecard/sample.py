"""The people that a scorecard is fitted on, and how its results for them are measured.

The given outputs may be probabilities, amounts, or a score on some other scale. `Sample` hides that
difference from the fit: it gives the decisions, the utility, the cap and the forecasts of any kind.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from redress_jax.metrics.anonymous import MIN_PEOPLE_PER_VALUE
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.gaps import peer_gap_ratio
from redress_jax.metrics.group_gaps import GroupGaps, decision_codes, deserved_decisions
from redress_jax.metrics.predictions import Predictions
from redress_jax.metrics.scores import scores_of
from redress_jax.metrics.utility import (
    Utility,
    auc,
    balanced_accuracy,
    class_auc,
    log_likelihood,
    log_probabilities,
    r2,
)
from redress_jax.peers.search import Peers
from redress_jax.scorecard.cap import Cap
from redress_jax.scorecard.card import decisions_at
from redress_jax.scorecard.drift import ScoreProfile

MIN_VALIDATION_PEOPLE = 20  # Fewer give no two quantiles that are each a mean of ten.
QUARTILES = (0.25, 0.5, 0.75)  # stand for the thresholds of a score that has none
# These bound the log-odds per standard deviation of a score. Without them a useless score would
# have no cap, and one that separates the labels could not move at all.
SLOPE_BOUNDS = (0.1, 10.0)
LOGISTIC_SCALE = np.sqrt(3) / np.pi  # of a logistic distribution with a standard deviation of 1


@dataclass(frozen=True, eq=False)
class Sample:
    """Methods take these people's scores [people, outputs], which is what `scores_of` gives."""

    given: Predictions  # of the model that the budget and the promises are held against
    peers: Peers
    validation: np.ndarray  # the labelled people whose outputs are like those of newcomers
    truth: np.ndarray  # the right decision or amount; -1 or NaN without a label
    measure: str
    groups: Sequence[Categories] = ()
    weights: np.ndarray | None = None  # in the utility

    @cached_property
    def scores(self) -> np.ndarray:
        return scores_of(self.given.values, self.given.score_column)

    @property
    def is_score(self) -> bool:
        return self.scores.shape[1] == 1

    @cached_property
    def profile(self) -> ScoreProfile:
        scores = self.scores[self.validation]
        # Too few people are repeated, for the report's sake. No card is fitted on so few.
        copies = 1 + MIN_PEOPLE_PER_VALUE // len(scores)
        return ScoreProfile.of(np.tile(scores, (copies, 1)))

    @property
    def can_be_fitted(self) -> bool:
        """Whether there are enough validation people, and they differ in their scores."""
        is_varied = np.ptp(self.profile.quantiles, axis=0).any()
        return len(self.validation) >= MIN_VALIDATION_PEOPLE and bool(is_varied)

    @cached_property
    def levels(self) -> np.ndarray:
        """The distinct quantiles of one score."""
        return np.unique(self.profile.quantiles)

    @cached_property
    def thresholds(self) -> np.ndarray:
        """The scores at which the share of people is kept. Several classes have none."""
        if not self.is_score:
            return np.zeros(0)
        decisions = self.given.decisions
        if decisions is not None and np.ptp(decisions):
            return np.array([self.given.cut])
        # These are stored, so they come from the quantiles that give away nobody's score.
        return np.interp(QUARTILES, self.profile.shares, self.profile.quantiles[:, 0])

    def decisions(self, scores: np.ndarray) -> np.ndarray:
        """[people, thresholds or classes]."""
        return decisions_at(self.thresholds, scores)

    def group_gaps(
        self, scores: np.ndarray, truth: np.ndarray, groups: Sequence[Categories]
    ) -> GroupGaps:
        """Of any people, from their given `scores`."""
        before = self.decisions(scores)
        if self.given.is_regression:
            amounts = truth[:, None]
            deserved = np.where(np.isnan(amounts), np.nan, amounts >= self.thresholds)
        else:
            codes = np.resize(decision_codes(self.given), before.shape[1])
            deserved = deserved_decisions(truth, codes)
        return GroupGaps(groups, before, deserved)

    @cached_property
    def validation_gaps(self) -> GroupGaps:
        gaps = self.group_gaps(self.scores, self.truth, self.groups)
        return gaps.among(self.validation)

    def utility(self, scores: np.ndarray, measure: str | None = None) -> Utility:
        """That of the validation people, from everybody's `scores`."""
        scores = scores[self.validation]
        truth = self.truth[self.validation]
        weights = None if self.weights is None else self.weights[self.validation]
        measure = measure or self.measure
        if measure == "r2":
            return r2(scores[:, 0], truth, weights)
        if measure == "log-loss":
            probabilities = np.hstack([1 - scores, scores]) if self.is_score else scores
            return log_likelihood(log_probabilities(probabilities), truth, weights)
        if measure == "auc" and self.is_score:
            return auc(scores[:, 0], truth == 1, weights)
        if measure == "auc":
            return class_auc(log_probabilities(scores), truth, weights)
        decided = scores[:, 0] >= self.given.cut if self.is_score else scores.argmax(axis=1)
        if measure == "balanced-accuracy":
            return balanced_accuracy(decided, truth, weights)
        return Utility.mean_of(decided == truth, weights)

    def gap_ratio(self, scores: np.ndarray) -> float:
        return peer_gap_ratio(self.peers, scores)

    def cap(self, odds_ratio: float) -> Cap:
        """For a score that is no probability, the labels say which move stands for that ratio.

        If the errors of an amount are logistic, this move changes the odds of exceeding any level
        by the ratio.
        """
        if self.given.is_probability:
            return Cap(odds_ratio)
        if self.given.is_regression:
            errors = (self.scores[:, 0] - self.truth)[self.validation]
            per_log_odds = LOGISTIC_SCALE * errors.std()
        else:
            _, slope = self._log_odds_line
            per_log_odds = 1 / slope
        largest_move = float(np.log(odds_ratio) * per_log_odds)
        return Cap(odds_ratio, largest_move)

    def forecasts(self, scores: np.ndarray) -> np.ndarray:
        """What the scores say of the `outcomes`, on a scale on which a point is 0.01.

        An amount counts in two standard deviations, which is the range of an even chance.
        """
        if self.given.is_regression:
            deviation = self.truth[self.validation].std()
            return scores / (2 * deviation)
        if self.given.is_probability:
            return scores
        middle, slope = self._log_odds_line
        return expit(slope * (scores - middle))

    @cached_property
    def outcomes(self) -> np.ndarray:
        """[validation people, outputs]: what came true, on the scale of the `forecasts`."""
        truth = self.truth[self.validation, None]
        if self.given.is_regression:
            return self.forecasts(truth)
        has_class = truth == decision_codes(self.given)
        return has_class.astype(float)

    @cached_property
    def _log_odds_line(self) -> tuple[float, float]:
        """The score with even odds, and the log-odds per unit, by logistic regression."""
        scores = self.scores[self.validation, 0]
        deviation = scores.std() or 1.0
        standardised = (scores - scores.mean()) / deviation
        signs = np.where(self.truth[self.validation] == 1, 1, -1)

        def loss(line: np.ndarray) -> float:
            intercept, slope = line
            log_odds = intercept + slope * standardised
            return np.logaddexp(0, -signs * log_odds).mean()

        fit = minimize(loss, [0.0, 1.0], bounds=[(None, None), SLOPE_BOUNDS])
        intercept, slope = fit.x
        even_odds = scores.mean() - deviation * intercept / slope
        return even_odds, slope / deviation
