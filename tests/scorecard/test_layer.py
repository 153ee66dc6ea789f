"""The fair layer through `repair` and `predict`."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import load_file
from scipy.special import expit, logit, softmax
from sklearn.metrics import log_loss, r2_score, roc_auc_score

import redress_jax as rj
from documented_sql import ENGINES, recomputed
from redress_jax.cli.main import main

SIZE = 2400
KNOWN = 1600
random = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "person": [f"p{number}" for number in range(SIZE)],
        "age": random.integers(20, 30, SIZE),  # Few values, so that peers tie.
        "income": random.integers(0, 8, SIZE) / 2,
        "debt": random.integers(0, 4, SIZE),
        "job": random.choice(["farm", "shop", "office"], SIZE),
    }
)
SIGNAL = ((TABLE.age - 24.5) / 3 + TABLE.income - 1.75 - (TABLE.job == "farm")).to_numpy()
TABLE["repaid"] = np.where(random.random(SIZE) < expit(SIGNAL), "yes", "no")
NOISY = SIGNAL + 0.7 * random.normal(size=SIZE)
INCOME_PROXY = TABLE.income[:KNOWN] + random.normal(0, 3, KNOWN)
GRADE_SIGNAL = np.outer(SIGNAL, [-1, 0, 1])
GRADE_LOGITS = GRADE_SIGNAL + random.normal(size=(SIZE, 3))
GRADES = np.argmax(GRADE_SIGNAL + random.gumbel(size=(SIZE, 3)), axis=1)
AMOUNTS = SIGNAL + random.normal(size=SIZE)
SCORES = pd.DataFrame({"person": TABLE.person, "score": expit(NOISY)})
OLD = TABLE[:KNOWN]
NEW = TABLE[KNOWN:].drop(columns="repaid").reset_index(drop=True)
OLD_SCORES = SCORES[:KNOWN]
NEW_SCORES = SCORES[KNOWN:].reset_index(drop=True)
# For scores with much noise, which no column explains and which the cap would leave in.
LOOSE = {"max_odds_ratio": 1e6, "model_columns": ["age", "income", "job"]}
ROLES = {"id": "person", "label": "repaid"}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return tmp_path_factory.mktemp("layer")


@pytest.fixture(scope="module", autouse=True)
def result(stored):
    """The layer that most tests use. It is also written to the folder `stored`."""
    return rj.repair(OLD_SCORES, OLD, model=stored, oracle="distance", **ROLES)


@pytest.mark.parametrize("oracle", ["cosine", "distance"])
def test_newcomers_are_treated_more_alike_within_the_budget(result, oracle):
    if oracle == "cosine":
        result = rj.repair(OLD_SCORES, OLD, oracle=oracle, max_utility_drop=1, **ROLES)
    fair = rj.predict(result, NEW, outputs=NEW_SCORES)
    assert list(fair.columns) == ["person", "score", "prediction"]
    assert (fair.prediction == np.where(fair.score >= 0.5, "yes", "no")).all()
    summary = rj.audit(fair, NEW, before=NEW_SCORES, id="person", oracle=oracle).summary
    assert summary["peer_gap_ratio"] < 0.65 * summary["before"]["peer_gap_ratio"]
    assert summary["disagreement"] < 0.7 * summary["before"]["disagreement"]
    truth = TABLE.repaid[KNOWN:]
    assert roc_auc_score(truth, fair.score) > roc_auc_score(truth, NEW_SCORES.score) - 0.01


def test_the_stored_layer_repeats_the_repair(result, stored):
    for model in (result, stored):
        found = rj.predict(model, OLD, outputs=OLD_SCORES)
        assert_allclose(found.score, result.outputs, atol=1e-12)
    settings = json.loads((stored / "model.json").read_text())
    assert settings["format_version"] == 4
    assert {"layer", "averaging", "logistic", "boosting"} < set(result.report.summary["trade_off"])
    assert "Averaging over peers" in (stored / "report.html").read_text(encoding="utf-8")


def test_a_result_is_the_same_alone_in_any_batch_and_in_any_order(result):
    rng = np.random.default_rng(1)
    whole = rj.predict(result, NEW, outputs=NEW_SCORES).score.to_numpy()
    for size in [1] * 8 + [2, 31, 33, 129, len(NEW)]:
        rows = rng.permutation(len(NEW))[:size]
        shuffled_scores = NEW_SCORES.iloc[rng.permutation(rows)]
        part = rj.predict(result, NEW.iloc[rows], outputs=shuffled_scores)
        assert_allclose(part.score, whole[rows], atol=1e-6, rtol=0)


def test_a_value_that_fitting_never_met_keeps_the_model_s_score(stored):
    odd = NEW[:4].assign(income=[np.nan, 1, 2, 3], job=["shop", None, "pilot", "farm"])
    found = rj.predict(stored, odd, outputs=NEW_SCORES[:4], explain=True)
    assert (found.score == NEW_SCORES.score[:4]).tolist() == [True, True, True, False]
    assert found.kept_because_of.fillna("").tolist() == ["income", "job", "job", ""]
    assert found.reason_1[:3].isna().all()
    notices = " ".join(found.attrs["notices"])
    assert "keep the model's score" in notices
    assert "learned for 'pilot'" in notices
    assert "do not explain the model's score" in notices
    blank = rj.predict(stored, NEW.assign(age=np.nan), outputs=NEW_SCORES)
    assert blank.score.equals(NEW_SCORES.score)


def test_a_missing_value_that_fitting_met_gets_the_average_points(tmp_path):
    people = TABLE.assign(income=TABLE.income.mask(TABLE.index % 40 == 0))
    rj.repair(SCORES, people, model=tmp_path, **ROLES)
    found = rj.predict(tmp_path, people, outputs=SCORES, explain=True)
    assert found.kept_because_of.isna().all()
    assert (found.score != SCORES.score)[::40].all()
    assert_allclose(recomputed("sqlite", tmp_path, people, SCORES), found.score, atol=1e-9)


def test_a_column_of_rare_categories_does_not_keep_people_from_the_layer():
    # A third of the people live in towns of a few, which the layer may not store.
    town = np.where(TABLE.index % 3, TABLE.job, "t" + (TABLE.index % 200).astype(str))
    result = rj.repair(SCORES, TABLE.assign(job=town), max_utility_drop=2, **ROLES | LOOSE)
    assert "job" in result.report.summary["oracle"]["columns"]
    assert np.mean(result.outputs != SCORES.score) > 0.95


def test_no_score_moves_beyond_the_cap_however_wrong_it_is(result):
    scores = expit(np.random.default_rng(0).uniform(-12, 12, len(NEW)))
    moves = []
    for rows in np.arange(150).reshape(-1, 15):  # These batches are too small to be refused.
        found = rj.predict(result, NEW.iloc[rows], outputs=scores[rows])
        moves.extend(logit(found.score) - logit(scores[rows]))
    assert max(moves) == pytest.approx(np.log(3))
    assert min(moves) == pytest.approx(-np.log(3))


def test_the_same_data_gives_the_same_layer_whatever_the_seed(result):
    other = rj.repair(OLD_SCORES, OLD, max_utility_drop=1, oracle="distance", seed=5, **ROLES)
    assert np.array_equal(other.outputs, result.outputs)


def test_no_segment_s_calibration_suffers_and_the_report_says_who_pays():
    # The model rightly counts a rare flag against people, and their peers do not have it.
    rng = np.random.default_rng(4)
    people = TABLE.drop(columns="repaid").assign(late=1 * (rng.random(SIZE) < 0.12))
    chances = expit(SIGNAL - 2.5 * people.late.to_numpy())
    labels = rng.random(SIZE) < chances
    keywords = {"id": "person", "favourable": "high", "oracle_columns": "age,income,job"}
    result = rj.repair(chances, people, label=labels, max_utility_drop=5, **keywords)
    is_late = people.late == 1
    error_before = np.mean(chances - labels, where=is_late.to_numpy())
    error_after = np.mean(result.outputs - labels, where=is_late.to_numpy())
    assert 0.03 < abs(error_after) - abs(error_before) <= 0.05

    pays = result.report.summary["who_pays"]
    gainer = next(each for each in pays["segments"] if each["column"] == "late")
    assert gainer["people"] == is_late.sum()
    assert gainer["after"] == pytest.approx(np.mean(result.outputs[is_late] >= 0.5))
    swapped_in = (chances < 0.5) & (result.outputs >= 0.5)
    assert pays["raised"] == {"people": swapped_in.sum(), "truth": labels[swapped_in].mean()}
    assert f"{swapped_in.sum()} (share labelled" in result.text
    assert "Who pays" in result.report.html


def test_a_table_without_the_model_s_inputs_needs_model_columns(tmp_path):
    people = OLD.drop(columns="income").assign(proxy=INCOME_PROXY)
    with pytest.raises(rj.InputError, match=r"explain only \d+%.*`model_columns`"):
        rj.repair(OLD_SCORES, people, max_utility_drop=5, **ROLES)
    rj.repair(
        OLD_SCORES, people, max_utility_drop=5, model_columns="age,job", model=tmp_path, **ROLES
    )
    assert set(pd.read_csv(tmp_path / "scorecard.csv").column.dropna()) <= {"age", "job"}


def test_a_newcomer_s_dates_and_truths_are_read_as_in_fitting():
    days = pd.Series(pd.Timestamp("2021-01-01") + pd.to_timedelta(12 * TABLE.age, "D"))
    people = TABLE.assign(since=days.dt.strftime("%d/%m/%Y"), owner=TABLE.debt > 1)
    result = rj.repair(SCORES, people, oracle="distance", max_utility_drop=1, **ROLES)
    could_be_month_first = (days.dt.day <= 12) & (days.dt.day != days.dt.month)
    row = int(could_be_month_first.argmax())
    alone = people[row : row + 1].astype({"owner": int})
    found = rj.predict(result, alone, outputs=SCORES[row : row + 1])
    assert found.score[0] == pytest.approx(result.outputs[row])
    assert not found.attrs["notices"]


def test_the_reasons_account_for_the_move(result):
    found = rj.predict(result, NEW, outputs=NEW_SCORES, explain=True)
    assert_allclose(found.before_score, NEW_SCORES.score)
    moves = found.score - found.before_score
    assert_allclose(found.filter(like="points_").sum(axis=1), moves, atol=1e-12)
    assert set(found.filter(like="reason_").stack().dropna()) == {"age", "income", "job"}
    # A high income is why somebody rises, and never why they fall.
    by_income = found[(found.reason_1 == "income") & (moves.abs() > 0.05)].index
    assert np.corrcoef(NEW.income[by_income], moves[by_income])[0, 1] > 0.5
    assert (found.points_1 * moves >= 0).all()


@pytest.mark.parametrize("engine", ENGINES)
def test_scorecard_csv_reproduces_predict(stored, engine):
    people = NEW.assign(
        income=NEW.income.mask(NEW.index < 3), job=NEW.job.mask(NEW.index == 5, "?")
    )
    scores = NEW_SCORES.assign(score=[0.0, 1.0, *NEW_SCORES.score[2:]])
    found = rj.predict(stored, people, outputs=scores).score
    assert_allclose(recomputed(engine, stored, people, scores), found, atol=1e-9)


def test_every_threshold_keeps_its_share(result):
    for cut in np.linspace(0.02, 0.98, 25):
        share_before = np.mean(OLD_SCORES.score >= cut)
        share_after = np.mean(result.outputs >= cut)
        assert abs(share_after - share_before) < 0.015


def test_a_column_that_does_not_predict_the_scores_is_left_out(result):
    assert set(result.report.summary["oracle"]["columns"]) == {"age", "income", "job"}
    assert "not seen to use 'debt'" in result.text
    assert "groups were not checked" in result.text
    without = rj.predict(result, NEW.drop(columns="debt"), outputs=NEW_SCORES)
    pd.testing.assert_frame_equal(without, rj.predict(result, NEW, outputs=NEW_SCORES))


@pytest.mark.parametrize("seed", range(3))
def test_a_proxy_gets_no_points_and_no_column_is_reversed_from_scores_alone(seed):
    # `second` correlates with high scores, though the model falls with it. `race` is not used.
    rng = np.random.default_rng(seed)
    first, third, noise = rng.normal(size=(3, KNOWN))
    people = pd.DataFrame({"first": first, "second": 0.8 * first + 0.6 * noise, "third": third})
    people["race"] = np.where(first + 0.5 * rng.normal(size=KNOWN) > 0, "a", "b")
    people["grade"] = rng.choice(list("ABCD"), KNOWN)
    people["other"] = rng.normal(size=KNOWN)

    def model(rows):
        grade = rows.grade.map({"A": 1.0, "B": 0.9, "C": 0.0, "D": -1.0})
        return expit(2 * rows["first"] - rows.second + 1.5 * (rows.third > 0) + grade).to_numpy()

    labels = rng.random(KNOWN) < model(people)
    result = rj.repair(
        model(people), people, label=labels, oracle_columns=list(people), max_utility_drop=2
    )
    assert result.change > 0.05
    assert "race" in result.report.summary["oracle"]["columns"]

    def fair(**changes):
        rows = people.assign(**changes)
        return rj.predict(result, rows, outputs=model(rows)).score

    assert fair(race="a").equals(fair(race="b"))
    assert fair(other=-1.0).equals(fair(other=1.0))
    steps = rng.exponential(0.5, KNOWN)
    unchanged = fair()
    for name, sign in {"first": 1, "second": -1, "third": 1}.items():
        better = people[name] + sign * steps
        gains = fair(**{name: better}) - unchanged
        assert gains.min() >= -1e-12
    assert (fair(grade="B") >= fair(grade="C")).all()
    assert (fair(grade="C") >= fair(grade="D")).all()


def test_monotone_overrides_a_direction(tmp_path):
    rj.repair(OLD_SCORES, OLD, monotone="age=down,job=none", model=tmp_path, **ROLES)
    table = pd.read_csv(tmp_path / "scorecard.csv")
    assert (table.per_unit[table.column == "age"] <= 0).all()
    assert "job" not in set(table.column)
    assert table.per_unit[table.column == "income"].max() > 0


@pytest.mark.parametrize("verb", ["repair", "train"])
def test_a_model_stores_nobody(verb, tmp_path):
    rng = np.random.default_rng(0)
    people = OLD.assign(income=OLD.income + rng.random(KNOWN) / 2)
    people.loc[:8, "job"] = "astronaut"
    people.loc[9, "income"] = np.nan
    if verb == "repair":
        rj.repair(OLD_SCORES, people, fill="median", model=tmp_path, **ROLES)
    else:
        rj.train(people, fill="median", max_utility_drop=3, out=tmp_path, **ROLES)
    texts = [(tmp_path / name).read_text("utf-8") for name in ("model.json", "scorecard.csv")]
    assert not re.search(r"astronaut|\bp\d+\b", " ".join(texts))
    numbers = np.array(re.findall(r"\d+\.\d+(?:e-\d+)?", " ".join(texts)), float)
    assert len(numbers) > 300
    assert not np.isin(numbers, [people.income, OLD_SCORES.score]).any()
    assert not any("layer" in name for name in load_file(next(tmp_path.glob("*.safetensors"))))


def test_judgements_serve_as_the_oracle():
    rng = np.random.default_rng(0)
    by_signal = np.argsort(SIGNAL[:KNOWN])
    places = np.sort(rng.choice(KNOWN, 800, replace=False))
    ends = by_signal[places].reshape(-1, 2)
    pairs = pd.DataFrame(OLD.person.to_numpy()[ends], columns=["a", "b"]).assign(similarity=1.0)
    result = rj.repair(OLD_SCORES, OLD, judgements=pairs, max_utility_drop=1, **ROLES)
    fair = rj.predict(result, NEW, outputs=NEW_SCORES).score
    order = np.argsort(SIGNAL[KNOWN:])
    gaps_before = np.abs(np.diff(NEW_SCORES.score[order]))
    gaps_after = np.abs(np.diff(fair[order]))
    assert gaps_after.mean() < 0.5 * gaps_before.mean()


def test_scores_that_cannot_be_the_model_s_are_refused():
    scores = SCORES.assign(score=expit(SIGNAL + 0.3 * (NOISY - SIGNAL)))
    result = rj.repair(scores[:KNOWN], OLD, max_utility_drop=1, **ROLES)
    new = scores[KNOWN:]
    other_people_s = new.score.sample(frac=1, random_state=0).to_numpy()
    for wrong in (1 - new.score, new.score / 100, other_people_s):
        with pytest.raises(rj.InputError, match="cannot be from the model"):
            rj.predict(result, NEW, outputs=new.assign(score=wrong))


def test_a_changed_model_is_refused_and_no_honest_batch_is_refused(result):
    def notices(rows, shift=0.0):
        scores = NEW_SCORES.assign(score=expit(NOISY[KNOWN:] + shift)).iloc[rows]
        found = rj.predict(result, NEW.iloc[rows], outputs=scores)
        return " ".join(found.attrs["notices"])

    with pytest.raises(rj.InputError, match=r"gives a decision to 59%.*the model has changed"):
        notices(slice(None), shift=0.7)
    assert "drifted" in notices(slice(190), shift=1.4)
    rng = np.random.default_rng(0)
    by_score = np.argsort(NOISY[KNOWN:])
    for size in (1, 10, 30, 100, 300, len(NEW)):
        assert "drifted" not in notices(rng.permutation(len(NEW))[:size])
    for rows in (by_score[:80], by_score[-80:], by_score[360:440], np.flatnonzero(NEW.age > 27)):
        notices(rows)
    # The layer moves the share of a segment far, also under the model that it knows.
    for rows in (NEW.age > 25, NEW.income < 1.5, NEW.job == "farm"):
        notices(np.flatnonzero(rows))


def test_the_commands_keep_a_top_share_and_the_users_words(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    is_top = OLD_SCORES.score >= OLD_SCORES.score.quantile(0.8)
    OLD_SCORES.assign(prediction=np.where(is_top, "lend", "refuse")).to_csv("s.csv", index=False)
    for name, table in {"people": OLD, "new": NEW, "new_scores": NEW_SCORES}.items():
        table.to_csv(f"{name}.csv", index=False)
    for command in (
        "repair --nodes people.csv --outputs s.csv --id person --label repaid --top-share 20% "
        "--max-utility-drop 1 --model layer --out repaired.csv",
        "predict --model layer --nodes new.csv --outputs new_scores.csv --explain --out fair.csv",
    ):
        with pytest.raises(SystemExit) as ended:
            main(command.split())
        assert not ended.value.code
    cut = json.loads((tmp_path / "layer/model.json").read_text())["decision"]["threshold"]
    assert f"A score of {cut:.12g} or more" in (tmp_path / "layer/report.html").read_text("utf-8")
    for table in map(pd.read_csv, ("repaired.csv", "fair.csv")):
        assert (table.prediction == np.where(table.score >= cut, "lend", "refuse")).all()
        assert (table.prediction == "lend").mean() == pytest.approx(0.2, abs=0.05)


def test_class_probabilities_stay_probabilities_and_keep_their_shares(tmp_path):
    chances = softmax(GRADE_LOGITS, axis=1)
    people = TABLE.drop(columns=["repaid", "person"])
    result = rj.repair(
        chances[:KNOWN], people[:KNOWN], label=GRADES[:KNOWN], model=tmp_path, **LOOSE
    )
    new = people[KNOWN:].reset_index(drop=True)
    fair = rj.predict(result, new, outputs=chances[KNOWN:]).iloc[:, 1:4].to_numpy()
    assert_allclose(fair.sum(axis=1), 1)
    summary = rj.audit(fair, new, before=chances[KNOWN:]).summary
    assert summary["disagreement"] < 0.6 * summary["before"]["disagreement"]
    counts_before = np.bincount(chances[:KNOWN].argmax(axis=1))
    counts_after = np.bincount(result.outputs.argmax(axis=1))
    assert_allclose(counts_after, counts_before, atol=0.003 * KNOWN)
    table = pd.read_csv(tmp_path / "scorecard.csv")
    assert_allclose(classes_from_table(table, new, chances[KNOWN:]), fair, atol=1e-9)


def classes_from_table(table, people, given):
    """A layer's probabilities of several classes, computed from its scorecard.csv alone."""
    floored = np.maximum(given, 1e-4)
    is_cap = table.part == "odds_ratio"
    totals = np.zeros(given.shape)
    for row in table[~is_cap].to_dict("records"):
        place = int(row["class"]) - 1  # Columns without a name are numbered from 1.
        if row["part"] == "score":
            values = np.log(floored[:, place])
        else:
            values = people[row["column"]].to_numpy()
        if pd.notna(row["value"]):
            totals[:, place] += row["points"] * (values == row["value"])
        else:
            is_covered = (row["from"] <= values) & (values < row["to"])
            totals[:, place] += is_covered * (row["points"] + row["per_unit"] * values)

    moves = np.log(softmax(totals, axis=1) / floored)
    moves -= np.average(moves, axis=1, weights=floored * (1 - given), keepdims=True)
    half_log_ratio = np.log(table.points[is_cap].item()) / 2
    moves = moves.clip(-half_log_ratio, half_log_ratio)
    return softmax(np.log(given) + moves, axis=1)


