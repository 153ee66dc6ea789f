"""Comparing methods on a benchmark graph."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jraph

from redress_jax.benchmark import jobs
from redress_jax.benchmark.datasets import load_dataset
from redress_jax.benchmark.figures import Model, Result, means
from redress_jax.benchmark.graph_files import BenchmarkGraph, checked_masks, from_graphs_tuple
from redress_jax.benchmark.options import RunOptions, default_recipe
from redress_jax.benchmark.paper import Cell
from redress_jax.benchmark.protocol import PreparedDataset, Trial
from redress_jax.benchmark.trainer import Trainer
from redress_jax.common import notices
from redress_jax.common.checks import MAX_SEED, check_choice, check_number, check_whole
from redress_jax.core.oracles import Oracle
from redress_jax.errors import InputError
from redress_jax.metrics.utility import GUESS_MARGIN
from redress_jax.report.run_folder import RunFolder
from redress_jax.report.run_table import comparison_table
from redress_jax.report.text_table import TextTable
from redress_jax.report.trade_off import TradeOff, resolution_warnings
from redress_jax.training.networks.network import NETWORKS, backbone_name
from redress_jax.training.terms import anchors_for

if TYPE_CHECKING:
    import pandas as pd


def compare(
    dataset: str | os.PathLike[str] | BenchmarkGraph | jraph.GraphsTuple = "generated",
    *,
    backbone: Any = None,
    method: Any = "vanilla,redress",
    recipe: str | None = None,
    oracle: str | Oracle = "cosine",
    task: str | None = None,
    label: Any = None,
    split: Any = None,
    seed: int | Iterable[int] = 0,
    metric: str = "ndcg",
    k: int = 10,
    gamma: float | Iterable[float] | None = None,
    alpha: float | None = None,
    max_utility_drop: float | Iterable[float] = 1.0,
    utility: str | None = None,
    select_by: str | None = None,
    fair_nodes: str | None = None,
    out: str | os.PathLike[str] | None = None,
    data_dir: str | os.PathLike[str] | None = None,
) -> "pd.DataFrame":
    """Train methods on one dataset, and test their utility and fairness.

    The keywords are the flags of `redress-jax run`; docs/run.md describes them all.

    Args:
      dataset: a name, the path of an .npz or .mat file, what `load_dataset` returned, or a
        GraphsTuple with features as its nodes.
      label: for a GraphsTuple, each node's class. Without it, the task is links.
      split: three masks for training, validation and test, each [n] or [splits, n]. By default a
        file's own masks are used, and "random" ignores them. The seed picks one of several.
      backbone: a name; or your own Flax module, linen or NNX, or a class that makes one from the
        number of outputs. It is called as `module(graph, training)`.
      method: one or several. Each is a name, or your own fairness loss,
        `function(outputs, oracle, key)`, which is steered within the budget as that of "plus" is.
      recipe: "tuned" scales the features and tunes vanilla on validation data, and every method
        goes on from that model. "paper" is the paper's protocol, and the default in its own cells.
      oracle: "cosine" (for nodes, on features propagated two hops), "raw-cosine", "jaccard", or
        an `Oracle`.
      seed: one or several. Each has its own split and weights.
      gamma: one fixed weight or several, for every method that has a fairness term. It takes the
        place of the budget.
      max_utility_drop: one budget or several, in points.
      select_by: the validation figure that picks a checkpoint or a weight: "ranking" for the
        `metric`, or "disagreement" for nodes and "overlap-gain" for links.

    Returns:
      A row per method, seed, and budget or gamma, with the figures of results.json as fractions.
      `attrs["means"]` has the means over seeds, with their intervals.
    """
    comparison = run_comparison(Request(**locals()))
    import pandas as pd  # Only now, because the command needs no data frame.

    frame = pd.json_normalize(comparison.results, sep="_")
    frame.attrs["table"] = comparison.table._asdict()
    frame.attrs["means"] = comparison.means
    return frame


@dataclass(frozen=True)
class Request:
    """The arguments of `compare`, as they were given."""

    dataset: Any
    backbone: Any
    method: Any
    recipe: str | None
    oracle: str | Oracle
    task: str | None
    label: Any
    split: Any
    seed: Any
    metric: str
    k: int
    gamma: Any
    alpha: float | None
    max_utility_drop: Any
    utility: str | None
    select_by: str | None
    fair_nodes: str | None
    out: Any
    data_dir: Any


class Comparison(NamedTuple):
    results: list[Result]
    means: list[Result]
    table: TextTable


class Job(NamedTuple):
    name: str
    budget: float | None
    gamma: float | None


def run_comparison(request: Request) -> Comparison:
    methods = _methods_by_name(request.method)
    seeds = _distinct(check_whole("seed", each, 0, MAX_SEED) for each in _several(request.seed))
    budgets = _numbers("max_utility_drop", request.max_utility_drop)
    gammas = [] if request.gamma is None else _numbers("gamma", request.gamma)
    if not (methods and seeds):
        raise InputError("`method` and `seed` need at least one value each.")
    data = _prepared_dataset(request)
    backbone = next(iter(NETWORKS[data.task])) if request.backbone is None else request.backbone
    options = _options(request, data, backbone, budgets, gammas)
    folder = None if request.out is None else RunFolder(Path(request.out), options, budgets, gammas)

    results: list[Result] = []
    for seed in seeds:
        trial = Trial(data, seed, options.utility)
        trainer = Trainer(trial, backbone, options.cell.oracle, options.recipe)
        planned = _jobs(methods, trainer, options, budgets, gammas)
        if not results:
            notices.tell(*_notices(trial, options, seeds))
        for job in planned:
            shown_budget = job.budget if len(budgets) > 1 else None
            shown_gamma = job.gamma if len(gammas) > 1 else None
            model = Model(job.name, shown_budget, shown_gamma)
            title = f"{options.cell} {model}, seed {seed}"
            notices.begin_job(title, len(results) + 1, len(seeds) * len(planned))
            result, outputs, trade_off = _run(trainer, methods[job.name], job, options)
            results.append(result)
            if folder:
                folder.add(trainer, results, outputs, trade_off)
    table = comparison_table(options, trainer.task.measure, results)
    return Comparison(results, means(results, options.recipe), table)


def _options(
    request: Request,
    data: PreparedDataset,
    backbone: Any,
    budgets: list[float],
    gammas: list[float],
) -> RunOptions:
    """With the first budget and gamma. Each job has its own."""
    name = backbone_name(backbone, data.kind)
    cell = Cell(data.task, data.dataset.name, name, data.add_oracle(request.oracle))
    return RunOptions(
        cell,
        metric=request.metric,
        k=request.k,
        gamma=gammas[0] if gammas else None,
        alpha=request.alpha,
        utility=request.utility,
        max_utility_drop=budgets[0],
        fair_nodes=request.fair_nodes,
        recipe=default_recipe(cell) if request.recipe is None else request.recipe,
        select_by=request.select_by,
    )


def _jobs(
    names: Iterable[str],
    trainer: Trainer,
    options: RunOptions,
    budgets: list[float],
    gammas: list[float],
) -> list[Job]:
    planned = []
    for name in names:
        jobs.check_method(name, trainer)
        if gammas and jobs.takes_gamma(name, trainer):
            planned += [Job(name, None, gamma) for gamma in gammas]
        elif jobs.takes_budget(name, options):
            planned += [Job(name, budget, None) for budget in budgets]
        else:
            planned.append(Job(name, None, None))
    if gammas and all(job.gamma is None for job in planned):
        notices.tell("Warning: none of these methods has a fairness term for `gamma` to weigh.")
    return planned


def _run(
    trainer: Trainer, method: Any, job: Job, options: RunOptions
) -> tuple[Result, Any, TradeOff | None]:
    """The job's result and outputs, and if it was steered, its checkpoints."""
    options = replace(options, gamma=job.gamma)
    if job.budget is not None:
        options = replace(options, max_utility_drop=job.budget)
    result, outputs, fit = jobs.run_job(trainer, method, options)
    result |= {"method": job.name, "max_utility_drop": job.budget, "gamma": job.gamma}
    if fit is None:
        return result, outputs, None
    figure = fit.figure.format(metric=f"{options.metric.upper()}@{options.k}")
    trade_off = TradeOff(fit.trace, options.max_utility_drop, trainer.task.measure, figure)
    notices.tell(*_verdict(trade_off, result, len(trainer.task.classes)))
    return result, outputs, trade_off


