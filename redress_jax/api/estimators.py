"""The fair layer around any scikit-learn estimator. Only fitting imports JAX."""

import inspect
import warnings
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn import get_config, model_selection
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, RegressorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_consistent_length, column_or_1d, get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    _check_method_params,
    _check_sample_weight,
    check_array,
    check_is_fitted,
    has_fit_parameter,
    validate_data,
)

from redress_jax import notices
from redress_jax.api.probes import class_chances, places_of, with_donors
from redress_jax.errors import InputError
from redress_jax.files.people.dataset import Columns, Dataset, read_dataset
from redress_jax.files.people.groups import read_groups
from redress_jax.files.people.oracles import OracleOptions
from redress_jax.files.people.schema import UNSEEN, feature_position
from redress_jax.files.tables.frames import is_frame
from redress_jax.files.tables.limits import check_size
from redress_jax.files.tables.reading import read_table
from redress_jax.files.tables.table import ReadOptions
from redress_jax.keywords import printable
from redress_jax.metrics.predictions import Predictions
from redress_jax.scorecard.scorecard import Scorecard, explanation

if TYPE_CHECKING:
    from redress_jax.training.options import TrainOptions

# Fewer people, or fewer in the second largest class, cannot hold a budget.
MIN_PEOPLE, MIN_IN_CLASS = 100, 10

_ARGUMENTS = """

    Args:
      estimator: any scikit-learn estimator or pipeline. One that is not fitted is copied and
        fitted, and the budget is held on its cross-validated outputs. `clone` forgets a fit, so
        in a search wrap a fitted one in `sklearn.frozen.FrozenEstimator`.
      max_utility_drop: the points of utility that fairness may cost.
      cv: the number of shuffled folds, or any scikit-learn splitter.
      oracle: "distance", "cosine", or a function of two rows of numbers as for `custom_oracle`.
        The default is distance, and cosine for sparse features and embeddings.
      utility: as in `train`.
      max_group_widening: as in `train`, between the `sensitive_features` of `fit`.
      monotone: as in `train`. The columns of an array go by position from 0.
      oracle_columns: as in `audit`. By default, those that the estimator uses.
      categorical: as in `audit`.
      missing: as in `audit`. It tells the layer, and the estimator gets X as it is.
      min_similarity: as in `audit`.
      k: the number of peers.
      seed: fixes the folds and every other random choice of the layer.

    Attributes:
      estimator_: the fitted estimator.
      scorecard_: the content of scorecard.csv. None if the outputs are left as they are.
      summary_: what the layer achieved and what was checked, in words.
      trace_: the whole trade-off on validation people, as `TrainResult.trace`. Its `fairness` is
        minus the peer-gap ratio. None if there were too few people to fit a layer.
      layer_: None if nothing fairer fits the budget. Its fields are internal.
    """


