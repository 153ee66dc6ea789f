"""Whose each row is, in a table of outputs or in labels that are given as values.

A wrong match gives everybody somebody else's score, and nothing later would show it. So there are
only three ways, and any doubt between them is refused:

1. By the column that has the name of the ids, or that the user names.
2. By an index that holds the ids, or the labels of the node table's own index (`indexes.py`).
3. By order, if nothing else in the table could say who is who.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from redress_jax.common import notices
from redress_jax.common.words import fold, listed
from redress_jax.errors import InputError
from redress_jax.files.people.ids import Ids, could_be_key, id_texts, refuse_repeats
from redress_jax.files.people.indexes import counts_rows, people_by_index
from redress_jax.files.tables.arrays import as_array
from redress_jax.files.tables.frames import is_frame
from redress_jax.files.tables.reading import read_table
from redress_jax.files.tables.table import Table, is_unnamed


class Match(NamedTuple):
    people: np.ndarray  # the person in each row
    id_column: str | None = None


def match_rows(table: Table, ids: Ids, key: str | None, no_keys: Collection[str]) -> Match:
    """Match a table with a row for each person. The columns `no_keys` are known to hold no ids."""
    key = key_column(table, ids.heading, key)
    if key is not None:
        return Match(_by_column(table, key, ids), key)
    _refuse_unused_key(table, ids, no_keys)
    if len(table) != len(ids):
        hint = table.second_header_hint()
        raise InputError(
            f"{table.name} has {len(table):,} rows for {len(ids):,} people. Without a column "
            f"{ids.heading!r}, it needs a header and one row per person, in the node table's "
            f"order.{hint}"
        )
    people = people_by_index(table, ids)
    if people is not None:
        return Match(people)
    _refuse_other_order(table, ids)
    if ids.column is not None:
        tell = notices.warn if table.has_header else notices.note
        tell(f"There is no column {ids.column!r} in {table.name}: rows went by order.")
    return Match(np.arange(len(ids)))


def key_column(table: Table, heading: str, stated: str | None) -> str | None:
    """The column that the user `stated`, or else that of the ids' `heading`, if there is one."""
    if stated is not None:
        return table.column_at(stated, "`output_id`")
    found = table.find(heading) if table.has_header else None
    return None if found is None else table.column(found)


def _by_column(table: Table, key: str, ids: Ids) -> np.ndarray:
    people = ids.locate(table, key)
    refuse_repeats(table, key, people)
    if len(people) < len(ids):
        absent = listed(np.delete(ids.values, people))
        raise InputError(f"{table.name} has no row for the id(s) {absent} of the node table.")
    return people


def _refuse_unused_key(table: Table, ids: Ids, no_keys: Collection[str]) -> None:
    keys = [
        column
        for column in table.columns
        if column not in no_keys
        and not _is_index(table, column, ids)
        and could_be_key(table, column)
    ]
    # A key that the node table has in the same order proves that the order is right.
    if not keys or any(_is_shared(table, key, ids) for key in keys):
        return
    for key in keys:
        theirs = ids.column_holding(id_texts(table, key))
        if theirs is not None and ids.column is None:
            also = "" if fold(key) == fold(theirs) else f" and `output_id={key!r}`"
            raise InputError(
                f"The column {key!r} of {table.name} may hold ids, as the node table's column "
                f"{theirs!r} does. To match rows by it, pass `id={theirs!r}`{also}."
            )
    raise InputError(
        f"{table.name} has no column {ids.heading!r}, but {listed(keys)} could say whose each row "
        "is. If one holds the same ids, name it with `output_id`. If the rows are in the "
        "people's order, remove such columns, or name them in `output_columns` if they are outputs."
    )


def _refuse_other_order(table: Table, ids: Ids) -> None:
    """A shared column with the same values in another order shows that the rows differ."""
    if ids.table is None or not (table.has_header and ids.table.has_header):
        return
    for column in table.columns:
        theirs = ids.table.find(column)
        if theirs is None or is_unnamed(column) or table.about(column).fault:
            continue
        own_texts = id_texts(table, column)
        their_texts = id_texts(ids.table, theirs)
        if own_texts.equals(their_texts):
            continue
        if own_texts.sort().equals(their_texts.sort()):
            raise InputError(
                f"The column {column!r} has the same values in {table.name} and in the node table, "
                "but in another order. So their rows are not the same people. Give both a column "
                "of ids and pass it to `id`, or sort them alike."
            )


def _is_index(table: Table, column: str, ids: Ids) -> bool:
    """Whether a column is an index without a name, or with that of the node table's index."""
    if is_unnamed(column):
        return column == table.columns[0] or table.about(column).is_index
    return table.about(column).is_index and ids.index is not None and column in ids.index.names


def _is_shared(table: Table, column: str, ids: Ids) -> bool:
    """Whether the node table has this column too, with the same keys in the same order."""
    if ids.table is None or not table.has_header:
        return False
    theirs = ids.table.find(column)
    if theirs is None:
        return False
    texts = id_texts(table, column)
    if not texts.equals(id_texts(ids.table, theirs)):
        return False
    # Two files can both number their rows, each in an order of its own.
    return not counts_rows(pd.Index(texts.to_numpy()))


def role_table(given: Any, role: str, ids: Ids, unused: Collection[str]) -> Table:
    """A label, group or split that is `given` as values, as the column `role` in people's order.

    `unused` are the node table's columns that stay out of the features.
    """
    name = f"`{role}`"
    if isinstance(given, Mapping):
        keys = pd.Index(given.keys(), name=ids.column)
        given = pd.Series(given.values(), index=keys, dtype=object)
    if not is_frame(given):
        given = as_array(name, given)
    shape = given.shape if hasattr(given, "shape") else (len(given),)
    people = None
    is_one_column = len(shape) == 1 or shape[1:] == (1,)
    if is_one_column:
        table = read_table(given, name=name)
        people = people_by_index(table, ids)
    has_everybody = is_one_column and shape[0] == len(ids)
    if people is None and not has_everybody:
        raise InputError(
            f"{name} must be a column name or one value for each of the {len(ids):,} people, "
            f"but has shape {shape}."
        )
    last = table.columns[-1]  # Any before it are the index.
    column = table.column(table.about(last).title or last)
    if people is not None:
        order = np.argsort(people, kind="stable")
        table = table.take(order[-len(ids) :])  # Rows of nobody (-1) sort first.
    _refuse_copy_of_column(given, table.cells[column], name, ids.table, unused)
    traits = {role: table.about(column)}
    return replace(table, cells={role: table.cells[column]}, traits=traits)


def _refuse_copy_of_column(
    given: Any, cells: Any, name: str, nodes: Table | None, unused: Collection[str]
) -> None:
    """If these are the values of a column, a model would see its own label among the features."""
    if nodes is None:
        return
    namesake = nodes.find(str(getattr(given, "name", "")))
    equals = [column for column, other in nodes.cells.items() if other.equals(cells)]
    for column in (namesake, *equals):
        if column is not None and column not in unused and not nodes.about(column).is_index:
            raise InputError(
                f"{name} is also the column {column!r} of `nodes`. Pass that name, so that the "
                "column stays out of the features."
            )
