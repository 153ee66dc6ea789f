"""Run by test_devices.py on two devices: the core within users' own meshes."""

import re
from functools import partial

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import scipy.sparse as sp
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_allclose

import redress_jax as rj

RNG, SIZE = np.random.default_rng(0), 24
OUTPUTS = RNG.normal(size=(2, SIZE, 20)).astype(np.float32)
FEATURES = RNG.normal(size=(SIZE, 4)).astype(np.float32)
ENDS = RNG.integers(0, SIZE, (2, 2, 60))
MASK, KEY = np.arange(SIZE) < 20, jax.random.key(0)
MESH = jax.make_mesh((jax.device_count(),), ("data",))
JACCARD = rj.jaccard_oracle(sp.coo_array((np.ones(60), ENDS[0]), (SIZE, SIZE)))


def split(array):
    return jax.device_put(array, NamedSharding(MESH, P("data")))


def everything(outputs, features, mask):
    oracle = rj.cosine_oracle(features).prepare(3)
    return (
        rj.fairness_loss(outputs, oracle, k=3, mask=mask)
        + rj.plus_loss(outputs, JACCARD, KEY, k=3)
        + rj.ndcg(outputs, oracle, k=3).mean()
        + rj.peer_gap(outputs[:, 0], oracle, k=3)
    )


def of_one_graph(outputs, ends):
    graph = jraph.GraphsTuple(outputs[0], None, *ends[0], None, jnp.array([SIZE]), None)
    own = rj.fairness_loss(outputs[0], rj.jaccard_oracle(graph), k=3, output_similarity="euclidean")
    return (own + rj.fairness_loss(outputs[0], JACCARD, k=3))[None]


def check_explicit_axes():
    both, arguments = jax.value_and_grad(everything), (OUTPUTS[0], FEATURES, MASK)
    value, gradient = jax.jit(both)(*arguments)
    assert_allclose(everything(*map(split, arguments)), value, rtol=1e-5)
    assert_allclose(jax.jit(everything)(*map(split, arguments)), value, rtol=1e-5)
    with jax.set_mesh(MESH):
        found = jax.jit(both)(*map(split, arguments))
    assert_allclose(found[0], value, rtol=1e-5)
    assert_allclose(found[1], gradient, atol=1e-4)


def check_shard_map():
    def total(function, outputs, ends):
        return function(outputs, ends).sum()

    mapped = jax.shard_map(of_one_graph, mesh=MESH, in_specs=P("data"), out_specs=P("data"))
    with jax.set_mesh(MESH):
        found = jax.jit(jax.value_and_grad(partial(total, mapped)))(split(OUTPUTS), split(ENDS))
    single = jax.jit(jax.value_and_grad(partial(total, of_one_graph)))
    values, gradients = zip(*(single(OUTPUTS[[i]], ENDS[[i]]) for i in (0, 1)), strict=True)
    assert_allclose(found[0], sum(values), rtol=1e-5)
    assert_allclose(found[1], np.concatenate(gradients), atol=1e-5)


def check_the_search_is_split(axis_type):
    oracle = rj.cosine_oracle(FEATURES).prepare(3)
    expected = rj.ndcg(OUTPUTS[0], oracle, k=3)
    with jax.set_mesh(jax.make_mesh((jax.device_count(),), ("data",), axis_types=(axis_type,))):
        program = jax.jit(partial(rj.ndcg, k=3)).lower(OUTPUTS[0], oracle)
        assert_allclose(program.compile()(OUTPUTS[0], oracle), expected, rtol=1e-5)
    assert re.findall(r"top_k.*?tensor<(\d+)x", program.as_text()) == [str(SIZE // 2)]


def check_vmap_over_sharded_seeds():
    oracle = rj.cosine_oracle(FEATURES).prepare(3)

    def loss(outputs, seed):
        drawn = rj.plus_loss(outputs, JACCARD, jax.random.key(seed), k=3)
        own = rj.cosine_oracle(outputs).prepare(3)
        measured = rj.ndcg(outputs, own, k=3).mean() + rj.peer_gap(outputs[:, 0], oracle, k=3)
        return drawn + measured + rj.fairness_loss(outputs, oracle, k=3)

    mapped = jax.jit(jax.vmap(jax.value_and_grad(loss)))
    values, gradients = mapped(OUTPUTS, np.arange(2))
    with jax.set_mesh(MESH):
        found = mapped(split(OUTPUTS), split(np.arange(2)))
    assert_allclose(found[0], values, rtol=1e-5)
    assert_allclose(found[1], gradients, atol=1e-4)


if __name__ == "__main__":
    check_the_search_is_split(AxisType.Auto)
    check_the_search_is_split(AxisType.Explicit)
    check_shard_map()
    check_explicit_axes()
    check_vmap_over_sharded_seeds()
