"""The people stored with a `peer` classifier, among whom everybody's peers are found."""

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

_CSR_PARTS = ("data", "indices", "indptr")


@dataclass(frozen=True, eq=False)
class StoredPeople:
    rows: sp.csr_array  # the features that a cosine compares, or under Jaccard the neighbours
    id_hashes: np.ndarray  # under Jaccard: who each column is. Empty under a cosine.
    count: int  # how many of the most similar are averaged
    order: np.ndarray  # the lot that settles ties: those who come first in it win
    logits: np.ndarray | None = None  # once the model is trained

    @staticmethod
    def of(ids: Ids, oracle_features: Any, adjacency: sp.csr_array, k: int) -> "StoredPeople":
        """A stored person is their own most similar, so k peers take one place more."""
        if oracle_features is None:
            rows = (adjacency != 0).astype(np.float32)
            id_hashes = _hashes(ids)
        else:
            rows = sp.csr_array(oracle_features, dtype=np.float32)
            id_hashes = np.zeros(0, "u8")
        keys = id_hashes if len(id_hashes) else row_hashes(rows)
        order = shuffled_order([keys], len(ids), seed=0).astype(np.int32)
        return StoredPeople(rows, id_hashes, min(k + 1, len(ids)), order)

    def averaging(self, ids: Ids, oracle_features: Any, adjacency: sp.csr_array) -> sp.csr_array:
        """Each of these people's weights on the stored ones. Nobody's row depends on another's."""
        is_jaccard = len(self.id_hashes) > 0
        compare = self._jaccard(ids, adjacency) if is_jaccard else self._cosine(oracle_features)
        step = block_rows(max(self.rows.shape))
        indices = []
        is_similar = []
        for start in range(0, len(ids), step):
            similarities = compare(slice(start, start + step))
            nearest, of_nearest = rank_stored(similarities, self.order, self.count)
            indices.append(nearest)
            is_similar.append(of_nearest > 0)
        return averaging_matrix(np.vstack(indices), np.vstack(is_similar), self.rows.shape[0])

    def to_arrays(self) -> dict[str, Any]:
        sizes = np.array([*self.rows.shape, self.count])
        parts = {name: getattr(self.rows, name) for name in _CSR_PARTS}
        return dict(
            parts, sizes=sizes, id_hashes=self.id_hashes, order=self.order, logits=self.logits
        )

    @staticmethod
    def from_arrays(arrays: dict[str, np.ndarray]) -> "StoredPeople":
        *shape, count = arrays["sizes"].tolist()
        rows = sp.csr_array(tuple(arrays[name] for name in _CSR_PARTS), shape=tuple(shape))
        rows.check_format()
        # A model that stores no order was trained with ties going to the earlier row.
        order = arrays.get("order", np.arange(shape[0], dtype=np.int32))
        if not np.array_equal(np.sort(order), np.arange(shape[0])):
            raise ValueError("The stored order does not list each stored person once.")
        return StoredPeople(rows, arrays["id_hashes"], count, order, arrays["logits"])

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
        shape = len(ids), len(self.id_hashes)
        same = sp.csr_array((np.ones(len(given)), (given, stored)), shape)
        neighbours = (adjacency != 0) @ same
        degrees = np.diff(adjacency.indptr)
        stored_degrees = np.diff(self.rows.indptr)

        def similarities(some: slice) -> np.ndarray:
            shared = (neighbours[some] @ self.rows).toarray()  # The stored graph is symmetric.
            return shared / np.maximum(degrees[some, None] + stored_degrees - shared, 1)

        return similarities


def _hashes(ids: Ids) -> np.ndarray:
    digests = (hashlib.shake_128(text.encode()).digest(8) for text in ids.texts.to_pylist())
    return np.frombuffer(b"".join(digests), "<u8")


def _unit(rows: sp.csr_array) -> sp.csr_array:
    lengths = np.sqrt(rows.astype(np.float64).power(2).sum(axis=1))
    return sp.diags_array(1 / np.where(lengths, lengths, 1)) @ rows
