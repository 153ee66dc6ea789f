"""Classes are judged by decisions, within bounds on shares, log loss and gaps between groups."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import balanced_accuracy_score

import redress_jax as rj
from generated_people import EDGES, FEATURES, LOGITS, PEOPLE, SIGNAL, SIZE
from redress_jax.auditing.consistency import measure_consistency
from redress_jax.metrics.predictions import Predictions
from redress_jax.metrics.utility import balanced_accuracy
from redress_jax.peers.search import Sampling, find_peers
from redress_jax.training.fairness import class_bounds
from redress_jax.training.fairness.decisions import DisagreementRatio, SoftDecisions
from redress_jax.training.scope import Scope, make_disagreement
from redress_jax.training.tasks.classification import Classification

pytestmark = pytest.mark.usefixtures("brief_training")

THREE = np.digitize(LOGITS, [-1, 2])


def audited_ratio(oracle, classes):
    given = Predictions(np.eye(3)[classes], "probabilities", lead="disagreement_ratio")
    return measure_consistency(find_peers(oracle, Sampling()), given).figure("disagreement_ratio")


def test_the_term_the_judge_and_the_audit_have_the_ratio_of_brute_force():
    scope, differs = Scope(rj.cosine_oracle(FEATURES).prepare()), THREE[:, None] != THREE
    of_peers = np.take_along_axis(differs, np.asarray(scope.oracle.peers(10)[0]), axis=1).mean()
    expected, judge = (
        of_peers / differs[~np.eye(SIZE, dtype=bool)].mean(),
        make_disagreement(scope, None),
    )
    assert_allclose([judge(THREE).ratio, audited_ratio(scope.oracle, THREE).value], expected)
    term = DisagreementRatio(scope, SoftDecisions(scale=50.0, cut=0.0))
    found = jax.jit(DisagreementRatio.__call__)(term, np.eye(3, dtype="f")[THREE], None)
    assert_allclose(found, of_peers / differs.mean(), rtol=1e-4)
    assert judge(0 * THREE).ratio == audited_ratio(scope.oracle, 0 * THREE).value == 1


def test_the_interval_of_the_ratio_is_as_wide_as_its_spread():
    rng, found = np.random.default_rng(0), []
    for _ in range(60):
        features = rng.normal(size=FEATURES.shape)
        classes = np.digitize(features[:, 0] + rng.normal(size=SIZE) / 2, [-0.5, 1])
        found.append(audited_ratio(rj.cosine_oracle(features), classes))
    width = np.mean([np.ptp(each.interval) for each in found])
    assert 0.8 < width / (2 * 1.96 * np.std([each.value for each in found])) < 1.35


def test_balanced_accuracy_and_its_standard_error():
    rng = np.random.default_rng(0)

    def draw():
        return np.where(rng.random(SIZE) < 0.4 + 0.2 * THREE, THREE, 0)

    decisions, weights = draw(), rng.random(SIZE)
    expected = balanced_accuracy_score(THREE, decisions, sample_weight=weights)
    assert_allclose(balanced_accuracy(decisions, THREE, weights).value, expected)
    spread = np.std([balanced_accuracy(draw(), THREE).value for _ in range(400)])
    assert_allclose(np.linalg.norm(balanced_accuracy(decisions, THREE).effects), spread, rtol=0.15)


def test_any_budget_lowers_disagreement_and_keeps_each_class_s_share():
    options = {"label": THREE, "utility": "balanced-accuracy"}
    fair = rj.train(FEATURES, EDGES, max_utility_drop=100, **options)
    vanilla = rj.train(FEATURES, EDGES, method="vanilla", **options)
    old, new = (each.predictions.prediction.value_counts() for each in (vanilla, fair))
    assert (new - old).abs().max() <= 0.02 * SIZE
    assert -fair.trace.fairness[fair.trace.chosen].item() < 0.9 * -fair.trace.fairness[0]
    summary = fair.report.summary
    assert summary["disagreement_ratio"] < summary["before"]["disagreement_ratio"]
    assert "balanced accuracy from" in str(fair) and "Disagreement ratio went" in str(fair)


def test_a_checkpoint_may_shift_a_class_s_share_by_two_points_and_no_more():
    labels = np.arange(1000) % 3
    parts = {"train": np.arange(500), "validation": np.arange(500, 1000)}
    task = Classification(labels, labels, parts, "accuracy", ("a", "b", "c"))
    vanilla = np.eye(3, dtype=np.float32)[labels]
    bound = class_bounds.usual(task, vanilla, 1.0)[-1]

    def with_more_of_a(count):
        moved = np.flatnonzero(labels)[:count]
        return np.where(np.isin(np.arange(1000), moved)[:, None], vanilla[:1], vanilla)

    assert bound.room(with_more_of_a(19)) >= 0 > bound.room(with_more_of_a(21))


def test_a_model_that_is_no_better_than_a_guess_is_never_called_fairer():
    rng = np.random.default_rng(0)
    smooth, noisy = (np.eye(3)[np.digitize(s, [-1, 1])] for s in (SIGNAL, rng.normal(size=SIZE)))
    useless = (np.arange(SIZE) % 3)[np.argsort(np.argsort(SIGNAL))]
    for labels, verdict in ((np.digitize(SIGNAL, [-1, 1]), "fairer"), (useless, "unclear")):
        change = rj.audit(smooth, FEATURES, before=noisy, label=labels).summary["change"]
        assert change["verdict"] == verdict
    assert "no better than a guess" in change["verdict_text"]


def test_two_classes_can_be_held_to_balanced_accuracy():
    result = rj.train(FEATURES, EDGES, label=PEOPLE.repaid, utility="balanced-accuracy")
    assert result.training["utility"] == "balanced-accuracy" and result.trace.utility[0] > 0.7


def test_a_rare_decision_leaves_the_judging_to_the_score():
    result = rj.train(FEATURES, EDGES, label=PEOPLE.repaid, threshold=1.0, max_utility_drop=5)
    assert "took the peer-gap ratio" in str(result)
    assert result.report.summary["disagreement_ratio"] is None


@pytest.mark.parametrize("positive", [0, 1])
def test_gaps_between_groups_are_held_by_default(positive):
    # The oracle sees a column that follows the group, so agreeing with peers would widen the gap.
    rng, size = np.random.default_rng(0), 1500
    features = rng.normal(size=(size, 4))
    group = features[:, 0] + rng.normal(size=size) / 3 > 0
    labels = 1 * (0.4 * features[:, 0] + features[:, 1] + rng.normal(size=size) / 2 > 0)
    oracle, edges = rj.distance_oracle(features[:, :1]), rng.integers(0, size, (size, 2))
    options = {"label": labels, "oracle": oracle, "positive": positive, "max_utility_drop": 20}

    def gap(**changes):
        result = rj.train(features, edges, **options | changes)
        decided = result.predictions.prediction == "1"
        return decided[group].mean() - decided[~group].mean(), result

    (before, _), (unheld, _), (held, result) = gap(method="vanilla"), gap(), gap(group=group)
    assert unheld > before + 0.05 and held < before + 0.02
    assert result.training["fair_epochs"] and "the gap in decision rates" in str(result)
