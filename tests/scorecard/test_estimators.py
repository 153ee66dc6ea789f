"""`FairClassifier`, `FairRegressor` and `ScorecardClassifier` as scikit-learn estimators."""

import pickle
from copy import deepcopy

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

import redress_jax as rj
from redress_jax.api.learners import card_sample

pytestmark = pytest.mark.filterwarnings("ignore:The validation set is too small")

random = np.random.default_rng(0)
X = random.normal(size=(1500, 4))
SIGNAL = X @ [1, 1, -1, 0.5]
Y = np.where(random.random(len(X)) < expit(SIGNAL), "good", "bad")
FRAME = pd.DataFrame(X, columns=list("abcd")).assign(job=random.choice(["farm", "shop"], len(X)))
LOOSE = 100  # as a cap, for tests that a layer can take out all of a tree's noise
OLD = slice(1000)
NEW = slice(1000, None)


def tree():
    return DecisionTreeClassifier(min_samples_leaf=20, random_state=0)


def ratio(scores, oracle="distance"):
    named = {"cosine": rj.cosine_oracle, "distance": rj.distance_oracle}
    built = rj.custom_oracle(oracle, X[NEW]) if callable(oracle) else named[oracle](X[NEW])
    return float(rj.peer_gap(scores, built))


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        rj.FairClassifier(LogisticRegression(solver="newton-cholesky", tol=1e-12)),
        rj.FairRegressor(LinearRegression()),
        rj.ScorecardClassifier(),
    ],
    ids=["classifier", "regressor", "scorecard"],
)
def test_scikit_learn_s_own_checks_pass(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    failed = [result for result in results if result["status"] == "failed"]
    assert failed == []
    assert sum(result["status"] == "passed" for result in results) > 45


@pytest.mark.parametrize(
    "oracle", ["cosine", "distance", lambda a, b: 1 / (1 + jnp.abs(a - b).sum())]
)
def test_every_oracle_makes_newcomers_fairer_whatever_their_batch(oracle):
    model = rj.FairClassifier(tree(), max_odds_ratio=LOOSE, oracle=oracle).fit(X[OLD], Y[OLD])
    fair = model.predict_proba(X[NEW])[:, 1]
    plain = model.estimator_.predict_proba(X[NEW])[:, 1]
    assert ratio(fair, oracle) < 0.8 * ratio(plain, oracle)
    assert fair.std() > 0.8 * plain.std()
    assert roc_auc_score(Y[NEW], fair) > roc_auc_score(Y[NEW], plain) - 0.01
    for rows in ([7], [3, 2, 1], np.arange(499, 400, -1)):
        assert_allclose(model.predict_proba(X[NEW][rows])[:, 1], fair[rows], atol=1e-6, rtol=0)


def test_a_regressor_becomes_fairer_within_its_budget():
    amounts = SIGNAL + np.random.default_rng(1).normal(size=len(X))
    inner = DecisionTreeRegressor(min_samples_leaf=10, random_state=0)
    model = rj.FairRegressor(inner, max_odds_ratio=LOOSE).fit(X[OLD], amounts[OLD])
    fair = ratio(model.predict(X[NEW]))
    plain = ratio(model.estimator_.predict(X[NEW]))
    from_noise = plain - ratio(SIGNAL[NEW])
    assert plain - fair > 0.75 * from_noise > 0.05
    assert model.score(X[NEW], amounts[NEW]) > model.estimator_.score(X[NEW], amounts[NEW]) - 0.01


def test_pandas_and_polars_frames_agree_around_a_weighted_pipeline():
    encoder = make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough")
    model = rj.FairClassifier(make_pipeline(encoder, tree()))
    weights = 1 + (Y[OLD] == "bad")
    found = [
        clone(model).fit(frame[OLD], Y[OLD], sample_weight=weights).predict_proba(frame[NEW])
        for frame in (FRAME, pl.from_pandas(FRAME))
    ]
    assert_allclose(*found)
    unweighted = model.fit(FRAME[OLD], Y[OLD]).predict_proba(FRAME[NEW])
    assert found[0][:, 0].mean() > unweighted[:, 0].mean() + 0.05


def test_a_fitted_estimator_is_kept_as_it_is_also_in_a_search():
    inner = tree().fit(X[NEW], Y[NEW])
    kept = rj.FairClassifier(inner).fit(X[OLD], Y[OLD]).estimator_
    assert kept is not inner
    assert np.array_equal(kept.tree_.value, inner.tree_.value)
    budgets = {"max_utility_drop": [0.5, 2]}
    search = GridSearchCV(rj.FairClassifier(FrozenEstimator(inner)), budgets, cv=2)
    best = search.fit(X[OLD], Y[OLD]).best_estimator_
    assert best.estimator_.estimator.tree_.n_node_samples[0] == 500
    assert best.trace_.chosen.sum() == 1


def test_it_ends_a_pipeline_and_takes_margins():
    model = make_pipeline(StandardScaler(), rj.FairClassifier(LinearSVC())).fit(X[OLD], Y[OLD])
    assert model[-1].layer_ is not None
    assert model.score(X[NEW], Y[NEW]) > 0.7


def test_too_few_people_are_left_unchanged_with_a_warning():
    with pytest.warns(UserWarning, match="left as they are"):
        model = rj.FairClassifier(tree()).fit(X[:80], Y[:80])
    assert_allclose(model.predict_proba(X), model.estimator_.predict_proba(X))


def test_an_inner_threshold_and_an_unseen_category_are_warned_of():
    encoder = OneHotEncoder(handle_unknown="ignore")
    pipeline = make_pipeline(
        make_column_transformer((encoder, [4]), remainder="passthrough"), tree()
    )
    model = rj.FairClassifier(FixedThresholdClassifier(pipeline, threshold=0.2))
    mixed = FRAME.values
    with pytest.warns(UserWarning, match="put that around the FairClassifier"):
        model.fit(mixed[OLD], Y[OLD])
    with pytest.warns(UserWarning) as told:
        moves = model.explain(FRAME[:1].assign(job="pilot").values)
    assert "no category was learned for 'pilot'" in str(told[0].message)
    assert moves.after[0] == moves.before[0]
    assert moves.kept_because_of[0] == "4"
    assert "do not explain the model's score" in moves.attrs["notices"][0]


def boosting(**settings):
    return HistGradientBoostingClassifier(max_iter=30, random_state=0, **settings)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas], ids=["pandas", "polars"])
