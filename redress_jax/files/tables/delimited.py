"""Text whose cells are separated by commas, tabs, semicolons, bars, "::" or spaces.

The separator and the header are guessed from the first lines. Arrow then splits the whole text.
"""

import csv
import io
import re
from collections import Counter
from itertools import islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from redress_jax.errors import InputError
from redress_jax.files.tables import limits
from redress_jax.files.tables.header import SAMPLE_SIZE, Expected, Row
from redress_jax.files.tables.layout import MAX_NOTE_ROWS, RawTable, find_foot, find_top
from redress_jax.files.tables.parsing import looks_numeric
from redress_jax.files.tables.table import EmptyTableError, ReadOptions, to_mask

_SEPARATORS = "\t;|,"  # Ties go to the first, since a comma is the likeliest to be part of a cell.
_CELL_BETWEEN_SPACES = r'"(?:[^"\\]|\\.|"")*"|[^ \t\n]+'


def read_delimited(name: str, content: bytes, expected: Expected, options: ReadOptions) -> RawTable:
    """`content` is UTF-8 with line feeds."""
    edges = expected.has_pairs  # Those are known to have several columns.
    if b"`" in content:  # A table that was copied from Markdown has fences around it.
        content = re.sub(rb"(?m)^```.*", b"", content)
    head, offsets = _first_lines(content)
    if _has_double_colons(head):  # Arrow splits only at single characters.
        content = content.replace(b"::", b"\t")
        head, offsets = _first_lines(content)
    if any(line.count("\0") > len(line) / 4 for line in head[:2]):
        raise InputError(f"{name} is not a text table. Save it as CSV, xlsx or Parquet.")
    if head and (stated := re.fullmatch(r'"?sep=([ -~\t])"?[,;\t]*\n', head[0])):
        head[0], separator = "\n", stated[1]
    elif not edges and _is_one_column_of_numbers(name, head, options):
        separator = "\t"  # There is none, and the commas must stay within their numbers.
    else:
        _refuse_quoted_lines(name, head)
        separator = _guess_separator(head, edges=edges)

    rows, lines_before = _split_sample(head, separator)
    has_row_names = not options.no_header and _has_row_names(rows, head, separator)
    if has_row_names:
        next(filter(any, rows)).insert(0, "")
    header, start, data_start, notices = find_top(name, rows, expected, options)
    if has_row_names:
        notices.append(f"{name}: the header is one short, so the first column names the rows.")
    data = [row for row in rows[data_start:] if any(row)]
    if not data:
        hint = "" if edges else " If its only line is no header, pass `no_header`."
        raise EmptyTableError(f"{name} has no rows of data.{hint}")

    width = Counter(map(len, data)).most_common(1)[0][0]
    limits.check_shape(name, content.count(b"\n"), width)
    skipped = lines_before[data_start]
    second_row = offsets[lines_before[data_start + 1]]
    end, skipped_notes = _end_of_table(name, content, second_row, separator, width)
    notices += skipped_notes
    body = pa.py_buffer(content).slice(offsets[skipped], end - offsets[skipped])
    has_quotes = content.find(b'"', offsets[skipped]) >= 0
    if separator == " ":
        columns, lines = _split_on_spaces(name, body, skipped + 1, width, has_quotes)
    else:
        columns, lines = _split_on_separator(name, body, skipped + 1, width, separator, has_quotes)
    if header is not None:
        has_spare_names = any(header[width:])
        has_unnamed_cells = any(any(row[len(header) : width]) for row in data)
        if has_spare_names or has_unnamed_cells:
            raise _ragged_error(name, lines_before[start] + 1, len(header), width)
    return RawTable(header, columns, lines, separator=separator, notices=notices, is_sheet=True)


def as_one_text(buffer: pa.Buffer) -> pa.Array:
    """Bytes as an Arrow array of one text, without a copy."""
    offsets = pa.py_buffer(np.array([0, buffer.size], dtype=np.int64))
    return pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, buffer])


def _first_lines(content: bytes) -> tuple[list[str], list[int]]:
    """The lines of the sample, and the offset at which each starts."""
    lines, offsets, filled = [], [0], 0
    # Blank lines do not count towards the sample, but a file of nothing else must not take long.
    for line in islice(io.BytesIO(content), 1_000_000):
        lines.append(line.decode())
        offsets.append(offsets[-1] + len(line))
        if line.strip():
            filled += 1
        if filled == SAMPLE_SIZE:
            break
    return lines, offsets


