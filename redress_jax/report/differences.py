"""The columns in which two people differ, and which of them each column favours."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from redress_jax.files.people.dataset import Dataset
from redress_jax.metrics.intervals import ranks
from redress_jax.metrics.predictions import Predictions

# A column's trend is read from so many people, and counts from so many standard errors.
TREND_PEOPLE, TREND_T, MAX_TREND_FEATURES = 5000, 3.0, 1000
BLOCK_CELLS = 2**21


class Difference(NamedTuple):
    column: str
    own: str
    other: str
    favours: int  # 1 for the other person, -1 for the first, and 0 if the column has no trend


@dataclass(frozen=True, eq=False)
class Differences:
    people: Dataset
    predictions: Predictions
    order: np.ndarray  # everybody, at random

    def between(self, first: np.ndarray, second: np.ndarray) -> list[list[Difference]]:
        """For each pair, largest first. Numbers count in deviations, and two categories as 1."""
        if self.people.features is None or not len(first):
            return [[] for _ in first]
        step = max(1, BLOCK_CELLS // self.people.features.shape[1])
        blocks = (slice(start, start + step) for start in range(0, len(first), step))
        return [each for rows in blocks for each in self._block(first[rows], second[rows])]

    def _block(self, first: np.ndarray, second: np.ndarray) -> list[list[Difference]]:
        own, theirs = self._rows(first), self._rows(second)
        changes, (names, starts) = np.nan_to_num(theirs - own), self._columns
        gaps = np.where(np.isnan(own) != np.isnan(theirs), 1, np.abs(changes))
        gaps = np.maximum.reduceat(gaps, starts, axis=1)
        sides = np.sign(np.add.reduceat(changes * self._trends, starts, axis=1)).astype(int)
        pair, column = np.nonzero(gaps)
        cells = np.empty((2, len(pair)), object)
        for place in np.unique(column):
            rows = pair[is_here := column == place]
            cells[0, is_here] = self._texts(names[place], first[rows], own[rows, starts[place]])
            cells[1, is_here] = self._texts(names[place], second[rows], theirs[rows, starts[place]])
        order, found = np.lexsort((-gaps[pair, column], pair)), [list[Difference]() for _ in first]
        parts = pair, np.array(names, object)[column], *cells, sides[pair, column]
        for owner, *fields in zip(*(part[order].tolist() for part in parts), strict=True):
            found[owner].append(Difference(*fields))
        return found

    @cached_property
    def _columns(self) -> tuple[list[str], np.ndarray]:
        """Their names, and where each one's features begin."""
        if self.people.encoder is None or self.people.table is None:
            return self.people.feature_names, np.arange(self.people.features.shape[1])
        sources = np.array(self.people.encoder.sources, object)
        starts = np.flatnonzero(np.r_[True, sources[1:] != sources[:-1]])
        return sources[starts].tolist(), starts

    @cached_property
    def _trends(self) -> np.ndarray:
        """Each feature's rank correlation with a good score, where that is known and clear."""
        score, width = self.predictions.score, self.people.features.shape[1]
        if score is None or not self.predictions.favourable or width > MAX_TREND_FEATURES:
            return np.zeros(width)
        rows = self.order[:TREND_PEOPLE]
        columns = (self.predictions.direction * score[rows], *np.nan_to_num(self._rows(rows)).T)
        good, *others = (ranks(each) - (len(rows) + 1) / 2 for each in columns)
        lengths = np.linalg.norm(others, axis=1) * np.linalg.norm(good)
        trends = np.array(others) @ good / np.maximum(lengths, 1e-9)
        return np.where(np.abs(trends) * len(rows) ** 0.5 >= TREND_T, trends, 0)

    def _rows(self, people: np.ndarray) -> np.ndarray:
        rows = self.people.features[people]
        return np.asarray(rows.toarray() if sp.issparse(rows) else rows, float)

    def _texts(self, column: str, people: np.ndarray, values: np.ndarray) -> list[str]:
        if (table := self.people.table) is None or self.people.encoder is None:
            return ["empty" if np.isnan(value) else f"{value:.4g}" for value in values]
        cells = table.cells[table.column(column)].take(people).to_pylist()
        texts = {cell: _as_typed(cell) for cell in set(cells)}
        return [texts[cell] for cell in cells]


def _as_typed(cell: Any) -> str:
    """As the user typed it, but without a float's long tail."""
    text = "" if cell is None else str(cell)
    whole, _, decimals = text.lstrip("-").partition(".")
    if whole.isdecimal() and decimals.isdecimal() and len(decimals) > 6:
        return f"{float(text):.{len(whole) + 3}g}"
    return text or "empty"
