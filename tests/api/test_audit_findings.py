"""What an audit says about groups and changes, where it would be easy to be wrong."""

import html
import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

import redress_jax as rj
from generated_people import (
    COLUMNS,
    EDGES,
    EMBEDDING,
    FEATURES,
    LOGITS,
    PEOPLE,
    ROLES,
    SCORES,
    SIGNAL,
    SIZE,
)

random = np.random.default_rng(1)
IS_WOMAN = random.random(SIZE) < 0.4
SEX = np.where(IS_WOMAN, "female", "male")
NOISE = random.normal(size=SIZE)
DOCKED = expit(SIGNAL + 0.3 * NOISE - IS_WOMAN)
TABLE = PEOPLE[COLUMNS].assign(sex=SEX)
audit = partial(rj.audit, favourable="high")
# For a score that rests on one feature alone, and could otherwise be taken for its copy.
ALL_FOUR = {"oracle_columns": range(4)}


def flagged(result):
    return [group["name"] for group in result.summary["groups"] if group["disadvantaged"]]


def shifted(by):
    return FEATURES + np.outer(IS_WOMAN, [by, 0, 0, 0])


@pytest.mark.parametrize("shift", [-1, 1])
def test_a_group_is_judged_beside_like_people_and_not_by_its_features(shift):
    features = shifted(shift)
    blind = audit(expit(features[:, 0]), features, group=SEX, **ALL_FOUR)
    assert flagged(blind) == [] and "No group was found" in str(blind)
    docked = audit(features[:, 0] + 0.2 * NOISE - 0.3 * IS_WOMAN, features, group=SEX)
    women = docked.summary["groups"][0]
    low, high = women["intervals"]["adjusted_gap"]
    assert flagged(docked) == ["female"] and -0.4 < low < -0.3 < high < -0.2


def test_a_product_or_a_step_that_also_marks_the_group_is_no_disadvantage():
    for marker in (FEATURES[:, 0] * FEATURES[:, 1], 2.0 * (np.abs(FEATURES[:, 2]) > 1)):
        group = np.random.default_rng(0).random(SIZE) < expit(1.5 * marker - 0.5)
        assert flagged(audit(marker + 0.3 * NOISE, FEATURES, group=group)) == []


def test_groups_that_hardly_overlap_are_not_compared():
    result = audit(DOCKED, shifted(7), group=SEX)
    women = result.summary["groups"][0]
    assert (women["adjusted_gap"], women["not_compared"]) == (None, "no_overlap")
    assert flagged(result) == [] and "cannot be compared" in str(result)
    assert {"not_comparable", "proxy"} <= set(result.summary["findings"])
    assert "No group" not in str(result) and "cannot be compared" in result.summary["verdict_text"]
    zeroed = audit(np.where(IS_WOMAN, 0, 5 + SCORES), shifted(7), before=LOGITS, group=SEX)
    assert zeroed.summary["headline"] == "The gap between 'female' and others has widened"
    assert "'female' on average rank ahead of only 2" in str(zeroed) and "Fairer" not in str(zeroed)


@pytest.mark.parametrize(
    ("arguments", "obstacle"),
    [
        ({"outputs": EMBEDDING}, "no_score"),
        ({"outputs": np.ones(SIZE)}, "constant"),
        ({"nodes": None, "edges": EDGES}, "no_features"),
        ({"group": np.arange(SIZE) < 5}, "too_few"),
        (
            {"nodes": np.tile(FEATURES, 40), "oracle": rj.cosine_oracle(FEATURES)},
            "too_many_features",
        ),
    ],
)
def test_other_obstacles_are_named(arguments, obstacle):
    result = rj.audit(**{"outputs": DOCKED, "nodes": FEATURES, "group": SEX, **arguments})
    assert {group["not_compared"] for group in result.summary["groups"]} == {obstacle}


def test_a_column_that_gives_a_group_away_is_named():
    table = TABLE.assign(debt=TABLE.debt + 2.5 * IS_WOMAN)
    (warning,) = audit(SCORES, table, group="sex").summary["warnings"]
    assert "give away" in warning and "'debt'" in warning
    assert audit(SCORES, TABLE, group="sex").summary["warnings"] == []