def test_a_column_that_the_estimator_ignores_moves_no_score(library):
    people = FRAME.assign(
        sex=np.where(X[:, 0] > 0, "f", "m"), number=np.argsort(np.argsort(SIGNAL))
    )
    blind = make_pipeline(make_column_transformer(("passthrough", list("abcd"))), tree())
    model = rj.FairClassifier(blind).fit(library(people[OLD]), Y[OLD])
    found = [
        model.predict_proba(library(people[NEW].assign(sex=sex, number=number, job=sex)))
        for sex, number in (("f", 0), ("m", 1400))
    ]
    assert_array_equal(*found)
    # Nor does it decide who is similar: the layer is the one that the used columns alone give.
    alone = rj.FairClassifier(tree()).fit(people[OLD][list("abcd")], Y[OLD])
    assert model.trace_.fairness[0] == alone.trace_.fairness[0]


@pytest.mark.parametrize("seed", range(3))
def test_nothing_is_reversed_under_a_monotone_model(seed):
    rng = np.random.default_rng(seed)
    signs = rng.choice([-1, 1], 4)
    people = X + 0.8 * X[:, :1]  # Some correlate against their sign.
    labels = rng.random(len(X)) < expit(people @ (signs * rng.uniform(0.3, 1.5, 4)))
    model = rj.FairClassifier(boosting(monotonic_cst=signs), 2).fit(people[OLD], labels[OLD])
    assert model.layer_ is not None
    gains = signs * rng.exponential(1, people.shape) * (rng.random(people.shape) < 0.4)
    rises = model.predict_proba(people + gains) - model.predict_proba(people)
    assert rises[:, 1].min() >= -1e-12


def test_the_class_that_always_gains_from_a_column_still_does():
    labels = np.digitize(SIGNAL + np.random.default_rng(0).logistic(size=len(X)), [-1, 1])
    model = rj.FairClassifier(LogisticRegression(), 3).fit(X[OLD], labels[OLD])
    assert model.layer_ is not None
    for column, favoured in enumerate(model.estimator_.coef_.argmax(axis=0)):
        rises = model.predict_proba(X + 0.5 * np.eye(4)[column]) - model.predict_proba(X)
        assert rises[:, favoured].min() >= -1e-6
    moves = model.explain(X[NEW])
    assert_allclose(moves.after, model.predict_proba(X[NEW]).max(axis=1))
    assert_allclose(
        moves.filter(like="points_").sum(axis=1), moves.after - moves.before, atol=1e-12
    )


def test_two_seeds_differ_in_no_more_decisions_than_those_of_boosting():
    inner = [boosting(max_features=0.5).set_params(random_state=seed) for seed in range(4)]
    models = [rj.FairClassifier(one, seed=n).fit(X[OLD], Y[OLD]) for n, one in enumerate(inner)]
    newcomers = np.random.default_rng(1).normal(size=(5000, 4))

    def flips(models):
        decisions = np.array([model.predict(newcomers) for model in models])
        return (decisions[:, None] != decisions).sum()

    assert flips(models) <= flips(model.estimator_ for model in models)


