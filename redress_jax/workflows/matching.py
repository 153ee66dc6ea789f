"""Making sure that outputs reach the people they belong to. A wrong match looks like unfairness."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from redress_jax.data.ids import Ids, id_texts
from redress_jax.data.numerals import parse_numbers
from redress_jax.data.outputs import Outputs
from redress_jax.data.reading import Source
from redress_jax.data.table import Table
from redress_jax.errors import InputError


def with_index_as_ids(outputs: Source, nodes: Source, ids: Ids | None) -> Source:
    """`outputs` with a column of ids, if a dict's keys or an unnamed pandas index hold them."""
    heading = "id" if ids is None else ids.heading
    if isinstance(outputs, Mapping):
        frame = pd.DataFrame.from_dict(dict(outputs), orient="index")
        return frame.rename(columns={0: "score"} if frame.shape[1] == 1 else {}).rename_axis(
            heading
        )
    if not isinstance(outputs, pd.DataFrame | pd.Series) or any(outputs.index.names):
        return outputs
    index = outputs.index
    if isinstance(index, pd.RangeIndex) or heading in pd.DataFrame(outputs).columns:
        return outputs
    theirs = nodes.index if isinstance(nodes, pd.DataFrame) else None
    if theirs is not None and index.equals(theirs):
        return outputs
    if ids is None:
        return outputs if pd.api.types.is_integer_dtype(index) else outputs.rename_axis(heading)
    if ids.column is not None and index.astype(str).isin(ids.values).all():
        return outputs.rename_axis(heading)
    if theirs is not None and index.is_unique and set(index) == set(theirs):
        raise InputError(
            "`outputs` and `nodes` have the same index in different orders. Line them up with "
            "`outputs.loc[nodes.index]`."
        )
    return outputs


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
                f"Pass --id {theirs} to match rows by it."
            )
