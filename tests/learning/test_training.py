from dataclasses import replace

import chex
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import redress_jax as rj
import reference
from redress_jax.analysis.outcomes import Outcomes
from redress_jax.analysis.repair import repair_problem
from redress_jax.data.generated import generate
from redress_jax.errors import TrainingError
from redress_jax.learning import train
from redress_jax.learning.backbones import make_backbone
from redress_jax.learning.baselines import InformTerm, peer_graph, pfr_features
from redress_jax.learning.graph import make_graph
from redress_jax.learning.link_loss import KeptScoresLoss
from redress_jax.learning.link_task import split_links
from redress_jax.learning.node_task import NodeTask, TetheredLoss
from redress_jax.learning.plus import GapTerm, Mix, PlusTerm
from redress_jax.learning.terms import RedressTerm, Scope
from redress_jax.workflows.two_classes import ImitationLoss, RestrainedTerm

DATA = generate(nodes=150, edges=600, features=8, classes=2)
SCOPE = Scope(rj.cosine_oracle(DATA.features).prepare(5), k=5)


def make_problem(task, backbone):
    if task == "node":
        adjacency, loss = DATA.adjacency, NodeTask(DATA.labels, {"train": np.arange(50)}).loss()
    else:
        links = split_links(DATA.adjacency, np.random.default_rng(0))
        adjacency, loss = links.adjacency, links.loss()
    return train.Problem(
        make_backbone(task, backbone, 2), make_graph(DATA.features, adjacency), loss
    )


def test_the_step_is_traced_once_and_repeats_exactly():
    traces = []

    @jax.tree_util.register_static
    class Counted:
        def __call__(self, outputs, key):
            traces.append(1)
            return outputs.var()

    problem, term = make_problem("node", "gcn"), Counted()
    start = train.init(problem, 0)
    whole = train.advance(problem, start, 13, term, 0.5)
    resumed = train.advance(
        problem, jax.device_get(train.advance(problem, start, 6, term, 0.5)), 7, term, 0.5
    )
    train.advance(replace(problem, learning_rate=0.1), train.init(problem, 1), 2, term, 2)
    assert len(traces) == 1
    chex.assert_trees_all_equal(whole, resumed)


def test_a_step_is_adam_with_decay_added_to_the_gradient():
    problem = replace(make_problem("node", "sgc"), weight_decay=0.5)
    state = train.init(problem, 0)
    gradients = jax.grad(lambda p: problem.utility_loss(train.predict(problem, p), None))(
        state.params
    )
    after, _ = train.step(problem, state, None, 1.0)
    for name, value in state.params.items():
        expected = value - 0.01 * np.sign(gradients[name] + 0.5 * value)
        assert_allclose(after.params[name], expected, atol=1e-6)


def test_training_stops_on_nan_and_says_when():
    problem = make_problem("node", "sgc")
    broken = replace(problem, graph=problem.graph._replace(nodes=problem.graph.nodes * np.nan))
    with pytest.raises(TrainingError, match=r"epoch 4.*NaN"):
        train.advance(broken, train.advance(problem, train.init(problem, 0), 3), 20)


@pytest.mark.parametrize("platform", ["tpu", "cuda"])
@pytest.mark.parametrize(
    ("task", "backbone", "term"),
    [
        ("node", "sgc", RedressTerm(SCOPE)),
        ("node", "gcn", InformTerm.from_scope(SCOPE, 150)),
        ("node", "sage", GapTerm(SCOPE)),
        ("link", "gcn", RedressTerm(SCOPE, anchors=16)),
        (
            "node",
            "sage",
            RestrainedTerm(GapTerm(SCOPE), ImitationLoss(np.full((150, 2), 0.5)), 1.0),
        ),
        ("node", "gcn", TetheredLoss.to(DATA.features[:, :2], np.arange(150), PlusTerm(SCOPE))),
        ("link", "gae", KeptScoresLoss(DATA.features, np.ones(150, bool))),
        ("link", "sage", PlusTerm(Scope.padded(rj.cosine_oracle(DATA.features), 100, 5))),
        ("link", "sage", PlusTerm(SCOPE)),
    ],
)
def test_every_step_lowers_for_accelerators(platform, task, backbone, term):
    assert_lowers(platform, make_problem(task, backbone), term)


