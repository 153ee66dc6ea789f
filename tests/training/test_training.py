from dataclasses import replace

import chex
import jax
import numpy as np
import optax
import pytest
from jax.tree_util import Partial
from numpy.testing import assert_allclose

import redress_jax as rj
import reference
from lowering import assert_suits_accelerators, lowered
from redress_jax.core.losses import PlusWeights, draw_anchors
from redress_jax.errors import TrainingError
from redress_jax.training.baselines import InformTerm, peer_graph, pfr_features
from redress_jax.training.loop import Optimisation
from redress_jax.training.procedures import train_at_fixed_weight
from redress_jax.training.scope import Scope
from redress_jax.training.step import Objective, Problem, adam, advance, initial_state, step
from redress_jax.training.terms import PlusTerm, RedressTerm
from steps import STEPS, Steps

SMALL = Steps(nodes=150, edges=600, features=8, k=5)
DATA, SCOPE, set_up = SMALL.data, SMALL.scope, SMALL.network


def test_the_step_is_traced_once_and_repeats_exactly():
    traces = []

    @jax.tree_util.register_static
    class Counted:
        def __call__(self, outputs, key):
            traces.append(1)
            return outputs.var()

    problem, objective = both = set_up("node", "gcn", Counted())
    start = initial_state(problem, objective.optimiser, 0)
    whole = advance(*both, start, 13, 0.01, 0.5)
    resumed = advance(*both, jax.device_get(advance(*both, start, 6, 0.01, 0.5)), 7, 0.01, 0.5)
    advance(*both, initial_state(problem, objective.optimiser, 1), 2, 0.1, 2)
    assert len(traces) == 1
    chex.assert_trees_all_equal(whole, resumed)


def test_a_step_is_adam_with_decay_added_to_the_gradient():
    problem, objective = set_up("node", "sgc")
    objective = objective._replace(optimiser=Partial(adam, weight_decay=0.5))
    state = initial_state(problem, objective.optimiser, 0)
    gradients = jax.grad(lambda p: objective.loss(problem.model.apply(p, problem.inputs)[0], None))(
        state.params
    )
    after, _ = step(problem, objective, state, 0.01, 1.0)
    for name, value in state.params.items():
        expected = value - 0.01 * np.sign(gradients[name] + 0.5 * value)
        assert_allclose(after.params[name], expected, atol=1e-6)


def test_the_loop_takes_any_model_and_any_optimiser():
    class Offset:
        def init(self, key, inputs):
            return 0.0 * inputs

        def apply(self, params, inputs, key=None):
            return params - inputs, 0.0

    squares = Partial(lambda outputs, key: (outputs**2).sum() / 2)
    objective = Objective(squares, optimiser=Partial(optax.sgd))
    problem = Problem(Offset(), np.float32([1, -2]))
    optimisation = Optimisation(problem, objective, optax.constant_schedule(0.1))
    fitted = train_at_fixed_weight(optimisation, initial_state(problem, objective.optimiser, 0), 13)
    assert_allclose(fitted.params, (1 - 0.9**13) * np.array([1, -2]), rtol=1e-5)


def test_training_stops_on_nan_and_says_when():
    problem, objective = set_up("node", "sgc")
    broken = replace(problem, inputs=problem.inputs._replace(nodes=problem.inputs.nodes * np.nan))
    state = advance(problem, objective, initial_state(problem, objective.optimiser, 0), 3, 0.01, 1)
    with pytest.raises(TrainingError, match=r"epoch 4.*NaN"):
        advance(broken, objective, state, 10, 0.01, 1)


@pytest.mark.parametrize("name", STEPS)
def test_every_step_lowers_for_accelerators(name):
    problem, objective = STEPS[name](SMALL)
    state = jax.eval_shape(initial_state, problem, objective.optimiser, 0)
    for platform in ("tpu", "cuda"):
        assert_suits_accelerators(lowered(platform, step, problem, objective, state, 0.01, 1.0))


def test_anchors_estimate_the_full_loss_without_bias():
    outputs = DATA.features[:, :3]
    full = RedressTerm(SCOPE, scale=150)
    assert_allclose(
        full(outputs, None),
        rj.fairness_loss(outputs, SCOPE.oracle, k=5, reduction="sum"),
        rtol=1e-5,
    )
    keys = jax.random.split(jax.random.key(0), 400)
    estimates = jax.vmap(replace(full, anchors=16), (None, 0))(outputs, keys)
    assert estimates.std() > 0
    assert abs(estimates.mean() - full(outputs, None)) < 3 * estimates.std() / 20


@pytest.mark.usefixtures("brief_training")
def test_the_paper_s_loss_ranks_amounts_by_their_distance():
    amounts = DATA.features[:, :1]
    expected = rj.fairness_loss(amounts, SCOPE.oracle, k=5, output_similarity="euclidean")
    assert_allclose(RedressTerm(SCOPE)(amounts, None), expected, rtol=1e-5)
    result = rj.train(DATA.features, label=amounts[:, 0], task="regression", method="redress")
    assert result.trace.utility[0] > 0.5 and len(result.trace) > 1


def test_padding_changes_neither_the_terms_nor_their_gradients():
    outputs, key = DATA.features[:, :3], jax.random.key(0)
    plain = Scope(rj.cosine_oracle(DATA.features[:60]).prepare(5), k=5)
    padded = Scope.padded(rj.cosine_oracle(DATA.features), 60, 5)
    # Everybody ranks in both, since there are fewer nodes than anchors.
    weights = PlusWeights(pair_anchors=1000)
    value, gradient = jax.value_and_grad(PlusTerm(plain, weights=weights))(outputs[:60], key)
    found, slopes = jax.value_and_grad(PlusTerm(padded, weights=weights))(outputs, key)
    assert_allclose(found, value, rtol=1e-5)
    assert_allclose(slopes, np.pad(gradient, ((0, 90), (0, 0))), atol=1e-5)
    assert draw_anchors(padded.request(outputs), key, 140).rows.max() == 59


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
