"""Which figures of utility suit the outputs. An audit needs them, since a lottery can look fair."""

from collections.abc import Sequence

import numpy as np

from redress_jax.auditing.consistency import Consistency
from redress_jax.keywords import spell
from redress_jax.metrics import utility
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.predictions import Predictions, true_decisions
from redress_jax.metrics.utility import Utility, UtilityFigures
from redress_jax.words import listed


def measure_utility(consistency: Consistency, labels: Categories | None) -> UtilityFigures:
    """Utility on the labelled people among those whom the audit is about."""
    predictions, among = consistency.predictions, consistency.peers.among
    if predictions.utility is not None:
        return predictions.utility
    if labels is None:
        return _unchecked("no labels were given (`label`)")
    rows = among[labels.codes[among] >= 0]
    codes, names = labels.codes[rows], labels.names
    if len(np.unique(codes)) < 2:
        return _unchecked("the labelled people are not of at least two classes")
    if predictions.kind == "embedding":
        return _of_embedding(consistency, labels.codes)
    if (truth := true_decisions(predictions, codes, names)) is not None:
        return _of_classes(predictions, rows, truth, names)
    if predictions.is_regression or (predictions.kind == "score" and len(names) > 2):
        return _of_numbers(predictions, rows, codes, names)
    found = f", for {listed(predictions.classes)}," if predictions.classes else ""
    return _unchecked(
        f"the outputs' columns{found} do not match the {len(names):,} classes of the labels "
        f"({listed(names)}). Name each column probability_<class>"
    )


def _of_classes(
    predictions: Predictions, rows: np.ndarray, truth: np.ndarray, names: Sequence[str]
) -> UtilityFigures:
    if len(np.unique(truth)) < 2:
        return _unchecked("no labelled person is of the class that the score stands for")
    note, shares = f"On {len(rows):,} labelled people", np.bincount(truth) / len(truth)
    probabilities, measured, baseline = predictions.values[rows], {}, {}
    if predictions.score is not None:
        score = predictions.score[rows]
        probabilities = np.column_stack([1 - score, score])
        measured["auc"], baseline["auc"] = utility.auc(score, truth == 1), 0.5
        note += f", a high score standing for the label {predictions.score_class or names[-1]!r}"
    elif not predictions.classes:
        note += ", taking the columns in the sorted order of the labels"
    if predictions.decisions is not None:
        measured["accuracy"] = Utility.mean_of(predictions.decisions[rows] == truth)
        baseline["accuracy"] = float(shares.max())
        balanced = utility.balanced_accuracy(predictions.decisions[rows], truth)
        measured["balanced_accuracy"] = balanced
        baseline["balanced_accuracy"] = 1 / np.count_nonzero(shares)
    if predictions.is_probability or predictions.score is None:
        measured["log_loss"] = utility.log_loss(utility.log_probabilities(probabilities), truth)
        baseline["log_loss"] = float(-shares @ utility.log_probabilities(shares))
    return _figures(f"{note}.", measured, baseline)


def _of_numbers(
    predictions: Predictions, rows: np.ndarray, codes: np.ndarray, names: Sequence[str]
) -> UtilityFigures:
    try:
        score, truth = predictions.values[rows, 0], np.array(names, dtype=float)[codes]
    except ValueError:
        return _unchecked(f"one score cannot stand for {len(names):,} classes that have no order")
    measured = {"rank_correlation": utility.rank_correlation(score, truth)}
    if predictions.is_regression:
        measured = {"r2": utility.r2(score, truth)} | measured
        note = f"On {len(rows):,} labelled people."
    else:
        note = f"Spearman's correlation of score and label, on {len(rows):,} labelled people."
        note += spell(" If the score predicts the label, `task='regression'` adds R².")
    return _figures(note, measured, dict.fromkeys(measured, 0.0))


def _of_embedding(consistency: Consistency, labels: np.ndarray) -> UtilityFigures:
    rows, k = consistency.peers.rows, consistency.peers.k
    own = labels[rows, None]
    near = labels[consistency.nearest.cut(k).lists(rows, k).people]
    counted = (own >= 0) & (near >= 0)
    if not counted.any():
        return _unchecked("no labelled person has a labelled one among the nearest outputs")
    counts = np.bincount(labels[labels >= 0])
    at_random = (counts[np.broadcast_to(own, near.shape)[counted]] - 1) / (counts.sum() - 1)
    return UtilityFigures(
        "The outputs are not probabilities, so this is how often people with the nearest outputs "
        "share a label. If they are logits, audit their softmax to get accuracy and log loss.",
        {"label_agreement": float((own == near)[counted].mean())},
        {"label_agreement": float(at_random.mean())},
    )


def _figures(note: str, measured: dict[str, Utility], baseline: dict[str, float]) -> UtilityFigures:
    figures = {name: each.value for name, each in measured.items()}
    return UtilityFigures(note, figures, baseline, measured)


def _unchecked(reason: str) -> UtilityFigures:
    return UtilityFigures(spell(f"Usefulness was not checked: {reason}."))
