"""Comparing methods on a benchmark graph."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import jraph
import numpy as np
import pandas as pd
import scipy.sparse as sp

from redress_jax import notices
from redress_jax.benchmark.datasets import load_dataset
from redress_jax.benchmark.folder import RunFolder
from redress_jax.benchmark.graph_files import BenchmarkGraph, checked_graph, checked_masks
from redress_jax.benchmark.jobs import WITHOUT_BUDGET, check_method, method_name, run_job
from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.paper import Cell
from redress_jax.benchmark.protocol import PreparedDataset, Trial
from redress_jax.benchmark.table import Model, comparison_table, means
from redress_jax.benchmark.trainer import Trainer
from redress_jax.checks import MAX_SEED, check_choice, check_number, check_whole
from redress_jax.core.oracles import Oracle
from redress_jax.errors import InputError
from redress_jax.files.people.dataset import as_matrix, unpack_graph
from redress_jax.metrics.utility import GUESS_MARGIN
from redress_jax.report.training import TradeOff, resolution_warnings
from redress_jax.training.networks.network import NETWORKS, choose_network
from redress_jax.training.terms import anchors_for


def compare(
    dataset: str | os.PathLike[str] | BenchmarkGraph | jraph.GraphsTuple = "generated",
    *,
    backbone: Any = None,
    method: Any = "vanilla,redress",
    oracle: str | Oracle = "cosine",
    task: str | None = None,
    label: Any = None,
    split: Any = None,
    seed: int | Iterable[int] = 0,
    metric: str = "ndcg",
    k: int = 10,
    gamma: float = 1.0,
    alpha: float | None = None,
    max_utility_drop: float | Iterable[float] = 1.0,
    utility: str | None = None,
    fair_nodes: str | None = None,
    out: str | os.PathLike[str] | None = None,
    data_dir: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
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
      oracle: "cosine" (for nodes, on features propagated two hops), "raw-cosine", "jaccard", or
        an `Oracle`.
      seed: one or several. Each has its own split and weights.
      max_utility_drop: one budget or several, in points.

    Returns:
      A row per method, seed and budget, with the figures of results.json as fractions.
      `attrs["means"]` has the means over seeds, with their intervals.
    """
    methods = _by_name(method.split(",") if isinstance(method, str) else _several(method))
    seeds = list(dict.fromkeys(check_whole("seed", each, 0, MAX_SEED) for each in _several(seed)))
    budgets = sorted(
        {check_number("max_utility_drop", each) for each in _several(max_utility_drop)}
    )
    if not (methods and seeds and budgets):
        raise InputError("`method`, `seed` and `max_utility_drop` need at least one value each.")
    if isinstance(dataset, jraph.GraphsTuple):
        dataset = _from_graph(dataset, label)
    elif label is not None:
        raise InputError("`label` goes with a GraphsTuple. Other datasets have their own.")
    data = (
        dataset if isinstance(dataset, BenchmarkGraph) else load_dataset(dataset, data_dir=data_dir)
    )
    task = check_choice("task", task or data.usual_task, NETWORKS)
    prepared = PreparedDataset(_with_split(data, split, task), task)
    backbone = next(iter(NETWORKS[prepared.task])) if backbone is None else backbone
    names = data.name, choose_network(backbone, prepared.kind).name, prepared.add_oracle(oracle)
    cell = Cell(prepared.task, *names)
    options = RunOptions(cell, metric, k, gamma, alpha, utility, budgets[0], fair_nodes)
    folder = None if out is None else RunFolder(Path(out), options, budgets)
    jobs = [(name, b) for name in methods for b in ([None] if name in WITHOUT_BUDGET else budgets)]

    results: list[dict[str, Any]] = []
    for number in seeds:
        trainer = Trainer(Trial(prepared, number, options.utility), backbone, options.cell.oracle)
        if not results:
            for name in methods:
                check_method(name, trainer)
            notices.tell(*_notices(trainer.trial, options, seeds))
        for name, budget in jobs:
            title = f"{options.cell} {Model(name, budget if budgets[1:] else None)}, seed {number}"
            notices.begin_job(title, len(results) + 1, len(seeds) * len(jobs))
            asked = options if budget is None else replace(options, max_utility_drop=budget)
            result, outputs, fitted = run_job(trainer, methods[name], asked)
            results.append(result | {"method": name, "max_utility_drop": budget})
            trade_off = None
            if fitted is not None and len(fitted.checks) > 1:
                fairness, measure = trainer.fairness_name(asked), trainer.task.measure
                trade_off = TradeOff(fitted.trace, asked.max_utility_drop, measure, fairness)
                notices.tell(*_verdict(trade_off, result, len(trainer.task.classes)))
            if folder:
                folder.add(results, outputs, trainer.task, trade_off)
    frame = pd.json_normalize(results, sep="_")
    frame.attrs["table"] = comparison_table(options, trainer.task.measure, results)._asdict()
    frame.attrs["means"] = means(results)
    return frame


def _verdict(trade_off: TradeOff, result: dict[str, Any], classes: int) -> list[str]:
    warnings = resolution_warnings(trade_off.trace.error, trade_off.max_utility_drop)
    statement = trade_off.statement()
    if classes > 2 and result["balanced_accuracy"] <= 1 / classes + GUESS_MARGIN:
        statement = (
            f"The model is no better than a guess, with a balanced accuracy of "
            f"{result['balanced_accuracy']:.1%} in {classes} classes. Its fairness proves nothing."
        )
    return [statement, *(f"Warning: {text}" for text in warnings)]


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
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _by_name(methods: list[Any]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for method in dict.fromkeys(m.strip() if isinstance(m, str) else m for m in methods):
        name = method_name(method)
        # Two of a user's functions may have one name, as lambdas do.
        named[f"{name} {len(named) + 1}" if name in named and callable(method) else name] = method
    return named


def _notices(trial: Trial, options: RunOptions, seeds: list[int]) -> list[str]:
    data, ranked = trial.data.dataset, trial.count(options.fair_nodes or "train")
    lines = [f"{data.name}: {trial.data.size:,} nodes, {data.adjacency.nnz // 2:,} edges."]
    if data.one_way_edges:
        lines.append(
            f"{data.one_way_edges:,} edges are listed one way only. Directions are dropped, so "
            "every edge counts both ways."
        )
    if data.splits is not None:
        used = ", ".join(str(seed % len(data.splits)) for seed in seeds)
        lines.append(f"Of the {len(data.splits)} given split(s), counted from 0, this uses {used}.")
    if options.k >= ranked:
        lines.append(
            f"k is {options.k}, but {ranked} nodes are ranked: lists hold the {ranked - 1} others."
        )
    if anchors := anchors_for(ranked):
        lines.append(f"The fairness loss uses {anchors:,} random anchor nodes per step.")
    return lines


def _from_graph(graph: jraph.GraphsTuple, labels: Any) -> BenchmarkGraph:
    features, adjacency = unpack_graph(graph, None)
    if features is None:
        raise InputError("The graph needs features as its `nodes`.")
    try:
        labels = None if labels is None else np.asarray(labels)
        data = checked_graph(as_matrix(features), sp.csr_array(adjacency), labels)
    except ValueError as error:
        raise InputError(f"The graph cannot be used: {error}") from error
    return replace(data, name="graph", usual_task="link" if labels is None else "node")
