"""Node classification: its losses, its utility, and the bounds on its fair epochs."""

from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from scipy.optimize import minimize_scalar
from scipy.special import entr, log_softmax, softmax

from redress_jax.checks import check_choice
from redress_jax.core.gains import Metric
from redress_jax.core.losses import FOR_LOGITS
from redress_jax.errors import InputError
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.splits import split_people
from redress_jax.files.tables import limits
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.predictions import DecisionRule, Kind, Predictions, interpret
from redress_jax.metrics.utility import Utility, balanced_accuracy, class_auc, log_likelihood
from redress_jax.scorecard.scorecard import scores_of
from redress_jax.training.controls import Bound
from redress_jax.training.decisions import DisagreementRatio, ShareTerm, SoftDecisions
from redress_jax.training.scope import Judge, Scope, make_disagreement, make_judge
from redress_jax.training.step import Loss
from redress_jax.training.task import Attempt, Calibration, Fairness, Reference
from redress_jax.training.tasks.nodes import NodeTask
from redress_jax.training.terms import PlusTerm, Sum

MAX_CLASSES = 1000
NOISY_BELOW = 0.85  # Labels count as noisy if vanilla's training utility stays below this.
FEW_VALIDATED, DRAWN_LABELS = 300, 10_000
RARE_BELOW = 0.02  # the share of people who get a decision
# Each point of the budget may cost this share of vanilla's log loss, but only this share of its
# lead over a guess. So much is always allowed.
LOG_LOSS_SHARE, LEAD_SHARE, LEAST_LOG_LOSS = 0.2, 0.25, 0.01
# A class's share of people may shift by this much, and shrink by this share of itself. So few
# people may always come or go.
MOST_SHIFT, MOST_SHRINKING, FEW = 0.02, 0.2, 3
LOG_SPREAD_RANGE = (-4.0, 5.0)  # of the calibrated logits' root mean square


