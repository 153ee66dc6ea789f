"""Asking a user's own model for its outputs, also for people with one column changed.

The inputs keep the type in which the user passed them: a frame of any library, or a matrix.
"""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import softmax

from redress_jax.errors import InputError
from redress_jax.files.people.non_features import recoding_columns
from redress_jax.files.tables.frames import is_frame
from redress_jax.metrics.categories import Categories


def class_chances(estimator: Any, X: Any, **params: Any) -> np.ndarray:
    """A classifier's probabilities, or else the softmax of its margins."""
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X, **params), np.float64)
    if not hasattr(estimator, "decision_function"):
        raise InputError("The `estimator` needs predict_proba or decision_function.")
    margins = np.asarray(estimator.decision_function(X, **params), np.float64)
    if margins.ndim == 1:
        # One margin is the second class's lead over the first.
        logits = np.column_stack([0 * margins, margins])
        return softmax(logits, axis=1)
    settings = estimator.get_params().values()
    if any(isinstance(value, str) and value == "ovo" for value in settings):
        raise InputError(
            "The `estimator` gives a margin for each pair of classes. Set "
            "decision_function_shape='ovr', which gives one for each class."
        )
    return softmax(margins, axis=1)


def with_donors(X: Any, rows: np.ndarray, place: int, donors: np.ndarray) -> Any:
    """These `rows` of X, in which one column has the values of the `donors`."""
    if is_frame(X):
        frame = nw.from_native(X, eager_only=True)
        own = nw.maybe_reset_index(frame[rows])
        donated = nw.maybe_reset_index(frame[donors, place])
        return own.with_columns(donated).to_native()
    changed = X[rows]
    if sp.issparse(X):
        left = changed[:, :place]
        middle = X[:, [place]][donors]
        right = changed[:, place + 1 :]
        return sp.hstack([left, middle, right], "csr")
    changed[:, place] = X[donors, place]
    return changed


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """These `rows` of X as they are, in the form that `with_donors` gives."""
    return with_donors(X, rows, place=0, donors=rows)


def places_of(X: Any, group: Categories) -> list[int]:
    """The columns of X that only restate `group`, as its one-hot columns do."""
    is_numeric = not is_frame(X) and X.dtype.kind in "biuf"
    matrix = X if is_numeric or sp.issparse(X) else _as_codes(X)
    return recoding_columns(matrix, [group]).tolist()


def _as_codes(X: Any) -> np.ndarray:
    """A number for each distinct value of a column. A column of lists gets only zeros."""
    frame = nw.from_native(X, eager_only=True) if is_frame(X) else None
    codes = np.zeros(X.shape, np.int32)
    for place in range(X.shape[1]):
        values = X[:, place] if frame is None else frame[:, place].to_numpy()
        first = values[0]
        holds_single_values = values.ndim == 1 and (first is None or np.isscalar(first))
        if holds_single_values:
            codes[:, place], _ = pd.factorize(values)
    return codes
