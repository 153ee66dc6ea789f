"""Fair classification: peers should get the same class, or at least like logits."""

from dataclasses import dataclass, replace

import jax
import numpy as np
import optax
from jax import Array

from redress_jax.core.losses import FOR_LOGITS
from redress_jax.metrics.scores import scores_of
from redress_jax.training.budget import Bound
from redress_jax.training.fairness import class_bounds
from redress_jax.training.fairness.decisions import DisagreementRatio, SoftDecisions
from redress_jax.training.fairness.parts import Algorithm, Reference, Selection
from redress_jax.training.scope import Judge, make_disagreement, make_judge
from redress_jax.training.settings import Setup
from redress_jax.training.step import Loss
from redress_jax.training.tasks.classification import Classification, LabelLoss
from redress_jax.training.terms import PlusTerm, Sum

NOISY_BELOW = 0.85  # Labels count as noisy if vanilla's training utility stays below this.
RARE_BELOW = 0.02  # A decision that a smaller share of people gets is too rare to judge by.
# The disagreement ratio is a weaker term than the ranking losses, so its gamma starts higher.
AGREEMENT_GAMMA = 0.5
# Its weight beside the ranking losses. In a trial on Phy, 10 to 40 cost hardly any NDCG.
AGREEMENT_WEIGHT = 30.0


def agree_on_classes(setup: Setup, vanilla: Reference) -> Algorithm:
    """Lower the disagreement ratio of soft decisions."""
    term = _disagreement_term(setup, vanilla)
    return Algorithm(term, [_imitation(setup, vanilla)], AGREEMENT_GAMMA)


def agree_on_decision_and_score(setup: Setup, vanilla: Reference) -> Algorithm:
    """For two classes: the same, and also the peer-gap ratio of the probability."""
    term = Sum((_disagreement_term(setup, vanilla), _probability_gap_term(setup)))
    return Algorithm(term, [_imitation(setup, vanilla)], AGREEMENT_GAMMA)


def close_probability_gaps(setup: Setup, vanilla: Reference) -> Algorithm:
    """For two classes, whose logits cannot be ranked: the peer-gap ratio of the probability."""
    return Algorithm(_probability_gap_term(setup), [_imitation(setup, vanilla)])


def rank_logits(setup: Setup, vanilla: Reference) -> Algorithm:
    """`plus_loss` on the logits, which raises their NDCG.

    That needs more freedom than imitation leaves, so only vanilla's classes are held.
    """
    task = _classification(setup)
    term = PlusTerm(setup.scope, setup.metric, FOR_LOGITS)
    if vanilla.has_peaked and _has_noisy_labels(task, vanilla.outputs):
        return Algorithm(term, [_imitation(setup, vanilla)])
    held = setup.scope.members()
    if setup.scope.nodes is not None:  # Validation stands for the test only if treated alike.
        held = np.setdiff1d(held, task.parts["validation"])
    same_classes = LabelLoss.of(held, vanilla.outputs.argmax(axis=1))
    return Algorithm(term, [Sum((task.loss(), same_classes), 0.5)])


def rank_logits_and_agree(setup: Setup, vanilla: Reference) -> Algorithm:
    """Both at once. Against a strong vanilla model, closer logits alone change few decisions."""
    ranking = rank_logits(setup, vanilla)
    agreement = Sum((_disagreement_term(setup, vanilla),), AGREEMENT_WEIGHT)
    return ranking._replace(term=Sum((ranking.term, agreement)))


def _disagreement_term(setup: Setup, vanilla: Reference) -> Loss:
    decisions = _classification(setup).decisions(vanilla.outputs)
    return DisagreementRatio(setup.scope, SoftDecisions.of(vanilla.outputs, decisions))


def _probability_gap_term(setup: Setup) -> Loss:
    return OnProbability(PlusTerm(setup.scope, setup.metric))


def _imitation(setup: Setup, vanilla: Reference) -> Loss:
    """The fair epochs lean on vanilla's predictions, because they would overfit the labels.

    Steering would blame that lost utility on fairness, and weaken its term for nothing.
    """
    task = _classification(setup)
    probabilities = jax.device_put(np.float32(task.probabilities(vanilla.outputs)))
    imitation = ImitationLoss(probabilities, task.calibration(vanilla.outputs).factor)
    if vanilla.has_peaked:
        return imitation
    return Sum((task.loss(), imitation), 0.5)


def _has_noisy_labels(task: Classification, logits: np.ndarray) -> bool:
    has_auc = task.measure == "auc" and np.ptp(task.labels[task.parts["train"]]) > 0
    measured = task if has_auc else replace(task, measure="accuracy")
    return measured.utility(logits, "train").value < NOISY_BELOW


def select_by_disagreement(setup: Setup, vanilla: Reference) -> Selection:
    task = _classification(setup)
    judge = _decisions_judge(setup)

    def make_bounds() -> list[Bound]:
        usual = class_bounds.usual(task, vanilla.outputs, setup.max_utility_drop)
        return usual + class_bounds.on_drawn_labels(task, vanilla.outputs, setup.max_utility_drop)

    if len(task.classes) == 2:
        # Decisions cannot get fairer if one of the two is rare, or if peers agree already.
        share = task.decisions(vanilla.outputs).mean()
        if min(share, 1 - share) < RARE_BELOW or judge(vanilla.outputs) == 0:
            return Selection("peer-gap ratio", _probability_judge(setup), make_bounds)
    return Selection("disagreement ratio", judge, make_bounds)


def select_by_ranking(setup: Setup, vanilla: Reference) -> Selection:
    task = _classification(setup)

    def make_bounds() -> list[Bound]:
        # Logits can come closer while decisions drift apart.
        agreement = _decisions_judge(setup)
        least = agreement(vanilla.outputs)
        agrees_no_less = Bound.passing(lambda logits: agreement(logits) >= least)
        return [*class_bounds.usual(task, vanilla.outputs, setup.max_utility_drop), agrees_no_less]

    if len(task.classes) == 2:
        return Selection("peer-gap ratio", _probability_judge(setup), make_bounds)
    judge = make_judge(setup.judged, task.parts["validation"], setup.metric)
    return Selection("{metric} of the logits", judge, make_bounds)


def _decisions_judge(setup: Setup) -> Judge:
    task = _classification(setup)
    disagreement = make_disagreement(setup.judged, task.parts["validation"])
    return lambda logits: -disagreement(task.decisions(logits)).ratio


def _probability_judge(setup: Setup) -> Judge:
    task = _classification(setup)
    judge = make_judge(setup.judged, task.parts["validation"], setup.metric, is_score=True)
    return lambda logits: judge(scores_of(task.probabilities(logits)).astype(np.float32))


def _classification(setup: Setup) -> Classification:
    assert isinstance(setup.task, Classification)
    return setup.task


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
