"""Training on batches, with the thresholds lowered so that a small graph counts as large."""

import jax
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import redress_jax as rj
from lowering import assert_suits_accelerators, lowered
from redress_jax.api.learners import batches
from redress_jax.api.learners.tasks import make_task
from redress_jax.benchmark.generated import generate
from redress_jax.common import limits
from redress_jax.files.people.reading import read_dataset
from redress_jax.files.people.roles import Columns
from redress_jax.metrics.predictions import DecisionRule
from redress_jax.metrics.trace import Check, Trace
from redress_jax.report.trade_off import TradeOff
from redress_jax.report.training import describe_network
from redress_jax.training import loop, methods
from redress_jax.training import scope as scopes
from redress_jax.training.networks import sampled
from redress_jax.training.networks.network import Network, choose_network
from redress_jax.training.step import Problem, step

pytestmark = pytest.mark.usefixtures("brief_training")

SIZE = 3000
DATA = generate(SIZE, 2 * SIZE, features=8, classes=3, hard=True)
SMALL = {"TRAINED": 200, "ANCHORS": 20, "SEARCHED": 256, "VALIDATED": 300}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(scopes, "MAX_FULL_BATCH", SIZE - 1)
    for name, value in SMALL.items():
        monkeypatch.setattr(batches, name, value)


def weighted_graph():
    upper = sp.triu(DATA.adjacency, format="csr")
    upper.data = np.random.default_rng(0).uniform(0.1, 3, upper.nnz).astype(np.float32)
    return sampled.HostGraph(DATA.features, sp.csr_array(upper + upper.T))


def test_a_batch_and_the_host_give_the_outputs_of_the_whole_graph():
    graph, network = weighted_graph(), choose_network("sage", "probabilities", 3)
    whole = Problem(network, network.graph(graph.features, graph.adjacency))
    params = jax.tree.map(lambda part: part + 0.1, network.init(jax.random.key(0), whole.inputs))
    expected = whole.outputs(params)
    assert_allclose(graph.outputs(network, params), expected, atol=1e-4)
    people = np.r_[np.arange(5, 400), 7, np.flatnonzero(np.diff(graph.adjacency.indptr) == 0)[:3]]
    around = graph.around(people, 4, np.random.default_rng(0))
    inputs = around._replace(nodes=[table[around.nodes] for table in graph.node_tables()])
    found = Problem(Network("sage", sampled.SampledSAGE(3)), inputs).outputs(params)
    assert_allclose(found, expected[people], atol=1e-4)


def test_sampled_neighbours_are_unbiased_and_fit_fixed_shapes(monkeypatch):
    monkeypatch.setattr(sampled, "NEIGHBOURS", 2)
    graph, people, rng = weighted_graph(), np.arange(50), np.random.default_rng(0)
    values, draws = rng.normal(size=SIZE), []
    for _ in range(1000):
        around = graph.around(people, 4, rng)
        assert around.nodes.shape == around.senders.shape == (150,)
        messages = around.edges * values[around.nodes[around.senders]]
        draws.append(np.bincount(around.receivers, messages))
    looped = graph.adjacency.toarray()[people] + np.eye(SIZE)[people]
    assert np.std(draws, axis=0).max() > 0.1
    assert_allclose(np.mean(draws, axis=0), looped @ values / looped.sum(axis=1), atol=0.08)


@pytest.mark.parametrize("kind", ["cosine", "jaccard"])
def test_a_batchs_anchors_have_their_true_peers_among_everybody(kind):
    oracle = rj.jaccard_oracle(DATA.adjacency)
    oracle = rj.cosine_oracle(DATA.features) if kind == "cosine" else oracle
    people = read_dataset(DATA.features, Columns(label=DATA.labels))
    task = make_task("classification", people, 0, None, DecisionRule())
    rows, small, scope = batches.Batches(
        None, None, task, scopes.Scope(oracle), 0, None, 1, 0
    )._sample
    anchors, ranked = rows[: scope.anchors], rows[: scope.size]
    assert len(set(ranked)) == scope.size and np.isin(anchors, task.parts["validation"]).all()
    truth = np.array(oracle.similarity(anchors, np.arange(SIZE)))
    assert_allclose(scope.oracle.source.matrix, truth[:, ranked], atol=1e-6)
    truth[np.arange(len(anchors)), anchors] = -1
    listed = np.take_along_axis(truth, ranked[scope.oracle.ideal.indices], axis=1)
    assert_allclose(listed, -np.sort(-truth)[:, :10], atol=1e-6)
    for part in ("train", "validation"):
        assert np.isin(rows[small.parts[part]], task.parts[part]).all()


