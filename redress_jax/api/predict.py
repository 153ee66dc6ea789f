"""A trained model's predictions for any people and graph."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from redress_jax.api.predict_inputs import Arrivals, read_arrivals, read_given
from redress_jax.api.repair_result import RepairResult
from redress_jax.api.train_result import TrainResult
from redress_jax.core.graphs import dense_features
from redress_jax.data.edges import read_edges
from redress_jax.data.ids import Ids
from redress_jax.data.outputs import PREDICTION, probability_columns
from redress_jax.data.reading import TableLike
from redress_jax.data.table import ReadOptions, counted
from redress_jax.data.writing import check_table_path, write_table
from redress_jax.errors import InputError
from redress_jax.files.atomic import refuse_overwriting
from redress_jax.files.model_folder import MANIFEST
from redress_jax.inputs import graphs
from redress_jax.keywords import gather
from redress_jax.models.stored import StoredModel
from redress_jax.models.storing import AnyModel, load_model
from redress_jax.models.table_model import TableModel
from redress_jax.postprocess.scorecard import explanation
from redress_jax.tasks import TASKS
from redress_jax.tasks.classes import probabilities
from redress_jax.tasks.recommendations import link_scores


def predict(
    model: str | os.PathLike[str] | TrainResult | RepairResult,
    nodes: TableLike = None,
    edges: TableLike = None,
    *,
    pairs: TableLike = None,
    outputs: TableLike = None,
    explain: bool = False,
    id: str | None = None,
    edge_weight: str | int | None = None,
    edge_time: str | int | None = None,
    backbone: Any = None,
    out: str | os.PathLike[str] | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    no_header: bool = False,
) -> pd.DataFrame:
    """Apply a trained model, also to people and graphs that it never saw.

    The keywords are the flags of `redress-jax predict`.

    Args:
      model: a model folder, or what `train` or `repair` returned.
      nodes: the people, of the same kind as in training. Columns are found by name. A model
        that was trained without features does not need them.
      edges: their graph, if training had one; with times, if that had them.
      pairs: for a link model, the pairs to score, in any form that `edges` takes.
      outputs: for a layer from `repair`, your own model's outputs for these people.
      explain: under a fair layer, add each score as it was `before_` it, and why it moved: up to
        four columns `reason_1` to `reason_4`, with their `points_1` to `points_4`, and
        `points_other`. Those sum to the move.
      id: the column of ids, if it is not the one in training.
      edge_weight: the edges' column of weights, if it is not the one in training.
      edge_time: the same for their times.
      backbone: your own module again, for a model folder that was trained with it.
      out: a file to write the result to. For the remaining keywords, see `audit`.

    Returns:
      By id, the `prediction` and each `probability_<class>`; for a layer, its outputs' own columns.
      For a link model, the `source`, `target` and `score` of `pairs`, or else embeddings.
      `attrs["notices"]` holds any notices.
    """
    reading = gather(ReadOptions, locals())
    stored, model_files = _find_model(model, backbone)
    if out is not None:
        refuse_overwriting([nodes, edges, pairs, outputs, *model_files], [Path(out)])
        check_table_path(Path(out))
    _check_arguments(stored, edges, pairs, edge_time, outputs, explain)
    arrivals = read_arrivals(stored, nodes, id, reading)
    if isinstance(stored, TableModel):
        frame, notices = _apply_layer(stored, arrivals, outputs, nodes, reading, explain)
    else:
        frame, notices = _apply_network(
            stored, arrivals, edges, pairs, edge_weight, edge_time, reading
        )
    if edges is not None and stored.preprocessing.neighbours is not None:
        notices.append("The edges were not used: the model was trained without `edges`.")
    frame.attrs["notices"] = list(dict.fromkeys([*arrivals.notices, *notices]))
    if out is not None:
        write_table(out, frame)
    return frame


def predictions_frame(model: AnyModel, ids: Ids, outputs: np.ndarray) -> pd.DataFrame:
    """A row of predictions per person, as `audit` reads it."""
    decided = {}
    if model.decision:
        are_logits = isinstance(model, StoredModel) and model.classes
        decided = model.decision.columns(probabilities(outputs) if are_logits else outputs)
    return pd.DataFrame({ids.heading: ids.values, **_columns(model, outputs), **decided})


def _columns(model: AnyModel, outputs: np.ndarray) -> dict[str, Any]:
    if isinstance(model, StoredModel):
        return TASKS[model.task].prediction_columns(outputs, model.classes)
    if model.trees and model.classes:
        return probability_columns(model.classes, outputs)
    return dict(zip(model.given or [PREDICTION], outputs.T, strict=True))


def _find_model(model: Any, backbone: Any) -> tuple[AnyModel, list[Path]]:
    """The model, and the files that hold it."""
    if isinstance(model, TrainResult | RepairResult) and model.model is not None:
        return model.model, []
    if not isinstance(model, str | os.PathLike):
        raise InputError(
            "`model` must be a model folder, what `train` returned, or what `repair` returned "
            "under `max_utility_drop`."
        )
    folder, levels = Path(model), {name: task.level for name, task in TASKS.items()}
    return load_model(folder, levels, backbone), [folder / MANIFEST, *folder.glob("*.safetensors")]


def _check_arguments(
    model: AnyModel, edges: Any, pairs: Any, edge_time: Any, outputs: Any, explain: bool
) -> None:
    recipe, is_layer = model.preprocessing, isinstance(model, TableModel) and not model.trees
    if is_layer and outputs is None:
        raise InputError("This is a fair layer: pass your model's `outputs` for these people.")
    if outputs is not None and not is_layer:
        raise InputError("This model makes its own predictions: leave out `outputs`.")
    if explain and isinstance(model, StoredModel):
        raise InputError("`explain` needs a fair layer, from `repair` or from `train` on a table.")
    if pairs is not None and TASKS[model.task].level != "link":
        raise InputError("`pairs` needs a link model, but this one is about single people.")
    if edges is None and recipe.neighbours is None:
        raise InputError("The model was trained on a graph: pass these people's `edges`.")
    if edge_time is not None and recipe.edge_time is None:
        raise InputError("`edge_time` needs a model that was trained with it.")


def _apply_layer(
    model: TableModel,
    arrivals: Arrivals,
    outputs: TableLike,
    nodes: TableLike,
    reading: ReadOptions,
    explain: bool,
) -> tuple[pd.DataFrame, list[str]]:
    """The predictions, and notices."""
    ids = arrivals.ids
    assert ids is not None
    if model.trees:
        features, notices = arrivals.features(model.preprocessing)
        before = model.boosted(dense_features(features))
    else:
        given = read_given(model, outputs, nodes, ids, reading)
        before, notices = given.values, [*given.notices, *given.warnings]
    after, layer, values = before, model.layer, None
    if layer is not None:
        values, remarks = layer.read(arrivals.source, model.preprocessing.encoder)
        notices += remarks if model.trees else remarks + layer.check(before, values)
        after = layer.apply(before, values)
    frame = predictions_frame(model, ids, after)
    if explain:
        earlier = pd.DataFrame(_columns(model, before)).select_dtypes("number")
        frame = frame.join(earlier.add_prefix("before_")).join(explanation(layer, before, values))
    return frame, notices


def _lonely_notices(count: int) -> list[str]:
    text = f"{count:,} of these people have no peer among those stored with the model."
    return [text] * bool(count)


def _apply_network(
    model: StoredModel,
    arrivals: Arrivals,
    edges: TableLike,
    pairs: TableLike,
    edge_weight: str | int | None,
    edge_time: str | int | None,
    reading: ReadOptions,
) -> tuple[pd.DataFrame, list[str]]:
    recipe, ids, activity = model.preprocessing, arrivals.ids, None
    features, notices = arrivals.features(recipe)
    if recipe.neighbours is None:
        weight, time = edge_weight or recipe.edge_weight, edge_time or recipe.edge_time
        found = read_edges(edges, ids, reading, weight=weight, time=time, may_be_empty=time is None)
        notices += found.warnings
        found = graphs.recent_edges(found, recipe)
        adjacency = graphs.given_graph(found, in_batches=model.can_run_on_host)
        ids, activity = found.ids, graphs.activity_of(found)
        notices += found.notices
    elif recipe.neighbours:
        adjacency, notice = graphs.neighbour_graph(features, recipe.neighbours)
        notices.append(notice)
    else:
        adjacency = graphs.no_graph(features.shape[0])
    assert ids is not None
    wanted = None if pairs is None else read_edges(pairs, ids, reading, name="the pairs")
    view = model.view(ids, features, adjacency, activity)
    outputs = model.outputs(features, view)
    if model.people is not None:
        notices += _lonely_notices(int((np.diff(view.averaging.indptr) == 0).sum()))
    if wanted is None:
        return predictions_frame(model, ids, outputs), notices
    source, target = ids.values[wanted.pairs.T]
    scores = expit(link_scores(outputs, wanted.pairs) + model.calibration.offset)
    if recipe.edge_time is not None:
        # Training never met anybody without a recent edge.
        is_unseen = (np.diff(adjacency.indptr)[wanted.pairs] == 0).any(axis=1)
        scores[is_unseen] = np.nan
        if is_unseen.any():
            notices.append(
                f"Left {counted(int(is_unseen.sum()), 'score')} empty, for pairs with somebody who "
                "has no edge in that window."
            )
    frame = pd.DataFrame({"source": source, "target": target, "score": scores})
    return frame, [*notices, *wanted.notices]
