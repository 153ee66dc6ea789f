"""Utility and fairness of outputs on a trial. Fairness is always measured at k = 10."""

from typing import Any

import jax
import numpy as np
from scipy.special import softmax

from redress_jax.core.gains import ERR, NDCG, PAPER_ERR
from redress_jax.core.metrics import measure
from redress_jax.learning.node_task import NodeTask
from redress_jax.learning.terms import Scope
from redress_jax.study.protocol import Trial
from redress_jax.study.trainer import Trained


def fairness(outputs: np.ndarray, scope: Scope) -> dict[str, Any]:
    """Means over the nodes that have a peer, and the paper's means, which count the rest as 0."""
    ndcg, err, paper_err = jax.device_get(_per_node(outputs, scope))
    has_peers = _peers(scope)[1].any(axis=1)
    count = max(1, int(has_peers.sum()))
    return {
        "ndcg": float(ndcg.sum(dtype=np.float64) / count),
        "err": float(err.sum(dtype=np.float64) / count),
        "paper_ndcg": float(ndcg.mean(dtype=np.float64)),
        "paper_err": float(paper_err.mean(dtype=np.float64)),
        "nodes_without_peers": int((~has_peers).sum()),
    }


def evaluate(trained: Trained, trial: Trial, oracle: str) -> dict[str, Any]:
    """Every figure of a result, on the test part."""
    scope, outputs = trial.scope(oracle, "test"), trained.outputs
    utility = trial.task.utility(outputs, "test").value
    figures = {"seconds": round(trained.seconds, 2), "utility": utility, **fairness(outputs, scope)}
    if isinstance(trial.task, NodeTask):
        # Shifting a node's logits changes their cosine and no decision. It leaves these two alone.
        figures["probability_ndcg"] = fairness(softmax(outputs, axis=1), scope)["ndcg"]
        classes = outputs.argmax(axis=1)[trial.task.parts["test"]]
        indices, is_peer = _peers(scope)
        agrees = (classes[indices] == classes[:, None]) & is_peer
        figures["peer_agreement"] = float(agrees.sum() / max(1, is_peer.sum()))
    if trained.sampled is not None:
        figures["sampled"] = fairness(trained.sampled, scope)
    if trained.reference is not None:
        figures["reference"] = evaluate(trained.reference, trial, oracle)
    return figures


@jax.jit
def _per_node(outputs: np.ndarray, scope: Scope) -> list[jax.Array]:
    return measure(scope.request(outputs), scope.length, (NDCG, ERR, PAPER_ERR))


def _peers(scope: Scope) -> tuple[np.ndarray, np.ndarray]:
    indices, scores, _ = jax.device_get(scope.oracle.ideal)
    return indices[:, : scope.length], scores[:, : scope.length] > 0
