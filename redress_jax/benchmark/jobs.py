"""One method on one trial, from its name to its result."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from redress_jax.benchmark import control, gfairhint, methods, weight_search
from redress_jax.benchmark.figures import WITHOUT_BUDGET, Result, model_figures, output_figures
from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.trainer import Trained, Trainer
from redress_jax.common.own_parts import choose_part
from redress_jax.errors import InputError
from redress_jax.training.alternatives import LINK_ALTERNATIVES, NODE_ALTERNATIVES, alternatives
from redress_jax.training.loop import Fit
from redress_jax.training.methods import check_own_term, choose_method
from redress_jax.training.networks.network import OwnNetwork
from redress_jax.training.scope import MAX_FULL_BATCH
from redress_jax.training.settings import Setup

# Beside these, there are the simple alternatives and users' own methods.
TRAINERS: dict[str, Callable[[Trainer, Setup, RunOptions], Trained]] = {
    "vanilla": methods.vanilla,
    "early-stopped": methods.early_stopped,
    "redress": methods.redress,
    "plus": methods.plus,
    "inform": weight_search.inform,
    "pfr": weight_search.pfr,
    "gfairhint": gfairhint.alone,
    "gfairhint-redress": gfairhint.with_redress,
    "same-classes": control.same_classes,
}
ALTERNATIVES = tuple(dict.fromkeys((*NODE_ALTERNATIVES, *LINK_ALTERNATIVES)))
# Under `paper` these keep its schedule, and by default apply the oracle to the training nodes.
PAPER_METHODS = ("vanilla", "inform", "pfr", "redress")
WITHOUT_ORACLE = ("vanilla", "early-stopped")
# These have no fairness term for gamma to weigh.
WITHOUT_WEIGHT = (*WITHOUT_BUDGET, *ALTERNATIVES, "pfr")


class JobResult(NamedTuple):
    figures: Result  # as results.json holds them
    outputs: Any
    fit: Fit | None = None


def method_name(method: Any) -> str:
    """A user's own never gets the name of a built-in one."""
    name, own = choose_part("method", method, [*TRAINERS, *ALTERNATIVES])
    if own is not None:
        choose_method(method)
    return name


def takes_gamma(name: str, trainer: Trainer) -> bool:
    if name == "plus":  # For links on `peer` it searches a smoothing, and has no term.
        return not trainer.network.needs.ranking_loss
    return name not in WITHOUT_WEIGHT


def takes_budget(name: str, options: RunOptions) -> bool:
    """Unless a gamma is given. Under `paper`, `redress` always has a fixed weight."""
    return name not in WITHOUT_BUDGET and (name != "redress" or options.is_tuned)


def check_method(name: str, trainer: Trainer) -> None:
    """Refuse now what would fail only after other methods had trained."""
    task = trainer.trial.data.task
    for_links_only = name in LINK_ALTERNATIVES and name not in NODE_ALTERNATIVES
    if (name == "same-classes") if task == "link" else for_links_only:
        raise InputError(f"The method {name} does not serve the {task} task.")
    is_special = isinstance(trainer.network, OwnNetwork) or trainer.network.needs.oracle
    if name in ("gfairhint", "gfairhint-redress") and is_special:
        raise InputError("GFairHint takes a built-in `backbone` other than peer.")


def fair_nodes_of(name: str, options: RunOptions) -> str:
    """The nodes that a method applies the oracle to."""
    if options.cell.task == "link":
        return "all"
    if name in WITHOUT_ORACLE:  # Any will do, and these are the quickest to prepare.
        return "train"
    follows_paper = name in PAPER_METHODS and not options.is_tuned
    return options.fair_nodes or ("train" if follows_paper else "all")


def figure_of(trainer: Trainer, options: RunOptions) -> str:
    """What picks a checkpoint or a weight. `peer` on links is made for what people are offered."""
    usual = "overlap-gain" if trainer.network.needs.ranking_loss else "ranking"
    return options.select_by or usual


def run_job(trainer: Trainer, method: Any, options: RunOptions) -> JobResult:
    name = method_name(method)
    result: Result = {"method": name, "seed": trainer.trial.seed, "fair_nodes": "none"}
    if name in ALTERNATIVES:
        found = _alternatives(trainer, options)
        if name not in found:
            raise InputError(f"The oracle has too many features for the method {name}.")
        figures, outputs = found[name]
        return JobResult(result | figures, outputs)

    started = time.perf_counter()
    fair_nodes = fair_nodes_of(name, options)
    figure = figure_of(trainer, options)
    is_papers_redress = name == "redress" and not options.is_tuned
    picks_nothing = name in WITHOUT_ORACLE or is_papers_redress
    setup = trainer.setup(options, fair_nodes, None if picks_nothing else figure)
    preparing = time.perf_counter() - started

    model = _train(trainer, setup, method, options)
    if name not in WITHOUT_ORACLE:
        result["fair_nodes"] = fair_nodes
        model = model._replace(seconds=model.seconds + preparing)
    is_steered = "fair_epochs" in model.chosen
    if is_steered or "tried" in model.chosen:
        model = model._replace(chosen=model.chosen | {"select_by": figure})
    result |= model_figures(trainer, model)
    is_plus_or_own = name == "plus" or name not in TRAINERS
    if is_steered and is_plus_or_own and trainer.trial.data.size <= MAX_FULL_BATCH:
        found = _alternatives(trainer, options)
        result["alternatives"] = {other: figures for other, (figures, _) in found.items()}
    return JobResult(result, model.outputs, model.fit if is_steered else None)


def _train(trainer: Trainer, setup: Setup, given: Any, options: RunOptions) -> Trained:
    name = method_name(given)
    if name in TRAINERS:
        return TRAINERS[name](trainer, setup, options)
    method = choose_method(given)
    check_own_term(setup, method)
    return methods.from_vanilla(trainer, setup, options, method)


def _alternatives(trainer: Trainer, options: RunOptions) -> dict[str, tuple[Result, Any]]:
    """The figures and outputs of each. Those that need no model are shared by all backbones."""
    started = time.perf_counter()
    trial = trainer.trial
    setup = trainer.setup(options, "all")  # They act when predicting, on anybody.
    needs_model = options.cell.task == "node"
    model_key = (trainer.network, options.recipe) if needs_model else None
    key = (trainer.oracle, model_key, options.k, options.max_utility_drop)
    if key not in trial.alternatives:
        vanilla = trainer.vanilla(setup).outputs if needs_model else None
        view = trial.view(trainer.oracle)
        found = alternatives(trainer.task, vanilla, setup.scope, view, options.max_utility_drop)
        seconds = time.perf_counter() - started
        trial.alternatives[key] = {
            name: (output_figures(trainer, outputs, seconds), outputs)
            for name, outputs in found.items()
        }
    return trial.alternatives[key]
