"""The one training step, which serves every task, backbone and method."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
import numpy as np
import optax
from jax import Array

from redress_jax.errors import TrainingError

# A pytree that maps the outputs and a random key to a scalar.
Loss = Callable[[Array, Array], Array]
# Told how many epochs were just finished.
Progress = Callable[[int], None]

# The host waits for the device only this often.
EPOCHS_PER_CHECK = 10


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Problem:
    """What to train: a model on a graph, for a utility loss."""

    model: nn.Module = field(metadata={"static": True})
    graph: jraph.GraphsTuple
    utility_loss: Loss
    learning_rate: float = 0.01
    weight_decay: float = 0.0  # added to the gradient before Adam
    second_moment_decay: float = 0.999

    def optimiser(self) -> optax.GradientTransformation:
        decay = optax.add_decayed_weights(self.weight_decay)
        return optax.chain(decay, optax.adam(self.learning_rate, b2=self.second_moment_decay))


class State(NamedTuple):
    params: Any
    optimiser: Any
    key: Array  # raw key data, so that a state is plain arrays that can be stored
    epoch: Array


class Losses(NamedTuple):
    utility: Array
    fairness: Array


@jax.jit
def init(problem: Problem, seed: int) -> State:
    for_weights, for_steps = jax.random.split(jax.random.key(seed))
    params = problem.model.init(for_weights, problem.graph)["params"]
    optimiser = problem.optimiser().init(params)
    return State(params, optimiser, jax.random.key_data(for_steps), jnp.zeros((), jnp.int32))


@jax.jit
def step(problem: Problem, state: State, term: Loss | None, gamma: float) -> tuple[State, Losses]:
    """One epoch of Adam on `utility + gamma * term`."""
    key = jax.random.fold_in(jax.random.wrap_key_data(state.key), state.epoch)
    for_model, for_utility, for_term = jax.random.split(key, 3)

    def objective(params: Any) -> tuple[Array, Losses]:
        outputs, sown = _apply_in_training(problem, params, for_model)
        utility = problem.utility_loss(outputs, for_utility) + sum(jax.tree.leaves(sown))
        fairness = jnp.zeros(()) if term is None else term(outputs, for_term)
        return utility + gamma * fairness, Losses(utility, fairness)

    gradients, losses = jax.grad(objective, has_aux=True)(state.params)
    updates, optimiser = problem.optimiser().update(gradients, state.optimiser, state.params)
    params = optax.apply_updates(state.params, updates)
    return State(params, optimiser, state.key, state.epoch + 1), losses


def advance(
    problem: Problem,
    state: State,
    epochs: int,
    term: Loss | None = None,
    gamma: float = 1.0,
    progress: Progress | None = None,
) -> State:
    """The state `epochs` later. Training stops with an error once a loss is not finite."""
    for done in range(0, epochs, EPOCHS_PER_CHECK):
        count, history = min(EPOCHS_PER_CHECK, epochs - done), []
        for _ in range(count):
            state, losses = step(problem, state, term, float(gamma))
            history.append(losses)
        is_finite = np.isfinite(jax.device_get(history)).all(axis=1)
        if not is_finite.all():
            raise TrainingError(
                f"Training stopped at epoch {int(state.epoch) - count + is_finite.argmin() + 1}: "
                "the loss is NaN or infinite. Check the features for extreme values, or use a "
                "smaller gamma or alpha."
            )
        if progress:
            progress(count)
    return state


@jax.jit
def predict(problem: Problem, params: Any) -> Array:
    """The outputs, with dropout off and a variational model at its mean."""
    return problem.model.apply({"params": params}, problem.graph)  # type: ignore[return-value]


@jax.jit
def sample(problem: Problem, params: Any, seed: int) -> Array:
    """The outputs as training sees them."""
    return _apply_in_training(problem, params, jax.random.key(seed))[0]


def _apply_in_training(problem: Problem, params: Any, key: Array) -> Any:
    return problem.model.apply(
        {"params": params}, problem.graph, True, rngs={"noise": key}, mutable="penalties"
    )
