"""Outputs reach the right people, or the mismatch is refused."""

import numpy as np
import pandas as pd
import pytest

import redress_jax as rj
from generated_people import EDGES, PEOPLE, ROLES, SCORES, SIZE
from redress_jax.core.graphs import undirected

ORDER = np.random.default_rng(0).permutation(SIZE)
BY_ID = pd.Series(SCORES, PEOPLE.person.to_numpy()).iloc[ORDER]


@pytest.mark.parametrize("outputs", [BY_ID, BY_ID.to_frame("score"), BY_ID.to_dict()])
def test_ids_may_be_an_unnamed_index_or_the_keys_of_a_dict(outputs):
    result = rj.audit(outputs, PEOPLE, **ROLES)
    np.testing.assert_allclose(result.nodes.score, SCORES)
    assert "by order" not in str(result)


def test_matching_by_order_is_said_beside_the_verdict():
    assert "rows went by order" in str(rj.audit(pd.DataFrame({"score": SCORES}), PEOPLE, **ROLES))


@pytest.mark.parametrize(
    ("ids", "order"),
    [
        ("E-" + PEOPLE.person, ORDER),
        (ORDER, slice(None)),
        (1000 + np.arange(SIZE), ORDER),
        (1000 + np.arange(SIZE), slice(None)),
    ],
)
def test_a_forgotten_id_flag_is_refused(ids, order):
    people = PEOPLE.assign(person=ids)
    outputs = people[["person"]].assign(score=SCORES).iloc[order].reset_index(drop=True)
    with pytest.raises(rj.InputError, match="`id='person'`"):
        rj.audit(outputs, people, label="repaid")


def test_one_index_in_two_orders_is_lined_up():
    people = PEOPLE.set_index("person").rename_axis(None)
    np.testing.assert_allclose(rj.audit(BY_ID, people).nodes.score, SCORES)


def test_without_nodes_the_outputs_name_the_people_and_the_oracle_is_jaccard():
    edges = pd.DataFrame(PEOPLE.person.to_numpy()[EDGES], columns=["source", "target"])
    outputs = PEOPLE[["person"]].assign(score=SCORES)
    found = rj.audit(outputs, id="person", edges=edges).summary
    expected = rj.audit(SCORES, oracle=rj.jaccard_oracle(undirected(EDGES, SIZE))).summary
    assert found["peer_gap_ratio"] == pytest.approx(expected["peer_gap_ratio"], abs=1e-5)
    with pytest.raises(rj.InputError, match="GraphsTuple"):
        rj.jaccard_oracle(EDGES)


BY_NUMBER, ADJACENCY = pd.Series(SCORES[ORDER], ORDER), undirected(EDGES, SIZE)


@pytest.mark.parametrize(
    ("outputs", "graph"),
    [
        (BY_NUMBER, {"edges": EDGES}),
        (BY_NUMBER.to_dict(), {"edges": ADJACENCY}),
        (BY_NUMBER.to_dict(), {"oracle": rj.jaccard_oracle(ADJACENCY)}),
    ],
)
def test_node_numbers_in_another_order_find_their_nodes(outputs, graph):
    expected = rj.audit(SCORES, edges=EDGES).summary["peer_gap_ratio"]
    assert rj.audit(outputs, **graph).summary["peer_gap_ratio"] == pytest.approx(expected)