class _FairEstimator(MetaEstimatorMixin, BaseEstimator):
    def __init__(
        self,
        estimator: Any,
        max_utility_drop: float = 1.0,
        *,
        cv: Any = 5,
        utility: str | None = None,
        max_group_widening: float | None = None,
        monotone: Any = None,
        oracle: Any = None,
        oracle_columns: Any = None,
        categorical: Any = None,
        missing: Any = None,
        min_similarity: float | None = None,
        k: int = 10,
        seed: int = 0,
    ) -> None:
        self.estimator = estimator
        self.max_utility_drop = max_utility_drop
        self.cv = cv
        self.utility = utility
        self.max_group_widening = max_group_widening
        self.monotone = monotone
        self.oracle = oracle
        self.oracle_columns = oracle_columns
        self.categorical = categorical
        self.missing = missing
        self.min_similarity = min_similarity
        self.k = k
        self.seed = seed

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        sensitive_features: Any = None,
        groups: Any = None,
        judgements: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Fit the layer, and a copy of the estimator unless that is fitted already.

        Args:
          X: the people. For a fitted estimator, pass people whom it did not train on.
          y: their labels.
          sample_weight: goes to the estimator, and weighs the utility.
          sensitive_features: one column or several, between whose groups no gap may widen. They
            get no points, and newcomers need none.
          groups: rows with the same value, such as one person's, stay in the same fold.
          judgements: an oracle of (row, row, similarity), with rows numbered from 0.
          **fit_params: go to the estimator's `fit`.
        """
        from redress_jax.training.options import TrainOptions

        options = TrainOptions(
            max_utility_drop=self.max_utility_drop,
            utility=self.utility,
            k=self.k,
            seed=self.seed,
            max_group_widening=self.max_group_widening,
            monotone=self.monotone,
        )
        X, y = self._checked(X, reset=True), self._checked_targets(y)
        check_consistent_length(X, y, groups)
        check_size(len(y))
        if self.max_group_widening is not None and sensitive_features is None:
            raise InputError("`max_group_widening` needs `sensitive_features`.")
        weights = _check_sample_weight(sample_weight, y, ensure_non_negative=True)
        if is_given := _is_fitted(self.estimator):
            self.estimator_ = deepcopy(self.estimator)
        else:
            if sample_weight is not None:
                fit_params |= _weight_keyword(self.estimator, weights)
            if groups is not None and _takes_groups(self.estimator):
                fit_params["groups"] = groups
            self.estimator_ = clone(self.estimator).fit(X, y, **fit_params)
        truth, strata = self._truth(y)
        self.layer_: Scorecard | None = None
        self.scorecard_: pd.DataFrame | None = None
        self.trace_: pd.DataFrame | None = None
        counts = np.sort(np.bincount(strata[weights > 0], minlength=2))
        if counts.sum() < MIN_PEOPLE or counts[-2] < MIN_IN_CLASS:
            self.summary_ = (
                f"A budget needs {MIN_PEOPLE} people, with {MIN_IN_CLASS} in each of two classes "
                "or halves of the amounts. So the outputs are left as they are."
            )
            warnings.warn(self.summary_, stacklevel=2)
            return self
        if is_given:
            outputs = self._outputs(self.estimator_, X)
        else:  # On its own training data, the estimator would seem better than it is.
            outputs = self._cross_validated(X, y, groups, fit_params)
        with notices.collecting() as found:
            people = self._people(X, sensitive_features)
        choice = self._oracle_choice(people, X, judgements)
        cautions = self._fit_layer(X, people, choice, outputs, truth, weights, options)
        for text in (*found.warnings, *cautions):
            warnings.warn(text, stacklevel=2)
        return self

    def explain(self, X: Any) -> pd.DataFrame:
        """Each person's output `before` and `after` the layer, and why it moved.

        Up to four columns, `reason_1` to `reason_4`, come with their `points_1` to `points_4`.
        Those and `points_other` sum to the move. For a classifier the output is the probability of
        the second of two classes, or else of the predicted one.
        """
        outputs, values = self._read(X)
        after = outputs if self.layer_ is None else self.layer_.apply(outputs, values)
        shown = np.arange(len(after)), after.argmax(axis=1) if after.shape[1] > 2 else -1
        moves = pd.DataFrame({"before": outputs[shown], "after": after[shown]})
        moves = moves.join(explanation(self.layer_, outputs, values))
        return moves.set_axis(X.index) if isinstance(X, pd.DataFrame) else moves

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        return tags

    def _fair(self, X: Any) -> np.ndarray:
        outputs, values = self._read(X)
        return outputs if self.layer_ is None else self.layer_.apply(outputs, values)

    def _read(self, X: Any) -> tuple[np.ndarray, Any]:
        """The estimator's outputs, and the values of the layer's columns."""
        check_is_fitted(self)
        X = self._checked(X, reset=False)
        outputs = self._outputs(self.estimator_, X)
        if self.layer_ is None:
            return outputs, None
        encoder = self._encoder
        source = _as_numbers(X) if encoder is None else self._table(X, encoder.known)
        with notices.collecting() as found:
            values, remarks = self.layer_.read(source, encoder)
            if encoder is None:
                self.layer_.warn_of_far(values)
        unseen = [text for text in remarks if UNSEEN in text]
        absent = [
            f"Column {column.name!r} is missing for everybody."
            for column, own in zip(self.layer_.columns, values.T, strict=True)
            if np.isnan(own).all() and (len(own) >= MIN_IN_CLASS or column.name in self._complete)
            if not any(text.startswith(f"Column {column.name!r}") for text in unseen)
        ]
        for text in (*found.warnings, *unseen, *absent):
            warnings.warn(text, stacklevel=4)
        return outputs, values

    def _checked(self, X: Any, *, reset: bool) -> Any:
        """A frame stays as it is, because the estimator may go by its names and types."""
        is_table = nw.dependencies.is_into_dataframe(X)
        is_sequence = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
        if is_sequence and isinstance(next(iter(X), None), str | dict):
            raise InputError(
                "A scorecard gives points to columns, but each row of X is one text or dict. Pass "
                "a data frame, or make this estimator the last step of the pipeline."
            )
        if get_tags(self.estimator).input_tags.pairwise:
            raise InputError("A scorecard needs people's columns, and not a precomputed kernel.")
        allowed = {"accept_sparse": "csr", "ensure_all_finite": "allow-nan", "dtype": None}
        return validate_data(self, X, reset=reset, skip_check_array=is_table, **allowed)

    def _cross_validated(self, X: Any, y: Any, groups: Any, fit_params: Any) -> np.ndarray:
        """NaN for anybody whom no fold holds out. The folds get the labels as they were given."""
        outputs = np.full((len(y), len(getattr(self, "classes_", [0]))), np.nan)
        for train, test in self._folds(X, y, groups):
            params = _check_method_params(X, fit_params, train)
            fitted = clone(self.estimator).fit(_safe_indexing(X, train), y[train], **params)
            outputs[test] = self._outputs(fitted, _safe_indexing(X, test))
        return outputs

    def _folds(self, X: Any, y: Any, groups: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        splitter = self.cv
        if isinstance(splitter, Integral):
            kind = self._splitters[groups is not None]
            splitter = kind(splitter, shuffle=True, random_state=self.seed)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class|The groups parameter")
            return iter(list(model_selection.check_cv(splitter).split(X, y, groups)))

    def _table(self, X: Any, known: Any = None) -> Any:
        """Without an index: rows go by position here, as everywhere in scikit-learn."""
        if not is_frame(X):
            X = pd.DataFrame(X, columns=getattr(self, "feature_names_in_", None)).infer_objects()
        X = X.reset_index(drop=True) if isinstance(X, pd.DataFrame) else X
        return read_table(X, ReadOptions(known=known), name="X")

    def _people(self, X: Any, sensitive_features: Any) -> Dataset:
        is_described = self.categorical is not None or self.missing is not None
        is_table = is_frame(X) or X.dtype.kind in "OUS" or is_described
        source = self._table(X) if is_table else _as_numbers(X)
        reading = ReadOptions(missing=self.missing)
        people = read_dataset(source, Columns(categorical=self.categorical), reading)
        # A column that cannot be read is left out, unless the user names it.
        people = people.with_features(
            allow_missing=True, chosen=self.oracle_columns, only_chosen=True
        )
        if sensitive_features is None:
            return people
        table = read_table(sensitive_features, name="`sensitive_features`")
        if len(table) != len(people):
            raise InputError(
                f"`sensitive_features` has {len(table):,} rows, but X has {len(people):,}."
            )
        names = [name for name in table.columns if not table.about(name).is_index]
        groups = [read_groups(table, name, is_categorical=True) for name in names]
        if len(groups) == 1 and groups[0].column.isdecimal():
            groups = [replace(groups[0], column="sensitive_features")]
        return replace(people, group_columns=tuple(groups))

    def _oracle_choice(self, people: Dataset, X: Any, judgements: Any) -> "OracleOptions":
        from redress_jax.core.builders import custom_oracle
        from redress_jax.files.people.oracles import OracleOptions

        oracle = self.oracle
        if callable(oracle):
            rows = _as_numbers(X).toarray() if sp.issparse(X) else _as_numbers(X)
            oracle = custom_oracle(oracle, np.where(np.isnan(rows), np.nanmedian(rows, 0), rows))
        choice = OracleOptions(oracle, self.oracle_columns, judgements, self.min_similarity)
        return choice.suiting(people)

    def _fit_layer(
        self,
        X: Any,
        people: Dataset,
        choice: "OracleOptions",
        outputs: np.ndarray,
        truth: np.ndarray,
        weights: np.ndarray,
        options: "TrainOptions",
    ) -> list[str]:
        """Sets the layer's attributes, and returns warnings."""
        from redress_jax.report.layer import layer_statements
        from redress_jax.report.training import resolution_warnings, trace_frame
        from redress_jax.scorecard.layer import Scored, fit_layer

        places = _column_places(X, people)

        def probe(rows: np.ndarray, name: str, donors: np.ndarray) -> np.ndarray:
            return self._outputs(self.estimator_, with_donors(X, rows, places[name], donors))

        validation = np.flatnonzero((weights > 0) & ~np.isnan(outputs[:, 0]))
        given = self._outcomes(np.nan_to_num(outputs))
        scored = Scored(people, given, truth, validation, validation[:0], probe, weights)
        grouping = {place for group in people.group_columns for place in places_of(X, group)}
        copies = {name for name, place in places.items() if place in grouping}
        layer = fit_layer(
            scored, choice, options, (set(people.feature_names) - set(places)) | copies
        )
        self.layer_, self.trace_ = layer.scorecard, trace_frame(layer.trace)
        self.summary_ = printable("\n".join(layer_statements(layer, options, "sensitive_features")))
        found = [*layer.similarity.warnings, *self._cautions(X)]
        found += resolution_warnings(layer.trace.error, options.max_utility_drop)
        if layer.scorecard is None:
            return [*found, "Nothing fairer fits the budget, so the outputs are left as they are."]
        self._encoder = layer.scorecard.encoder_from(people.encoder)
        values, _ = layer.scorecard.read(people.source, self._encoder)
        columns = zip(layer.scorecard.columns, values.T, strict=True)
        self._complete = [column.name for column, own in columns if not np.isnan(own).any()]
        self.scorecard_ = layer.scorecard.to_frame(list(map(str, getattr(self, "classes_", ()))))
        return found

    def _cautions(self, X: Any) -> list[str]:
        return []


