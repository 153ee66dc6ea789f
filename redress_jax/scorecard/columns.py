"""People's columns as a scorecard sees them: a few knots or categories that describe nobody."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from redress_jax.files.people.features import MAX_CATEGORIES
from redress_jax.files.people.schema import Encoder, feature_position
from redress_jax.metrics.anonymous import MIN_PEOPLE_PER_VALUE, anonymous_quantiles
from redress_jax.metrics.categories import Categories

PIECES = 10  # of a column of numbers; on Adult, more gained next to nothing


@dataclass(frozen=True, eq=False)
class Column:
    """A function of a column is linear between its `knots`, and level beyond the last ones."""

    name: str
    knots: np.ndarray  # in rising order; for categories, their positions
    categories: tuple[str, ...] = ()

    @staticmethod
    def of(name: str, cells: np.ndarray | Categories) -> "Column":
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
        return Column(name, np.unique(anonymous_quantiles(thinned, np.linspace(0, 1, PIECES + 1))))

    def values(self, cells: np.ndarray | Categories) -> np.ndarray:
        """On the scale of the knots. NaN is a missing value, or a category that is not listed."""
        if not isinstance(cells, Categories):
            return cells
        places = dict(zip(self.categories, self.knots, strict=True))
        return np.array([*(places.get(name, np.nan) for name in cells.names), np.nan])[cells.codes]

    def lookup(self, table: np.ndarray, values: np.ndarray) -> np.ndarray:
        """[people, outputs] from a `table` [knots, outputs]. A missing value gets 0."""
        found = [np.interp(values, self.knots, at_knots) for at_knots in table.T]
        return np.where(np.isnan(values)[:, None], 0, np.column_stack(found))

    def ramps(self, values: np.ndarray) -> np.ndarray:
        """[people, pieces]: how much of each piece lies below each value, from 0 to 1."""
        return np.clip((values[:, None] - self.knots[:-1]) / np.diff(self.knots), 0, 1)


def read_cells(source: Any, encoder: Encoder | None, name: str) -> np.ndarray | Categories:
    """A column of a table in its own units, or without an `encoder`, one of a matrix."""
    if encoder is None:
        cells = source[:, [feature_position(name)]]
        return np.asarray(cells.toarray() if sp.issparse(cells) else cells, np.float64).ravel()
    column = encoder.column(name)
    if column.kind == "category":
        return column.read_categories(source)[0]
    return encoder.plain_values(source, column)
