"""Numbers and dates as people write them. Text that can be read in two ways is refused.

Arrow parses a plain column directly. Any other is parsed once for each of its distinct texts.
"""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from redress_jax.files.tables.table import (
    DATE_ORDERS,
    DECIMAL_MARKS,
    Table,
    factorize,
    is_date,
    is_text,
    matching,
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

_YEAR_LAST = r"^(\d{1,2})[./-](\d{1,2})[./-](\d{4})\b"
_YEAR_FIRST = r"^\d{4}([./-]\d{1,2}[./-]\d{1,2}|-\d\d$)"
MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MONTH_NAMED = rf"^(\pL+,? )?(\d{{1,2}}[ -]{MONTH}[ -]|{MONTH} \d{{1,2}},? )\d{{4}}\b"
_DATE = f"{_YEAR_LAST}|{_YEAR_FIRST}|{_MONTH_NAMED}"
# These turn GMT+2 into +02:00. pandas would follow POSIX, where it means two hours behind.
_OFFSET_REWRITES = (
    (r"(?i) ?\(?(?:GMT|UTC?) ?([+-]\d[\d:]*)\)?(?: \(.*\))?$", r" \1"),
    (r" ([+-])(\d(?::?\d\d)?)$", r" \10\2"),
    (r" ([+-]\d\d)$", r" \1:00"),
)
_TIME_WITH_ZONE_NAME = r"\d:\d\d[\d:.,]* ?(?i:[ap]\.?m\.? )?\pL[\pL/_]{2,}"
_Ways = dict[str, np.ndarray]  # for each way of writing a value, a mask of distinct texts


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
    if not (codes := [float(code) for code in table.about(column).missing if _is_plain(code)]):
        return found
    return replace(found, values=np.where(np.isin(found.values, codes), np.nan, found.values))


def read_numbers(table: Table, column: str) -> np.ndarray:
    """A column in which every cell must be a finite number."""
    values = parse_numbers(table, column).values
    table.refuse(column, ~np.isfinite(values), "is not a finite number.")
    return values


def _is_plain(text: str) -> bool:
    return re.fullmatch(r"-?\d+(\.\d+)?", text) is not None


def _parse_plain(table: Table, column: str) -> Numbers | None:
    """None for text that Arrow cannot read, or in which a point may group thousands."""
    cells, mark = table.cells[column], table.decimal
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
        if has_point.any() and (mark or table.separator == ";" or not has_point.all()):
            return None
        mark = "point" if has_point.any() else mark
    try:
        values = cells.cast(pa.float64(), safe=False).to_numpy()
    except pa.ArrowInvalid:
        return None
    return Numbers(values, np.zeros(len(values), dtype=bool), mark)


def _parse_formatted(table: Table, column: str) -> Numbers:
    """Text with decimal commas, thousands separators, currency signs, percentages or words."""
    rows, written = factorize(table.cells[column])
    texts = written = table.without_codes(column, written)
    if matching(written, r"[^\d.,eE+-]|-$").any():
        texts = _rewrite(pc.utf8_normalize(written, "NFKC"), _NUMBER_REWRITES)
    missing = matching(written, MISSING)
    fits = {mark: matching(texts, _NUMBER[mark]) for mark in DECIMAL_MARKS}
    is_open = fits["point"] & fits["comma"] & matching(texts, "[.,]")
    mark = _convention(table, rows, fits, table.decimal)
    if mark is None and table.separator != ";":
        # 1,234 is always ambiguous. 1.234 is so in a European file, in a sum of money, and where
        # 1.250 stands beside 980, since as fractions those would be 1.25 or 980.000.
        is_doubtful = matching(written, f"[,{_CURRENCY}]")
        if table.conventions == "inferred":
            is_doubtful |= matching(texts, r"\.\d\d0$") & matching(texts, r"^-?[1-9]\d*$").any()
        if (is_open & is_doubtful).any():
            is_open &= is_doubtful
        elif is_open.any() or table.conventions == "stored":
            mark = "point"
    if table.conventions == "inferred" and 2 * fits["point"][rows].sum() < (~missing)[rows].sum():
        is_open[:] = False  # This is a column of words.
    doubt = "may hold a decimal mark or a thousands separator."
    is_grouped = matching(texts, r"\." if mark == "comma" else ",")
    if not table.may_group:
        _ways(table, column, rows, fits, is_open & is_grouped, None, "decimal", doubt)
    values = np.full(len(texts), np.nan)
    for way, valid in _ways(table, column, rows, fits, is_open, mark, "decimal", doubt).items():
        plain = texts.filter(valid)
        for ignored in ("." if way == "comma" else ",", " ", "'", "+"):
            plain = pc.replace_substring(plain, ignored, "")
        values[valid] = pc.replace_substring(plain, ",", ".").cast(pa.float64()).to_numpy()
    values[to_mask(pc.ends_with(written, "%"))] /= 100
    return Numbers(values[rows], (np.isnan(values) & ~missing)[rows], mark, bool(is_grouped.any()))


def _convention(table: Table, rows: np.ndarray, fits: _Ways, given: str | None) -> str | None:
    """Which of two ways a column is written in. Cells that fit only one vote, if they may."""
    first, second = fits.values()
    votes = {way: (fit & (first ^ second))[rows].sum() for way, fit in fits.items()}
    has_vote = table.conventions == "inferred" and any(votes.values())
    return max(votes, key=votes.__getitem__) if has_vote else given


def _ways(
    table: Table,
    column: str,
    rows: np.ndarray,
    fits: _Ways,
    is_open: np.ndarray,
    way: str | None,
    keyword: str,
    doubt: str,
) -> _Ways:
    """The texts to read in each way. Those that are `is_open` fit both, with different results."""
    if way is None:
        flags = " or ".join(f"`{keyword}={each!r}`" for each in fits)
        table.refuse(column, is_open[rows], f"{doubt} Pass {flags}.")
        return fits
    if table.conventions == "inferred":
        return {way: fits[way]}
    (other,) = set(fits) - {way}
    is_other = fits[other] & ~fits[way]
    if table.conventions == "stored" or is_open.any():
        table.refuse(
            column,
            is_other[rows],
            f"does not fit `{keyword}={way!r}`, by which the model reads this column. Correct it, "
            f"or pass `{keyword}={other!r}` if all rows are written so.",
        )
    return {way: fits[way], other: is_other}


def _rewrite(texts: pa.Array, rewrites: Iterable[tuple[str, str]]) -> pa.Array:
    for pattern, replacement in rewrites:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def holds_dates(table: Table, column: str) -> bool:
    """Whether a column has a type of dates, or most of its first cells look like dates."""
    if is_date(table.cells[column]):
        return True
    texts = table.text(column)
    sample = texts.filter(pc.not_equal(texts, ""))[:1000]
    return 2 * int(matching(sample, _DATE).sum()) > len(sample)


def parse_dates(table: Table, column: str) -> tuple[np.ndarray, str | None]:
    """Seconds since 1970 (UTC unless an offset is given, NaN if missing), and the dates' order."""
    cells = table.cells[column] if is_date(table.cells[column]) else table.text(column)
    if not table.about(column).missing:
        with suppress(pa.ArrowInvalid):
            stamps = cells.cast(pa.timestamp("us"), safe=False)
            return stamps.cast(pa.int64()).to_numpy() / 1e6, table.dates
    rows, written = factorize(table.text(column))
    texts = table.without_codes(column, _rewrite(written, [(r" 00:00:00(\.0*)?$", "")]))
    dates = _rewrite(pc.if_else(matching(texts, _DATE), texts, ""), _OFFSET_REWRITES)
    # A name such as CST means several zones, and pandas knows only that of this computer.
    names_zone = matching(pc.replace_substring_regex(dates, "GMT|UTC", ""), _TIME_WITH_ZONE_NAME)
    table.refuse(column, names_zone[rows], "names a zone. Write its offset, as in +01:00.")
    seconds, order = _date_seconds(_rewrite(dates, [(_YEAR_LAST, r"\3-\2-\1")])), table.dates
    # Dates with dots always have the day first.
    if (either_way := matching(dates, r"^\d{1,2}[/-]\d")).any():
        month_first = _date_seconds(_rewrite(dates, [(_YEAR_LAST, r"\3-\1-\2")]))
        read = dict(zip(DATE_ORDERS, (month_first, seconds.copy()), strict=True))
        fits = {way: either_way & ~np.isnan(each) for way, each in read.items()}
        is_open = either_way & (np.abs(seconds - month_first) > 0)
        order, doubt = _convention(table, rows, fits, order), "may have the day or the month first."
        seconds[either_way] = np.nan
        for way, valid in _ways(table, column, rows, fits, is_open, order, "dates", doubt).items():
            seconds[valid] = read[way][valid]
    unread = np.isnan(seconds) & ~matching(texts, MISSING)
    table.refuse(column, unread[rows], "is not a date. Write dates as 2024-01-31.")
    return seconds[rows], order


def read_times(table: Table, column: str) -> tuple[np.ndarray, float | None, str | None]:
    """Each row's time; the seconds in one unit, or None for plain numbers; the dates' order."""
    if holds_dates(table, column) or not parse_numbers(table, column).is_numeric:
        seconds, order = parse_dates(table, column)
        table.refuse(column, np.isnan(seconds), "is not a time.")
        return seconds, 1, order
    times = read_numbers(table, column)
    if (compact := _compact_dates(times)) is not None:
        return compact, 1, None
    # Unix times from 1973 on (1e8 seconds) show their unit by their size.
    ticks = (1, 1e-3, 1e-6, 1e-9)
    fitting = (tick for tick in ticks if tick * times.min() >= 1e8 and tick * times.max() < 1e11)
    return times, next(fitting, None), None


def format_time(time: float, tick: float | None) -> str:
    """A time from `read_times` as a date in UTC, or as the plain number that it is."""
    if tick is None:
        return f"{time:.15g}"
    moment = datetime.fromtimestamp(0, UTC) + timedelta(seconds=float(time * tick))
    return moment.strftime("%Y-%m-%d %H:%M:%S").removesuffix(" 00:00:00")


def _compact_dates(numbers: np.ndarray) -> np.ndarray | None:
    """Seconds since 1970, if every number is a date such as 20240131, with or without a time."""
    for digits, clock in ((0, ""), (4, "%H%M"), (6, "%H%M%S")):
        days = numbers / 10**digits
        if days.min() >= 1900_01_01 and days.max() < 2101_00_00 and not (numbers % 1).any():
            distinct, rows = np.unique(numbers.astype(np.int64), return_inverse=True)
            seconds = _to_seconds(pd.Series(distinct.astype(str)), f"%Y%m%d{clock}")
            return None if np.isnan(seconds).any() else seconds[rows]
    return None


def _date_seconds(dates: pa.Array) -> np.ndarray:
    """Try the fast ISO parser first, and the slow, lenient one on what is left."""
    texts = pd.Series(dates.to_pylist(), dtype=object)
    seconds, has_zone = np.empty(len(texts)), matching(dates, r":\d\d.*[Z+-]")
    # Under pandas 2, a time without a zone would take the offset of the one above it.
    for some in (has_zone, ~has_zone):
        seconds[some] = _to_seconds(texts[some], "ISO8601")
    # The lenient parser would quietly swap a month above 12 with the day.
    left = np.isnan(seconds) & ~matching(dates, r"^$|^\d{4}[./-](?:1[3-9]|[2-9]\d)")
    if left.any():
        seconds[left] = _to_seconds(texts[left], "mixed")
    return seconds


def _to_seconds(texts: pd.Series, form: str) -> np.ndarray:
    stamps = pd.to_datetime(texts, format=form, utc=True, errors="coerce")
    return np.array((stamps - pd.Timestamp(0, tz="UTC")).dt.total_seconds(), dtype=float)
