"""People's columns as a scorecard sees them: a few knots or categories that describe nobody."""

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
            ranked = sorted(cells.counts.items(), key=lambda item: -item[1])[:MAX_CATEGORIES]
            common = tuple(value for value, count in ranked if count >= MIN_PEOPLE_PER_VALUE)
            return Column(name, np.arange(len(common), dtype=float), common)
        distinct, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        if counts.sum() < 2 * MIN_PEOPLE_PER_VALUE:
            return Column(name, distinct[:0])
        # A value that most people share, such as a capital gain of 0, would take all the knots.
        most = max((counts.sum() - counts.max()) // PIECES, MIN_PEOPLE_PER_VALUE)
        thinned = np.repeat(distinct, np.minimum(counts, most))
        knots = np.unique(anonymous_quantiles(thinned, np.linspace(0, 1, PIECES + 1)))
        return Column(name, knots, is_whole=bool((distinct % 1 == 0).all()))

    def values(self, cells: Cells) -> np.ndarray:
        """On the scale of the knots. NaN is a missing value, or a category that is not listed."""
        if not isinstance(cells, Categories):
            return cells
        places = dict(zip(self.categories, self.knots, strict=True))
        by_code = [places.get(name, np.nan) for name in cells.names]
        # The last entry serves the code -1 of empty cells.
        return np.array([*by_code, np.nan])[cells.codes]

    def is_unprovided(self, cells: Cells) -> np.ndarray:
        """Who has a value that fitting never provided for: an unlisted category, or none."""
        has_no_points = np.isnan(self.values(cells))
        return has_no_points & ~is_missing(cells) if self.takes_missing else has_no_points

    def lookup(self, table: np.ndarray, values: np.ndarray) -> np.ndarray:
        """[people, outputs] from a `table` [knots, outputs]. NaN gets 0."""
        found = [np.interp(values, self.knots, at_knots) for at_knots in table.T]
        return np.where(np.isnan(values)[:, None], 0, np.column_stack(found))

    def ramps(self, values: np.ndarray) -> np.ndarray:
        """[people, pieces]: how much of each piece lies below each value, from 0 to 1."""
        return np.clip((values[:, None] - self.knots[:-1]) / np.diff(self.knots), 0, 1)


def is_missing(cells: Cells) -> np.ndarray:
    return cells.codes < 0 if isinstance(cells, Categories) else np.isnan(cells)


def values_of(columns: Sequence[Column], cells: Mapping[str, Cells], people: int) -> np.ndarray:
    """[people, columns], each on the scale of its knots."""
    found = [column.values(cells[column.name]) for column in columns]
    return np.reshape(found, (len(columns), people)).T


def unprovided(columns: Sequence[Column], cells: Mapping[str, Cells], people: int) -> np.ndarray:
    """[people, columns]: the values that fitting never provided for."""
    found = [column.is_unprovided(cells[column.name]) for column in columns]
    return np.array(found, bool).reshape(len(columns), people).T
