"""`make_step` and `backbone`, on ordinary and padded GraphsTuples."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

import redress_jax as rj

SIZE, KEY = 24, jax.random.key(0)
LABELS = jnp.arange(SIZE) % 3


def make_graph(seed):
    rng = np.random.default_rng(seed)
    senders, receivers = rng.integers(0, SIZE, (2, 60))
    nodes = np.float32(rng.normal(size=(SIZE, 5)))
    return jraph.GraphsTuple(
        nodes, None, receivers, senders, None, np.array([SIZE]), np.array([60])
    )


GRAPH, MODEL = make_graph(0), rj.backbone("gcn", 3)


def forward(params, graph, key):
    return MODEL.apply(params, graph)


def utility(logits, graph):
    return optax.softmax_cross_entropy_with_integer_labels(logits[:SIZE], LABELS).mean()


def assert_trees_close(found, expected):
    jax.tree.map(lambda one, other: assert_allclose(one, other, atol=1e-5), found, expected)


@pytest.fixture(scope="module")
def first_step():
    params, optimiser = MODEL.init(KEY, GRAPH), optax.sgd(0.5)
    step = rj.make_step(forward, utility, optimiser)
    arguments = params, optimiser.init(params), GRAPH, rj.cosine_oracle(GRAPH)
    return step, arguments, step(*arguments, 2.0, KEY)


def test_a_step_descends_utility_plus_gamma_times_the_paper_s_loss(first_step):
    _, (params, _, _, oracle), (found, _, losses) = first_step

    def terms(params):
        logits = MODEL.apply(params, GRAPH)
        return jnp.array([utility(logits, GRAPH), rj.fairness_loss(logits, oracle)])

    values, slopes = jax.jit(lambda at: (terms(at), jax.jacobian(terms)(at)))(params)
    assert_allclose([losses.utility, losses.fairness], values, rtol=1e-5)
    assert_trees_close(
        found, jax.tree.map(lambda p, g: p - 0.5 * (g[0] + 2 * g[1]), params, slopes)
    )


def test_padding_changes_no_step(first_step):
    _, (params, state, _, _), (expected, _, _) = first_step
    padded = jraph.pad_with_graphs(GRAPH, 32, 64)

    def fairness(logits, oracle_and_mask, key):
        return rj.fairness_loss(logits, oracle_and_mask[0], mask=oracle_and_mask[1])

    step = rj.make_step(forward, utility, optax.sgd(0.5), fairness)
    oracle = rj.cosine_oracle(padded), jraph.get_node_padding_mask(padded)
    assert_trees_close(step(params, state, padded, oracle, 2.0, KEY)[0], expected)


def test_steps_can_be_mapped_over_gamma_and_differentiated(first_step):
    step, arguments, (expected, _, _) = first_step

    def bias_after(gamma):
        return step(*arguments, gamma, KEY)[0]["params"]["second_bias"][0, 0]

    values, slopes = jax.vmap(jax.value_and_grad(bias_after))(jnp.array([0.0, 2.0]))
    assert_allclose(values[1], expected["params"]["second_bias"][0, 0], atol=1e-6)
    assert_allclose(slopes, (values[1] - values[0]) / 2, atol=1e-6)


FEATURES, TARGETS = GRAPH.nodes, GRAPH.nodes @ np.float32([1, -2, 0, 0, 1])
ORACLE = rj.cosine_oracle(FEATURES).prepare(3)


def linear(weights, features, key):
    return features @ weights


def squared_error(scores, features):
    return ((scores - TARGETS) ** 2).mean()


def spread(scores, oracle):
    return scores.var()


def test_a_step_at_gamma_0_does_not_compute_the_term():
    calls = []

    def watched(scores, oracle):
        jax.debug.callback(lambda: calls.append(1))
        return scores.var()

    step = rj.make_step(linear, squared_error, optax.sgd(0.1), watched)
    arguments = np.ones(5, "f"), optax.sgd(0.1).init(0), FEATURES, None
    for gamma, expected in ((0.0, 0), (0.5, 1)):
        losses = jax.block_until_ready(step(*arguments, gamma, KEY))[2]
        jax.effects_barrier()
        assert len(calls) == expected and bool(losses.fairness) == bool(gamma)


def test_equal_scores_give_a_finite_step_at_any_gamma():
    optimiser, weights = optax.sgd(0.1), np.zeros(5, "f")
    step = rj.make_step(linear, squared_error, optimiser, partial(rj.plus_loss, k=3))
    expected = 0.1 * 2 * FEATURES.T @ TARGETS / SIZE
    for gamma in (0.0, 1.0, 1e6):
        found = step(weights, optimiser.init(weights), FEATURES, ORACLE, gamma, KEY)[0]
        assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize(
    "optimiser",
    [
        optax.lbfgs(),
        optax.polyak_sgd(0.1),
        optax.chain(optax.sgd(0.1), optax.contrib.reduce_on_plateau()),
    ],
)
def test_optimisers_that_ask_for_the_loss_reach_its_minimum(optimiser):
    step = rj.make_step(linear, squared_error, optimiser, spread)
    weights = jnp.zeros(5)
    state = optimiser.init(weights)
    for _ in range(60):
        weights, state, _ = step(weights, state, FEATURES, None, 1.0, KEY)
    curvature = FEATURES.T @ FEATURES / SIZE + np.cov(FEATURES.T, bias=True)
    assert_allclose(weights, np.linalg.solve(curvature, FEATURES.T @ TARGETS / SIZE), atol=0.01)


def test_the_paper_s_loss_may_be_passed_by_name(first_step):
    _, arguments, (expected, _, _) = first_step
    step = rj.make_step(forward, utility, optax.sgd(0.5), fairness=rj.fairness_loss)
    assert_trees_close(step(*arguments, 2.0, KEY)[0], expected)


def test_a_step_carries_a_batch_norm_s_statistics():
    model = nn.Sequential([nn.BatchNorm(False, momentum=0.5), nn.Dense(3)])
    variables = model.init(KEY, FEATURES)

    def forward(params, state, features, key):
        return model.apply({"params": params, **state}, features, mutable="batch_stats")

    optimiser = optax.sgd(0.1)
    step = rj.make_step(forward, utility, optimiser, spread, has_state=True)
    params, state = variables["params"], {"batch_stats": variables["batch_stats"]}
    moments, history = optimiser.init(params), []
    for _ in range(2):
        params, state, moments, losses = step(params, state, moments, FEATURES, None, 0.1, KEY)
        history.append(losses.utility + 0.1 * losses.fairness)
    assert history[1] < history[0]
    assert_allclose(state["batch_stats"]["layers_0"]["mean"], 0.75 * FEATURES.mean(0), atol=1e-6)


@pytest.mark.parametrize("name", ["sgc", "gcn", "sage", "gat", "gae"])
def test_a_backbone_treats_each_graph_of_a_padded_batch_or_a_stack_alone(name):
    model, graphs = rj.backbone(name, 4), [GRAPH, make_graph(1)]
    params = jax.jit(model.init)(KEY, GRAPH)
    stacked = jax.tree.map(lambda *parts: np.stack(parts), *graphs)
    alone = jax.jit(jax.vmap(model.apply, (None, 0)))(params, stacked)
    padded = jraph.pad_with_graphs(jraph.batch_np(graphs), 64, 128, 3)
    together = jax.jit(model.apply)(params, padded)
    assert alone.shape == (2, SIZE, 4)
    assert_allclose(together[: 2 * SIZE], np.vstack(alone), atol=1e-5)


def test_an_unknown_backbone_is_refused_with_the_known_ones():
    with pytest.raises(rj.InputError, match=r"gcn.*sgc, not 'peer'"):
        rj.backbone("peer", 3)
