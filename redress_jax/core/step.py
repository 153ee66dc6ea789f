"""The one training step: the gradient of utility plus gamma times fairness, and an Optax update."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import optax
from jax import Array
from jax.typing import ArrayLike

from redress_jax.core.losses import fairness_loss


class Losses(NamedTuple):
    """Both terms before the update, without gamma."""

    utility: Array
    fairness: Array


def make_step(
    forward: Callable[[Any, Any, Array], Any],
    utility: Callable[[Any, Any], ArrayLike],
    optimiser: optax.GradientTransformation,
    fairness: Callable[[Any, Any, Array], ArrayLike] | None = None,
) -> Callable[..., tuple[Any, Any, Losses]]:
    """A jitted step that lowers `utility(outputs, batch) + gamma * fairness(outputs, oracle, key)`.

    Call it as `params, opt_state, losses = step(params, opt_state, batch, oracle, gamma, key)`.
    All six are traced, so a new gamma or a new batch of the same shapes compiles nothing. `batch`
    and `oracle` may be any pytrees. For a padded batch, pass `(oracle, mask)` as the oracle, and a
    `fairness` that hands the mask to the loss.

    Args:
      forward: `forward(params, batch, key)` gives the outputs, such as logits [n, d].
      utility: `utility(outputs, batch)` gives the scalar loss of the task.
      optimiser: any Optax optimiser.
      fairness: `fairness(outputs, oracle, key)` gives a scalar, as `plus_loss` does. The default
        is the paper's loss, `fairness_loss`.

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

    @jax.jit
    def step(
        params: Any, opt_state: Any, batch: Any, oracle: Any, gamma: ArrayLike, key: Array
    ) -> tuple[Any, Any, Losses]:
        # Key 1 is left to a caller whose utility draws samples.
        for_model, for_fairness = jax.random.fold_in(key, 0), jax.random.fold_in(key, 2)

        def total(params: Any) -> tuple[Array, Losses]:
            outputs = forward(params, batch, for_model)
            if fairness is None:
                unfairness: Any = fairness_loss(outputs, oracle)
            else:
                unfairness = fairness(outputs, oracle, for_fairness)
            losses = Losses(jax.numpy.asarray(utility(outputs, batch)), unfairness)
            return losses.utility + gamma * losses.fairness, losses

        gradients, losses = jax.grad(total, has_aux=True)(params)
        updates, opt_state = optimiser.update(gradients, opt_state, params)
        return optax.apply_updates(params, updates), opt_state, losses

    return step
