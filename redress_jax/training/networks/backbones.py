"""The graph models. Each maps a graph to the outputs that predictions are made from.

Random layers draw from the "dropout" stream, and only in training. A model with a regulariser sows
it into the "penalties" collection.
"""

from collections import ChainMap
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
import scipy.sparse as sp
from jax import Array

from redress_jax.common.checks import check_choice, check_whole
from redress_jax.core.graphs import (
    ordinary_graph,
    pack_features,
    packed_graph,
    propagate,
    rows_summing_to_one,
)
from redress_jax.core.layout import fits_accelerator

SGC_HOPS = 2
GLOROT = nn.initializers.glorot_uniform()
# The names of the weight matrices that multiply the nodes' features, in any of the backbones.
# `train` may rescale the features, and then moves that factor into these.
FEATURE_WEIGHTS = ("weights", "first", "first_neighbours", "first_own", "skip")


def with_feature_factor(params: Any, factor: float) -> Any:
    """Weights that give on features what `params` give on `factor` times those features."""

    def moved(path: Any, weights: Any) -> Any:
        return factor * weights if path[-1].key in FEATURE_WEIGHTS else weights

    return params if factor == 1 else jax.tree.map_with_path(moved, params)


def _uniform_fan_init(fan: int) -> nn.initializers.Initializer:
    def initialise(key: Array, shape: Any, dtype: Any = jnp.float32, **_: Any) -> Array:
        return jax.random.uniform(key, shape, dtype, -(fan**-0.5), fan**-0.5)

    return initialise


class Needs(NamedTuple):
    """What a backbone asks of its training, and what it allows."""

    oracle: bool = False  # It sees the oracle when it predicts.
    stored_people: bool = False  # It predicts from people who are stored with it.
    ranking_loss: bool = False  # Its link scores are never negative, so only their order counts.
    is_variational: bool = False
    allows_batches: bool = False  # True only if it has exactly the parameters of `SampledSAGE`.
    allows_padding: bool = True


class Backbone(nn.Module):
    """A built-in model, called as `module(graph, training)`.

    Its first field is `width`, the number of outputs, which for links needs a default. All fields
    are stored as JSON. `graph.nodes` may be sparse, so multiply it by `project` alone, under a name
    in `FEATURE_WEIGHTS`. The edges are packed for `propagate`, unless `inputs` is overridden.
    """

    needs: ClassVar[Needs] = Needs()

    @nn.nowrap
    def inputs(self, features: Any, adjacency: sp.csr_array, capacity: int, oracle: Any) -> Any:
        """The graph on which the module runs fastest. `capacity` is as in `packed_graph`."""
        return packed_graph(features, adjacency, capacity=capacity)

    def project(self, name: str, values: Any, width: int, init: Any = GLOROT) -> Array:
        """`values` times a weight matrix. Unlike `nn.Dense`, it takes sparse features."""
        return values @ self.param(name, init, (values.shape[1], width), jnp.float32)

    def bias(self, name: str, width: int, init: Any = nn.initializers.zeros) -> Array:
        return self.param(name, init, (1, width), jnp.float32)

    def drop(self, values: Array, rate: float, training: bool) -> Array:
        return nn.Dropout(rate, deterministic=not training)(values)


class SGC(Backbone):
    """Two hops and a linear layer. The layer comes first, which keeps the features sparse."""

    width: int

    @nn.nowrap
    def inputs(self, features: Any, adjacency: sp.csr_array, capacity: int, oracle: Any) -> Any:
        """On an accelerator the features are dense anyway, so they take their hops once, here."""
        if capacity or not fits_accelerator(*features.shape):
            return packed_graph(features, adjacency, capacity=capacity)
        hop = rows_summing_to_one(adjacency + sp.eye_array(adjacency.shape[0]))
        for _ in range(SGC_HOPS):
            features = hop @ features
        no_edges = sp.csr_array(adjacency.shape)
        return ordinary_graph(pack_features(features), no_edges)

    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple, training: bool = False) -> Array:
        init = _uniform_fan_init(graph.nodes.shape[1])
        values = self.project("weights", graph.nodes, self.width, init)
        for _ in range(SGC_HOPS):
            values = propagate(graph, values, symmetric=False)
        return values + self.bias("bias", self.width, init)


