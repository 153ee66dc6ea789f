"""The methods, each a short list of phases. `run` and `train` share these definitions.

A method is a fairness term. With the paper's `Schedule`, it trains at a fixed weight after a
warm-up. Otherwise a vanilla model is early-stopped, and `steer` weighs the term within the budget.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jax.tree_util import Partial

from redress_jax.core.gains import NDCG, Metric
from redress_jax.own_parts import check_arguments, choose_part
from redress_jax.steering import steer
from redress_jax.training.controls import Bound, EarlyStopping, Steered
from redress_jax.training.loop import EPOCHS_PER_CHECK, Control, Fit, Method, Phase
from redress_jax.training.scope import Scope
from redress_jax.training.step import Loss, Objective, Problem, adam
from redress_jax.training.task import Fairness, Reference, Task, output_width, weight_decay
from redress_jax.training.terms import OwnTerm, RedressTerm, Sum, anchors_for

LEARNING_RATE = 0.01
# Adam moves every weight by about the rate, and so a unit's input by that times the sum of the
# features. Where their mean has a larger sum than this, one step can switch the unit off for
# everybody, so the rate is lowered, but by no more than this factor.
LARGEST_FEATURE_SUM, LEAST_RATE_FACTOR = 50, 0.05
# In the fair epochs the rate peaks at this share of the size of vanilla's weights, within these
# bounds. Small features make large weights, which a fixed rate would hardly move.
RELATIVE_RATE, RATE_RANGE = 0.05, (0.02, 0.05)
# It starts low, because a sudden push can switch ReLU units off for good.
RAMP_EPOCHS = 60
# Adam must forget quickly, or its steps would stall whenever gamma falls.
SECOND_MOMENT_DECAY = 0.95


class EpochLimits(NamedTuple):
    vanilla: int = 500
    patience: int = 100  # without a better validation utility
    fair: int = 300

    def halved(self) -> "EpochLimits":
        """For a warm start or a small model, in whole checks."""
        return EpochLimits(*(EPOCHS_PER_CHECK * math.ceil(n / 2 / EPOCHS_PER_CHECK) for n in self))


LIMITS = EpochLimits()


class Schedule(NamedTuple):
    """The paper's way to train: fixed numbers of epochs, and a loss of fixed strength."""

    alpha: float
    warmup_epochs: int
    fair_epochs: int
    gamma: float = 1.0
    scale: float = 1.0  # of the mean loss: the number of nodes, where the paper takes their sum


@dataclass(frozen=True)
class Goal:
    """What a method is asked for."""

    task: Task
    scope: Scope  # of the fairness term
    max_utility_drop: float = 1.0  # in points
    metric: Metric = NDCG
    judged: Scope | None = None  # where to judge checkpoints, if `scope` has no validation nodes
    schedule: Schedule | None = None
    is_warm: bool = False
    rate: float = LEARNING_RATE  # before any steering
    # From vanilla's outputs to bounds beside the task's own.
    bounds: Callable[[np.ndarray], Sequence[Bound]] = lambda _: ()

    @cached_property
    def fairness(self) -> Fairness:
        return self.task.fairness(self.scope, self.judged or self.scope, self.metric)

    def objective(self, term: Loss | None = None) -> Objective:
        optimiser = Partial(adam, weight_decay=weight_decay(self.task), second_moment_decay=0.999)
        return Objective(self.task.loss(), term, optimiser)


def rate_for(features: Any) -> float:
    total = 0.0 if features is None else float(np.abs(features.mean(axis=0)).sum())
    return LEARNING_RATE * max(
        LARGEST_FEATURE_SUM / max(total, LARGEST_FEATURE_SUM), LEAST_RATE_FACTOR
    )


def vanilla(goal: Goal) -> Method:
    """Utility alone. On a schedule, for as many epochs as `redress` gets."""
    return on_schedule(goal, None) if goal.schedule else within_budget(goal, None)


def redress(goal: Goal) -> Method:
    """The paper's loss."""
    term = partial(
        RedressTerm, goal.scope, metric=goal.metric, anchors=anchors_for(goal.scope.size)
    )
    if goal.schedule is None:
        return within_budget(goal, term())
    return on_schedule(goal, term(alpha=goal.schedule.alpha, scale=goal.schedule.scale))


