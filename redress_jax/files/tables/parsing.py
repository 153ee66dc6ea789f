"""Numbers as people write them. Text that can be read in two ways is refused.

Arrow parses a plain column directly. Any other is parsed once for each of its distinct texts.
"""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from redress_jax.files.tables.conventions import Question
from redress_jax.files.tables.table import (
    DECIMAL_MARKS,
    Table,
    factorize,
    is_date,
    is_text,
    matching,
    rewritten,
    to_mask,
)

# An empty cell, the usual marks for a missing value, and a spreadsheet's errors such as #DIV/0!.
MISSING = r"(?i)^(|na|n/a|nan|null|none|<na>|\?|-|\.|#n/a|#[a-z/0]+[!?])$"


def _number_pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+"
    return rf"^[+-]?(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?$"


_NUMBER = {"point": _number_pattern(".", ","), "comma": _number_pattern(",", ".")}
_CURRENCY = "$€£¥₹"
_NUMBER_REWRITES = (
    (r"\x{2212}", "-"),  # the typographic minus
    (r"\x{2019}", "'"),  # the typographic apostrophe, which groups thousands in Switzerland
    (rf" ?[{_CURRENCY}%] ?", ""),
    (r"^\((.+)\)$", r"-\1"),  # Accountants write -12 as (12) or as 12-.
    (r"^([\d., ]+)-$", r"-\1"),
)


@dataclass(frozen=True)
class Numbers:
    """A column read as numbers."""

    values: np.ndarray  # NaN where a cell is missing or is a word
    words: np.ndarray  # which cells are words
    mark: str | None = None  # the decimal mark of the column, if anything settles it
    is_grouped: bool = False  # whether any has a thousands separator

    @property
    def has_fractions(self) -> bool:
        return bool((self.values > np.floor(self.values)).any())

    @property
    def is_numeric(self) -> bool:
        """Whether the column is meant as numbers: it has some, and no more words than numbers."""
        count = np.count_nonzero(~np.isnan(self.values))
        return bool(count > 0 and count >= np.count_nonzero(self.words))


def looks_numeric(text: str) -> bool:
    return any(re.match(pattern, text) for pattern in _NUMBER.values())


def is_word(text: str) -> bool:
    """Whether a cell is neither a number, as people write one, nor a mark for a missing one."""
    bare = unicodedata.normalize("NFKC", text).strip(f"{_CURRENCY}%()\u2212 ")
    return not (looks_numeric(bare) or re.match(MISSING, text))


def evident_decimal_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark of the texts that can be read in only one way, if they agree."""
    evident = set()
    for text in texts:
        bare = text.strip(f"{_CURRENCY}% \xa0")
        marks = [mark for mark, pattern in _NUMBER.items() if re.match(pattern, bare)]
        if len(marks) == 1:
            evident.add(marks[0])
    return evident.pop() if len(evident) == 1 else None


def parse_numbers(table: Table, column: str) -> Numbers:
    """Any column as numbers. Dates and booleans count as words."""
    found = _parse_plain(table, column) or _parse_formatted(table, column)
    codes = [float(code) for code in table.about(column).missing if _is_plain(code)]
    if not codes:
        return found
    return replace(found, values=np.where(np.isin(found.values, codes), np.nan, found.values))


def read_numbers(table: Table, column: str) -> np.ndarray:
    """A column in which every cell must be a finite number."""
    values = parse_numbers(table, column).values
    table.refuse(column, ~np.isfinite(values), "is not a finite number.")
    return values


def _is_plain(text: str) -> bool:
    return re.fullmatch(r"-?(\d+(\.\d+)?|inf)", text) is not None


def _parse_plain(table: Table, column: str) -> Numbers | None:
    """None for text that Arrow cannot read, or in which a point may group thousands."""
    cells = table.cells[column]
    mark = table.decimal
    if is_date(cells) or pa.types.is_boolean(cells.type):
        return Numbers(np.full(len(cells), np.nan), to_mask(cells.is_valid()))
    if pa.types.is_duration(cells.type):
        cells = cells.cast(pa.int64())
    elif pa.types.is_decimal(cells.type):
        cells = cells.cast(pa.string())  # The direct cast can miss the nearest float.
    elif pa.types.is_float32(cells.type) and table.has_header and not table.about(column).title:
        # As a CSV file has it: 0.1, and not 0.100000001. Embeddings are too large for this.
        cells = cells.cast(pa.string())
    elif is_text(cells) and mark != "point":
        has_point = to_mask(pc.match_substring(cells, "."))
        if has_point.any():
            may_group_thousands = mark or table.separator == ";" or not has_point.all()
            if may_group_thousands:
                return None
            mark = "point"
    try:
        values = cells.cast(pa.float64(), safe=False).to_numpy()
    except pa.ArrowInvalid:
        return None
    return Numbers(values, np.zeros(len(values), dtype=bool), mark)


def _parse_formatted(table: Table, column: str) -> Numbers:
    """Text with decimal commas, thousands separators, currency signs, percentages or words."""
    rows, distinct = factorize(table.cells[column])
    written = table.without_codes(column, distinct)
    texts = written
    if matching(written, r"[^\d.,eE+-]|-$").any():
        texts = rewritten(pc.utf8_normalize(written, "NFKC"), _NUMBER_REWRITES)
    is_missing = matching(written, MISSING)
    fits = {mark: matching(texts, _NUMBER[mark]) for mark in DECIMAL_MARKS}
    doubt = "may hold a decimal mark or a thousands separator."
    question = Question(table, column, rows, fits, "decimal", doubt)
    mark, is_open = _decimal_mark(question, written, texts)
    is_mostly_words = 2 * fits["point"][rows].sum() < (~is_missing)[rows].sum()
    if table.conventions == "inferred" and is_mostly_words:
        is_open[:] = False
    is_grouped = matching(texts, r"\." if mark == "comma" else ",")
    if not table.may_group:
        question.refuse_open(is_open & is_grouped)

    values = np.full(len(texts), np.nan)
    for each, is_read in question.readings(mark, is_open).items():
        values[is_read] = _to_floats(texts.filter(is_read), each)
    values[to_mask(pc.ends_with(written, "%"))] /= 100
    words = np.isnan(values) & ~is_missing
    return Numbers(values[rows], words[rows], mark, bool(is_grouped.any()))


def _decimal_mark(
    question: Question, written: pa.Array, texts: pa.Array
) -> tuple[str | None, np.ndarray]:
    """The column's mark, if anything settles it, and the texts whose value depends on it."""
    table = question.table
    is_open = question.fits["point"] & question.fits["comma"] & matching(texts, "[.,]")
    mark = question.by_vote(table.decimal)
    if mark is not None or table.separator == ";":
        return mark, is_open
    # 1,234 is always ambiguous. 1.234 is so in a European file, in a sum of money, and where
    # 1.250 stands beside 980, since as fractions those would be 1.25 or 980.000.
    is_doubtful = matching(written, f"[,{_CURRENCY}]")
    if table.conventions == "inferred" and matching(texts, r"^-?[1-9]\d*$").any():
        is_doubtful |= matching(texts, r"\.\d\d0$")
    if (is_open & is_doubtful).any():
        return None, is_open & is_doubtful
    if is_open.any() or table.conventions == "stored":
        return "point", is_open
    return None, is_open


def _to_floats(texts: pa.Array, mark: str) -> np.ndarray:
    thousands = "." if mark == "comma" else ","
    for ignored in (thousands, " ", "'", "+"):
        texts = pc.replace_substring(texts, ignored, "")
    return pc.replace_substring(texts, ",", ".").cast(pa.float64()).to_numpy()
