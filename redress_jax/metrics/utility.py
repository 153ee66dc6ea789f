"""How well outputs predict the labels, for both training and the audit.

Each figure comes with every case's effect on it, from which standard errors follow.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from redress_jax.errors import InputError
from redress_jax.metrics import intervals
from redress_jax.metrics.intervals import Estimate, ranks

# What training can hold a budget on, and how each is written. Higher is better for all of them,
# so the utility of log loss is its negative.
UTILITIES = {
    "accuracy": "accuracy",
    "auc": "AUC",
    "balanced-accuracy": "balanced accuracy",
    "hits": "Hits@50",
    "log-loss": "log loss",
    "r2": "R²",
}
GUESS_MARGIN = 0.02  # A figure no further above that of a guess counts as no better.
SMALLEST_PROBABILITY = 1e-15  # It keeps the loss of a mistaken certainty finite.
_RANGES = {"log_loss": (0, np.inf), "rank_correlation": (-1, 1), "r2": (-np.inf, 1)}

Weights = np.ndarray | None


class Utility(NamedTuple):
    value: float
    # Each case's first-order effect on the value. The cases are independent, so the squares of
    # the effects, or of their differences between two models, sum to a variance.
    effects: np.ndarray

    @staticmethod
    def mean_of(terms: np.ndarray, weights: Weights = None) -> "Utility":
        weights = np.ones(len(terms)) if weights is None else weights
        # An exact sum keeps the order of the rows from changing the last digit.
        value = float(math.fsum((terms * weights).tolist()) / weights.sum())
        return Utility(value, (terms - value) * weights / weights.sum())

    def minus(self, other: "Utility") -> "Utility":
        """The difference between two models on the same cases."""
        return Utility(self.value - other.value, self.effects - other.effects)

    def error_against(self, other: "Utility") -> float:
        """The standard error of that difference."""
        return float(np.linalg.norm(self.minus(other).effects))

    def estimate(self) -> Estimate:
        count = len(self.effects)
        variance = np.square(self.effects).sum() * count / max(count - 1, 1)
        return intervals.student(self.value, variance, count - 1)


@dataclass(frozen=True)
class UtilityFigures:
    """Named figures, the main one first, beside those of a model that knows nothing."""

    note: str  # how the figures were found, if `basis` does not say
    figures: dict[str, float] = field(default_factory=dict)
    baseline: dict[str, float] = field(default_factory=dict)
    # Those of the figures whose effects are known, and which therefore have an interval.
    measured: dict[str, Utility] = field(default_factory=dict, repr=False, compare=False)
    basis: str | None = None  # what an audit measured them on, or why it has none
    people: int = 0  # on how many
    positive: str | None = None  # the label that a high score was taken to stand for

    @property
    def estimates(self) -> dict[str, Estimate]:
        found = {name: Estimate(value) for name, value in self.figures.items()}
        for name, utility in self.measured.items():
            found[name] = utility.estimate().clipped(*_RANGES.get(name, (0, 1)))
        return found

    @property
    def is_guesswork(self) -> bool:
        """Where one class is most people, only balanced accuracy can show a model's worth."""
        names = [*self.figures][:1] + ["balanced_accuracy"] * ("balanced_accuracy" in self.figures)
        floors = {name: guess + GUESS_MARGIN for name, guess in self.baseline.items()}
        return bool(names) and all(self.figures[n] <= floors.get(n, -np.inf) for n in names)

    def changes_from(self, before: "UtilityFigures") -> dict[str, Estimate]:
        """These figures minus those `before`, paired by case."""
        changes = {}
        for name, value in self.figures.items():
            if name in self.measured and name in before.measured:
                changes[name] = self.measured[name].minus(before.measured[name]).estimate()
            elif name in before.figures:
                changes[name] = Estimate(value - before.figures[name])
        return changes


def write_utility(measure: str, value: float) -> str:
    return f"{-value:.3f}" if measure == "log-loss" else f"{value:.1%}"


def log_probabilities(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities, SMALLEST_PROBABILITY))


