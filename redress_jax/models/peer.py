"""The `peer` backbones, which see the oracle when they predict."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import jraph
import numpy as np
from jax import Array

from redress_jax.core.similarity import unit_rows
from redress_jax.models.backbones import SAGE, Backbone

JOINED_LENGTH = 1.35  # of features and graph coordinates together: about that of [1, 0.9]


class PeerInputs(NamedTuple):
    """What `PeerClassifier` finds in `graph.globals`."""

    averaging: Any  # [n, stored]: each person's weights on the most similar stored people
    stored: Array | None = None  # [stored, classes]; None while those are the graph's own nodes


class PeerClassifier(Backbone):
    """`sage`, whose logits are then mixed with those of each person's peers."""

    width: int
    rounds: int = 3
    share: float = 0.3  # of the peers in each round; more would blur the probabilities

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

    # The most length of a typical person's graph coordinates, beside features of length 1.
    most_graph: float = 0.9
    bands: int = 8

    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple, training: bool = False) -> Array:
        def learned(name: str, first: Any) -> Array:
            first = jnp.atleast_2d(first)
            return first + self.param(name, nn.initializers.zeros, first.shape, jnp.float32)

        popularity, oracle, spectral = graph.nodes
        has_features = bool(oracle.shape[1])
        # Coordinates come in order of importance, and each doubling of the rank has one weight.
        band = np.minimum(np.log2(np.arange(spectral.shape[1]) + 1).astype(int), self.bands - 1)
        tilt = has_features * -3 * np.linspace(0, 1, self.bands) ** 3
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
