"""Working on a matrix of people by candidates without ever holding all of it."""

from collections.abc import Iterator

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
    for start, stop, first in zip(matrix.indptr[:-1], matrix.indptr[1:], firsts, strict=True):
        places = np.arange(stop - start)
        if len(places) > count:
            values = matrix.data[start:stop]
            last = np.partition(values, -count)[-count]
            places = np.flatnonzero(values >= last)
            turns = (matrix.indices[start + places] - first) % matrix.shape[1]
            order = np.lexsort((turns, -values[places]))
            places = places[order[:count]]
        kept.append(start + places)
    ends = np.cumsum([0, *map(len, kept)])
    entries = np.concatenate(kept)
    return sp.csr_array((matrix.data[entries], matrix.indices[entries], ends), matrix.shape)
