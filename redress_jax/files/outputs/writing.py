"""Writing repaired outputs in the layout in which they came, with their decisions up to date."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from redress_jax.common import notices
from redress_jax.common.atomic import check_file_path, replacing
from redress_jax.files.outputs.table import OutputTable
from redress_jax.files.tables.frames import is_default_index
from redress_jax.files.tables.table import Table, is_text
from redress_jax.files.tables.writing import check_table_path, write_table
from redress_jax.metrics.predictions import Predictions


def updated_frame(given: OutputTable, before: Predictions, after: Predictions) -> pd.DataFrame:
    """The source table in its own order, with the outputs and decisions `after` in place."""
    values = after.values[given.people]
    ids = given.ids.values[given.people]
    new = dict(zip(given.columns, values.T, strict=True))
    if given.id_column is not None:
        new[given.id_column] = ids
    if not np.array_equal(before.values, after.values):
        new |= _updated_decisions(given, before, after)
    columns = {
        name: new[name] if name in new else cells.to_pandas(integer_object_nulls=True)
        for name, cells in given.table.cells.items()
    }
    # Rows that were matched by an index would otherwise lose whose they are.
    is_reordered = (given.people != np.arange(len(ids))).any()
    index = given.table.index
    has_own_index = index is not None and not is_default_index(index)
    needs_ids = is_reordered or (has_own_index and given.ids.column)
    if given.id_column is None and needs_ids:
        columns = {given.ids.heading: ids, **columns}
    return pd.DataFrame(columns)


def decision_texts(given: OutputTable, before: Predictions) -> dict[int, str]:
    """How the table writes each decision. It is empty unless the table states those `before`."""
    if given.decision_column is None or before.decisions is None:
        return {}
    texts = _texts_by_decision(given, given.decision_column, before.decisions)
    if not texts or before.classes is None or before.kind != "probabilities":
        return texts
    # A decision that nobody got is written as its class. Of two, 1 is the class of the score.
    classes = before.classes[::-1] if before.score_column == 0 else before.classes
    return dict(enumerate(classes)) | texts


def _updated_decisions(
    given: OutputTable, before: Predictions, after: Predictions
) -> dict[str, np.ndarray]:
    """The column of decisions anew. Any column that is left out of date gets a warning."""
    old = before.decisions
    new = after.decisions
    if old is not None and new is not None and not np.array_equal(old, new):
        for column in given.unused:
            if len(_texts_by_decision(given, column, old)) > 1:
                notices.warn(
                    f"The column {column!r} agrees with the old decisions, and was copied as it "
                    f"is. If it states them, pass `decision={column!r}`."
                )
    if given.decision_column is None:
        return {}
    texts = decision_texts(given, before)
    if new is None or not set(new.tolist()) <= texts.keys():
        notices.warn(
            f"The column {given.decision_column!r} was copied as it is, because it does not state "
            "the decisions that the outputs give."
        )
        return {}
    codes = new[given.people].tolist()
    written = np.array([texts[code] for code in codes], dtype=object)
    column = given.decision_column
    return {column: _typed_like(given.table, column, written)}


def _texts_by_decision(given: OutputTable, column: str, decisions: np.ndarray) -> dict[int, str]:
    """Each decision's text, if `column` has one text per decision and no more."""
    codes, texts = given.table.distinct(column)
    if len(texts) != len(np.unique(decisions)):
        return {}
    pairs = np.unique(np.column_stack([decisions[given.people], codes]), axis=0)
    if len(pairs) != len(texts):
        return {}
    return {int(decision): texts[code] for decision, code in pairs}


def _typed_like(table: Table, column: str, texts: np.ndarray) -> np.ndarray:
    """`texts` as the numbers or booleans of a column, if that holds every one of them."""
    cells = table.cells[column]
    rows = pc.index_in(pa.array(texts, pa.string()), table.text(column))
    if is_text(cells) or rows.null_count:
        return texts
    return cells.take(rows).to_numpy()


def check_outputs_path(path: Path) -> None:
    """Refuse now what `write_outputs` would refuse later."""
    if path.suffix.lower() == ".npy":
        check_file_path(path)
    else:
        check_table_path(path)


def write_outputs(
    path: str | os.PathLike[str], given: OutputTable, frame: pd.DataFrame, values: np.ndarray
) -> None:
    """Write `frame`, from `updated_frame`; or as .npy, `values` in the node table's order."""
    if Path(path).suffix.lower() == ".npy":
        with replacing(Path(path), is_private=True) as scratch, scratch.open("wb") as file:
            np.save(file, values, allow_pickle=False)
    else:
        write_table(path, frame, header=given.table.has_header, is_private=True)
