"""One method on one trial, from its name to its result."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from redress_jax.benchmark import control, gfairhint, tuned
from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.trainer import Trained, Trainer
from redress_jax.errors import InputError
from redress_jax.own_parts import choose_part
from redress_jax.training.loop import Fit
from redress_jax.training.methods import METHODS, Goal, choose_method, within_budget
from redress_jax.training.networks.network import OwnNetwork
from redress_jax.training.scope import MAX_FULL_BATCH
from redress_jax.training.tasks.comparison import LINK_ALTERNATIVES, NODE_ALTERNATIVES, alternatives
from redress_jax.training.terms import ANCHORS, RedressTerm

# Methods that serve only comparisons.
BASELINES: dict[str, Callable[[Trainer, Goal, RunOptions], Trained]] = {
    "early-stopped": lambda trainer, goal, _: trainer.train(within_budget(goal, None)),
    "inform": tuned.inform,
    "pfr": tuned.pfr,
    "gfairhint": gfairhint.alone,
    "gfairhint-redress": gfairhint.with_redress,
    "same-classes": control.same_classes,
}
# These follow the paper: its schedule, and by default a fairness loss on the training nodes.
PAPER_METHODS = ("vanilla", "inform", "pfr", "redress")
# No budget changes these, so a list of budgets runs them once.
WITHOUT_BUDGET = (
    *("vanilla", "redress", "early-stopped", "gfairhint", "same-classes", "degrees", "allocation"),
)
ALTERNATIVES = tuple(dict.fromkeys((*NODE_ALTERNATIVES, *LINK_ALTERNATIVES)))


class JobResult(NamedTuple):
    figures: dict[str, Any]  # as results.json holds them
    outputs: Any
    fit: Fit | None = None


def method_name(method: Any) -> str:
    """A user's own never gets the name of a built-in one."""
    name, own = choose_part("method", method, [*METHODS, *BASELINES, *ALTERNATIVES])
    if own is not None:
        choose_method(method)
    return name


def check_method(name: str, trainer: Trainer) -> None:
    """Refuse now what would fail only after other methods had trained."""
    task = trainer.trial.data.task
    if name in (("same-classes",) if task == "link" else {*ALTERNATIVES} - {*NODE_ALTERNATIVES}):
        raise InputError(f"The method {name} does not serve the {task} task.")
    is_special = isinstance(trainer.network, OwnNetwork) or trainer.network.needs.oracle
    if name.startswith("gfairhint") and name in BASELINES and is_special:
        raise InputError("GFairHint takes a built-in `backbone` other than peer.")


def run_job(trainer: Trainer, method: Any, options: RunOptions) -> JobResult:
    name, started = method_name(method), time.perf_counter()
    is_scheduled = name in PAPER_METHODS
    fair_nodes = options.fair_nodes or ("train" if is_scheduled else "all")
    goal = trainer.goal(options, fair_nodes, is_scheduled=is_scheduled)
    preparing = time.perf_counter() - started
    fair_nodes = "all" if goal.scope.nodes is None else fair_nodes
    result = {"method": name, "seed": trainer.trial.seed, "fair_nodes": fair_nodes}
    if name in ALTERNATIVES:
        if name not in (found := _alternatives(trainer, options)):
            raise InputError(f"The oracle has too many features for the method {name}.")
        figures, outputs = found[name]
        return JobResult(result | figures | {"fair_nodes": "none"}, outputs)
    if name in BASELINES:
        trained = BASELINES[name](trainer, goal, options)
    elif not options.recall:
        term = RedressTerm(goal.scope, metric=goal.metric, anchors=ANCHORS)
        trained = trainer.train(within_budget(goal, term))
    else:
        trained = trainer.train(choose_method(method)[1](goal))
    if name in ("vanilla", "early-stopped"):
        result["fair_nodes"], preparing = "none", 0
    result |= trainer.result(trained._replace(seconds=trained.seconds + preparing))
    if not (is_scheduled or name in BASELINES) and trainer.trial.data.size <= MAX_FULL_BATCH:
        result["alternatives"] = {k: v[0] for k, v in _alternatives(trainer, options).items()}
    return JobResult(result, trained.outputs, trained.fit)


def _alternatives(trainer: Trainer, options: RunOptions) -> dict[str, tuple[dict[str, Any], Any]]:
    """The figures and outputs of each. Those that need no model are shared by all backbones."""
    trial, task, started = trainer.trial, trainer.task, time.perf_counter()
    goal = trainer.goal(options, "all", is_scheduled=False)  # They act when predicting, on anybody.
    backbone = trainer.network if task.kind != "embedding" else None
    key = (trainer.oracle, backbone, goal.scope.k, goal.max_utility_drop)
    if key not in trial.alternatives:
        vanilla = backbone and trainer.train(within_budget(goal, None)).outputs
        view = trial.view(trainer.oracle)
        found = alternatives(task, vanilla, goal.scope, view, goal.max_utility_drop)
        seconds = time.perf_counter() - started
        trial.alternatives[key] = {k: (trainer.figures(v, seconds), v) for k, v in found.items()}
    return trial.alternatives[key]
