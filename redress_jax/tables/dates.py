"""Dates and times as seconds since 1970. A time without a zone is taken as UTC."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from redress_jax.tables.numerals import MISSING, parse_numbers, read_numbers
from redress_jax.tables.table import Table, is_date, to_mask

_YEAR_LAST = r"^(\d{1,2})[./-](\d{1,2})[./-](\d{4})\b"
_YEAR_FIRST = r"^\d{4}([./-]\d{1,2}[./-]\d{1,2}|-\d\d$)"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MONTH_NAMED = rf"^(\pL+,? )?(\d{{1,2}}[ -]{_MONTH}[ -]|{_MONTH} \d{{1,2}},? )\d{{4}}\b"
_DATE = f"{_YEAR_LAST}|{_YEAR_FIRST}|{_MONTH_NAMED}"
# pandas reads GMT+2 as two hours behind Greenwich, as POSIX does. People mean ahead.
_OFFSET_REWRITES = (
    (r"(?i) ?\(?(?:GMT|UTC?) ?([+-]\d[\d:]*)\)?(?: \(.*\))?$", r" \1"),
    (r" ([+-])(\d(?::?\d\d)?)$", r" \10\2"),
    (r" ([+-]\d\d)$", r" \1:00"),
)
_ZONE_NAME = r"\d:\d\d[\d:.,]* ?(?i:[ap]\.?m\.? )?\pL[\pL/_]{2,}"


def holds_dates(table: Table, column: str) -> bool:
    if is_date(table.cells[column]):
        return True
    texts = table.text(column)
    sample = texts.filter(pc.not_equal(texts, ""))[:1000]
    return 2 * int(to_mask(pc.match_substring_regex(sample, _DATE)).sum()) > len(sample)


def parse_dates(table: Table, column: str) -> np.ndarray:
    """Seconds since 1970, with NaN for missing cells. Anything else is refused."""
    return dates_and_order(table, column)[0]


def dates_and_order(
    table: Table, column: str, day_first: bool | None = None
) -> tuple[np.ndarray, bool | None]:
    """With whether 01/02/2024 has its day first. `day_first` serves if that is open."""
    try:
        cells = table.cells[column] if is_date(table.cells[column]) else table.text(column)
        stamps = pc.cast(cells, pa.timestamp("us"), safe=False)
        return pc.cast(stamps, pa.int64()).to_numpy() / 1e6, day_first
    except pa.ArrowInvalid:
        encoded = pc.dictionary_encode(table.text(column).combine_chunks())
    texts, rows = encoded.dictionary, encoded.indices.to_numpy()
    dated = pc.if_else(pc.match_substring_regex(texts, _DATE), texts, "")
    for pattern, replacement in _OFFSET_REWRITES:
        dated = pc.replace_substring_regex(dated, pattern, replacement)
    # A name such as CST means several zones, and pandas knows only that of this computer.
    is_named = pc.match_substring_regex(
        pc.replace_substring_regex(dated, "GMT|UTC", ""), _ZONE_NAME
    )
    table.refuse(column, to_mask(is_named)[rows], "names a zone. Write its offset, as in +01:00.")
    seconds = _seconds(pc.replace_substring_regex(dated, _YEAR_LAST, r"\3-\2-\1"))
    # Dates with dots always have the day first; those with slashes or dashes may not.
    either_way = to_mask(pc.match_substring_regex(dated, r"^\d{1,2}[/-]\d"))
    if either_way.any():
        month_first = _seconds(pc.replace_substring_regex(dated, _YEAR_LAST, r"\3-\1-\2"))
        failures, month_first_failures = np.isnan(seconds).sum(), np.isnan(month_first).sum()
        if failures != month_first_failures:
            day_first = bool(failures < month_first_failures)
        if day_first is None:
            table.refuse(
                column,
                (either_way & ~np.isnan(seconds) & (seconds != month_first))[rows],
                "may have the day or the month first. Write dates as 2024-01-31.",
            )
        elif not day_first:
            seconds = month_first
    unread = np.isnan(seconds) & ~to_mask(pc.match_substring_regex(texts, MISSING))
    table.refuse(column, unread[rows], "is not a date. Write dates as 2024-01-31.")
    return seconds[rows], day_first


def read_times(table: Table, column: str) -> tuple[np.ndarray, float | None]:
    """Numbers as they are, or dates as Unix times; and the seconds in 1, if they are Unix times."""
    if not holds_dates(table, column) and parse_numbers(table, column).is_numeric:
        times = read_numbers(table, column)
        if (seconds := _compact_dates(times)) is not None:
            return seconds, 1
        # Seconds, milliseconds and so on differ enough in size to be told apart, from 1973 on.
        ticks = [tick for tick in (1, 1e-3, 1e-6, 1e-9) if 1e8 <= tick * times.min() < 1e11]
        return times, ticks[0] if ticks and ticks[0] * times.max() < 1e11 else None
    seconds = parse_dates(table, column)
    table.refuse(column, np.isnan(seconds), "is not a time.")
    return seconds, 1


def name_time(time: float, tick: float | None) -> str:
    """A date and time in UTC, or else the number."""
    if tick is None:
        return f"{time:.15g}"
    moment = datetime.fromtimestamp(0, UTC) + timedelta(seconds=float(time * tick))
    return moment.strftime("%Y-%m-%d %H:%M:%S").removesuffix(" 00:00:00")


def _compact_dates(numbers: np.ndarray) -> np.ndarray | None:
    """Seconds since 1970, if every number is a date such as 20240131, with or without a time."""
    for digits, form in ((0, ""), (4, "%H%M"), (6, "%H%M%S")):
        days = numbers / 10**digits
        if days.min() >= 19000101 and days.max() < 21010000 and not (numbers % 1).any():
            distinct, rows = np.unique(numbers.astype(np.int64), return_inverse=True)
            seconds = _converted(pd.Series(distinct.astype(str)), f"%Y%m%d{form}")
            return None if np.isnan(seconds).any() else seconds[rows]
    return None


def _seconds(dates: pa.Array) -> np.ndarray:
    texts = pd.Series(dates.to_pylist(), dtype=object)
    seconds = _converted(texts, "ISO8601")
    # The lenient parser would quietly swap a month above 12 with the day.
    lenient = np.isnan(seconds) & ~texts.str.match(r"$|\d{4}[./-](?:1[3-9]|[2-9]\d)").to_numpy(bool)
    if lenient.any():
        seconds[lenient] = _converted(texts[lenient], "mixed")
    return seconds


def _converted(texts: pd.Series, form: str) -> np.ndarray:
    stamps = pd.to_datetime(texts, format=form, utc=True, errors="coerce")
    return np.array((stamps - pd.Timestamp(0, tz="UTC")).dt.total_seconds(), dtype=float)
