"""The linear model beneath a scorecard: one weight for each piece of a column.

A weight is the rise along its piece, in the piece's direction, and cannot be negative. So the
points go only the way that they are allowed to. The first weight is that of the given score.

    totals = weights[0] * given + ramps @ (weights[1:, None] * directions)
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from redress_jax.errors import InputError
from redress_jax.scorecard.columns import Column

MAX_PIECES = 600  # of all columns together: those with the largest effects
FREE = -100.0  # as the bound of a weight that may be negative. No rise in log-odds comes near it.


class Effect(NamedTuple):
    """What a column does to the outputs."""

    column: Column  # with its categories in the order of their effect
    steps: np.ndarray  # [pieces, outputs]: the mean change along each; 0 without a direction
    is_free: bool = False  # whether its points may also go against the steps

    @staticmethod
    def of_levels(column: Column, levels: np.ndarray) -> "Effect":
        """Of categories that may change their order, from the outputs that each one gives."""
        order = category_order(levels)
        return Effect(in_order(column, order), np.diff(levels[order], axis=0), is_free=True)


def category_order(levels: np.ndarray) -> np.ndarray:
    """By the outputs that they give; with several classes, along the line that parts them most."""
    leading = np.linalg.svd(levels - levels.mean(axis=0), full_matrices=False)[2][0]
    return np.argsort(levels @ leading * np.sign(leading[-1] or 1), kind="stable")


def in_order(column: Column, order: np.ndarray) -> Column:
    return replace(column, categories=tuple(column.categories[place] for place in order))


def directed(effect: Effect, direction: int | None) -> Effect:
    """As the user wants it: 1 for points that rise, -1 to fall, 0 for none, or None to leave it."""
    if direction is None:
        return effect
    if direction and effect.steps.shape[1] > 1:
        raise InputError("With more than two classes, `monotone` takes only the direction none.")
    return effect._replace(steps=np.full_like(effect.steps, direction))


class Pieces:
    def __init__(self, effects: Sequence[Effect], values: np.ndarray, given: np.ndarray) -> None:
        """`values` is [people, effects]. `given` is the score on the scale of the totals, or 0."""
        self.columns = tuple(effect.column for effect in effects)
        self.values = values
        self.given = given
        steps = np.vstack([given[:0], *(effect.steps for effect in effects)])
        sizes = np.linalg.norm(steps, axis=1)
        largest = np.sort(np.argsort(-sizes, kind="stable")[:MAX_PIECES])
        chosen = largest[sizes[largest] > 0]
        self.directions = steps[chosen] / sizes[chosen, None]

        counts = [len(effect.steps) for effect in effects]
        # The column of each chosen piece, and its place among that column's pieces.
        self.owners = np.repeat(np.arange(len(effects)), counts)[chosen]
        self.places = np.array([place for count in counts for place in range(count)], int)[chosen]
        is_free = np.array([effect.is_free for effect in effects], bool)[self.owners]
        self.least = np.r_[0, np.where(is_free, FREE, 0)]  # the bound on each weight
        ramps = self.ramps_at(values)
        self.means = np.nanmean(ramps, axis=0)
        self.ramps = np.nan_to_num(ramps - self.means)

    def __len__(self) -> int:
        """The number of weights."""
        return 1 + len(self.directions)

    def ramps_at(self, values: np.ndarray) -> np.ndarray:
        """[people, pieces], with NaN for a missing value."""
        found = np.empty((len(values), len(self.owners)))
        for place, column in enumerate(self.columns):
            is_own = self.owners == place
            found[:, is_own] = column.ramps(values[:, place])[:, self.places[is_own]]
        return found

    def totals(self, weights: np.ndarray) -> np.ndarray:
        """[people, outputs]."""
        return weights[0] * self.given + self.ramps @ (weights[1:, None] * self.directions)

    def gradient(self, slopes: np.ndarray) -> np.ndarray:
        """That of `sum(slopes * totals)` with respect to the weights."""
        of_pieces = np.sum(self.ramps.T @ slopes * self.directions, axis=1)
        return np.r_[np.sum(self.given * slopes), of_pieces]

    def gradients(self, slopes: np.ndarray, output: int) -> np.ndarray:
        """[sums, weights]: those of the sums `slopes.T @ totals[:, output]`."""
        of_pieces = slopes.T @ self.ramps * self.directions[:, output]
        return np.column_stack([slopes.T @ self.given[:, output], of_pieces])

    def gram(self, operator: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The matrix of `sum(totals * operator(totals))`, for a symmetric operator on people."""
        gram = np.empty((len(self), len(self)))
        gram[1:, 1:] = self.ramps.T @ operator(self.ramps) * (self.directions @ self.directions.T)
        gram[0] = gram[:, 0] = self.gradient(operator(self.given))
        return gram

    def points(self, weights: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each column's points at its knots."""
        return self.tables(weights[1:, None] * self.directions)

    def tables(self, rises: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each column's [knots, outputs], from `rises` [pieces, outputs]. Their mean is 0."""
        tables = []
        for place, column in enumerate(self.columns):
            is_own = self.owners == place
            steps = np.zeros((len(column.knots), rises.shape[1]))
            steps[1 + self.places[is_own]] = rises[is_own]
            tables.append(steps.cumsum(axis=0) - self.means[is_own] @ rises[is_own])
        return tuple(tables)
