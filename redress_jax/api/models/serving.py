"""Running a network on graph after graph, so that its compilations and memory level off."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jax
import numpy as np
import scipy.sparse as sp
from flax.traverse_util import flatten_dict

from redress_jax.core.graphs import resized
from redress_jax.core.layout import DENSE_ABOVE
from redress_jax.core.sparse import SparseOperator
from redress_jax.errors import InputError
from redress_jax.training.networks.network import Network
from redress_jax.training.networks.peer import OracleFeatures

# A user's own module cannot be padded, since it may pool over nodes. So it has a program for each
# size, as a large graph does, and the longest unused ones are dropped.
KEPT_PROGRAMS = 32
USUAL_DEGREE = 32  # Small graphs get room for at least this, so that their edges rarely matter.
CHEAP = 2**12  # Up to so many people, padding costs less than compiling does.
MAX_PADDED = 2**16  # Beyond it, compiling is little beside the work, and memory counts.


def padded_size(count: int, cheap: int = CHEAP) -> int:
    """A power of 4 from 256 on, and above `cheap`, one of four sizes for each doubling."""
    bits = max(count - 1, 255).bit_length()
    if count <= cheap:
        return 2 ** (bits + bits % 2)
    return count + -count % 2 ** (bits - 3)


def served_outputs(
    network: Network, params: Any, features: Any, seen: OracleFeatures
) -> np.ndarray:
    """Isolated nodes without features are added, which changes nobody's outputs."""
    adjacency = seen.adjacency
    capacity = 0
    size = seen.adjacency.shape[0]
    if network.needs.allows_padding and size <= MAX_PADDED:
        room = padded_size(size)
        least = USUAL_DEGREE * min(room, CHEAP)
        capacity = padded_size(max(adjacency.nnz, least), CHEAP**2 // 16)
        adjacency = resized(adjacency, room)
        features = _padded(features, room)
    inputs = params, network.graph(features, adjacency, capacity, seen)
    shapes = tuple(np.shape(each) for each in jax.tree.leaves(inputs))
    return np.asarray(_program(network, shapes)(*inputs))[:size]


def check_weights(network: Network, params: Any, graph: Any) -> None:
    wanted = jax.eval_shape(network.init, jax.random.key(0), graph)
    found = [flatten_dict(jax.tree.map(lambda x: str(x.shape), each)) for each in (wanted, params)]
    if found[0] != found[1]:
        raise InputError(f"The model's weights do not fit the backbone {network.name!r}.")


@lru_cache(KEPT_PROGRAMS)
def _program(network: Network, shapes: tuple[Any, ...]) -> Callable[[Any, Any], Any]:
    def run(params: Any, graph: Any) -> Any:
        check_weights(network, params, graph)
        return network.apply(params, graph)[0]

    return jax.jit(run)


def _padded(features: Any, room: int) -> Any:
    size, width = features.shape
    is_sparse = sp.issparse(features) and features.nnz <= DENSE_ABOVE * size * width
    if is_sparse and room * width > CHEAP**2:
        rows = sp.vstack([features, sp.csr_array((room - size, width))])
        return SparseOperator.from_scipy(rows, capacity=padded_size(features.nnz, 2**20))
    padded = np.zeros((room, width), np.float32)
    padded[:size] = features.toarray() if sp.issparse(features) else features
    return padded
