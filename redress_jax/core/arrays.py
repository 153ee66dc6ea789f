"""Small array helpers that the whole core shares."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import NamedSharding, PartitionSpec
from jax.typing import ArrayLike

from redress_jax.errors import InputError

# Numbers in a block. A CPU is fastest while they stay in its last-level cache. An accelerator
# needs many to keep busy.
CPU_BLOCK = 3 * 2**20
ACCELERATOR_BLOCK = 2**28
# Columns that a distance adds up in one pass over a block. More would take long to compile.
FUSED_COLUMNS = 16

Scorer = Callable[[Array], Array]  # from rows [b] to their scores [b, c] against fixed candidates


def is_traced(*values: Any) -> bool:
    """Whether any value is under a JAX transformation, where it cannot be inspected."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))


def as_float(values: ArrayLike) -> Array:
    """In float32 or better, because in half precision most similarities would tie."""
    array = replicated(jnp.asarray(values))
    return array if array.dtype == jnp.float64 else array.astype(jnp.float32)


def replicated(tree: Any) -> Any:
    """`tree` with whole copies of arrays that are split over explicit mesh axes.

    Ranking compares every row with every other, which JAX cannot infer a sharding for.
    """

    def whole(leaf: Any) -> Any:
        sharding = jax.typeof(leaf).sharding if isinstance(leaf, Array) else None
        if sharding is None or not any(sharding.spec):
            return leaf
        mesh = sharding.mesh if is_traced(leaf) else leaf.sharding.mesh
        return jax.sharding.reshard(leaf, NamedSharding(mesh, PartitionSpec()))

    return jax.tree.map(whole, tree)


def zeros_for_loop(shape: tuple[int, ...], dtype: Any, *read: Any) -> Array:
    """Zeros as the first carry of a loop that uses the arrays `read`.

    Inside `shard_map`, JAX requires the carry to vary over the same mesh axes as those arrays do.
    """
    zeros = jnp.zeros(shape, dtype)
    return sum((jnp.zeros_like(leaf, dtype, ()) for leaf in jax.tree.leaves(read)), zeros)


def full_dot(left: Array, right: Array) -> Array:
    """`left @ right.T` in full precision, which accelerators do not use unless asked."""
    return jnp.einsum("id,jd->ij", left, right, precision=lax.Precision.HIGHEST)


def safe_divide(part: Array, whole: Array) -> Array:
    """part / whole, and 0 where the whole is 0. NaN stays NaN."""
    return jnp.where(whole == 0, 0, part / jnp.where(whole == 0, 1, whole))


def take(table: Array, indices: Array | np.ndarray) -> Array:
    """`table[indices]` for indices known to be in range, which XLA can fuse into its user."""
    return table.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def checked_indices(name: str, indices: Any, size: int) -> Array:
    """Node indices as a vector. JAX would silently clamp those out of range."""
    array: Any = jnp.asarray(indices) if is_traced(indices) else np.asarray(indices)
    if array.ndim != 1 or (array.size and not jnp.issubdtype(array.dtype, jnp.integer)):
        raise InputError(
            f"`{name}` must be a vector of node indices, but has shape {array.shape} and type "
            f"{array.dtype}. Turn a boolean mask into indices with `numpy.flatnonzero`."
        )
    if not is_traced(array) and array.size and (array.min() < 0 or array.max() >= size):
        raise InputError(
            f"`{name}` must lie in [0, {size - 1}], but spans [{array.min()}, {array.max()}]."
        )
    return replicated(jnp.asarray(array, jnp.int32))


def block_rows(row_size: int, platform: str = "cpu") -> int:
    """How many rows of `row_size` numbers to work on at once: a power of two."""
    budget = CPU_BLOCK if platform == "cpu" else ACCELERATOR_BLOCK
    rows = max(1, budget // max(1, row_size))
    return 1 << (rows.bit_length() - 1)


def pad_rows(array: Array, rows: int, mode: str) -> Array:
    return jnp.pad(array, [(0, rows - len(array))] + [(0, 0)] * (array.ndim - 1), mode=mode)


def map_blocks(function: Callable[..., Any], block: int, *arrays: Any) -> Any:
    """`function(*arrays)`, computed on at most `block` rows at a time.

    The last block is filled with copies of the last row, so that one block is compiled. The
    backward pass recomputes each block in place of storing them all.
    """
    size = len(jax.tree.leaves(arrays)[0])
    if size <= block:
        return function(*arrays)
    count = math.ceil(size / block)
    block = min(block, 8 * math.ceil(size / (8 * count)))  # Even blocks need the least padding.

    def split(array: Array) -> Array:
        return pad_rows(array, count * block, "edge").reshape(count, block, *array.shape[1:])

    results = lax.map(jax.checkpoint(lambda part: function(*part)), jax.tree.map(split, arrays))
    return jax.tree.map(lambda part: part.reshape(-1, *part.shape[2:])[:size], results)


def map_rows(function: Callable[..., Any], row_size: int, *arrays: Any) -> Any:
    """`map_blocks`, in blocks that suit the platform that the program is lowered for."""
    rows = len(jax.tree.leaves(arrays)[0])
    if rows * row_size <= CPU_BLOCK:
        return function(*arrays)
    return lax.platform_dependent(
        *arrays,
        cpu=partial(map_blocks, function, block_rows(row_size)),
        default=partial(map_blocks, function, block_rows(row_size, "accelerator")),
    )


@jax.custom_jvp
def softplus(x: Array) -> Array:
    """log(1 + exp(x)). XLA does not vectorise the `log1p` in JAX's own on a CPU."""
    if x.dtype != jnp.float32:
        return jax.nn.softplus(x)
    small = jnp.exp(-jnp.abs(x))
    # log(1 + s) = 2 atanh(z), whose series reaches float32's precision in 7 terms as z <= 1/3.
    z = small / (2 + small)
    series = jnp.full_like(z, 1 / 13)
    for power in range(11, 0, -2):
        series = series * (z * z) + 1 / power
    return jnp.maximum(x, 0) + 2 * z * series


softplus.defjvps(lambda tangent, _, x: tangent * jax.nn.sigmoid(x))
