"""Numbers as people write them: decimal commas, thousands separators, currency and percent."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from redress_jax.tables.table import Table, is_date, is_text, to_mask

MISSING = r"(?i)^(|na|n/a|nan|null|none|<na>|\?|-|\.|#n/a|#[a-z/0]+[!?])$"


def _pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+"
    return rf"^[+-]?(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?$"


_PATTERNS = {"point": _pattern(".", ","), "comma": _pattern(",", ".")}
_CURRENCY = "$€£¥₹"
_REWRITES = (
    (r"\x{2212}", "-"),
    (r"\x{2019}", "'"),
    (rf" ?[{_CURRENCY}%] ?", ""),
    (r"^\((.+)\)$", r"-\1"),
    (r"^([\d., ]+)-$", r"-\1"),
)


@dataclass(frozen=True)
class Numbers:
    """A column read as numbers. `values` is NaN where a cell is missing or is a word."""

    values: np.ndarray
    words: np.ndarray

    @property
    def is_numeric(self) -> bool:
        """Whether the column is meant as numbers, stray words or not."""
        count = np.count_nonzero(~np.isnan(self.values))
        return bool(count > 0 and count >= np.count_nonzero(self.words))


def looks_numeric(text: str) -> bool:
    return any(re.match(pattern, text) for pattern in _PATTERNS.values())


def is_word(text: str) -> bool:
    """Whether a cell is neither a number, as people write one, nor a mark for a missing one."""
    bare = unicodedata.normalize("NFKC", text).strip(f"{_CURRENCY}%()\u2212 ")
    return not (looks_numeric(bare) or re.match(MISSING, text))


def decimal_mark_shown(texts: Iterable[str]) -> str | None:
    """The decimal mark of the texts that can be read in only one way, if they agree."""
    shown = set()
    for text in texts:
        bare = text.strip(f"{_CURRENCY}% \xa0")
        marks = [mark for mark, pattern in _PATTERNS.items() if re.match(pattern, bare)]
        if len(marks) == 1:
            shown.add(marks[0])
    return shown.pop() if len(shown) == 1 else None


def parse_numbers(table: Table, column: str) -> Numbers:
    cells = table.cells[column]
    if is_date(cells) or pa.types.is_boolean(cells.type):
        return Numbers(np.full(len(cells), np.nan), to_mask(pc.is_valid(cells)))
    if pa.types.is_duration(cells.type):
        cells = cells.cast(pa.int64())
    elif pa.types.is_decimal(cells.type):
        cells = cells.cast(pa.string())  # The direct cast can miss the nearest float.
    elif is_text(cells) and _points_may_group(table, cells):
        return _parse_written(table, column)
    try:
        values = pc.cast(cells, pa.float64(), safe=False).to_numpy()
    except pa.ArrowInvalid:
        return _parse_written(table, column)
    return Numbers(values, np.zeros(len(values), dtype=bool))


def read_numbers(table: Table, column: str) -> np.ndarray:
    """A column in which every cell must be a finite number."""
    values = parse_numbers(table, column).values
    table.refuse(column, ~np.isfinite(values), "is not a finite number.")
    return values


def _any(flags: pa.ChunkedArray) -> bool:
    return bool(pc.any(flags).as_py())


def _points_may_group(table: Table, cells: pa.ChunkedArray) -> bool:
    """If not, the column's points are decimal points, and Arrow's own fast parser serves."""
    if table.decimal == "point" or not _any(has_point := pc.match_substring(cells, ".")):
        return False
    return table.decimal == "comma" or table.separator == ";" or not pc.all(has_point).as_py()


def _keeps_odd_zeros(texts: pa.Array) -> bool:
    """Whether 1.250 stands beside 980. As fractions they would be 1.25, or else 980.000."""
    return all(_any(pc.match_substring_regex(texts, p)) for p in (r"\.\d\d0$", r"^-?[1-9]\d*$"))


def _parse_written(table: Table, column: str) -> Numbers:
    encoded = pc.dictionary_encode(table.cells[column].combine_chunks())
    texts, rows = encoded.dictionary, encoded.indices.to_numpy()
    missing = to_mask(pc.match_substring_regex(texts, MISSING))
    percent = to_mask(pc.ends_with(texts, "%"))
    is_money = _any(pc.match_substring_regex(texts, f"[{_CURRENCY}]"))
    if _any(pc.match_substring_regex(texts, r"[^\d.,eE+-]|-$")):
        texts = pc.utf8_normalize(texts, "NFKC")
        for pattern, replacement in _REWRITES:
            texts = pc.replace_substring_regex(texts, pattern, replacement)
    point, comma = (to_mask(pc.match_substring_regex(texts, p)) for p in _PATTERNS.values())

    only_point, only_comma = (point & ~comma)[rows].sum(), (comma & ~point)[rows].sum()
    if only_point or only_comma:
        mark = "point" if only_point >= only_comma else "comma"
    else:
        mark = table.decimal or "point"
        if table.decimal is None and 2 * point[rows].sum() >= (~missing)[rows].sum():
            points_may_group = table.separator == ";" or is_money or _keeps_odd_zeros(texts)
            doubtful = "[.,]" if points_may_group else ","
            table.refuse(
                column,
                (point & to_mask(pc.match_substring_regex(texts, doubtful)))[rows],
                "may hold a decimal mark or a thousands separator. "
                "Pass `decimal='point'` or `decimal='comma'`.",
            )
    valid = point if mark == "point" else comma
    plain = texts.filter(valid)
    for separator in ("," if mark == "point" else ".", " ", "'", "+"):
        plain = pc.replace_substring(plain, separator, "")
    values = np.full(len(texts), np.nan)
    values[valid] = pc.cast(pc.replace_substring(plain, ",", "."), pa.float64()).to_numpy()
    values[percent] /= 100
    return Numbers(values[rows], (~valid & ~missing)[rows])
