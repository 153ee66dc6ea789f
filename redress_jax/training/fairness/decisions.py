"""Terms on decisions. A decision has no gradient, so they see a soft one in its place."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from redress_jax.core.arrays import full_dot
from redress_jax.training.scope import Scope

SHARPNESS = 6.0  # the soft decision's logit for the typical person
MOST_COMPARED = 2**20  # people times classes in a step; beyond that, anchors are drawn
SHARE_WEIGHT = 0.02  # the cost of a shift in a class's share that is as large as is allowed


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SoftDecisions:
    """From logits or one score to each person's weights on the decisions, which sum to 1."""

    scale: float
    cut: float  # between two decisions

    @staticmethod
    def of(outputs: np.ndarray, decisions: np.ndarray) -> "SoftDecisions":
        """Those that follow a model's own `decisions`. Of two, the second is for higher scores."""
        cut = 0.0
        if outputs.shape[1] <= 2:
            cut = float(np.quantile(_score(outputs), 1 - decisions.mean()))
            margins = np.abs(_score(outputs) - cut)
        else:
            margins = np.ptp(np.partition(outputs, -2, axis=1)[:, -2:], axis=1)
        return SoftDecisions(SHARPNESS / float(np.median(margins) or 1), cut)

    def __call__(self, outputs: Any) -> Array:
        if outputs.shape[1] > 2:
            return jax.nn.softmax(self.scale * outputs)
        second = jax.nn.sigmoid(self.scale * (_score(outputs) - self.cut))
        return jnp.column_stack([1 - second, second])

    def on_host(self, outputs: np.ndarray) -> np.ndarray:
        return np.asarray(_soften(self, outputs))


_soften = jax.jit(SoftDecisions.__call__)


def _score(outputs: Any) -> Any:
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs[:, 1] - outputs[:, 0]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class DisagreementRatio:
    """The chance that peers get different decisions, over that for random pairs."""

    scope: Scope
    soften: SoftDecisions

    def __call__(self, outputs: Array, key: Array) -> Array:
        soft = self.soften(self.scope.request(outputs).outputs)
        rows, lists, weights = self.scope.drawn_peers(outputs, key, MOST_COMPARED // soft.shape[1])
        own = soft[rows]
        with_peers = (weights * (own[:, None, :] * soft[lists]).sum(axis=2)).sum()
        with_anybody = (weights.sum(axis=1) * (own * soft.mean(axis=0)[None, :]).sum(axis=1)).sum()
        return (1 - with_peers) / jnp.maximum(1 - with_anybody, 1e-6)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ShareTerm:
    """The squared shifts in the classes' shares of people, in units of what is allowed.

    Each part of the people counts apart, so that one cannot make up for another.
    """

    soften: SoftDecisions
    members: Array  # [parts, people]
    counts: Array  # [parts, classes]: as they were
    allowed: Array  # [2, classes]: the lowest shift and the highest

    @staticmethod
    def of(
        soften: SoftDecisions, outputs: np.ndarray, parts: Sequence[np.ndarray], allowed: np.ndarray
    ) -> "ShareTerm":
        """Those who are in none of `parts` form one more."""
        members = np.array([np.isin(np.arange(len(outputs)), rows) for rows in parts])
        members = np.vstack([members, ~members.any(axis=0)])
        arrays = members, members @ soften.on_host(outputs), allowed
        return ShareTerm(soften, *jax.device_put([np.float32(each) for each in arrays]))

    def __call__(self, outputs: Array, key: Array) -> Array:
        sizes = jnp.maximum(self.members.sum(axis=1, keepdims=True), 1)
        shifts = (full_dot(self.members, self.soften(outputs).T) - self.counts) / sizes
        used = jnp.maximum(shifts / self.allowed[:1], shifts / self.allowed[1:])
        return SHARE_WEIGHT * (sizes * jnp.square(used)).sum() / len(outputs)
