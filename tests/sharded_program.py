"""Run by test_devices.py, on as many devices and processes as it is given."""

import sys

import jax
import numpy as np

import redress_jax as rj
from redress_jax.core.builders import adjacency_oracle
from redress_jax.data.generated import generate
from redress_jax.learning import devices, train
from redress_jax.learning.backbones import make_backbone
from redress_jax.learning.graph import make_graph
from redress_jax.learning.link_task import split_links
from redress_jax.learning.plus import PlusTerm
from redress_jax.learning.terms import Scope


def losses_and_gradients():
    data = generate(nodes=203, edges=900, features=8)
    task = split_links(data.adjacency, np.random.default_rng(0))
    graph = make_graph(data.features, task.adjacency)
    problem = train.Problem(make_backbone("link", "gae"), graph, task.loss())
    term, oracle = (
        PlusTerm(Scope(adjacency_oracle(task.adjacency))),
        rj.cosine_oracle(data.features),
    )
    with devices.everywhere(problem) as problem:
        compute = jax.jit(jax.value_and_grad(rj.fairness_loss))
        loss, gradient = compute(data.features[:, :4], oracle)
        state, losses = train.step(problem, train.init(problem, 0), term, 1.0)
        edges = problem.graph.edges.adjacency.rows.columns
        shards = len(edges) // len(edges.addressable_shards[0].data)
        # After one step, Adam's first moment is a tenth of the gradient.
        found = {"loss": loss, "gradient": gradient, **losses._asdict(), **state.optimiser[1][0].mu}
        return jax.device_get(found) | {"edge_shards": shards}


if __name__ == "__main__":
    out, address, processes, rank = sys.argv[1:]
    if int(processes) > 1:
        devices.join(address, int(processes), int(rank))
    np.savez(out, **losses_and_gradients())
