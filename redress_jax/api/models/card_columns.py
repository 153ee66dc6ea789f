"""Reading a scorecard's columns from a table, or from a ready matrix."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from redress_jax.files.people.column_keywords import feature_position
from redress_jax.files.people.schema import Encoder, warn_if_far
from redress_jax.scorecard.columns import Cells, Column


def read_cells(source: Any, encoder: Encoder | None, names: Iterable[str]) -> dict[str, Cells]:
    """Columns of a table in their own units, or without an `encoder`, those of a matrix."""
    return {name: _read_column(source, encoder, name) for name in names}


def _read_column(source: Any, encoder: Encoder | None, name: str) -> Cells:
    if encoder is None:
        cells = source[:, [feature_position(name)]]
        if sp.issparse(cells):
            cells = cells.toarray()
        return np.asarray(cells, np.float64).ravel()
    column = encoder.column(name)
    if column.kind == "category":
        return column.read_categories(source)
    return encoder.plain_values(source, column)


def read_newcomers(
    source: Any, encoder: Encoder | None, columns: Sequence[Column]
) -> Mapping[str, Cells]:
    """With a warning of any values far from the knots. A table's schema has ranges of its own."""
    cells = read_cells(source, encoder, [column.name for column in columns])
    if encoder is None:
        for column in columns:
            values = column.values(cells[column.name])
            warn_if_far(column.name, values, column.knots)
    return cells


def date_columns(encoder: Encoder | None) -> set[str]:
    columns = encoder.columns if encoder else ()
    return {column.name for column in columns if column.kind == "date"}


def count_rows(source: Any) -> int:
    return source.shape[0] if hasattr(source, "shape") else len(source)


def encoder_for(columns: Sequence[Column], encoder: Encoder | None) -> Encoder | None:
    """As much of `encoder` as reading these columns takes, which describes nobody."""
    if encoder is None:
        return None
    kept = [
        replace(encoder.column(column.name), categories=column.categories, fill=None)
        for column in columns
    ]
    return Encoder(tuple(kept), encoder.fill, {})
