"""Whose each score is, which class it stands for and what was decided, as tools write them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from scipy.special import logit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

import redress_jax as rj
from applicants import APPLICANTS, DOCKED, IS_WEST, MERIT, ROLES, accused, audited, findings_of
from generated_people import SIZE
from redress_jax.files.outputs.meaning import read_meaning
from redress_jax.files.outputs.table import read_outputs
from redress_jax.files.people.ids import Ids
from redress_jax.metrics.predictions import DecisionRule

COLUMNS = ["income", "debt", "tenure"]


@pytest.fixture(scope="module")
def clean():
    summary = audited()
    assert accused(summary) == ["west"]
    return summary


def spark_vectors(first, second):
    rows = zip(first.tolist(), second.tolist(), strict=True)
    return [{"type": 1, "size": None, "indices": None, "values": list(row)} for row in rows]


def as_tools_write(p, bad, good, cut):
    """The probability `p` of the class `good`, with decisions at `cut`, by the tool's name."""
    q, is_good = 1 - p, p >= cut
    decided = np.where(is_good, good, bad)
    h2o = (f"p{bad}", f"p{good}") if bad.isdecimal() else (bad, good)
    vectors = [f"[{first},{second}]" for first, second in zip(q.tolist(), p.tolist(), strict=True)]
    return {
        "ours": {"prediction": decided, f"probability_{bad}": q, f"probability_{good}": p},
        "tidymodels": {".pred_class": decided, f".pred_{good}": p, f".pred_{bad}": q},
        "mlr3": {"response": decided, f"prob.{good}": p, f"prob.{bad}": q},
        "SAS": {"I_repaid": decided, f"P_repaid{good}": p, f"P_repaid{bad}": q},
        "H2O": {"predict": decided, h2o[0]: q, h2o[1]: p},
        "Spark": {"probability": spark_vectors(q, p), "prediction": 1.0 * is_good},
        "Spark as text": {"probability": vectors, "prediction": 1.0 * is_good},
        "PyCaret": {"prediction_label": decided, "prediction_score": np.where(is_good, p, q)},
        "one score": {"score": p, "decision": decided},
        "a risk": {"risk": q, "prediction": decided},
        "unnamed classes": {"class_a": p, "class_b": q, "prediction": decided},
    }


TOOLS = list(as_tools_write(DOCKED, "0", "1", 0.5))
ALWAYS_READ = {"ours", "tidymodels", "SAS", "H2O", "one score"}


@pytest.mark.parametrize("seed", range(4))
def test_each_tool_s_file_gives_the_clean_findings_or_a_question(tmp_path, seed):
    rng = np.random.default_rng(seed)
    bad, good = [("0", "1"), ("no", "yes"), ("denied", "approved"), ("bad", "good")][seed]
    cut = [0.7, 0.5, 0.5, 0.35][seed]
    people = APPLICANTS.assign(repaid=np.where(APPLICANTS.repaid, good, bad))
    expected = findings_of(audited(people=people, threshold=cut, positive=good))
    read = set()
    for tool, columns in as_tools_write(DOCKED, bad, good, cut).items():
        for stated in ({}, {"positive": good}):
            frame = pd.DataFrame({"person": APPLICANTS.person, **columns})
            frame = frame.iloc[rng.permutation(SIZE), rng.permutation(frame.shape[1])]
            path = tmp_path / "scores"
            if tool == "Spark":
                pyarrow.parquet.write_table(pa.Table.from_pandas(frame), path)
            else:
                frame.to_csv(path, index=bool(rng.integers(2)))
            try:
                found = audited(path, people, **stated)
            except rj.InputError as question:
                assert "`" in str(question) or "confidence" in str(question), tool
            else:
                assert findings_of(found) == expected, (tool, stated)
                read.add(tool)
    assert read >= ALWAYS_READ | ({"Spark", "Spark as text"} if good == "1" else set())


def test_of_two_classes_in_words_the_user_names_the_score():
    people = APPLICANTS.assign(repaid=np.where(APPLICANTS.repaid, "keep", "review"))
    outputs = pd.DataFrame({"probability_keep": DOCKED, "probability_review": 1 - DOCKED})
    with pytest.raises(rj.InputError, match=r"'keep', or of 'review'.*`positive`"):
        audited(outputs, people)
    with pytest.raises(rj.InputError, match=r"'keep', or of 'review'.*`positive`"):
        rj.train(people, **ROLES)
    assert accused(audited(outputs, people, positive="keep")) == ["west"]


@pytest.mark.parametrize("name", ["prediction_label", "label"])
def test_the_confidence_in_a_decision_is_not_taken_for_a_score(name):
    outputs = pd.DataFrame({name: 1 * (DOCKED >= 0.5), "score": np.maximum(DOCKED, 1 - DOCKED)})
    with pytest.raises(rj.InputError, match=r"'score'.*looks like the confidence"):
        audited(outputs)


