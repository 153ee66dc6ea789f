"""The fair layer around any scikit-learn estimator. Only fitting imports JAX."""

import warnings
from collections.abc import Iterator
from copy import deepcopy
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import model_selection
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, RegressorMixin
from sklearn.utils import _safe_indexing, check_consistent_length, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    _check_method_params,
    _check_sample_weight,
    check_is_fitted,
)

from redress_jax.api import estimator_inputs as inputs
from redress_jax.api.inner_estimator import fitted_copy, is_fitted, takes_groups, weight_keyword
from redress_jax.api.models.card_columns import date_columns, encoder_for
from redress_jax.api.models.fair_layer import EXPLAINS_THE_MOVE, KEEPS_SCORE, FairLayer, explanation
from redress_jax.api.probes import class_chances, with_donors
from redress_jax.common import forks, notices
from redress_jax.common.checks import MAX_SEED, check_whole
from redress_jax.common.keywords import printable
from redress_jax.common.limits import check_size
from redress_jax.errors import InputError
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.schema import UNSEEN
from redress_jax.metrics.predictions import Predictions
from redress_jax.scorecard.options import ODDS_RATIO, CardOptions

CHECKED_PEOPLE = 2000  # who show whether an estimator decides by a threshold of its own
TIED_SHARE = 0.01  # So many may get another class than the likeliest through ties alone.

