"""Small inputs that break careless ranking code."""

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import redress_jax as rj
import reference

RNG = np.random.default_rng(0)
OUTPUTS, TRUTH = RNG.normal(size=(12, 4)).astype(np.float32), RNG.random((12, 12))


def loss_and_gradient(outputs, oracle, **options):
    outputs = jnp.asarray(outputs, jnp.float32)
    return jax.value_and_grad(lambda y: rj.fairness_loss(y, oracle, **options))(outputs)


def is_finite(result):
    return all(np.isfinite(part).all() for part in result)


def test_identical_outputs_tie_by_lot_not_by_relevance():
    found = rj.ndcg(np.ones((12, 4)), TRUTH)
    assert_allclose(found, reference.evaluate(np.ones((12, 12)), TRUTH, 10)[0], atol=1e-6)
    assert (found < 1).all()


def test_twins_rank_each_other_and_never_themselves():
    truth = [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]]
    found = rj.err([[1, 2, 0], [1, 2, 0], [0, 0, 1]], truth, k=1)
    assert_allclose(found, [31 / 1024, 31 / 1024, 0], rtol=1e-5)


def test_a_zero_output():
    outputs = [[0, 0], [1, 0], [0, 1]]
    value, gradient = loss_and_gradient(outputs, TRUTH[:3, :3])
    expected = reference.evaluate(reference.cosine(outputs), TRUTH[:3, :3], 2)[1].mean()
    assert_allclose(value, expected, rtol=1e-5)
    assert np.isfinite(gradient).all()


@pytest.mark.parametrize("scale", [1e20, 1e-20])
def test_extreme_scales(scale):
    value, gradient = loss_and_gradient(OUTPUTS, TRUTH)
    scaled_value, scaled_gradient = loss_and_gradient(OUTPUTS * scale, TRUTH)
    assert_allclose(scaled_value, value, rtol=1e-5)
    assert_allclose(scaled_gradient * scale, gradient, atol=1e-5)
    assert is_finite(loss_and_gradient(OUTPUTS * scale, TRUTH, output_similarity="euclidean"))
    by_distance = [
        rj.ndcg(y, TRUTH, output_similarity="euclidean") for y in (OUTPUTS, OUTPUTS * scale)
    ]
    assert_array_equal(*by_distance)


def test_a_steep_sigmoid():
    assert is_finite(loss_and_gradient(OUTPUTS, TRUTH, alpha=1e4))


def test_nan_in_a_masked_row_is_as_if_the_row_were_absent():
    outputs, truth, mask = OUTPUTS.copy(), TRUTH.copy(), np.arange(12) != 0
    outputs[0] = truth[0] = truth[:, 0] = np.nan
    value, gradient = loss_and_gradient(outputs, truth, mask=mask)
    expected_value, expected_gradient = loss_and_gradient(OUTPUTS[1:], TRUTH[1:, 1:])
    assert_allclose(value, expected_value, rtol=1e-6)
    assert_allclose(gradient, np.vstack([np.zeros(4), expected_gradient]), atol=1e-6)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_an_unmasked_nan_is_not_hidden(bad):
    outputs = OUTPUTS.copy()
    outputs[3, 1] = bad
    value, gradient = loss_and_gradient(outputs, TRUTH)
    assert np.isnan(value) and np.isnan(gradient).any()
    assert np.isnan(rj.ndcg(outputs, TRUTH)).all()


def test_an_isolated_node_under_jaccard():
    graph = jraph.GraphsTuple(
        None, None, np.array([1, 1]), np.array([0, 2]), None, np.array([4]), np.array([2])
    )
    oracle = rj.jaccard_oracle(graph)
    assert rj.ndcg(OUTPUTS[:4], oracle)[3] == 0
    assert is_finite(loss_and_gradient(OUTPUTS[:4], oracle))


def test_opposite_features():
    found = rj.ndcg(OUTPUTS[:3], rj.cosine_oracle([[1], [-1], [-1]]))
    assert ((found >= 0) & (found <= 1)).all()


