"""An order of people that comes from who they are, and not from their rows.

Whatever an audit draws at random, it draws along this order. So sorting a file changes nothing.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

HASHED_AT_ONCE = 2**16  # numbers, which stay in a core's cache


def row_hashes(rows: Any) -> np.ndarray:
    """64 bits for each row of a dense or sparse matrix. Equal rows get equal ones."""
    if sp.issparse(rows):
        rows = sp.csr_array(rows)
        entries = row_hashes(np.column_stack([rows.indices, rows.data])) * (rows.data != 0)
        totals = np.cumulative_sum(entries, include_initial=True)
        return np.diff(totals[rows.indptr])
    rows = np.asarray(rows).reshape(len(rows), -1)
    salts = _scrambled(np.arange(1, rows.shape[1] + 1, dtype=np.uint64))
    step = max(1, HASHED_AT_ONCE // rows.shape[1])
    hashes = np.empty(len(rows), np.uint64)
    for start in range(0, len(rows), step):
        # Adding 0 turns -0.0 into 0.0.
        bits = np.add(rows[start : start + step], 0.0, dtype=np.float64).view(np.uint64)
        hashes[start : start + step] = _scrambled(bits ^ salts).sum(axis=1)
    return hashes


def shuffled_order(keys: Sequence[np.ndarray], size: int, seed: int) -> np.ndarray:
    """Everybody, in a random order that depends on `keys` alone. The first key counts most."""
    by_keys = np.lexsort(keys[::-1]) if keys else np.arange(size)
    return by_keys[np.random.default_rng(seed).permutation(size)]


def inverted(order: np.ndarray) -> np.ndarray:
    """Each person's place in `order`."""
    places = np.empty(len(order), np.intp)
    places[order] = np.arange(len(order))
    return places


def _scrambled(bits: np.ndarray) -> np.ndarray:
    """Mixed in place, much as in SplitMix64, so that every bit reaches every other."""
    for shift, factor in ((32, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits
