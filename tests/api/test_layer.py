"""The fair layer through `repair` and `predict`."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn.metrics import log_loss, r2_score, roc_auc_score

import redress_jax as rj
from redress_jax.cli.main import main

SIZE, KNOWN = 2400, 1600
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
SCORES = pd.DataFrame({"person": TABLE.person, "score": expit(NOISY)})
OLD, NEW = TABLE[:KNOWN], TABLE[KNOWN:].drop(columns="repaid").reset_index(drop=True)
OLD_SCORES, NEW_SCORES = SCORES[:KNOWN], SCORES[KNOWN:].reset_index(drop=True)
ROLES = {"id": "person", "label": "repaid"}


@pytest.fixture(scope="module", params=["cosine", "distance"])
def fitted(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("layer")
    result = rj.repair(OLD_SCORES, OLD, model=folder, oracle=request.param, **ROLES)
    return result, folder, request.param


def test_newcomers_are_treated_more_alike_within_the_budget(fitted):
    _, folder, oracle = fitted
    fair = rj.predict(folder, NEW, outputs=NEW_SCORES)
    assert list(fair.columns) == ["person", "score", "prediction"]
    assert (fair.prediction == np.where(fair.score >= 0.5, "yes", "no")).all()
    summary = rj.audit(fair, NEW, before=NEW_SCORES, id="person", oracle=oracle).summary
    assert summary["peer_gap_ratio"] < 0.6 * summary["before"]["peer_gap_ratio"]
    assert summary["disagreement"] < 0.7 * summary["before"]["disagreement"]
    truth = TABLE.repaid[KNOWN:]
    assert roc_auc_score(truth, fair.score) > roc_auc_score(truth, NEW_SCORES.score) - 0.01


def test_the_stored_layer_repeats_the_repair(fitted):
    result, folder, _ = fitted
    for model in (result, folder):
        assert_allclose(
            rj.predict(model, OLD, outputs=OLD_SCORES).score, result.outputs, atol=1e-12
        )
    assert json.loads((folder / "model.json").read_text())["format_version"] == 2
    assert {"layer", "averaging", "logistic", "boosting"} < set(result.report.summary["trade_off"])
    assert "Averaging over peers" in (folder / "report.html").read_text(encoding="utf-8")


def test_a_result_is_the_same_alone_in_any_batch_and_in_any_order(fitted):
    result, rng = fitted[0], np.random.default_rng(1)
    whole = rj.predict(result, NEW, outputs=NEW_SCORES).score.to_numpy()
    for size in [1] * 8 + [2, 31, 33, 129, len(NEW)]:
        rows = rng.permutation(len(NEW))[:size]
        part = rj.predict(result, NEW.iloc[rows], outputs=NEW_SCORES.iloc[rng.permutation(rows)])
        assert_allclose(part.score, whole[rows], atol=1e-6, rtol=0)


def test_a_missing_value_or_a_new_category_still_gets_a_score(fitted):
    odd = NEW[:3].assign(income=[np.nan, 1, 2], job=["shop", None, "pilot"])
    found = rj.predict(fitted[0], odd, outputs=NEW_SCORES[:3])
    assert found.score.between(0, 1).all()
    for row in range(3):
        alone = rj.predict(fitted[0], odd[row : row + 1], outputs=NEW_SCORES[row : row + 1])
        assert alone.score[0] == pytest.approx(found.score[row], abs=1e-6)
    notices = " ".join(found.attrs["notices"])
    assert "'income': 1 missing value(s)" in notices and "learned for 'pilot'" in notices


def test_a_newcomer_s_dates_and_truths_are_read_as_in_fitting():
    days = pd.Series(pd.Timestamp("2021-01-01") + pd.to_timedelta(12 * TABLE.age, "D"))
    people = TABLE.assign(since=days.dt.strftime("%d/%m/%Y"), owner=TABLE.debt > 1)
    result = rj.repair(SCORES, people, oracle="distance", max_utility_drop=1, **ROLES)
    row = int(((days.dt.day <= 12) & (days.dt.day != days.dt.month)).argmax())
    alone = people[row : row + 1].astype({"owner": int})
    found = rj.predict(result, alone, outputs=SCORES[row : row + 1])
    assert found.score[0] == pytest.approx(result.outputs[row]) and not found.attrs["notices"]


def test_explain_names_peers_who_lie_the_way_that_the_score_went(fitted):
    result = fitted[0]
    found = rj.predict(result, NEW[:40], outputs=NEW_SCORES[:40], explain=True)
    assert_allclose(found.before_score, NEW_SCORES.score[:40])
    stored = dict(zip(result.model.layer.ids, result.model.layer.scores[:, 0], strict=True))
    for before, after, peers in zip(found.before_score, found.score, found.peers, strict=True):
        pulls = [(stored[peer] - before) * (after - before) for peer in peers.split("; ") if peer]
        assert (min(pulls) > 0) if abs(after - before) > 1e-9 else True
    assert (found.peers != "").mean() > 0.8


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


def test_class_probabilities_stay_probabilities():
    logits = np.outer(SIGNAL, [-1, 0, 1]) + random.normal(size=(SIZE, 3))
    labels = (np.outer(SIGNAL, [-1, 0, 1]) + random.gumbel(size=(SIZE, 3))).argmax(axis=1)
    chances, people = softmax(logits, axis=1), TABLE.drop(columns=["repaid", "person"])
    result = rj.repair(chances[:KNOWN], people[:KNOWN], label=labels[:KNOWN], max_utility_drop=1)
    new = people[KNOWN:].reset_index(drop=True)
    fair = rj.predict(result, new, outputs=chances[KNOWN:]).iloc[:, 1:4].to_numpy()
    assert_allclose(fair.sum(axis=1), 1)
    summary = rj.audit(fair, new, before=chances[KNOWN:]).summary
    assert summary["disagreement"] < 0.6 * summary["before"]["disagreement"]


def test_amounts_keep_their_r2_at_any_scale():
    amounts, predicted = 5e8 + 40 * (SIGNAL + random.normal(size=SIZE)), 5e8 + 40 * NOISY
    people = TABLE.drop(columns=["repaid", "person"])
    result = rj.repair(predicted, people, label=amounts, task="regression", max_utility_drop=1)
    summary = result.report.summary
    assert r2_score(amounts, result.outputs) > r2_score(amounts, predicted) - 0.015
    assert summary["utility"]["r2"] > summary["before"]["utility"]["r2"] - 0.01
    assert summary["peer_gap_ratio"] < 0.6 * summary["before"]["peer_gap_ratio"]


def test_the_probabilities_of_a_rare_class_are_not_ruined():
    rng = np.random.default_rng(2)
    features = rng.normal(size=(4000, 12))
    chances = expit(3 * features[:, 0] - 7)
    labels = rng.random(len(chances)) < chances
    result = rj.repair(chances, features, label=labels, max_utility_drop=1)
    assert result.change > 0
    assert log_loss(labels, result.outputs) < 1.2 * log_loss(labels, chances)


def test_scores_of_another_scale_are_not_squashed_together():
    result = rj.repair(600 + 50 * NOISY, TABLE, max_utility_drop=5, threshold=620, **ROLES)
    assert result.change > 0.1 and result.outputs.std() > 0.6 * 50 * NOISY.std()


def test_a_bound_on_widening_holds_where_the_free_layer_breaks_it():
    # The model makes up for a low income in one group, which the layer would undo.
    rng = np.random.default_rng(3)
    group = np.where(rng.random(SIZE) < expit(1.75 - TABLE.income), "b", "a")
    scores, part = expit(NOISY + (group == "b") * 0.5), np.resize(["train", "validation"], SIZE)
    keywords = {**ROLES, "group": group, "split": part, "max_utility_drop": 3}

    def widening(result):
        gaps = [
            np.ptp(pd.Series(each >= 0.5).groupby([part, group]).mean()["validation"])
            for each in (scores, result.outputs)
        ]
        return 100 * (gaps[1] - gaps[0])

    assert widening(rj.repair(scores, TABLE, **keywords)) > 5
    bounded = rj.repair(scores, TABLE, max_group_widening=2, **keywords)
    assert widening(bounded) <= 2 and bounded.change > 0
    assert "gap in favourable rates by 'group'" in bounded.text


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"label": None}, "a `label` to hold its budget"),
        ({"max_change": 0.1}, "takes no `max_change`"),
        ({"oracle": "jaccard"}, "cosine or distance"),
        ({"max_group_widening": 1}, "needs `group`"),
        ({"max_group_widening": 1, "group": np.arange(KNOWN) < 40}, "two groups with 30"),
        ({"utility": "r2"}, "one of auc, accuracy, log-loss"),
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
def test_other_outputs_than_the_layer_knows_are_refused(fitted, outputs, message):
    with pytest.raises(rj.InputError, match=message):
        rj.predict(fitted[1], NEW, outputs=outputs)
