"""The terms of a flexible regression: every column, and the bends and products that matter.

Terms are added greedily, as in Friedman's MARS, if they predict a score or the membership of a
group. Selecting for both is Belloni, Chernozhukov and Hansen's double selection: a term that is
left out says little about either, so it cannot pass for an effect of the group.

A *piece* is a column, or a hinge or a step in it. A new term is a piece times a *parent*, which is
the constant, a column or an earlier term.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from redress_jax.metrics.features import ScaledFeatures

# More terms would fit the noise.
MAX_ADDED = 100
PEOPLE_PER_TERM = 10
LEAST_SUPPORT = 8  # people. A term that fits only a handful says nothing of the others.
# The limits below bound the time that the search takes.
# Each round tries so many products for each target.
ROUNDS = 10
SHORTLIST = 24
# in one column, and in all of them
MAX_KNOTS = 15
KNOTS_IN_ALL = 300
COLUMN_PARENTS = 32
ADDED_PARENTS = 48
# among which every threshold is tried
STEP_COLUMNS = 12
STEP_TERMS = 3
STEP_PARENTS = 8
TRIPLE_COLUMNS = 6


def linear_terms(features: ScaledFeatures, rows: np.ndarray, most: int) -> np.ndarray | None:
    """A column for each number, category and kind of missing value; None if over `most`."""
    terms: list[np.ndarray] = []
    for column, values in zip(features.columns, features.values[rows].T, strict=True):
        is_missing = np.isnan(values)
        if column.kind == "category":
            terms += [values == code for code in np.unique(values[~is_missing])[: most + 1]]
        else:
            terms.append(np.nan_to_num(values))
        if is_missing.any():
            terms.append(is_missing)
        if len(terms) > most:
            return None
    return _standardised(np.column_stack([np.zeros(len(rows)), *terms]))


def orthonormal(terms: np.ndarray) -> np.ndarray:
    """Orthonormal columns with the span of `terms`, whose own must be of like sizes."""
    return terms @ whitening(terms)


def whitening(terms: np.ndarray) -> np.ndarray:
    """The matrix that makes `terms` orthonormal, and drops those that depend on the others."""
    squares, directions = np.linalg.eigh(terms.T @ terms)
    kept = squares > 1e-9 * squares[-1]
    return directions[:, kept] / np.sqrt(squares[kept])


def select_basis(linear: np.ndarray, scores: np.ndarray, memberships: np.ndarray) -> np.ndarray:
    """Orthonormal terms, a constant among them, that predict `scores` and `memberships`."""
    size = len(linear)
    scores = _standardised(scores)
    constant = np.ones(len(linear))
    basis = orthonormal(np.column_stack([constant, linear]))
    if not linear.size:
        return basis
    targets = np.column_stack([scores, _standardised(memberships)])
    pieces = _Pieces.of(linear)
    by_relevance = np.argsort(-np.abs(linear.T @ targets).max(axis=1, initial=0), kind="stable")
    first_parents = np.column_stack([constant, linear[:, by_relevance[:COLUMN_PARENTS]]])
    has_knots = pieces.ends - pieces.starts > 1
    numbers = linear[:, by_relevance[has_knots[by_relevance]][:STEP_COLUMNS]]

    # A score is often a curve of one weighted sum of the columns, which no few products would
    # follow. So its linear and its quadratic fit may bend and step too.
    quadratic = orthonormal(np.column_stack([basis, _standardised(numbers**2) / size**0.5]))
    sums = _standardised(np.hstack([each @ (each.T @ scores) for each in (basis, quadratic)]), 1e-6)
    bent_sums = _Pieces.of(sums).values
    stepped = [_Sorted.of(column) for column in (*numbers.T, *sums.T)]

    # A product of three may matter though no two of its columns do, so no parent would lead to it.
    triples = [np.prod(each, axis=0) for each in combinations(numbers.T[:TRIPLE_COLUMNS], 3)]

    added = np.zeros((size, 0))
    room = min(MAX_ADDED, size // PEOPLE_PER_TERM)
    active = np.arange(targets.shape[1])  # the targets that the last round helped
    for _ in range(ROUNDS):
        fitted = basis @ (basis.T @ targets)
        active = active[np.ptp(targets - fitted, axis=0)[active] > 1e-5]
        if added.shape[1] >= room or not len(active):
            break
        residuals = _standardised((targets - fitted)[:, active])
        parents = np.column_stack([first_parents, added[:, :ADDED_PARENTS]]).astype(np.float32)
        latest = np.column_stack([constant, added[:, -STEP_PARENTS:]])
        candidates = [pieces.best_products(parents, residuals), bent_sums, *triples]
        for place, score in enumerate(active[active < scores.shape[1]]):
            so_far = _standardised(fitted[:, [score]], 1e-6)
            columns = [*map(_Sorted.of, so_far.T), *stepped, *map(_Sorted.of, added.T[:STEP_TERMS])]
            candidates.append(_Pieces.of(so_far).values)
            candidates.append(_best_steps(columns, latest, residuals[:, place]))
        terms = np.column_stack(candidates)
        terms = terms / np.maximum(np.sqrt(np.square(terms).mean(axis=0)), 1e-30)
        fresh = terms - basis @ (basis.T @ terms)
        # A term must gain more than the best of so many useless ones would by luck.
        least_gain = 2 * np.log(parents.shape[1] * pieces.values.shape[1]) + 2
        chosen, is_helped = _choose_greedily(fresh, residuals, room - added.shape[1], least_gain)
        if not chosen:
            break
        basis = np.column_stack([basis, orthonormal(fresh[:, chosen])])
        added = np.column_stack([added, terms[:, chosen]])
        active = active[is_helped]
    return basis


class _Pieces(NamedTuple):
    values: np.ndarray  # each column, then its hinges and steps at its quantiles
    squares: np.ndarray
    starts: np.ndarray  # where each column's pieces begin
    ends: np.ndarray

    @staticmethod
    def of(columns: np.ndarray) -> "_Pieces":
        distinct = [np.unique(column) for column in columns.T]
        bendable = sum(len(values) > 2 for values in distinct)
        count = np.clip(KNOTS_IN_ALL // max(bendable, 1), 1, MAX_KNOTS)
        shares = np.arange(1, count + 1) / (count + 1)
        pieces = [np.zeros((len(columns), 0), np.float32)]
        for column, values in zip(columns.T, distinct, strict=True):
            knots = np.unique(np.quantile(column, shares, method="lower"))
            if len(knots) <= count // 2:  # Most people share a value, so look among the others.
                knots = np.union1d(knots, np.quantile(values, shares[::2], method="lower"))
            beyond = column[:, None] - (knots[knots < values[-1]] if len(values) > 2 else [])
            bends = np.column_stack([np.maximum(beyond, 0), beyond > 0])
            bends -= column[:, None] * (column @ bends / len(column))
            pieces.append(np.column_stack([column, _standardised(bends, 1e-6)]).astype(np.float32))
        values = np.column_stack(pieces)
        bounds = np.cumsum([part.shape[1] for part in pieces])
        return _Pieces(values, np.square(values), bounds[:-1], bounds[1:])

    def best_products(self, parents: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """The products of a parent and a piece that look best, one for each parent and column."""
        lengths = np.square(parents).T @ self.squares + 1e-3
        found = set()
        for residual in residuals.T.astype(np.float32):
            gains = np.square((parents * residual[:, None]).T @ self.values) / lengths
            best = np.maximum.reduceat(gains, self.starts, axis=1)
            for place in np.argsort(-best, axis=None, kind="stable")[:SHORTLIST]:
                parent, column = divmod(int(place), len(self.starts))
                start = self.starts[column]
                end = self.ends[column]
                found.add((parent, start + gains[parent, start:end].argmax()))
        parent, piece = np.array(sorted(found)).T
        return parents[:, parent].astype(float) * self.values[:, piece]


class _Sorted(NamedTuple):
    values: np.ndarray
    order: np.ndarray
    ends: np.ndarray  # the places in `order` after which the value grows

    @staticmethod
    def of(values: np.ndarray) -> "_Sorted":
        order = np.argsort(values, kind="stable")
        return _Sorted(values, order, np.flatnonzero(np.diff(values[order]) > 1e-9))


def _best_steps(columns: list[_Sorted], parents: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """The best products of a parent and a step at any value, since few thresholds are quantiles."""
    products = parents.T * residual
    found = []
    for values, order, ends in (column for column in columns if len(column.ends)):
        for parent, sums in enumerate(np.abs(np.cumsum(products[:, order], axis=1)[:, ends])):
            found.append((sums.max(), parent, values, values[order[ends[sums.argmax()]]]))
    found.sort(key=lambda step: -step[0])
    steps = [
        np.where(side, parents[:, parent], 0)
        for _, parent, values, cut in found[: SHORTLIST // 2]
        for side in (values > cut, values <= cut)
    ]
    return np.array(steps).reshape(len(steps), len(residual)).T


def _choose_greedily(
    terms: np.ndarray, residuals: np.ndarray, room: int, least_gain: float
) -> tuple[list[int], np.ndarray]:
    """The terms that explain `least_gain` residual variances, and the residuals that they help."""
    size = len(terms)
    chosen = list[int]()
    gram = terms.T @ terms
    products = terms.T @ residuals
    has_support = np.square(products) >= LEAST_SUPPORT * (np.square(terms).T @ np.square(residuals))
    is_helped = np.zeros(residuals.shape[1], bool)
    while terms.size and len(chosen) < room:
        lengths = np.where(gram.diagonal() > 1e-6 * size, gram.diagonal(), np.inf)
        gains = np.where(has_support, np.square(products) / lengths[:, None], 0)
        best = int(gains.max(axis=1).argmax())
        if gains[best].max() < least_gain:
            break
        chosen.append(best)
        is_helped |= gains[best] >= least_gain
        # Take the chosen term out of the others, as Gram and Schmidt do.
        along = gram[best] / gram[best, best]
        products = products - np.outer(along, products[best])
        gram = gram - np.outer(along, gram[best])
    return chosen, is_helped


def _standardised(columns: np.ndarray, floor: float = 0.0) -> np.ndarray:
    """Those that vary by more than `floor`, with mean 0 and variance 1."""
    columns = columns[:, np.ptp(columns, axis=0) > floor].astype(float)
    columns -= columns.mean(axis=0)
    columns /= np.abs(columns).max(axis=0)  # Squares of tiny scores would vanish.
    return columns / columns.std(axis=0)
