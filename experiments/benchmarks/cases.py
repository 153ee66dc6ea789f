"""The loss and a training step, each beside its yardstick."""

from functools import partial
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, NamedSharding, PartitionSpec

import redress_jax as rj
from benchmarks import peers
from benchmarks.timing import peak_gib, side_by_side
from redress_jax.benchmark import datasets
from redress_jax.benchmark.generated import generate
from redress_jax.benchmark.graph_files import BenchmarkGraph
from redress_jax.benchmark.protocol import PreparedDataset, Trial
from redress_jax.benchmark.trainer import Trainer
from redress_jax.core.sharding import map_shards
from redress_jax.training.step import Objective, advance, initial_state, step
from redress_jax.training.terms import RedressTerm

K = 10
Record = dict[str, Any]


def compared(calls: dict[str, Any], repeats: int) -> Record:
    """Time the calls that are available, and set each against the first."""
    times = side_by_side({name: call for name, call in calls.items() if call}, repeats)
    ours, *others = times
    for name in others:
        times[name]["ours_over_this"] = times[ours]["seconds"] / times[name]["seconds"]
    return {
        name: times.get(name, "skipped: not installed, or not on this device") for name in calls
    }


def loss(repeats: int, nodes: int = 18_333) -> Record:
    """Loss plus gradient on 16 outputs, with a prepared cosine oracle on 64 features."""
    rng = np.random.default_rng(0)
    outputs, features = (rng.standard_normal((nodes, width), np.float32) for width in (16, 64))
    preparing = side_by_side({"oracle": lambda: rj.cosine_oracle(features).prepare(K)}, 1)
    oracle, points = rj.cosine_oracle(features).prepare(K), jax.device_put(outputs)
    compute = jax.jit(jax.value_and_grad(rj.fairness_loss))
    dense = peers.dense_torch(outputs, features, K)
    calls = {
        "loss_and_gradient": lambda: compute(points, oracle),
        "floor": peers.floor(outputs),
        "dense_jax": (in_jax := peers.dense_jax(outputs, features, K)),
        "faiss_search": peers.faiss_search(outputs, K),
        "dense_torch": dense,
    }
    record = {"nodes": nodes, "prepare": preparing["oracle"], **compared(calls, repeats)}
    if calls["faiss_search"]:
        record["blas_kernels"] = peers.blas_kernels()
    value, gradient = compute(points, oracle)
    for name, peer in (("jax", in_jax), ("torch", dense)):
        if peer:
            their_value, their_gradient = peer()
            np.testing.assert_allclose(value, their_value, rtol=1e-4)
            error = np.linalg.norm(gradient - their_gradient) / np.linalg.norm(gradient)
            record[f"gradient_difference_from_{name}"] = float(error)
    return record


def on_all_devices(repeats: int, sizes: list[int]) -> Record:
    """Loss plus gradient on one device and on all, and on all with the approximate search."""
    mesh = jax.make_mesh((jax.device_count(),), ("data",), axis_types=(AxisType.Auto,))

    def at(nodes: int) -> Record:
        outputs = np.random.default_rng(0).standard_normal((nodes, 16), np.float32)
        arguments = jax.device_put((outputs, rj.cosine_oracle(outputs[:, :4]).prepare(K)))
        exact, approximate = (
            jax.jit(jax.value_and_grad(partial(rj.fairness_loss, approximate=each)))
            for each in (False, True)
        )
        spread = jax.device_put(arguments, NamedSharding(mesh, PartitionSpec()))

        def on_all(function: Any) -> Any:
            with jax.set_mesh(mesh):
                return function(*spread)

        calls = {"one": lambda: exact(*arguments), "all": partial(on_all, exact)}
        if jax.default_backend() != "cpu":
            calls["approximate"] = partial(on_all, approximate)
        with jax.set_mesh(mesh):
            share = _largest_share(nodes)
        return compared(calls, repeats) | {"largest_share_of_the_search": share}

    return {"devices": jax.device_count(), **{str(nodes): at(nodes) for nodes in sizes}}


def _largest_share(nodes: int) -> float:
    """The rows that a device searches, as the splitting function is given them, over all rows."""
    given = []

    def count(_: Any, rows: jax.Array) -> jax.Array:
        given.append(len(rows))
        return rows

    jax.eval_shape(partial(map_shards, count, ()), np.arange(nodes, dtype=np.int32))
    return max(given) / nodes


def facebook_or_its_like() -> BenchmarkGraph:
    """Without that dataset, a generated graph as big."""
    if datasets.is_local("facebook"):
        return rj.load_dataset("facebook")
    return generate(nodes=4039, edges=88_234, features=200)


def link_step(repeats: int) -> Record:
    """A fair step of Facebook-GCN-cosine."""
    prepared = PreparedDataset(facebook_or_its_like(), "link")
    trainer = Trainer(Trial(prepared, 0), "gcn", "cosine")
    problem, vanilla = trainer.problem, Objective(trainer.task.loss())
    scope = trainer.trial.scope("cosine", "all", K)
    fair = vanilla._replace(term=RedressTerm(scope, alpha=0.3, scale=scope.size))
    state = advance(problem, vanilla, initial_state(problem, vanilla.optimiser, 0), 200, 0.01, 1)
    calls = {
        "fair_step": lambda: step(problem, fair, state, 0.01, 1.0),
        "faiss_search": peers.faiss_search(problem.outputs(state.params), K),
        "vanilla_step": lambda: step(problem, vanilla, state, 0.01, 1.0),
    }
    return {
        "graph": prepared.dataset.name,
        **compared(calls, repeats),
        "peak_gib": peak_gib(),
    }
