"""Splitting work between the devices of the mesh in force, whatever its axes are named."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any

import jax
from jax import Array, lax
from jax.sharding import PartitionSpec

from redress_jax.core.arrays import pad_rows
from redress_jax.errors import InputError

AXIS = "nodes"  # of the mesh that training makes for itself


def _open_axes() -> tuple[str, ...]:
    """The axes of the mesh in force that no enclosing `shard_map` or `vmap` has split already."""
    mesh = jax.sharding.get_abstract_mesh()
    unsplit = [name for name in mesh.axis_names if name not in mesh.manual_axes]
    return tuple(name for name in unsplit if not _is_mapped_over(name))


def _is_mapped_over(axis: str) -> bool:
    """Whether a `vmap` runs over an array that is split along this axis.

    JAX tells that in no public way other than by refusing a `shard_map` over the axis.
    """
    try:
        jax.eval_shape(jax.shard_map(lambda: (), in_specs=(), out_specs=(), axis_names={axis}))
    except ValueError:
        return True
    return False


def mappable(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, also under a `vmap` over arrays that are split along explicit mesh axes.

    JAX cannot infer the sharding of a gather there, so those axes are left to the compiler.
    """

    @wraps(function)
    def run(*arguments: Any, **keywords: Any) -> Any:
        mapped = tuple(filter(_is_mapped_over, jax.sharding.get_abstract_mesh().explicit_axes))
        if not mapped:
            return function(*arguments, **keywords)
        leaves, structure = jax.tree.flatten((arguments, keywords))
        arrays = {place: leaf for place, leaf in enumerate(leaves) if isinstance(leaf, Array)}

        def on_arrays(arrays: dict[int, Array]) -> Any:
            merged = [arrays.get(place, leaf) for place, leaf in enumerate(leaves)]
            arguments, keywords = jax.tree.unflatten(structure, merged)
            return function(*arguments, **keywords)

        return jax.sharding.auto_axes(on_arrays, axes=mapped, out_sharding=PartitionSpec())(arrays)

    return run


def shard_count() -> int:
    """How many devices share the work here. Inside a shard, that is 1."""
    return math.prod(jax.sharding.get_abstract_mesh().shape[name] for name in _open_axes())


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
    gather = partial(lax.all_gather, axis_name=_open_axes(), tiled=True)
    gathered = _shard(lambda *parts: gather(function(*parts)), shared, arrays, "edge")
    return jax.tree.map(lambda array: array[: len(arrays[0])], gathered)


def sum_shards(function: Callable[..., Any], shared: Any, *arrays: Array) -> Any:
    """`map_shards` for a function that sums over rows. Rows of zeros must add nothing to it."""
    if shard_count() == 1:
        return function(shared, *arrays)
    total = partial(lax.psum, axis_name=_open_axes())
    return _shard(lambda *parts: total(function(*parts)), shared, arrays, "constant")


def _shard(function: Callable[..., Any], shared: Any, arrays: Sequence[Array], padding: str) -> Any:
    axes = _open_axes()
    count = shard_count()
    rows = count * math.ceil(len(arrays[0]) / count)
    arrays = [pad_rows(array, rows, padding) for array in arrays]
    explicit = tuple(
        name for name in jax.sharding.get_abstract_mesh().explicit_axes if name in axes
    )
    if explicit:
        # On explicit axes, `shard_map` expects its arguments to be split already.
        arrays = [jax.sharding.reshard(array, PartitionSpec(explicit)) for array in arrays]
    return jax.shard_map(
        function,
        in_specs=(PartitionSpec(), *[PartitionSpec(axes)] * len(arrays)),
        out_specs=PartitionSpec(),
        axis_names=set(axes),
        check_vma=False,
    )(shared, *arrays)
