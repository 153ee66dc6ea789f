"""Whose each row is, in a table of outputs or in labels that are given as values.

A wrong match gives everybody somebody else's score, and nothing later would show it. So there are
only three ways, and any doubt between them is refused:

1. By the column that has the name of the ids, or that the user names.
2. By an index that holds the ids, or the labels of the node table's own index.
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
from redress_jax.files.people.ids import Ids, could_be_key, id_texts, refuse_repeats, row_index
from redress_jax.files.tables.arrays import as_array
from redress_jax.files.tables.frames import is_default_index, is_frame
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
    people = _by_index(table, ids)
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
        if not own_texts.equals(their_texts) and own_texts.sort().equals(their_texts.sort()):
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
    theirs = ids.table.find(column) if ids.table is not None and table.has_header else None
    if ids.table is None or theirs is None:
        return False
    # Two files can both number their rows, each in an order of its own.
    texts = id_texts(table, column)
    return texts.equals(id_texts(ids.table, theirs)) and not _counts_rows(
        pd.Index(texts.to_numpy())
    )


def _by_index(table: Table, ids: Ids) -> np.ndarray | None:
    """The person in each row by the table's index, or -1 for nobody. None means: go by order."""
    index = row_index(table)
    if index is None:
        return None
    # Whoever makes a frame gets the index 0, 1, 2 without asking, so that names nobody.
    is_default = table.index is not None and is_default_index(index)
    keys = _as_table(index)
    by_id = None
    if ids.column is not None and not is_default:
        by_id = ids.find(keys, "key")
    if by_id is not None and fold(str(index.name)) == fold(ids.heading):
        return _require_everybody(by_id, ids, table.name)
    by_row = _by_row_label(index, ids)

    readings = [each for each in (by_id, by_row) if each is not None and _has_everybody(each, ids)]
    if len(readings) == 2 and not np.array_equal(readings[0], readings[1]):
        raise InputError(
            f"The index of {table.name} fits both the ids and the node table's rows, in different "
            f"orders. If it holds ids, name it {ids.column!r}. If the rows are in the people's "
            "order, leave the index out."
        )
    is_reordered = by_row is not None and not np.array_equal(by_row, np.arange(len(ids)))
    # A file that was saved from such a frame counts its rows too, and says no more by it.
    if readings and is_reordered and _counts_rows(index) and len(index) == len(ids):
        raise InputError(
            f"{table.name} and `nodes` have the same index in different orders. Line them up with "
            "`.loc[nodes.index]`. If the rows are in the same order, leave the index out, or pass "
            "`.to_numpy()`."
        )
    if readings and (readings[0] is by_id or is_reordered):
        return readings[0]
    if by_id is not None and 2 * np.count_nonzero(by_id >= 0) > len(index) and not readings:
        return _require_everybody(by_id, ids, table.name)  # It names the ids that are wrong.
    if not is_default:
        _refuse_unused_index(index, id_texts(keys, "key"), ids, table.name, bool(readings))
    return None


def _by_row_label(index: pd.Index, ids: Ids) -> np.ndarray | None:
    """The people, if `index` has the labels of the node table's rows, or their numbers."""
    labels = ids.index
    if labels is not None and index.equals(labels):
        return np.arange(len(ids))
    if labels is None or is_default_index(labels):
        numbers = _row_numbers(index)
        # Numbers from 1, as R has them, count the rows just as well.
        if numbers is not None and len(index) == len(ids) and ids.table is not None:
            is_known = labels is not None or ids.column is not None or _counts_rows(index)
            return numbers if is_known else None
    if labels is None or not labels.is_unique or labels.nlevels != index.nlevels:
        return None
    return labels.get_indexer(index)


def _refuse_unused_index(index: pd.Index, keys: Any, ids: Ids, name: str, fits_rows: bool) -> None:
    """Rows go by order only if their index cannot be meant for anything else."""
    if ids.index is not None and index.equals(ids.index):
        return
    column = ids.column_holding(keys)
    if column is not None and ids.table and not keys.equals(id_texts(ids.table, column)):
        raise InputError(
            f"The index of {name} could be the node table's column {column!r}. Pass "
            f"`id={column!r}` to match rows by it, or else leave the index out."
        )
    has_labels = ids.index is not None and not is_default_index(ids.index)
    # Rising numbers are what remains of a default index after rows were filtered out.
    is_filtered = pd.api.types.is_integer_dtype(index) and index.is_monotonic_increasing
    # A matrix has no keys, so beside it only shuffled row numbers speak against the order.
    has_no_use = ids.table is None and _row_numbers(index) is None
    if fits_rows or (not has_labels and (is_filtered or has_no_use)):
        return
    raise InputError(
        f"The index of {name} ({listed(map(str, index[:3]))}, ...) is neither the people's ids nor "
        "the index of `nodes`. Pass `.to_numpy()` if its rows are in the people's order, or "
        "`.sort_index()` if it holds their row numbers."
    )


def _row_numbers(index: pd.Index) -> np.ndarray | None:
    """The index counted from 0, if it is the numbers from 0 or from 1 in any order."""
    if not pd.api.types.is_integer_dtype(index) or index.min() not in (0, 1):
        return None
    numbers = index.to_numpy() - index.min()
    return numbers if index.is_unique and numbers.max() == len(index) - 1 else None


def _counts_rows(index: pd.Index) -> bool:
    """Whether these are 0, 1, 2 or 1, 2, 3 and so on, as numbers or as texts."""
    numbers = pd.to_numeric(index, errors="coerce")
    return numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _as_table(index: pd.Index) -> Table:
    flat = index.map(str) if index.nlevels > 1 else index
    return read_table(pd.DataFrame({"key": flat.array}), name="the index")


def _rows_per_person(people: np.ndarray, ids: Ids) -> np.ndarray:
    return np.bincount(people[people >= 0], minlength=len(ids))


def _has_everybody(people: np.ndarray, ids: Ids) -> bool:
    return bool((_rows_per_person(people, ids) == 1).all())


def _require_everybody(people: np.ndarray, ids: Ids, name: str) -> np.ndarray:
    counts = _rows_per_person(people, ids)
    for problem, is_wrong in (("lacks", counts == 0), ("repeats", counts > 1)):
        if is_wrong.any():
            raise InputError(
                f"The index of {name} {problem} the id(s) {listed(ids.values[is_wrong])}. If it "
                "holds no ids, and its rows are in the people's order, pass `.to_numpy()`."
            )
    return people


def role_table(given: Any, role: str, ids: Ids, unused: Collection[str]) -> Table:
    """A label, group or split that is `given` as values, as the column `role` in people's order.

    `unused` are the node table's columns that stay out of the features.
    """
    name = f"`{role}`"
    if isinstance(given, Mapping):
        given = pd.Series(given.values(), pd.Index(given.keys(), name=ids.column), object)
    if not is_frame(given):
        given = as_array(name, given)
    shape = given.shape if hasattr(given, "shape") else (len(given),)
    people = None
    if len(shape) == 1 or shape[1:] == (1,):
        table = read_table(given, name=name)
        people = _by_index(table, ids)
    if people is None and shape not in ((len(ids),), (len(ids), 1)):
        raise InputError(
            f"{name} must be a column name or one value for each of the {len(ids):,} people, "
            f"but has shape {shape}."
        )
    last = table.columns[-1]  # Any before it are the index.
    column = table.column(table.about(last).title or last)
    if people is not None:
        rows = np.argsort(people, kind="stable")[-len(ids) :]  # Rows of nobody (-1) sort first.
        table = table.take(rows)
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
