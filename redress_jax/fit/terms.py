"""Fairness terms for the training step, and the judges that measure fairness between steps.

A term is a pytree that maps the outputs and a random key to a loss.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from redress_jax.core.gains import NDCG, Metric
from redress_jax.core.losses import PlusWeights, combined_loss, draw_anchors, ranking_loss
from redress_jax.core.metrics import gap_ratio, ranking_metrics
from redress_jax.core.oracles import Oracle, list_length, node_count, prepare_within
from redress_jax.core.ranking import RankingInputs
from redress_jax.core.search import Pool
from redress_jax.errors import InputError

# Up to this many nodes, all of them rank in every step. Beyond it, a random batch does.
MAX_FULL_BATCH = 40_000
ANCHORS = 1024
JUDGED_NODES, JUDGED_SCORES = 512, 2048

Judge = Callable[[np.ndarray], float]
"""The fairness of outputs, higher being fairer."""


def anchors_for(size: int) -> int | None:
    """How many nodes rank in each step of the paper's loss; None for all."""
    return ANCHORS if size > MAX_FULL_BATCH else None


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Scope:
    """The nodes among which fairness is sought, and their oracle."""

    oracle: Oracle  # restricted to `nodes`
    nodes: Array | None = None  # None for all
    k: int = field(default=10, metadata={"static": True})
    present: Array | None = None  # how many nodes are real, if the rest are padding
    # If only the first nodes rank, their number. The oracle need know only their rows.
    anchors: int | None = field(default=None, metadata={"static": True})

    @staticmethod
    def padded(oracle: Oracle, present: int, k: int) -> "Scope":
        """The scope of the first `present` nodes, in the shapes of all. Small ones are prepared."""
        scope = Scope(oracle, k=k, present=jax.device_put(np.int32(present)))
        if scope.size > MAX_FULL_BATCH:
            return scope
        return replace(scope, oracle=prepare_within(oracle, scope.length, scope.pool))

    @property
    def pool(self) -> Pool:
        return Pool(None if self.present is None else jnp.arange(self.size) < self.present)

    @property
    def size(self) -> int:
        return node_count(self.oracle)

    @property
    def length(self) -> int:
        return list_length(self.k, self.size)

    def members(self) -> np.ndarray:
        """The numbers of its nodes in the whole graph."""
        nodes = np.arange(self.size) if self.nodes is None else np.asarray(self.nodes)
        return nodes if self.present is None else nodes[: int(self.present)]

    def request(self, outputs: Any, anchors: Array | None = None) -> RankingInputs:
        ranked = outputs if self.nodes is None else outputs[self.nodes]
        rows = jnp.arange(self.anchors or self.size, dtype=jnp.int32)
        return RankingInputs(ranked, self.oracle, rows if anchors is None else anchors, self.pool)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class RedressTerm:
    """`scale` times the mean of the paper's loss. With `anchors`, an unbiased estimate of that."""

    scope: Scope
    alpha: float = 10.0
    metric: Metric = field(default=NDCG, metadata={"static": True})
    scale: float = 1.0
    anchors: int | None = field(default=None, metadata={"static": True})

    def __call__(self, outputs: Array, key: Array) -> Array:
        request = draw_anchors(self.scope.request(outputs), key, self.anchors)
        mean = ranking_loss(request, self.alpha, self.scope.length, self.metric, "mean", "cosine")
        return self.scale * mean


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class PlusTerm:
    """`plus_loss` within a scope."""

    scope: Scope
    metric: Metric = field(default=NDCG, metadata={"static": True})
    weights: PlusWeights = field(default_factory=PlusWeights, metadata={"static": True})

    def __call__(self, outputs: Array, key: Array) -> Array:
        request = self.scope.request(outputs)
        return combined_loss(request, key, self.scope.length, self.metric, self.weights)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class OwnTerm:
    """A user's `function(outputs, oracle, key)` within a scope that has no padding."""

    scope: Scope
    function: Callable[..., Array] = field(metadata={"static": True})

    def __call__(self, outputs: Array, key: Array) -> Array:
        loss = self.function(self.scope.request(outputs).outputs, self.scope.oracle, key)
        if loss is None or jnp.shape(loss):
            found = "None" if loss is None else f"shape {jnp.shape(loss)}"
            raise InputError(f"`method` must return one number, its loss, but returns {found}.")
        return loss


def make_judge(
    scope: Scope, nodes: np.ndarray | None, metric: Metric = NDCG, *, is_score: bool = False
) -> Judge:
    """`metric`, or for one score minus the peer-gap ratio, over a fixed sample of `nodes`."""
    anchors = judged_places(scope, nodes, JUDGED_SCORES if is_score else JUDGED_NODES)
    return lambda outputs: float(_fairness(outputs, scope, anchors, metric))


def judged_places(scope: Scope, nodes: np.ndarray | None, count: int) -> Array:
    """Up to `count` of those `nodes` that have a peer. If there are none, anybody will do."""
    members = scope.members()
    places = np.arange(scope.anchors or len(members))
    if scope.oracle.ideal is not None:
        with_peers = np.flatnonzero(np.asarray(scope.oracle.ideal.scores)[:, 0] > 0)
        places = with_peers if len(with_peers) else places
    if nodes is not None and (is_wanted := np.isin(members[places], nodes)).any():
        places = places[is_wanted]
    chosen = np.random.default_rng(0).permutation(places)[:count]
    if scope.present is not None:  # Repeats keep the shape the same, however many are present.
        chosen = np.resize(chosen, count)
    return jax.device_put(np.int32(chosen))


@jax.jit(static_argnames="metric")
def _fairness(outputs: Array, scope: Scope, anchors: Array, metric: Metric) -> Array:
    request = scope.request(outputs, anchors)
    if outputs.shape[1] == 1:
        return -gap_ratio(request, scope.length)
    return jnp.mean(ranking_metrics(request, scope.length, (metric,))[0])
