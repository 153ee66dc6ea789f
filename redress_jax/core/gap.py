"""The peer-gap ratio: fairness for a single score, which no rescaling can game."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from redress_jax.core.oracles import Oracle, peers
from redress_jax.core.ranking import Request, check_request
from redress_jax.errors import InputError


def peer_gap(
    scores: ArrayLike,
    oracle: Oracle | ArrayLike,
    *,
    k: int = 10,
    mask: ArrayLike | None = None,
    segments: ArrayLike | None = None,
    anchors: ArrayLike | None = None,
) -> Array:
    """The peer-gap ratio of one score per node: 1 is no better than chance, and lower is fairer.

    It is the mean absolute difference between nodes and their peers, over that between those nodes
    and all others. A node's peers are those of the oracle's top k whose similarity is above 0;
    nodes without any are left out. The ratio is differentiable, does not change when the scores
    are shifted or scaled, and is NaN for constant scores. `scores` is [n] or [n, 1], and the other
    arguments are those of `fairness_loss`.

    >>> twins = [[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1], [0, 0, 1, 1]]
    >>> f"{peer_gap([0.1, 0.2, 0.8, 0.9], twins):.2f}"
    '0.20'
    """
    request, k = check_request(scores, oracle, k, mask, segments, anchors)
    if request.outputs.shape[1] != 1:
        raise InputError(
            f"`scores` must be one number per node, but has shape {request.outputs.shape}. "
            "For two classes, pass the probability of one of them."
        )
    return gap_ratio(request, k)


@partial(jax.jit, static_argnums=1)
def gap_ratio(request: Request, k: int) -> Array:
    scores = request.finite_outputs()[:, 0]
    found = peers(request.oracle, request.rows, k, request.pool)
    weights = jnp.sign(found.scores)
    counts = weights.sum(axis=1)
    gaps = jnp.abs(scores[request.rows][:, None] - scores[found.indices])
    to_peers = (weights * gaps).sum(axis=1) / jnp.maximum(counts, 1)
    to_anyone = jnp.where(counts > 0, _mean_distances(scores, request)[request.rows], 0)
    return request.finish(to_peers).sum() / to_anyone.sum()


def _mean_distances(scores: Array, request: Request) -> Array:
    """Each node's mean absolute difference to the others in its pool, by sorting."""
    mask, segments = request.pool
    size = len(scores)
    places = jnp.arange(size)
    keys = [key for key in (segments, mask) if key is not None]
    order = jnp.lexsort([lax.stop_gradient(scores), *keys])
    starts = places == 0
    for key in keys:
        starts |= key[order] != jnp.roll(key[order], 1)
    first = lax.cummax(jnp.where(starts, places, 0))
    last = lax.cummin(jnp.where(jnp.roll(starts, -1), places, size - 1), reverse=True)
    # Summing steps between neighbours in the order, not the scores, avoids cancellation.
    steps = jnp.where(starts, 0, jnp.diff(scores[order], prepend=0))
    up = jnp.cumsum(steps * (places - first))
    down = jnp.cumsum(steps * (last - places + 1))
    totals = (up - up[first]) + (down[last] - down)
    return jnp.zeros_like(scores).at[order].set(totals / jnp.maximum(last - first, 1))
