"""The graph attention network (Veličković et al., ICLR 2018)."""

from typing import Any, ClassVar

import flax.linen as nn
import jax.numpy as jnp
import jraph
from jax import Array

from redress_jax.models.backbones import GLOROT, Backbone


class GAT(Backbone):
    """Two layers, in which a node attends to its neighbours and itself. The second has one head."""

    packs_edges: ClassVar[bool] = False

    width: int = 32
    hidden: int = 8  # per head
    heads: int = 4
    dropout: float = 0.3

    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple, training: bool = False) -> Array:
        size = graph.nodes.shape[0]
        senders, receivers = (
            jnp.concatenate([ends, jnp.arange(size)]) for ends in (graph.senders, graph.receivers)
        )
        # An edge of weight 2 draws as much attention as two edges would.
        log_weights = jnp.pad(jnp.log(graph.edges), ((0, size), (0, 0)))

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
