"""Training the fairest model within a utility budget, on an analyst's own data.

`train` puts its keywords into a `Plan`, and reads the people. `learners/choice.py` picks the
learner, which returns a `Learned`. That is audited against vanilla, and becomes the result.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from redress_jax.api.audit_people import audit_people
from redress_jax.api.audit_result import AuditResult
from redress_jax.api.learners import checkpoints
from redress_jax.api.learners.choice import choose_learner, is_ranker, table_backbone
from redress_jax.api.learners.network import trains_in_batches
from redress_jax.api.learners.plan import Learned, Plan
from redress_jax.api.learners.snapshots import Timing
from redress_jax.api.models.model import Model, at_stored_cut
from redress_jax.api.predict_links import predict_links
from redress_jax.api.results import TrainResult
from redress_jax.common import forks, notices
from redress_jax.common.atomic import ensure_folder
from redress_jax.common.checks import check_choice
from redress_jax.common.limits import check_size
from redress_jax.core.oracles import Oracle
from redress_jax.core.sharding import on_host
from redress_jax.errors import InputError
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.matrices import check_features, unpack_graph
from redress_jax.files.people.oracles import OracleOptions
from redress_jax.files.people.reading import dataset_of_edges, read_dataset
from redress_jax.files.people.roles import Columns, Names
from redress_jax.files.storage.claims import check_writes
from redress_jax.files.tables.reading import TableLike
from redress_jax.files.tables.table import ReadOptions
from redress_jax.metrics.predictions import BY_WORDS, DecisionRule
from redress_jax.peers.search import NoPeersError, Sampling
from redress_jax.report.audit_page import PageOptions
from redress_jax.report.provenance import Call
from redress_jax.report.training import trace_frame
from redress_jax.scorecard.options import CardOptions
from redress_jax.training import devices
from redress_jax.training.networks.network import choose_network
from redress_jax.training.options import MAX_NARROWING, TrainOptions
from redress_jax.training.tasks import TASKS
from redress_jax.training.tasks.regression import Regression

# A label with more different numbers than these may be, and surely is, an amount.
DOUBTFUL_CLASSES = 20
MAX_NUMBERED_CLASSES = 100


@notices.collecting()
def train(
    nodes: TableLike = None,
    edges: TableLike = None,
    *,
    out: str | os.PathLike[str] | None = None,
    records: str | os.PathLike[str] | None = None,
    id: str | None = None,
    label: Any = None,
    task: str | None = None,
    unlabelled: Any = None,
    group: Any = None,
    bands: Any = None,
    split: Any = None,
    drop: Names = None,
    categorical: Names = None,
    fill: str | None = None,
    edge_ends: Names = None,
    bipartite: bool | None = None,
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
    max_narrowing: float = MAX_NARROWING,
    monotone: str | Mapping[str, Any] | None = None,
    max_odds_ratio: float | None = None,
    tolerance: str | Mapping[str, Any] | None = None,
    threshold: float | None = None,
    top_share: float | None = None,
    positive: Any = None,
    favourable: str | None = None,
    seed: int = 0,
    missing: Any = None,
    decimal: str | None = None,
    dates: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    no_header: bool = False,
) -> TrainResult:
    """Train a model of `label`, or else a link predictor, that treats similar people alike.

    The keywords are the flags of `redress-jax train`. Those not listed here are as in `audit`.

    Args:
      nodes: the people: a data frame or a path, or ready features as an array or SciPy matrix.
        A GraphsTuple gives both features and edges. Links can be predicted without it.
      edges: a path, a data frame, [m, 2] pairs, a [2, m] edge index, a SciPy adjacency matrix or a
        GraphsTuple. Without it, each person is scored from their own row alone.
      out: a folder for the model, and for the checkpoint from which a stopped run resumes.
      records: another folder, for the files that list people: their predictions, figures and cases.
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
      backbone: "peer", "sage", "gcn", "gat", "sgc" (not for links) or "gae" (links only). For links
        also "ranker", the best simple ranker with its lists reordered. Without edges, also
        "boosting" (trees under a fair layer) or "scorecard". The default is "ranker" for
        links, and "sage" for other graphs. On a table it is "scorecard" where that is within the
        budget of "boosting" and as fair, and otherwise "boosting". Or your own Flax module, which
        is called as `module(graph, training)` on an ordinary GraphsTuple.
      max_utility_drop: the points of validation utility that fairness may cost.
      utility: "accuracy", "balanced-accuracy", "auc", "log-loss" (a point is 0.01), "hits" (links)
        or "r2" (amounts). By default AUC for two classes and for links.
      max_group_widening: the points by which gaps between groups, in favourable and in
        true-positive rates, may grow on validation data. It is 1 by default.
      max_narrowing: for links, the share by which the candidates who are among somebody's ten
        best may become fewer, in number and in effect.
      monotone: on a table, columns with which the score may only go "up" or "down", or that get
        "none" of the points, as in "income=up,debt=down" or a dict.
      max_odds_ratio: for boosting, how many times the layer may change anybody's odds; 3 by
        default.
      tolerance: for a scorecard, the differences that should not matter: an amount or "any" by
        column, as in "income=2000,city=any" or a dict. The default is 0.3 standard deviations for
        numbers, and none for categories.
      threshold, top_share: also stored with the model, which then decides by them.
      seed: fixes the split and the weights.
    """
    call = Call(locals())
    forks.refuse_if_forked()
    nodes, edges = unpack_graph(nodes, edges)
    usual_task = "links" if label is None else "classification"
    name = check_choice("task", task or usual_task, TASKS)
    card = CardOptions(
        max_utility_drop=max_utility_drop,
        utility=utility,
        k=k,
        max_group_widening=max_group_widening,
        max_odds_ratio=max_odds_ratio,
        monotone=monotone,
        tolerance=tolerance,
    )
    training = TrainOptions(
        method=method,
        backbone=backbone,
        max_utility_drop=max_utility_drop,
        utility=utility,
        k=k,
        seed=seed,
        max_group_widening=max_group_widening,
        max_narrowing=max_narrowing,
    )
    plan = Plan(
        task=name,
        options=training,
        oracle=OracleOptions(oracle, oracle_columns, judgements, min_similarity),
        rule=DecisionRule(threshold, top_share, favourable, positive),
        timing=Timing(edge_time, snapshots, period, window),
        edge_weight=edge_weight,
        folder=None if out is None else Path(out),
        card=card,
    )
    columns = Columns(
        id=id,
        label=label,
        group=group,
        split=split,
        unlabelled=unlabelled,
        drop=drop,
        categorical=categorical,
        fill=fill,
        task=None if name == "links" else task,
        is_continuous=issubclass(TASKS[name], Regression),
        bands=bands,
    )
    reading = ReadOptions(
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        no_header=no_header,
        dates=dates,
        missing=missing,
        edge_ends=edge_ends,
        bipartite=bipartite,
    )
    _check_plan(plan, columns, has_edges=edges is not None)
    check_writes(call.input_files, model=plan.folder, records=records)

    people = _read(nodes, edges, columns, reading, plan)
    learn = choose_learner(people, plan)
    folder = plan.folder
    if not devices.is_leader():  # Of several hosts, only one writes.
        folder = None
        records = None
    for each in filter(None, (folder, records)):
        ensure_folder(Path(each))
    learned = learn(people, plan)
    result = _result(people, learned, _audit(learned, plan, call), plan)
    if folder is not None:
        result.save(folder)
        (folder / checkpoints.NAME).unlink(missing_ok=True)
    if records is not None:
        result.save_records(records)
    return result


def _read(
    nodes: TableLike, edges: TableLike, columns: Columns, reading: ReadOptions, plan: Plan
) -> Dataset:
    edge_columns = {"weight": plan.edge_weight, "time": plan.timing.edge_time}
    if nodes is None:
        _check_without_nodes(columns, plan.oracle)
        people = dataset_of_edges(edges, reading, **edge_columns)
    else:
        people = read_dataset(nodes, columns, reading)
    check_size(len(people), in_batches=trains_in_batches(people, plan, edges is not None))
    _check_roles(people, plan.rule, plan.options.max_group_widening is not None)
    _check_for_amounts(people)
    if nodes is not None and edges is not None:
        people = people.with_edges(edges, **edge_columns)
    if people.labels is None:
        people = people.with_any_features(chosen=plan.oracle.oracle_columns)
    else:
        people = people.with_features(chosen=plan.oracle.oracle_columns, for_model=True)
    if people.features is not None:
        check_features(people.features)
        people = people.with_copies_found()
    people.announce(edges if nodes is None else nodes)
    return people


def _audit(learned: Learned, plan: Plan, call: Call) -> AuditResult:
    """Of the test people, against vanilla."""
    description = learned.description
    options = plan.options
    subtitle = (
        f"The {learned.backbone} backbone, trained by {options.method_name}{description.ending}"
    )
    page = PageOptions(
        title="Training report",
        subtitle=subtitle,
        before_name="Vanilla",
        after_name="Fair model",
        sections=description.sections,
    )
    audit = partial(
        audit_people,
        learned.people,
        learned.similarity,
        at_stored_cut(learned.fair, learned.model.decision),
        None if plan.is_vanilla else learned.vanilla,
        call=call,
        sampling=Sampling(options.k, seed=options.seed),
        rule=plan.rule,
        description=description,
    )
    has_edges = learned.people.edges is not None
    with on_host(trains_in_batches(learned.people, plan, has_edges)):
        try:
            return audit(among=learned.test, page=page)
        except NoPeersError:
            note = "No test person has a peer, so this covers everybody, training people included."
            return audit(page=replace(page, subtitle=note))


def _result(people: Dataset, learned: Learned, report: AuditResult, plan: Plan) -> TrainResult:
    training = plan.options.to_json(learned.backbone) | {
        "utility": learned.measure,
        "oracle": learned.similarity.description,
        "vanilla_epochs": learned.vanilla_epochs,
        "fair_epochs": learned.trace.chosen.epoch,
        "gamma": learned.trace.chosen.gamma,
    }
    return TrainResult(
        params=learned.model.params,
        vanilla_params=learned.vanilla_params,
        trace=trace_frame(learned.trace),
        training=training,
        _make_predictions=partial(_predictions, people, learned.model, learned.predictions),
        report=report,
        text=report.text_with(learned.description.statements),
        model=learned.model,
    )


def _predictions(people: Dataset, model: Model, values: np.ndarray | None) -> pd.DataFrame:
    if values is not None:
        return model.frame(people.ids, values)
    if model.inputs.encoder is not None:  # Over time, the last snapshot's people taught it.
        features = model.inputs.encoder.transform(people.source)
        people = replace(people, encoder=model.inputs.encoder, features=features)
    elif not model.inputs.features:
        people = replace(people, encoder=None, features=None)
    return predict_links(model, people)


def _check_plan(plan: Plan, columns: Columns, *, has_edges: bool) -> None:
    """Refuse keywords that do not go together, before any file is read."""
    edge_time = plan.timing.edge_time
    backbone = plan.options.backbone
    for keyword, value in (("edge_weight", plan.edge_weight), ("edge_time", edge_time)):
        if value is not None and not has_edges:
            raise InputError(f"`{keyword}` needs `edges`.")
    if plan.kind == "embedding" and columns.label is not None:
        raise InputError(f"`task={plan.task!r}` takes no `label`.")
    if columns.label is None and not has_edges:
        raise InputError("Pass `label` to classify people, or `edges` alone to predict links.")
    if columns.label is None and columns.split is not None:
        raise InputError("`split` needs `label`: link prediction holds out edges, not people.")
    if columns.label is not None and edge_time is not None:
        raise InputError("`edge_time` is for predicting links over time: leave out `label`.")
    if plan.options.max_narrowing != MAX_NARROWING and columns.label is not None:
        raise InputError("`max_narrowing` is for predicting links: leave out `label`.")
    if plan.options.max_group_widening is not None and columns.group is None:
        raise InputError("`max_group_widening` needs `group`.")
    of_table = table_backbone(backbone)
    if of_table and has_edges:
        raise InputError(f"`backbone={of_table!r}` reads no graph: leave out `edges`.")
    if backbone is not None and not of_table and not is_ranker(backbone):
        choose_network(backbone, plan.kind)


def _check_without_nodes(columns: Columns, choice: OracleOptions) -> None:
    given = []
    for name, value in vars(columns).items():
        if value is not None and value is not False:
            given.append(f"`{name}`")
    if given:
        raise InputError(f"Pass `nodes`, the table of people, with {' and '.join(given)}.")
    if choice.kind == "custom":
        raise InputError("An `oracle` object needs `nodes`, to say who each of its rows is.")


def _check_roles(people: Dataset, rule: DecisionRule, bounds_groups: bool) -> None:
    given = [name for name, value in vars(rule).items() if value not in (None, BY_WORDS)]
    if people.labels and people.labels.is_continuous:
        if rule.positive is not None:
            raise InputError("`positive` names a class, and `task='regression'` has none.")
        if bounds_groups and not rule.moves_cut:
            raise InputError("For amounts, `max_group_widening` needs `threshold` or `top_share`.")
        rule.favourable_end(None, ())
        return
    classes = people.labels.names if people.labels else ()
    if len(classes) != 2 and given:
        raise InputError(f"`{given[0]}` needs a `label` with two classes.")
    if bounds_groups and not classes:
        raise InputError("`max_group_widening` needs a `label`.")
    if rule.threshold is not None and not 0 <= rule.threshold <= 1:
        raise InputError(f"`threshold` is a probability, from 0 to 1, not {rule.threshold}.")
    if len(classes) == 2:
        rule.favourable_end(rule.scored_class(classes), classes)


def _check_for_amounts(people: Dataset) -> None:
    """A notice, or a refusal, if the label looks like an amount and `task` does not say."""
    labels = people.labels
    if labels is None or people.columns.task or len(labels.names) <= DOUBTFUL_CLASSES:
        return
    try:
        numbers = np.array([name.replace(",", "") for name in labels.names], dtype=float)
    except ValueError:
        return
    doubt = (
        f"The label {labels.column!r} has {len(numbers):,} different numbers. If they are amounts, "
        "pass `task='regression'`"
    )
    are_codes = np.ptp(numbers) == len(numbers) - 1 and numbers.min() in (0, 1)
    if len(numbers) > MAX_NUMBERED_CLASSES and not are_codes:
        raise InputError(f"{doubt}, and if they are classes, `task='classification'`.")
    notices.note(f"{doubt}.")
