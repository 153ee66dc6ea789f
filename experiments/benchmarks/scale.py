"""Growth with the size of the graph, on generated graphs of 10 edges and 64 features per node."""

from typing import Any

import jax
import numpy as np

import redress_jax as rj
from benchmarks.timing import in_new_process, peak_gib, seconds, side_by_side
from redress_jax.benchmark.generated import generate
from redress_jax.training.networks.network import choose_network
from redress_jax.training.scope import Scope
from redress_jax.training.step import Objective, Problem, initial_state, step
from redress_jax.training.tasks.classification import LabelLoss
from redress_jax.training.terms import ANCHORS, RedressTerm

Record = dict[str, Any]
AUDITED, CLASSES = 1000, 6


def _one_size(nodes: int, repeats: int) -> Record:
    data = generate(nodes, 10 * nodes, features=64, classes=CLASSES)
    rng, features = np.random.default_rng(0), data.features
    labels = LabelLoss.of(rng.permutation(nodes)[: nodes // 5], np.asarray(data.labels))
    network = choose_network("sgc", "probabilities", CLASSES)
    problem = Problem(network, network.graph(features, data.adjacency))
    del data
    term = RedressTerm(Scope(rj.cosine_oracle(features)), anchors=ANCHORS)
    objective = Objective(labels, term)
    state = initial_state(problem, objective.optimiser, 0)
    outputs, key = jax.device_put(problem.outputs(state.params)), jax.random.key(0)
    loss = jax.jit(lambda outputs, term: jax.value_and_grad(term)(outputs, key))
    calls = {
        "loss": lambda: loss(outputs, term),
        "step": lambda: step(problem, objective, state, 0.05, 1.0),
    }
    record: Record = {
        "nodes": nodes,
        **side_by_side(calls, repeats),
        "training_peak_gib": peak_gib(),
    }
    audit = seconds(lambda: rj.audit(np.asarray(outputs), features, sample=AUDITED).summary)
    return record | {"audit": {"seconds": audit}, "peak_gib": peak_gib()}


def growth(repeats: int, sizes: list[int]) -> Record:
    """The loss and the step on a batch of anchors, and a sampled audit; a process per size."""
    return {str(nodes): in_new_process(_one_size, nodes, repeats) for nodes in sizes}
