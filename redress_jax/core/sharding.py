"""Splitting work over the devices of the mesh in force, if it has an axis named `AXIS`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import jax
from jax import Array, lax
from jax.sharding import AxisType, PartitionSpec

from redress_jax.core.arrays import pad_rows
from redress_jax.errors import InputError

AXIS = "nodes"


def shard_count() -> int:
    """How many devices share the work here. Inside a shard, that is 1."""
    mesh = jax.sharding.get_abstract_mesh()
    is_open = dict(zip(mesh.axis_names, mesh.axis_types, strict=True)).get(AXIS) == AxisType.Auto
    return mesh.shape[AXIS] if is_open else 1


@contextmanager
def on_host(is_wanted: bool = True) -> Iterator[None]:
    """Within this, new arrays lie in the host's memory, and its CPU computes."""
    if not is_wanted:
        yield
        return
    try:
        host = jax.local_devices(backend="cpu")[0]
    except RuntimeError as error:
        raise InputError("A large graph stays on the host: add cpu to JAX_PLATFORMS.") from error
    with jax.set_mesh(None), jax.default_device(host):
        yield


def gathered(array: Array) -> Array:
    """`array`, whole on every device."""
    return array if shard_count() == 1 else lax.with_sharding_constraint(array, PartitionSpec())


def map_shards(function: Callable[..., Any], shared: Any, *arrays: Array) -> Any:
    """`function(shared, *arrays)` for a function of each row alone; the devices split the rows.

    Every array that `function` needs whole must come through `shared`, not through a closure.
    """
    if shard_count() == 1 or not len(arrays[0]):
        return function(shared, *arrays)
    gather = partial(lax.all_gather, axis_name=AXIS, tiled=True)
    gathered = _shard(lambda *parts: gather(function(*parts)), shared, arrays, "edge")
    return jax.tree.map(lambda array: array[: len(arrays[0])], gathered)


def sum_shards(function: Callable[..., Any], shared: Any, *arrays: Array) -> Any:
    """The same for a sum over rows, to which a row of zeros adds nothing."""
    if shard_count() == 1:
        return function(shared, *arrays)
    return _shard(lambda *parts: lax.psum(function(*parts), AXIS), shared, arrays, "constant")


def _shard(function: Callable[..., Any], shared: Any, arrays: Sequence[Array], padding: str) -> Any:
    rows = shard_count() * -(-len(arrays[0]) // shard_count())
    return jax.shard_map(
        function,
        in_specs=(PartitionSpec(), *[PartitionSpec(AXIS)] * len(arrays)),
        out_specs=PartitionSpec(),
        axis_names={AXIS},
        check_vma=False,
    )(shared, *(pad_rows(array, rows, padding) for array in arrays))
