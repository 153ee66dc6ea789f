"""What a task provides: a split, a loss and a utility."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np

from redress_jax.metrics.predictions import Kind
from redress_jax.metrics.utility import Utility
from redress_jax.training.step import Loss

NODE_WEIGHT_DECAY = 5e-6  # the paper's


class Task(ABC):
    kind: ClassVar[Kind]  # of the predictions; a model's outputs for "probabilities" are logits
    classes: tuple[str, ...]  # their names; none unless the predictions are probabilities
    measure: str  # the name of the utility, from `UTILITIES`
    parts: dict[str, np.ndarray]  # the nodes of "train", "validation" and "test"; none for links

    @abstractmethod
    def loss(self) -> Loss:
        """What training minimises, on the training part."""

    @abstractmethod
    def utility(self, outputs: Any, part: str) -> Utility:
        """On "validation" or "test" data; higher is better."""

    @abstractmethod
    def calibration(self, outputs: np.ndarray) -> "Calibration":
        """From a model's outputs to predictions. Only validation data may decide it."""


class Calibration(NamedTuple):
    factor: float = 1.0  # on the model's outputs
    offset: float = 0.0  # then added to an amount, or to a pair's logit

    def apply(self, outputs: np.ndarray) -> np.ndarray:
        """An amount is the only output that is a single column."""
        if outputs.shape[1] > 1:
            return self.factor * outputs
        return self.factor * outputs.astype(np.float64) + self.offset


def output_width(task: Task) -> int:
    """The number of outputs that a model gives each node; 0 if any will do."""
    return {"probabilities": len(task.classes), "score": 1, "embedding": 0}[task.kind]


def usual_weight_decay(task: Task) -> float:
    """The paper's, which is none for links."""
    return 0.0 if task.kind == "embedding" else NODE_WEIGHT_DECAY
