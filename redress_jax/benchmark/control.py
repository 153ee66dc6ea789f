"""A control: the NDCG that can be had by moving vanilla's logits, with no class changed."""

import time
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import optax
from jax import Array

from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.trainer import Trained, Trainer
from redress_jax.training.loop import Optimisation
from redress_jax.training.procedures import train_at_fixed_weight
from redress_jax.training.settings import Setup
from redress_jax.training.step import Objective, Problem, initial_state
from redress_jax.training.terms import PlusTerm

EPOCHS = 300  # as many as a steered method gets
# Both are in standard deviations of the logits. The lead only has to survive rounding.
RATE = 0.05
LEAST_LEAD = 1e-3


@dataclass(frozen=True)
class FreeLogits:
    """Every logit is a parameter. The input's likeliest class is lifted to stay the likeliest."""

    def init(self, key: Array, given: Array) -> Array:
        return given

    def apply(self, logits: Array, given: Array, key: Array | None = None) -> tuple[Array, float]:
        is_best = jax.nn.one_hot(given.argmax(axis=1), given.shape[1], dtype=bool)
        rival = jnp.where(is_best, -jnp.inf, logits).max(axis=1, keepdims=True)
        return jnp.where(is_best, jnp.maximum(logits, rival + LEAST_LEAD), logits), 0.0


def same_classes(trainer: Trainer, setup: Setup, options: RunOptions) -> Trained:
    vanilla = trainer.vanilla(setup)
    started = time.perf_counter()
    problem = Problem(FreeLogits(), jax.device_put(vanilla.outputs / vanilla.outputs.std()))
    objective = Objective(loss=None, term=PlusTerm(setup.scope, setup.metric))
    optimisation = Optimisation(problem, objective, optax.cosine_decay_schedule(RATE, EPOCHS))
    state = initial_state(problem, objective.optimiser, trainer.trial.seed)
    params = train_at_fixed_weight(optimisation, state, EPOCHS).params
    seconds = vanilla.seconds + time.perf_counter() - started
    return Trained(problem, params, problem.outputs(params), seconds, chosen={})
