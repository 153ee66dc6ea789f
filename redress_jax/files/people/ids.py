"""Who is who: the people's ids, and lining up the rows of other sources with those people.

Rows are joined by an id column, or else by a pandas index. They go by order only where nothing
speaks against it, because a wrong match would look like unfairness.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from redress_jax.errors import InputError
from redress_jax.files.tables.frames import as_array, cell_text, is_default_index, is_frame
from redress_jax.files.tables.parsing import parse_numbers
from redress_jax.files.tables.reading import TableLike, read_table
from redress_jax.files.tables.table import Table, factorize, is_text, is_unnamed, matching, to_mask
from redress_jax.files.tables.writing import escape_formulas
from redress_jax.words import fold, listed

_WHOLE = r"^\d+(\.0)?$"


@dataclass(frozen=True, eq=False)
class Ids:
    """One text per person. With no `column`, they are the row numbers from 0."""

    texts: pa.Array
    column: str | None = None
    origin: str | None = None  # what they were read from, if not a node table
    # The node table and its row index, for lining up values that have an index of their own.
    table: Table | None = field(default=None, repr=False)
    index: pd.Index | None = field(default=None, repr=False)

    @classmethod
    def row_numbers(cls, count: int) -> "Ids":
        return cls(pa.array(np.arange(count)).cast(pa.string()))

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def values(self) -> np.ndarray:
        """The ids as an array of `str`. It is built on each access."""
        return self.texts.to_numpy(zero_copy_only=False)

    @property
    def heading(self) -> str:
        """The name of the id column in files that we write."""
        return self.column or "id"

    @property
    def has_own_index(self) -> bool:
        """Whether the node table has an index that is more than its rows' positions."""
        return self.index is not None and not is_default_index(self.index)

    def find(self, table: Table, column: str) -> np.ndarray:
        """The person that each cell names, or -1."""
        if self.column is None:
            numbers = parse_numbers(table, column).values
            valid = (numbers >= 0) & (numbers < len(self)) & (numbers == np.floor(numbers))
            return np.where(valid, numbers, -1).astype(np.int64)
        cells = id_texts(table, column)
        found = _positions(cells, self.texts)
        if (found >= 0).all() or not matching(cells, "'").any():
            return found
        # This may be a file of our own, where ids that look like formulas have apostrophes.
        # Reading it has also turned carriage returns into line feeds.
        texts = pc.replace_substring_regex(self.texts, r"\r\n?", "\n").to_pylist()
        spellings = (pa.array(escape_formulas(texts, again=again)) for again in (True, False))
        candidates = [found, *(_positions(cells, spelling) for spelling in spellings)]
        best = min(candidates, key=lambda people: (people < 0).sum())
        return np.where(best < 0, found, best)

    def locate(self, table: Table, column: str) -> np.ndarray:
        """The person that each cell names. An unknown id is refused."""
        found = self.find(table, column)
        if self.column is None and self.table is not None and (key := _key(self.table, found)):
            raise InputError(
                f"{table.name} may name people by their row or by the column {key!r} of "
                f"{self.table.name}. Pass `id={key!r}`, or add a column of row numbers from 0 and "
                "pass that."
            )
        origin = self.origin or f"the node table's column {self.column!r}"
        problem = (
            f"is not a row number from 0 to {len(self) - 1}. "
            "If the node table has a column of ids, name it with `id`."
            if self.column is None
            else f"is not an id in {origin}. "
            f"Ids must be typed the same way, such as {self.texts[0].as_py()!r}. If this person is "
            "missing there, add them or remove their rows here."
        )
        table.refuse(column, found < 0, problem)
        return found