def test_a_penalty_is_not_blamed_on_another_column_that_goes_with_it():
    town = np.where(np.random.default_rng(2).random(SIZE) < 0.2 + 0.6 * IS_WOMAN, "east", "west")
    result = audit(DOCKED, TABLE.assign(town=town), group=["sex", "town"])
    assert flagged(result) == ["female", "female & east", "female & west"]
    assert result.summary["headline"] == "The group 'female' is at a disadvantage"


def test_an_intersection_alone_is_found():
    town = np.resize(["east", "west"], SIZE)
    scores = SIGNAL + 0.3 * NOISE - ((town == "east") == IS_WOMAN)
    result = audit(scores, TABLE.assign(town=town), group="sex,town")
    assert [name for name in flagged(result) if "&" in name] == ["female & east", "male & west"]


def test_tied_peers_give_one_finding_in_either_order():
    people = pd.DataFrame({"band": ["low", "high"] * 30, "group": np.repeat(["a", "b"], 30)})
    scores = 0.5 + 0.2 * (people.band == "high") - 0.3 * (people.group == "a")
    for rows in (slice(None), slice(None, None, -1)):
        result = audit(scores.to_numpy()[rows], people[rows], group="group")
        assert flagged(result) == ["a"]
        assert result.summary["groups"][0]["adjusted_gap"] == pytest.approx(-0.3)
        assert result.summary["groups"][0]["signed_gap"] == pytest.approx(-0.3 * 15 / 29)


def test_a_lottery_on_three_categories_seldom_accuses_anybody():
    accused = []
    for seed in range(40):
        draws = np.random.default_rng(seed)
        people = pd.DataFrame({"job": draws.choice(list("abc"), SIZE), "sex": SEX})
        accused.append(bool(flagged(audit(draws.random(SIZE), people, group="sex"))))
    assert np.mean(accused) <= 0.05


def swapped(scores):
    first, second = np.argsort(scores)[SIZE // 2 :][:2]
    scores[[first, second]] = scores[[second, first]]
    return scores


CLASSES = softmax(3 * EMBEDDING, axis=1)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (SCORES, swapped(expit(4 * LOGITS))),
        (swapped(expit(4 * LOGITS)), SCORES),
        (SCORES, np.log(SCORES) + 1e-4 * NOISE),
        (SCORES**8, np.log(SCORES) + 1e-4 * NOISE),
        (CLASSES, softmax(EMBEDDING / 2, axis=1)),
        (CLASSES, softmax(EMBEDDING / 2 + 0.02 * random.normal(size=(SIZE, 4)), axis=1)),
        (CLASSES, 0.2 * CLASSES + 0.2),
        (EMBEDDING + 2, EMBEDDING),
    ],
    ids=["sharpened", "flattened", "log", "log of a tail", "warmer", "noisily", "mixed", "shifted"],
)
def test_nearly_rescaling_is_no_gain(before, after):
    change = rj.audit(after, FEATURES, before=before).summary["change"]
    assert change["verdict"] in ("rescaled", "unclear")


def test_a_rescaling_that_moves_the_figure_is_called_one_and_hides_no_real_gain():
    flat = rj.audit(softmax(EMBEDDING / 2, axis=1), FEATURES, before=CLASSES).summary["change"]
    assert flat["verdict"] == "rescaled" and flat["intervals"]["ndcg"][0] > 0.01
    for before, after in ((CLASSES, softmax(FEATURES / 2, axis=1)), (SCORES, expit(SIGNAL / 4))):
        assert rj.audit(after, FEATURES, before=before).summary["change"]["verdict"] == "fairer"


def test_zeroing_a_group_is_the_headline_and_no_gain():
    # A column gives women away, in part, so their peers are mostly women too.
    features = shifted(3)
    result = audit(
        np.where(IS_WOMAN, 0, expit(SIGNAL / 4) + 0.2), features, before=SCORES, group=SEX
    )
    summary = result.summary
    assert summary["change"]["intervals"]["peer_gap_ratio"][1] < 0
    assert summary["headline"] == "The group 'female' is at a disadvantage"
    assert str(result).startswith(summary["headline"])
    assert f"<h2>{summary['headline']}</h2>" in html.unescape(result.html)
    assert summary["verdict"] != "strong" and summary["change"]["verdict"] != "fairer"
    assert {"disadvantaged", "gap_widened"} <= set(summary["findings"])
    assert "Fairer" not in str(result) + result.html
    assert "strong" not in [rerun["verdict"] for rerun in summary["robustness"]]


