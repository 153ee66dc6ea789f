"""Edges from adjacency matrices, and from arrays and tables that may be one.

A square of numbers, or a table with the same labels on both sides, is a matrix. Anything else has
a row for each edge. A shape that could be both, or neither, is refused.

`ids` are the people if a node table has named them, and `wanted` are the names or positions of the
columns that the user asked for besides the two ends.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from redress_jax.common import notices
from redress_jax.errors import InputError
from redress_jax.files.edges.edge_table import EDGE_COLUMNS, EdgeTable
from redress_jax.files.people.ids import Ids
from redress_jax.files.tables import arrays, frames, reading
from redress_jax.files.tables.parsing import parse_numbers
from redress_jax.files.tables.reading import OpenFile, read_table
from redress_jax.files.tables.table import EmptyTableError, ReadOptions, Table

# Two ends and a few attributes. A wider array without a header is a matrix or an edge index.
_MAX_EDGE_COLUMNS = 8


def from_matrix(
    name: str, matrix: Any, ids: Ids | None, labels: Ids | None = None, *, has_items: bool = False
) -> EdgeTable:
    """The entries that are not 0. Without `labels`, rows and columns are the people in order."""
    count = matrix.shape[0]
    if ids is not None and labels is None:
        count = len(ids)
    width = matrix.shape[-1] if has_items else count
    if matrix.shape != (count, width):
        raise InputError(
            f"{name} has the shape {matrix.shape}, but a matrix needs a row and a column for each "
            f"of the {count:,} people. For people by items, pass a SciPy matrix and `bipartite`."
        )
    entries = _nonzero_entries(name, matrix)
    ends = list(entries.coords)
    if labels is not None:
        ends = [labels.texts.take(positions) for positions in ends]
    columns = pa.table([*ends, entries.data], EDGE_COLUMNS)
    cells = {title: columns[title] for title in EDGE_COLUMNS}
    table = Table(name, cells, lines=entries.row, line_word="row")
    table.refuse("weight", np.isnan(entries.data), "is not a number. Write 0 for no link.")

    nodes = labels
    if labels is None and ids is None:
        nodes = Ids.row_numbers(count)
    is_binary = bool((entries.data == 1).all())
    return EdgeTable(table, nodes, by_position=labels is None, is_binary_matrix=is_binary)


def _nonzero_entries(name: str, matrix: Any) -> scipy.sparse.coo_array:
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {matrix.dtype}.")
    if matrix.dtype == np.float16:  # SciPy's matrices cannot hold it.
        matrix = matrix.astype(np.float32)
    entries = scipy.sparse.coo_array(matrix, dtype=float, copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    if not entries.nnz:
        raise EmptyTableError(f"{name} holds only zeros.")
    return entries


def from_matrix_market(file: OpenFile, ids: Ids | None) -> EdgeTable:
    """Matrix Market counts from 1. Those numbers are the ids, unless the people have others."""
    matrix = reading.read_matrix_market(file)
    from_one = np.arange(matrix.shape[0]) + 1
    numbers = pa.array(from_one).cast(pa.string())
    if ids is None or pc.all(pc.is_in(numbers, ids.texts)).as_py():
        if ids is not None and numbers != ids.texts:
            notices.note(f"{file.name}: its numbers from 1 are the people's ids.")
        labels = Ids(numbers, column="id", origin=file.name)
        return from_matrix(file.name, matrix, ids, labels)
    notices.note(f"{file.name}: its rows are the people in order.")
    return from_matrix(file.name, matrix, ids)


def from_array(
    name: str, source: Any, ids: Ids | None, options: ReadOptions, wanted: list[str]
) -> EdgeTable:
    """An array or a list: a matrix, a row for each edge, or PyTorch Geometric's edge index."""
    array = arrays.as_array(name, source)
    if array.ndim == 2:
        rows, columns = array.shape
        if rows == columns:
            numbers = np.array(array.tolist()) if array.dtype == object else array
            if numbers.dtype.kind in "biuf" and _is_matrix(name, numbers, wanted):
                return from_matrix(name, numbers, ids)
        elif rows == 2 and not isinstance(source, list | tuple):
            are_two_edges = wanted and columns <= _MAX_EDGE_COLUMNS
            if not are_two_edges:  # It is an edge index.
                array = array.T
        if _is_too_wide(*array.shape):
            raise _shape_error(name, *array.shape)
    return from_table(read_table(array, options, name=name), ids, wanted)


