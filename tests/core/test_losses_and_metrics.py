"""Losses and metrics against the worked example, the brute-force reference and Rax."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import rax
from hypothesis import given, settings
from hypothesis import strategies as st
from jax.test_util import check_grads
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

import redress_jax as rj
import reference
from redress_jax.core.arrays import softplus
from redress_jax.core.gains import PAPER_ERR, dcg
from redress_jax.core.losses import ranking_loss
from redress_jax.core.metrics import ranking_metrics
from redress_jax.core.ranking import check_inputs

RNG, KEY = np.random.default_rng(0), jax.random.key(0)
OUTPUTS = np.array([[1, 0], [2, 1], [1, 2], [-1, 3], [-2, 1]], np.float32)
TRUTH = np.array(
    [
        [1, 0.2, 0.9, 0.5, 0.1],
        [0.2, 1, 0.3, 0.4, 0.6],
        [0.9, 0.3, 1, 0.7, 0.2],
        [0.5, 0.4, 0.7, 1, 0.8],
        [0.1, 0.6, 0.2, 0.8, 1],
    ]
)


def case(seed, ties, size=40):
    rng = np.random.default_rng(seed)
    outputs, truth = rng.normal(size=(size, 5)).astype(np.float32), rng.random((size, size))
    if ties:
        outputs, truth = outputs[rng.integers(0, 6, size)], np.round(truth * 2) / 2
    return outputs, truth


@pytest.mark.parametrize("scale", [1, 1e20, 1e-20])
def test_worked_example(scale):
    outputs = OUTPUTS * scale  # Node 3 sees nodes 2 and 4 at the same angle, and draws 2 first.
    found = [
        rj.ndcg(outputs, TRUTH, k=3),
        rj.err(outputs, TRUTH, k=3),
        rj.fairness_loss(outputs, TRUTH, k=3, reduction="none"),
        rj.fairness_loss(outputs, TRUTH, k=3, reduction="none", metric="err"),
    ]
    expected = [
        [0.640728, 0.196363, 0.576206, 0.842451, 0.973482],
        [0.256751, 0.011173, 0.213139, 0.236305, 0.265479],
        [0.985641, 0.363691, 1.015751, 0.107707, 0.090329],
        [0.678149, 0.035734, 0.762552, 0.049213, 0.026073],
    ]
    assert_allclose(found, expected, atol=2e-6)


@pytest.mark.parametrize("metric", ["ndcg", "err"])
@pytest.mark.parametrize("similarity", ["cosine", "euclidean"])
@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 2**30), ties=st.booleans())
def test_reference_with_masks_and_segments(metric, similarity, seed, ties):
    outputs, truth = case(seed, ties)
    rng = np.random.default_rng(seed)
    pool = {"mask": rng.random(40) < 0.8, "segments": rng.choice(3, 40, p=[0.6, 0.3, 0.1])}
    predicted = getattr(reference, similarity)(outputs)
    quality, loss = reference.evaluate(predicted, truth, 6, metric, **pool)
    options = {"k": 6, "output_similarity": similarity, **pool}
    oracle = rj.matrix_oracle(truth).prepare(8)
    assert_allclose(getattr(rj, metric)(outputs, oracle, **options), quality, atol=1e-5)
    found = rj.fairness_loss(outputs, oracle, metric=metric, reduction="none", **options)
    assert_allclose(found, loss, atol=2e-5, rtol=1e-5)


@pytest.mark.parametrize("ties", [False, True])
def test_papers_err(ties):
    outputs, truth = case(0, ties)
    quality, loss = reference.evaluate(reference.cosine(outputs), truth * 0.7, 10, "paper_err")
    request, k = check_inputs(outputs, truth * 0.7, 10)
    assert_allclose(ranking_metrics(request, k, (PAPER_ERR,))[0], quality, atol=1e-5)
    assert_allclose(ranking_loss(request, 10.0, k, PAPER_ERR, "none", "cosine"), loss, atol=2e-5)


@pytest.mark.parametrize("ties", [False, True])
def test_rax_agrees(ties):
    outputs, truth = case(1, ties)
    size, k = len(truth), 5
    # Rax gives a tie to the earlier item, so each node lists the others in the order of its lot.
    others = reference.ranked(-np.eye(size))[:, :-1]
    scores = jnp.asarray(np.take_along_axis(reference.cosine(outputs), others, 1))
    labels = jnp.asarray(10 * np.take_along_axis(truth, others, 1))
    with jax.numpy_rank_promotion("allow"):
        quality = rax.ndcg_metric(scores, labels, topn=k, reduce_fn=None)
        listed = rax.utils.ranks(scores) <= k
        both_listed = (listed[:, :, None] & listed[:, None, :]).reshape(size, -1)

        def deltas(scores, labels, **options):
            weights = rax.dcg_lambdaweight(scores, labels, topn=k, normalize=True, **options)
            return weights * both_listed / (size - 1)

        loss = rax.pairwise_logistic_loss(
            10 * scores, labels, lambdaweight_fn=deltas, reduce_fn=jnp.sum
        )
    assert_allclose(rj.ndcg(outputs, truth, k=k), quality, atol=1e-5)
    assert_allclose(rj.fairness_loss(outputs, truth, k=k, reduction="sum"), loss, rtol=1e-5)


@pytest.mark.parametrize(("metric", "similarity"), [("ndcg", "cosine"), ("err", "euclidean")])
def test_gradients_match_finite_differences(metric, similarity):
    outputs, truth = case(2, ties=False, size=15)
    with jax.enable_x64():
        check_grads(
            lambda y: rj.fairness_loss(y, truth, k=4, metric=metric, output_similarity=similarity),
            (jnp.asarray(outputs, jnp.float64),),
            order=1,
            eps=1e-6,
        )


@pytest.mark.parametrize("metric", ["ndcg", "err"])
def test_lists_of_one_have_no_pairs(metric):
    outputs, truth = case(2, ties=False, size=15)
    loss, slopes = jax.value_and_grad(rj.fairness_loss)(outputs, truth, k=1, metric=metric)
    assert loss == 0 and not slopes.any()


def test_anchors_and_reductions():
    outputs, truth = case(3, ties=False)
    mask, anchors = np.arange(40) != 7, np.array([30, 7, 2, 2])
    each = np.asarray(rj.fairness_loss(outputs, truth, mask=mask, reduction="none"))[anchors]
    for reduction, expected in {"none": each, "sum": each.sum(), "mean": each.sum() / 3}.items():
        found = rj.fairness_loss(outputs, truth, mask=mask, anchors=anchors, reduction=reduction)
        assert_allclose(found, expected, rtol=1e-5)
    assert rj.fairness_loss(outputs, truth, mask=np.zeros(40, bool)) == 0
    assert rj.fairness_loss(outputs, truth, anchors=np.zeros(0, int)) == 0


@pytest.mark.parametrize("pooled", [False, True])
def test_peer_gap_matches_the_reference(pooled):
    rng = np.random.default_rng(4)
    scores, truth = rng.random(40).round(1), rng.random((40, 40)) * (rng.random((40, 40)) < 0.1)
    pool = {"mask": rng.random(40) < 0.8, "segments": rng.integers(0, 2, 40), "anchors": range(25)}
    pool = pool if pooled else {}
    expected = reference.peer_gap(scores, truth, 3, **pool)
    assert_allclose(rj.peer_gap(scores, truth, k=3, **pool), expected, rtol=1e-5)
    assert_allclose(rj.peer_gap(5 - scores / 8, truth, k=3, **pool), expected, rtol=1e-4)
    assert np.isnan(rj.peer_gap(np.full(40, 0.3), truth, k=3, **pool))


def test_peer_gap_gradient():
    outputs, truth = case(5, ties=False, size=15)
    with jax.enable_x64():
        scores = jnp.asarray(outputs[:, 0], jnp.float64)
        check_grads(lambda p: rj.peer_gap(p, truth, k=3), (scores,), order=1, eps=1e-6)


def test_dcg_of_numpy_arrays_stays_in_float64():
    found = dcg(TRUTH)
    assert type(found) is np.ndarray
    assert_allclose(found, [reference.dcg(row) for row in TRUTH], rtol=1e-14)


def recall_reference(predicted, truth, k, alpha, **pool):
    losses = np.zeros(len(truth))
    for node in range(len(truth)):
        others = reference.top(truth, node, len(truth), **pool)
        for rank, peer in enumerate(others[:k]):
            weight = (2 ** (10 * truth[node, peer]) - 1) / np.log2(rank + 2)
            margin = logsumexp(alpha * predicted[node, others]) - alpha * predicted[node, peer]
            losses[node] += (
                weight * np.logaddexp(0, margin) / reference.dcg(truth[node, others[:k]])
            )
    return losses


@pytest.mark.parametrize("similarity", ["cosine", "euclidean"])
def test_recall_is_exact_on_small_graphs(similarity):
    outputs, truth = RNG.normal(size=(30, 4)), RNG.random((30, 30))
    pool = {"mask": RNG.random(30) < 0.8, "segments": np.r_[0, 1, 1, np.full(27, 2)]}
    expected = recall_reference(getattr(reference, similarity)(outputs), truth, 4, 40, **pool)
    options = {"k": 4, "reduction": "none", "output_similarity": similarity, **pool}
    assert_allclose(rj.recall_loss(outputs, truth, KEY, **options), expected, rtol=1e-4, atol=1e-5)
    gradient = jax.grad(lambda y: rj.recall_loss(y, truth, KEY, **options).sum())(outputs)
    assert np.isfinite(gradient).all()


def test_sampled_negatives_estimate_the_sum_and_ignore_padding():
    outputs, features = RNG.normal(size=(2, 700, 4))
    exact = recall_reference(reference.cosine(outputs), reference.cosine(features), 2, 5).mean()
    found = rj.recall_loss(outputs, rj.cosine_oracle(features), KEY, k=2, alpha=5)
    assert_allclose(found, exact, rtol=3e-3)
    padded = np.vstack([np.full((50, 4), np.nan), outputs])
    oracle = rj.cosine_oracle(np.vstack([features[:50], features]))
    masked = rj.recall_loss(padded, oracle, KEY, k=2, alpha=5, mask=np.arange(750) >= 50)
    assert_allclose(masked, found, rtol=1e-5)


def test_recall_gradient_and_extremes():
    outputs, truth = RNG.normal(size=(12, 3)), RNG.random((12, 12))
    with jax.enable_x64():
        check_grads(lambda y: rj.recall_loss(y, truth, KEY), (jnp.asarray(outputs),), 1, eps=1e-6)
    assert np.isfinite(rj.recall_loss(outputs, truth, KEY, alpha=1e4))
    outputs[0, 0] = np.nan
    assert np.isnan(rj.recall_loss(outputs, truth, KEY))


def test_softplus_has_full_precision():
    x = np.float32(np.linspace(-80, 80, 4001))
    assert_allclose(softplus(jnp.asarray(x)), np.logaddexp(0, np.float64(x)), rtol=1e-6)


LOGITS = RNG.normal(size=(30, 3)).astype(np.float32)
ORACLE = rj.cosine_oracle(RNG.normal(size=(30, 5)))


def test_for_logits_plus_loss_adds_the_chance_that_peers_differ():
    oracle, peers = ORACLE.prepare(), ORACLE.peers()[0]
    standard = (LOGITS - LOGITS.mean(1, keepdims=True)) / LOGITS.std(1, keepdims=True)
    chances = softmax(3 * standard, axis=1)
    differ = 1 - np.take_along_axis(chances @ chances.T, np.asarray(peers), 1).mean()
    added = rj.plus_loss(LOGITS, oracle, KEY, logits=True) - rj.plus_loss(LOGITS, oracle, KEY)
    assert_allclose(added, 8 * differ, rtol=1e-4)


def test_plus_loss_is_its_two_terms_and_for_one_score_the_gap():
    mask, oracle = np.arange(30) % 4 > 0, ORACLE.prepare()
    expected = rj.recall_loss(LOGITS, oracle, KEY, alpha=80, mask=mask)
    expected += rj.fairness_loss(LOGITS, oracle, alpha=80, mask=mask)
    assert_allclose(rj.plus_loss(LOGITS, oracle, KEY, mask=mask), expected, rtol=1e-5)
    assert_allclose(rj.plus_loss(LOGITS[:, 0], oracle, KEY), rj.peer_gap(LOGITS[:, 0], oracle))
