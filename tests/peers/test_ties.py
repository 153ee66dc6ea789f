"""People who tie share their places, so the order of the rows changes nothing."""

from itertools import permutations

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.special import softmax

import redress_jax as rj
import reference
from generated_people import EDGES, SIZE
from redress_jax.core import oracles
from redress_jax.core.oracles import top_peers
from redress_jax.core.search.lists import Eligibility
from redress_jax.metrics import ranking
from redress_jax.peers import search
from redress_jax.peers.index import prepare_exactly
from redress_jax.peers.search import Sampling, find_peers

random = np.random.default_rng(0)
CODES = random.integers(0, [3, 4, 5], (SIZE, 3))
ONE_HOT = np.hstack([np.eye(5)[column] for column in CODES.T])
SCORES = random.integers(0, 11, SIZE) / 10


def tied_people(seed):
    rng = np.random.default_rng(seed)
    people = pd.DataFrame(
        {
            "id": [f"p{number}" for number in range(SIZE)],
            "band": rng.choice(list("abc"), SIZE),
            "rooms": rng.integers(1, 2 + seed % 7, SIZE),
            "age": rng.choice([20, 30, 31, 55], SIZE),
            "sex": rng.choice(["f", "m"], SIZE),
            "town": rng.choice(["x", "y"], SIZE),
            "paid": rng.integers(0, 2, SIZE),
        }
    )
    scores = people.age / 100 + rng.integers(0, 4, SIZE) / 10 - 0.1 * (people.sex == "f")
    return people, scores.to_numpy().round(1), rng.integers(1, 9, SIZE) / 10


def leaves(summary):
    return dict(jax.tree.flatten_with_path(summary, lambda leaf: leaf is None)[0])


def assert_same(first, second):
    expected = {
        path: pytest.approx(leaf, rel=1e-5, abs=1e-9) if isinstance(leaf, float) else leaf
        for path, leaf in leaves(second.summary).items()
    }
    assert leaves(first.summary) == expected
    frames = (result.nodes.set_index("id").sort_index() for result in (first, second))
    pd.testing.assert_frame_equal(*frames)


@settings(max_examples=6, phases=[Phase.generate], deadline=None, derandomize=True)
@given(
    st.integers(0, 1000),
    st.sampled_from(["cosine", "distance"]),
    st.sampled_from([None, 100]),
    st.booleans(),
)
def test_any_order_of_the_rows_gives_the_same_audit(seed, oracle, sample, has_classes):
    people, after, before = tied_people(seed)
    if has_classes:
        after, before = (softmax(np.outer(each, [-3, 1, 2]), axis=1) for each in (after, before))
    options = {"id": "id", "label": "paid", "group": ["sex", "town"], "oracle": oracle}
    orders = np.arange(SIZE), np.random.default_rng(seed).permutation(SIZE)
    assert_same(
        *(
            rj.audit(after[rows], people.iloc[rows], before=before[rows], sample=sample, **options)
            for rows in orders
        )
    )


def test_nor_does_it_matter_for_a_graph_or_where_long_ties_are_sampled(monkeypatch):
    monkeypatch.setattr(search, "MAX_ENTRIES", 1)
    monkeypatch.setattr(ranking, "MAX_PLACES", 1)
    people, scores, _ = tied_people(0)
    # Everybody knows the first person, and so ties with nearly everybody else.
    pairs = np.vstack([EDGES[:100], np.column_stack([np.zeros(SIZE - 1, int), np.arange(1, SIZE)])])
    edges = pd.DataFrame(people.id.to_numpy()[pairs], columns=["source", "target"])
    first, second = (
        rj.audit(scores[rows], people.iloc[rows], id="id", edges=edges, oracle="jaccard")
        for rows in (np.arange(SIZE), np.argsort(scores))
    )
    assert_same(first, second)
    exact = reference.shared_peer_gap(scores, reference.jaccard(pairs, SIZE), 10)
    assert first.summary["peer_gap_ratio"] == pytest.approx(exact, abs=0.03)


@pytest.mark.parametrize("features", [ONE_HOT, ONE_HOT[:, :5], ONE_HOT * (CODES[:, :1] > 0)])
def test_gaps_are_means_over_everybody_who_ties(features):
    features = np.pad(features, ((0, 0), (0, 15 - features.shape[1])))
    nodes = rj.audit(SCORES, features).nodes
    weights = reference.peer_weights(reference.cosine(features), 10)
    differences, decisions = SCORES[:, None] - SCORES, SCORES >= 0.5
    for name, values in {
        "signed_gap": differences,
        "peer_gap": np.abs(differences),
        "disagreement": decisions[:, None] != decisions,
    }.items():
        np.testing.assert_allclose(nodes[name], (weights * values).sum(axis=1), atol=1e-12)


