"""What a method is given: a model on its task, and the fairness that is asked of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jax.tree_util import Partial

from redress_jax.core.gains import NDCG, Metric
from redress_jax.metrics.utility import Utility
from redress_jax.training.budget import Bound
from redress_jax.training.scope import Scope
from redress_jax.training.step import Loss, Objective, Problem, adam
from redress_jax.training.task import Task, usual_weight_decay

LEARNING_RATE = 0.01  # the paper's
# Adam moves every weight by about the rate, and so a unit's input by that times the sum of the
# features. Where their mean has a larger sum than this, one step can switch the unit off for
# everybody, so the rate is lowered.
LARGEST_FEATURE_SUM = 50
LEAST_RATE_FACTOR = 0.05  # At a lower rate, the biases and later layers would hardly train.


@dataclass(frozen=True, eq=False)
class Setup:
    problem: Problem
    task: Task
    scope: Scope  # the nodes that the fairness term sees
    max_utility_drop: float = 1.0  # in points
    metric: Metric = NDCG
    # The paper's yardstick is the ranking of the outputs. Otherwise checkpoints are picked by what
    # people get: their decisions, amounts or recommendations.
    selects_by_ranking: bool = False
    validation_scope: Scope | None = None  # if `scope` has no validation nodes to judge by
    rate: float = LEARNING_RATE  # vanilla's
    weight_decay: float | None = None  # vanilla's; None for the paper's
    max_narrowing: float = 1.0  # for links: the share by which the offers' breadth may fall
    # From vanilla's outputs to bounds beside the task's own.
    further_bounds: Callable[[np.ndarray], Sequence[Bound]] = lambda _: ()

    @property
    def judged(self) -> Scope:
        """The nodes among which checkpoints are judged."""
        return self.validation_scope or self.scope

    def validate(self, outputs: np.ndarray) -> Utility:
        return self.task.utility(outputs, "validation")

    def objective(self, term: Loss | None = None) -> Objective:
        """The task's own loss under vanilla's optimiser, with any fairness `term`."""
        decay = usual_weight_decay(self.task) if self.weight_decay is None else self.weight_decay
        optimiser = Partial(adam, weight_decay=decay, second_moment_decay=0.999)
        return Objective(self.task.loss(), term, optimiser)


def rate_for(features: Any) -> float:
    """Vanilla's learning rate on these features, which may be None."""
    if features is None:
        return LEARNING_RATE
    total = float(np.abs(features.mean(axis=0)).sum())
    factor = LARGEST_FEATURE_SUM / max(total, LARGEST_FEATURE_SUM)
    return LEARNING_RATE * max(factor, LEAST_RATE_FACTOR)
