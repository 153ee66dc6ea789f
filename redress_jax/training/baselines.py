"""The Laplacian baselines: InFoRM (Kang et al., KDD 2020) and PFR (Lahoti et al., VLDB 2019)."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array
from scipy.optimize import brentq
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import cg

from redress_jax.core.graphs import undirected
from redress_jax.core.layout import Operator, pack_operator
from redress_jax.core.oracles import top_peers
from redress_jax.core.search.lists import Eligibility
from redress_jax.training.scope import Scope

# Of the post-processor's weight, over a Laplacian with a mean degree of 1.
LOG_WEIGHT_RANGE = (-30.0, 14.0)


def peer_graph(scope: Scope, size: int) -> sp.csr_array:
    """The oracle's top k within `scope`, symmetrised, as a matrix over all `size` nodes."""
    found = jax.device_get(
        top_peers(scope.oracle, jnp.arange(scope.size), scope.length, Eligibility())
    )
    nodes = scope.members()
    pairs = np.column_stack([np.repeat(nodes, scope.length), nodes[found.indices.ravel()]])
    return undirected(pairs, size, found.scores.ravel())


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class InformTerm:
    """trace(Y' L Y), over the similarities' sum so that one range of weights suits any graph."""

    laplacian: Operator

    @staticmethod
    def from_scope(scope: Scope, size: int) -> "InformTerm":
        similarity = peer_graph(scope, size)
        scaled = laplacian(similarity) / max(similarity.sum(), 1e-12)
        capacity = scope.size * (2 * scope.length + 1)
        return InformTerm(pack_operator(scaled, capacity=capacity))

    def __call__(self, outputs: Array, key: Array) -> Array:
        return (outputs * (self.laplacian @ outputs)).sum()


def inform_moves(outputs: np.ndarray, similarity: sp.csr_array, distance: float) -> np.ndarray:
    """Y* - Y for InFoRM's post-processor, (I + weight L) Y* = Y, at the norm `distance`.

    If no weight moves the outputs that far, the largest is taken.
    """
    links = sp.csr_array(laplacian(similarity.astype(np.float64)))
    links /= links.diagonal().mean()
    pull = -(links @ outputs)

    def moves(log_weight: float) -> np.ndarray:
        # Solved for the move itself, so that a small one is as accurate as a large one.
        system = links + np.exp(-log_weight) * sp.eye_array(len(outputs))
        scaling = sp.diags_array(1 / system.diagonal())
        return np.column_stack([cg(system, column, rtol=1e-6, M=scaling)[0] for column in pull.T])

    # Large weights are slow to solve for, so the search climbs from the smallest.
    low, largest = LOG_WEIGHT_RANGE
    for high in (low, *np.arange(-4.0, largest + 1, 2)):
        found = moves(high)
        if np.linalg.norm(found) >= distance:
            break
        low = high
    if low == high:
        return found
    return moves(brentq(lambda at: np.linalg.norm(moves(at)) - distance, low, high, xtol=1e-3))


def pfr_features(
    components: np.ndarray, adjacency: sp.csr_array, similarity: sp.csr_array, weight: float
) -> np.ndarray:
    """The half of the directions of principal `components` along which linked nodes differ least.

    Links are `(1 - weight) adjacency + weight similarity`. The components are whitened first, or
    the smallest eigenvalues would merely pick those of least variance. The result's rows are on
    average as long as the input's, and at least 1, so that as many epochs can fit them.
    """
    spread = components.std(axis=0, dtype=np.float64)
    has_variance = spread > 1e-6 * spread.max()
    white = components[:, has_variance] / spread[has_variance]
    links = laplacian((1 - weight) * adjacency + weight * similarity)
    _, directions = np.linalg.eigh(white.T @ (links @ white))
    projected = white @ directions[:, : max(1, components.shape[1] // 2)]
    norm = max(float(np.linalg.norm(components)), len(components) ** 0.5)
    return (projected * norm / np.linalg.norm(projected)).astype(np.float32)
