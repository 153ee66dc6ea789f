"""Reading newcomers as a stored model needs them."""

from typing import Any, NamedTuple

import numpy as np

from redress_jax.data.ids import Ids, read_ids, with_index_as_ids
from redress_jax.data.outputs import OutputTable, read_outputs, read_raw_outputs
from redress_jax.data.reading import TableLike, read_table
from redress_jax.data.table import ReadOptions, listed
from redress_jax.errors import InputError
from redress_jax.inputs import graphs
from redress_jax.inputs.matching import refuse_forgotten_ids
from redress_jax.inputs.people import as_matrix, is_table
from redress_jax.models.preprocessing import Preprocessing
from redress_jax.models.stored import StoredModel
from redress_jax.models.storing import AnyModel
from redress_jax.models.table_model import TableModel


class Arrivals(NamedTuple):
    ids: Ids | None = None  # None if the edges are to name the people
    source: Any = None  # their table, or their ready features
    notices: tuple[str, ...] = ()

    def features(self, recipe: Preprocessing) -> tuple[Any, list[str]]:
        if recipe.encoder is not None:
            return recipe.encoder.transform(self.source)
        if not recipe.features:
            return None, []
        graphs.check_features(self.source)
        return self.source, []


def read_arrivals(
    model: AnyModel, nodes: TableLike, id_column: str | None, reading: ReadOptions
) -> Arrivals:
    recipe = model.preprocessing
    in_batches = isinstance(model, StoredModel) and model.can_run_on_host
    if nodes is None and recipe.features:
        raise InputError("The model was trained on people's features: pass them with `nodes`.")
    if nodes is None:
        return Arrivals()
    if recipe.features and recipe.encoder is None:
        features = None if is_table(nodes) or id_column else as_matrix(nodes)
        if features is None or features.shape[1] != recipe.features or not features.shape[0]:
            raise InputError(
                f"The model was trained on a matrix of {recipe.features:,} ready features. Pass "
                "such a matrix, and no `id`, to `redress_jax.predict`."
            )
        graphs.check_size(features.shape[0], in_batches=in_batches)
        return Arrivals(Ids.row_numbers(features.shape[0]), features)
    if not is_table(nodes):
        raise InputError("The model was trained on a table: pass `nodes` as a data frame or path.")
    table = read_table(nodes, reading, name="the node table")
    graphs.check_size(len(table), in_batches=in_batches)
    if id_column is None and recipe.id_column is not None:
        id_column = table.column(recipe.id_column, "the ids in training; name others with `id`")
    return Arrivals(read_ids(table, id_column), table, table.notices)


def read_given(
    model: TableModel, outputs: TableLike, nodes: TableLike, ids: Ids, reading: ReadOptions
) -> OutputTable:
    """The outputs that a layer is to move, which must be of the kind that it was fitted on."""
    table = read_raw_outputs(with_index_as_ids(outputs, nodes, ids), ids, reading, model.given)
    is_named = all(map(table.find, model.given))
    given = read_outputs(table, ids, reading, columns=model.given if is_named else None)
    if ids.column is None:
        refuse_forgotten_ids(given, ids.table, chosen=is_named)
    # Under other names, columns could be in another order, or for another class.
    is_unclear = not is_named and table.has_header and not all(map(str.isdecimal, given.columns))
    if is_unclear or len(given.columns) != len(model.given):
        raise InputError(
            f"The layer was fitted on the outputs {listed(model.given)}, but {table.name} has "
            f"{listed(given.columns)}. Give them the same names."
        )
    is_outside = (np.abs(given.values - 0.5) > 0.5 + 1e-6).any()
    if model.takes_probabilities and (is_outside or given.kind == "embedding"):
        raise InputError(f"The layer was fitted on probabilities, but {table.name} holds others.")
    return given