def plus(goal: Goal) -> Method:
    """The task's own fairness term, which needs no schedule."""
    return within_budget(goal, goal.fairness.term)


METHODS: dict[str, Callable[[Goal], Method]] = {
    "vanilla": vanilla,
    "redress": redress,
    "plus": plus,
}


def choose_method(method: Any) -> tuple[str, Callable[[Goal], Method]]:
    """A name and a method, from one of `METHODS` or from a user's own fairness loss."""
    name, own = choose_part("method", method, METHODS)
    if own is None:
        return name, METHODS[name]
    check_arguments("method", own, "outputs", "oracle", "key")

    def steered(goal: Goal) -> Method:
        term, size = OwnTerm(goal.scope, own), goal.scope.size
        # Refuse a loss of the wrong shape before the vanilla epochs.
        if width := output_width(goal.task):
            outputs = jax.ShapeDtypeStruct((size, width), np.float32)
            jax.eval_shape(OwnTerm.__call__, term, outputs, jax.random.key(0))
        return within_budget(goal, term)

    return name, steered


def on_schedule(goal: Goal, term: Loss | None) -> Method:
    assert goal.schedule is not None
    _, warmup_epochs, fair_epochs, gamma, _ = goal.schedule
    objective, rate = goal.objective(), optax.constant_schedule(goal.rate)
    phases = [
        Phase(warmup_epochs, objective, rate, Control()),
        Phase(fair_epochs, objective._replace(term=term), rate, Control(weight=gamma)),
    ]
    return lambda problem, fit: phases


def within_budget(goal: Goal, term: Loss | None) -> Method:
    fairness = goal.fairness
    limits = LIMITS.halved() if goal.is_warm or fairness.is_quick else LIMITS
    utility = partial(goal.task.utility, part="validation")
    stopping, objective = EarlyStopping(utility, limits.patience), goal.objective()
    first = Phase(limits.vanilla, objective, optax.constant_schedule(goal.rate), stopping)
    steering = steer(goal.max_utility_drop, initial_gamma=fairness.initial_gamma)

    def phases(problem: Problem, fit: Fit | None) -> Sequence[Phase]:
        if fit is None or fit.vanilla is None or not fit.phase:
            return [first]
        outputs = problem.outputs(fit.vanilla.params)
        steered = Steered(steering, utility, fairness.judging(outputs)[1], outputs)
        if term is None:  # This only records vanilla's figures.
            return [first, first._replace(epochs=0, control=steered)]
        # On batches vanilla may run past this limit. It then counts as still improving.
        has_peaked = fit.vanilla.epoch + limits.patience <= limits.vanilla
        reference = Reference(outputs, has_peaked, goal.max_utility_drop)
        rate = _fair_rate(fit.vanilla.params, limits.fair, goal.rate / LEARNING_RATE)
        found, further = [first], goal.bounds(outputs)
        for attempt in fairness.attempts(term, reference):
            bounds = (*attempt.bounds, *further)
            held = Sum((attempt.term, *(each.term for each in bounds if each.term is not None)))
            optimiser = Partial(
                adam, weight_decay=attempt.weight_decay, second_moment_decay=SECOND_MOMENT_DECAY
            )
            control = replace(steered, bounds=bounds, search=attempt.search)
            epochs = 0 if attempt.search else limits.fair
            found.append(Phase(epochs, Objective(attempt.loss, held, optimiser), rate, control))
        return found

    return phases


def _fair_rate(params: Any, epochs: int, factor: float) -> optax.Schedule:
    weights = np.concatenate([np.ravel(leaf) for leaf in jax.device_get(jax.tree.leaves(params))])
    peak = factor * float(np.clip(RELATIVE_RATE * np.sqrt(np.mean(weights**2)), *RATE_RANGE))

    def rate(epoch: Any) -> float:  # Optax's own schedule would compile each of its operations.
        falling = 0.55 + 0.45 * math.cos(math.pi * epoch / epochs)
        return peak * falling * min(1, (epoch + EPOCHS_PER_CHECK) / RAMP_EPOCHS)

    return rate
