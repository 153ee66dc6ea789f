import jax
import jax.numpy as jnp
import jraph
import numpy as np
import pytest
from jax.test_util import check_grads
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import redress_jax as rj

OUTPUTS = np.random.default_rng(0).normal(size=(2, 9, 20))
DEFINITIONS = {
    "cosine": lambda y: 1 - cdist(y, y, "cosine") / 2,
    "euclidean": lambda y: 1 / (1 + cdist(y, y)),
}
matrix = jax.jit(rj.similarity_matrix, static_argnums=1)


@pytest.mark.parametrize("kind", DEFINITIONS)
def test_values_and_gradients(kind):
    found = jax.vmap(lambda y: matrix(y, kind))(OUTPUTS)
    assert_allclose(found, [DEFINITIONS[kind](each) for each in OUTPUTS], atol=1e-6)
    equal_and_zero = np.array([[1.0, 2], [1, 2], [0, 0]])
    assert np.isfinite(jax.grad(lambda y: matrix(y, kind).sum())(equal_and_zero)).all()
    with jax.enable_x64():
        check_grads(lambda y: matrix(y, kind), (jnp.asarray(OUTPUTS[0, :, :3]),), 1, modes=["rev"])


def test_a_graph_of_single_scores_in_which_one_is_nan():
    graph = jraph.GraphsTuple(np.array([0, 3, np.nan]), *[None] * 6)
    expected = [[1, 0.25, np.nan], [0.25, 1, np.nan], [np.nan] * 3]
    assert_array_equal(matrix(graph, "euclidean"), expected)