def _key(nodes: Table, rows: np.ndarray) -> str | None:
    """A column of different whole numbers that has all of `rows`, and is not the row numbers."""
    for name, cells in nodes.cells.items() if len(rows) and rows.min() >= 0 else ():
        first = cells[:100].cast(pa.string())
        if len(first.unique()) < len(first) or not matching(first.fill_null(""), _WHOLE).all():
            continue
        values = parse_numbers(nodes, name).values
        is_other = pd.Index(values).is_unique and (values != np.arange(len(values))).any()
        if is_other and np.isin(rows, values).all():
            return name
    return None


def read_ids(table: Table, column: str | None = None) -> Ids:
    """The ids in a node table's `column`, or else its row numbers."""
    if column is None:
        return replace(Ids.row_numbers(len(table)), table=table, index=_row_index(table))
    column = table.column(column, "`id`")
    texts = id_texts(table, column)
    table.refuse(column, to_mask(pc.equal(texts, "")), "is not an id. Everybody needs one.")
    people, distinct = factorize(texts)
    _refuse_repeats(table, column, people)
    return Ids(distinct, column, table=table, index=_row_index(table))


def id_texts(table: Table, column: str) -> pa.ChunkedArray:
    """A column as ids. Whole floats, as an array of mixed columns holds, lose their ".0"."""
    cells = table.cells[column]
    if pa.types.is_decimal(cells.type):
        return pc.replace_substring_regex(table.text(column), r"\.0+$", "")
    if pa.types.is_floating(cells.type):
        values = cells.to_numpy()
        inexact = np.abs(values) > 2.0 ** (np.finfo(values.dtype).nmant + 1)
        table.refuse(column, inexact, "is a float too large to be exact. Store ids as text.")
        if (values == np.floor(values)).all():
            return cells.cast(pa.int64()).cast(pa.string())
    return table.text(column)


def _row_index(table: Table) -> pd.Index | None:
    """A frame's index, or the first column without a name in which pandas and R write theirs."""
    if table.index is not None or not is_unnamed(table.columns[0]):
        return table.index
    texts = table.text(table.columns[0])
    are_numbers = matching(texts, r"^(0|[1-9]\d{0,17})$").all()
    return pd.Index((texts.cast(pa.int64()) if are_numbers else texts).to_numpy())


def _refuse_repeats(table: Table, column: str, people: np.ndarray) -> None:
    repeated = pd.Index(people).duplicated()
    first = np.argmax(people == people[repeated.argmax()])
    table.refuse(column, repeated, f"repeats the id of {table.line_word} {table.lines[first]}.")


def _positions(cells: pa.ChunkedArray, known: pa.Array) -> np.ndarray:
    return pc.index_in(cells, value_set=known).fill_null(-1).to_numpy().astype(np.int64)


class Join(NamedTuple):
    people: np.ndarray  # the person in each row
    id_column: str | None = None
    notices: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def join_rows(table: Table, ids: Ids, not_ids: Collection[str]) -> Join:
    """Join a table that has one row for each person. The columns `not_ids` hold other things."""
    if (column := _find_id_column(table, ids, not_ids)) is not None:
        people = ids.locate(table, table.column(column))
        _refuse_repeats(table, column, people)
        if len(people) < len(ids):
            absent = listed(np.delete(ids.values, people))
            raise InputError(f"{table.name} has no row for the id(s) {absent} of the node table.")
        if table.has_header and not is_unnamed(column):
            return Join(people, column)
        return Join(people, column, (f"{table.name}: took the first column for the ids.",))
    if len(table) != len(ids):
        raise InputError(
            f"{table.name} has {len(table):,} rows for {len(ids):,} people. Without a column "
            f"{ids.heading!r}, it needs one row per person, in the node table's order."
            + table.second_header_hint()
        )
    index = _row_index(table) if ids.has_own_index else table.index
    if (by_index := _join_index(index, ids, table.name)) is not None:
        return Join(by_index)
    in_order = np.arange(len(ids))
    if ids.column is None:
        return Join(in_order)
    # Bare numbers can only go by order, but a table with a header may have had ids that we missed.
    remark = (f"There is no column {ids.column!r} in {table.name}: rows went by order.",)
    return Join(in_order, warnings=remark) if table.has_header else Join(in_order, notices=remark)


