"""For recommenders: how alike peers' lists are, and a loss on embeddings that makes them so."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike
from jraph import GraphsTuple

from redress_jax.core.arrays import full_dot, map_rows, replicated, safe_divide
from redress_jax.core.losses import draw_negatives, ratio_to_chance
from redress_jax.core.oracles import Oracle, top_peers
from redress_jax.core.ranking import RankingInputs, check_inputs
from redress_jax.core.sharding import mappable
from redress_jax.core.similarity import unit_rows
from redress_jax.errors import InputError

# Whitening adds this share of the mean variance to every direction, so that it does not blow up
# those that hold only noise.
RIDGE = 0.1
# The squared distance at which a pair counts as half apart. As distances level off beyond it, the
# loss brings near peers together, who can share a list, and gives up on those who never will.
HALF_DISTANCE = 0.5


def overlap(
    lists: ArrayLike,
    oracle: Oracle | ArrayLike,
    *,
    k: int = 10,
    mask: ArrayLike | None = None,
    anchors: ArrayLike | None = None,
) -> Array:
    """For each person (or anchor), what their list shares with their peers' beyond chance.

        overlap_i = mean over peers j of |L_i ∩ L_j| / m  -  the same mean over all others

    It lies in [-1, 1], and higher is fairer. Offering everybody the same items raises both means,
    and so gives 0. A person's peers are those of the oracle's top k whose similarity is above 0,
    and somebody without any has 0. It has no gradient: train with `peer_loss`.

    Args:
      lists: whole numbers [n, m]: the m items that each person is offered, in any order. A negative
        number is an empty place, and an item that a list repeats counts once.
      oracle, k, mask, anchors: as in `fairness_loss`.

    >>> twins = [[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1], [0, 0, 1, 1]]
    >>> f"{overlap([[0, 1], [0, 1], [2, 3], [2, 3]], twins).mean():.2f}"
    '0.67'
    >>> overlap([[0, 1]] * 4, twins).tolist()
    [0.0, 0.0, 0.0, 0.0]
    """
    items = replicated(jnp.asarray(lists))
    if items.ndim != 2 or not items.shape[1] or not jnp.issubdtype(items.dtype, jnp.integer):
        raise InputError(
            f"`lists` must be item numbers [n, m], but is of type {items.dtype} and shape "
            f"{items.shape}. From scores, `jax.lax.top_k(scores, m)[1]` gives them."
        )
    inputs, k = check_inputs(jnp.zeros(len(items)), oracle, k, mask, None, anchors, name="lists")
    return _overlap(items, inputs, k)


@partial(jax.jit, static_argnums=2)
@mappable
def _overlap(items: Array, inputs: RankingInputs, k: int) -> Array:
    size, length = items.shape
    is_unmasked = inputs.eligible.includes(jnp.arange(size))
    items = jnp.sort(items, axis=1)
    is_repeat = jnp.pad(items[:, 1:] == items[:, :-1], ((0, 0), (1, 0)))
    is_offered = (items >= 0) & ~is_repeat & is_unmasked[:, None]
    # An empty place is moved behind every item, where no search for an item ends.
    no_item = jnp.iinfo(items.dtype).max
    everything = jnp.sort(jnp.where(is_offered, items, no_item), axis=None)
    offers = jnp.searchsorted(everything, items, "right") - jnp.searchsorted(everything, items)
    with_others = jnp.sum(offers - 1, axis=1, where=is_offered, dtype=jnp.float32)
    by_chance = with_others / jnp.maximum(is_unmasked.sum() - 1, 1)

    def shared_items(rows: Array, peers: Array) -> Array:
        is_same = items[rows][:, None, :, None] == items[peers][:, :, None, :]
        return jnp.sum(is_same.any(axis=3), axis=2, where=is_offered[rows][:, None, :])

    found = top_peers(inputs.oracle, inputs.rows, k, inputs.eligible)
    shared = map_rows(shared_items, k * length**2, inputs.rows, found.indices)
    is_peer = jnp.sign(found.scores)  # NaN carries through.
    beyond_chance = is_peer * (shared - by_chance[inputs.rows][:, None])
    per_peer = safe_divide(beyond_chance.sum(axis=1), is_peer.sum(axis=1))
    return inputs.finish(per_peer / length)


def peer_loss(
    outputs: ArrayLike | GraphsTuple,
    oracle: Oracle | ArrayLike,
    *,
    k: int = 10,
    mask: ArrayLike | None = None,
    anchors: ArrayLike | None = None,
) -> Array:
    """How far embeddings point from their peers', over how far they point from anybody's.

    With z_i the direction of embedding i after all are centred and whitened, two nodes are
    d_ij = |z_i - z_j|² / (|z_i - z_j|² + 1/2) apart. The loss is

        mean of d_ij over peers j  /  mean of d_ij over all other nodes j

    where both are also averaged over the nodes i that have a peer. Above 512 nodes, a fixed sample
    of 512 stands for all, so with a prepared oracle the cost is linear in n.

    0 is perfect, and 1 is no better than chance. Shifting, rotating or shrinking the embeddings
    does not change it, and equal embeddings give 1. Whitening takes away most of the gain from
    dropping the directions in which peers differ, which would narrow what a model offers.

    Args:
      outputs: embeddings [n, d], with d at least 2 and n well above d.
      oracle, k, mask, anchors: as in `fairness_loss`.

    >>> twins = [[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1], [0, 0, 1, 1]]
    >>> alike = peer_loss([[1, 0], [1, 0], [0, 1], [0, 1]], twins)
    >>> unlike = peer_loss([[1, 0], [0, 1], [1, 0], [0, 1]], twins)
    >>> f"{alike:.1f} {unlike:.1f}"
    '0.0 1.5'
    """
    inputs, k = check_inputs(outputs, oracle, k, mask, None, anchors)
    if inputs.outputs.shape[1] < 2:
        raise InputError("`peer_loss` needs embeddings [n, d]. For one score, use `peer_gap`.")
    return _peer_loss(inputs, k)


@partial(jax.jit, static_argnums=1)
@mappable
def _peer_loss(inputs: RankingInputs, k: int) -> Array:
    is_unmasked = inputs.eligible.includes(jnp.arange(len(inputs.outputs)))[:, None]
    count = jnp.maximum(is_unmasked.sum(), 1)
    directions = unit_rows(_whitened(inputs.finite_outputs(), is_unmasked, count))

    found = top_peers(inputs.oracle, inputs.rows, k, inputs.eligible)
    is_peer = jnp.sign(found.scores)  # NaN carries through.
    peers = is_peer.sum(axis=1)
    cosines = (directions[inputs.rows][:, None, :] * directions[found.indices]).sum(axis=2)
    to_peers = safe_divide((is_peer * _apart(cosines)).sum(axis=1), peers)

    others, stands_for = draw_negatives(jax.random.key(0), len(directions), inputs.eligible.mask)

    def to_others(rows: Array) -> Array:
        weights = inputs.eligible.allows(rows, others[None, :]) * stands_for[None, :]
        distances = _apart(full_dot(directions[rows], directions[others]))
        return safe_divide((weights * distances).sum(axis=1), weights.sum(axis=1))

    to_anyone = map_rows(to_others, 4 * len(others), inputs.rows)
    to_anyone = jnp.where(peers > 0, to_anyone, 0)
    return ratio_to_chance(inputs.finish(to_peers).sum(), to_anyone.sum())


def _apart(cosines: Array) -> Array:
    squared_distances = jnp.maximum(2 - 2 * cosines, 0)
    return squared_distances / (squared_distances + HALF_DISTANCE)


def _whitened(points: Array, is_unmasked: Array, count: Array) -> Array:
    """The points, centred and with about one variance in every direction. Masked ones are 0."""
    # The mean of equal numbers may round to another, so one of the points is taken away first.
    first = points[is_unmasked.argmax()]
    shifted = jnp.where(is_unmasked, points - first[None, :], 0)
    mean = shifted.sum(axis=0, keepdims=True) / count
    centred = jnp.where(is_unmasked, shifted - mean, 0)
    # The result does not depend on the scale, and at this one no square overflows or vanishes.
    largest = lax.stop_gradient(jnp.abs(centred).max())
    centred /= jnp.where(largest > 0, largest, 1)
    width = points.shape[1]
    covariance = full_dot(centred.T, centred.T) / count
    ridge = jnp.where(largest > 0, RIDGE * jnp.trace(covariance) / width, 1)
    factor = jnp.linalg.cholesky(covariance + ridge * jnp.eye(width))
    inverse = jax.scipy.linalg.solve_triangular(factor, jnp.eye(width), lower=True)
    return full_dot(centred, inverse)
