"""The utility budget: a controller for the weight of any fairness loss, with any optimiser."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from redress_jax.common.checks import check_number
from redress_jax.errors import InputError

# Slack is measured in budgets. A smaller budget counts as this one, or noise would swing gamma
# fully at every update.
SMALLEST_SCALE = 0.005
# Aiming this many budgets above the floor leaves most checkpoints eligible.
TARGET_SLACK = 0.1
# Slack counts up to this many budgets in the integral and in the proportional term, so that one
# wild measurement cannot throw gamma far.
INTEGRAL_LIMIT = 1.5
PROPORTIONAL_LIMIT = 4.0


class SteeringState(NamedTuple):
    """A pytree. The `best_` fields describe the fairest model so far within the budget."""

    gamma: Array  # the weight of the fairness loss until the next update
    best_params: Any
    best_utility: Array
    best_fairness: Array
    best_update: Array  # its number from 1, or 0 while it is the reference model
    updates: Array
    reference_utility: Array
    slack: Array  # the budget that was left at the last update


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Steering:
    """What `steer` returns: a pytree with the pure functions `init` and `update`."""

    budget: ArrayLike  # as a fraction
    initial_gamma: ArrayLike
    gamma_range: tuple[float, float]
    integral_gain: ArrayLike
    proportional_gain: ArrayLike

    def init(self, params: Any, *, utility: ArrayLike, fairness: ArrayLike) -> SteeringState:
        """Start from the reference model, with its figures on validation data."""
        utility = _scalar("utility", utility)
        fairness = _scalar("fairness", fairness)
        return SteeringState(
            gamma=_scalar("initial_gamma", self.initial_gamma),
            # Copies, because the caller's step may donate the originals or change them in place.
            best_params=_choose(jnp.array(True), params, params),
            best_utility=utility,
            best_fairness=fairness,
            best_update=jnp.zeros((), jnp.int32),
            updates=jnp.zeros((), jnp.int32),
            reference_utility=jnp.copy(utility),
            slack=_scalar("max_utility_drop", self.budget),
        )

    def update(
        self,
        state: SteeringState,
        params: Any,
        *,
        utility: ArrayLike,
        fairness: ArrayLike,
        error: ArrayLike = 0.0,
        room: ArrayLike = jnp.inf,
    ) -> SteeringState:
        """Keep `params` if they are the fairest so far within the budget, and adjust gamma.

        `error` is the standard error of the change in utility from the reference model. That
        much of the budget, up to half, is held back, since the best of many noisy checks flatters.

        `room` is the share of any further allowance that is left, such as one for log loss: 1 if
        none of it is used, and below 0 if it is overspent. The tighter of the two steers gamma.
        """
        utility = _scalar("utility", utility)
        fairness = _scalar("fairness", fairness)
        budget = _scalar("max_utility_drop", self.budget)
        held_back = jnp.minimum(_scalar("error", error), budget / 2)
        slack = utility - state.reference_utility + budget - held_back
        scale = jnp.maximum(budget, SMALLEST_SCALE)
        slack = jnp.where(jnp.isfinite(slack), slack, -jnp.inf)  # A broken model is over budget.
        slack = jnp.minimum(slack, scale * jnp.nan_to_num(_scalar("room", room), nan=-jnp.inf))
        now, before = (
            jnp.clip(each / scale, -PROPORTIONAL_LIMIT, PROPORTIONAL_LIMIT)
            for each in (slack, state.slack)
        )
        push = self.integral_gain * jnp.clip(now - TARGET_SLACK, -INTEGRAL_LIMIT, INTEGRAL_LIMIT)
        push += self.proportional_gain * (now - before)
        gamma = _scalar("gamma", jnp.clip(state.gamma * jnp.exp(push), *self.gamma_range))

        params, utility, fairness, update = _choose(
            (slack >= 0) & (fairness > state.best_fairness),
            (params, utility, fairness, state.updates + 1),
            (state.best_params, state.best_utility, state.best_fairness, state.best_update),
        )
        updates = state.updates + 1
        reference = state.reference_utility
        return SteeringState(gamma, params, utility, fairness, update, updates, reference, slack)


def steer(
    max_utility_drop: ArrayLike = 1.0,
    *,
    initial_gamma: ArrayLike = 0.1,
    gamma_range: tuple[float, float] = (1e-5, 100.0),
    integral_gain: ArrayLike = 0.4,
    proportional_gain: ArrayLike = 0.4,
) -> Steering:
    """Steer gamma in `utility_loss + gamma * fairness_loss`, to spend a budget and no more.

    It is a proportional-integral controller on log(gamma). With s the utility left above the
    floor, in budgets, each update adds `integral_gain * (s - 0.1)` and `proportional_gain` times
    the change in s. Utility lags behind gamma, which would overshoot without the second term.

    Utility and fairness are scalars of any sign, measured on validation data; higher is better.

    Args:
      max_utility_drop: the budget, in points: 1 lets utility fall by 0.01.
      initial_gamma: the weight until the first update. Too strong a start does lasting harm.
      gamma_range: the least and the greatest weight.

    >>> steering = steer(max_utility_drop=1.0)
    >>> state = steering.init({"w": 0.0}, utility=0.9, fairness=0.5)
    >>> state = steering.update(state, {"w": 1.0}, utility=0.895, fairness=0.6)
    >>> state = steering.update(state, {"w": 2.0}, utility=0.85, fairness=0.7)
    >>> float(state.best_params["w"]), bool(state.gamma < 0.1)
    (1.0, True)
    """
    if not isinstance(max_utility_drop, Array):  # An array may be traced, as over several budgets.
        check_number("max_utility_drop", max_utility_drop, unit=" points")
    if not isinstance(initial_gamma, Array) and not check_number("initial_gamma", initial_gamma):
        raise InputError("`initial_gamma` must be above 0, because updates multiply it.")
    budget = max_utility_drop / 100
    return Steering(budget, initial_gamma, gamma_range, integral_gain, proportional_gain)


def _scalar(name: str, value: ArrayLike) -> Array:
    """One type whatever is passed, as the carry of `lax.scan` needs."""
    array = jnp.asarray(value, jnp.float32)
    if array.ndim:
        raise InputError(f"`{name}` must be one number, but has shape {array.shape}. Pass a mean.")
    return array


def _choose(is_first: Array, first: Any, second: Any) -> Any:
    return jax.tree.map(lambda one, other: jnp.where(is_first, one, other), first, second)
