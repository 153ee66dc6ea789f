"""Lining up values that have a row index with the people. Order counts only where it cannot lie."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from redress_jax.errors import InputError
from redress_jax.tables.frames import is_plain_numbering
from redress_jax.tables.ids import Ids, id_texts
from redress_jax.tables.reading import read_table
from redress_jax.tables.table import Table, fold, listed


def people_by_index(index: pd.Index | None, ids: Ids, name: str) -> np.ndarray | None:
    """The person of each entry, or -1 for nobody. None if the entries go by order.

    The index may hold the people's ids, or the labels of the node table's own index.
    """
    theirs = ids.index
    if index is None or (is_plain_numbering(index) and theirs is None):
        return None
    is_plain, keys = is_plain_numbering(index), _as_table(index)
    by_id = ids.find(keys, "key") if ids.column and not is_plain else None
    if by_id is not None and fold(str(index.name)) == fold(ids.heading):
        return _complete(by_id, ids, name)
    if theirs is not None and index.equals(theirs):
        return None if is_plain else np.arange(len(ids))
    is_comparable = theirs is not None and theirs.is_unique and theirs.nlevels == index.nlevels
    by_label = theirs.get_indexer(index) if theirs is not None and is_comparable else None
    fitting = [one for one in (by_id, by_label) if one is not None and _has_everybody(one, ids)]
    if len(fitting) == 2 and not np.array_equal(fitting[0], fitting[1]):
        raise InputError(
            f"The index of {name} fits both the ids and the index of `nodes`, in different orders. "
            f"Say which with `.rename_axis({ids.column!r})` or `.loc[nodes.index]`."
        )
    if fitting and is_plain and len(index) == len(ids):
        raise InputError(
            f"{name} and `nodes` have the same index in different orders. Line them up with "
            "`.loc[nodes.index]`, or pass `.to_numpy()` if the rows are in the same order."
        )
    if fitting:
        return fitting[0]
    if is_plain:
        return None
    if by_id is not None and 2 * np.count_nonzero(by_id >= 0) > len(index):
        return _complete(by_id, ids, name)
    if ids.table is not None and (column := _column_holding(keys, ids.table)):
        raise InputError(
            f"The index of {name} holds the column {column!r} of {ids.table.name}. "
            f"Pass `id={column!r}` to match rows by it."
        )
    if _may_go_by_order(index, ids):
        return None
    raise InputError(
        f"The index of {name} ({listed(map(str, index[:3]))}, ...) is neither the people's ids nor "
        "the index of `nodes`. Pass `.to_numpy()` if its rows are in the people's order, or "
        "`.sort_index()` if it holds their row numbers."
    )


def _may_go_by_order(index: pd.Index, ids: Ids) -> bool:
    """So it is after rows were only filtered out, or where there is nothing to compare it with."""
    if ids.index is not None and not is_plain_numbering(ids.index):
        return False
    if pd.api.types.is_integer_dtype(index) and index.is_monotonic_increasing:
        return True
    is_shuffled = index.nlevels == 1 and set(index) == set(range(len(ids)))
    return ids.table is None and not is_shuffled


def _as_table(index: pd.Index) -> Table:
    keys = index.map(str) if index.nlevels > 1 else index
    return read_table(pd.DataFrame({"key": keys.array}), name="the index")


def _has_everybody(people: np.ndarray, ids: Ids) -> bool:
    return bool((np.bincount(people[people >= 0], minlength=len(ids)) == 1).all())


def _complete(people: np.ndarray, ids: Ids, name: str) -> np.ndarray:
    counts = np.bincount(people[people >= 0], minlength=len(ids))
    for problem, is_wrong in (("lacks", counts == 0), ("repeats", counts > 1)):
        if is_wrong.any():
            raise InputError(
                f"The index of {name} {problem} the id(s) {listed(ids.values[is_wrong])}. If it "
                "holds no ids, and its rows are in the people's order, pass `.to_numpy()`."
            )
    return people


def _column_holding(keys: Table, table: Table) -> str | None:
    """A column that has the same values as `keys`, in another order."""
    texts: pa.Array = id_texts(keys, "key").combine_chunks()
    for column, cells in table.cells.items():
        if pa.types.is_floating(cells.type):
            continue
        theirs = table.text(column)
        if theirs.equals(pa.chunked_array([texts])):
            return None
        if pc.all(pc.is_in(texts, theirs)).as_py() and len(pc.unique(theirs)) == len(texts):
            return column
    return None
