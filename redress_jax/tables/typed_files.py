"""Files whose cells have types, each read by its library once its size is known to fit."""

import io
import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet

from redress_jax.errors import InputError
from redress_jax.tables import frames, limits
from redress_jax.tables.layout import Grid
from redress_jax.tables.opening import OpenFile


def read_npy(file: OpenFile) -> np.ndarray:
    npy = np.lib.format
    is_first_version = npy.read_magic(file.stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, kind = read_header(file.stream)
    limits.check_shape(file.name, math.prod(shape), 1)
    if kind.hasobject or math.prod(shape) * kind.itemsize > file.size:
        raise InputError(
            f"{file.name} is cut off or holds Python objects, which are never unpickled. "
            "Save an array of numbers."
        )
    file.stream.seek(0)
    return np.load(file.stream, allow_pickle=False)


def read_parquet(file: OpenFile) -> Grid:
    frames.register_pandas_types()
    with pyarrow.parquet.ParquetFile(file.stream) as stored:
        about = stored.metadata
        limits.check_shape(file.name, about.num_rows, about.num_columns)
        size = sum(about.row_group(index).total_byte_size for index in range(about.num_row_groups))
        limits.check_bytes(file.name, size)
        return _counted_from_one(frames.read_frame(file.name, stored.read()))


def read_stata(file: OpenFile) -> Grid:
    with warnings.catch_warnings(action="ignore"):  # of encodings that it mends
        return _counted_from_one(frames.read_frame(file.name, pd.read_stata(file.stream)))


def read_matrix_market(file: OpenFile) -> Any:
    """A SciPy matrix, or an array if the file lists every entry."""
    import scipy.io

    # SciPy's reader can crash on a NUL, or on a last line that has no end.
    content = b"%%" + file.utf8(None).lstrip(b"%").replace(b"\0", b"?") + b"\n"
    rows, columns, entries, *_ = scipy.io.mminfo(io.BytesIO(content))
    limits.check_shape(file.name, max(rows, columns, entries), 3)
    return scipy.io.mmread(io.BytesIO(content), spmatrix=False)


def _counted_from_one(grid: Grid) -> Grid:
    has_index = grid.index is not None and not frames.is_plain_numbering(grid.index)
    return replace(grid, lines=grid.lines + 1, index=grid.index if has_index else None)
