"""Whether outputs are of any use, since a lottery can be perfectly fair.

It is plain NumPy because importing scikit-learn takes longer than most audits.
"""

import math
from collections.abc import Sequence

import numpy as np

from redress_jax.analysis import intervals
from redress_jax.analysis.intervals import Estimate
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
    if outcomes.is_amount:
        return _of_amounts(outcomes.values[rows, 0], np.array(names, dtype=float)[labels[rows]])
    if outcomes.kind == "embedding":
        return _of_embedding(treatment, labels)
    truth = true_decisions(outcomes, labels, names)
    if truth is not None and len(np.unique(truth[rows])) < 2:
        return unchecked("no labelled person is of the class that the score stands for")
    if truth is not None and outcomes.score is not None:
        return _of_score(outcomes, rows, truth[rows] == 1, outcomes.score_class or names[-1])
    if truth is not None:
        return _of_probabilities(outcomes, rows, truth[rows])
    if outcomes.kind == "score" and len(names) > 2:
        return _of_order(outcomes.values[rows, 0], labels[rows], names)
    return unchecked(
        f"the outputs' columns do not match the {len(names):,} classes of the labels. "
        "Name each column probability_<class>"
    )


def true_decisions(
    outcomes: Outcomes, labels: np.ndarray, names: Sequence[str]
) -> np.ndarray | None:
    """Each person's right decision, or -1 without a label; None if the labels do not fit."""
    right = None
    if outcomes.score is not None and not outcomes.is_amount:
        positive = outcomes.score_class or (names[-1] if len(names) == 2 else None)
        right = (
            (np.array(names) == positive).astype(int) if positive and positive in names else None
        )
    elif outcomes.kind == "probabilities":
        right = _label_columns(outcomes, names)
    return None if right is None else np.append(right, -1)[labels]


def auc_estimate(score: np.ndarray, truth: np.ndarray) -> Estimate:
    return intervals.mean(_auc_terms(score, truth))


def _auc_terms(score: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """DeLong's: from the share of the other class that each person is on the right side of."""
    placed = ranks(score)
    for side in (truth, ~truth):
        placed[side] = (placed[side] - ranks(score[side])) / (~side).sum()
    placed = np.where(truth, placed, 1 - placed)
    value = placed[truth].mean()
    return value + (placed - value) / np.where(truth, truth.mean(), 1 - truth.mean())


def _from_terms(
    note: str, terms: dict[str, np.ndarray], baseline: dict[str, float]
) -> UtilityFigures:
    # Summed exactly, so that the order of the rows cannot change the last digit.
    figures = {name: math.fsum(each.tolist()) / len(each) for name, each in terms.items()}
    return UtilityFigures(note, figures, baseline, terms)


def _of_score(
    outcomes: Outcomes, rows: np.ndarray, truth: np.ndarray, positive: str
) -> UtilityFigures:
    score, share = outcomes.values[rows, outcomes.score_column], float(truth.mean())
    terms, baseline = {"auc": _auc_terms(score, truth)}, {"auc": 0.5}
    if outcomes.decisions is not None:
        terms["accuracy"] = (outcomes.decisions[rows] == truth).astype(float)
        baseline["accuracy"] = max(share, 1 - share)
    if outcomes.is_probability:
        terms["log_loss"] = _log_losses(np.where(truth, score, 1 - score))
        baseline["log_loss"] = float(_log_losses(np.where(truth, share, 1 - share)).mean())
    note = f"On {len(rows):,} labelled people, a high score standing for the label {positive!r}."
    return _from_terms(note, terms, baseline)


def _of_probabilities(outcomes: Outcomes, rows: np.ndarray, truth: np.ndarray) -> UtilityFigures:
    shares = np.bincount(truth) / len(truth)
    terms = {
        "accuracy": (outcomes.values.argmax(axis=1)[rows] == truth).astype(float),
        "log_loss": _log_losses(outcomes.values[rows, truth]),
    }
    baseline = {
        "accuracy": float(shares.max()),
        "log_loss": float(_log_losses(shares[truth]).mean()),
    }
    order = "" if outcomes.classes else ", taking the columns in the sorted order of the labels"
    return _from_terms(f"On {len(rows):,} labelled people{order}.", terms, baseline)


def _of_order(score: np.ndarray, labels: np.ndarray, names: Sequence[str]) -> UtilityFigures:
    try:
        truth = np.array(names, dtype=float)[labels]
    except ValueError:
        return unchecked(f"one score cannot stand for {len(names):,} classes that have no order")
    note = f"Spearman's correlation of score and label, on {len(score):,} labelled people."
    note += spell(" If the score predicts the label, `task='regression'` adds R².")
    terms = {"rank_correlation": _correlation_terms(score, truth)}
    return _from_terms(note, terms, {"rank_correlation": 0.0})


def _of_amounts(score: np.ndarray, truth: np.ndarray) -> UtilityFigures:
    terms = {"r2": r2_terms(score, truth), "rank_correlation": _correlation_terms(score, truth)}
    return _from_terms(f"On {len(score):,} labelled people.", terms, dict.fromkeys(terms, 0.0))


def r2_terms(score: np.ndarray, truth: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Their weighted mean is R², and their spread is its own, by the delta method."""
    errors, spreads = (score - truth) ** 2, (truth - np.average(truth, weights=weights)) ** 2
    variance = np.average(spreads, weights=weights)
    unexplained = np.average(errors, weights=weights) / variance
    return 1 - unexplained - (errors - unexplained * spreads) / variance


def _correlation_terms(score: np.ndarray, truth: np.ndarray) -> np.ndarray:
    if not (np.ptp(score) > 0 and np.ptp(truth) > 0):
        return np.zeros(len(score))
    first, second = ((each - each.mean()) / each.std() for each in map(ranks, (score, truth)))
    return first * second - (first * second).mean() * ((first**2 + second**2) / 2 - 1)


def _of_embedding(treatment: Treatment, labels: np.ndarray) -> UtilityFigures:
    rows, k = treatment.peers.rows, treatment.peers.k
    own = labels[rows, None]
    near = labels[treatment.nearest.cut(k).lists(rows, k).people]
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


def ranks(values: np.ndarray) -> np.ndarray:
    """Ranks from 1, ties sharing their mean."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts - 1) / 2)[position]


def _log_losses(probabilities: np.ndarray) -> np.ndarray:
    return -np.log(np.maximum(probabilities, SMALLEST_PROBABILITY))
