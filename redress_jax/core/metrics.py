"""The fairness metrics: NDCG@k and ERR@k of outputs, and the peer-gap ratio of a single score."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike
from jraph import GraphsTuple

from redress_jax.core.arrays import safe_divide
from redress_jax.core.gains import ERR, NDCG, Metric, dcg
from redress_jax.core.oracles import Oracle, top_peers
from redress_jax.core.ranking import RankingInputs, check_inputs, predicted_lists
from redress_jax.core.sharding import mappable
from redress_jax.errors import InputError


def ndcg(
    outputs: ArrayLike | GraphsTuple,
    oracle: Oracle | ArrayLike,
    *,
    k: int = 10,
    output_similarity: str = "cosine",
    mask: ArrayLike | None = None,
    segments: ArrayLike | None = None,
    anchors: ArrayLike | None = None,
) -> Array:
    """NDCG@k of each node (or anchor), in [0, 1]; higher is fairer.

    The DCG of a list is the sum over ranks p of (2^(10 s) - 1) / log2(p + 1), where s is the
    oracle's similarity. NDCG divides that of the k nodes with the most similar outputs by that of
    the oracle's own top k, and is 0 if that is 0. The arguments are those of `fairness_loss`.

    >>> truth = [[1, 0.9, 0.1], [0.9, 1, 0.1], [0.1, 0.1, 1]]
    >>> ndcg([[1, 0], [1, 0.1], [0, 1]], truth, k=1).round(3).tolist()
    [1.0, 1.0, 1.0]
    """
    inputs, k = check_inputs(outputs, oracle, k, mask, segments, anchors)
    return ranking_metrics(inputs, k, (NDCG,), output_similarity)[0]


def err(
    outputs: ArrayLike | GraphsTuple,
    oracle: Oracle | ArrayLike,
    *,
    k: int = 10,
    output_similarity: str = "cosine",
    mask: ArrayLike | None = None,
    segments: ArrayLike | None = None,
    anchors: ArrayLike | None = None,
) -> Array:
    """ERR@k of each node (or anchor), in [0, 1]; higher is fairer.

    ERR is the sum over ranks p of R_p / p times the product over q < p of (1 - R_q), with
    R = (2^(10 s) - 1) / 2^10. The arguments are those of `fairness_loss`.

    >>> f"{err([[1, 0], [0, 1]], [[1, 0.9], [0.9, 1]])[0]:.3f}"
    '0.499'
    """
    inputs, k = check_inputs(outputs, oracle, k, mask, segments, anchors, needs_peers=False)
    return ranking_metrics(inputs, k, (ERR,), output_similarity)[0]


def ideal_dcg(inputs: RankingInputs, k: int) -> Array:
    return dcg(top_peers(inputs.oracle, inputs.rows, k, inputs.eligible).scores)


@partial(jax.jit, static_argnums=(1, 2, 3))
@mappable
def ranking_metrics(
    inputs: RankingInputs, k: int, metrics: tuple[Metric, ...], similarity: str = "cosine"
) -> list[Array]:
    """Several metrics per row, from one search of the outputs."""
    inputs = lax.stop_gradient(inputs)
    truth = predicted_lists(inputs, inputs.space(similarity), k).scores
    results = []
    for metric in metrics:
        values = metric.value(truth)
        if metric.is_normalised:
            # Rounding may put a perfect list a hair above the ideal.
            values = jnp.minimum(safe_divide(values, ideal_dcg(inputs, k)), 1)
        results.append(inputs.finish(values))
    return results


def peer_gap(
    scores: ArrayLike | GraphsTuple,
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

    Where nodes tie for the last places, each node draws its peers among them by lot. `audit`
    averages over all of them, so this is an unbiased estimate of its figure.

    >>> twins = [[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1], [0, 0, 1, 1]]
    >>> f"{peer_gap([0.1, 0.2, 0.8, 0.9], twins):.2f}"
    '0.20'
    """
    inputs, k = check_inputs(scores, oracle, k, mask, segments, anchors)
    if inputs.outputs.shape[1] != 1:
        raise InputError(
            f"`scores` must be one number per node, but has shape {inputs.outputs.shape}. "
            "For two classes, pass the probability of one of them."
        )
    return gap_ratio(inputs, k)


@partial(jax.jit, static_argnums=1)
@mappable
def gap_ratio(inputs: RankingInputs, k: int) -> Array:
    to_peers, to_anyone = mean_gaps(inputs, k)
    return to_peers / to_anyone


def mean_gaps(inputs: RankingInputs, k: int) -> tuple[Array, Array]:
    """The rows' mean absolute differences to their peers and to anyone, each summed over rows."""
    scores = inputs.finite_outputs()[:, 0]
    found = top_peers(inputs.oracle, inputs.rows, k, inputs.eligible)
    weights = jnp.sign(found.scores)  # 1 for a peer and 0 for none. NaN carries through.
    counts = weights.sum(axis=1)
    gaps = jnp.abs(scores[inputs.rows][:, None] - scores[found.indices])
    to_peers = (weights * gaps).sum(axis=1) / jnp.maximum(counts, 1)
    to_anyone = jnp.where(counts > 0, _mean_distances(scores, inputs)[inputs.rows], 0)
    return inputs.finish(to_peers).sum(), to_anyone.sum()


def _mean_distances(scores: Array, inputs: RankingInputs) -> Array:
    """Each node's mean absolute difference to the others in its segment, in time n log n.

    The scores are sorted within each segment, with masked nodes apart. Each step between two
    neighbours in that order adds to a node's total once for every node on the step's other side.
    """
    size = len(scores)
    places = jnp.arange(size)
    keys = [key for key in (inputs.eligible.segments, inputs.eligible.mask) if key is not None]
    order = jnp.lexsort([lax.stop_gradient(scores), *keys])
    starts = places == 0  # where a segment begins. `first` and `last` are each one's own ends.
    for key in keys:
        starts |= key[order] != jnp.roll(key[order], 1)
    first = lax.cummax(jnp.where(starts, places, 0))
    last = lax.cummin(jnp.where(jnp.roll(starts, -1), places, size - 1), reverse=True)
    # Sums of the scores themselves would cancel, and lose the digits in which scores differ.
    steps = jnp.where(starts, 0, jnp.diff(scores[order], prepend=0))
    up = jnp.cumsum(steps * (places - first))
    down = jnp.cumsum(steps * (last - places + 1))
    totals = (up - up[first]) + (down[last] - down)
    return jnp.zeros_like(scores).at[order].set(totals / jnp.maximum(last - first, 1))
