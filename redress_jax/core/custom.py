"""An oracle from a user's own function of two rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from redress_jax.core.arrays import as_float, is_traced, map_rows, replicated
from redress_jax.core.builders import ROUNDING
from redress_jax.core.oracles import Oracle
from redress_jax.errors import InputError

CHECKED_ROWS = 256


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class RowFunction:
    data: Any  # arrays with a row per node
    function: Callable[[Any, Any], Any] = field(metadata={"static": True})

    @property
    def size(self) -> int:
        return len(jax.tree.leaves(self.data)[0])

    @property
    def has_cheap_pairs(self) -> bool:
        return self._width <= 128

    def row_cost(self, width: int) -> int | None:
        return None

    def block(self, rows: Array, cols: Array) -> Array:
        others = self._rows(cols)
        against_all = jax.vmap(lambda row: jax.vmap(self._one, (None, 0))(row, others))
        return map_rows(against_all, len(cols) * self._width, self._rows(rows))

    def pairs(self, rows: Array, cols: Array) -> Array:
        def against_own(rows: Array, cols: Array) -> Array:
            return jax.vmap(jax.vmap(self._one, (None, 0)))(self._rows(rows), self._rows(cols))

        return map_rows(against_own, cols.shape[1] * self._width, rows, cols)

    @property
    def _width(self) -> int:
        return sum(leaf.size // len(leaf) for leaf in jax.tree.leaves(self.data))

    def _rows(self, indices: Array) -> Any:
        return jax.tree.map(lambda leaf: leaf[indices], self.data)

    def _one(self, row: Any, other: Any) -> Array:
        value = as_float(self.function(row, other))
        if value.ndim:
            raise InputError(f"`function` must return one number, but returns shape {value.shape}.")
        return jnp.where(jnp.abs(value - 0.5) <= 0.5 + ROUNDING, jnp.clip(value, 0, 1), jnp.nan)


def custom_oracle(function: Callable[[Any, Any], Any], data: Any) -> Oracle:
    """The oracle `function(row, other_row)`, computed in blocks and never as an n x n matrix.

    Args:
      function: written with `jax.numpy`, it gives a similarity in [0, 1] from `row`'s point of
        view. A value outside is refused if a sample or `prepare` finds it, and is otherwise NaN.
      data: an array with a row per node, or a dict or tuple of such arrays. `function` gets one
        row of each, in the same structure.

    >>> oracle = custom_oracle(lambda a, b: 1 / (1 + jnp.abs(a - b).sum()), [[0, 0], [1, 2]])
    >>> oracle.similarity([0], [0, 1]).tolist()
    [[1.0, 0.25]]
    """
    try:
        data = jax.tree.map(
            _as_array, data, is_leaf=lambda part: not isinstance(part, dict | tuple)
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"`data` must be dense arrays of numbers: {error}") from error
    shapes = [leaf.shape for leaf in jax.tree.leaves(data)]
    if len({shape[:1] for shape in shapes}) != 1 or shapes[0][:1] in ((), (0,)):
        raise InputError(f"`data` must have one row per node, but has the shapes {shapes}.")
    oracle = Oracle(RowFunction(data, function))
    if is_traced(data):
        return oracle
    sample = np.linspace(0, shapes[0][0] - 1, min(CHECKED_ROWS, shapes[0][0])).astype(np.int32)
    try:
        values = oracle.similarity(sample, sample)
    except jax.errors.JAXTypeError as error:
        raise InputError(
            "`function` must be written with jax.numpy, and with jnp.where in place of `if`: "
            + str(error).splitlines()[0]
        ) from error
    # A node never ranks itself, so its similarity to itself may be anything.
    if not is_traced(values) and len(bad := np.argwhere(np.isnan(values) > np.eye(len(sample)))):
        row, other = sample[bad[0]]
        raise InputError(f"`function` must lie in [0, 1], but does not for rows {row} and {other}.")
    return oracle


def _as_array(part: Any) -> Array:
    if not (hasattr(part, "__array__") or isinstance(part, list | Array)):
        raise TypeError(f"it holds a {type(part).__name__}.")
    array = replicated(jnp.asarray(part))
    if not isinstance(part, Array) and array.dtype.kind in "iu" and not np.array_equal(array, part):
        raise ValueError("whole numbers overflow 32 bits. Number the distinct values from 0.")
    return array
