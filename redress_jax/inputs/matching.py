"""Making sure that outputs reach the people they belong to. A wrong match looks like unfairness."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from redress_jax.errors import InputError
from redress_jax.tables.ids import Ids, id_texts
from redress_jax.tables.numerals import parse_numbers
from redress_jax.tables.outputs import Outputs
from redress_jax.tables.reading import TableLike
from redress_jax.tables.table import Table


def with_keys_as_ids(outputs: TableLike, heading: str, index_too: bool) -> TableLike:
    """`outputs` with a dict's keys, or perhaps an unnamed pandas index, as the column `heading`."""
    if isinstance(outputs, Mapping):
        frame = pd.DataFrame.from_dict(dict(outputs), orient="index").rename_axis(heading)
        return frame.set_axis(["score"], axis=1) if frame.shape[1] == 1 else frame
    return outputs.rename_axis(heading) if index_too and _has_keys(outputs, heading) else outputs


def with_index_as_ids(outputs: TableLike, nodes: TableLike, ids: Ids) -> TableLike:
    """The same beside `nodes`, where an index counts only if it evidently holds their `ids`."""
    heading = ids.heading
    if not _has_keys(outputs, heading):
        return with_keys_as_ids(outputs, heading, index_too=False)
    index, theirs = outputs.index, nodes.index if isinstance(nodes, pd.DataFrame) else None
    if theirs is not None and index.equals(theirs):
        return outputs
    if ids.column is not None and index.astype(str).isin(ids.values).all():
        return outputs.rename_axis(heading)
    if theirs is not None and index.is_unique and set(index) == set(theirs):
        raise InputError(
            "`outputs` and `nodes` have the same index in different orders. Line them up with "
            "`outputs.loc[nodes.index]`."
        )
    return outputs


def _has_keys(outputs: TableLike, heading: str) -> bool:
    """Whether an unnamed pandas index is more than the rows' positions, and no column has ids."""
    return (
        isinstance(outputs, pd.DataFrame | pd.Series)
        and not any(outputs.index.names)
        and not isinstance(outputs.index, pd.RangeIndex)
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
