"""Whatever holds pairs of people, as a table with a row for each pair."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from redress_jax.errors import InputError
from redress_jax.tables import frames, graph_formats, typed_files
from redress_jax.tables.comments import split_comments
from redress_jax.tables.delimited import read_delimited
from redress_jax.tables.ends import END_NAMES
from redress_jax.tables.graph_formats import PairTable, matrix_pairs
from redress_jax.tables.headers import FirstRow, Row
from redress_jax.tables.ids import Ids
from redress_jax.tables.layout import tidy
from redress_jax.tables.numerals import looks_numeric, parse_numbers
from redress_jax.tables.opening import OpenFile, is_path, opening
from redress_jax.tables.reading import TableLike, read_grid, read_table
from redress_jax.tables.table import ReadOptions, Table, counted, fold, listed

_MOST_COLUMNS_OF_FEW_PAIRS = 8


def read_pairs(
    source: TableLike, ids: Ids | None, options: ReadOptions, name: str, values: list[str]
) -> PairTable:
    """`values` are the names or positions of the other columns that are wanted."""
    # Where a node table names the people, `no_header` is about that.
    options = options if ids is None else replace(options, no_header=False)
    if is_path(source):
        with opening(source) as file:
            return _read_file(file, ids, options, values).noting(*file.notices)
    if graph_formats.is_graph(source):
        return graph_formats.graph_pairs("the graph", source, options)
    if scipy.sparse.issparse(source):
        return matrix_pairs("the matrix", source, ids)
    if type(source).__module__.startswith("networkx"):  # such as graph.edges
        source = list(source)
    if isinstance(source, list | tuple) and _holds_columns(source, values):
        source = _side_by_side(name, source)
    if isinstance(source, Table) or frames.is_frame(source):
        return _list_or_matrix(read_table(source, options, name=name), ids, values)
    array = frames.as_array(name, source)
    return _read_array(name, array, ids, options, values, in_rows=isinstance(source, list | tuple))


def _read_file(
    file: OpenFile, ids: Ids | None, options: ReadOptions, values: list[str]
) -> PairTable:
    name = file.name
    is_header = partial(_is_header, ids=ids, values=values, no_header=options.no_header)
    if file.format in ("GraphML", "GML"):
        return graph_formats.read_graph_file(file, ids, options)
    if file.format == "Matrix Market":
        return graph_formats.market_pairs(name, typed_files.read_matrix_market(file), ids)
    if file.format == "npy":
        return _read_array(name, typed_files.read_npy(file), ids, options, values)
    if file.format != "text":
        table = tidy(name, read_grid(file, options, is_header), options)
        return _list_or_matrix(table, ids, values)

    content, comments = split_comments(file.utf8(options.encoding), ids)
    if comments:
        first = comments[0].decode()[:60]
        file.notices.append(
            f"{name}: skipped {counted(len(comments), 'comment')}, from {first!r} on."
        )
    if graph_formats.has_attributes(content):
        return graph_formats.read_attributed_list(name, content, options)
    grid = read_delimited(name, content, is_header, options, pairs=True)
    del content
    # KONECT states the kind of graph in the first line.
    is_bipartite = any(re.search(rb"(?i)\bbip(artite)?\b", line) for line in comments[:1])
    found = _list_or_matrix(tidy(name, grid, options), ids, values)
    return replace(found, is_bipartite=is_bipartite)


def _is_header(
    row: Row, below: list[Row], *, ids: Ids | None, values: list[str], no_header: bool
) -> FirstRow:
    if no_header:
        return FirstRow(False)
    # pandas's index, then its names for an array's columns; or the corner of a matrix.
    if row[:3] == ["", "0", "1"] or (not row[0] and below and row[1:2] == below[0][:1]):
        return FirstRow(True)
    if any(map(looks_numeric, row)):
        return FirstRow(False)
    names = {fold(cell) for cell in row}
    if names & set(map(fold, values)) or any(names.issuperset(ends) for ends in END_NAMES):
        return FirstRow(True)
    if ids is not None and pc.any(pc.is_in(pa.array(row[:2]), value_set=ids.texts)).as_py():
        return FirstRow(False)
    if any(map(looks_numeric, below[0])) if below else ids is not None:
        return FirstRow(True)
    # Words above words: a header's names are nobody's id.
    # Without a list of ids, names that lack the digits of everything below give it away.
    has_digits = [any(map(str.isdigit, "".join(line[:2]))) for line in (row, *below)]
    is_header = ids is not None or (all(has_digits[1:]) and not has_digits[0])
    return FirstRow(
        is_header,
        f"took the first line, {listed(row)}, for {'a header' if is_header else 'a pair'}. "
        "The header 'source,target' leaves no doubt.",
    )


def _holds_columns(source: list[Any] | tuple[Any, ...], values: list[str]) -> bool:
    """Whether this is (sources, targets), perhaps with weights, and not two or three pairs."""
    if len(source) not in (2, 3) or any(isinstance(part, str | dict) for part in source):
        return False
    if not all(hasattr(part, "__len__") and getattr(part, "ndim", 1) == 1 for part in source):
        return False
    if max(map(len, source)) > 4 or all(map(frames.is_frame, source)):
        return True
    # So few could be pairs with a weight and a time, which are usually tuples in a list.
    if any(isinstance(part, tuple) for part in source):
        return isinstance(source, tuple) and len(source) == 2 < len(source[0]) and not values
    return len(source) == 2 and (isinstance(source, tuple) or (len(source[0]) > 2 and not values))


def _side_by_side(name: str, parts: list[Any] | tuple[Any, ...]) -> pd.DataFrame:
    lengths = [len(part) for part in parts]
    if len(set(lengths)) > 1:
        raise InputError(f"As (sources, targets), {name} needs equal lengths, not {lengths}.")
    columns = [
        part if isinstance(part, pd.Series) else pd.Series(frames.as_array(name, part))
        for part in parts
    ]
    if not all(column.index.equals(columns[0].index) for column in columns):
        raise InputError(f"The parts of {name} have different indexes. Pass one data frame.")
    frame = pd.concat(columns, axis=1, keys=(*graph_formats.ENDS, "weight")[: len(parts)])
    return frame.reset_index(drop=True)


def _read_array(
    name: str,
    array: np.ndarray,
    ids: Ids | None,
    options: ReadOptions,
    values: list[str],
    *,
    in_rows: bool = False,
) -> PairTable:
    if array.ndim == 2 and array.shape[0] == array.shape[1]:
        numbers = np.array(array.tolist()) if array.dtype == object else array
        if numbers.dtype.kind in "biuf" and _is_matrix(numbers, ids, values):
            return matrix_pairs(name, numbers, ids)
    # PyTorch Geometric's edge_index has one column per edge.
    if array.ndim == 2 and array.shape[0] == 2 != array.shape[1] and not in_rows:
        is_few = array.shape[1] <= _MOST_COLUMNS_OF_FEW_PAIRS
        array = array if values and is_few else array.T
    if array.ndim == 2:
        _check_shape(name, *array.shape)
    return _list_or_matrix(read_table(array, options, name=name), ids, values)


def _list_or_matrix(table: Table, ids: Ids | None, values: list[str]) -> PairTable:
    """A table may also be a matrix: with the same labels on both sides, or with none."""
    labels = _labels_of_matrix(table, ids)
    is_bare_square = len(table.columns) == len(table) and all(map(str.isdecimal, table.columns))
    if labels or is_bare_square:
        matrix = np.column_stack([_entries(table, name) for name in labels or table.columns])
        if labels or (not np.isnan(matrix).any() and _is_matrix(matrix, ids, values)):
            named = Ids(pa.array(labels, pa.string()), "id", table.name) if labels else None
            # 0, 1, 2 and so on are pandas's default, unless the people have such ids.
            is_default = labels == list(map(str, range(len(table))))
            if is_default and not (ids and ids.column and set(labels) <= set(ids.values)):
                named = None
            return matrix_pairs(table.name, matrix, ids, named).noting(*table.notices)
    if not table.has_header:
        _check_shape(table.name, len(table), len(table.columns))
    _refuse_rectangle(table)
    return PairTable(table)


def _labels_of_matrix(table: Table, ids: Ids | None) -> list[str]:
    """The rows' labels, if the columns have the same. With only a header, that must hold ids."""
    columns = table.columns
    if not table.has_header or len(table) < 2:
        return []
    if len(columns) == len(table) + 1:
        rows, columns = table.text(columns[0]).to_pylist(), columns[1:]
    elif len(columns) != len(table):
        return []
    elif table.index is not None and not frames.is_plain_numbering(table.index):
        rows = list(map(str, table.index))
    else:
        rows = columns if ids and ids.column and set(columns) <= set(ids.values) else []
    return rows if sorted(rows) == sorted(columns) else []


