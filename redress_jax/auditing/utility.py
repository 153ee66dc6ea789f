"""Which figures of utility suit the outputs. An audit needs them, since a lottery can look fair."""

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
        return replace(_of_classes(predictions, rows, truth), positive=positive)
    if predictions.is_regression or (predictions.kind == "score" and len(names) > 2):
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
        measured["accuracy"] = Utility.mean_of(predictions.decisions[rows] == truth)
        baseline["accuracy"] = float(shares.max())
        balanced = utility.balanced_accuracy(predictions.decisions[rows], truth)
        measured["balanced_accuracy"] = balanced
        baseline["balanced_accuracy"] = 1 / np.count_nonzero(shares)
    if predictions.is_probability or predictions.score is None:
        measured["log_loss"] = utility.log_loss(utility.log_probabilities(probabilities), truth)
        baseline["log_loss"] = float(-shares @ utility.log_probabilities(shares))
    return _figures("classes", len(rows), measured, baseline)


def _of_numbers(
    predictions: Predictions, rows: np.ndarray, codes: np.ndarray, names: Sequence[str]
) -> UtilityFigures:
    try:
        score = predictions.values[rows, 0]
        truth = np.array(names, dtype=float)[codes]
    except ValueError:
        return _unchecked("unordered_classes")
    measured = {"rank_correlation": utility.rank_correlation(score, truth)}
    if predictions.is_regression:
        measured = {"r2": utility.r2(score, truth)} | measured
    basis = "amounts" if predictions.is_regression else "ordered_classes"
    return _figures(basis, len(rows), measured, dict.fromkeys(measured, 0.0))


def _of_embedding(consistency: Consistency, labels: np.ndarray) -> UtilityFigures:
    rows = consistency.peers.rows
    k = consistency.peers.k
    own = labels[rows, None]
    near = labels[consistency.nearest.cut(k).lists(rows, k).people]
    counted = (own >= 0) & (near >= 0)
    if not counted.any():
        return _unchecked("no_labelled_neighbours")
    counts = np.bincount(labels[labels >= 0])
    at_random = (counts[np.broadcast_to(own, near.shape)[counted]] - 1) / (counts.sum() - 1)
    figures = {"label_agreement": float((own == near)[counted].mean())}
    baseline = {"label_agreement": float(at_random.mean())}
    return UtilityFigures("", figures, baseline, basis="nearest_outputs")


def _figures(
    basis: str, people: int, measured: dict[str, Utility], baseline: dict[str, float]
) -> UtilityFigures:
    figures = {name: each.value for name, each in measured.items()}
    return UtilityFigures("", figures, baseline, measured, basis, people)


def _unchecked(reason: str) -> UtilityFigures:
    return UtilityFigures("", basis=reason)
