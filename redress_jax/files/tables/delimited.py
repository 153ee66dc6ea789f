"""Text whose cells are separated by commas, tabs, semicolons, bars, "::" or spaces.

The separator and the header are guessed from the first lines. Arrow then splits the whole text.
"""

import csv
import io
import re
import statistics
from itertools import islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from redress_jax.common import limits, notices
from redress_jax.errors import InputError
from redress_jax.files.tables.header import SAMPLE_SIZE, Expected
from redress_jax.files.tables.layout import MAX_NOTE_ROWS, RawTable, find_foot, find_top
from redress_jax.files.tables.separators import (
    CELL_BETWEEN_SPACES,
    find_separator,
    has_double_colons,
    has_row_names,
    split_sample,
    stated_separator,
)
from redress_jax.files.tables.table import EmptyTableError, ReadOptions, to_mask

_MAX_SCANNED_LINES = 1_000_000  # A file of nothing but blank lines must not take long.
_BLOCK_BYTES = 1 << 24  # that Arrow reads at a time. A row must fit into one block.
_START_BYTES = 100_000  # These show whether a file has spaces before its quotes.
_END_BYTES = 1000  # These show whether its last quote is closed.

_Split = tuple[list[pa.ChunkedArray], np.ndarray]
"""The columns as text, and the line on which each row starts."""


def read_delimited(name: str, content: bytes, expected: Expected, options: ReadOptions) -> RawTable:
    """`content` is UTF-8 with line feeds."""
    content = _without_markup(content)
    head, offsets = _first_lines(content)
    if any(line.count("\0") > len(line) / 4 for line in head[:2]):
        raise InputError(f"{name} is not a text table. Save it as CSV, xlsx or Parquet.")
    separator = stated_separator(head[0]) if head else None
    if separator is None:
        separator = find_separator(name, head, options, has_pairs=expected.has_pairs)
    else:
        head[0] = "\n"

    rows, lines_before = split_sample(head, separator)
    names_rows = not options.no_header and has_row_names(rows, head, separator)
    if names_rows:
        short_header = next(row for row in rows if any(row))
        short_header.insert(0, "")
    top = find_top(name, rows, expected, options)
    if names_rows:
        notices.note(f"{name}: the header is one short, so the first column names the rows.")
    data = [row for row in rows[top.data_start :] if any(row)]
    if not data:
        hint = "" if expected.has_pairs else " If its only line is no header, pass `no_header`."
        raise EmptyTableError(f"{name} has no rows of data.{hint}")

    width = statistics.mode(len(row) for row in data)
    limits.check_shape(name, content.count(b"\n"), width)
    skipped_lines = lines_before[top.data_start]
    start = offsets[skipped_lines]
    second_row = offsets[lines_before[top.data_start + 1]]
    end = _end_of_table(name, content, second_row, separator, width)
    body = pa.py_buffer(content).slice(start, end - start)
    has_quotes = content.find(b'"', start) >= 0
    first_line = skipped_lines + 1
    if separator == " ":
        columns, lines = _split_on_spaces(name, body, first_line, width, has_quotes)
    else:
        columns, lines = _split_on_separator(name, body, first_line, width, separator, has_quotes)

    header = top.header
    if header is not None:
        has_spare_names = any(header[width:])
        has_unnamed_cells = any(any(row[len(header) : width]) for row in data)
        if has_spare_names or has_unnamed_cells:
            raise _ragged_error(name, lines_before[top.start] + 1, len(header), width)
    return RawTable(header, columns, lines, separator=separator, is_sheet=True)


def as_one_text(buffer: pa.Buffer) -> pa.Array:
    """Bytes as an Arrow array of one text, without a copy."""
    offsets = pa.py_buffer(np.array([0, buffer.size], dtype=np.int64))
    return pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, buffer])


def _without_markup(content: bytes) -> bytes:
    if b"`" in content:  # A table that was copied from Markdown has fences around it.
        content = re.sub(rb"(?m)^```.*", b"", content)
    head, _ = _first_lines(content)
    if has_double_colons(head):  # Arrow splits only at single characters.
        content = content.replace(b"::", b"\t")
    return content


def _first_lines(content: bytes) -> tuple[list[str], list[int]]:
    """The lines of the sample, and the offset at which each starts. Blank ones do not count."""
    lines = []
    offsets = [0]
    filled = 0
    for line in islice(io.BytesIO(content), _MAX_SCANNED_LINES):
        lines.append(line.decode())
        offsets.append(offsets[-1] + len(line))
        if line.strip():
            filled += 1
        if filled == SAMPLE_SIZE:
            break
    return lines, offsets


