"""Data frames, arrays and lists as Arrow columns of text, numbers, booleans or times."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from redress_jax.errors import InputError
from redress_jax.files.tables import limits
from redress_jax.files.tables.layout import RawTable
from redress_jax.files.tables.table import ColumnTraits, is_date, is_text

_COMPOSITE_TYPES = (dict, list, tuple, set, frozenset, np.ndarray, complex)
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
        index, given = frame.index, _pandas_columns(name, frame)
    elif isinstance(source, pa.Table | pa.RecordBatch):
        given = _arrow_columns(pa.table(source))
    elif nw.dependencies.is_into_series(source):
        series = nw.from_native(source, series_only=True)
        given = _arrow_columns(pa.table({series.name or "0": series.to_arrow()}))
    else:
        given = _arrow_columns(nw.from_native(source, eager_only=True).to_arrow())
    columns = [part for column in given for part in _plain_columns(name, column)]
    if index is None and (levels := [one for one in columns if one.traits.is_index]):
        names = [level.title or None for level in levels]
        index = pd.MultiIndex.from_arrays([one.cells.to_pandas() for one in levels], names=names)
        index = index if len(levels) > 1 else index.get_level_values(0)
    rows = len(columns[0].cells) if columns else 0
    limits.check_shape(name, rows, len(columns))
    return RawTable(
        [column.title.strip() for column in columns],
        [column.cells for column in columns],
        np.arange(rows),
        line_word="row",
        traits={i: one.traits for i, one in enumerate(columns) if one.traits != _NO_TRAITS},
        index=index,
    )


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


def as_array(name: str, source: Any) -> np.ndarray:
    """A list, or an array of any library. Other types are refused, though NumPy would wrap them."""
    source = from_tensor(source)
    if scipy.sparse.issparse(source):
        limits.check_shape(name, source.shape[0], source.shape[-1] if source.ndim > 1 else 1)
        source = source.toarray()
    kind, is_lazy = type(source), nw.dependencies.is_into_lazyframe(source)
    if isinstance(source, list | tuple | range):
        source, dtype = list(map(_as_python, source)), object
    elif hasattr(kind, "__array__") and not is_lazy:
        dtype = None
    else:
        library = kind.__module__.partition(".")[0].removeprefix("builtins")
        what = f"{library} {kind.__name__}".strip()
        fix = "Pass a path, a data frame, an array or a SciPy matrix."
        if is_lazy:
            fix = "Collect its rows first."
        raise InputError(f"Cannot read a {what} as {name}. {fix}")
    if np.ma.is_masked(source):
        source = np.where(source.mask, np.nan if source.dtype.kind == "f" else None, source.data)
    try:
        array = np.asarray(source, dtype=dtype)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot read {name} as an array: {error}") from error
    # Arrow knows neither JAX's bfloat16 and its like, nor another machine's byte order.
    if array.dtype.kind == "V" and "float" in array.dtype.name:
        return array.astype(np.float32)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def from_tensor(source: Any) -> Any:
    """A PyTorch tensor's NumPy or SciPy copy, known by its methods. Anything else stays."""
    if not all(hasattr(type(source), name) for name in ("detach", "to_sparse_coo")):
        return source
    tensor = source.detach().cpu()
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    if "sparse" not in str(tensor.layout):
        return tensor.numpy()
    entries = tensor.to_sparse_coo().coalesce()
    places = tuple(entries.indices().numpy())
    return scipy.sparse.coo_array((entries.values().numpy(), places), tuple(tensor.shape))


def from_records(source: Any) -> Any:
    """A dict of one person's values or of columns, or a list of dicts, as a data frame."""
    if isinstance(source, Mapping):
        if not all(np.ndim(each) or isinstance(each, Mapping) for each in source.values()):
            return from_records([source])
    elif not (isinstance(source, list) and source and all(isinstance(x, Mapping) for x in source)):
        return source
    try:  # Objects stay objects, or a missing value would turn large whole numbers into floats.
        return pd.DataFrame(source, dtype=object)
    except ValueError as error:
        raise InputError(f"Cannot read a dict as the people's columns: {error}.") from error


