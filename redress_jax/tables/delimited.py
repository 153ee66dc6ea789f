"""Text files whose cells are separated by commas, tabs, semicolons, bars or spaces."""

import csv
import io
import re
from collections import Counter
from itertools import islice

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from redress_jax.errors import InputError
from redress_jax.tables import limits
from redress_jax.tables.layout import (
    SAMPLE_ROWS,
    Grid,
    HeaderTest,
    Row,
    split_header,
    title_notices,
)
from redress_jax.tables.numerals import looks_numeric
from redress_jax.tables.table import to_mask

_SEPARATORS = "\t;|,"  # Ties go to the first: a comma is the likeliest to be part of a cell.
_SPACES = " "
_FENCE = "```"


def read_delimited(
    name: str,
    content: bytes,
    encoding: str | None,
    is_header: HeaderTest,
    comments: tuple[str, ...],
) -> Grid:
    content, notices = _as_utf8(name, content, encoding)
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    skipped = (*comments, _FENCE)
    head, ends = _first_lines(content, skipped)
    if any(line.count("\0") > len(line) / 4 for line in head[:2]):
        raise InputError(f"{name} is not a text table. Save it as CSV, xlsx or Parquet.")
    if head and (stated := re.fullmatch(r'"?sep=(.)"?[,;\t]*\n', head[0])):
        head[0], separator = "\n", stated[1]
    else:
        separator = _choose_separator(head, pairs=bool(comments))

    rows, lines_before = _sample(head, separator)
    header, start, first = split_header(name, rows, is_header)
    notices += title_notices(name, rows[:start])
    widths = Counter(len(row) for row in rows[first:] if any(row))
    if not widths:
        raise InputError(f"{name} has no rows of data.")
    width = widths.most_common(1)[0][0]
    line = lines_before[first]
    body = pa.py_buffer(content).slice(ends[line])
    limits.check_shape(name, content.count(b"\n"), width)
    if separator == _SPACES:
        columns, lines = _split_on_spaces(name, body, line + 1, width, skipped)
    else:
        columns, lines = _split_cells(name, body, line + 1, width, separator, skipped)
    if header is not None:
        named = max(index + 1 for index, cell in enumerate(header) if cell)
        used = max(index + 1 for row in rows[first:] for index, cell in enumerate(row) if cell)
        if named > width or len(header) < min(used, width):
            raise _ragged(name, lines_before[start] + 1, len(header), width)
    return Grid(header, columns, lines, separator=separator, notices=notices)


def _as_utf8(name: str, content: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    try:
        _as_one_text(pa.py_buffer(content)).validate(full=True)
        if b"\0" not in content[:4]:  # UTF-16 of plain letters is valid UTF-8 too.
            return content.removeprefix(b"\xef\xbb\xbf"), []
    except pa.ArrowInvalid:
        pass
    if encoding is not None:
        try:
            return content.decode(encoding).removeprefix("\ufeff").encode(), []
        except (LookupError, UnicodeError) as error:
            raise InputError(f"Cannot read {name} with `encoding` {encoding}: {error}.") from error
    guess = charset_normalizer.from_bytes(content).best()
    if guess is None:
        raise InputError(
            f"{name} is not text in a known encoding. Pass `encoding`, or save it as UTF-8 CSV."
        )
    notice = f"{name} was read as {guess.encoding}. If letters look wrong, pass `encoding`."
    return str(guess).removeprefix("\ufeff").encode(), [] if guess.bom else [notice]


def _as_one_text(buffer: pa.Buffer) -> pa.Array:
    offsets = pa.py_buffer(np.array([0, buffer.size], dtype=np.int64))
    return pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, buffer])


def _first_lines(content: bytes, skipped: tuple[str, ...]) -> tuple[list[str], list[int]]:
    """The first lines with comments blanked, and the offset at which each starts."""
    lines, offsets, filled = [], [0], 0
    for raw in islice(io.BytesIO(content), 100 * SAMPLE_ROWS):
        line = raw.decode()
        lines.append("\n" if line.lstrip().startswith(skipped) else line)
        offsets.append(offsets[-1] + len(raw))
        filled += bool(lines[-1].strip())
        if filled == SAMPLE_ROWS:
            break
    return lines, offsets


def _sample(lines: list[str], separator: str) -> tuple[list[Row], list[int]]:
    """Rows of cells, and the number of lines before each."""
    if separator == _SPACES:
        rows = [[cell.strip('"') for cell in line.split()] for line in lines]
        return rows, list(range(len(lines) + 1))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, lines_before = [], [0]
    for row in reader:
        rows.append([cell.strip() for cell in row])
        lines_before.append(reader.line_num)
    return rows, lines_before


