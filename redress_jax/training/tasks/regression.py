"""Regression. Models predict the label in standard deviations from its mean in training."""

from dataclasses import dataclass
from typing import ClassVar, Self

import jax
import numpy as np
from jax import Array

from redress_jax.checks import check_choice
from redress_jax.core.gains import Metric
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.splits import split_people
from redress_jax.metrics.predictions import DecisionRule, Kind
from redress_jax.metrics.utility import Utility, r2
from redress_jax.training.scope import Scope, make_judge
from redress_jax.training.step import Loss
from redress_jax.training.task import Attempt, Calibration, Fairness, Reference, weight_decay
from redress_jax.training.tasks.nodes import NodeTask
from redress_jax.training.terms import PlusTerm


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
    def of(
        cls, people: Dataset, rng: np.random.Generator, measure: str | None, rule: DecisionRule
    ) -> Self:
        assert people.labels is not None
        measure, amounts = check_choice("utility", measure or "r2", ["r2"]), people.labels.targets
        parts = split_people(people.labels, people.split, rng)
        deviation = float(amounts[parts["train"]].std())
        mean = float(amounts[parts["train"]].mean())
        targets, scale = (amounts - mean) / deviation, Calibration(deviation, mean)
        return cls(people.labels.codes, targets, parts, measure, fixed=scale)

    def loss(self) -> Loss:
        return SquaredError.of(self.parts["train"], self.targets)

    def utility(self, outputs: np.ndarray, part: str) -> Utility:
        nodes = self.labelled(part)
        return r2(outputs[nodes, 0], self.targets[nodes])

    def calibration(self, outputs: np.ndarray) -> Calibration:
        assert self.fixed is not None
        return self.fixed

    def fairness(self, scope: Scope, judged: Scope, metric: Metric) -> Fairness:
        def attempts(term: Loss, vanilla: Reference) -> list[Attempt]:
            # Once vanilla has peaked, more epochs on the labels would only overfit them.
            imitation = SquaredError.of(np.arange(len(self.labels)), vanilla.outputs[:, 0])
            return [
                Attempt(imitation if vanilla.has_peaked else self.loss(), term, weight_decay(self))
            ]

        judge = make_judge(judged, self.parts.get("validation"), is_score=True)
        return Fairness("peer-gap ratio", PlusTerm(scope, metric), judge, attempts)
