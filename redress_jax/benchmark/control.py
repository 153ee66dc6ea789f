"""A control: the NDCG that can be had by moving vanilla's logits, with no class changed."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import optax
from jax import Array

from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.trainer import Trained, Trainer
from redress_jax.training.loop import Control, Phase
from redress_jax.training.methods import Goal, within_budget
from redress_jax.training.step import Objective, Problem
from redress_jax.training.terms import PlusTerm

EPOCHS, RATE, LEAST_LEAD = 300, 0.05, 1e-3  # The last two are in standard deviations of the logits.


@dataclass(frozen=True)
class FreeLogits:
    """Every logit is a parameter. The input's likeliest class is lifted to stay the likeliest."""

    def init(self, key: Array, given: Array) -> Array:
        return given

    def apply(self, logits: Array, given: Array, key: Array | None = None) -> tuple[Array, float]:
        is_best = jax.nn.one_hot(given.argmax(axis=1), given.shape[1], dtype=bool)
        rival = jnp.where(is_best, -jnp.inf, logits).max(axis=1, keepdims=True)
        return jnp.where(is_best, jnp.maximum(logits, rival + LEAST_LEAD), logits), 0.0


def same_classes(trainer: Trainer, goal: Goal, options: RunOptions) -> Trained:
    vanilla = trainer.train(within_budget(goal, None))
    problem = Problem(FreeLogits(), jax.device_put(vanilla.outputs / vanilla.outputs.std()))
    objective, rate = Objective(None, PlusTerm(goal.scope, goal.metric)), RATE
    phases = [Phase(EPOCHS, objective, optax.cosine_decay_schedule(rate, EPOCHS), Control())]
    moved = trainer.train(lambda *_: phases, problem)
    return moved._replace(seconds=vanilla.seconds + moved.seconds)
