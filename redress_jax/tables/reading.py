"""Any supported source as a `Table`."""

from dataclasses import replace
from typing import Any, TypeAlias

from redress_jax.errors import InputError
from redress_jax.tables import frames, typed_files
from redress_jax.tables.delimited import read_delimited
from redress_jax.tables.headers import HeaderTest, names_columns, never_header
from redress_jax.tables.layout import Grid, tidy
from redress_jax.tables.opening import OpenFile, is_path, opening
from redress_jax.tables.table import ReadOptions, Table
from redress_jax.tables.workbooks import read_workbook

TableLike: TypeAlias = Any
"""A path, a `Table`, a data frame, a series, an array or a SciPy matrix."""


def read_table(
    source: TableLike,
    options: ReadOptions | None = None,
    *,
    name: str = "the table",
    is_header: HeaderTest = names_columns,
) -> Table:
    """Read a file, a data frame or an array.

    Errors call a file by its path, and anything else by `name`. Columns without a header are
    named "1", "2" and so on.
    """
    options = options or ReadOptions()
    if isinstance(source, Table):
        return source
    if not is_path(source):
        read = frames.read_frame if frames.is_frame(source) else frames.read_array
        return tidy(name, read(name, source), options)
    with opening(source) as file:
        grid = read_grid(file, options, never_header if options.no_header else is_header)
        table = tidy(file.name, grid, options)
    notices = [*file.notices, *table.notices]
    if grid.saved_by_hand and not table.has_header:
        notices.append(f"{file.name} has no header, so its columns are named 1, 2 and so on.")
    return replace(table, notices=tuple(notices))


def read_grid(file: OpenFile, options: ReadOptions, is_header: HeaderTest) -> Grid:
    match file.format:
        case "text":
            return read_delimited(file.name, file.utf8(options.encoding), is_header, options)
        case "xlsx":
            return read_workbook(file, options.sheet, is_header)
        case "Parquet":
            return typed_files.read_parquet(file)
        case "Stata":
            return typed_files.read_stata(file)
        case "npy":
            return frames.read_array(file.name, typed_files.read_npy(file))
        case "Matrix Market":
            return frames.read_array(file.name, typed_files.read_matrix_market(file))
    raise InputError(
        f"{file.name} is a {file.format} graph, which serves as `edges`, but a table is needed "
        "here. Save its nodes as CSV."
    )
