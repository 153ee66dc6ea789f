"""A trained model's predictions for any people and graph."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from redress_jax.api.train_result import TrainResult
from redress_jax.errors import InputError
from redress_jax.files.atomic import refuse_overwriting
from redress_jax.files.model_folder import MANIFEST
from redress_jax.inputs import graphs
from redress_jax.inputs.people import as_matrix, is_table
from redress_jax.keywords import gather
from redress_jax.models.stored import Preprocessing, StoredModel, load_model
from redress_jax.tables.edges import read_edges
from redress_jax.tables.ids import Ids, read_ids
from redress_jax.tables.reading import TableLike, read_table
from redress_jax.tables.table import ReadOptions, counted
from redress_jax.tables.writing import check_table_path, write_table
from redress_jax.tasks import TASKS
from redress_jax.tasks.recommendations import link_scores


def predict(
    model: str | os.PathLike[str] | TrainResult,
    nodes: TableLike = None,
    edges: TableLike = None,
    *,
    pairs: TableLike = None,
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
      model: a model folder, or what `train` returned.
      nodes: the people, of the same kind as in training. Columns are found by name. A model
        that was trained without features does not need them.
      edges: their graph, if training had one; with times, if that had them.
      pairs: for a link model, the pairs to score, in any form that `edges` takes.
      id: the column of ids, if it is not the one in training.
      edge_weight: the edges' column of weights, if it is not the one in training.
      edge_time: the same for their times.
      backbone: your own module again, for a model folder that was trained with it.
      out: a file to write the result to. For the remaining keywords, see `audit`.

    Returns:
      By id, the `prediction` and each `probability_<class>`. For a link model, the `source`,
      `target` and `score` of `pairs`, or else embeddings. `attrs["notices"]` holds any notices.
    """
    reading = gather(ReadOptions, locals())
    if isinstance(model, TrainResult):
        stored, model_files = model.model, []
    elif isinstance(model, str | os.PathLike):
        levels = {name: task.level for name, task in TASKS.items()}
        stored = load_model(folder := Path(model), levels, backbone)
        model_files = [folder / MANIFEST, *folder.glob("*.safetensors")]
    else:
        raise InputError("`model` must be a model folder, or what `train` returned.")
    if out is not None:
        refuse_overwriting([nodes, edges, pairs, *model_files], [Path(out)])
        check_table_path(Path(out))
    frame, notices = _apply_model(stored, nodes, edges, pairs, id, edge_weight, edge_time, reading)
    frame.attrs["notices"] = notices
    if out is not None:
        write_table(out, frame)
    return frame


def predictions_frame(model: StoredModel, ids: Ids, outputs: np.ndarray) -> pd.DataFrame:
    """A row of predictions per person, as `audit` reads it."""
    columns = TASKS[model.task].prediction_columns(outputs, model.classes)
    return pd.DataFrame({ids.heading: ids.values, **columns})


def _apply_model(
    model: StoredModel,
    nodes: TableLike,
    edges: TableLike,
    pairs: TableLike,
    id_column: str | None,
    edge_weight: str | int | None,
    edge_time: str | int | None,
    reading: ReadOptions,
) -> tuple[pd.DataFrame, list[str]]:
    """The predictions, and notices."""
    recipe = model.preprocessing
    if pairs is not None and TASKS[model.task].level != "link":
        raise InputError("`pairs` needs a link model, but this one is about single people.")
    if edges is None and recipe.neighbours is None:
        raise InputError("The model was trained on a graph: pass these people's `edges`.")
    if edge_time is not None and recipe.edge_time is None:
        raise InputError("`edge_time` needs a model that was trained with it.")
    ids, features, notices = _read_features(recipe, nodes, id_column, reading)
    if recipe.neighbours is None:
        weight, time = edge_weight or recipe.edge_weight, edge_time or recipe.edge_time
        found = read_edges(edges, ids, reading, weight=weight, time=time, may_be_empty=time is None)
        notices += found.warnings
        found = graphs.recent_edges(found, recipe)
        ids, adjacency, activity = found.ids, graphs.given_graph(found), graphs.activity_of(found)
        graphs.check_size(len(ids), has_edges=True)
        notices += found.notices
    else:
        adjacency, notice = graphs.neighbour_graph(features, recipe.neighbours)
        activity = None
        notices.append(notice)
        if edges is not None:
            notices.append("The edges were not used: the model was trained without `edges`.")
    assert ids is not None
    wanted = None if pairs is None else read_edges(pairs, ids, reading, name="the pairs")
    view = model.view(ids, features, adjacency, activity)
    outputs = model.outputs(features, view)
    if model.people is not None and (alone := int((np.diff(view.averaging.indptr) == 0).sum())):
        notices.append(f"{alone:,} of these people have no peer among those stored with the model.")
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


def _read_features(
    recipe: Preprocessing, nodes: TableLike, id_column: str | None, reading: ReadOptions
) -> tuple[Ids | None, Any, list[str]]:
    """The ids are None if the edges are to name the people."""
    has_edges = recipe.neighbours is None
    if nodes is None and recipe.features:
        raise InputError("The model was trained on people's features: pass them with `nodes`.")
    if nodes is None:
        return None, None, []
    if recipe.features and recipe.encoder is None:
        features = None if is_table(nodes) or id_column else as_matrix(nodes)
        if features is None or features.shape[1] != recipe.features:
            raise InputError(
                f"The model was trained on a matrix of {recipe.features:,} ready features. Pass "
                "such a matrix, and no `id`, to `redress_jax.predict`."
            )
        graphs.check_size(features.shape[0], has_edges=has_edges)
        graphs.check_features(features)
        return Ids.row_numbers(features.shape[0]), features, []
    if not is_table(nodes):
        raise InputError("The model was trained on a table: pass `nodes` as a data frame or path.")
    table = read_table(nodes, reading, name="the node table")
    graphs.check_size(len(table), has_edges=has_edges)
    if id_column is None and recipe.id_column is not None:
        id_column = table.column(recipe.id_column, "the ids in training; name others with `id`")
    ids = read_ids(table, id_column)
    features, notices = recipe.encoder.transform(table) if recipe.encoder else (None, [])
    return ids, features, [*table.notices, *notices]