def from_table(table: Table, ids: Ids | None, wanted: list[str]) -> EdgeTable:
    """A table is a list of edges, or a matrix with the same labels on both sides or with none."""
    rows = len(table)
    columns = len(table.columns)
    labels = _matrix_labels(table, ids)
    if labels:
        return _from_labelled_matrix(table, labels, ids)
    is_numbered = all(column.isdecimal() for column in table.columns)
    if is_numbered and rows == columns:
        square = _as_numbers(table, table.columns)
        if not np.isnan(square).any() and _is_matrix(table.name, square, wanted):
            return from_matrix(table.name, square, ids)
    # Read as edges, a rectangle of zeros and ones (users by items) would link only people 0 and 1.
    is_rectangle = False
    if is_numbered and columns > 3 and rows > 4:
        ends = _as_numbers(table, table.columns[:2])
        is_rectangle = bool(np.isin(ends, (0, 1)).all())
    is_too_wide = not table.has_header and _is_too_wide(rows, columns)
    if is_rectangle or is_too_wide:
        raise _shape_error(table.name, rows, columns)
    return EdgeTable(table)


def _from_labelled_matrix(table: Table, labels: list[str], ids: Ids | None) -> EdgeTable:
    # The labels 0, 1, 2 and so on are only pandas's default, unless the people have such ids.
    row_numbers = [str(row) for row in range(len(table))]
    is_default = labels == row_numbers and not _are_ids(labels, ids)
    nodes = None if is_default else Ids(pa.array(labels), "id", table.name)
    matrix = _as_numbers(table, labels)
    return from_matrix(table.name, matrix, ids, nodes)


def _matrix_labels(table: Table, ids: Ids | None) -> list[str]:
    """The rows' labels, if the columns have the same. With only a header, that must hold ids."""
    columns = table.columns
    if not table.has_header or len(table) < 2:
        return []
    if len(columns) == len(table) + 1:  # The first column may hold the labels.
        rows = table.text(columns[0]).to_pylist()
        columns = columns[1:]
    elif len(columns) != len(table):
        return []
    elif table.index is not None and not frames.is_default_index(table.index):
        rows = [str(label) for label in table.index]
    else:
        rows = columns if _are_ids(columns, ids) else []
    return rows if sorted(rows) == sorted(columns) else []


def _are_ids(labels: list[str], ids: Ids | None) -> bool:
    if ids is None or ids.column is None:
        return False
    return set(labels) <= set(ids.values)


def _as_numbers(table: Table, columns: list[str]) -> np.ndarray:
    def entries(column: str) -> np.ndarray:
        cells = table.cells[column]
        if pa.types.is_boolean(cells.type):
            return cells.cast(pa.float64()).to_numpy()
        return parse_numbers(table, column).values

    return np.column_stack([entries(column) for column in columns])


def _is_matrix(name: str, square: np.ndarray, wanted: list[str]) -> bool:
    """Whether a square of numbers is a matrix, and not a few edges with further columns."""
    wants_position = any(column.isdecimal() for column in wanted)
    if len(square) < 3 or (wants_position and len(square) <= _MAX_EDGE_COLUMNS):
        return False
    if len(square) == 3 and np.array_equal(square, square.T):
        raise InputError(
            f"{name} could be a matrix of three people, or three pairs with a value each. Pass a "
            "SciPy matrix, or a table with the columns 'source' and 'target'."
        )
    return len(square) > 3


def _is_too_wide(rows: int, columns: int) -> bool:
    return columns > max(rows, _MAX_EDGE_COLUMNS)


def _shape_error(name: str, rows: int, columns: int) -> InputError:
    return InputError(
        f"{name} has the shape ({rows}, {columns}), which is neither a row for each pair nor a "
        "square matrix of the people."
    )
