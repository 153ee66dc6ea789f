"""The steps of least squares that the audit's regressions share, on [people, terms] matrices."""

import numpy as np

# A direction whose eigenvalue is below this share of the largest counts as linearly dependent.
RANK_TOLERANCE = 1e-9


def standardised(columns: np.ndarray, floor: float = 0.0) -> np.ndarray:
    """The columns that vary by more than `floor`, with mean 0 and variance 1."""
    varies = np.ptp(columns, axis=0) > floor
    columns = columns[:, varies].astype(float)
    columns -= columns.mean(axis=0)
    columns /= np.abs(columns).max(axis=0)  # Squares of tiny scores would vanish.
    return columns / columns.std(axis=0)


def orthonormal(terms: np.ndarray) -> np.ndarray:
    """Orthonormal columns with the span of `terms`, whose own columns must be of like sizes."""
    return terms @ whitening(terms)


def whitening(terms: np.ndarray) -> np.ndarray:
    """The matrix that makes `terms` orthonormal, and drops those that depend on the others."""
    eigenvalues, directions = np.linalg.eigh(terms.T @ terms)
    is_kept = eigenvalues > RANK_TOLERANCE * eigenvalues[-1]
    return directions[:, is_kept] / np.sqrt(eigenvalues[is_kept])


def project(basis: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The least-squares fit of `targets` on an orthonormal `basis`."""
    return basis @ (basis.T @ targets)