@pytest.mark.parametrize("platform", ["tpu", "cuda"])
@pytest.mark.parametrize(("kind", "width"), [("score", 1), ("probabilities", 3)])
def test_the_steps_of_repair_lower_for_accelerators(platform, kind, width):
    outcomes = Outcomes(softmax(DATA.features[:, :3], axis=1)[:, :width], kind)
    assert_lowers(platform, *repair_problem(outcomes, SCOPE, 0.01))


def assert_lowers(platform, problem, term):
    leaves, structure = jax.tree.flatten(
        (problem, jax.eval_shape(train.init, problem, 0), term, 1.0)
    )
    flat = jax.jit(lambda leaves: jax.tree.leaves(train.step(*structure.unflatten(leaves))))
    exported = jax.export.export(flat, platforms=[platform])(leaves)
    assert exported.platforms == (platform,)
    assert "callback" not in exported.mlir_module()


def test_anchors_estimate_the_full_loss_without_bias():
    outputs = DATA.features[:, :3]
    full = RedressTerm(SCOPE, is_summed=True)
    assert_allclose(
        full(outputs, None),
        rj.fairness_loss(outputs, SCOPE.oracle, k=5, reduction="sum"),
        rtol=1e-5,
    )
    keys = jax.random.split(jax.random.key(0), 400)
    estimates = jax.vmap(replace(full, anchors=16), (None, 0))(outputs, keys)
    assert estimates.std() > 0
    assert abs(estimates.mean() - full(outputs, None)) < 3 * estimates.std() / 20


def test_padding_changes_neither_the_terms_nor_their_gradients():
    outputs, key = DATA.features[:, :3], jax.random.key(0)
    plain = Scope(rj.cosine_oracle(DATA.features[:60]).prepare(5), k=5)
    padded = Scope.padded(rj.cosine_oracle(DATA.features), 60, 5)
    # Everybody ranks in both, since there are fewer nodes than anchors.
    mix = Mix(pair_anchors=1000)
    value, gradient = jax.value_and_grad(PlusTerm(plain, mix=mix))(outputs[:60], key)
    found, slopes = jax.value_and_grad(PlusTerm(padded, mix=mix))(outputs, key)
    assert_allclose(found, value, rtol=1e-5)
    assert_allclose(slopes, np.pad(gradient, ((0, 90), (0, 0))), atol=1e-5)
    assert padded.draw(key, 140).max() == 59


def test_inform_is_the_weighted_mean_squared_distance_between_peers():
    nodes = np.arange(149, 100, -1)
    scope = Scope(rj.cosine_oracle(DATA.features).prepare(3, nodes), jax.device_put(nodes), k=3)
    truth, weights = reference.cosine(DATA.features[nodes]), np.zeros((49, 49))
    for node in range(49):
        for peer in reference.top(truth, node, 3):
            weights[node, peer] = weights[peer, node] = truth[node, peer]
    outputs = DATA.features[:, :4]
    squares = ((outputs[nodes, None] - outputs[None, nodes]) ** 2).sum(axis=2)
    expected = (weights * squares).sum() / 2 / weights.sum()
    assert_allclose(InformTerm.from_scope(scope, 150)(outputs, None), expected, rtol=1e-4)


def test_pfr_keeps_the_direction_that_its_weight_favours():
    rng = np.random.default_rng(0)
    trait = rng.normal(size=(150, 1))
    similarity = peer_graph(Scope(rj.matrix_oracle(reference.euclidean(trait)).prepare()), 150)
    components = np.column_stack([DATA.labels - 0.5, 10 * trait])
    for weight, column in ((0.0, 0), (1.0, 1)):
        kept = pfr_features(components, DATA.adjacency, similarity, weight)
        assert abs(np.corrcoef(kept[:, 0], components[:, column])[0, 1]) > 0.95
