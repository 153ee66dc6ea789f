import numpy as np
import pytest

import redress_jax as rj
from generated_people import FEATURES, SCORES, SIZE
from redress_jax.auditing.consistency import measure_consistency
from redress_jax.metrics import gaps
from redress_jax.metrics.predictions import Predictions
from redress_jax.peers.search import Sampling, find_peers

K = 10
random = np.random.default_rng(0)
COLUMNS = random.random((SIZE, 3)).round(1)
DECISIONS = random.integers(0, 3, SIZE)


@pytest.fixture(scope="module", params=["distinct", "twins"])
def case(request):
    """The peers of a sample, and each one's weight [audited, everybody] from the definition."""
    features = FEATURES.copy()
    if request.param == "twins":  # Half of the people are copies of twelve others.
        originals = np.random.default_rng(1).integers(0, 12, SIZE // 2)
        features[: SIZE // 2] = features[-12:][originals]
    peers = find_peers(rj.cosine_oracle(features), Sampling(K, sample=100))
    unit = features / np.linalg.norm(features, axis=1, keepdims=True)
    cosines = (unit @ unit.T).round(9)
    np.fill_diagonal(cosines, -np.inf)
    similarities = cosines[peers.rows]
    last = np.sort(similarities, axis=1)[:, [-K]]
    above = similarities > last
    tied = similarities == last
    places_left = K - above.sum(axis=1, keepdims=True)
    shared = places_left / tied.sum(axis=1, keepdims=True)
    return peers, np.where(tied, shared, above) / K


@pytest.mark.parametrize(
    "values", [SCORES, np.float32(SCORES[:, None]), COLUMNS], ids=["score", "column", "columns"]
)
def test_the_peer_gap_ratio_is_that_of_its_definition(case, values):
    peers, weights = case
    columns = np.float64(values).reshape(SIZE, -1)
    distances = np.abs(columns[peers.rows, None] - columns).sum(axis=2)
    expected = (weights * distances).sum() / (distances.sum() / (SIZE - 1))
    assert gaps.peer_gap_ratio(peers, values) == pytest.approx(expected)


@pytest.mark.parametrize("decisions", [DECISIONS, DECISIONS > 0], ids=["classes", "flags"])
def test_disagreement_is_that_of_its_definition(case, decisions):
    peers, weights = case
    differs = decisions[peers.rows, None] != decisions
    expected = (weights * differs).sum(axis=1).mean()
    assert gaps.disagreement(peers, decisions) == pytest.approx(expected)


def test_signed_gaps_are_those_of_their_definition(case):
    peers, weights = case
    found = gaps.signed_gap_by_person(peers, SCORES, None).values
    np.testing.assert_allclose(found, SCORES[peers.rows] - weights @ SCORES, atol=1e-12)


def test_training_and_the_audit_get_the_same_figures(case):
    peers, _ = case
    figures = measure_consistency(peers, Predictions(SCORES[:, None], "score")).figures
    assert gaps.peer_gap_ratio(peers, SCORES) == pytest.approx(figures["peer_gap_ratio"].value)
    assert gaps.disagreement(peers, SCORES >= 0.5) == pytest.approx(figures["disagreement"].value)


def test_constant_values_are_no_fairer_than_shuffled_ones(case):
    assert gaps.peer_gap_ratio(case[0], np.full(SIZE, 0.1)) == 1


def test_the_typical_gap_is_the_mean_over_all_pairs():
    expected = np.abs(SCORES[:, None] - SCORES).sum() / (SIZE * (SIZE - 1))
    assert gaps.typical_gap(SCORES) == pytest.approx(expected)
