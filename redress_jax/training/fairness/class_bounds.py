"""What a fair classifier must keep of vanilla, since one figure of utility misses much."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import entr

from redress_jax.metrics.utility import Utility
from redress_jax.training.budget import Bound
from redress_jax.training.fairness.decisions import ShareTerm, SoftDecisions
from redress_jax.training.tasks.classification import Classification

LOG_LOSS_SHARE = 0.2  # Each point of the budget may cost this share of vanilla's log loss,
LEAD_SHARE = 0.25  # but only this share of its lead over a guess.
LEAST_LOG_LOSS = 0.01  # So much is always allowed.

MOST_SHIFT = 0.02  # A class's share of the people may shift by this much,
MOST_SHRINKING = 0.2  # and shrink by this share of itself.
FEW_PEOPLE = 3  # So many may always come or go.

FEW_VALIDATED = 300  # With fewer validation people, one of them is a third of a point or more.
DRAWN_LABELS = 10_000  # So many measure a change in utility to about a tenth of a point.


def usual(task: Classification, vanilla: np.ndarray, max_utility_drop: float) -> list[Bound]:
    """The bounds that hold under every figure of fairness. `vanilla` holds logits."""
    return [*_on_log_loss(task, vanilla, max_utility_drop), _on_shares(task, vanilla)]


def _on_log_loss(task: Classification, vanilla: np.ndarray, max_utility_drop: float) -> list[Bound]:
    """Accuracy and AUC can hold while the probabilities stop meaning anything."""
    nodes = task.parts["validation"]  # A batch to train on has none.
    if task.measure == "log-loss" or not len(nodes):
        return []
    log_likelihood = partial(replace(task, measure="log-loss").utility, part="validation")
    before = log_likelihood(vanilla)
    log_loss = -before.value
    log_loss_of_guess = entr(np.bincount(task.labels[nodes]) / len(nodes)).sum()
    lead = log_loss_of_guess - log_loss
    per_point = max(min(LOG_LOSS_SHARE * log_loss, LEAD_SHARE * lead), LEAST_LOG_LOSS)
    most = max(lead / 2, LEAST_LOG_LOSS)  # whatever the budget
    return [Bound.on(log_likelihood, before, min(max_utility_drop * per_point, most))]


def _on_shares(task: Classification, vanilla: np.ndarray) -> Bound:
    """Peers agree more if a class vanishes, so each class keeps about its share of the people."""

    def shares(logits: np.ndarray) -> np.ndarray:
        return np.bincount(task.decisions(logits), minlength=len(task.classes)) / len(logits)

    before = shares(vanilla)
    few = FEW_PEOPLE / len(vanilla)
    lowest = -np.maximum(np.minimum(MOST_SHIFT, MOST_SHRINKING * before), few)
    highest = np.full_like(lowest, max(MOST_SHIFT, few))

    def is_kept(logits: np.ndarray) -> bool:
        shifts = shares(logits) - before
        return bool(((lowest <= shifts) & (shifts <= highest)).all())

    soften = SoftDecisions.of(vanilla, task.decisions(vanilla))
    parts = [task.parts["train"], task.parts["validation"]]
    return Bound.passing(is_kept, ShareTerm.of(soften, vanilla, parts, np.array([lowest, highest])))


def on_drawn_labels(
    task: Classification, vanilla: np.ndarray, max_utility_drop: float
) -> list[Bound]:
    """On a few validation people, some checkpoint passes by luck whatever it has lost.

    So utility is also measured on labels drawn from vanilla's probabilities, for those whom it did
    not train on. They count every change as a loss, so twice the budget is allowed.
    """
    if not 0 < len(task.parts["validation"]) < FEW_VALIDATED:
        return []
    untrained = np.setdiff1d(np.arange(len(vanilla)), task.parts["train"])
    rows = np.resize(untrained, DRAWN_LABELS)
    probabilities = task.probabilities(vanilla)[rows]
    labels = np.random.default_rng(0).multinomial(1, probabilities).argmax(axis=1)
    drawn = replace(task, labels=labels, parts={"validation": np.arange(len(rows))})

    def bound(measure: str) -> Bound:
        def utility(logits: np.ndarray) -> Utility:
            return replace(drawn, measure=measure).utility(logits[rows], "validation")

        return Bound.on(utility, utility(vanilla), 2 * max_utility_drop / 100)

    if task.measure == "auc":  # AUC does not see the decisions, which are what moves.
        return [bound("auc"), bound("accuracy")]
    return [bound(task.measure)]