def _verdict(trade_off: TradeOff, result: Result, classes: int) -> list[str]:
    statement = trade_off.statement()
    if trade_off.never_got_fairer:
        statement += " Pick by another figure with `select_by`, or fix the weight with `gamma`."
    if classes > 2 and result["balanced_accuracy"] <= 1 / classes + GUESS_MARGIN:
        statement = (
            f"The model is no better than a guess, with a balanced accuracy of "
            f"{result['balanced_accuracy']:.1%} in {classes} classes. Its fairness proves nothing."
        )
    warnings = resolution_warnings(trade_off.trace.error, trade_off.max_utility_drop)
    return [statement, *(f"Warning: {text}" for text in warnings)]


def _prepared_dataset(request: Request) -> PreparedDataset:
    given = request.dataset
    if isinstance(given, jraph.GraphsTuple):
        data = from_graphs_tuple(given, request.label)
    elif request.label is not None:
        raise InputError("`label` goes with a GraphsTuple. Other datasets have their own.")
    elif isinstance(given, BenchmarkGraph):
        data = given
    else:
        data = load_dataset(given, data_dir=request.data_dir)
    task = check_choice("task", request.task or data.usual_task, NETWORKS)
    return PreparedDataset(_with_split(data, request.split, task), task)


def _with_split(data: BenchmarkGraph, split: Any, task: str) -> BenchmarkGraph:
    if task == "link" and split is not None:
        raise InputError("`split` is for nodes: link prediction holds out edges.")
    if isinstance(split, str):
        split = check_choice("split", split, ("published", "random"))
        if split == "published" and data.splits is None:
            raise InputError(f"{data.name} has no masks, so it has no published `split`.")
        return data if split == "published" else replace(data, splits=None)
    if split is None:
        return replace(data, splits=None) if task == "link" else data
    try:
        return replace(data, splits=checked_masks(split, data.adjacency.shape[0]))
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(f"`split` cannot be used: {error}") from error