def test_amounts_keep_their_r2_at_any_scale():
    amounts = 5e8 + 40 * AMOUNTS
    predicted = 5e8 + 40 * NOISY
    people = TABLE.drop(columns=["repaid", "person"])
    result = rj.repair(predicted, people, label=amounts, task="regression", max_utility_drop=1)
    summary = result.report.summary
    assert result.largest_move == pytest.approx(0.606 * np.std(amounts - predicted), rel=0.01)
    assert r2_score(amounts, result.outputs) > r2_score(amounts, predicted) - 0.015
    assert summary["utility"]["r2"] > summary["before"]["utility"]["r2"] - 0.01
    assert summary["peer_gap_ratio"] < 0.6 * summary["before"]["peer_gap_ratio"]


def test_the_probabilities_of_a_rare_class_are_not_ruined():
    rng = np.random.default_rng(2)
    features = rng.normal(size=(4000, 12))
    chances = expit(3 * features[:, 0] - 7)
    labels = rng.random(len(chances)) < chances
    chances = expit(3 * features[:, 0] - 7 + 0.5 * rng.normal(size=4000))
    result = rj.repair(chances, features, label=labels, max_utility_drop=1)
    assert result.change > 0
    assert log_loss(labels, result.outputs) < 1.2 * log_loss(labels, chances)


