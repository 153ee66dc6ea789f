"""Training the fairest model within a utility budget, on an analyst's own data."""

import os
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from redress_jax.core.oracles import Oracle
from redress_jax.data.reading import Source
from redress_jax.data.snapshots import Timing
from redress_jax.data.table import ReadOptions
from redress_jax.learning import budget
from redress_jax.learning.train import Progress
from redress_jax.workflows.fitting import Settings, fit, make_goal, make_problem, run_key
from redress_jax.workflows.people import Columns, Names
from redress_jax.workflows.resuming import OnCheck, run_resumably
from redress_jax.workflows.similarity import OracleChoice
from redress_jax.workflows.static_result import StaticResult
from redress_jax.workflows.time_inputs import TimeInputs
from redress_jax.workflows.time_result import TimeResult
from redress_jax.workflows.time_walk import start_walk, walk, walk_key
from redress_jax.workflows.train_inputs import TrainInputs, read_train_inputs
from redress_jax.workflows.train_result import TrainResult


def train(
    nodes: Source = None,
    edges: Source = None,
    *,
    out: str | os.PathLike[str] | None = None,
    id: str | None = None,
    label: Any = None,
    unlabelled: Any = None,
    group: Any = None,
    split: Any = None,
    drop: Names = None,
    categorical: Names = None,
    fill: str | None = None,
    edge_weight: str | int | None = None,
    edge_time: str | int | None = None,
    snapshots: int | None = None,
    period: str | float | timedelta | None = None,
    window: int | None = None,
    oracle: str | Oracle | None = None,
    oracle_columns: str | Sequence[str] | Mapping[str, float] | None = None,
    judgements: Source = None,
    k: int = 10,
    method: str = "plus",
    backbone: str = "sage",
    max_utility_drop: float = 1.0,
    utility: str | None = None,
    favourable: str | None = None,
    seed: int = 0,
) -> TrainResult:
    """Train a classifier of `label`, or else a link predictor, that treats similar people alike.

    The keywords are the flags of `redress-jax train`. Those not listed here are as in `audit`.

    Args:
      nodes: the people: a data frame or a path, or ready features as an array or SciPy matrix.
        Links can be predicted without it.
      edges: a path, a data frame, [m, 2] pairs, a [2, m] edge index or a SciPy adjacency matrix.
        Without it, a classifier gets a nearest-neighbour graph.
      out: a folder for the model, and for the checkpoint from which a stopped run resumes.
      split: "train", "validation" or "test" for each person, as a column's name or an array.
      edge_weight: the edges' column of weights, by name or position from 1. A matrix's is "weight".
      edge_time: their column of times. Training then walks forward through snapshots, and is
        tested on each next one's links.
      snapshots: how many to cut, with equal numbers of edges; 10 by default.
      period: or else the length of each, such as "30d".
      window: how many of the latest snapshots the model sees; 3 by default.
      method: "plus", "redress" (the paper's loss) or "vanilla" (no fairness term).
      backbone: "sage", "gcn", "sgc" (classes only) or "gae" (links only).
      max_utility_drop: the points of validation utility that fairness may cost.
      utility: "accuracy" or "auc"; by default AUC for two classes and for links.
      seed: fixes the split and the weights.

    Returns:
      A result with `predictions` (a data frame), `report` (as `audit` returns it) and
      `save(folder)`. Pass it, or its folder, to `predict`.
    """
    settings = Settings(method, backbone, max_utility_drop, utility, k, seed)
    folder = None if out is None else Path(out)
    inputs = read_train_inputs(
        nodes,
        edges,
        Columns(id, label, group, split, unlabelled, drop, categorical, fill),
        OracleChoice(oracle, oracle_columns, judgements),
        settings,
        ReadOptions(),
        edge_weight=edge_weight,
        timing=Timing(edge_time, snapshots, period, window),
        favourable=favourable,
    )
    return train_on(inputs, folder)


def train_on(
    inputs: TrainInputs | TimeInputs,
    folder: Path | None = None,
    progress: Progress | None = None,
    say: Callable[[str], None] = lambda _: None,
) -> TrainResult:
    """Run the budget search. With a `folder`, it resumes from there and saves the model there."""
    if isinstance(inputs, TimeInputs):

        def walk_on(search: budget.Search, on_check: OnCheck) -> TrainResult:
            return TimeResult(inputs, walk(inputs, search, progress, on_check))

        return run_resumably(start_walk(inputs), partial(walk_key, inputs), walk_on, folder, say)

    settings, task, classes = inputs.settings, inputs.task, len(inputs.classes)
    people, adjacency = inputs.people, inputs.training_adjacency
    features = inputs.recipe.model_features(people.ids, people.features, adjacency)
    problem = make_problem(task, features, adjacency, settings.backbone, classes)
    goal = make_goal(task, inputs.scope, settings, classes)

    def search_on(search: budget.Search, on_check: OnCheck) -> TrainResult:
        search = fit(problem, goal, search, settings.effort, progress, on_check)
        return StaticResult(inputs, problem, search)

    make_key = partial(run_key, task, problem, goal, settings)
    return run_resumably(budget.start(problem, settings.seed), make_key, search_on, folder, say)
