"""Repair over growing sizes, on generated people with 64 features and 16 outputs."""

import time
from typing import Any

import numpy as np

import redress_jax as rj
from benchmarks.timing import in_new_process, peak_gib, side_by_side
from redress_jax.benchmark.generated import generate
from redress_jax.metrics.predictions import Predictions
from redress_jax.training.moves import repair_problem
from redress_jax.training.scope import Scope
from redress_jax.training.step import initial_state, step

Record = dict[str, Any]


def growth(repeats: int, sizes: list[int]) -> Record:
    """A step for an embedding and for a score, and a whole repair; a process per size."""
    return {str(nodes): in_new_process(_one_size, nodes, repeats) for nodes in sizes}


def _one_size(nodes: int, repeats: int) -> Record:
    features = generate(nodes, nodes, features=64).features
    embedding = features[:, :16] + np.random.default_rng(0).normal(0, 0.5, (nodes, 16))
    started = time.perf_counter()
    oracle = rj.cosine_oracle(features).prepare(11)
    np.asarray(oracle.ideal and oracle.ideal.indices)
    record: Record = {"nodes": nodes, "prepare_seconds": time.perf_counter() - started}
    for outcomes in (Predictions(embedding, "embedding"), Predictions(embedding[:, :1], "score")):
        record[f"{outcomes.kind}_step"] = _step(outcomes, Scope(oracle), repeats)
    started = time.perf_counter()
    summary = rj.repair(embedding, oracle=oracle).report.summary
    return record | {
        "repair_seconds": time.perf_counter() - started,
        "ndcg": [summary["before"]["ndcg"], summary["ndcg"]],
        "peak_gib": peak_gib(),
    }


def _step(outcomes: Predictions, scope: Scope, repeats: int) -> Record:
    problem, objective = repair_problem(outcomes, scope, 0.1 * outcomes.values.std())
    arguments = problem, objective, initial_state(problem, objective.optimiser, 0), 0.3, 1.0
    times = side_by_side({"step": lambda: step(*arguments)}, repeats)["step"]
    # XLA's own account of the buffers that a step holds; a process's peak hides small ones.
    held: Any = step.lower(*arguments).compile().memory_analysis()
    size = held.argument_size_in_bytes + held.output_size_in_bytes + held.temp_size_in_bytes
    return {**times, "mib": size / 2**20}
