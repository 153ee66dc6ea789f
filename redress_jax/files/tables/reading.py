"""Any file, data frame or array as a `Table`. A file's content decides its format, not its name."""

import gzip
import io
import math
import os
import re
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from redress_jax.common import limits, notices
from redress_jax.common.atomic import explaining_os_errors
from redress_jax.errors import InputError
from redress_jax.files.tables import frames
from redress_jax.files.tables.delimited import as_one_text, read_delimited
from redress_jax.files.tables.header import Expected
from redress_jax.files.tables.layout import RawTable, tidy
from redress_jax.files.tables.table import ReadOptions, Table
from redress_jax.files.tables.workbooks import read_workbook

TableLike: TypeAlias = Any
"""A path, a `Table`, a data frame, a series, an array or a SciPy matrix."""

# How each format begins. A file that begins otherwise, and is not refused below, is "text".
_FORMATS = {
    "npy": rb"\x93NUMPY",
    "Parquet": rb"PAR1\x15",
    "xlsx": rb"PK\x03\x04",
    "Stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
    "Matrix Market": rb"%%?MatrixMarket",
    "GraphML": rb"\s*(?=<)(?s:.*?)<graphml\b",
    "GML": rb"\s*(?:(?:#|Creator\b|Version\b).*\n\s*)*graph\s*\[",
}
_AS_TABLE = "Save the table as CSV, xlsx or Parquet."
_AS_GRAPH = "Save the graph as an edge list, GraphML or GML."
_REFUSED = {
    rb"\xd0\xcf\x11\xe0": "an .xls or a locked workbook. Save it as xlsx or CSV.",
    rb"\$FL[23]@\(#\)": f"an SPSS file. {_AS_TABLE} From Python, pass pandas.read_spss(path).",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": f"a SAS file. {_AS_TABLE}",
    rb"RD[XA][23]\n|X\n\0\0\0[\x02\x03]": f"an R data file. {_AS_TABLE}",
    rb"ARROW1\0|FEA1\0": f"a Feather file. {_AS_TABLE}",
    rb"\x89HDF|MATLAB \d\.\d MAT": f"an HDF5 or MATLAB file. {_AS_TABLE}",
    rb"SQLite format 3\0": f"an SQLite database. {_AS_TABLE}",
    rb"\x80[\x02-\x05]": f"a pickle, which is never loaded. {_AS_TABLE}",
    rb"%PDF-\d": f"a PDF document. {_AS_TABLE}",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\0 ]": (
        "an archive. Unpack it first: only gzip is read directly."
    ),
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the file with git lfs pull.",
    rb"(?i)(?:%.*\n|\s)*@relation\s": f"an ARFF file. {_AS_TABLE}",
    rb"(?i)(?:%.*\n|\s)*\*(?:vertices|network)\s": f"a Pajek file. {_AS_GRAPH}",
    rb"\s*(?=<)(?s:.*?)<gexf\b": f"a GEXF file. {_AS_GRAPH}",
    rb"(?i)\s*<(?:\?xml|!doctype|html|table)\b": f"a web page or XML. {_AS_TABLE}",
    rb'\s*(?:\[\s*)?(?:\{\s*"[^"]*"\s*:|\[\s*\[)': f"JSON. {_AS_TABLE}",
}
# What programs on Western Windows write besides UTF-8. Any other encoding has to be named, since
# the few accents of a table often fit a wrong one better than the right one.
_GUESSED_ENCODINGS = ["cp1252", "utf_16", "utf_16_le", "utf_32"]
_HEAD_BYTES = 8192  # A graph file may begin with comments before it shows its format.


