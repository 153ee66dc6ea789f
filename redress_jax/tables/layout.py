"""Finding a table among the titles, blank rows and totals that people put around it."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from redress_jax.tables.headers import HeaderTest, Row
from redress_jax.tables.numerals import decimal_mark_shown, looks_numeric
from redress_jax.tables.table import (
    ColumnTraits,
    EmptyTableError,
    ReadOptions,
    Table,
    fold,
    is_text,
    is_unnamed,
    to_mask,
)

SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 30
_PADDING = " \t\r\n\0\xa0\u200b\ufeff"
_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt"}


@dataclass
class Grid:
    """The cells of a source from the first row of data on, before any cleaning."""

    header: Row | None
    columns: list[pa.ChunkedArray]
    lines: np.ndarray
    line_word: str = "line"
    separator: str | None = None
    notices: list[str] = field(default_factory=list)
    traits: dict[int, ColumnTraits] = field(default_factory=dict)  # by position
    index: pd.Index | None = None
    saved_by_hand: bool = False  # and so may have blank rows and columns, and totals


class TableTop(NamedTuple):
    header: Row | None
    start: int  # the table's first row
    first: int  # its first row of data
    notices: list[str]


def _first_table_row(rows: list[Row]) -> int:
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


def find_top(name: str, rows: list[Row], is_header: HeaderTest) -> TableTop:
    if not any(map(any, rows)):
        raise EmptyTableError(f"{name} is empty.")
    start = _first_table_row(rows)
    # Rows with blanks do not span the table, but their numbers show that they are no titles.
    while start and _continues(rows[start - 1], rows[start]):
        start -= 1
    found = is_header(rows[start], [row for row in rows[start + 1 :] if any(row)])
    notices = [f"{name}: {found.doubt}"] if found.doubt else []
    if titles := sum(map(any, rows[:start])):
        notices.append(f"{name}: skipped {titles} line(s) of text above the table.")
    return TableTop(
        rows[start] if found.is_header else None, start, start + found.is_header, notices
    )


def _continues(above: Row, row: Row) -> bool:
    if len(above) != len(row):
        return False
    filled = [(upper, lower) for upper, lower in zip(above, row, strict=True) if upper and lower]
    kinds = [(looks_numeric(upper), looks_numeric(lower)) for upper, lower in filled]
    return (True, True) in kinds and (False, True) not in kinds


def tidy(name: str, grid: Grid, options: ReadOptions) -> Table:
    """Trim the cells, name the columns, and drop what is no data. Consumes `grid`."""
    header = grid.header or []
    cells: dict[str, pa.ChunkedArray] = {}
    traits: dict[str, ColumnTraits] = {}
    keep = np.full(len(grid.lines), not grid.saved_by_hand)
    margin = 0  # the empty columns to the left, which positions do not count
    for index in range(len(grid.columns)):
        # Popping frees each column as its trimmed copy is made.
        column, about = grid.columns.pop(0), grid.traits.get(index)
        if is_text(column):
            column = _trimmed(pc.fill_null(column, ""))
        filled = to_mask(pc.not_equal(column, "") if is_text(column) else pc.is_valid(column))
        title = header[index].strip(_PADDING) if index < len(header) else ""
        if grid.saved_by_hand and not (title or about or filled.any()):
            continue
        margin = margin if cells else index
        title = title or (str(index - margin + 1) if grid.header is None else f"Unnamed: {index}")
        if title in cells and column.equals(cells[title]):
            grid.notices.append(f"{name}: the column {title!r} stands twice, and was read once.")
            continue
        if title in cells:
            fault = f"{name} has two columns named {title!r}. Rename one, or leave both unused."
            traits[title] = about = ColumnTraits(title, fault=fault)
            title = next(other for n in count(2) if (other := f"{title} ({n})") not in cells)
        cells[title] = column
        if about:
            traits[title] = about
        keep |= filled
    if not cells or not keep.any():
        raise EmptyTableError(f"{name} has no rows of data.")
    last = int(np.flatnonzero(keep)[-1])
    if grid.saved_by_hand and last > 1 and _is_totals_row(cells, last):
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
        traits=traits,
        index=grid.index,
    )


def _trimmed(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Most columns are of visible ASCII alone, which is far quicker to see than to trim."""
    # As signed bytes, all beyond ASCII are negative.
    letters = (np.frombuffer(chunk.buffers()[2] or b"", np.int8) for chunk in texts.chunks)
    is_bare = all(some.min(initial=127) > ord(" ") for some in letters)
    return texts if is_bare else pc.utf8_trim(texts, _PADDING)


def _is_totals_row(cells: dict[str, pa.ChunkedArray], row: int) -> bool:
    for column in cells.values():
        value = column[row].as_py()
        if value not in ("", None):
            says_total = isinstance(value, str) and fold(value).rstrip(":") in _TOTALS
            return says_total and pc.sum(pc.equal(column, value)).as_py() == 1
    return False
