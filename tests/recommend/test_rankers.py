"""The rankers, shortlists and peers, against their definitions on dense matrices."""

import networkx
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.metrics import pairwise_distances

from redress_jax.recommend import blocks, peers, rankers
from redress_jax.recommend.links import Links, split_links
from redress_jax.recommend.shortlists import highest, make_shortlists


def one_sided(size=60, features=None):
    upper = np.triu(np.random.default_rng(0).random((size, size)) < 0.12, 1)
    return Links(sp.csr_array(upper | upper.T, dtype=np.float32), features=features)


def two_sided(people, items):
    linked = np.random.default_rng(1).random((people, items)) < 0.2
    return Links(sp.csr_array(linked, dtype=np.float32), is_two_sided=True)


def all_scores(scorer, links):
    return scorer(np.arange(links.shape[0]))


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 500)


@pytest.mark.parametrize("links", [two_sided(40, 25), two_sided(25, 40), one_sided()])
def test_ease_is_a_ridge_regression_of_each_candidate_on_the_others(links):
    linked = links.pattern.toarray().astype(float)
    found = all_scores(rankers.ease(links, 5.0), links)
    for candidate in range(links.shape[1]):
        others = np.delete(linked, candidate, axis=1)
        ridge = Ridge(alpha=5.0, fit_intercept=False).fit(others, linked[:, candidate])
        assert_allclose(found[:, candidate], ridge.predict(others), atol=1e-4)


def test_beyond_its_limit_ease_scores_the_candidates_with_most_links(monkeypatch):
    monkeypatch.setattr(rankers, "MAX_SOLVED", 10)
    links = two_sided(40, 25)
    is_scored = all_scores(rankers.ease(links, 5.0), links).any(axis=0)
    degrees = links.candidate_degrees
    assert is_scored.sum() == 10
    assert degrees[is_scored].min() >= degrees[~is_scored].max()


def test_resource_allocation_is_that_of_networkx():
    links = one_sided()
    found = all_scores(rankers.allocation(links, 0), links)
    graph = networkx.from_scipy_sparse_array(links.pattern)
    for first, second, expected in networkx.resource_allocation_index(graph):
        assert found[first, second] == pytest.approx(expected, abs=1e-6)


def test_a_walk_passes_on_each_link_s_whole_resource():
    links = two_sided(40, 25)
    linked = links.pattern.toarray()
    to_people = linked.T / linked.sum(axis=0)[:, None]
    to_items = linked / np.maximum(linked.sum(axis=1), 1)[:, None]
    found = all_scores(rankers.walk(links, 1.0), links)
    assert_allclose(found, linked @ to_people @ to_items, atol=1e-5)
    assert_allclose(found.sum(axis=1), links.person_degrees, atol=1e-4)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_alike_features_is_the_cosine_of_mixed_features(container):
    features = np.random.default_rng(2).random((60, 5)) + 0.1
    links = one_sided(features=container(features))
    looped = links.pattern.toarray() + np.eye(60)
    roots = np.sqrt(looped.sum(axis=1, keepdims=True))
    unit_features = features / np.linalg.norm(features, axis=1, keepdims=True)
    mixed = looped / roots / roots.T @ unit_features
    found = all_scores(rankers.alike_features(links, 0), links)
    assert_allclose(found, 1 - pairwise_distances(mixed, metric="cosine"), atol=1e-5)


def test_shortlists_hold_the_best_new_candidates_and_score_any_pair():
    links = one_sided()
    scores = np.random.default_rng(3).normal(size=(60, 60)).astype(np.float32)
    pairs = np.array([[59, 3], [0, 0], [7, 30], [59, 2]])
    lists, found = make_shortlists(lambda people: scores[people], links, pairs)
    assert found.tolist() == scores[pairs[:, 0], pairs[:, 1]].tolist()
    linked = links.pattern.toarray()
    for person, listed in enumerate(lists.candidates):
        free = [other for other in range(60) if other != person and not linked[person, other]]
        assert listed[listed >= 0].tolist() == sorted(free, key=lambda i: -scores[person, i])


def test_ties_go_to_the_earlier_column():
    scores = np.random.default_rng(4).integers(0, 4, (20, 50)).astype(float)
    expected = np.argsort(-scores, axis=1, kind="stable")[:, :7]
    assert (highest(scores, 7)[0] == expected).all()


def test_peers_are_the_most_similar_above_the_floor():
    links = two_sided(40, 25)
    linked = links.pattern.toarray() > 0
    similarities = 1 - pairwise_distances(linked, metric="jaccard")
    np.fill_diagonal(similarities, 0)
    found = peers.find_peers(peers.jaccard(links), np.arange(40), 40, 5, floor=0.21)
    for person, listed in enumerate(found):
        best = np.sort(similarities[person])[::-1][:5]
        assert_allclose(similarities[person, listed[listed >= 0]], best[best >= 0.21])
    assert (found < 0).any()
    assert (found >= 0).any()


def test_each_person_draws_among_those_who_tie():
    alike = peers.cosine(np.ones((200, 2)))
    first = peers.find_peers(alike, np.arange(200), size=200, k=5, lot=0)
    second = peers.find_peers(alike, np.arange(200), size=200, k=5, lot=1)
    assert (first >= 0).all()
    assert np.bincount(first.ravel()).max() < 20
    assert (first == second).mean() < 0.1


@pytest.mark.parametrize("links", [two_sided(40, 25), one_sided()])
def test_a_split_loses_no_link_and_leaks_none(links):
    training, *held_out = split_links(links, np.random.default_rng(0))
    counts = training.pattern.toarray()
    for part in held_out:
        np.add.at(counts, tuple(part.linked.T), 1)
        assert not links.barred[part.unlinked[:, 0], part.unlinked[:, 1]].any()
        assert len(part.unlinked) == len(part.linked)
        assert part.is_new.all()
    assert (counts == links.pattern.toarray()).all()
