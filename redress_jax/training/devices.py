"""Training on every device that JAX sees, in one process or several.

The rows to rank are split between devices, and so are the edges, or the rows of a batch. Weights
and outputs are on each. Every process runs the same program on the same data, and so makes the
same choices.
"""

import re
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from ipaddress import ip_address
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from redress_jax.common import notices
from redress_jax.core.sharding import AXIS, shard_count
from redress_jax.core.sparse import SparseRows
from redress_jax.errors import InputError, TrainingError

# How long the others wait for a process to start, and for one that has gone silent.
START_SECONDS = 300
SILENCE_SECONDS = 30
# How long they wait at the end, while the first writes the report. JAX then aborts them all.
REPORT_SECONDS = 24 * 3600


def join(coordinator: str, processes: int, process_id: int) -> None:
    """Join a run of several processes. Call this before any other use of JAX."""
    host, _, port = coordinator.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError(f"`coordinator` is HOST:PORT, as in 127.0.0.1:7400, not {coordinator!r}.")
    if processes < 2:
        raise InputError("`coordinator` needs `processes` of at least 2.")
    if not 0 <= process_id < processes:
        raise InputError(f"`process_id` must be from 0 to {processes - 1}, not {process_id}.")
    own = _address_towards(host.strip("[]"), int(port))
    # A process that is told to end should end, not wait for the others to reach a safe point.
    jax.config.update("jax_enable_preemption_service", False)
    jax.distributed.initialize(
        coordinator,
        processes,
        process_id,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator,  # JAX would listen on every interface.
        initialization_timeout=START_SECONDS,
        heartbeat_timeout_seconds=SILENCE_SECONDS,
        shutdown_timeout_seconds=REPORT_SECONDS,
    )
    # CPUs also exchange arrays directly. JAX has no public way to say on which address. Its private
    # modules are imported only here, so that a release which moves them breaks nothing else.
    from jax._src import distributed, xla_bridge
    from jax._src.lib import _jax

    exchange = _jax.make_gloo_tcp_collectives(distributed.global_state.client, hostname=own)
    make_client = partial(xla_bridge.make_cpu_client, exchange)
    xla_bridge.register_backend_factory("cpu", make_client, priority=0, fail_quietly=False)


def _address_towards(host: str, port: int) -> str:
    """This machine's address on the way to `host`. Nothing is sent."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.connect(address)
            own = probe.getsockname()[0]
    except OSError as error:
        raise InputError(f"Cannot find the `coordinator` {host!r}: {error.strerror}.") from error
    if ip_address(own).is_loopback and host not in ("localhost", address[0]):
        notices.LOGGER.warning(
            f"Warning: {host!r} is {address[0]} on this machine, which no other host can reach. "
            "If there are others, name an address that they can."
        )
    return own


def is_leader() -> bool:
    """Whether this is the one process that writes files."""
    return jax.process_index() == 0


def check_agreement(key: str) -> None:
    """Refuse to go on unless every process has the same `key`, a hash of its data and state."""
    if jax.process_count() > 1:
        _compile_alike()
        keys = multihost_utils.process_allgather(np.frombuffer(key.encode(), np.uint8))
        if (keys != keys[:1]).any():
            raise InputError(
                "The processes differ in their data, settings or checkpoint. Give all the same "
                "command, with `out` in a folder that they share."
            )


@contextmanager
def everywhere() -> Iterator[None]:
    """Within this, work is split over all devices."""
    if jax.device_count() == 1:
        yield
        return
    if jax.process_count() > 1:
        _compile_alike()
    with jax.set_mesh(_mesh()):
        yield


def replicate(tree: Any) -> Any:
    """`tree` with a whole copy of each array and number on every device.

    Placing it again costs nothing.
    """
    return jax.tree.map(_placed, tree)


def split_edges(tree: Any) -> Any:
    """As `replicate`, but each device gets only a share of the entries of a sparse matrix."""

    def place(part: Any) -> Any:
        if not _is_sparse(part):
            return _placed(part)
        return replace(
            part,
            start=_placed(part.start),
            columns=_placed(part.columns, AXIS),
            values=_placed(part.values, AXIS),
            owner=_placed(part.owner, AXIS),
        )

    return jax.tree.map(place, tree, is_leaf=_is_sparse)


def split_rows(array: np.ndarray, rows: np.ndarray) -> jax.Array:
    """`array[rows]`, of which each device gets a share. Repeats at the end make those equal."""

    def taken(some: np.ndarray) -> np.ndarray:
        return np.asarray(array.take(some, axis=0), np.float32)

    count = jax.device_count()
    if count == 1:
        return jax.device_put(taken(rows))
    rows = np.resize(rows, count * -(-len(rows) // count))
    shape = (len(rows), *array.shape[1:])
    sharding = NamedSharding(_mesh(), PartitionSpec(AXIS))
    return jax.make_array_from_callback(shape, sharding, lambda at: taken(rows[at[0]]))  # type: ignore[index]


def split_between_hosts(function: Callable[[np.ndarray], Any], rows: np.ndarray) -> Any:
    """`function(rows)` for a function of each row alone. Every host gets the very same arrays."""
    count = jax.process_count()
    if count == 1:
        return function(rows)
    share = np.resize(rows, (count, -(-len(rows) // count)))[jax.process_index()]
    with jax.set_mesh(None):
        joined = multihost_utils.process_allgather(function(share), tiled=True)
    return jax.tree.map(lambda array: array[: len(rows)], joined)


@contextmanager
def naming_lost_processes() -> Iterator[None]:
    """Turn the failure of an exchange between processes into an error that says what to do."""
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        # The runtime's errors start with a status, whichever class they arrive as.
        status = re.match(r"([A-Z_]{4,}):.*", str(error))
        if jax.process_count() == 1 or not status or status[1] == "RESOURCE_EXHAUSTED":
            raise
        raise TrainingError(
            "Another process was lost, or a device failed. Start all processes again to resume "
            f"from the last checkpoint. JAX said: {status[0]}"
        ) from error


def _mesh() -> Mesh:
    return Mesh(np.array(jax.devices()), (AXIS,), axis_types=(AxisType.Auto,))


def _compile_alike() -> None:
    # Programs record their call stacks. On JAX 0.12, two that differ only in those, as they do
    # when hosts install in other folders, wait for each other for ever.
    jax.config.update("jax_traceback_in_locations_limit", 0)


def _is_sparse(part: Any) -> bool:
    return isinstance(part, SparseRows)


def _placed(array: Any, *axes: str) -> Any:
    """An array or a number on all devices of the mesh in force, split along `axes`."""
    if shard_count() == 1:
        return array if isinstance(array, jax.Array) else jax.device_put(array)
    if isinstance(array, jax.Array) and len(array.sharding.device_set) == jax.device_count():
        return array
    values = np.asarray(jax.device_get(array))
    values = values.astype(jax.dtypes.canonicalize_dtype(values.dtype), copy=False)
    sharding = NamedSharding(_mesh(), PartitionSpec(*axes))
    slices = sharding.addressable_devices_indices_map(values.shape)
    shards = [jax.device_put(values[index], device) for device, index in slices.items()]
    return jax.make_array_from_single_device_arrays(values.shape, sharding, shards)