def test_scores_of_another_scale_are_not_squashed_together():
    result = rj.repair(600 + 50 * NOISY, TABLE, max_utility_drop=5, threshold=620, **ROLES)
    assert result.change > 0.1
    assert result.outputs.std() > 0.97 * 50 * NOISY.std()
    with pytest.raises(rj.InputError, match="on the same scale"):
        rj.predict(result, NEW, outputs=NEW_SCORES.score.to_numpy())
    alone = rj.predict(result, NEW[:1], outputs=[0.6])
    assert "far outside" in " ".join(alone.attrs["notices"])
    # The labels' log-odds rise by about 0.8 for each 50 points.
    assert result.largest_move == pytest.approx(np.log(3) * 50 / 0.8, rel=0.15)


def test_gaps_between_groups_are_held_where_a_free_layer_widens_them():
    # The model makes up for a low income in one group, which the layer would undo.
    rng = np.random.default_rng(3)
    group = np.where(rng.random(SIZE) < expit(1.75 - TABLE.income), "b", "a")
    scores = expit(NOISY + (group == "b") * 0.5)
    part = np.resize(["train", "validation"], SIZE)
    keywords = {**ROLES, "group": group, "split": part, "max_utility_drop": 3}

    def gap(scores):
        rates = pd.Series(scores >= 0.5).groupby([part, group]).mean()
        return np.ptp(rates["validation"])

    def widening(result):
        return 100 * (gap(result.outputs) - gap(scores))

    assert widening(rj.repair(scores, TABLE, max_group_widening=100, **keywords)) > 5
    bounded = rj.repair(scores, TABLE, **keywords)
    summary = bounded.report.summary
    assert widening(bounded) <= 1
    assert summary["peer_gap_ratio"] < 0.7 * summary["before"]["peer_gap_ratio"]
    assert "gap in decision rates by 'group'" in bounded.text


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"label": None}, "a `label` to hold its budget"),
        ({"max_change": 0.1}, "takes no `max_change`"),
        ({"monotone": "job=up"}, "categories, which have no order"),
        ({"monotone": "age=sideways"}, "must be up, down or none"),
        ({"monotone": "agee"}, "Did you mean 'age'"),
        ({"max_odds_ratio": 1}, "must be above 1"),
        ({"model_columns": "agee"}, "Did you mean 'age'"),
        ({"max_group_widening": 1}, "needs `group`"),
        ({"utility": "r2"}, "one of auc, accuracy, balanced-accuracy, log-loss"),
        ({"positive": "no"}, "below chance"),
        ({"label": "age"}, "pass `task='regression'`"),
        ({"label": "job", "task": "regression"}, "is no amount"),
    ],
)
def test_what_cannot_serve_a_layer_is_refused(keywords, message):
    with pytest.raises(rj.InputError, match=message):
        rj.repair(OLD_SCORES, OLD, max_utility_drop=1, **ROLES | keywords)


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (None, "pass your model's `outputs`"),
        (NEW_SCORES.assign(score=NOISY[KNOWN:]), "fitted on probabilities"),
        (NEW_SCORES.rename(columns={"score": "p_default"}), "Give them the same names"),
        (NEW_SCORES[1:], "has no row for the id"),
    ],
)
def test_other_outputs_than_the_layer_knows_are_refused(stored, outputs, message):
    with pytest.raises(rj.InputError, match=message):
        rj.predict(stored, NEW, outputs=outputs)