@pytest.mark.parametrize("value", [-0.5, 7, np.nan])
@pytest.mark.parametrize("metric", ["ndcg", "err"])
def test_similarities_out_of_range(value, metric):
    truth = TRUTH.copy()
    truth[2, 5] = value
    for given in (truth, sp.csr_array(truth)):
        with pytest.raises(rj.InputError, match=str(value)):
            rj.fairness_loss(OUTPUTS, given)
    traced = jax.jit(lambda s: (rj.fairness_loss(OUTPUTS, s, metric=metric), rj.ndcg(OUTPUTS, s)))
    assert all(np.isnan(result).all() for result in traced(truth))


def test_anchors_out_of_range_under_a_trace():
    assert np.isnan(jax.jit(lambda a: rj.fairness_loss(OUTPUTS, TRUTH, anchors=a))(np.array([12])))


def test_fewer_nodes_than_k():
    assert_array_equal(*(rj.ndcg(OUTPUTS[:5], TRUTH[:5, :5], k=k) for k in (10, 4)))


@pytest.mark.parametrize(
    ("outputs", "truth", "options", "message"),
    [
        (OUTPUTS, TRUTH[:5, :5], {}, r"\(5, 5\).*12 rows"),
        (OUTPUTS, TRUTH[:5], {}, r"\(5, 12\)"),
        (OUTPUTS[:1], TRUTH[:1, :1], {}, "at least 2 nodes"),
        (OUTPUTS, TRUTH, {"k": 0}, "at least 1"),
        (OUTPUTS[:, :1], TRUTH, {}, "euclidean"),
        (OUTPUTS[:, 0], TRUTH, {}, "euclidean"),
        ({"logits": OUTPUTS}, TRUTH, {}, "one array.*logits"),
        (jraph.GraphsTuple(*[None] * 7), TRUTH, {}, "`nodes` are None"),
        (OUTPUTS[None], TRUTH, {}, "vmap"),
        (OUTPUTS, TRUTH, {"mask": np.arange(12)}, "bool"),
        (OUTPUTS, TRUTH, {"segments": np.arange(5)}, r"\(12,\)"),
        (OUTPUTS, TRUTH, {"anchors": [12]}, r"\[0, 11\]"),
        (OUTPUTS, TRUTH, {"metric": "map"}, "'ndcg' or 'err'"),
        (OUTPUTS, TRUTH, {"reduction": "max"}, "'mean', 'sum' or 'none'"),
        (OUTPUTS, TRUTH, {"output_similarity": "dot"}, "'cosine' or 'euclidean'"),
    ],
)
def test_refusals(outputs, truth, options, message):
    with pytest.raises(rj.InputError, match=message):
        rj.fairness_loss(outputs, truth, **options)


def test_close_and_equal_scores_rank_by_true_distance():
    scores = np.array([7000.4, 7000.1, 7000.2, 9000, 9000])
    truth = np.eye(5)[[2, 2, 1, 4, 3]]
    assert_allclose(rj.ndcg(scores, truth, k=1, output_similarity="euclidean"), 1)
    assert is_finite(loss_and_gradient(scores, truth, output_similarity="euclidean"))


def test_two_class_probabilities_do_not_saturate():
    first = np.float32(RNG.uniform(0.5, 0.501, 12))
    outputs = np.c_[first, 1 - first]
    expected, _ = reference.evaluate(reference.cosine(outputs), TRUTH, 3)
    assert_allclose(rj.ndcg(outputs, TRUTH, k=3), expected, atol=1e-6)


def test_wide_euclidean_outputs():
    outputs = RNG.normal(size=(12, 37))
    expected, _ = reference.evaluate(reference.euclidean(outputs), TRUTH, 3)
    assert_allclose(
        rj.ndcg(outputs, TRUTH, k=3, output_similarity="euclidean"), expected, atol=1e-6
    )
