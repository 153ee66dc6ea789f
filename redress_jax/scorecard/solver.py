"""The convex problem that every fit of a scorecard comes down to, solved by SciPy's `nnls`."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

# Of the mean curvature. It makes the solution unique where two pieces cover the same people.
JITTER = 1e-8
STEPS_PER_WEIGHT = 30  # SciPy's default of 3 is too few for pieces that are nearly alike.


def minimise(
    curvature: np.ndarray, pull: np.ndarray, least: np.ndarray, limits: np.ndarray | None = None
) -> np.ndarray:
    """The weights w, each at `least` its bound, that minimise

    w @ curvature @ w - 2 * pull @ w + sum(maximum(limits @ w, 0) ** 2)
    """
    size = len(pull)
    limits = np.zeros((0, size)) if limits is None else limits
    jitter = JITTER * (np.trace(curvature) / size or 1)
    root = cholesky(curvature + jitter * np.eye(size))
    # Each limit gets a slack that cannot be negative, so that only an excess costs anything.
    matrix = np.block([[root, np.zeros((size, len(limits)))], [limits, np.eye(len(limits))]])
    target = np.r_[solve_triangular(root, pull, trans="T"), np.zeros(len(limits))]
    target -= matrix[:, :size] @ least
    solution, _ = nnls(matrix, target, maxiter=STEPS_PER_WEIGHT * len(target))
    return least + solution[:size]


def covariance(weights: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The operator of a weighted sum of squares around the mean, so no intercept is needed."""

    def operator(columns: np.ndarray) -> np.ndarray:
        centred = columns - weights @ columns / weights.sum()
        centred *= weights[:, None]
        return centred

    return operator