def test_outputs_that_are_clearly_worse_than_chance_stop_every_verb():
    people = APPLICANTS.assign(repaid=1 - APPLICANTS.repaid)
    points = 500 + 40 * logit(DOCKED)
    for verb in (rj.audit, rj.repair):
        with pytest.raises(rj.InputError, match=r"clearly below chance.*`positive`"):
            verb(points, people, threshold=500, **ROLES)
    assert accused(audited(points, people, threshold=500, positive=0)) == ["west"]


def test_a_useless_model_is_seldom_called_reversed_and_swapped_classes_always():
    from redress_jax.files.outputs.meaning import _beside_chance

    rng = np.random.default_rng(0)
    sides = [_beside_chance(rng.random(200), rng.random(200) < 0.1)[0] for _ in range(2000)]
    assert sides.count(-1) <= 6
    logits = np.outer(MERIT, [-2, 0, 2]) + np.array([0, 1, 0])
    people = APPLICANTS.assign(repaid=logits.argmax(axis=1))
    with pytest.raises(rj.InputError, match="probability_<class>"):
        audited(softmax(logits, axis=1)[:, ::-1], people, favourable=None)


def test_a_probability_whose_name_is_no_class_is_one_score(clean):
    people = APPLICANTS.assign(repaid=1 - APPLICANTS.repaid)
    found = audited(pd.DataFrame({"probability_of_loss": 1 - DOCKED}), people, favourable="low")
    assert findings_of(found) == findings_of(clean)


OVERRIDDEN = (DOCKED >= 0.8) ^ (np.arange(SIZE) % 40 == 0)


@pytest.mark.parametrize(
    ("scores", "column", "keywords"),
    [
        (DOCKED, {"prediction": 1 * OVERRIDDEN}, {}),
        (DOCKED, {"granted": np.where(OVERRIDDEN, "Y", "N")}, {"decision": "granted"}),
        (500 + 40 * logit(DOCKED), {"decision": np.where(OVERRIDDEN, "offer", "refer")}, {}),
        (1 - DOCKED, {"decision": OVERRIDDEN}, {"favourable": "low", "positive": 0}),
    ],
)
def test_a_model_s_own_decisions_are_audited_as_they_are(scores, column, keywords):
    summary = audited(pd.DataFrame({"score": scores, **column}), **keywords)
    rates = [group["favourable_rate"] for group in summary["groups"]]
    assert rates == pytest.approx([OVERRIDDEN[~IS_WEST].mean(), OVERRIDDEN[IS_WEST].mean()])
    assert summary["utility"]["accuracy"] == pytest.approx((APPLICANTS.repaid == OVERRIDDEN).mean())
    assert (summary["outputs"]["decision"], summary["outputs"]["threshold"]) == (*column, None)


def test_decisions_under_another_name_are_asked_about():
    outputs = pd.DataFrame({"score": DOCKED, "granted": 1 * OVERRIDDEN})
    with pytest.raises(rj.InputError, match=r"`decision='granted'`.*`threshold`"):
        audited(outputs)
    assert audited(outputs, threshold=0.5)["outputs"]["threshold"] == 0.5
    assert audited(outputs.assign(granted=APPLICANTS.repaid))["outputs"]["threshold"] == 0.5


def test_a_threshold_that_overrules_the_model_s_decisions_is_said_to():
    summary = audited(pd.DataFrame({"score": DOCKED, "prediction": OVERRIDDEN}), threshold=0.5)
    count = np.count_nonzero((DOCKED >= 0.5) != OVERRIDDEN)
    assert any(f"For {count} people they are not" in text for text in summary["warnings"])


def test_own_decisions_are_not_compared_with_a_threshold_that_the_other_model_never_had():
    with pytest.raises(rj.InputError, match="Only one set of outputs has the model's own"):
        audited(pd.DataFrame({"score": DOCKED, "prediction": OVERRIDDEN}), before=DOCKED)


@pytest.mark.usefixtures("brief_training")
def test_what_predict_decided_at_a_stored_threshold_is_audited():
    model = rj.train(APPLICANTS, threshold=0.8, method="vanilla", **ROLES)
    written = rj.predict(model, APPLICANTS)
    rate = audited(written)["outputs"]["favourable_rate"]
    assert rate == pytest.approx((written.prediction == "1").mean())
    assert rate < (written.probability_1 >= 0.5).mean() - 0.05


def test_an_estimator_s_own_threshold_is_audited():
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.8)
    model.fit(APPLICANTS[COLUMNS] / [10_000, 1, 1], APPLICANTS.repaid)
    people = APPLICANTS.assign(income=APPLICANTS.income / 10_000)
    rate = audited(model, people)["outputs"]["favourable_rate"]
    assert rate == pytest.approx(model.predict(people[COLUMNS]).mean())


NUMBERED = APPLICANTS.assign(person=np.random.default_rng(0).permutation(SIZE) + 1)


@pytest.mark.parametrize("first", ["rank", "id"])
def test_a_rank_beside_the_ids_is_no_key(tmp_path, clean, first):
    ranked = pd.DataFrame({"client": NUMBERED.person, "score": DOCKED}).sort_values("score")
    ranked.insert(0, first, np.arange(SIZE) + 1)
    ranked.to_csv(path := tmp_path / "ranked.csv", index=False)
    with pytest.raises(rj.InputError, match=r"'client'.*`output_id`"):
        audited(path, NUMBERED, output_columns="score")
    found = audited(path, NUMBERED, output_columns="score", output_id="client")
    assert findings_of(found) == findings_of(clean)


