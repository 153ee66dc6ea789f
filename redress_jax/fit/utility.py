"""Utility on the host, with each case's contribution, from which standard errors follow."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax
from scipy.stats import rankdata

from redress_jax.errors import InputError

UTILITIES = {"accuracy": "accuracy", "auc": "AUC", "hits": "Hits@50"}  # and how each is written


class Utility(NamedTuple):
    value: float
    # Each case's first-order effect on the value. The cases are independent, so the squares of
    # the effects, or of their differences between two models, sum to a variance.
    effects: np.ndarray

    def error_against(self, other: "Utility") -> float:
        """The standard error of the difference between two models on the same cases."""
        return float(np.linalg.norm(self.effects - other.effects))


def accuracy(logits: np.ndarray, labels: np.ndarray) -> Utility:
    correct = logits.argmax(axis=1) == labels
    return Utility(float(correct.mean()), (correct - correct.mean()) / len(correct))


def auc(scores: np.ndarray, is_positive: np.ndarray) -> Utility:
    """The area under the ROC curve, from DeLong's placements."""
    if is_positive.all() or not is_positive.any():
        raise InputError("AUC needs cases of both classes, but one part of the split has only one.")
    ranks, placements = rankdata(scores), np.empty(len(scores))
    for side in (is_positive, ~is_positive):
        placements[side] = (ranks[side] - rankdata(scores[side])) / (~side).sum()
    placements[~is_positive] = 1 - placements[~is_positive]
    value = placements[is_positive].mean()
    counts = np.where(is_positive, is_positive.sum(), (~is_positive).sum())
    return Utility(float(value), (placements - value) / counts)


def class_auc(logits: np.ndarray, labels: np.ndarray) -> Utility:
    """AUC for two classes; for more, the mean of each present class against the rest."""
    if logits.shape[1] == 2:
        return auc(logits[:, 1] - logits[:, 0], labels == 1)
    scores = log_softmax(np.float64(logits), axis=1)
    each = [auc(scores[:, label], labels == label) for label in np.unique(labels)]
    return Utility(float(np.mean([u.value for u in each])), np.mean([u.effects for u in each], 0))
