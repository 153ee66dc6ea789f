"""Hits@50, partner overlap and the untrained link scores, against brute force and NetworkX."""

import networkx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import redress_jax as rj
from redress_jax.auditing.consistency import measure_consistency
from redress_jax.core.graphs import undirected
from redress_jax.files.edges.graphs import recent_activity
from redress_jax.metrics import recommendations
from redress_jax.metrics.predictions import Predictions
from redress_jax.peers.search import Sampling, find_peers
from redress_jax.training import alternatives
from redress_jax.training.networks.peer import OracleFeatures
from redress_jax.training.tasks.classification import calibration_factor

RNG = np.random.default_rng(0)
SIZE = 120
KNOWN = undirected(RNG.integers(0, SIZE, (500, 2)), SIZE)
PAIRS = RNG.integers(0, SIZE, (90, 2))
HELD_OUT = np.array([(a, b) for a, b in PAIRS if a != b and not KNOWN[a, b]])


def candidates(node):
    return [other for other in range(SIZE) if other != node and not KNOWN[node, other]]


@pytest.mark.parametrize("kind", ["dense", "degree_product", "allocation"])
def test_hits_is_the_chance_of_being_listed_when_ties_are_drawn_by_lot(kind, monkeypatch):
    monkeypatch.setattr(recommendations, "BLOCK_SCORES", 7 * SIZE)
    make = getattr(alternatives, kind, lambda _: RNG.normal(size=(SIZE, 4)))
    embeddings = make(KNOWN)
    scores = embeddings @ embeddings.T + np.zeros((SIZE, SIZE))
    chances = []
    for node, other in [*HELD_OUT, *HELD_OUT[:, ::-1]]:
        rivals = scores[node, candidates(node)]
        score = scores[node, other]
        places_left = 50 - np.sum(rivals > score)
        tied = np.sum(rivals == score)
        chances.append(np.clip(places_left / tied, 0, 1))
    offers = recommendations.measure_offers(embeddings, HELD_OUT, KNOWN)
    assert_allclose(offers.hits.value, np.mean(chances))


def test_resource_allocation_is_that_of_networkx():
    pairs = HELD_OUT.tolist()
    expected = networkx.resource_allocation_index(networkx.from_scipy_sparse_array(KNOWN), pairs)
    found = recommendations.link_scores(alternatives.allocation(KNOWN), HELD_OUT)
    assert_allclose(found, [score for *_, score in expected])


def brute_force(embeddings, count):
    scores = embeddings @ embeddings.T
    lists = []
    for person in range(SIZE):
        others = np.array(candidates(person))
        best_first = np.argsort(-scores[person, others], kind="stable")
        lists.append(others[best_first[:count]].tolist())
    return lists


@pytest.mark.parametrize("count", [1, 7, 50, 500])
def test_best_partners_are_those_of_brute_force(count, monkeypatch):
    monkeypatch.setattr(recommendations, "BLOCK_SCORES", 7 * SIZE)
    embeddings = RNG.normal(size=(SIZE, 5))
    order = RNG.permutation(SIZE)
    found, scores = recommendations.best_partners(embeddings, np.arange(SIZE), KNOWN, count, order)
    assert [row[row >= 0].tolist() for row in found] == brute_force(embeddings, count)
    assert_allclose(scores[:, 0], (embeddings * embeddings[found[:, 0]]).sum(axis=1))


def test_overlaps_and_reach_are_those_of_brute_force_in_training_and_in_the_audit():
    features = RNG.normal(size=(SIZE, 6))
    embeddings = features + RNG.normal(size=(SIZE, 6)) / 3
    oracle = rj.cosine_oracle(features)
    best = list(map(set, brute_force(embeddings, 10)))
    lists = np.asarray(oracle.peers(10)[0])
    shared = np.array([[len(one & other) / 10 for other in best] for one in best])
    of_peers = np.take_along_axis(shared, lists, axis=1).mean()
    by_chance = shared[~np.eye(SIZE, dtype=bool)].mean()
    peers = recommendations.PeerLists(np.arange(SIZE), lists, lists >= 0)
    found = recommendations.measure_offers(embeddings, HELD_OUT, KNOWN, peers)
    assert_allclose(found.peer_overlap, of_peers)
    assert_allclose(found.random_overlap, by_chance)
    assert_allclose(found.breadth.reach, len(set.union(*best)) / SIZE)
    assert found.overlap_gain > 0.2
    given = Predictions(embeddings, "embedding", lead="overlap_gain", known=KNOWN)
    consistency = measure_consistency(find_peers(oracle, Sampling()), given)
    audited = consistency.figure("overlap_gain")
    assert_allclose(audited.value, of_peers - by_chance)


def test_offering_everybody_the_same_people_gains_nothing():
    lists = RNG.integers(0, SIZE, (SIZE, 10))
    peers = recommendations.PeerLists(np.arange(SIZE), lists, lists != np.arange(SIZE)[:, None])
    found = recommendations.measure_offers(RNG.random((SIZE, 1)), HELD_OUT, None, peers)
    assert found.peer_overlap > 0.95
    assert abs(found.overlap_gain) < 0.01
    assert found.breadth.reach < 0.1


def test_a_small_graph_gets_the_exact_products_of_its_weighted_neighbour_sets():
    seen = OracleFeatures(KNOWN, ids=RNG.permutation(SIZE))
    linked = KNOWN.toarray()
    roots = np.sqrt(np.maximum(linked.sum(axis=1, keepdims=True), 1))
    for coordinates, scaled in (
        (seen.coordinates, linked / roots / roots.T),
        (seen.coordinates_of_format_2(), linked / roots),
    ):
        assert_allclose(coordinates.spectral @ coordinates.spectral.T, scaled @ scaled.T, atol=1e-4)


def test_recent_edges_count_more_and_edges_of_one_time_alike():
    pairs = np.array([(0, 1), (2, 3), (4, 5), (6, 7)])
    times = np.array([9, 1, 5, 5])
    assert_allclose(recent_activity(pairs, times, 8)[::2], [1, 2**-6, 2**-2, 2**-2])


@pytest.mark.parametrize("distortion", [1e-3, 1, 40])
def test_calibration_recovers_a_known_temperature(distortion):
    logits = 2 * RNG.normal(size=(20_000, 4))
    labels = (logits + RNG.gumbel(size=logits.shape)).argmax(axis=1)
    assert_allclose(calibration_factor(distortion * logits, labels) * distortion, 1, rtol=0.03)


def test_calibration_stays_unsure_after_a_few_cases_without_a_mistake():
    logits = np.eye(2)[np.arange(18) % 2]
    chances = softmax(calibration_factor(logits, np.arange(18) % 2) * logits, axis=1)
    assert_allclose(chances.max(axis=1), 1 - 1 / 40, rtol=1e-4)
