"""Finding a table among the titles, blank rows and totals that people put around it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from redress_jax.errors import InputError
from redress_jax.tables.numerals import decimal_mark_shown, looks_numeric
from redress_jax.tables.table import ReadOptions, Table, fold, is_text, is_unnamed, to_mask

SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 30
_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt"}

Row = list[str]
HeaderTest = Callable[[Row, list[Row]], bool]


@dataclass
class Grid:
    """The cells of a file from the first row of data on, before any cleaning."""

    header: Row | None
    columns: list[pa.ChunkedArray]
    lines: np.ndarray
    line_word: str = "line"
    separator: str | None = None
    notices: list[str] = field(default_factory=list)


def names_columns(row: Row, _below: list[Row]) -> bool:
    """Any word makes a header, and so does the 0, 1, 2 that pandas writes for an array."""
    cells = [cell for cell in row if cell]
    counts_up = len(row) > 1 and cells == [str(index) for index in range(len(cells))]
    return counts_up or not all(map(looks_numeric, cells))


def first_table_row(rows: list[Row]) -> int:
    """The index of the header, or of the first row of data if there is none."""
    filled = [{index for index, cell in enumerate(row) if cell} for row in rows]
    present = [index for index, cells in enumerate(filled) if cells]
    body = present[len(present) // 2 :]
    counts = Counter(column for index in body for column in filled[index])
    usual = {column for column, count in counts.items() if 2 * count > len(body)}
    has_number = [any(map(looks_numeric, row)) for row in rows[: _MOST_TITLE_ROWS + 1]]

    def spans_table(index: int) -> bool:
        # A row index has no name in the header.
        return usual - {0} <= filled[index]

    top = [index for index in present if index < _MOST_TITLE_ROWS]
    start = next((index for index in top if spans_table(index)), present[0])
    for index in top:
        # Details such as "Exported by, Ann" are as wide as a narrow table, but stand apart.
        follows_gap = start < index <= start + 6 and not filled[index - 1]
        follows_group_names = index == start + 1 and filled[start] < filled[index]
        tops_numbers = index + 1 < len(rows) and has_number[index + 1] and not has_number[index]
        if (follows_gap or follows_group_names) and tops_numbers and spans_table(index):
            return index
    above = start - 1
    if above in top and has_number[start] and not has_number[above]:
        mostly_named = 2 * len(filled[above]) > len(usual)
        return above if mostly_named else start
    return start


def split_header(name: str, rows: list[Row], is_header: HeaderTest) -> tuple[Row | None, int, int]:
    """The header if there is one, the table's first row and its first row of data."""
    if not any(map(any, rows)):
        raise InputError(f"{name} is empty.")
    start = first_table_row(rows)
    if is_header(rows[start], [row for row in rows[start + 1 :] if any(row)]):
        return rows[start], start, start + 1
    return None, start, start


def title_notices(name: str, rows_above: list[Row]) -> list[str]:
    count = sum(map(any, rows_above))
    return [f"{name}: skipped {count} line(s) of text above the table."] if count else []


def tidy(name: str, grid: Grid, options: ReadOptions, *, saved_by_hand: bool = True) -> Table:
    """Trim the cells, name the columns, and drop what is no data. Consumes `grid`."""
    header = grid.header or []
    cells: dict[str, pa.ChunkedArray] = {}
    keep = np.zeros(len(grid.lines), dtype=bool)
    for index in range(len(grid.columns)):
        # Popping frees each column as its trimmed copy is made.
        column = grid.columns.pop(0)
        if is_text(column):
            column = pc.utf8_trim(pc.fill_null(column, ""), " \t\r\n\0\xa0\u200b\ufeff")
        filled = to_mask(pc.not_equal(column, "") if is_text(column) else pc.is_valid(column))
        title = header[index] if index < len(header) else ""
        if saved_by_hand and not title and not filled.any():
            continue
        title = title or (str(len(cells) + 1) if grid.header is None else f"Unnamed: {index}")
        if title in cells:
            raise InputError(f"{name} has two columns named {title!r}. Rename one.")
        cells[title] = column
        keep |= filled
    if not saved_by_hand:
        keep[:] = True
    if not cells or not keep.any():
        raise InputError(f"{name} has no rows of data.")
    last = int(np.flatnonzero(keep)[-1])
    if saved_by_hand and last > 1 and _is_totals_row(cells, last):
        keep[last] = False
        grid.notices.append(f"{name}: skipped the totals in {grid.line_word} {grid.lines[last]}.")
    if not keep.all():
        for title, column in cells.items():
            cells[title] = column.filter(keep)
    sample = (
        text
        for title, column in list(cells.items())[:500]
        if is_text(column) and not is_unnamed(title)
        for text in column[:SAMPLE_ROWS].to_pylist()
    )
    return Table(
        name,
        cells,
        grid.lines[keep],
        line_word=grid.line_word,
        has_header=grid.header is not None,
        separator=grid.separator,
        decimal=options.decimal or decimal_mark_shown(sample),
        notices=tuple(grid.notices),
    )


def _is_totals_row(cells: dict[str, pa.ChunkedArray], row: int) -> bool:
    for column in cells.values():
        value = column[row].as_py()
        if value not in ("", None):
            says_total = isinstance(value, str) and fold(value).rstrip(":") in _TOTALS
            return says_total and pc.sum(pc.equal(column, value)).as_py() == 1
    return False
