from itertools import combinations

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from redress_jax import InputError, cosine_oracle
from redress_jax.core.graphs import undirected
from redress_jax.metrics.utility import auc, class_auc
from redress_jax.training.scope import Scope
from redress_jax.training.tasks.link_losses import KeptScoresLoss, LinkLoss, ListGapRatio
from redress_jax.training.tasks.links import LinkPrediction, sample_non_edges, split_links


def pairs(array):
    return {frozenset(pair) for pair in np.asarray(array).tolist()}


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 2**30), size=st.integers(20, 60))
def test_a_split_leaks_nothing(seed, size):
    rng = np.random.default_rng(seed)
    adjacency = undirected(rng.integers(0, size, (200, 2)), size)
    task = split_links(adjacency, rng)
    every, train = (pairs(np.transpose(a.nonzero())) for a in (adjacency, task.adjacency))
    validation, test = pairs(task.edges["validation"]), pairs(task.edges["test"])
    assert train | validation | test == every
    assert len(train) + len(validation) + len(test) == len(every)
    non_edges = pairs(np.vstack(list(task.non_edges.values())))
    assert len(non_edges) == len(validation) + len(test)
    assert not non_edges & every and all(len(pair) == 2 for pair in non_edges)


def test_every_non_edge_can_be_drawn():
    edges = np.array([(0, 1), (4, 0), (2, 3), (4, 5)])
    drawn = sample_non_edges(edges, 6, 11, np.random.default_rng(0))
    assert pairs(drawn) == pairs(list(combinations(range(6), 2))) - pairs(edges)


@pytest.mark.parametrize(
    ("edges", "size", "message"),
    [
        ([(0, 1), (1, 2), (0, 2)], 3, "no non-edges"),
        ([(0, 1), (1, 2), (2, 3)], 9, "test split is empty"),
    ],
)
def test_impossible_splits_are_refused(edges, size, message):
    with pytest.raises(InputError, match=message):
        split_links(undirected(edges, size), np.random.default_rng(0))


@pytest.mark.parametrize("absent", [0, 7])
def test_the_sampled_loss_averages_to_the_exact_one(absent):
    rng, size = np.random.default_rng(0), 45
    present = np.arange(size) >= absent
    adjacency = undirected(rng.integers(absent, size, (250, 2)), size)
    embeddings = rng.normal(size=(size, 3)).astype(np.float32)
    loss = LinkLoss.from_adjacency(adjacency, present=present, capacity=600)
    assert loss.width < size

    # One key for each offset, so that the average is exact.
    keys = jax.random.split(jax.random.key(0), 2000)
    offsets = jax.vmap(lambda key: jax.random.randint(key, (), 0, len(loss.shuffled)))(keys)
    keys = keys[np.unique(offsets, return_index=True)[1]]
    values, gradients = jax.jit(jax.vmap(jax.value_and_grad(loss), (None, 0)))(embeddings, keys)

    is_edge = adjacency.toarray() > 0
    is_other = np.outer(present, present) & ~is_edge & ~np.eye(size, dtype=bool)
    chance = expit(np.float64(embeddings) @ embeddings.T)
    exact = -np.log(chance[is_edge]).mean() - np.log(1 - chance[is_other]).mean()
    slopes = is_edge * (chance - 1) / is_edge.sum() + is_other * chance / is_other.sum()
    assert_allclose(values.mean(), exact, rtol=1e-5)
    assert_allclose(gradients.mean(axis=0), 2 * slopes @ embeddings, atol=1e-6)


def test_auc_and_its_standard_error():
    rng = np.random.default_rng(0)
    labels = rng.random(400) < 0.3

    def draw():
        return auc((labels + rng.normal(size=400)).round(1), labels)

    scores = (labels + rng.normal(size=400)).round(1)
    assert_allclose(auc(scores, labels).value, roc_auc_score(labels, scores))
    differences = [draw().value - draw().value for _ in range(300)]
    assert_allclose(draw().error_against(draw()), np.std(differences), rtol=0.2)
    logits, classes = rng.normal(size=(400, 3)), rng.integers(0, 3, 400)
    expected = roc_auc_score(classes, jax.nn.softmax(logits), multi_class="ovr")
    assert_allclose(class_auc(logits, classes).value, expected, atol=1e-4)


def test_link_accuracy_works_on_scores_that_are_all_positive():
    pairs = {"test": np.array([(0, 1), (0, 2)])}, {"test": np.array([(1, 2), (2, 3)])}
    task = LinkPrediction(undirected([], 4), *pairs, measure="accuracy")
    assert task.utility(np.array([[9.0], [2], [2], [1]]), "test").value == 1


def test_kept_scores_loss_is_the_relative_change_of_all_scores():
    before, after = np.random.default_rng(0).normal(size=(2, 20, 3))
    expected = (
        np.square(after @ after.T - before @ before.T).sum() / np.square(before @ before.T).sum()
    )
    before, after = (np.vstack([side, [[5, 6, 7]]]) for side in (before, after))
    assert_allclose(KeptScoresLoss(before, np.arange(21) < 20)(after, None), expected, rtol=1e-5)


def test_the_list_gap_ratio_is_that_of_the_correlations_of_whole_lists_of_scores():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(40, 3))
    embeddings = np.float32(1 + features @ rng.normal(size=(3, 5)) + rng.normal(size=(40, 5)))
    oracle = cosine_oracle(features).prepare(4)
    gaps = 1 - np.corrcoef(embeddings @ embeddings.T)
    expected = np.take_along_axis(gaps, np.asarray(oracle.peers(4)[0]), axis=1).mean() / gaps.mean()
    found = jax.jit(ListGapRatio.__call__)(ListGapRatio(Scope(oracle, k=4)), embeddings, None)
    assert_allclose(found, expected, rtol=1e-4)
