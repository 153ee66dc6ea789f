"""An oracle that counts weak similarities as none, so that nobody gets false peers."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from redress_jax.core.oracles import Oracle
from redress_jax.core.sources import Source

ROUNDING = 1e-6  # A similarity that equals the floor must not round to below it.


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Floored:
    inner: Source
    floor: Array

    @property
    def size(self) -> int:
        return self.inner.size

    @property
    def has_cheap_pairs(self) -> bool:
        return self.inner.has_cheap_pairs

    def row_cost(self, width: int) -> int | None:
        return self.inner.row_cost(width)

    def block(self, rows: Array, cols: Array) -> Array:
        return self._floored(self.inner.block(rows, cols))

    def pairs(self, rows: Array, cols: Array) -> Array:
        return self._floored(self.inner.pairs(rows, cols))

    def _floored(self, similarities: Array) -> Array:
        return jnp.where(similarities < self.floor, 0, similarities)


def with_floor(oracle: Oracle, floor: float) -> Oracle:
    """The unprepared oracle whose similarities below `floor` are 0."""
    source = Floored(oracle.source, jnp.float32(floor - ROUNDING))
    return Oracle(source, oracle.nodes, origins=oracle.origins)
