"""The search for the fairest model within a utility budget."""

from itertools import count

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import redress_jax as rj
from redress_jax.data.generated import generate
from redress_jax.learning import budget
from redress_jax.learning.backbones import make_backbone
from redress_jax.learning.graph import make_graph
from redress_jax.learning.link_task import split_links
from redress_jax.learning.node_task import NodeTask, split_indices
from redress_jax.learning.plus import PlusTerm, judge
from redress_jax.learning.terms import Scope
from redress_jax.learning.train import Problem, predict

EFFORT = budget.Effort(vanilla_epochs=100, patience=30, fair_epochs=100)


@pytest.fixture(scope="module")
def setup():
    data = generate(nodes=400, edges=1600, features=12)
    parts = split_indices(400, (0.4, 0.3, 0.3), np.random.default_rng(0), "nodes")
    # Any use of a test label would index out of range or spoil the figures.
    labels = np.where(np.isin(np.arange(400), parts.pop("test")), -99, data.labels)
    task, scope = NodeTask(labels, parts), Scope(rj.cosine_oracle(data.features).prepare())
    problem = Problem(
        make_backbone("node", "sage", 6), make_graph(data.features, data.adjacency), task.loss()
    )
    fairness = judge(scope, parts["validation"], two_classes=False)
    return problem, budget.Goal(
        PlusTerm(scope), lambda y: task.utility(y, "validation"), fairness, 0.0
    )


def run(problem, goal, **options):
    return budget.finish(problem, goal, budget.start(problem, 0), EFFORT, **options)


def test_a_larger_budget_buys_more_fairness_and_none_is_exceeded(setup):
    problem, goal = setup
    goal, gains = goal._replace(tethered=np.arange(400)), []
    for allowed in (0.03, 0.4):
        search = run(problem, goal._replace(budget=allowed))
        vanilla, fair = (np.asarray(predict(problem, p)) for p in (search.vanilla, search.fairest))
        assert goal.utility(fair).value >= goal.utility(vanilla).value - allowed
        gains.append(goal.fairness(fair) - goal.fairness(vanilla))
    assert 0 < gains[0] < gains[1]
    assert "Chose" in budget.explain(search, 0.4)
    assert budget.resolution_warnings(search.error, 0.4) == []
    assert "too small to resolve" in budget.resolution_warnings(search.error, 0.001)[0]


def test_vanilla_is_kept_when_nothing_is_fairer(setup):
    problem, goal = setup
    search = run(problem, goal._replace(fairness=lambda _: 0.5))
    jax.tree.map(assert_array_equal, search.fairest, search.vanilla)
    assert "Nothing fairer" in budget.explain(search, 0.01)


def test_a_search_resumes_from_any_stage_to_the_same_end(setup):
    problem, goal = setup
    goal, stages = goal._replace(budget=0.05), []
    whole = run(problem, goal, on_check=stages.append)
    for stage in (stages[1], stages[-4]):
        resumed = budget.finish(problem, goal, stage, EFFORT)
        assert resumed.checks == whole.checks
        jax.tree.map(assert_array_equal, resumed.fairest, whole.fairest)


def test_links_get_a_second_attempt_only_if_nothing_fitted():
    data = generate(nodes=150, edges=600, features=8)
    task = split_links(data.adjacency, np.random.default_rng(0))
    graph = make_graph(data.features, task.adjacency)
    problem = Problem(make_backbone("link", "gcn"), graph, task.loss())
    effort = budget.Effort(vanilla_epochs=10, patience=10, fair_epochs=20)

    def epochs(fairness):
        goal = budget.Goal(None, lambda y: task.utility(y, "validation"), fairness, 1.0)
        return budget.finish(problem, goal, budget.start(problem, 0), effort).checks[-1].epoch

    rising = count()
    assert (epochs(lambda _: next(rising)), epochs(lambda _: 0.5)) == (20, 40)
