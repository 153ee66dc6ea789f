"""Sparse matrices whose products are fused gathers, on any device.

Each row is cut into chunks of `WIDTH` entries. A product sums each chunk in one fused loop and
scatters only the chunk totals, which on a CPU is many times faster than scattering every entry.

To read single rows, a CPU walks along them and stops at their ends. An accelerator would wait for
the host at each turn of such a loop, so it works on all entries at once instead.
"""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array, lax

from redress_jax.core.arrays import block_rows, map_blocks, take, zeros_for_loop
from redress_jax.core.sharding import sum_shards

WIDTH = 8  # entries in a chunk: as many float32 numbers as a CPU's vector holds


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SparseRows:
    """Rows in chunks, columns ascending. Unused slots hold 0, in the column `shape[1]`."""

    columns: Array  # [chunks, WIDTH]
    values: Array  # [chunks, WIDTH]
    owner: Array  # [chunks]: each chunk's row
    start: Array  # [rows + 1]: each row's first chunk
    shape: tuple[int, int] = field(metadata={"static": True})

    @staticmethod
    def from_scipy(matrix: Any, *, capacity: int = 0) -> "SparseRows":
        """Matrices of one shape with at most `capacity` entries get arrays of one shape."""
        csr = sp.csr_array(matrix, copy=True)
        csr.sum_duplicates()
        counts = np.diff(csr.indptr)
        chunks_by_row = (counts + WIDTH - 1) // WIDTH
        start = np.concatenate([[0], np.cumsum(chunks_by_row)])
        least_chunks = capacity // WIDTH + csr.shape[0] if capacity else 1
        # A multiple of the devices, so that the chunks can be split evenly between them.
        devices = jax.device_count()
        chunks = devices * math.ceil(max(least_chunks, start[-1]) / devices)

        unused_before_row = start[:-1] * WIDTH - csr.indptr[:-1]
        slots = np.arange(csr.nnz) + np.repeat(unused_before_row, counts)
        columns = np.full(chunks * WIDTH, csr.shape[1], np.int32)
        values = np.zeros(chunks * WIDTH, np.float32)
        columns[slots] = csr.indices
        values[slots] = csr.data
        owner = np.full(chunks, csr.shape[0] - 1, np.int32)
        owner[: start[-1]] = np.repeat(np.arange(csr.shape[0]), chunks_by_row)
        return SparseRows(
            columns=jax.device_put(columns.reshape(-1, WIDTH)),
            values=jax.device_put(values.reshape(-1, WIDTH)),
            owner=jax.device_put(owner),
            start=jax.device_put(start.astype(np.int32)),
            shape=(int(csr.shape[0]), int(csr.shape[1])),
        )

    @staticmethod
    def from_pattern(rows: Array, cols: Array, keep: Array, size: int) -> "SparseRows":
        """The square 0/1 matrix of the pairs to `keep`, repeats merged. Works under a trace."""
        rows, cols = lax.sort((jnp.where(keep, rows, size), cols), num_keys=2)
        is_first = (jnp.diff(rows, prepend=-1) != 0) | (jnp.diff(cols, prepend=-1) != 0)
        keep = is_first & (rows < size)
        counts = jax.ops.segment_sum(keep.astype(jnp.int32), rows, size)
        start = jnp.cumulative_sum((counts + WIDTH - 1) // WIDTH, include_initial=True)
        chunks = len(rows) // WIDTH + size
        entries_before_row = jnp.cumulative_sum(counts, include_initial=True)
        place_in_row = jnp.cumsum(keep) - 1 - entries_before_row[rows]
        slots = jnp.where(keep, start[rows] * WIDTH + place_in_row, chunks * WIDTH)
        empty = jnp.full(chunks * WIDTH, size, jnp.int32)
        columns = empty.at[slots].set(cols.astype(jnp.int32), mode="drop").reshape(-1, WIDTH)
        owner = jnp.searchsorted(start[:-1], jnp.arange(chunks), side="right") - 1
        values = (columns < size).astype(jnp.float32)
        return SparseRows(columns, values, owner, start, (size, size))

    def __matmul__(self, dense: Array) -> Array:
        # Unused slots read a row of zeros, so a NaN in `dense` reaches only the rows that use it.
        # The loop is vectorised only if the width is a multiple of 8.
        width = dense.shape[1]
        spare_columns = -width % 8 if width > 2 else 0
        dense = jnp.pad(dense, ((0, 1), (0, spare_columns)))

        def product(dense: Array, columns: Array, values: Array, owner: Array) -> Array:
            totals = sum(take(dense, columns[:, s]) * values[:, s, None] for s in range(WIDTH))
            return jax.ops.segment_sum(totals, owner, self.shape[0])

        return sum_shards(product, dense, self.columns, self.values, self.owner)[:, :width]

    def row_sums(self) -> Array:
        return jax.ops.segment_sum(self.values.sum(axis=1), self.owner, self.shape[0])

    def dense_rows(self, rows: Array) -> Array:
        """The given rows as a dense [len(rows), columns] block."""
        return lax.platform_dependent(rows, cpu=self._walked_rows, default=self._scattered_rows)

    def dots_with_all(self, rows: Array) -> Array:
        """[all rows, len(rows)]: the inner products of every row with the given ones."""
        return self @ self.dense_rows(rows).T

    def squared_rows(self, rows: Array) -> Array:
        """The given rows of this symmetric matrix times itself."""

        def multiplied(rows: Array) -> Array:
            return map_blocks(lambda some: self.dots_with_all(some).T, self._product_rows, rows)

        return lax.platform_dependent(rows, cpu=self._walked_twice, default=multiplied)

    def row_dots(self, rows: Array, others: Array) -> Array:
        """Inner products of `rows` [b] with their own `others` [b, k]."""

        def picked(rows: Array, others: Array) -> Array:
            return jnp.take_along_axis(self.dots_with_all(rows), others.T, axis=0).T

        multiplied = partial(map_blocks, picked, self._product_rows)
        return lax.platform_dependent(rows, others, cpu=self._walked_dots, default=multiplied)

    def lookup(self, rows: Array, cols: Array) -> Array:
        """The entries at `rows` and `cols`, of one shape, by binary search within each row."""
        return lax.platform_dependent(
            cpu=lambda: self._bisect(rows, cols),
            default=lambda: self._bisect(rows, cols, self.shape[1].bit_length()),
        )

    @property
    def _product_rows(self) -> int:
        return block_rows(max(*self.shape, len(self.owner)), "accelerator")

    def _scattered_rows(self, rows: Array) -> Array:
        """`dense_rows` in one scatter of all entries, which drops those of other rows."""
        count = len(rows)
        place = jnp.full(self.shape[0], count).at[rows].min(jnp.arange(count))
        dense = jnp.zeros((count, self.shape[1]), self.values.dtype)
        dense = dense.at[place[self.owner][:, None], self.columns].set(self.values, mode="drop")
        return dense[place[rows]]

    def _walked_rows(self, rows: Array) -> Array:
        empty = zeros_for_loop((len(rows), self.shape[1]), self.values.dtype, self, rows)
        return self._add_rows(empty, rows[:, None], jnp.ones((len(rows), 1), empty.dtype))

    def _walked_twice(self, rows: Array) -> Array:
        """`squared_rows`, as the sum of the rows that each row's entries point to."""

        def add_chunk(position: Array, dense: Array) -> Array:
            return self._add_rows(dense, *self._chunk(rows, position))

        empty = zeros_for_loop((len(rows), self.shape[1]), self.values.dtype, self, rows)
        return lax.fori_loop(0, self._chunk_counts(rows).max(initial=0), add_chunk, empty)

    def _bisect(self, rows: Array, cols: Array, fixed_steps: int | None = None) -> Array:
        columns = self.columns.ravel()
        values = self.values.ravel()
        first = self.start[rows] * WIDTH
        length = self._chunk_counts(rows) * WIDTH
        longest = length.max(initial=0).astype(jnp.int32)
        steps: Any = fixed_steps or 32 - lax.clz(longest)  # its number of binary digits

        def advance(step: Array, offset: Array) -> Array:
            ahead = offset + (1 << (steps - 1 - step)).astype(offset.dtype)
            is_not_past = (ahead < length) & (columns[first + ahead] <= cols)
            return jnp.where(is_not_past, ahead, offset)

        start = zeros_for_loop(first.shape, first.dtype, self, rows, cols)
        slot = first + lax.fori_loop(0, steps, advance, start)
        return jnp.where((length > 0) & (columns[slot] == cols), values[slot], 0)

    def _walked_dots(self, rows: Array, others: Array) -> Array:
        """`row_dots`, by looking up the entries of each pair's shorter row in its longer one.

        Pairs are sorted by cost, so that one long row does not hold up a block of short ones.
        """
        left = jnp.repeat(rows, others.shape[1])
        right = others.ravel()
        is_shorter = self._chunk_counts(left) <= self._chunk_counts(right)
        short = jnp.where(is_shorter, left, right)
        long = jnp.where(is_shorter, right, left)

        def dots(short: Array, long: Array) -> Array:
            def add_chunk(position: Array, total: Array) -> Array:
                columns, values = self._chunk(short, position)
                theirs = self._bisect(jnp.broadcast_to(long[:, None], columns.shape), columns)
                return total + (values * theirs).sum(axis=1)

            zeros = zeros_for_loop(short.shape, self.values.dtype, self, short, long)
            return lax.fori_loop(0, self._chunk_counts(short).max(initial=0), add_chunk, zeros)

        order = jnp.argsort(self._chunk_counts(short))
        found = map_blocks(dots, 1024, short[order], long[order])
        return jnp.zeros_like(found).at[order].set(found).reshape(others.shape)

    def _add_rows(self, dense: Array, rows: Array, weights: Array) -> Array:
        """Add to each row of `dense` [b, columns] its own `rows` [b, c], times `weights`."""
        places = jnp.arange(len(rows))[:, None, None]

        def add_chunk(position: Array, dense: Array) -> Array:
            columns, values = self._chunk(rows, position)
            return dense.at[places, columns].add(values * weights[:, :, None], mode="drop")

        longest = jnp.where(weights == 0, 0, self._chunk_counts(rows)).max(initial=0)
        return lax.fori_loop(0, longest, add_chunk, dense)

    def _chunk_counts(self, rows: Array) -> Array:
        return self.start[rows + 1] - self.start[rows]

    def _chunk(self, rows: Array, position: Array) -> tuple[Array, Array]:
        """The columns and values of each row's chunk at `position`; zeros past the row's end."""
        chunk = self.start[rows] + position
        inside = position < self._chunk_counts(rows)
        return self.columns[chunk], jnp.where(inside[..., None], self.values[chunk], 0)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SparseOperator:
    """A constant matrix that is as quick to differentiate through as to multiply by.

    It holds its transpose too, since the automatic transpose of a gather is a slow scatter.
    """

    rows: SparseRows
    transposed: SparseRows | None  # None if the matrix is symmetric

    @staticmethod
    def from_scipy(matrix: Any, *, capacity: int = 0) -> "SparseOperator":
        """Matrices of one shape with at most `capacity` entries get arrays of one shape."""
        matrix = sp.csr_array(matrix)
        is_symmetric = matrix.shape[0] == matrix.shape[1] and (matrix != matrix.T).nnz == 0
        transposed = None if is_symmetric else SparseRows.from_scipy(matrix.T, capacity=capacity)
        return SparseOperator(SparseRows.from_scipy(matrix, capacity=capacity), transposed)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.shape

    def __matmul__(self, dense: Array) -> Array:
        return _product(self, dense)


@jax.custom_vjp
def _product(operator: SparseOperator, dense: Array) -> Array:
    return operator.rows @ dense


_product.defvjp(
    lambda operator, dense: (operator.rows @ dense, operator),
    lambda operator, cotangent: (None, (operator.transposed or operator.rows) @ cotangent),
)
