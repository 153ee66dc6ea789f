"""NDCG@k and ERR@k: how well each node's nearest outputs agree with the oracle."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from redress_jax.core.gains import ERR, NDCG, Metric, dcg, share
from redress_jax.core.oracles import Oracle, peers
from redress_jax.core.ranking import Request, check_request, predicted_lists


def ndcg(
    outputs: ArrayLike,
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
    request, k = check_request(outputs, oracle, k, mask, segments, anchors)
    return measure(request, k, (NDCG,), output_similarity)[0]


def err(
    outputs: ArrayLike,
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
    request, k = check_request(outputs, oracle, k, mask, segments, anchors, needs_peers=False)
    return measure(request, k, (ERR,), output_similarity)[0]


def ideal_dcg(request: Request, k: int) -> Array:
    return dcg(peers(request.oracle, request.rows, k, request.pool).scores)


@partial(jax.jit, static_argnums=(1, 2, 3))
def measure(
    request: Request, k: int, metrics: tuple[Metric, ...], similarity: str = "cosine"
) -> list[Array]:
    """Several metrics per row, from one search of the outputs."""
    request = lax.stop_gradient(request)
    truth = predicted_lists(request, request.space(similarity), k).scores
    results = []
    for metric in metrics:
        values = metric.value(truth)
        if metric.is_normalised:
            # Rounding may put a perfect list a hair above the ideal.
            values = jnp.minimum(share(values, ideal_dcg(request, k)), 1)
        results.append(request.finish(values))
    return results
