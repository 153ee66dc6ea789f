"""Where an oracle's similarities come from. Each source is a pytree that never needs n x n."""

from dataclasses import dataclass
from typing import Protocol

import jax
import jax.numpy as jnp
from jax import Array

from redress_jax.core.arrays import full_dot, map_rows
from redress_jax.core.sparse import SparseRows

# From this many nodes on, walking two steps from a node beats a product with the whole graph.
WALK_FROM = 50_000


class Source(Protocol):
    @property
    def size(self) -> int:
        """The number of nodes."""

    @property
    def has_cheap_pairs(self) -> bool:
        """Whether `pairs` is quick enough that a stored matrix would gain little."""

    def row_cost(self, width: int) -> int | None:
        """Numbers held per row of a block `width` wide, if that block computes whole rows."""

    def block(self, rows: Array, cols: Array) -> Array:
        """Similarities of `rows` [b] to all `cols` [c]."""

    def pairs(self, rows: Array, cols: Array) -> Array:
        """Similarities of `rows` [b] to their own `cols` [b, k]."""


def _from_cosine(cosine: Array) -> Array:
    return jnp.clip((cosine + 1) / 2, 0, 1)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class DenseMatrix:
    matrix: Array
    has_cheap_pairs = True

    @property
    def size(self) -> int:
        return self.matrix.shape[-1]

    def row_cost(self, width: int) -> int | None:
        return None

    def block(self, rows: Array, cols: Array) -> Array:
        return self.pairs(rows, cols[None, :])

    def pairs(self, rows: Array, cols: Array) -> Array:
        return self.matrix[rows[:, None], cols]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class DenseCosine:
    unit: Array  # [n, f] features, each of length 1 or 0

    @property
    def size(self) -> int:
        return self.unit.shape[-2]

    @property
    def has_cheap_pairs(self) -> bool:
        return self.unit.shape[-1] <= 128

    def row_cost(self, width: int) -> int | None:
        return None

    def block(self, rows: Array, cols: Array) -> Array:
        return _from_cosine(full_dot(self.unit[rows], self.unit[cols]))

    def pairs(self, rows: Array, cols: Array) -> Array:
        def cosines(rows: Array, cols: Array) -> Array:
            return jnp.einsum("bf,bkf->bk", self.unit[rows], self.unit[cols], precision="highest")

        row_size = 16 * cols.shape[1] * self.unit.shape[1]
        return _from_cosine(map_rows(cosines, row_size, rows, cols))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class FactoredCosine(DenseCosine):
    """Cosine of dense features that are a product of sparse factors, as propagated ones are.

    Multiplying through the factors takes far fewer operations than one dense product.
    """

    factors: tuple[SparseRows, ...]  # their product is `unit`

    def row_cost(self, width: int) -> int | None:
        return max(len(factor.owner) for factor in self.factors)

    def block(self, rows: Array, cols: Array) -> Array:
        product = self.unit[rows].T
        for factor in reversed(self.factors):
            product = factor @ product
        return _from_cosine(product[cols].T)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SparseMatrix:
    rows: SparseRows
    has_cheap_pairs = True

    @property
    def size(self) -> int:
        return self.rows.shape[0]

    def row_cost(self, width: int) -> int | None:
        return None if self._is_narrow(width) else self.size

    def block(self, rows: Array, cols: Array) -> Array:
        if self._is_narrow(len(cols)):
            return self.pairs(rows, jnp.broadcast_to(cols, (len(rows), len(cols))))
        return self._wide_block(rows, cols)

    def pairs(self, rows: Array, cols: Array) -> Array:
        return self.rows.lookup(jnp.broadcast_to(rows[:, None], cols.shape), cols)

    def _is_narrow(self, width: int) -> bool:
        """Whether so few columns are wanted that single pairs beat whole rows."""
        return 100 * width < self.size

    def _wide_block(self, rows: Array, cols: Array) -> Array:
        return self.rows.dense_rows(rows)[:, cols]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SparseCosine(SparseMatrix):
    """Cosine of sparse `rows`, each of length 1 or 0."""

    has_cheap_pairs = False

    def row_cost(self, width: int) -> int | None:
        return None if self._is_narrow(width) else max(*self.rows.shape, len(self.rows.owner))

    def pairs(self, rows: Array, cols: Array) -> Array:
        return self._from_dots(self.rows.row_dots(rows, cols), rows[:, None], cols)

    def _wide_block(self, rows: Array, cols: Array) -> Array:
        return self._from_dots(self.rows.dots_with_all(rows)[cols].T, rows[:, None], cols[None, :])

    def _from_dots(self, dots: Array, rows: Array, cols: Array) -> Array:
        return _from_cosine(dots)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Jaccard(SparseCosine):
    """Jaccard similarity of 0/1 `rows`, whose inner products count shared neighbours."""

    degrees: Array

    def row_cost(self, width: int) -> int | None:
        cost = super().row_cost(width)
        return self.size if cost and self.size >= WALK_FROM else cost

    def _wide_block(self, rows: Array, cols: Array) -> Array:
        if self.size < WALK_FROM:
            return super()._wide_block(rows, cols)
        return self._from_dots(self.rows.squared_rows(rows)[:, cols], rows[:, None], cols[None, :])

    def _from_dots(self, dots: Array, rows: Array, cols: Array) -> Array:
        return dots / jnp.maximum(self.degrees[rows] + self.degrees[cols] - dots, 1)
