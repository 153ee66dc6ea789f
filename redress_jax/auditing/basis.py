"""The terms of a flexible regression: every column, and the bends and products that matter.

Terms are added greedily, as in Friedman's MARS, if they predict a score or the membership of a
group. Selecting for both is Belloni, Chernozhukov and Hansen's double selection: a term that is
left out says little about either, so it cannot pass for an effect of the group.

In each round `candidate_terms` proposes terms, and this module keeps those that explain more of
the residuals than luck would. All matrices have a row for each person.
"""

import numpy as np

from redress_jax.auditing.candidate_terms import Candidates
from redress_jax.auditing.linear_algebra import orthonormal, project, standardised
from redress_jax.metrics.features import ScaledFeatures

# These limit the number of added terms, since more would fit the noise.
MAX_ADDED = 100
PEOPLE_PER_TERM = 10
LEAST_SUPPORT = 8  # A term that fits fewer people than this says nothing of the others.
ROUNDS = 10  # It bounds the time that the search takes.
EXACT_FIT = 1e-5  # A standardised target is fully explained if its residuals span no more.


def linear_terms(features: ScaledFeatures, rows: np.ndarray, most: int) -> np.ndarray | None:
    """A column for each number, category and kind of missing value; None if over `most`."""
    terms: list[np.ndarray] = []
    for column, values in zip(features.columns, features.values[rows].T, strict=True):
        is_missing = np.isnan(values)
        if column.kind == "category":
            codes = np.unique(values[~is_missing])
            codes = codes[: most + 1]  # One too many shows that there are too many.
            terms += [values == code for code in codes]
        else:
            terms.append(np.nan_to_num(values))
        if is_missing.any():
            terms.append(is_missing)
        if len(terms) > most:
            return None
    # The zeros give the matrix its height if there is no term. Standardising drops them.
    zeros = np.zeros(len(rows))
    return standardised(np.column_stack([zeros, *terms]))


def select_basis(linear: np.ndarray, scores: np.ndarray, memberships: np.ndarray) -> np.ndarray:
    """Orthonormal terms, a constant among them, that predict `scores` and `memberships`."""
    size = len(linear)
    with_constant = np.column_stack([np.ones(size), linear])
    basis = orthonormal(with_constant)
    if not linear.size:
        return basis
    scores = standardised(scores)
    targets = np.column_stack([scores, standardised(memberships)])
    candidates = Candidates(linear, basis, scores, targets)

    added = np.zeros((size, 0))
    most_added = min(MAX_ADDED, size // PEOPLE_PER_TERM)
    active = np.arange(targets.shape[1])  # the targets that the last round helped
    for _ in range(ROUNDS):
        fitted = project(basis, targets)
        unexplained = targets - fitted
        has_residuals = np.ptp(unexplained, axis=0) > EXACT_FIT
        active = active[has_residuals[active]]
        terms_left = most_added - added.shape[1]
        if terms_left <= 0 or not len(active):
            break

        residuals = standardised(unexplained[:, active])
        active_scores = active[active < scores.shape[1]]
        terms = candidates.propose(added, residuals, fitted[:, active_scores])
        new_parts = terms - project(basis, terms)
        # A term must gain more than the best of so many useless ones would by luck.
        tried = candidates.count_products(added)
        least_gain = 2 * np.log(tried) + 2
        chosen, is_helped = _choose_greedily(new_parts, residuals, terms_left, least_gain)
        if not chosen:
            break

        new_directions = orthonormal(new_parts[:, chosen])
        basis = np.column_stack([basis, new_directions])
        added = np.column_stack([added, terms[:, chosen]])
        active = active[is_helped]
    return basis


def _choose_greedily(
    terms: np.ndarray, residuals: np.ndarray, most: int, least_gain: float
) -> tuple[list[int], np.ndarray]:
    """Forward selection: the chosen terms' positions, and which of the residuals they help.

    A term's gain is the sum of squares that it explains in a standardised residual.
    """
    gram = terms.T @ terms
    products = terms.T @ residuals
    # A product's square, over the sum of its parts' squares, is the effective number of people.
    squared_parts = np.square(terms).T @ np.square(residuals)
    has_support = np.square(products) >= LEAST_SUPPORT * squared_parts

    chosen: list[int] = []
    is_helped = np.zeros(residuals.shape[1], bool)
    while terms.size and len(chosen) < most:
        # A term that the chosen ones already span gains nothing.
        is_independent = gram.diagonal() > 1e-6 * len(terms)
        squared_lengths = np.where(is_independent, gram.diagonal(), np.inf)
        explained = np.square(products) / squared_lengths[:, None]
        gains = np.where(has_support, explained, 0)
        best = int(gains.max(axis=1).argmax())
        if gains[best].max() < least_gain:
            break
        chosen.append(best)
        is_helped |= gains[best] >= least_gain

        # Take the chosen term out of the others, as Gram and Schmidt do.
        slopes = gram[best] / gram[best, best]
        products = products - np.outer(slopes, products[best])
        gram = gram - np.outer(slopes, gram[best])
    return chosen, is_helped