def _end_of_table(name: str, content: bytes, earliest: int, separator: str, width: int) -> int:
    """The offset at which any notes below the table begin."""
    starts = [len(content)]
    while len(starts) <= MAX_NOTE_ROWS and starts[0] > earliest:
        starts.insert(0, content.rfind(b"\n", 0, starts[0] - 1) + 1)
    last_rows = []
    for start, stop in pairwise(starts):
        # Each line is split alone, since the first may begin within a quoted cell.
        rows, _ = split_sample([content[start:stop].decode()], separator)
        last_rows.append(rows[0])
    note_rows = find_foot(name, last_rows, width)
    return starts[-1 - note_rows]


def _ragged_error(name: str, line: int, found: int, width: int) -> InputError:
    return InputError(
        f"{name}, line {line} has {found} cell(s) where other lines have {width}. Look for a "
        "missing cell, a stray quote or an unquoted separator. If the separator was mistaken, "
        "name it in a first line such as 'sep=;'."
    )


def _split_on_separator(
    name: str, body: pa.Buffer, first_line: int, width: int, separator: str, has_quotes: bool
) -> _Split:
    blank: list[int] = []
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_other_width(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f" \t\x1a{separator}"):  # \x1a ends a file from DOS.
            ragged.append(row)
            return "error"
        blank.append(row.number - 1)
        return "skip"

    body = _without_spaces_before_quotes(body, separator)
    names = [str(index) for index in range(width)]
    # Arrow numbers the rows only when one thread reads them.
    reading = pyarrow.csv.ReadOptions(
        column_names=names, use_threads=False, block_size=_BLOCK_BYTES
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=separator,
        newlines_in_values=has_quotes,
        ignore_empty_lines=False,
        invalid_row_handler=on_other_width,
    )
    as_texts = dict.fromkeys(names, pa.string())
    converting = pyarrow.csv.ConvertOptions(column_types=as_texts, check_utf8=False)
    try:
        columns = pyarrow.csv.read_csv(body, reading, parsing, converting).columns
    except pa.ArrowInvalid:
        if not ragged:
            raise
        line = first_line + _lines_of_rows(body, separator, ragged[0].number - 1)
        raise _ragged_error(name, line, ragged[0].actual_columns, width) from None

    lines = first_line + np.delete(np.arange(len(columns[0]) + len(blank)), blank)
    if has_quotes:
        breaks = sum(pc.count_substring(column, "\n").to_numpy() for column in columns)
        lines += np.cumsum(breaks) - breaks
        # Arrow takes all that follows an unclosed quote for the last cell.
        ends_with_quote = re.search(rb'"\s*$', memoryview(body)[-_END_BYTES:])
        if "\n" in columns[-1][-1].as_py() and not ends_with_quote:
            raise InputError(f"{name}, line {lines[-1]} opens a quote that is never closed.")
    return columns, lines


def _without_spaces_before_quotes(body: pa.Buffer, separator: str) -> pa.Buffer:
    """Arrow sees a quote only right after the separator."""
    escaped = re.escape(separator).encode()
    if not re.search(escaped + rb' +"', memoryview(body)[:_START_BYTES]):
        return body
    quoted_cell = rb'(?<![^\n%s]) *("(?:[^"]|"")*")' % escaped
    return pa.py_buffer(re.sub(quoted_cell, rb"\1", body.to_pybytes()))


def _lines_of_rows(body: pa.Buffer, separator: str, rows: int) -> int:
    """How many lines the first `rows` take. Arrow counts only rows."""
    reader = csv.reader(io.TextIOWrapper(pa.BufferReader(body), "utf-8"), delimiter=separator)
    for _ in islice(reader, rows):
        pass
    return reader.line_num


def _split_on_spaces(
    name: str, body: pa.Buffer, first_line: int, width: int, has_quotes: bool
) -> _Split:
    """For cells between runs of spaces and tabs, which Arrow's CSV reader cannot split."""
    texts = pc.ascii_trim_whitespace(pc.split_pattern(as_one_text(body), "\n").flatten())
    is_filled = to_mask(pc.not_equal(texts, ""))
    lines = first_line + np.flatnonzero(is_filled)
    texts = texts.filter(is_filled)
    if has_quotes:
        marked = pc.replace_substring_regex(texts, rf"({CELL_BETWEEN_SPACES})[ \t]*", "\\1\n")
        rows = pc.split_pattern(pc.ascii_rtrim(marked, "\n"), "\n")
    else:
        rows = pc.ascii_split_whitespace(texts)
    widths = pc.list_value_length(rows).to_numpy()
    ragged = np.flatnonzero(widths != width)
    if len(ragged):
        raise _ragged_error(name, lines[ragged[0]], widths[ragged[0]], width)
    columns = [pc.list_element(rows, index) for index in range(width)]
    if has_quotes:
        columns = [pc.replace_substring_regex(cells, '^"(.*)"$', r"\1") for cells in columns]
        columns = [pc.replace_substring_regex(cells, r'["\\]"', '"') for cells in columns]
    return [pa.chunked_array([column.cast(pa.string())]) for column in columns], lines