def _several(given: Any) -> list[Any]:
    is_list = isinstance(given, Iterable) and not isinstance(given, str)
    return list(given) if is_list else [given]


def _distinct(values: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(values))


def _numbers(keyword: str, given: Any) -> list[float]:
    numbers = sorted({check_number(keyword, each) for each in _several(given)})
    if not numbers:
        raise InputError(f"`{keyword}` needs at least one value.")
    return numbers


def _methods_by_name(given: Any) -> dict[str, Any]:
    listed = given.split(",") if isinstance(given, str) else _several(given)
    named: dict[str, Any] = {}
    for method in _distinct(each.strip() if isinstance(each, str) else each for each in listed):
        name = jobs.method_name(method)
        if name in named and callable(method):  # Two functions may have one name, as lambdas do.
            name = f"{name} {len(named) + 1}"
        named[name] = method
    return named


def _notices(trial: Trial, options: RunOptions, seeds: list[int]) -> list[str]:
    data = trial.data.dataset
    lines = [f"{data.name}: {trial.data.size:,} nodes, {data.adjacency.nnz // 2:,} edges."]
    if data.one_way_edges:
        lines.append(
            f"{data.one_way_edges:,} edges are listed one way only. Directions are dropped, so "
            "every edge counts both ways."
        )
    if data.splits is not None:
        used = ", ".join(str(seed % len(data.splits)) for seed in seeds)
        lines.append(f"Of the {len(data.splits)} given split(s), counted from 0, this uses {used}.")
    ranked = trial.count(jobs.fair_nodes_of("redress", options))
    if options.k >= ranked:
        lines.append(
            f"k is {options.k}, but {ranked} nodes are ranked: lists hold the {ranked - 1} others."
        )
    anchors = anchors_for(ranked)
    if anchors:
        lines.append(f"The fairness loss uses {anchors:,} random anchor nodes per step.")
    return lines
