"""The fairness losses: the paper's ranking loss, the recall term, and `plus`, which adds them."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike
from jraph import GraphsTuple

from redress_jax.core.arrays import map_rows, safe_divide, softplus
from redress_jax.core.gains import METRICS, NDCG, Metric, differences, discounted_gains
from redress_jax.core.metrics import ideal_dcg, mean_gaps
from redress_jax.core.oracles import Oracle, is_prepared, top_peers
from redress_jax.core.ranking import RankingInputs, check_inputs, predicted_lists
from redress_jax.core.search.lists import Neighbors
from redress_jax.core.sharding import mappable
from redress_jax.core.similarity import unit_rows
from redress_jax.errors import InputError

NEGATIVES = 512  # A sample of this size keeps the recall term linear in n.
PAIR_ARRAYS = 16  # A block of lists leaves space in the cache for so many arrays of their pairs.
ARRAYS_PER_ROW = 4  # that the recall term and its gradient hold at once, each as long as the sample
# An unprepared oracle is searched for every anchor of every step, so `plus` draws only so many.
SEARCHED_ANCHORS = 256
SEARCHED_SCORE_ANCHORS = 2048
# A ratio's gradient divides by the square of the outputs' spread, which float32 must hold.
LEAST_SPREAD = 1e-15


def fairness_loss(
    outputs: ArrayLike | GraphsTuple,
    oracle: Oracle | ArrayLike,
    *,
    k: int = 10,
    alpha: ArrayLike = 10.0,
    metric: str = "ndcg",
    reduction: str = "mean",
    output_similarity: str = "cosine",
    mask: ArrayLike | None = None,
    segments: ArrayLike | None = None,
    anchors: ArrayLike | None = None,
    approximate: bool = False,
) -> Array:
    """The REDRESS loss, which falls as each node's nearest outputs come into the oracle's order.

    Among the k nodes whose outputs are most similar to node i's, each pair where the oracle puts j
    before m adds softplus(-alpha (ŝ_ij - ŝ_im)) |Δz|. Here ŝ is the outputs' similarity, and Δz the
    change in i's metric if j and m swapped places. Only ŝ carries a gradient.

    Args:
      outputs: [n, d] logits or embeddings, or a graph with such nodes; [n] is allowed under
        Euclidean similarity. A NaN or infinity in an unmasked row makes the result NaN.
      oracle: an oracle, best prepared, or a plain [n, n] array of similarities in [0, 1].
      k: the length of each list. With fewer than k other nodes, all of them are listed. Each node
        settles ties in a fixed random order, which favours no row.
      alpha: the steepness of the pairwise sigmoid.
      metric: "ndcg" or "err", for Δz.
      reduction: "mean" over the nodes that rank (0 if none), "sum", or "none".
      output_similarity: "cosine" for (cos + 1) / 2, or "euclidean" for 1 / (1 + distance).
      mask: boolean [n]. Nodes marked False neither rank nor are ranked, and score 0.
      segments: integer [n]. Nodes rank only within their segment, such as a graph of a batch.
      anchors: indices of the nodes that rank; all nodes are still ranked. Random anchors give an
        unbiased estimate of the mean, in time linear in n.
      approximate: shortlist the nearest outputs in bfloat16 through `jax.lax.approx_max_k`, and
        score them again in float32. It is meant for a TPU, is slower on a CPU, and is static.

    Returns:
      A scalar, or one value per node (or anchor) for `reduction="none"`.

    >>> truth = [[1, 0.1, 0.9], [0.1, 1, 0.5], [0.9, 0.5, 1]]
    >>> unfair = fairness_loss([[1, 0], [1, 1], [0, 1]], truth)
    >>> fair = fairness_loss([[1, 0], [0, 1], [2, 1]], truth)
    >>> bool(fair < unfair)
    True
    """
    if metric not in METRICS:
        raise InputError(f"`metric` must be 'ndcg' or 'err', not {metric!r}.")
    chosen = METRICS[metric]
    inputs, k = check_inputs(
        outputs, oracle, k, mask, segments, anchors, needs_peers=chosen.is_normalised
    )
    return ranking_loss(inputs, alpha, k, chosen, reduction, output_similarity, approximate)


@partial(jax.jit, static_argnums=(2, 3, 4, 5, 6))
@mappable
def ranking_loss(
    inputs: RankingInputs,
    alpha: ArrayLike,
    k: int,
    metric: Metric,
    reduction: str,
    similarity: str,
    approximate: bool = False,
) -> Array:
    """`fairness_loss` of checked arguments."""
    space = inputs.space(similarity)
    lists = predicted_lists(inputs, space, k, is_repeated=True, approximate=approximate)
    logits = jnp.asarray(alpha) * space.pairs(inputs.rows, lists.indices)
    losses = _list_losses(metric, logits, lists)
    if metric.is_normalised:
        losses = safe_divide(losses, ideal_dcg(inputs, k))
    return inputs.reduce(losses, reduction)


def _losses_and_slopes(metric: Metric, logits: Array, lists: Neighbors) -> tuple[Array, Array]:
    """Each list's loss [rows], summed over its pairs, and its slopes by the logits [rows, k]."""

    def one_block(logits: Array, lists: Neighbors) -> tuple[Array, Array]:
        # A NaN of the oracle fails the comparison, and so reaches the loss.
        a_is_not_first = differences(lists.scores) <= 0  # [a, b, rows]
        b_is_absent = ~lists.valid.T[None, :, :]
        weights = jnp.where(a_is_not_first | b_is_absent, 0, metric.swaps(lists.scores))
        errors = -differences(logits)
        losses = (weights * softplus(errors)).sum(axis=(0, 1))
        pair_slopes = weights * jax.nn.sigmoid(errors)
        slopes = pair_slopes.sum(axis=0) - pair_slopes.sum(axis=1)
        return losses, slopes.T

    k = logits.shape[1]
    return map_rows(one_block, PAIR_ARRAYS * k * k, logits, lists)


