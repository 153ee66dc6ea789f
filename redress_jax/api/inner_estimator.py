"""Copying and fitting a user's own scikit-learn estimator, with its weights and groups."""

import inspect
import warnings
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import check_is_fitted, has_fit_parameter


def fitted_copy(estimator: Any, X: Any, y: Any, fit_params: dict[str, Any]) -> Any:
    try:
        copy = clone(estimator)
    except RuntimeError:
        # CatBoost, for one, changes its own parameters. It is not fitted, so a plain copy serves.
        copy = deepcopy(estimator)
    copy.fit(X, y, **fit_params)
    return copy


def is_fitted(estimator: Any) -> bool:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def takes_groups(estimator: Any) -> bool:
    """Also true of a search whose own folds go by group."""
    splitter = get_routing_for_object(getattr(estimator, "cv", None))
    return has_fit_parameter(estimator, "groups") or bool(splitter.consumes("split", ["groups"]))


def weight_keyword(estimator: Any, weights: np.ndarray) -> dict[str, np.ndarray]:
    """The keyword under which `weights` reach the estimator that learns from them."""
    if get_config()["enable_metadata_routing"] or has_fit_parameter(estimator, "sample_weight"):
        return {"sample_weight": weights}
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return {f"{name}__{key}": weights for key in weight_keyword(last, weights)}
    if inspect.getfullargspec(inspect.unwrap(estimator.fit)).varkw:  # A search or an ensemble.
        inner = getattr(estimator, "estimator", None)
        return {"sample_weight": weights} if inner is None else weight_keyword(inner, weights)
    warnings.warn("The estimator takes no weights, so they weigh only utility.", stacklevel=3)
    return {}
