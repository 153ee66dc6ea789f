"""The terms of a flexible regression: every column, and the bends and products that matter.

Terms are added greedily, as in Friedman's MARS, if they predict a score or the membership of a
group. Selecting for both is Belloni, Chernozhukov and Hansen's double selection: a term that is
left out says little about either, so it cannot pass for an effect of the group.
"""

from typing import NamedTuple

import numpy as np

from redress_jax.analysis.traits import Traits

MAX_KNOTS, KNOTS_IN_ALL = 15, 300
MAX_ADDED, PEOPLE_PER_TERM = 100, 10
ROUNDS, SHORTLIST, FIRST_PARENTS, MAX_PARENTS = 10, 24, 32, 48
SPLIT_COLUMNS, SPLIT_PARENTS = 12, 8
# A term that fits a handful of people says nothing of the others. This is about how many it takes.
LEAST_SUPPORT = 8
NEGLIGIBLE = 1e-9


def linear_terms(traits: Traits, rows: np.ndarray, most: int) -> np.ndarray | None:
    """A column for each number, category and kind of missing value; None if over `most`."""
    terms: list[np.ndarray] = []
    for trait, values in zip(traits.columns, traits.values[rows].T, strict=True):
        is_missing = np.isnan(values)
        if trait.kind == "category":
            terms += [values == code for code in np.unique(values[~is_missing])[: most + 1]]
        else:
            terms.append(np.nan_to_num(values))
        terms += [is_missing] * bool(is_missing.any())
        if len(terms) > most:
            return None
    return _standardised(np.column_stack([np.zeros(len(rows)), *terms]))


def orthonormal(terms: np.ndarray) -> np.ndarray:
    """Orthonormal columns with the span of `terms`, whose own must be of like sizes."""
    return terms @ whitening(terms)


def whitening(terms: np.ndarray) -> np.ndarray:
    """The matrix that makes `terms` orthonormal."""
    squares, directions = np.linalg.eigh(terms.T @ terms)
    kept = squares > NEGLIGIBLE * squares[-1]
    return directions[:, kept] / np.sqrt(squares[kept])