def cell_text(cell: Any) -> str:
    """The text of one cell in a column that mixes types."""
    if not isinstance(cell, float | np.floating):
        return "" if cell is None else str(cell)
    if cell.is_integer() and abs(float(cell)) < 2**53:
        return str(int(cell))
    # 1.234 gets a fourth decimal, so that its point is never taken for a thousands separator.
    return re.sub(r"^-?[1-9]\d{0,2}\.\d{3}$", r"\g<0>0", str(cell))


def as_texts(cells: Iterable[Any]) -> pa.ChunkedArray:
    return pa.chunked_array([[cell_text(cell) for cell in cells]], pa.string())


def _as_python(item: Any) -> Any:
    """An item of a list may itself be an array, of any library and of any dimension."""
    is_array = hasattr(item, "__array__") and not isinstance(item, np.generic)
    return np.asarray(from_tensor(item)).tolist() if is_array else item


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
        if isinstance(level, dict) and level["name"] not in table.column_names:
            index = pd.RangeIndex(level["start"], level["stop"], level["step"], name=level["name"])
            if len(index) == len(table) and not is_default_index(index):
                title = "" if index.name is None else str(index.name)
                yield _Column(title, pa.chunked_array([index.values]), ColumnTraits(is_index=True))
    columns = zip(table.column_names, table.columns, strict=True)
    for title, cells in sorted(columns, key=lambda column: column[0] not in levels):
        is_category = title in categories or pa.types.is_dictionary(cells.type)
        traits = ColumnTraits(is_index=title in levels, is_category=is_category)
        yield _Column("" if title.startswith("__index_level_") else title, cells, traits)


def _plain_columns(name: str, column: _Column) -> list[_Column]:
    """A column as text, numbers, booleans or times. Lists of numbers become several columns."""
    (title, cells, traits), types = column, pa.types
    if types.is_dictionary(cells.type):
        decoded = [chunk.dictionary_decode() for chunk in cells.chunks]
        cells = pa.chunked_array(decoded, cells.type.value_type)
    if isinstance(cells.type, pa.BaseExtensionType):
        if cells.type.extension_name == "pandas.period":
            traits = replace(traits, period=cells.type.freq)
        cells = _without_extension(cells)

    kind = cells.type
    kept = (types.is_integer, types.is_decimal, types.is_boolean, types.is_duration)
    if types.is_nested(kind):
        return _nested_columns(name, _Column(title, cells, traits))
    if types.is_floating(kind):
        cells = cells.cast(pa.float32()) if types.is_float16(kind) else cells
        cells = pc.if_else(pc.is_nan(cells), pa.scalar(None, cells.type), cells)
    elif not (is_text(cells) or is_date(cells) or any(is_kind(kind) for is_kind in kept)):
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
    kind = cells.type
    if not isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        content = f"values of the type {kind}"
    elif not (pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type)):
        content = "lists of other things than numbers"
    else:
        lengths = pc.list_value_length(cells).unique().drop_null().to_pylist()
        if len(lengths) == 1 and lengths[0]:
            limits.check_shape(name, len(cells), lengths[0])
            traits = replace(column.traits, title=column.title.strip())
            parts = (
                _Column(f"{traits.title}_{place}", pc.list_element(cells, place), traits)
                for place in range(lengths[0])
            )
            return [plain for part in parts for plain in _plain_columns(name, part)]
        content = "lists that are empty or of different lengths"
    return [_unusable(name, column._replace(cells=as_texts(cells.to_pylist())), content)]


def _is_dense_vector(cells: pa.ChunkedArray) -> bool:
    """Spark stores a vector as a record, whose type is 1 if it lists every value."""
    if not pa.types.is_struct(cells.type):
        return False
    is_vector = [field.name for field in cells.type] == ["type", "size", "indices", "values"]
    return is_vector and bool(pc.all(pc.equal(pc.struct_field(cells, "type"), 1)).as_py())


def _unusable(name: str, column: _Column, content: str) -> _Column:
    fault = (
        f"The column {column.title!r} of {name} holds {content}. Turn them into numbers or text, "
        "or name the column in `drop`."
    )
    return column._replace(traits=replace(column.traits, fault=fault))
