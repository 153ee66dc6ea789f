"""The people stored with a `peer` classifier, among whom everybody's peers are found.

`averaging` compares any people with the stored ones, a block at a time, and gives each a weight on
the most similar. The network averages the stored logits by those weights.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from redress_jax.core.arrays import block_rows
from redress_jax.core.layout import DENSE_ABOVE
from redress_jax.files.people.ids import Ids
from redress_jax.peers.search import rank_stored
from redress_jax.peers.ties import row_hashes, shuffled_order
from redress_jax.training.scope import averaging_matrix


@dataclass(frozen=True, eq=False)
class StoredPeople:
    rows: sp.csr_array  # the features that a cosine compares, or under Jaccard the neighbours
    id_hashes: np.ndarray  # under Jaccard: who each column is. Empty under a cosine.
    count: int  # how many of the most similar are averaged
    order: np.ndarray  # a random order that settles ties: those who come first in it win
    logits: np.ndarray | None = None  # once the model is trained

    @staticmethod
    def of(ids: Ids, oracle_features: Any, adjacency: sp.csr_array, k: int) -> "StoredPeople":
        """A stored person is their own most similar, so k peers take one place more."""
        if oracle_features is None:
            rows = (adjacency != 0).astype(np.float32)
            id_hashes = _hashes(ids)
            keys = id_hashes
        else:
            rows = sp.csr_array(oracle_features, dtype=np.float32)
            id_hashes = np.zeros(0, "u8")
            keys = row_hashes(rows)
        order = shuffled_order([keys], len(ids), seed=0)
        return StoredPeople(
            rows=rows,
            id_hashes=id_hashes,
            count=min(k + 1, len(ids)),
            order=order.astype(np.int32),
        )

    def averaging(self, ids: Ids, oracle_features: Any, adjacency: sp.csr_array) -> sp.csr_array:
        """Each of these people's weights on the stored ones. Nobody's row depends on another's."""
        is_jaccard = len(self.id_hashes) > 0
        compare = self._jaccard(ids, adjacency) if is_jaccard else self._cosine(oracle_features)
        step = block_rows(max(self.rows.shape))
        indices = []
        is_similar = []
        for start in range(0, len(ids), step):
            block = slice(start, start + step)
            similarities = compare(block)
            nearest, of_nearest = rank_stored(similarities, self.order, self.count)
            indices.append(nearest)
            is_similar.append(of_nearest > 0)
        stored_count = self.rows.shape[0]
        return averaging_matrix(np.vstack(indices), np.vstack(is_similar), stored_count)

    def to_arrays(self) -> dict[str, Any]:
        return {
            "data": self.rows.data,
            "indices": self.rows.indices,
            "indptr": self.rows.indptr,
            "sizes": np.array([*self.rows.shape, self.count]),
            "id_hashes": self.id_hashes,
            "order": self.order,
            "logits": self.logits,
        }

    @staticmethod
    def from_arrays(arrays: dict[str, np.ndarray]) -> "StoredPeople":
        people, width, count = arrays["sizes"].tolist()
        parts = (arrays["data"], arrays["indices"], arrays["indptr"])
        rows = sp.csr_array(parts, shape=(people, width))
        rows.check_format()
        # A model that stores no order was trained with ties going to the earlier row.
        row_order = np.arange(people, dtype=np.int32)
        order = arrays.get("order", row_order)
        if not np.array_equal(np.sort(order), row_order):
            raise ValueError("The stored order does not list each stored person once.")
        return StoredPeople(
            rows=rows,
            id_hashes=arrays["id_hashes"],
            count=count,
            order=order,
            logits=arrays["logits"],
        )

    def _cosine(self, features: Any) -> Callable[[slice], np.ndarray]:
        """A function from a slice of the given people to their similarities to the stored ones.

        It works in float64, so that the size of the slice does not decide between near ties.
        """
        given = _unit(sp.csr_array(features, dtype=np.float32))
        stored = _unit(self.rows)
        if stored.nnz > DENSE_ABOVE * np.prod(stored.shape):
            stored = stored.toarray()

        def similarities(some: slice) -> np.ndarray:
            cosines = (stored @ given[some].toarray().T).T
            return (cosines + 1) / 2

        return similarities

    def _jaccard(self, ids: Ids, adjacency: sp.csr_array) -> Callable[[slice], np.ndarray]:
        """As `_cosine`, from neighbours, who are matched to the stored people by their ids."""
        _, given, stored = np.intersect1d(_hashes(ids), self.id_hashes, return_indices=True)
        ones = np.ones(len(given))
        shape = (len(ids), len(self.id_hashes))
        is_same_person = sp.csr_array((ones, (given, stored)), shape)
        stored_neighbours = (adjacency != 0) @ is_same_person
        degrees = np.diff(adjacency.indptr)
        stored_degrees = np.diff(self.rows.indptr)

        def similarities(some: slice) -> np.ndarray:
            shared = stored_neighbours[some] @ self.rows  # The stored graph is symmetric.
            shared = shared.toarray()
            in_either = degrees[some, None] + stored_degrees - shared
            return shared / np.maximum(in_either, 1)

        return similarities


def _hashes(ids: Ids) -> np.ndarray:
    digests = (hashlib.shake_128(text.encode()).digest(8) for text in ids.texts.to_pylist())
    return np.frombuffer(b"".join(digests), "<u8")


def _unit(rows: sp.csr_array) -> sp.csr_array:
    squares = rows.astype(np.float64).power(2)
    lengths = np.sqrt(squares.sum(axis=1))
    lengths[lengths == 0] = 1
    return sp.diags_array(1 / lengths) @ rows
