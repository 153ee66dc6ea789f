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

from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.trainer import Trained, Trainer
from redress_jax.core.graphs import propagate
from redress_jax.files.storage.cache import cached_array, fingerprint
from redress_jax.training.baselines import peer_graph
from redress_jax.training.loop import Control, Phase, fit
from redress_jax.training.methods import LEARNING_RATE, Goal, within_budget
from redress_jax.training.networks.backbones import Backbone
from redress_jax.training.networks.network import EMBEDDING_WIDTH, Network
from redress_jax.training.step import Objective, Problem
from redress_jax.training.task import output_width
from redress_jax.training.tasks.link_losses import LinkLoss
from redress_jax.training.terms import ANCHORS, RedressTerm

HINT_WIDTH, HINT_EPOCHS, HIDDEN = 256, 200, 128
# Steering sets the weight of the paper's loss, which leaves its steepness to choose.
ALPHAS = (10.0, 80.0)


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


def alone(trainer: Trainer, goal: Goal, options: RunOptions) -> Trained:
    """Early-stopped on validation utility."""
    problem, seconds = _hinted_problem(trainer, goal)
    trained = trainer.train(within_budget(goal, None), problem)
    return trained._replace(seconds=trained.seconds + seconds)


def with_redress(trainer: Trainer, goal: Goal, options: RunOptions) -> Trained:
    """Then the paper's loss, steered within the budget at each alpha. The fairer is kept."""
    problem, seconds = _hinted_problem(trainer, goal)
    term = RedressTerm(goal.scope, metric=goal.metric, anchors=ANCHORS)
    models = {
        alpha: trainer.train(within_budget(goal, replace(term, alpha=alpha)), problem)
        for alpha in (ALPHAS if options.alpha is None else [options.alpha])
    }
    alpha = max(models, key=lambda each: models[each].fit.chosen.fairness)
    seconds += sum(model.seconds for model in models.values())
    return models[alpha]._replace(seconds=seconds, tuning={"alpha": alpha})


def _hinted_problem(trainer: Trainer, goal: Goal) -> tuple[Problem, float]:
    task, started = trainer.task, time.perf_counter()
    inner = trainer.network.module
    if task.kind != "embedding":
        inner = inner.clone(width=EMBEDDING_WIDTH)
    network = Network("gfairhint", Hinted(inner, output_width(task) or EMBEDDING_WIDTH))
    hint = jax.device_put(_hint(trainer, goal))
    return Problem(network, (trainer.problem.inputs, hint)), time.perf_counter() - started


def _hint(trainer: Trainer, goal: Goal) -> np.ndarray:
    """It has seen no label, so seeds share it wherever their oracle is the same."""
    data = trainer.trial.data
    links = (peer_graph(goal.scope, data.size) != 0).astype(np.float32)

    def compute() -> np.ndarray:
        network = Network("hint", HintGCN())
        problem = Problem(network, network.graph(data.features, links))
        objective, rate = Objective(LinkLoss.from_adjacency(links)), LEARNING_RATE
        phases = [Phase(HINT_EPOCHS, objective, optax.constant_schedule(rate), Control())]
        return problem.outputs(fit(problem, lambda *_: phases, seed=0).params)

    key = fingerprint(links.indices, links.indptr, data.features @ np.ones(data.features.shape[1]))
    return cached_array(f"hint-{data.dataset.name}-{data.task}-{trainer.oracle}", key, compute)
