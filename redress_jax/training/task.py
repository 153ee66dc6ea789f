"""What a task provides. Training knows a task by this alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from redress_jax.core.gains import Metric
from redress_jax.files.people.dataset import Dataset
from redress_jax.metrics.predictions import DecisionRule, Kind
from redress_jax.metrics.utility import Utility
from redress_jax.training.controls import Bound, Search
from redress_jax.training.scope import Judge, Scope
from redress_jax.training.step import Loss


class Task(ABC):
    kind: ClassVar[Kind]  # of the predictions; a model's outputs for "probabilities" are logits
    classes: tuple[str, ...]  # their names; none unless the predictions are probabilities
    measure: str  # the name of the utility, from `UTILITIES`
    parts: dict[str, np.ndarray]  # the nodes of "train", "validation" and "test"; none for links

    @classmethod
    @abstractmethod
    def of(
        cls, people: Dataset, rng: np.random.Generator, measure: str | None, rule: DecisionRule
    ) -> Self:
        """The task on a user's data, with its split."""

    @abstractmethod
    def loss(self) -> Loss:
        """What training minimises, on the training part."""

    @abstractmethod
    def utility(self, outputs: Any, part: str) -> Utility:
        """On "validation" or "test" data; higher is better."""

    @abstractmethod
    def calibration(self, outputs: np.ndarray) -> "Calibration":
        """From a model's outputs to predictions. Only validation data may decide it."""

    @abstractmethod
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
    """What the fair epochs minimise, and what they must keep to."""

    loss: Loss
    term: Loss
    weight_decay: float = 0.0
    bounds: Sequence[Bound] = ()
    search: Search | None = None  # It takes the place of the epochs.


class Fairness(NamedTuple):
    name: str  # of what `judge` measures, with {metric} for NDCG or ERR
    term: Loss  # that of `plus`
    judge: Judge
    # From any method's term to the fair epochs. Each runs only if none before it succeeded.
    attempts: Callable[[Loss, Reference], Sequence[Attempt]]
    initial_gamma: float = 0.1
    is_quick: bool = False  # whether half the usual epochs are enough
    # From vanilla's outputs to another name and judge, if this one would have nothing to see.
    fallback: Callable[[np.ndarray], tuple[str, Judge] | None] = lambda _: None

    def judging(self, vanilla: np.ndarray) -> tuple[str, Judge]:
        return self.fallback(vanilla) or (self.name, self.judge)


def output_width(task: Task) -> int:
    """The number of outputs that a model gives each node; 0 if any will do."""
    return {"probabilities": len(task.classes), "score": 1, "embedding": 0}[task.kind]


def weight_decay(task: Task) -> float:
    """The paper's, which is none for links."""
    return 0.0 if task.kind == "embedding" else 5e-6
