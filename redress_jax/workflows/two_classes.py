"""The fair epochs for two classes, kept from overfitting and from squashing the scores."""

from dataclasses import dataclass, replace

import jax
import numpy as np
import optax
from jax import Array
from scipy.special import entr, softmax

from redress_jax.learning.budget import Effort, Goal, Search
from redress_jax.learning.train import Loss, Problem, predict

LEAST_INFORMATION = 1e-4  # in nats


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ImitationLoss:
    """Cross-entropy against another model's probabilities, for everybody."""

    probabilities: Array

    def __call__(self, logits: Array, key: Array) -> Array:
        return optax.softmax_cross_entropy(logits, self.probabilities).mean()


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class RestrainedTerm:
    """A term that no gamma makes stronger than `1 / restraint` times the utility loss."""

    term: Loss
    utility_loss: Loss
    restraint: float

    def __call__(self, logits: Array, key: Array) -> Array:
        return self.term(logits, key) + self.restraint * self.utility_loss(logits, key)


def for_fair_epochs(
    problem: Problem, goal: Goal, search: Search, effort: Effort
) -> tuple[Problem, Goal]:
    """The problem and goal once vanilla is done. `goal` must judge by the peer-gap ratio."""
    logits = np.asarray(predict(problem, search.vanilla))
    chances = softmax(logits, axis=1)
    # If vanilla had stopped improving, more epochs on the labels would overfit them. The search
    # would blame the lost utility on fairness, and weaken that term until nothing was gained.
    if search.vanilla_epoch + effort.patience <= effort.vanilla_epochs:
        problem = replace(problem, utility_loss=ImitationLoss(jax.device_put(chances)))
    # Squashing nearly everybody to one score lowers the ratio and keeps the order, so AUC would
    # not object. Under this restraint even a ratio of 0 cannot pay for all that vanilla knows.
    information = entr(chances.mean(axis=0)).sum() - entr(chances).sum(axis=1).mean()
    restraint = -goal.fairness(logits) / max(float(information), LEAST_INFORMATION)
    term = RestrainedTerm(goal.term, problem.utility_loss, float(np.nan_to_num(restraint)))
    return problem, goal._replace(term=term)
