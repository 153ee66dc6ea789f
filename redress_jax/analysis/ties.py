"""Ranked lists in which people tie. Identical people form one block, which is listed once."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from redress_jax.analysis.order import inverted

GOLDEN_RATIO = (5**0.5 - 1) / 2  # Its multiples spread most evenly round a circle.


class Blocks:
    """People with equal `keys`. Each block's members keep their `order`."""

    def __init__(self, keys: np.ndarray, order: np.ndarray) -> None:
        self.members = order[np.argsort(keys[order], kind="stable")]
        keys = keys[self.members]
        self.starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
        self.counts = np.diff(self.starts, append=len(keys))
        self.seats = inverted(self.members)
        self.of = np.repeat(np.arange(len(self.starts)), self.counts)[self.seats]

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def firsts(self) -> np.ndarray:
        """One member of each."""
        return self.members[self.starts]


class Lists(NamedTuple):
    """Each field is [people, places]."""

    people: np.ndarray  # -1 past the end of a list
    closeness: np.ndarray  # 0 there
    tie_starts: np.ndarray  # the first place that ties with this one


class Shares(NamedTuple):
    """A row for each person and each block on their list."""

    owner: np.ndarray  # a position among the people asked about
    block: np.ndarray
    weight: np.ndarray  # of each of the block's members. Over one list, members' weights sum to 1.


@dataclass(frozen=True, eq=False)
class Ranking:
    """For some blocks, the closest blocks. Entries are sorted by `source`, then closest first."""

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
        """From entries in any order."""
        order = np.lexsort((target, -closeness, source))
        order = order[(blocks.counts[target] > (source == target))[order]]
        return Ranking(blocks, source[order], target[order], closeness[order], tolerance)

    def cut(self, k: int) -> "Ranking":
        """The first k people of each list, and all who tie with the last of them."""
        levels = np.full(len(self.blocks), -np.inf)
        last_place = self._bases[self.source] + k - 1
        is_last = (self._bounds[:-1] <= last_place) & (last_place < self._bounds[1:])
        levels[self.source[is_last]] = self.closeness[is_last]
        level = levels[self.source]
        snapped = np.where(np.abs(self.closeness - level) <= self.tolerance, level, self.closeness)
        kept = snapped >= level
        return replace(
            self, source=self.source[kept], target=self.target[kept], closeness=snapped[kept]
        )

    def lengths(self, rows: np.ndarray) -> np.ndarray:
        """How many people are on the list of each of `rows`."""
        return np.diff(self._bases)[self.blocks.of[rows]]

    def lists(self, rows: np.ndarray, width: int) -> Lists:
        """The first `width` people on each list.

        Of a tie that does not fit, each person gets a different, evenly spread selection.
        """
        shape = (len(rows), width)
        found = Lists(np.full(shape, -1, np.int32), np.zeros(shape), np.zeros(shape, np.int32))
        found.tie_starts[:] = np.arange(width)
        owner, place = np.nonzero(np.arange(width) < self.lengths(rows)[:, None])
        own_block, own_seat = self.blocks.of[rows][owner], self.blocks.seats[rows][owner]
        base = self._bases[own_block]
        first, size = (part[self._entry_at(base + place)] for part in self._ties)
        start = first - base
        turn = (own_seat * GOLDEN_RATIO % 1 * size).astype(np.intp)
        spread = (place - start) * size // np.minimum(size, width - start)
        chosen = first + (turn + spread) % size
        entry = self._entry_at(chosen)
        seat = self.blocks.starts[self.target[entry]] + chosen - self._bounds[entry]
        seat += (self.target[entry] == own_block) & (seat >= own_seat)  # Nobody lists themselves.
        values = self.blocks.members[seat], self.closeness[entry], start
        for field, value in zip(found, values, strict=True):
            field[owner, place] = value
        return found

    def shares(self, rows: np.ndarray, k: int) -> Shares:
        """For a ranking cut at k: those who tie for the last places share them equally."""
        own = self.blocks.of[rows]
        begin, end = (np.searchsorted(self.source, own, side) for side in ("left", "right"))
        owner = np.repeat(np.arange(len(rows)), end - begin)
        entry = np.arange(len(owner)) + (end - np.cumsum(end - begin))[owner]
        first, size = self._ties
        share = np.minimum((self._bases[self.source] + k - first) / size, 1)
        weight = share[entry] / np.minimum(self.lengths(rows), k)[owner]
        return Shares(owner, self.target[entry], weight)

    @cached_property
    def _bounds(self) -> np.ndarray:
        """With all lists laid end to end, the place at which each entry's people begin."""
        sizes = self.blocks.counts[self.target] - (self.source == self.target)
        return np.cumulative_sum(sizes, include_initial=True)

    @cached_property
    def _bases(self) -> np.ndarray:
        """Likewise, where each block's list begins."""
        return self._bounds[np.searchsorted(self.source, np.arange(len(self.blocks) + 1))]

    @cached_property
    def _ties(self) -> tuple[np.ndarray, np.ndarray]:
        """For each entry, the place at which its tie begins, and the number of people in it."""
        is_new = np.ones(len(self.source) + 1, bool)
        is_new[1:-1] = (np.diff(self.source) != 0) | (np.diff(self.closeness) != 0)
        bounds, tie = self._bounds[is_new], np.cumsum(is_new[:-1]) - 1
        return bounds[tie], np.diff(bounds)[tie]

    def _entry_at(self, places: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._bounds, places, "right") - 1