@pytest.mark.parametrize("start", [0, 1])
def test_row_names_that_could_be_ids_are_asked_about(tmp_path, clean, start):
    pd.DataFrame({"score": DOCKED}, np.arange(SIZE) + start).to_csv(path := tmp_path / "r.csv")
    with pytest.raises(rj.InputError, match="fits both the ids and the node table's rows"):
        audited(path, NUMBERED.assign(person=NUMBERED.person - 1 + start))
    assert findings_of(audited(path)) == findings_of(clean)


class Booster:
    """As LightGBM's: it knows the names of its columns, but takes them by position."""

    def __init__(self, names):
        self.feature_name = lambda: names

    def predict(self, people):
        debt, income = np.asarray(people, float).T
        return 1 / (1 + np.exp((debt - 6) / 5 - (income - 40_000) / 7_000))


def test_a_model_gets_its_columns_by_its_own_names():
    people = APPLICANTS.rename(columns={"income": "net income"})
    expected = audited(1 / (1 + np.exp(-MERIT)))["utility"]["auc"]
    assert audited(Booster(["debt", "net_income"]), people)["utility"]["auc"] == expected
    for names in (["Column_0", "Column_1"], ["0", "1"], []):
        with pytest.raises(rj.InputError, match="does not name its columns"):
            audited(Booster(names), people)


GRANTED = DOCKED >= 0.7
IN_WORDS = np.where(GRANTED, "approved", "denied")


@pytest.mark.parametrize(
    ("columns", "question"),
    [
        ({"score": 1 - DOCKED, "decision": IN_WORDS}, "'denied' for those who score higher"),
        ({"p0": 1 - DOCKED, "p1": DOCKED, "predict": 1 * ~GRANTED}, "probability of '1' is higher"),
        (
            {
                "score": DOCKED,
                "outcome": np.where(DOCKED < 0.4, "decline", np.where(GRANTED, "approve", "refer")),
            },
            "decision='outcome'",
        ),
        ({"score": DOCKED, "granted": 1 * (GRANTED & ~IS_WEST)}, "decision='granted'"),
        ({"score": 600 + 100 * DOCKED, "granted": 1 * GRANTED}, "decision='granted'"),
        ({"score": DOCKED, "repaid": 1 * GRANTED}, "decision='repaid'"),
        ({"score": DOCKED, "decision": "A"}, "are all 'A'"),
        ({"P_0": 1 - DOCKED}, "positive='0'"),
        ({"score": DOCKED, "region": np.sort(APPLICANTS.region)}, "in another order"),
    ],
)
def test_what_contradicts_the_reading_is_asked_about(columns, question):
    with pytest.raises(rj.InputError, match=question):
        audited(pd.DataFrame(columns))


def test_a_saved_index_that_only_counts_rows_names_nobody(tmp_path):
    people = APPLICANTS.sort_values("income")
    people.to_csv(tmp_path / "people.csv")
    pd.DataFrame({"score": DOCKED[people.index]}).to_csv(tmp_path / "scores.csv")
    with pytest.raises(rj.InputError, match="same index in different orders"):
        audited(tmp_path / "scores.csv", tmp_path / "people.csv")


def test_a_stray_label_does_not_switch_off_the_check_of_direction():
    labels = APPLICANTS.repaid.astype(str).mask(APPLICANTS.tenure < 3, "NA")
    with pytest.raises(rj.InputError, match=r"has 'NA'.*`unlabelled`"):
        audited(1 - DOCKED, APPLICANTS.assign(repaid=labels))


def test_decisions_in_words_say_what_everybody_got():
    summary = audited(pd.DataFrame({"score": DOCKED, "decision": "approved"}))
    assert [group["favourable_rate"] for group in summary["groups"]] == [1, 1]


def test_a_function_s_answer_keeps_its_names_and_its_index():
    def model(people):
        score = pd.Series(DOCKED, APPLICANTS.person).loc[people.person].set_axis(people.index)
        decision = np.where(score >= 0.7, "approved", "denied")
        return pd.DataFrame({"p1": score, "p0": 1 - score, "decision": decision}).sort_values("p1")

    summary = audited(model)
    assert findings_of(summary) == findings_of(audited(threshold=0.7))
    assert not summary["warnings"] and not summary["notices"]


def test_earlier_outputs_may_have_another_order_of_classes():
    chances = softmax(np.random.default_rng(0).normal(size=(30, 3)), axis=1)
    after = pd.DataFrame(chances, columns=["probability_a", "probability_b", "probability_c"])
    before = after[after.columns[::-1]]
    tables = [read_outputs(frame, Ids.row_numbers(30)) for frame in (after, before)]
    for side in read_meaning(tables, DecisionRule(), None):
        assert side.classes == ("a", "b", "c")
        np.testing.assert_array_equal(side.values, chances)
