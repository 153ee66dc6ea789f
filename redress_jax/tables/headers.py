"""Whether the first row of a table names its columns, or is a person."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from itertools import pairwise
from typing import NamedTuple

from redress_jax.tables.numerals import is_word, looks_numeric
from redress_jax.tables.table import fold, listed

Row = list[str]
_MOST_COLUMNS_COMPARED = 200


class FirstRow(NamedTuple):
    is_header: bool
    doubt: str | None = None  # a notice, if the rows leave it open


HeaderTest = Callable[[Row, list[Row]], FirstRow]
"""It gets the first row, and the rows below it."""


def never_header(_row: Row, _below: list[Row]) -> FirstRow:
    return FirstRow(False)


def names_columns(row: Row, below: list[Row], expected: Collection[str] = ()) -> FirstRow:
    """A row is a header unless it resembles those below. `expected` are names that settle it."""
    cells = [cell for cell in row if cell]
    if all(map(looks_numeric, cells)):
        return FirstRow(len(row) > 1 and _counts_up(cells))  # as pandas names an array's
    if {fold(cell) for cell in cells if is_word(cell)} & set(map(fold, expected)):
        return FirstRow(True)
    below = [other for other in below if other != row]  # Joined files repeat their header.
    places, resembles, words_above_numbers = [], [], 0
    for index, cell in enumerate(row[:_MOST_COLUMNS_COMPARED]):
        column = [other[index] for other in below if index < len(other) and other[index]]
        if not (cell and column):
            continue
        if 2 * sum(map(is_word, column)) > len(column):
            resembles.append(_resembles(cell, column))
        elif is_word(cell):
            words_above_numbers += 1
        elif looks_numeric(cell):
            places.append(index)
    numbers = [row[place] for place in places]
    words_recur = 2 * sum(resembles) > len(resembles)
    # A person may have a stray word, but only if all else speaks for a person.
    if words_above_numbers and not (sum(resembles) > 1 and len(numbers) >= words_above_numbers):
        return FirstRow(True)
    # A word that also stands in its column, as in smoker and non-smoker, shows little alone.
    if words_recur and (numbers or len(resembles) > 1):
        return FirstRow(False)
    rising_below = sum(_rise([one[p] for p in places if p < len(one)]) for one in below)
    is_unlike = _rise(numbers) and 2 * rising_below < len(below)
    if numbers and not (is_unlike or _could_be_names(numbers)):
        return FirstRow(False)
    if (numbers or any(resembles)) and not (len(numbers) > 1 and _counts_up(numbers)):
        doubt = f"took the first line, {listed(row)}, for a header. If not, pass `no_header`."
        return FirstRow(True, doubt)
    return FirstRow(True)


def _resembles(cell: str, column: list[str]) -> bool:
    """Whether a text recurs, or is built as most others are, as ids and dates would be."""
    if cell in column:
        return True
    shapes = Counter(re.sub(r"\d+", "0", text) for text in column)
    return any(map(str.isdigit, cell)) and 2 * shapes[re.sub(r"\d+", "0", cell)] > len(column)


def _rise(cells: list[str]) -> bool:
    """Whether these are whole numbers in rising order, as the names of classes or sizes are."""
    if len(cells) < 2 or not all(re.fullmatch(r"-?\d{1,18}", cell) for cell in cells):
        return False
    return all(int(earlier) < int(later) for earlier, later in pairwise(cells))


def _could_be_names(numbers: list[str]) -> bool:
    """Whether numbers are such as head columns whatever stands below: years, or 0, 1, 2."""
    are_years = all(re.fullmatch(r"(19|20)\d\d", number) for number in numbers)
    return (are_years and len(set(numbers)) == len(numbers)) or _counts_up(numbers)


def _counts_up(cells: list[str]) -> bool:
    return cells == [str(index) for index in range(len(cells))]
