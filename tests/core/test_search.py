"""The plain, grouped, pruned and tree's search, against a sort of all pairs by score and lot."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import redress_jax as rj
import reference
from lowering import lowered, open_ended_loops
from redress_jax.core import arrays, losses, oracles
from redress_jax.core.search import choice, grouped, tree
from redress_jax.core.search import pruned as pruning
from redress_jax.core.search.lists import Eligibility, random_tie_order, ties_by_row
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
    "twins": NOISE[RNG.integers(0, 7, SIZE)],
    "constant": np.ones((SIZE, 4)),
}


@pytest.mark.parametrize(
    ("size", "k", "tile", "masked"),
    [
        (7, 6, 20_480, True),
        (1003, 10, 20_480, False),
        (1301, 33, 20_480, False),
        (1003, 2, 200, False),
        (1003, 3, 300, True),
        (1003, 10, None, True),
        (301, 10, None, False),
    ],
)
def test_groups_tiles_and_blocks_change_nothing(monkeypatch, size, k, tile, masked):
    """Without a tile, the search is the plain one."""
    monkeypatch.setattr(choice, "GROUPED_FROM_NODES", 0 if tile else 2**30)
    monkeypatch.setattr(grouped, "TILE", tile)
    for module in (choice, grouped):
        monkeypatch.setattr(module, "block_rows", lambda *_: 64)
    rng = np.random.default_rng(size)
    mask = rng.random(size) < 0.7 if masked else np.ones(size, bool)
    eligible = Eligibility(jnp.asarray(mask) if masked else None)
    everyone, ties = jnp.arange(size), random_tie_order(size)
    find = jax.jit(
        lambda s: choice.search(lambda c: lambda r: s[r][:, c], everyone, k, eligible, ties)
    )
    last_wins = rng.random((size, size)) + np.eye(size)[ties.order[-1]]
    signed_zeros = rng.choice([0.0, -0.0, -1.0], (size, size))
    for scores in (last_wins, rng.integers(0, 200, (size, size)), signed_zeros):
        scores = scores.astype(np.float32)
        found = find(scores)
        scores = np.where(np.outer(mask, mask) & ~np.eye(size, dtype=bool), scores, -np.inf)
        order = reference.ranked(scores)[:, :k]
        valid = np.take_along_axis(scores, order, axis=1) > -np.inf
        assert_array_equal(found.valid, valid)
        assert_array_equal(found.indices, np.where(valid, order, 0))
    assert find._cache_size() == 1


def test_neither_a_row_s_own_group_nor_its_first_takes_a_peer_s_place():
    scores = np.zeros((1, 8 * grouped.GROUP), np.float32)
    start, own, nearest = 20, 5 * grouped.GROUP, 2 * grouped.GROUP
    # The tie before the start comes last, though its group comes first.
    scores[0, [own, start - 1, nearest]] = 2, 1, 1
    _, columns = grouped.top_k_by_groups(scores, 1, np.array([own]), np.array([start]), scores.size)
    assert columns.tolist() == [[nearest]]


def test_wide_rows_in_pools_of_any_size():
    rng, size, rows = np.random.default_rng(3), 9001, np.arange(400)
    scores, ties = np.float32(rng.integers(0, 500, (len(rows), size))), random_tie_order(size)
    scores[rows, rows] = 500
    find = jax.jit(
        lambda s, eligible: choice.search(lambda c: lambda r: s[r][:, c], rows, K, eligible, ties)
    )
    for count in (1, 2000):
        segments = rng.integers(0, count, size)
        allowed = (segments[rows, None] == segments) & (rows[:, None] != np.arange(size))
        order = reference.ranked(np.where(allowed, scores, -1))[:, :K]
        expected = np.where(np.take_along_axis(allowed, order, axis=1), order, 0)
        assert_array_equal(find(scores, Eligibility(segments=segments)).indices, expected)


def test_blocked_pair_stage_has_the_same_value_and_gradient(monkeypatch):
    rng = np.random.default_rng(0)
    outputs, oracle = rng.normal(size=(53, 4)), rj.cosine_oracle(rng.normal(size=(53, 6)))
    compute = jax.value_and_grad(lambda y: rj.fairness_loss(y, oracle))
    value, gradient = compute(outputs)
    monkeypatch.setattr(arrays, "CPU_BLOCK", 16 * 1600)
    losses.ranking_loss.clear_cache()
    blocked_value, blocked_gradient = compute(outputs)
    assert_allclose(blocked_value, value, rtol=1e-6)
    assert_allclose(blocked_gradient, gradient, atol=1e-7)


def test_a_row_wider_than_the_budget_still_gets_a_block():
    assert arrays.block_rows(2**40) == 1


def assert_nearest(indices, similarity, *, is_exact=False):
    np.fill_diagonal(similarity, -1)
    expected = reference.ranked(similarity)[:, :K]
    found, best = (np.take_along_axis(similarity, np.asarray(i), 1) for i in (indices, expected))
    assert_allclose(found, best, rtol=0, atol=2e-7)
    # Only what rounding can confuse may differ, and never an exact tie.
    assert ((indices == expected) | (found != best)).all()
    if is_exact:
        assert_array_equal(indices, expected)


@pytest.fixture
def few_leaves(monkeypatch):
    """So few that many lists are searched again."""
    monkeypatch.setattr(pruning, "VISITED_LEAVES", 32)


@jax.jit(static_argnums=1)
def pruned(outputs, similarity):
    return pruning.pruned_search(output_space(outputs, similarity), K).indices


@pytest.mark.parametrize("kind", POINTS)
def test_pruning_changes_no_list(few_leaves, kind):
    points = POINTS[kind]
    assert_nearest(
        pruned(points, "cosine"),
        reference.cosine(points),
        is_exact=kind in ("ties", "twins", "constant"),
    )


def test_pruning_sorts_no_scores(few_leaves):
    program = pruned.lower(POINTS["plain"], "cosine").compile().as_text()
    assert not [line for line in program.splitlines() if " sort(" in line and "= (f32" in line]


def test_pruning_by_distance(few_leaves):
    points = np.random.default_rng(1).integers(0, 60, (SIZE, 2)).astype(np.float32)
    assert_nearest(pruned(points, "euclidean"), reference.euclidean(points), is_exact=True)


def test_only_a_cpu_prunes_and_its_loss_is_exportable():
    outputs = np.ones((choice.PRUNED_FROM, 3), np.float32)
    oracle = jax.eval_shape(lambda x: rj.cosine_oracle(x).prepare(), outputs)
    cpu, gpu = (lowered(p, jax.grad(rj.fairness_loss), outputs, oracle) for p in ("cpu", "cuda"))
    assert len(open_ended_loops(cpu)) == 1 and "callback" not in cpu
    assert not open_ended_loops(gpu)


@pytest.fixture
def scanned(monkeypatch):
    """Trees serve any size. Gives how many rows each full search had."""
    counts, in_full = [], oracles._search

    def counted(oracle, rows, *rest):
        counts.append(len(rows))
        return in_full(oracle, rows, *rest)

    monkeypatch.setattr(oracles, "tree_beats_scan", lambda *_: True)
    monkeypatch.setattr(oracles, "_search", counted)
    monkeypatch.setattr(tree, "BATCH_NUMBERS", 5000)
    return counts


@pytest.mark.parametrize("kind", POINTS)
def test_peers_from_the_tree(scanned, kind):
    indices, similarities = rj.cosine_oracle(POINTS[kind]).peers(K)
    truth = reference.cosine(POINTS[kind])
    assert_allclose(similarities, np.take_along_axis(truth, np.asarray(indices), 1), atol=2e-7)
    assert_nearest(indices, truth, is_exact=kind in ("ties", "twins", "constant"))
    assert not scanned


def test_the_tree_leaves_long_ties_of_distinct_people_to_the_scan(scanned):
    points = np.vstack([NOISE, np.zeros(4)])  # Everybody ties for the last person's list.
    indices = rj.cosine_oracle(points).peers(K)[0]
    assert_nearest(indices, reference.cosine(points))
    assert scanned == [256]


def test_the_tree_serves_a_subset_and_leaves_a_trace_to_the_scan(scanned):
    oracle, nodes = rj.cosine_oracle(NOISE), np.arange(SIZE)[::-3]
    assert_nearest(oracle.prepare(K, nodes).peers(K)[0], reference.cosine(NOISE[nodes]))
    assert not scanned
    jax.eval_shape(lambda: oracle.peers(K))
    assert scanned == [SIZE]


@pytest.mark.parametrize("kind", ["ties", "twins"])
def test_lots_in_row_order_give_ties_to_the_earlier_row(scanned, kind):
    oracle = oracles.prepare_within(
        rj.cosine_oracle(POINTS[kind]), K, Eligibility(), ties_by_row(SIZE)
    )
    truth = reference.cosine(POINTS[kind]) - 2 * np.eye(SIZE)
    assert_array_equal(oracle.peers(K)[0], np.argsort(-truth, kind="stable")[:, :K])


def test_padding_changes_no_lot():
    padded = oracles.prepare_within(
        rj.cosine_oracle(POINTS["twins"]), K, Eligibility(mask=jnp.arange(SIZE) < 200)
    )
    assert_array_equal(
        padded.peers(K)[0][:200], rj.cosine_oracle(POINTS["twins"][:200]).peers(K)[0]
    )
