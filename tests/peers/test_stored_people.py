"""Newcomers' peers among the people whom a model stores."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

import reference
from redress_jax.api.models.stored_people import StoredPeople
from redress_jax.peers.search import rank_stored

SIZE = 900
FEATURES = np.eye(3)[np.arange(SIZE) % 3]
NO_EDGES = sp.csr_array((SIZE, SIZE))
# Under a cosine, only the number of ids matters.
PEOPLE = StoredPeople.of(range(SIZE), FEATURES, NO_EDGES, k=10)


def peers_of(people, features):
    return people.averaging(range(len(features)), features, NO_EDGES).indices.reshape(-1, 11)


def test_ties_go_to_those_who_come_first_in_the_stored_order():
    rng = np.random.default_rng(0)
    similarities, order = rng.integers(0, 50, (70, SIZE)) / 50, np.int32(rng.permutation(SIZE))
    expected = order[np.argsort(-similarities[:, order], kind="stable")[:, :11]]
    assert (rank_stored(similarities, order, 11)[0] == expected).all()


def test_the_lot_favours_no_row_and_is_stored():
    found = peers_of(PEOPLE, FEATURES[:3])
    assert (found % 3 == np.arange(3)[:, None]).all() and abs(found.mean() / SIZE - 0.5) < 0.15
    opened = StoredPeople.from_arrays(replace(PEOPLE, logits=FEATURES).to_arrays())
    assert (peers_of(opened, FEATURES[1:2]) == found[1]).all()


def test_a_model_without_a_stored_order_keeps_the_order_of_its_rows():
    arrays = PEOPLE.to_arrays()
    del arrays["order"]
    expected = np.argsort(-reference.cosine(FEATURES)[:3], kind="stable")[:, :11]
    assert (peers_of(StoredPeople.from_arrays(arrays), FEATURES[:3]) == expected).all()