@dataclass(frozen=True, eq=False)
class Classification(NodeTask):
    kind: ClassVar[Kind] = "probabilities"

    rule: DecisionRule = field(default_factory=DecisionRule)
    # The paper's yardstick is the NDCG of the logits. A user's model is judged by its decisions.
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
        if self.measure == "balanced-accuracy":
            return balanced_accuracy(self.decisions(outputs)[nodes], self.labels[nodes])
        return Utility.mean_of(self.decisions(outputs)[nodes] == self.labels[nodes])

    def calibration(self, outputs: np.ndarray) -> Calibration:
        """Temperature scaling, which changes no decision and no cosine."""
        nodes = self.parts["validation"]
        return self.fixed or Calibration(calibration_factor(outputs[nodes], self.labels[nodes]))

    def fairness(self, scope: Scope, judged: Scope, metric: Metric) -> Fairness:
        validation, is_score = self.parts["validation"], len(self.classes) == 2
        disagreement = make_disagreement(judged, validation)

        def by_decisions(logits: np.ndarray) -> float:
            return -disagreement(self.decisions(logits)).ratio

        def attempts(term: Loss, vanilla: Reference) -> list[Attempt]:
            decisions = self.decisions(vanilla.outputs)
            soft = SoftDecisions.of(vanilla.outputs, decisions)
            bounds = [self._log_loss_bound(vanilla), self._share_bound(soft, vanilla.outputs)]
            if 0 < len(validation) < FEW_VALIDATED and not self.ranks_logits:
                bounds += self._expected_bounds(vanilla)
            if self.ranks_logits:
                least = by_decisions(vanilla.outputs)
                bounds.append(Bound.passing(lambda logits: by_decisions(logits) >= least))
            elif term is plus:
                agreement = DisagreementRatio(scope, soft)
                term = Sum((agreement, plus)) if is_score else agreement
            return [Attempt(self._fair_loss(scope, vanilla), term, 0.0, bounds)]

        def by_score(logits: np.ndarray) -> float:
            return ranking()(scores_of(self.probabilities(logits)).astype(np.float32))

        def fallback(vanilla: np.ndarray) -> tuple[str, Judge] | None:
            """Decisions cannot get fairer if one of two is rare, or peers agree already."""
            share = self.decisions(vanilla).mean()
            is_settled = min(share, 1 - share) < RARE_BELOW or not by_decisions(vanilla)
            return ("peer-gap ratio", by_score) if is_score and is_settled else None

        ranking = cache(lambda: make_judge(judged, validation, metric, is_score=is_score))
        plus: Loss = PlusTerm(scope, metric, FOR_LOGITS)
        if is_score:
            plus = OnProbability(PlusTerm(scope, metric))
        if not self.ranks_logits:
            name = "disagreement ratio"
            return Fairness(name, plus, by_decisions, attempts, 0.5, fallback=fallback)
        if is_score:
            return Fairness("peer-gap ratio", plus, by_score, attempts)
        return Fairness("{metric} of the logits", plus, ranking(), attempts)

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
        logits = vanilla.outputs
        kept: Loss = ImitationLoss(
            jax.device_put(np.float32(self.probabilities(logits))), self.calibration(logits).factor
        )
        # Ranking several logits needs more freedom, so then only vanilla's classes are kept.
        needs_freedom = self.ranks_logits and len(self.classes) > 2
        if vanilla.has_peaked and (not needs_freedom or self._is_noisy(logits)):
            return kept
        if needs_freedom:
            held = scope.members()
            if scope.nodes is not None:  # Validation stands for the test only if treated alike.
                held = np.setdiff1d(held, self.parts["validation"])
            kept = LabelLoss.of(held, logits.argmax(axis=1))
        return Sum((self.loss(), kept), 0.5)

    def _is_noisy(self, logits: np.ndarray) -> bool:
        has_auc = self.measure == "auc" and np.ptp(self.labels[self.parts["train"]])
        task = self if has_auc else replace(self, measure="accuracy")
        return task.utility(logits, "train").value < NOISY_BELOW

    def _log_loss_bound(self, vanilla: Reference) -> Bound:
        """Accuracy and AUC can hold while the probabilities stop meaning anything."""
        nodes = self.parts["validation"]  # A batch to train on has none.
        if self.measure == "log-loss" or not len(nodes):
            return Bound(lambda _: np.inf)
        figure = partial(replace(self, measure="log-loss").utility, part="validation")
        before = figure(vanilla.outputs)
        lead = entr(np.bincount(self.labels[nodes]) / len(nodes)).sum() + before.value
        allowed = max(min(LOG_LOSS_SHARE * -before.value, LEAD_SHARE * lead), LEAST_LOG_LOSS)
        most = max(lead / 2, LEAST_LOG_LOSS)  # whatever the budget
        return Bound.on(figure, before, min(vanilla.max_utility_drop * allowed, most))

    def _expected_bounds(self, vanilla: Reference) -> list[Bound]:
        """On a few validation people, some checkpoint passes by luck whatever it has lost.

        So utility is also measured on labels drawn from vanilla's probabilities, for those whom it
        did not train on. They count every change as a loss, so twice the budget is allowed.
        """
        others = np.setdiff1d(np.arange(len(vanilla.outputs)), self.parts["train"])
        rows = np.resize(others, DRAWN_LABELS)
        chances = self.probabilities(vanilla.outputs)[rows]
        drawn = np.random.default_rng(0).multinomial(1, chances).argmax(axis=1)
        task = replace(self, labels=drawn, parts={"validation": np.arange(len(rows))})

        def bound(measure: str) -> Bound:
            def figure(logits: np.ndarray) -> Utility:
                return replace(task, measure=measure).utility(logits[rows], "validation")

            return Bound.on(figure, figure(vanilla.outputs), 2 * vanilla.max_utility_drop / 100)

        # AUC does not see the decisions, which are what moves.
        return [bound(self.measure), *([bound("accuracy")] if self.measure == "auc" else [])]

    def _share_bound(self, soft: SoftDecisions, logits: np.ndarray) -> Bound:
        def shares(logits: np.ndarray) -> np.ndarray:
            return np.bincount(self.decisions(logits), minlength=len(self.classes)) / len(logits)

        before, few = shares(logits), FEW / len(logits)
        loss = np.maximum(np.minimum(MOST_SHIFT, MOST_SHRINKING * before), few)
        allowed = np.array([-loss, np.full_like(loss, max(MOST_SHIFT, few))])

        def is_kept(logits: np.ndarray) -> bool:
            shifts = shares(logits) - before
            return bool(((allowed[0] <= shifts) & (shifts <= allowed[1])).all())

        parts = [self.parts["train"], self.parts["validation"]]
        return Bound.passing(is_kept, ShareTerm.of(soft, logits, parts, allowed))


def class_measure(wanted: str | None, classes: tuple[str, ...]) -> str:
    usual = "auc" if len(classes) == 2 else "accuracy"
    return check_choice(
        "utility", wanted or usual, ("accuracy", "balanced-accuracy", "auc", "log-loss")
    )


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
    factor: float  # that calibrates the logits

    def __call__(self, logits: Array, key: Array) -> Array:
        return optax.softmax_cross_entropy(self.factor * logits, self.probabilities).mean()


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class OnProbability:
    """A term on the probability of the second of two classes."""

    term: Loss

    def __call__(self, logits: Array, key: Array) -> Array:
        return self.term(jax.nn.sigmoid(logits[:, 1:] - logits[:, :1]), key)