class FairClassifier(ClassifierMixin, _FairEstimator):
    __doc__ = "A classifier under a scorecard, which treats similar people more alike." + _ARGUMENTS
    _splitters = model_selection.StratifiedKFold, model_selection.StratifiedGroupKFold

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each person's result depends on their own row alone."""
        return self._fair(X)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class."""
        likeliest = self._fair(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _outputs(self, estimator: Any, X: Any) -> np.ndarray:
        return class_chances(estimator, X)

    def _outcomes(self, outputs: np.ndarray) -> Predictions:
        # An even chance goes to the first class, as `argmax` has it.
        threshold = np.nextafter(0.5, 1) if outputs.shape[1] == 2 else None
        return Predictions(outputs, "probabilities", threshold=threshold)

    def _folds(self, X: Any, y: Any, groups: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """A class that a fold would never see stays in its training, so all have every class."""
        for train, test in super()._folds(X, y, groups):
            unseen = np.flatnonzero(~np.isin(y, np.unique(y[train])))
            if len(held_out := np.setdiff1d(test, unseen)):
                yield np.concatenate([train, unseen]), held_out

    def _cautions(self, X: Any) -> list[str]:
        X = _safe_indexing(X, np.arange(0, X.shape[0], X.shape[0] // 2000 + 1))
        likeliest = self.classes_[self._outputs(self.estimator_, X).argmax(axis=1)]
        if (differs := np.mean(likeliest != np.ravel(self.estimator_.predict(X)))) <= 0.01:
            return []
        return [
            f"For {differs:.0%} of people the estimator does not predict the likeliest class, as "
            "this one does. If it has a threshold, put that around the FairClassifier instead."
        ]

    def _checked_targets(self, y: Any) -> np.ndarray:
        y = _one_column(y, dtype=None)
        check_classification_targets(y)
        return y

    def _truth(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The right outputs, and the strata of which a budget needs two."""
        self.classes_ = np.asarray(self.estimator_.classes_)
        codes = pd.Index(self.classes_).get_indexer(pd.Index(y))
        if (codes < 0).any():
            raise InputError(f"The `estimator` does not know the class {y[codes.argmin()]!r}.")
        return codes, codes


