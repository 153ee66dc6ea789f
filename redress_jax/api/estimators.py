"""The fair layer around any scikit-learn estimator."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import softmax
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, RegressorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from sklearn.pipeline import Pipeline
from sklearn.utils import check_consistent_length, column_or_1d, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    _check_sample_weight,
    check_array,
    check_is_fitted,
    has_fit_parameter,
    validate_data,
)

from redress_jax.analysis.outcomes import Outcomes
from redress_jax.api.layer import LAYER_ORACLES, likeness_of
from redress_jax.checks import check_choice
from redress_jax.core.custom import custom_oracle
from redress_jax.errors import InputError
from redress_jax.fit.options import TrainOptions
from redress_jax.inputs.graphs import check_size
from redress_jax.inputs.people import Columns, read_people
from redress_jax.inputs.similarity import OracleChoice, build_similarity
from redress_jax.models.likeness import Likeness
from redress_jax.report.training import resolution_warnings, trace_frame
from redress_jax.tables.features import UNSEEN
from redress_jax.tables.frames import is_frame
from redress_jax.tables.reading import read_table
from redress_jax.tasks.layer import Scored, fit_layer
from redress_jax.tasks.newcomers import hold_out
from redress_jax.tasks.splits import halves

FOLDS = 5
# Fewer people, or fewer in the second largest class, cannot hold a budget.
LEAST_PEOPLE, LEAST_OF_A_CLASS = 100, 10


class _FairEstimator(MetaEstimatorMixin, BaseEstimator):
    def __init__(
        self,
        estimator: Any,
        max_utility_drop: float = 1.0,
        *,
        utility: str | None = None,
        oracle: Any = "cosine",
        oracle_columns: Any = None,
        categorical: Any = None,
        min_similarity: float | None = None,
        k: int = 10,
        seed: int = 0,
    ) -> None:
        self.estimator = estimator
        self.max_utility_drop = max_utility_drop
        self.utility = utility
        self.oracle = oracle
        self.oracle_columns = oracle_columns
        self.categorical = categorical
        self.min_similarity = min_similarity
        self.k = k
        self.seed = seed

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the layer, and a copy of the estimator unless that is fitted already.

        For a fitted one, pass people whom it did not train on. `sample_weight` goes to the
        estimator, and weighs the utility.
        """
        options = TrainOptions(
            max_utility_drop=self.max_utility_drop, utility=self.utility, k=self.k, seed=self.seed
        )
        X, y = self._checked(X, reset=True), self._checked_targets(y)
        check_consistent_length(X, y)
        check_size(len(y))
        weights = _check_sample_weight(sample_weight, y, ensure_non_negative=True)
        routed = {} if sample_weight is None else _weight_keyword(self.estimator, weights)
        is_given = _is_fitted(self.estimator)
        self.estimator_ = (
            deepcopy(self.estimator) if is_given else clone(self.estimator).fit(X, y, **routed)
        )
        truth, strata = self._truth(y)
        strata = np.where(weights > 0, strata, -1)
        self.layer_, self.trace_ = None, None
        counts = np.sort(np.bincount(strata[strata >= 0], minlength=2))
        if counts.sum() < LEAST_PEOPLE or counts[-2] < LEAST_OF_A_CLASS:
            warnings.warn(
                f"A budget needs {LEAST_PEOPLE} people, with {LEAST_OF_A_CLASS} in each of two "
                "classes or halves of the amounts. So the outputs are left as they are.",
                stacklevel=2,
            )
            return self

        if is_given:
            outputs = getattr(self.estimator_, self._method)(X)
        else:  # On its own training data, the estimator would seem better than it is.
            folds = self._folds(FOLDS, shuffle=True, random_state=options.seed)
            outputs = cross_val_predict(
                self.estimator, X, y, cv=folds, method=self._method, params=routed
            )
        with _in_own_words():
            likeness, rows, remarks = self._likeness(X)
        ids, outcomes = np.arange(len(y)).astype(str), self._outcomes(outputs)
        validation = hold_out(strata, np.random.default_rng(options.seed))
        reference = np.setdiff1d(np.flatnonzero(weights), validation)
        scored = Scored(likeness, rows, ids, outcomes, truth, weights)
        self.layer_, fitted, *_ = fit_layer(scored, reference, validation, options)
        self.trace_ = trace_frame(fitted)
        remarks += resolution_warnings(fitted.error, options.max_utility_drop) + self._cautions(X)
        if self.layer_ is None:
            remarks.append("Nothing fairer fits the budget, so the outputs are left as they are.")
        for text in remarks:
            warnings.warn(text, stacklevel=2)
        return self

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        return tags

    def _fair(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = self._checked(X, reset=False)
        values = self._outcomes(getattr(self.estimator_, self._method)(X)).values
        if self.layer_ is None:
            return values
        likeness = self.layer_.likeness
        if likeness.encoder is not None and not is_frame(X):
            X = pd.DataFrame(X, columns=getattr(self, "feature_names_in_", None))
        with _in_own_words():
            source = _as_numbers(X) if likeness.encoder is None else read_table(X, name="X")
            rows, notices = likeness.rows(source)
        for text in filter(lambda notice: UNSEEN in notice, notices):
            warnings.warn(text, stacklevel=3)
        return self.layer_.apply(values, self.layer_.peers(rows))

    def _cautions(self, X: Any) -> list[str]:
        return []

    def _checked(self, X: Any, *, reset: bool) -> Any:
        """A frame stays as it is, because the estimator may go by its names and types."""
        return validate_data(
            self,
            X,
            reset=reset,
            skip_check_array=is_frame(X),
            dtype=None,
            accept_sparse="csr",
            ensure_all_finite="allow-nan",
        )

    def _likeness(self, X: Any) -> tuple[Likeness, np.ndarray, list[str]]:
        """The oracle, these people's rows under it, and warnings about it."""
        is_own = callable(self.oracle)
        kind = "distance" if is_own else check_choice("oracle", self.oracle, LAYER_ORACLES)
        choice = OracleChoice(kind, self.oracle_columns, None, self.min_similarity)
        if not (is_own or is_frame(X)) and X.dtype.kind in "OUS":
            X = pd.DataFrame(X).infer_objects()
        is_table = is_frame(X) and not is_own
        if not is_table and (self.categorical is not None or self.oracle_columns is not None):
            raise InputError(
                "`categorical` and `oracle_columns` need a data frame and a named oracle."
            )
        source = read_table(X, name="X") if is_table else _as_numbers(X)
        people = read_people(source, Columns(categorical=self.categorical))
        people = people.with_features(allow_missing=True, needed=self.oracle_columns)
        known = people.features if sp.issparse(X) else np.nan_to_num(people.features)
        similarity = build_similarity(replace(people, features=known), choice)
        if is_own:
            custom_oracle(self.oracle, known)  # It refuses a function that cannot serve.
            similarity = replace(similarity, kind=self.oracle)
        return *likeness_of(people, similarity), list(similarity.warnings)


_ARGUMENTS = """

    Args:
      estimator: any scikit-learn estimator or pipeline. One that is not fitted is copied and
        fitted, and the budget is held on its cross-validated outputs. `clone` forgets a fit, so
        in a search wrap a fitted one in `sklearn.frozen.FrozenEstimator`.
      max_utility_drop: the points of utility that fairness may cost.
      utility: as in `train`.
      oracle: "cosine", "distance", or a function of two rows of numbers as for `custom_oracle`.
        A frame's columns are encoded as in `audit`, and an array's are taken as they are.
      oracle_columns, categorical, min_similarity, k, seed: as in `audit`.

    Attributes:
      estimator_: the fitted estimator.
      trace_: the whole trade-off on validation people, as `TrainResult.trace`. Its `fairness` is
        minus the peer-gap ratio. None if there were too few people to fit a layer.
      layer_: None if nothing fairer fits the budget. Its fields are internal.
    """


class FairClassifier(ClassifierMixin, _FairEstimator):
    __doc__ = (
        "A classifier whose probabilities are moved towards those of similar people." + _ARGUMENTS
    )
    _folds = StratifiedKFold

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each person's result depends on their own row alone."""
        return self._fair(X)

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self._fair(X).argmax(axis=1)
        return self.classes_[likeliest]

    @property
    def _method(self) -> str:
        for name in ("predict_proba", "decision_function"):
            if hasattr(self.estimator_, name):
                return name
        raise InputError("The `estimator` needs predict_proba or decision_function.")

    def _cautions(self, X: Any) -> list[str]:
        likeliest = self._outcomes(getattr(self.estimator_, self._method)(X)).values.argmax(axis=1)
        differs = np.mean(self.classes_[likeliest] != np.ravel(self.estimator_.predict(X)))
        text = (
            f"For {differs:.0%} of people the estimator does not predict the likeliest class, as "
            "this one does. If it has a threshold, put that around the FairClassifier instead."
        )
        return [text] * bool(differs > 0.01)

    def _checked_targets(self, y: Any) -> np.ndarray:
        y = _one_column(y, dtype=None)
        check_classification_targets(y)
        return y

    def _truth(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.classes_ = np.asarray(self.estimator_.classes_)
        codes = pd.Index(self.classes_).get_indexer(pd.Index(y))
        if (codes < 0).any():
            raise InputError(f"The `estimator` does not know the class {y[codes.argmin()]!r}.")
        return codes, codes

    def _outcomes(self, outputs: np.ndarray) -> Outcomes:
        if self._method == "decision_function":
            margins = outputs if outputs.ndim == 2 else np.column_stack([0 * outputs, outputs])
            outputs = softmax(margins, axis=1)
        return Outcomes(outputs, "probabilities")


class FairRegressor(RegressorMixin, _FairEstimator):
    __doc__ = (
        "A regressor whose predictions are moved towards those of similar people." + _ARGUMENTS
    )
    _folds, _method = KFold, "predict"

    def predict(self, X: Any) -> np.ndarray:
        """Each person's result depends on their own row alone."""
        return self._fair(X)[:, 0]

    def _checked_targets(self, y: Any) -> np.ndarray:
        return _one_column(y, dtype=np.float64)

    def _truth(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return y, halves(y, y)

    def _outcomes(self, outputs: np.ndarray) -> Outcomes:
        return Outcomes(np.reshape(outputs, (-1, 1)), "score", is_amount=True)


@contextmanager
def _in_own_words() -> Iterator[None]:
    """The readers of tables advise `drop`, which an estimator does not have."""
    try:
        yield
    except InputError as error:
        advice = str(error).replace(" or `drop`", ", or leave it out of `oracle_columns`")
        raise InputError(advice.replace("name the column in `drop`", "leave it out")) from None


def _one_column(y: Any, dtype: Any) -> np.ndarray:
    if y is None:
        raise InputError("Fitting requires y to be passed, but the target y is None.")
    return column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True)


def _as_numbers(X: Any) -> Any:
    return check_array(X, accept_sparse="csr", ensure_all_finite="allow-nan")


def _is_fitted(estimator: Any) -> bool:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def _weight_keyword(estimator: Any, weights: np.ndarray) -> dict[str, np.ndarray]:
    if get_config()["enable_metadata_routing"] or has_fit_parameter(estimator, "sample_weight"):
        return {"sample_weight": weights}
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return {f"{name}__{key}": weights for key in _weight_keyword(last, weights)}
    if not _is_fitted(estimator):
        warnings.warn("The estimator takes no weights, so they weigh only utility.", stacklevel=3)
    return {}
