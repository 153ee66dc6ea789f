"""The convex problem that every fit of a scorecard comes down to, solved by SciPy's `nnls`."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

# This share of the mean diagonal is added to it. That makes the solution unique where two pieces
# cover the same people.
JITTER = 1e-8
STEPS_PER_WEIGHT = 30  # SciPy's default of 3 is too few for pieces that are nearly alike.


def minimise(
    quadratic: np.ndarray,
    linear: np.ndarray,
    lower_bounds: np.ndarray,
    limits: np.ndarray | None = None,
) -> np.ndarray:
    """The weights w >= `lower_bounds` that minimise

        w @ quadratic @ w - 2 * linear @ w + sum(maximum(limits @ w, 0) ** 2)

    `quadratic` is [weights, weights], and `limits` is [limits, weights].
    """
    size = len(linear)
    if limits is None:
        limits = np.zeros((0, size))
    limit_count = len(limits)

    # With quadratic = root.T @ root, the first two terms are |root @ w - root_target| ** 2.
    mean_diagonal = np.trace(quadratic) / size
    jitter = JITTER * (mean_diagonal or 1)
    root = cholesky(quadratic + jitter * np.eye(size))
    root_target = solve_triangular(root, linear, trans="T")

    # Each limit gets a slack that cannot be negative, so that only an excess costs anything.
    no_slacks = np.zeros((size, limit_count))
    slacks = np.eye(limit_count)
    matrix = np.block([[root, no_slacks], [limits, slacks]])
    target = np.r_[root_target, np.zeros(limit_count)]

    # The unknowns are the weights' distances above their bounds, which cannot be negative either.
    target -= matrix[:, :size] @ lower_bounds
    solution, _ = nnls(matrix, target, maxiter=STEPS_PER_WEIGHT * len(target))
    return lower_bounds + solution[:size]


def covariance(weights: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The operator of a weighted sum of squares around the mean, so no intercept is needed."""

    def operator(columns: np.ndarray) -> np.ndarray:
        means = weights @ columns / weights.sum()
        centred = columns - means
        centred *= weights[:, None]
        return centred

    return operator
