"""`sage` on a graph that stays in the host's memory.

Its first layer needs only each person's features and their mean over neighbours, which is worked
out once. So a batch needs one hop of neighbours, and not two.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import jraph
import numpy as np
import pandas as pd
import scipy.sparse as sp
from jax import Array

from redress_jax.core.graphs import PackedEdges
from redress_jax.core.sharding import gathered, on_host
from redress_jax.training.networks.backbones import SAGE
from redress_jax.training.networks.network import Network

# A batch has room for up to so many neighbours per person. If it has more, hubs' are sampled.
NEIGHBOURS = 32
SPARE_EDGES = 4096  # beyond the usual degree's, so that most batches keep all their edges
MASKS = 1024  # of dropout, which the nodes of a batch share


class SampledSAGE(SAGE):
    """`sage` of classes or amounts, with the same parameters, on `HostGraph.around`."""

    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple, training: bool = False) -> Array:
        features, means = graph.nodes
        asked = graph.globals
        hidden = self.project("first_neighbours", means, self.hidden)
        hidden += self.project("first_own", features, self.hidden)
        hidden = nn.relu(hidden + self.bias("first_bias", self.hidden))
        hidden = self.drop(hidden, self.dropout, training)
        theirs = gathered(self.project("second_neighbours", hidden, self.width))
        own = self.project("second_own", hidden[: len(asked)], self.width)
        own += self.project("skip", features[: len(asked)], self.width)
        own = gathered(own + self.bias("second_bias", self.width))
        messages = graph.edges[:, None] * theirs[graph.senders]
        return own[asked] + jraph.segment_sum(messages, graph.receivers, len(asked))

    def drop(self, values: Array, rate: float, training: bool) -> Array:
        """Nodes far apart in the batch share a mask. One each would double a CPU's step."""
        masks = super().drop(jnp.ones((MASKS, values.shape[1])), rate, training)
        return values * masks[jnp.arange(len(values)) % MASKS] if training else values


@dataclass(frozen=True, eq=False)
class HostGraph:
    features: np.ndarray
    adjacency: sp.csr_array

    def outputs(self, network: Network, params: Any) -> np.ndarray:
        """Everybody's, from all their neighbours. SciPy passes the messages."""
        edges = PackedEdges(self.adjacency, self._totals - 1)  # type: ignore[arg-type]
        with on_host():
            graph = jraph.GraphsTuple(self.features, edges, *[None] * 5)
            return np.asarray(network.apply(params, graph)[0])

    def around(
        self, people: np.ndarray, degree: float, rng: np.random.Generator
    ) -> jraph.GraphsTuple:
        """What `people` depend on, in shapes that their number and usual `degree` decide.

        Its `nodes` say who each node is, and its `globals` which ones are `people`: the first.
        """
        size = len(self._totals)
        indptr = self.adjacency.indptr
        capacity = min(NEIGHBOURS * len(people), int(degree * len(people)) + SPARE_EDGES)
        degrees = indptr[people + 1] - indptr[people]
        counts = np.minimum(degrees, _most_kept(degrees, capacity))
        receivers = np.repeat(np.arange(len(people)), counts)
        turns = np.arange(len(receivers)) - (counts.cumsum() - counts)[receivers]
        # Evenly spaced neighbours from a random start, each of which stands for `strides` of them.
        strides = (degrees / np.maximum(counts, 1))[receivers]
        starts = rng.uniform(0, 1 - 1e-6, len(people))[receivers]
        entries = indptr[people][receivers] + np.intp((turns + starts) * strides)
        # People also send to themselves, as in `propagate`.
        senders, nodes = pd.factorize(np.concatenate([people, self.adjacency.indices[entries]]))
        receivers = np.concatenate([np.arange(len(people)), receivers])
        weights = np.concatenate([np.ones(len(people)), strides * self.adjacency.data[entries]])
        weights /= self._totals[people][receivers]
        spare = 0, len(people) + capacity - len(senders)
        return jraph.GraphsTuple(
            nodes=np.resize(nodes, min(size, len(people) + capacity)),
            edges=np.pad(np.float32(weights), spare),
            senders=np.pad(np.int32(senders), spare),
            receivers=np.pad(np.int32(receivers), spare),
            globals=np.int32(senders[: len(people)]),
            n_node=None,
            n_edge=None,
        )

    def node_tables(self) -> tuple[np.ndarray, np.ndarray]:
        """The arrays of which `SampledSAGE` takes the rows of `nodes`."""
        means = self.adjacency @ np.asarray(self.features, np.float32)
        means += self.features
        means /= self._totals[:, None]
        return self.features, means

    @cached_property
    def _totals(self) -> np.ndarray:
        return np.asarray(self.adjacency.sum(axis=1) + 1, np.float32)


def _most_kept(degrees: np.ndarray, capacity: int) -> int:
    """The most neighbours that anybody may keep, if all together may keep `capacity`."""
    ordered = np.sort(degrees)
    before = ordered.cumsum() - ordered
    people_left = np.arange(len(degrees), 0, -1)
    return int(((capacity - before) // people_left).max())
