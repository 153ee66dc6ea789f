"""Sources whose cells have types: workbooks, Parquet files, data frames and arrays."""

import io
import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from redress_jax.errors import InputError
from redress_jax.tables import limits
from redress_jax.tables.layout import SAMPLE_ROWS, Grid, HeaderTest, split_header, title_notices
from redress_jax.tables.table import find_name, listed, suggest


def read_frame(name: str, frame: pd.DataFrame) -> Grid:
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index()
    limits.check_shape(name, *frame.shape)
    columns = []
    for _, series in frame.items():
        try:
            columns.append(_text_or_numbers(pa.chunked_array([pa.array(series, from_pandas=True)])))
        except (pa.ArrowException, OverflowError, TypeError):
            columns.append(_as_text(series.astype(object).where(series.notna(), None).tolist()))
    header = [str(title).strip() for title in frame.columns]
    return Grid(header, columns, np.arange(len(frame)), "row")


def read_array(name: str, array: Any) -> Grid:
    array = np.asarray(array, dtype=object if isinstance(array, list | tuple) else None)
    if array.ndim not in (1, 2):
        raise InputError(f"{name} must have one or two dimensions, not the shape {array.shape}.")
    limits.check_shape(name, len(array), array[:1].size)
    native = array.astype(array.dtype.newbyteorder("="), copy=False)
    grid = read_frame(name, pd.DataFrame(native.tolist() if array.dtype == object else native))
    grid.header = None
    return grid


def read_npy(path: Path) -> Grid:
    # Mapping the file checks its stated shape against its size without reading it.
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except ValueError as error:
        raise InputError(
            f"{path} is cut off or holds Python objects, which are never unpickled. "
            "Save an array of numbers."
        ) from error
    limits.check_shape(str(path), array.size, 1)
    return read_array(str(path), np.array(array))


def read_parquet(path: Path) -> Grid:
    with pyarrow.parquet.ParquetFile(path) as file:
        about = file.metadata
        limits.check_shape(str(path), about.num_rows, about.num_columns)
        size = sum(about.row_group(index).total_byte_size for index in range(about.num_row_groups))
        limits.check_bytes(str(path), size)
        table = file.read()
    header = ["" if t.startswith("__index_level_") else t.strip() for t in table.column_names]
    columns = [_text_or_numbers(column) for column in table.columns]
    return Grid(header, columns, np.arange(1, len(table) + 1), "row")


def read_workbook(name: str, content: bytes, sheet: str | None, is_header: HeaderTest) -> Grid:
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(f"{name} is an archive, not a table. Use CSV, xlsx or Parquet.")
        limits.check_bytes(name, sum(part.file_size for part in archive.infolist()), workbook=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # openpyxl warns of styles and extensions it drops.
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        rows, width = [], 0
        for row in _choose_sheet(name, book, sheet).iter_rows(values_only=True):
            rows.append(row)
            width = max(width, len(row))
            limits.check_shape(name, len(rows), width)
    sample = [[_cell_text(cell).strip() for cell in row] for row in rows[:SAMPLE_ROWS]]
    header, start, first = split_header(name, sample, is_header)
    columns = [
        _sheet_column([row[index] if index < len(row) else None for row in rows[first:]])
        for index in range(width)
    ]
    lines = np.arange(first, len(rows)) + 1
    return Grid(header, columns, lines, "row", notices=title_notices(name, sample[:start]))


def _choose_sheet(name: str, book: Any, wanted: str | None) -> Any:
    filled = {}
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some programs state them wrongly.
        rows = sheet.iter_rows(values_only=True)
        if sheet.sheet_state == "visible" and any(c is not None for row in rows for c in row):
            filled[sheet.title] = sheet
    if not filled:
        raise InputError(f"{name} is empty.")
    if len(filled) == 1:
        return next(iter(filled.values()))
    if wanted is None:
        raise InputError(f"{name} has the sheets {listed(filled)}. Choose one with `sheet`.")
    if (title := find_name(wanted, filled)) is None:
        raise InputError(f"{name} has no sheet {wanted!r} (`sheet`). {suggest(wanted, filled)}")
    return filled[title]


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    return "" if cell is None else str(cell)


def _sheet_column(cells: Sequence[Any]) -> pa.ChunkedArray:
    """Fractions stay numbers, so that no decimal mark is ever guessed for them."""
    kinds = set(map(type, cells)) - {type(None)}
    if float in kinds and kinds <= {int, float}:
        return pa.chunked_array([[c if c is None else float(c) for c in cells]], pa.float64())
    return _as_text(cells)


def _as_text(cells: Sequence[Any]) -> pa.ChunkedArray:
    return pa.chunked_array([[_cell_text(cell) for cell in cells]], pa.string())


def _text_or_numbers(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_integer(column.type):
        return column
    if pa.types.is_floating(column.type):
        column = column.cast(pa.float32()) if column.type == pa.float16() else column
        return pc.if_else(pc.is_nan(column), None, column)
    if pa.types.is_dictionary(column.type):
        return _text_or_numbers(column.cast(column.type.value_type))
    if not pa.types.is_boolean(column.type):  # Arrow would spell True as "true".
        try:
            return column.cast(pa.string())
        except pa.ArrowException:
            pass
    return _as_text(column.to_pylist())
