"""The people that a layer is fitted on, and how its results for them are judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from redress_jax.metrics.categories import Categories
from redress_jax.metrics.gaps import peer_gap_ratio
from redress_jax.metrics.predictions import Predictions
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
from redress_jax.scorecard.drift import ScoreProfile
from redress_jax.scorecard.scorecard import scores_of
from redress_jax.training.group_gaps import GroupGaps, decision_codes, deserved_decisions

QUARTILES = (0.25, 0.5, 0.75)  # stand for the thresholds of a score that has none
# AUC sees only the order, so each point of the budget may also cost this share of the log loss.
LOG_LOSS_PER_POINT = 0.1
MAX_SHARE_CHANGE = 0.01


@dataclass(frozen=True, eq=False)
class Sample:
    """People in random order. Methods take their `scores`, which is what `scores_of` gives."""

    given: Predictions
    peers: Peers
    validation: np.ndarray  # the labelled people whose outputs are like those of newcomers
    truth: np.ndarray  # the right decision or amount; -1 or NaN without a label
    measure: str
    groups: Sequence[Categories] = ()
    weights: np.ndarray | None = None

    @cached_property
    def scores(self) -> np.ndarray:
        return scores_of(self.given.values, self.given.score_column)

    @cached_property
    def thresholds(self) -> np.ndarray:
        decisions = self.given.decisions
        if decisions is not None and np.ptp(decisions):
            return np.array([self.given.cut])
        return np.quantile(self.scores, QUARTILES)

    def group_gaps(
        self, scores: np.ndarray, truth: np.ndarray, groups: Sequence[Categories]
    ) -> GroupGaps:
        """Of any people, from their given `scores`."""
        before = self.decisions(scores)
        if self.given.is_regression:
            deserved = np.where(np.isnan(truth)[:, None], np.nan, truth[:, None] >= self.thresholds)
        else:
            codes = np.resize(decision_codes(self.given), before.shape[1])
            deserved = deserved_decisions(truth, codes)
        return GroupGaps(groups, before, deserved)

    @cached_property
    def gaps(self) -> GroupGaps:
        return self.group_gaps(self.scores, self.truth, self.groups)

    @cached_property
    def validation_gaps(self) -> GroupGaps:
        return self.gaps.among(self.validation)

    @property
    def is_score(self) -> bool:
        return self.scores.shape[1] == 1

    def decisions(self, scores: np.ndarray) -> np.ndarray:
        """[people, thresholds or classes]."""
        if self.is_score:
            return scores >= self.thresholds
        return scores.argmax(axis=1)[:, None] == np.arange(scores.shape[1])

    def utility(self, scores: np.ndarray, measure: str | None = None) -> Utility:
        scores, truth = scores[self.validation], self.truth[self.validation]
        weights = None if self.weights is None else self.weights[self.validation]
        match measure or self.measure:
            case "r2":
                return r2(scores[:, 0], truth, weights)
            case "accuracy" | "balanced-accuracy" as name:
                decided = scores[:, 0] >= self.given.cut if self.is_score else scores.argmax(axis=1)
                if name == "balanced-accuracy":
                    return balanced_accuracy(decided, truth, weights)
                return Utility.mean_of(decided == truth, weights)
            case "log-loss":
                both = np.hstack([1 - scores, scores]) if self.is_score else scores
                return log_likelihood(log_probabilities(both), truth, weights)
        if self.is_score:
            return auc(scores[:, 0], truth == 1, weights)
        return class_auc(log_probabilities(scores), truth, weights)

    def gap_ratio(self, scores: np.ndarray) -> float:
        return peer_gap_ratio(self.peers, scores)

    def keeps_promises(
        self, max_utility_drop: float, max_group_widening: float, scores: np.ndarray
    ) -> bool:
        """The last check of a checkpoint, on the results that people would really get."""
        if self.given.is_probability and self.measure != "log-loss":
            had, has = (-self.utility(each, "log-loss").value for each in (self.scores, scores))
            if has > had * (1 + LOG_LOSS_PER_POINT * max_utility_drop):
                return False
        gaps, decisions = self.validation_gaps, self.decisions(scores[self.validation])
        # Identical people move as one, which can make a share impossible to keep.
        moved = np.abs(decisions.sum(axis=0) - gaps.before.sum(axis=0)).max()
        if moved > max(MAX_SHARE_CHANGE * len(decisions), 2):
            return False
        return gaps.widen_at_most(max_group_widening, decisions)

    @cached_property
    def profile(self) -> ScoreProfile:
        return ScoreProfile.of(self.scores[self.validation])