@dataclass
class OpenFile:
    name: str
    format: str
    stream: Any  # of bytes, unpacked and seekable
    size: int

    def utf8(self, encoding: str | None) -> bytes:
        """The text as UTF-8 with line feeds, which is what Arrow parses."""
        content = self.stream.read()
        if not _is_utf8(content):
            found = charset_normalizer.from_bytes(
                content,
                # A byte-order mark overrides `encoding`, which may be meant for another file.
                cp_isolation=[encoding, "utf_16", "utf_32"] if encoding else _GUESSED_ENCODINGS,
                threshold=np.inf if encoding else 1.0,  # The default suits prose, not tables.
                enable_fallback=False,
            ).best()
            if found is None:
                stated = f"`encoding` {encoding}" if encoding else "UTF-8, UTF-16 or cp1252"
                raise InputError(
                    f"{self.name} is not text in {stated}. Name its `encoding` or save it as UTF-8."
                )
            if not (encoding or found.bom):
                notices.note(
                    f"{self.name} was read as {found.encoding}. If letters look wrong, pass "
                    "`encoding`."
                )
            content = str(found).encode()
        if b"\r" in content:
            content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        return content.removeprefix(b"\xef\xbb\xbf")


def read_table(
    source: TableLike,
    options: ReadOptions | None = None,
    *,
    name: str = "the table",
    expected: Expected | None = None,
) -> Table:
    """Read a file, a data frame or an array.

    Errors call a file by its path, and anything else by `name`. Columns without a header are
    named "1", "2" and so on.
    """
    options = options or ReadOptions()
    if isinstance(source, Table):
        return source
    if not isinstance(source, str | os.PathLike):
        read = frames.read_frame if frames.is_frame(source) else frames.read_array
        return tidy(name, read(name, source), options)
    if Path(source).is_dir():
        return tidy(str(source), _stored_frame(str(source), _read_parts(Path(source))), options)
    with open_file(source) as file:
        raw = read_cells(file, options, expected or Expected())
        table = tidy(file.name, raw, options)
    if raw.is_sheet and not table.has_header and not (options.known and options.no_header):
        notices.note(f"{file.name} has no header, so its columns are named 1, 2 and so on.")
    return table


@contextmanager
def open_file(source: str | os.PathLike[str]) -> Iterator[OpenFile]:
    """Open a file or a pipe, gzipped or not. Any failure within the block is an `InputError`."""
    path = Path(source)
    with explaining_os_errors(f"read {path}"), path.open("rb") as file:
        try:
            # A pipe can be read only once, so it is kept in memory.
            stream: Any = file if path.is_file() else io.BytesIO(file.read(limits.MAX_BYTES + 1))
            size = stream.seek(0, os.SEEK_END)
            if _head(stream).startswith(b"\x1f\x8b"):
                stream = gzip.GzipFile(fileobj=stream)
                # Measuring costs a second pass, but a file that is too large costs no memory.
                size = stream.seek(limits.MAX_BYTES + 1)
            limits.check_bytes(str(path), size, limits.MAX_BYTES)
            yield OpenFile(str(path), _format_of(path, _head(stream)), stream, size)
        except (InputError, OSError, MemoryError):
            raise
        except Exception as error:  # The parsers raise errors of every kind for a damaged file.
            cause = _cause_of(error)
            raise InputError(f"{path} is damaged or of an unknown format: {cause}.") from error


def read_cells(file: OpenFile, options: ReadOptions, expected: Expected) -> RawTable:
    match file.format:
        case "text":
            return read_delimited(file.name, file.utf8(options.encoding), expected, options)
        case "xlsx":
            return read_workbook(file.name, file.stream, options, expected)
        case "Parquet":
            return _stored_frame(file.name, _read_parquet(file))
        case "Stata":
            return _stored_frame(file.name, _read_stata(file, options.known or {}))
        case "npy":
            return frames.read_array(file.name, read_npy(file))
        case "Matrix Market":
            return frames.read_array(file.name, read_matrix_market(file))
        case "GraphML" | "GML":
            raise InputError(
                f"{file.name} is a {file.format} graph, which serves as `edges`, but a table is "
                "needed here. Save its nodes as CSV."
            )
    raise NotImplementedError(f"`read_cells` has no case for the format {file.format}.")


def read_npy(file: OpenFile) -> np.ndarray:
    npy = np.lib.format
    is_first_version = npy.read_magic(file.stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file.stream)
    limits.check_shape(file.name, math.prod(shape), 1)
    if dtype.hasobject or math.prod(shape) * dtype.itemsize > file.size:
        raise InputError(
            f"{file.name} is cut off or holds Python objects, which are never unpickled. "
            "Save an array of numbers."
        )
    file.stream.seek(0)
    return np.load(file.stream, allow_pickle=False)