class NodeGCN(Backbone):
    width: int
    hidden: int = 16
    dropout: float = 0.3

    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple, training: bool = False) -> Array:
        def layer(name: str, values: Any, width: int) -> Array:
            init = _uniform_fan_init(width)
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

    needs: ClassVar[Needs] = Needs(is_variational=True)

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
        # Kipf and Welling divide its mean over nodes by their number again. Padding has no
        # divergence, and `n_node` does not count it.
        size = graph.n_node.sum().astype(mean.dtype)
        self.sow("penalties", "divergence", divergence.sum() / size / size)
        return mean + jnp.exp(log_sd) * jax.random.normal(self.make_rng("dropout"), mean.shape)


class SAGE(Backbone):
    """Weighs a node apart from its neighbours, and has a linear path from the input."""

    needs: ClassVar[Needs] = Needs(allows_batches=True)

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


class LinkSAGE(SAGE):
    needs: ClassVar[Needs] = Needs()

    symmetric: bool = True
    starts_as_gcn: bool = True


class GAT(Backbone):
    """Graph attention (Veličković et al., ICLR 2018) in two layers. The second has one head."""

    width: int = 32
    hidden: int = 8  # per head
    heads: int = 4
    dropout: float = 0.3

    @nn.nowrap
    def inputs(self, features: Any, adjacency: sp.csr_array, capacity: int, oracle: Any) -> Any:
        """Attention reads single edges, so they are not packed."""
        return ordinary_graph(pack_features(features), adjacency, capacity)

    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple, training: bool = False) -> Array:
        size = graph.nodes.shape[0]
        senders, receivers = (
            jnp.concatenate([ends, jnp.arange(size)]) for ends in (graph.senders, graph.receivers)
        )
        # An edge of weight 2 draws as much attention as two edges would.
        weights = jnp.ones(len(graph.senders)) if graph.edges is None else graph.edges
        log_weights = jnp.pad(jnp.log(jnp.reshape(weights, (-1, 1))), ((0, size), (0, 0)))

        def layer(name: str, values: Any, heads: int, width: int) -> Array:
            values = self.project(name, values, heads * width).reshape(size, heads, width)
            attention = self.param(f"{name}_attention", GLOROT, (heads, width, 2), jnp.float32)
            sending, receiving = jnp.einsum("nhw,hws->snh", values, attention)
            logits = nn.leaky_relu(sending[senders] + receiving[receivers], 0.2) + log_weights
            shares = jraph.segment_softmax(logits, receivers, size)
            gathered = jraph.segment_sum(shares[:, :, None] * values[senders], receivers, size)
            return gathered.reshape(size, -1) + self.bias(f"{name}_bias", heads * width)

        hidden = nn.elu(layer("first", graph.nodes, self.heads, self.hidden))
        return layer("second", self.drop(hidden, self.dropout, training), 1, self.width)


# By what is predicted, and by name. Each takes its number of outputs.
BACKBONES: dict[str, dict[str, Callable[..., Backbone]]] = {
    "node": {"sgc": SGC, "gcn": NodeGCN, "sage": SAGE, "gat": GAT},
    "link": {
        "gcn": LinkGCN,
        "gae": GAE,
        "sage": LinkSAGE,
        "gat": GAT,
    },
}


def backbone(name: str, width: int, *, task: str | None = None) -> nn.Module:
    """One of the built-in graph models, as a Flax linen module.

    `model.apply(params, graph)` maps an ordinary GraphsTuple, padded or not, to outputs
    [n, width]. For dropout, call `model.apply(params, graph, True, rngs={"dropout": key})`.

    Args:
      name: "sgc", "gcn", "sage", "gat" or "gae".
      width: the number of classes, or the length of an embedding.
      task: "node" for logits, or "link" for embeddings whose inner products score links. The
        default is "node", except for "gae".

    Examples:
      >>> path = jraph.GraphsTuple(
      ...     nodes=jnp.eye(3), edges=None, globals=None, n_node=jnp.array([3]),
      ...     n_edge=jnp.array([2]), senders=jnp.array([0, 1]), receivers=jnp.array([1, 2]))
      >>> model = backbone("gcn", 4)
      >>> model.apply(model.init(jax.random.key(0), path), path).shape
      (3, 4)
    """
    levels = BACKBONES if task is None else [check_choice("task", task, BACKBONES)]
    known = ChainMap(*(BACKBONES[level] for level in levels))
    return known[check_choice("name", name, known)](check_whole("width", width, 1, 2**20))
