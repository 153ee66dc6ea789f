"""What a task provides. Training knows a task by this alone."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from redress_jax.auditing.predictions import DecisionRule, Kind
from redress_jax.core.gains import Metric
from redress_jax.data.dataset import Dataset
from redress_jax.fit.scope import Judge, Scope
from redress_jax.fit.step import Loss
from redress_jax.metrics.utility import Utility


class Task(Protocol):
    kind: ClassVar[Kind]  # of the predictions; a model's outputs for "probabilities" are logits

    @property
    def classes(self) -> tuple[str, ...]:
        """Their names; none unless the predictions are probabilities."""

    @property
    def measure(self) -> str:
        """The name of the utility, from `UTILITIES`."""

    @property
    def parts(self) -> dict[str, np.ndarray]:
        """The nodes of "train", "validation" and "test"; empty if the split is not of nodes."""

    @classmethod
    def of(
        cls, people: Dataset, rng: np.random.Generator, measure: str | None, rule: DecisionRule
    ) -> Self:
        """The task on a user's data, with its split."""

    def loss(self) -> Loss:
        """On the training part."""

    def utility(self, outputs: Any, part: str) -> Utility: ...

    def calibration(self, outputs: np.ndarray) -> "Calibration":
        """From a model's outputs to predictions. Only validation data may decide it."""

    def fairness(self, scope: Scope, judged: Scope, metric: Metric) -> "Fairness":
        """How to seek fairness within `scope`, and to measure it within `judged`."""


class Calibration(NamedTuple):
    factor: float = 1.0  # on the model's outputs
    offset: float = 0.0  # then added to an amount, or to a pair's logit

    def apply(self, outputs: np.ndarray) -> np.ndarray:
        """An amount is the only output that is a single column."""
        if outputs.shape[1] > 1:
            return self.factor * outputs
        return self.factor * outputs.astype(np.float64) + self.offset


class Reference(NamedTuple):
    """The vanilla model, which the fair epochs go on from."""

    outputs: np.ndarray
    has_peaked: bool  # whether it had stopped improving before its epochs ran out
    max_utility_drop: float = 1.0  # the points that may be lost against it


class Attempt(NamedTuple):
    """What the fair epochs minimise."""

    loss: Loss
    term: Loss
    weight_decay: float = 0.0
    accepts: Callable[[np.ndarray], bool] | None = None  # whether outputs may be chosen at all


class Fairness(NamedTuple):
    name: str  # of what `judge` measures, with {metric} for NDCG or ERR
    term: Loss  # that of `plus`
    judge: Judge
    # From any method's term to the fair epochs. Each runs only if none before it succeeded.
    attempts: Callable[[Loss, Reference], Sequence[Attempt]]
    initial_gamma: float = 0.1
    is_quick: bool = False  # whether half the usual epochs are enough


def output_width(task: Task) -> int:
    """The number of outputs that a model gives each node; 0 if any will do."""
    return {"probabilities": len(task.classes), "score": 1, "embedding": 0}[task.kind]


def weight_decay(task: Task) -> float:
    """The paper's, which is none for links."""
    return 0.0 if task.kind == "embedding" else 5e-6
