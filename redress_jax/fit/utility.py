"""Utility on the host, with each case's contribution, from which standard errors follow."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from redress_jax.analysis.utility import r2_terms
from redress_jax.errors import InputError

# With how each is written. Higher is better, so the utility of log loss is its negative.
UTILITIES = {
    "accuracy": "accuracy",
    "auc": "AUC",
    "hits": "Hits@50",
    "log-loss": "log loss",
    "r2": "R²",
}

Weights = np.ndarray | None


class Utility(NamedTuple):
    value: float
    # Each case's first-order effect on the value. The cases are independent, so the squares of
    # the effects, or of their differences between two models, sum to a variance.
    effects: np.ndarray

    @staticmethod
    def mean_of(terms: np.ndarray, weights: Weights = None) -> "Utility":
        value = float(np.average(terms, weights=weights))
        shares = 1 / len(terms) if weights is None else weights / weights.sum()
        return Utility(value, (terms - value) * shares)

    def error_against(self, other: "Utility") -> float:
        """The standard error of the difference between two models on the same cases."""
        return float(np.linalg.norm(self.effects - other.effects))


def write_utility(measure: str, value: float) -> str:
    return f"{-value:.3f}" if measure == "log-loss" else f"{value:.1%}"


def log_likelihood(logits: np.ndarray, labels: np.ndarray, weights: Weights = None) -> Utility:
    logs = log_softmax(np.float64(logits), axis=1)
    return Utility.mean_of(logs[np.arange(len(labels)), labels], weights)


def r2(predicted: np.ndarray, amounts: np.ndarray, weights: Weights = None) -> Utility:
    if not np.ptp(amounts):
        raise InputError("R² needs different amounts, but one part of the split has only one.")
    return Utility.mean_of(r2_terms(predicted, amounts, weights), weights)


def auc(scores: np.ndarray, is_positive: np.ndarray, weights: Weights = None) -> Utility:
    """The area under the ROC curve, from DeLong's placements."""
    if is_positive.all() or not is_positive.any():
        raise InputError("AUC needs cases of both classes, but one part of the split has only one.")
    levels, shares = np.unique(scores, return_inverse=True)[1], np.empty(len(scores))
    placements = np.empty(len(scores))
    for side in (is_positive, ~is_positive):
        shares[side] = 1 / side.sum() if weights is None else weights[side] / weights[side].sum()
        at_level = np.bincount(levels[side], shares[side], len(scores))
        placements[~side] = (at_level.cumsum() - at_level / 2)[levels[~side]]
    placements[~is_positive] = 1 - placements[~is_positive]
    value = np.average(placements[is_positive], weights=shares[is_positive])
    return Utility(float(value), (placements - value) * shares)


def class_auc(logits: np.ndarray, labels: np.ndarray, weights: Weights = None) -> Utility:
    """AUC for two classes; for more, the mean of each present class against the rest."""
    if logits.shape[1] == 2:
        return auc(logits[:, 1] - logits[:, 0], labels == 1, weights)
    scores = log_softmax(np.float64(logits), axis=1)
    each = [auc(scores[:, label], labels == label, weights) for label in np.unique(labels)]
    return Utility(float(np.mean([u.value for u in each])), np.mean([u.effects for u in each], 0))
