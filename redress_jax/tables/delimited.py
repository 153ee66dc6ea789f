"""Text whose cells are separated by commas, tabs, semicolons, bars or spaces."""

import csv
import io
import re
from collections import Counter
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from redress_jax.errors import InputError
from redress_jax.tables import limits
from redress_jax.tables.headers import HeaderTest, Row
from redress_jax.tables.layout import SAMPLE_ROWS, Grid, find_top
from redress_jax.tables.numerals import looks_numeric
from redress_jax.tables.opening import as_one_text
from redress_jax.tables.table import EmptyTableError, ReadOptions, to_mask

_SEPARATORS = "\t;|,"  # Ties go to the first: a comma is the likeliest to be part of a cell.
_SPACES = " "
_SPACED_CELL = r'"(?:[^"\\]|\\.|"")*"|[^ \t\n]+'


def read_delimited(
    name: str, content: bytes, is_header: HeaderTest, options: ReadOptions, *, pairs: bool = False
) -> Grid:
    """`content` is UTF-8 with line feeds. A list of `pairs` has at least two columns."""
    if b"`" in content:  # The fences around a table that was copied from Markdown.
        content = re.sub(rb"(?m)^```.*", b"", content)
    head, ends = _first_lines(content)
    if any(line.count("\0") > len(line) / 4 for line in head[:2]):
        raise InputError(f"{name} is not a text table. Save it as CSV, xlsx or Parquet.")
    if head and (stated := re.fullmatch(r'"?sep=([ -~\t])"?[,;\t]*\n', head[0])):
        head[0], separator = "\n", stated[1]
    elif not pairs and _is_one_column(name, head, options):
        separator = "\t"  # Any commas are decimal commas.
    else:
        separator = _choose_separator(head, pairs=pairs)

    rows, lines_before = _sample(head, separator)
    has_row_names = not options.no_header and _name_first_column(rows, head, separator)
    header, start, first, notices = find_top(name, rows, is_header)
    if has_row_names:
        notices.append(f"{name}: the header is one short, so the first column names the rows.")
    widths = Counter(len(row) for row in rows[first:] if any(row))
    if not widths:
        hint = "" if pairs else " If its only line is no header, pass `no_header`."
        raise EmptyTableError(f"{name} has no rows of data.{hint}")
    width = widths.most_common(1)[0][0]
    line = lines_before[first]
    body = pa.py_buffer(content).slice(ends[line])
    limits.check_shape(name, content.count(b"\n"), width)
    has_quotes = content.find(b'"', ends[line]) >= 0
    if separator == _SPACES:
        columns, lines = _split_on_spaces(name, body, line + 1, width, has_quotes)
    else:
        columns, lines = _split_cells(name, body, line + 1, width, separator, has_quotes)
    if header is not None:
        named = max(index + 1 for index, cell in enumerate(header) if cell)
        used = max(index + 1 for row in rows[first:] for index, cell in enumerate(row) if cell)
        if named > width or len(header) < min(used, width):
            raise _ragged(name, lines_before[start] + 1, len(header), width)
    return Grid(header, columns, lines, separator=separator, notices=notices, saved_by_hand=True)


def _first_lines(content: bytes) -> tuple[list[str], list[int]]:
    """The first lines, and the offset at which each starts."""
    lines, offsets, filled = [], [0], 0
    for raw in islice(io.BytesIO(content), 5000 * SAMPLE_ROWS):
        lines.append(raw.decode())
        offsets.append(offsets[-1] + len(raw))
        filled += bool(raw.strip())
        if filled == SAMPLE_ROWS:
            break
    return lines, offsets


def _sample(lines: list[str], separator: str) -> tuple[list[Row], list[int]]:
    """Rows of cells, and the number of lines before each."""
    if separator == _SPACES:
        rows = [[cell.strip('"') for cell in re.findall(_SPACED_CELL, line)] for line in lines]
        return rows, list(range(len(lines) + 1))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, lines_before = [], [0]
    for row in reader:
        rows.append([cell.strip().strip("\ufeff") for cell in row])
        lines_before.append(reader.line_num)
    return rows, lines_before


def _is_one_column(name: str, lines: list[str], options: ReadOptions) -> bool:
    """Whether every line is one number, below a name or not."""
    texts = [line.strip() for line in lines if line.strip()]
    if not texts or not all(map(looks_numeric, texts[1:])):
        return False
    if not any(mark in texts[0] for mark in _SEPARATORS):
        return " " not in texts[0] or not any(" " in text for text in texts[1:])
    # Without a header, 0,25 may be one number or two. Mostly the zeros tell that it is one.
    if not looks_numeric(texts[0]) or options.decimal == "point":
        return False
    has_zeros = all(text.startswith("0") for text in texts) or re.search(r",0\d", " ".join(texts))
    if has_zeros and options.decimal is None:
        raise InputError(
            f"{name}: {texts[0]!r} may be one number or two cells. Pass `decimal='comma'` for one "
            "number, or `decimal='point'`."
        )
    return bool(has_zeros)


