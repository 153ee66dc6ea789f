"""Making sure that outputs reach the people they belong to. A wrong match looks like unfairness."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from redress_jax.errors import InputError
from redress_jax.tables.alignment import people_by_index
from redress_jax.tables.frames import cell_text, is_plain_numbering
from redress_jax.tables.ids import Ids, id_texts
from redress_jax.tables.numerals import parse_numbers
from redress_jax.tables.outputs import Outputs
from redress_jax.tables.reading import TableLike
from redress_jax.tables.table import Table, is_unnamed


def with_keys_as_ids(outputs: TableLike, heading: str, index_too: bool) -> TableLike:
    """`outputs` with a dict's keys, or perhaps an unnamed pandas index, as the column `heading`."""
    if isinstance(outputs, Mapping):
        keys = pd.Index(map(cell_text, outputs), name=heading)
        frame = pd.DataFrame(map(_as_row, outputs.values()), keys)
        return frame.set_axis(["score"], axis=1) if frame.shape[1] == 1 else frame
    return outputs.rename_axis(heading) if index_too and _has_keys(outputs, heading) else outputs


def _as_row(value: Any) -> Any:
    return value if isinstance(value, Mapping | pd.Series) else np.atleast_1d(value).tolist()


def with_index_as_ids(outputs: TableLike, nodes: TableLike, ids: Ids) -> TableLike:
    """The same beside `nodes`, where an index counts only if it evidently holds their `ids`."""
    if ids.column is None or not _has_keys(outputs, ids.heading):
        return with_keys_as_ids(outputs, ids.heading, index_too=False)
    index = outputs.index
    if (ids.index is not None and index.equals(ids.index)) or not index.map(str).isin(
        ids.values
    ).all():
        return outputs
    people_by_index(index, ids, "the outputs")  # Refuses an index that could mean two things.
    return outputs.rename_axis(ids.heading)


def _has_keys(outputs: TableLike, heading: str) -> bool:
    """Whether an unnamed pandas index is more than the rows' positions, and no column has ids."""
    return (
        isinstance(outputs, pd.DataFrame | pd.Series)
        and outputs.index.names == [None]
        and not is_plain_numbering(outputs.index)
        and heading not in pd.DataFrame(outputs).columns
    )


def refuse_forgotten_ids(outputs: Outputs, nodes: Table | None, chosen: bool) -> None:
    """Refuse to match by order or row number if both tables have a column that evidently holds ids.

    `chosen` says that the user named the output columns.
    """
    table = outputs.table
    if nodes is None or not table.has_header or len(table.columns) < 2:
        return
    for name in table.columns:
        if not (theirs := nodes.find(name)) or (chosen and name in outputs.columns):
            continue
        if is_unnamed(name) and outputs.id_column != name:
            continue
        numbers = parse_numbers(table, name)
        if numbers.is_numeric and (numbers.values % 1 != 0).any():
            continue
        here, there = (id_texts(t, c).to_numpy() for t, c in ((table, name), (nodes, theirs)))
        is_ids = pd.Index(here).is_unique and set(here) == set(there)
        if is_ids and (name in outputs.columns or not np.array_equal(here, there[outputs.people])):
            raise InputError(
                f"{table.name} and {nodes.name} both have a column {name!r} that looks like ids. "
                f"Pass `id={theirs!r}` to match rows by it."
            )