_ARGUMENTS = """

    Args:
      estimator: any scikit-learn estimator or pipeline. One that is not fitted is copied and
        fitted, and the budget is held on its cross-validated outputs. `clone` forgets a fit, so
        in a search wrap a fitted one in `sklearn.frozen.FrozenEstimator`.
      max_utility_drop: the points of utility that fairness may cost.
      max_odds_ratio: how many times the layer may change anybody's odds.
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
      seed: fixes the folds. Nothing else in the layer's fit is random.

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
        max_odds_ratio: float = ODDS_RATIO,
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
        self.max_odds_ratio = max_odds_ratio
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
        forks.refuse_if_forked()
        check_whole("seed", self.seed, 0, MAX_SEED)
        options = CardOptions(
            max_utility_drop=self.max_utility_drop,
            utility=self.utility,
            k=self.k,
            max_group_widening=self.max_group_widening,
            max_odds_ratio=self.max_odds_ratio,
            monotone=self.monotone,
        )
        X = self._checked(X, reset=True)
        y = self._checked_targets(y)
        check_consistent_length(X, y, groups)
        check_size(len(y))
        weights = _check_sample_weight(sample_weight, y, ensure_non_negative=True)
        is_given = is_fitted(self.estimator)
        if is_given:
            self.estimator_ = deepcopy(self.estimator)
        else:
            if sample_weight is not None:
                fit_params |= weight_keyword(self.estimator, weights)
            if groups is not None and takes_groups(self.estimator):
                fit_params["groups"] = groups
            self.estimator_ = fitted_copy(self.estimator, X, y, fit_params)
        truth, strata = self._truth(y)
        self.layer_: FairLayer | None = None
        self._trace: dict[Any, Any] | None = None
        if not inputs.can_hold_budget(strata[weights > 0]):
            self.summary_ = f"{inputs.TOO_FEW} So the outputs are left as they are."
            warnings.warn(self.summary_, stacklevel=2)
            return self
        with notices.collecting() as found:
            people = inputs.read_people(self, X, truth, sensitive_features)
            if groups is None and isinstance(self.cv, Integral):
                groups = people.originals  # Copies of a row stay in one fold.
            if is_given:
                outputs = self._outputs(self.estimator_, X)
            else:  # On its own training data, the estimator would seem better than it is.
                outputs = self._cross_validated(X, y, groups, fit_params)
            self._fit_layer(X, people, judgements, outputs, truth, weights, options)
        for text in found.warnings:
            warnings.warn(text, stacklevel=2)
        return self

    def explain(self, X: Any) -> pd.DataFrame:
        """Each person's output `before` and `after` the layer, and why it moved.

        Up to four columns, `reason_1` to `reason_4`, come with their `points_1` to `points_4`.
        Those and `points_other` sum to the move. They explain only that move, and not the
        estimator's output, as `attrs["notices"]` says too. `kept_because_of` names any column for
        whose value a person keeps that output. For a classifier the output is the probability of
        the second of two classes, or else of the predicted one.
        """
        outputs, rows = self._read(X)
        after = outputs if self.layer_ is None else self.layer_.apply(outputs, rows)
        column = after.argmax(axis=1) if after.shape[1] > 2 else -1
        shown = np.arange(len(after)), column
        moves = pd.DataFrame({"before": outputs[shown], "after": after[shown]})
        moves = inputs.indexed_like(X, moves.join(explanation(self.layer_, outputs, rows)))
        moves.attrs["notices"] = [EXPLAINS_THE_MOVE]
        return moves

    # The two tables are made on request, because skops cannot store a data frame.
    @property
    def scorecard_(self) -> pd.DataFrame | None:
        return None if self.layer_ is None else self.layer_.to_frame(self._class_names())

    @property
    def trace_(self) -> pd.DataFrame | None:
        return None if self._trace is None else pd.DataFrame(self._trace)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inner = get_tags(self.estimator).input_tags
        tags.input_tags.sparse = inner.sparse
        tags.input_tags.allow_nan = inner.allow_nan
        return tags

    def _class_names(self) -> list[str]:
        return [str(name) for name in getattr(self, "classes_", ())]

    def _fair(self, X: Any, **params: Any) -> np.ndarray:
        outputs, rows = self._read(X, **params)
        return outputs if self.layer_ is None else self.layer_.apply(outputs, rows)

    def _read(self, X: Any, **params: Any) -> tuple[np.ndarray, Any]:
        """The estimator's outputs, and the layer's columns."""
        check_is_fitted(self)
        X = self._checked(X, reset=False)
        outputs = self._outputs(self.estimator_, X, **params)
        if self.layer_ is None:
            return outputs, None
        with notices.collecting() as found:
            source = inputs.newcomers(X, self._titles, self._encoder)
            rows = self.layer_.read(source, self._encoder)
        unprovided = [text for text in found.notes if UNSEEN in text or KEEPS_SCORE in text]
        for text in (*found.warnings, *unprovided):
            warnings.warn(text, stacklevel=4)
        return outputs, rows

    def _checked(self, X: Any, *, reset: bool) -> Any:
        if get_tags(self.estimator).input_tags.pairwise:
            raise InputError("A scorecard needs people's columns, and not a precomputed kernel.")
        return inputs.checked_people(self, X, reset=reset)

    def _cross_validated(self, X: Any, y: Any, groups: Any, fit_params: Any) -> np.ndarray:
        """NaN for anybody whom no fold holds out. The folds get the labels as they were given."""
        width = len(self._class_names()) or 1
        outputs = np.full((len(y), width), np.nan)
        for train, test in self._folds(X, y, groups):
            params = _check_method_params(X, fit_params, train)
            fitted = fitted_copy(self.estimator, _safe_indexing(X, train), y[train], params)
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

    def _fit_layer(
        self,
        X: Any,
        people: Dataset,
        judgements: Any,
        outputs: np.ndarray,
        truth: np.ndarray,
        weights: np.ndarray,
        options: CardOptions,
    ) -> None:
        """Sets the layer's attributes."""
        from redress_jax.api.learners.card_fits import fit_layer
        from redress_jax.api.learners.card_sample import Scored
        from redress_jax.report.layer import Wording, impact_statements, layer_statements
        from redress_jax.report.trade_off import resolution_warnings
        from redress_jax.report.training import trace_frame
        from redress_jax.scorecard.impact import impact_of

        places = inputs.column_places(X, people)

        def probe(rows: np.ndarray, name: str, donors: np.ndarray) -> np.ndarray:
            return self._outputs(self.estimator_, with_donors(X, rows, places[name], donors))

        validation = np.flatnonzero((weights > 0) & ~np.isnan(outputs[:, 0]))
        given = self._outcomes(np.nan_to_num(outputs))
        scored = Scored(
            people=people,
            given=given,
            truth=truth,
            validation=validation,
            others=validation[:0],
            probe=probe,
            weights=weights,
        )
        parts_of_lists = set(people.feature_names) - set(places)
        excluded = parts_of_lists | inputs.sensitive_columns(X, people)
        choice = inputs.oracle_choice(self, people, X, judgements)
        fitted = fit_layer(scored, choice, options, excluded)

        outcome = fitted.fit.outcome
        self.layer_ = fitted.layer
        self._trace = trace_frame(outcome.trace).to_dict("list")
        statements = layer_statements(
            outcome, fitted.cap, fitted.unused, options, "sensitive_features"
        )
        if fitted.layer is not None:
            impact = impact_of(outcome.sample, outcome.results, fitted.segments)
            wording = Wording(given, self._class_names(), date_columns(people.encoder))
            statements += impact_statements(impact, wording)
        self.summary_ = printable("\n".join(statements))
        notices.warn(*fitted.fit.similarity.warnings, *self._cautions(X))
        notices.warn(*resolution_warnings(outcome.trace.error, options.max_utility_drop))
        if fitted.layer is None:
            notices.warn("Nothing fairer fits the budget, so the outputs are left as they are.")
            return
        self._titles = inputs.titles_of(X)
        self._encoder = encoder_for(fitted.layer.columns, people.encoder)

    def _cautions(self, X: Any) -> list[str]:
        return []