def _choose_separator(lines: list[str], *, pairs: bool) -> str:
    """The separator that gives the most rows one and the same number of cells, above one."""

    def agreement(separator: str) -> float:
        try:
            widths = Counter(len(row) for row in _sample(lines, separator)[0] if any(row))
        except csv.Error:  # A wide row read with the wrong separator is one overlong cell.
            return 0
        split = [count for width, count in widths.items() if width > 1]
        return max(split) / widths.total() if split else 0

    scores = {separator: agreement(separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    texts = [line.strip() for line in lines if line.strip()]
    numbers_only = all(looks_numeric(cell) for text in texts[1:] for cell in text.split())
    # Spaces also stand within words, so among those they count only where nothing else does.
    heads_words = len(texts) > 1 and (" " in texts[0] or texts[1].startswith('"'))
    if pairs or numbers_only or (heads_words and scores[best] <= 0.5):
        spaces = agreement(_SPACES)
        if spaces > scores[best] and (pairs or spaces > 0.5):
            return _SPACES
    return best if scores[best] > 0.25 else ","


def _name_first_column(rows: list[Row], lines: list[str], separator: str) -> bool:
    """R's write.table puts nothing above the rows' names. Give such a header a blank there."""
    header, *body = [row for row in rows if any(row)] or [[]]
    if not body or not all(header) or any(map(looks_numeric, header)):
        return False
    if {len(row) for row in body} != {len(header) + 1} or not any(row[-1] for row in body):
        return False
    names = [row[0] for row in body]
    if len(set(names)) < len(names):
        return False
    are_quoted = all(line.startswith('"') for line in lines if line.strip())
    count_up = names == [str(number + 1) for number in range(len(names))]
    # Among commas the spare cell may come from a decimal comma, and among spaces from a title.
    is_likely = are_quoted or (separator not in ", " and len(header) > 1)
    is_title = any(map(looks_numeric, body[-1])) and not any(map(looks_numeric, body[0]))
    if (count_up and separator != ",") or (is_likely and not is_title):
        header.insert(0, "")
        return True
    return False


def _ragged(name: str, line: int, found: int, width: int) -> InputError:
    return InputError(
        f"{name}, line {line} has {found} cell(s) where other lines have {width}. Look for a "
        "missing cell, a stray quote or an unquoted separator. If the separator was mistaken, "
        "name it in a first line such as 'sep=;'."
    )


def _split_cells(
    name: str, body: pa.Buffer, first_line: int, width: int, separator: str, has_quotes: bool
) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    dropped: list[int] = []
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_other_width(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f" \t\x1a{separator}"):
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
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=on_other_width,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        ).columns
    except pa.ArrowInvalid:
        if not ragged:
            raise
        line = first_line + _lines_in_rows(body, separator, ragged[0].number - 1)
        raise _ragged(name, line, ragged[0].actual_columns, width) from None

    lines = first_line + np.delete(np.arange(len(columns[0]) + len(dropped)), dropped)
    if has_quotes:
        breaks = sum(pc.count_substring(column, "\n").to_numpy() for column in columns)
        lines += np.cumsum(breaks) - breaks
        if pc.count_substring(columns[-1][-1:], "\n")[0].as_py() and not re.search(
            rb'"\s*$', memoryview(body)[-1000:]
        ):
            raise InputError(f"{name}, line {lines[-1]} opens a quote that is never closed.")
    return columns, lines


def _lines_in_rows(body: pa.Buffer, separator: str, rows: int) -> int:
    text = io.TextIOWrapper(pa.BufferReader(body), encoding="utf-8")
    reader = csv.reader(text, delimiter=separator)
    for _ in islice(reader, rows):
        pass
    return reader.line_num


def _split_on_spaces(
    name: str, body: pa.Buffer, first_line: int, width: int, has_quotes: bool
) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    texts = pc.ascii_trim_whitespace(pc.split_pattern(as_one_text(body), "\n").flatten())
    kept = to_mask(pc.not_equal(texts, ""))
    lines, texts = first_line + np.flatnonzero(kept), texts.filter(kept)
    if has_quotes:
        one_per_line = pc.replace_substring_regex(texts, rf"({_SPACED_CELL})[ \t]*", "\\1\n")
        rows = pc.split_pattern(pc.ascii_rtrim(one_per_line, "\n"), "\n")
    else:
        rows = pc.ascii_split_whitespace(texts)
    widths = pc.list_value_length(rows).to_numpy()
    if len(uneven := np.flatnonzero(widths != width)):
        raise _ragged(name, lines[uneven[0]], widths[uneven[0]], width)
    columns = [pc.list_element(rows, index) for index in range(width)]
    if has_quotes:
        columns = [pc.replace_substring_regex(cells, '^"(.*)"$', r"\1") for cells in columns]
        columns = [pc.replace_substring_regex(cells, r'["\\]"', '"') for cells in columns]
    return [pa.chunked_array([column.cast(pa.string())]) for column in columns], lines