def _find_id_column(table: Table, ids: Ids, not_ids: Collection[str]) -> str | None:
    """The column that is named like the ids, or else one that names nearly everybody."""
    if table.has_header and (named := table.find(ids.heading) or table.find("id")):
        return named
    if len(table.columns) == 1:
        return None
    for name in table.columns:
        is_index = is_unnamed(name) or table.about(name).is_index
        # Where the node table has an index and no ids, the two indexes are compared instead.
        if name in not_ids or (is_index and ids.has_own_index and ids.column is None):
            continue
        # Numbers are ids only in an index or in the first column, and never in a bare array.
        is_array = not table.has_header and not is_text(table.cells[name])
        may_be_numbers = (is_index or name == table.columns[0]) and not is_array
        if not may_be_numbers and parse_numbers(table, name).is_numeric:
            continue
        found = ids.find(table, name)
        # An unnamed column may only number the rows: pandas counts from 0, and R from 1.
        if is_unnamed(name) and ((found < 0).any() or _counts_rows(table.text(name))):
            continue
        # One or two small numbers may as well be decisions.
        least = 2 if matching(table.text(name)[:3], "^[01]$").all() else 0
        if len(np.unique(found[found >= 0])) > max(0.9 * len(table), least):
            return name
    return None


def _counts_rows(texts: pa.ChunkedArray) -> bool:
    return texts.combine_chunks() == Ids.row_numbers(len(texts)).texts


def with_keys_as_ids(outputs: TableLike, heading: str, index_too: bool) -> TableLike:
    """`outputs` with a dict's keys, or perhaps an unnamed pandas index, as the column `heading`."""
    if isinstance(outputs, Mapping):
        rows = [
            value if isinstance(value, Mapping | pd.Series) else np.atleast_1d(value).tolist()
            for value in outputs.values()
        ]
        frame = pd.DataFrame(rows, pd.Index(map(cell_text, outputs), name=heading))
        return frame.set_axis(["score"], axis=1) if frame.shape[1] == 1 else frame
    if index_too and _has_unnamed_keys(outputs, heading):
        return outputs.rename_axis(heading)
    return outputs


def with_index_as_ids(outputs: TableLike, ids: Ids) -> TableLike:
    """The same once the people are known, when an index counts only if it holds their `ids`."""
    if ids.column is None or not _has_unnamed_keys(outputs, ids.heading):
        return with_keys_as_ids(outputs, ids.heading, index_too=False)
    index = outputs.index
    if index.equals(ids.index) or not index.map(str).isin(ids.values).all():
        return outputs
    _join_index(index, ids, "the outputs")  # This refuses an index that could mean two things.
    return outputs.rename_axis(ids.heading)


def _has_unnamed_keys(outputs: TableLike, heading: str) -> bool:
    """Whether an unnamed pandas index is more than the rows' positions, and no column has ids."""
    return (
        isinstance(outputs, pd.DataFrame | pd.Series)
        and outputs.index.names == [None]
        and not is_default_index(outputs.index)
        and heading not in pd.DataFrame(outputs).columns
    )


