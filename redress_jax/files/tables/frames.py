"""Data frames, arrays and lists as Arrow columns of text, numbers, booleans or times."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from redress_jax.common import limits
from redress_jax.errors import InputError
from redress_jax.files.tables.arrays import as_array
from redress_jax.files.tables.layout import RawTable
from redress_jax.files.tables.table import ColumnTraits, is_date, is_text

_COMPOSITE_TYPES = (dict, list, tuple, set, frozenset, np.ndarray, complex)
# Besides floats, text and dates. A column of any other type becomes text.
_KEPT_TYPES = (pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean, pa.types.is_duration)
_LARGEST_EXACT = 2**53  # Up to here, a float holds every whole number.
_NO_TRAITS = ColumnTraits()


class _Column(NamedTuple):
    title: str
    cells: pa.ChunkedArray
    traits: ColumnTraits = _NO_TRAITS


def is_frame(source: Any) -> bool:
    """Whether `source` is a data frame or a series, of pandas, Polars, Arrow or their like."""
    if isinstance(source, pd.DataFrame | pd.Series | pa.RecordBatch):
        return True
    return nw.dependencies.is_into_dataframe(source) or nw.dependencies.is_into_series(source)


def is_default_index(index: pd.Index) -> bool:
    """Whether a pandas index says nothing but the rows' positions."""
    return not any(index.names) and index.equals(pd.RangeIndex(len(index)))


def read_frame(name: str, source: Any) -> RawTable:
    """An index also becomes the first column, if it has a name or a file stored it."""
    index = None
    if isinstance(source, pd.DataFrame | pd.Series):
        frame = source.to_frame() if isinstance(source, pd.Series) else source
        limits.check_shape(name, *frame.shape)
        index = frame.index
        given = _pandas_columns(name, frame)
    elif isinstance(source, pa.Table | pa.RecordBatch):
        given = _arrow_columns(pa.table(source))
    elif nw.dependencies.is_into_series(source):
        series = nw.from_native(source, series_only=True)
        given = _arrow_columns(pa.table({series.name or "0": series.to_arrow()}))
    else:
        given = _arrow_columns(nw.from_native(source, eager_only=True).to_arrow())
    columns = [part for column in given for part in _plain_columns(name, column)]
    if index is None:
        index = _stored_index(columns)
    traits = {place: one.traits for place, one in enumerate(columns) if one.traits != _NO_TRAITS}
    rows = len(columns[0].cells) if columns else 0
    limits.check_shape(name, rows, len(columns))
    return RawTable(
        [column.title.strip() for column in columns],
        [column.cells for column in columns],
        np.arange(rows),
        line_word="row",
        traits=traits,
        index=index,
    )


def _stored_index(columns: list[_Column]) -> pd.Index | None:
    """The pandas index that some of an Arrow table's columns were, if any."""
    levels = [column for column in columns if column.traits.is_index]
    if not levels:
        return None
    names = [level.title or None for level in levels]
    arrays = [level.cells.to_pandas() for level in levels]
    index = pd.MultiIndex.from_arrays(arrays, names=names)
    return index if len(levels) > 1 else index.get_level_values(0)


def read_array(name: str, source: Any) -> RawTable:
    """An array, a SciPy matrix or a list, as a table without a header."""
    array = as_array(name, source)
    if array.ndim not in (1, 2):
        raise InputError(f"{name} must have one or two dimensions, not the shape {array.shape}.")
    limits.check_shape(name, len(array), array[:1].size)
    if array.dtype != object:
        frame = pd.DataFrame(array)
    elif array.ndim == 1 and any(isinstance(row, list | tuple) for row in array):
        raise InputError(f"{name} has rows of different lengths.")
    elif len(array) and isinstance(array[0], dict):
        frame = pd.DataFrame(array.tolist())
    else:  # Objects stay objects, or a missing value would turn large whole numbers into floats.
        frame = pd.DataFrame(array, dtype=object)
    return replace(read_frame(name, frame), header=None, index=None)


def cell_text(cell: Any) -> str:
    """The text of one cell in a column that mixes types."""
    if not isinstance(cell, float | np.floating):
        return "" if cell is None else str(cell)
    if cell.is_integer() and abs(float(cell)) < _LARGEST_EXACT:
        return str(int(cell))
    # 1.234 gets a fourth decimal, so that its point is never taken for a thousands separator.
    return re.sub(r"^-?[1-9]\d{0,2}\.\d{3}$", r"\g<0>0", str(cell))


def as_texts(cells: Iterable[Any]) -> pa.ChunkedArray:
    return pa.chunked_array([[cell_text(cell) for cell in cells]], pa.string())


def _pandas_columns(name: str, frame: pd.DataFrame) -> Iterator[_Column]:
    for level, title in enumerate(frame.index.names):
        if title is not None and title not in frame.columns:
            series = frame.index.get_level_values(level).to_series()
            yield _pandas_column(name, str(title), series, is_index=True)
    for title, series in frame.items():
        yield _pandas_column(name, str(title), series, is_index=False)