# Automatic differentiation would go through all pairs a second time, and take longer to compile.
@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _list_losses(metric: Metric, logits: Array, lists: Neighbors) -> Array:
    losses, _ = _losses_and_slopes(metric, logits, lists)
    return losses


@_list_losses.defjvp
def _list_losses_jvp(metric: Metric, primals: Any, tangents: Any) -> tuple[Array, Array]:
    losses, slopes = _losses_and_slopes(metric, *primals)
    logit_tangents, _ = tangents
    return losses, (slopes * logit_tangents).sum(axis=1)


def recall_loss(
    outputs: ArrayLike | GraphsTuple,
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
    inputs, k = check_inputs(outputs, oracle, k, mask, segments, anchors)
    return recall_term(inputs, key, alpha, k, reduction, output_similarity)


@partial(jax.jit, static_argnums=(3, 4, 5))
@mappable
def recall_term(
    inputs: RankingInputs, key: Array, alpha: ArrayLike, k: int, reduction: str, similarity: str
) -> Array:
    """`recall_loss` of checked arguments."""
    space = inputs.space(similarity)
    negatives, weights = draw_negatives(key, len(inputs.outputs), inputs.eligible.mask)

    def log_partition(rows: Array) -> Array:
        is_negative = inputs.eligible.allows(rows, negatives[None, :]) & (weights[None, :] > 0)
        # With -inf, a node that has no negatives would get NaN instead of a loss of 0.
        logits = jnp.where(is_negative, alpha * space.block(rows, negatives), -1e30)
        top = lax.stop_gradient(logits.max(axis=1))
        total = jnp.dot(jnp.exp(logits - top[:, None]), weights, precision="highest")
        return (top + jnp.log(total))[:, None]

    found = top_peers(inputs.oracle, inputs.rows, k, inputs.eligible)
    gains = discounted_gains(found.scores)
    margins = map_rows(log_partition, ARRAYS_PER_ROW * len(negatives), inputs.rows)
    margins -= alpha * space.pairs(inputs.rows, found.indices)
    losses = safe_divide((gains * softplus(margins)).sum(axis=1), gains.sum(axis=1))
    return inputs.reduce(losses, reduction)


def draw_negatives(key: Array, size: int, mask: Array | None) -> tuple[Array, Array]:
    """A stratified sample: one node from each run of unmasked nodes, weighted by its length."""
    count = min(NEGATIVES, size)
    active = size if mask is None else mask.sum()
    steps = jnp.arange(count + 1)
    # This is steps * active // count, in a form that cannot overflow 32 bits.
    bounds = steps * (active // count) + steps * (active % count) // count
    drawn = jax.random.randint(key, (count,), bounds[:-1], bounds[1:])
    return _nth_unmasked(drawn, mask), jnp.diff(bounds)


def _nth_unmasked(numbers: Array, mask: Array | None) -> Array:
    """The indices of the nodes that have these `numbers` when only unmasked nodes are counted."""
    if mask is None:
        return numbers
    return jnp.minimum(jnp.searchsorted(jnp.cumsum(mask), numbers + 1), len(mask) - 1)


class PlusWeights(NamedTuple):
    """How the losses are combined. The defaults were chosen on the benchmark's validation data.

    Near outputs' similarities differ by hundredths, which these alphas make a clear preference.
    The paper's loss needs a search for each anchor, so it has far fewer than the recall term.
    """

    recall_alpha: float = 80.0
    recall_anchors: int | None = 2048  # None for everybody
    pair_alpha: float = 80.0
    pair_anchors: int = 64
    pair_weight: float = 1.0
    agreement_weight: float = 0.0  # only for the logits of classes
    approximate: bool = False  # the search of the paper's loss


FOR_LOGITS = PlusWeights(agreement_weight=8.0)
SHARPNESS = 3.0  # on standardised logits. It makes the likeliest class dominate, but not alone.


def plus_loss(
    outputs: ArrayLike | GraphsTuple,
    oracle: Oracle | ArrayLike,
    key: Array,
    *,
    k: int = 10,
    mask: ArrayLike | None = None,
    segments: ArrayLike | None = None,
    logits: bool = False,
    approximate: bool = False,
) -> Array:
    """The fairness loss of `plus`, to be weighted by the gamma of `steer`. It is linear in n.

    For outputs [n, d] it is `recall_loss` on 2,048 random anchors plus `fairness_loss` on 64, both
    at alpha 80. For one score per node it is `peer_gap`; with two classes, pass the probability of
    one. Pass a fresh `key` at each step. With `logits=True` the outputs are those of classes, and
    the probability that peers get different classes is added, since closer logits alone can lower
    agreement. The other arguments are those of `fairness_loss`.

    >>> truth = [[1, 0.1, 0.9], [0.1, 1, 0.5], [0.9, 0.5, 1]]
    >>> key = jax.random.key(0)
    >>> unfair = plus_loss([[1, 0], [1, 1], [0, 1]], truth, key, k=1)
    >>> fair = plus_loss([[1, 0], [0, 1], [2, 1]], truth, key, k=1)
    >>> bool(fair < unfair)
    True
    """
    inputs, k = check_inputs(outputs, oracle, k, mask, segments)
    weights = (FOR_LOGITS if logits else PlusWeights())._replace(approximate=approximate)
    return combined_loss(inputs, key, k, NDCG, weights)


@partial(jax.jit, static_argnums=(2, 3, 4))
@mappable
def combined_loss(
    inputs: RankingInputs, key: Array, k: int, metric: Metric, weights: PlusWeights
) -> Array:
    """`plus_loss` of checked arguments."""
    has_prepared_peers = is_prepared(inputs.oracle, k)
    if inputs.outputs.shape[1] == 1:
        count = None if has_prepared_peers else SEARCHED_SCORE_ANCHORS
        to_peers, to_anyone = mean_gaps(draw_anchors(inputs, key, count), k)
        return ratio_to_chance(to_peers, to_anyone)
    for_recall, for_negatives, for_pairs = jax.random.split(key, 3)
    count = weights.recall_anchors if has_prepared_peers else SEARCHED_ANCHORS
    recalled = draw_anchors(inputs, for_recall, count)
    paired = draw_anchors(inputs, for_pairs, weights.pair_anchors)
    recall = recall_term(recalled, for_negatives, weights.recall_alpha, k, "mean", "cosine")
    pairs = ranking_loss(
        paired, weights.pair_alpha, k, metric, "mean", "cosine", weights.approximate
    )
    disagreement = _soft_disagreement(recalled, k) if weights.agreement_weight else 0
    return recall + weights.pair_weight * pairs + weights.agreement_weight * disagreement


def ratio_to_chance(among_peers: Array, among_anyone: Array) -> Array:
    """Their ratio as a loss. Where all outputs are equal, as at zero weights, it is 1 and flat."""
    is_constant = among_anyone < LEAST_SPREAD
    ratio = among_peers / jnp.where(is_constant, 1, among_anyone)
    # This adds nothing, unless the input was unusable and the result must be NaN.
    return jnp.where(is_constant, 1 + 0 * among_peers, ratio)


def _soft_disagreement(inputs: RankingInputs, k: int) -> Array:
    """The probability that a node and one of its peers draw different classes.

    Each node's logits are standardised first, so that changing their scale gains nothing.
    """
    logits = inputs.finite_outputs()
    standard = unit_rows(logits - logits.mean(axis=1, keepdims=True)) * logits.shape[1] ** 0.5
    softened = jax.nn.softmax(SHARPNESS * standard)
    found = top_peers(inputs.oracle, inputs.rows, k, inputs.eligible)
    differs = 1 - (softened[inputs.rows][:, None, :] * softened[found.indices]).sum(axis=2)
    is_peer = found.scores > 0
    per_node = safe_divide(differs.sum(axis=1, where=is_peer), is_peer.sum(axis=1))
    return inputs.reduce(per_node, "mean")


def draw_anchors(inputs: RankingInputs, key: Array, count: int | None) -> RankingInputs:
    """The inputs with only `count` rows that rank, drawn with replacement from the unmasked ones.

    The rows of `inputs` must be the first nodes, in order.
    """
    size = len(inputs.rows)
    mask = inputs.eligible.mask
    if count is None or count >= size:
        return inputs
    drawn = jax.random.randint(key, (count,), 0, size if mask is None else mask.sum(), jnp.int32)
    return inputs._replace(rows=_nth_unmasked(drawn, mask))
