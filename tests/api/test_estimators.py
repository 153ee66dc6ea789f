import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

import redress_jax as rj

pytestmark = pytest.mark.filterwarnings("ignore:The validation set is too small")

random = np.random.default_rng(0)
X = random.normal(size=(1500, 4))
SIGNAL = X @ [1, 1, -1, 0.5]
Y = np.where(random.random(len(X)) < expit(SIGNAL), "good", "bad")
FRAME = pd.DataFrame(X, columns=list("abcd")).assign(job=random.choice(["farm", "shop"], len(X)))
OLD, NEW = slice(1000), slice(1000, None)


def tree():
    return DecisionTreeClassifier(min_samples_leaf=20, random_state=0)


def ratio(scores, oracle="cosine"):
    named = {"cosine": rj.cosine_oracle, "distance": rj.distance_oracle}
    built = rj.custom_oracle(oracle, X[NEW]) if callable(oracle) else named[oracle](X[NEW])
    return float(rj.peer_gap(scores, built))


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        rj.FairClassifier(LogisticRegression(solver="newton-cholesky", tol=1e-12)),
        rj.FairRegressor(LinearRegression()),
    ],
    ids=["classifier", "regressor"],
)
def test_scikit_learn_s_own_checks_pass(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.parametrize(
    "oracle", ["cosine", "distance", lambda a, b: 1 / (1 + jnp.abs(a - b).sum())]
)
def test_every_oracle_makes_newcomers_fairer_whatever_their_batch(oracle):
    model = rj.FairClassifier(tree(), oracle=oracle).fit(X[OLD], Y[OLD])
    fair, plain = (each.predict_proba(X[NEW])[:, 1] for each in (model, model.estimator_))
    assert ratio(fair, oracle) < 0.8 * ratio(plain, oracle)
    assert fair.std() > 0.8 * plain.std()
    assert roc_auc_score(Y[NEW], fair) > roc_auc_score(Y[NEW], plain) - 0.01
    for rows in ([7], [3, 2, 1], np.arange(499, 400, -1)):
        assert_allclose(model.predict_proba(X[NEW][rows])[:, 1], fair[rows], atol=1e-6, rtol=0)


def test_a_regressor_becomes_fairer_within_its_budget():
    amounts = SIGNAL + random.normal(size=len(X))
    inner = DecisionTreeRegressor(min_samples_leaf=10, random_state=0)
    model = rj.FairRegressor(inner).fit(X[OLD], amounts[OLD])
    assert ratio(model.predict(X[NEW])) < 0.8 * ratio(model.estimator_.predict(X[NEW]))
    assert model.score(X[NEW], amounts[NEW]) > model.estimator_.score(X[NEW], amounts[NEW]) - 0.01


def test_pandas_and_polars_frames_agree_around_a_weighted_pipeline():
    encoder = make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough")
    model, weights = rj.FairClassifier(make_pipeline(encoder, tree())), 1 + (Y[OLD] == "bad")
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
    assert kept is not inner and np.array_equal(kept.tree_.value, inner.tree_.value)
    budgets = {"max_utility_drop": [0.5, 2]}
    search = GridSearchCV(rj.FairClassifier(FrozenEstimator(inner)), budgets, cv=2)
    best = search.fit(X[OLD], Y[OLD]).best_estimator_
    assert (
        best.estimator_.estimator.tree_.n_node_samples[0] == 500 and best.trace_.chosen.sum() == 1
    )


def test_it_ends_a_pipeline_and_takes_margins():
    model = make_pipeline(StandardScaler(), rj.FairClassifier(LinearSVC())).fit(X[OLD], Y[OLD])
    assert model[-1].layer_ is not None and model.score(X[NEW], Y[NEW]) > 0.7


def test_too_few_people_are_left_unchanged_with_a_warning():
    with pytest.warns(UserWarning, match="left as they are"):
        model = rj.FairClassifier(tree()).fit(X[:80], Y[:80])
    assert_allclose(model.predict_proba(X), model.estimator_.predict_proba(X))


def test_an_inner_threshold_and_an_unseen_category_are_warned_of():
    encoder = OneHotEncoder(handle_unknown="ignore")
    pipeline = make_pipeline(
        make_column_transformer((encoder, [4]), remainder="passthrough"), tree()
    )
    model, mixed = (
        rj.FairClassifier(FixedThresholdClassifier(pipeline, threshold=0.2)),
        FRAME.values,
    )
    with pytest.warns(UserWarning, match="put that around the FairClassifier"):
        model.fit(mixed[OLD], Y[OLD])
    with pytest.warns(UserWarning, match="no category was learned for 'pilot'"):
        model.predict(FRAME[:1].assign(job="pilot").values)
