"""The loss of `plus`: the recall term and the paper's loss, each on a random batch of anchors."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from redress_jax.core.gains import NDCG, Metric, share
from redress_jax.core.gap import gap_ratio
from redress_jax.core.losses import ranking_loss
from redress_jax.core.oracles import Oracle, is_prepared, peers
from redress_jax.core.ranking import Request, check_request
from redress_jax.core.recall import contrast_loss
from redress_jax.core.similarity import unit_rows

# An unprepared oracle is searched for every anchor of every step, which then sets the cost.
SEARCHED_ANCHORS, SEARCHED_SCORE_ANCHORS = 256, 2048
SHARPNESS = 3.0


class PlusWeights(NamedTuple):
    """How the losses are combined. The defaults suit training a model."""

    recall_alpha: float = 80.0
    recall_anchors: int | None = 2048  # None for everybody
    pair_alpha: float = 80.0
    pair_anchors: int = 64
    pair_weight: float = 1.0
    agreement_weight: float = 0.0  # only for the logits of classes


FOR_LOGITS = PlusWeights(agreement_weight=8.0)


def plus_loss(
    outputs: ArrayLike,
    oracle: Oracle | ArrayLike,
    key: Array,
    *,
    k: int = 10,
    mask: ArrayLike | None = None,
    segments: ArrayLike | None = None,
    logits: bool = False,
) -> Array:
    """The fairness loss of `plus`, to be weighted by the gamma of `steer`. It is linear in n.

    For outputs [n, d] it is `recall_loss` on 2,048 random anchors plus `fairness_loss` on 64, both
    at alpha 80. For one score per node it is `peer_gap`; with two classes, pass the probability of
    one. Pass a fresh `key` at each step. With `logits=True` the outputs are those of classes, and
    the chance that peers get different ones is added: closer logits alone can lower agreement.
    The other arguments are those of `fairness_loss`.

    >>> truth = [[1, 0.1, 0.9], [0.1, 1, 0.5], [0.9, 0.5, 1]]
    >>> key = jax.random.key(0)
    >>> unfair = plus_loss([[1, 0], [1, 1], [0, 1]], truth, key, k=1)
    >>> fair = plus_loss([[1, 0], [0, 1], [2, 1]], truth, key, k=1)
    >>> bool(fair < unfair)
    True
    """
    request, k = check_request(outputs, oracle, k, mask, segments)
    return combined_loss(request, key, k, NDCG, FOR_LOGITS if logits else PlusWeights())


@partial(jax.jit, static_argnums=(2, 3, 4))
def combined_loss(
    request: Request, key: Array, k: int, metric: Metric, weights: PlusWeights
) -> Array:
    has_peers = is_prepared(request.oracle, k)
    if request.outputs.shape[1] == 1:
        return gap_ratio(
            draw_anchors(request, key, None if has_peers else SEARCHED_SCORE_ANCHORS), k
        )
    for_recall, for_rivals, for_pairs = jax.random.split(key, 3)
    count = weights.recall_anchors if has_peers else SEARCHED_ANCHORS
    recalled = draw_anchors(request, for_recall, count)
    paired = draw_anchors(request, for_pairs, weights.pair_anchors)
    recall = contrast_loss(recalled, for_rivals, weights.recall_alpha, k, "mean", "cosine")
    pairs = ranking_loss(paired, weights.pair_alpha, k, metric, "mean", "cosine")
    disagreement = _soft_disagreement(recalled, k) if weights.agreement_weight else 0
    return recall + weights.pair_weight * pairs + weights.agreement_weight * disagreement


def _soft_disagreement(request: Request, k: int) -> Array:
    """The chance that a node and one of its peers draw different classes.

    Each node's logits are standardised first, so that growing less sure of anybody gains nothing.
    """
    logits = request.finite_outputs()
    standard = unit_rows(logits - logits.mean(axis=1, keepdims=True)) * logits.shape[1] ** 0.5
    chances = jax.nn.softmax(SHARPNESS * standard)
    found = peers(request.oracle, request.rows, k, request.pool)
    differs = 1 - (chances[request.rows][:, None, :] * chances[found.indices]).sum(axis=2)
    is_peer = found.scores > 0
    return request.reduce(share((differs * is_peer).sum(axis=1), is_peer.sum(axis=1)), "mean")


def draw_anchors(request: Request, key: Array, count: int | None) -> Request:
    """The request with `count` independent unmasked ones of its rows, which are the first nodes."""
    size, mask = len(request.rows), request.pool.mask
    if count is None or count >= size:
        return request
    drawn = jax.random.randint(key, (count,), 0, size if mask is None else mask.sum(), jnp.int32)
    if mask is not None:
        drawn = jnp.minimum(jnp.searchsorted(jnp.cumsum(mask), drawn + 1), size - 1)
    return request._replace(rows=drawn)
