"""Amounts that are written with a unit, such as "1200 EUR", and texts that only look like them."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from redress_jax.files.tables.dates import MONTH
from redress_jax.files.tables.parsing import MISSING
from redress_jax.files.tables.table import Table, matching

_AMOUNT = r"[+\-(]?\d[\d.,' \x{a0}\x{202f}]*\)?"
# Other letters before a number more often make an id, such as "EMP 1200".
_CURRENCY = r"(?:EUR|USD|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|ZAR|Rs\.?|kr\.?|[A-Z]+\$)"
_UNIT_AFTER = r"[\pL°][\pL/.²³°]{0,11}"
_WITH_UNIT = rf"^(?:(?P<before>{_CURRENCY}) ?{_AMOUNT}|{_AMOUNT}(?P<after>{_UNIT_AFTER}))$"
_LIKE_AN_AMOUNT = rf"^(?:{_CURRENCY}|[<>~≤≥=]+|ca\.)? ?{_AMOUNT}[^\d@]{{0,12}}$"
_LIKE_A_DATE = (
    r"^(?:\d{1,2}|\d{4})[./:-]\d{1,2}\b|^\d{1,2}[./-]\d{4}$|^\d{4}-?[QW]\d"
    rf"|^(?:\d{{1,2}}[ ./-]?)?{MONTH}[ ./'-]?\d"
)
_SAMPLE = 1000  # distinct texts, which show how a column is written


def shared_unit(table: Table, column: str) -> str | None:
    """The unit that the cells have beside their numbers, if most have one and it is the same."""
    texts = _sample(table, column)
    with_unit = pc.extract_regex(texts, _WITH_UNIT).drop_null().to_pylist()
    units = {found["before"] or found["after"] for found in with_unit}
    units -= {f"{unit}s" for unit in units}  # "1 year" and "2 years" have one unit.
    most_have_one = 2 * len(with_unit) > len(texts)
    if most_have_one and len(units) == 1:
        return units.pop()
    return None


def without_unit(table: Table, column: str, unit: str) -> Table:
    """The table with `unit` taken out of a column. Any other unit stays, and is then no number."""
    if not pa.types.is_string(table.cells[column].type):
        return table
    pattern = rf"^\Q{unit}\E ?|[ \x{{a0}}]?\Q{unit}\Es?$"
    bare = pc.replace_substring_regex(table.cells[column], pattern, "")
    return replace(table, cells=table.cells | {column: bare})


def may_be_measured(table: Table, column: str) -> bool:
    """Whether most of a column's texts look like amounts, dates or times."""
    texts = _sample(table, column)
    is_alike = matching(texts, f"{_LIKE_AN_AMOUNT}|{_LIKE_A_DATE}")
    return 2 * int(is_alike.sum()) > len(texts)


def _sample(table: Table, column: str) -> pa.Array:
    distinct = table.text(column).unique()
    texts = table.without_codes(column, distinct)
    return texts.filter(~matching(texts, MISSING))[:_SAMPLE]
