"""Finding the table in a sheet of cells: its header, and the titles, blanks and totals around it.

A reader calls `find_top` on its first rows and returns a `RawTable`, which `tidy` makes a `Table`.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from itertools import count, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from redress_jax.files.tables.parsing import evident_decimal_mark, is_word, looks_numeric
from redress_jax.files.tables.table import (
    ColumnTraits,
    EmptyTableError,
    ReadOptions,
    Table,
    is_text,
    is_unnamed,
    to_mask,
)
from redress_jax.words import fold, listed

# Guesses run cell by cell in Python, so they look at no more than this many rows and columns.
SAMPLE_SIZE = 200
_MAX_TITLE_ROWS = 30  # Reports put a few lines above a table, and never a page.
_PADDING = " \t\r\n\0\xa0\u200b\ufeff"
_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt"}

Row = list[str]


class HeaderGuess(NamedTuple):
    is_header: bool
    doubt: str | None = None  # a notice for the user, if the rows leave it open


HeaderTest = Callable[[Row, list[Row]], HeaderGuess]
"""Whether a row is a header, given that row and the rows below it."""


class TableTop(NamedTuple):
    header: Row | None
    start: int  # the table's first row, which may be its header
    data_start: int
    notices: list[str]


@dataclass
class RawTable:
    """The cells of a source from the first row of data on. The other fields are as in `Table`."""

    header: Row | None
    columns: list[pa.ChunkedArray]
    lines: np.ndarray
    line_word: str = "line"
    separator: str | None = None
    notices: list[str] = field(default_factory=list)
    traits: dict[int, ColumnTraits] = field(default_factory=dict)  # by the column's position
    index: pd.Index | None = None
    is_sheet: bool = False  # Text and workbooks may have blank rows, blank columns and totals.


def find_top(name: str, rows: list[Row], is_header: HeaderTest, options: ReadOptions) -> TableTop:
    """Where the table begins among the first `rows` of a sheet."""
    if not any(map(any, rows)):
        raise EmptyTableError(f"{name} is empty.")
    known = set(map(fold, options.known or ()))
    headers = [at for at, row in enumerate(rows) if known and known <= set(map(fold, row))]
    if known and options.no_header:
        start, guess = list(map(any, rows)).index(True), HeaderGuess(False)
    elif headers and any(map(is_word, known)):
        start, guess = headers[0], HeaderGuess(True)
    else:
        start = _first_full_row(rows)
        while start and _is_data_above(rows[start - 1], rows[start]):
            start -= 1
        guess = is_header(rows[start], [row for row in rows[start + 1 :] if any(row)])
    notices = [f"{name}: {guess.doubt}"] if guess.doubt else []
    if titles := sum(map(any, rows[:start])):
        notices.append(f"{name}: skipped {titles} line(s) of text above the table.")
    if guess.is_header:
        return TableTop(rows[start], start, start + 1, notices)
    return TableTop(None, start, start, notices)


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
        follows_blank_row = start < index <= start + 6 and not filled[index - 1]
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


def guess_header(row: Row, below: list[Row], expected: Collection[str] = ()) -> HeaderGuess:
    """A row is a header unless it resembles those below. Any `expected` name in it settles that."""
    cells = [cell for cell in row if cell]
    if all(map(looks_numeric, cells)):
        return HeaderGuess(len(row) > 1 and _counts_from_zero(cells))
    if {fold(cell) for cell in cells if is_word(cell)} & set(map(fold, expected)):
        return HeaderGuess(True)

    below = [other for other in below if other != row]  # Concatenated files repeat their header.
    resembles = []  # for each column of words, whether the row's cell fits in
    numeric = []  # the columns of numbers in which the row has a number too
    words_above_numbers = 0
    for index, cell in enumerate(row[:SAMPLE_SIZE]):
        column = [other[index] for other in below if index < len(other) and other[index]]
        if not (cell and column):
            continue
        if 2 * sum(map(is_word, column)) > len(column):
            resembles.append(_resembles(cell, column))
        elif is_word(cell):
            words_above_numbers += 1
        elif looks_numeric(cell):
            numeric.append(index)
    numbers = [row[index] for index in numeric]

    # A word above numbers is a name, unless everything else says that it is a typing error.
    if words_above_numbers and not (sum(resembles) > 1 and len(numbers) >= words_above_numbers):
        return HeaderGuess(True)
    # Words that fit their columns are data. One is not enough: "smoker" may head its own values.
    if 2 * sum(resembles) > len(resembles) and (numbers or len(resembles) > 1):
        return HeaderGuess(False)
    # Numbers are data, unless they are such as name columns, or rise while the other rows do not.
    rising_rows = sum(_are_rising([one[i] for i in numeric if i < len(one)]) for one in below)
    only_these_rise = _are_rising(numbers) and 2 * rising_rows < len(below)
    if numbers and not (only_these_rise or _are_years(numbers) or _counts_from_zero(numbers)):
        return HeaderGuess(False)
    if (numbers or any(resembles)) and not (len(numbers) > 1 and _counts_from_zero(numbers)):
        doubt = f"took the first line, {listed(row)}, for a header. If not, pass `no_header`."
        return HeaderGuess(True, doubt)
    return HeaderGuess(True)


def _resembles(cell: str, column: list[str]) -> bool:
    """Whether a text recurs, or differs from most others only in its digits, as ids do."""
    if cell in column:
        return True
    shapes = Counter(re.sub(r"\d+", "0", text) for text in column)
    return any(map(str.isdigit, cell)) and 2 * shapes[re.sub(r"\d+", "0", cell)] > len(column)


def _are_rising(cells: list[str]) -> bool:
    if len(cells) < 2 or not all(re.fullmatch(r"-?\d{1,18}", cell) for cell in cells):
        return False
    return all(int(earlier) < int(later) for earlier, later in pairwise(cells))


def _are_years(cells: list[str]) -> bool:
    are_distinct = len(set(cells)) == len(cells)
    return are_distinct and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in cells)


def _counts_from_zero(cells: list[str]) -> bool:
    """Whether these are 0, 1, 2 and so on, as pandas names the columns of an array."""
    return cells == [str(index) for index in range(len(cells))]


def tidy(name: str, raw: RawTable, options: ReadOptions) -> Table:
    """Trim the cells, name the columns, and drop what is no data. This empties `raw`."""
    known, keep = options.known, np.ones(len(raw.lines), bool)
    # Newcomers may all lack a value, and without a header their column must keep its place.
    drops_blanks = raw.is_sheet and not (known and raw.separator and options.no_header)
    cells, traits = _named_columns(name, raw, drops_blanks)
    if raw.is_sheet:
        keep = _rows_of_data(name, raw, cells, known or {})
    if not cells or not keep.any():
        raise EmptyTableError(f"{name} has no rows of data.")
    if not keep.all():
        for title, column in cells.items():
            cells[title] = column.filter(keep)
    texts = [column for title, column in cells.items() if is_text(column) and not is_unnamed(title)]
    sample = (text for column in texts[:SAMPLE_SIZE] for text in column[:SAMPLE_SIZE].to_pylist())
    return Table(
        name,
        cells,
        raw.lines[keep],
        line_word=raw.line_word,
        has_header=raw.header is not None,
        separator=raw.separator,
        decimal=options.decimal or evident_decimal_mark(sample if known is None else ()),
        dates=options.dates,
        conventions="inferred" if known is None else "stated",
        notices=tuple(raw.notices),
        traits=traits,
        index=raw.index,
    )


def _named_columns(
    name: str, raw: RawTable, drops_blanks: bool
) -> tuple[dict[str, pa.ChunkedArray], dict[str, ColumnTraits]]:
    header = raw.header or []
    cells: dict[str, pa.ChunkedArray] = {}
    traits: dict[str, ColumnTraits] = {}
    margin = 0  # Without a header, columns are numbered from the first that is not blank.
    for index in range(len(raw.columns)):
        # Popping frees each column as soon as its trimmed copy is made.
        column, about = _trim(raw.columns.pop(0)), raw.traits.get(index)
        title = header[index].strip(_PADDING) if index < len(header) else ""
        if drops_blanks and not (title or about or _is_filled(column).any()):
            continue
        if not cells:
            margin = index
        if not title:
            title = str(index - margin + 1) if raw.header is None else f"Unnamed: {index}"
        if title in cells and column.equals(cells[title]):
            raw.notices.append(f"{name}: the column {title!r} stands twice, and was read once.")
            continue
        if title in cells:
            fault = f"{name} has two columns named {title!r}. Rename one, or leave both unused."
            traits[title] = about = ColumnTraits(title, fault=fault)
            title = next(other for n in count(2) if (other := f"{title} ({n})") not in cells)
        cells[title] = column
        if about:
            traits[title] = about
    return cells, traits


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


def _rows_of_data(
    name: str, raw: RawTable, cells: dict[str, pa.ChunkedArray], known: Mapping[str, Any]
) -> np.ndarray:
    """All rows but blank ones and a last row of totals."""
    keep = np.zeros(len(raw.lines), bool)
    for column in cells.values():
        keep |= _is_filled(column)
    last = int(np.flatnonzero(keep).max(initial=0))
    if last:
        title = next(title for title, column in cells.items() if _is_filled(column[last:])[0])
        value = cells[title][last].as_py()
        totals = _TOTALS - set(map(fold, known.get(title, ())))
        # A word that also stands higher up in its column is a value like any other.
        if fold(str(value)).rstrip(":") in totals and pc.index(cells[title], value).as_py() == last:
            keep[last] = False
            raw.notices.append(f"{name}: skipped the totals in {raw.line_word} {raw.lines[last]}.")
    return keep