class FairClassifier(ClassifierMixin, _FairEstimator):
    __doc__ = "A classifier under a scorecard, which treats similar people more alike." + _ARGUMENTS
    _splitters = model_selection.StratifiedKFold, model_selection.StratifiedGroupKFold

    def predict_proba(self, X: Any, **params: Any) -> np.ndarray:
        """Each person's result depends on their own row alone. `params` go to the estimator."""
        return self._fair(X, **params)

    def predict(self, X: Any, **params: Any) -> np.ndarray:
        """The likeliest class."""
        likeliest = self._fair(X, **params).argmax(axis=1)
        return self.classes_[likeliest]

    def _outputs(self, estimator: Any, X: Any, **params: Any) -> np.ndarray:
        return class_chances(estimator, X, **params)

    def _outcomes(self, outputs: np.ndarray) -> Predictions:
        # An even chance goes to the first class, as `argmax` has it.
        threshold = np.nextafter(0.5, 1) if outputs.shape[1] == 2 else None
        return Predictions(outputs, "probabilities", threshold=threshold)

    def _folds(self, X: Any, y: Any, groups: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """A class that a fold would never see stays in its training, so all have every class."""
        for train, test in super()._folds(X, y, groups):
            unseen = np.flatnonzero(~np.isin(y, np.unique(y[train])))
            held_out = np.setdiff1d(test, unseen)
            if len(held_out):
                yield np.concatenate([train, unseen]), held_out

    def _cautions(self, X: Any) -> list[str]:
        step = X.shape[0] // CHECKED_PEOPLE + 1
        X = _safe_indexing(X, np.arange(0, X.shape[0], step))
        likeliest = self.classes_[self._outputs(self.estimator_, X).argmax(axis=1)]
        differs = np.mean(likeliest != np.ravel(self.estimator_.predict(X)))
        if differs <= TIED_SHARE:
            return []
        return [
            f"For {differs:.0%} of people the estimator does not predict the likeliest class, as "
            "this one does. If it has a threshold, put that around the FairClassifier instead."
        ]

    def _checked_targets(self, y: Any) -> np.ndarray:
        y = inputs.one_column(y, dtype=None)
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

    def predict(self, X: Any, **params: Any) -> np.ndarray:
        """Each person's result depends on their own row alone. `params` go to the estimator."""
        return self._fair(X, **params)[:, 0]

    def _outputs(self, estimator: Any, X: Any, **params: Any) -> np.ndarray:
        return np.asarray(estimator.predict(X, **params), np.float64).reshape(-1, 1)

    def _outcomes(self, outputs: np.ndarray) -> Predictions:
        return Predictions(outputs, "score", is_regression=True)

    def _checked_targets(self, y: Any) -> np.ndarray:
        return inputs.one_column(y, dtype=np.float64)

    def _truth(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return y, 1 * (y > np.median(np.unique(y)))
