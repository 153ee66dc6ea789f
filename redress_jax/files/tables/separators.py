"""Which character stands between the cells of a text file, judged by its first lines."""

import csv
import re
from collections import Counter

from redress_jax.errors import InputError
from redress_jax.files.tables.header import Row
from redress_jax.files.tables.parsing import looks_numeric
from redress_jax.files.tables.table import ReadOptions

SEPARATORS = "\t;|,"  # Ties go to the first, since a comma is the likeliest to be part of a cell.
CELL_BETWEEN_SPACES = r'"(?:[^"\\]|\\.|"")*"|[^ \t\n]+'
# A separator that splits a smaller share of the rows alike only stands within some cells.
MIN_SHARE = 0.25


def find_separator(name: str, lines: list[str], options: ReadOptions, *, has_pairs: bool) -> str:
    """A list of pairs is known to have several columns."""
    texts = _filled(lines)
    if not has_pairs and _is_one_column_of_numbers(name, texts, options):
        return "\t"  # There is none, and the commas must stay within their numbers.
    _refuse_quoted_lines(name, texts)
    shares = {separator: _share_split_alike(lines, separator) for separator in SEPARATORS}
    best = max(SEPARATORS, key=lambda separator: shares[separator])
    if has_pairs or _may_have_spaces(texts, shares[best]):
        of_spaces = _share_split_alike(lines, " ")
        if of_spaces > shares[best] and (has_pairs or of_spaces > 0.5):
            return " "
    return best if shares[best] > MIN_SHARE else ","


def stated_separator(first_line: str) -> str | None:
    """The one that a line such as "sep=;" names, as spreadsheets write it."""
    stated = re.fullmatch(r'"?sep=([ -~\t])"?[,;\t]*\n', first_line)
    return stated[1] if stated else None


def has_double_colons(lines: list[str]) -> bool:
    """Whether "::" stands between the cells, as in MovieLens's files, and not within one."""
    texts = [line for line in lines if line.strip()]
    counts = {text.count("::") for text in texts}
    has_other = any(all(separator in text for text in texts) for separator in SEPARATORS)
    return len(counts) == 1 and counts != {0} and not has_other


def split_sample(lines: list[str], separator: str) -> tuple[list[Row], list[int]]:
    """Rows of cells, and the number of lines before each. A quoted cell may span several lines."""
    rows = []
    if separator == " ":
        for line in lines:
            cells = re.findall(CELL_BETWEEN_SPACES, line)
            rows.append([cell.strip('"') for cell in cells])
        return rows, list(range(len(lines) + 1))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    lines_before = [0]
    for row in reader:
        rows.append([cell.strip().strip("\ufeff") for cell in row])
        lines_before.append(reader.line_num)
    return rows, lines_before


def has_row_names(rows: list[Row], lines: list[str], separator: str) -> bool:
    """Whether the header is one cell short because R's write.table left out that of the names."""
    filled = [row for row in rows if any(row)]
    if len(filled) < 2:
        return False
    header, *body = filled
    if not all(header) or _has_number(header):
        return False
    is_one_wider = all(len(row) == len(header) + 1 for row in body)
    if not is_one_wider or not any(row[-1] for row in body):
        return False
    names = [row[0] for row in body]
    if len(set(names)) < len(names):
        return False
    # The spare cell could also come from a decimal comma, or the short line could be a title.
    are_counted = names == [str(number + 1) for number in range(len(names))]
    if separator != "," and are_counted:
        return True
    are_quoted = all(line.startswith('"') for line in lines if line.strip())
    has_clear_separator = separator not in ", " and len(header) > 1
    header_follows = _has_number(body[-1]) and not _has_number(body[0])
    return (are_quoted or has_clear_separator) and not header_follows


def _filled(lines: list[str]) -> list[str]:
    return [line.strip() for line in lines if line.strip()]


def _has_number(row: Row) -> bool:
    return any(looks_numeric(cell) for cell in row)


def _share_split_alike(lines: list[str], separator: str) -> float:
    """The largest share of the rows that it splits into the same number of cells, above one."""
    try:
        rows, _ = split_sample(lines, separator)
    except csv.Error:  # A wide row read with the wrong separator is one overlong cell.
        return 0
    if len(rows) == 2 and len(rows[0]) > 1 and has_row_names(rows, lines, separator):
        return 1
    widths = Counter(len(row) for row in rows if any(row))
    counts = [count for width, count in widths.items() if width > 1]
    return max(counts) / widths.total() if counts else 0


def _may_have_spaces(texts: list[str], best_share: float) -> bool:
    """Spaces also stand within cells. So they count only between numbers, or as a last resort.

    The first lines must then look like a table, which "name" above "Ann Lee" does not.
    """
    has_only_numbers = all(looks_numeric(cell) for text in texts[1:] for cell in text.split())
    starts_spaced = len(texts) > 1 and (" " in texts[0] or texts[1].startswith('"'))
    return has_only_numbers or (starts_spaced and best_share <= 0.5)


def _is_one_column_of_numbers(name: str, texts: list[str], options: ReadOptions) -> bool:
    if not texts:
        return False
    first, *others = texts
    if not all(map(looks_numeric, others)):
        return False
    if not any(separator in first for separator in SEPARATORS):
        # With spaces in the first line and below it, "1 234" is two cells.
        return " " not in first or not any(" " in text for text in others)
    if not looks_numeric(first) or options.decimal == "point":
        return False
    # Without a header, 0,25 may be one number or two. It is two, unless every line starts with
    # a zero or a second cell would start with one, as in 3,05.
    all_start_with_zero = all(text.startswith("0") for text in texts)
    has_padded_cell = any(re.search(r",0\d", text) for text in texts)
    has_zeros = all_start_with_zero or has_padded_cell
    if has_zeros and options.decimal is None:
        raise InputError(
            f"{name}: {first!r} may be one number or two cells. Pass `decimal='comma'` for one "
            "number, or `decimal='point'`."
        )
    return has_zeros


def _refuse_quoted_lines(name: str, texts: list[str]) -> None:
    if len(texts) < 2 or looks_numeric(texts[0].strip('"')):
        return
    quoted = [text for text in texts if re.fullmatch(r'"(?:[^"]|"")*"', text)]
    for separator in SEPARATORS:
        in_header = texts[0].count(separator)
        whole_rows = [text for text in quoted if text.count(separator) >= in_header > 0]
        is_most = 2 * len(whole_rows) >= len(texts) - 1
        if is_most and whole_rows != texts[:1]:
            raise InputError(
                f"{name}: whole lines stand in quotes, as when a spreadsheet takes each for one "
                f"cell. Split that column at {separator!r} and save it again, or use the original."
            )
