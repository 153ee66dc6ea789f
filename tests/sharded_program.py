"""Run by test_devices.py, on as many devices and processes as it is given."""

import sys

import jax
import numpy as np

import redress_jax as rj
from redress_jax.benchmark.generated import generate
from redress_jax.core.builders import adjacency_oracle
from redress_jax.training import devices
from redress_jax.training.loop import Optimisation
from redress_jax.training.networks.network import choose_network
from redress_jax.training.scope import Scope
from redress_jax.training.step import Objective, Problem, initial_state, step
from redress_jax.training.tasks.links import split_links
from redress_jax.training.terms import PlusTerm


def losses_and_gradients():
    data = generate(nodes=203, edges=900, features=8)
    task = split_links(data.adjacency, np.random.default_rng(0))
    network = choose_network("gae", "embedding")
    problem = Problem(network, network.graph(data.features, task.adjacency))
    term = PlusTerm(Scope(adjacency_oracle(task.adjacency)))
    oracle = rj.cosine_oracle(data.features)
    with devices.everywhere():
        optimisation = Optimisation(problem, Objective(task.loss(), term), None)
        problem = optimisation._problem_on_devices
        objective = optimisation._objective_on_devices
        # The oracle is on every device already, so that no step copies it there.
        for array in jax.tree.leaves(objective.term):
            assert len(array.sharding.device_set) == jax.device_count()
        compute = jax.jit(jax.value_and_grad(rj.fairness_loss))
        loss, gradient = compute(data.features[:, :4], oracle)
        state = initial_state(problem, objective.optimiser, 0)
        state, losses = step(problem, objective, state, 0.01, 1.0)
        edges = problem.inputs.edges.adjacency.rows.columns
        shards = len(edges) // len(edges.addressable_shards[0].data)
        # After one step, Adam's first moment is a tenth of the gradient.
        found = {"loss": loss, "gradient": gradient, **losses._asdict(), **state.optimiser[1][0].mu}
        return jax.device_get(found) | {"edge_shards": shards}


if __name__ == "__main__":
    out, address, processes, rank = sys.argv[1:]
    if int(processes) > 1:
        devices.join(address, int(processes), int(rank))
    np.savez(out, **losses_and_gradients())
