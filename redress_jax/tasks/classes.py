"""Node classification: its split, its utility, and the guards on its fair epochs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import jax
import numpy as np
from scipy.special import entr, softmax

from redress_jax.auditing.predictions import DecisionRule, Predictions, interpret
from redress_jax.core.gains import NDCG, Metric
from redress_jax.core.losses import FOR_LOGITS
from redress_jax.data import limits
from redress_jax.data.labels import Categories, Split
from redress_jax.data.outputs import probability_columns
from redress_jax.errors import InputError
from redress_jax.fit.scoring import fairness_figures
from redress_jax.fit.step import Loss
from redress_jax.fit.task import Attempt, Reference
from redress_jax.fit.terms import Judge, PlusTerm, Scope, make_judge
from redress_jax.metrics.utility import Utility, class_auc, log_likelihood
from redress_jax.models.stored import Calibration
from redress_jax.tasks.agreement import make_disagreement
from redress_jax.tasks.calibration import calibration_factor
from redress_jax.tasks.class_losses import ImitationLoss, LabelLoss, OnProbability, WeightedSum
from redress_jax.tasks.labelled import LabelledTask
from redress_jax.tasks.splits import split_indices, split_people

MAX_CLASSES = 1000
NOISY_BELOW = 0.85  # of training utility
LEAST_INFORMATION = 1e-4  # in nats


@dataclass(frozen=True, eq=False)
class Classes(LabelledTask):
    name: ClassVar[str] = "node"
    measures: ClassVar[tuple[str, ...]] = ("accuracy", "auc", "log-loss")

    classes: tuple[str, ...]
    chosen_measure: str | None = None
    # The paper measures NDCG on logits. A user's report has it on probabilities, since shifting
    # logits changes their cosine and no decision. Checkpoints are judged as they will be measured.
    ranks_logits: bool = False
    meaning: DecisionRule = field(default_factory=DecisionRule)

    @classmethod
    def of_people(
        cls,
        labels: Categories | None,
        given: Split | None,
        adjacency: Any,
        rng: np.random.Generator,
        measure: str | None,
        meaning: DecisionRule,
    ) -> tuple["Classes", list[str]]:
        assert labels is not None
        _check_classes(labels)
        parts, notices = split_people(labels, given, rng)
        return cls(labels.codes, parts, labels.names, measure, meaning=meaning), notices

    @classmethod
    def of_dataset(
        cls, labels: Any, shares: Any, adjacency: Any, rng: np.random.Generator, measure: str | None
    ) -> "Classes":
        if labels is None:
            raise InputError("The dataset has no labels, so it serves only `task='link'`.")
        if measure == "log-loss":
            raise InputError("A comparison shows log loss anyway: `utility` is accuracy or auc.")
        names = tuple(map(str, range(labels.max() + 1)))
        _check_classes(Categories("labels", labels, names))
        return cls(labels, split_indices(len(labels), shares, rng, "nodes"), names, measure, True)

    @staticmethod
    def prediction_columns(outputs: np.ndarray, classes: Sequence[str]) -> dict[str, Any]:
        return probability_columns(classes, probabilities(outputs))

    @property
    def width(self) -> int:
        return len(self.classes)

    @property
    def measure(self) -> str:
        return self.chosen_measure or ("auc" if self.width == 2 else "accuracy")

    @property
    def fairness_name(self) -> str:
        ranked = "logits" if self.ranks_logits else "probabilities"
        return "peer-gap ratio" if self.width == 2 else "{metric} of the " + ranked

    def loss(self) -> Loss:
        return LabelLoss.of(self.parts["train"], self.labels)

    def utility(self, outputs: np.ndarray, part: str) -> Utility:
        nodes = self.labelled(part)
        if self.measure == "auc":
            return class_auc(outputs[nodes], self.labels[nodes])
        if self.measure == "log-loss":
            return self._log_likelihood(outputs, nodes)
        return Utility.mean_of(self._decided(outputs)[nodes] == self.labels[nodes])

    def calibration(self, outputs: np.ndarray) -> Calibration:
        nodes = self.parts["validation"]
        return self.fixed or Calibration(calibration_factor(outputs[nodes], self.labels[nodes]))

    def plus_term(self, scope: Scope, metric: Metric) -> Loss:
        if self.width == 2:
            return OnProbability(PlusTerm(scope, metric))
        return PlusTerm(scope, metric, FOR_LOGITS)

    def judge(self, scope: Scope, metric: Metric) -> Judge:
        is_score = self.width == 2
        judge = make_judge(scope, self.parts["validation"], metric, is_score=is_score)
        if self.ranks_logits and not is_score:
            return judge
        return lambda logits: judge(self._calibrated(logits)[:, is_score:].astype(np.float32))

    def attempts(
        self, term: Loss, scope: Scope, judged: Scope, vanilla: Reference
    ) -> list[Attempt]:
        attempt = self._attempt(term, scope, judged, vanilla)
        if not isinstance(term, PlusTerm | OnProbability):
            return [attempt]
        disagreement = make_disagreement(judged, self.parts["validation"])
        limit = disagreement(self._decided(vanilla.outputs))
        return [attempt._replace(accepts=lambda new: disagreement(self._decided(new)) <= limit)]

    def _attempt(self, term: Loss, scope: Scope, judged: Scope, vanilla: Reference) -> Attempt:
        if isinstance(term, OnProbability):
            return self._for_one_score(term, self.judge(judged, NDCG), vanilla)
        if self.width == 2:
            return Attempt(self.loss(), term, self.weight_decay)
        has_auc = self.measure == "auc" and np.ptp(self.labels[self.parts["train"]])
        fraction = self if has_auc else replace(self, chosen_measure=None)
        if vanilla.has_peaked and fraction.utility(vanilla.outputs, "train").value < NOISY_BELOW:
            # Labels that vanilla cannot fit are noisy, and more epochs would only learn the noise.
            chances = self._calibrated(vanilla.outputs).astype(np.float32)
            return Attempt(ImitationLoss(jax.device_put(chances)), term)
        # Long training on a few labels overfits them, which would use up the budget and buy no
        # fairness. So half of the loss holds nodes to vanilla's class. It takes over from weight
        # decay, which would pull the classes away from vanilla's.
        held = scope.members()
        if scope.nodes is not None:  # Validation stands for the test only if treated alike.
            held = np.setdiff1d(held, self.parts["validation"])
        kept = LabelLoss.of(held, vanilla.outputs.argmax(axis=1))
        return Attempt(WeightedSum((self.loss(), kept), (0.5, 0.5)), term)

    def _for_one_score(self, term: Loss, judge: Judge, vanilla: Reference) -> Attempt:
        chances = self._calibrated(vanilla.outputs).astype(np.float32)
        # Once vanilla has peaked, more epochs on the labels would overfit them. Steering would
        # blame the lost utility on fairness, and weaken that term until nothing was gained.
        loss = ImitationLoss(jax.device_put(chances)) if vanilla.has_peaked else self.loss()
        # Squashing nearly everybody to one score lowers the ratio and keeps the order, so AUC
        # would not object. With this much of the loss inside the term, whatever gamma is, even a
        # ratio of 0 cannot pay for all that vanilla knows.
        information = entr(chances.mean(axis=0)).sum() - entr(chances).sum(axis=1).mean()
        restraint = -judge(vanilla.outputs) / max(float(information), LEAST_INFORMATION)
        restrained = WeightedSum((term, loss), (1.0, float(np.nan_to_num(restraint))))
        return Attempt(loss, restrained, self.weight_decay)

    def figures(self, outputs: np.ndarray, scope: Scope) -> dict[str, float]:
        chances, test = self._calibrated(outputs), self.parts["test"]
        disagreement = make_disagreement(scope, test, len(test))(self._decided(outputs))
        figures = {"disagreement": disagreement, "peer_agreement": 1 - disagreement}
        if len(labelled := test[self.labels[test] >= 0]):
            figures["log_loss"] = -self._log_likelihood(outputs, labelled).value
        if self.ranks_logits:
            figures["probability_ndcg"] = fairness_figures(chances.astype(np.float32), scope)[
                "ndcg"
            ]
        return figures

    def _log_likelihood(self, logits: np.ndarray, nodes: np.ndarray) -> Utility:
        return log_likelihood(self.calibration(logits).factor * logits[nodes], self.labels[nodes])

    def _calibrated(self, logits: np.ndarray) -> np.ndarray:
        return probabilities(self.calibration(logits).factor * logits)

    def _decided(self, logits: np.ndarray) -> np.ndarray:
        """Each person's class: the likeliest, unless the user decides elsewhere."""
        if not self.meaning.moves_cut:
            return logits.argmax(axis=1)
        decided = interpret(self.outcomes(logits), None, self.meaning, None).after
        return np.asarray(decided.decisions == decided.score_column % 2, np.intp)

    def outcomes(self, outputs: np.ndarray) -> Predictions:
        return Predictions(self._calibrated(outputs), "probabilities", self.classes)


def probabilities(logits: np.ndarray) -> np.ndarray:
    # In float32, confident people would tie at 1.
    return softmax(logits.astype(np.float64), axis=1)


def _check_classes(labels: Categories) -> None:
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
