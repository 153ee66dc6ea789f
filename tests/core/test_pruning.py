"""The searches that skip most pairs, against float64 and a stable sort of all of them."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import redress_jax as rj
import reference
from lowering import lowered, open_ended_loops
from redress_jax.analysis.peers import Sampling, find_peers
from redress_jax.core import oracles, pruning, tree_search
from redress_jax.core.similarity import output_space

SIZE, K = 1203, 5
RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=(SIZE, 4))
# Unit rows whose products are exact in float32, so that the reference has the same ties.
EXACT = np.vstack([np.eye(4), RNG.choice([-0.5, 0.5], (40, 4)), np.zeros((1, 4))])
POINTS = {
    "plain": NOISE,
    "clusters": RNG.normal(size=(9, 4))[RNG.integers(0, 9, SIZE)] + 0.1 * NOISE,
    "repeats": NOISE[RNG.integers(0, 300, SIZE)],
    "ties": EXACT[RNG.integers(0, len(EXACT), SIZE)],
    "constant": np.ones((SIZE, 4)),
}


def assert_nearest(indices, similarity, *, is_exact=False):
    np.fill_diagonal(similarity, -1)
    expected = np.argsort(-similarity, axis=1, kind="stable")[:, :K]
    found, best = (np.take_along_axis(similarity, np.asarray(i), 1) for i in (indices, expected))
    assert_allclose(found, best, rtol=0, atol=2e-7)
    # Only what rounding can confuse may differ, and never an exact tie.
    assert ((indices == expected) | (found != best)).all()
    if is_exact:
        assert_array_equal(indices, expected)


@pytest.fixture
def few_leaves(monkeypatch):
    """So few that many lists are searched again."""
    monkeypatch.setattr(pruning, "VISITED", 32)


@jax.jit(static_argnums=1)
def pruned(outputs, similarity):
    return pruning.pruned_search(output_space(outputs, similarity), K).indices


@pytest.mark.parametrize("kind", POINTS)
def test_pruning_changes_no_list(few_leaves, kind):
    points = POINTS[kind]
    assert_nearest(pruned(points, "cosine"), reference.cosine(points), is_exact=kind == "ties")


def test_pruning_by_distance(few_leaves):
    points = np.random.default_rng(1).integers(0, 60, (SIZE, 2)).astype(np.float32)
    assert_nearest(pruned(points, "euclidean"), reference.euclidean(points), is_exact=True)


def test_only_a_cpu_prunes_and_its_loss_is_exportable():
    outputs = np.ones((pruning.PRUNED_FROM, 3), np.float32)
    oracle = jax.eval_shape(lambda x: rj.cosine_oracle(x).prepare(), outputs)
    cpu, gpu = (lowered(p, jax.grad(rj.fairness_loss), outputs, oracle) for p in ("cpu", "cuda"))
    assert len(open_ended_loops(cpu)) == 1 and "callback" not in cpu
    assert not open_ended_loops(gpu)


@pytest.fixture
def scanned(monkeypatch):
    """Trees serve any size. Gives how many rows each full search had."""
    counts, search = [], oracles._search

    def counted(oracle, rows, *rest):
        counts.append(len(rows))
        return search(oracle, rows, *rest)

    monkeypatch.setattr(oracles, "tree_beats_scan", lambda *_: True)
    monkeypatch.setattr(oracles, "_search", counted)
    monkeypatch.setattr(tree_search, "BATCH", 500)
    return counts


@pytest.mark.parametrize("kind", POINTS)
def test_peers_from_the_tree(scanned, kind):
    indices, similarities = rj.cosine_oracle(POINTS[kind]).peers(K)
    truth = reference.cosine(POINTS[kind])
    assert_allclose(similarities, np.take_along_axis(truth, np.asarray(indices), 1), atol=2e-7)
    assert_nearest(indices, truth, is_exact=kind == "ties")
    assert bool(scanned) == (kind in ("ties", "constant"))


def test_the_tree_serves_a_subset_and_leaves_a_trace_to_the_scan(scanned):
    oracle, nodes = rj.cosine_oracle(NOISE), np.arange(SIZE)[::-3]
    assert_nearest(oracle.prepare(K, nodes).peers(K)[0], reference.cosine(NOISE[nodes]))
    assert not scanned
    jax.eval_shape(lambda: oracle.peers(K))
    assert scanned == [SIZE]


@pytest.mark.parametrize("highest", [4, 1000])
def test_an_audit_finds_the_same_ties_in_the_tree(scanned, highest):
    features = np.random.default_rng(2).integers(-highest, highest + 1, (700, 4))
    found = find_peers(rj.cosine_oracle(features), Sampling())
    expected = reference.peer_weights(reference.cosine(features), 10, tolerance=3e-7)
    assert found.candidates.tolist() == np.count_nonzero(expected, axis=1).tolist()
    assert np.take_along_axis(expected, found.drawn.people[:, :10], 1).all()