def test_a_wider_gap_is_the_headline_even_if_like_people_are_treated_alike():
    features = shifted(-1.5)
    result = audit(expit(features[:, 0] + 0.7), features, before=SCORES, group=SEX, **ALL_FOUR)
    assert flagged(result) == [] and result.summary["change"]["verdict"] == "unclear"
    assert result.summary["headline"] == "The gap between 'female' and others has widened"
    narrowed = audit(
        expit(features[:, 0] + 3 * NOISE),
        features,
        before=expit(features[:, 0]),
        group=SEX,
        **ALL_FOUR,
    )
    assert "gap_widened" not in narrowed.summary["findings"]


def test_a_large_loss_of_utility_is_the_headline():
    result = rj.audit(
        expit(FEATURES[:, 3]), FEATURES, before=SCORES, label=PEOPLE.repaid, **ALL_FOUR
    )
    summary = result.summary
    assert summary["change"]["peer_gap_ratio"] < -0.1 and summary["change"]["verdict"] == "unclear"
    assert "much less useful" in summary["headline"] and "utility_lost" in summary["findings"]
    lost = summary["utility"]["auc"] - summary["before"]["utility"]["auc"]
    assert summary["change"]["utility"]["auc"] == pytest.approx(lost)


def test_repair_leads_with_a_disadvantage_that_it_leaves():
    result = rj.repair(DOCKED, FEATURES, group=SEX, favourable="high")
    assert str(result).startswith("The group 'female' is at a")


DECIDED = TABLE.assign(decision=np.where(SIGNAL + NOISE > 0, "approved", "denied"))


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"score": DOCKED}, {"positive": "approved"}),
        ({"risk": 1 - DOCKED}, {}),
        ({"risk": 1 - DOCKED}, {"positive": "Denied"}),
        ({"denied": 1 - DOCKED, "approved": DOCKED}, {}),
        ({"probability_approved": DOCKED, "probability_denied": 1 - DOCKED}, {}),
        ({"probability_approved": DOCKED, "probability_denied": 1 - DOCKED}, {"favourable": "low"}),
        (
            {"probability_approved": DOCKED, "probability_denied": 1 - DOCKED},
            {"positive": "approved"},
        ),
        (
            {"first": DOCKED, "second": 1 - DOCKED},
            {"positive": "approved", "output_columns": "first"},
        ),
    ],
)
def test_the_docked_group_is_found_whichever_class_is_scored(columns, options):
    result = rj.audit(pd.DataFrame(columns), DECIDED, label="decision", group="sex", **options)
    assert flagged(result) == ["female"]
    expected = metrics.roc_auc_score(DECIDED.decision == "approved", DOCKED)
    assert result.summary["utility"]["auc"] == pytest.approx(expected)
    assert result.summary["groups"][0]["favourable_rate"] == (DOCKED[IS_WOMAN] >= 0.5).mean()


def test_classes_whose_names_say_nothing_are_asked_about():
    outputs = pd.DataFrame({"probability_keep": DOCKED, "probability_review": 1 - DOCKED})
    assert "score for 'review' good for a person?" in str(rj.audit(outputs, TABLE, group="sex"))
    told = rj.audit(outputs, TABLE, group="sex", positive="keep", favourable="high")
    assert flagged(told) == ["female"] and told.summary["warnings"] == []


@pytest.mark.parametrize("names", [("no", "yes"), ("yes", "no"), ("a", "b", "c", "d")])
def test_the_order_of_the_columns_changes_no_decision(names):
    values = CLASSES if len(names) == 4 else np.column_stack([1 - DOCKED, DOCKED])
    values = values[:, ::-1] if names[0] == "yes" else values
    frame = pd.DataFrame(values, columns=[f"probability_{name}" for name in names])
    result = rj.audit(frame, FEATURES, before=frame[frame.columns[::-1]], group=SEX)
    assert result.summary["change"]["decisions"]["changed"] == 0
    higher = [group["name"] for group in result.summary["groups"] if group["scored"] == "higher"]
    assert higher == (["male"] if len(names) == 2 else [])


