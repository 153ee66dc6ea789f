"""The distance oracle, a least similarity, and what the report says about the peers."""

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import redress_jax as rj
import reference
from generated_people import FEATURES, SCORES, SIZE
from redress_jax.core.oracles import pair_similarities

random = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "age": random.integers(18, 70, SIZE).astype(float),
        "income": np.exp(random.normal(10, 1.5, SIZE)),
        "job": random.choice(["clerk", "nurse", "smith"], SIZE),
        "owner": random.integers(0, 2, SIZE),
    }
)
GAPPY = TABLE.mask(random.random(TABLE.shape) < 0.1)
RISK = expit((TABLE.age - 45) / 10 + 0.3 * random.normal(size=SIZE)).to_numpy()
EVERYONE = np.arange(SIZE)


def gower(frame, weights):
    total = 0
    for name, weight in weights.items():
        column = frame[name]
        if name == "job":
            distances = 1.0 * (column.to_numpy(object)[:, None] != column.to_numpy(object))
        else:
            unit = min(2 * np.diff(column.quantile([0.25, 0.75]))[0], column.max() - column.min())
            distances = np.minimum(np.abs(column.to_numpy()[:, None] - column.to_numpy()) / unit, 1)
        is_known = np.outer(column.notna(), column.notna())
        total += weight * np.where(is_known, distances, distances[is_known].mean())
    return 1 - total / sum(weights.values())


def matrix(oracle):
    return np.asarray(oracle.similarity(EVERYONE, EVERYONE))


@pytest.mark.parametrize(("frame", "tolerance"), [(TABLE, 1e-6), (GAPPY, 2e-3)])
def test_matches_its_definition(frame, tolerance):
    weights = {"age": 2, "income": 1, "job": 0.5, "owner": 1}
    found = matrix(rj.distance_oracle(frame, weights=weights))
    np.testing.assert_allclose(found, gower(frame, weights), atol=tolerance)
    coded = frame.assign(job=frame.job.map({"clerk": 0, "nurse": 1, "smith": 7})).to_numpy(float)
    oracle = rj.distance_oracle(coded, weights=list(weights.values()), categorical=[2])
    np.testing.assert_allclose(matrix(oracle), found, atol=1e-6)


def test_many_columns_and_single_pairs_agree_under_jit():
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(SIZE, 35)))
    oracle, expected = rj.distance_oracle(frame.to_numpy()), gower(frame, dict.fromkeys(frame, 1))
    np.testing.assert_allclose(matrix(oracle), expected, atol=1e-6)
    lists = np.random.default_rng(2).integers(0, SIZE, (SIZE, 3))
    found = jax.jit(pair_similarities)(oracle, EVERYONE, lists)
    np.testing.assert_allclose(found, expected[EVERYONE[:, None], lists], atol=1e-6)


def test_an_extreme_value_changes_nobody_elses_similarities():
    richest = TABLE.income.idxmax()
    extreme = TABLE.assign(income=TABLE.income.mask(TABLE.index == richest, 1e30))
    others = np.ix_(*[np.delete(EVERYONE, richest)] * 2)
    found, usual = (matrix(rj.distance_oracle(frame))[others] for frame in (extreme, TABLE))
    np.testing.assert_allclose(found, usual, atol=1e-6)


def test_a_column_of_mostly_zeros_still_tells_amounts_apart():
    gains = np.r_[100, 110, 5000, 9000, 9500, np.zeros(SIZE - 5)]
    found = matrix(rj.distance_oracle(np.tile(gains, (4, 1)).T))
    assert found[0, 1] > 0.99 and found[0, 3] == 0 and found[3, 4] == pytest.approx(0.9)


def test_an_audit_needs_no_fill_and_an_empty_row_is_nobodys_twin():
    frame = GAPPY.assign(name=EVERYONE)
    frame.loc[0, TABLE.columns] = np.nan
    result = rj.audit(RISK, frame, id="name", oracle="distance")
    assert "0" not in result.nodes.closest_peer.tolist()
    expected = reference.shared_peer_gap(RISK, gower(frame, dict.fromkeys(TABLE, 1)), 10)
    assert result.summary["peer_gap_ratio"] == pytest.approx(expected, abs=0.005)
    assert any("'income'" in note and "missing" in note for note in result.summary["notices"])


