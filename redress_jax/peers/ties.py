"""The tie rule: people who tie for the last places of a list share them equally.

Identical people form one block, which is searched and listed once, however large it is. Whatever
is drawn at random is drawn along an order that comes from people's data and not from their rows,
so sorting a file changes nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.constants import golden_ratio

# Similarities that are equal on paper come out of float32 up to this far apart, and still tie.
TOLERANCE = 3e-7


class Blocks:
    """The blocks of people with equal `keys`.

    Attributes:
      members: everybody, block after block, and within a block in the given `order`.
      starts: where each block begins in `members`.
      counts: the size of each block.
      positions: each person's place in `members`.
      of: each person's block.
    """

    def __init__(self, keys: np.ndarray, order: np.ndarray) -> None:
        self.members = order[np.argsort(keys[order], kind="stable")]
        keys = keys[self.members]
        self.starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
        self.counts = np.diff(self.starts, append=len(keys))
        self.positions = inverse_permutation(self.members)
        self.of = np.repeat(np.arange(len(self.starts)), self.counts)[self.positions]

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def firsts(self) -> np.ndarray:
        """The first member of each block, who stands for all of them in a search."""
        return self.members[self.starts]


class Lists(NamedTuple):
    """Lists of a fixed length. Each field is [people, places]."""

    people: np.ndarray  # -1 past the end of a list
    closeness: np.ndarray  # 0 past the end of a list
    tie_starts: np.ndarray  # the first place that ties with this one


class Shares(NamedTuple):
    """The weights of people's peers: one entry for each person and each block on their list."""

    owner: np.ndarray  # a position among the people asked about
    block: np.ndarray
    weight: np.ndarray  # of each of the block's members. Over one list, members' weights sum to 1.


