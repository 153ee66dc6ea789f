"""Finding the table in a sheet of cells: its header, and the titles, totals and notes around it.

A reader calls `find_top` on its first rows and returns a `RawTable`, which `tidy` makes a `Table`.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from redress_jax.common import notices
from redress_jax.common.words import fold
from redress_jax.errors import InputError
from redress_jax.files.tables.header import SAMPLE_SIZE, Expected, Row, Verdict, judge_header
from redress_jax.files.tables.parsing import (
    evident_decimal_mark,
    is_word,
    looks_numeric,
    parse_numbers,
)
from redress_jax.files.tables.table import (
    ColumnTraits,
    EmptyTableError,
    ReadOptions,
    Table,
    is_text,
    is_unnamed,
    to_mask,
)

_MAX_TITLE_ROWS = 30  # Reports put a few lines above a table, and never a page.
MAX_NOTE_ROWS = 30  # The same goes for the lines below it.
_MAX_DETAIL_ROWS = 6  # that stand right above the header, and are as wide as the table
_TOTAL_ROUNDING = 1e-3  # A total may be the sum of more digits than its rows show.
_PADDING = " \t\r\n\0\xa0\u200b\ufeff"
_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt"}


class TableTop(NamedTuple):
    header: Row | None
    start: int  # the table's first row, which may be its header
    data_start: int


@dataclass
class RawTable:
    """The cells of a source from the first row of data on. The other fields are as in `Table`."""

    header: Row | None
    columns: list[pa.ChunkedArray]
    lines: np.ndarray
    line_word: str = "line"
    separator: str | None = None
    traits: dict[int, ColumnTraits] = field(default_factory=dict)  # by the column's position
    index: pd.Index | None = None
    is_sheet: bool = False  # Text and workbooks may have blank rows, blank columns and totals.


def find_top(name: str, rows: list[Row], expected: Expected, options: ReadOptions) -> TableTop:
    """Where the table begins among the first `rows` of a sheet."""
    if not any(any(row) for row in rows):
        raise EmptyTableError(f"{name} is empty.")
    start, verdict = _first_row(rows, expected, options)
    if verdict.is_doubtful:
        notices.note(f"{name}: took the first line for a header. If not, pass `no_header`.")
    titles = sum(any(row) for row in rows[:start])
    if titles:
        notices.note(f"{name}: skipped {titles} line(s) of text above the table.")
    if verdict.is_header:
        return TableTop(rows[start], start, start + 1)
    return TableTop(None, start, start)


def _first_row(rows: list[Row], expected: Expected, options: ReadOptions) -> tuple[int, Verdict]:
    """The table's first row, and whether that is its header."""
    # A model knows its newcomers' columns, so nothing is left to guess.
    known = {fold(name) for name in options.known or ()}
    if known and options.no_header:
        return next(place for place, row in enumerate(rows) if any(row)), Verdict(False)
    if any(is_word(name) for name in known):
        for place, row in enumerate(rows):
            if known <= {fold(cell) for cell in row}:
                return place, Verdict(True)

    start = _first_full_row(rows)
    while start and _is_data_above(rows[start - 1], rows[start]):
        start -= 1
    if options.no_header:
        return start, Verdict(False)
    below = [row for row in rows[start + 1 :] if any(row)]
    return start, judge_header(rows[start], below, expected)


def find_foot(name: str, last_rows: list[Row], width: int) -> int:
    """How many of a sheet's last rows are notes under a blank row."""
    count = 0
    for place, row in enumerate(reversed(last_rows), 1):
        if not any(row):
            count = place
        elif not _is_note(row, width):
            break
    notes = [row for row in last_rows[len(last_rows) - count :] if any(row)]
    if not notes:
        return 0
    notices.note(f"{name}: skipped {len(notes)} line(s) of notes below the table.")
    return count


def _is_note(row: Row, width: int) -> bool:
    """A note is a phrase that leaves most of the table's width empty."""
    cells = [cell for cell in row if cell]
    is_phrase = is_word(cells[0]) and re.search(r"[\s:*]", cells[0]) is not None
    return is_phrase and len(cells) <= width // 2


