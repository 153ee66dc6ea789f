"""One method on one trial, from its name to its result."""

import time
from collections.abc import Callable
from typing import Any

from redress_jax.benchmark import tuned
from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.trainer import Trained, Trainer
from redress_jax.fit.methods import METHODS, Goal, choose_method, within_budget
from redress_jax.fit.terms import ANCHORS, RedressTerm
from redress_jax.own_parts import choose_part

# Methods that are more than one fit, and so serve only comparisons.
BASELINES: dict[str, Callable[[Trainer, Goal, RunOptions], Trained]] = {
    "inform": tuned.inform,
    "pfr": tuned.pfr,
}
# These follow the paper: its schedule, and by default a fairness loss on the training nodes.
PAPER_METHODS = ("vanilla", "inform", "pfr", "redress")


def method_name(method: Any) -> str:
    name, own = choose_part("method", method, [*METHODS, *BASELINES])
    return name if own is None else choose_method(method)[0]


def run_job(trainer: Trainer, method: Any, options: RunOptions) -> tuple[dict[str, Any], Trained]:
    """The result, as results.json holds it, and the model."""
    name, started = method_name(method), time.perf_counter()
    is_scheduled = name in PAPER_METHODS
    fair_nodes = options.fair_nodes or ("train" if is_scheduled else "all")
    goal = trainer.goal(options, fair_nodes, is_scheduled=is_scheduled)
    preparing = time.perf_counter() - started
    if name in BASELINES:
        trained = BASELINES[name](trainer, goal, options)
    elif not options.recall:
        term = RedressTerm(goal.scope, metric=goal.metric, anchors=ANCHORS)
        trained = trainer.train(within_budget(goal, term))
    else:
        trained = trainer.train(choose_method(method)[1](goal))
    if name == "vanilla":
        fair_nodes, preparing = "none", 0
    elif goal.scope.nodes is None:
        fair_nodes = "all"
    trained = trained._replace(seconds=trained.seconds + preparing)
    result = {"method": name, "seed": trainer.trial.seed, "fair_nodes": fair_nodes}
    return result | trainer.result(trained, options.cell.oracle), trained
