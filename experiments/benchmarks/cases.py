"""The loss, a training step and whole commands, each beside its yardstick."""

from typing import Any

import jax
import numpy as np

import redress_jax as rj
from benchmarks import peers
from benchmarks.timing import cold_command, peak_gib, seconds, side_by_side
from redress_jax.benchmark import datasets
from redress_jax.benchmark.generated import generate
from redress_jax.benchmark.protocol import PreparedDataset, Trial
from redress_jax.benchmark.trainer import Trainer
from redress_jax.fit.step import Objective, advance, initial_state, step
from redress_jax.fit.terms import RedressTerm

K = 10
Record = dict[str, Any]


def compared(calls: dict[str, Any], repeats: int) -> Record:
    """Time the calls that are available, and set each against the first."""
    times = side_by_side({name: call for name, call in calls.items() if call}, repeats)
    ours, *others = times
    for name in others:
        times[name]["ours_over_this"] = times[ours]["seconds"] / times[name]["seconds"]
    return {name: times.get(name, "skipped: not installed") for name in calls}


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
        "faiss_search": peers.faiss_search(outputs, K),
        "dense_torch": dense,
    }
    record = {"nodes": nodes, "prepare": preparing["oracle"], **compared(calls, repeats)}
    if calls["faiss_search"]:
        record["blas_kernels"] = peers.blas_kernels()
    if dense:
        record["torch_device"] = peers.torch_device()
        (value, gradient), (their_value, their_gradient) = compute(points, oracle), dense()
        np.testing.assert_allclose(value, their_value, rtol=1e-4)
        error = np.linalg.norm(gradient - their_gradient) / np.linalg.norm(gradient)
        record["gradient_difference_from_torch"] = float(error)
    return record


def link_step(repeats: int) -> Record:
    """A fair step of Facebook-GCN-cosine; without that dataset, on a generated graph as big."""
    if is_real := datasets.is_local("facebook"):
        prepared = PreparedDataset(rj.load_dataset("facebook"), "link")
    else:
        prepared = PreparedDataset(generate(nodes=4039, edges=88_234, features=200), "link")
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
        "graph": "facebook" if is_real else "generated",
        **compared(calls, repeats),
        "peak_gib": peak_gib(),
    }


def cs_command(repeats: int) -> Record:
    """The whole CS command, cold and once, beside one product the size of its test features."""
    if not datasets.is_local("cs"):
        return {"skipped": "the cs dataset is not in REDRESS_DATA or the cache"}
    elapsed, peak = cold_command("run", "--dataset", "cs", "--backbone", "sgc")
    left, right = np.random.default_rng(0).random((2, 15_584, 6_805), np.float32)
    product = seconds(lambda: left @ right.T)
    return {
        "seconds": elapsed,
        "peak_gib": peak,
        "numpy_product_seconds": product,
        "ratio": elapsed / product,
    }


def plus_cost(repeats: int) -> Record:
    """Whole cold commands of `plus` and `redress`, once each, where `redress` trains briefly."""
    found = {}
    for dataset, backbone, oracle in (("cs", "gcn", "jaccard"), ("facebook", "gcn", "cosine")):
        if datasets.is_local(dataset):
            cell = ("--dataset", dataset, "--backbone", backbone, "--oracle", oracle)
            times = {m: cold_command("run", *cell, "--method", m)[0] for m in ("redress", "plus")}
            found[f"{dataset}-{backbone}-{oracle}"] = times | {
                "ratio": times["plus"] / times["redress"]
            }
    return found
