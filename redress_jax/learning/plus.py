"""The goals of `plus`: its fairness terms, and how it judges fairness while it trains."""

from collections.abc import Callable
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from redress_jax.core.gains import NDCG, Metric
from redress_jax.core.gap import gap_ratio
from redress_jax.core.losses import ranking_loss
from redress_jax.core.metrics import measure
from redress_jax.core.recall import contrast_loss
from redress_jax.learning.terms import Scope

RECALL_ANCHORS = 2048
# An unprepared oracle is searched for every anchor of every step, which then sets the cost.
SEARCHED_ANCHORS = 256
PAIR_ANCHORS = 64
ALPHA = 80.0
JUDGED_NODES = 512


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class PlusTerm:
    """The recall term and the paper's loss, each on a random batch of anchors."""

    scope: Scope
    metric: Metric = field(default=NDCG, metadata={"static": True})

    def __call__(self, outputs: Array, key: Array) -> Array:
        for_recall, for_rivals, for_pairs = jax.random.split(key, 3)
        scope, k = self.scope, self.scope.length
        recalled = scope.request(
            outputs,
            scope.draw(for_recall, RECALL_ANCHORS if scope.oracle.ideal else SEARCHED_ANCHORS),
        )
        paired = scope.request(outputs, scope.draw(for_pairs, PAIR_ANCHORS))
        recall = contrast_loss(recalled, for_rivals, ALPHA, k, "mean", "cosine")
        return recall + ranking_loss(paired, ALPHA, k, self.metric, "mean", "cosine")


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class GapTerm:
    """For two classes: the peer-gap ratio of the probability."""

    scope: Scope

    def __call__(self, logits: Array, key: Array) -> Array:
        return _gap(
            logits,
            self.scope,
            self.scope.draw(key, None if self.scope.oracle.ideal else RECALL_ANCHORS),
        )


def judge(
    scope: Scope, nodes: np.ndarray | None, *, two_classes: bool, metric: Metric = NDCG
) -> Callable[[np.ndarray], float]:
    """Fairness of outputs, higher being fairer, over a fixed sample of `nodes` (None for any).

    It is NDCG or ERR; for two classes, minus the peer-gap ratio.
    """
    places = (
        np.arange(scope.size) if nodes is None else np.flatnonzero(np.isin(scope.members(), nodes))
    )
    count = 4 * JUDGED_NODES if two_classes else JUDGED_NODES
    anchors = jax.device_put(np.int32(np.random.default_rng(0).permutation(places)[:count]))
    if two_classes:
        return lambda logits: -float(_gap(logits, scope, anchors))
    return lambda outputs: float(_mean_metric(outputs, scope, anchors, metric))


@jax.jit
def _gap(logits: Array, scope: Scope, anchors: Array | None) -> Array:
    chance = jax.nn.sigmoid(logits[:, 1:] - logits[:, :1])
    return gap_ratio(scope.request(chance, anchors), scope.length)


@jax.jit(static_argnames="metric")
def _mean_metric(outputs: Array, scope: Scope, anchors: Array, metric: Metric) -> Array:
    return jnp.mean(measure(scope.request(outputs, anchors), scope.length, (metric,))[0])
