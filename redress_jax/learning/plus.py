"""The goals of `plus`: its fairness terms, and how it judges fairness while it trains."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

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
JUDGED_NODES = 512


class Mix(NamedTuple):
    """How the two losses of `PlusTerm` are combined. The defaults suit training a model."""

    recall_alpha: float = 80.0
    recall_anchors: int | None = RECALL_ANCHORS  # None for everybody
    pair_alpha: float = 80.0
    pair_anchors: int = 64
    pair_weight: float = 1.0


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class PlusTerm:
    """The recall term and the paper's loss, each on a random batch of anchors."""

    scope: Scope
    metric: Metric = field(default=NDCG, metadata={"static": True})
    mix: Mix = field(default_factory=Mix, metadata={"static": True})

    def __call__(self, outputs: Array, key: Array) -> Array:
        for_recall, for_rivals, for_pairs = jax.random.split(key, 3)
        scope, mix, k = self.scope, self.mix, self.scope.length
        anchors = mix.recall_anchors if scope.oracle.ideal else SEARCHED_ANCHORS
        recalled = scope.request(outputs, scope.draw(for_recall, anchors))
        paired = scope.request(outputs, scope.draw(for_pairs, mix.pair_anchors))
        recall = contrast_loss(recalled, for_rivals, mix.recall_alpha, k, "mean", "cosine")
        pairs = ranking_loss(paired, mix.pair_alpha, k, self.metric, "mean", "cosine")
        return recall + mix.pair_weight * pairs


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
    members = scope.members()
    places = np.arange(len(members)) if nodes is None else np.flatnonzero(np.isin(members, nodes))
    count = 4 * JUDGED_NODES if two_classes else JUDGED_NODES
    chosen = np.random.default_rng(0).permutation(places)[:count]
    if scope.present is not None:  # Repeats keep the shape the same, however many are present.
        chosen = np.resize(chosen, count)
    anchors = jax.device_put(np.int32(chosen))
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
