"""Opening any supported source as a `Table`. A file's content decides its format, not its name."""

import csv
import gzip
import os
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import pandas as pd
import pyarrow as pa
import scipy.sparse

from redress_jax.errors import InputError
from redress_jax.tables import limits, typed
from redress_jax.tables.delimited import read_delimited
from redress_jax.tables.layout import HeaderTest, names_columns, tidy
from redress_jax.tables.table import ReadOptions, Table

TableLike: TypeAlias = Any
"""A path, a `Table`, a data frame, a series, an array or a SciPy matrix."""

# SyntaxError is what XML parsers raise.
_DAMAGE = (EOFError, zlib.error, zipfile.BadZipFile, csv.Error, pa.ArrowException, SyntaxError)


def read_table(
    source: TableLike,
    options: ReadOptions | None = None,
    *,
    name: str = "the table",
    is_header: HeaderTest = names_columns,
    comments: tuple[str, ...] = (),
) -> Table:
    """Read CSV, TSV (gzipped or not), xlsx, Parquet, `.npy`, a data frame or an array.

    Errors call a file by its path, and anything else by `name`. Columns without a header are
    named "1", "2" and so on. `is_header` and `comments` (line prefixes) serve lists of pairs.
    """
    options = options or ReadOptions()
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        try:
            return _read_file(path, options, is_header, comments)
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
        except (*_DAMAGE, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged or is not a table: {error}.") from error
    if isinstance(source, pd.DataFrame | pd.Series):
        grid = typed.read_frame(name, pd.DataFrame(source))
    elif scipy.sparse.issparse(source):
        limits.check_shape(name, source.shape[0], source.shape[-1])
        grid = typed.read_array(name, source.toarray())
    else:
        grid = typed.read_array(name, source)
    return tidy(name, grid, options, saved_by_hand=False)


def _read_file(
    path: Path, options: ReadOptions, is_header: HeaderTest, comments: tuple[str, ...]
) -> Table:
    name = str(path)
    limits.check_bytes(name, path.stat().st_size)
    with path.open("rb") as file:
        magic = file.peek(8)
        if magic.startswith(b"\x93NUMPY"):
            return tidy(name, typed.read_npy(path), options, saved_by_hand=False)
        if magic.startswith(b"PAR1\x15"):
            return tidy(name, typed.read_parquet(path), options, saved_by_hand=False)
        if magic.startswith(b"\xd0\xcf\x11\xe0"):
            raise InputError(f"{name} is an .xls or a locked workbook. Save it as xlsx or CSV.")
        if magic.startswith(b"PK\x03\x04"):
            grid = typed.read_workbook(name, file.read(), options.sheet, is_header)
        else:
            content = _inflate(name, file) if magic.startswith(b"\x1f\x8b") else file.read()
            grid = read_delimited(name, content, options.encoding, is_header, comments)
            del content
    table = tidy(name, grid, options)
    if table.has_header or comments:
        return table
    notice = f"{name} has no header, so its columns are named 1, 2 and so on."
    return replace(table, notices=(*table.notices, notice))


def _inflate(name: str, file: BinaryIO) -> bytes:
    with gzip.open(file) as stream:
        # Measuring first costs a second pass, but a file that is too large costs no memory.
        if file.seekable():
            limits.check_bytes(name, stream.seek(limits.MAX_BYTES + 1))
            stream.seek(0)
        pieces = []
        while piece := stream.read(1 << 24):
            pieces.append(piece)
            limits.check_bytes(name, sum(map(len, pieces)))
        return b"".join(pieces)
