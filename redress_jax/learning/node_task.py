"""Node classification: its split, its loss and its utility."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
import optax
from jax import Array

from redress_jax.errors import InputError
from redress_jax.learning.utility import Utility, accuracy, class_auc

PARTS = ("train", "validation", "test")
WEIGHT_DECAY = 5e-6


def split_indices(
    count: int, shares: tuple[float, float, float], rng: np.random.Generator, noun: str
) -> dict[str, np.ndarray]:
    """Disjoint random parts of `count` items, by the names in `PARTS`, each in ascending order."""
    bounds = np.floor(np.cumsum(shares) * count + 1e-6).astype(int)
    parts = dict(zip(PARTS, map(np.sort, np.split(rng.permutation(count), bounds)), strict=False))
    for (name, part), share in reversed(list(zip(parts.items(), shares, strict=True))):
        if share * count < 1 or not len(part):
            raise InputError(
                f"The {name} split is empty: {share:.1%} of {count} {noun} is less than one."
            )
    return parts


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class NodeLoss:
    nodes: Array
    labels: Array

    def __call__(self, logits: Array, key: Array) -> Array:
        losses = optax.softmax_cross_entropy_with_integer_labels(logits[self.nodes], self.labels)
        return losses.mean()


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class TetheredLoss:
    """The mean of the loss on labels and the loss on an earlier model's predicted classes.

    Long training on a few labels overfits them, which would use up a utility budget and buy no
    fairness. Predicted classes hold the decisions in place and leave the logits free otherwise.
    """

    labelled: Callable[[Array, Array], Array]
    predicted: NodeLoss

    @staticmethod
    def to(logits: np.ndarray, nodes: np.ndarray, labelled: Any) -> "TetheredLoss":
        classes = logits[nodes].argmax(axis=1)
        return TetheredLoss(labelled, NodeLoss(*jax.device_put((nodes, classes))))

    def __call__(self, logits: Array, key: Array) -> Array:
        return (self.labelled(logits, key) + self.predicted(logits, key)) / 2


@dataclass(frozen=True)
class NodeTask:
    labels: np.ndarray  # [n] class numbers; read only for the nodes of a part
    parts: dict[str, np.ndarray] = field(repr=False)
    measure: str = "accuracy"  # or "auc"

    def loss(self) -> NodeLoss:
        nodes = self.parts["train"]
        return jax.device_put(NodeLoss(np.int32(nodes), np.int32(self.labels[nodes])))  # type: ignore[arg-type]

    def utility(self, logits: np.ndarray, part: str) -> Utility:
        nodes = self.parts[part]
        score = class_auc if self.measure == "auc" else accuracy
        return score(logits[nodes], self.labels[nodes])
