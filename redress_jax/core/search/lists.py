"""What every search takes and gives: who may be listed, the rule for ties, and the lists."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from redress_jax.core.arrays import Scorer

ScorerAgainst = Callable[[Array], Scorer]
"""From candidates [c] to their scorer, so that work on them serves many blocks of rows."""


class TieOrder(NamedTuple):
    """The rule for ties, which have the same claim to a list's last places.

    The nodes stand in a circle, in random order. Each node goes round from its own random start,
    and of those who tie it takes the ones that it comes to first.
    """

    order: Any  # [n]: the node at each position
    positions: Any  # [n]: each node's position
    starts: Any  # [n]: the position at which each node starts


@lru_cache(maxsize=4)
def random_tie_order(size: int) -> TieOrder:
    """An order in which a node's row gives it no advantage.

    It is the same in every call, and appending nodes, such as padding, changes no earlier draw.
    """
    # Unlike `default_rng`, `RandomState` gives the same numbers in every version of NumPy.
    angles, start_angles = np.random.RandomState(3).random((size, 2)).T
    order = np.argsort(angles)
    positions = np.argsort(order)
    starts = np.searchsorted(angles[order], start_angles) % size
    return TieOrder(np.int32(order), np.int32(positions), np.int32(starts))


def ties_by_row(size: int) -> TieOrder:
    """Ties go to the earlier row, for a stored model, whose lists must not depend on the size."""
    rows = np.arange(size, dtype=np.int32)
    return TieOrder(order=rows, positions=rows, starts=np.zeros_like(rows))


class Eligibility(NamedTuple):
    """Who may rank whom: unmasked nodes of one segment, but no node itself or a copy of itself."""

    mask: Array | None = None
    segments: Array | None = None
    identities: Array | None = None  # equal for the copies of a node

    @property
    def is_everyone(self) -> bool:
        return all(part is None for part in self)

    def includes(self, rows: Array) -> Array:
        """Which of `rows` are unmasked."""
        return jnp.ones(len(rows), bool) if self.mask is None else self.mask[rows]

    def allows(self, rows: Array, cols: Array) -> Array:
        """Whether each of `rows` [b] may rank `cols` ([b, c] or [1, c])."""
        allowed = rows[:, None] != cols
        if self.mask is not None:
            allowed &= self.mask[rows][:, None] & self.mask[cols]
        if self.segments is not None:
            allowed &= self.segments[rows][:, None] == self.segments[cols]
        if self.identities is not None:
            allowed &= self.identities[rows][:, None] != self.identities[cols]
        return allowed


class Neighbors(NamedTuple):
    """Ranked lists, each field [rows, k]. Where too few may be listed, the tail is not `valid`."""

    indices: Array
    scores: Array
    valid: Array

    @staticmethod
    def of(scores: Array, indices: Array) -> "Neighbors":
        """From lists in which minus infinity marks an empty place."""
        valid = scores != -jnp.inf
        return Neighbors(jnp.where(valid, indices, 0), jnp.where(valid, scores, 0), valid)