def _pandas_column(name: str, title: str, series: pd.Series, *, is_index: bool) -> _Column:
    is_category = isinstance(series.dtype, pd.CategoricalDtype)
    traits = ColumnTraits(is_index=is_index, is_category=is_category)
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    try:
        cells = pa.Array.from_pandas(series)
    except UnicodeError as error:
        raise InputError(f"The column {title!r} of {name} has broken text: {error}.") from error
    except (pa.ArrowException, OverflowError, TypeError):  # The cells are of several types.
        objects = series.astype(object).where(series.notna(), None).tolist()
        column = _Column(title, as_texts(objects), traits)
        composite = [type(one).__name__ for one in objects if isinstance(one, _COMPOSITE_TYPES)]
        return _unusable(name, column, f"{composite[0]} values") if composite else column
    return _Column(title, pa.chunked_array(cells), traits)


def _arrow_columns(table: pa.Table) -> Iterator[_Column]:
    """A table that came from pandas says in its metadata which columns are index or categories."""
    metadata = table.schema.pandas_metadata or {}
    levels = metadata.get("index_columns", [])
    described = metadata.get("columns", [])
    categories = [one["name"] for one in described if one["pandas_type"] == "categorical"]
    for level in levels:
        # A RangeIndex is stored as its bounds, and not as a column.
        if not isinstance(level, dict) or level["name"] in table.column_names:
            continue
        index = pd.RangeIndex(level["start"], level["stop"], level["step"], name=level["name"])
        if len(index) == len(table) and not is_default_index(index):
            title = "" if index.name is None else str(index.name)
            cells = pa.chunked_array([index.values])
            yield _Column(title, cells, ColumnTraits(is_index=True))
    columns = zip(table.column_names, table.columns, strict=True)
    index_first = sorted(columns, key=lambda column: column[0] not in levels)
    for title, cells in index_first:
        is_category = title in categories or pa.types.is_dictionary(cells.type)
        traits = ColumnTraits(is_index=title in levels, is_category=is_category)
        yield _Column("" if title.startswith("__index_level_") else title, cells, traits)


def _plain_columns(name: str, column: _Column) -> list[_Column]:
    """A column as text, numbers, booleans or times. Lists of numbers become several columns."""
    title, cells, traits = column
    if pa.types.is_dictionary(cells.type):
        decoded = [chunk.dictionary_decode() for chunk in cells.chunks]
        cells = pa.chunked_array(decoded, cells.type.value_type)
    if isinstance(cells.type, pa.BaseExtensionType):
        if cells.type.extension_name == "pandas.period":
            traits = replace(traits, period=cells.type.freq)
        cells = _without_extension(cells)

    kind = cells.type
    if pa.types.is_nested(kind):
        return _nested_columns(name, _Column(title, cells, traits))
    if pa.types.is_floating(kind):
        if pa.types.is_float16(kind):
            cells = cells.cast(pa.float32())
        cells = pc.if_else(pc.is_nan(cells), pa.scalar(None, cells.type), cells)
    elif not (is_text(cells) or is_date(cells) or any(is_kind(kind) for is_kind in _KEPT_TYPES)):
        try:
            cells = cells.cast(pa.string())
        except pa.ArrowException:  # such as bytes that are no text
            cells = as_texts(cells.to_pylist())
    return [_Column(title, cells, traits)]


def _without_extension(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Periods become their starts, intervals and UUIDs text, and others what Arrow stores."""
    if cells.type.extension_name == "pandas.period":
        return pa.chunked_array([pa.array(cells.to_pandas().dt.to_timestamp())])
    if cells.type.extension_name in ("pandas.interval", "arrow.uuid"):
        return as_texts(None if pd.isna(cell) else cell for cell in cells.to_pandas())
    return pa.chunked_array([chunk.storage for chunk in cells.chunks], cells.type.storage_type)


def _nested_columns(name: str, column: _Column) -> list[_Column]:
    """Lists of numbers of one length become the columns title_0, title_1 and so on."""
    cells = column.cells
    if _is_dense_vector(cells):
        cells = pc.struct_field(cells, "values")
    problem = _why_no_matrix(cells)
    if problem is not None:
        texts = as_texts(cells.to_pylist())
        return [_unusable(name, column._replace(cells=texts), problem)]
    (width,) = _list_lengths(cells)
    limits.check_shape(name, len(cells), width)
    traits = replace(column.traits, title=column.title.strip())
    found = []
    for place in range(width):
        part = _Column(f"{traits.title}_{place}", pc.list_element(cells, place), traits)
        found += _plain_columns(name, part)
    return found


def _why_no_matrix(cells: pa.ChunkedArray) -> str | None:
    """What a nested column holds, unless that is lists of numbers of one length."""
    kind = cells.type
    if not isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return f"values of the type {kind}"
    if not (pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type)):
        return "lists of other things than numbers"
    lengths = _list_lengths(cells)
    if len(lengths) != 1 or not lengths[0]:
        return "lists that are empty or of different lengths"
    return None


def _list_lengths(cells: pa.ChunkedArray) -> list[int]:
    return pc.list_value_length(cells).unique().drop_null().to_pylist()


def _is_dense_vector(cells: pa.ChunkedArray) -> bool:
    """Spark stores a vector as a record, whose type is 1 if it lists every value."""
    if not pa.types.is_struct(cells.type):
        return False
    fields = [field.name for field in cells.type]
    if fields != ["type", "size", "indices", "values"]:
        return False
    is_dense = pc.equal(pc.struct_field(cells, "type"), 1)
    return bool(pc.all(is_dense).as_py())


def _unusable(name: str, column: _Column, content: str) -> _Column:
    fault = (
        f"The column {column.title!r} of {name} holds {content}. Turn them into numbers or text, "
        "or name the column in `drop`."
    )
    return column._replace(traits=replace(column.traits, fault=fault))
