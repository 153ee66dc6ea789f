"""The scorecard as it is stored and applied.

    total = base + the sum over columns of points[column](the person's value)
    score = result(total)

Each column's points are linear between its knots, and `result` is a rising curve. With more than
two classes there is a total for each, and their softmax gives the probabilities.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from redress_jax.scorecard.columns import Column

# A card of one score gives so many points for a unit of log-odds, which is easier to read.
POINTS = 100


@dataclass(frozen=True, eq=False)
class Curve:
    """Linear between the knots `x`, and level beyond the last ones."""

    x: np.ndarray
    y: np.ndarray

    def at(self, x: np.ndarray) -> np.ndarray:
        return np.interp(x, self.x, self.y)

    def first_reaching(self, level: float) -> float:
        """The least x at which a rising curve is at `level`. It may be infinite either way."""
        after = int(np.searchsorted(self.y, level))
        if after == 0:
            return -np.inf
        if after == len(self.y):
            return np.inf
        piece = slice(after - 1, after + 1)
        return float(np.interp(level, self.y[piece], self.x[piece]))


@dataclass(frozen=True, eq=False)
class Scorecard:
    columns: tuple[Column, ...]
    points: tuple[np.ndarray, ...]  # [knots, outputs] for each column; 0 for the average person
    base: np.ndarray  # [outputs]: the points that everybody gets
    result: Curve | None  # from the total to the score; None with several classes

    def totals(self, values: np.ndarray) -> np.ndarray:
        """[people, outputs], from `values` [people, columns] on the scales of the knots."""
        totals = np.tile(self.base, (len(values), 1))
        for place, column in enumerate(self.columns):
            totals += column.lookup(self.points[place], values[:, place])
        return totals

    def results(self, totals: np.ndarray) -> np.ndarray:
        """A score [people, 1], or the probabilities of several classes."""
        if self.result is None:
            return softmax(totals, axis=1)
        return self.result.at(totals)

    def scores(self, values: np.ndarray) -> np.ndarray:
        return self.results(self.totals(values))


def decisions_at(thresholds: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Who gets each decision: [people, thresholds] for one score, or else [people, classes]."""
    outputs = scores.shape[1]
    if outputs == 1:
        return scores >= thresholds
    predicted = scores.argmax(axis=1)
    return predicted[:, None] == np.arange(outputs)


def merge_ties(x: np.ndarray, y: np.ndarray) -> Curve:
    """The curve through the distinct values of sorted `x`, each with the middle one of its `y`."""
    distinct, firsts, counts = np.unique(x, return_index=True, return_counts=True)
    middles = firsts + counts // 2
    return Curve(distinct, y[middles])
