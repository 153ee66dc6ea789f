"""The scorecard as it is stored and applied.

A person's total is the sum of their points in each column. A rising curve turns the total into a
score. With more than two classes there is a total for each, and their softmax gives the
probabilities.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from redress_jax.scorecard.columns import Column

# For a unit of log-odds, or of what stands for them, in a card of one score. It reads more easily.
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
        if after in (0, len(self.y)):
            return np.inf if after else -np.inf
        return float(np.interp(level, self.y[after - 1 : after + 1], self.x[after - 1 : after + 1]))


@dataclass(frozen=True, eq=False)
class Scorecard:
    columns: tuple[Column, ...]
    points: tuple[np.ndarray, ...]  # [knots, outputs] for each column; 0 for the average person
    base: np.ndarray  # [outputs]: the points that everybody gets
    result: Curve | None  # from the total to the score; None with several classes

    def totals(self, values: np.ndarray) -> np.ndarray:
        """[people, outputs]."""
        totals = np.tile(self.base, (len(values), 1))
        for place, column in enumerate(self.columns):
            totals += column.lookup(self.points[place], values[:, place])
        return totals

    def results(self, totals: np.ndarray) -> np.ndarray:
        """A score [people, 1], or the probabilities of several classes."""
        return softmax(totals, axis=1) if self.result is None else self.result.at(totals)

    def scores(self, values: np.ndarray) -> np.ndarray:
        return self.results(self.totals(values))