def _choose_separator(lines: list[str], *, pairs: bool) -> str:
    """The separator that gives the most rows one and the same number of cells, above one."""

    def agreement(separator: str) -> float:
        try:
            widths = Counter(len(row) for row in _sample(lines, separator)[0] if any(row))
        except csv.Error:  # A wide row read with the wrong separator is one overlong cell.
            return 0
        split = [count for width, count in widths.items() if width > 1]
        return max(split) / widths.total() if split else 0

    texts = [line.strip() for line in lines if line.strip()]
    one_column = texts and not any(mark in texts[0] for mark in _SEPARATORS + _SPACES)
    if one_column and not pairs and all(map(looks_numeric, texts[1:])):
        return "\t"  # Any commas are decimal commas.
    scores = {separator: agreement(separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    numbers_only = all(looks_numeric(cell) for text in texts[1:] for cell in text.split())
    if pairs or numbers_only:
        spaces = agreement(_SPACES)
        if spaces > scores[best] and (pairs or spaces > 0.5):
            return _SPACES
    return best if scores[best] > 0.25 else ","


def _ragged(name: str, line: int, found: int, width: int) -> InputError:
    return InputError(
        f"{name}, line {line} has {found} cell(s) where other lines have {width}. Look for a "
        "missing cell, a stray quote or an unquoted separator. If the separator was mistaken, "
        "name it in a first line such as 'sep=;'."
    )


def _split_cells(
    name: str,
    body: pa.Buffer,
    first_line: int,
    width: int,
    separator: str,
    skipped: tuple[str, ...],
) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    dropped: list[int] = []
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_other_width(row: pyarrow.csv.InvalidRow) -> str:
        text = row.text.strip(f" \t\x1a{separator}")
        if text and not text.startswith(skipped):
            ragged.append(row)
            return "error"
        dropped.append(row.number - 1)
        return "skip"

    names = [str(index) for index in range(width)]
    if re.search(re.escape(separator).encode() + rb' +"', memoryview(body)[:100_000]):
        # Arrow takes a quote for a quote only right after the separator.
        quoted = rb'(?<![^\n%s]) *("(?:[^"]|"")*")' % re.escape(separator).encode()
        body = pa.py_buffer(re.sub(quoted, rb"\1", body.to_pybytes()))
    try:
        columns = pyarrow.csv.read_csv(
            body,
            # Rows are numbered only when one thread reads them.
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_other_width,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).columns
    except pa.ArrowInvalid:
        if not ragged:
            raise
        line = first_line + _lines_in_rows(body, separator, ragged[0].number - 1)
        raise _ragged(name, line, ragged[0].actual_columns, width) from None

    lines = first_line + np.delete(np.arange(len(columns[0]) + len(dropped)), dropped)
    if re.search(b'"', memoryview(body)):
        breaks = sum(pc.count_substring(column, "\n").to_numpy() for column in columns)
        lines += np.cumsum(breaks) - breaks
        if pc.count_substring(columns[-1][-1:], "\n")[0].as_py() and not re.search(
            rb'"\s*$', memoryview(body)[-1000:]
        ):
            raise InputError(f"{name}, line {lines[-1]} opens a quote that is never closed.")
    kept = ~_start_with(columns[0], skipped)
    return (columns, lines) if kept.all() else ([c.filter(kept) for c in columns], lines[kept])


def _lines_in_rows(body: pa.Buffer, separator: str, rows: int) -> int:
    text = io.TextIOWrapper(pa.BufferReader(body), encoding="utf-8")
    reader = csv.reader(text, delimiter=separator)
    for _ in islice(reader, rows):
        pass
    return reader.line_num


def _start_with(texts: pa.ChunkedArray | pa.Array, prefixes: tuple[str, ...]) -> np.ndarray:
    return np.logical_or.reduce([to_mask(pc.starts_with(texts, prefix)) for prefix in prefixes])


def _split_on_spaces(
    name: str, body: pa.Buffer, first_line: int, width: int, skipped: tuple[str, ...]
) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    texts = pc.ascii_trim_whitespace(pc.split_pattern(_as_one_text(body), "\n").flatten())
    kept = to_mask(pc.not_equal(texts, "")) & ~_start_with(texts, skipped)
    lines = first_line + np.flatnonzero(kept)
    rows = pc.ascii_split_whitespace(texts.filter(kept).cast(pa.string()))
    widths = pc.list_value_length(rows).to_numpy()
    if len(uneven := np.flatnonzero(widths != width)):
        raise _ragged(name, lines[uneven[0]], widths[uneven[0]], width)
    columns = [pc.ascii_trim(pc.list_element(rows, index), '"') for index in range(width)]
    return [pa.chunked_array([column]) for column in columns], lines
