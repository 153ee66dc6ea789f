"""Fairness terms for the training step.

A term is a pytree that maps the outputs and a random key to a loss.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
from jax import Array

from redress_jax.core.gains import NDCG, Metric
from redress_jax.core.losses import PlusWeights, combined_loss, draw_anchors, ranking_loss
from redress_jax.errors import InputError
from redress_jax.training.scope import MAX_FULL_BATCH, Scope
from redress_jax.training.step import Loss

ANCHORS = 1024  # nodes that rank in each step of the paper's loss, above MAX_FULL_BATCH


def anchors_for(size: int) -> int | None:
    """How many nodes rank in each step of the paper's loss; None for all."""
    return ANCHORS if size > MAX_FULL_BATCH else None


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
        # Amounts are a single column, which has no direction for a cosine to compare.
        similarity = "cosine" if outputs.shape[1] > 1 else "euclidean"
        mean = ranking_loss(request, self.alpha, self.scope.length, self.metric, "mean", similarity)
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


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Sum:
    losses: tuple[Loss, ...]
    weight: float = 1.0

    def __call__(self, outputs: Array, key: Array) -> Array:
        return self.weight * jnp.stack([loss(outputs, key) for loss in self.losses]).sum()
