"""Dates and times as people write them, read as seconds since 1970.

Arrow parses ISO dates directly. Any other column is parsed once for each of its distinct texts.
"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from redress_jax.files.tables.conventions import Question
from redress_jax.files.tables.parsing import MISSING, parse_numbers, read_numbers
from redress_jax.files.tables.table import Table, factorize, is_date, matching, rewritten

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
_SAMPLE = 1000  # cells, which show whether a column holds dates
_TICKS = (1, 1e-3, 1e-6, 1e-9)  # the seconds in each unit that Unix times come in
# From the year 1973 to 5138. The span is a thousandfold, so a time fits it in only one unit.
_FIRST_SECOND = 1e8
_LAST_SECOND = 1e11
# The range of dates that are written as one number.
_FIRST_DAY = 1900_01_01
_LAST_DAY = 2101_00_00


def holds_dates(table: Table, column: str) -> bool:
    """Whether a column has a type of dates, or most of its first cells look like dates."""
    if is_date(table.cells[column]):
        return True
    texts = table.text(column)
    sample = texts.filter(pc.not_equal(texts, ""))[:_SAMPLE]
    dates = int(matching(sample, _DATE).sum())
    return 2 * dates > len(sample)


def parse_dates(table: Table, column: str) -> tuple[np.ndarray, str | None]:
    """Seconds since 1970 (UTC unless an offset is given, NaN if missing), and the dates' order."""
    cells = table.cells[column] if is_date(table.cells[column]) else table.text(column)
    if not table.about(column).missing:
        with suppress(pa.ArrowInvalid):
            microseconds = cells.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
            return microseconds.to_numpy() / 1e6, table.dates

    rows, written = factorize(table.text(column))
    without_midnight = rewritten(written, [(r" 00:00:00(\.0*)?$", "")])
    texts = table.without_codes(column, without_midnight)
    only_dates = pc.if_else(matching(texts, _DATE), texts, "")
    dates = rewritten(only_dates, _OFFSET_REWRITES)
    # A name such as CST means several zones, and pandas knows only that of this computer.
    without_utc = pc.replace_substring_regex(dates, "GMT|UTC", "")
    names_zone = matching(without_utc, _TIME_WITH_ZONE_NAME)
    table.refuse(column, names_zone[rows], "names a zone. Write its offset, as in +01:00.")
    seconds, order = _in_their_order(table, column, rows, dates)
    is_unread = np.isnan(seconds) & ~matching(texts, MISSING)
    table.refuse(column, is_unread[rows], "is not a date. Write dates as 2024-01-31.")
    return seconds[rows], order


def _in_their_order(
    table: Table, column: str, rows: np.ndarray, dates: pa.Array
) -> tuple[np.ndarray, str | None]:
    """The seconds of the distinct `dates`, and whether their day or their month comes first."""
    day_first = _date_seconds(rewritten(dates, [(_YEAR_LAST, r"\3-\2-\1")]))
    # Dates with dots always have the day first.
    may_be_either = matching(dates, r"^\d{1,2}[/-]\d")
    if not may_be_either.any():
        return day_first, table.dates
    month_first = _date_seconds(rewritten(dates, [(_YEAR_LAST, r"\3-\1-\2")]))
    by_order = {"month-first": month_first, "day-first": day_first}
    fits = {order: may_be_either & ~np.isnan(seconds) for order, seconds in by_order.items()}
    question = Question(table, column, rows, fits, "dates", "may have the day or the month first.")
    is_open = may_be_either & (np.abs(day_first - month_first) > 0)
    order = question.by_vote(table.dates)
    seconds = np.where(may_be_either, np.nan, day_first)
    for each, is_read in question.readings(order, is_open).items():
        seconds[is_read] = by_order[each][is_read]
    return seconds, order


def read_times(table: Table, column: str) -> tuple[np.ndarray, float | None, str | None]:
    """Each row's time; the seconds in one unit, or None for plain numbers; the dates' order."""
    if holds_dates(table, column) or not parse_numbers(table, column).is_numeric:
        seconds, order = parse_dates(table, column)
        table.refuse(column, np.isnan(seconds), "is not a time.")
        return seconds, 1, order
    times = read_numbers(table, column)
    compact = _compact_dates(times)
    if compact is not None:
        return compact, 1, None
    for tick in _TICKS:
        first = tick * times.min()
        last = tick * times.max()
        if first >= _FIRST_SECOND and last < _LAST_SECOND:
            return times, tick, None
    return times, None, None


def format_time(time: float, tick: float | None) -> str:
    """A time from `read_times` as a date in UTC, or as the plain number that it is."""
    if tick is None:
        return f"{time:.15g}"
    since_1970 = timedelta(seconds=float(time * tick))
    moment = datetime.fromtimestamp(0, UTC) + since_1970
    return moment.strftime("%Y-%m-%d %H:%M:%S").removesuffix(" 00:00:00")


def _compact_dates(numbers: np.ndarray) -> np.ndarray | None:
    """Seconds since 1970, if every number is a date such as 20240131, with or without a time."""
    if (numbers % 1).any():
        return None
    for digits, clock in ((0, ""), (4, "%H%M"), (6, "%H%M%S")):
        days = numbers / 10**digits
        if days.min() >= _FIRST_DAY and days.max() < _LAST_DAY:
            distinct, rows = np.unique(numbers.astype(np.int64), return_inverse=True)
            texts = pd.Series(distinct.astype(str))
            seconds = _to_seconds(texts, f"%Y%m%d{clock}")
            return None if np.isnan(seconds).any() else seconds[rows]
    return None


def _date_seconds(dates: pa.Array) -> np.ndarray:
    """Try the fast ISO parser first, and the slow, lenient one on what is left."""
    texts = pd.Series(dates.to_pylist(), dtype=object)
    seconds = np.empty(len(texts))
    has_zone = matching(dates, r":\d\d.*[Z+-]")
    # Under pandas 2, a time without a zone would take the offset of the one above it.
    for some in (has_zone, ~has_zone):
        seconds[some] = _to_seconds(texts[some], "ISO8601")
    # The lenient parser would quietly swap a month above 12 with the day.
    is_hopeless = matching(dates, r"^$|^\d{4}[./-](?:1[3-9]|[2-9]\d)")
    is_left = np.isnan(seconds) & ~is_hopeless
    if is_left.any():
        seconds[is_left] = _to_seconds(texts[is_left], "mixed")
    return seconds


def _to_seconds(texts: pd.Series, form: str) -> np.ndarray:
    stamps = pd.to_datetime(texts, format=form, utc=True, errors="coerce")
    since_1970 = stamps - pd.Timestamp(0, tz="UTC")
    return np.array(since_1970.dt.total_seconds(), dtype=float)
