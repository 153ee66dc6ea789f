"""A constant sparse matrix that is as quick to differentiate through as to multiply by."""

from dataclasses import dataclass
from typing import Any

import jax
import scipy.sparse as sp
from jax import Array

from redress_jax.core.sparse import SparseRows


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SparseOperator:
    """Holds its transpose too, since the automatic transpose of a gather is a slow scatter."""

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