def select_basis(linear: np.ndarray, scores: np.ndarray, memberships: np.ndarray) -> np.ndarray:
    """Orthonormal terms, a constant among them, that predict `scores` and `memberships`."""
    size, scores = len(linear), _standardised(scores)
    basis = orthonormal(np.column_stack([np.ones(size), linear]))
    if not linear.size:
        return basis
    targets = np.column_stack([scores, _standardised(memberships)])
    pieces, starts = _pieces(linear)
    squares = np.square(pieces)
    by_relevance = np.argsort(-np.abs(linear.T @ targets).max(axis=1, initial=0), kind="stable")
    parents = np.column_stack([np.ones(size), linear[:, by_relevance[:FIRST_PARENTS]]])
    amounts = by_relevance[np.diff(starts, append=pieces.shape[1])[by_relevance] > 1]
    columns = [_Sorted.of(column) for column in linear.T[amounts[:SPLIT_COLUMNS]]]
    # A score is often a curve of one smooth sum, which no few products would follow.
    curved = _standardised(np.square(linear[:, amounts[:SPLIT_COLUMNS]]))
    smooth = orthonormal(np.column_stack([basis, curved / size**0.5]))
    sums = _standardised(np.hstack([each @ (each.T @ scores) for each in (basis, smooth)]), 1e-6)
    columns += map(_Sorted.of, sums.T)
    bends = _pieces(sums)[0]
    added, room = np.zeros((size, 0)), min(MAX_ADDED, size // PEOPLE_PER_TERM)
    is_open = np.ones(targets.shape[1], bool)  # whether the last round helped each target
    for _ in range(ROUNDS):
        fitted = basis @ (basis.T @ targets)
        is_open &= np.ptp(targets - fitted, axis=0) > 1e-5
        if added.shape[1] >= room or not is_open.any():
            break
        residuals = _standardised((targets - fitted)[:, is_open])
        candidates = np.column_stack([parents, added[:, :MAX_PARENTS]]).astype(np.float32)
        parent, piece = _shortlist(candidates, pieces, squares, starts, residuals)
        found = [candidates[:, parent].astype(float) * pieces[:, piece], bends]
        for place, target in enumerate(np.flatnonzero(is_open[: scores.shape[1]])):
            so_far = _standardised(fitted[:, [target]], 1e-6)
            found.append(_pieces(so_far)[0])
            sorted_columns = [*map(_Sorted.of, so_far.T), *columns]
            within = np.column_stack([np.ones(size), added[:, -SPLIT_PARENTS:]])
            found.append(_exact_steps(sorted_columns, within, residuals[:, place]))
        terms = np.column_stack(found)
        terms = terms / np.maximum(np.sqrt(np.square(terms).mean(axis=0)), 1e-30)
        fresh = terms - basis @ (basis.T @ terms)
        # About what the best of so many useless terms would gain. Fitting noise would hide it.
        least_gain = 2 * np.log(candidates.shape[1] * pieces.shape[1]) + 2
        chosen, is_helped = _greedy(fresh, residuals, room - added.shape[1], least_gain)
        if not chosen:
            break
        basis = np.column_stack([basis, orthonormal(fresh[:, chosen])])
        added, is_open[is_open.copy()] = np.column_stack([added, terms[:, chosen]]), is_helped
    return basis


class _Sorted(NamedTuple):
    values: np.ndarray
    order: np.ndarray
    ends: np.ndarray  # the places in `order` after which the value grows

    @staticmethod
    def of(values: np.ndarray) -> "_Sorted":
        order = np.argsort(values, kind="stable")
        return _Sorted(values, order, np.flatnonzero(np.diff(values[order]) > 1e-9))


def _exact_steps(columns: list[_Sorted], parents: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """The best products of a parent and a step anywhere: a threshold is seldom a quantile."""
    products, found = parents.T * residual, []
    for values, order, ends in (column for column in columns if len(column.ends)):
        sums = np.abs(np.cumsum(products[:, order], axis=1)[:, ends])
        cuts = values[order[ends[sums.argmax(axis=1)]]]
        found += [
            (-gain, place, cuts[place], values) for place, gain in enumerate(sums.max(axis=1))
        ]
    found.sort(key=lambda each: each[0])
    steps = [
        parents[:, place] * side
        for _, place, cut, values in found[: SHORTLIST // 2]
        for side in (values > cut, values <= cut)
    ]
    return np.array(steps).reshape(len(steps), len(residual)).T


def _standardised(columns: np.ndarray, floor: float = 0.0) -> np.ndarray:
    """Those that vary by more than `floor`, with mean 0 and variance 1."""
    columns = columns[:, np.ptp(columns, axis=0) > floor].astype(float)
    columns -= columns.mean(axis=0)
    columns /= np.abs(columns).max(axis=0)  # Squares of tiny scores would vanish.
    return columns / columns.std(axis=0)


def _pieces(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column, then its hinges and steps at its quantiles; and where each column's begin."""
    distinct = [np.unique(column) for column in columns.T]
    count = np.clip(KNOTS_IN_ALL // max(sum(len(each) > 2 for each in distinct), 1), 1, MAX_KNOTS)
    shares, pieces = np.arange(1, count + 1) / (count + 1), []
    for column, values in zip(columns.T, distinct, strict=True):
        # Where most people share one value, the knots go among the others.
        knots = np.unique(np.quantile(column, shares, method="lower"))
        if len(knots) <= count // 2:
            knots = np.union1d(knots, np.quantile(values, shares[::2], method="lower"))
        beyond = column[:, None] - knots[knots < values[-1]][: len(knots) * (len(values) > 2)]
        bends = np.column_stack([np.maximum(beyond, 0), beyond > 0])
        bends -= column[:, None] * (column @ bends / len(column))
        pieces.append(np.column_stack([column, _standardised(bends, 1e-6)]).astype(np.float32))
    starts = np.cumsum([0, *(part.shape[1] for part in pieces)])[:-1]
    return np.column_stack([np.zeros((len(columns), 0), np.float32), *pieces]), starts


def _shortlist(
    parents: np.ndarray,
    pieces: np.ndarray,
    squares: np.ndarray,
    starts: np.ndarray,
    residuals: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """The products of a parent and a piece that look best, one for each parent and column."""
    lengths = np.square(parents).T @ squares + 1e-3
    ends, found = np.r_[starts[1:], pieces.shape[1]], set()
    for residual in residuals.T.astype(np.float32):
        gains = np.square((parents * residual[:, None]).T @ pieces) / lengths
        best = np.maximum.reduceat(gains, starts, axis=1)
        for place in np.argsort(-best, axis=None, kind="stable")[:SHORTLIST]:
            parent, column = divmod(int(place), len(starts))
            piece = starts[column] + gains[parent, starts[column] : ends[column]].argmax()
            found.add((parent, int(piece)))
    return tuple(np.array(sorted(found)).T)


def _greedy(
    terms: np.ndarray, residuals: np.ndarray, room: int, least_gain: float
) -> tuple[list[int], np.ndarray]:
    """The terms that explain `least_gain` residual variances, and the residuals that they help."""
    size, chosen = len(terms), list[int]()
    gram, products = terms.T @ terms, terms.T @ residuals
    has_support = np.square(products) >= LEAST_SUPPORT * (np.square(terms).T @ np.square(residuals))
    is_helped = np.zeros(residuals.shape[1], bool)
    while terms.size and len(chosen) < room:
        lengths = np.where(gram.diagonal() > 1e-6 * size, gram.diagonal(), np.inf)
        gains = has_support * np.square(products) / lengths[:, None]
        best = int(gains.max(axis=1).argmax())
        if gains[best].max() < least_gain:
            break
        chosen.append(best)
        is_helped |= gains[best] >= least_gain
        along = gram[best] / gram[best, best]
        products, gram = (
            products - np.outer(along, products[best]),
            gram - np.outer(along, gram[best]),
        )
    return chosen, is_helped