def test_a_matrix_may_have_missing_values_too():
    features = np.where(np.arange(SIZE * 4).reshape(SIZE, 4) == 0, np.nan, FEATURES)
    peers = rj.audit(SCORES, features, oracle="distance").person(0).peers
    assert peers.differences[0]["feature 0"][0] == "empty"


def test_cosine_on_few_columns_is_warned_of_and_distance_is_not():
    options = {"oracle_columns": "age,income"}
    by_cosine = rj.audit(RISK, TABLE, oracle="cosine", **options)
    assert "`oracle='distance'`" in " ".join(by_cosine.summary["warnings"])
    assert "cosine sees" not in str(rj.audit(RISK, TABLE, oracle="distance", **options))


def test_a_least_similarity_leaves_people_without_peers_rather_than_with_false_ones():
    result = rj.audit(SCORES, FEATURES, min_similarity=0.98)
    truth = reference.cosine(FEATURES)
    truth = np.where(truth >= 0.98, truth, 0)
    counts = np.minimum(np.count_nonzero(truth, axis=1) - 1, 10)
    assert result.nodes.peers.tolist() == counts.tolist()
    assert result.summary["nodes_without_peers"] == (counts == 0).sum() > 0
    assert result.summary["peer_gap_ratio"] == pytest.approx(reference.peer_gap(SCORES, truth, 10))
    assert "has no peers" in str(result.person(counts.argmin()))


def test_closeness_is_told_column_by_column():
    summary = rj.audit(RISK, TABLE, oracle="distance").summary
    found = {each["column"]: each for each in summary["closeness"]}
    peers = np.asarray(rj.distance_oracle(TABLE).peers(10)[0])
    age, job = TABLE.age.to_numpy(), TABLE.job.to_numpy(object)
    assert found["age"]["peers"] == np.median(np.abs(age[:, None] - age[peers]))
    assert found["age"]["random"] == pytest.approx(np.median(np.abs(age[:, None] - age)), abs=1)
    assert found["job"]["peers"] == pytest.approx((job[:, None] != job[peers]).mean(), abs=0.005)
    assert found["owner"]["random"] == pytest.approx(0.5, abs=0.03)


def test_the_checks_are_the_audits_with_another_k_and_the_other_oracle():
    summary = rj.audit(RISK, TABLE, oracle="distance").summary
    others = rj.audit(RISK, TABLE, k=20), rj.audit(RISK, TABLE, oracle="cosine")
    for check, other in zip(summary["robustness"], others, strict=True):
        assert (check["k"], check["oracle"]) == (
            other.summary["k"],
            other.summary["oracle"]["kind"],
        )
        assert check["figure"] == pytest.approx(other.summary["peer_gap_ratio"])


def test_a_verdict_that_only_one_oracle_gives_is_fragile():
    result = rj.audit(np.linalg.norm(FEATURES, axis=1), FEATURES)
    assert result.summary["findings"] == ["inconsistent", "fragile"]
    assert "But with peers chosen by distance" in str(result)


def test_it_serves_repair():
    summary = rj.repair(RISK, GAPPY, oracle="distance", min_similarity=0.8).report.summary
    assert (summary["oracle"]["kind"], summary["change"]["verdict"]) == ("distance", "fairer")


@pytest.mark.parametrize(
    ("features", "options", "message"),
    [
        (FEATURES, {"weights": [1, 2]}, "4 finite numbers"),
        (FEATURES, {"weights": [1, 1, 1, -1]}, "at least 0"),
        (FEATURES, {"weights": {"age": 1}}, "4 finite numbers"),
        (FEATURES, {"categorical": [4]}, "from 0 to 3"),
        (np.full((3, 2), np.inf), {}, "infinity"),
        (FEATURES[0], {}, "matrix"),
        (TABLE, {"weights": [1, 1, 1, 1]}, "names of columns"),
        (TABLE, {"weights": {"aeg": 1}}, "Did you mean 'age'"),
    ],
)
def test_refusals(features, options, message):
    with pytest.raises(rj.InputError, match=message):
        rj.distance_oracle(features, **options)
