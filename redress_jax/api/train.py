"""Training the fairest model within a utility budget, on an analyst's own data."""

import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

from redress_jax.api.train_backbone import uses_boosting
from redress_jax.api.train_inputs import pose, read_training_people
from redress_jax.api.train_once import train_once
from redress_jax.api.train_over_time import train_over_time
from redress_jax.api.train_result import TrainResult
from redress_jax.api.train_table import train_table
from redress_jax.auditing.predictions import DecisionRule
from redress_jax.core.oracles import Oracle
from redress_jax.data.reading import TableLike
from redress_jax.errors import InputError
from redress_jax.files.atomic import refuse_overwriting
from redress_jax.files.model_folder import REPORTS
from redress_jax.fit.options import TrainOptions
from redress_jax.inputs.people import Names
from redress_jax.inputs.similarity import OracleChoice
from redress_jax.keywords import gather
from redress_jax.over_time.snapshots import Timing


def train(
    nodes: TableLike = None,
    edges: TableLike = None,
    *,
    out: str | os.PathLike[str] | None = None,
    id: str | None = None,
    label: Any = None,
    task: str | None = None,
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
    judgements: TableLike = None,
    min_similarity: float | None = None,
    k: int = 10,
    method: Any = "plus",
    backbone: Any = None,
    max_utility_drop: float = 1.0,
    utility: str | None = None,
    max_group_widening: float | None = None,
    monotone: str | Mapping[str, Any] | None = None,
    threshold: float | None = None,
    top_share: float | None = None,
    positive: Any = None,
    favourable: str | None = None,
    seed: int = 0,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    no_header: bool = False,
) -> TrainResult:
    """Train a model of `label`, or else a link predictor, that treats similar people alike.

    The keywords are the flags of `redress-jax train`. Those not listed here are as in `audit`.

    Args:
      nodes: the people: a data frame or a path, or ready features as an array or SciPy matrix.
        Links can be predicted without it.
      edges: a path, a data frame, [m, 2] pairs, a [2, m] edge index or a SciPy adjacency matrix.
        Without it, each person is scored from their own row alone.
      out: a folder for the model, and for the checkpoint from which a stopped run resumes.
      task: "regression" if `label` is an amount, or "classification" (the default).
      split: "train", "validation" or "test" for each person, as a column's name or an array.
      edge_weight: the edges' column of weights, by name or position from 1. A matrix's is "weight".
      edge_time: their column of times. Training then walks forward through snapshots, and is
        tested on each next one's links.
      snapshots: how many to cut, with equal numbers of edges; 10 by default.
      period: or else the length of each, such as "30d".
      window: how many of the latest snapshots the model sees; 3 by default.
      method: "plus", "redress" (the paper's loss) or "vanilla" (no fairness term). Or your own
        fairness loss, `function(outputs, oracle, key)`, which is steered as that of "plus" is.
      backbone: "peer", "sage", "gcn", "gat", "sgc" (not for links), "gae" (links only) or
        "boosting" (no edges; trees under a fair layer). By default "peer" for links, "boosting"
        without edges, and otherwise "sage". Or your own Flax module, which is called as
        `module(graph, training)` on an ordinary GraphsTuple.
      max_utility_drop: the points of validation utility that fairness may cost.
      utility: "accuracy", "auc", "log-loss" (a point is 0.01), "hits" (links) or "r2" (amounts).
        By default AUC for two classes and for links.
      max_group_widening: the points by which gaps between groups, in favourable and in
        true-positive rates, may grow on validation data. Under a fair layer it is 1 by default.
      monotone: for boosting, columns with which the score may only go "up" or "down", or that get
        "none" of the layer's points, as in "income=up,debt=down" or a dict.
      threshold, top_share: also stored with the model, which then decides by them.
      seed: fixes the split and the weights.
    """
    keywords = dict(locals())
    options, timing = gather(TrainOptions, keywords), gather(Timing, keywords)
    choice, folder = gather(OracleChoice, keywords), None if out is None else Path(out)
    if folder is not None:
        refuse_overwriting([nodes, edges, judgements], [folder / name for name in REPORTS])
    options.check_groups(group)
    people = read_training_people(keywords, choice, options)
    if edge_time is not None:
        return train_over_time(people, choice, options, timing, keywords, folder)
    posed = pose(people, choice, options, gather(DecisionRule, keywords))
    if uses_boosting(options, posed.task, posed.people):
        return train_table(posed, options, keywords, folder)
    if monotone is not None:
        raise InputError("`monotone` needs the backbone boosting, which takes no `edges`.")
    return train_once(posed, options, keywords, folder)
