"""A model, its objective and its state as pytrees, and running `make_step` on them.

Whatever varies between fits is an argument of the jitted functions, so like fits compile once.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.tree_util import Partial

from redress_jax.core.step import Losses, make_step
from redress_jax.errors import TrainingError
from redress_jax.training.devices import replicate

Loss = Callable[[Array, Array], Array]
"""A pytree that maps the outputs and a random key to a scalar."""


class Trainable(Protocol):
    """Anything hashable that has parameters. Equal models share their compiled steps.

    One with other state keeps it among the parameters, and has `state_after` as `Network` does.
    """

    def init(self, key: Array, inputs: Any) -> Any: ...

    def apply(self, params: Any, inputs: Any, key: Array | None = None) -> tuple[Array, Any]:
        """The outputs, and a penalty to add to the loss. Only training passes a `key`."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Problem:
    """A model with the inputs that it is trained on."""

    model: Trainable = field(metadata={"static": True})
    inputs: Any

    def outputs(self, params: Any, key: Array | None = None) -> np.ndarray:
        """With dropout off and a variational model at its mean, unless there is a `key`."""
        return jax.device_get(_outputs(self, replicate(params), key))


def adam(
    rate: Array, weight_decay: float = 0.0, second_moment_decay: float = 0.999
) -> optax.GradientTransformation:
    """With the decay added to the gradient, as in the paper. That is not AdamW."""
    decay = optax.add_decayed_weights(weight_decay)
    return optax.chain(decay, optax.adam(rate, b2=second_moment_decay))


class Objective(NamedTuple):
    """Training minimises `loss + gamma * term`. Either may be absent."""

    loss: Loss | None
    term: Loss | None = None
    # From a learning rate to any Optax optimiser. Its other arguments are traced, as the rate is,
    # so that new values compile nothing.
    optimiser: Partial = Partial(adam)


class State(NamedTuple):
    params: Any
    optimiser: Any
    key: Array  # raw key data, so that a state is plain arrays that can be stored
    epoch: Array


# It runs once, and optimising its random numbers would take a second.
@partial(jax.jit, compiler_options={"xla_backend_optimization_level": 1})
def initial_state(problem: Problem, optimiser: Partial, seed: int) -> State:
    for_weights, for_steps = jax.random.split(jax.random.key(seed))
    params = problem.model.init(for_weights, problem.inputs)
    epoch = jnp.zeros((), jnp.int32)
    return State(params, optimiser(0.0).init(params), jax.random.key_data(for_steps), epoch)


@jax.jit
def restarted(state: State, optimiser: Partial, params: Any) -> State:
    """The state at other `params`, with an optimiser that remembers nothing."""
    return state._replace(params=params, optimiser=optimiser(0.0).init(params))


@jax.jit
def step(
    problem: Problem, objective: Objective, state: State, rate: float, gamma: float
) -> tuple[State, Losses]:
    """One epoch."""
    key = jax.random.fold_in(jax.random.wrap_key_data(state.key), state.epoch)
    loss, term, optimiser = objective

    def utility(forwarded: tuple[Array, Array], inputs: Any) -> Array:
        outputs, penalty = forwarded
        return penalty + (0.0 if loss is None else loss(outputs, jax.random.fold_in(key, 1)))

    def fairness(forwarded: tuple[Array, Array], term: Loss | None, key: Array) -> Array:
        return jnp.zeros(()) if term is None else term(forwarded[0], key)

    update = make_step(problem.model.apply, utility, optimiser(rate), fairness)
    params, moments, losses = update(
        state.params, state.optimiser, problem.inputs, term, gamma, key
    )
    state_after = getattr(problem.model, "state_after", None)
    if state_after:
        # This is the step's own forward pass, with its key, so the compiler does it once.
        params |= state_after(state.params, problem.inputs, jax.random.fold_in(key, 0))
    return State(params, moments, state.key, state.epoch + 1), losses


def advance(
    problem: Problem, objective: Objective, state: State, epochs: int, rate: float, gamma: float
) -> State:
    """The state `epochs` later. The host waits once, to check that every loss was finite."""
    state, rate, gamma = replicate((state, np.float32(rate), np.float32(gamma)))
    history = []
    for _ in range(epochs):
        state, losses = step(problem, objective, state, rate, gamma)
        history.append(losses)
    is_finite = np.isfinite(jax.device_get(history)).all(axis=1)
    if not is_finite.all():
        first_epoch = jax.device_get(state.epoch) - epochs + 1
        raise TrainingError(
            f"Training stopped at epoch {first_epoch + is_finite.argmin()}: "
            "the loss is NaN or infinite. Check the features for extreme values, or use a "
            "smaller gamma or alpha."
        )
    return state


@jax.jit
def _outputs(problem: Problem, params: Any, key: Array | None) -> Array:
    return problem.model.apply(params, problem.inputs, key)[0]
