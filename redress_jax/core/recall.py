"""The recall term: it pulls each node's true peers into its list, from wherever they are."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from redress_jax.core.arrays import map_rows, softplus
from redress_jax.core.gains import discounted_gains, share
from redress_jax.core.oracles import Oracle, peers
from redress_jax.core.ranking import Request, check_request

RIVALS = 512


def recall_loss(
    outputs: ArrayLike,
    oracle: Oracle | ArrayLike,
    key: Array,
    *,
    k: int = 10,
    alpha: ArrayLike = 40.0,
    reduction: str = "mean",
    output_similarity: str = "cosine",
    mask: ArrayLike | None = None,
    segments: ArrayLike | None = None,
    anchors: ArrayLike | None = None,
) -> Array:
    """A loss that falls as each node's true peers come closer to it than other nodes are.

    `fairness_loss` only reorders the nodes that are already nearest. Here each of the oracle's top
    k for node i, j, adds softplus(log sum_q exp(alpha ŝ_iq) - alpha ŝ_ij), weighted by j's share of
    the ideal DCG. The sum runs over all other nodes q. Above 512 nodes it is estimated from 512
    that `key` draws, so with a prepared oracle the cost is linear in n. The other arguments are
    those of `fairness_loss`.

    >>> truth = [[1, 0.1, 0.9], [0.1, 1, 0.5], [0.9, 0.5, 1]]
    >>> key = jax.random.key(0)
    >>> unfair = recall_loss([[1, 0], [1, 1], [0, 1]], truth, key, k=1)
    >>> fair = recall_loss([[1, 0], [0, 1], [2, 1]], truth, key, k=1)
    >>> bool(fair < unfair)
    True
    """
    request, k = check_request(outputs, oracle, k, mask, segments, anchors)
    return contrast_loss(request, key, alpha, k, reduction, output_similarity)


@partial(jax.jit, static_argnums=(3, 4, 5))
def contrast_loss(
    request: Request, key: Array, alpha: ArrayLike, k: int, reduction: str, similarity: str
) -> Array:
    space = request.space(similarity)
    rivals, stands_for = _draw_rivals(key, len(request.outputs), request.pool.mask)

    def rivalry(rows: Array) -> Array:
        # Finite, so that a node without rivals has a loss and a gradient of 0.
        counts = request.pool.allows(rows, rivals[None, :]) & (stands_for[None, :] > 0)
        logits = jnp.where(counts, alpha * space.block(rows, rivals), -1e30)
        top = lax.stop_gradient(logits.max(axis=1))
        total = jnp.dot(jnp.exp(logits - top[:, None]), stands_for, precision="highest")
        return (top + jnp.log(total))[:, None]

    found = peers(request.oracle, request.rows, k, request.pool)
    gains = discounted_gains(found.scores)
    margins = map_rows(rivalry, 4 * len(rivals), request.rows)
    margins -= alpha * space.pairs(request.rows, found.indices)
    losses = share((gains * softplus(margins)).sum(axis=1), gains.sum(axis=1))
    return request.reduce(losses, reduction)


def _draw_rivals(key: Array, size: int, mask: Array | None) -> tuple[Array, Array]:
    """One node from each of up to `RIVALS` runs of unmasked nodes, and the length of its run."""
    count = min(RIVALS, size)
    active = size if mask is None else mask.sum()
    steps = jnp.arange(count + 1)
    bounds = steps * (active // count) + steps * (active % count) // count
    drawn = jax.random.randint(key, (count,), bounds[:-1], bounds[1:])
    if mask is not None:
        drawn = jnp.minimum(jnp.searchsorted(jnp.cumsum(mask), drawn + 1), size - 1)
    return drawn, jnp.diff(bounds)
