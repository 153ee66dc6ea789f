"""The search by output gives the float64 lists, where float32 and ties would spoil them."""

import numpy as np
import pytest
from scipy.stats import rankdata

import reference
from redress_jax.core.search import tree as tree_search
from redress_jax.peers.outputs import OutputIndex

SIZE, K = 120, 10
random = np.random.default_rng(0)
NOISE = random.normal(size=(SIZE, 8))


@pytest.fixture(params=["tree", "scan"])
def first_pass(request, monkeypatch):
    if request.param == "scan":
        monkeypatch.setattr("redress_jax.peers.outputs.TREE_UP_TO_WORK", 0)


def lists_by(similarity):
    """Everybody in the top K, and everybody who ties with the last of them."""
    return [np.flatnonzero(row).tolist() for row in reference.peer_weights(ranked(similarity), K)]


def ranked(similarity):
    return rankdata(similarity, "dense", axis=1)


def found(outputs, rows=slice(None)):
    everyone = np.arange(len(outputs))
    top = OutputIndex(outputs, everyone[::-1]).nearest(everyone[rows], K).cut(K)
    return [sorted(row[row >= 0].tolist()) for row in top.lists(everyone[rows], SIZE).people]


@pytest.mark.parametrize(
    "scores",
    [
        NOISE[:, 0],
        7000 + random.integers(0, 40, SIZE) / 10,
        7000 + 1e-6 * NOISE[:, 0],
        1e-8 * np.exp(NOISE[:, 0]),
        1e-200 * NOISE[:, 0],
        random.permutation(SIZE).astype(float),
        random.integers(0, 2, SIZE).astype(float),
        random.choice([-0.0, 0.0, 1.0], SIZE),
        np.ones(SIZE),
    ],
    ids=["plain", "7000.1", "close", "1e-8", "1e-200", "even", "binary", "zeros", "constant"],
)
def test_one_score(scores):
    assert found(scores[:, None]) == lists_by(-np.abs(scores[:, None] - scores))


@pytest.mark.parametrize(
    "outputs",
    [
        NOISE,
        NOISE * 10.0 ** random.integers(-20, 20, (SIZE, 1)),
        1 + 1e-4 * NOISE,
        np.sign(NOISE[:, :1]) + 1e-4 * NOISE,
        NOISE[random.integers(0, 25, SIZE)],
        NOISE * (random.random((SIZE, 1)) < 0.8),
        np.eye(40)[random.integers(0, 40, SIZE)],
    ],
    ids=["plain", "scaled", "collapsed", "clusters", "repeats", "zero rows", "one-hot"],
)
def test_several_columns(outputs, first_pass):
    assert found(outputs) == lists_by(reference.cosine(outputs).round(15))


def test_saturated_probabilities_keep_their_order():
    small = 10.0 ** -random.uniform(9, 15, SIZE)
    probabilities = np.column_stack([1 - small, small])
    assert len(np.unique(reference.cosine(probabilities))) < 10
    assert found(probabilities) == lists_by(-np.abs(small[:, None] - small))


def test_some_rows_in_small_blocks(monkeypatch):
    expected = found(NOISE)
    monkeypatch.setattr(tree_search, "BATCH_NUMBERS", 50)
    assert found(np.asfortranarray(NOISE), [3, 50, 119]) == [expected[row] for row in (3, 50, 119)]
