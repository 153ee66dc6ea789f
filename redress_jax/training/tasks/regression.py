"""Regression. Models predict the label in standard deviations from its mean in training."""

from dataclasses import dataclass
from typing import ClassVar, Self

import jax
import numpy as np
from jax import Array

from redress_jax.metrics.categories import Categories
from redress_jax.metrics.predictions import Kind
from redress_jax.metrics.utility import Utility, r2
from redress_jax.training.step import Loss
from redress_jax.training.task import Calibration
from redress_jax.training.tasks.nodes import NodeTask


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SquaredError:
    nodes: Array
    targets: Array

    @staticmethod
    def of(nodes: np.ndarray, all_targets: np.ndarray) -> "SquaredError":
        return SquaredError(*jax.device_put((np.int32(nodes), np.float32(all_targets[nodes]))))

    def __call__(self, outputs: Array, key: Array) -> Array:
        return ((outputs[self.nodes, 0] - self.targets) ** 2).mean()


class Regression(NodeTask):
    kind: ClassVar[Kind] = "score"

    @classmethod
    def standardised(cls, labels: Categories, parts: dict[str, np.ndarray]) -> Self:
        trained = labels.targets[parts["train"]]
        mean = float(trained.mean())
        deviation = float(trained.std())
        targets = (labels.targets - mean) / deviation
        return cls(labels.codes, targets, parts, "r2", fixed=Calibration(deviation, mean))

    def loss(self) -> Loss:
        return SquaredError.of(self.parts["train"], self.targets)

    def utility(self, outputs: np.ndarray, part: str) -> Utility:
        nodes = self.labelled(part)
        return r2(outputs[nodes, 0], self.targets[nodes])

    def calibration(self, outputs: np.ndarray) -> Calibration:
        assert self.fixed is not None
        return self.fixed
