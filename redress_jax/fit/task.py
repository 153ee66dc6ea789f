"""What a task provides. Training, the commands and the reports know tasks by this alone."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
import scipy.sparse as sp

from redress_jax.auditing.predictions import DecisionRule, Predictions
from redress_jax.core.gains import Metric
from redress_jax.data.labels import Categories, Split
from redress_jax.fit.step import Loss
from redress_jax.fit.terms import Judge, Scope
from redress_jax.metrics.utility import Utility
from redress_jax.models.oracle_view import OracleView
from redress_jax.models.stored import Calibration


class Attempt(NamedTuple):
    """What the fair epochs minimise."""

    loss: Loss
    term: Loss
    weight_decay: float = 0.0
    accepts: Callable[[np.ndarray], bool] | None = None  # whether outputs may be chosen at all


class Reference(NamedTuple):
    """The vanilla model, which the fair epochs go on from."""

    outputs: np.ndarray
    has_peaked: bool  # whether it had stopped improving before its epochs ran out
    max_utility_drop: float = 1.0  # the points that may be lost against it


class Task(Protocol):
    name: ClassVar[str]  # as model folders and results store it
    level: ClassVar[str]  # "node" or "link": what is predicted, and so which backbones serve
    tested_on: ClassVar[str]  # completes "The model was tested on ..."
    measures: ClassVar[tuple[str, ...]]  # the utilities that it has
    simple_alternatives: ClassVar[tuple[str, ...]]  # the names that `alternatives` gives
    alternatives_need_vanilla: ClassVar[bool]
    weight_decay: ClassVar[float]

    @classmethod
    def of_people(
        cls,
        labels: Categories | None,
        given: Split | None,
        adjacency: sp.csr_array | None,
        rng: np.random.Generator,
        measure: str | None,
        meaning: DecisionRule,
    ) -> tuple[Self, list[str]]:
        """The task on a user's data, and notices about its split."""

    @staticmethod
    def prediction_columns(outputs: np.ndarray, classes: Sequence[str]) -> dict[str, Any]:
        """What `predict` gives for each person."""

    @property
    def measure(self) -> str:
        """The name of the utility."""

    @property
    def initial_gamma(self) -> float: ...

    @property
    def is_quick(self) -> bool:
        """Whether half the usual epochs are enough."""

    @property
    def classes(self) -> tuple[str, ...]: ...

    @property
    def width(self) -> int:
        """The number of outputs per node; 0 if any will do."""

    @property
    def fairness_name(self) -> str:
        """What the judge measures, with `{metric}` for the name of NDCG or ERR."""

    def split(self) -> dict[str, np.ndarray]:
        """The whole split, by name."""

    def nodes(self, part: str) -> np.ndarray | None:
        """The nodes of "train", "validation" or "test"; None if every part has them all."""

    def visible(self, adjacency: sp.csr_array) -> sp.csr_array:
        """The edges of the whole graph that training may see."""

    def suiting(self, backbone: str) -> Self:
        """The task with the loss that a backbone needs."""

    def loss(self) -> Loss: ...

    def utility(self, outputs: np.ndarray, part: str) -> Utility: ...

    def plus_term(self, scope: Scope, metric: Metric) -> Loss: ...

    def judge(self, scope: Scope, metric: Metric) -> Judge:
        """Fairness on validation data."""

    def attempts(
        self, term: Loss, scope: Scope, judged: Scope, vanilla: Reference
    ) -> Sequence[Attempt]:
        """The fair epochs with this task's guards. Each runs only if none before it succeeded."""

    def calibration(self, outputs: np.ndarray) -> Calibration:
        """Fitted on validation data."""

    def figures(self, outputs: Any, scope: Scope) -> dict[str, float]:
        """Test figures of how people are really treated, which are hard to game."""

    def alternatives(
        self, vanilla: Any, scope: Scope, view: OracleView, max_utility_drop: float
    ) -> dict[str, Any]:
        """The outputs of the simplest things that a user could do instead, by name."""

    def outcomes(self, outputs: np.ndarray) -> Predictions:
        """The outputs, calibrated, as a report reads them."""
