"""Asking a user's own model for its outputs, also for people with one column changed."""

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
        return softmax(np.column_stack([0 * margins, margins]), axis=1)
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
        theirs = nw.maybe_reset_index(frame[donors, place])
        return nw.maybe_reset_index(frame[rows]).with_columns(theirs).to_native()
    if sp.issparse(X):
        some = X[rows]
        return sp.hstack([some[:, :place], X[:, [place]][donors], some[:, place + 1 :]], "csr")
    changed = X[rows]
    changed[:, place] = X[donors, place]
    return changed


def places_of(X: Any, group: Categories) -> list[int]:
    """The columns of X that only restate `group`, as its one-hot columns do."""
    if not is_frame(X) and (sp.issparse(X) or X.dtype.kind in "biuf"):
        return recoding_columns(X, [group]).tolist()
    frame = nw.from_native(X, eager_only=True) if is_frame(X) else None
    codes = np.zeros(X.shape, np.int32)
    for place in range(X.shape[1]):
        values = X[:, place] if frame is None else frame[:, place].to_numpy()
        if values.ndim == 1 and (values[0] is None or np.isscalar(values[0])):
            codes[:, place] = pd.factorize(values)[0]
    return recoding_columns(codes, [group]).tolist()
