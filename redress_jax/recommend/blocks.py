"""Working on a matrix of people by candidates without ever holding all of it."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

BLOCK_CELLS = 2**23  # A block of so many scores, with its indices, takes about 100 MB.


def row_blocks(rows: np.ndarray, width: int) -> Iterator[np.ndarray]:
    """`rows` in pieces, each small enough for a dense block with so many columns."""
    height = max(BLOCK_CELLS // max(width, 1), 1)
    for start in range(0, len(rows), height):
        yield rows[start : start + height]


def largest_entries(matrix: sp.csr_array, count: int, firsts: np.ndarray) -> sp.csr_array:
    """The `count` largest entries of each row. Ties go round from its column in `firsts`."""
    kept = []
    for row, (start, stop) in enumerate(pairwise(matrix.indptr)):
        entries = np.arange(start, stop)
        if len(entries) > count:
            entries = _largest_of_row(matrix, row, count, firsts[row])
        kept.append(entries)
    lengths = [len(entries) for entries in kept]
    starts = np.cumulative_sum(lengths, include_initial=True)
    entries = np.concatenate(kept)
    values = matrix.data[entries]
    columns = matrix.indices[entries]
    return sp.csr_array((values, columns, starts), matrix.shape)


def _largest_of_row(matrix: sp.csr_array, row: int, count: int, first: int) -> np.ndarray:
    """The positions in `matrix.data` of a row's `count` largest entries."""
    start = matrix.indptr[row]
    stop = matrix.indptr[row + 1]
    values = matrix.data[start:stop]
    last_kept = np.partition(values, -count)[-count]
    contenders = np.flatnonzero(values >= last_kept)
    columns = matrix.indices[start + contenders]
    columns_after_first = (columns - first) % matrix.shape[1]
    order = np.lexsort((columns_after_first, -values[contenders]))
    largest = contenders[order[:count]]
    return start + largest