def test_the_scale_of_an_array_s_columns_does_not_matter():
    scale = 2.0 ** np.array([20, 0, -10, 0])
    plain = rj.FairClassifier(boosting()).fit(X[OLD], Y[OLD]).predict_proba(X[NEW])
    scaled = rj.FairClassifier(boosting()).fit(X[OLD] * scale, Y[OLD]).predict_proba(X[NEW] * scale)
    assert_allclose(scaled, plain, atol=1e-9)


def test_sensitive_features_get_no_points_and_their_gaps_are_stated():
    people = FRAME[list("abcd")].assign(old=1 * (X[:, 0] > 0))
    model = rj.FairClassifier(LogisticRegression(), 3).fit(people[OLD], Y[OLD])
    assert "not checked" in model.summary_
    assert "old" in set(model.scorecard_.column)
    model.fit(people[OLD], Y[OLD], sensitive_features=people.old[OLD])
    assert "gap in decision rates by 'old'" in model.summary_
    assert "old" not in set(model.scorecard_.column)


@pytest.mark.parametrize("names", [(1, 2), ("bad", "good")])
def test_the_folds_see_the_labels_as_given(names):
    labels = np.where(Y == "bad", *names)
    model = rj.FairClassifier(tree().set_params(class_weight={names[0]: 5, names[1]: 1}))
    model.fit(X[OLD], labels[OLD])
    assert model.layer_ is not None
    fair_share = np.mean(model.predict(X[NEW]) == names[0])
    plain_share = np.mean(model.estimator_.predict(X[NEW]) == names[0])
    assert fair_share == pytest.approx(plain_share, abs=0.06)
    assert fair_share > 0.65


@pytest.mark.parametrize(
    "inner",
    [
        GridSearchCV(LogisticRegression(), {"C": [1.0]}, cv=2),
        VotingClassifier([("only", LogisticRegression())], voting="soft"),
        StackingClassifier([("only", LogisticRegression())], cv=2),
    ],
    ids=["search", "voting", "stacking"],
)
def test_weights_reach_the_estimators_inside(inner):
    weights = np.where(Y[OLD] == "good", 1.0, 9.0)
    found = rj.FairClassifier(inner).fit(X[OLD], Y[OLD], sample_weight=weights).estimator_
    right = clone(inner).fit(X[OLD], Y[OLD], sample_weight=weights)
    assert_allclose(found.predict_proba(X[NEW]), right.predict_proba(X[NEW]))


def test_keywords_reach_the_estimator():
    keywords = {"X_val": X[NEW], "y_val": Y[NEW]}
    inner = boosting(early_stopping=True, learning_rate=0.5)
    found = rj.FairClassifier(inner).fit(X[OLD], Y[OLD], **keywords).estimator_
    expected = inner.fit(X[OLD], Y[OLD], **keywords)
    assert_array_equal(found.validation_score_, expected.validation_score_)


@pytest.mark.filterwarnings("ignore:Nothing fairer fits")
@pytest.mark.parametrize("cv", [5, GroupKFold(3)], ids=["number", "splitter"])
def test_a_person_s_rows_stay_in_one_fold(cv):
    people = np.arange(1000) // 4
    inner = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [3]}, cv=GroupKFold(2))
    model = rj.FairClassifier(inner, cv=cv).fit(X[people], Y[people], groups=people)
    newcomers = roc_auc_score(Y[NEW], model.estimator_.predict_proba(X[NEW])[:, 1])
    assert model.trace_.utility[0] == pytest.approx(newcomers, abs=0.08)


def test_a_class_of_one_needs_no_probabilities():
    labels = np.where(np.arange(1000) == 7, "alone", Y[OLD])
    model = rj.FairClassifier(LinearSVC(), 3).fit(X[OLD], labels)
    assert model.layer_ is not None
    assert model.score(X[NEW], Y[NEW]) > 0.7


@pytest.mark.parametrize(
    ("inner", "people", "message"),
    [
        (SVC(decision_function_shape="ovo"), X[:300], "decision_function_shape='ovr'"),
        (make_pipeline(TfidfVectorizer(), tree()), ["paid late"] * 300, "one text or dict"),
        (make_pipeline(TfidfVectorizer(), tree()), pd.Series(["paid"] * 300), "one text or dict"),
        (make_pipeline(DictVectorizer(), tree()), [{"age": 30}] * 300, "one text or dict"),
        (SVC(kernel="precomputed"), np.eye(300), "precomputed kernel"),
    ],
)
def test_what_a_scorecard_cannot_serve_is_refused_by_name(inner, people, message):
    with pytest.raises(rj.InputError, match=message):
        rj.FairClassifier(inner).fit(people, np.arange(300) % 3)


