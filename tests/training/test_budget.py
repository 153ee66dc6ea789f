"""Fitting within a utility budget."""

from dataclasses import dataclass, replace
from itertools import count

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import redress_jax as rj
from redress_jax.benchmark.generated import generate
from redress_jax.report.trade_off import TradeOff, resolution_warnings
from redress_jax.training import methods
from redress_jax.training.fairness import classes, links
from redress_jax.training.fairness.parts import Reference
from redress_jax.training.networks.network import choose_network
from redress_jax.training.scope import Disagreement, Scope
from redress_jax.training.settings import Setup
from redress_jax.training.step import Problem
from redress_jax.training.tasks.classification import Classification
from redress_jax.training.tasks.links import split_links
from redress_jax.training.tasks.splits import split_indices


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
    task = Classification(labels, labels, parts, "accuracy", tuple("abcdef"))
    problem = problem_on(data, data.adjacency, "sage", "probabilities", 6)
    scope = Scope(rj.cosine_oracle(data.features).prepare())
    return Setup(problem, task, scope, selects_by_ranking=True)


def run(setup, budget, *, resume=None, earlier=None, on_check=None):
    setup = replace(setup, max_utility_drop=budget)
    start = resume or methods.new_fit(setup, 0, earlier)
    return methods.fit_method(setup, methods.PLUS, start, on_check)


def test_a_larger_budget_buys_more_fairness_and_none_is_exceeded(setup):
    problem = setup.problem
    judge = classes.select_by_ranking(setup, None).judge
    gains = []
    for budget in (3, 40):
        fitted = run(setup, budget)
        vanilla, fair = map(problem.outputs, (fitted.vanilla.params, fitted.params))
        before, after = (setup.validate(each).value for each in (vanilla, fair))
        assert after >= before - budget / 100
        gains.append(judge(fair) - judge(vanilla))
    assert 0 < gains[0] < gains[1]
    told = TradeOff(fitted.trace, 40, "accuracy", "NDCG").statement()
    assert f"accuracy from {before:.1%} to {after:.1%}" in told and f"to {judge(fair):.1%}" in told
    assert resolution_warnings(fitted.trace.error, 40) == []
    assert "too small to resolve" in resolution_warnings(fitted.trace.error, 0.1)[0]


def test_plus_passes_over_a_checkpoint_whose_peers_agree_less(setup, monkeypatch):
    assert run(setup, 40).chosen.epoch
    rising = count()
    monkeypatch.setattr(
        classes, "make_disagreement", lambda *_: lambda _: Disagreement(next(rising), 1)
    )
    fitted = run(setup, 40)
    assert not fitted.chosen.epoch
    assert "ruled out" in TradeOff(fitted.trace, 40, "accuracy", "NDCG").statement()


def test_vanilla_is_kept_when_nothing_is_fairer(setup, monkeypatch):
    monkeypatch.setattr(classes, "make_judge", lambda *_, **__: lambda outputs: 0.5)
    fitted = run(setup, 1)
    jax.tree.map(assert_array_equal, fitted.params, fitted.vanilla.params)
    told = TradeOff(fitted.trace, 1, "accuracy", "NDCG").statement()
    assert "never improved the NDCG from 50.0%" in told and "larger" not in told


def test_a_fit_resumes_from_any_check_to_the_same_end(setup):
    stages = []
    whole = run(setup, 5, on_check=stages.append)
    for stage in (stages[1], stages[-11], stages[-4], stages[-1]):
        resumed = run(setup, 5, resume=stage)
        assert resumed.checks == whole.checks
        jax.tree.map(assert_array_equal, resumed.params, whole.params)


def test_a_warm_start_goes_on_from_both_earlier_models(setup, monkeypatch):
    first, stages = run(setup, 5), []
    monkeypatch.setattr(methods, "LIMITS", methods.EpochLimits(10, 10, 10))
    run(replace(setup, rate=0.0), 5, earlier=first, on_check=stages.append)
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
    task = split_links(data.adjacency, np.random.default_rng(0))
    problem = problem_on(data, task.adjacency, "gcn", "embedding")

    def epochs(judge):
        monkeypatch.setattr(links, "make_judge", lambda *_: judge)
        setup = Setup(problem, task, Scope(None), 100, selects_by_ranking=True)
        method = methods.Method("none", lambda setup: NoTerm())
        return methods.fit_method(setup, method, methods.new_fit(setup, 0)).checks[-1].epoch

    rising = count()
    assert (epochs(lambda _: next(rising)), epochs(lambda _: 0.5)) == (20, 40)


@pytest.mark.parametrize("has_peaked", [True, False])
def test_two_classes_imitate_vanilla_only_once_it_has_stopped_improving(setup, has_peaked):
    logits = np.random.default_rng(0).normal(size=(400, 2))
    task = replace(setup.task, labels=np.arange(400) % 2, classes=("no", "yes"))
    vanilla = Reference(None, logits, has_peaked)
    (loss,) = classes.close_probability_gaps(replace(setup, task=task), vanilla).losses
    assert isinstance(loss, classes.ImitationLoss) == has_peaked
