"""Auditing a fitted estimator or a function in place of its scores."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import redress_jax as rj
from generated_people import COLUMNS, FEATURES, PEOPLE, ROLES, SIGNAL, SIZE

X = PEOPLE[[*COLUMNS, "region"]]
BIASED = np.where(SIGNAL - 1.5 * (PEOPLE.region == "west") > 0, "approved", "denied")


def fitted(treatment):
    columns = make_column_transformer((treatment, ["region"]), remainder="passthrough")
    return make_pipeline(columns, LogisticRegression()).fit(X, BIASED)


def test_the_decisions_that_the_group_alone_changes_are_counted():
    model = fitted(OneHotEncoder())
    result = rj.audit(model, PEOPLE.assign(repaid=BIASED), **ROLES)
    tried = [model.predict(X.assign(region=name)) for name in X.region.unique()]
    changed = (np.array(tried) != model.predict(X)).any(axis=0).sum()
    (use,) = result.summary["uses_group"]
    assert (use["column"], use["people"], use["changed"]) == ("region", SIZE, changed)
    assert result.summary["findings"][:2] == ["uses_group", "disadvantaged"] and changed > 30
    assert result.summary["headline"] == "The model uses 'region'"
    scores = pd.DataFrame(model.predict_proba(X), columns=model.classes_)
    expected = rj.audit(scores, PEOPLE.assign(repaid=BIASED), **ROLES)
    pd.testing.assert_frame_equal(result.nodes, expected.nodes)


@pytest.mark.parametrize(
    "model",
    [
        fitted("drop"),
        LinearSVC().fit(PEOPLE[COLUMNS], PEOPLE.repaid),
        LinearRegression().fit(PEOPLE[COLUMNS], SIGNAL),
        lambda people: expit(people.age - people.debt),
    ],
)
def test_a_model_that_ignores_the_group_is_cleared(model):
    result = rj.audit(model, PEOPLE.drop(columns="repaid"), id="person", group="region")
    assert "uses_group" not in result.summary["findings"]
    assert [use["moved"] for use in result.summary["uses_group"]] in ([0], [])


def test_a_function_of_an_array_is_probed_in_the_column_that_is_the_group():
    people = np.column_stack([FEATURES, PEOPLE.region == "west"])
    options = {"group": people[:, -1], "oracle": rj.distance_oracle(FEATURES)}
    (use,) = rj.audit(lambda x: expit(x[:, 0] - x[:, -1]), people, **options).summary["uses_group"]
    assert use["changed"] == np.sum((FEATURES[:, 0] >= 0) & (FEATURES[:, 0] < 1))


def test_a_lottery_is_not_taken_for_a_use_of_the_group():
    result = rj.audit(lambda people: np.random.default_rng().random(len(people)), PEOPLE, **ROLES)
    assert result.summary["uses_group"] == [] and "could not be tested" in str(result)


@pytest.mark.parametrize(
    ("model", "people", "message"),
    [
        (fitted("drop"), "people.csv", "pass the people as the data frame"),
        (fitted("drop"), PEOPLE.drop(columns="debt"), "fitted on 'debt'"),
        (LinearSVC().fit(FEATURES, PEOPLE.repaid), PEOPLE, "does not name its columns"),
        (lambda people: list(people.region), PEOPLE, "must give a number"),
        (fitted("drop").predict_proba, PEOPLE, "Pass the fitted model itself"),
    ],
)
def test_refusals(model, people, message):
    with pytest.raises(rj.InputError, match=message):
        rj.audit(model, people, **ROLES)
