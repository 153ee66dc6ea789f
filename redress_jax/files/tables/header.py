"""Whether the first row of a file is a header. One rule serves people, outputs and edges.

Names and ids that the caller expects settle it. Otherwise a row is a header unless it resembles
the rows below it. A mistake cannot pass unseen: the columns that the user names are then missing,
or the rows do not match the people, and any doubt gets a notice.
"""

import re
from collections import Counter
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from redress_jax.common.words import fold
from redress_jax.files.tables.parsing import is_word, looks_numeric

# This runs cell by cell in Python, so it looks at no more than so many rows and columns.
SAMPLE_SIZE = 200

Row = list[str]


class Expected(NamedTuple):
    """What the caller knows of a table before it is read."""

    names: Collection[str] = ()  # that its header may have
    ids: pa.Array | None = None  # that its rows may begin with
    has_pairs: bool = False  # whether each row begins with two people


class Verdict(NamedTuple):
    is_header: bool
    is_doubtful: bool = False


class _Evidence(NamedTuple):
    """How a row compares with those below it, column by column."""

    fitting_words: int  # words that fit into their column of words
    odd_words: int  # and those that do not
    words_above_numbers: int
    number_columns: list[int]  # where a number stands above numbers


def judge_header(row: Row, below: list[Row], expected: Expected) -> Verdict:
    cells = [cell for cell in row if cell]
    below = [other for other in below if other != row]  # Concatenated files repeat their header.
    if all(map(looks_numeric, cells)):
        return Verdict(_is_numbering(row, below, expected))
    words = {fold(cell) for cell in cells if is_word(cell)}
    if any(fold(name) in words for name in expected.names):
        return Verdict(True)
    if expected.ids is not None and pc.index(expected.ids, row[0]).as_py() >= 0:
        return Verdict(False)
    if expected.has_pairs:
        return _judge_pair(row, below, expected)
    return _judge_by_likeness(row, below)


def _is_numbering(row: Row, below: list[Row], expected: Expected) -> bool:
    """Whether a row of numbers is a header, as pandas writes one for an array or a matrix."""
    cells = [cell for cell in row if cell]
    has_blank_corner = not row[0] and bool(below) and all(other[0] for other in below)
    if expected.has_pairs:  # "0,1" is an ordinary edge.
        return has_blank_corner
    if len(row) == 1:
        return cells == ["0"] and any("." in other[0] for other in below)
    return _counts_from_zero(cells)


def _judge_pair(row: Row, below: list[Row], expected: Expected) -> Verdict:
    """A header's names are nobody's ids, and people stand in either column."""
    if not row[0]:  # pandas leaves the corner blank.
        return Verdict(True)
    if any(map(looks_numeric, row)) or not below:
        return Verdict(False)
    if any(map(looks_numeric, below[0])):
        return Verdict(True)
    people = [cell for other in below for cell in other[:2]]
    if any(_resembles(cell, people) for cell in row[:2]):
        return Verdict(False)
    return Verdict(True, is_doubtful=expected.ids is None)


def _judge_by_likeness(row: Row, below: list[Row]) -> Verdict:
    found = _compare(row, below)
    numbers = [row[place] for place in found.number_columns]
    # A word above numbers is a name, unless everything else says that it is a typing error.
    is_slip = found.fitting_words > 1 and len(numbers) >= found.words_above_numbers
    if found.words_above_numbers and not is_slip:
        return Verdict(True)
    # One fitting word is not enough: "smoker" may head its own values.
    has_support = bool(numbers) or found.fitting_words > 1
    if found.fitting_words > found.odd_words and has_support:
        return Verdict(False)
    if len(numbers) > 1 and _counts_from_zero(numbers):
        return Verdict(True)
    if numbers and not _could_name_columns(row, below, found.number_columns):
        return Verdict(False)
    return Verdict(True, is_doubtful=bool(numbers or found.fitting_words))


def _compare(row: Row, below: list[Row]) -> _Evidence:
    fits = []
    words_above_numbers = 0
    number_columns = []
    for place, cell in enumerate(row[:SAMPLE_SIZE]):
        column = [other[place] for other in below if place < len(other) and other[place]]
        if not (cell and column):
            continue
        if 2 * sum(map(is_word, column)) > len(column):
            fits.append(_resembles(cell, column))
        elif is_word(cell):
            words_above_numbers += 1
        elif looks_numeric(cell):
            number_columns.append(place)
    return _Evidence(fits.count(True), fits.count(False), words_above_numbers, number_columns)


def _resembles(cell: str, column: list[str]) -> bool:
    """Whether a text recurs, or differs from many others only in its digits, as ids do."""
    if cell in column:
        return True
    shapes = Counter(re.sub(r"\d+", "0", text) for text in column)
    has_digit = any(map(str.isdigit, cell))
    return has_digit and 2 * shapes[re.sub(r"\d+", "0", cell)] >= len(column)


def _could_name_columns(row: Row, below: list[Row], places: list[int]) -> bool:
    """Numbers name columns if they are years, or if they rise while the other rows' do not."""
    numbers = [row[place] for place in places]
    are_years = all(re.fullmatch(r"(19|20)\d\d", cell) for cell in numbers)
    if (are_years and len(set(numbers)) == len(numbers)) or _counts_from_zero(numbers):
        return True
    others = ([other[place] for place in places if place < len(other)] for other in below)
    return _are_rising(numbers) and 2 * sum(map(_are_rising, others)) < len(below)


def _are_rising(cells: list[str]) -> bool:
    if len(cells) < 2 or not all(re.fullmatch(r"-?\d{1,18}", cell) for cell in cells):
        return False
    return all(int(earlier) < int(later) for earlier, later in pairwise(cells))


def _counts_from_zero(cells: list[str]) -> bool:
    return cells == [str(place) for place in range(len(cells))]
