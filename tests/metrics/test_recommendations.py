"""Hits@50, partner overlap and the untrained link scores, against brute force and NetworkX."""

import networkx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from redress_jax.core.graphs import undirected
from redress_jax.data.graphs import recent_activity
from redress_jax.metrics import recommendations
from redress_jax.models.peer import make_coordinates
from redress_jax.tasks import comparison
from redress_jax.tasks.classification import calibration_factor

RNG, SIZE = np.random.default_rng(0), 120
KNOWN = undirected(RNG.integers(0, SIZE, (500, 2)), SIZE)
HELD_OUT = np.array(
    [(a, b) for a, b in RNG.integers(0, SIZE, (90, 2)) if a != b and not KNOWN[a, b]]
)


def candidates(node):
    return [other for other in range(SIZE) if other != node and not KNOWN[node, other]]


@pytest.mark.parametrize("kind", ["dense", "degree_product", "allocation"])
def test_hits_is_the_chance_of_being_listed_when_ties_are_drawn_by_lot(kind, monkeypatch):
    monkeypatch.setattr(recommendations, "BLOCK_SCORES", 7 * SIZE)
    make = getattr(comparison, kind, lambda _: RNG.normal(size=(SIZE, 4)))
    embeddings = make(KNOWN)
    scores, chances = embeddings @ embeddings.T + np.zeros((SIZE, SIZE)), []
    for node, other in [*HELD_OUT, *HELD_OUT[:, ::-1]]:
        rivals, score = scores[node, candidates(node)], scores[node, other]
        chances.append(np.clip((50 - (rivals > score).sum()) / (rivals == score).sum(), 0, 1))
    assert_allclose(recommendations.hits(embeddings, HELD_OUT, KNOWN).value, np.mean(chances))


def test_resource_allocation_is_that_of_networkx():
    pairs = HELD_OUT.tolist()
    expected = networkx.resource_allocation_index(networkx.from_scipy_sparse_array(KNOWN), pairs)
    found = recommendations.link_scores(comparison.allocation(KNOWN), HELD_OUT)
    assert_allclose(found, [score for *_, score in expected])


def test_peers_with_one_embedding_share_their_partners_and_strangers_do_not():
    embeddings = np.repeat(RNG.normal(size=(SIZE // 2, 30)), 2, axis=0)
    twins = (np.arange(SIZE) ^ 1)[:, None]
    scores = embeddings @ embeddings.T
    best = [set(sorted(candidates(n), key=lambda m: -scores[n, m])[:10]) for n in range(SIZE)]
    found, by_chance = recommendations.partner_overlap(embeddings, twins, twins >= 0, KNOWN)
    # Twins tie as candidates, so the tenth place may go to either.
    assert_allclose(
        found, np.mean([len(best[n] & best[n ^ 1]) / 10 for n in range(SIZE)]), atol=0.05
    )
    assert found > 0.6 and by_chance < 0.2


def test_a_small_graph_gets_the_exact_cosines_of_its_neighbour_sets():
    spectral = make_coordinates(KNOWN, None, None, RNG.permutation(SIZE)).spectral
    linked = KNOWN.toarray()
    scaled = linked / np.sqrt(np.maximum(linked.sum(axis=1, keepdims=True), 1))
    assert_allclose(spectral @ spectral.T, scaled @ scaled.T, atol=1e-4)


def test_recent_edges_count_more_and_edges_of_one_time_alike():
    pairs, times = np.array([(0, 1), (2, 3), (4, 5), (6, 7)]), np.array([9, 1, 5, 5])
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
