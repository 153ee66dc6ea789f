"""Fitting within a utility budget."""

from dataclasses import dataclass, replace
from itertools import count

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import redress_jax as rj
from redress_jax.benchmark.generated import generate
from redress_jax.core.gains import NDCG
from redress_jax.files.people.splits import split_indices
from redress_jax.report.training import TradeOff, resolution_warnings
from redress_jax.training import methods
from redress_jax.training.loop import fit
from redress_jax.training.networks.network import choose_network
from redress_jax.training.scope import Disagreement, Scope
from redress_jax.training.step import Problem
from redress_jax.training.task import Reference
from redress_jax.training.tasks import classification, links
from redress_jax.training.tasks.classification import Classification, ImitationLoss
from redress_jax.training.tasks.links import split_links


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(methods, "LIMITS", methods.EpochLimits(100, 30, 100))


def problem_on(data, adjacency, *backbone):
    network = choose_network(*backbone)
    return Problem(network, network.graph(data.features, adjacency))


@pytest.fixture(scope="module")
def setup():
    data = generate(nodes=400, edges=1600, features=12)
    parts = split_indices(400, (0.4, 0.3, 0.3), np.random.default_rng(0), "nodes")
    # Any use of a test label would index out of range or spoil the figures.
    labels = np.where(np.isin(np.arange(400), parts.pop("test")), -99, data.labels)
    task = Classification(labels, labels, parts, "accuracy", tuple("abcdef"), ranks_logits=True)
    goal = methods.Goal(task, Scope(rj.cosine_oracle(data.features).prepare()))
    return problem_on(data, data.adjacency, "sage", "probabilities", 6), goal


def run(problem, goal, budget, **options):
    return fit(problem, methods.plus(replace(goal, max_utility_drop=budget)), seed=0, **options)


def test_a_larger_budget_buys_more_fairness_and_none_is_exceeded(setup):
    problem, goal = setup
    judge, gains = goal.fairness.judge, []
    for budget in (3, 40):
        fitted = run(problem, goal, budget)
        vanilla, fair = map(problem.outputs, (fitted.vanilla.params, fitted.params))
        before, after = (goal.task.utility(each, "validation").value for each in (vanilla, fair))
        assert after >= before - budget / 100
        gains.append(judge(fair) - judge(vanilla))
    assert 0 < gains[0] < gains[1]
    told = TradeOff(fitted.trace, 40, "accuracy", "NDCG").statement()
    assert f"accuracy from {before:.1%} to {after:.1%}" in told and f"to {judge(fair):.1%}" in told
    assert resolution_warnings(fitted.trace.error, 40) == []
    assert "too small to resolve" in resolution_warnings(fitted.trace.error, 0.1)[0]


def test_plus_passes_over_a_checkpoint_whose_peers_agree_less(setup, monkeypatch):
    assert run(*setup, 40).chosen.epoch
    rising = count()
    monkeypatch.setattr(
        classification, "make_disagreement", lambda *_: lambda _: Disagreement(next(rising), 1)
    )
    fitted = run(*setup, 40)
    assert not fitted.chosen.epoch
    assert "ruled out" in TradeOff(fitted.trace, 40, "accuracy", "NDCG").statement()


def test_vanilla_is_kept_when_nothing_is_fairer(setup, monkeypatch):
    monkeypatch.setattr(classification, "make_judge", lambda *_, **__: lambda outputs: 0.5)
    fitted = run(*setup, 1)
    jax.tree.map(assert_array_equal, fitted.params, fitted.vanilla.params)
    assert "Nothing fairer" in TradeOff(fitted.trace, 1, "accuracy", "NDCG").statement()


def test_a_fit_resumes_from_any_check_to_the_same_end(setup):
    stages = []
    whole = run(*setup, 5, on_check=stages.append)
    for stage in (stages[1], stages[-11], stages[-4], stages[-1]):
        resumed = run(*setup, 5, resume=stage)
        assert resumed.checks == whole.checks
        jax.tree.map(assert_array_equal, resumed.params, whole.params)


def test_a_warm_start_goes_on_from_both_earlier_models(setup, monkeypatch):
    first, stages = run(*setup, 5), []
    monkeypatch.setattr(methods, "LIMITS", methods.EpochLimits(10, 10, 10))
    problem, goal = setup
    run(problem, replace(goal, rate=0.0), 5, start=first, on_check=stages.append)
    assert first.chosen.epoch and stages[1].chosen.gamma == first.chosen.gamma
    for stage, params in zip(stages, (first.vanilla.params, first.params), strict=True):
        jax.tree.map(assert_array_equal, stage.state.params, params)


@jax.tree_util.register_static
@dataclass(frozen=True)
class NoTerm:
    def __call__(self, outputs, key):
        return 0.0


def test_links_get_a_second_attempt_only_if_nothing_fitted(monkeypatch):
    monkeypatch.setattr(methods, "LIMITS", methods.EpochLimits(10, 10, 20))
    data = generate(nodes=150, edges=600, features=8)
    task = replace(split_links(data.adjacency, np.random.default_rng(0)), ranks_embeddings=True)
    problem = problem_on(data, task.adjacency, "gcn", "embedding")

    def epochs(judge):
        monkeypatch.setattr(links, "make_judge", lambda *_: judge)
        method = methods.within_budget(methods.Goal(task, None, 100), NoTerm())
        return fit(problem, method, seed=0).checks[-1].epoch

    rising = count()
    assert (epochs(lambda _: next(rising)), epochs(lambda _: 0.5)) == (20, 40)


@pytest.mark.parametrize("has_peaked", [True, False])
def test_two_classes_imitate_vanilla_only_once_it_has_stopped_improving(setup, has_peaked):
    scope, logits = setup[1].scope, np.random.default_rng(0).normal(size=(400, 2))
    task = replace(setup[1].task, labels=np.arange(400) % 2, classes=("no", "yes"))
    fairness = task.fairness(scope, scope, NDCG)
    (attempt,) = fairness.attempts(fairness.term, Reference(logits, has_peaked))
    assert isinstance(attempt.loss, ImitationLoss) == has_peaked
