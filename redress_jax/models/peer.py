"""The `peer` backbones, which see the oracle when they predict."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
import numpy as np
import scipy.sparse as sp
from jax import Array

from redress_jax.core.graphs import dense_features, packed_graph
from redress_jax.core.similarity import unit_rows
from redress_jax.core.sparse import SparseOperator
from redress_jax.errors import InputError
from redress_jax.models.backbones import SAGE, Backbone, Needs

JOINED_LENGTH = 1.35  # of features and graph coordinates together: about that of [1, 0.9]

# Under Jaccard the graph must carry the oracle. Beside features, fewer coordinates will do.
RANK, RANK_BESIDE_FEATURES = 256, 128
MAX_ORACLE_COLUMNS = 512
PARTNERS_POWER = 0.3  # Activity counts for more if it is spread over many partners.


class PeerInputs(NamedTuple):
    """What `PeerClassifier` finds in `graph.globals`."""

    averaging: Any  # [n, stored]: each person's weights on the most similar stored people
    stored: Array | None = None  # [stored, classes]; None while those are the graph's own nodes


class PeerClassifier(Backbone):
    """`sage`, whose logits are then mixed with those of each person's peers."""

    needs: ClassVar[Needs] = Needs(oracle=True, stored_people=True)

    width: int
    rounds: int = 3
    share: float = 0.3  # of the peers in each round; more would blur the probabilities

    @staticmethod
    def inputs(features: Any, adjacency: sp.csr_array, capacity: int, oracle: Any) -> Any:
        peers = PeerInputs(SparseOperator.from_scipy(oracle.averaging), oracle.stored_logits)
        return packed_graph(features, adjacency)._replace(globals=jax.device_put(peers))

    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple, training: bool = False) -> Array:
        own = SAGE(self.width, name="own")(graph, training)
        (averaging, stored), share = graph.globals, self.share
        # Somebody without a peer keeps their own logits.
        kept = (1 - share * (averaging @ jnp.ones((averaging.shape[1], 1)))) * own
        if stored is None:
            stored = own
            for _ in range(self.rounds - 1):
                stored = kept + share * (averaging @ stored)
            self.sow("intermediates", "stored", stored)
        return kept + share * (averaging @ stored)


class Coordinates(NamedTuple):
    """What `PeerEmbedding` finds in `graph.nodes`."""

    popularity: Array  # [n, 1]: the logarithm of 1 + the degree, less its mean
    oracle: Array  # [n, f]: unit rows, whose cosine is the oracle; f is 0 under Jaccard
    spectral: Array  # [n, r]: rows whose inner products count shared neighbours


class PeerEmbedding(Backbone):
    """Popularity goes into an embedding's length, and similarity into its direction.

    It learns only a few numbers, none of which depends on the signs of the spectral coordinates.
    So it applies to any graph, and stores nothing about anybody.
    """

    needs: ClassVar[Needs] = Needs(oracle=True, ranking_loss=True)

    # The most length of a typical person's graph coordinates, beside features of length 1.
    most_graph: float = 0.9
    bands: int = 8

    @staticmethod
    def inputs(features: Any, adjacency: sp.csr_array, capacity: int, oracle: Any) -> Any:
        padding = ((0, adjacency.shape[0] - oracle.adjacency.shape[0]), (0, 0))
        nodes = jax.tree.map(lambda part: np.pad(part, padding), oracle.coordinates)
        return jraph.GraphsTuple(jax.device_put(nodes), *[None] * 6)

    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple, training: bool = False) -> Array:
        def learned(name: str, first: Any) -> Array:
            first = jnp.atleast_2d(first)
            return first + self.param(name, nn.initializers.zeros, first.shape, jnp.float32)

        popularity, oracle, spectral = graph.nodes
        has_features = bool(oracle.shape[1])
        # Coordinates come in order of importance, and each doubling of the rank has one weight.
        band = np.minimum(np.log2(np.arange(spectral.shape[1]) + 1).astype(int), self.bands - 1)
        tilt = (-3 if has_features else 0) * np.linspace(0, 1, self.bands) ** 3
        direction = unit_rows(spectral * jnp.exp(learned("bands", tilt))[:, band])
        if has_features:
            share = jnp.cos(learned("graph", 0.2))  # Bounded, and never stuck at its bound.
            # How much the graph tells about somebody depends on how many edges they have.
            share *= self.most_graph * jnp.exp(learned("lean", 0.0) * popularity / 2)
            direction = JOINED_LENGTH * unit_rows(jnp.hstack([oracle, share * direction]))
        common = jnp.broadcast_to(learned("common", 2.0), popularity.shape)
        power = (learned("power", 0.25) + learned("bend", 0.0) * popularity / 4) / 4
        length = jnp.exp(learned("scale", 0.7) + power * popularity)
        return length * jnp.hstack([common, direction])


