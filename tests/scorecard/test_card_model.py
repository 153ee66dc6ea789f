"""The scorecard as a model, through `train`, `predict` and `ScorecardClassifier`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score

import redress_jax as rj
from documented_sql import ENGINES, recomputed
from redress_jax.cli.main import main
from redress_jax.common import forks

SIZE = 1500
random = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "person": [f"p{number}" for number in range(SIZE)],
        "income": random.normal(40_000, 9000, SIZE).round(2),
        "debts": random.integers(0, 8, SIZE),
        "owner": random.choice(["yes", "no"], SIZE),
        "city": random.choice(["Bern", "Graz", "Linz"], SIZE),
    }
)
SIGNAL = (
    (PEOPLE.income - 40_000) / 9000
    - (PEOPLE.debts - 3.5) / 3
    + np.where(PEOPLE.owner == "yes", 1.2, -1.2)
    + 0.4 * (PEOPLE.city == "Graz")
).to_numpy()
LABELS = np.where(random.random(SIZE) < expit(SIGNAL), "repaid", "default")
COLUMNS = PEOPLE.drop(columns="person")
TOLERANCE = {"income": 2000, "city": "any"}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return tmp_path_factory.mktemp("card")


@pytest.fixture(scope="module", autouse=True)
def result(stored):
    """The card that most tests use. It is also written to the folder `stored`."""
    keywords = {"backbone": "scorecard", "tolerance": TOLERANCE, "max_utility_drop": 3}
    return rj.train(PEOPLE, id="person", label=LABELS, out=stored, **keywords)


def test_the_budget_buys_certificates_and_the_report_states_them(result, stored):
    found = rj.predict(stored, PEOPLE, explain=True)
    pd.testing.assert_frame_equal(found[result.predictions.columns], result.predictions)
    plain = rj.train(COLUMNS, label=LABELS, method="vanilla", tolerance=TOLERANCE)
    by_plain = rj.predict(plain, COLUMNS, explain=True)
    assert found.certified.mean() > by_plain.certified.mean() + 0.05
    trace = result.trace
    assert trace.utility[trace.chosen].item() >= trace.utility[0] - 0.03
    stated = result.report.summary["certificates"]
    default = pytest.approx(0.3 * PEOPLE.debts.std(), rel=0.05)
    assert stated["tolerance"] == TOLERANCE | {"debts": default, "owner": 0}
    assert f"For {stated['certified']['test']:.1%} of the test people" in result.text


def test_no_search_within_the_tolerance_changes_a_certified_decision(result, stored):
    found = rj.predict(stored, PEOPLE, explain=True)
    rng = np.random.default_rng(1)
    reach = result.report.summary["certificates"]["tolerance"]["debts"]
    has_changed = np.zeros(SIZE, bool)
    for _ in range(40):
        # Most tries are at an end, where the extremes of a monotone card lie.
        steps = rng.uniform(-3, 3, (2, SIZE)).clip(-1, 1)
        moved = PEOPLE.assign(
            income=PEOPLE.income + 2000 * steps[0],
            debts=PEOPLE.debts + reach * steps[1],
            city=rng.permutation(PEOPLE.city),
        )
        other = rj.predict(result, moved)
        scores = other.probability_repaid
        assert scores.between(found.score_low - 1e-9, found.score_high + 1e-9).all()
        has_changed |= (other.prediction != found.prediction).to_numpy()
    assert not has_changed[found.certified].any()
    assert has_changed[~found.certified].mean() > 0.8


def test_a_refusal_s_needed_value_gets_the_other_decision(stored, tmp_path):
    found = rj.predict(stored, PEOPLE, explain=True, out=tmp_path / "reasons.parquet")
    assert (found.reason_1.notna() == (found.prediction == "default")).all()
    assert (found.filter(like="points_") <= 0).all(axis=None)
    for rank in "12":
        needed = found[f"needed_{rank}"].dropna()
        changed = PEOPLE.loc[needed.index].astype(object)
        for row, value in needed.items():
            changed.loc[row, found[f"reason_{rank}"][row]] = value
        assert (rj.predict(stored, changed.infer_objects()).prediction == "repaid").all()
    assert set(found.needed_1[found.reason_1 == "owner"].dropna()) == {"yes"}


@pytest.mark.parametrize("engine", ENGINES)
def test_scorecard_csv_reproduces_predict(stored, engine):
    people = PEOPLE.assign(city=PEOPLE.city.mask(PEOPLE.index == 3, "Rome"))
    found = rj.predict(stored, people).probability_repaid
    assert_allclose(recomputed(engine, stored, people), found, atol=1e-9)


@pytest.mark.parametrize("backbone", ["scorecard", "boosting"])
def test_a_missing_value_is_refused_unless_training_provided_for_it(backbone):
    keywords = {"label": LABELS, "backbone": backbone, "method": "vanilla"}
    model = rj.train(COLUMNS, **keywords)
    for name in ("income", "owner"):
        blank = COLUMNS[:3].copy()
        blank[name] = blank[name].mask([False, True, False])
        with pytest.raises(rj.InputError, match=rf"'{name}'.*`fill`"):
            rj.predict(model, blank)
    filling = rj.train(COLUMNS, fill="median", **keywords)
    assert len(rj.predict(filling, blank)) == 3


def test_train_chooses_the_scorecard_only_where_it_matches_boosting():
    chosen = rj.train(COLUMNS, label=LABELS)
    assert chosen.training["backbone"] == "scorecard"
    assert "Chose a scorecard" in chosen.text
    layered = rj.train(COLUMNS, label=LABELS, backbone="boosting").trace
    ours = chosen.trace[chosen.trace.chosen].iloc[0]
    assert ours.utility >= layered.utility[0] - 0.01
    assert ours.fairness >= layered[layered.chosen].fairness.item()
    crossed = (PEOPLE.income > 40_000) != (PEOPLE.owner == "yes")
    assert rj.train(COLUMNS, label=crossed).training["backbone"] == "boosting"


def test_the_command_trains_a_card_of_amounts_with_a_threshold(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    limits = 5000 + 900 * (SIGNAL + 0.3 * np.random.default_rng(2).normal(size=SIZE))
    PEOPLE.assign(limit=limits).to_csv("people.csv", index=False)
    for command in (
        "train --nodes people.csv --id person --label limit --task regression --threshold 5500 "
        "--backbone scorecard --tolerance income=2000,city=any --out model",
        "predict --model model --nodes people.csv --explain --out found.csv",
    ):
        with pytest.raises(SystemExit) as ended:
            main(command.split())
        assert not ended.value.code
    found = pd.read_csv("found.csv")
    assert r2_score(limits, found.prediction) > 0.93
    assert found.certified.equals((found.score_low >= 5500) == (found.score_high >= 5500))


def test_the_estimator_is_monotone_and_each_row_stands_alone():
    model = rj.ScorecardClassifier(tolerance=TOLERANCE, threshold=0.7, favourable="high")
    found = model.fit(COLUMNS, LABELS).explain(COLUMNS)
    assert (found.prediction == np.where(found.score >= 0.7, "repaid", "default")).all()
    assert (found.prediction == model.predict(COLUMNS)).all()
    assert f"For {found.certified.mean():.1%} of the fitted people" in model.summary_
    steps = np.random.default_rng(3).exponential(1, (2, SIZE))
    better = COLUMNS.assign(income=COLUMNS.income + 5000 * steps[0], debts=COLUMNS.debts - steps[1])
    with pytest.warns(UserWarning, match="far outside"):
        assert (model.predict_proba(better)[:, 1] >= found.score).all()
    pd.testing.assert_frame_equal(model.explain(COLUMNS[7:8]), found[7:8], check_dtype=False)


def test_several_classes_are_certified_and_keep_their_shares():
    grades = np.digitize(SIGNAL + np.random.default_rng(4).logistic(0, 0.5, SIZE), [-1, 1])
    plain = rj.ScorecardClassifier(max_utility_drop=0).fit(COLUMNS, grades)
    fair = rj.ScorecardClassifier(max_utility_drop=3).fit(COLUMNS, grades)
    before = plain.explain(COLUMNS)
    after = fair.explain(COLUMNS)
    assert after.certified.mean() > before.certified.mean() + 0.02
    assert fair.score(COLUMNS, grades) >= plain.score(COLUMNS, grades) - 0.03 > 0.65
    assert_allclose(np.bincount(after.prediction), np.bincount(before.prediction), atol=15)


def test_a_sensitive_feature_gets_no_points_and_its_gap_does_not_widen():
    noise = np.random.default_rng(5).normal(0, 3, SIZE)
    people = COLUMNS.assign(sex=np.where(SIGNAL + noise > 0, "f", "m"))

    def fit(budget):
        model = rj.ScorecardClassifier(max_utility_drop=budget)
        return model.fit(people, LABELS, sensitive_features=people.sex)

    def gap(model):
        is_approved = pd.Series(model.predict(people) == "repaid")
        return np.ptp(is_approved.groupby(people.sex).mean())

    fair = fit(budget=3)
    assert fair.trace_.chosen.argmax() > 0
    assert "sex" not in set(fair.scorecard_.column)
    assert gap(fair) <= gap(fit(budget=0)) + 0.01


@pytest.mark.parametrize("backbone", ["scorecard", "boosting"])
def test_balanced_accuracy_holds_the_budget(backbone):
    result = rj.train(COLUMNS, label=LABELS, backbone=backbone, utility="balanced-accuracy")
    assert result.training["utility"] == "balanced-accuracy"
    assert result.trace.utility[0] > 0.7


@pytest.mark.parametrize("backbone", [None, "scorecard"])
def test_a_few_dozen_people_give_a_model_with_no_term_of_fairness(backbone):
    result = rj.train(COLUMNS[:30], label=LABELS[:30], backbone=backbone)
    assert result.trace.chosen[0]
    assert len(rj.predict(result, COLUMNS, explain=True)) == SIZE


def test_amounts_without_a_threshold_have_bounds_and_reasons_but_no_certificate():
    result = rj.train(COLUMNS, label=SIGNAL, task="regression", backbone="scorecard")
    found = rj.predict(result, COLUMNS, explain=True)
    assert "certified" not in found
    assert found.needed_1.isna().all()
    assert found.prediction.between(found.score_low, found.score_high).all()
    assert found.reason_1.notna().all()
    assert "No decision is certified" in result.text


def test_fitting_in_a_child_that_was_forked_from_jax_is_refused(monkeypatch):
    monkeypatch.setattr(forks, "_lost_threads", True)
    numbers = COLUMNS[["income", "debts"]]
    for call in (
        lambda: rj.train(numbers, label=LABELS),
        lambda: rj.repair(SIGNAL, numbers),
        lambda: rj.ScorecardClassifier().fit(numbers, LABELS),
        lambda: rj.FairClassifier(LogisticRegression()).fit(numbers, LABELS),
    ):
        with pytest.raises(rj.InputError, match="forked after JAX"):
            call()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"tolerance": "income"}, "an amount for each column"),
        ({"tolerance": "income=-1"}, "0 or more, or 'any'"),
        ({"tolerance": {"city": 2}}, "takes 0 or 'any'"),
        ({"tolerance": {"incme": 2}}, "Did you mean 'income'"),
        ({"tolerance": 0.5}, "goes by column"),
        ({"tolerance": TOLERANCE, "backbone": "boosting"}, "needs the backbone scorecard"),
        ({"max_odds_ratio": 2, "backbone": "scorecard"}, "a scorecard alone has none"),
        ({"method": "redress", "backbone": "scorecard"}, "plus or vanilla"),
        ({"edges": [[0, 1]], "backbone": "scorecard"}, "reads no graph"),
    ],
)
def test_what_a_scorecard_cannot_take_is_refused(keywords, message):
    with pytest.raises(rj.InputError, match=message):
        rj.train(COLUMNS, label=LABELS, **keywords)
