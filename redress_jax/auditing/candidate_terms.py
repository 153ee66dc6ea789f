"""The terms that `basis.select_basis` may add to its regression in one round.

A *piece* is a column, or a hinge or a step in it. Most candidates are a piece times a *parent*,
which is the constant, a column or a term that was added earlier. There are too many such products
to fit them all, so only those that correlate best with the residuals are proposed.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from redress_jax.auditing.linear_algebra import orthonormal, project, standardised

# These limits bound the time that the search takes.
PRODUCTS_PER_TARGET = 24  # proposed in each round
KNOTS_PER_COLUMN = 15
KNOTS_IN_ALL = 300
COLUMN_PARENTS = 32  # The most relevant columns serve as parents,
ADDED_PARENTS = 48  # and so do the terms that were added first.
STEP_COLUMNS = 12  # Every threshold is tried in the most relevant numeric columns,
STEP_TERMS = 3  # and in the terms that were added first.
STEP_PARENTS = 8  # The parents of such steps are the terms that were added last.
TRIPLE_COLUMNS = 6  # Among these, every product of three is tried.

ROUNDING = 1e-6  # A computed column that varies by no more than this is constant.


class Candidates:
    """What stays the same over the rounds of a search, and each round's proposals."""

    def __init__(
        self, linear: np.ndarray, basis: np.ndarray, scores: np.ndarray, targets: np.ndarray
    ) -> None:
        """`basis` spans the constant and the `linear` terms. `targets` begin with the `scores`."""
        self.constant = np.ones(len(linear))
        self.pieces = _pieces_of(linear)
        relevance = np.abs(linear.T @ targets).max(axis=1, initial=0)
        by_relevance = np.argsort(-relevance, kind="stable")
        self.column_parents = linear[:, by_relevance[:COLUMN_PARENTS]]

        has_knots = self.pieces.ends - self.pieces.starts > 1
        numeric_by_relevance = by_relevance[has_knots[by_relevance]]
        numbers = linear[:, numeric_by_relevance[:STEP_COLUMNS]]

        # A score is often a curve of one weighted sum of the columns, which no few products would
        # follow. So its linear and its quadratic fit may bend and step too.
        fits = _linear_and_quadratic_fits(basis, numbers, scores)
        self.pieces_of_fits = _pieces_of(fits).values
        self.step_columns = _sort_each(numbers) + _sort_each(fits)

        # A product of three may matter though no two of its columns do, so no parent leads to it.
        triples = combinations(numbers.T[:TRIPLE_COLUMNS], 3)
        self.triple_products = [np.prod(triple, axis=0) for triple in triples]

    def propose(
        self, added: np.ndarray, residuals: np.ndarray, fitted_scores: np.ndarray
    ) -> np.ndarray:
        """Candidates with a mean square of 1, given the terms that were `added` so far.

        The first columns of `residuals` are those of the `fitted_scores`.
        """
        products = _best_products(self.pieces, self._parents(added), residuals)
        candidates = [products, self.pieces_of_fits, *self.triple_products]

        step_parents = np.column_stack([self.constant, added[:, -STEP_PARENTS:]])
        first_added = _sort_each(added[:, :STEP_TERMS])
        for score in range(fitted_scores.shape[1]):
            fit = standardised(fitted_scores[:, [score]], ROUNDING)
            step_columns = _sort_each(fit) + self.step_columns + first_added
            candidates.append(_pieces_of(fit).values)
            steps = _best_steps(step_columns, step_parents, residuals[:, score])
            candidates.append(steps)

        terms = np.column_stack(candidates)
        root_mean_squares = np.sqrt(np.square(terms).mean(axis=0))
        return terms / np.maximum(root_mean_squares, 1e-30)

    def count_products(self, added: np.ndarray) -> int:
        """Among how many products of a parent and a piece a round chooses."""
        parent_count = self._parents(added).shape[1]
        piece_count = self.pieces.values.shape[1]
        return parent_count * piece_count

    def _parents(self, added: np.ndarray) -> np.ndarray:
        parents = [self.constant, self.column_parents, added[:, :ADDED_PARENTS]]
        return np.column_stack(parents).astype(np.float32)


