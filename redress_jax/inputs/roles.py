"""Labels, groups and splits that are given as values, and not as the name of a column."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from redress_jax.errors import InputError
from redress_jax.tables.alignment import people_by_index
from redress_jax.tables.frames import as_array, is_frame
from redress_jax.tables.ids import Ids
from redress_jax.tables.reading import read_table
from redress_jax.tables.table import Table


def role_table(given: Any, role: str, ids: Ids, unused: Collection[str]) -> Table:
    """`given` as the column `role`, in the people's order.

    `unused` are the node table's columns that stay out of the features.
    """
    name = f"`{role}`"
    if isinstance(given, Mapping):
        given = pd.Series(given.values(), pd.Index(given.keys(), name=ids.column), object)
    given = given if is_frame(given) else as_array(name, given)
    shape = getattr(given, "shape", (len(given),) if is_frame(given) else ())
    people = None
    if len(shape) == 1 or shape[1:] == (1,):
        table = read_table(given, name=name)
        people = people_by_index(table.index, ids, name)
    if people is None and shape not in ((len(ids),), (len(ids), 1)):
        raise InputError(
            f"{name} must be a column name or one value for each of the {len(ids):,} people, "
            f"but has shape {shape}."
        )
    title = table.column(table.about(last := table.columns[-1]).title or last)
    cells, lines = table.cells[title], table.lines
    if people is not None:
        rows = np.argsort(people, kind="stable")[-len(ids) :]  # Those of nobody come first.
        cells, lines = cells.take(rows), lines[rows]
    table = replace(table, cells={role: cells}, lines=lines, traits={})
    _refuse_copy(table, role, str(getattr(given, "name", "")), ids.table, unused)
    return table


def _refuse_copy(
    values: Table, role: str, title: str, nodes: Table | None, unused: Collection[str]
) -> None:
    """A role that is given as the values of a column would leave that column among the features."""
    if nodes is None:
        return
    copies = [name for name, cells in nodes.cells.items() if cells.equals(values.cells[role])]
    for name in (nodes.find(title), *copies):
        if name is not None and name not in unused and not nodes.about(name).is_index:
            raise InputError(
                f"`{role}` is also the column {name!r} of `nodes`. Pass that name, so that the "
                "column stays out of the features."
            )