def _join_index(index: pd.Index | None, ids: Ids, name: str) -> np.ndarray | None:
    """The person of each entry of a pandas index, or -1 for nobody. None means: go by order.

    The index may hold the people's ids, or the labels of the node table's own index.
    """
    if index is None:
        return None
    is_default = is_default_index(index)
    if is_default and (ids.index is None or index.equals(ids.index)):
        return None
    flat = index.map(str) if index.nlevels > 1 else index
    keys = read_table(pd.DataFrame({"key": flat.array}), name="the index")
    by_id = ids.find(keys, "key") if ids.column and not is_default else None
    if by_id is not None and fold(str(index.name)) == fold(ids.heading):
        return _require_everybody(by_id, ids, name)
    if index.equals(ids.index):
        return np.arange(len(ids))
    by_label = None
    if ids.index is not None and ids.index.is_unique and ids.index.nlevels == index.nlevels:
        by_label = ids.index.get_indexer(index)

    joins = [one for one in (by_id, by_label) if one is not None and (_counts(one, ids) == 1).all()]
    if len(joins) == 2 and not np.array_equal(joins[0], joins[1]):
        raise InputError(
            f"The index of {name} fits both the ids and the index of `nodes`, in different orders. "
            f"Say which with `.rename_axis({ids.column!r})` or `.loc[nodes.index]`."
        )
    if joins and is_default and len(index) == len(ids):
        raise InputError(
            f"{name} and `nodes` have the same index in different orders. Line them up with "
            "`.loc[nodes.index]`, or pass `.to_numpy()` if the rows are in the same order."
        )
    if joins:
        return joins[0]
    if is_default:
        return None
    # An index that mostly holds ids is meant as ids, so name those that are wrong.
    if by_id is not None and 2 * np.count_nonzero(by_id >= 0) > len(index):
        return _require_everybody(by_id, ids, name)
    if ids.table is not None and (column := column_holding(id_texts(keys, "key"), ids.table)):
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


def _counts(people: np.ndarray, ids: Ids) -> np.ndarray:
    return np.bincount(people[people >= 0], minlength=len(ids))


def _require_everybody(people: np.ndarray, ids: Ids, name: str) -> np.ndarray:
    counts = _counts(people, ids)
    for problem, is_wrong in (("lacks", counts == 0), ("repeats", counts > 1)):
        if is_wrong.any():
            raise InputError(
                f"The index of {name} {problem} the id(s) {listed(ids.values[is_wrong])}. If it "
                "holds no ids, and its rows are in the people's order, pass `.to_numpy()`."
            )
    return people


def column_holding(keys: pa.ChunkedArray, table: Table) -> str | None:
    """A column that has the same values as `keys`, in another order."""
    for column, cells in table.cells.items():
        if pa.types.is_floating(cells.type):
            continue
        texts = table.text(column)
        if texts.equals(keys):
            return None
        if to_mask(pc.is_in(keys, texts)).all() and len(texts.unique()) == len(keys):
            return column
    return None


def _may_go_by_order(index: pd.Index, ids: Ids) -> bool:
    if ids.has_own_index:
        return False
    # Rising numbers are what remains of a default index after rows were filtered out.
    if pd.api.types.is_integer_dtype(index) and index.is_monotonic_increasing:
        return True
    # Beside a bare matrix, only shuffled row numbers speak against the order.
    is_shuffled = index.nlevels == 1 and set(index) == set(range(len(ids)))
    return ids.table is None and not is_shuffled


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
        people = _join_index(table.index, ids, name)
    if people is None and shape not in ((len(ids),), (len(ids), 1)):
        raise InputError(
            f"{name} must be a column name or one value for each of the {len(ids):,} people, "
            f"but has shape {shape}."
        )
    last = table.columns[-1]  # Any before it are the index.
    cells, lines = table.cells[table.column(table.about(last).title or last)], table.lines
    if people is not None:
        rows = np.argsort(people, kind="stable")[-len(ids) :]  # Rows of nobody (-1) sort first.
        cells, lines = cells.take(rows), lines[rows]

    # If these are the values of a column, the model would see its own label among the features.
    if (nodes := ids.table) is not None:
        copies = [column for column, other in nodes.cells.items() if other.equals(cells)]
        for column in (nodes.find(str(getattr(given, "name", ""))), *copies):
            if column is not None and column not in unused and not nodes.about(column).is_index:
                raise InputError(
                    f"{name} is also the column {column!r} of `nodes`. Pass that name, so that the "
                    "column stays out of the features."
                )
    return replace(table, cells={role: cells}, lines=lines, traits={})