@dataclass(frozen=True, eq=False)
class OracleFeatures:
    """What `peer` and the untrained embedding see of the oracle, worked out on first use."""

    adjacency: sp.csr_array
    features: Any = None  # those of a cosine oracle; None under any other
    # Each person's weights on the most similar people, themselves included.
    find_averaging: Callable[[], sp.csr_array] | None = None
    stored_logits: np.ndarray | None = None  # of those people, unless they are the graph's own
    activity: np.ndarray | None = None  # over time: the degree, with recent edges counting most
    ids: np.ndarray | None = None  # With them, the order of the people changes nothing.

    @cached_property
    def averaging(self) -> sp.csr_array:
        assert self.find_averaging is not None
        return self.find_averaging()

    @cached_property
    def coordinates(self) -> "Coordinates":
        size = self.adjacency.shape[0]
        order = np.arange(size) if self.ids is None else np.argsort(self.ids[:size])
        return make_coordinates(self.adjacency, self.features, self.activity, order)


def make_coordinates(
    adjacency: sp.csr_array, oracle_features: Any, activity: np.ndarray | None, order: np.ndarray
) -> Coordinates:
    """`oracle_features` is None under Jaccard. `activity` takes the place of the degrees.

    The approximate SVD depends on the order of its rows, so it takes them in the given `order`.
    """
    size, degrees = adjacency.shape[0], np.diff(adjacency.indptr)
    features = np.zeros((size, 0)) if oracle_features is None else oracle_features
    if features.shape[1] > MAX_ORACLE_COLUMNS:
        raise InputError(
            f"For links, `backbone='peer'` takes an oracle on up to {MAX_ORACLE_COLUMNS} features, "
            f"not {features.shape[1]:,}. Reduce them first, for instance by PCA."
        )
    features = dense_features(features)
    lengths = np.linalg.norm(features.astype(np.float64), axis=1, keepdims=True)
    popularity = np.log1p(degrees if activity is None else activity * degrees**PARTNERS_POWER)
    popularity -= popularity[degrees > 0].mean() if degrees.any() else 0
    spectral = _spectral(adjacency[order][:, order], is_oracle=oracle_features is None)
    spectral = spectral[np.argsort(order)]
    parts = popularity[:, None], features / np.where(lengths, lengths, 1), spectral
    return Coordinates(*jax.device_put([part.astype(np.float32) for part in parts]))


def _spectral(adjacency: sp.csr_array, *, is_oracle: bool) -> np.ndarray:
    """Rows whose cosines are near those of the rows of the 0/1 adjacency matrix.

    Unless they stand for Jaccard, a shared neighbour counts less the more edges it has.
    """
    from sklearn.utils.extmath import randomized_svd

    degrees, rank = np.diff(adjacency.indptr), RANK if is_oracle else RANK_BESIDE_FEATURES
    # People without an edge are left out, so that they change nothing for the others.
    linked, found = np.flatnonzero(degrees), np.zeros((len(degrees), rank))
    if len(linked):
        pattern = (adjacency[linked][:, linked] != 0).astype(np.float32)
        weights = sp.diags_array(degrees[linked].astype(np.float32) ** -0.5)
        scaled = weights @ pattern if is_oracle else weights @ pattern @ weights
        left, values, _ = randomized_svd(scaled, min(rank, len(linked)), n_iter=4, random_state=0)
        found[linked, : len(values)] = left * values
    return found
