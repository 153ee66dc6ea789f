"""The people stored with a `peer` classifier, among whom everybody's peers are found."""

import hashlib
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import scipy.sparse as sp

from redress_jax.core.builders import DENSE_ABOVE
from redress_jax.models.oracle_view import averaging_matrix
from redress_jax.tables.ids import Ids

BLOCK_SCORES = 2**22
_CSR_PARTS = ("data", "indices", "indptr")


@dataclass(frozen=True, eq=False)
class StoredPeople:
    rows: sp.csr_array  # the features that a cosine compares, or under Jaccard the neighbours
    id_hashes: np.ndarray  # under Jaccard: who each column is. Empty under a cosine.
    count: int  # how many of the most similar are averaged
    logits: np.ndarray | None = None  # once the model is trained

    @staticmethod
    def of(ids: Ids, oracle_features: Any, adjacency: sp.csr_array, k: int) -> "StoredPeople":
        """A stored person is their own most similar, so k peers take one place more."""
        count = min(k + 1, len(ids))
        if oracle_features is None:
            return StoredPeople((adjacency != 0).astype(np.float32), _hashes(ids), count)
        return StoredPeople(
            sp.csr_array(oracle_features, dtype=np.float32), np.zeros(0, "u8"), count
        )

    def averaging(self, ids: Ids, oracle_features: Any, adjacency: sp.csr_array) -> sp.csr_array:
        """Each of these people's weights on the stored ones. Nobody's row depends on another's."""
        if is_jaccard := bool(len(self.id_hashes)):
            ours, theirs = (adjacency != 0) @ self._same_person(ids), self.rows
            sizes = np.diff(adjacency.indptr), np.diff(self.rows.indptr)
        else:
            ours, theirs = _unit(sp.csr_array(oracle_features, dtype=np.float32)), _unit(self.rows)
        if not is_jaccard and theirs.nnz > DENSE_ABOVE * np.prod(theirs.shape):
            theirs = theirs.toarray()
        lists, counts = [], []
        step = max(1, BLOCK_SCORES // max(self.rows.shape))
        for start in range(0, ours.shape[0], step):
            block = ours[start : start + step]
            # In float64, so that the size of the block does not decide between near ties.
            if is_jaccard:
                dots = (block @ theirs).toarray()  # The stored graph is symmetric.
                scores = dots / np.maximum(
                    sizes[0][start : start + step, None] + sizes[1] - dots, 1
                )
            else:
                scores = ((theirs @ block.toarray().T).T + 1) / 2
            best, places = jax.device_get(jax.lax.top_k(np.float32(scores), self.count))
            lists.append(places)
            counts.append(best > 0)
        return averaging_matrix(np.vstack(lists), np.vstack(counts), self.rows.shape[0])

    def to_arrays(self) -> dict[str, Any]:
        sizes = np.array([*self.rows.shape, self.count])
        parts = {name: getattr(self.rows, name) for name in _CSR_PARTS}
        return {**parts, "sizes": sizes, "id_hashes": self.id_hashes, "logits": self.logits}

    @staticmethod
    def from_arrays(arrays: dict[str, np.ndarray]) -> "StoredPeople":
        *shape, count = arrays["sizes"].tolist()
        rows = sp.csr_array(tuple(arrays[name] for name in _CSR_PARTS), shape=tuple(shape))
        rows.check_format()
        return StoredPeople(rows, arrays["id_hashes"], count, arrays["logits"])

    def _same_person(self, ids: Ids) -> sp.csr_array:
        """[given, stored], with a 1 where the ids are the same."""
        _, given, stored = np.intersect1d(_hashes(ids), self.id_hashes, return_indices=True)
        return sp.csr_array((np.ones(len(given)), (given, stored)), (len(ids), len(self.id_hashes)))


def _hashes(ids: Ids) -> np.ndarray:
    digests = (hashlib.shake_128(text.encode()).digest(8) for text in ids.texts.to_pylist())
    return np.frombuffer(b"".join(digests), "<u8")


def _unit(rows: sp.csr_array) -> sp.csr_array:
    lengths = np.sqrt(rows.astype(np.float64).power(2).sum(axis=1))
    return sp.diags_array(1 / np.where(lengths, lengths, 1)) @ rows