def _has_double_colons(lines: list[str]) -> bool:
    """Whether "::" stands between the cells, as in MovieLens's files, and not within one."""
    texts = [line for line in lines if line.strip()]
    counts = {text.count("::") for text in texts}
    has_other = any(all(separator in text for text in texts) for separator in _SEPARATORS)
    return len(counts) == 1 and counts != {0} and not has_other


def _end_of_table(
    name: str, content: bytes, earliest: int, separator: str, width: int
) -> tuple[int, list[str]]:
    """The offset at which any notes below the table begin, and a notice of them."""
    starts = [len(content)]
    while len(starts) <= MAX_NOTE_ROWS and starts[0] > earliest:
        starts.insert(0, content.rfind(b"\n", 0, starts[0] - 1) + 1)
    lines = [content[start:stop].decode() for start, stop in pairwise(starts)]
    # Each line is split alone, since the first may begin within a quoted cell.
    rows = [_split_sample([line], separator)[0][0] for line in lines]
    count, notices = find_foot(name, rows, width)
    return starts[-1 - count], notices


def _split_sample(lines: list[str], separator: str) -> tuple[list[Row], list[int]]:
    """Rows of cells, and the number of lines before each. A quoted cell may span several lines."""
    if separator == " ":
        cells = (re.findall(_CELL_BETWEEN_SPACES, line) for line in lines)
        return [[cell.strip('"') for cell in row] for row in cells], list(range(len(lines) + 1))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, lines_before = [], [0]
    for row in reader:
        rows.append([cell.strip().strip("\ufeff") for cell in row])
        lines_before.append(reader.line_num)
    return rows, lines_before


def _is_one_column_of_numbers(name: str, lines: list[str], options: ReadOptions) -> bool:
    texts = [line.strip() for line in lines if line.strip()]
    if not texts or not all(map(looks_numeric, texts[1:])):
        return False
    if not any(separator in texts[0] for separator in _SEPARATORS):
        # With spaces in the first line and below it, "1 234" is two cells.
        return " " not in texts[0] or not any(" " in text for text in texts[1:])
    if not looks_numeric(texts[0]) or options.decimal == "point":
        return False
    # Without a header, 0,25 may be one number or two. It is two, unless every line starts with
    # a zero or a second cell would start with one, as in 3,05.
    has_zeros = all(text.startswith("0") for text in texts) or re.search(r",0\d", " ".join(texts))
    if has_zeros and options.decimal is None:
        raise InputError(
            f"{name}: {texts[0]!r} may be one number or two cells. Pass `decimal='comma'` for one "
            "number, or `decimal='point'`."
        )
    return bool(has_zeros)


def _refuse_quoted_lines(name: str, lines: list[str]) -> None:
    texts = [line.strip() for line in lines if line.strip()] or [""]
    quoted = [text for text in texts if re.fullmatch(r'"(?:[^"]|"")*"', text)]
    for separator in _SEPARATORS if not looks_numeric(texts[0].strip('"')) else "":
        whole = [text for text in quoted if text.count(separator) >= texts[0].count(separator) > 0]
        if 2 * len(whole) >= max(len(texts) - 1, 1) and len(texts) > 1 and whole != texts[:1]:
            raise InputError(
                f"{name}: whole lines stand in quotes, as when a spreadsheet takes each for one "
                f"cell. Split that column at {separator!r} and save it again, or use the original."
            )


def _guess_separator(lines: list[str], *, edges: bool) -> str:
    """The separator that splits the largest share of the rows into the same number of cells."""

    def share(separator: str) -> float:
        try:
            rows = _split_sample(lines, separator)[0]
        except csv.Error:  # A wide row read with the wrong separator is one overlong cell.
            return 0
        if len(rows) == 2 and len(rows[0]) > 1 and _has_row_names(rows, lines, separator):
            return 1
        widths = Counter(len(row) for row in rows if any(row))
        counts = [count for width, count in widths.items() if width > 1]
        return max(counts) / widths.total() if counts else 0

    shares = {separator: share(separator) for separator in _SEPARATORS}
    best = max(shares, key=shares.__getitem__)
    # Spaces also stand within cells. So they count only between ids or numbers, or where no other
    # separator fits and the first lines look like a table ("name" above "Ann Lee" does not).
    texts = [line.strip() for line in lines if line.strip()]
    numbers_only = all(looks_numeric(cell) for text in texts[1:] for cell in text.split())
    starts_spaced = len(texts) > 1 and (" " in texts[0] or texts[1].startswith('"'))
    if edges or numbers_only or (starts_spaced and shares[best] <= 0.5):
        spaces = share(" ")
        if spaces > shares[best] and (edges or spaces > 0.5):
            return " "
    return best if shares[best] > 0.25 else ","


