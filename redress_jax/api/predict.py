"""A stored model's predictions for any people and graph. Only a network imports JAX."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from redress_jax.api.models.boosting import Trees
from redress_jax.api.models.card_model import CardModel
from redress_jax.api.models.fair_layer import EXPLAINS_THE_MOVE, explanation
from redress_jax.api.models.inputs import Preprocessing
from redress_jax.api.models.model import Model, to_predictions
from redress_jax.common import forks, limits, notices
from redress_jax.common.checks import check_whole
from redress_jax.common.words import listed
from redress_jax.errors import InputError
from redress_jax.files.edges.edges import EdgeList, read_edges
from redress_jax.files.outputs.table import read_output_table, read_outputs
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.ids import Ids, read_ids
from redress_jax.files.people.matrices import as_matrix, check_features, is_table, unpack_graph
from redress_jax.files.people.roles import Columns, Names
from redress_jax.files.storage.claims import check_writes, paths_among
from redress_jax.files.tables.arrays import from_records
from redress_jax.files.tables.codes import with_codes
from redress_jax.files.tables.reading import TableLike, read_table
from redress_jax.files.tables.table import ReadOptions, Table
from redress_jax.files.tables.writing import check_table_path, write_table

if TYPE_CHECKING:
    from redress_jax.api.results import RepairResult, TrainResult

MAX_LISTED = 50_000_000  # rows of recommendations
ROUNDING = 1e-6  # by which a probability in float32 may lie outside 0 to 1


@notices.collecting()
def predict(
    model: "str | os.PathLike[str] | TrainResult | RepairResult",
    nodes: TableLike = None,
    edges: TableLike = None,
    *,
    pairs: TableLike = None,
    top: int | None = None,
    outputs: TableLike = None,
    output_id: str | int | None = None,
    explain: bool = False,
    id: str | None = None,
    edge_ends: Names = None,
    edge_weight: str | int | None = None,
    edge_time: str | int | None = None,
    backbone: Any = None,
    out: str | os.PathLike[str] | None = None,
    missing: Any = None,
    decimal: str | None = None,
    dates: str | None = None,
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
      top: for a link model, how many of each person's best new partners to list.
      outputs: for a layer from `repair`, your own model's outputs for these people.
      explain: add up to four columns as `reason_1` to `reason_4`, with `points_1` to `points_4`.
        For a scorecard they are the reasons for the decision, and `needed_1` to `needed_4` are
        the nearest values that would alone change it. `score_low` and `score_high` bound the score
        within the tolerance, and `certified` says whether the decision holds there.
        Under a fair layer they explain only its move from the score `before_` it, to which they
        sum with `points_other`. `kept_because_of` names any column for whose value a person keeps
        that score.
      id: the column of ids, if it is not the one in training.
      edge_weight: the edges' column of weights, if it is not the one in training.
      edge_time: the same for their times.
      backbone: your own module again, for a model folder that was trained with it.
      out: a file to write the result to. For the remaining keywords, see `audit`.

    Returns:
      By id, the `prediction` and each `probability_<class>`; for a layer, its outputs' own columns.
      For a link model, the `source`, `target` and `score` of `pairs`; with `top`, those and the
      `rank` from 1. With neither, a ranker lists the ten best, and a network gives embeddings.
      `attrs["notices"]` holds any notices.
    """
    reading = ReadOptions(
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        no_header=no_header,
        dates=dates,
        missing=missing,
        edge_ends=edge_ends,
        output_id=output_id,
    )
    nodes, edges = unpack_graph(nodes, edges)
    stored = _find_model(model, backbone)
    if out is not None:
        check_writes(paths_among(nodes, edges, pairs, outputs), file=out)
        check_table_path(Path(out))
    _check_arguments(stored, edges, pairs, edge_time, outputs, explain)
    _check_top(stored, top, pairs)
    inputs = stored.inputs
    predictor = stored.predictor
    ids, source = _read_people(stored, nodes, id, reading)
    graph = None
    if inputs.neighbours is None:
        weight = edge_weight or inputs.edge_weight
        time = edge_time or inputs.edge_time
        options = inputs.reading("edges", reading)
        options = replace(options, bipartite=bool(options.bipartite))  # Training has settled it.
        graph = read_edges(edges, ids, options, weight=weight, time=time, may_be_empty=time is None)
        ids = graph.ids
    elif edges is not None:
        notices.note("The edges were not used: the model was trained without `edges`.")
    assert ids is not None

    if predictor is None:
        given = _read_given(stored, outputs, ids, reading)
        frame = _apply_layer(stored, ids, source, given, explain)
    elif isinstance(predictor, CardModel):
        frame = _apply_card(stored, predictor, ids, source, explain)
    elif isinstance(predictor, Trees):
        features = _features(inputs, source)
        if sp.issparse(features):
            features = features.toarray()
        sums = predictor.sums(np.asarray(features, np.float32))
        given = to_predictions(stored.kind, sums)
        frame = _apply_layer(stored, ids, source, given, explain)
    elif stored.task == "links":
        from redress_jax.api.predict_links import predict_links  # It imports JAX.

        people = Dataset(
            ids=ids,
            columns=Columns(),
            reading=reading,
            table=source if isinstance(source, Table) else None,
            edges=graph,
            encoder=inputs.encoder,
            features=_features(inputs, source),
        )
        wanted = _wanted_pairs(pairs, ids, graph, reading, top)
        frame = predict_links(stored, people, wanted, top)
    else:
        assert stored.network is not None
        values, _ = stored.network.predict(ids, _features(inputs, source), graph)
        frame = stored.frame(ids, to_predictions(stored.kind, values))
    notes, warnings = notices.collected()
    frame.attrs["notices"] = [*notes, *(f"Warning: {text}" for text in warnings)]
    if out is not None:
        write_table(out, frame, is_private=True)
    return frame


