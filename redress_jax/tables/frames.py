"""Data frames and arrays as columns. Every frame comes in through Narwhals, as Arrow columns."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from redress_jax.errors import InputError
from redress_jax.tables import limits
from redress_jax.tables.layout import Grid
from redress_jax.tables.table import ColumnTraits, is_date

_CONTAINERS = (dict, list, tuple, set, frozenset, np.ndarray, complex)


class _Column(NamedTuple):
    title: str
    cells: pa.ChunkedArray
    traits: ColumnTraits = ColumnTraits()


def is_frame(source: Any) -> bool:
    """Whether `source` is a data frame or a series, of pandas, Polars, Arrow or their like."""
    is_known = nw.dependencies.is_into_dataframe(source) or nw.dependencies.is_into_series(source)
    return is_known or isinstance(source, pa.RecordBatch)


def is_plain_numbering(index: pd.Index) -> bool:
    """Whether a pandas index says nothing but the rows' positions."""
    return not any(index.names) and index.equals(pd.RangeIndex(len(index)))


def read_frame(name: str, source: Any) -> Grid:
    """An index comes first, if it has a name or a file stored it."""
    index = None
    if isinstance(source, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(source)
        limits.check_shape(name, *frame.shape)
        index, given = frame.index, _pandas_columns(name, frame)
    elif isinstance(source, pa.Table | pa.RecordBatch):
        given = _arrow_columns(pa.table(source))
    elif nw.dependencies.is_into_series(source):
        series = nw.from_native(source, series_only=True)
        given = iter([_Column(series.name or "0", _chunked(series.to_arrow()))])
    else:
        given = _arrow_columns(nw.from_native(source, eager_only=True).to_arrow())
    columns = [part for column in given for part in _plain_columns(name, column)]
    if index is None and (levels := [one for one in columns if one.traits.is_index]):
        names = [level.title or None for level in levels]
        index = pd.MultiIndex.from_arrays([one.cells.to_pandas() for one in levels], names=names)
        index = index if len(levels) > 1 else index.get_level_values(0)
    rows = len(columns[0].cells) if columns else 0
    limits.check_shape(name, rows, len(columns))
    return Grid(
        [column.title.strip() for column in columns],
        [column.cells for column in columns],
        np.arange(rows),
        "row",
        traits={i: one.traits for i, one in enumerate(columns) if one.traits != ColumnTraits()},
        index=index,
    )


def as_array(name: str, source: Any) -> np.ndarray:
    """An array, a list or what offers itself as an array. NumPy would try anything else too."""
    kind = type(source)
    if isinstance(source, list | tuple | range):
        source, dtype = list(map(_as_python, source)), object
    elif hasattr(kind, "__array__") and not nw.dependencies.is_into_lazyframe(source):
        dtype = None
    else:
        fix = "Pass a path, a data frame, an array or a SciPy matrix."
        fix = "Collect its rows first." if nw.dependencies.is_into_lazyframe(source) else fix
        library = kind.__module__.partition(".")[0].removeprefix("builtins")
        raise InputError(f"Cannot read a {f'{library} {kind.__name__}'.strip()} as {name}. {fix}")
    if np.ma.is_masked(source):
        source = np.where(source.mask, np.nan if source.dtype.kind == "f" else None, source.data)
    try:
        array = np.asarray(source, dtype=dtype)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot read {name} as an array: {error}") from error
    # JAX's bfloat16 and its like are no types of NumPy's own.
    is_short_float = array.dtype.kind == "V" and "float" in array.dtype.name
    return array.astype(np.float32 if is_short_float else array.dtype.newbyteorder("="), copy=False)


def read_array(name: str, source: Any) -> Grid:
    if scipy.sparse.issparse(source):
        limits.check_shape(name, source.shape[0], source.shape[-1] if source.ndim > 1 else 1)
        source = source.toarray()
    array = as_array(name, source)
    if array.ndim not in (1, 2):
        raise InputError(f"{name} must have one or two dimensions, not the shape {array.shape}.")
    limits.check_shape(name, len(array), array[:1].size)
    if array.dtype == object and array.ndim == 1 and _is_ragged(array):
        raise InputError(f"{name} has rows of different lengths.")
    # Objects stay objects, or a missing value would turn large whole numbers into floats.
    frame = pd.DataFrame(array, dtype=object if array.dtype == object else None)
    if array.dtype == object and len(array) and isinstance(array[0], dict):
        frame = pd.DataFrame(array.tolist())
    return replace(read_frame(name, frame), header=None, index=None)


def cell_text(cell: Any) -> str:
    """One cell of a column that mixes types."""
    if not isinstance(cell, float | np.floating):
        return "" if cell is None else str(cell)
    if cell.is_integer() and abs(float(cell)) < 2**53:
        return str(int(cell))
    # A fourth decimal keeps the number 1.234 from ever passing for the text of 1234.
    return re.sub(r"^-?[1-9]\d{0,2}\.\d{3}$", r"\g<0>0", str(cell))


def as_texts(cells: Sequence[Any]) -> pa.ChunkedArray:
    return pa.chunked_array([[cell_text(cell) for cell in cells]], pa.string())


def register_pandas_types() -> None:
    """Arrow learns of periods and intervals when pandas first hands it one."""
    pa.array(pd.array([], dtype="period[D]"))


def _as_python(item: Any) -> Any:
    """An item of a list may itself be an array, of any library and of any dimension."""
    is_array = hasattr(item, "__array__") and not isinstance(item, np.generic)
    return np.asarray(item).tolist() if is_array else item


def _is_ragged(rows: np.ndarray) -> bool:
    """NumPy makes one dimension of rows that differ in length."""
    return any(isinstance(row, list | tuple) for row in rows)


def _pandas_columns(name: str, frame: pd.DataFrame) -> Iterator[_Column]:
    levels = [
        (title, frame.index.get_level_values(level).to_series(), ColumnTraits(is_index=True))
        for level, title in enumerate(frame.index.names)
        if title is not None and title not in frame.columns
    ]
    others = [(title, series, ColumnTraits()) for title, series in frame.items()]
    for title, series, traits in levels + others:
        if isinstance(series.dtype, pd.SparseDtype):
            series = series.sparse.to_dense()
        try:
            cells = _chunked(nw.from_native(series, series_only=True).to_arrow())
        except UnicodeError as error:
            raise InputError(f"The column {title!r} of {name} has broken text: {error}.") from error
        except (pa.ArrowException, OverflowError, TypeError):  # Arrow has one type per column.
            values = series.astype(object).where(series.notna(), None).tolist()
            cells = as_texts(values)
            if odd := [type(value) for value in values if isinstance(value, _CONTAINERS)]:
                traits = _faulty(name, _Column(str(title), cells), f"{odd[0].__name__} values")
        is_category = isinstance(series.dtype, pd.CategoricalDtype)
        yield _Column(str(title), cells, replace(traits, is_category=is_category))


def _arrow_columns(table: pa.Table) -> Iterator[_Column]:
    """With the index and the categories that pandas notes beside a table."""
    noted = table.schema.pandas_metadata or {}
    levels = noted.get("index_columns", [])
    categories = [c["name"] for c in noted.get("columns", []) if c["pandas_type"] == "categorical"]
    for level in levels:
        if isinstance(level, dict) and level["name"] not in table.column_names:
            index = pd.RangeIndex(level["start"], level["stop"], level["step"], name=level["name"])
            if len(index) == len(table) and not is_plain_numbering(index):
                title = "" if index.name is None else str(index.name)
                yield _Column(title, pa.chunked_array([index.values]), ColumnTraits(is_index=True))
    columns = zip(table.column_names, table.columns, strict=True)
    for title, cells in sorted(columns, key=lambda column: column[0] not in levels):
        is_category = title in categories or pa.types.is_dictionary(cells.type)
        traits = ColumnTraits(is_index=title in levels, is_category=is_category)
        yield _Column("" if title.startswith("__index_level_") else title, cells, traits)


def _plain_columns(name: str, column: _Column) -> list[_Column]:
    """A column as text, numbers, booleans or times. Lists of numbers become a column each."""
    cells, types = column.cells, pa.types
    kind = cells.type
    if types.is_dictionary(kind):
        decoded = [chunk.dictionary_decode() for chunk in cells.chunks]
        return _plain_columns(
            name, column._replace(cells=pa.chunked_array(decoded, kind.value_type))
        )
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name == "pandas.period":
            column = column._replace(traits=replace(column.traits, period=kind.freq))
        return _plain_columns(name, column._replace(cells=_without_extension(cells)))
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return _list_columns(name, column)
    if types.is_floating(kind):
        cells = cells.cast(pa.float32()) if kind == pa.float16() else cells
        return [column._replace(cells=pc.if_else(pc.is_nan(cells), None, cells))]
    kept = (types.is_integer, types.is_decimal, types.is_boolean, types.is_duration)
    if is_date(cells) or any(is_kept(kind) for is_kept in kept):
        return [column]
    if types.is_nested(kind):
        return [_unusable(name, column, f"values of the type {kind}")]
    try:
        return [column._replace(cells=cells.cast(pa.string()))]
    except pa.ArrowException:  # such as bytes that are no text
        return [column._replace(cells=as_texts(cells.to_pylist()))]


def _without_extension(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if cells.type.extension_name == "pandas.period":
        return _chunked(pa.array(cells.to_pandas().dt.to_timestamp()))
    if cells.type.extension_name in ("pandas.interval", "arrow.uuid"):
        return as_texts([None if pd.isna(cell) else cell for cell in cells.to_pandas()])
    return pa.chunked_array([chunk.storage for chunk in cells.chunks], cells.type.storage_type)


def _list_columns(name: str, column: _Column) -> list[_Column]:
    cells = column.cells
    lengths = pc.unique(pc.list_value_length(cells)).drop_null().to_pylist()
    item = cells.type.value_type
    if not (pa.types.is_floating(item) or pa.types.is_integer(item)):
        return [_unusable(name, column, "lists of other things than numbers")]
    if len(lengths) != 1 or not lengths[0]:
        return [_unusable(name, column, "lists that are empty or of different lengths")]
    limits.check_shape(name, len(cells), lengths[0])
    traits = replace(column.traits, title=column.title.strip())
    parts = (
        _Column(f"{traits.title}_{place}", pc.list_element(cells, place), traits)
        for place in range(lengths[0])
    )
    return [plain for part in parts for plain in _plain_columns(name, part)]


def _unusable(name: str, column: _Column, content: str) -> _Column:
    return _Column(column.title, as_texts(column.cells.to_pylist()), _faulty(name, column, content))


def _faulty(name: str, column: _Column, content: str) -> ColumnTraits:
    fault = (
        f"The column {column.title!r} of {name} holds {content}. Turn them into numbers or text, "
        "or name the column in `drop`."
    )
    return replace(column.traits, fault=fault)


def _chunked(cells: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
