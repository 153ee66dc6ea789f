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
# An interval is clipped to the values that its figure can take. The other figures are shares.
_RANGES = {"log_loss": (0, np.inf), "rank_correlation": (-1, 1), "r2": (-np.inf, 1)}

Weights = np.ndarray | None


class Utility(NamedTuple):
    """One figure of utility, with what its standard error needs."""

    value: float
    # Each case's first-order effect on the value. The cases are independent, so the squares of
    # the effects, or of their differences between two models, sum to a variance.
    effects: np.ndarray

    @staticmethod
    def mean_of(terms: np.ndarray, weights: Weights = None) -> "Utility":
        """The weighted mean of a term for each case."""
        weights = np.ones(len(terms)) if weights is None else weights
        # An exact sum keeps the order of the rows from changing the last digit.
        weighted_sum = math.fsum((terms * weights).tolist())
        value = float(weighted_sum / weights.sum())
        effects = (terms - value) * weights / weights.sum()
        return Utility(value, effects)

    def minus(self, other: "Utility") -> "Utility":
        """The difference between two models on the same cases."""
        return Utility(self.value - other.value, self.effects - other.effects)

    def error_against(self, other: "Utility") -> float:
        """The standard error of that difference."""
        return float(np.linalg.norm(self.minus(other).effects))

    def estimate(self) -> Estimate:
        """The figure with its interval."""
        count = len(self.effects)
        sum_of_squares = np.square(self.effects).sum()
        variance = sum_of_squares * count / max(count - 1, 1)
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
        """The figures, with intervals where they have them."""
        found = {name: Estimate(value) for name, value in self.figures.items()}
        for name, utility in self.measured.items():
            low, high = _RANGES.get(name, (0, 1))
            found[name] = utility.estimate().clipped(low, high)
        return found

    @property
    def is_guesswork(self) -> bool:
        """Whether the outputs are no better than an uninformed guess."""
        if not self.figures:
            return False
        # Where one class is most people, only balanced accuracy can show a model's skill.
        if "balanced_accuracy" in self.figures and not self._is_guess("balanced_accuracy"):
            return False
        main_figure = next(iter(self.figures))
        return self._is_guess(main_figure)

    def _is_guess(self, name: str) -> bool:
        guess = self.baseline.get(name, -np.inf)
        return bool(self.figures[name] <= guess + GUESS_MARGIN)

    def changes_from(self, before: "UtilityFigures") -> dict[str, Estimate]:
        """These figures minus those `before`, paired by case."""
        changes = {}
        for name, value in self.figures.items():
            if name in self.measured and name in before.measured:
                difference = self.measured[name].minus(before.measured[name])
                changes[name] = difference.estimate()
            elif name in before.figures:
                changes[name] = Estimate(value - before.figures[name])
        return changes


def write_utility(measure: str, value: float) -> str:
    """A value of one of the `UTILITIES`, as it is shown."""
    return f"{-value:.3f}" if measure == "log-loss" else f"{value:.1%}"


def log_probabilities(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities, SMALLEST_PROBABILITY))


def log_loss(logs: np.ndarray, labels: np.ndarray, weights: Weights = None) -> Utility:
    """The mean of -log p(label), from the logarithms of the probabilities [cases, classes]."""
    logs_of_labels = logs[np.arange(len(labels)), labels]
    return Utility.mean_of(-logs_of_labels, weights)


def log_likelihood(logits: np.ndarray, labels: np.ndarray, weights: Weights = None) -> Utility:
    """Minus the log loss of the softmax of `logits`, so that higher is better."""
    logs = log_softmax(np.float64(logits), axis=1)
    loss = log_loss(logs, labels, weights)
    return Utility(-loss.value, -loss.effects)


def balanced_accuracy(
    decisions: np.ndarray, labels: np.ndarray, weights: Weights = None
) -> Utility:
    """The mean, over the classes that are present, of the share of a class that is recognised."""
    weights = np.ones(len(labels)) if weights is None else weights
    is_right = decisions == labels
    class_totals = np.bincount(labels, weights)
    class_hits = np.bincount(labels, weights * is_right)
    # Every class gets the same share, which its cases divide by their weights.
    shares = weights / class_totals[labels] / np.count_nonzero(class_totals)
    own_class_recall = class_hits[labels] / class_totals[labels]
    value = Utility.mean_of(is_right, shares).value
    return Utility(value, shares * (is_right - own_class_recall))


def r2(predicted: np.ndarray, amounts: np.ndarray, weights: Weights = None) -> Utility:
    """1 - mean squared error / variance of the amounts. The effects are the delta method's."""
    if not np.ptp(amounts):
        raise InputError("R² needs different amounts, but one part of the split has only one.")
    error = Utility.mean_of((predicted - amounts) ** 2, weights)
    mean_amount = Utility.mean_of(amounts, weights).value
    variance = Utility.mean_of((amounts - mean_amount) ** 2, weights)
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
    _, levels = np.unique(scores, return_inverse=True)

    def share_below(side: np.ndarray) -> np.ndarray:
        """For each case of the other class, the share of `side` that scores lower."""
        at_level = np.bincount(levels[side], weights[side], len(scores))
        below_level = at_level.cumsum() - at_level / 2
        return below_level[levels[~side]] / at_level.sum()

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
    by_class = []
    for label in np.unique(labels):
        by_class.append(auc(scores[:, label], labels == label, weights))
    value = np.mean([one.value for one in by_class])
    effects = np.mean([one.effects for one in by_class], axis=0)
    return Utility(float(value), effects)


def rank_correlation(scores: np.ndarray, targets: np.ndarray) -> Utility:
    """Spearman's correlation, or 0 if either side is constant."""
    if not (np.ptp(scores) > 0 and np.ptp(targets) > 0):
        return Utility.mean_of(np.zeros(len(scores)))
    first = _standardised_ranks(scores)
    second = _standardised_ranks(targets)
    product = Utility.mean_of(first * second)
    squares = Utility.mean_of((first**2 + second**2) / 2)
    # A case also moves the two deviations by which the product is divided.
    effects = product.effects - product.value * squares.effects
    return Utility(product.value, effects)


def _standardised_ranks(values: np.ndarray) -> np.ndarray:
    ranked = ranks(values)
    return (ranked - ranked.mean()) / ranked.std()