def log_loss(logs: np.ndarray, labels: np.ndarray, weights: Weights = None) -> Utility:
    """The mean of -log p(label), from the logarithms of the probabilities [cases, classes]."""
    return Utility.mean_of(-logs[np.arange(len(labels)), labels], weights)


def log_likelihood(logits: np.ndarray, labels: np.ndarray, weights: Weights = None) -> Utility:
    """Minus the log loss of the softmax of `logits`, so that higher is better."""
    loss = log_loss(log_softmax(np.float64(logits), axis=1), labels, weights)
    return Utility(-loss.value, -loss.effects)


def balanced_accuracy(
    decisions: np.ndarray, labels: np.ndarray, weights: Weights = None
) -> Utility:
    """The mean, over the classes that are present, of the share of a class that is recognised."""
    weights = np.ones(len(labels)) if weights is None else weights
    is_right = decisions == labels
    totals = np.bincount(labels, weights)
    shares = weights / totals[labels] / np.count_nonzero(totals)
    recalls = np.bincount(labels, weights * is_right)[labels] / totals[labels]
    return Utility(Utility.mean_of(is_right, shares).value, shares * (is_right - recalls))


def r2(predicted: np.ndarray, amounts: np.ndarray, weights: Weights = None) -> Utility:
    """1 - mean squared error / variance of the amounts. The effects are the delta method's."""
    if not np.ptp(amounts):
        raise InputError("R² needs different amounts, but one part of the split has only one.")
    error = Utility.mean_of((predicted - amounts) ** 2, weights)
    variance = Utility.mean_of((amounts - Utility.mean_of(amounts, weights).value) ** 2, weights)
    unexplained = error.value / variance.value
    effects = (unexplained * variance.effects - error.effects) / variance.value
    return Utility(1 - unexplained, effects)


def auc(scores: np.ndarray, is_positive: np.ndarray, weights: Weights = None) -> Utility:
    """The area under the ROC curve, by DeLong's method.

    A case's placement is the share of the other class that it is on the right side of, with ties
    counting half. The AUC is the mean placement of either class.
    """
    if is_positive.all() or not is_positive.any():
        raise InputError("AUC needs cases of both classes, but one part of the split has only one.")
    weights = np.ones(len(scores)) if weights is None else weights
    levels = np.unique(scores, return_inverse=True)[1]

    def share_below(side: np.ndarray) -> np.ndarray:
        """For each case of the other class, the share of `side` that scores lower."""
        at_level = np.bincount(levels[side], weights[side], len(scores))
        return (at_level.cumsum() - at_level / 2)[levels[~side]] / at_level.sum()

    positives = Utility.mean_of(share_below(~is_positive), weights[is_positive])
    negatives = Utility.mean_of(1 - share_below(is_positive), weights[~is_positive])
    effects = np.empty(len(scores))
    effects[is_positive] = positives.effects
    effects[~is_positive] = negatives.effects
    return Utility(positives.value, effects)


def class_auc(logits: np.ndarray, labels: np.ndarray, weights: Weights = None) -> Utility:
    """AUC for two classes; for more, the mean of each present class against the rest."""
    if logits.shape[1] == 2:
        return auc(logits[:, 1] - logits[:, 0], labels == 1, weights)
    scores = log_softmax(np.float64(logits), axis=1)
    each = [auc(scores[:, label], labels == label, weights) for label in np.unique(labels)]
    return Utility(float(np.mean([u.value for u in each])), np.mean([u.effects for u in each], 0))


def rank_correlation(scores: np.ndarray, targets: np.ndarray) -> Utility:
    """Spearman's correlation, or 0 if either side is constant."""
    if not (np.ptp(scores) > 0 and np.ptp(targets) > 0):
        return Utility.mean_of(np.zeros(len(scores)))
    first, second = ((each - each.mean()) / each.std() for each in map(ranks, (scores, targets)))
    product = Utility.mean_of(first * second)
    squares = Utility.mean_of((first**2 + second**2) / 2)
    return Utility(product.value, product.effects - product.value * squares.effects)