def test_sparse_features_are_compared_by_cosine_and_the_widest_are_cut_down(monkeypatch):
    monkeypatch.setattr(card_sample, "MAX_COLUMNS", 4)
    wide = sp.hstack([sp.random_array((len(X), 6), density=0.1, rng=0), X], "csr")
    model = rj.FairClassifier(tree()).fit(wide[OLD], Y[OLD])
    assert set(model.scorecard_.column.dropna()) <= {f"feature {place}" for place in range(6, 10)}
    fair = model.predict_proba(wide[NEW])[:, 1]
    plain = model.estimator_.predict_proba(wide[NEW])[:, 1]
    assert ratio(fair, "cosine") < 0.8 * ratio(plain, "cosine")


@pytest.mark.parametrize("is_classifier", [True, False])
def test_the_estimator_contract_holds_with_a_layer(is_classifier):
    """Most of `check_estimator`'s data is too small to reach the layer."""
    inner = tree() if is_classifier else DecisionTreeRegressor(min_samples_leaf=10, random_state=0)
    model = (rj.FairClassifier if is_classifier else rj.FairRegressor)(inner)
    people = FRAME[OLD][list("abcd")]
    labels = (Y if is_classifier else SIGNAL)[OLD]
    settings = clone(model).get_params(deep=False)
    copy = people.copy()
    assert model.fit(people, labels) is model
    assert model.layer_ is not None
    assert repr(model.get_params(deep=False)) == repr(settings)
    assert people.equals(copy)
    assert model.n_features_in_ == 4
    assert list(model.feature_names_in_) == list("abcd")
    found = model.predict(people)
    state = pickle.dumps(model)
    assert pickle.dumps(model) == state
    assert len(state) < 60_000
    assert_array_equal(deepcopy(model).predict(people), found)
    assert_array_equal(clone(model).fit(people, labels).predict(people), found)
    assert_array_equal(model.predict(people[::-1])[::-1], found)
    assert_array_equal([model.predict(people[row : row + 1])[0] for row in range(5)], found[:5])
    with pytest.warns(UserWarning, match="valid feature names"):
        assert_array_equal(model.predict(people.to_numpy()), found)
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(people[list("dcba")])
    if is_classifier:
        chances = model.predict_proba(people)
        assert_allclose(chances.sum(axis=1), 1)
        assert_array_equal(model.classes_[chances.argmax(axis=1)], found)


def test_an_array_goes_by_position_after_a_frame_with_numbered_columns():
    frame = pd.DataFrame(X * [1, 10, 100, 1000], columns=[3, 1, 0, 2])
    for model in (rj.FairClassifier(boosting()), rj.ScorecardClassifier()):
        found = model.fit(frame[OLD], Y[OLD]).predict_proba(frame[NEW])
        assert model.scorecard_ is not None
        assert_array_equal(model.predict_proba(frame[NEW].to_numpy()), found)


def test_a_column_with_infinities_is_asked_about():
    people = FRAME[list("abcd")].assign(a=FRAME.a.mask(FRAME.index % 50 == 0, np.inf))
    inner = make_pipeline(FunctionTransformer(np.tanh), tree())
    with pytest.raises(rj.InputError, match=r"'a' of X holds infinities"):
        rj.FairClassifier(inner).fit(people[OLD], Y[OLD])


class Stubborn(ClassifierMixin, BaseEstimator):
    """It copies a parameter, as CatBoost does, and its predictions take a keyword."""

    def __init__(self, used=(0, 1, 2)):
        self.used = list(used)

    def fit(self, X, y):
        self.inner_ = tree().fit(X[:, self.used], y)
        self.classes_ = self.inner_.classes_
        return self

    def predict_proba(self, X, even=False):
        return np.full((len(X), 2), 0.5) if even else self.inner_.predict_proba(X[:, self.used])

    def predict(self, X):
        return self.inner_.predict(X[:, self.used])


def test_an_estimator_that_cannot_be_cloned_is_wrapped_and_gets_its_keywords():
    with pytest.raises(RuntimeError):
        clone(Stubborn())
    model = rj.FairClassifier(Stubborn()).fit(X[OLD], Y[OLD])
    assert model.layer_ is not None
    assert not hasattr(model.estimator, "inner_")
    assert np.abs(model.predict_proba(X[NEW]) - 0.5).max() > 0.4
    assert np.abs(model.predict_proba(X[NEW], even=True) - 0.5).max() <= 0.25 + 1e-12


def test_a_fitted_estimator_survives_skops():
    for model in (rj.FairClassifier(boosting()), rj.ScorecardClassifier()):
        people = FRAME.astype({"job": "category"})
        stored = skops.io.dumps(model.fit(people[OLD], Y[OLD]))
        loaded = skops.io.loads(stored, trusted=skops.io.get_untrusted_types(data=stored))
        pd.testing.assert_frame_equal(loaded.explain(people[NEW]), model.explain(people[NEW]))
