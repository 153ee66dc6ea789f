"""Which figures of utility suit the outputs. An audit needs them, since a lottery can look fair.

Classes get AUC, accuracy and log loss, amounts get R² and a rank correlation, and an embedding gets
the agreement in labels among its nearest neighbours. Each stands beside an uninformed guess's.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from redress_jax.auditing.consistency import Consistency
from redress_jax.metrics import utility
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.predictions import Predictions, true_decisions
from redress_jax.metrics.utility import Utility, UtilityFigures


def measure_utility(consistency: Consistency, labels: Categories | None) -> UtilityFigures:
    """Utility on the labelled people among those whom the audit is about."""
    predictions = consistency.predictions
    among = consistency.peers.among
    if predictions.utility is not None:
        return predictions.utility
    if labels is None:
        return _unchecked("no_labels")
    rows = among[labels.codes[among] >= 0]
    codes = labels.codes[rows]
    names = labels.names
    if len(np.unique(codes)) < 2:
        return _unchecked("one_class")
    if predictions.kind == "embedding":
        return _of_embedding(consistency, labels.codes)
    truth = true_decisions(predictions, codes, names)
    if truth is not None:
        positive = None if predictions.score is None else predictions.score_class or names[-1]
        figures = _of_classes(predictions, rows, truth)
        return replace(figures, positive=positive)
    has_ordered_classes = predictions.kind == "score" and len(names) > 2
    if predictions.is_regression or has_ordered_classes:
        return _of_numbers(predictions, rows, codes, names)
    return _unchecked("other_classes")


def _of_classes(predictions: Predictions, rows: np.ndarray, truth: np.ndarray) -> UtilityFigures:
    if len(np.unique(truth)) < 2:
        return _unchecked("one_class")
    shares = np.bincount(truth) / len(truth)
    probabilities = predictions.values[rows]
    measured = {}
    baseline = {}
    if predictions.score is not None:
        score = predictions.score[rows]
        probabilities = np.column_stack([1 - score, score])
        measured["auc"] = utility.auc(score, truth == 1)
        baseline["auc"] = 0.5
    if predictions.decisions is not None:
        decisions = predictions.decisions[rows]
        measured["accuracy"] = Utility.mean_of(decisions == truth)
        baseline["accuracy"] = float(shares.max())
        measured["balanced_accuracy"] = utility.balanced_accuracy(decisions, truth)
        baseline["balanced_accuracy"] = 1 / np.count_nonzero(shares)
    if predictions.is_probability or predictions.score is None:
        logs = utility.log_probabilities(probabilities)
        measured["log_loss"] = utility.log_loss(logs, truth)
        baseline["log_loss"] = float(-shares @ utility.log_probabilities(shares))
    return _figures("classes", len(rows), measured, baseline)


def _of_numbers(
    predictions: Predictions, rows: np.ndarray, codes: np.ndarray, names: Sequence[str]
) -> UtilityFigures:
    score = predictions.values[rows, 0]
    try:
        truth = np.array(names, dtype=float)[codes]
    except ValueError:
        return _unchecked("unordered_classes")
    measured = {}
    if predictions.is_regression:
        measured["r2"] = utility.r2(score, truth)
    measured["rank_correlation"] = utility.rank_correlation(score, truth)
    basis = "amounts" if predictions.is_regression else "ordered_classes"
    return _figures(basis, len(rows), measured, dict.fromkeys(measured, 0.0))


def _of_embedding(consistency: Consistency, labels: np.ndarray) -> UtilityFigures:
    """How often people share a label with those whose outputs are nearest to theirs."""
    rows = consistency.peers.rows
    k = consistency.peers.k
    neighbours = consistency.nearest.cut(k).lists(rows, k).people
    theirs = labels[neighbours]
    own = np.broadcast_to(labels[rows, None], theirs.shape)
    are_labelled = (own >= 0) & (theirs >= 0)
    if not are_labelled.any():
        return _unchecked("no_labelled_neighbours")
    own = own[are_labelled]
    theirs = theirs[are_labelled]
    class_sizes = np.bincount(labels[labels >= 0])
    at_random = (class_sizes[own] - 1) / (class_sizes.sum() - 1)
    figures = {"label_agreement": float((own == theirs).mean())}
    baseline = {"label_agreement": float(at_random.mean())}
    return UtilityFigures("", figures, baseline, basis="nearest_outputs")


def _figures(
    basis: str, people: int, measured: dict[str, Utility], baseline: dict[str, float]
) -> UtilityFigures:
    figures = {name: each.value for name, each in measured.items()}
    return UtilityFigures("", figures, baseline, measured, basis, people)


def _unchecked(reason: str) -> UtilityFigures:
    return UtilityFigures("", basis=reason)