def train(label=DATA.labels, **keywords):
    return rj.train(DATA.features, DATA.adjacency, label=label, max_utility_drop=5, **keywords)


def test_it_gets_fairer_on_batches_and_resumes_to_the_same_bits(monkeypatch, tmp_path):
    original, sizes = loop.advance, set()

    fair_blocks = []

    def watched(problem, objective, state, *rest):
        sizes.add(len(problem.inputs.globals))
        fair_blocks.extend([(problem, objective, state)] * (objective.term is not None))
        if len(fair_blocks) == 3:
            raise KeyboardInterrupt
        return original(problem, objective, state, *rest)

    monkeypatch.setattr(loop, "advance", watched)
    with pytest.raises(KeyboardInterrupt):
        train(out=tmp_path)
    resumed, result = train(out=tmp_path), train()
    assert_array_equal(resumed.predictions, result.predictions)
    assert sizes == {200, 420}
    for platform in ("cuda", "tpu"):
        assert_suits_accelerators(lowered(platform, step, *fair_blocks[0], 0.1, 1.0))
    summary = result.report.summary
    assert any("runs on batches" in notice for notice in summary["notices"])
    assert "On all validation people, with all their neighbours, accuracy went" in str(result)
    assert summary["ndcg"] > summary["before"]["ndcg"] + 0.01
    assert summary["utility"]["accuracy"] > 0.7
    monkeypatch.setattr(scopes, "MAX_FULL_BATCH", SIZE)
    on_device = rj.predict(tmp_path, DATA.features, DATA.adjacency)
    assert_allclose(on_device.probability_1, result.predictions.probability_1, atol=1e-5)


@pytest.mark.parametrize(("people", "steps"), [(300, 40), (500, 80), (2400, 160)])
def test_vanilla_trains_for_longer_on_more_people_up_to_a_limit(monkeypatch, people, steps):
    rates = []

    def watched(problem, objective, state, epochs, rate, gamma):
        rates.extend([float(rate)] * epochs)
        return state

    monkeypatch.setattr(methods, "LIMITS", methods.EpochLimits(40, 20, 10))
    monkeypatch.setattr(loop, "advance", watched)
    split = np.repeat(["train", "validation", "test"], [people, 300, SIZE - 300 - people])
    train(method="vanilla", split=split)
    assert len(rates) == steps and rates[steps // 2] == pytest.approx(rates[0] / 2)


def test_amounts_keep_one_scale_and_groups_their_guard_across_batches():
    amounts = 1000 + 50 * (DATA.labels + DATA.features[:, 0])
    groups = np.where(DATA.features[:, 1] > 0, "a", "b")
    result = train(amounts, task="regression", group=groups, top_share=0.3, max_group_widening=5)
    assert np.abs(result.predictions.prediction - amounts).mean() < 0.4 * amounts.std()
    summary = result.report.summary
    assert summary["peer_gap_ratio"] < summary["before"]["peer_gap_ratio"]


def test_a_budget_that_holds_only_on_the_sample_is_a_warning():
    first = Check(0, 0.0, 0.9, 0.5, 0.0)
    trade_off = TradeOff(Trace((first,), first), 1, "accuracy", "NDCG")

    def warnings(whole):
        rest = {"tested_on": "", "vanilla_epochs": None, "decisions": [], "compared": None}
        return describe_network(trade_off, whole=whole, **rest).warnings

    assert "lose 1.30 points" in warnings([0.9, 0.887])[0] and not warnings([0.9, 0.89])


def test_only_batches_get_the_higher_limits(monkeypatch):
    monkeypatch.setattr(limits, "MAX_PEOPLE", SIZE - 1)
    monkeypatch.setattr(limits, "MAX_BATCHED_EDGES", 1000)
    for own in ({"backbone": "gcn"}, {"method": lambda outputs, oracle, key: 0.0}):
        with pytest.raises(rj.InputError, match="3,000 people, over the limit of 2,999"):
            train(**own)
    with pytest.raises(rj.InputError, match="edges, over the limit of 1,000"):
        train()