def _find_model(model: Any, backbone: Any) -> Model:
    found = getattr(model, "model", None)
    if not isinstance(found, Model):
        if not isinstance(model, str | os.PathLike):
            raise InputError(
                "`model` must be a model folder, what `train` returned, or what `repair` returned "
                "under `max_utility_drop`."
            )
        found = Model.load(Path(model), backbone)
    if found.needs_jax:
        forks.refuse_if_forked()
    return found


def _check_arguments(
    model: Model, edges: Any, pairs: Any, edge_time: Any, outputs: Any, explain: bool
) -> None:
    if model.predictor is None and outputs is None:
        raise InputError("This is a fair layer: pass your model's `outputs` for these people.")
    if model.predictor is not None and outputs is not None:
        raise InputError("This model makes its own predictions: leave out `outputs`.")
    if explain and (model.network is not None or model.task == "links"):
        raise InputError("`explain` needs a layer or a scorecard: this model gives no reasons.")
    if pairs is not None and model.task != "links":
        raise InputError("`pairs` needs a link model, but this one is about single people.")
    if edges is None and model.inputs.neighbours is None:
        raise InputError("The model was trained on a graph: pass these people's `edges`.")
    if edge_time is not None and model.inputs.edge_time is None:
        raise InputError("`edge_time` needs a model that was trained with it.")


def _check_top(model: Model, top: int | None, pairs: Any) -> None:
    if top is None:
        return
    check_whole("top", top, 1, MAX_LISTED)
    if model.task != "links":
        raise InputError("`top` needs a link model, but this one is about single people.")
    if pairs is not None:
        raise InputError("Pass `pairs` to score them, or `top` to list the best, not both.")


def _wanted_pairs(
    pairs: TableLike, ids: Ids, graph: EdgeList | None, reading: ReadOptions, top: int | None
) -> EdgeList | None:
    """The pairs to score, if any. Lists that are too long are refused here, before any work."""
    items = None if graph is None else graph.items
    if top is not None and len(ids) * min(top, len(items or ids)) > MAX_LISTED:
        raise InputError(
            f"Lists of {top:,} for {len(ids):,} people are over the limit of {MAX_LISTED:,} "
            "rows. Choose a smaller `top`."
        )
    if pairs is None:
        return None
    options = replace(reading, bipartite=items is not None)
    if graph is not None and items is not None:
        options = replace(options, known=graph.written["known"])
    return read_edges(pairs, ids, options, name="the pairs")


