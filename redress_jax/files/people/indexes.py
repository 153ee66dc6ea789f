"""Whose each row is, by a pandas index or by the first column in which a file stores one.

An index can be read in two ways: as the people's ids, or as the labels of the node table's rows.
A reading fits if it names everybody exactly once. If the readings disagree, or if the index seems
to be meant for something that does not fit, it is refused. Otherwise rows go by order.
"""

from typing import Any

import numpy as np
import pandas as pd

from redress_jax.common.words import fold, listed
from redress_jax.errors import InputError
from redress_jax.files.people.ids import Ids, id_texts, row_index
from redress_jax.files.tables.frames import is_default_index
from redress_jax.files.tables.reading import read_table
from redress_jax.files.tables.table import Table


def people_by_index(table: Table, ids: Ids) -> np.ndarray | None:
    """The person in each row by the table's index, or -1 for nobody. None means: go by order."""
    index = row_index(table)
    if index is None:
        return None
    keys = _as_table(index)
    # Whoever makes a frame gets the index 0, 1, 2 without asking, so that names nobody.
    is_default = table.index is not None and is_default_index(index)

    as_ids = None
    if ids.column is not None and not is_default:
        as_ids = ids.find(keys, "key")
        is_named_as_ids = fold(str(index.name)) == fold(ids.heading)
        if is_named_as_ids:
            return _require_everybody(as_ids, ids, table.name)
    as_rows = _by_row_label(index, ids)

    fits_ids = _has_everybody(as_ids, ids)
    fits_rows = _has_everybody(as_rows, ids)
    reorders_rows = _differ(as_rows, np.arange(len(ids)))
    if fits_ids and fits_rows and _differ(as_ids, as_rows):
        raise InputError(
            f"The index of {table.name} fits both the ids and the node table's rows, in different "
            f"orders. If it holds ids, name it {ids.column!r}. If the rows are in the people's "
            "order, leave the index out."
        )
    if (fits_ids or fits_rows) and reorders_rows:
        _refuse_mere_count(index, ids, table.name)

    if fits_ids:
        return as_ids
    if fits_rows and reorders_rows:
        return as_rows
    if not fits_rows and as_ids is not None and _are_mostly_found(as_ids):
        return _require_everybody(as_ids, ids, table.name)  # It names the ids that are wrong.
    if not is_default:
        _refuse_unused_index(index, id_texts(keys, "key"), ids, table.name, fits_rows)
    return None


def _differ(first: np.ndarray | None, second: np.ndarray | None) -> bool:
    """Whether there are two readings, and they put the people in different orders."""
    if first is None or second is None:
        return False
    return not np.array_equal(first, second)


def _are_mostly_found(people: np.ndarray) -> bool:
    found = np.count_nonzero(people >= 0)
    return bool(2 * found > len(people))


def _refuse_mere_count(index: pd.Index, ids: Ids, name: str) -> None:
    """An index that only counts its rows may be a default one, so it must not reorder them."""
    if counts_rows(index) and len(index) == len(ids):
        raise InputError(
            f"{name} and `nodes` have the same index in different orders. Line them up with "
            "`.loc[nodes.index]`. If the rows are in the same order, leave the index out, or pass "
            "`.to_numpy()`."
        )


def _by_row_label(index: pd.Index, ids: Ids) -> np.ndarray | None:
    """The people, if `index` has the labels of the node table's rows, or their numbers."""
    labels = ids.index
    if labels is not None and index.equals(labels):
        return np.arange(len(ids))

    # Rows without labels of their own go by their numbers, which R counts from 1.
    has_labels = labels is not None and not is_default_index(labels)
    has_every_row = ids.table is not None and len(index) == len(ids)
    numbers = None if has_labels else _row_numbers(index)
    if numbers is not None and has_every_row:
        # Beside a file with neither an index nor ids, shuffled numbers could be anything.
        is_open = labels is None and ids.column is None and not counts_rows(index)
        return None if is_open else numbers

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
    if not pd.api.types.is_integer_dtype(index):
        return None
    first = index.min()
    if first not in (0, 1) or not index.is_unique:
        return None
    numbers = index.to_numpy() - first
    has_no_gap = numbers.max() == len(index) - 1
    return numbers if has_no_gap else None


def counts_rows(index: pd.Index) -> bool:
    """Whether these are 0, 1, 2 or 1, 2, 3 and so on, as numbers or as texts."""
    numbers = pd.to_numeric(index, errors="coerce")
    return numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _as_table(index: pd.Index) -> Table:
    flat = index.map(str) if index.nlevels > 1 else index
    return read_table(pd.DataFrame({"key": flat.array}), name="the index")


def _rows_per_person(people: np.ndarray, ids: Ids) -> np.ndarray:
    return np.bincount(people[people >= 0], minlength=len(ids))


def _has_everybody(people: np.ndarray | None, ids: Ids) -> bool:
    if people is None:
        return False
    counts = _rows_per_person(people, ids)
    return bool((counts == 1).all())


def _require_everybody(people: np.ndarray, ids: Ids, name: str) -> np.ndarray:
    counts = _rows_per_person(people, ids)
    for problem, is_wrong in (("lacks", counts == 0), ("repeats", counts > 1)):
        if is_wrong.any():
            raise InputError(
                f"The index of {name} {problem} the id(s) {listed(ids.values[is_wrong])}. If it "
                "holds no ids, and its rows are in the people's order, pass `.to_numpy()`."
            )
    return people