@dataclass(frozen=True, eq=False)
class Ranking:
    """Ranked lists that hold everybody who ties, as a sparse matrix between blocks.

    An entry says that the members of block `target` are on the list of each member of block
    `source`. Entries are sorted by `source`, and then closest first.
    """

    blocks: Blocks
    source: np.ndarray
    target: np.ndarray
    closeness: np.ndarray
    tolerance: float = 0.0  # within which closeness ties with that of a list's last place

    @staticmethod
    def of(
        blocks: Blocks,
        source: np.ndarray,
        target: np.ndarray,
        closeness: np.ndarray,
        tolerance: float = 0.0,
    ) -> "Ranking":
        """The ranking with these entries, which may come in any order."""
        order = np.lexsort((target, -closeness, source))
        lists_only_self = (source == target) & (blocks.counts[target] == 1)
        order = order[~lists_only_self[order]]
        return Ranking(blocks, source[order], target[order], closeness[order], tolerance)

    def cut(self, k: int) -> "Ranking":
        """The first k people of each list, and all who tie with the last of them."""
        levels = np.full(len(self.blocks), -np.inf)
        last_place = self._list_starts[self.source] + k - 1
        is_last = (self._entry_starts[:-1] <= last_place) & (last_place < self._entry_starts[1:])
        levels[self.source[is_last]] = self.closeness[is_last]
        level = levels[self.source]
        snapped = np.where(np.abs(self.closeness - level) <= self.tolerance, level, self.closeness)
        kept = snapped >= level
        return replace(
            self, source=self.source[kept], target=self.target[kept], closeness=snapped[kept]
        )

    def lengths(self, rows: np.ndarray) -> np.ndarray:
        """How many people are on the list of each of `rows`."""
        return np.diff(self._list_starts)[self.blocks.of[rows]]

    def lists(self, rows: np.ndarray, width: int) -> Lists:
        """The first `width` people on each list.

        Of a tie that does not fit, each person gets a different, evenly spread selection.
        """
        shape = (len(rows), width)
        found = Lists(np.full(shape, -1, np.int32), np.zeros(shape), np.zeros(shape, np.int32))
        found.tie_starts[:] = np.arange(width)
        owner, place = np.nonzero(np.arange(width) < self.lengths(rows)[:, None])
        own_block = self.blocks.of[rows][owner]
        own_position = self.blocks.positions[rows][owner]
        base = self._list_starts[own_block]
        # The tie that holds each place: where it begins, and how many people are in it.
        first, size = (part[self._entry_at(base + place)] for part in self._ties)
        start = first - base
        # Multiples of the golden ratio spread people's first picks evenly round the tie.
        turn = (own_position * golden_ratio % 1 * size).astype(np.intp)
        spread = (place - start) * size // np.minimum(size, width - start)
        chosen = first + (turn + spread) % size
        entry = self._entry_at(chosen)
        block = self.target[entry]
        position = self.blocks.starts[block] + chosen - self._entry_starts[entry]
        # Nobody lists themself, so their own position is passed over.
        position[(block == own_block) & (position >= own_position)] += 1
        found.people[owner, place] = self.blocks.members[position]
        found.closeness[owner, place] = self.closeness[entry]
        found.tie_starts[owner, place] = start
        return found

    def shares(self, rows: np.ndarray, k: int) -> Shares:
        """For a ranking cut at k: those who tie for the last places share them equally."""
        own = self.blocks.of[rows]
        ends = np.searchsorted(self.source, own, "right")
        entry_counts = ends - np.searchsorted(self.source, own, "left")
        owner = np.repeat(np.arange(len(rows)), entry_counts)
        entry = np.arange(len(owner)) + (ends - np.cumsum(entry_counts))[owner]

        tie_starts, tie_sizes = self._ties
        places_left = self._list_starts[self.source] + k - tie_starts
        share = np.minimum(places_left / tie_sizes, 1)
        peer_counts = np.minimum(self.lengths(rows), k)
        weight = share[entry] / peer_counts[owner]
        return Shares(owner, self.target[entry], weight)

    @cached_property
    def _entry_starts(self) -> np.ndarray:
        """With all lists laid end to end, the place at which each entry's people begin."""
        sizes = self.blocks.counts[self.target]
        sizes[self.source == self.target] -= 1
        return np.cumulative_sum(sizes, include_initial=True)

    @cached_property
    def _list_starts(self) -> np.ndarray:
        """With all lists laid end to end, the place at which each block's list begins."""
        return self._entry_starts[np.searchsorted(self.source, np.arange(len(self.blocks) + 1))]

    @cached_property
    def _ties(self) -> tuple[np.ndarray, np.ndarray]:
        """For each entry, the place at which its tie begins, and the number of people in it."""
        is_new = np.ones(len(self.source) + 1, bool)
        is_new[1:-1] = (np.diff(self.source) != 0) | (np.diff(self.closeness) != 0)
        bounds = self._entry_starts[is_new]
        tie = np.cumsum(is_new[:-1]) - 1
        return bounds[tie], np.diff(bounds)[tie]

    def _entry_at(self, places: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._entry_starts, places, "right") - 1


def row_hashes(rows: Any) -> np.ndarray:
    """64 bits for each row of a dense or sparse matrix. Equal rows get equal ones."""
    if sp.issparse(rows):
        rows = sp.csr_array(rows)
        entries = np.where(
            rows.data == 0, 0, row_hashes(np.column_stack([rows.indices, rows.data]))
        )
        totals = np.cumulative_sum(entries, include_initial=True)
        return np.diff(totals[rows.indptr])
    rows = np.asarray(rows).reshape(len(rows), -1)
    salts = _scrambled(np.arange(1, rows.shape[1] + 1, dtype=np.uint64))
    step = max(1, 2**16 // rows.shape[1])  # So many numbers stay in a core's cache.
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


def inverse_permutation(order: np.ndarray) -> np.ndarray:
    """Each person's place in `order`."""
    places = np.empty(len(order), np.intp)
    places[order] = np.arange(len(order))
    return places


def _scrambled(bits: np.ndarray) -> np.ndarray:
    """Mixes the bits in place, much as SplitMix64 does, so that each affects all the others."""
    for shift, factor in ((32, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits
