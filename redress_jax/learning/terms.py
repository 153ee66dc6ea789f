"""Fairness terms for the training step. Each is a pytree that maps outputs and a key to a loss."""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from redress_jax.core.gains import NDCG, Metric
from redress_jax.core.losses import ranking_loss
from redress_jax.core.neighbors import Pool
from redress_jax.core.oracles import Oracle, list_length, node_count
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

    @property
    def size(self) -> int:
        return node_count(self.oracle)

    @property
    def length(self) -> int:
        return list_length(self.k, self.size)

    def members(self) -> np.ndarray:
        """The numbers of its nodes in the whole graph."""
        return np.arange(self.size) if self.nodes is None else np.asarray(self.nodes)

    def draw(self, key: Array, count: int | None) -> Array | None:
        """`count` anchors, each uniform and independent; None if that would be everybody."""
        if count is None or count >= self.size:
            return None
        return jax.random.randint(key, (count,), 0, self.size, jnp.int32)

    def request(self, outputs: Any, anchors: Array | None = None) -> Request:
        ranked = outputs if self.nodes is None else outputs[self.nodes]
        rows = jnp.arange(self.size, dtype=jnp.int32) if anchors is None else anchors
        return Request(ranked, self.oracle, rows, Pool())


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