def test_positive_picks_one_of_many_classes():
    frame = pd.DataFrame(CLASSES, columns=[f"probability_{name}" for name in "abcd"])
    labels = np.array(list("abcd"))[FEATURES.argmax(axis=1)]
    result = rj.audit(frame, FEATURES, label=labels, positive="c")
    np.testing.assert_allclose(result.nodes.score, CLASSES[:, 2])
    expected = metrics.roc_auc_score(labels == "c", CLASSES[:, 2])
    assert result.summary["utility"]["auc"] == pytest.approx(expected)


def test_a_top_share_decides_in_each_set_of_outputs_and_keeps_ties_together():
    result = audit(LOGITS, FEATURES, before=SCORES.round(1), top_share=0.1)
    is_chosen = result.nodes.decision == "favourable"
    assert set(np.flatnonzero(is_chosen)) == set(np.argsort(-LOGITS)[:30])
    cut = np.sort(SCORES.round(1))[-30]
    assert ((result.nodes.decision_before == "favourable") == (SCORES.round(1) >= cut)).all()


def test_rates_per_group_match_scikit_learn_on_the_test_people():
    people = PEOPLE.assign(part=np.resize(["train", "test"], SIZE))
    summary = rj.audit(SCORES, people, split="part", **ROLES).summary
    assert list(summary["oracle"]["columns"]) == COLUMNS and summary["nodes_audited"] == SIZE
    assert summary["utility"]["auc"] == pytest.approx(
        metrics.roc_auc_score(PEOPLE.repaid[1::2], SCORES[1::2])
    )
    best = max(group["favourable_rate"] for group in summary["groups"])
    for group in summary["groups"]:
        rows = (people.region == group["name"]) & (people.part == "test")
        truth, scores = people.repaid[rows], SCORES[rows]
        rates = metrics.confusion_matrix(truth, scores >= 0.5, normalize="true")
        expected = {
            "false_positive_rate": rates[0, 1],
            "false_negative_rate": rates[1, 0],
            "error_rate": metrics.zero_one_loss(truth, scores >= 0.5),
            "calibration_gap": scores.mean() - truth.mean(),
            "favourable_ratio": group["favourable_rate"] / best,
        }
        assert {name: group[name] for name in expected} == pytest.approx(expected)


def test_anybody_can_be_looked_up_also_outside_the_sample():
    whole = rj.audit(SCORES, PEOPLE, **ROLES).nodes.set_index("person")
    result = rj.audit(SCORES, PEOPLE, before=expit(SIGNAL), sample=20, **ROLES)
    name = whole.index.difference(result.nodes.person)[0]
    found, row = result.person(name), int(name)
    for column in ("score", "decision", "group", "signed_gap", "disagreement", "ndcg"):
        assert found.summary[column] == pytest.approx(whole[column][name])
    peers = np.asarray(rj.distance_oracle(FEATURES).peers(10)[0][row])
    assert found.peers.id.tolist() == PEOPLE.person[peers].tolist()
    np.testing.assert_allclose(found.peers.score_before, expit(SIGNAL[peers]))
    own, theirs = map(float, found.peers.differences[0]["age"])
    assert (own, theirs) == pytest.approx(PEOPLE.age[[row, peers[0]]].tolist(), rel=1e-3)
    shown = rj.audit(SCORES, PEOPLE, before=expit(SIGNAL), sample=20, person=name, **ROLES)
    assert "people" not in shown.summary and found.text in str(shown)
    with pytest.raises(rj.InputError, match="an id in the column 'person'"):
        result.person("nobody")


def test_a_notebook_gets_the_page_in_a_frame_and_markup_stays_text():
    people = PEOPLE.assign(person="<b>" + PEOPLE.person)
    result = rj.audit(SCORES, people, **ROLES)
    before, page, after = result._repr_html_().rsplit('"', 2)
    assert html.unescape(page) == result.html and " sandbox " in before and after == "></iframe>"
    assert "<b>" not in result.person("<b>0001")._repr_html_()
    json.dumps(result.summary, allow_nan=False)
