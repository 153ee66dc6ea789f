"""The fairness of outputs within a prepared scope, as a comparison of methods reports it."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from redress_jax.core.arrays import safe_divide
from redress_jax.core.gains import ERR, PAPER_ERR, dcg
from redress_jax.core.oracles import pair_similarities, top_peers
from redress_jax.core.ranking import predicted_lists
from redress_jax.fit.terms import Scope

SHUFFLED_LISTS = 2048
# Two ways to compute one similarity may differ by this much.
ROUNDING = 1e-6


def is_rankable(outputs: Any) -> bool:
    """Whether they are logits or an embedding, and not just a way to write scores."""
    return isinstance(outputs, np.ndarray) and outputs.shape[1] > 1


def fairness_figures(outputs: np.ndarray, scope: Scope) -> dict[str, Any]:
    """Means over the nodes that have a peer, and the paper's means, which count the rest as 0."""
    ndcg, err, paper_err, overlap = np.array(_per_node(outputs, scope), np.float64)
    has_peers = peer_lists(scope)[1].any(axis=1)
    count = max(1, int(has_peers.sum()))
    return {
        "ndcg": float(ndcg.sum() / count),
        "err": float(err.sum() / count),
        "overlap": float(overlap.sum() / count),
        "paper_ndcg": float(ndcg.mean()),
        "paper_err": float(paper_err.mean()),
        "nodes_without_peers": int((~has_peers).sum()),
    }


def shuffled_ndcg(scope: Scope) -> float:
    """The NDCG of outputs that are dealt out at random, over the nodes that have a peer."""
    rng, with_peers = np.random.default_rng(0), np.flatnonzero(peer_lists(scope)[1].any(axis=1))
    if not len(with_peers):
        return 0.0
    rows = np.resize(rng.permutation(with_peers), SHUFFLED_LISTS)
    others = (rows[:, None] + rng.integers(1, scope.size, (len(rows), scope.length))) % scope.size
    return float(_mean_ndcg(scope, np.int32(rows), np.int32(others)))


def peer_lists(scope: Scope) -> tuple[np.ndarray, np.ndarray]:
    """Each node's top k by the oracle, and which of them are peers: similar to it at all."""
    indices, scores, _ = jax.device_get(scope.oracle.ideal)
    return indices[:, : scope.length], scores[:, : scope.length] > 0


@jax.jit
def _per_node(outputs: Array, scope: Scope) -> list[Array]:
    request = scope.request(outputs)
    listed = predicted_lists(request, request.space("cosine"), scope.length).scores
    ideal = top_peers(scope.oracle, request.rows, scope.length, request.pool).scores
    # Somebody who ties with the last peer is as much a peer, whatever their index.
    found = ((listed >= ideal[:, -1:] - ROUNDING) & (listed > 0)).sum(axis=1)
    ndcg = jnp.minimum(safe_divide(dcg(listed), dcg(ideal)), 1)
    values = (
        ndcg,
        ERR.value(listed),
        PAPER_ERR.value(listed),
        safe_divide(found, (ideal > 0).sum(axis=1)),
    )
    return [request.finish(each) for each in values]


@jax.jit
def _mean_ndcg(scope: Scope, rows: Array, lists: Array) -> Array:
    ideal = top_peers(scope.oracle, rows, scope.length, scope.pool).scores
    return (dcg(pair_similarities(scope.oracle, rows, lists)) / dcg(ideal)).mean()
