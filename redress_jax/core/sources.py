"""Where an oracle's similarities come from. Each source is a pytree that never needs n x n."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from redress_jax.core.arrays import Scorer, as_float, full_dot, map_rows
from redress_jax.core.sparse import SparseRows
from redress_jax.errors import InputError

ROUNDING = 1e-6  # Float32 can put a similarity this far from its exact value.
OVERSHOOT = 1e-5  # A user's similarities may leave [0, 1] by this much, and are then clipped.
# From this many nodes on, walking two steps from a node beats a product with the whole graph.
WALK_FROM = 50_000
DENSE_SPEEDUP = 10  # An operation takes so many times longer in a CPU's sparse product.


class Source(ABC):
    @property
    @abstractmethod
    def size(self) -> int:
        """The number of nodes."""

    @abstractmethod
    def block(self, rows: Array, cols: Array) -> Array:
        """Similarities of `rows` [b] to all `cols` [c]."""

    @abstractmethod
    def pairs(self, rows: Array, cols: Array) -> Array:
        """Similarities of `rows` [b] to their own `cols` [b, k]."""

    def against(self, cols: Array) -> Scorer:
        """`block` for a search, as a function of the rows. Work on `cols` is done once, here."""
        return lambda rows: self.block(rows, cols)

    @property
    def features(self) -> list[Array]:
        """The dense arrays, with a row per node, that the similarities are computed from."""
        return []

    @property
    def feature_count(self) -> int:
        return sum(part.size // self.size for part in self.features)

    @property
    def has_cheap_pairs(self) -> bool:
        """Whether `pairs` is quick enough that a stored matrix would gain little."""
        return self.feature_count <= 128

    def row_cost(self, width: int) -> int | None:
        """The numbers held for each row of a block `width` wide, if it computes whole rows."""
        return None


def _from_cosine(cosine: Array) -> Array:
    return jnp.clip((cosine + 1) / 2, 0, 1)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class DenseMatrix(Source):
    matrix: Array

    @property
    def size(self) -> int:
        return self.matrix.shape[-1]

    def block(self, rows: Array, cols: Array) -> Array:
        return self.pairs(rows, cols[None, :])

    def pairs(self, rows: Array, cols: Array) -> Array:
        return self.matrix[rows[:, None], cols]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class DenseCosine(Source):
    unit: Array  # [n, f] features, each of length 1 or 0

    @property
    def size(self) -> int:
        return self.unit.shape[-2]

    @property
    def features(self) -> list[Array]:
        return [self.unit]

    def block(self, rows: Array, cols: Array) -> Array:
        return self.against(cols)(rows)

    def against(self, cols: Array) -> Scorer:
        others = self.unit[cols]
        return lambda rows: _from_cosine(full_dot(self.unit[rows], others))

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
        return None if self._is_narrow(width) else max(len(each.owner) for each in self.factors)

    def _is_narrow(self, width: int) -> bool:
        """Whether so few columns are wanted that their dense product is the faster."""
        sparse_operations = sum(factor.values.size for factor in self.factors)
        return width * self.unit.shape[1] < DENSE_SPEEDUP * sparse_operations

    def against(self, cols: Array) -> Scorer:
        if self._is_narrow(len(cols)):
            return super().against(cols)

        def similarities(rows: Array) -> Array:
            product = self.unit[rows].T
            for factor in reversed(self.factors):
                product = factor @ product
            return _from_cosine(product[cols].T)

        return similarities


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SparseMatrix(Source):
    rows: SparseRows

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

    @property
    def has_cheap_pairs(self) -> bool:
        return False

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


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class RowFunction(Source):
    """A user's function of two rows. A value outside [0, 1] becomes NaN."""

    data: Any  # arrays with a row per node
    function: Callable[[Any, Any], Any] = field(metadata={"static": True})

    @property
    def size(self) -> int:
        return len(self.features[0])

    @property
    def features(self) -> list[Array]:
        return jax.tree.leaves(self.data)

    def block(self, rows: Array, cols: Array) -> Array:
        others = self._rows(cols)
        against_all = jax.vmap(lambda row: jax.vmap(self._one, (None, 0))(row, others))
        return map_rows(against_all, len(cols) * self.feature_count, self._rows(rows))

    def pairs(self, rows: Array, cols: Array) -> Array:
        def against_own(rows: Array, cols: Array) -> Array:
            return jax.vmap(jax.vmap(self._one, (None, 0)))(self._rows(rows), self._rows(cols))

        return map_rows(against_own, cols.shape[1] * self.feature_count, rows, cols)

    def _rows(self, indices: Array) -> Any:
        return jax.tree.map(lambda leaf: leaf[indices], self.data)

    def _one(self, row: Any, other: Any) -> Array:
        value = as_float(self.function(row, other))
        if value.ndim:
            raise InputError(f"`function` must return one number, but returns shape {value.shape}.")
        return jnp.where(jnp.abs(value - 0.5) <= 0.5 + OVERSHOOT, jnp.clip(value, 0, 1), jnp.nan)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Floored(Source):
    """Counts similarities below `floor` as 0, so that nobody gets peers who are unlike them."""

    inner: Source
    floor: Array

    @property
    def size(self) -> int:
        return self.inner.size

    @property
    def features(self) -> list[Array]:
        return self.inner.features

    @property
    def has_cheap_pairs(self) -> bool:
        return self.inner.has_cheap_pairs

    def row_cost(self, width: int) -> int | None:
        return self.inner.row_cost(width)

    def block(self, rows: Array, cols: Array) -> Array:
        return self._floored(self.inner.block(rows, cols))

    def against(self, cols: Array) -> Scorer:
        inner = self.inner.against(cols)
        return lambda rows: self._floored(inner(rows))

    def pairs(self, rows: Array, cols: Array) -> Array:
        return self._floored(self.inner.pairs(rows, cols))

    def _floored(self, similarities: Array) -> Array:
        return jnp.where(similarities < self.floor, 0, similarities)
