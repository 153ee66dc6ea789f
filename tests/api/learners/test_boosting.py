"""Training without edges, regression, and decisions that are stored with the model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import r2_score

import redress_jax as rj
from redress_jax.metrics.group_gaps import GroupGaps

pytestmark = pytest.mark.usefixtures("brief_training")

SIZE = 600
random = np.random.default_rng(0)
FEATURES = pd.DataFrame(random.normal(size=(SIZE, 4)), columns=["age", "pay", "debt", "tenure"])
SIGNAL = FEATURES.to_numpy() @ [1, 1.5, -1, 0.5]
REPAID = np.where(random.random(SIZE) < expit(2 * SIGNAL), "yes", "no")
LIMIT = 9000 + 800 * (SIGNAL + 0.5 * random.normal(size=SIZE))
EDGES = np.argsort(SIGNAL)[(np.arange(SIZE)[:, None] + [0, 3]) % SIZE]


@pytest.mark.parametrize("backbone", ["boosting", "scorecard", "sage"])
def test_an_applicant_scores_the_same_beside_weak_and_strong_ones(backbone, tmp_path):
    result = rj.train(FEATURES, label=REPAID, backbone=backbone, out=tmp_path)
    assert result.training["backbone"] == backbone
    assert result.report.summary["utility"]["auc"] > 0.88
    order = np.argsort(SIGNAL)
    person = order[SIZE // 2]
    for others in (order[:10], order[-10:], []):
        found = rj.predict(tmp_path, FEATURES.iloc[[*others, person]]).probability_yes.iloc[-1]
        assert found == pytest.approx(result.predictions.probability_yes[person], abs=1e-6)


def test_one_newcomer_with_an_empty_edge_file_and_a_missing_value_gets_a_score(tmp_path):
    result = rj.train(FEATURES, EDGES, label=REPAID, method="vanilla", fill="mean")
    (tmp_path / "edges.csv").write_text("source,target\n")
    found = rj.predict(result, FEATURES[:1].assign(pay=np.nan), tmp_path / "edges.csv")
    filled = rj.predict(
        result, FEATURES[:1].assign(pay=FEATURES.pay.mean()), tmp_path / "edges.csv"
    )
    assert_allclose(found.probability_yes, filled.probability_yes, rtol=1e-5)
    assert "'pay': filled 1 cell" in " ".join(found.attrs["notices"])


@pytest.mark.parametrize("edges", [None, EDGES], ids=["table", "graph"])
def test_regression_predicts_in_the_label_s_unit(edges, tmp_path):
    result = rj.train(FEATURES, edges, label=LIMIT, task="regression", threshold=9500, out=tmp_path)
    found, summary = rj.predict(tmp_path, FEATURES, edges), result.report.summary
    assert list(found.columns) == ["id", "prediction", "decision"]
    assert_allclose(found.prediction, result.predictions.prediction)
    assert (found.decision == np.where(found.prediction >= 9500, "1", "0")).all()
    assert r2_score(LIMIT, found.prediction) > 0.8 and summary["utility"]["r2"] > 0.8
    assert summary["peer_gap_ratio"] < summary["before"]["peer_gap_ratio"]
    chosen = result.trace[result.trace.chosen].utility.item()
    assert chosen >= result.trace.utility[0] - 0.01 and "R²" in result.text
    assert "Linear regression" in result.report.html


def test_amounts_are_not_taken_for_classes():
    with pytest.raises(rj.InputError, match=r"different numbers.*`task='regression'`"):
        rj.train(FEATURES, label=LIMIT.round(-1) + 0.5 * (REPAID == "yes"))


@pytest.mark.parametrize("edges", [None, EDGES], ids=["table", "graph"])
def test_a_top_share_of_a_rare_class_is_stored_as_a_threshold(edges, tmp_path):
    labels = np.where(SIGNAL + random.normal(size=SIZE) < -3.5, "fraud", "none")
    keywords = {"top_share": 0.2, "positive": "fraud", "utility": "log-loss"}
    keywords["split"] = split = np.resize(["train", "train", "validation", "test"], SIZE)
    result = rj.train(FEATURES, edges, label=labels, out=tmp_path, **keywords)
    found = rj.predict(tmp_path, FEATURES, edges)
    is_flagged = found.prediction == "fraud"
    assert is_flagged[split == "validation"].mean() == pytest.approx(0.2, abs=0.01)
    assert found.probability_fraud[is_flagged].min() >= found.probability_fraud[~is_flagged].max()
    assert is_flagged[labels == "fraud"].mean() > 3 * 0.2
    chosen = result.trace[result.trace.chosen].utility.item()
    assert result.trace.utility[0] - 0.01 <= chosen < 0


def test_a_network_passes_over_checkpoints_that_widen_a_gap(monkeypatch):
    group = np.where(FEATURES.pay > 0, "a", "b")
    free = rj.train(FEATURES, EDGES, label=REPAID, group=group, max_group_widening=100)
    assert free.training["fair_epochs"] and "On test data, the gap in decision" in free.text
    monkeypatch.setattr(GroupGaps, "widen_at_most", lambda *_: False)
    held = rj.train(FEATURES, EDGES, label=REPAID, group=group, max_group_widening=100)
    assert not held.training["fair_epochs"] and "ruled out" in held.text


def test_test_amounts_do_not_reach_the_model():
    split = np.resize(["train", "train", "train", "test"], SIZE)
    first, second = (
        rj.train(FEATURES, label=LIMIT + rise * (split == "test"), task="regression", split=split)
        for rise in (0, 5000)
    )
    pd.testing.assert_frame_equal(first.predictions, second.predictions)
