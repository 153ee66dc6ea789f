"""The table in an xlsx workbook, which pandas reads through openpyxl."""

import re
import warnings
import zipfile
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa

from redress_jax.common import limits, notices
from redress_jax.common.words import listed
from redress_jax.errors import InputError
from redress_jax.files.tables.frames import as_texts, cell_text
from redress_jax.files.tables.header import SAMPLE_SIZE, Expected, Row
from redress_jax.files.tables.layout import MAX_NOTE_ROWS, RawTable, find_foot, find_top
from redress_jax.files.tables.table import (
    ColumnTraits,
    EmptyTableError,
    ReadOptions,
    find_name,
    suggest,
)

# These search a sheet's XML, where a cell is <c r="B2"><f>formula</f><v>value</v></c>.
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d+)"[^>/]*>')
_FORMULA_WITHOUT_VALUE = re.compile(
    rb'<c\b(?![^>]*t="str")[^>]*>\s*'  # The value of a formula that gives text may well be empty.
    rb"<f\b[^>]*(?:/>|>[^<]*</f>)\s*(?:<v ?/>|<v></v>)?\s*</c>"
)


def read_workbook(
    name: str, stream: IO[bytes], options: ReadOptions, expected: Expected
) -> RawTable:
    """The sheet that the user named, or the only one that holds a table."""
    lacks_values = _scan_archive(name, stream)
    sheets = _read_sheets(stream, formulas=False)
    title = _choose_sheet(name, sheets, options.sheet)
    cells = sheets[title]
    uncomputed = np.zeros(cells.shape, bool)
    if lacks_values:
        cells, uncomputed = _find_uncomputed(cells, _read_sheets(stream, formulas=True)[title])

    top = find_top(name, _as_rows(cells[:SAMPLE_SIZE]), expected, options)
    last_rows = _as_rows(cells[top.data_start + 1 :][-MAX_NOTE_ROWS:])
    note_rows = find_foot(name, last_rows, cells.shape[1])
    end = len(cells) - note_rows
    lines = np.arange(top.data_start, end) + 1
    return RawTable(
        top.header,
        [_sheet_column(column) for column in cells[top.data_start : end].T],
        lines,
        line_word="row",
        traits=_formula_faults(name, uncomputed[top.data_start : end], lines),
        is_sheet=True,
    )


def _find_uncomputed(cells: np.ndarray, formulas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cells at the size of the `formulas`, and which hold a formula without a value.

    openpyxl reads such a formula as an empty cell, so only a reading of the formulas shows it.
    """
    margins = np.subtract(formulas.shape, cells.shape)
    cells = np.pad(cells, [(0, margin) for margin in margins], constant_values="")
    uncomputed = (cells == "") & (formulas != "")
    if any(re.match(r"(?i)(grand )?total|sum", str(cell)) for cell in cells[-1]):
        uncomputed[-1] = False  # A last row of totals is skipped anyway.
    return cells, uncomputed


def _formula_faults(
    name: str, uncomputed: np.ndarray, lines: np.ndarray
) -> dict[int, ColumnTraits]:
    """By position, the columns that cannot be used because a formula in them has no value."""
    from openpyxl.utils import get_column_letter

    traits = {}
    for place, column in enumerate(uncomputed.T):
        if column.any():
            cell = f"{get_column_letter(place + 1)}{lines[column.argmax()]}"
            fault = (
                f"{name}, cell {cell} is a formula whose value was never stored. Open the file in "
                "a spreadsheet, and save it."
            )
            traits[place] = ColumnTraits(fault=fault)
    return traits


def _as_rows(cells: np.ndarray) -> list[Row]:
    return [[cell_text(cell).strip() for cell in row] for row in cells]


def _scan_archive(name: str, stream: IO[bytes]) -> bool:
    """Check the size limits, and return whether any formula was saved without its value.

    pandas fills a sheet up to its farthest cell, so even a small file can exhaust the memory.
    """
    from openpyxl.utils import column_index_from_string

    lacks_values = False
    with zipfile.ZipFile(stream) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(
                f"{name} is an archive, not a table. Unpack it, or save it as CSV or xlsx."
            )
        size = sum(part.file_size for part in archive.infolist())
        limits.check_bytes(name, size, limits.MAX_PYTHON_BYTES, "Save the sheet as CSV or Parquet.")
        for part in archive.namelist():
            if not part.startswith("xl/worksheets/"):
                continue
            xml = archive.read(part)
            letters = {b"A"}
            last_row = b"0"
            for cell in _FILLED_CELL.finditer(xml):
                letter, last_row = cell.groups()
                letters.add(letter)
            width = max(column_index_from_string(letter.decode()) for letter in letters)
            limits.check_shape(name, int(last_row), width)
            if b"<f" in xml and _FORMULA_WITHOUT_VALUE.search(xml):
                lacks_values = True
    return lacks_values


def _read_sheets(stream: IO[bytes], *, formulas: bool) -> dict[str, np.ndarray]:
    """The visible sheets' cells as Python objects, with "" for an empty one."""
    with (
        warnings.catch_warnings(action="ignore"),  # openpyxl warns of the styles that it drops.
        pd.ExcelFile(stream, "openpyxl", engine_kwargs={"data_only": not formulas}) as book,
    ):
        visible = [one.title for one in book.book.worksheets if one.sheet_state == "visible"]
        sheets = pd.read_excel(book, visible, header=None, dtype=object, na_filter=False)
        # pandas gives NaN for a spreadsheet's errors.
        return {title: sheet.fillna("#N/A").to_numpy(object) for title, sheet in sheets.items()}


def _choose_sheet(name: str, sheets: dict[str, np.ndarray], wanted: str | None) -> str:
    """The title of the sheet to read. A guess gets a note."""
    filled = [title for title, cells in sheets.items() if cells.size]
    if not filled:
        raise EmptyTableError(f"{name} is empty.")
    if wanted is not None:
        title = find_name(str(wanted), filled)
        if title:
            return title
        raise InputError(f"{name} has no sheet {wanted!r} (`sheet`). {suggest(wanted, filled)}")
    if len(filled) == 1:
        return filled[0]
    tables = [title for title in filled if not _holds_only_notes(sheets[title])]
    if len(tables) != 1:
        raise InputError(f"{name} has the sheets {listed(filled)}. Choose one with `sheet`.")
    notices.note(f"{name}: read the sheet {tables[0]!r}; the others hold only notes.")
    return tables[0]


def _holds_only_notes(cells: np.ndarray) -> bool:
    """Whether a sheet has only text, and at most one cell of it in each row."""
    return all(isinstance(cell, str) for cell in cells.flat) and (cells != "").sum(1).max() <= 1


def _sheet_column(cells: np.ndarray) -> pa.ChunkedArray:
    """A column of fractions stays numbers, so that no decimal mark is ever guessed for it."""
    kinds = {type(cell) for cell in cells if cell != ""}
    if float in kinds and kinds <= {int, float}:
        return pa.chunked_array([[None if cell == "" else float(cell) for cell in cells]])
    return as_texts(cells)
