"""People's columns as a scorecard sees them: a few knots or categories that describe nobody.

A column of numbers has knots near its deciles. A column of categories has the knots 0, 1, 2, ...,
one for each common category. So both kinds are numbers on the scale of their knots, and one lookup
by linear interpolation serves both. The stretch between two neighbouring knots is a *piece*.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from redress_jax.metrics.anonymous import MIN_PEOPLE_PER_VALUE, anonymous_quantiles
from redress_jax.metrics.categories import Categories

PIECES = 10  # of a column of numbers; on Adult, more gained next to nothing
MAX_CATEGORIES = 100  # The commonest are listed, so that the card stays readable.

Cells = np.ndarray | Categories
"""One column of some people: numbers, with NaN for a missing one, or categories."""


@dataclass(frozen=True, eq=False)
class Column:
    """A function of a column is linear between its `knots`, and level beyond the last ones."""

    name: str
    knots: np.ndarray  # in rising order; for categories, their positions
    categories: tuple[str, ...] = ()
    takes_missing: bool = False  # whether fitting provided for a missing value
    is_whole: bool = False  # whether fitting saw only whole numbers

    @staticmethod
    def of(name: str, cells: Cells) -> "Column":
        if isinstance(cells, Categories):
            return _column_of_categories(name, cells)
        return _column_of_numbers(name, cells)

    def values(self, cells: Cells) -> np.ndarray:
        """On the scale of the knots. NaN is a missing value, or a category that is not listed."""
        if not isinstance(cells, Categories):
            return cells
        knot_of = dict(zip(self.categories, self.knots, strict=True))
        by_code = [knot_of.get(name, np.nan) for name in cells.names]
        by_code.append(np.nan)  # The last entry serves the code -1 of empty cells.
        return np.array(by_code)[cells.codes]

    def is_unprovided(self, cells: Cells) -> np.ndarray:
        """Who has a value that fitting never provided for: an unlisted category, or none."""
        has_no_points = np.isnan(self.values(cells))
        if self.takes_missing:
            return has_no_points & ~is_missing(cells)
        return has_no_points

    def lookup(self, table: np.ndarray, values: np.ndarray) -> np.ndarray:
        """[people, outputs] from a `table` [knots, outputs]. NaN gets 0."""
        by_output = [np.interp(values, self.knots, at_knots) for at_knots in table.T]
        points = np.column_stack(by_output)
        points[np.isnan(values)] = 0
        return points

    def ramps(self, values: np.ndarray) -> np.ndarray:
        """[people, pieces]: how much of each piece lies below each value, from 0 to 1."""
        starts = self.knots[:-1]
        widths = np.diff(self.knots)
        shares = (values[:, None] - starts) / widths
        return np.clip(shares, 0, 1)


def _column_of_categories(name: str, cells: Categories) -> Column:
    counts = cells.counts
    common = [category for category in counts if counts[category] >= MIN_PEOPLE_PER_VALUE]
    common.sort(key=lambda category: -counts[category])
    listed = tuple(common[:MAX_CATEGORIES])
    knots = np.arange(len(listed), dtype=float)
    return Column(name, knots, listed)


def _column_of_numbers(name: str, cells: np.ndarray) -> Column:
    known = cells[~np.isnan(cells)]
    if len(known) < 2 * MIN_PEOPLE_PER_VALUE:  # So few give no two knots that describe nobody.
        return Column(name, knots=np.zeros(0))
    distinct, counts = np.unique(known, return_counts=True)

    # A value that most people share, such as a capital gain of 0, would take all the knots. So no
    # value counts more often than a piece's share of the other people.
    others = len(known) - counts.max()
    max_count = max(others // PIECES, MIN_PEOPLE_PER_VALUE)
    thinned = np.repeat(distinct, np.minimum(counts, max_count))

    shares = np.linspace(0, 1, PIECES + 1)
    knots = np.unique(anonymous_quantiles(thinned, shares))
    is_whole = bool(np.all(distinct % 1 == 0))
    return Column(name, knots, is_whole=is_whole)


def is_missing(cells: Cells) -> np.ndarray:
    if isinstance(cells, Categories):
        return cells.codes < 0
    return np.isnan(cells)


def values_of(columns: Sequence[Column], cells: Mapping[str, Cells], people: int) -> np.ndarray:
    """[people, columns], each on the scale of its knots."""
    by_column = [column.values(cells[column.name]) for column in columns]
    shape = (len(columns), people)  # It is given, since there may be no column.
    return np.reshape(by_column, shape).T


def unprovided(columns: Sequence[Column], cells: Mapping[str, Cells], people: int) -> np.ndarray:
    """[people, columns]: the values that fitting never provided for."""
    by_column = [column.is_unprovided(cells[column.name]) for column in columns]
    shape = (len(columns), people)
    return np.array(by_column, bool).reshape(shape).T