def _first_full_row(rows: list[Row]) -> int:
    """The first row that is as wide as the table, which a title is not."""
    filled = [{index for index, cell in enumerate(row) if cell} for row in rows]
    nonblank = [index for index, cells in enumerate(filled) if cells]
    lower_half = nonblank[len(nonblank) // 2 :]
    counts = Counter(column for index in lower_half for column in filled[index])
    table_columns = {column for column, count in counts.items() if 2 * count > len(lower_half)}
    has_number = [any(map(looks_numeric, row)) for row in rows[: _MAX_TITLE_ROWS + 1]]

    top = [index for index in nonblank if index < _MAX_TITLE_ROWS]
    # The first column need not be filled, since a header has no name above a row index.
    full = [index for index in top if table_columns - {0} <= filled[index]]
    start = full[0] if full else nonblank[0]
    # Details such as "Exported by, Ann" are as wide as a narrow table, and so are the names of
    # groups of columns. The true header then follows shortly: words with numbers below them.
    for index in full:
        follows_blank_row = start < index <= start + _MAX_DETAIL_ROWS and not filled[index - 1]
        follows_group_names = index == start + 1 and filled[start] < filled[index]
        tops_numbers = index + 1 < len(rows) and has_number[index + 1] and not has_number[index]
        if (follows_blank_row or follows_group_names) and tops_numbers:
            return index
    # A header may also leave a few of its columns without a name.
    above = start - 1
    words_above = above in top and has_number[start] and not has_number[above]
    return above if words_above and 2 * len(filled[above]) > len(table_columns) else start


def _is_data_above(above: Row, row: Row) -> bool:
    """Whether a row with blanks is data and no title: it has numbers where the next row has."""
    if len(above) != len(row):
        return False
    pairs = zip(above, row, strict=True)
    over_numbers = [upper for upper, lower in pairs if upper and looks_numeric(lower)]
    return bool(over_numbers) and all(map(looks_numeric, over_numbers))


def tidy(name: str, raw: RawTable, options: ReadOptions) -> Table:
    """Trim the cells, name the columns, and drop what is no data. This empties `raw`."""
    known = options.known
    # Newcomers may all lack a value, and without a header their column must keep its place.
    drops_blanks = raw.is_sheet and not (known and raw.separator and options.no_header)
    cells, traits = _named_columns(name, raw, drops_blanks)
    keep = _filled_rows(cells, len(raw.lines)) if raw.is_sheet else np.ones(len(raw.lines), bool)
    if not cells or not keep.any():
        raise EmptyTableError(f"{name} has no rows of data.")
    if not keep.all():
        for title, column in cells.items():
            cells[title] = column.filter(keep)
    decimal = options.decimal
    if decimal is None and known is None:
        decimal = _evident_mark(cells)
    table = Table(
        name,
        cells,
        raw.lines[keep],
        line_word=raw.line_word,
        has_header=raw.header is not None,
        separator=raw.separator,
        decimal=decimal,
        dates=options.dates,
        conventions="inferred" if known is None else "stated",
        traits=traits,
        index=raw.index,
    )
    return _without_totals(table, known or {}) if raw.is_sheet else table


def _evident_mark(cells: dict[str, pa.ChunkedArray]) -> str | None:
    """The decimal mark that the table's first cells show, if they agree."""
    texts = [column for title, column in cells.items() if is_text(column) and not is_unnamed(title)]
    sample = []
    for column in texts[:SAMPLE_SIZE]:
        sample += column[:SAMPLE_SIZE].to_pylist()
    return evident_decimal_mark(sample)


def _named_columns(
    name: str, raw: RawTable, drops_blanks: bool
) -> tuple[dict[str, pa.ChunkedArray], dict[str, ColumnTraits]]:
    header = raw.header or []
    cells: dict[str, pa.ChunkedArray] = {}
    traits: dict[str, ColumnTraits] = {}
    margin = 0  # Without a header, columns are numbered from the first that is not blank.
    for index in range(len(raw.columns)):
        # Popping frees each column as soon as its trimmed copy is made.
        column = _trim(raw.columns.pop(0))
        about = raw.traits.get(index)
        title = header[index].strip(_PADDING) if index < len(header) else ""
        if drops_blanks and not (title or about or _is_filled(column).any()):
            continue
        if not cells:
            margin = index
        if not title:
            title = str(index - margin + 1) if raw.header is None else f"Unnamed: {index}"
        if title in cells and column.equals(cells[title]):
            notices.note(f"{name}: the column {title!r} stands twice, and was read once.")
            continue
        if title in cells:
            fault = f"{name} has two columns named {title!r}. Rename one, or leave both unused."
            about = ColumnTraits(title, fault=fault)
            traits[title] = about
            title = _numbered(title, cells)
        cells[title] = column
        if about:
            traits[title] = about
    return cells, traits


def _numbered(title: str, taken: Collection[str]) -> str:
    """The first of "title (2)", "title (3)" and so on that is free."""
    candidates = (f"{title} ({number})" for number in count(2))
    return next(candidate for candidate in candidates if candidate not in taken)


def _trim(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not is_text(column):
        return column
    if column.null_count:
        column = column.fill_null("")
    # Most columns hold only visible ASCII, and checking that is far quicker than trimming. Read as
    # signed numbers, all other bytes are at most that of a space.
    chunks = (np.frombuffer(chunk.buffers()[2] or b"", np.int8) for chunk in column.chunks)
    is_visible = all(chunk.min(initial=127) > ord(" ") for chunk in chunks)
    return column if is_visible else pc.utf8_trim(column, _PADDING)


def _is_filled(column: pa.ChunkedArray) -> np.ndarray:
    return to_mask(pc.not_equal(column, "") if is_text(column) else column.is_valid())


def _filled_rows(cells: dict[str, pa.ChunkedArray], count: int) -> np.ndarray:
    is_filled = np.zeros(count, bool)
    for column in cells.values():
        is_filled |= _is_filled(column)
    return is_filled


def _without_totals(table: Table, known: Mapping[str, Collection[str]]) -> Table:
    """A last row is left out if a word such as "Total" heads it, and its cells bear that out."""
    last = len(table) - 1
    filled = [name for name, column in table.cells.items() if _is_filled(column[last:])[0]]
    first = filled[0]
    heading = table.cells[first][last].as_py()
    words = _TOTALS - {fold(category) for category in known.get(first, ())}
    if last == 0 or fold(str(heading)).rstrip(":") not in words:
        return table
    if pc.index(table.cells[first], heading).as_py() < last:
        return table  # A word that also stands higher up is a value like any other.
    others = [name for name in table.columns if name != first]
    summing = [name for name in others if name not in filled or _ends_in_sum(table, name)]
    where = f"{table.line_word} {table.lines[last]}"
    if 2 * len(summing) < len(others):
        notices.note(f"{table.name}: {where} holds no totals, so it was read as an ordinary row.")
        return table
    notices.note(f"{table.name}: skipped the totals in {where}.")
    return table.take(np.arange(last))


def _ends_in_sum(table: Table, column: str) -> bool:
    try:
        values = parse_numbers(table, column).values
    except InputError:  # Only a column that is used may refuse the file.
        return False
    return bool(np.isclose(values[-1], np.nansum(values[:-1]), rtol=_TOTAL_ROUNDING))
