"""Fairness terms for the training step. Each is a pytree that maps outputs and a key to a loss."""

from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from redress_jax.core.gains import NDCG, Metric
from redress_jax.core.losses import ranking_loss
from redress_jax.core.neighbors import Pool
from redress_jax.core.oracles import Oracle, list_length, node_count, prepare_within
from redress_jax.core.ranking import Request

# Up to this many nodes, all of them rank in every step. Beyond it, a random batch does.
MAX_FULL_BATCH = 40_000
ANCHORS = 1024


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

    def draw(self, key: Array, count: int | None) -> Array | None:
        """`count` anchors, each uniform and independent; None if that would be everybody."""
        if count is None or count >= self.size:
            return None
        last = self.size if self.present is None else self.present
        return jax.random.randint(key, (count,), 0, last, jnp.int32)

    def request(self, outputs: Any, anchors: Array | None = None) -> Request:
        ranked = outputs if self.nodes is None else outputs[self.nodes]
        rows = jnp.arange(self.size, dtype=jnp.int32) if anchors is None else anchors
        return Request(ranked, self.oracle, rows, self.pool)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class RedressTerm:
    """The paper's loss. With `anchors`, an unbiased estimate of it."""

    scope: Scope
    alpha: float = 10.0
    metric: Metric = field(default=NDCG, metadata={"static": True})
    is_summed: bool = field(default=False, metadata={"static": True})
    anchors: int | None = field(default=None, metadata={"static": True})

    def __call__(self, outputs: Array, key: Array) -> Array:
        request = self.scope.request(outputs, self.scope.draw(key, self.anchors))
        mean = ranking_loss(request, self.alpha, self.scope.length, self.metric, "mean", "cosine")
        return mean * self.scope.size if self.is_summed else mean