def _entries(table: Table, column: str) -> np.ndarray:
    cells = table.cells[column]
    is_boolean = pa.types.is_boolean(cells.type)
    return (
        cells.cast(pa.float64()).to_numpy() if is_boolean else parse_numbers(table, column).values
    )


def _is_matrix(square: np.ndarray, ids: Ids | None, values: list[str]) -> bool:
    """Whether a square of numbers is a matrix, and not a few pairs with further columns."""
    size = len(square)
    if size > _MOST_COLUMNS_OF_FEW_PAIRS:
        return True
    if size < 3 or any(map(str.isdecimal, values)):
        return False
    is_symmetric = np.array_equal(square, square.T)
    if size == 3:
        return is_symmetric and (ids is None or len(ids) == 3)
    return is_symmetric or square.max() <= 1 or not square.diagonal().any()


def _check_shape(name: str, rows: int, columns: int) -> None:
    if columns > max(rows, _MOST_COLUMNS_OF_FEW_PAIRS):
        raise _wrong_shape(name, rows, columns)


def _refuse_rectangle(table: Table) -> None:
    """Rows of zeros and ones, such as users by items, would all link the people 0 and 1."""
    columns = table.columns
    if len(columns) > 3 and len(table) > 4 and all(map(str.isdecimal, columns)):
        ends = np.concatenate([_entries(table, name) for name in columns[:2]])
        if np.isin(ends, (0, 1)).all():
            raise _wrong_shape(table.name, len(table), len(columns))


def _wrong_shape(name: str, rows: int, columns: int) -> InputError:
    return InputError(
        f"{name} has the shape ({rows}, {columns}), which is neither a row for each pair nor a "
        "square matrix of the people."
    )
