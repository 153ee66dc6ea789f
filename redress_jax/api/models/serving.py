"""Running a network on graph after graph, so that its compilations and memory level off.

JAX compiles a program for each shape. So a graph is padded to one of a few sizes, and only the
programs that were used last are kept.
"""

import math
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
USUAL_DEGREE = 32  # Small graphs are padded to at least this, so that their edges rarely matter.
CHEAP = 2**12  # Up to so many people, padding costs less than compiling does.
MAX_PADDED = 2**16  # Beyond it, compiling is little beside the work, and memory counts.
# The same as `CHEAP` for edges and the entries of sparse features, and for dense features.
CHEAP_ENTRIES = 2**20
CHEAP_CELLS = 2**24


def padded_size(count: int, cheap: int = CHEAP) -> int:
    """A power of 4 from 256 on, and above `cheap`, one of four sizes for each doubling."""
    bits = max(count - 1, 255).bit_length()
    if count <= cheap:
        even_bits = bits + bits % 2
        return 2**even_bits
    step = 2 ** (bits - 3)
    return step * math.ceil(count / step)


def served_outputs(
    network: Network, params: Any, features: Any, seen: OracleFeatures
) -> np.ndarray:
    """Isolated nodes without features are added, which changes nobody's outputs."""
    adjacency = seen.adjacency
    size = adjacency.shape[0]
    edge_capacity = 0
    if network.needs.allows_padding and size <= MAX_PADDED:
        node_capacity = padded_size(size)
        usual_edges = USUAL_DEGREE * min(node_capacity, CHEAP)
        edges = max(adjacency.nnz, usual_edges)
        edge_capacity = padded_size(edges, CHEAP_ENTRIES)
        adjacency = resized(adjacency, node_capacity)
        features = _padded(features, node_capacity)
    graph = network.graph(features, adjacency, edge_capacity, seen)
    leaves = jax.tree.leaves((params, graph))
    shapes = tuple(np.shape(leaf) for leaf in leaves)
    run = _program(network, shapes)
    outputs = np.asarray(run(params, graph))
    return outputs[:size]


def check_weights(network: Network, params: Any, graph: Any) -> None:
    wanted = jax.eval_shape(network.init, jax.random.key(0), graph)
    if _shapes(wanted) != _shapes(params):
        raise InputError(f"The model's weights do not fit the backbone {network.name!r}.")


def _shapes(params: Any) -> dict[Any, str]:
    shapes = jax.tree.map(lambda weights: str(weights.shape), params)
    return flatten_dict(shapes)


@lru_cache(KEPT_PROGRAMS)
def _program(network: Network, shapes: tuple[Any, ...]) -> Callable[[Any, Any], Any]:
    def run(params: Any, graph: Any) -> Any:
        check_weights(network, params, graph)
        return network.apply(params, graph)[0]

    return jax.jit(run)


def _padded(features: Any, capacity: int) -> Any:
    size, width = features.shape
    is_sparse = sp.issparse(features) and features.nnz <= DENSE_ABOVE * size * width
    if is_sparse and capacity * width > CHEAP_CELLS:
        empty_rows = sp.csr_array((capacity - size, width))
        rows = sp.vstack([features, empty_rows])
        entries = padded_size(features.nnz, CHEAP_ENTRIES)
        return SparseOperator.from_scipy(rows, capacity=entries)
    padded = np.zeros((capacity, width), np.float32)
    padded[:size] = features.toarray() if sp.issparse(features) else features
    return padded
