"""The approximate search, with a TPU's binning emulated."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import redress_jax as rj
from benchmarks.approximate import recall
from lowering import lowered
from redress_jax.core.search.approximate import approximate_search
from redress_jax.core.search.lists import Eligibility
from redress_jax.core.similarity import output_space

RNG = np.random.default_rng(0)
OUTPUTS = RNG.normal(size=(200, 5)).astype(np.float32)
ORACLE = rj.cosine_oracle(RNG.normal(size=(200, 3)))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {
            "output_similarity": "euclidean",
            "mask": RNG.random(200) < 0.5,
            "segments": np.arange(200) % 13,
        },
    ],
)
def test_without_binning_it_gives_the_exact_loss_and_gradient(options):
    def both(approximate):
        return jax.value_and_grad(rj.fairness_loss)(
            OUTPUTS, ORACLE, approximate=approximate, **options
        )

    for found, exact in zip(both(True), both(False), strict=True):
        assert_allclose(found, exact, rtol=1e-4, atol=1e-7)


def test_places_that_a_backend_leaves_empty_list_nobody(monkeypatch):
    def filling_with_minus_one(scores, count, *_):
        best, places = jax.lax.top_k(scores, count)
        return best, jax.numpy.where(best > -np.inf, places, -1)

    monkeypatch.setattr(jax.lax, "approx_max_k", filling_with_minus_one)
    segments = np.arange(200) // 4
    space, eligible = (
        output_space(OUTPUTS, "cosine"),
        Eligibility(segments=jax.numpy.asarray(segments)),
    )
    found = jax.jit(approximate_search, static_argnums=2)(space, np.arange(200), 5, eligible)
    for node, (indices, valid) in enumerate(zip(*jax.device_get(found[::2]), strict=True)):
        assert sorted(indices[valid]) == [*np.setdiff1d(4 * segments[node] + np.arange(4), node)]


def test_binning_loses_a_few_neighbours_even_of_close_outputs():
    # In bfloat16 alone, these cosines would all round to 1.
    close = np.float32(1 + 0.02 * RNG.normal(size=(3000, 15)))
    assert 0.95 < recall(close) < 1


def test_a_tpu_gets_bfloat16_and_its_own_top_k():
    def loss(outputs, oracle):
        return rj.plus_loss(outputs, oracle, jax.random.key(0), approximate=True)

    text = lowered("tpu", loss, OUTPUTS, ORACLE.prepare())
    assert "ApproxTopK" in text and "xbf16>" in text