def read_matrix_market(file: OpenFile) -> Any:
    """A SciPy matrix, or an array if the file lists every entry."""
    import scipy.io

    # SciPy's reader needs two percent signs, and can crash on a NUL or without a last line feed.
    content = b"%%" + file.utf8(None).lstrip(b"%").replace(b"\0", b"?") + b"\n"
    rows, columns, entries, *_ = scipy.io.mminfo(io.BytesIO(content))
    limits.check_shape(file.name, max(rows, columns, entries), 3)
    return scipy.io.mmread(io.BytesIO(content), spmatrix=False)


def _read_parquet(file: OpenFile) -> pa.Table:
    # Arrow recognises stored periods and intervals only after pandas has handed it one.
    pa.array(pd.array([], dtype="period[D]"))
    with pyarrow.parquet.ParquetFile(file.stream) as stored:
        about = stored.metadata
        limits.check_shape(file.name, about.num_rows, about.num_columns)
        size = sum(about.row_group(index).total_byte_size for index in range(about.num_row_groups))
        limits.check_bytes(file.name, size, limits.MAX_BYTES)
        return stored.read()


def _read_parts(folder: Path) -> pa.Table:
    """A folder of Parquet files, as Spark and Dask write a table, in the order of their names."""
    from pyarrow.dataset import dataset

    with explaining_os_errors(f"read {folder}"):
        try:
            parts = dataset(folder, format="parquet", partitioning="hive")
            if not parts.files:
                raise InputError(f"Cannot read {folder}: it is a folder without files.")
            limits.check_shape(str(folder), parts.count_rows(), len(parts.schema))
            groups = [group for part in parts.get_fragments() for group in part.row_groups]
            size = sum(group.total_byte_size for group in groups)
            limits.check_bytes(str(folder), size, limits.MAX_BYTES)
            return parts.to_table()
        except pa.ArrowException as error:
            cause = _cause_of(error)
            raise InputError(
                f"{folder} is a folder, but not one of Parquet files with the same columns. Name "
                f"a file in it. ({cause}.)"
            ) from error


def _read_stata(file: OpenFile, known: Mapping[str, Collection[str]]) -> pd.DataFrame:
    """Labels on a few values, such as 997 for "top-coded", leave a column its numbers."""
    content = file.stream.read()
    with warnings.catch_warnings(action="ignore"):  # pandas warns of text that it mends.
        frame = pd.read_stata(io.BytesIO(content))
        amounts = []
        for name, column in frame.select_dtypes("category").items():
            # A model knows which of its columns hold categories.
            if not known.get(name, _is_mostly_labelled(column)):
                amounts.append(name)
        if amounts:
            numbers = pd.read_stata(io.BytesIO(content), convert_categoricals=False)
            frame[amounts] = numbers[amounts]
    return frame


def _is_mostly_labelled(column: pd.Series) -> bool:
    values = column.cat.categories
    return 2 * sum(isinstance(value, str) for value in values) > len(values)


def _cause_of(error: Exception) -> str:
    """The start of another library's message, which may run over pages."""
    return str(error).partition("\n")[0][:200].rstrip(".")


def _stored_frame(name: str, frame: Any) -> RawTable:
    """A frame from a file. Its rows count from 1, and it has an index only if one was saved."""
    raw = frames.read_frame(name, frame)
    has_index = raw.index is not None and not frames.is_default_index(raw.index)
    return replace(raw, lines=raw.lines + 1, index=raw.index if has_index else None)


def _head(stream: Any) -> bytes:
    stream.seek(0)
    head = stream.read(_HEAD_BYTES)
    stream.seek(0)
    return head


def _format_of(path: Path, head: bytes) -> str:
    head = head.removeprefix(b"\xef\xbb\xbf")
    for name, start in _FORMATS.items():
        if re.match(start, head):
            return name
    for start, what in _REFUSED.items():
        if re.match(start, head):
            raise InputError(f"{path} is {what}")
    return "text"


def _is_utf8(content: bytes) -> bool:
    """Arrow checks this without the copy that decoding a large file would take."""
    try:
        as_one_text(pa.py_buffer(content)).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return b"\0" not in content[:4]  # UTF-16 of plain letters is valid UTF-8 too.
