"""The one training step: the gradient of utility plus gamma times fairness, and an Optax update."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from redress_jax.core.losses import fairness_loss


class Losses(NamedTuple):
    """Both terms before the update, without gamma. At a gamma of 0, `fairness` is 0."""

    utility: Array
    fairness: Array


def make_step(
    forward: Callable[..., Any],
    utility: Callable[[Any, Any], ArrayLike],
    optimiser: optax.GradientTransformation,
    fairness: Callable[..., ArrayLike] | None = None,
    *,
    has_state: bool = False,
) -> Callable[..., tuple[Any, ...]]:
    """A jitted step that lowers `utility(outputs, batch) + gamma * fairness(outputs, oracle, key)`.

    Call it as `params, opt_state, losses = step(params, opt_state, batch, oracle, gamma, key)`.
    All six are traced, so a new gamma or a new batch of the same shapes compiles nothing. `batch`
    and `oracle` may be any pytrees. For a padded batch, pass `(oracle, mask)` as the oracle, and a
    `fairness` that hands the mask to the loss. A step at gamma 0 does not compute the term.

    Args:
      forward: `forward(params, batch, key)` gives the outputs, such as logits [n, d].
      utility: `utility(outputs, batch)` gives the scalar loss of the task.
      optimiser: any Optax optimiser. One that asks for the loss, as `optax.lbfgs` does, gets it.
      fairness: `fairness(outputs, oracle, key)` gives a scalar, as `plus_loss` does. It may leave
        out the key, as the default does, which is the paper's `fairness_loss`.
      has_state: whether the model has state that no gradient moves, such as a BatchNorm's. Then
        `forward(params, state, batch, key)` gives `(outputs, state)`, and the step takes and
        returns `state` right after `params`.

    Returns:
      The step. Its `losses` have the fields `utility` and `fairness`.

    Examples:
      >>> import jax.numpy as jnp, redress_jax as rj
      >>> features = jax.random.normal(jax.random.key(0), (20, 3))
      >>> optimiser, params = optax.sgd(0.1), jnp.ones((3, 2))
      >>> step = make_step(lambda w, x, key: x @ w, lambda y, x: (y**2).mean(), optimiser)
      >>> oracle, state = rj.cosine_oracle(features), optimiser.init(params)
      >>> params, state, losses = step(params, state, features, oracle, 1.0, jax.random.key(1))
      >>> params.shape, losses.fairness.shape
      ((3, 2), ())
    """
    term = taking_key(fairness_loss if fairness is None else fairness)
    update = optax.with_extra_args_support(optimiser).update

    def forward_with_state(params: Any, state: Any, batch: Any, key: Array) -> tuple[Any, Any]:
        if has_state:
            return forward(params, state, batch, key)
        return forward(params, batch, key), state

    def step_with_state(
        params: Any, state: Any, opt_state: Any, batch: Any, oracle: Any, gamma: Any, key: Array
    ) -> tuple[Any, Any, Any, Losses]:
        # Key 1 is left to a caller whose utility draws samples.
        for_model = jax.random.fold_in(key, 0)
        for_fairness = jax.random.fold_in(key, 2)

        def total(params: Any) -> tuple[Array, tuple[Losses, Any]]:
            outputs, new_state = forward_with_state(params, state, batch, for_model)
            unfairness = _unless_zero(gamma, lambda: term(outputs, oracle, for_fairness))
            losses = Losses(jnp.asarray(utility(outputs, batch)), unfairness)
            return losses.utility + gamma * losses.fairness, (losses, new_state)

        (value, (losses, new_state)), gradients = jax.value_and_grad(total, has_aux=True)(params)
        updates, opt_state = update(
            gradients,
            opt_state,
            params,
            value=value,
            grad=gradients,
            value_fn=lambda params: total(params)[0],
        )
        return optax.apply_updates(params, updates), new_state, opt_state, losses

    def step(
        params: Any, opt_state: Any, batch: Any, oracle: Any, gamma: ArrayLike, key: Array
    ) -> tuple[Any, Any, Losses]:
        params, _, opt_state, losses = step_with_state(
            params, None, opt_state, batch, oracle, gamma, key
        )
        return params, opt_state, losses

    return jax.jit(step_with_state) if has_state else jax.jit(step)


def taking_key(fairness: Callable[..., Any]) -> Callable[..., Any]:
    """A term as a function of the outputs, the oracle and a key, even if it draws nothing."""
    signature = inspect.signature(fairness)

    def takes(*arguments: str) -> bool:
        try:
            signature.bind(*arguments)
        except TypeError:
            return False
        return True

    if takes("outputs", "oracle", "key") or not takes("outputs", "oracle"):
        return fairness
    return _WithoutKey(fairness)


@dataclass(frozen=True)
class _WithoutKey:
    """Equal for one function, so that a step which has it as a static argument compiles once."""

    function: Callable[..., ArrayLike]

    def __call__(self, outputs: Any, oracle: Any, key: Array) -> ArrayLike:
        return self.function(outputs, oracle)


def _unless_zero(gamma: ArrayLike, compute: Callable[[], ArrayLike]) -> Array:
    """What `compute` gives, or at a gamma of 0 a zero that costs no time."""
    dtype = jnp.result_type(float)  # Both branches must have one type.
    return jax.lax.cond(
        _is_needed(jnp.asarray(gamma, dtype)) > 0,
        lambda: jnp.asarray(compute(), dtype),
        lambda: jnp.zeros((), dtype),
    )


@jax.custom_jvp
def _is_needed(gamma: Array) -> Array:
    return (gamma != 0).astype(gamma.dtype)


@_is_needed.defjvp
def _is_needed_for_a_derivative(primals: Any, tangents: Any) -> tuple[Array, Array]:
    """A step's derivative by gamma depends on the term, even at 0. Only that runs this rule."""
    (gamma,) = primals
    return jnp.ones_like(gamma), jnp.zeros_like(gamma)
