"""The graph models. Each maps a graph to the outputs that predictions are made from.

Random layers draw from the "noise" stream, and only in training. A model with a regulariser sows
it into the "penalties" collection.
"""

from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
from jax import Array

from redress_jax.core.graphs import propagate

GLOROT = nn.initializers.glorot_uniform()


def _within_root_of(fan: int) -> nn.initializers.Initializer:
    def initialise(key: Array, shape: Any, dtype: Any = jnp.float32, **_: Any) -> Array:
        return jax.random.uniform(key, shape, dtype, -(fan**-0.5), fan**-0.5)

    return initialise


class Backbone(nn.Module):
    # Packed edges make `propagate` fast, but a model that reads single edges needs them listed.
    packs_edges: ClassVar[bool] = True

    def project(self, name: str, values: Any, width: int, init: Any = GLOROT) -> Array:
        """`values` times a weight matrix. Unlike `nn.Dense`, it takes sparse features."""
        return values @ self.param(name, init, (values.shape[1], width), jnp.float32)

    def bias(self, name: str, width: int, init: Any = nn.initializers.zeros) -> Array:
        return self.param(name, init, (1, width), jnp.float32)

    def drop(self, values: Array, rate: float, training: bool) -> Array:
        return nn.Dropout(rate, deterministic=not training, rng_collection="noise")(values)


class SGC(Backbone):
    """Two hops and a linear layer. The layer comes first, which keeps the features sparse."""

    width: int

    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple, training: bool = False) -> Array:
        init = _within_root_of(graph.nodes.shape[1])
        values = self.project("weights", graph.nodes, self.width, init)
        for _ in range(2):
            values = propagate(graph, values, symmetric=False)
        return values + self.bias("bias", self.width, init)


class NodeGCN(Backbone):
    width: int
    hidden: int = 16
    dropout: float = 0.3

    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple, training: bool = False) -> Array:
        def layer(name: str, values: Any, width: int) -> Array:
            init = _within_root_of(width)
            values = propagate(graph, self.project(name, values, width, init), symmetric=False)
            return values + self.bias(f"{name}_bias", width, init)

        hidden = nn.relu(layer("first", graph.nodes, self.hidden))
        return layer("second", self.drop(hidden, self.dropout, training), self.width)


class LinkGCN(Backbone):
    width: int = 32

    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple, training: bool = False) -> Array:
        values = graph.nodes
        for name in ("first", "second"):
            values = self.project(name, values, self.width)
            values = nn.relu(propagate(graph, values, symmetric=True))
        return values


class GAE(Backbone):
    """The variational graph auto-encoder: it trains on samples and predicts with their mean."""

    width: int = 16
    hidden: int = 32

    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple, training: bool = False) -> Array:
        hidden = self.project("first", graph.nodes, self.hidden)
        hidden = nn.relu(propagate(graph, hidden, symmetric=True))
        heads = [self.project(name, hidden, self.width) for name in ("mean", "log_sd")]
        mean, log_sd = jnp.hsplit(propagate(graph, jnp.hstack(heads), symmetric=True), 2)
        if not training:
            return mean
        # Unscaled features can make the first spreads overflow.
        log_sd = jnp.minimum(log_sd, 10)
        divergence = (mean**2 + jnp.exp(2 * log_sd) - 1 - 2 * log_sd).sum(axis=1) / 2
        # Padding has no divergence, and `n_node` does not count it.
        size = graph.n_node.sum().astype(mean.dtype)
        self.sow("penalties", "divergence", divergence.sum() / size / size)
        return mean + jnp.exp(log_sd) * jax.random.normal(self.make_rng("noise"), mean.shape)


class SAGE(Backbone):
    """Weighs a node apart from its neighbours, and has a linear path from the input."""

    width: int = 32
    hidden: int = 32
    dropout: float = 0.3
    symmetric: bool = False
    # A node's own features let a model memorise its links, so for links their weights start at 0.
    starts_as_gcn: bool = False

    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple, training: bool = False) -> Array:
        own_init = nn.initializers.zeros if self.starts_as_gcn else GLOROT

        def layer(name: str, values: Any, width: int) -> Array:
            theirs = self.project(f"{name}_neighbours", values, width)
            own = self.project(f"{name}_own", values, width, own_init)
            theirs = propagate(graph, theirs, symmetric=self.symmetric)
            return own + theirs + self.bias(f"{name}_bias", width)

        hidden = nn.relu(layer("first", graph.nodes, self.hidden))
        outputs = layer("second", self.drop(hidden, self.dropout, training), self.width)
        return outputs + self.project("skip", graph.nodes, self.width, own_init)
