"""Whether outputs are of any use, since a lottery can be perfectly fair.

It is plain NumPy because importing scikit-learn takes longer than most audits.
"""

from collections.abc import Sequence

import numpy as np

from redress_jax.analysis.outcomes import Outcomes, UtilityFigures
from redress_jax.analysis.treatment import Treatment
from redress_jax.keywords import spell

SMALLEST_PROBABILITY = 1e-15


def unchecked(reason: str) -> UtilityFigures:
    return UtilityFigures(spell(f"Usefulness was not checked: {reason}."))


def measure_utility(
    treatment: Treatment, labels: np.ndarray, names: Sequence[str]
) -> UtilityFigures:
    """Utility on the people whom the audit is about. `labels` index `names`; -1 is no label."""
    outcomes, among = treatment.outcomes, treatment.peers.among
    rows = among[labels[among] >= 0]
    if len(np.unique(labels[rows])) < 2:
        return unchecked("the labelled people are not of at least two classes")
    if outcomes.kind == "embedding":
        return _of_embedding(treatment, labels)
    if outcomes.kind == "score" and len(names) > 2:
        return _of_order(outcomes.values[rows, 0], labels[rows], names)
    if outcomes.score is not None and len(names) == 2:
        positive = outcomes.classes[-1] if outcomes.classes else names[-1]
        if positive in names:
            return _of_score(outcomes, rows, labels[rows] == names.index(positive), positive)
    elif (columns := _label_columns(outcomes, names)) is not None:
        return _of_probabilities(outcomes, rows, columns[labels[rows]])
    return unchecked(
        f"the outputs' columns do not match the {len(names):,} classes of the labels. "
        "Name each column probability_<class>"
    )


def _of_score(
    outcomes: Outcomes, rows: np.ndarray, truth: np.ndarray, positive: str
) -> UtilityFigures:
    score, share = outcomes.values[rows, -1], float(truth.mean())
    auc = (_ranks(score)[truth].mean() - (truth.sum() + 1) / 2) / (~truth).sum()
    figures, baseline = {"auc": float(auc)}, {"auc": 0.5}
    if outcomes.decisions is not None:
        figures["accuracy"] = float((outcomes.decisions[rows] == truth).mean())
        baseline["accuracy"] = max(share, 1 - share)
    if outcomes.is_probability:
        figures["log_loss"] = _log_loss(np.where(truth, score, 1 - score))
        baseline["log_loss"] = _log_loss(np.where(truth, share, 1 - share))
    note = f"On {len(rows):,} labelled people, a high score standing for the label {positive!r}."
    return UtilityFigures(note, figures, baseline)


def _of_probabilities(outcomes: Outcomes, rows: np.ndarray, truth: np.ndarray) -> UtilityFigures:
    shares = np.bincount(truth) / len(truth)
    figures = {
        "accuracy": float((outcomes.values.argmax(axis=1)[rows] == truth).mean()),
        "log_loss": _log_loss(outcomes.values[rows, truth]),
    }
    baseline = {"accuracy": float(shares.max()), "log_loss": _log_loss(shares[truth])}
    order = "" if outcomes.classes else ", taking the columns in the sorted order of the labels"
    return UtilityFigures(f"On {len(rows):,} labelled people{order}.", figures, baseline)


def _of_order(score: np.ndarray, labels: np.ndarray, names: Sequence[str]) -> UtilityFigures:
    try:
        truth = np.array(names, dtype=float)[labels]
    except ValueError:
        return unchecked(f"one score cannot stand for {len(names):,} classes that have no order")
    varies = np.ptp(score) > 0 and np.ptp(truth) > 0
    correlation = float(np.corrcoef(_ranks(score), _ranks(truth))[0, 1]) if varies else 0.0
    note = f"Spearman's correlation of score and label, on {len(score):,} labelled people."
    return UtilityFigures(note, {"rank_correlation": correlation}, {"rank_correlation": 0.0})


def _of_embedding(treatment: Treatment, labels: np.ndarray) -> UtilityFigures:
    own, near = labels[treatment.peers.rows, None], labels[treatment.nearest]
    counted = (own >= 0) & (near >= 0)
    if not counted.any():
        return unchecked("no labelled person has a labelled one among the nearest outputs")
    counts = np.bincount(labels[labels >= 0])
    chance = (counts[np.broadcast_to(own, near.shape)[counted]] - 1) / (counts.sum() - 1)
    return UtilityFigures(
        "The outputs are not probabilities, so this is how often people with the nearest outputs "
        "share a label. If they are logits, audit their softmax to get accuracy and log loss.",
        {"label_agreement": float((own == near)[counted].mean())},
        {"label_agreement": float(chance.mean())},
    )


def _label_columns(outcomes: Outcomes, names: Sequence[str]) -> np.ndarray | None:
    """The column of the outputs that stands for each label."""
    width = outcomes.values.shape[1]
    if outcomes.classes is None and len(names) == width:
        return np.arange(width)
    columns = {name: index for index, name in enumerate(outcomes.classes or map(str, range(width)))}
    return np.array([columns[name] for name in names]) if set(names) <= set(columns) else None


def _ranks(values: np.ndarray) -> np.ndarray:
    """Ranks from 1, ties sharing their mean."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts - 1) / 2)[position]


def _log_loss(probabilities: np.ndarray) -> float:
    return float(-np.log(np.maximum(probabilities, SMALLEST_PROBABILITY)).mean())
