"""Regression. Models predict the label in standard deviations from its mean in training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import jax
import numpy as np
from jax import Array

from redress_jax.auditing.predictions import Predictions
from redress_jax.core.gains import Metric
from redress_jax.data.outputs import PREDICTION
from redress_jax.fit.step import Loss
from redress_jax.fit.task import Attempt, Reference
from redress_jax.fit.terms import Judge, PlusTerm, Scope, make_judge
from redress_jax.metrics.utility import Utility, r2
from redress_jax.models.stored import Calibration
from redress_jax.tasks.labelled import LabelledTask
from redress_jax.tasks.splits import split_people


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


@dataclass(frozen=True, eq=False)
class Amounts(LabelledTask):
    name: ClassVar[str] = "regression"
    measures: ClassVar[tuple[str, ...]] = ("r2",)
    measure: ClassVar[str] = "r2"
    classes: ClassVar[tuple[str, ...]] = ()
    width: ClassVar[int] = 1
    fairness_name: ClassVar[str] = "peer-gap ratio"

    amounts: np.ndarray

    @classmethod
    def of_people(
        cls, labels: Any, given: Any, adjacency: Any, rng: Any, measure: str | None, meaning: Any
    ) -> tuple["Amounts", list[str]]:
        parts, notices = split_people(labels, given, rng)
        known = (amounts := labels.targets)[parts["train"]]
        scale = Calibration(float(known.std()), float(known.mean()))
        return cls(labels.codes, parts, amounts, fixed=scale), notices

    @staticmethod
    def prediction_columns(outputs: np.ndarray, classes: Sequence[str]) -> dict[str, Any]:
        return {PREDICTION: outputs[:, 0]}

    @cached_property
    def targets(self) -> np.ndarray:
        deviation, mean = self.calibration(None)
        return (self.amounts - mean) / deviation

    def among(self, rows: np.ndarray, parts: dict[str, np.ndarray]) -> Self:
        return replace(super().among(rows, parts), amounts=self.amounts[rows])

    def loss(self) -> Loss:
        return SquaredError.of(self.parts["train"], self.targets)

    def utility(self, outputs: np.ndarray, part: str) -> Utility:
        nodes = self.labelled(part)
        return r2(outputs[nodes, 0], self.targets[nodes])

    def plus_term(self, scope: Scope, metric: Metric) -> Loss:
        return PlusTerm(scope, metric)

    def judge(self, scope: Scope, metric: Metric) -> Judge:
        return make_judge(scope, self.parts["validation"], is_score=True)

    def attempts(
        self, term: Loss, scope: Scope, judged: Scope, vanilla: Reference
    ) -> list[Attempt]:
        # Once vanilla has peaked, more epochs on the labels would only overfit them.
        imitation = SquaredError.of(np.arange(len(self.labels)), vanilla.outputs[:, 0])
        return [Attempt(imitation if vanilla.has_peaked else self.loss(), term, self.weight_decay)]

    def figures(self, outputs: np.ndarray, scope: Scope) -> dict[str, float]:
        judge = make_judge(scope, self.parts["test"], is_score=True)
        return {"peer_gap_ratio": -judge(outputs.astype(np.float32))}

    def outcomes(self, outputs: np.ndarray) -> Predictions:
        return Predictions(self.calibration(None).apply(outputs), "score", is_regression=True)