def test_ndcg_and_err_are_means_over_every_order_of_tied_outputs():
    scores, k = np.array([0.0, 0, 1, 1, 1, 2]), 3
    truth = np.random.default_rng(1).uniform(0.5, 1, (6, 6))
    nodes = rj.audit(scores, oracle=rj.matrix_oracle(truth), k=k).nodes
    for node in range(6):
        lists = [
            sorted(order, key=lambda other: abs(scores[other] - scores[node]))[:k]
            for order in permutations(set(range(6)) - {node})
        ]
        ideal = reference.dcg(truth[node, reference.top(truth, node, k)])
        ndcg = np.mean([reference.dcg(truth[node, each]) for each in lists]) / ideal
        err = np.mean([reference.err(truth[node, each]) for each in lists])
        assert (nodes.ndcg[node], nodes.err[node]) == pytest.approx((ndcg, err), rel=1e-5)


def test_a_block_of_identical_people_is_searched_and_listed_once():
    found = find_peers(rj.cosine_oracle(np.eye(12)[np.arange(24_000) % 12]), Sampling())
    assert len(found.ranking.source) == 12 and len(found.shares.owner) == 24_000
    assert (found.candidates == 1999).all()


def test_tiles_and_several_rounds_find_the_same_peers(monkeypatch):
    monkeypatch.setattr(search, "TILE", 256)
    features = np.random.default_rng(2).integers(-4, 5, (700, 4))
    found = find_peers(rj.cosine_oracle(features), Sampling())
    expected = reference.peer_weights(reference.cosine(features), 10, tolerance=3e-7)
    assert found.candidates.tolist() == np.count_nonzero(expected, axis=1).tolist()


@pytest.mark.parametrize("highest", [4, 1000])
def test_the_tree_finds_the_same_ties(monkeypatch, highest):
    monkeypatch.setattr(oracles, "tree_beats_scan", lambda *_: True)
    features = np.random.default_rng(2).integers(-highest, highest + 1, (700, 4))
    found = find_peers(rj.cosine_oracle(features), Sampling())
    expected = reference.peer_weights(reference.cosine(features), 10, tolerance=3e-7)
    assert found.candidates.tolist() == np.count_nonzero(expected, axis=1).tolist()
    assert np.take_along_axis(expected, found.drawn.people[:, :10], 1).all()


def test_the_lot_spreads_a_tied_block_and_favours_no_row():
    oracle, band = rj.cosine_oracle(np.pad(ONE_HOT[:, :5], ((0, 0), (0, 10)))), CODES[:, 0]
    drawn, similarities = map(np.asarray, prepare_exactly(oracle, 10).peers(10))
    assert (band[drawn] == band[:, None]).all() and (similarities == 1).all()
    assert all(len({node, *row}) == 11 for node, row in enumerate(drawn.tolist()))
    listed = np.bincount(drawn.ravel(), minlength=SIZE)
    # Random seats and random starts each add a variance of about 10.
    assert (listed > 0).mean() > 0.99 and listed.var() < 2 * 20 and listed.max() < SIZE / 9
    assert drawn.mean() == pytest.approx(SIZE / 2, rel=0.05)

    for rows in np.random.default_rng(0).integers(0, SIZE, (5, 8)).astype(np.int32):
        assert (top_peers(oracle, rows, 10, Eligibility()).indices == drawn[rows]).all()


@pytest.mark.parametrize(
    ("build", "levels", "effect"),
    [(rj.cosine_oracle, 2, 0), (rj.cosine_oracle, 12, 1), (rj.distance_oracle, 12, 1)],
)
def test_peer_gap_agrees_with_the_audit_on_tied_people_sorted_by_score(build, levels, effect):
    """The audit averages over all who tie, and `peer_gap` over 10 of them per person.

    So they differ by the error of that sample, which is below 0.01 for 2,000 people.
    """
    rng = np.random.default_rng(0)
    codes = rng.integers(0, levels, (2000, 3))
    scores = rng.uniform(size=2000) + effect * codes[:, 0] / levels
    rows = np.argsort(scores)
    scores, oracle = scores[rows] / 2, build(np.hstack(np.eye(12)[codes[rows].T]))
    unprepared = float(rj.peer_gap(scores, oracle))
    audited = rj.audit(scores, oracle=oracle).summary["peer_gap_ratio"]
    assert unprepared == pytest.approx(audited, abs=0.02)
    for each in (oracle, oracle.prepare()):
        for peer_gap in (rj.peer_gap, jax.jit(rj.peer_gap)):
            assert float(peer_gap(scores, each)) == pytest.approx(unprepared, rel=1e-5)


@pytest.mark.parametrize("method", ["plus", "inform"])
def test_repair_does_not_pull_a_block_towards_its_first_rows(method):
    band = np.arange(SIZE) % 3
    scores = 0.2 * band + np.random.default_rng(0).uniform(0, 0.5, SIZE)
    rows = np.argsort(-scores + 0.2 * band)  # Each block's first rows have its highest scores.
    features = np.eye(4)[band[rows]]
    moves = rj.repair(scores[rows], features, max_change=0.3, method=method).outputs - scores[rows]
    own = (scores - 0.2 * band)[rows]
    # People move towards the middle of their block, so those above it come down.
    assert (moves[own > 0.33] < 0).mean() > 0.9 and (moves[own < 0.17] > 0).mean() > 0.9
