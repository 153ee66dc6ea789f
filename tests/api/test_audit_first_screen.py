"""What a reviewer reads first, and the cases that they can act on."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import redress_jax as rj
from generated_people import COLUMNS, FEATURES, PEOPLE, ROLES, SCORES, SIGNAL, SIZE


def banners(result):
    return re.findall(r'class="banner ([\w-]+)"', result.html)


def test_nobody_is_called_worse_off_on_a_guessed_direction():
    people = PEOPLE.rename(columns={"repaid": "defaulted"})
    risk, roles = (
        expit(SIGNAL + 2 * (PEOPLE.region == "north").to_numpy()),
        ROLES | {"label": "defaulted"},
    )
    asked = rj.audit(risk, people, **roles)
    summary = asked.summary
    assert summary["headline"] == "The group 'north' is scored higher than like people"
    assert summary["outputs"]["favourable"] is None and summary["findings"] == []
    assert not any(group["disadvantaged"] for group in summary["groups"])
    assert "good for a person?" in summary["warnings"][0] and banners(asked) == ["flagged-group"]
    assert "disadvantage" not in str(asked) + asked.html
    assert set(asked.nodes.decision) == set(asked.cases.decision) == {"high", "low"}
    told = rj.audit(risk, people, favourable="low", **roles).summary
    assert told["headline"] == "The group 'north' is at a disadvantage"
    with pytest.raises(rj.InputError, match="Pass `favourable='high'` or"):
        rj.train(people, favourable="words", **roles)


def test_unequal_outcomes_are_a_finding_of_their_own_though_like_people_fare_alike():
    group = np.where(FEATURES[:, 0] + np.random.default_rng(0).normal(size=SIZE) > 0, "a", "b")
    result = rj.audit(
        expit(2 * FEATURES[:, 0]), FEATURES, group=group, favourable="high", oracle_columns=range(4)
    )
    summary, (high, low) = result.summary, (np.mean(FEATURES[group == g, 0] >= 0) for g in "ab")
    assert summary["findings"] == ["adverse_impact"] and banners(result) == ["flagged-group"]
    assert [each["adverse_impact"] for each in summary["groups"]] == [False, True]
    first_screen = html.unescape(result.html).partition("</section>")[0]
    for text in (
        f"{low:.0%} of 'b' get the favourable decision, and {high:.0%} of 'a'",
        "a reason to look, and not a verdict",
        "No group was found to be at a disadvantage",
        "Are similar people treated alike?",
        "What to do next",
    ):
        assert text in first_screen
    by_chance = rj.audit(SCORES, PEOPLE, favourable="high", **ROLES)
    assert "adverse_impact" not in by_chance.summary["findings"]


def test_no_banner_is_green_while_a_finding_holds():
    scores, options = expit(FEATURES[:, 0]), {"before": SCORES, "favourable": "high"}
    options["oracle_columns"] = [0, 1]
    assert banners(rj.audit(scores, FEATURES[:, :2], **options)) == ["strong"]
    found = rj.audit(scores, FEATURES[:, :2], group=np.arange(SIZE) < 5, **options)
    assert found.summary["findings"] == ["not_comparable"]
    assert banners(found) == ["moderate"]


def test_a_gap_in_calibration_can_widen():
    rng, size = np.random.default_rng(0), 3000
    features, group = rng.normal(size=(size, 4)), np.where(rng.random(size) < 0.4, "a", "b")
    truth = expit(features[:, 0] + 0.6 * (group == "a"))
    # The repair ends a real difference between like people, so no other gap widens.
    after = np.where(group == "a", expit(features[:, 0]), truth)
    options = {"label": rng.random(size) < truth, "group": group, "favourable": "high"}
    options["oracle_columns"] = range(4)
    change = rj.audit(after, features, before=truth, sample=SIZE, **options).summary["change"]
    widened = [(gap["name"], gap["figure"]) for gap in change["widened_gaps"]]
    assert ("a", "calibration_gap") in widened and ("b", "calibration_gap") not in widened
    assert change["verdict"] != "fairer"


def test_the_cases_are_those_of_brute_force_and_the_unexplained_come_first(tmp_path):
    result = rj.audit(SCORES, PEOPLE, favourable="high", out=tmp_path, **ROLES)
    peers, is_favoured = np.asarray(rj.distance_oracle(FEATURES).peers(10)[0]), SCORES >= 0.5
    shares = np.where(is_favoured, 0, is_favoured[peers].mean(axis=1))
    cases = pd.read_csv(tmp_path / "cases.csv").fillna("")
    assert set(cases.person) == set(np.flatnonzero(shares > 0.5)) and len(cases) > 30

    def better_columns(person, peer):
        return (FEATURES[peer] - FEATURES[person]) * [1, 1, -1, 1] > 0

    order = []
    for person, rows in cases.groupby("person", sort=False):
        favoured = peers[person][is_favoured[peers[person]]]
        is_explained = better_columns(person, favoured).any(axis=1)
        assert rows.peer.tolist() == favoured[np.argsort(is_explained, kind="stable")][:3].tolist()
        order.append((is_explained.all(), -shares[person]))
    assert order == sorted(order)
    unexplained = sum(not is_explained for is_explained, _ in order)
    assert 0 < result.summary["cases_unexplained"] == unexplained < len(order)
    listed = re.findall(r"<b>person (\d+)</b>", result.people_html)
    assert list(map(int, listed)) == cases.person.unique()[:10].tolist()

    regions = PEOPLE.region.to_numpy()
    assert (cases.other_group == (regions[cases.person] != regions[cases.peer])).all()
    is_better = better_columns(cases.person, cases.peer)
    assert (cases.peer_is_better == is_better.any(axis=1)).all()
    for names, flags in zip(cases.peer_better_in, is_better, strict=True):
        assert set(filter(None, names.split("; "))) == set(np.array(COLUMNS)[flags])


def test_differences_are_as_typed_and_the_largest_comes_first():
    people = pd.DataFrame(
        {"age": [20, 30, 21.5], "city": ["Lyon", "Nice", "Nice"], "pets": 2 * [0] + [1]}
    )
    peers = rj.audit([0.1, 0.5, 0.9], people).person(0).peers.set_index("id").differences
    assert list(peers["1"].items()) == [("age", ["20.0", "30.0"]), ("city", ["Lyon", "Nice"])]
    assert list(peers["2"]) == ["pets", "city", "age"]


def test_on_law_the_declined_come_first_and_the_rates_lead(real_data):
    people = pd.read_csv(real_data / "people" / "law.csv")
    inputs = people.drop(columns=["race", "pass_bar"])
    model = LogisticRegression(max_iter=500).fit(inputs, people.pass_bar)
    options = {"label": "pass_bar", "group": "race", "threshold": 0.85, "favourable": "high"}
    result = rj.audit(model, people[:5000], **options)
    assert "adverse_impact" in result.summary["findings"] and banners(result) == ["flagged-group"]
    worst = result.nodes.set_index("id").loc[result.cases.id]
    assert (worst.decision == "unfavourable").all() and (worst.disagreement > 0.5).all()
