"""Node classification: its loss, its utility, and its decisions."""

from dataclasses import dataclass, field
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from redress_jax.common.checks import check_choice
from redress_jax.errors import InputError
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.predictions import DecisionRule, Kind, Predictions
from redress_jax.metrics.utility import Utility, balanced_accuracy, class_auc, log_likelihood
from redress_jax.training.step import Loss
from redress_jax.training.task import Calibration
from redress_jax.training.tasks.nodes import NodeTask

MAX_CLASSES = 1000  # A column with more values is an amount or an id.
LOG_SPREAD_RANGE = (-4.0, 5.0)  # of the calibrated logits' root mean square


@dataclass(frozen=True, eq=False)
class Classification(NodeTask):
    kind: ClassVar[Kind] = "probabilities"

    rule: DecisionRule = field(default_factory=DecisionRule)

    def loss(self) -> Loss:
        return LabelLoss.of(self.parts["train"], self.labels)

    def utility(self, outputs: np.ndarray, part: str) -> Utility:
        nodes = self.labelled(part)
        if self.measure == "auc":
            return class_auc(outputs[nodes], self.labels[nodes])
        if self.measure == "log-loss":
            return log_likelihood(
                self.calibration(outputs).apply(outputs[nodes]), self.labels[nodes]
            )
        if self.measure == "balanced-accuracy":
            return balanced_accuracy(self.decisions(outputs)[nodes], self.labels[nodes])
        return Utility.mean_of(self.decisions(outputs)[nodes] == self.labels[nodes])

    def calibration(self, outputs: np.ndarray) -> Calibration:
        """Temperature scaling, which changes no decision and no cosine."""
        nodes = self.parts["validation"]
        return self.fixed or Calibration(calibration_factor(outputs[nodes], self.labels[nodes]))

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Calibrated, and in float64: in float32, confident people would tie at 1."""
        return softmax(self.calibration(logits).apply(logits).astype(np.float64), axis=1)

    def decisions(self, logits: np.ndarray) -> np.ndarray:
        """Each person's class: the likeliest, unless the user has set a threshold."""
        if not self.rule.moves_cut:
            return logits.argmax(axis=1)
        given = Predictions(self.probabilities(logits), self.kind, self.classes)
        decided = self.rule.apply(given)
        return np.asarray(decided.decisions == decided.score_column % 2, np.intp)


def class_measure(wanted: str | None, classes: tuple[str, ...]) -> str:
    usual = "auc" if len(classes) == 2 else "accuracy"
    return check_choice(
        "utility", wanted or usual, ("accuracy", "balanced-accuracy", "auc", "log-loss")
    )


def check_classes(labels: Categories) -> None:
    classes = len(labels.names)
    labelled = len(labels.codes) - labels.missing
    if classes < 2:
        raise InputError(f"The label {labels.column!r} has the one class {labels.names[0]!r}.")
    if classes > min(MAX_CLASSES, max(labelled // 2, 10)):
        raise InputError(
            f"The label {labels.column!r} has {classes:,} values among {labelled:,} people. "
            f"It may hold up to {MAX_CLASSES:,} classes of several people. For amounts, pass "
            "`task='regression'`."
        )


def calibration_factor(logits: np.ndarray, labels: np.ndarray) -> float:
    """The factor that gives these people's labels the least log loss.

    As in Platt's scaling, the labels are softened by one case's worth, or a set without a single
    mistake would drive the factor to infinity.
    """
    spread = float(np.sqrt(logits.var(axis=1).mean()))
    if not spread:
        return 1.0
    unit = logits.astype(np.float64) / spread
    doubt = 1 / (len(labels) + 2)

    def loss(log_spread: float) -> float:
        logs = log_softmax(np.exp(log_spread) * unit, axis=1)
        return -(1 - doubt) * logs[np.arange(len(labels)), labels].mean() - doubt * logs.mean()

    return float(np.exp(minimize_scalar(loss, bounds=LOG_SPREAD_RANGE).x) / spread)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class LabelLoss:
    """Cross-entropy against the classes of some nodes."""

    nodes: Array
    labels: Array

    @staticmethod
    def of(nodes: np.ndarray, all_labels: np.ndarray) -> "LabelLoss":
        return LabelLoss(*jax.device_put((np.int32(nodes), np.int32(all_labels[nodes]))))

    def __call__(self, logits: Array, key: Array) -> Array:
        # The gradient of Optax's form holds a constant that XLA folds slowly, and warns about.
        logits = logits[self.nodes]
        true = jnp.take_along_axis(logits, self.labels[:, None], axis=1)[:, 0]
        return (jax.nn.logsumexp(logits, axis=1) - true).mean()
