"""The methods that `run` and `train` share, and a whole fit from random weights to a fair model.

Every method first trains vanilla. It then goes on with a fairness term, within the budget: `plus`
with the term of the algorithm that suits the task, `redress` with the paper's, and a user's method
with their own.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jax.tree_util import Partial

from redress_jax.common.own_parts import check_arguments, choose_part
from redress_jax.core.steering import steer
from redress_jax.core.step import taking_key
from redress_jax.training import devices
from redress_jax.training.budget import Bound, Budget
from redress_jax.training.fairness.parts import Algorithm, Reference, Search
from redress_jax.training.fairness.plus import choose_algorithm, choose_selection
from redress_jax.training.loop import EPOCHS_PER_CHECK, Fit, OnCheck, Optimisation
from redress_jax.training.procedures import train_vanilla, train_within_budget
from redress_jax.training.settings import LEARNING_RATE, Setup
from redress_jax.training.step import Loss, Objective, Problem, adam, initial_state, restarted
from redress_jax.training.task import Task, output_width
from redress_jax.training.tasks.links import LinkPrediction
from redress_jax.training.terms import OwnTerm, RedressTerm, Sum, anchors_for

# In the fair epochs the rate peaks at this share of the size of vanilla's weights, within the
# range below. Small features make large weights, which a fixed rate would hardly move.
RELATIVE_RATE = 0.05
RATE_RANGE = (0.02, 0.05)
# It starts low, because a sudden push can switch ReLU units off for good.
RAMP_EPOCHS = 60
# Adam must forget quickly, or its steps would stall whenever gamma falls.
SECOND_MOMENT_DECAY = 0.95


class EpochLimits(NamedTuple):
    vanilla: int = 500
    patience: int = 100  # without a better validation utility
    fair: int = 300

    def halved(self) -> "EpochLimits":
        """In whole checks."""
        checks = [math.ceil(epochs / 2 / EPOCHS_PER_CHECK) for epochs in self]
        return EpochLimits(*(EPOCHS_PER_CHECK * count for count in checks))


LIMITS = EpochLimits()


def limits_for(task: Task, *, is_warm: bool = False) -> EpochLimits:
    """Half the epochs are enough after a warm start, and for the few numbers of `peer` on links."""
    is_small = isinstance(task, LinkPrediction) and task.ranks_edges
    return LIMITS.halved() if is_warm or is_small else LIMITS


class Method(NamedTuple):
    name: str
    make_term: Callable[[Setup], Loss] | None = None  # None for vanilla, and for that of `plus`
    algorithm: Callable[[Setup, Reference], Algorithm] | None = None  # None for the task's own


def redress_term(setup: Setup) -> Loss:
    return RedressTerm(setup.scope, metric=setup.metric, anchors=anchors_for(setup.scope.size))


VANILLA = Method("vanilla")
REDRESS = Method("redress", redress_term)
PLUS = Method("plus")
METHODS = {method.name: method for method in (VANILLA, REDRESS, PLUS)}


def choose_method(method: Any) -> Method:
    """One of `METHODS` by its name, or a method from a user's own fairness loss."""
    name, own = choose_part("method", method, METHODS)
    if own is None:
        return METHODS[name]
    function = taking_key(own)
    check_arguments("method", function, "outputs", "oracle", "key")
    return Method(name, lambda setup: OwnTerm(setup.scope, function))


def check_own_term(setup: Setup, method: Method) -> None:
    """Refuse a user's loss of the wrong shape now, and not after vanilla has trained."""
    width = output_width(setup.task)
    if method.name in METHODS or method.make_term is None or not width:
        return
    outputs = jax.ShapeDtypeStruct((setup.scope.size, width), np.float32)
    jax.eval_shape(OwnTerm.__call__, method.make_term(setup), outputs, jax.random.key(0))


def fit_method(
    setup: Setup,
    method: Method,
    fit: Fit,
    on_check: OnCheck | None = None,
    *,
    is_warm: bool = False,
) -> Fit:
    """Train vanilla and then `method`. `fit` is new, or an unfinished one that `on_check` saw."""
    check_own_term(setup, method)
    limits = limits_for(setup.task, is_warm=is_warm)
    if fit.attempt == 0:
        fit = fit_vanilla(setup, fit, limits, on_check)
    return fit_fairness(setup, method, fit, limits, on_check)


def new_fit(setup: Setup, seed: int, earlier: Fit | None = None) -> Fit:
    """From random weights, or as a warm start from both models of an `earlier`, like fit."""
    state = initial_state(setup.problem, setup.objective().optimiser, seed)
    if earlier is None:
        return Fit(state)
    assert earlier.vanilla is not None and earlier.steering is not None
    state = state._replace(params=jax.device_put(earlier.vanilla.params))
    if not earlier.trace.is_changed:
        return Fit(state, vanilla=earlier.vanilla)
    gamma: Any = np.float32(earlier.chosen.gamma)
    return Fit(state, vanilla=earlier.vanilla, steering=earlier.steering._replace(gamma=gamma))


def fit_vanilla(
    setup: Setup, fit: Fit, limits: EpochLimits, on_check: OnCheck | None = None
) -> Fit:
    rate = optax.constant_schedule(setup.rate)
    optimisation = Optimisation(setup.problem, setup.objective(), rate)
    return train_vanilla(
        optimisation, fit, setup.validate, limits.vanilla, limits.patience, on_check
    )


