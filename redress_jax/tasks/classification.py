"""Node classification: its losses, its utility, and the guards on its fair epochs."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from scipy.optimize import minimize_scalar
from scipy.special import entr, log_softmax, softmax

from redress_jax.auditing.predictions import DecisionRule, Kind, Predictions, interpret
from redress_jax.checks import check_choice
from redress_jax.core.gains import Metric
from redress_jax.core.losses import FOR_LOGITS
from redress_jax.data import limits
from redress_jax.data.dataset import Dataset
from redress_jax.data.labels import Categories
from redress_jax.data.splits import split_people
from redress_jax.errors import InputError
from redress_jax.fit.scope import Scope, make_disagreement, make_judge
from redress_jax.fit.step import Loss
from redress_jax.fit.task import Attempt, Calibration, Fairness, Reference, weight_decay
from redress_jax.fit.terms import PlusTerm
from redress_jax.metrics.utility import Utility, class_auc, log_likelihood
from redress_jax.postprocess.scorecard import scores_of
from redress_jax.tasks.nodes import NodeTask

MAX_CLASSES = 1000
NOISY_BELOW = 0.85  # Labels count as noisy if vanilla's training utility stays below this.
LOG_SPREAD_RANGE = (-4.0, 5.0)  # of the calibrated logits' root mean square


@dataclass(frozen=True, eq=False)
class Classification(NodeTask):
    kind: ClassVar[Kind] = "probabilities"

    rule: DecisionRule = field(default_factory=DecisionRule)
    # The paper measures NDCG on logits. A user's report has it on probabilities, since shifting
    # logits changes their cosine and no decision. Checkpoints are judged as they will be measured.
    ranks_logits: bool = False

    @classmethod
    def of(
        cls, people: Dataset, rng: np.random.Generator, measure: str | None, rule: DecisionRule
    ) -> Self:
        assert people.labels is not None
        check_classes(labels := people.labels)
        measure = class_measure(measure, labels.names)
        parts = split_people(labels, people.split, rng)
        return cls(labels.codes, labels.codes, parts, measure, labels.names, rule=rule)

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
        return Utility.mean_of(self.decisions(outputs)[nodes] == self.labels[nodes])

    def calibration(self, outputs: np.ndarray) -> Calibration:
        """Temperature scaling, which changes no decision and no cosine."""
        nodes = self.parts["validation"]
        return self.fixed or Calibration(calibration_factor(outputs[nodes], self.labels[nodes]))

    def fairness(self, scope: Scope, judged: Scope, metric: Metric) -> Fairness:
        validation, is_score = self.parts["validation"], len(self.classes) == 2
        measure = make_judge(judged, validation, metric, is_score=is_score)

        def judge(logits: np.ndarray) -> float:
            if self.ranks_logits and not is_score:
                return measure(logits)
            return measure(scores_of(self.probabilities(logits)).astype(np.float32))

        def attempts(term: Loss, vanilla: Reference) -> list[Attempt]:
            loss, decay = self._fair_loss(scope, vanilla), weight_decay(self) if is_score else 0.0
            if term is not plus:
                return [Attempt(loss, term, decay)]
            if is_score:
                restraint = self._restraint(vanilla.outputs, -judge(vanilla.outputs))
                term = WeightedSum((term, loss), (1.0, restraint))
            disagreement = make_disagreement(judged, validation)
            limit = disagreement(self.decisions(vanilla.outputs))
            return [
                Attempt(loss, term, decay, lambda new: disagreement(self.decisions(new)) <= limit)
            ]

        plus: Loss = PlusTerm(scope, metric, FOR_LOGITS)
        name = "{metric} of the " + ("logits" if self.ranks_logits else "probabilities")
        if is_score:
            plus, name = OnProbability(PlusTerm(scope, metric)), "peer-gap ratio"
        return Fairness(name, plus, judge, attempts)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Calibrated, and in float64: in float32, confident people would tie at 1."""
        return softmax(self.calibration(logits).apply(logits).astype(np.float64), axis=1)

    def decisions(self, logits: np.ndarray) -> np.ndarray:
        """Each person's class: the likeliest, unless the user has set a threshold."""
        if not self.rule.moves_cut:
            return logits.argmax(axis=1)
        given = Predictions(self.probabilities(logits), self.kind, self.classes)
        decided = interpret(given, None, self.rule, None).after
        return np.asarray(decided.decisions == decided.score_column % 2, np.intp)

    def _fair_loss(self, scope: Scope, vanilla: Reference) -> Loss:
        """The fair epochs lean on vanilla's predictions, because they would overfit the labels.

        Steering would blame that lost utility on fairness, and weaken its term for nothing.
        """
        has_two = len(self.classes) == 2
        if vanilla.has_peaked and (has_two or self._is_noisy(vanilla.outputs)):
            return ImitationLoss(jax.device_put(np.float32(self.probabilities(vanilla.outputs))))
        if has_two:
            return self.loss()
        held = scope.members()
        if scope.nodes is not None:  # Validation stands for the test only if treated alike.
            held = np.setdiff1d(held, self.parts["validation"])
        kept = LabelLoss.of(held, vanilla.outputs.argmax(axis=1))
        return WeightedSum((self.loss(), kept), (0.5, 0.5))

    def _is_noisy(self, logits: np.ndarray) -> bool:
        has_auc = self.measure == "auc" and np.ptp(self.labels[self.parts["train"]])
        task = self if has_auc else replace(self, measure="accuracy")
        return task.utility(logits, "train").value < NOISY_BELOW

    def _restraint(self, logits: np.ndarray, ratio: float) -> float:
        """How much of the loss goes inside the fairness term, where gamma cannot outweigh it.

        Squashing nearly everybody to one score lowers the peer-gap `ratio` and keeps the AUC. With
        this weight, even a ratio of 0 cannot pay for losing all the information in `logits`.
        """
        chances = self.probabilities(logits).astype(np.float32)
        information = entr(chances.mean(axis=0)).sum() - entr(chances).sum(axis=1).mean()
        return float(np.nan_to_num(ratio / max(float(information), 1e-4)))


