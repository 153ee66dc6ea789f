"""A scorecard as a scikit-learn classifier. Only fitting imports JAX."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from redress_jax.api import estimator_inputs as inputs
from redress_jax.api.models.card_columns import encoder_for
from redress_jax.common import forks, notices
from redress_jax.common.checks import check_number
from redress_jax.common.keywords import printable
from redress_jax.common.limits import check_size
from redress_jax.errors import InputError
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.schema import UNSEEN
from redress_jax.metrics.predictions import DecisionRule, Predictions
from redress_jax.metrics.scores import outputs_of
from redress_jax.scorecard.options import CardOptions


class ScorecardClassifier(ClassifierMixin, BaseEstimator):
    """A sum of monotone points that treats similar people alike, and certifies its decisions.

    Nothing in its fit is random. The budget is held on the people in fitting, against the same
    scorecard with no term of fairness. That one fits them a little too well, so newcomers tend to
    lose less.

    Args:
      max_utility_drop: the points of utility that fairness and certificates may cost.
      tolerance: the differences that should not matter, as in `train`: an amount or "any" by
        column. The columns of an array go by position from 0.
      threshold: the probability of the second of two classes from which that is predicted.
      favourable: "high" if the second of two classes is good for a person, or "low". Only a refusal
        then has reasons.
      utility: as in `train`.
      max_group_widening: as in `train`, between the `sensitive_features` of `fit`.
      monotone: as in `train`. By default each column goes the way that it does in a linear model.
      oracle: as in `FairClassifier`.
      oracle_columns: as in `audit`.
      categorical: as in `audit`.
      missing: as in `audit`.
      min_similarity: as in `audit`.
      k: the number of peers.

    Attributes:
      scorecard_: the content of scorecard.csv.
      tolerance_: that of each column, defaults included.
      summary_: what was achieved and what was checked, in words.
      trace_: the whole trade-off, as `FairClassifier.trace_`.
      card_: the fitted model. Its fields are internal.
    """

    def __init__(
        self,
        max_utility_drop: float = 1.0,
        *,
        tolerance: Any = None,
        threshold: float | None = None,
        favourable: str | None = None,
        utility: str | None = None,
        max_group_widening: float | None = None,
        monotone: Any = None,
        oracle: Any = None,
        oracle_columns: Any = None,
        categorical: Any = None,
        missing: Any = None,
        min_similarity: float | None = None,
        k: int = 10,
    ) -> None:
        self.max_utility_drop = max_utility_drop
        self.tolerance = tolerance
        self.threshold = threshold
        self.favourable = favourable
        self.utility = utility
        self.max_group_widening = max_group_widening
        self.monotone = monotone
        self.oracle = oracle
        self.oracle_columns = oracle_columns
        self.categorical = categorical
        self.missing = missing
        self.min_similarity = min_similarity
        self.k = k

    def fit(
        self, X: Any, y: Any, *, sensitive_features: Any = None, judgements: Any = None
    ) -> Self:
        """`sensitive_features` and `judgements` are as in `FairClassifier.fit`."""
        forks.refuse_if_forked()
        options = CardOptions(
            max_utility_drop=self.max_utility_drop,
            utility=self.utility,
            k=self.k,
            max_group_widening=self.max_group_widening,
            monotone=self.monotone,
            tolerance=self.tolerance,
        )
        X = inputs.checked_people(self, X, reset=True)
        y = inputs.one_column(y, dtype=None)
        check_classification_targets(y)
        check_consistent_length(X, y)
        check_size(len(y))
        self.classes_, truth = np.unique(y, return_inverse=True)
        self._check_decision()
        with notices.collecting() as found:
            people = inputs.read_people(self, X, truth, sensitive_features)
            self._fit_card(X, people, truth, judgements, options)
        self._titles = inputs.titles_of(X)
        self._encoder = encoder_for(self.card_.card.columns, people.encoder)
        self.tolerance_ = self.card_.named_tolerance
        for text in found.warnings:
            warnings.warn(text, stacklevel=2)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each person's result depends on their own row alone."""
        values = self._read(X)
        return self.card_.predict(values)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class, or the second of two from the `threshold` up."""
        values = self._read(X)
        return self._decisions(self.card_.predict(values))

    def explain(self, X: Any) -> pd.DataFrame:
        """Each person's `prediction` and `score`, with the columns of `predict(explain=True)`.

        The score is the probability of the second of two classes, or else of the predicted one.
        """
        values = self._read(X)
        chances = self.card_.predict(values)
        scores = chances[:, 1] if len(self.classes_) == 2 else chances.max(axis=1)
        frame = pd.DataFrame({"prediction": self._decisions(chances), "score": scores})
        return inputs.indexed_like(X, frame.join(self.card_.explain(values, self._encoder)))

    # The two tables are made on request, because skops cannot store a data frame.
    @property
    def scorecard_(self) -> pd.DataFrame:
        return self.card_.to_frame([str(name) for name in self.classes_])

    @property
    def trace_(self) -> pd.DataFrame | None:
        return None if self._trace is None else pd.DataFrame(self._trace)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def _check_decision(self) -> None:
        if len(self.classes_) < 2:
            raise InputError("A classifier needs two classes, but y has only one class.")
        DecisionRule(favourable=self.favourable)
        if self.threshold is not None:
            check_number("threshold", self.threshold, 1)
        if len(self.classes_) > 2 and (self.threshold is not None or self.favourable):
            raise InputError("`threshold` and `favourable` need a y with two classes.")

    def _fit_card(
        self, X: Any, people: Dataset, truth: np.ndarray, judgements: Any, options: CardOptions
    ) -> None:
        from redress_jax.api.learners import card_fits
        from redress_jax.api.learners.card_sample import Scored
        from redress_jax.report import scorecard as report
        from redress_jax.report.training import trace_frame
        from redress_jax.scorecard.plain import Labels

        everybody = np.arange(len(truth))
        sensitive = inputs.sensitive_columns(X, people)
        names = [name for name in people.feature_names if name not in sensitive]
        labels = Labels(truth, len(self.classes_))
        plain = card_fits.fit_plain(people, labels, everybody, names, options)
        values = card_fits.card_values(plain, people)
        given = self._as_predictions(plain.fitted.card.scores(values))
        plain_model = card_fits.as_model(plain.fitted.card, plain.tolerance, given)
        self.card_ = plain_model
        self._trace: dict[Any, Any] | None = None
        if not inputs.can_hold_budget(truth):
            self.summary_ = f"{inputs.TOO_FEW} So the scorecard has no term of fairness."
            notices.warn(self.summary_)
            return

        scored = Scored(people, given, truth, validation=everybody, others=everybody[:0])
        choice = inputs.oracle_choice(self, people, X, judgements)
        model, fit = card_fits.fit_card(scored, plain, choice, options, is_wanted=True)
        notices.warn(*fit.similarity.warnings)
        self.card_ = model or plain_model
        self._trace = trace_frame(fit.outcome.trace).to_dict("list")
        certified = self.card_.certified_beside(plain_model, {"fitted": values})
        statements = report.card_statements(fit.outcome, options, "sensitive_features")
        statements += report.certified_statements(certified)
        text = "\n".join(statements).replace("On validation data", "On the people in fitting")
        self.summary_ = printable(text)

    def _as_predictions(self, scores: np.ndarray) -> Predictions:
        chances = outputs_of(scores, len(self.classes_))
        if len(self.classes_) > 2:
            return Predictions(chances, "probabilities")
        # An even chance goes to the first class, as `argmax` has it.
        threshold = np.nextafter(0.5, 1) if self.threshold is None else self.threshold
        return Predictions(
            chances, "probabilities", threshold=threshold, favourable=self.favourable
        )

    def _decisions(self, chances: np.ndarray) -> np.ndarray:
        if self.card_.threshold is None:
            return self.classes_[chances.argmax(axis=1)]
        return self.classes_[1 * (chances[:, 1] >= self.card_.threshold)]

    def _read(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = inputs.checked_people(self, X, reset=False)
        with notices.collecting() as found:
            source = inputs.newcomers(X, self._titles, self._encoder)
            values = self.card_.read(source, self._encoder)
        unseen = [text for text in found.notes if UNSEEN in text]
        for text in (*found.warnings, *unseen):
            warnings.warn(text, stacklevel=3)
        return values
