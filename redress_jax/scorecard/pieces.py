"""The linear model beneath a scorecard: one weight for each piece of a column.

A weight is the rise along its piece, in the piece's direction, and cannot be negative. So the
points go only the way that they are allowed to. The first weight is that of the given score.

    totals = weights[0] * given + ramps @ (weights[1:, None] * directions)

`ramps` [people, pieces] is how far each person's value has come along each piece, less the mean.
`directions` [pieces, outputs] has rows of length 1, so for one score each is 1 or -1.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from redress_jax.errors import InputError
from redress_jax.scorecard.columns import Column

MAX_PIECES = 600  # It bounds the time of a solve. The pieces with the largest effects are kept.
# The solver needs a finite bound for a weight that may be negative. No fall in log-odds is near it.
FREE = -100.0


class Effect(NamedTuple):
    """What a column does to the outputs."""

    column: Column  # with its categories in the order of their effect
    steps: np.ndarray  # [pieces, outputs]: the mean change along each; 0 without a direction
    is_free: bool = False  # whether its points may also go against the steps

    @staticmethod
    def of_levels(column: Column, levels: np.ndarray) -> "Effect":
        """Of categories that may change their order, from the outputs that each one gives."""
        order = category_order(levels)
        steps = np.diff(levels[order], axis=0)
        return Effect(in_order(column, order), steps, is_free=True)


def category_order(levels: np.ndarray) -> np.ndarray:
    """By the outputs that they give; with several classes, along the line that parts them most."""
    centred = levels - levels.mean(axis=0)
    axis = np.linalg.svd(centred, full_matrices=False).Vh[0]
    if axis[-1] < 0:  # An axis may point either way, so it is turned towards the last output.
        axis = -axis
    return np.argsort(levels @ axis, kind="stable")


def in_order(column: Column, order: np.ndarray) -> Column:
    categories = tuple(column.categories[place] for place in order)
    return replace(column, categories=categories)


def directed(effect: Effect, direction: int | None) -> Effect:
    """As the user wants it: 1 for points that rise, -1 to fall, 0 for none, or None to leave it."""
    if direction is None:
        return effect
    if direction and effect.steps.shape[1] > 1:
        raise InputError("With more than two classes, `monotone` takes only the direction none.")
    return effect._replace(steps=np.full_like(effect.steps, direction))


class Pieces:
    """The pieces that have a direction, and some people's ramps on them."""

    def __init__(self, effects: Sequence[Effect], values: np.ndarray, given: np.ndarray) -> None:
        """`values` is [people, effects]. `given` is the score on the scale of the totals, or 0."""
        self.columns = tuple(effect.column for effect in effects)
        self.values = values
        self.given = given

        no_steps = given[:0]  # It gives the stack its width if there is no effect.
        steps = np.vstack([no_steps, *(effect.steps for effect in effects)])
        sizes = np.linalg.norm(steps, axis=1)
        largest_first = np.argsort(-sizes, kind="stable")
        largest = np.sort(largest_first[:MAX_PIECES])
        chosen = largest[sizes[largest] > 0]
        self.directions = steps[chosen] / sizes[chosen, None]

        # The column of each chosen piece, and its place among that column's pieces.
        owners: list[int] = []
        places: list[int] = []
        for owner, effect in enumerate(effects):
            owners += [owner] * len(effect.steps)
            places += range(len(effect.steps))
        self.owners = np.array(owners, int)[chosen]
        self.places = np.array(places, int)[chosen]

        is_free = np.array([effect.is_free for effect in effects], bool)
        piece_bounds = np.where(is_free[self.owners], FREE, 0)
        self.lower_bounds = np.r_[0, piece_bounds]  # of the weights

        # Centred ramps give the average person 0 points, and so also a missing value.
        ramps = self.ramps_at(values)
        self.means = np.nanmean(ramps, axis=0)
        self.ramps = np.nan_to_num(ramps - self.means)

    def __len__(self) -> int:
        """The number of weights."""
        return 1 + len(self.directions)

    def ramps_at(self, values: np.ndarray) -> np.ndarray:
        """[people, pieces], with NaN for a missing value."""
        ramps = np.empty((len(values), len(self.owners)))
        for place, column in enumerate(self.columns):
            is_own = self.owners == place
            column_ramps = column.ramps(values[:, place])
            ramps[:, is_own] = column_ramps[:, self.places[is_own]]
        return ramps

    def totals(self, weights: np.ndarray) -> np.ndarray:
        """[people, outputs]."""
        from_score = weights[0] * self.given
        from_pieces = self.ramps @ self._rises(weights)
        return from_score + from_pieces

    def gradient(self, slopes: np.ndarray) -> np.ndarray:
        """That of `sum(slopes * totals)` with respect to the weights."""
        of_score = np.sum(self.given * slopes)
        of_rises = self.ramps.T @ slopes
        of_pieces = np.sum(of_rises * self.directions, axis=1)
        return np.r_[of_score, of_pieces]

    def gradients(self, slopes: np.ndarray, output: int) -> np.ndarray:
        """[sums, weights]: those of the sums `slopes.T @ totals[:, output]`."""
        of_score = slopes.T @ self.given[:, output]
        of_rises = slopes.T @ self.ramps
        of_pieces = of_rises * self.directions[:, output]
        return np.column_stack([of_score, of_pieces])

    def gram(self, operator: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The matrix of `sum(totals * operator(totals))`, for a symmetric operator on people."""
        between_ramps = self.ramps.T @ operator(self.ramps)
        between_directions = self.directions @ self.directions.T
        with_score = self.gradient(operator(self.given))
        gram = np.empty((len(self), len(self)))
        gram[1:, 1:] = between_ramps * between_directions
        gram[0, :] = with_score
        gram[:, 0] = with_score
        return gram

    def points(self, weights: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each column's points at its knots."""
        return self.tables(self._rises(weights))

    def tables(self, rises: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each column's [knots, outputs], from `rises` [pieces, outputs]. Their mean is 0."""
        outputs = rises.shape[1]
        tables = []
        for place, column in enumerate(self.columns):
            is_own = self.owners == place
            end_knots = 1 + self.places[is_own]
            steps = np.zeros((len(column.knots), outputs))
            steps[end_knots] = rises[is_own]
            mean_points = self.means[is_own] @ rises[is_own]
            tables.append(steps.cumsum(axis=0) - mean_points)
        return tuple(tables)

    def _rises(self, weights: np.ndarray) -> np.ndarray:
        """[pieces, outputs]: the change in the totals along each piece."""
        return weights[1:, None] * self.directions