def class_measure(wanted: str | None, classes: tuple[str, ...]) -> str:
    usual = "auc" if len(classes) == 2 else "accuracy"
    return check_choice("utility", wanted or usual, ("accuracy", "auc", "log-loss"))


def check_classes(labels: Categories) -> None:
    classes, labelled = len(labels.names), len(labels.codes) - labels.missing
    if classes < 2:
        raise InputError(f"The label {labels.column!r} has the one class {labels.names[0]!r}.")
    if classes > min(MAX_CLASSES, max(labelled // 2, 10)):
        raise InputError(
            f"The label {labels.column!r} has {classes:,} values among {labelled:,} people. "
            f"It may hold up to {MAX_CLASSES:,} classes of several people. For amounts, pass "
            "`task='regression'`."
        )
    limits.check_shape("The table of predictions", len(labels.codes), classes)


def calibration_factor(logits: np.ndarray, labels: np.ndarray) -> float:
    """The factor that gives these people's labels the least log loss.

    As in Platt's scaling, the labels are softened by one case's worth, or a set without a single
    mistake would drive the factor to infinity.
    """
    if not (spread := float(np.sqrt(logits.var(axis=1).mean()))):
        return 1.0
    unit, doubt = logits.astype(np.float64) / spread, 1 / (len(labels) + 2)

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


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ImitationLoss:
    """Cross-entropy against another model's probabilities, for everybody."""

    probabilities: Array

    def __call__(self, logits: Array, key: Array) -> Array:
        return optax.softmax_cross_entropy(logits, self.probabilities).mean()


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class OnProbability:
    """A term on the probability of the second of two classes."""

    term: Loss

    def __call__(self, logits: Array, key: Array) -> Array:
        return self.term(jax.nn.sigmoid(logits[:, 1:] - logits[:, :1]), key)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class WeightedSum:
    losses: tuple[Loss, Loss]
    weights: tuple[float, float]

    def __call__(self, logits: Array, key: Array) -> Array:
        first, second = (loss(logits, key) for loss in self.losses)
        return self.weights[0] * first + self.weights[1] * second