def _linear_and_quadratic_fits(
    basis: np.ndarray, numbers: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    squares = standardised(numbers**2) / len(numbers) ** 0.5
    quadratic_basis = orthonormal(np.column_stack([basis, squares]))
    linear_fits = project(basis, scores)
    quadratic_fits = project(quadratic_basis, scores)
    fits = np.hstack([linear_fits, quadratic_fits])
    return standardised(fits, ROUNDING)


class _Pieces(NamedTuple):
    values: np.ndarray  # each column, followed by its hinges and steps
    squares: np.ndarray  # of the values
    starts: np.ndarray  # where each column's pieces begin
    ends: np.ndarray


def _pieces_of(columns: np.ndarray) -> _Pieces:
    """The pieces of standardised columns."""
    distinct_values = [np.unique(column) for column in columns.T]
    bendable = sum(len(distinct) > 2 for distinct in distinct_values)
    knot_count = np.clip(KNOTS_IN_ALL // max(bendable, 1), 1, KNOTS_PER_COLUMN)

    parts = [np.zeros((len(columns), 0), np.float32)]
    for column, distinct in zip(columns.T, distinct_values, strict=True):
        knots = _knots(column, distinct, knot_count)
        bends = _hinges_and_steps(column, knots)
        parts.append(np.column_stack([column, bends]).astype(np.float32))
    values = np.column_stack(parts)
    bounds = np.cumsum([part.shape[1] for part in parts])
    return _Pieces(values, np.square(values), starts=bounds[:-1], ends=bounds[1:])


def _knots(column: np.ndarray, distinct: np.ndarray, count: int) -> np.ndarray:
    """About `count` evenly spaced quantiles. A column with only two values has no knots."""
    if len(distinct) <= 2:
        return np.zeros(0)
    shares = np.arange(1, count + 1) / (count + 1)
    knots = np.unique(np.quantile(column, shares, method="lower"))
    if len(knots) <= count // 2:  # Most people share a value, so look among the other values.
        among_distinct = np.quantile(distinct, shares[::2], method="lower")
        knots = np.union1d(knots, among_distinct)
    return knots[knots < distinct[-1]]


def _hinges_and_steps(column: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """A hinge and a step at each knot, each without its linear trend in the column."""
    beyond = column[:, None] - knots
    hinges = np.maximum(beyond, 0)
    steps = beyond > 0
    bends = np.column_stack([hinges, steps])
    slopes = column @ bends / len(column)
    bends -= column[:, None] * slopes
    return standardised(bends, ROUNDING)


def _best_products(pieces: _Pieces, parents: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """The products of a parent and a piece that look best, one for each parent and column."""
    squared_lengths = np.square(parents).T @ pieces.squares + 1e-3
    pairs = set()
    for residual in residuals.T.astype(np.float32):
        weighted_parents = parents * residual[:, None]
        covariances = weighted_parents.T @ pieces.values
        gains = np.square(covariances) / squared_lengths  # [parents, pieces]
        best_gains = np.maximum.reduceat(gains, pieces.starts, axis=1)  # [parents, columns]
        best_first = np.argsort(-best_gains, axis=None, kind="stable")
        for flat_index in best_first[:PRODUCTS_PER_TARGET]:
            parent, column = np.unravel_index(flat_index, best_gains.shape)
            start = pieces.starts[column]
            end = pieces.ends[column]
            piece = start + gains[parent, start:end].argmax()
            pairs.add((parent, piece))
    chosen_parents, chosen_pieces = np.array(sorted(pairs)).T
    parent_values = parents[:, chosen_parents].astype(float)
    return parent_values * pieces.values[:, chosen_pieces]


class _SortedColumn(NamedTuple):
    values: np.ndarray
    order: np.ndarray  # that sorts the values
    cuts: np.ndarray  # the places in `order` after which the value grows


def _sort_each(columns: np.ndarray) -> list[_SortedColumn]:
    found = []
    for values in columns.T:
        order = np.argsort(values, kind="stable")
        rises = np.diff(values[order])
        cuts = np.flatnonzero(rises > 1e-9)
        found.append(_SortedColumn(values, order, cuts))
    return found


class _Step(NamedTuple):
    gain: float
    parent: np.ndarray
    values: np.ndarray
    threshold: float


def _best_steps(
    columns: list[_SortedColumn], parents: np.ndarray, residual: np.ndarray
) -> np.ndarray:
    """The best products of a parent and a step at any value, since few thresholds are quantiles."""
    products = parents.T * residual
    steps = []
    for column in columns:
        if not len(column.cuts):
            continue
        # A running sum is the covariance of the residual with the parent below a threshold.
        running_sums = np.cumsum(products[:, column.order], axis=1)
        all_gains = np.abs(running_sums[:, column.cuts])
        for parent, gains in zip(parents.T, all_gains, strict=True):
            best_cut = column.cuts[gains.argmax()]
            last_below = column.order[best_cut]
            threshold = column.values[last_below]
            steps.append(_Step(gains.max(), parent, column.values, threshold))
    steps.sort(key=lambda step: -step.gain)

    terms = []
    for step in steps[: PRODUCTS_PER_TARGET // 2]:
        is_above = step.values > step.threshold
        terms.append(np.where(is_above, step.parent, 0))
        terms.append(np.where(is_above, 0, step.parent))
    return np.array(terms).reshape(len(terms), len(residual)).T
