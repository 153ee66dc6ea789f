"""Training on every device of this process.

The edges and the rows to rank are split between devices. Weights, features and outputs are on each.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from redress_jax.core.sharding import AXIS
from redress_jax.core.sparse import SparseRows
from redress_jax.learning.train import Problem


@contextmanager
def everywhere(problem: Problem) -> Iterator[Problem]:
    """Within this, work is split over all devices. Yields `problem` with its edges spread."""
    if jax.local_device_count() == 1:
        yield problem
        return
    mesh = Mesh(np.array(jax.local_devices()), (AXIS,), axis_types=(AxisType.Auto,))
    with jax.set_mesh(mesh):
        yield jax.tree.map(lambda part: _place(part, mesh), problem, is_leaf=_is_sparse)


def _is_sparse(part: Any) -> bool:
    return isinstance(part, SparseRows)


def _place(part: Any, mesh: Mesh) -> Any:
    def put(array: Any, *axes: str) -> jax.Array:
        values, sharding = np.asarray(array), NamedSharding(mesh, PartitionSpec(*axes))
        return jax.make_array_from_callback(values.shape, sharding, lambda index: values[index])

    if not _is_sparse(part):
        return put(part) if isinstance(part, jax.Array) else part
    chunks = {name: put(getattr(part, name), AXIS) for name in ("columns", "values", "owner")}
    return replace(part, start=put(part.start), **chunks)
