"""The table in an xlsx workbook."""

import re
import warnings
import zipfile
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from redress_jax.errors import InputError
from redress_jax.tables import limits
from redress_jax.tables.frames import as_texts, cell_text
from redress_jax.tables.headers import HeaderTest
from redress_jax.tables.layout import SAMPLE_ROWS, Grid, find_top
from redress_jax.tables.opening import OpenFile
from redress_jax.tables.table import ColumnTraits, EmptyTableError, find_name, listed, suggest

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d+)"[^>/]*>')
_FORMULA_WITHOUT_VALUE = re.compile(rb"(?:</f>|<f [^>]*/>)\s*(?:<v ?/>|<v></v>)?\s*</c>")


def read_workbook(file: OpenFile, sheet: str | None, is_header: HeaderTest) -> Grid:
    may_lack_values = _inspect(file)
    sheets = _read_sheets(file, formulas=False)
    title = _choose_sheet(file, sheets, sheet)
    cells = sheets[title]
    uncomputed = np.zeros(cells.shape, bool)
    if may_lack_values:
        formulas = _read_sheets(file, formulas=True)[title]
        margins = np.subtract(formulas.shape, cells.shape)
        cells = np.pad(cells, [(0, margin) for margin in margins], constant_values="")
        uncomputed = (cells == "") & (formulas != "")
    sample = [[cell_text(cell).strip() for cell in row] for row in cells[:SAMPLE_ROWS]]
    top = find_top(file.name, sample, is_header)
    lines = np.arange(top.first, len(cells)) + 1
    # A last row of sums is no reason to refuse the columns above it.
    uncomputed[-1] &= not any(re.match(r"(?i)(grand )?total|sum", str(c)) for c in cells[-1])
    traits = {
        index: _lacking_values(file.name, lines[column.argmax()], index)
        for index, column in enumerate(uncomputed[top.first :].T)
        if column.any()
    }
    columns = [_sheet_column(column) for column in cells[top.first :].T]
    return Grid(top.header, columns, lines, "row", None, top.notices, traits, saved_by_hand=True)


def _inspect(file: OpenFile) -> bool:
    """Check the limits before pandas fills each sheet's rectangle. True if a value is lacking."""
    from openpyxl.utils import column_index_from_string

    with zipfile.ZipFile(file.stream) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(
                f"{file.name} is an archive, not a table. Unpack it, or save it as CSV or xlsx."
            )
        size = sum(part.file_size for part in archive.infolist())
        fix = "Save the sheet as CSV or Parquet."
        limits.check_bytes(file.name, size, limits.MAX_WORKBOOK_BYTES, fix)
        may_lack_values = False
        for part in archive.namelist():
            content = archive.read(part) if part.startswith("xl/worksheets/") else b""
            letters, last_row = {b"A"}, b"0"
            for cell in _FILLED_CELL.finditer(content):
                letter, last_row = cell.groups()
                letters.add(letter)
            width = max(column_index_from_string(letter.decode()) for letter in letters)
            limits.check_shape(file.name, int(last_row), width)
            may_lack_values |= any(
                b't="str"' not in content[content.rfind(b"<c ", 0, found.start()) : found.start()]
                for found in _FORMULA_WITHOUT_VALUE.finditer(content)  # "str" may well be empty.
            )
    return may_lack_values


def _read_sheets(file: OpenFile, *, formulas: bool) -> dict[str, np.ndarray]:
    """The visible sheets' cells as they are typed, with "" for an empty one."""
    with (
        warnings.catch_warnings(action="ignore"),  # of styles and extensions that openpyxl drops
        pd.ExcelFile(file.stream, "openpyxl", engine_kwargs={"data_only": not formulas}) as book,
    ):
        visible = [one.title for one in book.book.worksheets if one.sheet_state == "visible"]
        sheets = pd.read_excel(book, visible, header=None, dtype=object, na_filter=False)
        # pandas gives NaN for a spreadsheet's errors.
        return {title: sheet.fillna("#N/A").to_numpy(object) for title, sheet in sheets.items()}


def _choose_sheet(file: OpenFile, sheets: dict[str, np.ndarray], wanted: str | None) -> str:
    filled = [title for title, cells in sheets.items() if cells.size]
    if not filled:
        raise EmptyTableError(f"{file.name} is empty.")
    if len(filled) == 1:
        return filled[0]
    if wanted is not None and (title := find_name(wanted, filled)):
        return title
    if wanted is not None:
        raise InputError(
            f"{file.name} has no sheet {wanted!r} (`sheet`). {suggest(wanted, filled)}"
        )
    tables = [title for title in filled if not _holds_only_notes(sheets[title])]
    if len(tables) != 1:
        raise InputError(f"{file.name} has the sheets {listed(filled)}. Choose one with `sheet`.")
    file.notices.append(f"{file.name}: read the sheet {tables[0]!r}; the others hold only notes.")
    return tables[0]


def _holds_only_notes(cells: np.ndarray) -> bool:
    """Lines of text, one to a row."""
    return all(isinstance(cell, str) for cell in cells.flat) and (cells != "").sum(1).max() <= 1


def _lacking_values(name: str, line: int, index: int) -> ColumnTraits:
    from openpyxl.utils import get_column_letter

    return ColumnTraits(
        fault=f"{name}, cell {get_column_letter(index + 1)}{line} is a formula whose value was "
        "never stored. Open the workbook in a spreadsheet program, and save it."
    )


def _sheet_column(cells: np.ndarray) -> pa.ChunkedArray:
    """Fractions stay numbers, so that no decimal mark is ever guessed for them."""
    values: list[Any] = [None if cell == "" else cell for cell in cells]
    kinds = set(map(type, values)) - {type(None)}
    if float in kinds and kinds <= {int, float}:
        return pa.chunked_array([[v if v is None else float(v) for v in values]], pa.float64())
    return as_texts(values)
