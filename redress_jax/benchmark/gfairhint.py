"""GFairHint (Xu et al., TKDD 2025): a model that is given an embedding of the oracle's graph."""

import time
from dataclasses import replace
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
import numpy as np
import optax
from jax import Array

from redress_jax.benchmark.methods import redress_from_vanilla
from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.trainer import Trained, Trainer
from redress_jax.common.cache import cached_array, fingerprint
from redress_jax.core.graphs import propagate
from redress_jax.training.baselines import peer_graph
from redress_jax.training.loop import Optimisation
from redress_jax.training.networks.backbones import Backbone
from redress_jax.training.networks.network import EMBEDDING_WIDTH, Network
from redress_jax.training.procedures import train_at_fixed_weight
from redress_jax.training.scope import Scope
from redress_jax.training.settings import LEARNING_RATE, Setup
from redress_jax.training.step import Objective, Problem, initial_state
from redress_jax.training.task import output_width
from redress_jax.training.tasks.link_losses import LinkLoss

# The sizes and epochs of the embedding, and the hidden units of the MLP that reads it.
HINT_WIDTH = 256
HINT_EPOCHS = 200
HIDDEN = 128


class HintGCN(Backbone):
    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple, training: bool = False) -> Array:
        hidden = propagate(graph, self.project("first", graph.nodes, HINT_WIDTH), symmetric=True)
        return propagate(graph, self.project("second", nn.relu(hidden), HINT_WIDTH), symmetric=True)


class Hinted(nn.Module):
    backbone: nn.Module
    width: int

    @nn.compact
    def __call__(self, inputs: Any, training: bool = False) -> Array:
        graph, hint = inputs
        joined = jnp.hstack([self.backbone(graph, training), hint])
        return nn.Dense(self.width)(nn.relu(nn.Dense(HIDDEN)(joined)))


def alone(trainer: Trainer, setup: Setup, options: RunOptions) -> Trained:
    """Trained as the recipe trains vanilla."""
    problem, seconds = _hinted_problem(trainer, setup.scope)
    model = trainer.vanilla(replace(setup, problem=problem))
    return model._replace(seconds=model.seconds + seconds)


def with_redress(trainer: Trainer, setup: Setup, options: RunOptions) -> Trained:
    """Then with the paper's loss."""
    problem, seconds = _hinted_problem(trainer, setup.scope)
    model = redress_from_vanilla(trainer, replace(setup, problem=problem), options)
    return model._replace(seconds=model.seconds + seconds)


def _hinted_problem(trainer: Trainer, scope: Scope) -> tuple[Problem, float]:
    """With the seconds that it took. Both methods get the same one, and so share their vanilla."""
    key = ("gfairhint", scope.size, scope.k)
    if key not in trainer.other_problems:
        started = time.perf_counter()
        inner = trainer.network.module
        if trainer.task.kind != "embedding":
            inner = inner.clone(width=EMBEDDING_WIDTH)
        network = Network("gfairhint", Hinted(inner, output_width(trainer.task) or EMBEDDING_WIDTH))
        hint = jax.device_put(_hint(trainer, scope))
        problem = Problem(network, (trainer.problem.inputs, hint))
        trainer.other_problems[key] = problem, time.perf_counter() - started
    return trainer.other_problems[key]


def _hint(trainer: Trainer, scope: Scope) -> np.ndarray:
    """It has seen no label, so seeds share it wherever their oracle is the same."""
    data = trainer.trial.data
    features = trainer.features
    links = (peer_graph(scope, data.size) != 0).astype(np.float32)

    def compute() -> np.ndarray:
        network = Network("hint", HintGCN())
        problem = Problem(network, network.graph(features, links))
        objective = Objective(LinkLoss.from_adjacency(links))
        optimisation = Optimisation(problem, objective, optax.constant_schedule(LEARNING_RATE))
        state = initial_state(problem, objective.optimiser, 0)
        return problem.outputs(train_at_fixed_weight(optimisation, state, HINT_EPOCHS).params)

    key = fingerprint(links.indices, links.indptr, features @ np.ones(features.shape[1]))
    return cached_array(f"hint-{data.dataset.name}-{data.task}-{trainer.oracle}", key, compute)