def _has_row_names(rows: list[Row], lines: list[str], separator: str) -> bool:
    """Whether the header is one cell short because R's write.table left out that of the names."""
    header, *body = [row for row in rows if any(row)] or [[]]
    if not body or not all(header) or any(map(looks_numeric, header)):
        return False
    if {len(row) for row in body} != {len(header) + 1} or not any(row[-1] for row in body):
        return False
    names = [row[0] for row in body]
    if len(set(names)) < len(names):
        return False
    # The spare cell could also come from a decimal comma, or the short line could be a title.
    if separator != "," and names == [str(number + 1) for number in range(len(names))]:
        return True
    are_quoted = all(line.startswith('"') for line in lines if line.strip())
    header_follows = any(map(looks_numeric, body[-1])) and not any(map(looks_numeric, body[0]))
    return (are_quoted or (separator not in ", " and len(header) > 1)) and not header_follows


def _ragged_error(name: str, line: int, found: int, width: int) -> InputError:
    return InputError(
        f"{name}, line {line} has {found} cell(s) where other lines have {width}. Look for a "
        "missing cell, a stray quote or an unquoted separator. If the separator was mistaken, "
        "name it in a first line such as 'sep=;'."
    )


def _split_on_separator(
    name: str, body: pa.Buffer, first_line: int, width: int, separator: str, has_quotes: bool
) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    """The columns as text, and the line on which each row starts."""
    blank: list[int] = []
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_other_width(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f" \t\x1a{separator}"):  # \x1a ends a file from DOS.
            ragged.append(row)
            return "error"
        blank.append(row.number - 1)
        return "skip"

    # Arrow sees a quote only right after the separator, so spaces before one have to go.
    escaped = re.escape(separator).encode()
    if re.search(escaped + rb' +"', memoryview(body)[:100_000]):
        quoted_cell = rb'(?<![^\n%s]) *("(?:[^"]|"")*")' % escaped
        body = pa.py_buffer(re.sub(quoted_cell, rb"\1", body.to_pybytes()))
    names = [str(index) for index in range(width)]
    try:
        columns = pyarrow.csv.read_csv(
            body,
            # Arrow numbers the rows only when one thread reads them. A row must fit in a block.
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
        # Arrow counts rows, and the csv module tells how many lines those took.
        reader = csv.reader(io.TextIOWrapper(pa.BufferReader(body), "utf-8"), delimiter=separator)
        for _ in islice(reader, ragged[0].number - 1):
            pass
        line = first_line + reader.line_num
        raise _ragged_error(name, line, ragged[0].actual_columns, width) from None

    lines = first_line + np.delete(np.arange(len(columns[0]) + len(blank)), blank)
    if has_quotes:
        breaks = sum(pc.count_substring(column, "\n").to_numpy() for column in columns)
        lines += np.cumsum(breaks) - breaks
        # Arrow takes all that follows an unclosed quote for the last cell.
        ends_with_quote = re.search(rb'"\s*$', memoryview(body)[-1000:])
        if "\n" in columns[-1][-1].as_py() and not ends_with_quote:
            raise InputError(f"{name}, line {lines[-1]} opens a quote that is never closed.")
    return columns, lines


def _split_on_spaces(
    name: str, body: pa.Buffer, first_line: int, width: int, has_quotes: bool
) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    """The same for cells between runs of spaces and tabs, which Arrow's CSV reader cannot split."""
    texts = pc.ascii_trim_whitespace(pc.split_pattern(as_one_text(body), "\n").flatten())
    is_filled = to_mask(pc.not_equal(texts, ""))
    lines, texts = first_line + np.flatnonzero(is_filled), texts.filter(is_filled)
    if has_quotes:
        marked = pc.replace_substring_regex(texts, rf"({_CELL_BETWEEN_SPACES})[ \t]*", "\\1\n")
        rows = pc.split_pattern(pc.ascii_rtrim(marked, "\n"), "\n")
    else:
        rows = pc.ascii_split_whitespace(texts)
    widths = pc.list_value_length(rows).to_numpy()
    if len(ragged := np.flatnonzero(widths != width)):
        raise _ragged_error(name, lines[ragged[0]], widths[ragged[0]], width)
    columns = [pc.list_element(rows, index) for index in range(width)]
    if has_quotes:
        columns = [pc.replace_substring_regex(cells, '^"(.*)"$', r"\1") for cells in columns]
        columns = [pc.replace_substring_regex(cells, r'["\\]"', '"') for cells in columns]
    return [pa.chunked_array([column.cast(pa.string())]) for column in columns], lines