def _read_people(
    model: Model, nodes: TableLike, id_column: str | None, reading: ReadOptions
) -> tuple[Ids | None, Any]:
    """Their ids, and their table or ready features. Without `nodes`, the edges will name them."""
    inputs = model.inputs
    in_batches = model.network is not None and model.network.network.needs.allows_batches
    if nodes is None and inputs.features:
        raise InputError("The model was trained on people's features: pass them with `nodes`.")
    if nodes is None:
        return None, None
    if inputs.features and inputs.encoder is None:
        features = None if is_table(nodes) or id_column else as_matrix(nodes)
        if features is None or features.shape[1] != inputs.features or not features.shape[0]:
            raise InputError(
                f"The model was trained on a matrix of {inputs.features:,} ready features. Pass "
                "such a matrix, and no `id`, to `redress_jax.predict`."
            )
        limits.check_size(features.shape[0], in_batches=in_batches)
        return Ids.row_numbers(features.shape[0]), features
    if not is_table(nodes):
        raise InputError("The model was trained on a table: pass `nodes` as a data frame or path.")
    known = inputs.encoder.known if inputs.encoder else {}
    table = read_table(nodes, inputs.reading("nodes", reading, known), name="the node table")
    table = with_codes(table, reading.missing)
    limits.check_size(len(table), in_batches=in_batches)
    if id_column is None and inputs.id_column is not None:
        id_column = table.column(inputs.id_column, "the ids in training; name others with `id`")
    # The model's features are no ids, however few people show their values.
    features = {table.find(name) for name in known}
    others = {name: cells for name, cells in table.cells.items() if name not in features}
    ids = read_ids(table, id_column)
    return replace(ids, table=replace(table, cells=others)), table


def _features(inputs: Preprocessing, source: Any) -> Any:
    if inputs.encoder is not None:
        return inputs.encoder.transform(source, is_strict=inputs.is_strict)
    if not inputs.features:
        return None
    check_features(source)
    return source


def _read_given(model: Model, outputs: TableLike, ids: Ids, reading: ReadOptions) -> np.ndarray:
    """The outputs that a layer is to move, which must be of the kind that it was fitted on."""
    reading = model.inputs.reading("outputs", reading)
    if not isinstance(outputs, Mapping) or all(name in outputs for name in model.given):
        outputs = from_records(outputs)  # The keys of any other dict are ids.
    table = read_output_table(outputs, ids.heading, reading, model.given, ids)
    is_named = all(map(table.find, model.given))
    given = read_outputs(table, ids, reading, columns=model.given if is_named else None)
    # Under other names, columns could be in another order, or for another class.
    is_unclear = not is_named and table.has_header and not all(map(str.isdecimal, given.columns))
    if is_unclear or len(given.columns) != len(model.given):
        raise InputError(
            f"The layer was fitted on the outputs {listed(model.given)}, but {table.name} has "
            f"{listed(given.columns)}. Give them the same names."
        )
    is_outside = given.values.min() < -ROUNDING or given.values.max() > 1 + ROUNDING
    if model.takes_probabilities and (is_outside or given.kind == "embedding"):
        raise InputError(f"The layer was fitted on probabilities, but {table.name} holds others.")
    return given.values


def _apply_layer(
    model: Model, ids: Ids, source: Any, before: np.ndarray, explain: bool
) -> pd.DataFrame:
    layer: Any = model.layer  # Each format's layer reads the rows that it takes.
    after = before
    values = None
    if layer is not None:
        values = layer.read(source, model.inputs.encoder)
        if model.predictor is None:  # Our own trees cannot have been mixed up with another model.
            layer.check(before, values)
        after = layer.apply(before, values)
    frame = model.frame(ids, after)
    if not explain:
        return frame
    notices.note(EXPLAINS_THE_MOVE)
    earlier = pd.DataFrame(model.columns(before))
    earlier = earlier.select_dtypes("number").add_prefix("before_")
    return frame.join(earlier).join(explanation(layer, before, values))


def _apply_card(
    model: Model, card: CardModel, ids: Ids, source: Any, explain: bool
) -> pd.DataFrame:
    values = card.read(source, model.inputs.encoder)
    frame = model.frame(ids, card.predict(values))
    return frame.join(card.explain(values, model.inputs.encoder)) if explain else frame
