"""The one place that decides whether a sparse matrix is held dense.

A CPU multiplies a sparse matrix faster. An accelerator, and above all a TPU, is fast at dense
products and slow at the gathers of a sparse one, so there a matrix is dense if it fits.
"""

import math
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from redress_jax.core.sparse import SparseOperator

# Numbers in one dense matrix on an accelerator: 2 GiB, so that the features, the adjacency and the
# oracle's similarities fit on a device of 16 GB together with a search.
MAX_DENSE_NUMBERS = 2**29
# Above this share of nonzeros, a dense product is faster on a CPU too.
DENSE_ABOVE = 0.05


def is_accelerator() -> bool:
    """Whether new arrays go to a GPU or a TPU."""
    device = jax.default_device.value or jax.default_backend()
    return getattr(device, "platform", device) != "cpu"


def fits_accelerator(rows: int, columns: int) -> bool:
    return is_accelerator() and rows * columns <= MAX_DENSE_NUMBERS


def is_faster_dense(matrix: Any) -> bool:
    """For a SciPy sparse matrix of features."""
    return matrix.nnz > DENSE_ABOVE * math.prod(matrix.shape) or fits_accelerator(*matrix.shape)


def dense_on_device(matrix: Any) -> Array:
    return jax.device_put(matrix.astype(np.float32).toarray())


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class DenseOperator:
    """A constant matrix that multiplies in full precision, which accelerators must be asked for."""

    matrix: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.matrix.shape

    def __matmul__(self, dense: Array) -> Array:
        return jnp.matmul(self.matrix, dense, precision="highest")


Operator = DenseOperator | SparseOperator


def pack_operator(matrix: Any, *, capacity: int = 0, is_transient: bool = False) -> Operator:
    """A SciPy sparse matrix on the device, in the form in which it multiplies fastest.

    `capacity` is that of a `SparseOperator`. A transient matrix, such as the graph of one
    prediction, is used too briefly to pay for being made dense.
    """
    if fits_accelerator(*matrix.shape) and not is_transient:
        return DenseOperator(dense_on_device(matrix))
    return SparseOperator.from_scipy(matrix, capacity=capacity)
