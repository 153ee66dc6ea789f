"""The core inside other people's JAX programs."""

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import pytest
from numpy.testing import assert_allclose

import redress_jax as rj
import reference
from lowering import assert_suits_accelerators, lowered

RNG = np.random.default_rng(0)


def random_graph(size):
    senders, receivers = RNG.integers(0, size, (2, 3 * size))
    nodes = RNG.normal(size=(size, 4)).astype(np.float32)
    return jraph.GraphsTuple(
        nodes, None, receivers, senders, None, np.array([size]), np.array([3 * size])
    )


def test_vmap_over_small_graphs():
    outputs, truth = RNG.normal(size=(3, 9, 4)), RNG.random((3, 9, 9))
    masks = np.arange(9)[None] < np.array([9, 5, 1])[:, None]
    one = jax.value_and_grad(lambda y, s, mask: rj.fairness_loss(y, s, k=3, mask=mask))
    values, gradients = jax.jit(jax.vmap(one))(outputs, truth, masks)
    for index in range(3):
        value, gradient = one(outputs[index], truth[index], masks[index])
        assert_allclose(values[index], value, atol=1e-6)
        assert_allclose(gradients[index], gradient, atol=1e-6)


def test_a_padded_batch_is_the_sum_of_its_graphs():
    graphs = [random_graph(size) for size in (9, 14)]

    @jax.jit
    @jax.value_and_grad
    def total(outputs, graph, mask, segments):
        oracle = rj.jaccard_oracle(graph)
        return rj.fairness_loss(outputs, oracle, mask=mask, segments=segments, reduction="sum")

    padded = jraph.pad_with_graphs(jraph.batch(graphs), n_node=32, n_edge=100, n_graph=3)
    segments = np.repeat(np.arange(3), padded.n_node)
    value, gradient = total(padded.nodes, padded, jraph.get_node_padding_mask(padded), segments)
    values, gradients = zip(*(total(g.nodes, g, None, None) for g in graphs), strict=True)
    assert_allclose(value, sum(values), rtol=1e-5)
    assert_allclose(gradient, np.vstack([*gradients, np.zeros((9, 4))]), atol=1e-5)


def test_bfloat16_is_ranked_in_float32():
    outputs, truth = jnp.asarray(RNG.normal(size=(30, 4)), jnp.bfloat16), RNG.random((30, 30))
    value, gradient = jax.value_and_grad(rj.fairness_loss)(outputs, truth)
    assert (value.dtype, gradient.dtype) == (jnp.float32, jnp.bfloat16)
    assert_allclose(value, rj.fairness_loss(outputs.astype(jnp.float32), truth), rtol=1e-6)


def test_prepare_on_a_traced_minibatch():
    features, outputs = RNG.normal(size=(2, 40, 5))
    nodes = RNG.permutation(40)[:16]
    traced = jax.jit(lambda y, oracle, nodes: rj.fairness_loss(y, oracle.prepare(nodes=nodes)))
    expected = rj.fairness_loss(outputs[nodes], rj.cosine_oracle(features[nodes]))
    assert_allclose(traced(outputs[nodes], rj.cosine_oracle(features), nodes), expected, rtol=1e-5)


@pytest.mark.parametrize("platform", ["tpu", "cuda"])
def test_lowers_for_accelerators_in_full_precision_without_a_square_matrix(platform):
    size = 30_011
    graph = random_graph(size)
    for oracle in (rj.cosine_oracle(graph.nodes), rj.jaccard_oracle(graph)):
        gradient = jax.grad(lambda y, oracle: rj.fairness_loss(y, oracle.prepare()))
        text = lowered(platform, gradient, graph.nodes, oracle)
        assert_suits_accelerators(text)
        assert "stablehlo.dot_general" in text and f"{size}x{size}" not in text


FEATURES, OUTPUTS = (RNG.normal(size=(30, width)).astype(np.float32) for width in (5, 3))
ORACLE = rj.cosine_oracle(FEATURES)


@jax.jit
def on_batch(oracle, nodes, mask, segments):
    outputs, oracle = jnp.asarray(OUTPUTS)[nodes], oracle.prepare(3, nodes)
    options = {"k": 3, "mask": mask, "segments": segments}
    loss = rj.fairness_loss(outputs, oracle, reduction="none", **options)
    return rj.ndcg(outputs, oracle, **options), loss


def expected_on(nodes):
    """From matrices in which the copies of a node are below everybody else."""
    is_copy = nodes[:, None] == nodes
    predicted, truth = (reference.cosine(each[nodes]) - 2 * is_copy for each in (OUTPUTS, FEATURES))
    return np.array(reference.evaluate(predicted, truth, 3))


TWICE, ALL, ONE_SEGMENT = np.tile(np.arange(9), 2), np.ones(18, bool), np.zeros(18, int)


@pytest.mark.parametrize("last", [30, -1])
def test_traced_nodes_out_of_range_give_nan_unless_masked(last):
    nodes = np.append(np.arange(17), last)
    assert np.isnan(on_batch(ORACLE, nodes, ALL, ONE_SEGMENT)).all()
    found = np.array(on_batch(ORACLE, nodes, np.arange(18) < 17, ONE_SEGMENT))
    assert_allclose(found[:, :17], expected_on(nodes[:17]), atol=1e-5)


def test_repeats_are_not_each_others_peers():
    assert_allclose(on_batch(ORACLE, TWICE, None, None), expected_on(TWICE), atol=1e-5)
    assert (TWICE[np.asarray(ORACLE.prepare(3, TWICE).peers(3)[0])] != TWICE[:, None]).all()


def test_repeats_that_are_masked_or_in_other_segments_play_no_part():
    alone = expected_on(np.arange(9))
    masked = on_batch(ORACLE, TWICE, np.arange(18) >= 9, ONE_SEGMENT)
    assert_allclose(masked, np.hstack([0 * alone, alone]), atol=1e-5)
    separate = on_batch(ORACLE, TWICE, ALL, np.arange(18) // 9)
    assert_allclose(separate, np.hstack([alone, alone]), atol=1e-5)
