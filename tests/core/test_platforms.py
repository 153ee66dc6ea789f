"""What an accelerator would run: its program is read, and its branches are run on this device."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import redress_jax as rj
import reference
from lowering import assert_suits_accelerators, lowered, open_ended_loops, top_k_shapes
from redress_jax.core import arrays, sources
from redress_jax.core.search import choice
from redress_jax.core.search.lists import Eligibility, random_tie_order

RNG = np.random.default_rng(0)
LARGE = 50_021
OUTPUTS = RNG.normal(size=(LARGE, 4)).astype(np.float32)
GRAPH = sp.random_array((LARGE, LARGE), density=2 / LARGE, rng=RNG)


def gradient_program(platform, oracle, **options):
    def loss(outputs, oracle):
        return rj.fairness_loss(outputs, oracle.prepare(options.get("k", 10)), **options)

    return lowered(platform, jax.grad(loss), OUTPUTS, oracle)


@pytest.mark.parametrize(
    ("platform", "build"),
    [("cuda", rj.jaccard_oracle), ("tpu", rj.cosine_oracle), ("cuda", rj.matrix_oracle)],
)
def test_only_a_cpu_walks_sparse_rows_in_open_ended_loops(platform, build):
    oracle = build(GRAPH)
    text = gradient_program(platform, oracle)
    assert_suits_accelerators(text)
    assert "stablehlo.dot_general" in text and f"{LARGE}x{LARGE}" not in text
    rows = np.arange(4)
    assert open_ended_loops(lowered("cpu", type(oracle).similarity, oracle, rows, rows))


def test_only_an_accelerator_takes_the_top_k_of_whole_rows():
    def nearest(points):
        def against(cols):
            return lambda rows: points[rows] @ points[cols].T

        return choice.search(against, jnp.arange(LARGE), 10, Eligibility(), random_tie_order(LARGE))

    for platform in ("cuda", "tpu"):
        assert top_k_shapes(lowered(platform, nearest, OUTPUTS)) == {(2008, 2 * LARGE)}
    merging = 2 * 3 * 10  # the lists from three tiles, before and after each row's start
    assert {columns for _, columns in top_k_shapes(lowered("cpu", nearest, OUTPUTS))} == {merging}


def take_branches_of(platform, monkeypatch):
    def chosen(*arguments, default, **branches):
        return branches.get(platform, default)(*arguments)

    monkeypatch.setattr(jax.lax, "platform_dependent", chosen)
    monkeypatch.setattr(arrays, "ACCELERATOR_BLOCK", 2**15)


def test_an_accelerators_search_is_a_sort_by_score_and_lot(monkeypatch):
    take_branches_of("tpu", monkeypatch)
    rng, size, rows = np.random.default_rng(1), 4501, np.arange(40)
    scores, mask = np.float32(rng.integers(0, 900, (40, size))), rng.random(size) < 0.8
    ties = random_tie_order(size)
    mask[rows], scores[rows, rows], scores[::2, ties.order[-1]] = True, 1000, 1000
    find = jax.jit(
        lambda s, m: choice.search(lambda c: lambda r: s[r][:, c], rows, 3, Eligibility(m), ties)
    )
    allowed = np.where(mask[None, :] & (np.arange(size) != rows[:, None]), scores, -1)
    assert_array_equal(find(scores, mask).indices, reference.ranked(allowed)[:, :3])


@pytest.mark.parametrize("kind", ["jaccard", "cosine", "matrix"])
def test_an_accelerators_sparse_oracles_match_the_definition(monkeypatch, kind):
    take_branches_of("cuda", monkeypatch)
    monkeypatch.setattr(sources, "WALK_FROM", 0)
    rng, size = np.random.default_rng(2), 256
    matrix = sp.random_array((size, size), density=0.02, rng=rng, format="lil")
    matrix[0], matrix[3] = rng.random(size), 0
    oracle, truth = {
        "jaccard": (rj.jaccard_oracle, reference.jaccard(np.transpose(matrix.nonzero()), size)),
        "cosine": (rj.cosine_oracle, reference.cosine(matrix.toarray())),
        "matrix": (rj.matrix_oracle, matrix.toarray()),
    }[kind]
    rows = np.r_[0, 0, 3, size - 1, rng.integers(0, size, 200)]
    cols = np.c_[0 * rows + size - 1, rng.integers(0, size, (len(rows), 5))]
    both = jax.jit(lambda s, rows, cols: (s.block(rows, jnp.arange(size)), s.pairs(rows, cols)))
    block, pairs = both(oracle(matrix).source, rows, cols)
    assert_allclose(block, truth[rows], atol=1e-6)
    assert_allclose(pairs, truth[rows[:, None], cols], atol=1e-6)


def test_a_nan_is_found_even_if_top_k_ranks_it_last(monkeypatch):
    top_k = jax.lax.top_k
    monkeypatch.setattr(jax.lax, "top_k", lambda x, k: top_k(jnp.where(jnp.isnan(x), -9, x), k))
    features = OUTPUTS[:37].copy()  # No other test has this shape, so it is traced afresh.
    features[5, 1] = np.nan
    similarities = jax.jit(lambda given: rj.cosine_oracle(given).peers(3)[1])(features)
    assert np.isnan(similarities).any(axis=1).all()