class FairRegressor(RegressorMixin, _FairEstimator):
    __doc__ = "A regressor under a scorecard, which treats similar people more alike." + _ARGUMENTS
    _splitters = model_selection.KFold, model_selection.GroupKFold

    def predict(self, X: Any) -> np.ndarray:
        """Each person's result depends on their own row alone."""
        return self._fair(X)[:, 0]

    def _outputs(self, estimator: Any, X: Any) -> np.ndarray:
        return np.asarray(estimator.predict(X), np.float64).reshape(-1, 1)

    def _outcomes(self, outputs: np.ndarray) -> Predictions:
        return Predictions(outputs, "score", is_regression=True)

    def _checked_targets(self, y: Any) -> np.ndarray:
        return _one_column(y, dtype=np.float64)

    def _truth(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return y, 1 * (y > np.median(np.unique(y)))


def _column_places(X: Any, people: Dataset) -> dict[str, int]:
    """Where each feature column stands in X. The parts of a column of lists stand nowhere."""
    if people.table is None:
        return {name: feature_position(name) for name in people.feature_names}
    titles = nw.from_native(X).columns if is_frame(X) else range(X.shape[1])
    places = {str(title).strip(): place for place, title in enumerate(titles)}
    return {name: places[name] for name in people.feature_names if name in places}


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


def _takes_groups(estimator: Any) -> bool:
    """Also true of a search whose own folds go by group."""
    splitter = get_routing_for_object(getattr(estimator, "cv", None))
    return has_fit_parameter(estimator, "groups") or bool(splitter.consumes("split", ["groups"]))


def _weight_keyword(estimator: Any, weights: np.ndarray) -> dict[str, np.ndarray]:
    """The keyword under which `weights` reach the estimator that learns from them."""
    if get_config()["enable_metadata_routing"] or has_fit_parameter(estimator, "sample_weight"):
        return {"sample_weight": weights}
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return {f"{name}__{key}": weights for key in _weight_keyword(last, weights)}
    if inspect.getfullargspec(inspect.unwrap(estimator.fit)).varkw:  # A search or an ensemble.
        inner = getattr(estimator, "estimator", None)
        return {"sample_weight": weights} if inner is None else _weight_keyword(inner, weights)
    warnings.warn("The estimator takes no weights, so they weigh only utility.", stacklevel=3)
    return {}