def fit_fairness(
    setup: Setup,
    method: Method,
    fit: Fit,
    limits: EpochLimits,
    on_check: OnCheck | None = None,
    draw_setup: Callable[[int], Setup] | None = None,
) -> Fit:
    """Go on from `fit.vanilla` to the fairest model within the budget.

    On a large graph, `draw_setup` gives the batch to train on from the number of epochs so far.
    """
    with devices.everywhere():
        # The term and the judge then share one copy of the oracle on each device.
        setup = replace(
            setup,
            problem=devices.split_edges(setup.problem),
            scope=devices.replicate(setup.scope),
            validation_scope=devices.replicate(setup.validation_scope),
        )
        vanilla = reference_of(setup, fit, limits)
        selection = choose_selection(setup, vanilla)
        fit = fit._replace(figure=selection.figure)
        if method is VANILLA:  # Only its figures are recorded.
            budget = Budget(steer(), setup.validate, selection.judge, vanilla.outputs)
            return budget.open(fit).on_host()

        algorithm = algorithm_of(method, setup, vanilla)
        bounds = [*selection.make_bounds(), *setup.further_bounds(vanilla.outputs)]
        steering = steer(setup.max_utility_drop, initial_gamma=algorithm.initial_gamma)
        budget = Budget(steering, setup.validate, selection.judge, vanilla.outputs, bounds)
        if algorithm.search is not None:
            return _searched(algorithm.search, setup.problem, budget, budget.open(fit))

        rate = _fair_rate(vanilla.params, limits.fair, setup.rate / LEARNING_RATE)
        for attempt in range(max(fit.attempt, 1), len(algorithm.losses) + 1):
            objective = _fair_objective(algorithm, attempt, bounds)
            if attempt > fit.attempt:
                fit = _next_attempt(fit, budget, objective)
            draw_batch = None
            if draw_setup is not None:
                draw_batch = partial(_fair_batch, draw_setup, method, fit, limits)
            optimisation = Optimisation(setup.problem, objective, rate, draw_batch)
            fit = train_within_budget(optimisation, fit, budget, limits.fair, on_check)
            if fit.trace.is_changed:
                break
        return fit


def reference_of(setup: Setup, fit: Fit, limits: EpochLimits) -> Reference:
    assert fit.vanilla is not None
    outputs = setup.problem.outputs(fit.vanilla.params)
    # On batches vanilla may run past this limit. It then counts as still improving.
    has_peaked = fit.vanilla.epoch + limits.patience <= limits.vanilla
    return Reference(fit.vanilla.params, outputs, has_peaked)


def algorithm_of(method: Method, setup: Setup, vanilla: Reference) -> Algorithm:
    """That of `plus`. Any other method trains alike, but with its own term."""
    make_algorithm = method.algorithm or choose_algorithm(setup)
    algorithm = make_algorithm(setup, vanilla)
    if method.make_term is None:
        return algorithm
    return algorithm._replace(term=method.make_term(setup), search=None)


def _fair_objective(algorithm: Algorithm, attempt: int, bounds: list[Bound]) -> Objective:
    bound_terms = [bound.term for bound in bounds if bound.term is not None]
    optimiser = Partial(
        adam, weight_decay=algorithm.weight_decay, second_moment_decay=SECOND_MOMENT_DECAY
    )
    return Objective(algorithm.losses[attempt - 1], Sum((algorithm.term, *bound_terms)), optimiser)


def _fair_batch(
    draw_setup: Callable[[int], Setup], method: Method, fit: Fit, limits: EpochLimits, epoch: int
) -> tuple[Problem, Objective]:
    """A batch is a small task of its own, to which the method applies as to a whole graph."""
    batch = draw_setup(epoch)
    vanilla = reference_of(batch, fit, limits)
    own_bounds = choose_selection(batch, vanilla).make_bounds()
    bounds = [*own_bounds, *batch.further_bounds(vanilla.outputs)]
    algorithm = algorithm_of(method, batch, vanilla)
    return batch.problem, _fair_objective(algorithm, fit.attempt, bounds)


def _next_attempt(fit: Fit, budget: Budget, objective: Objective) -> Fit:
    """An attempt starts from vanilla. After a warm start, the first starts from the fair model."""
    assert fit.vanilla is not None
    params = fit.vanilla.params
    gamma: Any = np.asarray(budget.steering.initial_gamma, np.float32)
    if fit.attempt == 0:
        if fit.steering is not None:
            params = fit.steering.best_params
            gamma = fit.steering.gamma
        fit = budget.open(fit)
    assert fit.steering is not None
    # Adam's record of the small gradients near convergence would make the next steps huge.
    state = restarted(fit.state, objective.optimiser, params)
    steering = fit.steering._replace(gamma=gamma)
    return fit._replace(state=state, attempt=fit.attempt + 1, epoch=0, steering=steering)


def _searched(search: Search, problem: Problem, budget: Budget, fit: Fit) -> Fit:
    """Each try counts as an epoch, and its strength stands for gamma."""

    def fits_budget(params: Any, strength: float) -> bool:
        nonlocal fit
        fit = budget.check(fit, params, problem.outputs(params), epochs=1, gamma=strength)
        assert fit.steering is not None
        return bool(fit.steering.slack >= 0)

    assert fit.vanilla is not None
    search(fit.vanilla.params, fits_budget)
    return fit.on_host()


def _fair_rate(params: Any, epochs: int, factor: float) -> Callable[[int], float]:
    """A rate that ramps up, and falls by a cosine to a tenth of its peak."""
    leaves = jax.device_get(jax.tree.leaves(params))
    weights = np.concatenate([np.ravel(leaf) for leaf in leaves], dtype=np.float32)
    size = np.sqrt(np.mean(weights**2))
    peak = factor * float(np.clip(RELATIVE_RATE * size, *RATE_RANGE))

    def rate(epoch: int) -> float:  # Optax's own schedule would compile each of its operations.
        falling = 0.55 + 0.45 * math.cos(math.pi * epoch / epochs)
        rising = min(1, (epoch + EPOCHS_PER_CHECK) / RAMP_EPOCHS)
        return peak * falling * rising

    return rate
